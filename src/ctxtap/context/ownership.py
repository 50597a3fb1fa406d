"""Whose text a stretch of a request is, and where in the user's project it stands.

`Origin` is public.
"""

from dataclasses import dataclass
from typing import Literal

type Owner = Literal[
    "you",  # a rules file, or the prompt and the tools of the user's own app
    "client",  # a known agent's built-in text
    "user",  # what the person typed
    "data",  # documents, tool results and the model's earlier turns
]


@dataclass(frozen=True, slots=True)
class Origin:
    """The place in the user's files where a text begins."""

    file: str
    """Relative to the working folder, with `/`. A per-user rules file starts with `~/`."""
    line: int
    """From 1."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class OwnedSpan:
    """Says whose `text[start:end]` of a block is."""

    start: int
    end: int
    owner: Owner
    is_rules: bool = False
    """It is the content of a rules file, and so instructions in whichever message it stands."""
    path: str | None = None
    """The file or folder that the client names beside it. Anyone may have written this path."""


@dataclass(frozen=True, slots=True)
class LocatedSpan:
    """Says where in the user's files `text[start:end]` of a block was found."""

    start: int
    end: int
    places: tuple[Origin, ...]
    """The best place, or several that are as good."""
