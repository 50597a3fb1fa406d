"""Spread effects: several units each add a little, so no small set is the cause.

No explanation fits such a failure, and it looks like a length effect, because a long subset keeps
more of those units. So once a search has stalled, the additive model (`additive_model.py`) is
weighed too. While it leads, it chooses the samples, and then proposes the smallest removal that
should cure. That fix is confirmed like any fix without a cause, on fresh samples and with the run's
risk. Each unit's own effect is only estimated, as it would take hundreds of samples to test one.

The limits here are judgements. They decide the cost, and how well the units are named, but not how
often a false fix is confirmed.
"""

import numpy as np
from scipy.special import expit, logit

from ctxtap.stats.cause_search.additive_model import AdditiveModel
from ctxtap.stats.cause_search.claims import claims_of_fix
from ctxtap.stats.cause_search.confirmation import ClaimTester
from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.subsets import NO_UNITS, SearchResult, Subset, size_of

# To take the lead, the additive model needs these log odds against any short explanation. At about
# 400 to 1, a cause that is merely slow to find seldom loses its search.
_LEAD_OVER_EXPLANATIONS = 6.0
# It also needs these against length alone, about 50 to 1. It keeps the lead while both are above 0.
_LEAD_OVER_LENGTH = 4.0

# A batch is chosen from this many random subsets for each of its samples...
_CANDIDATES_PER_SAMPLE = 6
# ...which keep a share of the units in this range. Near a half, a sample tells most about every
# unit. Fuller ones fail more, and are more like the request that the answer is about.
_KEPT_SHARES = (0.45, 0.8)

# A fix should leave this share of the failures. It is under a half, so that most fixes still halve
# the rate when the estimate is a little off.
_SHARE_LEFT_BY_FIX = 0.4
# Where no removal does that, one is still offered if it should lower the rate by this much. That is
# twice the least gain that is worth an edit, since the best of many estimates tends to flatter.
_LEAST_GAIN_WITHOUT_CURE = 0.2
# A unit is named as contributing when its shift is above 0 with a chance of 95%.
_CLEAR_STANDARD_ERRORS = 1.645
# It may join a fix from a chance of 84%, because the fix is then tested as a whole.
_LIKELY_STANDARD_ERRORS = 1.0
# Either way its shift must be this share of the largest. Beside a strong unit, it would be noise.
_LEAST_SHARE_OF_LARGEST_SHIFT = 0.3

# The first attempt waits for this many of the model's own samples. The stalled search chose its
# samples to tell explanations apart, and they say little about each unit.
_SAMPLES_BEFORE_FIRST_ATTEMPT = 200
# It waits up to this many more for every unit of the fix to be clear. A retry waits as long.
_SAMPLES_TO_REFINE = 120
# No attempt waits once fewer samples than this are left, which is about twice what one takes.
_LAST_SAMPLES = 130
# Each attempt has less risk to stake than the last, so a fourth would need very many samples.
_MOST_ATTEMPTS = 3


