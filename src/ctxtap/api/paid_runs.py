"""What the paid functions share: their options, running with nobody to ask, and finishing a run."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, cast

from ctxtap import run_defaults
from ctxtap.api.arguments import checks_of, dumps_folder, whole_number
from ctxtap.api.command_lines import FUNCTION_PLACEHOLDER, command_line
from ctxtap.api.keywords import RunKeywords, Text, as_list
from ctxtap.api.selecting import log_note
from ctxtap.config import Config
from ctxtap.errors import InputError, OutsideError
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.results import NextStep, Quote, RunResult, StageQuote
from ctxtap.masking.environment import environment_secrets
from ctxtap.masking.masker import Masker
from ctxtap.sampling.budget import Spend
from ctxtap.sampling.destination import Destination
from ctxtap.store import atomic_files
from ctxtap.store.run_journal import run_masker, write_result
from ctxtap.views.document import Document
from ctxtap.views.markdown import as_markdown


def run_options(keywords: RunKeywords) -> RunOptions:
    """Return the options among some keywords, or refuse a value that is out of range."""
    numbers: dict[str, Any] = {
        "concurrency": whole_number(
            "concurrency", keywords.get("concurrency"), 1, run_defaults.MOST_CONCURRENCY
        ),
        "max_calls": whole_number("max_calls", keywords.get("max_calls"), 1),
        "judge_repeats": whole_number("judge_repeats", keywords.get("judge_repeats"), 1),
        "seed": whole_number("seed", keywords.get("seed"), 0, run_defaults.LARGEST_SEED),
        "max_cost": _above_zero("max_cost", keywords.get("max_cost")),
        "timeout": _above_zero("timeout", keywords.get("timeout")),
    }
    resume = keywords.get("resume")
    return RunOptions(
        dumps=dumps_folder(keywords.get("dumps")),
        checks=checks_of(keywords),
        destination=Destination(
            keywords.get("upstream"), keywords.get("key_env"), as_list(keywords.get("header"))
        ),
        model=keywords.get("model"),
        resume=os.fspath(resume) if resume else None,
        deterministic=bool(keywords.get("deterministic")),
        allow_side_effects=bool(keywords.get("allow_side_effects")),
        judge_model=keywords.get("judge_model"),
        redact=tuple(as_list(keywords.get("redact"))),
        **{name: value for name, value in numbers.items() if value is not None},
    )


def as_flag_value(text: Text) -> str:
    """Return a text as a flag would take it: a path object becomes `@FILE`."""
    return f"@{os.fspath(text)}" if isinstance(text, os.PathLike) else text


def finish[R: RunResult](
    result: R,
    operator: Operator,
    name: str,
    lasting_names: Mapping[str, str],
    keywords: Mapping[str, Any],
    *,
    refs: Sequence[str] = (),
    next_steps: Sequence[NextStep] = (),
    to_fix: NextStep | None = None,
    secrets: Sequence[str] = (),
) -> R:
    """Return a result masked and with its commands filled in, and store it in its run, if any.

    `name` is the command's, and `lasting_names` has a name for each reference that it was given.
    Where no command line asked for the run, one is written from `refs` and `keywords`.
    `to_fix` is a further step, which leads from another command to `fix`.
    `secrets` are any credentials among the keywords besides the destination's.
    """
    next_steps = [_with_placeholder_explained(step) for step in next_steps]
    words = [name, *(lasting_names[ref] for ref in refs)]
    command = operator.typed_command(lasting_names) or command_line(
        words, keywords, names=keywords.keys()
    )
    next_lines = [step.command for step in next_steps]
    if to_fix:
        # It stays out of `next`: programs add `replay`'s flags to those, which `fix` would refuse.
        next_steps = [*next_steps, _with_placeholder_explained(to_fix)]
    result = replace(
        result,
        command=command,
        next=next_lines,
        next_steps=next_steps,
    )
    if not result.folder:
        # Nothing is stored, so only what the shell may have expanded is masked.
        masker = Masker(Config(mask=False), environment_secrets())
        commands = {name: getattr(result, name) for name in ("command", "next", "next_steps")}
        return replace(result, **masker.value(commands))
    options = run_options(cast(RunKeywords, keywords))
    masked: R = run_masker(options.redact, [*options.destination.secrets, *secrets]).value(result)
    # The answer is paid for, so a full disk must not keep it from the user.
    with suppress(OSError):
        write_result(Path(result.folder), masked)
    return masked


def save_report(result: RunResult, document: Document) -> None:
    """Keep a run's report in its folder, as `report.md`."""
    if result.folder:
        with suppress(OSError):  # `ctxtap report` can write it again from the result.
            atomic_files.write(Path(result.folder, "report.md"), as_markdown(document).encode())


def unattended[R: RunResult](
    experiment: Callable[[Operator], R], keywords: RunKeywords, dry_run: bool
) -> R | Quote:
    """Run an experiment for a program, and return its result, or with `dry_run` its quote."""
    has_budget = keywords.get("max_calls") is not None or keywords.get("max_cost") is not None
    try:
        result = experiment(_Program(dry_run, has_budget))
    except _Quoted as quoted:
        return quoted.quote
    if dry_run:
        return Quote(model=result.model, warnings=result.warnings)  # It needed no call.
    if result.stopped and result.stopped.reason == "interrupted":
        # The run is stored by now. The caller's own loop must still end, as Ctrl-C asked.
        raise KeyboardInterrupt(f"To go on, call it again with resume={result.run!r}.")
    return result


class _Quoted(Exception):
    """Ends a dry run at the point where a real one would start to spend."""

    def __init__(self, quote: Quote) -> None:
        super().__init__()
        self.quote = quote


class _Program:
    """The operator of a run that a program started. It asks nothing and prints nothing."""

    def __init__(self, dry_run: bool, has_budget: bool) -> None:
        self._dry_run = dry_run
        self._has_budget = has_budget

    def note(self, message: str) -> None:
        log_note(message)

    def approve(self, quote: Quote) -> None:
        if self._dry_run:
            raise _Quoted(quote)
        if not self._has_budget:
            raise InputError(
                f"This would make about {quote.expected_calls:,} paid calls, so it needs a "
                "budget. Pass max_calls or max_cost, or dry_run=True for the whole quote."
            )
        if quote.missing_key:
            raise OutsideError(quote.missing_key)

    def approve_more(self, stage: StageQuote, spend: Spend) -> bool:
        return True  # The budget that the program had to give is its answer.

    def started(self, run_id: str, interrupt: Callable[[], None]) -> None:
        log_note(f"Started the run {run_id}.")

    def progress(self, doing: str, spend: Spend) -> None:
        pass

    def finished(self) -> None:
        pass

    def typed_command(self, lasting_names: Mapping[str, str]) -> None:
        return None


def _with_placeholder_explained(step: NextStep) -> NextStep:
    if FUNCTION_PLACEHOLDER not in step.command:
        return step
    hint = f"Put a command that does your function's work in place of {FUNCTION_PLACEHOLDER}."
    return replace(step, why=f"{hint} {step.why}")


def _above_zero(name: str, value: float | None) -> float | None:
    if value is None:
        return None
    # No cost is ever above NaN, so such a budget would never stop a run.
    if isinstance(value, Real) and math.isfinite(value) and value > 0:
        return float(value)
    raise InputError(f"{name} must be a number above 0, not {value!r}.")
