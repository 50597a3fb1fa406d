"""Finds the model calls in a Codex log, which Codex calls a rollout.

A rollout lists the conversation's items, and not its requests. Each run of items that the model
wrote is a reply, and all before it is the request. What ends a run depends on the version:

- The earliest write bare items with no times, and a `state` record between requests.
- The next wrap each item in a record. A request has a `turn_context`, then a `token_count`, and
  then its items. In these two forms, each tool call is followed at once by its output.
- Later ones write a reply's items as they arrive, then a `token_count`, and then the outputs.
- The latest also write a `token_usage_record`, which has the reply's id.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from ctxtap.clients.codex import log_items
from ctxtap.clients.codex.client import Codex
from ctxtap.clients.codex.log_history import History, Snapshot
from ctxtap.clients.codex.log_items import Item, OutputLimit
from ctxtap.clients.identity import Identity
from ctxtap.clients.logs import LOST_PART_OF_REPLY, Content, Records, Reread, text_of
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.wire.json_values import (
    Json,
    as_count,
    as_object,
    as_objects,
    as_text,
    encode,
    first_text,
    object_at,
)

_WRAPPERS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
# A fork copies its parent's lines in one burst. A judgement: no model answers as quickly as this.
_LONGEST_PAUSE_IN_A_COPY = timedelta(seconds=1)

_NO_SUMMARY = Notice(
    "lost-reply",
    "The log does not record the replies to compactions. A summary is in the request after it.",
)


@dataclass(frozen=True)
class Header:
    """What a rollout's first record says of its thread."""

    thread: str = ""
    parent: str = ""
    """The thread that started this one as a sub-agent."""
    forked_from: str = ""
    base: str = ""
    """The rollout that holds the start of the history, if this one does not."""
    base_end: int = 0
    """The `ordinal` of the first record of that rollout that is not in the history."""
    own_start: int | None = None
    """The `ordinal` of the first record that is not copied from the parent."""
    folder: str = ""
    time: str = ""
    instructions: str = ""
    rules: str = ""
    is_bare: bool = False
    """It is in the earliest form."""


@dataclass(slots=True)
class Call:
    """A model call. `importers/logged_calls.py` describes the fields."""

    key: str
    line: int
    identity: Identity
    started: str
    header: Header
    settings: Json
    request: Snapshot
    output: list[Item] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    status: str = "completed"
    response_id: str = ""
    ended: str = ""
    is_open: bool = False
    warnings: tuple[Notice, ...] = ()

    path = "/v1/responses"
    turns_field = "input"

    def content(self) -> Content:
        header = self.header
        kinds = self.request.kinds
        fields = self.settings | {"store": False}
        if header.instructions and "instructions" not in kinds:
            fields["instructions"] = header.instructions
        items = self.request.items
        if header.is_bare and header.rules and not _opens_with_rules(items, header.rules):
            items.insert(0, Item("context", partial(log_items.user_message, header.rules)))
        lacks_context = header.is_bare or "context" not in kinds
        is_missing: dict[UnrecordedPart, bool] = {
            "system": not header.instructions and "instructions" not in kinds,
            "rules": lacks_context and not (header.is_bare and header.rules),
            # The request for a summary ends with a prompt that is not logged.
            "reminders": lacks_context or self.identity.purpose == "summary",
            "history": self.request.has_gap or not items,
            "tools": "tools" not in kinds,
            "settings": True,
        }
        return Content(fields, items, {part for part, missing in is_missing.items() if missing})

    def reply(self) -> tuple[int | None, Json] | None:
        if not self.output:
            return None
        document = {
            "id": self.response_id,
            "object": "response",
            "status": self.status,
            "model": self.settings.get("model"),
            "output": [item() for item in self.output],
            "usage": _as_api_usage(self.usage),
        }
        return 200, {name: value for name, value in document.items() if value}


