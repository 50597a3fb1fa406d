"""What every paid experiment answers with: a quote before it spends, and a result after."""

from dataclasses import dataclass, field

from ctxtap.context.model import Notice
from ctxtap.results import Result
from ctxtap.sampling.budget import Spend, StopReason


@dataclass(frozen=True)
class StageQuote:
    """What one stage of a run is likely to spend. A range's top is at most 4 times its bottom."""

    name: str
    expected_calls: int
    calls_range: tuple[int, int]
    cost_range: tuple[float, float] | None
    """If the provider caches nothing."""
    cost_range_if_cached: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class Quote(Result):
    """What a run would spend. Costs are US dollars at list price, or None for an unknown model."""

    dry_run: bool = True
    calls: int = 0
    """Calls made so far, which is none."""
    url: str | None = None
    """Where the calls would go. None when the answer needs no call."""
    model: str | None = None
    key_env: str | None = None
    missing_key: str | None = None
    """Why no call could be made yet."""
    edits: list[str] = field(default_factory=list)
    """What the user's edits turned out to name."""
    expected_calls: int = 0
    """This, the range, the tokens and the costs are those of the first stage."""
    calls_range: tuple[int, int] = (0, 0)
    stages: list[StageQuote] = field(default_factory=list)
    """The first stage, and those that follow only if it finds no answer."""
    parts: list[StageQuote] = field(default_factory=list)
    """The steps of the first stage, where it has several, as in `fix`."""
    judge_calls: int = 0
    judge_cost: float | None = 0
    """How much of the first stage's calls and cost is for a judge's votes."""
    max_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    cost_if_cached: float | None = 0
    max_cost: float | None = 0
    already_paid: int = 0
    """Replies that a resumed run has in its journal."""
    warnings: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class Stop:
    """Why a run ended before its answer."""

    reason: StopReason
    message: str


@dataclass(frozen=True)
class NextStep:
    """A command to run next, and what it is for."""

    why: str
    command: str


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    """The fields that every experiment's result has: what was run, and what it took."""

    capture: str = ""
    run: str | None = None
    """The run's id. None when the answer was found offline."""
    folder: str | None = None
    model: str | None = None
    seed: int | None = None
    deterministic: bool = False
    calls: int = 0
    spent: Spend = field(default_factory=Spend)
    stopped: Stop | None = None
    warnings: list[Notice] = field(default_factory=list)
    next: list[str] = field(default_factory=list)
    """Commands to run next."""
    next_steps: list[NextStep] = field(default_factory=list)
    """The same commands, each with what it is for, and any step that leads on to `fix`."""
    command: str = ""
    """The command that asks this question again."""
