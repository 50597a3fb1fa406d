"""Options and output that the commands share."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from ctxtap.errors import CtxtapError
from ctxtap.store.out_files import write_file
from ctxtap.text import printable

if TYPE_CHECKING:
    from ctxtap.store.masked_store import MaskedStore
    from ctxtap.store.store import Store

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# More than a screenful of ids would help nobody choose.
_MOST_COMPLETIONS = 30

FILE_PATH = click.Path(dir_okay=False, path_type=Path)

dumps_option = click.option(
    "--dumps",
    type=click.Path(file_okay=False, path_type=Path),
    default="dumps",
    envvar="CTXTAP_DUMPS",
    callback=lambda _context, _parameter, path: path.expanduser(),
    metavar="DIR",
    help="The store.  [default: $CTXTAP_DUMPS, or ./dumps]",
)
source_option = click.option(
    "--source",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A file or folder of prompts, in which to find each text's line besides the project.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
window_option = click.option(
    "--window",
    type=click.IntRange(1, 2**40),
    metavar="TOKENS",
    help="The model's context window, if ours is wrong or unknown.",
)


def options(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds several options, in the order given."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def say(lines: Iterable[str]) -> None:
    """Print an answer on stdout. Whatever it quotes stays text."""
    click.echo(printable("\n".join(lines)))


def say_json(result: object) -> None:
    from ctxtap.views.json_output import as_json

    click.echo(as_json(result))


def answer[R](result: R, as_lines: Callable[[R], Iterable[str]], as_json: bool) -> None:
    """Print a result, as JSON or as text."""
    if as_json:
        say_json(result)
    else:
        say(as_lines(result))


def write_out(out: Path | None, pieces: Iterable[str]) -> None:
    """Write text to a file or to stdout. Only a terminal gets anything but the exact text."""
    if out is None and sys.stdout.isatty():
        pieces = map(printable, pieces)
    encoded = (piece.encode(errors="surrogateescape") for piece in pieces)
    if out is None:
        sys.stdout.buffer.writelines(encoded)
        sys.stdout.buffer.flush()
        return

    # Unlike Path.is_file, this takes a name that is too long for a path.
    verb = "Replaced" if os.path.isfile(out) else "Wrote"  # noqa: PTH113
    write_file(out, encoded)
    note(f"{verb} {out}.")


def _complete_ref(
    context: click.Context, _parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    """Return the shell's completions for a reference: files, or `last` and the matching ids."""
    from ctxtap import settings

    if typed.startswith((".", "~")) or "/" in typed:
        return [CompletionItem(typed, type="file")]
    completions = [CompletionItem("last")] if "last".startswith(typed) else []
    try:
        store = open_store(context.params.get("dumps") or settings.dumps_dir())
        entries = store.index.starting(typed, _MOST_COMPLETIONS)
    except CtxtapError:
        return completions
    return completions + [CompletionItem(entry.id, help=entry.question) for entry in entries]


def many(flag: str, metavar: str, help: str) -> Decorator:
    """Return an option that can be given several times."""
    return click.option(flag, multiple=True, metavar=metavar, help=help)


def ref_argument(name: str = "ref", **settings: Any) -> Decorator:
    """Return an argument that names a capture, and that the shell can complete."""
    return click.argument(name, shell_complete=_complete_ref, **settings)


def note(*lines: str) -> None:
    """Print a remark on stderr, so that the answer on stdout can be piped."""
    with suppress(OSError):  # A log on a full disk must not stop the work that it reports.
        click.echo(printable("\n".join(lines)), err=True)


def open_store(dumps: Path) -> "Store":
    from ctxtap.store.store import Store

    return Store(dumps, note)


def open_masked_store(dumps: Path) -> "MaskedStore":
    from ctxtap import config
    from ctxtap.store.masked_store import MaskedStore

    return MaskedStore(dumps, config.load(), note)
