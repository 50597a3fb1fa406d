"""What every paid experiment is given: its options, and whoever watches and pays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ctxtap import run_defaults
from ctxtap.checks.checks import Checks
from ctxtap.experiments.core.results import Quote, StageQuote
from ctxtap.sampling.budget import Spend
from ctxtap.sampling.destination import Destination


@dataclass(frozen=True)
class RunOptions:
    """The flags that the paid commands share. docs/replay.md describes each."""

    dumps: Path
    checks: Checks
    destination: Destination = field(default_factory=Destination)
    model: str | None = None
    concurrency: int = run_defaults.CONCURRENCY
    max_calls: int = run_defaults.MAX_CALLS
    max_cost: float | None = None
    timeout: float = run_defaults.TIMEOUT_SECONDS
    seed: int | None = None
    resume: str | None = None
    deterministic: bool = False
    allow_side_effects: bool = False
    judge_model: str | None = None
    judge_repeats: int = run_defaults.JUDGE_REPEATS
    writer_model: str | None = None
    partial_credit: bool = False
    redact: tuple[str, ...] = ()
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The credentials that the user's edits put into the request."""

    @property
    def calls_per_sample(self) -> int:
        """The most calls that one sample takes: its own, and the votes of each judge."""
        return 1 + len(self.checks.values("judge")) * self.judge_repeats


class Operator(Protocol):
    """Whoever pays for a run and watches it: a person at a terminal, or a program."""

    def note(self, message: str) -> None:
        """Hear of something that is no part of the result, such as a wait for the index."""

    def approve(self, quote: Quote) -> None:
        """Return to let the run spend, or raise."""

    def approve_more(self, stage: StageQuote, spend: Spend) -> bool:
        """Return whether the run may go on with a stage that the first quote did not cover."""

    def started(self, run_id: str, interrupt: Callable[[], None]) -> None:
        """Hear that the run has begun. Calling `interrupt` stops it, with its result so far."""

    def progress(self, doing: str, spend: Spend) -> None:
        """Hear what the run is doing. This may be called from any thread."""

    def finished(self) -> None:
        """Hear that the run sends nothing more."""

    def typed_command(self, lasting_names: Mapping[str, str]) -> str | None:
        """Return the command line that asked for the run, if one did.

        `lasting_names` has a name for each reference, which is an id in place of `last`.
        """
