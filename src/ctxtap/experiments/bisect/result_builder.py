"""Turning what a bisection has learnt, finished or stopped, into its result."""

from dataclasses import dataclass, field, replace

from ctxtap.editing.dangling_references import dangling
from ctxtap.experiments.bisect.controls import Control
from ctxtap.experiments.bisect.coverage import never_removed
from ctxtap.experiments.bisect.findings import Finding, fixes_in_order
from ctxtap.experiments.bisect.result import (
    CACHED,
    BisectResult,
    Conclusion,
    EstimatedEffect,
    conclusion_of,
    nothing_found,
    too_many_undecided,
)
from ctxtap.experiments.bisect.strategies import Strategy
from ctxtap.experiments.core.arms import Arm, UnitRef
from ctxtap.experiments.core.quote import PlannedStage, likely_left
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import Levels, passages_of
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.stats.cause_search.subsets import NO_UNITS, SearchResult
from ctxtap.wire.repairs.tools import pinned_tools

# Enough to show that unrelated removals cure alike.
_MOST_PASSING_ARMS = 4


@dataclass
class Progress:
    """All that a bisection has learnt so far."""

    levels: Levels
    strategy: Strategy
    stage: PlannedStage
    """The latest stage to begin."""
    reproduction: Arm = field(default_factory=lambda: Arm("reproduction"))
    oracles: list[SubsetOracle] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    conclusion: Conclusion | None = None
    """Set if the failure was not reproduced."""
    is_finished: bool = False

    @property
    def occasions(self) -> list[Finding]:
        """The searches that may have found only what set the failure off."""
        return [finding for finding in self.findings if finding.may_be_occasion]

    @property
    def answer(self) -> Finding | None:
        """The search whose answer is reported, unless none has found anything."""
        if self.findings and self.findings[-1].result.status == "drifted":
            return self.findings[-1]
        confirmed = [finding for finding in self.findings if finding.is_confirmed]
        if confirmed:
            return min(
                confirmed, key=lambda f: (f.is_in_tool_results, f.is_in_question, f.is_near_tie)
            )
        others = [finding for finding in self.findings if finding.result.status != "nothing"]
        return others[-1] if others else None


def build_result(run: Run, progress: Progress) -> BisectResult:
    """Return what is known. A confirmed result also saves the smallest failing request."""
    answer = progress.answer
    found = answer.result if answer else SearchResult()
    not_searched = []
    if "differences" not in progress.levels:
        not_searched = never_removed(run.request.context, run.sampled_arms)
    outcome, summary = _conclusion(run, progress, len(not_searched))
    latest = answer or next(reversed(progress.findings), None)
    searchable = passages_of(unit for space in progress.levels.values() for unit in space.units)
    fixed_parts = [u for u in not_searched if u.part in ("preamble", "format", "question")]
    result = BisectResult(
        outcome=outcome,
        summary=summary,
        causes=[],
        fixes=[],
        required=[],
        suppressors=[],
        kept=[UnitRef.of(unit) for unit in fixed_parts if unit not in searchable],
        length_effect=found.status == "length",
        suspects=[],
        calls_needed=_calls_needed(run, progress) if outcome == "inconclusive" else None,
        level=latest.oracle.space.level if latest else None,
        arms=[arm.result() for arm in _deciding_arms(run, progress) if arm.samples],
        controls=progress.controls,
        minimal_request=None,
        not_searched=[UnitRef.of(unit) for unit in not_searched],
        stages=run.stages_run,
    )
    if outcome == "no-cause" and "differences" not in progress.levels:
        _warn_of_pinned_tools(run)
    if answer and outcome == "confirmed":
        return _with_answer(result, run, answer, progress.occasions)
    # When any edit tips the reply, the units that happened to be tried are not suspects.
    if answer and outcome in ("inconclusive", "drifted") and found.status != "any-edit-cures":
        return replace(result, suspects=answer.refs(found.suspects))
    return result


def _conclusion(run: Run, progress: Progress, not_searched: int) -> Conclusion:
    answer = progress.answer
    if run.repeats_are_copies:
        return CACHED
    if progress.conclusion:
        return progress.conclusion
    if answer:
        return conclusion_of(answer.result)
    if progress.is_finished:
        return too_many_undecided(run.sampled_arms) or nothing_found(progress.levels, not_searched)
    return conclusion_of(SearchResult())


