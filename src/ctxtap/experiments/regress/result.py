"""What `regress` answers with."""

from dataclasses import dataclass
from typing import Literal

from ctxtap.context.ownership import Origin, Owner
from ctxtap.experiments.core.arms import ArmResult
from ctxtap.experiments.core.results import RunResult
from ctxtap.stats.regression_search import RegressOutcome

type PromptChange = Literal["changed", "added", "removed", "moved", "unchanged"]

type BlockVerdict = Literal["culprit", "interaction", "cleared", "inconclusive"]
"""Reverting a `culprit` alone wins back some of the loss. An `interaction` needs another block."""


@dataclass(frozen=True)
class BlockResult:
    """What one block of the prompt had to do with the loss."""

    name: str
    change: PromptChange
    verdict: BlockVerdict
    recovery: float | None
    """The share of the loss that reverting it wins back."""
    wins: int
    """The cases in which its revert did clearly better than the candidate."""
    losses: int
    """The cases in which its revert did clearly worse."""
    text: str
    origin: Origin | None = None
    """Where its prompt file has it. This and `owner` are None when captures are compared."""
    owner: Owner | None = None


@dataclass(frozen=True)
class CaseResult:
    """One case's mean score on each version."""

    name: str
    input: str | None
    baseline: float | None
    candidate: float | None
    reply: str | None
    """The candidate's usual reply."""
    reason: str | None = None
    """Why the candidate's replies failed: the commonest reason that the checks gave."""


@dataclass(frozen=True)
class RegressResult(RunResult):
    """Whether the candidate lost score, on which cases, and through which blocks."""

    outcome: RegressOutcome
    summary: str
    scores: dict[str, float | None]
    """The scores of `baseline` and `candidate` over the whole suite, from the screen."""
    loss_interval: tuple[float, float] | None
    """An interval of about 95% for the loss over the whole suite."""
    blocks: list[BlockResult]
    interactions: list[list[str]]
    """The pairs of blocks that win the loss back only together."""
    cases: int
    carried_by: list[CaseResult]
    """The cases that got worse. It is empty when the loss is spread over the suite."""
    improved: list[CaseResult]
    control: bool
    arms: list[ArmResult]
    """Each variant, over the cases that got worse, or over all if none stands out."""
