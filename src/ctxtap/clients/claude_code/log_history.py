"""Rebuilds a request's messages from the rows of a Claude Code log.

The history is the chain of parents of the reply's first row. That chain may pass by some blocks of
a message and some results of parallel tool calls, so any row of a message brings in all of them.
"""

from dataclasses import dataclass, field, replace

from ctxtap.clients.claude_code.log_rows import Answer, Row, Rows, blocks_of
from ctxtap.wire.json_values import Json, as_list, as_object, as_objects, as_text, object_at

# The client puts a message's tool results first, and what the user typed last.
_PLACE_IN_MESSAGE = {"results": 0, "attachment": 1, "prompt": 2}
# A history only grows, so a provider's count that falls by both of these shows that the client
# dropped something. Judgements: old thinking is dropped too, and that is a smaller fall.
_SHRUNK_SHARE = 0.7
_SHRUNK_TOKENS = 5000
# Separates the cached part of the system prompt from the rest, and is not sent.
_CACHE_BOUNDARY = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__"


@dataclass(frozen=True, slots=True)
class Message:
    """A message that is made of rows. Calling it reads them."""

    role: str
    rows: tuple[Row, ...]
    cleared: frozenset[str] = frozenset()
    """The ids of the tool calls whose results were no longer sent."""

    def __call__(self) -> Json:
        blocks = [block for row in self.rows for block in _blocks_in(row)]
        for block in blocks:
            if as_text(block.get("tool_use_id")) in self.cleared:
                block["content"] = ""
        return {"role": self.role, "content": blocks}


@dataclass
class History:
    """The conversation up to a row."""

    messages: list[Message] = field(default_factory=list)
    snapshot: Row | None = None
    has_rules: bool = False
    has_gap: bool = False
    has_shrunk: bool = False
    """The client dropped some of it, and the log does not say what."""
    _input_tokens: int = 0
    _answers: set[Answer] = field(default_factory=set)
    _kept: dict[str, list[Row]] = field(default_factory=dict)
    """The rows that a compaction kept, by the uuid of the row that they follow."""

    def follow(self, row: Row, rows: Rows) -> None:
        """Add the next row of the chain."""
        if row.kind == "compaction":
            self._start_again(row, rows)
        elif row.follows_gap:
            self.has_gap = True
        self._add(row)
        if row.kind == "assistant" and row.answer:
            self.note_size(row.answer)
        for kept in self._kept.pop(row.uuid, []):
            self._add(kept)

    def note_size(self, answer: Answer) -> None:
        """Take note of how many tokens the provider counted in the request for an answer."""
        tokens = answer.input_tokens
        if not tokens:
            return
        before = self._input_tokens
        if tokens < min(before * _SHRUNK_SHARE, before - _SHRUNK_TOKENS):
            self.has_shrunk = True
        self._input_tokens = tokens

    def _start_again(self, boundary: Row, rows: Rows) -> None:
        self.messages = []
        self._answers = set()
        self._input_tokens = 0
        self.has_rules = False
        self.has_shrunk = False
        anchor, uuids = _kept_by(boundary, rows)
        self._kept = {anchor: [rows.by_uuid[uuid] for uuid in uuids if uuid in rows.by_uuid]}
        self.has_gap = len(self._kept[anchor]) < len(uuids)

    def _add(self, row: Row) -> None:
        if row.kind == "assistant" and row.answer:
            self._add_answer(row.answer)
        elif row.kind == "prompt" or (row.kind == "results" and row.answer not in self._answers):
            self._add_to_user(row)
        elif row.kind == "attachment":
            record = row.reread()
            if _attached_blocks(record):
                self._add_to_user(row)
                self.has_rules |= object_at(record, "attachment").get("type") == "instructions"
        elif row.kind == "snapshot":
            self.snapshot = row
        elif row.kind == "clearing":
            self._clear_results(row)

    def _add_answer(self, answer: Answer) -> None:
        if answer.is_error or answer in self._answers:
            return
        self._answers.add(answer)
        if not self.messages or answer.unanswered or any(row.follows_gap for row in answer.rows):
            self.has_gap = True
        self.messages.append(Message("assistant", tuple(answer.rows)))
        if answer.results:
            self.messages.append(Message("user", tuple(answer.results)))

    def _add_to_user(self, row: Row) -> None:
        if not self.messages or self.messages[-1].role != "user":
            self.messages.append(Message("user", (row,)))
            return
        last = self.messages[-1]
        rows = sorted((*last.rows, row), key=lambda row: _PLACE_IN_MESSAGE[row.kind])
        self.messages[-1] = replace(last, rows=tuple(rows))

    def _clear_results(self, row: Row) -> None:
        listed = as_list(object_at(row.reread(), "microcompactMetadata").get("compactedToolIDs"))
        ids = frozenset(map(as_text, listed)) - {""}
        self.messages = [replace(one, cleared=one.cleared | ids) for one in self.messages]
        self._input_tokens = 0
        # The log does not have what was sent in their place.
        self.has_gap = True


