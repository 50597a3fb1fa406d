"""The search for an intermittent failure: learn from every sample, then confirm on fresh ones.

One sample says little, so no subset is ever ruled in or out. The search goes round a loop:

1. *Learn.* Update the posterior over explanations with all the new samples (`beliefs.py`).
2. *Try to conclude*, in this order:
   - If the search has stalled and many small effects fit far better than any explanation, follow
     those instead (`spread.py`), for as long as they do.
   - If most of the posterior agrees on an explanation, bet on what it predicts (`claims.py`,
     `confirmation.py`). If that is won but the fixed request still fails (`follow_up_tests.py`),
     set those causes aside and go on for a while, to look for a weaker one.
   - If drift or length explains the samples far better, test that (`length_and_drift.py`,
     `length_effect.py`).
   - If a removal seems to cure although no cause holds up, test it alone (`fix_candidates.py`).
   - If many samples show no difference between subsets, say that nothing matters.
3. *Watch the baseline*, and withdraw any answer if its rate has moved (`baseline.py`).
4. *Sample* the subsets that the posterior, or the model of a spread effect, would learn most from.

An answer is only ever confirmed by wagers on samples that played no part in choosing it, and all
attempts share the run's 5% risk. The limits below are judgements. They decide how many samples a
search takes and how often it finds the cause, but not how often it confirms a false one.
"""

import random
from collections.abc import Callable, Sequence

import numpy as np

from ctxtap.stats.betting import RiskBudget
from ctxtap.stats.cause_search import (
    cost_estimates,
    follow_up_tests,
    length_and_drift,
    length_effect,
)
from ctxtap.stats.cause_search.additive_model import MOST_UNITS_TO_FIT
from ctxtap.stats.cause_search.baseline import Baseline
from ctxtap.stats.cause_search.beliefs import Beliefs
from ctxtap.stats.cause_search.claims import (
    claims_of_explanation,
    claims_of_fix,
    stages_weakest_first,
)
from ctxtap.stats.cause_search.confirmation import ClaimTester
from ctxtap.stats.cause_search.explanation import Explanation
from ctxtap.stats.cause_search.fix_candidates import STALLED_SAMPLES, FixCandidates
from ctxtap.stats.cause_search.length_and_drift import LengthAndDriftOdds
from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.spread import SpreadSearch
from ctxtap.stats.cause_search.subsets import (
    MOST_FIXES,
    NO_UNITS,
    Oracle,
    SearchResult,
    SearchStatus,
    Subset,
    fixes_for,
    union,
)
from ctxtap.stats.rates import interval

# The baseline has samples already. These few of the floor give the posterior the other extreme.
_FIRST_FLOOR_SAMPLES = 4
# Samples between two updates: enough to run side by side, and few enough to act on each lesson.
_BATCH = 8
# In a long search a batch grows to one in so many of all the samples, to keep the updates few.
_SAMPLES_PER_BATCH_SAMPLE = 24
# Every third batch also samples the full request, so that a drift shows whenever it happens.
_BATCHES_PER_BASELINE_SAMPLE = 3

# The share of the votes at which an explanation is worth the samples and the risk of an attempt.
_AGREEMENT_TO_CONFIRM = 0.7
# The share that is enough when the budget is nearly spent, as there will be no better chance.
_AGREEMENT_AT_LAST_CHANCE = 0.35
# "Nearly spent" is a budget of fewer than this many confirmations.
_LAST_CHANCE_CONFIRMATIONS = 1.5
# An attempt is given up below this share. It is far below the others, to ride out bad luck.
_AGREEMENT_TO_GO_ON = 0.2
# After a test starts, the next waits for this many samples, so that tests cannot starve the search.
_SAMPLES_BETWEEN_TESTS = 8 * _BATCH
# The wait after an attempt at confirmation is shorter, because its own samples taught a good deal.
_SAMPLES_AFTER_ATTEMPT = 2 * _BATCH

