"""A model in which every unit adds something to the log odds of a failure, fitted to all samples.

It is a Bayesian logistic regression. A subset's log odds are the sum of:

- a constant;
- a *length* term, from its share of the text and its share of the units;
- the *excess* of each unit that it keeps: what the unit adds beyond other text of its length;
- an offset of its own, since a real model's rate is never quite a sum. That matters only for a
  subset that is sampled many times, which would otherwise bend every other weight to fit it.

Each weight has a normal prior around 0. The excesses' prior has an unknown width, so the model is
fitted at several widths, and the likeliest gives the estimates. A width of 0 leaves length alone,
so comparing it with the others weighs "some units matter more" against "any text will do".

Each posterior is taken to be normal around its peak (Laplace's approximation). The model only
proposes and estimates. Any fix that comes from it is tested on fresh samples.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, log_expit, logsumexp

from ctxtap.stats.cause_search.particles import Array, presence_matrix
from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.subsets import Subset

# A fit's time grows with the cube of the units. With more than this it would hold up every batch.
MOST_UNITS_TO_FIT = 500

# The priors' standard deviations, in log odds. For the constant and the two length weights, this
# allows any rate from about 1% to 99%, and any rise between them.
_COMMON_WIDTH = 2.5
_COMMON_WEIGHTS = 3
# A judgement: an edit that should not matter moves a rate of a half by about 7 points.
_OFFSET_WIDTH = 0.3
# An offset of that width is small beside the noise of fewer samples than this.
_FEWEST_SAMPLES_FOR_OFFSET = 8
# The widths tried for the sum of all the excesses, so that they suit any number of units. They run
# from about the least that a thousand samples could show, to that of a few strong causes.
_TOTAL_EXCESS_WIDTHS = (0.8, 1.3, 2.0, 3.2, 5.0)

# Newton's method stops when a step would gain less log likelihood than this. It takes about five.
_NEGLIGIBLE_GAIN = 1e-3
_MOST_NEWTON_STEPS = 50


@dataclass(frozen=True)
class _Fit:
    """The posterior of the weights, at one width of the excesses' prior."""

    weights: Array
    covariance: Array
    log_likelihood: float
    """The log marginal likelihood."""


