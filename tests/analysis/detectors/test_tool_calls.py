"""Tools of one name, and calls and results that do not pair up."""

import pytest
from broken_requests import BEDROCK, GEMINI, OLLAMA, found, gemini_turn
from calls import ANTHROPIC, RESPONSES, assistant, claude, claude_tool, tool_round
from support import called, chat, result, tool, user

CHAT = "https://api.openai.com/v1/chat/completions"
GEMINI_PRO = GEMINI.format("gemini-2.5-pro")
FUNCTION = {"type": "function", "name": "look", "parameters": {}}


def responses(*items, **fields):
    return {"model": "gpt-4.1", "input": [user("Go."), *items], **fields}


def converse(*messages, **fields):
    return {"messages": [user([{"text": "Go."}]), *messages], **fields}


def gemini(*turns, **fields):
    return {"contents": [gemini_turn("user", "Go."), *turns], **fields}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "tools": list(tools)}


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (CHAT, chat("S", "Go.", tools=[tool("look", "A"), tool("look", "B")])),
        (ANTHROPIC, claude(user("Go."), tools=[claude_tool("look")] * 2)),
        (RESPONSES, responses(tools=[FUNCTION] * 2)),
        (GEMINI_PRO, gemini(tools=[{"functionDeclarations": [{"name": "look"}]}] * 2)),
        (BEDROCK, converse(toolConfig={"tools": [{"toolSpec": {"name": "look"}}] * 2})),
    ],
)
def test_two_tools_of_one_name(dumps, url, body):
    (finding,) = found(dumps, "duplicate-tool-name", body, url=url)
    assert finding.message == "2 tools are named “look”, in b0, b1."


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "mcp", "server_label": label} for label in "ab"],
        [namespace("shop", FUNCTION), namespace("bank", FUNCTION), FUNCTION],
    ],
)
def test_tools_that_can_be_told_apart(dumps, tools):
    assert found(dumps, "duplicate-tool-name", responses(tools=tools), url=RESPONSES) == []


USE = {"toolUse": {"toolUseId": "1", "name": "look", "input": {}}}
CALL = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "1", "output": "A"}
GEMINI_CALL = gemini_turn("model", {"functionCall": {"name": "look", "args": {}}})
GEMINI_RESULT = gemini_turn("user", {"functionResponse": {"name": "look", "response": {"a": 1}}})
NO_RESULT = "b1 (tool_call look), id “1”, has no result."
NO_CALL = "b1 (tool_result), id “1”, has no call before it."


def turns(*messages):
    return {"model": "m", "messages": [user("Go."), *messages]}


@pytest.mark.parametrize(
    ("url", "body", "message"),
    [
        (CHAT, turns(called("1"), user("Well?")), NO_RESULT),
        (CHAT, turns(result("1", "A")), NO_CALL),
        (ANTHROPIC, claude(user("Go."), tool_round("1", "A", "look")[0], user("So?")), NO_RESULT),
        (ANTHROPIC, claude(user("Go."), tool_round("1", "A")[1]), NO_CALL),
        (RESPONSES, responses(CALL, user("Well?")), NO_RESULT),
        (RESPONSES, responses(OUTPUT), NO_CALL),
        (BEDROCK, converse({"role": "assistant", "content": [USE]}), NO_RESULT),
        (GEMINI_PRO, gemini(GEMINI_CALL), "b1 (tool_call look) has no result."),
        (GEMINI_PRO, gemini(GEMINI_RESULT), "b1 (tool_result look) has no call before it."),
        (
            CHAT,
            turns(called("1"), result("1", "A"), called("1"), result("1", "B")),
            "b3 (tool_call look), id “1”, uses the id of b1 again.",
        ),
        (
            CHAT,
            turns(called("1"), result("1", "A"), result("1", "B")),
            "b3 (tool_result look), id “1”, is a second result for b1.",
        ),
        (
            CHAT,
            turns(called("1"), user("Hurry."), result("1", "A")),
            "b2 stands between b1 (tool_call look), id “1”, and its result, b3.",
        ),
    ],
)
def test_calls_and_results_that_do_not_pair(dumps, url, body, message):
    assert [f.message for f in found(dumps, "unanswered-tool-call", body, url=url)] == [message]


SERVER_CALL = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (CHAT, turns(called("1"), result("1", "A"), user("More."), called("2"), result("2", "B"))),
        (OLLAMA, turns(called("1"), {"role": "tool", "content": "A", "tool_name": "look"})),
        (OLLAMA, turns(called(""), result("later-id", "A"))),
        (GEMINI_PRO, gemini(GEMINI_CALL, GEMINI_RESULT, GEMINI_CALL, GEMINI_RESULT)),
        (RESPONSES, responses(OUTPUT, previous_response_id="resp_1")),
        (RESPONSES, responses({"type": "item_reference", "id": "fc_1"}, OUTPUT)),
        (RESPONSES, responses({"type": "web_search_call", "id": "ws_1"}, user("More."))),
        (ANTHROPIC, claude(user("Go."), assistant(SERVER_CALL))),
    ],
)
def test_pairs_that_are_fine(dumps, url, body):
    assert found(dumps, "unanswered-tool-call", body, url=url) == []