def is_record(record: Json) -> bool:
    """Return whether a line shows that its file is a Codex rollout."""
    if record.get("type") in _WRAPPERS and isinstance(record.get("payload"), dict):
        return True
    return record.get("record_type") == "state" or _is_bare_header(record)


def header_of(record: Json) -> Header | None:
    """Return what a record says of its thread, or None if it is no header."""
    is_bare = _is_bare_header(record)
    if not is_bare and record.get("type") != "session_meta":
        return None
    meta = record if is_bare else as_object(record.get("payload"))
    spawn = object_at(meta, "source", "subagent", "thread_spawn")
    base = object_at(meta, "history_base")
    return Header(
        thread=as_text(meta.get("id")),
        parent=first_text(meta.get("parent_thread_id"), spawn.get("parent_thread_id")),
        forked_from=as_text(meta.get("forked_from_id")),
        base=as_text(base.get("thread_id")),
        base_end=as_count(base.get("end_ordinal_exclusive")) or 0,
        own_start=as_count(meta.get("subagent_history_start_ordinal")),
        folder=as_text(meta.get("cwd")),
        time=first_text(record.get("timestamp"), meta.get("timestamp")),
        instructions=as_text(object_at(meta, "base_instructions").get("text")),
        rules=as_text(meta.get("instructions")),
        is_bare=is_bare,
    )


