"""`ctxtap fix`: from the complaint to a tested patch, in one run.

1. Locate. The free answers come first (free_answers.py), then the search (locate.py).
2. Propose a few small edits that fit the cause (proposals.py), which a model words (drafting.py).
3. Choose among them, and confirm the best on fresh samples (confirmation.py).
4. Guard it on other inputs (guards.py). If it harms one, the next edit is tried (trials.py).
5. Hand over a patch (hand_over.py).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ctxtap.analysis.five_questions import OfflineAnswers, review
from ctxtap.context.model import Passage
from ctxtap.context.units import units_of
from ctxtap.errors import InputError
from ctxtap.experiments.core.arms import Arm, UnitRef, pooled
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import Scope
from ctxtap.experiments.fix import drafting, free_answers, guard_inputs, proposals, stage_costs
from ctxtap.experiments.fix.candidates import Candidate
from ctxtap.experiments.fix.cause import Cause, EarlierResult, cause_in
from ctxtap.experiments.fix.guard_inputs import GuardInput
from ctxtap.experiments.fix.guards import Guards
from ctxtap.experiments.fix.hand_over import patch_of
from ctxtap.experiments.fix.locate import Locator
from ctxtap.experiments.fix.result import FixResult, RejectedEdit
from ctxtap.experiments.fix.result_builder import result_of_trials
from ctxtap.experiments.fix.trials import Trials
from ctxtap.origins.project import Project
from ctxtap.patching.files import Patch
from ctxtap.patching.replacement import NoPatch
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store


@dataclass(frozen=True)
class FixOptions:
    """What only `fix` is given."""

    scope: Scope
    project: Project
    earlier: EarlierResult | None = None
    """The result of a run that has located the cause already."""
    user_texts: Sequence[str] = ()
    cases: Path | None = None
    also: Sequence[Capture] = ()
    is_judge_offered: bool = False
    """Whether the one check is a judge that we offered, because the user gave none."""


class TestedFix(NamedTuple):
    result: FixResult
    patch: Patch | None


def fix(
    store: Store, capture: Capture, fix_options: FixOptions, options: RunOptions, operator: Operator
) -> TestedFix:
    """Return an edit that cures a capture's failure, and its patch. No file is written."""
    guards = [GuardInput(other.id, other, options.checks) for other in fix_options.also]
    if fix_options.cases:
        guards += guard_inputs.case_inputs(fix_options.cases, capture, options)
    answers = None
    free_answer = None
    if material := fix_options.scope.material:
        answers = review(store, capture, material, project=fix_options.project)
        free_answer = free_answers.if_not_sent(answers)
    # A user who has paid for a search has seen the findings, and wants to go on.
    if not free_answer and not fix_options.earlier:
        free_answer = free_answers.if_broken(store, capture, options.checks)
    if free_answer:
        warnings = [one for one in capture.meta.warnings if one.code in ("side-call", "unrecorded")]
        offline = replace(
            free_answer, capture=capture.id, model=capture.meta.model, warnings=warnings
        )
        return TestedFix(offline, None)

    captures = [capture, *(guard.capture for guard in guards)]
    run = Run(captures, options, "fix", cases_digest=guard_inputs.digest_of(guards))
    repair = _Repair(run, fix_options, answers, guards)
    with run.running_in_stages(operator, repair.stages()):
        repair.go()
    result, patch = repair.outcome()
    if result.edits and not result.guards:
        others = guard_inputs.could_guard(store, capture, result.edits[0].old)
        result = replace(result, could_guard=others)
    return TestedFix(run.with_receipt(result), patch)