def _with_answer(
    result: BisectResult, run: Run, answer: Finding, occasions: list[Finding]
) -> BisectResult:
    """Return the result with a confirmed answer, and whatever else the failure needs."""
    found = answer.result
    others = [finding for finding in occasions if finding is not answer]
    # To remove what the user asked about is no fix, when there is another.
    findings = [answer, *(finding for finding in others if not finding.is_in_question)]
    if answer.is_in_question:
        run.warn(
            "in-question",
            "This is part of what the user asked. If it is what the task is about, removing it is "
            "no fix. If it overrides a rule, make the rule say that it holds whatever a user asks.",
        )
    for finding in findings:
        _warn_about_fixes(run, finding)
    by_size = sorted(found.effects.items(), key=lambda effect: effect[1], reverse=True)
    return replace(
        result,
        causes=[answer.refs(cause) for cause in found.causes],
        fixes=fixes_in_order(findings),
        required=answer.required(),
        suppressors=answer.refs(found.suppressors),
        minimal_request=_save_minimal_request(run, answer),
        occasion=[ref for finding in others for ref in finding.refs(finding.result.suspects)],
        estimated_effects=[
            EstimatedEffect(answer.refs(frozenset({unit})), round(drop, 2))
            for unit, drop in by_size
        ],
    )


def _save_minimal_request(run: Run, answer: Finding) -> str:
    """Save the request with only the first cause and what is required, and return its path."""
    kept = answer.oracle.everything
    if answer.result.causes:
        kept = answer.result.causes[0] | answer.result.required
    body = run.body(answer.oracle.arm(kept, "confirm").edits)
    return str(run.save("minimal.json", body))


def _warn_about_fixes(run: Run, finding: Finding) -> None:
    """Warn where a fix needs a repair to be valid, or removes what other text refers to."""
    oracle = finding.oracle
    for fix in finding.result.fixes:
        run.warn_of_repairs(oracle.arm(oracle.everything - fix, "confirm").edits)
        for notice in dangling(run.request.context, passages_of(oracle.units(fix))):
            run.warn(notice.code, notice.message)


def _warn_of_pinned_tools(run: Run) -> None:
    if pinned := pinned_tools(run.request):
        names = ", ".join(sorted(pinned))
        run.warn("tool-kept", f"No variant removed {names}, which the request needs to be valid.")


def _calls_needed(run: Run, progress: Progress) -> int | None:
    """Return roughly how many more calls would finish the search, if it can be resumed."""
    if not run.stopped or run.repeats_are_copies:
        return None
    calls_per_sample = run.options.calls_per_sample
    if progress.answer and progress.answer.result.samples_needed:
        return progress.answer.result.samples_needed * calls_per_sample
    return likely_left(progress.stage.expected_samples * calls_per_sample, run.calls_so_far)


def _deciding_arms(run: Run, progress: Progress) -> list[Arm]:
    """Return the arms to show: those of the confirmation, if the search got that far.

    Otherwise they are the unedited request, each space with all of its units removed, and in a
    deterministic search that found no answer, the smallest removals that passed.
    """
    answer = progress.answer
    if answer and answer.result.status != "drifted" and not run.repeats_are_copies:
        confirmation = _evidence(progress.strategy, answer)
        for occasion in progress.occasions:
            if occasion is not answer:
                confirmation += [arm for arm in _evidence(progress.strategy, occasion) if arm.units]
        if confirmation:
            return confirmation
    arms = [progress.reproduction]
    if latest := answer or next(reversed(progress.findings), None):
        arms.append(latest.oracle.arm(latest.oracle.everything, "confirm"))
    arms += [oracle.arm(NO_UNITS, "search") for oracle in progress.oracles]
    if answer and run.options.deterministic:
        passing = [arm for arm in answer.oracle.arms.values() if arm.count.passes]
        arms += sorted(passing, key=lambda arm: len(arm.units))[:_MOST_PASSING_ARMS]
    return list(dict.fromkeys(arms))


def _evidence(strategy: Strategy, finding: Finding) -> list[Arm]:
    return [*strategy.evidence(finding.oracle, finding.result), *finding.cross_checks]