# The log odds, about 400 to 1, at which length or drift is put to a test on fresh samples.
_DECISIVE_LOG_ODDS = 6.0
# The search may say that nothing matters only after this many failures. Failures, not samples,
# because they are what tells two low rates apart.
_FAILURES_TO_RULE_OUT_A_CAUSE = 60
# It must also be sure that the full request fails less than this many times as often as the floor.
_LARGEST_FLAT_RATIO = 2.5


class NoisySearch:
    """One search. `result` is kept up to date, so that a stopped search still has a result."""

    def __init__(
        self,
        sizes: Sequence[int],
        oracle: Oracle,
        seed: int,
        baseline: Baseline,
        risk: RiskBudget,
        samples_left: Callable[[], int],
        favoured: Subset = NO_UNITS,
    ) -> None:
        """Prepare a search of units whose lengths are `sizes`.

        `baseline` must have reproduced the failure. All the searches of a run must share one
        `risk`. `samples_left()` returns how many more samples the run's budget allows.
        The `favoured` units start as likelier than the others to be in a cause.
        """
        self.result = SearchResult()
        self._baseline = baseline
        self._samples_left = samples_left
        self._samples = SampleSource(sizes, oracle, baseline)
        self._everything = self._samples.everything
        rng = np.random.default_rng(seed)
        self._beliefs = Beliefs(self._samples, rng, favoured)
        self._tester = ClaimTester(self._samples, risk, random.Random(seed))
        self._fix_candidates = FixCandidates(self._samples)
        self._spread = SpreadSearch(self._samples, self._tester, rng)
        # These two are times, measured in samples taken.
        self._next_test_at = 0
        self._seek_weaker_cause_until = 0

    def run(self) -> SearchResult:
        """Search until there is a conclusion, and return it. The oracle may raise to stop it."""
        self._samples.take([NO_UNITS] * _FIRST_FLOOR_SAMPLES)
        # A subset that cannot be sent costs no call, so the budget alone might never end the loop.
        most_samples = len(self._samples) + 2 * self._samples_left() + _BATCH
        batches = 0
        while len(self._samples) < most_samples:
            self._learn()
            status = self._try_to_conclude()
            if status != "drifted" and self._baseline_has_drifted(final=status is not None):
                status = "drifted"
            if status is not None:
                self.result.status = status
                break
            batches += 1
            self._sample_batch(with_baseline=batches % _BATCHES_PER_BASELINE_SAMPLE == 0)
        return self.result

    def _learn(self) -> None:
        """Update the beliefs, and what `result` would tell if the search were stopped now."""
        self._beliefs.update()
        if self.result.status != "confirmed":
            leader = self._beliefs.leader
            self.result.suspects = self._beliefs.suspects()
            self.result.samples_needed = cost_estimates.samples_to_finish(
                self._samples, leader, self._beliefs.share(leader)
            )

    def _sample_batch(self, with_baseline: bool) -> None:
        """Sample the subsets that would teach the most."""
        size = max(_BATCH, len(self._samples) // _SAMPLES_PER_BATCH_SAMPLE)
        chooser = self._spread if self._spread.leads else self._beliefs
        subsets = chooser.next_subsets(size)
        if with_baseline:
            subsets.append(self._everything)
        self._samples.take(subsets)

    def _baseline_has_drifted(self, final: bool) -> bool:
        """Return whether the full request's rate has moved. It may take more samples to see."""

        def add_samples(count: int) -> None:
            self._samples.take([self._everything] * count, "confirm")

        return self._baseline.has_drifted(add_samples, final)

    def _try_to_conclude(self) -> SearchStatus | None:
        """Run the tests that the samples call for, and return an ending, or None to go on."""
        leader = self._beliefs.leader
        odds = self._length_and_drift_odds()
        self._weigh_spread()
        if self._spread.leads and odds.drift < 0:
            return self._follow_spread(leader)
        if odds.neither_leads and self._is_worth_confirming(leader) and self._take_turn_to_test():
            self._try_to_confirm(leader)
        if self.result.status == "confirmed":
            if self.result.partial and len(self._samples) < self._seek_weaker_cause_until:
                return None
            return "confirmed"
        if odds.drift > _DECISIVE_LOG_ODDS and self._try_to_show_drift():
            return "drifted"
        if odds.length > _DECISIVE_LOG_ODDS and self._try_to_show_length():
            return "length"
        if self._try_fixes_alone(leader):
            return "confirmed"
        if self._try_to_rule_out_a_cause():
            self.result.suspects = self._fix_candidates.units_not_cleared()
            return "unproven" if self.result.suspects else "nothing"
        return None

    def _weigh_spread(self) -> None:
        """Once the search has stalled, weigh a spread effect against the best explanation."""
        if len(self._samples) < STALLED_SAMPLES or len(self._everything) > MOST_UNITS_TO_FIT:
            return
        flat = length_and_drift.flat_log_likelihood(self._samples.count_all())
        self._spread.weigh(best_rival=max(self._beliefs.log_likelihood_of_all_samples(), flat))

    def _follow_spread(self, leader: Explanation) -> SearchStatus | None:
        """Test the fix for a spread effect if that is due, and return an ending, or None to go on.

        A confirmed cause that left the request failing stays the result until such a fix wins.
        """
        has_answer = self.result.status == "confirmed"
        if not has_answer:
            self.result.suspects = self._spread.suspects()
        confirmed = self._spread.try_to_confirm(self._samples_left())
        if confirmed is not None:
            self.result = confirmed
            return "confirmed"
        if not self._spread.has_given_up:
            return None
        if has_answer or self._try_fixes_alone(leader):
            return "confirmed"
        self.result.suspects = self._spread.suspects()
        return "unproven"

    def _take_turn_to_test(self) -> bool:
        """Return whether a test may start now. If so, the next one will have to wait."""
        if len(self._samples) < self._next_test_at:
            return False
        self._next_test_at = len(self._samples) + _SAMPLES_BETWEEN_TESTS
        return True

    def _is_worth_confirming(self, leader: Explanation) -> bool:
        """Return whether the leading explanation is not yet confirmed, and has enough votes."""
        if not leader.causes or set(leader.causes) == set(self.result.causes):
            return False
        cost = cost_estimates.samples_to_confirm(self._samples, leader)
        is_last_chance = self._samples_left() < _LAST_CHANCE_CONFIRMATIONS * cost
        needed = _AGREEMENT_AT_LAST_CHANCE if is_last_chance else _AGREEMENT_TO_CONFIRM
        return self._beliefs.share(leader) >= needed

    def _try_to_confirm(self, explanation: Explanation) -> None:
        """Bet on all that an explanation predicts. If that is won, it becomes the result."""
        fixes = fixes_for(explanation.causes)
        if len(fixes) > MOST_FIXES:
            return

        def has_lost_support() -> bool:
            self._learn()
            return self._beliefs.share(explanation) < _AGREEMENT_TO_GO_ON

        claims = claims_of_explanation(explanation, self._everything, self._samples.sizes)
        attempt = self._tester.test_answer(
            stages_weakest_first(claims, self._beliefs.votes),
            high=self._samples.count_where(explanation.has_cause).guess,
            low=self._samples.count_where(explanation.has_no_cause).guess,
            has_lost_support=has_lost_support,
        )
        self._next_test_at = len(self._samples) + _SAMPLES_AFTER_ATTEMPT
        if not attempt.all_won:
            self._fix_candidates.note_failed_attempt(attempt, fixes)
            return
        self.result = SearchResult(
            "confirmed",
            causes=list(explanation.causes),
            fixes=fixes,
            required=explanation.required,
            suspects=union(fixes),
            evidence=attempt.evidence,
        )
        self._look_for_suppressor(explanation)
        self._look_for_weaker_cause(explanation)

    def _look_for_suppressor(self, confirmed: Explanation) -> None:
        """Add to the result a unit without which the request fails more, if one can be shown."""
        suppressor = follow_up_tests.find_suppressor(
            self._samples, self._tester, confirmed, self._samples_left()
        )
        if suppressor is not None:
            unit, evidence = suppressor
            self.result.suppressors = frozenset({unit})
            # Both tests sampled the full request. The confirmation's samples of it are kept.
            self.result.evidence = evidence | self.result.evidence

    def _look_for_weaker_cause(self, confirmed: Explanation) -> None:
        """If the fixed request still fails, mark the result partial and let the search go on.

        It may go on for as long again as it has taken, or until it would count as stalled if that
        is longer, but not for more than half of the samples that are left.
        """
        if not follow_up_tests.still_fails_when_fixed(
            self._samples, confirmed, self._samples_left()
        ):
            return
        self.result.partial = True
        more_samples = min(max(len(self._samples), STALLED_SAMPLES), self._samples_left() // 2)
        self._seek_weaker_cause_until = len(self._samples) + more_samples
        self._beliefs.set_aside(confirmed.causes)

    def _length_and_drift_odds(self) -> LengthAndDriftOdds:
        """Return the odds that length or drift, and not any unit, explains the samples."""
        best_explanation = self._beliefs.best_log_likelihood()
        return length_and_drift.weigh_length_and_drift(self._samples, best_explanation)

    def _try_to_show_drift(self) -> bool:
        """Return whether a test may start now, and shows that the upstream has moved."""
        return self._take_turn_to_test() and length_and_drift.first_subsets_now_differ(
            self._samples
        )

    def _try_to_show_length(self) -> bool:
        """Return whether fresh samples show that length, and no unit, drives the failure.

        A short subset also fails less when there is a real cause, which it seldom keeps. So this
        waits until the search has stalled, and length must still lead after the test's samples.
        """
        if len(self._samples) < STALLED_SAMPLES or not self._take_turn_to_test():
            return False
        evidence = length_effect.show_that_any_text_will_do(self._samples, self._tester)
        self._learn()
        if evidence is None or self._length_and_drift_odds().length <= _DECISIVE_LOG_ODDS:
            return False
        self.result.evidence = evidence
        return True

    def _try_fixes_alone(self, leader: Explanation) -> bool:
        """Test any fix that is due for a test without a cause, and return whether one held."""
        hinted_fix = self._fix_candidates.take_hinted_fix(self._samples_left())
        if hinted_fix is not None:
            return self._try_to_confirm_fix(hinted_fix, spared=leader.units)
        if self._fix_candidates.screen_is_due():
            for fix in self._fix_candidates.screen_single_units():
                if self._try_to_confirm_fix(fix, spared=NO_UNITS):
                    return True
        return False

    def _try_to_confirm_fix(self, fix: Subset, spared: Subset) -> bool:
        """Bet on a fix that has no cause, and return whether it won and so became the result.

        Its placebo never removes the `spared` units, which are suspected of mattering too.
        """
        self.result.suspects = fix
        attempt = self._tester.test_answer(
            [claims_of_fix(fix, self._everything, spared)],
            high=self._baseline.count.guess,
            low=self._samples.count_of(self._everything - fix).guess,
        )
        if attempt.all_won:
            self.result = SearchResult(
                "confirmed", fixes=[fix], suspects=fix, evidence=attempt.evidence
            )
        return attempt.all_won

    def _try_to_rule_out_a_cause(self) -> bool:
        """Return whether a strong cause would have shown by now, and no lead is left to follow.

        If all that is lacking is samples of the floor and the full request, it takes some.
        """
        if self._samples.count_all().fails < _FAILURES_TO_RULE_OUT_A_CAUSE:
            return False
        if self._fix_candidates.has_hints:
            return False
        self._learn()
        flat = length_and_drift.flat_log_likelihood(self._samples.count_all())
        if flat < self._beliefs.best_log_likelihood():
            return False
        lowest_floor_rate, _ = interval(self._samples.count_nearly_empty())
        _, highest_full_rate = interval(self._samples.count_nearly_full())
        if lowest_floor_rate < highest_full_rate / _LARGEST_FLAT_RATIO:
            self._samples.take([NO_UNITS, self._everything] * _BATCH)
            return False
        return not self._fix_candidates.screen_is_pending()
