"""The results of `diagnose`, and the summary and the advice that go with each verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.five_questions import (
    Certainty,
    OfflineAnswers,
    Question,
    RivalReport,
)
from ctxtap.analysis.overlaps import Overlap
from ctxtap.analysis.presence.find import PresenceStatus
from ctxtap.analysis.related import Excerpt
from ctxtap.experiments.core.arms import ArmResult, Effect, UnitRef
from ctxtap.experiments.core.results import RunResult

type Verdict = Literal[
    "absent",
    "unknown",
    "contradicted",
    "position",
    "drowned",
    "prompt-or-model",
    "interference",
    "needs-replay",
    "not-reproduced",
    "inconclusive",
]

# The labels of the two deletions that can confirm a contradiction.
PLAIN_RIVALS_DELETED = "rivals deleted"
CHOSEN_TEXT_DELETED = "conflicting text deleted"

_SUMMARIES: dict[Verdict, str] = {
    "absent": "The rule you asked about did not reach the model whole.",
    "unknown": "The capture cannot show whether the rule you asked about reached the model.",
    "contradicted": "The context also says something else on the same subject.",
    "position": "The model misses the rule you asked about where it is, and follows it at the end.",
    "drowned": "The model loses the rule you asked about in the rest of the context.",
    "prompt-or-model": (
        "The request fails with nothing else in it, so the rest of the context is not the cause."
    ),
    "interference": (
        "The model gets it right with less around it, so something else in the context is in "
        "the way."
    ),
    "needs-replay": (
        "The rule you asked about was sent. Read the related text for anything that goes against "
        "it. Only replays can show a cause."
    ),
    "not-reproduced": "The request did not fail when it was sent again.",
    "inconclusive": "The replays single out no cause.",
}
_ADVICE: dict[Verdict, str] = {
    "contradicted": (
        "Supersede instead of accumulating: take the old statement out when the new one goes in."
    ),
    "position": "Reorder: put the rule last, just before the question.",
    "drowned": "Trim: send fewer documents, shorter tool results or less history.",
    "prompt-or-model": (
        "Work on the minimal request: check that it says all that the reply needs, then try "
        "another model on it."
    ),
    "interference": "Find what interferes with `ctxtap bisect`, and remove it.",
}
_IMITATION_ADVICE = (
    "Start a new conversation, or correct those of the earlier replies that break the rule. "
    "A model copies its own past."
)
_RELATED_SUMMARY = (
    "A related text is in the way: deleting it helps, and deleting other text does not."
)
_RELATED_ADVICE = (
    "Delete that text. Read the replies first: if a good one needs what it says, reword it instead."
)
_USER_ADVICE = (
    "That text is the user's own. If it is what the task is about, deleting it is no fix. If it "
    "overrides your rule, make the rule say that it holds whatever a user asks."
)
_OVERRIDE_ADVICE = (
    "The client's own text cannot be edited. Make your rule name it, and say what to do instead."
)
_ABSENCE_ADVICE: dict[PresenceStatus, str] = {
    "truncated": (
        "Raise or remove the length limit that cuts it, in the code that builds the request."
    ),
    "altered": "Find the step that rewrites it, or the stale copy that is sent in its place.",
    "empty": "Find out why that block came back empty, and make the app treat that as an error.",
    "evicted": "Pin it, so that trimming or summarising the history cannot drop it.",
    "never-sent": "Look at the code that should retrieve or insert it. No wording can help.",
    "server-cut": (
        "Raise the server's context size, or move it to a role that the server's template keeps."
    ),
}


@dataclass(frozen=True)
class DiagnoseResult(RunResult):
    """Why the model ignored the material."""

    verdict: Verdict
    certainty: Certainty | None
    """`observed` in the capture, `suspected`, or `confirmed` by replays."""
    summary: str
    fix: str | None
    """A sentence of advice on what to change."""
    presence: PresenceStatus
    questions: list[Question]
    """The five questions, each with its answer and its evidence."""
    rivals: list[RivalReport]
    """Passages that say something else on the material's subject."""
    suspects: list[UnitRef]
    """The model's earlier replies that fail the same checks."""
    fresh: str | None = None
    """What the fresh conversation showed."""
    arms: list[ArmResult] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    minimal_request: str | None = None
    """The path of the isolated request, in the run's folder."""
    related: list[Excerpt] = field(default_factory=list)
    """The five other sentences most about the material's subject, best first. It claims nothing."""
    findings: list[Finding] = field(default_factory=list)
    """Signs of a broken request that touch the material or the reply."""
    edit: list[str] = field(default_factory=list)
    """The flags of `replay` for the edit that was shown to help."""
    include: list[str] = field(default_factory=list)
    """The units that `bisect` must be told to search, if the cause is in one that it would keep."""


@dataclass(frozen=True)
class OverviewResult(RunResult):
    """What looks wrong in a capture as a whole: a diagnosis with no material."""

    verdict: Verdict
    summary: str
    findings: list[Finding]
    questions: list[Question]
    overlaps: list[Overlap] = field(default_factory=list)
    """Rules of the user's, each with what their coding agent's own text says on that subject."""


def diagnose_result(
    verdict: Verdict,
    certainty: Certainty | None,
    answers: OfflineAnswers,
    remark: str = "",
    suspects: Sequence[UnitRef] = (),
) -> DiagnoseResult:
    """Return the result for a verdict. `remark` is added to the verdict's own summary."""
    summary = _SUMMARIES[verdict]
    fix = _ADVICE.get(verdict)
    if verdict in ("absent", "unknown") and answers.presence.advice:
        fix = answers.presence.advice
    elif verdict in ("needs-replay", "inconclusive") and answers.presence.is_escaped:
        fix = answers.presence.advice
        remark = f"It was sent only as escapes, which a model may not read. {remark}"
    elif verdict == "absent":
        fix = _ABSENCE_ADVICE[answers.presence.status]
    elif verdict == "interference" and suspects:
        fix = _IMITATION_ADVICE
    elif verdict == "contradicted":
        summary, fix = _about_the_rivals(answers.rival_reports)
    return DiagnoseResult(
        verdict=verdict,
        certainty=certainty,
        summary=f"{summary} {remark}".strip(),
        fix=fix,
        presence=answers.presence.status,
        questions=list(answers.questions.values()),
        rivals=list(answers.rival_reports),
        suspects=list(suspects),
        related=[Excerpt.of(sentence) for sentence in answers.related],
        findings=list(answers.findings),
    )


def _about_the_rivals(reports: Sequence[RivalReport]) -> tuple[str, str]:
    """Return the summary and the advice for a contradiction.

    A text that was only related is known to cause the failure, but not to say something else.
    """
    only_related = [report for report in reports if report.strength == "confirmed"]
    summary = _RELATED_SUMMARY if only_related else _SUMMARIES["contradicted"]
    owners = {report.owner for report in only_related or reports}
    if owners == {"client"}:
        return summary, _OVERRIDE_ADVICE
    if owners == {"user"} and only_related:
        return summary, _USER_ADVICE
    return summary, _RELATED_ADVICE if only_related else _ADVICE["contradicted"]
