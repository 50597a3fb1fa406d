"""The `ctxtap` command. A subcommand's file is imported only when it runs, for a fast start."""

import atexit
import gc
import importlib
import io
import keyword
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

import click

from ctxtap.errors import CtxtapError, OutsideError
from ctxtap.store.out_files import DISK_FAILURES
from ctxtap.text import printable

# Each is defined in the file of its name in `commands/`. --help lists them with no import.
_GROUPS = {
    "Start here": {
        "demo": "See it all on a simulated model, with no key.",
        "run": "Run a command and record its model calls.",
        "diagnose": "Ask why the model ignored something.",
        "fix": "Go from an ignored rule to a tested patch.",
    },
    "Record in other ways": {
        "import": "Add recorded calls to the store.",
        "proxy": "Record model calls on their way to an API.",
    },
    "Look at what was sent, for free": {
        "ui": "Browse the store on a local, read-only page.",
        "ls": "List captures, oldest first.",
        "show": "Show a capture's blocks, token counts and reply.",
        "grep": "Find the blocks that hold a text.",
        "trace": "Follow a rules file through conversations.",
        "diff": "Show what changed between two requests.",
        "cache": "Find where and why the prompt cache broke.",
        "stats": "Show where the window goes, and what grew.",
    },
    "Test a cause with paid replays": {
        "replay": "Send requests again, and count how often they fail.",
        "bisect": "Find the smallest cause of a failure.",
        "ablate": "Measure the effect of each block.",
    },
    "Catch and trace regressions": {
        "check": "Fail if a request breaks a limit: a gate for CI.",
        "regress": "Find which block of a new prompt lost the score.",
        "classify": "Judge a revision for `git bisect run`.",
        "history": "Find the first bad commit or configuration.",
    },
    "Share and tidy up": {
        "report": "Write a capture or a run as one file.",
        "export": "Hand captures to other tools.",
        "pack": "Fold older captures into small archives.",
        "unpack": "Restore packed captures to their folders: those named or filtered, or all.",
        "prune": "Delete old captures.",
    },
    "Set up": {
        "vocab": "Download the tokenizer's vocabularies.",
        "completion": "Print the script that completes commands, flags and ids.",
    },
}
_COMMANDS = [name for group in _GROUPS.values() for name in group]


# `git bisect run` reads any exit code from 1 to 127 as a verdict, and stops at a higher one.
_CLASSIFY_ERROR = 128
_CLASSIFY_CRASH = 129
_INTERRUPTED = 130
# What click exits with when the reader of a pipe has gone.
_BROKEN_PIPE = 1
# Listing a large store makes many objects and no cycles, so frequent collection only costs time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class VerdictExit(BaseException):
    """The exit code of a `classify` that came to a verdict. Nothing else may exit as if it had."""

    def __init__(self, code: int) -> None:
        self.code = code


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **settings: Any) -> Any:
        """Run a command. Around `classify`, keep our own faults from looking like a verdict."""
        run = partial(_with_output_checked, partial(super().main, args, *rest, **settings))
        if not _means_classify(sys.argv[1:] if args is None else args):
            return run()
        try:
            return run()
        except VerdictExit as verdict:
            sys.exit(verdict.code)
        except SystemExit as leaving:
            sys.exit(leaving.code if leaving.code in (0, _INTERRUPTED) else _CLASSIFY_ERROR)
        except Exception:
            import traceback

            traceback.print_exc()
            sys.exit(_CLASSIFY_CRASH)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["ctxtap.words"] = list(args)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, group in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in group.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(
            importlib.import_module(f"ctxtap.cli.commands.{name}"), name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and turn an expected failure into one message and its exit code."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Python would otherwise search every object again as it exits.
        try:
            return super().invoke(ctx)
        except CtxtapError as error:
            _print_error(str(error))
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)


def _with_output_checked(run: Callable[[], Any]) -> Any:
    """Run a command and flush its output, so that a full disk or a closed pipe is no crash."""
    if sys.stdout is None:  # It was closed, as by `>&-`.
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        try:
            return run()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        sys.exit(_BROKEN_PIPE)
    except OSError as error:
        if error.errno not in DISK_FAILURES:
            raise
        place = error.filename or "the output"
        _print_error(f"Cannot write {place}: {error.strerror}. Free some space, and try again.")
        sys.exit(OutsideError.exit_code)
    finally:
        _discard_if_unwritable(sys.stdout)
        _discard_if_unwritable(sys.stderr)


def _discard_if_unwritable(stream: TextIO | None) -> None:
    """Drop what a stream holds and cannot write. Python would fail on it again as it exits."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _print_error(message: str) -> None:
    with suppress(OSError):  # The exit code still tells.
        click.echo(f"Error: {printable(message)}", err=True)


def _means_classify(args: Sequence[str]) -> bool:
    """Return whether the user meant `classify`, even if they misspelt it or left it out."""
    own_words = list(takewhile(lambda word: word != "--", args))
    for word in own_words:
        if word in _COMMANDS:
            return word == "classify"
    return "--policy" in own_words or bool(get_close_matches("classify", own_words))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ctxtap")
def main() -> None:
    """The debugger for "the model ignored my instruction".

    \b
      ctxtap demo                                    see the whole story, with no key
      ctxtap run -- python app.py                    record what your app sends
      ctxtap diagnose last --material "Be brief"     ask why a rule was ignored, for free
      ctxtap fix last --material "Be brief"          pay for replays, and get a tested patch

    A capture is one recorded request with its reply. Commands name it by a REF: its id or a part
    of that, `last`, `last~2`, the provider's id for the call, its folder, or a file that holds a
    request body. --material is the rule or fact that the model ignored.
    """
