"""Hypotheses that blame no unit: the rate is flat, grows with length, or drifts.

A search that only weighs units against each other will find one to blame even when none is at
fault. If long requests fail more, every unit looks a little guilty. If the upstream gets better
during the run, so do the units that the search happened to remove late. So three more hypotheses
are weighed against the best explanation, each by its *marginal likelihood*: the chance that it
gives to the samples, averaged over its unknown rates. Averaging makes a flexible hypothesis pay for
its freedom, so the hypotheses can be compared directly.

The odds only hold back a confirmation, or prompt a test. To end the search with "length" or
"drifted" takes a test on fresh samples: that of `length_effect.py`, or the one for drift below.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, logsumexp

from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.subsets import size_of
from ctxtap.stats.fails_less import p_rates_differ
from ctxtap.stats.rates import Count

# The rates that a rising curve may start and end at. They are closer together near 0, where a
# small difference is a large ratio.
_END_RATES = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.99])
# Positions from 0 to 1 are put in bins of 5%, so that the cost does not grow with the samples.
_BINS = 20
# Keeps a position on the edge of a bin from being rounded down into the bin before.
_ROUNDING_SLACK = 1e-9
# The smooth shapes, as powers of the position: a rise that comes early, evenly, late or very late.
_POWERS = (0.5, 1, 2, 4)
# With fewer units than this, "more text" cannot be told from "these units".
_FEWEST_UNITS_FOR_LENGTH = 4

# How many of the run's first samples are taken again, to test for drift. A judgement: enough to
# show a large change, and a small one does not mislead the search much.
_START_SAMPLES = 32
# Strict, because the old samples are among those that prompted the test, and it may be repeated.
_START_DIFFERS_P = 0.002


@dataclass(frozen=True)
class LengthAndDriftOdds:
    """The log odds of each hypothesis against the best of all the others. Above 0, it leads."""

    length: float
    drift: float

    @property
    def neither_leads(self) -> bool:
        return self.length < 0 and self.drift < 0


def weigh_length_and_drift(samples: SampleSource, best_explanation: float) -> LengthAndDriftOdds:
    """Return the odds on length and on drift.

    `best_explanation` is the log marginal likelihood of the hypothesis that blames some units.
    """
    failed = [failed for _, failed in samples.taken]

    length = -math.inf
    if len(samples.everything) >= _FEWEST_UNITS_FOR_LENGTH:
        full_size = sum(samples.sizes) or 1
        share_of_text = [size_of(kept, samples.sizes) / full_size for kept, _ in samples.taken]
        length = rising_log_likelihood(np.array(share_of_text), failed)

    share_of_time = np.linspace(0, 1, len(failed))
    getting_worse = rising_log_likelihood(share_of_time, failed)
    getting_better = rising_log_likelihood(1 - share_of_time, failed)
    drift = max(getting_worse, getting_better)

    units_or_flat = max(best_explanation, flat_log_likelihood(samples.count_all()))
    return LengthAndDriftOdds(
        length=length - max(units_or_flat, drift), drift=drift - max(units_or_flat, length)
    )


def flat_log_likelihood(count: Count) -> float:
    """Return the log marginal likelihood of one unknown rate for all samples (Jeffreys' prior)."""
    return float(betaln(count.fails + 0.5, count.passes + 0.5) - betaln(0.5, 0.5))


def rising_log_likelihood(positions: NDArray[np.floating], failed: Sequence[bool]) -> float:
    """Return the log marginal likelihood of a rate that rises with a sample's position.

    A position is a share, from 0 to 1, of the text or of the run. The marginal likelihood is the
    mean of the likelihoods of all the rising curves.
    """
    bins = np.floor(positions * _BINS + _ROUNDING_SLACK).astype(int)
    totals = np.bincount(bins, minlength=_BINS + 1)
    fails = np.bincount(bins, weights=failed, minlength=_BINS + 1)
    # [pair of end rates, shape, bin] @ [bin] gives one log likelihood for each curve.
    by_curve = _LOG_FAIL_CHANCE @ fails + _LOG_PASS_CHANCE @ (totals - fails)
    log_of_mean = logsumexp(by_curve) - np.log(by_curve.size)
    return float(log_of_mean)


def _rising_curves() -> NDArray[np.float64]:
    """Return the failure rate of every curve, indexed by its pair of end rates, shape and bin.

    A shape rises from 0 to 1, smoothly or in one step. The last bin holds the position 1 alone.
    """
    middles = np.minimum((np.arange(_BINS + 1) + 0.5) / _BINS, 1)
    steps = [middles >= middle for middle in middles[1:]]
    smooth = [middles**power for power in _POWERS]
    # The smooth shapes are repeated, so that together they weigh as much as the steps do.
    shapes = np.array(smooth * (len(steps) // len(smooth)) + steps)
    lower, higher = np.triu_indices(len(_END_RATES), 1)
    start = _END_RATES[lower][:, None, None]
    end = _END_RATES[higher][:, None, None]
    return np.asarray(start + (end - start) * shapes)


_LOG_FAIL_CHANCE = np.log(_rising_curves())
_LOG_PASS_CHANCE = np.log1p(-_rising_curves())


def first_subsets_now_differ(samples: SampleSource) -> bool:
    """Sample the run's first subsets again, and return whether they now fail at another rate.

    The search samples other subsets as it learns, which moves the rate of its samples by itself.
    Only the same subsets over again can show that the upstream has moved.
    """
    start = samples.taken[:_START_SAMPLES]
    verdicts = samples.take([kept for kept, _ in start])
    then = Count.of([failed for _, failed in start])
    now = Count.of([failed is not False for failed in verdicts])
    return p_rates_differ(then, now) < _START_DIFFERS_P
