"""What the readers of logs share: the records that they are given, and what they make of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.wire.json_values import Json, as_count, as_objects, as_text

type Reread = Callable[[], Json]
"""Reads a record, a message or an item from its log again. Equal ones read the same."""
type Records = Iterable[tuple[int, Json | None, Reread]]
"""Each line's number, its record or None if it is damaged, and a function that reads it again."""

LOST_PART_OF_REPLY = Notice(
    "lost-reply", "A damaged line of the log may have held part of the reply."
)

# Anthropic's `input_tokens` leaves out the cached ones.
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass
class Content:
    """As much of a request as its log has."""

    fields: Json
    """All of the body but its turns."""
    turns: Sequence[Reread]
    unrecorded: set[UnrecordedPart] = field(default_factory=set)
    warnings: list[Notice] = field(default_factory=list)
    headers: list[tuple[str, str]] = field(default_factory=list)


def input_tokens(usage: Json) -> int:
    """Return the tokens of a request by its reply's usage, or 0 if that has no count."""
    return sum(as_count(usage.get(name)) or 0 for name in _INPUT_COUNTS)


def text_of(message: Json) -> str:
    """Return the text of a message, without its calls and attachments."""
    content = message.get("content")
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_objects(content))
