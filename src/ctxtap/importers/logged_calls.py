"""Turns a call that a coding agent logged into the request and the response that it stands for."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

from ctxtap.clients.identity import Identity
from ctxtap.clients.logs import Content, Reread, input_tokens
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.importers.recordings import RecordedCall, in_order, ms_between
from ctxtap.store.intake import Ending
from ctxtap.wire.json_values import Json, as_text, encode, object_at

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Images, files and encrypted reasoning, which have far fewer tokens than text of their size.
_OPAQUE = re.compile(rb'"(?:data|image_url|file_data|encrypted_content|signature)":"[^"]*')
# About two million tokens, which is more than the window of any model that these agents use.
_MOST_TEXT_BYTES = 8 * 2**20
# The provider's count gives a nearer bound: text has about 4 bytes to a token, and hardly ever 10.
# Test servers report any count, so a short history is never held to it.
_MOST_BYTES_PER_TOKEN = 10
_SHORT_TEXT_BYTES = 2 * 2**20
# The largest request that Anthropic's API takes.
_MOST_BYTES = 32 * 2**20
# Of a longer history, we keep at most this much, and then cut back to a quarter. Cutting seldom
# lets a request share its start with the one before it, which keeps the import quick.
_KEPT_BYTES = 2**19

_TOO_LONG = Notice(
    "maybe-unsent",
    "The history in the log is longer than can have been sent, and the log does not say what the "
    "client dropped. Only its latest turns are imported.",
)


class LoggedCall(Protocol):
    """A call that the reader of a client's log found. Only its functions read any content."""

    key: str
    """Names it among its client's calls, however much its log grows. Stores keep it."""
    line: int
    identity: Identity
    started: str
    """In ISO 8601, or empty."""
    is_open: bool
    """The log may yet gain its reply, or more of it."""
    warnings: tuple[Notice, ...]
    path: str
    turns_field: str

    @property
    def ended(self) -> str: ...
    @property
    def response_id(self) -> str: ...
    @property
    def content(self) -> Callable[[], Content]: ...

    def reply(self) -> tuple[int | None, Json] | None:
        """Return the status and the body of the response, if the log has one."""


class _Encoded(NamedTuple):
    data: bytes
    text_size: int


class CallBuilder:
    """Builds one log's calls. A turn that the call before had too is not read again."""

    def __init__(self) -> None:
        self._encoded: dict[Reread, _Encoded] = {}
        self._cut: tuple[int, Reread] | None = None
        """The first turn that was kept of a history that is too long, after its place."""

    def build(self, call: LoggedCall) -> RecordedCall:
        content = call.content()
        unrecorded = set(content.unrecorded)
        warnings = [*call.warnings, *content.warnings]
        reply = call.reply()
        # A request that is recorded whole was sent whole, though the server may have cleared some.
        most_text = _most_text_bytes(reply[1]) if reply and unrecorded else _MOST_TEXT_BYTES
        turns = self._encode(content.turns, most_text)
        if len(turns) < len(content.turns):
            unrecorded |= _parts_among_turns(content.fields)
            warnings.append(_TOO_LONG)

        fields = {name: value for name, value in content.fields.items() if name != call.turns_field}
        opening = encode(fields | {call.turns_field: []}).removesuffix(b"]}")
        return RecordedCall(
            body=b"".join([opening, b",".join(turns), b"]}"]),
            url=call.path,
            headers=tuple(content.headers),
            time_ns=started_ns(call),
            ending=_ending(call, *reply) if reply else None,
            rebuilt=True,
            identity=call.identity,
            unrecorded=in_order(unrecorded),
            warnings=tuple(warnings),
        )

    def _encode(self, turns: Sequence[Reread], most_text: int) -> list[bytes]:
        """Return the JSON of the turns, or only of the latest if not all can have been sent."""
        start = self._start_of_cut(turns)
        kept = self._latest(turns[start:], _KEPT_BYTES if start else most_text)
        if len(kept) < len(turns) - start:
            kept = _last_within(kept, _KEPT_BYTES // 4)
            start = len(turns) - len(kept)
        self._cut = (start, turns[start]) if start else None
        self._encoded = dict(zip(turns[start:], kept, strict=True))
        return [turn.data for turn in kept]

    def _start_of_cut(self, turns: Sequence[Reread]) -> int:
        """Return where the call before was cut, if this one goes on from it, and otherwise 0."""
        if self._cut is None:
            return 0
        start, first = self._cut
        return start if start < len(turns) and turns[start] == first else 0

    def _latest(self, turns: Sequence[Reread], text_left: int) -> list[_Encoded]:
        """Return as many of the last turns as fit in a request, and one at least."""
        bytes_left = _MOST_BYTES
        fitting: list[_Encoded] = []
        for turn in reversed(turns):
            encoded = self._encoded.get(turn) or _encoded(turn())
            text_left -= encoded.text_size
            bytes_left -= len(encoded.data)
            if fitting and (text_left < 0 or bytes_left < 0):
                break
            fitting.append(encoded)
        return fitting[::-1]


def started_ns(call: LoggedCall) -> int | None:
    """Return when a call was made, in nanoseconds since 1970."""
    time_ns = nanoseconds(call.started)
    # Logs give milliseconds at best. The line's number keeps calls of the same time in order.
    return None if time_ns is None else time_ns + call.line


def nanoseconds(time: str) -> int | None:
    """Return a time in ISO 8601 as nanoseconds since 1970, or None if it is no such time."""
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return None
    since_1970 = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    time_ns = since_1970 // timedelta(microseconds=1) * 1000
    return time_ns if 0 < time_ns < 2**62 else None


def _most_text_bytes(response: Json) -> int:
    """Return the most text that the request for a response can have held."""
    tokens = input_tokens(object_at(response, "usage"))
    if not tokens:
        return _MOST_TEXT_BYTES
    return min(max(tokens * _MOST_BYTES_PER_TOKEN, _SHORT_TEXT_BYTES), _MOST_TEXT_BYTES)


def _parts_among_turns(fields: Json) -> set[UnrecordedPart]:
    """Return the parts of a request that may be in its turns, given its other fields."""
    parts: set[UnrecordedPart] = {"history", "rules", "reminders"}
    if "tools" not in fields:
        parts.add("tools")
    if "system" not in fields and "instructions" not in fields:
        parts.add("system")
    return parts


def _encoded(turn: Json) -> _Encoded:
    data = encode(turn)
    opaque_size = sum(found.end() - found.start() for found in _OPAQUE.finditer(data))
    return _Encoded(data, len(data) - opaque_size)


def _last_within(turns: list[_Encoded], size: int) -> list[_Encoded]:
    """Return the last turns that have at most so many bytes, and one at least."""
    start = len(turns) - 1
    size -= len(turns[start].data)
    while start > 0 and len(turns[start - 1].data) <= size:
        start -= 1
        size -= len(turns[start].data)
    return turns[start:]


def _ending(call: LoggedCall, status: int | None, document: Json) -> Ending:
    start = nanoseconds(call.started)
    end = nanoseconds(call.ended)
    total_ms = None
    if start and end and end > start:
        total_ms = ms_between(start, end)
    if status is None:
        error = as_text(object_at(document, "error").get("message")) or "The call failed."
        return Ending(None, [], b"", total_ms=total_ms, error=error)
    return Ending(status, [], encode(document), total_ms=total_ms)
