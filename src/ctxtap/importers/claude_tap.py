"""Reads the records of claude-tap, a proxy for coding agents.

A record is written when its call has ended, so its `timestamp` is the end and not the start.
"""

from dataclasses import replace
from typing import Any

from ctxtap.errors import InputError
from ctxtap.importers import vcr, websocket_calls
from ctxtap.importers.recordings import (
    RecordedCall,
    duration_ms,
    empty_reply_warnings,
    event_stream,
    moment_ns,
    recorded_ending,
)
from ctxtap.wire.json_values import Json, as_object, as_objects, as_text, object_at

_BUNDLE = "__claude_tap_compact_trace__"
_SHARED_VALUE = "__claude_tap_blob_ref__"


def is_record(record: Json) -> bool:
    request = object_at(record, "request")
    return "path" in request and "body" in request and "timestamp" in record


def is_bundle(record: Json) -> bool:
    """Return whether it is what `claude-tap export` writes: records that share long values."""
    return _BUNDLE in record


def parse_bundle(bundle: Json) -> list[RecordedCall]:
    """Return the calls in all the records of a bundle."""
    calls = []
    for item in as_objects(bundle.get("records")):
        record = _with_shared_values(item.get("record", item), object_at(bundle, "blobs"))
        calls += parse(as_object(record))
    return calls


def parse(record: Json) -> list[RecordedCall]:
    """Return the calls in a record. That of a WebSocket may have several."""
    plain = vcr.parse_interaction(record)
    total_ms = duration_ms(record.get("duration_ms"))
    ended_ns = moment_ns(record.get("timestamp"))
    started_ns = ended_ns and ended_ns - round((total_ms or 0) * 1e6)
    call = replace(plain, url=_url(record), time_ns=started_ns)
    request = object_at(record, "request")
    response = object_at(record, "response")

    if plain.method == "WEBSOCKET":
        # Turn "3.2" is a socket's second record, and its duration still counts from the opening.
        if "." in str(record.get("turn")):
            call = replace(call, time_ns=ended_ns)
            total_ms = None
        return websocket_calls.split(call, request, response, total_ms)

    if plain.ending:
        body = _streamed_body(request, response) or plain.ending.body
        ending = recorded_ending(plain.ending.status, response.get("headers"), body)
        error = as_text(response.get("error")) or ending.error
        ending = replace(ending, total_ms=total_ms, error=error)
        call = replace(call, ending=ending, warnings=empty_reply_warnings(ending))
    return [replace(call, earlier_reading=plain)]


def _url(record: Json) -> str | None:
    """Return where the call went. `path` is what the client asked of the proxy."""
    path = as_text(object_at(record, "request").get("path"))
    base = as_text(record.get("upstream_base_url")).rstrip("/")
    if not base or "://" in path:
        return path or None
    endpoint = path.partition("?")[0]
    if base.endswith(endpoint):
        return base + path.removeprefix(endpoint)
    # OpenAI's clients expect the version in their base URL, and Anthropic's add it to theirs.
    has_own_path = base.count("/") > 2
    has_version = base.endswith("/v1") or (has_own_path and not path.startswith("/v1/messages"))
    if has_version and path.startswith("/v1/"):
        return base + path.removeprefix("/v1")
    return base + path


def _streamed_body(request: Json, response: Json) -> bytes:
    """Return a reply as a stream, if `body` alone would not tell how it ended.

    `body` is what claude-tap put together from the events, even if the stream broke off.
    """
    if events := as_objects(response.get("sse_events")):
        return event_stream(_with_type(event) for event in events)
    if not object_at(request, "body").get("stream"):
        return b""
    body = object_at(response, "body")
    choices = as_objects(body.get("choices"))
    if choices and not choices[0].get("finish_reason"):
        return event_stream([body])
    if body.get("type") == "message" and not body.get("stop_reason"):
        return event_stream([{"type": "message_start", "message": body}])
    if body.get("status") == "in_progress":
        return event_stream([{"type": "response.in_progress", "response": body}])
    return b""


def _with_type(event: Json) -> Any:
    """Return an event's data, with the event's name if the data does not say what it is."""
    data = event.get("data")
    name = as_text(event.get("event"))
    if name in ("", "message"):
        return data
    if isinstance(data, dict):
        return {"type": name} | data
    return {"type": name, name: data}


def _with_shared_values(value: Any, shared: Json) -> Any:
    if isinstance(value, list):
        return [_with_shared_values(item, shared) for item in value]
    if not isinstance(value, dict):
        return value
    if _SHARED_VALUE not in value:
        return {key: _with_shared_values(item, shared) for key, item in value.items()}
    blob = object_at(shared, as_text(object_at(value, _SHARED_VALUE).get("hash")))
    if "payload" not in blob:
        raise InputError("This export of claude-tap lacks a part of a request. Export it again.")
    return blob["payload"]
