"""Commands that read the store. They are free and offline."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import (
    dumps_option,
    json_option,
    note,
    open_store,
    options,
    say,
    say_json,
    whole,
    window_option,
)

if TYPE_CHECKING:
    from ctxtap.store.index import Entry
    from ctxtap.store.store import Store

_selection_options = options(
    click.option("--model", metavar="TEXT", help="Only models with this in their name."),
    click.option("--format", metavar="NAME", help="Only this wire format."),
    click.option("--conversation", metavar="ID", help="Only this conversation."),
    click.option("--state", type=click.Choice(["pending", "complete", "cut", "failed"]), help="Only this state."),
    click.option("--tag", metavar="TAG", help="Only calls sent with this X-Ctxtap-Tag."),
    click.option("--last", type=click.IntRange(1), metavar="N", help="Only the latest N."),
)


def _entries(store: "Store", selection: dict[str, Any]) -> "list[Entry]":
    from ctxtap.store.store import Selection

    entries = store.entries(Selection(**selection))
    for problem in store.index.skipped:
        note(f"Skipped: {problem}")
    if not entries and any(selection.values()):
        note(f"No capture in {store.root} matches those filters.")
    elif not entries:
        note(f"There are no captures in {store.root}. Record some with `ctxtap proxy`, or try `ctxtap demo`.")
    return entries


@click.command()
@_selection_options
@dumps_option
@json_option
def ls(dumps: Path, as_json: bool, **selection: Any) -> None:
    """List captures, oldest first."""
    entries = _entries(open_store(dumps), selection)
    if as_json:
        say_json(entries)
    elif entries:
        from ctxtap.views.captures import listing

        say(listing(entries))


@click.command()
@click.argument("ref")
@click.option("--text", is_flag=True, help="The whole context, as in context.txt.")
@click.option("--raw", is_flag=True, help="The exact request body.")
@click.option("--units", is_flag=True, help="The instructions that an experiment can remove, with their ids.")
@window_option
@dumps_option
@json_option
def show(ref: str, text: bool, raw: bool, units: bool, window: int | None, dumps: Path, as_json: bool) -> None:
    """Show a capture's blocks, token counts and reply."""
    from ctxtap.store.derive import set_window
    from ctxtap.views import captures

    if text + raw + units > 1:
        raise click.UsageError("Choose one of --text, --raw and --units.")
    capture = open_store(dumps).resolve(ref) if raw else whole(open_store(dumps), ref)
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
@_selection_options
@dumps_option
@json_option
def grep(text: str, ignore_case: bool, regex: bool, where: str, dumps: Path, as_json: bool, **selection: Any) -> None:
    """Find the blocks that hold a text. Exits with 1 if none does."""
    from ctxtap.analysis import search
    from ctxtap.views.captures import hit_table

    wanted, store = search.pattern(text, regex, ignore_case), open_store(dumps)
    look = search.in_reply if where == "reply" else search.in_request
    hits = [hit for entry in _entries(store, selection) for hit in look(store.open(entry), wanted)]
    if as_json:
        say_json(hits)
    elif hits:
        say(hit_table(hits))
    if not hits:
        note("No match. `ctxtap diagnose REF --material TEXT` also looks across case, spacing, quotes and Markdown.")
        raise click.exceptions.Exit(1)
