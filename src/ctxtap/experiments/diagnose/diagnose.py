"""`ctxtap diagnose`: ask the five questions, offline first and then with replays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctxtap.analysis.detectors.findings import LOOKED_FOR, run_detectors
from ctxtap.analysis.five_questions import NAMES, Certainty, OfflineAnswers, Question, review
from ctxtap.analysis.overlaps import overlaps
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.context.model import Notice, Passage
from ctxtap.errors import InputError
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.diagnose.result import (
    DiagnoseResult,
    OverviewResult,
    Verdict,
    diagnose_result,
)
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store
from ctxtap.text import clip, plural
from ctxtap.userfiles import UserText

_LIMITING_CODES = ("side-call", "unrecorded")
_NO_REPLAY = Notice(
    "no-replay", "Nothing was replayed: replays need a rule that the model is known to have got."
)


@dataclass(frozen=True)
class Complaint:
    """What the model ignored, and what else the user knows."""

    material: UserText
    others: Sequence[str] = ()
    """Passages that the user thinks compete with the material."""
    instruction: str | None = None
    """What tells the model to use the material."""
    samples: int | None = None
    """The most samples per arm."""
    project: Project | None = None
    """Where the material may stand in a rules file."""


def diagnose(
    store: Store, capture: Capture, complaint: Complaint, options: RunOptions, operator: Operator
) -> DiagnoseResult:
    """Return why the material was ignored. Replays need a check, and material that was sent."""
    answers = review(store, capture, complaint.material, complaint.others, complaint.project)
    instruction = _find_instruction(capture, complaint.instruction)
    if not options.checks or not answers.place:
        return _offline_result(capture, answers, has_checks=bool(options.checks))

    # These bring httpx, which an offline diagnosis must not wait for.
    from ctxtap.experiments.core.run import Run
    from ctxtap.experiments.diagnose.replayed_questions import ReplayedQuestions

    run = Run([capture], options, "diagnose")
    questions = ReplayedQuestions(run, answers, instruction, complaint.samples)
    with run.running(operator, questions.expected_samples, questions.most_samples):
        questions.ask()
    return run.with_receipt(questions.result())


def overview(store: Store, capture: Capture) -> OverviewResult:
    """Return what looks wrong in a capture, when no material is named."""
    findings = run_detectors(store, capture)
    conflicts = [finding.message for finding in findings if finding.code == "conflict"]
    questions = {name: Question(name) for name in NAMES}
    if conflicts:
        questions["contradicted"] = Question("contradicted", "yes", " ".join(conflicts), "observed")
    summary = (
        f"None of these was found: {'; '.join(LOOKED_FOR)}. Most causes leave no such sign, so "
        "next, name what the model ignored."
    )
    if findings:
        things = plural(len(findings), "thing")
        summary = f"{things} in this capture may matter. None is shown to cause a failure."
    return OverviewResult(
        verdict="contradicted" if conflicts else "needs-replay",
        summary=summary,
        findings=findings,
        questions=list(questions.values()),
        overlaps=overlaps(capture.context),
        capture=capture.id,
        model=capture.meta.model,
        warnings=_warnings_about(capture),
    )


def _warnings_about(capture: Capture) -> list[Notice]:
    """Return those of a capture's warnings that limit what any answer about it is worth."""
    return [notice for notice in capture.meta.warnings if notice.code in _LIMITING_CODES]


def _find_instruction(capture: Capture, text: str | None) -> Sequence[Passage]:
    """Return the last place where --instruction stands, or refuse one that stands nowhere."""
    if text is None:
        return ()
    places = occurrences(capture.context, text)
    if not places:
        raise InputError(
            f"--instruction {clip(text)!r} is not in the request. "
            "Diagnose it as the --material first."
        )
    return places[-1]


def _offline_result(capture: Capture, answers: OfflineAnswers, has_checks: bool) -> DiagnoseResult:
    verdict, certainty = _offline_verdict(answers)
    result = diagnose_result(verdict, certainty, answers)
    warnings = _warnings_about(capture)
    if has_checks:
        warnings.append(_NO_REPLAY)
    # Unlike Path.is_file, this takes a text that is too long for a path.
    if not answers.place and os.path.isfile(answers.material):  # noqa: PTH113
        message = (
            f"--material was taken as the text {answers.material!r}, which is also a file. "
            f"To ask about that file's content, write @{answers.material}."
        )
        warnings.append(Notice("material-names-a-file", message))
    return replace(result, capture=capture.id, model=capture.meta.model, warnings=warnings)


def _offline_verdict(answers: OfflineAnswers) -> tuple[Verdict, Certainty | None]:
    """Return what the capture alone can show, and how sure that is."""
    present = answers.questions["present"]
    if present.answer == "unknown":
        return "unknown", present.certainty
    if present.answer != "yes":
        return "absent", present.certainty
    if answers.questions["contradicted"].answer == "yes":
        return "contradicted", "observed"
    return "needs-replay", None