class _Repair:
    """One run of `fix`. It can give a result at whatever point the run is stopped."""

    def __init__(
        self,
        run: Run,
        fix_options: FixOptions,
        answers: OfflineAnswers | None,
        guards: Sequence[GuardInput],
    ) -> None:
        self._run = run
        self._options = fix_options
        self._answers = answers
        earlier = fix_options.earlier
        known = cause_in(earlier, run.request.context) if earlier else None
        if known and not (answers or known.fixes or known.suspects or known.required):
            raise InputError(
                "That run names no text at fault, so an edit has to go into the ignored rule. "
                "Name that rule with --material TEXT."
            )
        # The paid questions only choose what to propose, which --try has settled.
        for_questions = None if fix_options.user_texts else answers
        self._locator = Locator(run, fix_options.scope, known, for_questions)

        deterministic = run.options.deterministic
        self._edit_stage = stage_costs.testing_edits(len(fix_options.user_texts), deterministic)
        self._guard_stage = stage_costs.guarding(len(guards), deterministic) if guards else None
        self._trials = Trials(run, Guards(run, guards), self._guard_stage)
        self._set_aside: list[RejectedEdit] = []
        self._early_ending: FixResult | None = None
        self._warn_before_spending(guards)

    def stages(self) -> list[PlannedStage]:
        """Return a usual run as the first stage, and then what a harder search would add."""
        first, *later = self._locator.stages()
        parts = [first, self._edit_stage]
        if self._guard_stage:
            parts.append(self._guard_stage)
        return [PlannedStage.of_parts("from the search to the patch", parts), *later]

    def go(self) -> None:
        """Take the paid steps."""
        self._early_ending = self._locator.locate()
        if self._early_ending:
            return
        cause = self._locator.cause
        rule = self._ignored_rule(cause)
        usual_rate = self._unedited().count.guess
        self._run.enter_stage(self._edit_stage)
        groups = []
        for group in self._proposed(cause, rule):
            candidates, rejected = drafting.sifted(self._run, group, rule)
            groups.append(candidates)
            self._set_aside += rejected
        spared = [*(one for fix in cause.fixes for one in fix), *cause.suspects, *cause.required]
        spared += self._answers.copies if self._answers else []
        self._trials.try_in_turn(groups, usual_rate, spared)

    def outcome(self) -> TestedFix:
        """Return what is known, with the patch of any edit that has passed."""
        cause = self._locator.cause
        result = self._early_ending or result_of_trials(self._run, self._trials, self._set_aside)
        unedited = self._unedited()
        result = replace(
            result,
            before=result.before or (unedited.result() if unedited.samples else None),
            located=None if self._early_ending else cause.summary,
            fixes=[[UnitRef.of(passage) for passage in fix] for fix in cause.fixes],
            suspects=[UnitRef.of(passage) for passage in cause.suspects],
            advice=result.advice or (None if result.edits else cause.advice),
            stages=self._run.stages_run,
        )
        best = self._trials.best
        if not result.edits or best is None:
            return TestedFix(result, None)
        try:
            patch = patch_of(best.candidate, self._options.project, self._run.masker.text)
        except NoPatch as reason:
            return TestedFix(replace(result, no_patch=str(reason)), None)
        return TestedFix(replace(result, patch=patch.diff), patch)

    def _proposed(self, cause: Cause, rule: Passage | None) -> list[list[Candidate]]:
        """Return the edits to try, in groups. A later group waits until the earlier has failed."""
        run = self._run
        if texts := self._options.user_texts:
            related = [one.passage for one in self._answers.related] if self._answers else []
            return [proposals.from_the_user(texts, cause, rule, related)]
        rewrites = []
        evidence = drafting.evidence_of(run, cause, rule)
        for proposal in proposals.for_the_writer(cause, rule):
            draft = drafting.draft_edit(run, proposal, evidence)
            if isinstance(draft, Candidate):
                rewrites.append(draft)
            else:
                self._set_aside.append(draft)
        return [rewrites, proposals.moves(run.request, cause, rule), proposals.deletions(cause)]

    def _ignored_rule(self, cause: Cause) -> Passage | None:
        """Return the whole rule that holds the material, or else the one a good reply needs."""
        if self._answers is None:
            return cause.required[0] if len(cause.required) == 1 else None
        places = self._answers.presence.places
        single = [place[0] for place in places if len(place) == 1]
        if not single:
            return None
        # A reply or a tool's result may quote the rule, and is not where it can be edited.
        copy = max(single, key=lambda one: (one.owner == "you", not one.block.call_id))
        units = [unit for unit in units_of(copy.block) if unit.overlaps(copy)]
        is_one_rule = len(units) == 1 and units[0].part == "instruction"
        return units[0] if is_one_rule else copy

    def _unedited(self) -> Arm:
        """Return every sample so far of the failing request as it is."""
        arms = [arm for arm in self._run.sampled_arms if arm.is_unedited and arm.capture == 0]
        return pooled("before", sorted(arms, key=lambda arm: (arm.label, len(arm.samples))))

    def _warn_before_spending(self, guards: Sequence[GuardInput]) -> None:
        run = self._run
        own_checks = run.options.checks
        if self._options.is_judge_offered:
            (question,) = own_checks.values("judge")
            run.warn(
                "judge-offered",
                f"With no check, a model judges each reply: {question} A check such as "
                "--expect TEXT costs less, and is surer.",
            )
        of_cases = [guard.checks for guard in guards if guard.checks is not own_checks]
        commands = dict.fromkeys(one for checks in of_cases for one in checks.values("check"))
        if commands:
            run.warn("case-commands", f"The checks run these shell commands: {'; '.join(commands)}")
        if any(checks.values("judge") for checks in of_cases):
            run.warn("case-judges", "The cases' judges make calls of their own, beyond the quote.")
