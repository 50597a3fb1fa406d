"""Deciding whether one arm fails less than another, on a fixed number of samples."""

from dataclasses import dataclass

from ctxtap.experiments.arms import Arm
from ctxtap.stats.rates import Count, interval, p_fails_less

ALPHA = 0.05


@dataclass(frozen=True)
class Standard:
    """`comparisons` is how many arms could each give a verdict; the 5% risk is shared among them."""

    deterministic: bool
    comparisons: int = 1

    def helps(self, arm: Arm, baseline: Arm) -> bool:
        ours, theirs = arm.not_good, baseline.not_good
        if self.deterministic:
            return ours.runs > 0 and ours.fails == 0 and baseline.count.fails == theirs.runs > 0
        return p_fails_less(ours, theirs) <= ALPHA / self.comparisons

    def still_fails(self, arm: Arm, baseline: Arm) -> bool:
        """Not merely unproven: the arm is shown to keep a good part of the baseline's failures."""
        if self.deterministic:
            return arm.count.fails == arm.count.runs > 0
        shown = interval(arm.count, 0.9)[0] >= baseline.count.rate / 3
        return arm.count.fails > 0 and shown and p_fails_less(arm.count, baseline.count) > ALPHA

    def could_show_a_cure(self, baseline: Count, samples: int) -> bool:
        """Whether an arm that never fails would count as helping, were the baseline to fail this often."""
        expected = Count(round(baseline.rate * samples), samples)
        return self.deterministic or p_fails_less(Count(0, samples), expected) <= ALPHA / self.comparisons
