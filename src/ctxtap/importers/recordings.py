"""What the readers of recordings are given and return, and the helpers that they share."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol, get_args

from ctxtap.clients.identity import Identity
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.errors import InputError, LimitError
from ctxtap.store.intake import Ending
from ctxtap.userfiles import read_file, read_lines
from ctxtap.wire import content_encoding
from ctxtap.wire.formats import registry
from ctxtap.wire.json_values import Json, as_count, as_list, as_object, dumps, loads, read_object

_GZIP_MAGIC = b"\x1f\x8b"
# A year. The bound keeps out infinity, and a time since 1970 that was taken for a duration.
_LONGEST_CALL_MS = 365 * 24 * 3600 * 1000
# No date in seconds is as large as this, and none after 1973 in milliseconds is smaller.
_LATEST_SECONDS = 10**11
_STATUS_AS_TEXT = re.compile(r"\s*(\d{3})\b")
_ALL_PARTS: tuple[UnrecordedPart, ...] = get_args(UnrecordedPart.__value__)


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

    def lines(self) -> Iterator[bytes]:
        """Yield its lines with their ends. Only one is held at a time, unless it is a pipe."""
        if self.path.is_file():
            return read_lines(self.path)
        return iter(self.data.splitlines(keepends=True))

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
    earlier_reading: "RecordedCall | None" = None
    """The call as earlier releases read it, if its body, URL, time or response differed then.

    A store may hold it in that form already.
    """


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


def ready_entry(where: str, call: RecordedCall) -> RecordingEntry:
    """Return the entry for a call that is parsed already."""
    return RecordingEntry(where, lambda: call)


def bad_entry(where: str, error: Exception) -> RecordingEntry:
    """Return an entry that the importer names and skips, with this error as the reason."""
    return RecordingEntry(where, partial(_raise, error))


def _raise(error: Exception) -> NoReturn:
    raise error


def is_model_call(call: RecordedCall) -> bool:
    """Return whether a call asks a model for a reply."""
    path = re.sub(r"^\w+://[^/]*/?", "/", call.url or "")
    coding = dict(call.headers).get("content-encoding", "")
    body = content_encoding.decode(call.body, coding).data or call.body
    return call.method == "POST" and registry.is_call(path, body)


def in_order(unrecorded: Collection[UnrecordedPart]) -> tuple[UnrecordedPart, ...]:
    """Return the parts that a log leaves out, in the order in which a capture lists them."""
    return tuple(part for part in _ALL_PARTS if part in unrecorded)


def lost_reply(why: str) -> Notice:
    """Return the warning for a call whose reply is not stored, or not all of it."""
    return Notice("reply-unrecorded", why)


def empty_reply_warnings(ending: Ending | None) -> tuple[Notice, ...]:
    """Return a warning if a call succeeded, and its recording leaves out the response's body."""
    if ending and ending.status == 200 and not ending.body:
        return (lost_reply("The recording has the reply's status, but not its body."),)
    return ()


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
    if isinstance(status, str | float) and (digits := _STATUS_AS_TEXT.match(str(status))):
        status = int(digits[1])
    code = as_count(status) or None
    error = None if code else "The recording has no response."
    return Ending(code, headers_for_body(headers, body), body, error=error)


def duration_ms(recorded: Any) -> float | None:
    """Return a recorded number of milliseconds, or None if no call could have taken that long."""
    if type(recorded) not in (int, float) or not 0 <= recorded <= _LONGEST_CALL_MS:
        return None
    return round(float(recorded), 3)


def moment_ns(recorded: Any) -> int | None:
    """Return a recorded time, or None. It may be ISO text, or seconds or milliseconds from 1970."""
    try:
        seconds = float(recorded)
    except (TypeError, ValueError, OverflowError):
        try:
            seconds = datetime.fromisoformat(recorded).timestamp()
        except (TypeError, ValueError, OverflowError):
            return None
    if seconds >= _LATEST_SECONDS:
        seconds /= 1000
    if not 0 < seconds < _LATEST_SECONDS:
        return None
    # A float is exact to the microsecond, and no further.
    return round(seconds * 1e6) * 1000


def ms_between(start_ns: int | None, end_ns: int | None) -> float | None:
    """Return the milliseconds from one recorded time to a later one, if both are known."""
    if start_ns is None or end_ns is None:
        return None
    return duration_ms((end_ns - start_ns) / 1e6)


def event_stream(events: Iterable[Any]) -> bytes:
    """Return decoded events as the server-sent events that they were."""
    return "".join(f"data: {dumps(event)}\n\n" for event in events).encode()


def json_bytes(value: Any) -> bytes:
    """Return a parsed body as JSON again. What JSON lacks, such as a YAML date, becomes text."""
    plain = loads(json.dumps(value, default=str))
    return dumps(plain).encode()