class Histories:
    """Finds the history up to a row. Going on from the row before costs only what is new."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._leaf: Row | None = None
        self._history = History()

    def up_to(self, leaf: Row | None) -> History:
        """Return the history that ends with a row. The next call may change it."""
        chain: dict[Row, None] = {}
        row = leaf
        while row is not None and row is not self._leaf and row not in chain:
            chain[row] = None
            row = None if row.kind == "compaction" else row.parent
        if row is None or row is not self._leaf:
            self._history = History(has_gap=row is not None)  # The links may go in a circle.
        self._leaf = None  # If a row cannot be read, the half-made history must not be used.
        for row in reversed(chain):
            self._history.follow(row, self._rows)
        self._leaf = leaf
        return self._history


def prompt_in(snapshot: Row) -> Json:
    """Return the request's `system`, and its `tools` if the snapshot has them."""
    attachment = object_at(snapshot.reread(), "attachment")
    sections = map(as_text, as_list(attachment.get("systemPrompt")))
    prompt = "\n\n".join(section for section in sections if section != _CACHE_BOUNDARY)
    texts = [as_text(attachment.get("cliPrefix")), prompt]
    fields = {
        "system": [{"type": "text", "text": text} for text in texts if text],
        "tools": [
            tool["schema"] for tool in as_objects(attachment.get("tools")) if "schema" in tool
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _kept_by(boundary: Row, rows: Rows) -> tuple[str, list[str]]:
    """Return the uuid of the row after which a compaction put the rows that it kept, and theirs."""
    compaction = object_at(boundary.reread(), "compactMetadata")
    listed = as_object(compaction.get("preservedMessages"))
    if listed:
        return as_text(listed.get("anchorUuid")), list(map(as_text, as_list(listed.get("uuids"))))

    segment = as_object(compaction.get("preservedSegment"))
    uuids: dict[str, None] = {}
    uuid = as_text(segment.get("tailUuid"))
    while uuid and uuid not in uuids:
        uuids[uuid] = None
        if uuid == segment.get("headUuid") or uuid not in rows.by_uuid:
            break
        uuid = rows.by_uuid[uuid].parent_uuid
    return as_text(segment.get("anchorUuid")), list(reversed(uuids))


def _blocks_in(row: Row) -> list[Json]:
    record = row.reread()
    if row.kind == "attachment":
        return _attached_blocks(record)
    return blocks_of(as_object(record.get("message", record)).get("content"))


def _attached_blocks(record: Json) -> list[Json]:
    """Return what an attachment sent.

    Without `rendered`, the client's own wording is lost. Text of the user's is then given bare.
    """
    if "rendered" in record:
        contents = [part.get("content") for part in as_objects(record["rendered"])]
        return [block for content in contents for block in blocks_of(content)]

    attachment = as_object(record.get("attachment"))
    match attachment.get("type"):
        case "instructions":
            contents = [file.get("content") for file in as_objects(attachment.get("files"))]
        case "nested_memory":
            contents = [object_at(attachment, "content").get("content")]
        case "queued_command":
            contents = [attachment.get("prompt")]
        case "hook_additional_context":
            contents = as_list(attachment.get("content"))
        case _:
            contents = []
    return [block for content in contents if content for block in blocks_of(content)]
