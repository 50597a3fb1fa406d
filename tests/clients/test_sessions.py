"""Each client's calls get their purpose, their conversation and their parent."""

import pytest
from agent_calls import (
    SUMMARY,
    TASK,
    aider,
    aider_files,
    aider_opening,
    claude_code,
    claude_opening,
    codex,
    codex_opening,
    gemini_cli,
    gemini_opening,
    gemini_turn,
    opencode,
    said,
)
from calls import RESPONSES, assistant, claude_tool, response, text, tool_round
from support import chat, record, stored_bytes, user

SUB_TASK = "Survey how the prices are rounded, and report."
ROUTING = "You are a specialized Task Routing AI."


def places(cli):
    """Return each capture's purpose, its conversation's number, and that of its parent."""
    rows = cli.json("ls")
    numbers = {name: n for n, name in enumerate(dict.fromkeys(r["conversation"] for r in rows), 1)}
    return [(r["purpose"], numbers[r["conversation"]], numbers.get(r["spawned_by"])) for r in rows]


def alarms(cli):
    """Return the place in the list of each capture with a warning or a cache break, and why."""
    ids = [row["id"] for row in cli.json("ls")]
    found = [(n, w["code"]) for n, id in enumerate(ids) for w in cli.json("show", id)["warnings"]]
    return found + [(ids.index(b["capture"]), b["reason"]) for b in cli.json("cache")["breaks"]]


def test_claude_code_with_a_title_a_sub_agent_and_a_compaction(cli, dumps):
    looked = tool_round("c1", "cart.js " * 60)
    claude_code(dumps, user(TASK), prompt="Generate a short title.", tools=[])
    claude_code(dumps, claude_opening())
    claude_code(dumps, user(SUB_TASK), agent="a-1", prompt="You look things up.")
    claude_code(dumps, claude_opening(), *looked)
    asks = user("Your task is to create a detailed summary of it.")
    claude_code(dumps, claude_opening(), *looked, asks, reply=SUMMARY)
    opening = "This session is being continued from a previous conversation.\n"
    claude_code(dumps, claude_opening(opening + SUMMARY))

    assert places(cli) == [
        ("title", 1, None),
        ("turn", 1, None),
        ("turn", 2, 1),
        ("turn", 1, None),
        ("summary", 1, None),
        ("turn", 1, None),
    ]
    rows = cli.json("ls")
    assert [row["turn"] for row in rows] == [0, 1, 1, 2, 2, 3]
    assert {row["client"] for row in rows} == {"claude-code"}
    assert rows[-1]["question"] == TASK
    assert alarms(cli) == [(5, "block-dropped"), (5, "prefix-broken"), (5, "compaction")]


def test_two_sessions_with_the_same_words_stay_apart(cli, dumps):
    for session in ("s-1", "s-2"):
        claude_code(dumps, claude_opening(), session=session)
    for session in ("s-1", "s-2"):
        claude_code(dumps, claude_opening(), assistant("Done."), user("Again."), session=session)
    assert [conversation for _, conversation, _ in places(cli)] == [1, 2, 1, 2]
    assert alarms(cli) == []


def test_a_sub_agent_of_a_claude_code_that_sends_no_agent_ids(cli, dumps):
    old = {"version": "2.0.14"}
    only_bash = {"tools": [claude_tool("Bash")], **old}
    claude_code(dumps, claude_opening(), **old)
    claude_code(dumps, user(SUB_TASK), **only_bash)
    claude_code(dumps, user(SUB_TASK), assistant("Done."), user("More."), **only_bash)
    claude_code(dumps, claude_opening(), assistant("Done."), user("Again."), **old)
    assert places(cli) == [("turn", 1, None), ("turn", 2, 1), ("turn", 2, 1), ("turn", 1, None)]


