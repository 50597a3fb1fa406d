"""One search with its answer, and how the answers of several become one result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxtap.experiments.bisect.strategies import CauseSearch
from ctxtap.experiments.core.arms import Arm, UnitRef
from ctxtap.experiments.core.search_space import members_of, passages_of
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.stats.cause_search.subsets import SearchResult, Subset

_TOOL_KINDS = ("tool_call", "tool_result")


@dataclass(eq=False)
class Finding:
    """The search of one space, and what it has found so far."""

    oracle: SubsetOracle
    search: CauseSearch
    cross_checks: list[Arm] = field(default_factory=list)
    required_blocks: list[UnitRef] = field(default_factory=list)
    """What a search of blocks found to be required, before this one went inside a block."""

    @property
    def result(self) -> SearchResult:
        return self.search.result

    @property
    def is_confirmed(self) -> bool:
        return self.result.status == "confirmed"

    @property
    def is_near_tie(self) -> bool:
        return self.result.fix_is_undone_by_edits

    @property
    def is_in_tool_results(self) -> bool:
        """Whether tool results or calls are in every fix, which so is none that a user can make."""
        return all(
            any(unit.kind in _TOOL_KINDS for unit in passages_of(self.oracle.units(fix)))
            for fix in self.result.fixes
        )

    @property
    def is_in_question(self) -> bool:
        """Whether it blames sentences of the question, which may only be what the task is about."""
        blamed = passages_of(self.oracle.units(self.result.suspects))
        return {unit.part for unit in blamed} == {"sentence"}

    @property
    def may_be_occasion(self) -> bool:
        """Whether it is confirmed, but may only name what set the failure off."""
        return self.is_confirmed and (self.is_in_tool_results or self.is_in_question)

    def refs(self, subset: Subset) -> list[UnitRef]:
        """Return the units that the search knows by these numbers."""
        return [UnitRef.of(unit) for unit in members_of(self.oracle.units(subset))]

    def required(self) -> list[UnitRef]:
        """Return the required units, but for any without which the replies were only undecided."""
        required = self.result.required
        if self.oracle.space.keeps_one and len(required) == 1:
            return self.required_blocks  # Some sentence had to stay, and no arm was without it.
        shown = set()
        for unit in required:
            arms = [self.oracle.arm(required - {unit}, phase) for phase in ("search", "confirm")]
            undecided = sum(arm.tally("undecided") for arm in arms)
            if undecided <= sum(arm.shown_bad.fails for arm in arms):
                shown.add(unit)
        return self.required_blocks + self.refs(frozenset(shown))


def fixes_in_order(findings: Sequence[Finding]) -> list[list[UnitRef]]:
    """Return all the fixes, with those first that the user can most easily act on."""
    fixes = [finding.refs(fix) for finding in findings for fix in finding.result.fixes]
    return sorted(fixes, key=lambda fix: max(map(_distance_from_user, fix)))


def _distance_from_user(unit: UnitRef) -> int:
    """Return a rank that is lower the more directly the user can change a text."""
    if unit.owner in ("you", None):
        return 0
    if unit.owner == "user":
        return 1
    if unit.owner == "client":
        return 3  # A rule of the user's can override it.
    return 4 if unit.kind in _TOOL_KINDS else 2
