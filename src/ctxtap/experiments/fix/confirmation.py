"""Choosing among edits on search samples, and confirming one on fresh samples.

A look at each edit only puts them in order, and claims nothing. A confirmation samples three arms
in step: the unedited request, the edit and a control. The edit must win a wager against each of the
other two. Every edit that was tried takes an equal share of the 5% risk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Literal

from ctxtap.experiments.core.arms import Arm, pooled
from ctxtap.experiments.core.compare_arms import ALPHA
from ctxtap.experiments.core.run import Run
from ctxtap.sampling.sampler import Sample
from ctxtap.stats.betting import RateWager
from ctxtap.stats.rates import Count

type Verdict = Literal["halves", "helps", "no-help", "any-edit-helps", "not-beyond-control"]

# The numbers here are judgements about cost. None of them can raise the risk of a false claim.
# A look takes as many samples as the unedited request needs to fail this often, within bounds.
_FAILURES_PER_LOOK = 5
FEWEST_LOOK_SAMPLES = 6
_MOST_LOOK_SAMPLES = 24
# An edit that keeps under this share of the failures needs no second look...
_PLAIN_CURE_SHARE = 0.25
# ...and one that keeps this share is not worth confirming.
_USELESS_SHARE = 0.85

_ROUNDS_PER_BATCH = 4
# Fewer rounds can win a wager, but would give intervals too wide to be worth showing.
FEWEST_ROUNDS = 12
# From so many rounds on, an edit that keeps the useless share of the failures is given up.
_ROUNDS_TO_GIVE_UP = 24
# Enough to show a fall from 80% to 50% in most runs.
_MOST_ROUNDS = 120
# The second sample shows whether the model really is deterministic.
DETERMINISTIC_ROUNDS = 2


def screen_edits(run: Run, arms: Sequence[Arm], usual_rate: float) -> list[Arm]:
    """Take a look at each edit, and return those that may help, the best first."""
    doing = "trying the edits"
    if run.options.deterministic:
        run.sample(arms, doing, explores=True)
        return [arm for arm in arms if arm.count.passes]

    samples = math.ceil(_FAILURES_PER_LOOK / usual_rate)
    samples = min(max(samples, FEWEST_LOOK_SAMPLES), _MOST_LOOK_SAMPLES)
    run.sample(list(arms) * samples, doing, explores=True)
    unclear = [
        arm
        for arm in arms
        if arm.not_good.passes and arm.not_good.rate > _PLAIN_CURE_SHARE * usual_rate
    ]
    if unclear:
        run.sample(unclear * samples, doing, explores=True)

    def rank(arm: Arm) -> float:
        """Among plain cures, the order of the proposals stands, since the samples are so few."""
        return max(arm.not_good.rate / usual_rate, _PLAIN_CURE_SHARE)

    return sorted((arm for arm in arms if rank(arm) < _USELESS_SHARE), key=rank)


@dataclass(eq=False)
class Confirmation:
    """The fresh samples of one edit, beside the unedited request and the controls."""

    edited: Arm
    controls: Sequence[Arm]
    baseline: Arm = field(default_factory=lambda: Arm("before"))

    @property
    def control(self) -> Arm:
        return pooled("control: a like edit to unrelated text", self.controls)

    def decide(self, run: Run, tried: int, usual_rate: float, look: Count) -> Verdict:
        """Sample until it is settled. `tried` edits share the risk, and `look` sizes the bets."""
        if run.options.deterministic:
            return self._decide_at_once(run)
        goal = tried / ALPHA
        hoped_rate = min(look.guess, usual_rate / 2)
        beats_baseline = RateWager(usual_rate, hoped_rate, goal)
        beats_control = RateWager(usual_rate, hoped_rate, goal)

        controls = cycle(self.controls)
        for rounds in range(_ROUNDS_PER_BATCH, _MOST_ROUNDS + 1, _ROUNDS_PER_BATCH):
            batch = [
                (self.baseline, self.edited, one) for one in islice(controls, _ROUNDS_PER_BATCH)
            ]
            samples = iter(
                run.sample([arm for arms in batch for arm in arms], "confirming an edit")
            )
            for of_baseline, of_edit, of_control in zip(samples, samples, samples, strict=True):
                _play(beats_baseline, of_baseline, of_edit)
                _play(beats_control, of_control, of_edit)
            if rounds >= FEWEST_ROUNDS and self._is_settled(rounds, beats_baseline, beats_control):
                break

        if not beats_baseline.won:
            return "no-help"
        if beats_control.won:
            return "halves" if self._share_left_of(self.baseline) <= 0.5 else "helps"
        return "any-edit-helps" if self._control_cures else "not-beyond-control"

    def _decide_at_once(self, run: Run) -> Verdict:
        arms = [self.baseline, self.edited] * DETERMINISTIC_ROUNDS
        run.sample([*arms, *self.controls], "confirming an edit")
        after = self.edited.not_good
        before = self.baseline.count
        if not after.samples or after.fails:
            return "no-help"
        if (
            not before.samples
            or before.passes
            or 2 * self.control.count.fails <= len(self.controls)
        ):
            return "any-edit-helps"
        return "halves"

    def _is_settled(self, rounds: int, beats_baseline: RateWager, beats_control: RateWager) -> bool:
        share_left = self._share_left_of(self.baseline)
        useless_share = _USELESS_SHARE if rounds >= _ROUNDS_TO_GIVE_UP else 1
        if not beats_baseline.won:
            return share_left >= useless_share
        if not beats_control.won:
            if self._control_cures:
                return beats_control.hopeless
            return self._share_left_of(self.control) >= useless_share
        # Within about two standard errors of a half, `fixed` or `improved` would be down to luck.
        return abs(share_left - 0.5) >= 1 / math.sqrt(rounds)

    @property
    def _control_cures(self) -> bool:
        return self.control.shown_bad.rate <= self.baseline.shown_bad.rate / 2

    def _share_left_of(self, other: Arm) -> float:
        """Return the share of another arm's failures that the edit was seen to leave."""
        count = other.shown_bad
        return self.edited.not_good.rate / count.rate if count.fails else math.inf


def _play(wager: RateWager, of_other: Sample, of_edit: Sample) -> None:
    """Play a round. A reply that is neither a pass nor a failure counts against the edit."""
    if {of_other.outcome, of_edit.outcome}.isdisjoint(("error", "invalid")):
        wager.play_failures(of_other.outcome == "fail", of_edit.outcome != "pass")
