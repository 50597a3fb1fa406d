"""The search for a deterministic failure, where one sample decides.

1. *Find a floor that passes.* Usually the request passes with every unit gone. If it does not, some
   units are required. Then look for any removal that cures, shrink it to a fix, and shrink what it
   leaves to the required units.
2. *Find the causes.* Shrink the failing request to a cause (`quickxplain.py`). If one of the fixes
   that this predicts does not cure, there is another cause in what that fix leaves, so look there.
3. *Try placebos*, which are removals of unrelated text (`placebos.py`), unless the causes predict
   every sample so far. An intricate answer, or one off the subject, faces a stricter test.
4. *Confirm*, by sampling the deciding subsets again. This is not a statistical guarantee: it only
   catches a model that turns out not to be deterministic.

The limits below are judgements about what makes a short, believable answer.
"""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise

from ctxtap.stats.cause_search import placebos
from ctxtap.stats.cause_search.quickxplain import minimise, minimise_by_prefixes
from ctxtap.stats.cause_search.subsets import (
    MOST_FIXES,
    NO_UNITS,
    Oracle,
    SearchResult,
    SearchStatus,
    Subset,
    fixes_for,
    minimal,
    union,
)
from ctxtap.stats.cause_search.verdict_cache import VerdictCache

# A "cause" of more units than this is more likely an effect of length.
_LARGEST_CAUSE = 5
# Four or more rules hardly ever fail only together. If any of so many cures, it is a near tie.
_MOST_RULES_IN_CAUSE = 3
# With more separate causes than this, almost anything makes the request fail.
_MOST_CAUSES = 12
# A pass that needs more units than this is more likely luck than design.
_MOST_REQUIRED = 3
# When other removals cure too, a fix of up to this many units means a near tie, and a larger one
# an effect of length.
_LARGEST_NEAR_TIE_FIX = 2
# Up to this many units may all be one cause without that looking suspicious: they are a pair.
# More than that face the placebos, where `_LARGEST_CAUSE_OF_EVERYTHING` is the limit for rejection.
_MOST_UNITS_WITHOUT_PLACEBOS = 2
# Chunks of neighbouring units to try removing: halves, quarters and eighths, 14 samples in all.
_CHUNK_COUNTS = (2, 4, 8)
# All the pairs of 16 units. Each is a sample, and their number grows with the square of the units.
_MOST_PAIRS = 120
# Among more units than this, halving them in every way takes fewer samples than removing each.
_FEWEST_UNITS_TO_SEPARATE = 16
# Removing each unit alone costs a sample for each, so it is tried only among this many.
_MOST_SINGLE_REMOVALS = 80
# Up to this many units, the two ways to shrink a set cost about the same.
_MOST_UNITS_FOR_QUICKXPLAIN = 40


def can_afford_pairs(units: int) -> bool:
    """Return whether there are pairs among so many units, and few enough to try removing each."""
    return 0 < math.comb(units, 2) <= _MOST_PAIRS


class _NoSmallFixError(Exception):
    """It takes a large removal to cure the request, and its units are not what matters."""

    def __init__(self, status: SearchStatus) -> None:
        self.status = status


