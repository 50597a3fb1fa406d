"""Commands that keep a store small."""

import re
from pathlib import Path
from typing import Any

import click

from ctxtap.cli.common import Decorator, answer, dumps_option, json_option, open_store, ref_argument
from ctxtap.cli.selecting import moment, selected, selection_options
from ctxtap.errors import InputError

_PREFIXES = "kmgt"
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")


def _older_option(help: str, default: str | None = None) -> Decorator:
    return click.option(
        "--older-than", callback=moment, default=default, show_default=bool(default), metavar="AGE", help=help
    )


def _bytes(_context: click.Context, _parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if size := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?)b?|b)", text.strip().lower()):
        return int(float(size[1]) * (1024 if size[3] else 1000) ** (_PREFIXES.index(size[2]) + 1 if size[2] else 0))
    raise click.BadParameter("give a size with its unit, such as 500MB or 10GB.")


@click.command()
@_older_option("Only captures older than this: 0s, 12h, 7d or a date.", "7d")
@_dry_run_option
@dumps_option
@json_option
def pack(older_than: int, dry_run: bool, dumps: Path, as_json: bool) -> None:
    """Fold older captures into small archives.

    Every command reads them as before. Plain `grep -r` does not, so use `ctxtap grep`.
    """
    from ctxtap.store import upkeep
    from ctxtap.views import upkeep as views

    answer(upkeep.pack(open_store(dumps), older_than, dry_run), views.packed, as_json)


@click.command()
@ref_argument("refs", metavar="[REF]...", nargs=-1)
@selection_options
@dumps_option
@json_option
def unpack(refs: tuple[str, ...], dumps: Path, as_json: bool, **given: Any) -> None:
    """Restore packed captures to their folders: those named or filtered, or all."""
    from ctxtap.store import upkeep
    from ctxtap.views import upkeep as views

    store = open_store(dumps)
    named = (store.index.entry(store.resolve(ref).id) for ref in refs)
    done = upkeep.unpack(store, list(dict.fromkeys(filter(None, named))) if refs else selected(store, given))
    answer(done, views.unpacked, as_json)


@click.command()
@_older_option("Delete captures older than this: 30d, 12h or a date.")
@click.option(
    "--max-size", callback=_bytes, metavar="SIZE", help="Delete the oldest until the captures fit, as in 10GB."
)
@_dry_run_option
@dumps_option
@json_option
def prune(older_than: int | None, max_size: int | None, dry_run: bool, dumps: Path, as_json: bool) -> None:
    """Delete old captures. Those that a run refers to stay."""
    from ctxtap.store import upkeep
    from ctxtap.views import upkeep as views

    if older_than is None and max_size is None:
        raise InputError("Say what to delete, with --older-than 30d or --max-size 10GB. Try it with --dry-run first.")
    answer(upkeep.prune(open_store(dumps), older_than, max_size, dry_run), views.pruned, as_json)
