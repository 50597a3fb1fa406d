"""Simulated models with planted causes, shared by the search benchmarks."""

import itertools
import random
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import expit, logit

from ctxtap.stats.cause_search.subsets import Subset, fixes_for, size_of, union

type Grade = Literal["right", "missed", "wrong"]
type Twist = Literal[
    "weak second cause",  # The second cause fails at WEAK_CAUSE_RATE, not at `high`.
    "rising floor",  # Every rate climbs by FLOOR_RISE during the run.
    "length",  # No cause: the rate goes from `low` to `high` with the share of text kept.
    "drift up",  # No cause: the rate goes from `low` to `high` during the run.
    "drift down",
]

WEAK_CAUSE_RATE = 0.4
FLOOR_RISE = 0.35
# A drift is complete after a random number of calls in this range, so it may outlast the search.
DRIFT_CALLS = (40, 300)
# The samples of each half on which noisy halving decides.
HALVING_SAMPLES = 10
# A fix that lowers the true failure rate by less than this is not worth a user's edit.
LEAST_USEFUL_GAIN = 0.1
UNIT_SIZE = 10
# Unequal sizes are drawn from these: mostly sentences, with a few paragraphs.
UNEQUAL_UNIT_SIZES = (4, 6, 10, 10, 15, 25, 60)


@dataclass(frozen=True)
class Roughness:
    """How far a rough model's log odds stray, as the standard deviations of two normal draws."""

    per_unit: float = 0.15
    """Each unit shifts the log odds by a draw of its own, whenever it is kept."""
    per_subset: float = 0.3
    """Each subset, the full request included, adds a draw that is the same at every call."""


@dataclass(frozen=True)
class Row:
    """One row of a benchmark's table: the kind of failure to plant."""

    units: int
    cause_sizes: tuple[int, ...]
    high: float
    """The failure rate when some cause is present."""
    low: float
    """The failure rate when none is."""
    without_required: float = 0
    """If above 0, one unit is required, and this is the failure rate without it."""
    deterministic: bool = False
    budget: int = 1000
    twist: Twist | None = None
    roughness: Roughness | None = None
    """If given, the causes add up, as `RoughModel` describes."""
    has_unequal_sizes: bool = False


ROWS = {
    "exact-either": Row(11, (1, 1), 1, 0, deterministic=True),
    "exact-pair": Row(34, (2,), 1, 0, deterministic=True),
    "sure-pair": Row(34, (2,), 1, 0),
    "sure-triple": Row(34, (3,), 1, 0),
    "one": Row(34, (1,), 0.6, 0.05),
    "pair": Row(34, (2,), 0.6, 0.05),
    "required": Row(34, (2,), 0.6, 0.05, without_required=0.7),
    "two-pairs": Row(34, (2, 2), 0.6, 0.05),
    "any-of-three": Row(34, (1, 1, 1), 0.6, 0.05),
    "300-rules": Row(300, (2,), 0.8, 0.05),
    "weak-pair": Row(34, (2,), 0.2, 0.05, budget=1500),
    "strong-and-weak": Row(34, (1, 1), 0.9, 0.05, twist="weak second cause"),
    "flat": Row(34, (), 0.2, 0.2),
    "length": Row(34, (), 0.6, 0.05, twist="length"),
    "drift-down": Row(34, (), 0.8, 0.1, twist="drift down"),
    "drift-up": Row(34, (), 0.8, 0.1, twist="drift up"),
    "drift-pair": Row(34, (2,), 0.6, 0.05, twist="rising floor"),
    "rough-one": Row(34, (1,), 0.8, 0.07, roughness=Roughness()),
    "rough-two": Row(34, (1,) * 2, 0.8, 0.07, roughness=Roughness()),
    "rough-eight": Row(34, (1,) * 8, 0.8, 0.07, roughness=Roughness()),
}
# Other settings, to show that the search is not fitted to the rows above. They run only by name.
VARIANT_ROWS = {
    "rough-five": Row(34, (1,) * 5, 0.8, 0.07, roughness=Roughness()),
    "rough-twelve": Row(34, (1,) * 12, 0.8, 0.07, roughness=Roughness()),
    "eight-of-20": Row(20, (1,) * 8, 0.8, 0.07, roughness=Roughness()),
    "eight-of-100": Row(100, (1,) * 8, 0.8, 0.07, roughness=Roughness()),
    "eight-rougher": Row(34, (1,) * 8, 0.8, 0.07, roughness=Roughness(0.25, 0.6)),
    "eight-smooth": Row(34, (1,) * 8, 0.8, 0.07, roughness=Roughness(0, 0)),
    "eight-unequal": Row(34, (1,) * 8, 0.8, 0.07, roughness=Roughness(), has_unequal_sizes=True),
    "eight-rarer": Row(34, (1,) * 8, 0.6, 0.05, roughness=Roughness()),
    "eight-500-calls": Row(34, (1,) * 8, 0.8, 0.07, roughness=Roughness(), budget=500),
    "length-unequal": Row(34, (), 0.6, 0.05, twist="length", has_unequal_sizes=True),
}


