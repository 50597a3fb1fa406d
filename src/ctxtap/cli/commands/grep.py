"""`ctxtap grep`: find the blocks that hold a text."""

import sys
from pathlib import Path
from typing import Literal, Unpack

import click

from ctxtap.api.arguments import selection_of
from ctxtap.api.keywords import FilterKeywords
from ctxtap.cli.options.common import (
    dumps_option,
    json_option,
    note,
    open_store,
    say,
    say_json,
    source_option,
)
from ctxtap.cli.options.filters_and_checks import selection_options
from ctxtap.store.locks import again_if_pruned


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
@source_option
@dumps_option
@json_option
@again_if_pruned
def grep(
    text: str,
    ignore_case: bool,
    regex: bool,
    where: Literal["request", "reply"],
    source: tuple[Path, ...],
    dumps: Path,
    as_json: bool,
    **filters: Unpack[FilterKeywords],
) -> None:
    """Find the blocks that hold a text. Exits with 1 if none does."""
    from ctxtap.analysis.grep import TextQuery, has_masks, search
    from ctxtap.api.resolving import project_of
    from ctxtap.api.selecting import select_entries
    from ctxtap.views.text.captures import hit_table

    query = TextQuery.of(text, regex, ignore_case)
    project = project_of({"source": source, "dumps": dumps})
    store = open_store(dumps)
    entries = select_entries(store, selection_of(filters), note)
    in_replies = where == "reply"
    hits = search(store, entries, query, in_replies, project)
    if as_json:
        say_json(hits)
    elif hits:
        say(hit_table(hits))
    if not in_replies and not as_json and sys.stdout.isatty():
        note("This searched the requests. To search the replies, add --in reply.")
    if not hits:
        note(
            "No match. `ctxtap diagnose REF --material TEXT` also looks across case, spacing, "
            "quotes and Markdown."
        )
        if has_masks(store, entries, in_replies):
            note("Some text was masked before it was stored, and cannot be searched.")
        raise click.exceptions.Exit(1)
