"""The posterior over explanations of a noisy failure.

An explanation is a few causes of up to three units each, and up to two required units. It sorts the
samples into three classes (`explanation.py`), and is likely if that separates the failures from the
passes (`class_likelihood.py`). So every sample informs every explanation, whatever subset it kept.

There are too many explanations to list, so a population of them (`particles.py`) follows the
posterior, by sequential Monte Carlo. Each batch of samples brings two steps:

1. *Resample*: copy each particle in proportion to how well it predicted the batch.
2. *Move*: copies are all alike, so draw each place of each particle again, from the posterior given
   the particle's other places. This is a Gibbs move, which leaves the posterior as it is. One
   matrix product weighs every unit for the place, so the cost is linear in the number of units.

The posterior only proposes. An error in it costs calls, as its answer is tested on fresh samples.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from ctxtap.stats.cause_search.class_likelihood import (
    ClassLikelihood,
    expected_rate,
    expected_rate_without_required,
)
from ctxtap.stats.cause_search.explanation import Explanation
from ctxtap.stats.cause_search.informative_subsets import ByClass, most_informative_subsets
from ctxtap.stats.cause_search.particles import (
    PARTICLES,
    PLACES,
    REQUIRED_GROUP,
    Array,
    CountArrays,
    Particles,
    presence_matrix,
)
from ctxtap.stats.cause_search.subsets import Subset

# How often each place is drawn again after a batch. A judgement, which trades mixing for CPU time.
_SWEEPS = 2

# The prior chance that a group holds 0, 1, 2 or 3 units. These are judgements: most failures have
# one cause, of one or two units, and each further cause is less likely.
_SIZE_PRIORS = (
    (0.6, 0.3, 0.1, 0),  # The required units.
    (0.1, 0.45, 0.35, 0.1),  # The first cause.
    (0.8, 0.1, 0.08, 0.02),  # The second cause.
    (0.92, 0.05, 0.025, 0.005),  # Each later cause.
)
# The favoured units' share of the prior for a place in a cause. The others keep half, so a wrong
# hint costs at most one bit for each unit of the cause.
_FAVOURED_SHARE = 0.5


class Posterior:
    """What the samples observed so far say about the explanation of a failure."""

    def __init__(self, units: int, rng: np.random.Generator, favoured: Subset) -> None:
        self._units = units
        self._log_favour = _log_favour(units, favoured)
        self._rng = rng
        self._particles = Particles(units)
        self._set_samples(presence_matrix([], units), np.zeros(0, bool))
        self._move()  # With no samples, this draws the particles from the prior.

    def observe(self, subsets: Sequence[Subset], failed: Sequence[bool]) -> None:
        """Update the posterior with one new sample of each subset."""
        before = self._log_likelihoods()
        self._set_samples(
            np.hstack([self._present, presence_matrix(subsets, self._units)]),
            np.concatenate([self._failed, failed]),
        )
        self._resample(log_weights=self._log_likelihoods() - before)
        self._particles.make_room_if_crowded()
        self._move()

    def votes(self) -> Counter[Explanation]:
        """Return the particles behind each explanation. Their share is its posterior chance."""
        return self._particles.votes()

    def best_log_likelihood(self) -> float:
        """Return the log of the best particle's marginal likelihood times its prior.

        The hypothesis "some units are to blame" sums that over all explanations, so this is a lower
        bound on its marginal likelihood, and errs against blaming a unit.
        """
        sizes = self._particles.group_sizes()
        log_prior = sum(
            _log_prior_of_set(self._units, group)[sizes[:, group]]
            for group in range(sizes.shape[1])
        )
        units_in_causes = self._particles.slots[:, self._particles.cause_groups]
        log_favour = self._log_favour[units_in_causes].sum(axis=(1, 2))
        return float((self._log_likelihoods() + log_prior + log_favour).max())

    def most_informative_subsets(self, count: int) -> list[Subset]:
        """Return subsets to sample next: those whose outcome the particles most disagree about."""
        lacks_required, has_cause = self._particles.class_masks(self._present)
        rates = ByClass(
            has_no_cause=expected_rate(self._count(~lacks_required & ~has_cause)),
            has_cause=expected_rate(self._count(has_cause)),
            lacks_required=expected_rate_without_required(self._count(lacks_required)),
        )
        return most_informative_subsets(self._particles, rates, count, self._rng)

    def _set_samples(self, present: Array, failed: Array) -> None:
        """Keep the samples, with the tables that depend only on them."""
        self._present = present
        self._failed = failed
        self._likelihood = ClassLikelihood(int(np.count_nonzero(failed)), len(failed))
        # A row for each sample. A column for "failed and kept it" for each unit, and then one for
        # "kept it". Floats, because numpy multiplies matrices of them far faster than of integers.
        self._counting_table = np.vstack([present & failed, present]).T.astype(np.float32)

    def _count(self, mask: Array) -> CountArrays:
        """Count the samples in a mask, for each particle."""
        fails = np.count_nonzero(mask & self._failed, axis=1)
        return CountArrays(fails, np.count_nonzero(mask, axis=1))

    def _count_by_unit(self, mask: Array) -> CountArrays:
        """Count the samples in a mask that keep a unit, for each particle and each unit."""
        counts = (mask.astype(np.float32) @ self._counting_table).astype(np.intp)
        columns = self._units + 1
        return CountArrays(counts[:, :columns], counts[:, columns:])

    def _log_likelihoods(self) -> Array:
        """Return each particle's log marginal likelihood for all the samples."""
        lacks_required, has_cause = self._particles.class_masks(self._present)
        return self._likelihood.log_likelihood(self._count(lacks_required), self._count(has_cause))

    def _resample(self, log_weights: Array) -> None:
        """Replace the particles by copies of them, made in proportion to their weights.

        This is systematic resampling: evenly spaced points, with one random offset, are laid along
        the running total of the weights. It adds less noise than independent draws would.
        """
        running_total = np.cumsum(np.exp(log_weights - log_weights.max()))
        points = (np.arange(PARTICLES) + self._rng.random()) * running_total[-1] / PARTICLES
        # Rounding can put the last point just past the end.
        chosen = np.minimum(np.searchsorted(running_total, points), PARTICLES - 1)
        self._particles.slots = self._particles.slots[chosen]

    def _move(self) -> None:
        """Draw every place of every particle again: the causes, and then the required units."""
        particles = self._particles
        for _ in range(_SWEEPS):
            for group in (*particles.cause_groups, REQUIRED_GROUP):
                other_cause = particles.some_cause_is_present(self._present, except_group=group)
                for place in range(PLACES):
                    self._redraw(group, place, other_cause)

    def _redraw(self, group: int, place: int, other_cause: Array) -> None:
        """Empty one place of every particle, and fill it with a draw from the posterior.

        `other_cause` is the mask of the samples that keep a whole cause other than this group.
        """
        particles = self._particles
        particles.slots[:, group, place] = particles.empty
        sizes = np.count_nonzero(particles.slots[:, group] < particles.empty, axis=1)
        if group == REQUIRED_GROUP:
            log_likelihoods = self._likelihoods_with_required_unit(other_cause)
        else:
            log_likelihoods = self._likelihoods_with_cause_unit(group, sizes, other_cause)

        log_prior = _log_prior_of_layout(self._units, group)
        log_weights = log_likelihoods + log_prior[sizes + 1][:, None]
        if group != REQUIRED_GROUP:
            log_weights += self._log_favour
        np.put_along_axis(log_weights, self._units_barred_from(group), -np.inf, axis=1)
        log_weights[:, particles.empty] = log_likelihoods[:, particles.empty] + log_prior[sizes]
        particles.slots[:, group, place] = _draw_from_each_row(log_weights, self._rng)

    def _likelihoods_with_required_unit(self, some_cause: Array) -> Array:
        """Return the log likelihood, by particle and unit, if the unit joined the required ones."""
        has_the_others = self._particles.group_is_present(self._present, REQUIRED_GROUP)
        lacks_required = self._likelihood.rest(self._count_by_unit(has_the_others))
        has_cause = self._count_by_unit(has_the_others & some_cause)
        return self._likelihood.log_likelihood(lacks_required, has_cause)

    def _likelihoods_with_cause_unit(self, group: int, sizes: Array, other_cause: Array) -> Array:
        """Return the log likelihood, by particle and unit, if the unit joined the cause in `group`.

        `sizes` is how many units that cause has without it.
        """
        particles = self._particles
        has_required = particles.group_is_present(self._present, REQUIRED_GROUP)
        has_rest_of_cause = particles.group_is_present(self._present, group)
        lacks_required = self._count(~has_required)
        with_other_cause = self._count(has_required & other_cause)
        with_only_this_cause = self._count_by_unit(has_required & has_rest_of_cause & ~other_cause)
        # A group that stays empty is present in every sample, but it is not a cause.
        with_only_this_cause.fails[sizes == 0, particles.empty] = 0
        with_only_this_cause.samples[sizes == 0, particles.empty] = 0
        return self._likelihood.log_likelihood(
            lacks_required=CountArrays(
                lacks_required.fails[:, None], lacks_required.samples[:, None]
            ),
            has_cause=CountArrays(
                with_other_cause.fails[:, None] + with_only_this_cause.fails,
                with_other_cause.samples[:, None] + with_only_this_cause.samples,
            ),
        )

    def _units_barred_from(self, group: int) -> Array:
        """Return, for each particle, the units that may not join a group.

        No unit is in one group twice, or is both required and in a cause. Causes may share units.
        """
        slots = self._particles.slots
        barred = slots if group == REQUIRED_GROUP else slots[:, [REQUIRED_GROUP, group]]
        return barred.reshape(PARTICLES, -1)


