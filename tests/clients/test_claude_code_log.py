"""Which calls a Claude Code log holds, and what their requests were."""

import copy
import hashlib
import json
from functools import partial

from ctxtap.clients.claude_code import log
from ctxtap.importers.logged_calls import CallBuilder

TURNS_ONLY = ("system", "rules", "reminders", "tools", "settings")


def row(uuid, parent, kind, second=0, **fields):
    time = f"2026-03-01T10:00:{second:02}.000Z"
    place = {"uuid": uuid, "parentUuid": parent, "sessionId": "s"}
    return place | {"type": kind, "timestamp": time} | fields


def user(uuid, parent, content, **fields):
    return row(uuid, parent, "user", message={"role": "user", "content": content}, **fields)


def assistant(uuid, parent, block, message_id=None, model="claude-x", tokens=10, **fields):
    message = {
        "id": message_id or f"msg_{uuid}",
        "model": model,
        "content": [text(block) if isinstance(block, str) else block],
        "usage": {"input_tokens": tokens},
    }
    return row(uuid, parent, "assistant", message=message, **fields)


def text(words):
    return {"type": "text", "text": words}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls é"}}


def result(call_id):
    return {"type": "tool_result", "tool_use_id": call_id, "content": f"out of {call_id}"}


def digest(role, *blocks):
    message = {"content": list(blocks), "role": role}
    written = json.dumps(message, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return hashlib.sha256(written.encode()).hexdigest()


def request(request_id, tail, **fields):
    params = {"model": "claude-x", "max_tokens": 9, "betas": ["one", "two"]}
    record = {"type": "api-request", "id": request_id, "sessionId": "s", "shapeHash": "h"}
    return record | {"params": params, "keep": 0, "tail": tail} | fields


def numbered(records):
    return [(n, record, partial(copy.deepcopy, record)) for n, record in enumerate(records, 1)]


def calls(*records, side=()):
    builder = CallBuilder()
    return [builder.build(call) for call in log.read_calls(numbered(records), numbered(side))]


def said(call):
    """Each message's blocks, as their text or the id of their tool call."""
    return [
        [block.get("text") or block.get("id") or block["content"] for block in message["content"]]
        for message in json.loads(call.body)["messages"]
    ]


PARALLEL = [
    user("u", None, "Go", second=1),
    assistant("a1", "u", "On it", "m", second=2),
    assistant("a2", "a1", use("t1"), "m", second=3),
    user("r1", "a2", [result("t1")], second=4),
    assistant("a3", "r1", use("t2"), "m", second=5),
    assistant("a4", "a3", use("t3"), "m", second=5),
    user("r3", "a4", [result("t3")], second=6),
    user("r2", "a3", [result("t2")], second=7),
    assistant("b", "r2", "Done", second=9),
]
AFTER_PARALLEL = [["Go"], ["On it", "t1", "t2", "t3"], ["out of t1", "out of t3", "out of t2"]]
SHAPE = {"type": "api-request-shape", "shapeHash": "h", "shape": {"system": [text("Be good.")]}}
RECORDED = [
    user("u", None, "Go"),
    SHAPE,
    {
        "type": "api-request-blob",
        "hash": "first",
        "message": {"role": "user", "content": [text("Use pnpm."), text("Go")]},
    },
    request("q1", ["first"]),
    assistant("a1", "u", "On it", "m", requestRef="q1"),
    assistant("a2", "a1", use("t1"), "m", requestRef="q1"),
    user("r1", "a2", [result("t1")]),
    request(
        "q2",
        [digest("assistant", text("On it"), use("t1")), digest("user", result("t1"))],
        base="q1",
        keep=1,
        cacheControl=[
            {"path": ["system", 0], "value": {"type": "ephemeral"}},
            {"path": ["messages", 2, "content", 0], "value": {"type": "ephemeral"}},
        ],
    ),
    assistant("b", "r1", "Done", requestRef="q2"),
]


def test_a_split_message_and_its_parallel_results_are_whole():
    first, second = calls(*PARALLEL)
    assert said(second) == AFTER_PARALLEL
    assert second.unrecorded == TURNS_ONLY
    assert len(json.loads(first.ending.body)["content"]) == 4
    assert (first.ending.total_ms, second.ending.total_ms) == (4000, 2000)
    assert second.time_ns // 10**9 == 1772359207


def test_a_rewind_leaves_out_the_abandoned_branch():
    start = [user("u", None, "Go"), assistant("a", "u", "Yes")]
    first_try = [user("u2", "a", "Wrong"), assistant("b", "u2", "Oops")]
    second_try = [user("u3", "a", "Right"), assistant("c", "u3", "Good")]
    assert said(calls(*start, *first_try, *second_try)[-1]) == [["Go"], ["Yes"], ["Right"]]


def test_rows_with_no_links_follow_the_order_of_the_file():
    rows = [user("u", None, "Go"), assistant("a", None, "Yes"), user("v", None, "More")]
    assert said(calls(*rows, assistant("b", None, "No"))[-1]) == [["Go"], ["Yes"], ["More"]]


def test_a_compaction_starts_again_with_the_rows_that_it_kept():
    kept = {"preservedSegment": {"headUuid": "b", "tailUuid": "b", "anchorUuid": "sum"}}
    last = calls(
        *PARALLEL,
        row("cut", None, "system", subtype="compact_boundary", compactMetadata=kept),
        user("sum", "cut", "Summary", isCompactSummary=True),
        user("next", "sum", "More"),
        assistant("c", "next", "Fine"),
    )[-1]
    assert said(last) == [["Summary"], ["Done"], ["More"]]
    assert "history" not in last.unrecorded


def test_what_the_client_dropped_is_not_passed_off_as_sent():
    cleared = {"compactedToolIDs": ["t1"]}
    boundary = row(
        "x", "b", "system", subtype="microcompact_boundary", microcompactMetadata=cleared
    )
    last = calls(*PARALLEL, boundary, user("v", "x", "More"), assistant("c", "v", "Ok"))[-1]
    assert said(last)[2] == ["", "out of t3", "out of t2"]
    assert "history" in last.unrecorded

    large = [user("u", None, "Go"), assistant("a", "u", "Yes", tokens=90_000)]
    last = calls(*large, user("v", "a", "More"), assistant("b", "v", "Ok", tokens=20_000))[-1]
    assert [notice.code for notice in last.warnings] == ["maybe-unsent"]


def test_sidechains_are_sub_agents():
    found = calls(
        user("u", None, "Go"),
        user("root", None, "Look", isSidechain=True),
        assistant("a", "root", "Seen", isSidechain=True),
        assistant("b", None, "Ready", isSidechain=True, agentId="agent7"),
        assistant("c", "u", "Done"),
    )
    sessions = [(call.identity.session, call.identity.parent_session) for call in found]
    assert sessions == [("agent7", "s"), ("root", "s"), ("s", None)]
    assert "history" in found[0].unrecorded
    assert said(found[2]) == [["Go"]]


def test_the_clients_own_messages_are_no_replies():
    failed, last = calls(
        user("u", None, "Go"),
        assistant("e", "u", "Too busy", model="<synthetic>", isApiErrorMessage=True),
        assistant("n", "e", "Nothing asked", model="<synthetic>"),
        user("v", "n", "Again"),
        assistant("a", "v", "Done"),
    )
    assert failed.ending.error == "Too busy"
    assert said(last) == [["Go"], ["Nothing asked"], ["Again"]]


def test_attachments_give_only_the_text_that_the_log_has():
    rules = {"type": "instructions", "files": [{"content": "bare"}]}
    nested = {"type": "nested_memory", "content": {"content": "Be pure."}}
    snapshot = {"type": "prompt_snapshot", "systemPrompt": ["One.", "Two."]}
    (call,) = calls(
        user("u", None, "Go"),
        row("x", "u", "attachment", attachment=rules, rendered=[{"content": "<r>Use pnpm.</r>"}]),
        row("y", "x", "attachment", attachment=nested),
        row("z", "y", "attachment", attachment={"type": "todo_reminder"}),
        row("p", "z", "attachment", attachment=snapshot),
        assistant("a", "p", "Done"),
    )
    assert said(call) == [["<r>Use pnpm.</r>", "Be pure.", "Go"]]
    assert json.loads(call.body)["system"] == [text("One.\n\nTwo.")]
    assert call.unrecorded == ("reminders", "tools", "settings")


def test_a_damaged_line_marks_only_the_requests_that_held_it():
    first, second = calls(*PARALLEL[:6], None, *PARALLEL[7:])
    assert ("history" in first.unrecorded, "history" in second.unrecorded) == (False, True)


def test_links_that_go_in_a_circle_end():
    (call,) = calls(user("u", "v", "One"), user("v", "u", "Two"), assistant("a", "v", "Yes"))
    assert "history" in call.unrecorded


def test_a_recorded_request_is_exact():
    _, call = calls(*RECORDED)
    mark = {"cache_control": {"type": "ephemeral"}}
    assert json.loads(call.body) == {
        "model": "claude-x",
        "max_tokens": 9,
        "system": [text("Be good.") | mark],
        "messages": [
            {"role": "user", "content": [text("Use pnpm."), text("Go")]},
            {"role": "assistant", "content": [text("On it"), use("t1")]},
            {"role": "user", "content": [result("t1") | mark]},
        ],
    }
    assert call.unrecorded == ()
    assert call.headers == (("anthropic-beta", "one,two"),)


def test_a_recorded_request_finds_parallel_results():
    tail = [
        digest("assistant", text("On it"), use("t1"), use("t2"), use("t3")),
        digest("user", result("t1"), result("t3"), result("t2")),
    ]
    call = calls(*PARALLEL, SHAPE, request("q", tail))[-1]
    assert (said(call), call.unrecorded, call.ending) == (AFTER_PARALLEL[1:], (), None)


def test_a_recorded_request_says_which_of_its_records_are_lost():
    def last_without(index):
        return calls(*RECORDED[:index], None, *RECORDED[index + 1 :])[-1]

    assert last_without(1).unrecorded == ("system", "tools")
    assert last_without(2).unrecorded == ("history",)
    assert last_without(3).unrecorded == ("rules", "reminders", "history")
    assert said(last_without(3)) == [["Go"], ["On it", "t1"], ["out of t1"]]


def test_an_error_belongs_to_the_request_before_it():
    error = assistant(
        "e", "r1", "Slow down", model="<synthetic>", isApiErrorMessage=True, apiErrorStatus=429
    )
    assert [call.ending.status for call in calls(*RECORDED[:-1], error)] == [200, 429]


def test_the_request_for_a_summary_is_the_conversation_and_its_prompt():
    sent = {"model": "claude-x", "from": {"runs": [{"first": "u", "last": "r1"}]}}
    side = {"isSidechain": True, "agentId": "model-calls"}
    start = row("c", None, "attachment", attachment={"source": "compact", "sent": sent}, **side)
    found = calls(*RECORDED, side=[start, user("p", "c", "Sum it up.", **side)])
    (summary,) = [call for call in found if call.identity.purpose == "summary"]
    assert said(summary) == [["Use pnpm.", "Go"], ["On it", "t1"], ["out of t1", "Sum it up."]]
    assert summary.identity.session == "s"
    assert [notice.code for notice in summary.warnings] == ["lost-reply"]
