"""What a patch is made from, and the exception for when none can be made."""

from dataclasses import dataclass

from ctxtap.context.ownership import Origin


class NoPatch(Exception):
    """Says why no patch can be assured to send the tested text. It is an answer, and no error."""


@dataclass(frozen=True)
class Replacement:
    """A change to a text that was sent: `sent[start:end]` becomes `new`."""

    origin: Origin
    sent: str
    """The whole block, which shows what the app does to a text on its way."""
    start: int
    end: int
    new: str
    """If it is empty, the span takes in the white space on one side of the deleted text."""
    is_rules: bool = False
    """Whether a coding agent reads the file."""

    @property
    def old(self) -> str:
        return self.sent[self.start : self.end]
