"""The requests that newer Claude Code logs record exactly.

An `api-request` record has the settings, and names the rest by hashes. Its system prompt and tools
are an `api-request-shape`. Its messages are the first `keep` of its `base` request's, and then its
`tail`. A message that the rows already hold is not written again, and any other is an
`api-request-blob`. So a hash is looked for among the blobs, and then among the rows.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ctxtap.clients.claude_code.log_history import Message
from ctxtap.clients.claude_code.log_rows import Row, Rows, blocks_of
from ctxtap.clients.logs import Reread
from ctxtap.wire.json_values import Json, as_count, as_list, as_object, as_objects, as_text


@dataclass(eq=False, slots=True)
class Request:
    """An `api-request` record."""

    id: str
    line: int
    reread: Reread
    time: str
    session: str
    agent: str
    source: str
    """What in the client made the call, such as `compact`."""
    base: "Request | None"
    keep: int
    tail: list[str]


@dataclass(frozen=True, slots=True)
class _Blob:
    reread: Reread

    def __call__(self) -> Json:
        return as_object(self.reread().get("message"))


@dataclass(frozen=True, slots=True)
class _WithWireInputs:
    """An assistant's message with its tool calls as the model wrote them, and not as they ran."""

    message: Message

    def __call__(self) -> Json:
        inputs: Json = {}
        for row in self.message.rows:
            inputs |= as_object(row.reread().get("wireToolInputs"))
        message = self.message()
        for block in message["content"]:
            if as_text(block.get("id")) in inputs:
                block["input"] = inputs[block["id"]]
        return message


@dataclass(eq=False, slots=True)
class _WithCacheMark:
    message: Reread
    mark: Json

    def __call__(self) -> Json:
        message = self.message()
        message["content"] = blocks_of(message.get("content"))
        _put_mark(message, self.mark["path"][2:], self.mark.get("value"))
        return message


@dataclass
class _Resolved:
    """A request's messages. None stands for one that the log lacks."""

    request: Request | None = None
    messages: list[Reread | None] = field(default_factory=list)


class Requests:
    """The recorded requests of one file. Call `add` with each record in order."""

    def __init__(self, rows: Rows) -> None:
        self.by_id: dict[str, Request] = {}
        self._shapes: dict[str, Reread] = {}
        self._messages: dict[str, Reread] = {}
        self._unhashed = _messages_in(rows)
        self._latest = _Resolved()

    def add(self, line: int, record: Json, reread: Reread) -> None:
        match record.get("type"):
            case "api-request-shape":
                self._shapes[as_text(record.get("shapeHash"))] = reread
            case "api-request-blob":
                self._messages[as_text(record.get("hash"))] = _Blob(reread)
            case "api-request":
                request = Request(
                    id=as_text(record.get("id")),
                    line=line,
                    reread=reread,
                    time=as_text(record.get("timestamp")),
                    session=as_text(record.get("sessionId")),
                    agent=as_text(record.get("agentId")),
                    source=as_text(record.get("querySource")),
                    base=self.by_id.get(as_text(record.get("base"))),
                    keep=as_count(record.get("keep")) or 0,
                    tail=list(map(as_text, as_list(record.get("tail")))),
                )
                self.by_id.setdefault(request.id, request)

    def shape(self, record: Json) -> Json | None:
        """Return a request's system prompt and tools, or None if the log lacks them."""
        reread = self._shapes.get(as_text(record.get("shapeHash")))
        if reread is None:
            return None
        shape = as_object(reread().get("shape"))
        for mark in as_objects(record.get("cacheControl")):
            _put_mark(shape, as_list(mark.get("path")), mark.get("value"))
        return shape

    def messages(self, request: Request) -> list[Reread | None] | None:
        """Return a request's messages, with None for each that is lost, or None if its base is."""
        chain = []
        earliest = request
        while earliest is not self._latest.request:
            chain.append(earliest)
            if not earliest.keep:
                break
            if earliest.base is None:
                return None
            earliest = earliest.base

        messages = self._latest.messages
        for step in reversed(chain):
            messages = messages[: step.keep] + [self._find(digest) for digest in step.tail]
        self._latest = _Resolved(request, messages)
        return list(messages)

    def _find(self, digest: str) -> Reread | None:
        """Return the message with this hash. Each message of the rows is hashed once at most."""
        while digest not in self._messages:
            message = next(self._unhashed, None)
            if message is None:
                return None
            self._messages.setdefault(_hash(message()), message)
        return self._messages[digest]


def with_cache_marks(messages: list[Reread | None], record: Json) -> list[Reread | None]:
    """Return the messages with the `cache_control` marks that a request put on them."""
    marked = list(messages)
    for mark in as_objects(record.get("cacheControl")):
        match mark.get("path"):
            case ["messages", int(index), *_] if 0 <= index < len(marked):
                message = marked[index]
                if message:
                    marked[index] = _WithCacheMark(message, mark)
    return marked


def _put_mark(holder: Any, path: list[Any], value: Any) -> None:
    try:
        for step in path:
            holder = holder[step]
        holder["cache_control"] = value
    except (LookupError, TypeError):
        return  # The path leads into another part of the request.


def _messages_in(rows: Rows) -> Iterator[Reread]:
    """Yield each message that the client may have made of its rows, in the order of the file."""
    turns = [row for row in rows.by_uuid.values() if row.kind in ("assistant", "results", "prompt")]
    for is_assistant, group in groupby(turns, key=lambda row: row.kind == "assistant"):
        run = tuple(group)
        if is_assistant:
            yield from _answers_starting_in(run)
            continue
        if len(run) > 1:
            yield Message("user", run)
        for row in run:
            yield Message("user", (row,))
            results = tuple(row.answer.results) if row.answer else ()
            if len(results) > 1 and row is results[-1] and results != run:
                yield Message("user", results)


def _answers_starting_in(run: tuple[Row, ...]) -> Iterator[Reread]:
    for row in run:
        if row.answer and row is row.answer.rows[0]:
            message = Message("assistant", tuple(row.answer.rows))
            yield message
            yield _WithWireInputs(message)


def _hash(message: Json) -> str:
    """Return the client's hash of a message: of its JSON, with sorted keys and no spaces."""
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    # JavaScript escapes half an emoji as Python does.
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