@pytest.mark.parametrize(
    ("last", "fields", "purpose"),
    [
        ("[SUGGESTION MODE: guess the next prompt]", {}, "other"),
        ("quota", {"max_tokens": 1, "tools": []}, "other"),
        ("Web page content:\n---\nA page.", {"tools": []}, "other"),
        ("Generate a catchy title for my talk.", {}, "turn"),
        ("Why does it say: Your task is to create a detailed summary?", {}, "turn"),
        ("A session that was started with no tools.", {"tools": []}, "turn"),
    ],
)
def test_the_purpose_of_a_call_of_claude_code(dumps, last, fields, purpose):
    assert claude_code(dumps, user([text(last)]), **fields).meta.purpose == purpose


def test_codex_with_a_sub_agent_and_a_compaction(cli, dumps):
    opening = [*codex_opening(), said("user", TASK)]
    task = {
        "type": "agent_message",
        "content": [
            {"type": "input_text", "text": "Message Type: NEW_TASK\nSender: /root\nPayload:\n"},
            {"type": "encrypted_content", "encrypted_content": SUB_TASK},
        ],
    }
    codex(dumps, *opening)
    codex(dumps, *codex_opening(), task, thread="t-2", parent_thread_id="t-1")
    codex(dumps, *opening, said("user", "Sum up."), reply=SUMMARY, request_kind="compaction")
    summary = said("user", f"Another language model started to solve this problem:\n{SUMMARY}")
    codex(dumps, *opening, summary)
    codex(dumps, *codex_opening(), request_kind="prewarm")

    assert places(cli) == [
        ("turn", 1, None),
        ("turn", 2, 1),
        ("summary", 1, None),
        ("turn", 1, None),
        ("other", 1, None),
    ]
    assert [cli.json("ls")[n]["question"] for n in (1, 3)] == [SUB_TASK, TASK]
    assert alarms(cli) == []


def test_opencode_with_a_title_a_sub_agent_and_a_summary(cli, dumps):
    opencode(dumps, user(TASK), prompt="You are a title generator. You output ONLY a thread title.")
    opencode(dumps, user(TASK))
    opencode(dumps, user(SUB_TASK), session="ses_2", parent="ses_1", prompt="You look things up.")
    opencode(dumps, user("So far"), prompt="You are a context summarization agent.", reply=SUMMARY)
    goes_on = user("Continue if you have next steps.")
    opencode(dumps, user("What did we do so far?"), assistant(SUMMARY), goes_on)
    assert places(cli) == [
        ("title", 1, None),
        ("turn", 1, None),
        ("turn", 2, 1),
        ("summary", 1, None),
        ("turn", 1, None),
    ]
    assert cli.json("show", "last")["blocks"][2]["name"] == "compaction"


def test_gemini_cli_routes_each_turn_and_each_sub_agent(cli, dumps):
    start = {"functionCall": {"name": "shell", "args": {"prompt": SUB_TASK}}}
    second_turn = [gemini_opening(), gemini_turn("model", "Done."), gemini_turn("user", "Again.")]
    gemini_cli(dumps, gemini_opening(), prompt=ROUTING, tools=[])
    gemini_cli(dumps, gemini_opening())
    gemini_cli(dumps, *second_turn, prompt=ROUTING, tools=[])
    gemini_cli(dumps, *second_turn, reply=start)
    gemini_cli(dumps, gemini_turn("user", SUB_TASK), prompt=ROUTING, tools=[])
    gemini_cli(dumps, gemini_turn("user", SUB_TASK), tools=["complete_task"])
    gemini_cli(dumps, gemini_opening("A new session."), prompt=ROUTING, tools=[])
    gemini_cli(dumps, gemini_opening("A new session."))
    assert places(cli) == [
        *[("other", 1, None), ("turn", 1, None)] * 2,
        *[("other", 2, 1), ("turn", 2, 1)],
        *[("other", 3, None), ("turn", 3, None)],
    ]
    assert alarms(cli) == []


