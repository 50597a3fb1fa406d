"""The vocabulary of a search over subsets of units, which are numbered from 0."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

type Subset = frozenset[int]
type Phase = Literal["search", "confirm"]
"""Whether a sample helps to choose an answer, or tests one that is already chosen."""
type Oracle = Callable[[Sequence[Subset], Phase], list[bool | None]]
"""Takes one fresh sample of each subset of units to keep.

It returns True for a failure, False for a pass, and None for a sample that gives no verdict.
"""
type Evidence = dict[SubsetRecipe, list[SampleHandle]]
"""The fresh samples that decided a result, by arm."""
type SearchStatus = Literal[
    "open",  # The search has not ended.
    "confirmed",  # Fresh samples bore out the answer.
    "nothing",  # No removal that was tried matters.
    "unproven",  # Some removals may matter, but none was confirmed.
    "nondeterministic",  # A subset that should always give one result gave another.
    "any-edit-cures",  # Small, unrelated removals cure it too: a near tie.
    "length",  # Any removal of enough text cures it.
    "diffuse",  # Only a large removal cures it, and no one choice of units stands out.
    "drifted",  # The baseline's failure rate moved during the run.
]

NO_UNITS: Subset = frozenset()

# Every fix is an arm to confirm, and their number is the product of the causes' sizes. A judgement:
# an answer with more fixes than causes of 2, 3 and 3 units have is too costly, and too long to use.
MOST_FIXES = 18

# Text counts as being as long as other text from this share of its size. Asking for the whole size
# would often add a whole unit to make up a few tokens.
_AS_LONG = 0.9


@dataclass(frozen=True)
class SubsetRecipe:
    """How to make the subset for each sample of an arm.

    Most recipes give the same subset every time, `kept`. A *placebo* also adds or removes some
    unrelated units, drawn afresh for each sample, so that no one choice of them decides its result.
    """

    kept: Subset
    toggle_as_much_as: Subset = NO_UNITS
    """The toggled units are as many as these, and about as long."""
    toggle_from: Subset = NO_UNITS
    """Where they are drawn from. One that is in `kept` is removed, and any other is added."""

    @property
    def is_placebo(self) -> bool:
        """Whether it adds or removes unrelated units."""
        return bool(self.toggle_as_much_as)

    def draw(self, sizes: Sequence[int], rng: random.Random) -> Subset:
        """Return the units to keep for one sample."""
        return self.kept ^ as_much(self.toggle_as_much_as, self.toggle_from, sizes, rng)


@dataclass(frozen=True)
class SampleHandle:
    """Names one confirming sample, so that whoever owns the oracle can find its reply."""

    kept: Subset
    index: int
    """Its place, from 0, among the samples of `kept` that were taken in the confirm phase."""


@dataclass
class SearchResult:
    """A search's best answer so far."""

    status: SearchStatus = "open"
    causes: list[Subset] = field(default_factory=list)
    """The smallest sets that still fail."""
    fixes: list[Subset] = field(default_factory=list)
    """The smallest removals that cure."""
    required: Subset = NO_UNITS
    """Units that define the wanted behaviour."""
    suspects: Subset = NO_UNITS
    """The units that the search has narrowed down to, whether or not it confirmed them."""
    fix_is_undone_by_edits: bool = False
    """The fix works, but unrelated removals undo it."""
    partial: bool = False
    """The fixed request still fails more than the floor, for a reason that was not found."""
    suppressors: Subset = NO_UNITS
    """Units without which the failure is more frequent."""
    effects: dict[int, float] = field(default_factory=dict)
    """Filled only for a spread effect, in which several units each add a little.

    For each of them, the estimated fall in the failure rate, from 0 to 1, if it alone were removed
    from the full request. No estimate is tested.
    """
    evidence: Evidence = field(default_factory=dict)
    samples_needed: int = 0
    """Roughly how many more samples an unfinished noisy search would take."""


def as_much(like: Subset, pool: Subset, sizes: Sequence[int], rng: random.Random) -> Subset:
    """Return random units of the pool, at least as many as in `like` and about as long in all.

    If the pool is too small for that, return all of it.
    """
    chosen: set[int] = set()
    missing_size = _AS_LONG * size_of(like, sizes)
    for unit in rng.sample(sorted(pool), len(pool)):
        if len(chosen) >= len(like) and missing_size <= 0:
            break
        chosen.add(unit)
        missing_size -= sizes[unit]
    return frozenset(chosen)


def size_of(units: Subset, sizes: Sequence[int]) -> int:
    """Return the total length of these units."""
    return sum(sizes[unit] for unit in units)


def union(sets: Iterable[Subset]) -> Subset:
    return NO_UNITS.union(*sets)


def minimal(sets: Iterable[Subset]) -> list[Subset]:
    """Return the sets that contain none of the others, smallest first."""
    kept: list[Subset] = []
    for candidate in sorted(set(sets), key=lambda units: (len(units), sorted(units))):
        if not any(smaller <= candidate for smaller in kept):
            kept.append(candidate)
    return kept


def fixes_for(causes: Iterable[Subset]) -> list[Subset]:
    """Return the smallest removals that break every cause: the minimal hitting sets.

    With no causes, the one fix is to remove nothing.
    """
    fixes = [NO_UNITS]
    for cause in causes:
        extended = []
        for fix in fixes:
            if fix & cause:
                extended.append(fix)
            else:
                extended += [fix | {unit} for unit in cause]
        fixes = minimal(extended)
    return fixes
