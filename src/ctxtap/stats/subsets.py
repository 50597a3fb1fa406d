"""The vocabulary of a search over subsets of units, which are numbered from 0."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

type Subset = frozenset[int]
type Phase = Literal["search", "confirm"]
type Oracle = Callable[[Sequence[Subset], Phase], list[bool | None]]
"""One fresh sample for each subset of units to keep: True if it fails, None if it gives no verdict."""
type Status = Literal["confirmed", "nothing", "unstable", "brittle", "length", "open"]


@dataclass
class Finding:
    """A search's best answer so far. It is `open` until the search ends."""

    status: Status = "open"
    causes: list[Subset] = field(default_factory=list)
    """The smallest sets that still fail."""
    fixes: list[Subset] = field(default_factory=list)
    """The smallest removals that cure."""
    required: Subset = frozenset()
    """Units that define the wanted behaviour."""
    suspects: Subset = frozenset()
    fragile: bool = False
    """The fix works, but unrelated removals undo it."""


def minimal(sets: Iterable[Subset]) -> list[Subset]:
    """Those that contain no other, smallest first."""
    kept: list[Subset] = []
    for candidate in sorted(set(sets), key=lambda units: (len(units), sorted(units))):
        if not any(smaller <= candidate for smaller in kept):
            kept.append(candidate)
    return kept


def fixes_for(causes: Iterable[Subset]) -> list[Subset]:
    """The smallest removals that break every cause."""
    fixes: list[Subset] = [frozenset()]
    for cause in causes:
        fixes = minimal(fix if fix & cause else fix | {unit} for fix in fixes for unit in cause)
    return fixes
