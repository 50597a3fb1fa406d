"""The two ways to search: one sample decides, or many noisy samples do.

`bisect` takes the same steps either way, and leaves each step that differs to a `Strategy`.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, Protocol

from ctxtap.experiments.bisect.hints import Hints
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.compare_arms import seems_to_fail_less
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import SearchSpace, members_of
from ctxtap.experiments.core.subset_oracle import SubsetOracle, verdicts
from ctxtap.stats.betting import RiskBudget
from ctxtap.stats.cause_search.baseline import Baseline
from ctxtap.stats.cause_search.deterministic import DeterministicSearch
from ctxtap.stats.cause_search.subsets import NO_UNITS, Phase, SearchResult, Subset, SubsetRecipe
from ctxtap.stats.probe import looks_cured

type HintSource = Callable[[SearchSpace], Hints]
type Reproduction = Literal[
    "fails",  # It fails often enough to search.
    "passes",  # It never failed.
    "nondeterministic",  # It should fail every time, and failed only sometimes.
    "too-rare",  # It failed, but too seldom to search.
    "no-verdict",  # No reply could be judged.
]

# A deterministic request that does not fail at once gets this many more samples, to tell one that
# passes from one that is not deterministic.
_EXTRA_REPRODUCTIONS = 2

# Samples of each arm between two looks at a side question. Four failures against four passes give
# a p-value of 0.014, so a plain case is settled by the first batch.
_SAMPLES_PER_LOOK = 4
# Strict, because a yes here holds back the warning that filling and deleting disagree.
_CURES_P = 0.02


class CauseSearch(Protocol):
    """One search of one space. `result` is its best answer so far, even if `run` was stopped."""

    result: SearchResult

    def run(self) -> SearchResult: ...


class Strategy(Protocol):
    """The steps of a bisection that depend on whether the failure is deterministic."""

    def reproduce(self, arm: Arm) -> Reproduction:
        """Sample the unchanged request into `arm`, and return whether its failure came back."""

    def still_fails(self, arm: Arm) -> bool:
        """Return whether a variant seems to fail as the request does. It claims nothing."""

    def removing_all_cures(self, oracle: SubsetOracle, is_likely: bool = False) -> bool:
        """Return whether the request seems cured with only the likely required units, or none.

        This only chooses what to search first, so a mistake only wastes calls. `is_likely` says
        that most causes lie in such a space, so that less evidence will do.
        """

    def search(self, oracle: SubsetOracle, by_pairs: bool = False) -> CauseSearch:
        """Return a search of the oracle's space, which has not started yet."""

    def cures(self, oracle: SubsetOracle, fix: Subset) -> tuple[bool, list[Arm]]:
        """Return whether a removal helps on fresh samples, and the arms that show it."""

    def evidence(self, oracle: SubsetOracle, result: SearchResult) -> list[Arm]:
        """Return the fresh samples that decided a result, as the rows of a truth table."""


class DeterministicStrategy:
    """The `Strategy` for a failure that happens every time, so that one sample decides."""

    def __init__(self, run: Run, hints: HintSource) -> None:
        self._run = run
        self._hints = hints
        self._searches: dict[SubsetOracle, DeterministicSearch] = {}

    def reproduce(self, arm: Arm) -> Reproduction:
        """Sample the request once, and if that does not fail, twice more to say why not."""
        if verdicts(self._run, [arm], "reproducing") == [True]:
            return "fails"
        verdicts(self._run, [arm] * _EXTRA_REPRODUCTIONS, "reproducing")
        if arm.count.fails:
            return "nondeterministic"
        return "passes" if arm.count.samples else "no-verdict"

    def still_fails(self, arm: Arm) -> bool:
        return verdicts(self._run, [arm], "shortening") == [True]

    def removing_all_cures(self, oracle: SubsetOracle, is_likely: bool = False) -> bool:
        return self._search(oracle).floor_passes()

    def search(self, oracle: SubsetOracle, by_pairs: bool = False) -> CauseSearch:
        search = self._search(oracle)
        return search.by_pairs() if by_pairs else search

    def cures(self, oracle: SubsetOracle, fix: Subset) -> tuple[bool, list[Arm]]:
        """Take one sample without the fix's units. Return whether it passed, and its arm."""
        kept = oracle.everything - fix
        passed = oracle.ask([kept], "confirm") == [False]
        return passed, [oracle.arm(kept, "confirm")]

    def evidence(self, oracle: SubsetOracle, result: SearchResult) -> list[Arm]:
        """Return every confirming arm. A deterministic search makes only one confirmation."""
        return [arm for (_, phase), arm in oracle.arms.items() if phase == "confirm"]

    def _search(self, oracle: SubsetOracle) -> DeterministicSearch:
        """Return the one search of this oracle, so that no sample is paid for twice."""
        if oracle not in self._searches:
            hints = self._hints(oracle.space)
            self._searches[oracle] = DeterministicSearch(
                oracle.sizes,
                oracle.ask,
                random.Random(self._run.seed),
                hints.likely_required,
                hints.favoured,
                are_rules=oracle.space.level == "instructions",
                has_subject=hints.has_subject,
            )
        return self._searches[oracle]


