"""What the readers of recordings are given and return, and the helpers that they share."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ctxtap.clients.identity import Identity
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.errors import InputError, LimitError
from ctxtap.store.intake import Ending
from ctxtap.userfiles import read_file
from ctxtap.wire import content_encoding
from ctxtap.wire.json_values import Json, as_count, as_list, as_object, dumps, loads, read_object

_GZIP_MAGIC = b"\x1f\x8b"
# A year. The bound keeps out infinity, and a time since 1970 that was taken for a duration.
_LONGEST_CALL_MS = 365 * 24 * 3600 * 1000


class RecordingFile:
    """A file to import. It is read and parsed at most once, however many readers look at it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)

    @cached_property
    def data(self) -> bytes:
        """Its text in UTF-8, however it was saved."""
        return read_file(self.path)

    @cached_property
    def document(self) -> Json | None:
        """Its content if that is one JSON object, or else None."""
        if self.starts_with(b"["):
            return None
        try:
            return read_object(self.data, self.name)
        except LimitError:
            raise
        except InputError:
            return None

    def starts_with(self, text: bytes) -> bool:
        """Return whether it starts with `text`, after any white space."""
        return self.data.lstrip().startswith(text)


@dataclass(frozen=True)
class RecordedCall:
    """One HTTP exchange as another tool recorded it."""

    body: bytes
    url: str | None = None
    """A whole URL, or only a path."""
    headers: tuple[tuple[str, str], ...] = ()
    method: str = "POST"
    time_ns: int | None = None
    ending: Ending | None = None
    rebuilt: bool = False
    """The recorder parsed a body, so its spacing and key order are not the original's."""
    exported_as: str = ""
    """The id of the capture that it may be an export of."""
    setup_ms: Mapping[str, float] = field(default_factory=dict)
    """What `Response.setup_ms` is to hold."""
    identity: Identity | None = None
    """What the log says of the call's client, purpose and session, if the request may not."""
    unrecorded: tuple[UnrecordedPart, ...] = ()
    """The parts of the request that the log leaves out."""
    warnings: tuple[Notice, ...] = ()
    """Anything else that was lost, such as a reply that could not be read. The user is told."""


class RecordingEntry(NamedTuple):
    """One entry of a recording. It is parsed later, so that a bad one costs only itself."""

    where: str
    """Its place, for a message: `calls.har, entry 3`."""
    parse: Callable[[], RecordedCall]
    """May raise InputError, ValueError, TypeError or OverflowError for a damaged entry."""


class RecordingReader(Protocol):
    """Reads one format of recording."""

    def __call__(self, file: RecordingFile) -> Iterable[RecordingEntry] | None:
        """Return the file's entries, or None if it is in another format.

        Raise InputError if it is in this format, but is damaged as a whole.
        """


def read_headers(recorded: Any) -> list[tuple[str, str]]:
    """Return headers with their names in lower case, however they were recorded.

    They may be an object, or a list of `{"name": …, "value": …}`. A value may be a list of values.
    """
    if isinstance(recorded, dict):
        pairs = list(recorded.items())
    else:
        items = [as_object(item) for item in as_list(recorded)]
        pairs = [(item.get("name"), item.get("value")) for item in items]
    headers = []
    for name, value in pairs:
        for one_value in as_list(value) or [value]:
            headers.append((str(name).lower(), str(one_value)))
    return headers


def headers_for_body(recorded: Any, body: bytes) -> list[tuple[str, str]]:
    """Return the recorded headers, with a Content-Encoding only if the body really has it.

    Recorders often store a body decoded and keep its Content-Encoding, or the reverse.
    """
    headers = read_headers(recorded)
    coding = dict(headers).get("content-encoding", "")
    if body.startswith(_GZIP_MAGIC):
        coding = "gzip"
    headers = [(name, value) for name, value in headers if name != "content-encoding"]
    if coding and not content_encoding.decode(body, coding).problem:
        headers.append(("content-encoding", coding))
    return headers


def recorded_ending(status: Any, headers: Any, body: bytes) -> Ending:
    """Return a recorded response. A status of 0, or none, means that nothing came back."""
    code = as_count(status) or None
    error = None if code else "The recording has no response."
    return Ending(code, headers_for_body(headers, body), body, error=error)


def duration_ms(recorded: Any) -> float | None:
    """Return a recorded number of milliseconds, or None if no call could have taken that long."""
    if type(recorded) not in (int, float) or not 0 <= recorded <= _LONGEST_CALL_MS:
        return None
    return round(float(recorded), 3)


def json_bytes(value: Any) -> bytes:
    """Return a parsed body as JSON again. What JSON lacks, such as a YAML date, becomes text."""
    plain = loads(json.dumps(value, default=str))
    return dumps(plain).encode()
