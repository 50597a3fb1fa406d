"""Guarding an edit: does it make any other input fail more often?

1. A screen samples every guard a few times with the edit, and half as often without.
2. Each guard that failed at all with the edit is sampled afresh, in pairs, until a wager shows a
   harm or a large harm has become unlikely. One that still seems worse is sampled for longer.

The screen only chooses, so the 5% risk of a false harm is shared among the guards that it chose. A
fifth of that risk goes to one wager on all of them together, which finds a small harm to many.

A reply that is cut off, or avoids the decision, counts as a failure on both sides.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ctxtap.experiments.core.arms import Arm, pooled
from ctxtap.experiments.core.compare_arms import ALPHA
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.fix.candidates import Candidate
from ctxtap.experiments.fix.guard_inputs import GuardInput
from ctxtap.experiments.fix.result import GuardResult, HarmBound
from ctxtap.stats.betting import RateWager
from ctxtap.stats.fails_less import log_likelihood_ratio, p_fails_less
from ctxtap.stats.rates import Count, drop_interval

_DOING = "guarding other inputs"
_POOLED_SHARE_OF_RISK = 0.2

# The rest are judgements about cost. The screen takes about so many samples of the edit in all...
_SCREEN_SAMPLES = 32
# ...but so many of each guard. Four miss a guard that now fails 4 times in 5 once in 600 runs.
_SCREEN_SAMPLES_EACH = (4, 12)
_MOST_PAIRS = 24
# A guard whose rise would be this unlikely by chance, if it stood alone, gets so many pairs.
_DOUBTFUL_P = 0.1
_MOST_PAIRS_IN_DOUBT = 72
# A guard is cleared when a rise of its failure rate by this much has these odds against it.
_LARGE_RISE = 0.4
_CLEARING_ODDS = 30
_HIGHEST_RATE = 0.95
# The rates before and after that the pooled wager bets on.
_SMALL_HARM = (0.08, 0.35)
# While the guards together seem to fail this much more often, none of them is cleared.
_SUSPICIOUS_RISE = 0.12


def screen_samples(guards: int, deterministic: bool) -> int:
    """Return how many samples of each guard the screen takes with the edit."""
    if deterministic:
        return 1
    fewest, most = _SCREEN_SAMPLES_EACH
    return min(max(math.ceil(_SCREEN_SAMPLES / guards), fewest), most)


@dataclass(eq=False)
class _Guard:
    name: str
    before: Arm
    after: Arm
    is_harmed: bool = False

    @property
    def can_pass(self) -> bool:
        """Whether it has passed without the edit. One that never does can show no harm."""
        return self.before.tally("pass") > 0

    @property
    def is_suspect(self) -> bool:
        return self.can_pass and self.after.not_good.fails > 0

    @property
    def is_in_doubt(self) -> bool:
        """Whether it seems to fail more often with the edit, shown or not."""
        return p_fails_less(self.before.not_good, self.after.not_good) <= _DOUBTFUL_P

    @property
    def is_cleared(self) -> bool:
        usual = self.before.not_good.guess
        harmed = min(usual + _LARGE_RISE, _HIGHEST_RATE)
        count = self.after.not_good
        log_odds = log_likelihood_ratio(count.fails, count.passes, rate=harmed, against=usual)
        return usual >= harmed or log_odds <= -math.log(_CLEARING_ODDS)


@dataclass(frozen=True)
class Guarding:
    """What the guards showed of one edit."""

    results: list[GuardResult]
    is_harmful: bool
    bound: HarmBound | None
    untouched: list[str]
    """The guards that do not hold the old text, so that the edit is nothing to them."""
    in_doubt: list[str]


class Guards:
    """The guards of a run. They are its captures after the first."""

    def __init__(self, run: Run, inputs: Sequence[GuardInput]) -> None:
        self._run = run
        # The unedited side's samples serve every edit that is guarded.
        self._unedited = {
            Arm(f"{one.name}, before", capture=index, checks=one.checks): one
            for index, one in enumerate(inputs, start=1)
        }
        self._by_candidate: dict[Candidate, list[_Guard]] = {}

    def glance(self, candidate: Candidate) -> Count:
        """Take the screen's first sample of each guard with an edit, and count the failures."""
        arms = [guard.after for guard in self._guards_of(candidate)]
        self._fill(dict.fromkeys(arms, 1))
        return pooled("after", arms).not_good

    def test(self, candidate: Candidate) -> Guarding:
        """Sample the guards with an edit and without it, and return what that showed."""
        guards = self._guards_of(candidate)
        is_harmful = bool(guards) and self._find_harm(guards)
        results = [
            GuardResult(guard.name, guard.before.result(), guard.after.result(), guard.is_harmed)
            for guard in guards
        ]
        touched = {guard.before for guard in guards}
        untouched = [one.name for arm, one in self._unedited.items() if arm not in touched]
        bound = _harm_bound([guard for guard in guards if guard.can_pass])
        in_doubt = [guard.name for guard in guards if guard.is_in_doubt]
        return Guarding(results, is_harmful, bound, untouched, in_doubt)

    def _guards_of(self, candidate: Candidate) -> list[_Guard]:
        """Return a guard for each input that an edit changes."""
        if candidate in self._by_candidate:
            return self._by_candidate[candidate]
        guards = []
        for before, one in self._unedited.items():
            edits = candidate.edits_elsewhere(one.capture.request)
            if edits and self._run.can_send(edits, before.capture):
                after = Arm(f"{one.name}, after", edits, capture=before.capture, checks=one.checks)
                guards.append(_Guard(one.name, before, after))
        return self._by_candidate.setdefault(candidate, guards)

    def _find_harm(self, guards: Sequence[_Guard]) -> bool:
        samples = screen_samples(len(guards), self._run.options.deterministic)
        wanted = {guard.after: samples for guard in guards}
        wanted |= {guard.before: math.ceil(samples / 2) for guard in guards}
        self._fill(wanted)
        for guard in guards:
            guard.is_harmed = guard.can_pass and guard.after.tally("invalid") > 0
        if any(guard.is_harmed for guard in guards):
            return True
        suspects = [guard for guard in guards if guard.is_suspect]
        if not suspects:
            return False
        if self._run.options.deterministic:
            return self._harm_repeats(suspects)
        return self._wager_on_harm(suspects, guards)

    def _fill(self, wanted: Mapping[Arm, int]) -> None:
        """Sample until each arm has so many replies. The run stops if errors go on."""
        while missing := [arm for arm in wanted for _ in range(wanted[arm] - len(arm.judged))]:
            self._run.sample(missing, _DOING)

    def _harm_repeats(self, suspects: Sequence[_Guard]) -> bool:
        """Take a second sample of each side, in case the model is not quite deterministic."""
        self._fill({arm: 2 for guard in suspects for arm in (guard.before, guard.after)})
        for guard in suspects:
            guard.is_harmed = guard.after.not_good.rate > guard.before.not_good.rate
        return any(guard.is_harmed for guard in suspects)

    def _wager_on_harm(self, suspects: Sequence[_Guard], guards: Sequence[_Guard]) -> bool:
        low, high = _SMALL_HARM
        on_all = RateWager(high, low, 1 / (ALPHA * _POOLED_SHARE_OF_RISK))
        goal = len(suspects) / (ALPHA * (1 - _POOLED_SHARE_OF_RISK))
        wagers = {}
        for guard in suspects:
            usual = min(guard.before.not_good.guess, _HIGHEST_RATE - _LARGE_RISE)
            feared = max(guard.after.not_good.guess, usual + _LARGE_RISE)
            wagers[guard] = RateWager(feared, usual, goal)

        for played in range(_MOST_PAIRS_IN_DOUBT):
            seem_worse = _average_rise(guards) >= _SUSPICIOUS_RISE
            pairs = [guard for guard in suspects if seem_worse or not guard.is_cleared]
            if played >= _MOST_PAIRS:
                pairs = [guard for guard in suspects if guard.is_in_doubt]
            if not pairs:
                break
            arms = [arm for guard in pairs for arm in (guard.after, guard.before)]
            samples = iter(self._run.sample(arms, _DOING))
            for guard, after, before in zip(pairs, samples, samples, strict=True):
                if "error" not in (after.outcome, before.outcome):
                    for wager in (wagers[guard], on_all):
                        wager.play_failures(after.outcome != "pass", before.outcome != "pass")
                guard.is_harmed = wagers[guard].won
            if on_all.won or any(guard.is_harmed for guard in suspects):
                return True
        return False


def _average_rise(guards: Sequence[_Guard]) -> float:
    return fmean(guard.after.not_good.rate - guard.before.not_good.rate for guard in guards)


def _harm_bound(guards: Sequence[_Guard]) -> HarmBound | None:
    if not guards:
        return None

    def largest_rise(before: Arm, after: Arm) -> float:
        least_drop, _ = drop_interval(before.not_good, after.not_good)
        return max(-least_drop, 0.0)

    all_before = pooled("before", [guard.before for guard in guards])
    all_after = pooled("after", [guard.after for guard in guards])
    in_one = max(largest_rise(guard.before, guard.after) for guard in guards)
    return HarmBound(largest_rise(all_before, all_after), in_one)