def _log_favour(units: int, favoured: Subset) -> Array:
    """Return the log of each unit's prior chance of a place in a cause, over its plain share.

    The last entry, for an empty place, is 0.
    """
    log_favour = np.zeros(units + 1)
    if not favoured or len(favoured) >= _FAVOURED_SHARE * units:
        return log_favour
    plain_share = len(favoured) / units
    log_favour[:units] = math.log((1 - _FAVOURED_SHARE) / (1 - plain_share))
    log_favour[sorted(favoured)] = math.log(_FAVOURED_SHARE / plain_share)
    return log_favour


def _draw_from_each_row(log_weights: Array, rng: np.random.Generator) -> Array:
    """Return one column for each row, drawn in proportion to the row's weights."""
    running_total = np.exp(log_weights - log_weights.max(1, keepdims=True)).cumsum(1)
    point = rng.random((len(log_weights), 1)) * running_total[:, -1:]
    return np.asarray((running_total < point).sum(1))


@cache
def _log_prior_of_set(units: int, group: int) -> Array:
    """Return, by size, the log prior chance that a group is one given set of units."""
    sets = [math.comb(units, size) for size in range(PLACES + 1)]
    return _log_prior_shared_among(sets, group)


@cache
def _log_prior_of_layout(units: int, group: int) -> Array:
    """Return, by size, the log prior chance that a group has given units in given places."""
    layouts = [math.comb(units, size) * math.perm(PLACES, size) for size in range(PLACES + 1)]
    return _log_prior_shared_among(layouts, group)


def _log_prior_shared_among(ways_by_size: Sequence[int], group: int) -> Array:
    """Return the log of each size's prior chance, shared among the ways to have that size."""
    chances = _SIZE_PRIORS[min(group, len(_SIZE_PRIORS) - 1)]
    log_prior = np.full(PLACES + 1, -np.inf)
    for size, (chance, ways) in enumerate(zip(chances, ways_by_size, strict=True)):
        if chance and ways:
            log_prior[size] = math.log(chance / ways)
    return log_prior