class NoisyStrategy:
    """The `Strategy` for a failure that comes and goes.

    Its searches share one baseline, and one risk of confirming a false answer.
    """

    def __init__(self, run: Run, hints: HintSource) -> None:
        self._run = run
        self._hints = hints
        self._baseline = Baseline()
        self._risk = RiskBudget()
        self._looked_at: dict[tuple[SubsetOracle, Subset], list[bool | None]] = defaultdict(list)
        """The verdicts of each quick look that no search has had yet."""

    def reproduce(self, arm: Arm) -> Reproduction:
        """Sample the request until it has failed a few times, or plainly will not."""

        def sample(count: int) -> list[bool | None]:
            return verdicts(self._run, [arm] * count, "reproducing")

        if self._baseline.reproduce(sample):
            return "fails"
        if arm.count.fails:
            return "too-rare"
        return "passes" if arm.count.samples else "no-verdict"

    def still_fails(self, arm: Arm) -> bool:
        def sample(count: int) -> list[bool]:
            return [bool(failed) for failed in verdicts(self._run, [arm] * count, "shortening")]

        return not looks_cured(sample, self._baseline.count.guess)

    def removing_all_cures(self, oracle: SubsetOracle, is_likely: bool = False) -> bool:
        def sample(kept: Subset, count: int) -> list[bool]:
            failures = oracle.ask([kept] * count, "search")
            self._looked_at[oracle, kept] += failures
            return [failed is not False for failed in failures]

        floors = [NO_UNITS, *self._hints(oracle.space).likely_required]
        usual_rate = self._baseline.count.guess
        return any(looks_cured(partial(sample, kept), usual_rate, is_likely) for kept in floors)

    def search(self, oracle: SubsetOracle, by_pairs: bool = False) -> CauseSearch:
        from ctxtap.stats.cause_search.noisy import NoisySearch  # It loads numpy and scipy.

        return NoisySearch(
            oracle.sizes,
            partial(self._ask, oracle),
            self._run.seed,
            self._baseline,
            self._risk,
            lambda: self._run.samples_left,
            favoured=frozenset(self._hints(oracle.space).favoured),
        )

    def _ask(
        self, oracle: SubsetOracle, subsets: Sequence[Subset], phase: Phase
    ) -> list[bool | None]:
        """Sample subsets for a search. It starts with the floor, which a quick look paid for."""
        if phase == "search" and len(set(subsets)) == 1:
            paid = self._looked_at.pop((oracle, subsets[0]), [])
            if len(paid) >= len(subsets):
                return paid[: len(subsets)]
        return oracle.ask(subsets, phase)

    def cures(self, oracle: SubsetOracle, fix: Subset) -> tuple[bool, list[Arm]]:
        """Return whether the request seems to fail much less with the fix, and the fix's arm."""
        kept = oracle.everything - fix
        arm = oracle.arm(kept, "confirm")
        seems_cured = seems_to_fail_less(
            arm,
            baseline=oracle.arm(oracle.everything, "confirm"),
            sample_both=lambda: oracle.ask(
                [kept, oracle.everything] * _SAMPLES_PER_LOOK, "confirm"
            ),
            p_limit=_CURES_P,
        )
        return seems_cured, [arm]

    def evidence(self, oracle: SubsetOracle, result: SearchResult) -> list[Arm]:
        """Return a row for each arm of the winning attempt, without earlier attempts' samples."""

        def fullest_first(recipe: SubsetRecipe) -> tuple[int, int]:
            return -len(recipe.kept), len(recipe.toggle_as_much_as)

        rows = []
        for recipe in sorted(result.evidence, key=fullest_first):
            samples = oracle.samples_for(result.evidence[recipe])
            if recipe.is_placebo:
                rows.append(Arm(_placebo_label(oracle, recipe), samples=samples))
            else:
                removed = members_of(oracle.units(oracle.everything - recipe.kept))
                rows.append(Arm(oracle.label(recipe.kept), units=removed, samples=samples))
        return rows


def _placebo_label(oracle: SubsetOracle, placebo: SubsetRecipe) -> str:
    """Return the name of an arm that adds or removes unrelated text, new for each sample."""
    if placebo.kept == oracle.everything:
        return "as much other text removed"
    kept_ids = [unit.id for unit in oracle.units(placebo.kept)]
    return "only " + " and ".join([*kept_ids, "other text"])


def strategy_for(run: Run, hints: HintSource) -> Strategy:
    """Return the deterministic strategy with --deterministic, and else the noisy one."""
    if run.options.deterministic:
        return DeterministicStrategy(run, hints)
    return NoisyStrategy(run, hints)
