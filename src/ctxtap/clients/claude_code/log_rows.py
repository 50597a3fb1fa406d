"""The rows of a Claude Code log: turns and attachments, each of which names the row before it.

A model's message is written as one row for each of its blocks, and each tool result as a row of
its own. A log can be far larger than memory allows, so a row keeps only its links, and a function
that reads its record again.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ctxtap.clients.logs import Reread, input_tokens
from ctxtap.wire.json_values import Json, as_object, as_objects, as_text, first_text

type RowKind = Literal[
    "assistant",
    "results",  # a user's message that holds tool results
    "prompt",  # any other user's message
    "attachment",  # text that the client adds to a user's message
    "snapshot",  # a copy of the system prompt, and perhaps of the tools
    "compaction",
    "clearing",  # says which old tool results are no longer sent
    "other",
]

_KIND_OF_SUBTYPE: dict[str, RowKind] = {
    "compact_boundary": "compaction",
    "microcompact_boundary": "clearing",
    "local_command": "prompt",
}


@dataclass(eq=False, slots=True)
class Row:
    """A record that has a place in a conversation."""

    line: int
    reread: Reread
    kind: RowKind
    uuid: str
    parent_uuid: str
    time: str
    session: str
    is_sidechain: bool
    agent: str
    """The sub-agent's id. It is empty for the main agent."""
    parent: "Row | None" = None
    follows_gap: bool = False
    """The log lacks the row before it, so `parent` is only the nearest that it has."""
    answer: "Answer | None" = None
    """The message that it is a part of, or whose tool calls it gives the results of."""


@dataclass(eq=False, slots=True)
class Answer:
    """One message of the assistant's, with the results of its tool calls."""

    id: str
    request_id: str
    """The `api-request` record that it answers, in a log that has those."""
    is_made_up: bool
    """The client wrote it, and no model did."""
    is_error: bool
    rows: list[Row] = field(default_factory=list)
    results: list[Row] = field(default_factory=list)
    unanswered: set[str] = field(default_factory=set)
    """The ids of its tool calls that have no result."""
    input_tokens: int = 0


class Rows:
    """The rows of one file. Call `add` with each record in order, and then `link`."""

    def __init__(self) -> None:
        self.by_uuid: dict[str, Row] = {}
        self.answers: dict[str, Answer] = {}
        self._callers: dict[str, Answer] = {}  # by the id of the tool call

    def add(self, line: int, record: Json, reread: Reread) -> None:
        uuid = as_text(record.get("uuid"))
        # A resumed session may write its earlier rows again.
        if not uuid or uuid in self.by_uuid:
            return
        row = Row(
            line=line,
            reread=reread,
            kind=_kind_of(record),
            uuid=uuid,
            parent_uuid=as_text(record.get("parentUuid")),
            time=as_text(record.get("timestamp")),
            session=as_text(record.get("sessionId")),
            is_sidechain=bool(record.get("isSidechain")),
            agent=as_text(record.get("agentId")) if record.get("isSidechain") else "",
        )
        self.by_uuid[uuid] = row
        if row.kind == "assistant":
            self._add_to_answer(row, record)
        elif row.kind == "results":
            self._add_results(row, record)

    def link(self) -> None:
        """Give each row its parent, and each row of a sub-agent its agent."""
        rows = self.by_uuid.values()
        # Some tools that export a log leave out the links. Then only the order tells.
        has_links = any(row.parent_uuid for row in rows)
        latest: dict[tuple[bool, str], Row] = {}
        for row in rows:
            strand = (row.is_sidechain, row.agent)
            if row.parent_uuid in self.by_uuid:
                row.parent = self.by_uuid[row.parent_uuid]
            elif row.parent_uuid:
                row.parent = latest.get(strand)
                row.follows_gap = True
            elif not has_links:
                row.parent = latest.get(strand)
            latest[strand] = row
            if row.is_sidechain and not row.agent:
                row.agent = self._unnamed_agent(row)

    def _unnamed_agent(self, row: Row) -> str:
        """Return the uuid of a sidechain's first row, which stands for an agent that has no id."""
        before = row.parent
        if row.kind == "compaction":
            before = self.by_uuid.get(as_text(row.reread().get("logicalParentUuid")))
        return before.agent if before and before.agent else row.uuid

    def _add_to_answer(self, row: Row, record: Json) -> None:
        message = as_object(record.get("message"))
        message_id = as_text(message.get("id"))
        key = first_text(message_id, record.get("requestId"), row.uuid)
        if key not in self.answers:
            self.answers[key] = Answer(
                id=message_id,
                request_id=as_text(record.get("requestRef")),
                is_made_up=message.get("model") == "<synthetic>",
                is_error=bool(record.get("isApiErrorMessage")),
            )
        answer = self.answers[key]
        answer.rows.append(row)
        row.answer = answer
        answer.input_tokens = input_tokens(as_object(message.get("usage")))
        for block in blocks_of(message.get("content")):
            if block.get("type") == "tool_use":
                answer.unanswered.add(as_text(block.get("id")))
                self._callers[as_text(block.get("id"))] = answer

    def _add_results(self, row: Row, record: Json) -> None:
        for block in blocks_of(as_object(record.get("message")).get("content")):
            call_id = as_text(block.get("tool_use_id"))
            caller = self._callers.pop(call_id, None)
            if caller:
                caller.unanswered.discard(call_id)
                row.answer = caller
        if row.answer:
            row.answer.results.append(row)


def blocks_of(content: Any) -> list[Json]:
    """Return a message's content as blocks, though it may be a bare string."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return as_objects(content)


def _kind_of(record: Json) -> RowKind:
    match record.get("type"):
        case _ if record.get("isVirtual"):  # It is shown, and never sent.
            return "other"
        case "assistant":
            return "assistant"
        case "user":
            blocks = blocks_of(as_object(record.get("message")).get("content"))
            has_results = any(block.get("type") == "tool_result" for block in blocks)
            return "results" if has_results else "prompt"
        case "attachment":
            is_snapshot = as_object(record.get("attachment")).get("type") == "prompt_snapshot"
            return "snapshot" if is_snapshot else "attachment"
        case "system":
            return _KIND_OF_SUBTYPE.get(as_text(record.get("subtype")), "other")
    return "other"
