"""What the index tells of captures, and the filters that choose among them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from ctxtap.clients.purpose import Purpose
from ctxtap.context.model import Kind
from ctxtap.context.reply import State
from ctxtap.text import printable

KINDS: tuple[str, ...] = (*get_args(Kind.__value__), "framing")
"""What tokens are counted under: each kind of block, and the provider's framing."""

type CountsColumn = Literal["defined", "named", "called"]
"""A column that holds a JSON object of counts for each capture.

- `defined`: tokens by tool definition. A key is `tools NAME`, or `server NAME` for a tool that the
  provider runs itself.
- `named`: tokens by `tool_call NAME`, `tool_result NAME` and `retrieved NAME`.
- `called`: the calls in the reply, by the tool's name.
"""

type ListedLine = tuple[str, str, str, str, str, str, str, bool]
"""A capture's id, day, conversation, model, tokens, question and reply as `ctxtap ls` shows them,
and whether it is a step of a tool loop."""

# SQLite refuses an integer of over 63 bits, and no store has this many captures.
MAX_ROWS = 2**62


class Entry(NamedTuple):
    """A capture as a list shows it."""

    id: str
    time: str
    format: str
    model: str | None
    state: State
    conversation: str
    """The name that it declared, or else the id of the conversation's first capture."""
    tag: str | None
    mode: str
    status: int | None
    tokens: int
    """The provider's count if there is one, or else ours."""
    question: str
    reply: str
    folder: str
    """Relative to the store. For a packed capture, where it was."""
    pack: str | None = None
    """The pack that holds it, relative to the store."""
    turn: int = 1
    """Its place among the conversation's turns. A side call has that of the turn before, or 0."""
    spawned_by: str | None = None
    """For a sub-agent, the conversation that started it."""
    client: str | None = None
    purpose: Purpose = "turn"
    action: str | None = None
    """What the reply's tool calls did, such as "Bash: npm test"."""

    @property
    def is_side_call(self) -> bool:
        return self.purpose != "turn"

    @property
    def day(self) -> str:
        return self.folder.partition("/")[0]


class ConversationExtent(NamedTuple):
    """Where a conversation starts and ends."""

    first: Entry
    last: Entry


class TokenTotals(NamedTuple):
    """Sums over the captures that share a model, a day, a turn and a purpose."""

    model: str | None
    day: str
    turn: int
    purpose: Purpose
    captures: int
    # Our own counts, one for each of KINDS.
    of_tools: int
    of_system: int
    of_history: int
    of_user: int
    of_retrieved: int
    of_tool_call: int
    of_tool_result: int
    of_thinking: int
    of_media: int
    of_other: int
    of_framing: int
    # What the providers reported.
    input: int
    output: int
    cached: int

    @property
    def by_kind(self) -> dict[str, int]:
        return {kind: getattr(self, f"of_{kind}") for kind in KINDS}


@dataclass(frozen=True)
class Selection:
    """Which captures to take. Texts match in part and in any case, except `state` and `tag`."""

    model: str | None = None
    format: str | None = None
    conversation: str | None = None
    state: str | None = None
    tag: str | None = None
    last: int | None = None
    """Only this many of the latest that pass the other filters."""
    since: int | None = None
    """Only those that arrived at this time or later, in nanoseconds since 1970."""
    until: int | None = None
    """Only those that arrived before this time."""

    def where(self) -> tuple[str, list[object]]:
        """Return it as an SQL condition on `captures`, and the values of its parameters."""
        conditions = self._conditions()
        clause = " AND ".join(conditions) or "1"
        values = list(conditions.values())
        if not self.last:
            return clause, values
        latest = f"SELECT rowid FROM captures WHERE {clause} ORDER BY arrived DESC, id DESC LIMIT ?"
        return f"captures.rowid IN ({latest})", [*values, min(self.last, MAX_ROWS)]

    def _conditions(self) -> dict[str, object]:
        """Return the SQL condition of each filter that is set, with the value that it needs."""
        conditions: dict[str, object] = {}
        in_part = {"model": self.model, "format": self.format, "conversation": self.conversation}
        for column, text in in_part.items():
            if text:
                conditions[f"instr(lower({column}), lower(?))"] = printable(text)
        if self.state is not None:
            conditions["state = ?"] = self.state
        if self.tag is not None:
            conditions["tag = ?"] = printable(self.tag)
        if self.since is not None:
            conditions["arrived >= ?"] = self.since
        if self.until is not None:
            conditions["arrived < ?"] = self.until
        return conditions
