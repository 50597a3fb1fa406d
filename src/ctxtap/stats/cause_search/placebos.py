"""Placebos for a deterministic answer: is it these units that matter, or would any edit do?

A model near a tie between two replies can be tipped by almost any edit, and a search will then
find a "fix" that means nothing. A *placebo* is a removal of unrelated text, which should make no
difference. Each costs a sample, so there are few, and their numbers are judgements.
"""

import random
from collections.abc import Sequence

from ctxtap.stats.cause_search.subsets import NO_UNITS, SearchResult, Subset, as_much, union
from ctxtap.stats.cause_search.verdict_cache import VerdictCache

# Placebos to try in place of a fix: the fewest that give a clear majority.
_PLACEBOS = 3
# A fix with no cause to back it faces twice as many.
_PLACEBOS_WITHOUT_CAUSE = 6
# Other units to remove by themselves. In a near tie, about one in three cures.
_OTHER_UNITS = 4
# Unrelated units to remove as well as the fix, one at a time.
_EXTRA_REMOVALS = 4
# One of these that undoes the fix may have hit a unit that is really needed. Two are a pattern.
_FEWEST_UNDOING_REMOVALS = 2
# One, two or three units may well make up a cause and be all that there is. More than that, of
# which any one can go, look like a limit on length. It is one more than
# `_MOST_UNITS_WITHOUT_PLACEBOS` in deterministic.py: a cause of three is tested, but may stand.
_LARGEST_CAUSE_OF_EVERYTHING = 3


def placebos_cure(
    result: SearchResult, verdicts: VerdictCache, sizes: Sequence[int], rng: random.Random
) -> bool:
    """Return whether removing as much other text as the first fix does cures the request too.

    A fix that a cause backs is allowed to be matched by up to half of these. One with no cause must
    beat them all.
    """
    fix = result.fixes[0]
    pool = _unrelated_units(result, verdicts)
    if len(pool) < len(fix) and not result.causes:
        pool = verdicts.everything - result.required  # Too few are unrelated, so allow overlap.
    draws = _PLACEBOS if result.causes else _PLACEBOS_WITHOUT_CAUSE
    removals = {as_much(fix, pool, sizes, rng) for _ in range(draws)} - {NO_UNITS, fix}
    cured = sum(verdicts.cures(removal) for removal in sorted(removals, key=sorted))
    allowed = len(removals) // 2 if result.causes else 0
    return cured > allowed


def another_unit_cures(result: SearchResult, verdicts: VerdictCache, rng: random.Random) -> bool:
    """Return whether removing just one unit that is no fix by itself cures too, of a few tried."""
    others = verdicts.everything - result.required - union(f for f in result.fixes if len(f) == 1)
    tried = rng.sample(sorted(others), min(_OTHER_UNITS, len(others)))
    return any(verdicts.cures(frozenset({unit})) for unit in tried)


def cause_is_all_of_many_units(result: SearchResult, verdicts: VerdictCache) -> bool:
    """Return whether the only cause is made of all the removable units, and they are many.

    Removing any one unit then cures, and no unrelated text is left to make a placebo of. This
    reads the result, and takes no sample.
    """
    return (
        result.causes == [result.suspects]
        and not _unrelated_units(result, verdicts)
        and len(result.fixes[0]) == 1
        and len(result.fixes) > _LARGEST_CAUSE_OF_EVERYTHING
    )


def extra_removals_undo_fix(
    result: SearchResult, verdicts: VerdictCache, rng: random.Random
) -> bool:
    """Return whether removing one more, unrelated unit brings the failure back half of the time."""
    fixed = verdicts.everything - result.fixes[0]
    unrelated = sorted(_unrelated_units(result, verdicts))
    extra_units = rng.sample(unrelated, min(_EXTRA_REMOVALS, len(unrelated)))
    undone = sum(verdicts.fails(fixed - {unit}) for unit in extra_units)
    return undone >= _FEWEST_UNDOING_REMOVALS and undone >= len(extra_units) / 2


def _unrelated_units(result: SearchResult, verdicts: VerdictCache) -> Subset:
    """Return the units that are in no fix, and are not required."""
    return verdicts.everything - result.suspects - result.required