class DeterministicSearch:
    """One search. `result` is kept up to date, so that a stopped search still has a result."""

    def __init__(
        self,
        sizes: Sequence[int],
        oracle: Oracle,
        rng: random.Random,
        likely_required: Sequence[Subset] = (),
        favoured: Sequence[int] = (),
        are_rules: bool = False,
        has_subject: bool = False,
    ) -> None:
        """Prepare a search of units whose lengths are `sizes`.

        The caller must already have seen the full request fail: the search takes that as given.

        `likely_required` are guesses at the units that the request cannot pass without, such as
        those that hold the expected reply. If the request fails with no units, keeping only these
        is tried first. `favoured` are the units to suspect first. A wrong guess costs a sample.

        Two more say which answers are hard to believe. If the units `are_rules`, that is one which
        blames many of them. If the failure `has_subject`, it is one which blames no favoured unit.
        """
        self._are_rules = are_rules
        self._has_subject = has_subject
        self.result = SearchResult()
        self._sizes = sizes
        self._rng = rng
        self._likely_required = likely_required
        self._favoured = favoured
        self._verdicts = VerdictCache(len(sizes), oracle)
        self._everything = self._verdicts.everything
        self._tries_pairs = False  # Only `by_pairs` sets it, on its copy of the search.

    def floor_passes(self) -> bool:
        """Return whether the request passes with no units, or only the likely required ones."""
        return any(self._verdicts.passes(kept) for kept in (NO_UNITS, *self._likely_required))

    def by_pairs(self) -> "DeterministicSearch":
        """Return a search that also tries removing pairs. It shares this one's verdicts."""
        wider = copy.copy(self)
        wider._tries_pairs = True
        return wider

    def run(self) -> SearchResult:
        """Search until there is a conclusion, and return it. The oracle may raise to stop it."""
        self.result = SearchResult()
        try:
            known_fix = NO_UNITS
            if not self._verdicts.passes(NO_UNITS):
                known_fix = self._find_any_fix()
                if not known_fix:
                    self.result.status = "nothing"
                    return self.result
                self.result.required = self._find_required(known_fix)
            causes = self._find_causes(known_fix)
            self._settle_fixes(causes, known_fix)
        except _NoSmallFixError as ending:
            self.result = SearchResult(ending.status)
            return self.result
        if self._needs_placebos():
            self._try_placebos()
        if self.result.status == "open":
            self._reject_near_tie()
        if self.result.status == "open":
            self._confirm()
        return self.result

    def _find_any_fix(self) -> Subset:
        """Return a smallest removal that cures, or no units if none that is tried does."""
        for removal in self._removals_to_try():
            if self._verdicts.cures(removal):
                self.result.suspects = removal  # In case the search is stopped while shrinking it.
                fix = self._shrink_to_fix(removal)
                self.result.suspects = fix
                return fix
        return NO_UNITS

    def _removals_to_try(self) -> Iterator[Subset]:
        """Yield removals that may cure a request whose empty floor fails, the largest first."""
        units = sorted(self._everything)
        for guess in self._likely_required:
            yield self._everything - guess
        for chunks in _CHUNK_COUNTS:
            if len(units) >= 2 * chunks:  # Smaller chunks would be the single units below.
                cuts = [len(units) * number // chunks for number in range(chunks + 1)]
                for start, end in pairwise(cuts):
                    yield frozenset(units[start:end])
        if len(units) > _FEWEST_UNITS_TO_SEPARATE:
            # Any two units differ in some bit of their numbers. So one of these halves removes a
            # cause and keeps a required unit, even if the two are neighbours.
            for bit in range(units[-1].bit_length()):
                half = frozenset(unit for unit in units if unit >> bit & 1)
                yield half
                yield self._everything - half
        singles = units if len(units) <= _MOST_SINGLE_REMOVALS else []
        for unit in (*self._favoured, *singles):
            yield frozenset({unit})
        if self._tries_pairs:
            for pair in combinations(units, 2):
                yield frozenset(pair)

    def _find_required(self, fix: Subset) -> Subset:
        """Return a smallest set of units that passes, and has none of the fix in it."""
        passing = self._everything - fix
        for guess in self._likely_required:
            if self._verdicts.known.get(guess) is False and guess.isdisjoint(fix):
                passing = guess
                break
        if len(passing) > _MOST_UNITS_FOR_QUICKXPLAIN:
            return minimise_by_prefixes(sorted(passing), self._verdicts.passes, _MOST_REQUIRED)
        return minimise(sorted(passing), self._verdicts.passes)

    def _find_causes(self, known_fix: Subset) -> list[Subset]:
        """Return the causes, adding more until none of their fixes fails. If too many, return [].

        A fix that is known to cure must break every cause, so each cause must share a unit with it.
        """
        causes: list[Subset] = []
        while len(fixes := fixes_for(causes)) <= MOST_FIXES:
            still_failing = self._first_failing_remainder(fixes)
            if still_failing is None:
                return causes
            cause = self._shrink_to_cause(still_failing, preferred=known_fix)
            if len(cause) > _LARGEST_CAUSE or len(causes) == _MOST_CAUSES:
                return []
            if known_fix and cause.isdisjoint(known_fix):
                return []
            causes = minimal([*causes, cause])
            self.result.suspects |= cause
        return []

    def _first_failing_remainder(self, fixes: Sequence[Subset]) -> Subset | None:
        """Return the units left by the first of these fixes that still fails, if any does."""
        for fix in fixes:
            if self._verdicts.fails(self._everything - fix):
                return self._everything - fix
        return None

    def _shrink_to_cause(self, failing: Subset, preferred: Subset) -> Subset:
        """Return a smallest part of a failing subset that fails beside the required units alone."""
        required = self.result.required
        candidates = failing - required
        first = sorted(preferred) or self._favoured
        return self._shrink(candidates, first, lambda units: self._verdicts.fails(required | units))

    def _shrink_to_fix(self, removal: Subset) -> Subset:
        """Return a smallest part of a removal that cures too, or raise _NoSmallFixError."""
        fix = self._shrink(removal, self._favoured, self._verdicts.cures)
        if len(fix) <= _LARGEST_CAUSE:
            return fix
        is_erratic = self._verdicts.adding_units_cured(self.result.required)
        if len(removal) <= _MOST_UNITS_FOR_QUICKXPLAIN and not is_erratic:
            return fix
        # To shrink a large fix to the end is costly, and pointless if any such removal cures.
        so_far = SearchResult(fixes=[fix], suspects=fix, required=self.result.required)
        if placebos.placebos_cure(so_far, self._verdicts, self._sizes, self._rng):
            raise _NoSmallFixError("length")
        # Or if the same units fail in one company and pass in another: the fix is then one of many.
        if is_erratic:
            raise _NoSmallFixError("diffuse")
        return minimise(sorted(fix), self._verdicts.cures)

    def _shrink(
        self, units: Subset, first: Sequence[int], holds: Callable[[Subset], bool]
    ) -> Subset:
        """Return a part of the units that holds too, preferring those that are `first`.

        It has no unit to spare, unless there are many units and it is larger than a cause may be.
        """
        likely = [unit for unit in first if unit in units]
        in_order = likely + sorted(units.difference(likely))
        if len(units) > _MOST_UNITS_FOR_QUICKXPLAIN:
            return minimise_by_prefixes(in_order, holds, _LARGEST_CAUSE, len(likely))
        return minimise(in_order, holds)

    def _settle_fixes(self, causes: list[Subset], known_fix: Subset) -> None:
        """Record the fixes that really cure, and the causes too if they predict all of those."""
        result = self.result
        predicted = fixes_for(causes) if causes else []
        working = [fix for fix in predicted if self._verdicts.cures(fix)]
        if known_fix:
            working.append(known_fix)
        if not working:
            # Removing all but the required units is known to cure, so that can be shrunk instead.
            working.append(self._shrink_to_fix(self._everything - result.required))
        result.fixes = minimal(working)
        if set(result.fixes) <= set(predicted):
            result.causes = causes
        result.suspects = union(result.fixes)

    def _needs_placebos(self) -> bool:
        """Return whether to try placebos: always, unless the causes alone predict every sample."""
        causes = self.result.causes
        if not causes or self.result.required:
            return True
        if self._everything in causes and len(self._everything) > _MOST_UNITS_WITHOUT_PLACEBOS:
            return True
        for kept, failed in self._verdicts.known.items():
            predicted_to_fail = any(cause <= kept for cause in causes)
            if failed is not None and failed != predicted_to_fail:
                return True
        return False

    def _try_placebos(self) -> None:
        """End the search if other removals cure too, and drop any causes that do not hold up."""
        result = self.result
        if len(result.required) > _MOST_REQUIRED:
            self._keep_only_the_fixes()
        others_cure = placebos.placebos_cure(result, self._verdicts, self._sizes, self._rng)
        if others_cure or placebos.cause_is_all_of_many_units(result, self._verdicts):
            is_small_fix = len(result.fixes[0]) <= _LARGEST_NEAR_TIE_FIX
            result.status = "any-edit-cures" if is_small_fix else "length"
        elif placebos.extra_removals_undo_fix(result, self._verdicts, self._rng):
            result.fix_is_undone_by_edits = True
            self._keep_only_the_fixes()

    def _reject_near_tie(self) -> None:
        """End the search if its answer looks like one of the many that a near tie would give.

        A model that is torn between two replies passes on scattered subsets. A search tries enough
        of those to fit an explanation to them, but seldom a simple one, or one on the subject.
        """
        result = self.result
        fix = result.fixes[0]
        needs_all_the_rest = len(result.required) > 1 and result.required | fix == self._everything
        if needs_all_the_rest and result.required not in self._likely_required:
            result.fix_is_undone_by_edits = True
            self._keep_only_the_fixes()
        if result.fix_is_undone_by_edits and len(fix) > 1:
            result.status = "unproven"
        elif self._other_removals_cure():
            result.status = "any-edit-cures"

    def _other_removals_cure(self) -> bool:
        """Return whether many rules each cure, or besides a far-fetched fix, another unit does."""
        single_fixes = sum(len(fix) == 1 for fix in self.result.fixes)
        if self._are_rules and single_fixes > _MOST_RULES_IN_CAUSE:
            return True
        if not self._is_far_fetched():
            return False
        return placebos.another_unit_cures(self.result, self._verdicts, self._rng)

    def _is_far_fetched(self) -> bool:
        """Return whether the causes are off the subject, or more than a pair or single units."""
        causes = self.result.causes
        if self._has_subject and self.result.suspects.isdisjoint(self._favoured):
            return True
        largest = max(map(len, causes), default=0)
        return largest > 2 or (largest == 2 and len(causes) > 1)

    def _keep_only_the_fixes(self) -> None:
        """Drop the result's causes, and its required units, which mean nothing without them."""
        self.result.causes = []
        self.result.required = NO_UNITS

    def _confirm(self) -> None:
        """Sample the deciding subsets again, and end as `confirmed` or `nondeterministic`.

        The full request and each fix are sampled twice, since the user will act on those. The floor
        and each cause are sampled once.
        """
        result = self.result
        twice = [self._everything, *(self._everything - fix for fix in result.fixes)]
        once = []
        if result.causes:
            once = [result.required, *(cause | result.required for cause in result.causes)]
        else:
            self._keep_only_the_fixes()
        subsets = twice * 2 + [kept for kept in once if kept not in twice]
        result.status = (
            "confirmed" if self._verdicts.verdicts_repeat(subsets) else "nondeterministic"
        )
