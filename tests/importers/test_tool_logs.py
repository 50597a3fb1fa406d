"""Importing the logs of claude-trace, claude-tap and LiteLLM."""

import json

import pytest
from support import chat, completion

from ctxtap.errors import InputError
from ctxtap.importers.readers import read_entries
from ctxtap.importers.recordings import RecordingEntry
from ctxtap.wire.formats import registry

START = 1_750_000_000
START_NS = START * 10**9
TWO_SECONDS_LATER = "2025-06-15T15:06:42Z"
BODY = {"model": "claude-x", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
MESSAGE = {"type": "message", "content": [{"type": "text", "text": "Hello"}], "stop_reason": None}
EVENTS = [{"type": "message_start", "message": MESSAGE}, {"type": "message_stop"}]


@pytest.fixture
def read(tmp_path):
    def read(*records):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return [entry.parse() for entry in read_entries(path)]

    return read


def reply_of(call):
    format = registry.format_of_path(call.url)
    reply = registry.read_reply(format, call.ending.status, call.ending.body)
    return reply.state, reply.text


def traced(response, url="https://api.anthropic.com/v1/messages?beta=true"):
    request = {"timestamp": START, "method": "POST", "url": url, "headers": {}, "body": BODY}
    return {"request": request, "response": response, "logged_at": TWO_SECONDS_LATER}


def test_claude_trace(read):
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS)
    streamed, orphan, bodiless = read(
        traced({"timestamp": START + 0.5, "status_code": 200, "body_raw": stream}),
        traced({"status_code": 200}, "https://api.anthropic.com/v1/messages/count_tokens"),
        traced(None),
        traced({"status_code": 200}),
    )
    assert (reply_of(streamed), streamed.time_ns) == (("complete", "Hello"), START_NS)
    assert (streamed.ending.first_byte_ms, streamed.ending.total_ms) == (500, 2000)
    assert (streamed.earlier_reading.time_ns, streamed.earlier_reading.ending.body) == (None, b"")
    assert orphan.ending.status is None
    assert [warning.code for warning in bodiless.warnings] == ["reply-unrecorded"]


def test_a_log_that_an_earlier_release_read_less_well_is_not_imported_again(
    cli, tmp_path, read, monkeypatch
):
    (call,) = read(traced({"status_code": 200, "body_raw": "data: {}\n\n"}))
    with monkeypatch.context() as patch:
        entries = [RecordingEntry("log.jsonl:1", lambda: call.earlier_reading)]
        patch.setattr("ctxtap.importers.importer.read_entries", lambda path: entries)
        (earlier,) = cli.json("import", tmp_path / "log.jsonl")["imported"]
    (skipped,) = cli.json("import", tmp_path / "log.jsonl")["skipped"]
    assert skipped["duplicate_of"] == earlier


def tapped(request, response, base="https://api.anthropic.com"):
    return {
        "timestamp": TWO_SECONDS_LATER,
        "turn": 1,
        "duration_ms": 2000,
        "upstream_base_url": base,
        "request": {"method": "POST", "path": "/v1/messages", "body": BODY} | request,
        "response": {"status": 200} | response,
    }


@pytest.mark.parametrize(
    ("response", "state"),
    [
        ({"body": MESSAGE | {"stop_reason": "end_turn"}}, "complete"),
        ({"body": MESSAGE}, "cut"),
        (
            {"body": None, "sse_events": [{"event": e["type"], "data": e} for e in EVENTS]},
            "complete",
        ),
    ],
)
def test_claude_tap_over_http(read, response, state):
    (call,) = read(tapped({}, response))
    assert (reply_of(call), call.url) == ((state, "Hello"), "https://api.anthropic.com/v1/messages")
    assert (call.time_ns, call.ending.total_ms) == (START_NS, 2000)


