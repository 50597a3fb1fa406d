"""Server-sent events and streams of JSON documents, read from a whole or cut body."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_BETWEEN = re.compile(r"[\s,\[\]]*")
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry)?:")


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: bytes


def looks_like_events(body: bytes) -> bool:
    """Judged by the body, because servers mislabel both streams and plain errors."""
    return bool(_START.match(body))


def events(body: bytes) -> Iterator[Event]:
    """Every event with data, the last one too if the blank line after it never came."""
    name = ""
    data: list[bytes] = []
    for line in [*body.removeprefix(b"\xef\xbb\xbf").splitlines(), b""]:
        field, _, value = line.partition(b":")
        if not line:
            if data:
                yield Event(name, b"\n".join(data))
            name, data = "", []
        elif field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")


def documents(body: bytes) -> Iterator[Event]:
    """One JSON document, or a stream of them: one a line, or the items of an array that may be cut short."""
    text = body.decode(errors="replace").removeprefix("\ufeff")
    at, decode = 0, json.JSONDecoder().raw_decode
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        try:
            at = decode(text, gap.end())[1]
        except (ValueError, RecursionError):
            return
        yield Event("", text[gap.end() : at].encode())
