"""Turning what the trials have shown, finished or stopped, into the result of `fix`."""

from collections.abc import Sequence
from dataclasses import replace

from ctxtap.experiments.core.arms import ArmResult
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.fix.guards import Guarding
from ctxtap.experiments.fix.result import (
    FixResult,
    RejectedEdit,
    RejectionReason,
)
from ctxtap.experiments.fix.trials import Trial, Trials
from ctxtap.stats.rates import Count
from ctxtap.text import clip, plural

_NEAR_TIE = (
    "An edit to unrelated text cures it too, so the reply is a near tie that almost any change "
    "tips. No edit can be shown to be a fix on this input."
)
_MOST_NAMED_GUARDS = 3


def result_of_trials(run: Run, trials: Trials, set_aside: Sequence[RejectedEdit]) -> FixResult:
    """Return the result. `set_aside` are the edits that were never sent."""
    best = None if run.repeats_are_copies or trials.is_near_tie else trials.best
    rejected = [*set_aside, *(_rejection(t, best) for t in trials.all if t is not best)]
    if best:
        return replace(_success(run, best), rejected=rejected)

    reasons = {edit.reason for edit in rejected}
    if run.repeats_are_copies:
        summary = "A cache answered the repeats, so they are not samples and confirm nothing."
        return FixResult("inconclusive", summary)
    if trials.is_near_tie:
        return FixResult("inconclusive", _NEAR_TIE, rejected=rejected)
    if run.stopped:
        summary = "The run stopped before any edit had passed all of its tests."
        return FixResult("inconclusive", summary, rejected=rejected)
    if "harms" in reasons:
        summary = "Every edit that helps this input makes another one fail more often."
        return FixResult("harms", summary, rejected=rejected)
    if trials.all:
        summary = f"No edit was shown to help. The run tested {plural(len(trials.all), 'edit')}."
    elif rejected:
        summary = "None of the proposed edits was worth testing."
    else:
        summary = "No text that you can edit was found to be at fault, so no edit was tried."
    return FixResult("not-fixed", summary, rejected=rejected)


def _success(run: Run, trial: Trial) -> FixResult:
    assert trial.confirmation and trial.guarding
    before = trial.confirmation.baseline.result()
    after = replace(trial.confirmation.edited.result(), label="after")
    summary = (
        f"With this edit the request failed {after.fail} of {_replies(after)} times, against "
        f"{before.fail} of {_replies(before)} without it."
    )
    if unclear := after.undecided + after.not_applicable:
        summary += f" {unclear} more of its replies settled nothing, and were counted against it."
    if trial.verdict == "helps":
        summary += " That is a real fall, but less than by half."
    _warn_about_guards(run, trial.guarding)
    return FixResult(
        "fixed" if trial.verdict == "halves" else "improved",
        f"{summary} {_what_was_guarded(trial.guarding, run.options.deterministic)}",
        edits=trial.candidate.text_edits(),
        kind=trial.candidate.kind,
        before=before,
        after=after,
        control=trial.confirmation.control.result(),
        guards=trial.guarding.results,
        harm_bound=trial.guarding.bound,
    )


def _what_was_guarded(guarding: Guarding, deterministic: bool) -> str:
    if guarding.bound is None:
        tested = "passed without the edit" if guarding.results else "was tested"
        return f"No other input {tested}, so a harm of any size could have been missed."
    count = sum(guard.before.pass_ > 0 for guard in guarding.results)
    found = f"No harm was found on {plural(count, 'other input')}."
    if guarding.in_doubt:
        found = (
            f"No harm was shown on {plural(count, 'other input')}, but "
            f"{_names(guarding.in_doubt)} failed more often with it."
        )
    if deterministic:
        return f"{found} With --deterministic, a harm that comes and goes could have been missed."
    missed = f"{100 * guarding.bound.one_guard:.0f} points"
    if count > 1:
        missed = (
            f"{100 * guarding.bound.average:.0f} points on average, or {missed} on one of them,"
        )
    return f"{found} A rise in failures of up to {missed} could have been missed."


def _warn_about_guards(run: Run, guarding: Guarding) -> None:
    if guarding.untouched:
        run.warn(
            "guard-untouched",
            f"These do not hold the edited text, and were not sent: {_names(guarding.untouched)}.",
        )
    if useless := [guard.name for guard in guarding.results if not guard.before.pass_]:
        run.warn(
            "guard-fails-anyway",
            f"These fail even without the edit, so they guard nothing: {_names(useless)}.",
        )
    if guarding.in_doubt:
        run.warn(
            "guard-in-doubt",
            "These failed more often with the edit, though too seldom to show a harm: "
            f"{_names(guarding.in_doubt)}.",
        )


def _rejection(trial: Trial, best: Trial | None) -> RejectedEdit:
    arm = trial.confirmation.edited if trial.confirmation else trial.look
    reason, message = _why_rejected(trial, best)
    return RejectedEdit(
        trial.candidate.kind,
        trial.candidate.text_edits(),
        reason,
        message,
        after=arm.result() if arm.samples else None,
        guards=trial.guarding.results if trial.guarding else [],
    )


def _why_rejected(trial: Trial, best: Trial | None) -> tuple[RejectionReason, str]:
    if trial.guarding and trial.guarding.is_harmful:
        return "harms", f"It helps this input, but {_harm_in_words(trial.guarding)}."
    if trial.look.tally("invalid"):
        return "unusable", f"The provider refuses it ({trial.look.result().problem})."
    if trial.verdict == "no-help":
        return "no-help", "It was not shown to help."
    if trial.verdict == "any-edit-helps":
        return "any-edit-helps", "It helps, but so does an edit to unrelated text."
    if trial.verdict == "not-beyond-control":
        return "no-help", "It was not shown to help more than an edit to unrelated text."
    if best and trial.guard_glance:
        return "seems-to-harm", (
            f"It seems to harm the other inputs: at a first look, {trial.guard_glance} failed."
        )
    if best:
        return "not-needed", "Another edit was chosen before this one was tested in full."
    return "unfinished", "The run ended before this one was tested in full."


def _harm_in_words(guarding: Guarding) -> str:
    harmed = [guard for guard in guarding.results if guard.harmed]
    if not harmed:
        return "the other inputs, taken together, fail more often with it"
    first, *others = harmed
    words = (
        f"“{clip(first.name)}” then fails {_not_good(first.after)} times, against "
        f"{_not_good(first.before)} without it"
    )
    if others:
        words += f", and it harms {len(others)} more"
    return words


def _not_good(arm: ArmResult) -> Count:
    others = arm.undecided + arm.not_applicable + arm.invalid
    return Count(arm.fail + others, _replies(arm) + others)


def _replies(arm: ArmResult) -> int:
    return arm.fail + arm.pass_


def _names(names: Sequence[str]) -> str:
    named = ", ".join(f"“{clip(name)}”" for name in names[:_MOST_NAMED_GUARDS])
    if len(names) > _MOST_NAMED_GUARDS:
        named += f" and {len(names) - _MOST_NAMED_GUARDS} more"
    return named
