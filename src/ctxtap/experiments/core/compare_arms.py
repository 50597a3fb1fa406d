"""Does this arm fail less than its baseline? Every experiment that compares two arms asks here.

The way in which the samples were taken decides which test is valid:

- `FixedTest`: their number was fixed beforehand (`replay`, `ablate`). It is Fisher's exact test.
- `SequentialTest`: sampling stops once the arm is settled (`diagnose`). It is a wager, which may be
  read after every sample.
- `seems_to_fail_less`: a cheap look with no exact risk, for choices that claim nothing (`bisect`).

The mathematics is in `ctxtap.stats`. What is decided here is which replies count as failures. An
undecided reply always counts against the claim: as a failure of the arm that is said to be better,
and as a pass of the one that is said to be worse.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ctxtap.experiments.core.arms import Arm
from ctxtap.stats.betting import RateWager, expected_rounds
from ctxtap.stats.fails_less import log_likelihood_ratio, p_fails_less
from ctxtap.stats.rates import Count

# The chance of saying that some arm helps when none does: the conventional 5%.
ALPHA = 0.05

# The next five are judgements. None of them can raise that chance.
# The wager of `SequentialTest` assumes that a cure divides the failure rate by this, as from
# 70% to 10%.
_CURE_FACTOR_FOR_BETS = 7
# The rate of a perfect cure, for the fewest samples that could show one. It is not 0, because
# its logarithm is taken.
_PERFECT_CURE_RATE = 0.005
# An arm "still fails" when it is shown to keep more than one in this many of the usual failures.
_STILL_FAILS_FACTOR = 3
# The usual rate is capped for that test, or one pass would outweigh a long series of failures.
_HIGHEST_USUAL_RATE = 0.9
# It must also fail at least this share as often as the baseline beside it. Otherwise it may be a
# partial cure, and is worth more samples.
_STILL_FAILS_SHARE_OF_BASELINE = 0.6

# `seems_to_fail_less` takes at most this many batches. It claims nothing, so its cost is capped.
_MOST_LOOKS = 10
# It gives up when the arm has this many failures more than half of the baseline's.
_EXCESS_FAILURES_TO_GIVE_UP = 3


@dataclass(frozen=True)
class FixedTest:
    """The test for arms whose number of samples was fixed beforehand."""

    deterministic: bool
    comparisons: int = 1
    """How many comparisons share the 5% risk, equally (Bonferroni's correction)."""

    def helps(self, arm: Arm, baseline: Arm) -> bool:
        """Return whether the arm is shown to fail less than the baseline."""
        if self.deterministic:
            return _always_passes(arm) and _always_fails(baseline)
        return p_fails_less(arm.not_good, baseline.shown_bad) <= ALPHA / self.comparisons


@dataclass(frozen=True)
class SequentialTest(FixedTest):
    """The test for an arm that is sampled in step with its baseline, until it is settled."""

    usual: float = 0.7
    """How often the request failed when it was reproduced. A bad guess costs only samples."""

    @property
    def _goal(self) -> float:
        """The wealth at which a wager shows its claim, with its share of the risk."""
        return self.comparisons / ALPHA

    def helps(self, arm: Arm, baseline: Arm) -> bool:
        """Return whether the arm is shown to fail less, by a wager on their samples in pairs."""
        if self.deterministic:
            return super().helps(arm, baseline)
        wager = RateWager(self.usual, self.usual / _CURE_FACTOR_FOR_BETS, self._goal)
        for of_baseline, of_arm in zip(baseline.samples, arm.samples, strict=False):
            if {of_baseline.outcome, of_arm.outcome}.isdisjoint(("error", "invalid")):
                baseline_failed = of_baseline.outcome not in ("pass", "undecided")
                wager.play_failures(baseline_failed, of_arm.outcome != "pass")
        return wager.won

    def still_fails(self, arm: Arm, baseline: Arm) -> bool:
        """Return whether the arm is shown to fail over a third as often as the request did.

        That is more than `not helps`, which may only mean too few samples. It is a likelihood ratio
        of the usual rate against a third of it, which may be read after every sample.
        """
        return self._is_near_usual_rate(arm.count + Count(0, arm.tally("undecided")), baseline)

    def _is_near_usual_rate(self, count: Count, baseline: Arm) -> bool:
        if self.deterministic:
            return count.samples > 0 and count.passes == 0
        usual = min(self.usual, _HIGHEST_USUAL_RATE)
        log_ratio = log_likelihood_ratio(
            count.fails, count.passes, rate=usual, against=usual / _STILL_FAILS_FACTOR
        )
        if log_ratio < -math.log(ALPHA):
            return False
        return count.rate >= _STILL_FAILS_SHARE_OF_BASELINE * baseline.count.guess

    def settled(self, arm: Arm, baseline: Arm) -> bool:
        """Return whether more samples would be wasted: the arm was refused, or has its answer."""
        if arm.tally("invalid") > 0:
            return True
        # Undecided replies never let an arm be shown to help, however many more are taken.
        undecided = arm.tally("undecided")
        cannot_help = self._is_near_usual_rate(arm.count + Count(undecided, undecided), baseline)
        return self.helps(arm, baseline) or cannot_help

    def samples_to_show_a_cure(self) -> int:
        """Return about how many samples of each arm it would take to show even a perfect cure."""
        if self.deterministic:
            return 0
        return expected_rounds(self.usual, _PERFECT_CURE_RATE, self._goal)


def seems_to_fail_less(
    arm: Arm, baseline: Arm, sample_both: Callable[[], object], p_limit: float
) -> bool:
    """Sample two arms batch by batch, and return whether the first fails at most half as often.

    `sample_both()` adds a batch to each. After every batch, the answer is yes if Fisher's p-value
    is within `p_limit` as well.

    Reading that test up to ten times makes the chance of a false yes larger than `p_limit`, though
    at most ten times larger. So use this only where a mistake costs calls or a warning, and never
    for a claim that is called confirmed.
    """
    for _ in range(_MOST_LOOKS):
        sample_both()
        count = arm.not_good
        baseline_count = baseline.shown_bad
        if not count.samples or not baseline_count.samples:
            return False
        # The baseline may bring samples from an earlier comparison, so scale it to the arm's.
        half_of_baseline = baseline_count.fails * count.samples / baseline_count.samples / 2
        if count.fails <= half_of_baseline and p_fails_less(count, baseline_count) <= p_limit:
            return True
        if count.fails >= half_of_baseline + _EXCESS_FAILURES_TO_GIVE_UP:
            return False
    return False


def _always_passes(arm: Arm) -> bool:
    """Return whether the arm has replies, and none of them failed or avoided the decision."""
    return arm.not_good.samples > 0 and arm.not_good.fails == 0


def _always_fails(arm: Arm) -> bool:
    """Return whether the arm has replies, and none of them passed or avoided the decision."""
    return arm.not_good.samples > 0 and arm.count.fails == arm.not_good.samples
