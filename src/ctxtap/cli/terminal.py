"""A paid run at a terminal: the quote, asking before spending, the progress bar, and Ctrl-C."""

import shlex
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import pairwise
from typing import TYPE_CHECKING

import click

from ctxtap.cli.options.common import note, say, say_json
from ctxtap.errors import InputError, OutsideError

if TYPE_CHECKING:
    from ctxtap.experiments.core.results import Quote, StageQuote
    from ctxtap.sampling.budget import Spend


class Terminal:
    """The operator of a run that a command started."""

    def __init__(self, dry_run: bool, yes: bool, as_json: bool) -> None:
        self._dry_run = dry_run
        self._yes = yes
        self._as_json = as_json
        self._expected_calls = 0
        self._interrupt: Callable[[], None] | None = None
        self._bar: _ProgressBar | None = None
        self._until_finished = ExitStack()

    def note(self, message: str) -> None:
        note(message)

    def approve(self, quote: "Quote") -> None:
        """Show the quote, and ask whether to go ahead. A dry run exits here."""
        from ctxtap.views.text.quote import quote_lines

        if self._dry_run:
            if self._as_json:
                say_json(quote)
            else:
                say([*quote_lines(quote), "Dry run: nothing was sent."])
            raise click.exceptions.Exit(0)
        if quote.missing_key:
            raise OutsideError(quote.missing_key)
        note(*quote_lines(quote))
        go_ahead(self._yes)
        self._expected_calls = quote.expected_calls

    def approve_more(self, stage: "StageQuote", spend: "Spend") -> bool:
        """Show what going on would cost, and ask, unless nobody is there to answer."""
        from ctxtap.views.text.quote import next_stage_line

        self._expected_calls = spend.calls + stage.expected_calls
        self.finished()  # The progress bar would write over the question.
        note(next_stage_line(stage, spend))
        if not self._yes and sys.stdin.isatty():
            try:
                if not click.confirm("Go on?", err=True):
                    return False
            except click.Abort:
                return False
        self._watch()
        return True

    def started(self, run_id: str, interrupt: Callable[[], None]) -> None:
        note(f"run     {run_id}", "")
        self._interrupt = interrupt
        self._watch()

    def _watch(self) -> None:
        """Start the progress bar, and make Ctrl-C and SIGTERM stop the run in good order."""

        def stop(*_: object) -> None:
            assert self._interrupt
            self._interrupt()
            if self._bar:
                self._bar.show_stopping()

        for number in (signal.SIGINT, signal.SIGTERM):
            previous_handler = signal.signal(number, stop)
            self._until_finished.callback(signal.signal, number, previous_handler)
        if sys.stderr.isatty():
            self._bar = _ProgressBar(self._expected_calls)
            self._until_finished.callback(self._bar.close)

    def progress(self, doing: str, spend: "Spend") -> None:
        if self._bar:
            self._bar.show(doing, spend)

    def finished(self) -> None:
        self._until_finished.close()

    def typed_command(self, lasting_names: Mapping[str, str]) -> str:
        return as_typed(lasting_names)


class _ProgressBar:
    def __init__(self, expected_calls: int) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        self._expected_calls = expected_calls
        self._stopping = False
        self._progress = Progress(
            "{task.description}",
            BarColumn(20),
            TextColumn("{task.completed} calls {task.fields[cost]}"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._progress.start()
        self._task = self._progress.add_task("starting", cost="")

    def show(self, doing: str, spend: "Spend") -> None:
        from ctxtap.views.text.layout import dollars

        if self._stopping:
            return
        self._progress.update(
            self._task,
            description=doing,
            completed=spend.calls,
            # A run that passes its quote must not look finished.
            total=max(self._expected_calls, spend.calls + 1),
            cost=dollars(spend.cost) if spend.cost else "",
        )

    def show_stopping(self) -> None:
        self._stopping = True
        description = "stopping (Ctrl-C again abandons the calls in flight)"
        self._progress.update(self._task, description=description)

    def close(self) -> None:
        self._progress.stop()


def go_ahead(yes: bool) -> None:
    """Return if the user agrees to spend, or has with --yes. Raise otherwise."""
    if yes:
        return
    try:
        agreed = click.confirm("Go ahead?", err=True)
    except click.Abort:
        note("")
        raise InputError("Nothing was sent. To go ahead without being asked, add --yes.") from None
    if not agreed:
        raise InputError("Nothing was sent.")


def as_typed(lasting_names: Mapping[str, str] | None = None) -> str:
    """Return the current command, without its secret values, and with an id in place of `last`."""
    from ctxtap.api.command_lines import storable_value
    from ctxtap.store.store import LAST_CAPTURE

    context = click.get_current_context()
    names = lasting_names or {}
    other_flags = _flags_of_other_values(context.command)
    line = ["ctxtap"]
    for previous, word in pairwise(["", *context.meta["ctxtap.words"]]):
        flag, equals, value = word.partition("=")
        if equals and flag.startswith("--") and previous not in other_flags:
            line.append(f"{flag}={storable_value(flag, value)}")
        elif LAST_CAPTURE.fullmatch(word) and previous not in other_flags:
            line.append(names.get(word, word))
        else:
            line.append(storable_value(previous, word))
    return shlex.join(line)


def _flags_of_other_values(command: click.Command) -> set[str]:
    """Return the flags whose value is no reference, so that `last` after one is just a word."""
    flags = set()
    for option in command.params:
        takes_value = isinstance(option, click.Option) and not option.is_flag
        takes_reference = "REF" in (option.metavar or "")
        if takes_value and not takes_reference:
            flags.update(option.opts)
    return flags
