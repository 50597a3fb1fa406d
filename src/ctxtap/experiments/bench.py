"""A space of units on a lab's bench: subsets go in, verdicts come out."""

from collections.abc import Sequence

from ctxtap.context.units import Unit
from ctxtap.errors import EditError
from ctxtap.experiments.arms import Arm
from ctxtap.experiments.lab import Lab
from ctxtap.experiments.spaces import Space
from ctxtap.stats.subsets import Phase, Subset

_VERDICTS = {"fail": True, "pass": False}


class Bench:
    def __init__(self, lab: Lab, space: Space) -> None:
        self.lab, self.space = lab, space
        self.everything: Subset = frozenset(range(len(space.units)))
        self.arms: dict[tuple[Subset, Phase], Arm] = {}

    def units(self, subset: Subset) -> list[Unit]:
        return [self.space.units[index] for index in sorted(subset)]

    def arm(self, kept: Subset, phase: Phase) -> Arm:
        if (kept, phase) not in self.arms:
            removed = self.units(self.everything - kept)
            self.arms[kept, phase] = Arm(self._label(kept), self.space.without(self.lab.request, removed), removed)
        return self.arms[kept, phase]

    def ask(self, subsets: Sequence[Subset], phase: Phase) -> list[bool | None]:
        """An error is no answer, so it is asked again until the run gives up on the upstream."""
        doing = "confirming" if phase == "confirm" else f"searching {len(self.everything)} {self.space.level}"
        arms = [self.arm(kept, phase) for kept in subsets]
        verdicts: list[bool | None] = [None] * len(arms)
        valid = {arm: self._can_be_sent(arm) for arm in dict.fromkeys(arms)}
        waiting = [index for index, arm in enumerate(arms) if valid[arm]]
        while waiting:
            samples = dict(zip(waiting, self.lab.sample([arms[index] for index in waiting], doing), strict=True))
            for index, sample in samples.items():
                verdicts[index] = _VERDICTS.get(sample.outcome)
            waiting = [index for index, sample in samples.items() if sample.outcome == "error"]
        return verdicts

    def _can_be_sent(self, arm: Arm) -> bool:
        try:
            self.lab.body(arm.edits)
        except EditError:
            return False
        return True

    def _label(self, kept: Subset) -> str:
        removed, level = self.everything - kept, self.space.level
        verb = "filled" if self.space.way == "fill" else "deleted"
        if not removed:
            return "baseline"
        if not kept and len(removed) > 1:
            return f"all {level} {verb}"
        if len(kept) < len(removed) and kept:
            return f"only {self._ids(kept)}"
        return f"{self._ids(removed)} {verb}"

    def _ids(self, subset: Subset) -> str:
        ids = [unit.id for unit in self.units(subset)]
        return " ".join(ids) if len(ids) <= 6 else f"{' '.join(ids[:4])} and {len(ids) - 4} more"