def test_an_export_of_claude_tap(read):
    shared = {"__claude_tap_blob_ref__": {"hash": "h"}}
    record = tapped({"body": BODY | {"messages": [shared]}}, {"body": MESSAGE})
    blobs = {"h": {"payload": BODY["messages"][0]}}
    (call,) = read(
        {"__claude_tap_compact_trace__": {}, "records": [{"record": record}], "blobs": blobs}
    )
    assert json.loads(call.body) == BODY


def socket(sent, received):
    request = {"method": "WEBSOCKET", "path": "/v1/responses", "ws_events": sent}
    base = "https://chatgpt.com/backend-api/codex"
    return tapped(request, {"status": 101, "ws_events": received}, base)


def create(**fields):
    return {"type": "response.create", "model": "gpt-5", "input": "Hi"} | fields


def completed(text, **fields):
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    response = {"id": text, "output": output, "created_at": START, "completed_at": START + 1}
    return {"type": "response.completed", "response": response | fields}


def test_a_websocket_record_holds_several_calls(read):
    sent = [create(generate=False), create(), create(previous_response_id="A"), create()]
    received = [completed("warm"), {"type": "codex.rate_limits"}, *map(completed, "AAB")]
    first, second, unanswered = read(socket(sent, received))
    assert [reply_of(first), reply_of(second)] == [("complete", "A"), ("complete", "B")]
    assert first.url == "https://chatgpt.com/backend-api/codex/responses"
    assert START_NS <= first.time_ns < second.time_ns < START_NS + 10**6
    assert (first.ending.total_ms, unanswered.ending.status) == (1000, None)


def test_a_reply_is_not_given_to_another_request(read):
    (call,) = read(socket([create()], [completed("B", previous_response_id="A")]))
    assert (call.ending, len(call.warnings)) == (None, 1)


def test_a_public_websocket_record(shared):
    entries = read_entries(shared / "logs" / "claude-tap-websocket.jsonl")
    assert [reply_of(entry.parse())[1] for entry in entries] == ["", "FINAL_OK"]


PAYLOAD = chat("S", "Hi") | {
    "call_type": "acompletion",
    "trace_id": "made-up",
    "startTime": START,
    "endTime": START + 2,
    "custom_llm_provider": "groq",
    "model_parameters": {"temperature": 0, "extra_headers": {"X-Pass": "hunter2"}},
    "metadata": {"user_api_key_hash": "hunter2"},
    "response": completion("Hello"),
}


def test_litellm(read):
    failure = {"error_str": "Slow down", "error_information": {"error_code": "429"}}
    good, failed, unreadable = read(
        PAYLOAD,
        PAYLOAD | {"call_type": "aembedding"},
        PAYLOAD | failure,
        {"standard_logging_object": PAYLOAD | {"response": "ModelResponse(id='1')"}},
    )
    assert json.loads(good.body) == chat("S", "Hi") | {"temperature": 0}
    assert good.url == "https://api.groq.com/openai/v1/chat/completions"
    assert (reply_of(good), good.ending.total_ms) == (("complete", "Hello"), 2000)
    assert (good.time_ns, good.identity, good.unrecorded) == (START_NS, None, ())
    assert (failed.ending.status, unreadable.ending, len(unreadable.warnings)) == (429, None, 1)


def test_litellm_may_leave_out_anthropics_system_prompt(read):
    (call,) = read(PAYLOAD | {"call_type": "anthropic_messages", "messages": BODY["messages"]})
    assert call.unrecorded == ("system",)


def test_litellm_without_content_gets_one_line(read):
    redacted = PAYLOAD | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]}
    with pytest.raises(InputError, match="2 model calls logged without content"):
        read(redacted, redacted)


@pytest.mark.parametrize(
    "record", [chat("S", "Hi") | {"completion": "Hello"}, {"request": BODY, "response": "Hello"}]
)
def test_a_reply_in_an_unknown_log_is_not_dropped_in_silence(read, record):
    (call,) = read(record)
    assert [warning.code for warning in call.warnings] == ["reply-unrecorded"]
