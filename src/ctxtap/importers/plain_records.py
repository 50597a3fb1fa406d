"""Reads the JSON records that belong to no one tool: a body, a pair, or a line of a batch file."""

import base64

from ctxtap.context.model import Notice
from ctxtap.importers import vcr
from ctxtap.importers.recordings import (
    RecordedCall,
    empty_reply_warnings,
    headers_for_body,
    json_bytes,
    lost_reply,
    recorded_ending,
)
from ctxtap.wire.json_values import Json, as_list, as_object, as_text

_REPLY_KEYS = ("response", "completion", "choices", "output", "outputs", "reply")


def parse(record: Json, data: bytes) -> RecordedCall:
    """Return the call in one JSON object, whichever of the usual shapes it has.

    `data` is the text that it was read from.
    """
    if "request_body" in record:
        return _parse_flat_record(record)
    if "model" in record and "contents" in as_object(record.get("request")):
        return RecordedCall(data)  # Gemini Code Assist wraps its request like this.
    if isinstance(record.get("request"), dict):
        return vcr.parse_interaction(record)
    # A line of a batch file has the request under "body" for OpenAI, and "params" for Anthropic.
    batched = record.get("body") or record.get("params")
    if isinstance(batched, dict):
        return RecordedCall(json_bytes(batched), as_text(record.get("url")) or None, rebuilt=True)
    return RecordedCall(data, warnings=_unread_reply(record))


def _unread_reply(record: Json) -> tuple[Notice, ...]:
    """Return a warning if what is taken for a request seems to have its reply in it."""
    for key in _REPLY_KEYS:
        if record.get(key):
            advice = 'Write each call as {"request": …, "response": …}.'
            return (lost_reply(f"Its {key!r} field is not read as the reply. {advice}"),)
    return ()


def _parse_flat_record(record: Json) -> RecordedCall:
    """Return the call in a record that has `request_body`, `response_body` and the like."""
    body, rebuilt = vcr.body_bytes(record["request_body"])
    response_body = base64.b64decode(as_text(record.get("response_body_b64")))
    if not response_body:
        response_body, _ = vcr.body_bytes(record.get("response_body"))
    ending = None
    if response_body or "status" in record:
        status = record.get("status", 200)
        ending = recorded_ending(status, record.get("response_headers"), response_body)
    return RecordedCall(
        body=body,
        url=as_text(record.get("url")) or None,
        headers=tuple(headers_for_body(record.get("request_headers"), body)),
        method=as_text(record.get("method")).upper() or "POST",
        ending=ending,
        rebuilt=rebuilt or "rebuilt" in as_list(record.get("tags")),
        warnings=empty_reply_warnings(ending),
    )
