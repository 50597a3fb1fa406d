"""Reads the records of claude-trace, which logs the HTTP calls of Claude Code."""

from dataclasses import replace

from ctxtap.importers import vcr
from ctxtap.importers.recordings import (
    RecordedCall,
    empty_reply_warnings,
    event_stream,
    moment_ns,
    ms_between,
    recorded_ending,
)
from ctxtap.wire.json_values import Json, as_objects, as_text, object_at


def is_record(record: Json) -> bool:
    request = object_at(record, "request")
    if "url" not in request:
        return False
    has_raw_body = "body_raw" in object_at(record, "response")
    return "logged_at" in record or "timestamp" in request or has_raw_body


def parse(record: Json) -> RecordedCall:
    """Return the call in a record."""
    plain = vcr.parse_interaction(record)
    started_ns = moment_ns(record["request"].get("timestamp"))
    call = replace(plain, time_ns=started_ns, earlier_reading=plain)
    response = object_at(record, "response")
    if not plain.ending:
        # The client ended before the response came.
        return replace(call, ending=recorded_ending(None, [], b""))

    body = as_text(response.get("body_raw")).encode(errors="surrogatepass")
    body = body or plain.ending.body
    body = body or event_stream(event.get("data") for event in as_objects(response.get("events")))
    ending = replace(
        recorded_ending(plain.ending.status, response.get("headers"), body),
        # The response's time is when its headers came. It is logged once its body has ended.
        first_byte_ms=ms_between(started_ns, moment_ns(response.get("timestamp"))),
        total_ms=ms_between(started_ns, moment_ns(record.get("logged_at"))),
    )
    return replace(call, ending=ending, warnings=empty_reply_warnings(ending))
