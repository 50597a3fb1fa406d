"""`ctxtap bisect`: find the smallest cause of a failure.

1. Reproduce the failure on the unedited request.
2. Go through the stages (stages.py) until one gives an answer. Each is searched on a shortened
   request, if that behaves as the whole one does (shortening.py).
3. Follow a confirmed answer up (follow_ups.py).
4. If the answer is only that some tool results or a part of the question are needed, keep it and go
   on to the instructions. What a model has just read is usually the occasion of its mistake, and
   not the cause.

How one space is searched is up to the strategy (strategies.py), and the searches themselves are in
stats/cause_search.
"""

from dataclasses import replace
from functools import cached_property, partial

from ctxtap.context.model import Block
from ctxtap.context.units import block_unit
from ctxtap.experiments.bisect import follow_ups, shortening
from ctxtap.experiments.bisect.controls import measure_controls, samples_for_controls
from ctxtap.experiments.bisect.findings import Finding
from ctxtap.experiments.bisect.hints import hints_for
from ctxtap.experiments.bisect.result import BisectResult, why_not_searched
from ctxtap.experiments.bisect.result_builder import Progress, build_result
from ctxtap.experiments.bisect.stage_costs import at_rate, planned
from ctxtap.experiments.bisect.stages import Stage, plan_stages
from ctxtap.experiments.bisect.strategies import strategy_for
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import (
    Levels,
    Scope,
    SearchSpace,
    kept_passages,
    levels_between,
    levels_of,
    passages_of,
)
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.store.capture import Capture
from ctxtap.wire.edits import Drop


def bisect(
    capture: Capture,
    scope: Scope,
    good: Capture | None,
    controls: bool,
    options: RunOptions,
    operator: Operator,
) -> BisectResult:
    """Search a failing request, or its differences from a `good` one, for the cause."""
    run = Run([capture], options, "bisect", other_captures=[good] if good else [])
    if good:
        levels = levels_between(run.request, good.request, scope)
    else:
        levels = levels_of(run.request, scope, options.checks, in_depth=True)
    if good and controls:
        controls = False
        run.warn(
            "no-controls",
            "--controls reorders and cuts the text of one request, so it is skipped with --good.",
        )

    bisection = Bisection(run, levels, scope, controls)
    with run.running_in_stages(operator, list(bisection.plan.values())):
        bisection.search()
    return run.with_receipt(build_result(run, bisection.progress))