class AdditiveModel:
    """The regression, fitted to the samples that had been taken when it was made."""

    def __init__(self, samples: SampleSource) -> None:
        self._everything = samples.everything
        self._units = len(samples.everything)
        self._text_shares = np.array(samples.sizes) / (sum(samples.sizes) or 1)
        totals = Counter(kept for kept, _ in samples.taken)
        fails = Counter(kept for kept, failed in samples.taken if failed)
        self._with_offset = [kept for kept in totals if totals[kept] >= _FEWEST_SAMPLES_FOR_OFFSET]
        self._table = self._features(list(totals))
        self._totals = np.array(list(totals.values()))
        self._fails = np.array([fails[kept] for kept in totals])

        length_alone = self._fit(0, start=np.zeros(self._table.shape[1]))
        fits = [length_alone]
        for width in _TOTAL_EXCESS_WIDTHS:
            fits.append(self._fit(width, start=fits[-1].weights))
        self._best = max(fits[1:], key=lambda fit: fit.log_likelihood)
        by_width = [fit.log_likelihood for fit in fits[1:]]
        self.log_likelihood = float(logsumexp(by_width) - math.log(len(by_width)))
        """The log marginal likelihood, to compare with that of any other hypothesis."""
        self.log_odds_against_length = self.log_likelihood - length_alone.log_likelihood
        """The log odds that some units add more than other text of their length."""

    def units_by_excess(self) -> list[int]:
        """Return the units, starting with the one that adds most beyond its length."""
        excesses = self._best.weights[_COMMON_WEIGHTS : _COMMON_WEIGHTS + self._units]
        return [int(unit) for unit in np.argsort(-excesses, kind="stable")]

    def shifts(self) -> tuple[Array, Array]:
        """Return what each unit adds to the log odds in all, and the standard errors of that."""
        full = self._features([self._everything], with_offsets=False)
        removals = [self._everything - {unit} for unit in range(self._units)]
        differences = full - self._features(removals, with_offsets=False)
        variances = ((differences @ self._best.covariance) * differences).sum(1)
        return differences @ self._best.weights, np.sqrt(variances)

    def rates(self, subsets: Sequence[Subset]) -> Array:
        """Return the estimated failure rate of each subset."""
        return np.asarray(expit(self._features(subsets) @ self._best.weights))

    def most_informative(self, candidates: Sequence[Subset], count: int) -> list[Subset]:
        """Return the candidates whose samples would narrow the weights most.

        A sample teaches most when its log odds are unsure and its rate is near a half. Each choice
        is counted as taken before the next is made, which keeps the batch varied.
        """
        table = self._features(candidates)
        rates = expit(table @ self._best.weights)
        information = rates * (1 - rates)
        covariance = table @ self._best.covariance @ table.T
        chosen = []
        for _ in range(count):
            best = int(np.argmax(information * covariance.diagonal()))
            chosen.append(candidates[best])
            shared = covariance[best].copy()
            covariance -= np.outer(shared, shared) / (1 / information[best] + shared[best])
        return chosen

    def _features(self, subsets: Sequence[Subset], with_offsets: bool = True) -> Array:
        """Return a row for each subset, and a column for each weight in the module's order."""
        present = presence_matrix(subsets, self._units)[: self._units].T.astype(float)
        share_of_units = present.mean(1)
        share_of_text = present @ self._text_shares
        # Centred, so that the constant is the log odds of half of the request.
        common = [np.ones(len(subsets)), share_of_text - 0.5, share_of_units - 0.5]
        # Centred too, so that the excesses cannot stand in for length by all rising together.
        excesses = present - share_of_units[:, None]
        offsets = np.zeros((len(subsets), len(self._with_offset)))
        if with_offsets:
            for column, with_offset in enumerate(self._with_offset):
                offsets[:, column] = [kept == with_offset for kept in subsets]
        return np.column_stack([*common, excesses, offsets])

    def _fit(self, total_excess_width: float, start: Array) -> _Fit:
        """Return the posterior at one width, searching for its peak from the weights `start`."""
        widths = np.concatenate(
            [
                np.full(_COMMON_WEIGHTS, _COMMON_WIDTH),
                np.full(self._units, total_excess_width / math.sqrt(self._units)),
                np.full(len(self._with_offset), _OFFSET_WIDTH),
            ]
        )
        # In units of its own width every weight has the same prior, even if that width is 0.
        scaled_start = np.divide(start, widths, out=np.zeros_like(start), where=widths > 0)
        fit = _fit_logistic(self._table * widths, self._fails, self._totals, scaled_start)
        covariance = fit.covariance * np.outer(widths, widths)
        return _Fit(fit.weights * widths, covariance, fit.log_likelihood)


def _fit_logistic(table: Array, fails: Array, totals: Array, start: Array) -> _Fit:
    """Fit a logistic regression whose weights have standard normal priors, by Newton's method."""

    def log_posterior(weights: Array) -> float:
        log_odds = table @ weights
        log_likelihood = fails @ log_expit(log_odds) + (totals - fails) @ log_expit(-log_odds)
        return float(log_likelihood - weights @ weights / 2)

    identity = np.eye(table.shape[1])
    weights = start
    for _ in range(_MOST_NEWTON_STEPS):
        rates = expit(table @ weights)
        slope = table.T @ (fails - totals * rates) - weights
        curvature = cho_factor(identity + (table.T * (totals * rates * (1 - rates))) @ table)
        step = cho_solve(curvature, slope)
        if slope @ step / 2 < _NEGLIGIBLE_GAIN:
            break
        # Far from the peak a whole step can overshoot it.
        while log_posterior(weights + step) < log_posterior(weights):
            step /= 2
        weights = weights + step
    half_log_determinant = float(np.log(curvature[0].diagonal()).sum())
    covariance = cho_solve(curvature, identity)
    return _Fit(weights, covariance, log_posterior(weights) - half_log_determinant)
