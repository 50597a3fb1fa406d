"""The test, on fresh samples, that a failure comes from the request's length and not its units.

A random part of the request fails less in both cases, as it also lacks most of the guilty units.
So the test removes the text that looks innocent, and keeps the most suspected. If units are to
blame, that part goes on failing. If length is, it does as well as any other text of its length.
"""

from ctxtap.stats.cause_search.additive_model import MOST_UNITS_TO_FIT, AdditiveModel
from ctxtap.stats.cause_search.claims import Claim
from ctxtap.stats.cause_search.confirmation import ClaimTester
from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.subsets import NO_UNITS, Evidence, Subset, SubsetRecipe

# The share of the request that the test keeps. A judgement: short enough to fail clearly less, and
# long enough to hold most of the units behind a spread effect.
_KEPT_SHARE = 1 / 3

# Then the most and the least suspected halves are compared, with this many samples of each a batch.
_PAIRS_PER_BATCH = 6
# That ends when the log odds that some units add more than other text fall to about 1 to 7. This is
# lax, because small differences between units can never be ruled out...
_UNITS_ARE_ALIKE = -2.0
# ...or rise to about 50 to 1...
_UNITS_DIFFER = 4.0
# ...or after this many batches, when the likelier side is taken.
_MOST_BATCHES = 6


def show_that_any_text_will_do(samples: SampleSource, tester: ClaimTester) -> Evidence | None:
    """Return fresh samples in which even the most suspected third fails less than all, or None.

    It also returns None if some units turn out to add more than other text of their length. Where
    there are too many units to rank, a random third stands in, and that second check is left out.
    """
    if len(samples.everything) > MOST_UNITS_TO_FIT:
        return _show_that_it_fails_less(_random_third(samples.everything), samples, tester)
    third = SubsetRecipe(_most_suspected_third(samples))
    evidence = _show_that_it_fails_less(third, samples, tester)
    if evidence is None or not _units_are_alike(samples):
        return None
    return evidence


def _show_that_it_fails_less(
    part: SubsetRecipe, samples: SampleSource, tester: ClaimTester
) -> Evidence | None:
    """Return fresh samples in which a part of the request fails less than all of it, or None."""
    claim = Claim("length", worse=SubsetRecipe(samples.everything), better=part)
    up_to_half = samples.count_keeping(0, 0.5)
    return tester.test_side_claim(claim, high=samples.baseline.count.guess, low=up_to_half.guess)


def _random_third(everything: Subset) -> SubsetRecipe:
    """Return the recipe that keeps a third of the units, drawn afresh for each sample."""
    every_third_unit = frozenset(sorted(everything)[::3])
    return SubsetRecipe(NO_UNITS, toggle_as_much_as=every_third_unit, toggle_from=everything)


def _most_suspected_third(samples: SampleSource) -> Subset:
    """Return the most suspected units that fit in a third of the text, and of the units."""
    kept: set[int] = set()
    room = _KEPT_SHARE * sum(samples.sizes)
    for unit in AdditiveModel(samples).units_by_excess():
        if samples.sizes[unit] <= room and len(kept) < _KEPT_SHARE * len(samples.everything):
            kept.add(unit)
            room -= samples.sizes[unit]
    return frozenset(kept)


def _units_are_alike(samples: SampleSource) -> bool:
    """Return whether new samples show that no units add more than other text of their length.

    The units are ranked again after each batch, so a poor first ranking is soon put right.
    """
    model = AdditiveModel(samples)
    for _ in range(_MOST_BATCHES):
        ranked = model.units_by_excess()
        suspected_half = frozenset(ranked[: len(ranked) // 2])
        samples.take([suspected_half, samples.everything - suspected_half] * _PAIRS_PER_BATCH)
        model = AdditiveModel(samples)
        if not _UNITS_ARE_ALIKE < model.log_odds_against_length < _UNITS_DIFFER:
            break
    return model.log_odds_against_length < 0