class Bisection:
    """One bisection. Its `progress` gives a result at whatever point the run is stopped."""

    def __init__(self, run: Run, levels: Levels, scope: Scope, controls: bool) -> None:
        self._run = run
        self._context = run.request.context
        self._with_controls = controls
        self._material = scope.material.text if scope.material else None
        hints = partial(hints_for, checks=run.options.checks, material=self._material)
        self._strategy = strategy_for(run, hints)
        self._oracles: dict[SearchSpace, SubsetOracle] = {}
        self._searched: set[SearchSpace] = set()

        stages = plan_stages(self._context, levels, run.options.deterministic)
        self._spare_portions = []
        if "differences" not in levels:
            own = [unit for s in stages if s.subject == "own" for unit in s.space.units]
            kept = [*kept_passages(self._context, scope), *passages_of(own)]
            self._spare_portions = shortening.spare_portions(
                self._context, kept, run.options.checks
            )
        self.plan = {stage: self._planned(stage) for stage in stages}
        self.progress = Progress(levels, self._strategy, self.plan[stages[0]])
        if not run.options.deterministic and run.request.data.get("temperature") == 0:
            run.warn(
                "temperature-zero",
                "This request has temperature 0. If it always fails, --deterministic is far "
                "cheaper.",
            )

    def search(self) -> None:
        """Reproduce the failure, and go through the stages that are worth their cost."""
        progress = self.progress
        reproduction = self._strategy.reproduce(progress.reproduction)
        if reproduction != "fails":
            progress.conclusion = why_not_searched(reproduction, progress.reproduction)
            return
        failure_rate = progress.reproduction.count.guess
        self.plan = {stage: at_rate(plan, failure_rate) for stage, plan in self.plan.items()}
        for stage in self.plan:
            if self._is_worth_searching(stage):
                self._search_stage(stage)
            if self._is_over():
                break
        progress.is_finished = True
        answer = progress.answer
        if self._with_controls and answer and answer.is_confirmed:
            progress.controls = measure_controls(answer.oracle, answer.result)

    def _planned(self, stage: Stage) -> PlannedStage:
        deterministic = self._run.options.deterministic
        spare = shortening.blocks_in(self._spare_portions) if self._may_shorten(stage) else []
        extra_samples = samples_for_controls(deterministic) if self._with_controls else 0
        return planned(stage, self._context, deterministic, spare, extra_samples)

    def _is_worth_searching(self, stage: Stage) -> bool:
        """Return whether a stage may add to what is known. Finding out may cost a few calls."""
        progress = self.progress
        if stage.space in self._searched and stage.depth != "by-pairs":
            return False
        if progress.occasions and stage.subject not in ("own", "client", "message"):
            return False
        answer = progress.answer
        if stage.subject == "message" and answer and answer.is_confirmed and answer.is_near_tie:
            return False  # The fix in hand is one that the user can make.
        if stage.depth == "if-promising":
            is_likely = stage.subject == "own"
            return self._strategy.removing_all_cures(self._oracle(stage.space), is_likely)
        if answer is None:
            return True
        # Something was found, but nothing that the user can act on. The material is the rule that
        # a good reply needs, so with that kept, the quick look at their other rules was enough.
        blames_no_unit = answer.result.status in ("length", "diffuse")
        may_hide_in_own_rules = not blames_no_unit and not self._material
        return may_hide_in_own_rules and stage.subject == "own" and stage.depth == "in-full"

    def _search_stage(self, stage: Stage) -> None:
        """Search a stage on a shortened request if there is one, and else on the whole."""
        self._run.enter_stage(self.plan[stage])
        self.progress.stage = self.plan[stage]
        short = self._short_space(stage)
        if short:
            finding = self._search_space(short, by_pairs=False)
            if finding.is_confirmed:
                self._run.warn(
                    "shortened",
                    "The search ran on a shortened request that still fails; the confirmation is "
                    "on the full one.",
                )
                return
            # A shortened request may misbehave for a reason of its own.
            self.progress.findings.remove(finding)
        self._search_space(stage.space, by_pairs=stage.depth == "by-pairs")
        self._searched.add(stage.space)

    def _search_space(self, space: SearchSpace, by_pairs: bool) -> Finding:
        """Search one space and follow its answer up, keeping `progress` up to date."""
        findings = self.progress.findings
        oracle = self._oracle(space)
        findings.append(Finding(oracle, self._strategy.search(oracle, by_pairs)))
        if findings[-1].search.run().status == "confirmed":
            findings[-1] = follow_ups.checked_the_other_way(findings[-1], self._strategy)
            findings[-1] = follow_ups.searched_inside(findings[-1], self._strategy)
        return findings[-1]

    def _is_over(self) -> bool:
        """Return whether the latest search gave an answer that no later stage could better."""
        if not self.progress.findings:
            return False
        latest = self.progress.findings[-1]
        if latest.is_confirmed:
            return not latest.is_near_tie and not latest.may_be_occasion
        return latest.result.status in ("drifted", "nondeterministic")

    def _may_shorten(self, stage: Stage) -> bool:
        return bool(self._spare_portions) and stage.depth != "by-pairs"

    def _short_space(self, stage: Stage) -> SearchSpace | None:
        """Return a stage's space in a short request, if that seems to fail for the same reason."""
        if not self._may_shorten(stage) or not self._blocks_to_delete:
            return None
        short = shortening.shortened(stage.space, self._blocks_to_delete)
        if not short.units:
            return None
        if stage.depth != "if-promising" and self.progress.occasions:
            return short  # It holds all the data that was found to be needed.
        if not self._strategy.removing_all_cures(self._oracle(short), is_likely=True):
            return None
        # The deleted blocks may hold another cause, which would undo every fix that is found.
        if len(short.units) < len(stage.space.units):
            on_the_whole = self._oracle(replace(short, shortcut=()))
            if not self._strategy.removing_all_cures(on_the_whole):
                return None
        return short

    @cached_property
    def _blocks_to_delete(self) -> list[Block]:
        """The blocks that the request fails without. Finding them costs a few calls, once."""

        def still_fails(blocks: list[Block]) -> bool:
            arm = Arm("shortened", [Drop(block) for block in blocks], list(map(block_unit, blocks)))
            return self._run.can_send(arm.edits) and self._strategy.still_fails(arm)

        blocks = shortening.blocks_to_delete(self._spare_portions, still_fails)
        return blocks if shortening.saves_enough(self._context, blocks) else []

    def _oracle(self, space: SearchSpace) -> SubsetOracle:
        """Return the one oracle of a space, which holds the samples taken in it."""
        if space not in self._oracles:
            self._oracles[space] = SubsetOracle(self._run, space)
            self.progress.oracles.append(self._oracles[space])
        return self._oracles[space]
