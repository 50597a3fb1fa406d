"""The parts of a request that a log may not record, and the words for them."""

from collections.abc import Sequence
from typing import Literal

type UnrecordedPart = Literal["system", "rules", "reminders", "history", "tools", "settings"]

_NOUNS: dict[UnrecordedPart, str] = {
    "system": "the system prompt",
    "rules": "the rules files",
    "reminders": "the notes that the client adds to turns",
    "history": "some of the turns",
    "tools": "the tools' definitions",
    "settings": "the request's settings",
}


def in_words(parts: Sequence[UnrecordedPart]) -> str:
    """Return some parts as a list in a sentence, such as "the system prompt or the rules files"."""
    *others, last = [noun for part, noun in _NOUNS.items() if part in parts]
    return f"{', '.join(others)} or {last}" if others else last


def holding_text(parts: Sequence[UnrecordedPart]) -> list[UnrecordedPart]:
    """Return the parts in which the model could have read some text."""
    return [part for part in parts if part != "settings"]


def holding_prose(parts: Sequence[UnrecordedPart]) -> list[UnrecordedPart]:
    """Return the parts that could hold a rules file, or a second copy of a message's text."""
    return [part for part in parts if part not in ("settings", "tools")]
