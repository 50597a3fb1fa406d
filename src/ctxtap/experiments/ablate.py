"""`ctxtap ablate`: the effect of each block, on a fixed number of samples."""

from dataclasses import dataclass, replace

from ctxtap.experiments.core.arms import Arm, ArmResult, Effect, UnitRef
from ctxtap.experiments.core.compare_arms import FixedTest
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.results import RunResult
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import (
    Scope,
    SearchSpace,
    has_blocks_or_tools,
    joined,
    levels_of,
    within_limit,
)
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.store.capture import Capture

# Enough to show a fall from 70% to 10% after allowing for a few units.
_DEFAULT_SAMPLES = 20
# The second sample shows whether the model really is deterministic.
_DETERMINISTIC_SAMPLES = 2
# Each cross-check is a whole arm more, so only the first few cures get one.
_MOST_CROSS_CHECKS = 3


@dataclass(frozen=True)
class AblateResult(RunResult):
    """What taking out each block does to the failure rate."""

    arms: list[ArmResult]
    """The baseline, all the units at once, each unit, and then the cross-checks."""
    effects: list[Effect]
    helps: list[UnitRef]
    """Units without which it fails less, allowing for the number tried."""
    harms: list[UnitRef]
    """Units without which it fails more."""


def ablate(
    capture: Capture, scope: Scope, samples: int | None, options: RunOptions, operator: Operator
) -> AblateResult:
    """Sample the request whole, with every unit removed, and with each one removed alone."""
    run = Run([capture], options, "ablate")
    if samples is None:
        samples = _DETERMINISTIC_SAMPLES if options.deterministic else _DEFAULT_SAMPLES
    oracle = SubsetOracle(run, _space_to_ablate(run, scope))
    baseline = oracle.arm(oracle.everything, "confirm")
    without_all = oracle.arm(frozenset(), "confirm")
    without_one = {
        unit: oracle.arm(oracle.everything - {unit}, "confirm")
        for unit in sorted(oracle.everything)
    }
    # With a single unit, the arm without it is the arm without all.
    distinct_arms = dict.fromkeys([without_all, *without_one.values()])
    arms = [arm for arm in distinct_arms if oracle.can_send(arm)]
    # Each unit is tested both for helping and for harming.
    test = FixedTest(options.deterministic, comparisons=2 * len(without_one))

    cross_checks: list[Arm] = []
    expected_arms = 1 + len(arms)
    most_arms = expected_arms + 1 + _MOST_CROSS_CHECKS
    with run.running(operator, samples * expected_arms, samples * most_arms):
        # Round by round, so that a spent budget leaves every arm with some samples.
        for _ in range(samples):
            run.sample([baseline, *arms], f"ablating {len(without_one)} passages")
        cures = [unit for unit, arm in without_one.items() if test.helps(arm, baseline)]
        other_way = SubsetOracle(run, oracle.space.other_way())
        cross_checks = _cross_check_arms(other_way, cures[:_MOST_CROSS_CHECKS])
        if cross_checks:
            _cross_check(other_way, cross_checks, samples)

    effects = [arm.effect(baseline) for arm in arms]
    helpful = [arm for arm in without_one.values() if test.helps(arm, baseline)]
    harmful = [arm for arm in without_one.values() if test.helps(baseline, arm)]
    result = AblateResult(
        arms=[arm.result() for arm in (baseline, *arms, *cross_checks) if arm.samples],
        effects=[effect for effect in effects if effect],
        helps=[UnitRef.of(unit) for arm in helpful for unit in arm.units],
        harms=[UnitRef.of(unit) for arm in harmful for unit in arm.units],
    )
    return run.with_receipt(result)


def _space_to_ablate(run: Run, scope: Scope) -> SearchSpace:
    """Return the blocks and the tools, or the instructions of a request that has neither."""
    checks = run.options.checks
    if not scope.over and has_blocks_or_tools(run.request, checks):
        scope = replace(scope, over=("blocks", "tools"))
    return within_limit(joined(list(levels_of(run.request, scope, checks).values())))


def _cross_check_arms(other_way: SubsetOracle, cures: list[int]) -> list[Arm]:
    """Return a new baseline and an arm that removes each cure the other way, or else no arms."""
    arms = []
    for unit in cures:
        if other_way.space.units[unit].kind == "tools":
            continue  # A tool can only be deleted.
        arm = other_way.arm(other_way.everything - {unit}, "confirm")
        if other_way.can_send(arm):
            arms.append(arm)
    return [Arm("baseline, again"), *arms] if arms else []


def _cross_check(other_way: SubsetOracle, arms: list[Arm], samples: int) -> None:
    """Sample the cross-checks, and warn where filling and deleting disagree."""
    run = other_way.run
    run.measure(arms, samples, "checking the other way")
    baseline, *removals = arms
    for arm in removals:
        if not FixedTest(run.options.deterministic).helps(arm, baseline):
            other_way.warn_of_disagreement(arm)
