"""Commands that read the store. They are free and offline."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import (
    dumps_option,
    json_option,
    note,
    open_store,
    ref_argument,
    say,
    say_json,
    whole,
    window_option,
)
from ctxtap.cli.selecting import check_options, checks_of, explain, selected, selection_of, selection_options
from ctxtap.errors import InputError

if TYPE_CHECKING:
    from ctxtap.replay.checks import Checks
    from ctxtap.store.entries import Entry
    from ctxtap.store.store import Store

_SCREENFULS = 200


@click.command()
@click.option(
    "--failing", is_flag=True, help="Only replies that fail the checks; with none, calls that were cut or failed."
)
@check_options
@selection_options
@dumps_option
@json_option
def ls(failing: bool, dumps: Path, as_json: bool, **given: Any) -> None:
    """List captures, oldest first.

    Checks are tried on the stored replies, for free. A terminal gets the latest 200 unless you give --last.

    \b
      ctxtap ls --failing --when refund --expect-tool escalate
    """
    from ctxtap.views.captures import listing
    from ctxtap.views.data import json_array

    store, checks = open_store(dumps), checks_of(given)
    if given["when"] and not checks:
        raise click.UsageError("--when only says which replies count. Add a check, such as --expect TEXT.")
    if sys.stdout.isatty() and not (as_json or failing or checks or given["last"]):
        given["last"] = _SCREENFULS
        if (more := store.index.count(replace(selection_of(given), last=None)) - _SCREENFULS) > 0:
            note(f"{more:,} earlier captures are left out. Use --last N, or a pipe.")
    selection = selection_of(given)
    explain(store, selection, store.index.count(replace(selection, last=1)))
    judged = _judged(store, store.index.entries(selection), checks, failing) if checks or failing else None
    if as_json and judged is None:
        sys.stdout.writelines(json_array(store.index.as_json(selection)))
    elif as_json and judged is not None:
        say_json([entry._asdict() | {"outcome": outcome} for entry, outcome in judged])
    else:
        lines, outcomes = store.index.lines(selection), {entry.id: outcome for entry, outcome in judged or ()}
        if lines := lines if judged is None else [line for line in lines if line[0] in outcomes]:
            shown = listing(lines, [outcomes[line[0]] for line in lines] if checks else ())
            sys.stdout.write("\n".join([*shown, ""]))  # the index holds only printable text


def _judged(store: "Store", entries: "list[Entry]", checks: "Checks", failing: bool) -> "list[tuple[Entry, str]]":
    if not checks:
        return [(entry, "error") for entry in entries if entry.state in ("cut", "failed")]
    outcomes = _outcomes(store, entries, checks)
    note(", ".join(f"{count:,} {outcome}" for outcome, count in Counter(outcomes).most_common()))
    return [pair for pair in zip(entries, outcomes, strict=True) if pair[1] == "fail" or not failing]


def _outcomes(store: "Store", entries: "list[Entry]", checks: "Checks") -> list[str]:
    """A call that did not complete is an error, never a pass or a fail."""
    from ctxtap.replay.checks import BrokenCheckError

    found: dict[str, str] = {}
    for entry in store.in_storage_order(entry for entry in entries if entry.state == "complete"):
        try:
            found[entry.folder] = checks.outcome(store.open(entry).reply) if entry.format != "unknown" else "error"
        except BrokenCheckError as error:
            raise InputError(f"On {entry.id}, {error}. It must exit 0 to pass and 1 to fail.") from None
    return [found.get(entry.folder, "no-reply" if entry.state == "pending" else "error") for entry in entries]


@click.command()
@ref_argument()
@click.option("--text", is_flag=True, help="The whole context, as in context.txt.")
@click.option("--raw", is_flag=True, help="The exact request body.")
@click.option("--units", is_flag=True, help="The instructions that an experiment can remove, with their ids.")
@window_option
@dumps_option
@json_option
def show(ref: str, text: bool, raw: bool, units: bool, window: int | None, dumps: Path, as_json: bool) -> None:
    """Show a capture's blocks, token counts and reply."""
    from ctxtap.analysis.losses import with_losses
    from ctxtap.store.derive import set_window
    from ctxtap.views import captures

    if text + raw + units > 1:
        raise click.UsageError("Choose one of --text, --raw and --units.")
    store = open_store(dumps)
    capture = store.resolve(ref) if raw else with_losses(store, whole(store, ref))
    if window:
        set_window(capture.meta, window)
    if raw and sys.stdout.isatty():
        say([capture.body().decode(errors="replace")])
    elif raw:
        click.echo(capture.body(), nl=False)
    elif as_json:
        say_json(captures.details(capture, units) | ({"text": capture.text("context.txt")} if text else {}))
    elif text:
        say([capture.text("context.txt").removesuffix("\n")])
    else:
        say(captures.unit_table(capture) if units else captures.block_table(capture))


@click.command()
@click.argument("text")
@click.option("-i", "--ignore-case", is_flag=True, help="Match in any case.")
@click.option("-E", "--regex", is_flag=True, help="TEXT is a regular expression.")
@click.option(
    "--in",
    "where",
    type=click.Choice(["request", "reply"]),
    default="request",
    help="Where to look.  [default: request]",
)
@selection_options
@dumps_option
@json_option
def grep(text: str, ignore_case: bool, regex: bool, where: str, dumps: Path, as_json: bool, **selection: Any) -> None:
    """Find the blocks that hold a text. Exits with 1 if none does."""
    from ctxtap.analysis import search
    from ctxtap.views.captures import hit_table

    wanted, store = search.pattern(text, regex, ignore_case), open_store(dumps)
    hits = search.search(store, selected(store, selection), wanted, None if regex else text, where == "reply")
    if as_json:
        say_json(hits)
    elif hits:
        say(hit_table(hits))
    if not hits:
        note("No match. `ctxtap diagnose REF --material TEXT` also looks across case, spacing, quotes and Markdown.")
        raise click.exceptions.Exit(1)
