"""Which calls a Codex rollout holds, and what their requests were."""

import json
from functools import partial

import pytest

from ctxtap.clients.codex import log
from ctxtap.importers.logged_calls import CallBuilder


def record(kind, second=0, **payload):
    return {"timestamp": f"2026-03-01T10:00:{second:02}.000Z", "type": kind, "payload": payload}


def item(content, second=0):
    return record("response_item", second, **content)


def message(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def call(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "sh", "arguments": "{}"}


def output(call_id, text="ok"):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


def tokens(count):
    usage = {"input_tokens": count}
    info = {"last_token_usage": usage, "total_token_usage": usage}
    return record("event_msg", type="token_count", info=info)


def turn(question, answer, second=0):
    return [item(message("user", question), second), item(message("assistant", answer), second)]


def calls(*records):
    rollout = log.Rollout()
    rollout.read((n, one, partial(dict, one)) for n, one in enumerate(records, 1))
    builder = CallBuilder()
    return [builder.build(one) for one in rollout.calls]


def said(items):
    return [one.get("output") or one.get("call_id") or one["content"][0]["text"] for one in items]


def asked(built):
    return said(json.loads(built.body)["input"])


def reply(built):
    return json.loads(built.ending.body)


META = record("session_meta", id="t", base_instructions={"text": "Be good."})
CONTEXT = record("turn_context", model="gpt-x")
RULES = message("user", "# AGENTS.md instructions")
OPENING = [META, item(RULES), CONTEXT]
GO = message("user", "Go")
DONE = message("assistant", "Done")
INTERLEAVED = [call("a"), output("a"), call("b"), output("b")]
STATE = {"record_type": "state"}
FORMS = {
    "bare": [
        {"id": "t", "timestamp": "2025-08-01T10:00:00Z", "instructions": "Use pnpm."},
        *[GO, STATE, *INTERLEAVED, STATE, call("c"), output("c"), STATE, DONE],
    ],
    "counts first": [
        *[*OPENING, item(GO), tokens(1), *map(item, INTERLEAVED)],
        *[CONTEXT, tokens(1), tokens(2), item(call("c")), item(output("c"))],
        *[CONTEXT, tokens(2), tokens(3), item(DONE)],
    ],
    "counts last": [
        *[*OPENING, item(GO), item(call("a")), item(call("b")), tokens(1)],
        *[item(output("a")), item(output("b")), tokens(1)],
        *[item(call("c")), tokens(2), item(output("c")), tokens(2), item(DONE), tokens(3)],
    ],
    "no counts": [
        *OPENING,
        *map(item, [GO, call("a"), call("b"), output("a"), output("b")]),
        *map(item, [call("c"), output("c"), DONE]),
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_replies(form):
    found = calls(*FORMS[form])
    assert [said(reply(one)["output"]) for one in found] == [["a", "b"], ["c"], ["Done"]]
    assert [len(asked(one)) for one in found] == [2, 6, 8]
    assert found[0].time_ns < found[1].time_ns < found[2].time_ns
    if form.startswith("counts"):
        assert [reply(one)["usage"]["input_tokens"] for one in found] == [1, 2, 3]


def test_the_earliest_form_has_only_the_rules_and_the_turns():
    first = calls(*FORMS["bare"])[0]
    assert asked(first) == ["Use pnpm.", "Go"]
    assert first.unrecorded == ("system", "reminders", "tools", "settings")


def test_the_latest_form_has_all_but_the_settings():
    tools = {"type": "additional_tools", "role": "developer", "tools": []}
    bookkeeping = {"internal_chat_message_metadata_passthrough": {"turn_id": "1"}}
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}
    (found,) = calls(
        record("session_meta", id="t", source=spawn, base_instructions={"text": "Be good."}),
        *map(item, [tools, message("developer", "Be good."), RULES, {"type": "ghost_snapshot"}]),
        CONTEXT,
        item(GO | bookkeeping, second=1),
        item(DONE, second=4),
        record("token_usage_record", response_id="resp_1", usage={"input_tokens": 5}),
    )
    body = json.loads(found.body)
    assert body["input"] == [tools, message("developer", "Be good."), RULES, GO]
    assert "instructions" not in body
    assert (found.unrecorded, found.ending.total_ms) == (("settings",), 3000)
    assert (reply(found)["id"], found.identity.parent_session) == ("resp_1", "p")


def test_a_compaction_is_a_summary_call_and_a_new_history():
    history = [RULES, message("user", "So far: much")]
    compacted = record("compacted", message="So far: much", replacement_history=history)
    start = [*OPENING, *turn("Go", "Yes"), tokens(1)]
    _, summary, after = calls(*start, item(message("assistant", "much")), compacted, item(DONE))
    assert (summary.identity.purpose, "reminders" in summary.unrecorded) == ("summary", True)
    assert asked(after) == ["# AGENTS.md instructions", "So far: much"]
    assert after.unrecorded == ("tools", "settings")

    _, summary, after = calls(*start, record("compacted", message="So far: much"), item(DONE))
    assert (summary.ending, summary.warnings[0].code) == (None, "lost-reply")
    assert asked(after)[1:] == ["Go", "So far: much"]
    assert "history" in after.unrecorded


def test_a_rollback_drops_the_last_turn_and_its_notes():
    note = item(message("developer", "New permissions"))
    rollback = record("event_msg", type="thread_rolled_back", num_turns=1)
    found = calls(*OPENING, *turn("1", "a"), note, *turn("2", "b"), rollback, *turn("3", "c"))
    assert asked(found[1])[1:] == ["1", "a", "New permissions", "2"]
    assert asked(found[2])[1:] == ["1", "a", "3"]


def test_a_forks_copied_turns_are_history_and_not_its_calls():
    fork = record("session_meta", id="fork", forked_from_id="t")
    (own,) = calls(fork, *OPENING, *turn("1", "a"), *turn("2", "b", second=9))
    assert (own.identity.session, own.identity.parent_session) == ("fork", None)
    assert asked(own)[1:] == ["1", "a", "2"]


def test_outputs_are_as_they_were_sent():
    limit = record("turn_context", truncation_policy={"mode": "tokens", "limit": 5})
    long = output("a", "h" * 12 + "never sent, ever" + "t" * 12)
    steps = map(item, [GO, call("a"), call("b"), long, GO, DONE])
    assert asked(calls(META, limit, *steps)[-1]) == [
        *["Go", "a", "b", "aborted"],
        *["h" * 12 + "…4 tokens truncated…" + "t" * 12, "Go"],
    ]


def test_a_damaged_line_counts_until_the_history_is_replaced():
    compacted = record("compacted", message="", replacement_history=[RULES])
    found = calls(*OPENING, *turn("1", "a"), None, *turn("2", "b"), compacted, *turn("3", "c"))
    assert ["history" in one.unrecorded for one in found] == [False, True, False]