class SpreadSearch:
    """The part of a noisy search that follows a spread effect. Each round starts with `weigh`."""

    def __init__(
        self, samples: SampleSource, tester: ClaimTester, rng: np.random.Generator
    ) -> None:
        self._samples = samples
        self._tester = tester
        self._rng = rng
        self._leading_model: AdditiveModel | None = None
        self._attempts = 0
        self._samples_chosen = 0
        # These two are times, measured in samples chosen.
        self._earliest_attempt_at = _SAMPLES_BEFORE_FIRST_ATTEMPT
        self._latest_attempt_at = _SAMPLES_BEFORE_FIRST_ATTEMPT + _SAMPLES_TO_REFINE

    @property
    def leads(self) -> bool:
        """Whether a spread effect was the best account of the samples at the last `weigh`."""
        return self._leading_model is not None

    @property
    def has_given_up(self) -> bool:
        return self._attempts >= _MOST_ATTEMPTS

    def weigh(self, best_rival: float) -> None:
        """Fit the model to all the samples, and decide whether it leads.

        `best_rival` is the log marginal likelihood of the best account other than length.
        """
        model = AdditiveModel(self._samples)
        over_rival = model.log_likelihood - best_rival
        over_length = model.log_odds_against_length
        if self.leads:
            leads = over_rival > 0 and over_length > 0
        else:
            leads = over_rival > _LEAD_OVER_EXPLANATIONS and over_length > _LEAD_OVER_LENGTH
        self._leading_model = model if leads else None

    def next_subsets(self, count: int) -> list[Subset]:
        """Return the subsets that the model would learn most from."""
        candidates = []
        for share in self._rng.uniform(*_KEPT_SHARES, count * _CANDIDATES_PER_SAMPLE):
            is_kept = self._rng.random(len(self._samples.everything)) < share
            candidates.append(frozenset(np.flatnonzero(is_kept).tolist()))
        self._samples_chosen += count
        return self._model.most_informative(candidates, count)

    def suspects(self) -> Subset:
        """Return the units that clearly add to the failure rate."""
        return frozenset(_contributors(self._model, _CLEAR_STANDARD_ERRORS))

    def try_to_confirm(self, samples_left: int) -> SearchResult | None:
        """Bet on the smallest removal that should cure, if it is time to, and return a win."""
        fix = self._smallest_cure()
        if not self._is_time_to_attempt(fix, samples_left):
            return None
        self._attempts += 1
        self._earliest_attempt_at = self._samples_chosen + _SAMPLES_TO_REFINE
        self._latest_attempt_at = self._earliest_attempt_at
        if not fix:
            return None

        everything = self._samples.everything
        spared = self.suspects()
        if not self._has_as_much_as(fix, pool=everything - fix - spared):
            spared = NO_UNITS
        high, low = self._model.rates([everything, everything - fix]).tolist()
        attempt = self._tester.test_answer([claims_of_fix(fix, everything, spared)], high, low)
        if not attempt.all_won:
            return None
        effects = self._estimate_effects(fix)
        return SearchResult(
            "confirmed",
            fixes=[fix],
            suspects=frozenset(effects),
            # One unit that does it all is a plain fix.
            effects=effects if len(effects) > 1 else {},
            evidence=attempt.evidence,
        )

    @property
    def _model(self) -> AdditiveModel:
        assert self._leading_model is not None, "only a spread effect that leads is followed"
        return self._leading_model

    def _is_time_to_attempt(self, fix: Subset, samples_left: int) -> bool:
        """Return whether to stop refining the estimates, and test this fix."""
        if samples_left < _LAST_SAMPLES or self._samples_chosen >= self._latest_attempt_at:
            return True
        is_clear = bool(fix) and fix <= self.suspects()
        return is_clear and self._samples_chosen >= self._earliest_attempt_at

    def _smallest_cure(self) -> Subset:
        """Return the fewest likely contributors whose removal should cure.

        If they cannot, return all of them, or none if that would gain too little. It always leaves
        as much other text as it takes, or no placebo could tell it from a length effect.
        """
        everything = self._samples.everything
        [full_rate] = self._model.rates([everything])
        fixed_rate = full_rate
        fix = NO_UNITS
        for unit in _contributors(self._model, _LIKELY_STANDARD_ERRORS):
            larger_fix = fix | {unit}
            if not self._has_as_much_as(larger_fix, pool=everything - larger_fix):
                continue
            fix = larger_fix
            [fixed_rate] = self._model.rates([everything - fix])
            if fixed_rate <= _SHARE_LEFT_BY_FIX * full_rate:
                return fix
        return fix if full_rate - fixed_rate >= _LEAST_GAIN_WITHOUT_CURE else NO_UNITS

    def _has_as_much_as(self, fix: Subset, pool: Subset) -> bool:
        """Return whether a placebo could take as many units from the pool, and as much text."""
        sizes = self._samples.sizes
        return len(pool) >= len(fix) and size_of(pool, sizes) >= size_of(fix, sizes)

    def _estimate_effects(self, fix: Subset) -> dict[int, float]:
        """Return the fall in the failure rate without each contributing unit, largest first."""
        model = AdditiveModel(self._samples)
        shifts, _ = model.shifts()
        [full_rate] = model.rates([self._samples.everything])
        falls = np.maximum(full_rate - expit(logit(full_rate) - shifts), 0)
        units = fix.union(_contributors(model, _CLEAR_STANDARD_ERRORS))
        return {unit: float(falls[unit]) for unit in sorted(units, key=lambda unit: -falls[unit])}


def _contributors(model: AdditiveModel, standard_errors: float) -> list[int]:
    """Return the units whose shift is so many standard errors above 0, largest first."""
    shifts, errors = model.shifts()
    is_sure = shifts > standard_errors * errors
    is_large = shifts >= _LEAST_SHARE_OF_LARGEST_SHIFT * shifts.max()
    units: list[int] = np.flatnonzero(is_sure & is_large).tolist()
    return sorted(units, key=lambda unit: -shifts[unit])
