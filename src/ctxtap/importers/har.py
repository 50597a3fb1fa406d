"""Reads HAR files, which browsers, debugging proxies and `ctxtap export --har` write."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from urllib.parse import urlencode

from ctxtap.context.model import Notice
from ctxtap.importers.recordings import (
    RecordedCall,
    RecordingEntry,
    RecordingFile,
    duration_ms,
    empty_reply_warnings,
    headers_for_body,
    lost_reply,
    recorded_ending,
)
from ctxtap.store.intake import Ending
from ctxtap.wire.json_values import Json, as_list, as_object, as_objects, as_text, loads

# These follow one another. The only other phase, `ssl`, is a part of `connect`.
_SETUP_PHASES = ("blocked", "dns", "connect", "send")
_PHASES = (*_SETUP_PHASES, "wait", "receive")
# Polly.js writes a compressed body as a JSON array of its chunks, in base 64 or in hexadecimal.
_CHUNK_ARRAY = re.compile(r'\[\s*"[\w+/=",\s]*"\s*\]')
_GZIP_IN_BASE64 = "H4"
_HEXADECIMAL = re.compile(r"(?:[0-9a-f]{2})*+")


def read(file: RecordingFile) -> list[RecordingEntry] | None:
    """Return the entries of a HAR file, or None for any other file."""
    log = as_object(as_object(file.document).get("log"))
    if "entries" not in log:
        return None
    return [
        RecordingEntry(f"{file.name}, entry {number}", partial(_parse_entry, as_object(entry)))
        for number, entry in enumerate(as_list(log["entries"]), 1)
    ]


def _parse_entry(entry: Json) -> RecordedCall:
    content = as_object(as_object(entry.get("response")).get("content"))
    try:
        body = _response_body(content)
    except ValueError:
        warning = lost_reply("The reply is left out, because its encoding in the file is damaged.")
        return replace(_call(entry, b""), warnings=(warning,))
    call = _call(entry, body)
    if _is_pollys_binary(content):
        with suppress(ValueError):  # Then earlier releases refused the entry.
            call = replace(call, earlier_reading=_call(entry, _content(content)))
    return call


def _call(entry: Json, response_body: bytes) -> RecordedCall:
    request = as_object(entry.get("request"))
    response = as_object(entry.get("response"))
    body = _content(as_object(request.get("postData")))
    time_ns = _time_ns(as_text(entry.get("startedDateTime")))
    ending = recorded_ending(response.get("status"), response.get("headers"), response_body)
    phases = _phases(as_object(entry.get("timings")))
    first_byte_ms = _first_byte_ms(phases) if ending.status else None
    # `time` and the phases are required, so a tool that does not know them writes zeros.
    total_ms = duration_ms(entry.get("time")) or _sum_ms(phases, _PHASES) or None
    setup_ms = {name: phases[name] for name in (*_SETUP_PHASES, "ssl") if phases.get(name)}
    return RecordedCall(
        body=body,
        url=_url(request),
        headers=tuple(headers_for_body(request.get("headers"), body)),
        method=as_text(request.get("method")).upper(),
        time_ns=time_ns,
        ending=replace(ending, first_byte_ms=first_byte_ms, total_ms=total_ms),
        exported_as=as_text(entry.get("comment")),
        setup_ms=setup_ms if first_byte_ms else {},
        warnings=_reply_warnings(ending),
    )


def _reply_warnings(ending: Ending) -> tuple[Notice, ...]:
    if ending.body and not ending.status:
        return (lost_reply("The reply is stored but not read, because it has no HTTP status."),)
    return empty_reply_warnings(ending)


def _url(request: Json) -> str | None:
    """Return the request's URL. Its query is taken from `queryString` if the URL has none."""
    url = as_text(request.get("url"))
    pairs = [
        (as_text(pair.get("name")), as_text(pair.get("value")))
        for pair in as_objects(request.get("queryString"))
    ]
    if url and pairs and "?" not in url:
        return f"{url}?{urlencode(pairs)}"
    return url or None


def _phases(timings: Json) -> dict[str, float]:
    """Return the time of each phase that has one. HAR gives -1 for a phase that does not apply."""
    times = {name: duration_ms(timings.get(name)) for name in (*_PHASES, "ssl")}
    return {name: time for name, time in times.items() if time is not None}


def _first_byte_ms(phases: dict[str, float]) -> float | None:
    """Return the time from the start to the response, which is what the proxy measures too."""
    if "wait" not in phases:
        return None
    return _sum_ms(phases, (*_SETUP_PHASES, "wait")) or None


def _sum_ms(phases: dict[str, float], names: tuple[str, ...]) -> float:
    return round(sum(phases.get(name, 0) for name in names), 3)


def _is_pollys_binary(content: Json) -> bool:
    return bool(content.get("_isBinary") or _CHUNK_ARRAY.fullmatch(as_text(content.get("text"))))


def _response_body(content: Json) -> bytes:
    if not _is_pollys_binary(content):
        return _content(content)
    text = as_text(content.get("text"))
    chunks: list[str] = loads(text) if _CHUNK_ARRAY.fullmatch(text) else [text]
    if content.get("encoding") != "base64" and all(map(_HEXADECIMAL.fullmatch, chunks)):
        return b"".join(map(bytes.fromhex, chunks))
    if content.get("encoding") == "base64" or chunks[0].startswith(_GZIP_IN_BASE64):
        return b"".join(map(base64.b64decode, chunks))
    return _content(content)


def _content(holder: Json) -> bytes:
    text = as_text(holder.get("text"))
    if holder.get("encoding") == "base64":
        return base64.b64decode(text)
    return text.encode(errors="surrogatepass")


def _time_ns(started: str) -> int | None:
    if not started:
        return None
    # A float is exact to the microsecond, and no further.
    microseconds = round(datetime.fromisoformat(started).timestamp() * 1e6)
    return microseconds * 1000