class Model:
    """A simulated model, with a row's causes planted at places that the seed chooses."""

    def __init__(self, row: Row, seed: str) -> None:
        self.row = row
        self.random = random.Random(seed)
        self.calls = 0
        shuffled = iter(self.random.sample(range(row.units), row.units))
        self.causes = [frozenset(itertools.islice(shuffled, size)) for size in row.cause_sizes]
        self.required = frozenset([next(shuffled)] if row.without_required else [])
        self._drift_calls = self.random.randint(*DRIFT_CALLS)
        self.sizes = [UNIT_SIZE] * row.units
        if row.has_unequal_sizes:
            self.sizes = self.random.choices(UNEQUAL_UNIT_SIZES, k=row.units)

    def fails(self, kept: Subset) -> bool:
        """Make one call with these units, and return whether it fails."""
        self.calls += 1
        return self.random.random() < self._failure_rate(kept)

    def _failure_rate(self, kept: Subset) -> float:
        row = self.row
        drift = min(self.calls / self._drift_calls, 1)
        has_cause = any(cause <= kept for cause in self.causes)
        plain_rate = row.high if has_cause else row.low
        match row.twist:
            case "weak second cause" if has_cause and not self.causes[0] <= kept:
                return WEAK_CAUSE_RATE
            case "rising floor":
                return FLOOR_RISE * drift + plain_rate
            case "length":
                return self._from_low_to_high(size_of(kept, self.sizes) / sum(self.sizes))
            case "drift up":
                return self._from_low_to_high(drift)
            case "drift down":
                return self._from_low_to_high(1 - drift)
        return plain_rate if self.required <= kept else row.without_required

    def _from_low_to_high(self, share: float) -> float:
        return self.row.low + (self.row.high - self.row.low) * share

    def judge(
        self,
        confirmed: bool,
        causes: Sequence[Subset],
        fixes: Sequence[Subset],
        contributors: Iterable[int] = (),
    ) -> Grade:
        """Grade a search's answer against what was planted.

        A true fix with no cause, or one true cause of two, is `missed`: not right, but not wrong.
        """
        if not self.causes:
            return "wrong" if confirmed else "right"
        if not confirmed:
            return "missed"
        if set(causes) == set(self.causes):
            return "right"
        if causes:
            is_true = set(causes) < set(self.causes)
        else:
            is_true = set(fixes) <= set(fixes_for(self.causes))
        return "missed" if is_true else "wrong"


class RoughModel(Model):
    """A model whose log odds of failing are a sum, to which every unit and subset adds something.

    Before the subset's own noise, the full request fails at `high`. Each planted unit adds an equal
    part of the way there from `low`, on top of the small shift that every unit has.
    """

    def __init__(self, row: Row, seed: str, roughness: Roughness) -> None:
        super().__init__(row, seed)
        self._seed = seed
        self._roughness = roughness
        self._everything = frozenset(range(row.units))
        self._planted = union(self.causes)
        self._shifts = [self.random.gauss(0, roughness.per_unit) for _ in range(row.units)]
        for unit in self._planted:
            self._shifts[unit] += (logit(row.high) - logit(row.low)) / len(self._planted)

    def _failure_rate(self, kept: Subset) -> float:
        removed = sorted(self._everything - kept)
        # A generator that is seeded with a string hashes it, the same way in every process.
        noise = random.Random(f"{self._seed} {removed}").gauss(0, self._roughness.per_subset)
        shift = sum(self._shifts[unit] for unit in removed)
        return float(expit(logit(self.row.high) - shift + noise))

    def gain(self, fix: Subset) -> float:
        """Return the true fall in the full request's failure rate when these units are removed."""
        return self._failure_rate(self._everything) - self._failure_rate(self._everything - fix)

    def judge(
        self,
        confirmed: bool,
        causes: Sequence[Subset],
        fixes: Sequence[Subset],
        contributors: Iterable[int] = (),
    ) -> Grade:
        """Grade an answer by what its fixes truly gain, and by the units that it names.

        It is `wrong` if any fix gains too little. Otherwise it is `right` if it names most of the
        planted units, in a fix or as `contributors`, and most of those that it names are planted.
        """
        if not confirmed:
            return "missed"
        if any(self.gain(fix) < LEAST_USEFUL_GAIN for fix in fixes):
            return "wrong"
        named = union(fixes).union(contributors)
        found = len(named & self._planted)
        if found > len(self._planted) / 2 and found > len(named) / 2:
            return "right"
        return "missed"


def plant(row: Row, seed: str) -> Model:
    """Return the model that a row describes."""
    if row.roughness is None:
        return Model(row, seed)
    return RoughModel(row, seed, row.roughness)


def halving(model: Model) -> Subset:
    """Return what the usual method finds: keep the half that fails more, down to a cause's size."""
    samples = 1 if model.row.deterministic else HALVING_SAMPLES

    def failures(half: list[int]) -> int:
        return sum(model.fails(frozenset(half)) for _ in range(samples))

    units = list(range(model.row.units))
    while len(units) > max(model.row.cause_sizes, default=2):
        middle = len(units) // 2
        units = max(units[:middle], units[middle:], key=failures)
    return frozenset(units)


@dataclass(frozen=True)
class Tally:
    """Three cells of a table's row: the share right, the share wrong and the median calls."""

    grades: Sequence[Grade]
    calls: Sequence[int]

    def __str__(self) -> str:
        right = self.grades.count("right") / len(self.grades)
        wrong = self.grades.count("wrong") / len(self.grades)
        return f"{right:.1%} | {wrong:.1%} | {statistics.median(self.calls):.0f}"
