"""Shrinking a set of units to a subset that still has some property, with no unit to spare.

QuickXplain splits the candidates in two. It finds what is needed from the second half while all of
the first is kept, and then what is needed from the first while only that much of the second is. It
takes about 2k·log2(n/k) tests for k of n units, and unlike halving it keeps a pair that straddles
a cut.

Among many units, `minimise_by_prefixes` is cheaper: about k·log2(n) tests. It also finds the units
one at a time, so it can give up on a set that turns out to be large.
"""

from collections.abc import Callable, Sequence

from ctxtap.stats.cause_search.subsets import NO_UNITS, Subset


def minimise(units: Sequence[int], holds: Callable[[Subset], bool]) -> Subset:
    """Return a subset of the units for which `holds` is true, and which has no unit to spare.

    The caller must know that it holds for all the units, and not for none. Where there is a choice,
    earlier units are preferred. It may test a subset twice, so `holds` should remember its answers.
    """
    known_to_hold = [frozenset(units)]

    def test_and_remember(subset: Subset) -> bool:
        if not holds(subset):
            return False
        known_to_hold.append(subset)
        return True

    needed = _needed_from(units, NO_UNITS, test_and_remember, test_kept_alone=False)
    if test_and_remember(needed):
        return needed
    # QuickXplain assumes that adding units never undoes the property, and a model need not agree.
    return _drop_one_by_one(min(known_to_hold, key=len), holds)


def minimise_by_prefixes(
    units: Sequence[int], holds: Callable[[Subset], bool], most: int, likely: int = 0
) -> Subset:
    """Return what `minimise` does, or if that needs over `most` units, any larger set that holds.

    The last unit of the shortest prefix that holds is needed, and a binary search finds it. The
    first `likely` units are tried by themselves before any others.
    """
    needed = NO_UNITS
    candidates = list(units)
    while candidates and len(needed) < most:
        too_short = 0
        long_enough = len(candidates)
        length = likely if 0 < likely < long_enough else long_enough // 2
        while too_short < length:
            if holds(needed.union(candidates[:length])):
                long_enough = length
            else:
                too_short = length
            length = (too_short + long_enough) // 2
        *candidates, last = candidates[:long_enough]
        needed |= {last}
        if holds(needed):
            return needed
    return needed.union(candidates)


def _needed_from(
    candidates: Sequence[int], kept: Subset, holds: Callable[[Subset], bool], test_kept_alone: bool
) -> Subset:
    """Return the candidates that must be added to `kept` for it to hold, given that all would do.

    `test_kept_alone` is False when `kept` is already known not to hold by itself.
    """
    if test_kept_alone and holds(kept):
        return NO_UNITS
    if len(candidates) <= 1:
        return frozenset(candidates)
    middle = len(candidates) // 2
    first, second = candidates[:middle], candidates[middle:]
    from_second = _needed_from(second, kept | set(first), holds, test_kept_alone=True)
    from_first = _needed_from(first, kept | from_second, holds, test_kept_alone=bool(from_second))
    return from_first | from_second


def _drop_one_by_one(units: Subset, holds: Callable[[Subset], bool]) -> Subset:
    """Return what is left of a subset that holds, after one pass of dropping each unit it can."""
    for unit in sorted(units):
        if len(units) > 1 and holds(units - {unit}):
            units -= {unit}
    return units
