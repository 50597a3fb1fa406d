"""Reads VCR cassettes, in YAML or JSON, as vcrpy and its relatives write them."""

import base64
import re
from dataclasses import replace
from functools import partial
from typing import Any

from ctxtap.errors import LimitError
from ctxtap.importers.recordings import (
    RecordedCall,
    RecordingEntry,
    RecordingFile,
    empty_reply_warnings,
    headers_for_body,
    json_bytes,
    lost_reply,
    read_headers,
    recorded_ending,
)
from ctxtap.store.intake import Ending
from ctxtap.userfiles import yaml_values
from ctxtap.wire.json_values import Json, as_list, as_object, as_text

_YAML_CASSETTE = re.compile(rb"^(?:http_)?interactions:", re.MULTILINE)
# A judgement. A real cassette repeats a few headers through aliases, and grows far less.
_MAX_ALIAS_GROWTH = 50


def read(file: RecordingFile) -> list[RecordingEntry] | None:
    """Return the interactions of a cassette, or None for any other file."""
    if not file.starts_with(b"{") and _YAML_CASSETTE.search(file.data):
        cassette = _load_yaml(file)
    else:
        cassette = as_object(file.document)
        if "interactions" not in cassette and "http_interactions" not in cassette:
            return None
    interactions = as_list(cassette.get("interactions") or cassette.get("http_interactions"))
    return [
        RecordingEntry(
            f"{file.name}, interaction {number}", partial(parse_interaction, as_object(interaction))
        )
        for number, interaction in enumerate(interactions, 1)
    ]


def parse_interaction(interaction: Json) -> RecordedCall:
    """Return the call in `{"request": {…}, "response": {…}}`, a shape that many logs have too."""
    response = interaction.get("response")
    call = _call(as_object(interaction.get("request")), as_object(response))
    if response and not isinstance(response, dict):
        warning = lost_reply("The reply is left out, because `response` is not a JSON object.")
        return replace(call, warnings=(warning,))
    return replace(call, warnings=empty_reply_warnings(call.ending))


def _call(request: Json, response: Json) -> RecordedCall:
    if "model" in request or "messages" in request:  # These are the bodies themselves.
        ending = Ending(200, [], json_bytes(response)) if response else None
        return RecordedCall(json_bytes(request), ending=ending, rebuilt=True)

    body, body_rebuilt = _message_body(request)
    response_body, response_rebuilt = _message_body(response)
    sent_length = dict(read_headers(request.get("headers"))).get("content-length")
    length_changed = sent_length is not None and sent_length != str(len(body))
    return RecordedCall(
        body=body,
        url=as_text(request.get("uri") or request.get("url")) or None,
        headers=tuple(headers_for_body(request.get("headers"), body)),
        method=as_text(request.get("method")).upper() or "POST",
        ending=_ending(response, response_body),
        rebuilt=body_rebuilt or response_rebuilt or length_changed,
    )


def body_bytes(recorded: Any) -> tuple[bytes, bool]:
    """Return a body however it was recorded, and whether it had to be made again from its parse."""
    wrapper = as_object(recorded)
    if "base64_string" in wrapper:
        return base64.b64decode(wrapper["base64_string"]), False
    value = wrapper.get("string", recorded)
    if isinstance(value, dict | list):
        return json_bytes(value), True
    if isinstance(value, bytes):
        return value, False
    return as_text(value).encode(errors="surrogatepass"), False


def _message_body(message: Json) -> tuple[bytes, bool]:
    """Return `body_bytes` of a request or a response."""
    if "parsed_body" in message:
        return json_bytes(message["parsed_body"]), True
    return body_bytes(message.get("body", message.get("content")))


def _ending(response: Json, body: bytes) -> Ending | None:
    if not response:
        return None
    status = response.get("status", response.get("status_code", response.get("statusCode")))
    if isinstance(status, dict):
        status = status.get("code")
    if status is None and body:
        status = 200  # The body itself says so, if the call failed.
    return recorded_ending(status, response.get("headers"), body)


def _load_yaml(file: RecordingFile) -> Json:
    document = as_object(yaml_values(file.data, file.path))
    # Aliases can make a small file stand for a huge one, or an endless one.
    if _is_larger_than(document, _MAX_ALIAS_GROWTH * len(file.data)):
        raise LimitError(
            f"{file.name} grows over {_MAX_ALIAS_GROWTH}-fold through YAML aliases. "
            "Record it again."
        )
    return document


def _is_larger_than(document: Json, limit: int) -> bool:
    """Return whether its values and their characters, written out in full, number over `limit`."""
    size = 0
    pending: list[Any] = [document]
    while pending and size <= limit:
        node = pending.pop()
        size += 1
        if isinstance(node, str | bytes | list | dict):
            size += len(node)
        if isinstance(node, dict):
            pending += node.values()
        elif isinstance(node, list):
            pending += node
    return size > limit
