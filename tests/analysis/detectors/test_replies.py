"""Replies that a stop sequence ended, and reasoning that was not sent back."""

import json

import pytest
from broken_requests import BEDROCK, GEMINI, OLLAMA, found, gemini_reply, gemini_turn
from calls import ANTHROPIC, RESPONSES, claude, message, response, text, thought, tool_round
from support import called, chat, completion, record, result, user

CHAT = "https://api.openai.com/v1/chat/completions"
CUT = "The three steps are:"
STOPS = ["\n\n"]


def with_choice(**fields):
    reply = completion(CUT)
    reply["choices"][0] |= fields
    return reply


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


STREAMED = stream(
    {"type": "message_start", "message": {"type": "message", "content": []}},
    {"type": "content_block_start", "index": 0, "content_block": text(CUT)},
    {"type": "message_delta", "delta": {"stop_reason": "stop_sequence", "stop_sequence": "\n\n"}},
    {"type": "message_stop"},
)
CONVERSE = {"messages": [user([{"text": "Go."}])], "inferenceConfig": {"stopSequences": STOPS}}
CONVERSED = {"output": {"message": {"content": [{"text": CUT}]}}, "stopReason": "stop_sequence"}
GEMINI_BODY = {
    "contents": [gemini_turn("user", "Go.")],
    "generation_config": {"stop_sequences": STOPS},
}
OLLAMA_REPLY = {"message": {"content": CUT}, "done": True, "done_reason": "stop"}


@pytest.mark.parametrize(
    ("url", "body", "reply", "verb"),
    [
        (ANTHROPIC, claude(user("Go."), stop_sequences=["END", *STOPS]), STREAMED, "ended"),
        (BEDROCK, CONVERSE, CONVERSED, "ended"),
        (CHAT, chat("S", "Go.", stop=STOPS), with_choice(stop_reason="\n\n"), "ended"),
        (CHAT, chat("S", "Go.", stop="\n\n"), CUT, "may have ended"),
        (GEMINI.format("gemini-2.5-pro"), GEMINI_BODY, gemini_reply(CUT), "may have ended"),
        (OLLAMA, chat("S", "Go.", options={"stop": STOPS}), OLLAMA_REPLY, "may have ended"),
    ],
)
def test_the_stop_sequence_is_named(dumps, url, body, reply, verb):
    (finding,) = found(dumps, "stop-sequence", body, reply, url=url)
    said = f"A stop sequence {verb} the reply: “\\n\\n”. It ends with “{CUT}”."
    assert finding.message.startswith(said)


@pytest.mark.parametrize(
    ("url", "body", "reply"),
    [
        (CHAT, chat("S", "Go."), CUT),
        (CHAT, chat("S", "Go.", stop=["<|im_end|>"]), CUT),
        (CHAT, chat("S", "Go.", stop=["\nCustomer:"]), "It is sent."),
        (CHAT, chat("Wait for an Observation: line.", "Go.", stop=["\nObservation:"]), CUT),
        (CHAT, chat("S", "Go.", stop=STOPS), with_choice(stop_reason=None)),
        (CHAT, chat("S", "Go.", stop=STOPS), with_choice(finish_reason="length")),
        (CHAT, chat("S", "Go.", stop=STOPS), completion(called("1"))),
        (ANTHROPIC, claude(user("Go."), stop_sequences=STOPS), message(text(CUT))),
    ],
)
def test_replies_that_no_stop_sequence_cut(dumps, url, body, reply):
    assert found(dumps, "stop-sequence", body, reply, url=url) == []


PLAN = "First the north shed, then the south shed."


def chat_loop(field):
    def body(*step):
        return {"model": "m", "messages": [user("Go."), *step]}

    kept = called("1") | {field: PLAN}
    answer = result("1", "12")
    return CHAT, body(), completion(kept), body(kept, answer), body(called("1"), answer)


def anthropic_loop():
    kept = tool_round("1", "12", "look", before=[thought(PLAN)])
    dropped = tool_round("1", "12", "look")
    reply = message(*kept[0]["content"])
    go = user("Go.")
    return ANTHROPIC, claude(go), reply, claude(go, *kept), claude(go, *dropped)


def responses_loop():
    def body(*items):
        return {"model": "o3", "input": [user("Go."), *items]}

    sealed = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    call = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "1", "output": "12"}
    return RESPONSES, body(), response(sealed, call), body(sealed, call, output), body(call, output)


def gemini_loop(model="gemini-2.5-pro"):
    def body(*calls):
        turns = [gemini_turn("model", *calls), gemini_turn("user", answer)] if calls else []
        return {"contents": [gemini_turn("user", "Go."), *turns]}

    answer = {"functionResponse": {"name": "look", "response": {"count": 12}}}
    call = {"functionCall": {"name": "look", "args": {}}}
    signed = call | {"thoughtSignature": "c2ln"}
    return GEMINI.format(model), body(), gemini_reply(signed), body(signed), body(call)


LOOPS = [chat_loop("reasoning_content"), chat_loop("reasoning")]
LOOPS += [anthropic_loop(), responses_loop(), gemini_loop()]


@pytest.mark.parametrize(("url", "first", "reply", "kept", "dropped"), LOOPS)
def test_reasoning_must_come_back_in_a_loop(dumps, url, first, reply, kept, dropped):
    source = record(dumps, first, reply, url=url)
    (finding,) = found(dumps, "reasoning-dropped", dropped, url=url)
    assert finding.message == (
        "The reasoning before b1 (tool_call look) was not sent back. "
        f"The reply to {source.id} had it."
    )
    assert found(dumps, "reasoning-dropped", kept, url=url) == []


def test_reasoning_may_go_after_the_loop_or_come_back_as_text(dumps):
    _, first, reply, _, dropped = chat_loop("reasoning_content")
    record(dumps, first, reply)
    later = [*dropped["messages"], {"role": "assistant", "content": "12."}, user("Thanks.")]
    inline = [user("Go."), called("1", content=f"<think>{PLAN}</think>"), result("1", "12")]
    for messages in (later, inline):
        assert found(dumps, "reasoning-dropped", {"model": "m", "messages": messages}) == []


def test_a_model_that_gave_no_reasoning_needs_none(dumps):
    _, first, _, _, dropped = chat_loop("reasoning_content")
    record(dumps, first, completion(called("1")))
    assert found(dumps, "reasoning-dropped", dropped) == []


@pytest.mark.parametrize(("model", "count"), [("gemini-3-pro", 1), ("gemini-2.0-flash", 0)])
def test_gemini_3_always_signs(dumps, model, count):
    url, *_, dropped = gemini_loop(model)
    assert len(found(dumps, "reasoning-dropped", dropped, url=url)) == count


@pytest.mark.parametrize(("mode", "count"), [("enabled", 1), ("adaptive", 0)])
def test_claude_thinks_first_only_if_it_must(dumps, mode, count):
    body = anthropic_loop()[-1] | {"thinking": {"type": mode}}
    assert len(found(dumps, "reasoning-dropped", body, url=ANTHROPIC)) == count
