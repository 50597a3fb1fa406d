"""The bridge from a search to a run: subsets of units go in, and verdicts come out.

The searches in `ctxtap.stats` know a unit only by its index in a search space. This module turns a
subset of those indices into an arm, which is the request without the other units, and samples it.
"""

from collections.abc import Sequence
from functools import cached_property

from ctxtap.checks.checks import SampleOutcome
from ctxtap.errors import EditError
from ctxtap.experiments.core.arms import Arm, Removable
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import SearchSpace, members_of
from ctxtap.sampling.sampler import Sample
from ctxtap.stats.cause_search.subsets import Phase, SampleHandle, Subset

# Whether a sample failed. Any other outcome gives no verdict.
_VERDICTS: dict[SampleOutcome, bool] = {"fail": True, "pass": False}

# A label must fit a table's column, so it lists at most this many units...
_MOST_IDS_IN_LABEL = 6
# ...and otherwise this many, which leaves room for "and 12 more".
_IDS_IN_SHORTENED_LABEL = 4


class SubsetOracle:
    """Samples subsets of one search space, and keeps the samples of each subset in an arm."""

    def __init__(self, run: Run, space: SearchSpace) -> None:
        self.run = run
        self.space = space
        self.everything: Subset = frozenset(range(len(space.units)))
        self.arms: dict[tuple[Subset, Phase], Arm] = {}
        self._arms_without_edits: set[Arm] = set()

    @cached_property
    def sizes(self) -> list[int]:
        """The length of each unit, in tokens."""
        return [self.run.request.counter.count(unit.text) for unit in self.space.units]

    def units(self, subset: Subset) -> list[Removable]:
        """Return the units with these indices, in the order of the space."""
        return [self.space.units[index] for index in sorted(subset)]

    def arm(self, kept: Subset, phase: Phase) -> Arm:
        """Return the arm that keeps these units, which is the same one every time.

        Each phase has its own, so that confirming samples never mix with those of the search.
        """
        if (kept, phase) not in self.arms:
            self.arms[kept, phase] = self._new_arm(kept, phase)
        return self.arms[kept, phase]

    def ask(self, subsets: Sequence[Subset], phase: Phase) -> list[bool | None]:
        """Return whether one fresh sample of each subset fails, or None if it gives no verdict.

        A subset that makes no valid request is not sent, so its None costs nothing.
        """
        doing = "confirming"
        if phase == "search":
            doing = f"searching {len(self.everything)} {self.space.level}"
        arms = [self.arm(kept, phase) for kept in subsets]
        sendable = {arm for arm in dict.fromkeys(arms) if self.can_send(arm)}
        sent = [arm for arm in arms if arm in sendable]
        of_sent = iter(verdicts(self.run, sent, doing, explores=phase == "search"))
        return [next(of_sent) if arm in sendable else None for arm in arms]

    def samples_for(self, handles: Sequence[SampleHandle]) -> list[Sample]:
        """Return the samples that a search's handles name. A subset that was not sent has none."""
        samples = []
        for handle in handles:
            # Errors are asked again, so each verdict that the search got has one judged sample.
            judged = self.arm(handle.kept, "confirm").judged
            if handle.index < len(judged):
                samples.append(judged[handle.index])
        return samples

    def can_send(self, arm: Arm) -> bool:
        """Return whether the arm's edits could be worked out, and give a valid request."""
        if arm in self._arms_without_edits:
            return False
        try:
            self.run.body(arm.edits)
        except EditError as refusal:
            self._warn_of_refusal(arm, refusal)
            return False
        return True

    def _warn_of_refusal(self, arm: Arm, refusal: EditError) -> None:
        """Warn that an arm was left out. A search may meet many, so only the first is named."""
        if all(warning.code != "not-sent" for warning in self.run.warnings):
            self.run.warn(
                "not-sent",
                "Variants that make no valid request were not sent, and say nothing of their "
                f"passages. The first was “{arm.label}”: {refusal}",
            )

    def warn_of_disagreement(self, arm: Arm) -> None:
        """Warn that a removal that cured one way, by filling or deleting, did not in this arm."""
        if not arm.count.fails and arm.tally("undecided"):
            return  # Those replies show no disagreement, and have a warning of their own.
        self.run.warn(
            "ways-disagree",
            f"Filling and deleting disagree: with {arm.label} it fails {arm.count}. "
            "Length or position plays a part, not only what the block says.",
        )

    def label(self, kept: Subset) -> str:
        """Return a subset's name in results: by what it keeps or lacks, whichever is fewer."""
        removed = self.everything - kept
        if not removed:
            return "baseline"
        if 0 < len(kept) < len(removed):
            return f"only {self._ids(kept)}"
        verbs = dict.fromkeys(self.space.verb(unit) for unit in self.units(removed))
        how = " or ".join(verbs)
        if not kept and len(removed) > 1:
            return f"all {self.space.noun or self.space.level} {how}"
        return f"{self._ids(removed)} {how}"

    def _new_arm(self, kept: Subset, phase: Phase) -> Arm:
        """Make the arm for a subset. A search may use a shortened request, a confirmation never."""
        removed = self.units(self.everything - kept)
        # The whole request is the baseline, whose rate is watched, and is cheap to repeat.
        shortcut = self.space.shortcut if phase == "search" and removed else ()
        label = self.label(kept)
        if shortcut:
            label += ", shortened"
        arm = Arm(label, units=members_of(removed))
        if self.space.keeps_one and not kept:
            self._arms_without_edits.add(arm)
            return arm
        try:
            arm.edits = [*shortcut, *self.space.without(self.run.request, removed)]
        except EditError as refusal:
            self._arms_without_edits.add(arm)
            self._warn_of_refusal(arm, refusal)
        return arm

    def _ids(self, subset: Subset) -> str:
        """Return the units' ids for a label, cut short if they are many."""
        ids = [unit.id for unit in self.units(subset)]
        if len(ids) <= _MOST_IDS_IN_LABEL:
            return " ".join(ids)
        shown = ids[:_IDS_IN_SHORTENED_LABEL]
        return f"{' '.join(shown)} and {len(ids) - len(shown)} more"


def verdicts(run: Run, arms: Sequence[Arm], doing: str, explores: bool = True) -> list[bool | None]:
    """Return whether one fresh sample of each arm fails, or None if it gives no verdict.

    An error says nothing about the arm, so it is asked again until the run itself gives up.
    """
    failed: list[bool | None] = [None] * len(arms)
    waiting = list(range(len(arms)))
    while waiting:
        batch = [arms[index] for index in waiting]
        samples = run.sample(batch, doing, will_repeat=False, explores=explores)
        errors = []
        for index, sample in zip(waiting, samples, strict=True):
            failed[index] = _VERDICTS.get(sample.outcome)
            if sample.outcome == "error":
                errors.append(index)
        waiting = errors
    return failed
