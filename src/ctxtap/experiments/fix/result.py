"""The result of `fix`."""

from dataclasses import dataclass, field
from typing import Literal

from ctxtap.analysis.detectors.base import Finding
from ctxtap.context.ownership import Origin, Owner
from ctxtap.experiments.core.arms import ArmResult, UnitRef
from ctxtap.experiments.core.results import RunResult, StageQuote

type FixOutcome = Literal[
    "fixed", "improved", "not-fixed", "harms", "not-sent", "not-reproduced", "inconclusive"
]
type EditKind = Literal[
    "yours",  # a text that the user gave with --try
    "supersede",
    "carve-out",
    "narrow",
    "precedence",
    "override",
    "strengthen",
    "example",
    "move",
    "delete",
]
type RejectionReason = Literal[
    "unusable",  # The writer's reply was no edit, or the edit makes no valid request.
    "gives-away",
    "no-help",
    "any-edit-helps",
    "harms",
    "seems-to-harm",  # The guards failed at a first look, and another edit passed.
    "not-needed",  # Another edit was chosen.
    "unfinished",
]


@dataclass(frozen=True)
class TextEdit:
    """One text of the request, and what takes its place."""

    old: str
    """Empty for a text that is added at the end of the request."""
    new: str
    """Empty for a deletion."""
    origin: Origin | None
    id: str | None = None
    """The unit that `old` begins in."""
    owner: Owner | None = None


@dataclass(frozen=True)
class GuardResult:
    """How one other input fared without the edit and with it."""

    name: str
    before: ArmResult
    after: ArmResult
    harmed: bool


@dataclass(frozen=True)
class HarmBound:
    """The largest rises of a failure rate that the guards' samples leave possible, at 95%."""

    average: float
    one_guard: float


@dataclass(frozen=True)
class RejectedEdit:
    """An edit that was proposed, and is not the one handed over."""

    kind: EditKind
    edits: list[TextEdit]
    reason: RejectionReason
    message: str
    after: ArmResult | None = None
    """How the failing request fared with it, if it was sent."""
    guards: list[GuardResult] = field(default_factory=list)


@dataclass(frozen=True)
class OtherInput:
    """A capture that holds the edited text too, and so could guard the edit."""

    capture: str
    question: str


@dataclass(frozen=True)
class FixResult(RunResult):
    """An edit that cures a failure. Only `fixed` and `improved` have edits and a patch."""

    outcome: FixOutcome
    summary: str
    edits: list[TextEdit] = field(default_factory=list)
    kind: EditKind | None = None
    patch: str | None = None
    """A unified diff, with paths from the top of the repository."""
    no_patch: str | None = None
    """Why there are edits and no patch."""
    written: list[str] = field(default_factory=list)
    """The files that --write changed."""
    before: ArmResult | None = None
    """The unedited request. With an edit, only the fresh samples that confirmed it."""
    after: ArmResult | None = None
    control: ArmResult | None = None
    """Edits of like size to unrelated text."""
    guards: list[GuardResult] = field(default_factory=list)
    harm_bound: HarmBound | None = None
    """How large a harm could have been missed. With no guards it is None, and any could."""
    could_guard: list[OtherInput] = field(default_factory=list)
    """With no guards, some captures that hold the same text. None of them was sent."""
    rejected: list[RejectedEdit] = field(default_factory=list)
    located: str | None = None
    """What the search, or the paid questions, said of the cause."""
    fixes: list[list[UnitRef]] = field(default_factory=list)
    """The smallest removals that were shown to cure the failure, as in `bisect`."""
    suspects: list[UnitRef] = field(default_factory=list)
    """The search's best guess, where it showed no such removal."""
    findings: list[Finding] = field(default_factory=list)
    """The signs of a broken request that kept anything from being sent."""
    advice: str | None = None
    stages: list[StageQuote] = field(default_factory=list)
    """The quote of each stage that ran."""
