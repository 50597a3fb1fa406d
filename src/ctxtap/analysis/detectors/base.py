"""What a detector is given, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ctxtap.analysis.block_names import describe
from ctxtap.analysis.detectors.standing import Stretch, stretches_of
from ctxtap.context.model import Passage
from ctxtap.context.ownership import Origin
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store
from ctxtap.text import clip

# In tokens. A judgement: a smaller block, such as a greeting, may come twice or go without harm.
NOTABLE_TOKENS = 50
# More would not fit in a line of the proxy's log.
_MOST_QUOTED = 4


@dataclass(frozen=True)
class TextSpan:
    """Some characters of a block's text."""

    block: str
    start: int
    end: int

    @classmethod
    def of(cls, passage: Passage) -> "TextSpan":
        return cls(passage.block.id, passage.start, passage.end)


@dataclass(frozen=True)
class Finding:
    """Something that looks wrong in a capture."""

    code: str
    message: str
    blocks: list[str]
    """The ids of this capture's blocks that it is about."""
    fix: str
    origin: Origin | None = None
    """Where in the user's files the first text that it is about begins, if that is known."""
    spans: list[TextSpan] = field(default_factory=list)
    """The text that it is about, where that is less than whole blocks."""

    @classmethod
    def at(cls, passage: Passage, code: str, complaint: str, fix: str) -> "Finding":
        """Return a finding whose message is the passage's place, and then the complaint."""
        message = f"{describe(passage)} {complaint}"
        return cls(code, message, [passage.block.id], fix, passage.origin, [TextSpan.of(passage)])


@dataclass(frozen=True)
class DetectorInput:
    """A parsed capture, and the store that has the requests before it, if there is one."""

    capture: Capture
    store: Store | None = None

    @cached_property
    def first_request(self) -> Capture | None:
        """The request that opened the conversation. None if this is it, or there is no store."""
        if self.store is None or self.capture.folder is None:
            return None
        earlier = list(self.store.index.earlier(self.capture.id))
        return self.store.open(earlier[-1]) if earlier else None

    @cached_property
    def previous_request(self) -> Capture | None:
        """The turn before this one. None if there is none, or there is no store."""
        if self.store is None:
            return None
        return next(self.store.earlier(self.capture), None)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The text that the model reads and did not write, each part with where it stands."""
        return stretches_of(self.capture.context)


def some_quoted(texts: Iterable[str]) -> str:
    """Return the first few different texts in quotes, and how many more there are."""
    different = list(dict.fromkeys(texts))
    quoted = ", ".join(f"“{clip(text)}”" for text in different[:_MOST_QUOTED])
    if len(different) > _MOST_QUOTED:
        return f"{quoted} and {len(different) - _MOST_QUOTED} more"
    return quoted


class Detector(Protocol):
    """Looks for one kind of fault. It changes nothing, and calls no model."""

    def __call__(self, given: DetectorInput, /) -> Iterable[Finding]: ...