class Rollout:
    """Follows a thread through its records. `calls` are those that it made itself."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.copied_calls = 0
        """How many calls it has only as a copy of the thread that it was forked from."""
        self.header = Header()
        self._history = History()
        self._settings: Json = {}
        self._limit: OutputLimit | None = None
        self._keys: Counter[str] = Counter()
        self._is_copying = False
        self._time = ""
        self._input_time = ""
        self._reply: Call | None = None
        """The call whose reply may go on."""
        self._last_reply: Call | None = None
        """The call whose reply the history ends with."""
        self._sampled_through: object = None
        self._total_usage: object = None
        self._early_usage: tuple[Json, str] | None = None
        """The counts of a reply whose items are still to come, and their time."""
        self._has_outputs_inside = False
        self._has_state_records = False
        self._has_usage_records = False

    def inherit(self, records: Records, end: int) -> None:
        """Take the history from the rollout that this one goes on from, up to an `ordinal`."""
        reached = -1
        for line, record, reread in records:
            ordinal = as_count((record or {}).get("ordinal"))
            if ordinal is not None and ordinal >= end:
                break
            reached = reached if ordinal is None else ordinal
            self._follow(line, record, reread)
        self._history.has_gap |= reached < end - 1
        self._reply = None
        self.calls = []
        self.copied_calls = 0
        self.header = Header()

    def read(self, records: Records) -> None:
        for line, record, reread in records:
            self._follow(line, record, reread)
        if self._reply:
            self._reply.is_open = True
            if self._has_usage_records:
                self._reply.status = "in_progress"

    def _follow(self, line: int, record: Json | None, reread: Reread) -> None:
        if record is None:
            self._history.has_gap = True
            if self._reply:
                self._reply.warnings = (LOST_PART_OF_REPLY,)
            return
        payload = as_object(record.get("payload"))
        self._is_copying = self._is_copying and self._is_copied(record)
        self._time = as_text(record.get("timestamp")) or self._time
        header = header_of(record)
        if header:
            self._start(header)
        elif record.get("record_type") == "state":
            self._has_state_records = True
            self._end_reply()
        elif "payload" not in record:
            if record.get("type") or "role" in record:
                self._add_item(line, record, reread, {})
        elif record.get("type") == "response_item":
            metadata = as_object(record.get("metadata"))
            self._add_item(line, payload, partial(_payload_of, reread), metadata)
        elif record.get("type") == "event_msg":
            self._follow_event(payload)
        elif record.get("type") == "turn_context":
            self._start_turn(payload)
        elif record.get("type") == "token_usage_record":
            self._has_usage_records = True
            self._count_reply(as_object(payload.get("usage")), as_text(payload.get("response_id")))
        elif record.get("type") == "compacted":
            self._compact(line, payload, reread)

    def _start(self, header: Header) -> None:
        if not self.header.thread:
            self.header = header
            is_fork = bool(header.forked_from) or header.own_start is not None
            self._is_copying = is_fork and not header.base
        elif header.thread != self.header.thread and not self.calls:
            self._is_copying = True

    def _is_copied(self, record: Json) -> bool:
        """Return whether a fork's record is still one of its parent's."""
        ordinal = as_count(record.get("ordinal"))
        if ordinal is not None and self.header.own_start is not None:
            return ordinal < self.header.own_start
        turn = as_text(object_at(record, "payload").get("turn_id"))
        if _sorts_by_time(turn) and _sorts_by_time(self.header.thread):
            return turn < self.header.thread
        try:
            now = datetime.fromisoformat(as_text(record.get("timestamp")))
            before = datetime.fromisoformat(max(self._time, self.header.time))
            return now - before < _LONGEST_PAUSE_IN_A_COPY
        except (ValueError, TypeError):
            return False

    def _start_turn(self, context: Json) -> None:
        self._end_reply()
        self._input_time = self._time
        self._limit = log_items.limit_of_turn(context)
        model = as_text(context.get("model"))
        effort = as_text(context.get("effort"))
        self._settings = {"model": model} if model else {}
        if effort:
            self._settings["reasoning"] = {"effort": effort}

    def _follow_event(self, event: Json) -> None:
        match event.get("type"):
            case "token_count":
                self._count_tokens(as_object(event.get("info")))
            case "turn_aborted":
                if self._reply and not self._reply.usage:
                    self._reply.status = "cancelled"
                self._end_reply()
            case "task_started" | "task_complete" | "turn_started" | "turn_complete":
                self._end_reply()
            case "thread_rolled_back":
                self._end_reply()
                self._history.roll_back(as_count(event.get("num_turns")) or 0)

    def _count_tokens(self, info: Json) -> None:
        usage = as_object(info.get("last_token_usage"))
        total = info.get("total_token_usage", usage)
        # The same counts are written again with each change of the rate limits.
        if self._has_usage_records or not usage.get("input_tokens") or total == self._total_usage:
            return
        self._total_usage = total
        if self._reply:
            self._count_reply(usage, "")
        else:
            self._early_usage = (usage, self._time)

    def _count_reply(self, usage: Json, response_id: str) -> None:
        if self._reply:
            self._reply.usage = usage
            self._reply.response_id = response_id
            self._reply = None

    def _end_reply(self) -> None:
        # Where each reply has a record of its usage, one that has none was cut off.
        if self._reply and self._has_usage_records:
            self._reply.status = "cancelled"
        self._reply = None

    def _add_item(self, line: int, content: Json, reread: Reread, metadata: Json) -> None:
        item = Item(log_items.kind_of(content, self.header.instructions), reread)
        if item.kind == "unsent":
            return
        if item.kind in ("thought", "call"):
            self._add_to_reply(line, item, content, metadata)
        else:
            self._last_reply = None
            self._input_time = self._time
        if item.kind == "output":
            item.limit = log_items.limit_of_item(metadata) or self._limit
        elif item.kind not in ("thought", "call"):
            self._end_reply()
        is_paired = item.kind == "output" or content.get("type") in _CLIENT_CALLS
        self._history.add(item, as_text(content.get("call_id")) if is_paired else "")

    def _add_to_reply(self, line: int, item: Item, content: Json, metadata: Json) -> None:
        follows_output = self._last_reply is None
        may_follow_output = item.kind == "call" and self._has_outputs_inside
        sampled_through = metadata.get("sampled_through_sequence")
        if (follows_output and not may_follow_output) or sampled_through != self._sampled_through:
            self._end_reply()
        self._sampled_through = sampled_through

        if self._reply is None:
            self._reply = self._start_call(line, content)
            self._has_outputs_inside = self._has_state_records or bool(self._early_usage)
            if self._early_usage:
                self._reply.usage, self._reply.ended = self._early_usage
                self._early_usage = None
        reply = self._reply
        reply.output.append(item)
        if not self._has_outputs_inside and not self.header.is_bare:
            reply.ended = self._time
        if metadata.get("compaction_output"):
            reply.identity = replace(reply.identity, purpose="summary")
        self._last_reply = reply

    def _start_call(self, line: int, first_content: object) -> Call:
        header = self.header
        # The id of a reply comes after it, if at all, so it cannot name one that is half written.
        digest = hashlib.sha256(encode([header.thread, self._time, first_content])).hexdigest()
        self._keys[digest] += 1
        call = Call(
            key=f"{digest} {self._keys[digest]}",
            line=line,
            identity=Identity(
                client=Codex.name,
                session=header.thread or None,
                parent_session=header.parent or None,
            ),
            started=self._input_time or self._time,
            header=header,
            settings=self._settings,
            request=self._history.as_request(),
        )
        self._input_time = ""
        if self._is_copying:
            self.copied_calls += 1
        else:
            self.calls.append(call)
        return call

    def _compact(self, line: int, compacted: Json, reread: Reread) -> None:
        summary = as_text(compacted.get("message"))
        self._note_summary_call(line, summary)
        self._reply = None
        self._last_reply = None
        self._early_usage = None
        self._input_time = self._time

        if isinstance(compacted.get("replacement_history"), list):
            items = []
            for place, content in enumerate(as_objects(compacted["replacement_history"])):
                kind = log_items.kind_of(content, self.header.instructions)
                if kind != "unsent":
                    items.append(Item(kind, partial(_replacement_of, reread, place)))
            self._history.replace(items)
            self._history.has_gap = False
            return
        # Older versions keep the opening and the user's turns, in words that they do not log.
        kept = ("tools", "instructions", "context", "prompt")
        items = [item for item in self._history.items if item.kind in kept]
        self._history.replace([*items, Item("message", partial(log_items.user_message, summary))])
        self._history.has_gap = True

    def _note_summary_call(self, line: int, summary: str) -> None:
        """Mark the call that wrote a summary, or add it if the log does not have its reply."""
        last = self._last_reply
        if last and last.identity.purpose == "summary":
            return
        text = text_of(last.output[-1]()).strip() if last else ""
        if last and text and summary.strip().endswith(text):
            last.identity = replace(last.identity, purpose="summary")
        elif summary:  # With none, the provider compacted the history, and no model was called.
            call = self._start_call(line, summary)
            call.identity = replace(call.identity, purpose="summary")
            call.warnings = (_NO_SUMMARY,)


def _is_bare_header(record: Json) -> bool:
    known = {"id", "timestamp", "instructions", "git", "cwd", "model", "model_provider"}
    return {"id", "timestamp"} <= record.keys() <= known


def _sorts_by_time(uuid: str) -> bool:
    """Return whether an id is a UUID of version 7, which starts with the time that it was made."""
    return len(uuid) == 36 and uuid[14] == "7"


def _payload_of(reread: Reread) -> Json:
    return as_object(reread().get("payload"))


def _replacement_of(reread: Reread, place: int) -> Json:
    return as_objects(_payload_of(reread).get("replacement_history"))[place]


def _opens_with_rules(items: list[Item], rules: str) -> bool:
    return any(rules.strip() in text_of(item()) for item in items[:2])


def _as_api_usage(usage: Json) -> Json:
    """Return Codex's token counts under the names that the API gave them."""
    if not usage:
        return {}
    return {
        "input_tokens": usage.get("input_tokens"),
        "input_tokens_details": {"cached_tokens": usage.get("cached_input_tokens")},
        "output_tokens": usage.get("output_tokens"),
        "output_tokens_details": {"reasoning_tokens": usage.get("reasoning_output_tokens")},
        "total_tokens": usage.get("total_tokens"),
    }
