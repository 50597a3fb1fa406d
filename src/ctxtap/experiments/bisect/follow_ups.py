"""Making a confirmed answer about blocks sharper, and truer to the edit that the user will make."""

from dataclasses import replace

from ctxtap.context.units import Unit
from ctxtap.experiments.bisect.findings import Finding
from ctxtap.experiments.bisect.strategies import Strategy
from ctxtap.experiments.core.arms import Removable
from ctxtap.experiments.core.search_space import SearchSpace, inside
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.stats.cause_search.subsets import Subset

# Each cross-check costs samples, and a user acts on one of the first fixes.
_MOST_CROSS_CHECKS = 3
# A larger fix is searched again at once, which is cheaper than leaving out each unit in turn.
_LARGEST_FIX_TO_TRIM = 3


def checked_the_other_way(finding: Finding, strategy: Strategy) -> Finding:
    """Remove the blocks of the first fixes the other way, and return the better answer.

    Filler can derail a model by itself, and the user will delete. So if deleting fewer or only some
    of the filled blocks cures, they are searched once more by deletion.
    """
    oracle = finding.oracle
    other_way = SubsetOracle(oracle.run, oracle.space.other_way())
    agreeing = []
    disagreeing_arms = []
    for fix in finding.result.fixes[:_MOST_CROSS_CHECKS]:
        if not all(map(_is_data_block, oracle.units(fix))):
            continue
        cures, arms = strategy.cures(other_way, fix)
        finding.cross_checks += arms
        if cures:
            agreeing.append(fix)
        elif arms[0].samples:
            disagreeing_arms.append(arms[0])

    suspects = oracle.units(finding.result.suspects)
    was_filled = any(unit.id in oracle.space.filled for unit in suspects)
    if (
        was_filled
        and agreeing
        and (disagreeing_arms or _may_shrink(other_way, agreeing[0], strategy))
    ):
        by_deletion = _searched(finding, SearchSpace(oracle.space.level, suspects), strategy)
        if by_deletion.is_confirmed:
            return by_deletion
    for arm in disagreeing_arms:
        other_way.warn_of_disagreement(arm)
    return finding


def searched_inside(finding: Finding, strategy: Strategy) -> Finding:
    """Search the sentences of the large blocks at fault, and return the sharper answer."""
    finer_space = inside(finding.oracle.space, finding.oracle.units(finding.result.suspects))
    if finer_space is None:
        return finding
    finer = _searched(finding, finer_space, strategy)
    # A fix alone says less than the cause that we already have.
    says_less = finding.result.causes and not finer.result.causes
    if not finer.is_confirmed or says_less:
        return finding
    return finer


def _searched(coarse: Finding, space: SearchSpace, strategy: Strategy) -> Finding:
    """Return the finished search of a space that is made of another search's suspects."""
    space = replace(space, shortcut=coarse.oracle.space.shortcut)
    oracle = SubsetOracle(coarse.oracle.run, space)
    finding = Finding(oracle, strategy.search(oracle), required_blocks=coarse.required())
    finding.search.run()
    return finding


def _may_shrink(by_deletion: SubsetOracle, fix: Subset, strategy: Strategy) -> bool:
    """Return whether deleting only a part of a fix may cure too."""
    if len(fix) == 1:
        return False
    if len(fix) > _LARGEST_FIX_TO_TRIM:
        return True
    return any(strategy.cures(by_deletion, fix - {unit})[0] for unit in sorted(fix))


def _is_data_block(unit: Removable) -> bool:
    """Return whether a unit is a block of data that can be either filled or deleted."""
    return isinstance(unit, Unit) and unit.part in ("block", "content") and unit.kind != "tools"