def test_gemini_cli_through_a_summary_that_keeps_no_turn(cli, dumps):
    snapshot = f"<state_snapshot>\n{SUMMARY}\n</state_snapshot>"
    distils = "You are a specialized system component responsible for distilling the chat."
    gemini_cli(dumps, gemini_opening())
    gemini_cli(dumps, gemini_turn("user", "Sum up."), prompt=distils, tools=[], reply=snapshot)
    thanks = gemini_turn("model", "Got it. Thanks for the additional context!")
    gemini_cli(dumps, gemini_opening(snapshot), thanks, gemini_turn("user", "Go on."))
    assert places(cli) == [("turn", 1, None), ("summary", 1, None), ("turn", 1, None)]


def test_aider_moves_its_files_and_its_reminder_every_turn(cli, dumps):
    reminder = "\n\n# *SEARCH/REPLACE block* Rules:\n\nGive each edit as a block."
    commits = (
        "You are an expert software engineer that generates concise, one-line Git commit notes."
    )
    aider(dumps, *aider_opening(), *aider_files("x = 1"), TASK + reminder, reply="Edited.")
    aider(dumps, commits, "A diff.")
    done = [TASK, "Edited.", "I committed the changes with git hash 1a2b3c4", "Ok."]
    second = [*aider_opening(), *done, *aider_files("x = 2")]
    aider(dumps, *second, "Why?" + reminder, reply="Because.")
    aider(dumps, *second, "Why?", "Because.", "Sure?" + reminder)
    aider(
        dumps,
        "*Briefly* summarize this partial conversation about programming.",
        "…",
        reply=SUMMARY,
    )
    summary = f"I spoke to you previously about a number of things.\n{SUMMARY}"
    aider(dumps, *aider_opening(), summary, "Ok.", *aider_files("x = 2"), "Next.")
    aider(dumps, *aider_opening(), *aider_files("x = 2"), "Another chat.")

    purposes = ["turn", "other", "turn", "turn", "summary", "turn"]
    assert places(cli) == [*((purpose, 1, None) for purpose in purposes), ("turn", 2, None)]
    assert [code for number, code in alarms(cli) if number in (1, 3, 4, 6)] == []
    assert "block-truncated" not in [code for _, code in alarms(cli)]


@pytest.mark.parametrize(
    "prompt",
    [
        "Act as an expert software developer. Review this patch.",
        "You are a title generator. Name the song.",
        "You are a helpful AI assistant tasked with summarizing conversations.",
    ],
)
def test_an_app_that_sounds_like_a_client_is_none(cli, dumps, prompt):
    record(dumps, chat(prompt, "Summarise this."), "Fine.")
    (row,) = cli.json("ls")
    assert (row["client"], row["purpose"]) == (None, "turn")


def test_only_a_known_clients_id_headers_are_stored(dumps):
    record(dumps, chat("S", "Q"), headers=[("user-agent", "app/1"), ("thread-id", "a-login-1234")])
    assert b"a-login-1234" not in stored_bytes(dumps)
    stored = claude_code(dumps, user("Q"), session="s-77")
    assert stored.meta.headers["x-claude-code-session-id"] == "s-77"


def test_a_conversation_that_the_user_names_comes_before_the_clients_ids(cli, dumps):
    for session in ("s-1", "s-2"):
        headers = [("user-agent", "claude-cli/2.1.358"), ("x-claude-code-session-id", session)]
        record(dumps, chat("S", session), "A", headers=headers, conversation="mine")
    assert {row["conversation"] for row in cli.json("ls")} == {"mine"}


def test_codex_is_joined_back_to_a_warm_up_that_is_not_stored(cli, dumps):
    headers = [("user-agent", "codex_cli_rs/0.177.3")]
    first = {"input": [*codex_opening(), said("user", TASK)], "previous_response_id": "warm"}
    second = {"input": [said("user", "Again.")], "previous_response_id": "first"}
    for name, body in (("first", first), ("second", second)):
        reply = response(said("assistant", "Done."), id=name)
        record(dumps, body | {"model": "gpt-5"}, reply, RESPONSES, headers)
    assert cli.json("diagnose", "last", "--material", "Always use pnpm")["presence"] == "whole"
    assert cli.json("diagnose", "last", "--material", "Water the plants")["presence"] == "unknown"
