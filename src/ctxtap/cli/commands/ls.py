"""`ctxtap ls`: list captures, oldest first."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.api.arguments import checks_of, dumps_folder, selection_of
from ctxtap.cli.options.common import (
    dumps_option,
    json_option,
    note,
    open_store,
    say_json,
)
from ctxtap.cli.options.filters_and_checks import check_options, selection_options
from ctxtap.store.locks import again_if_pruned

if TYPE_CHECKING:
    from ctxtap.api.captures import CapturesKeywords
    from ctxtap.checks.checks import Checks
    from ctxtap.store.index.entries import ListedLine, Selection
    from ctxtap.store.store import Store

# A few screenfuls. More would scroll out of most terminals' history.
_MOST_AT_A_TERMINAL = 200


@click.command()
@click.option(
    "--failing",
    is_flag=True,
    help="Only replies that fail the checks; with none, calls that were cut or failed.",
)
@check_options
@selection_options
@dumps_option
@json_option
@again_if_pruned
def ls(as_json: bool, **keywords: Unpack["CapturesKeywords"]) -> None:
    """List captures, oldest first.

    Checks are tried on the stored replies, for free. A terminal gets the latest 200 unless you
    give --last.

    \b
      ctxtap ls --failing --when refund --expect-tool escalate
    """
    store = open_store(dumps_folder(keywords["dumps"]))
    selection = selection_of(keywords)
    checks = checks_of(keywords)
    if checks.items or keywords["failing"]:
        _print_judged(store, selection, checks, keywords["failing"], as_json)
    else:
        _print_all(store, selection, as_json)


def _print_all(store: "Store", selection: "Selection", as_json: bool) -> None:
    """Print straight from the index, which for a large store is several times quicker."""
    from ctxtap.api.selecting import explain_gaps
    from ctxtap.views.json_output import json_array

    if sys.stdout.isatty() and not as_json and not selection.last:
        left_out = store.index.count(selection) - _MOST_AT_A_TERMINAL
        if left_out > 0:
            note(f"{left_out:,} earlier captures are left out. Use --last N, or a pipe.")
        selection = replace(selection, last=_MOST_AT_A_TERMINAL)
    explain_gaps(store, selection, store.index.count(replace(selection, last=1)), note)
    if as_json:
        sys.stdout.writelines(json_array(store.index.as_json(selection)))
    else:
        _print_table(store.index.lines(selection), outcomes=[])


def _print_judged(
    store: "Store", selection: "Selection", checks: "Checks", failing: bool, as_json: bool
) -> None:
    from ctxtap.api.captures import list_captures

    summaries = list_captures(store, selection, checks, failing, note)
    if as_json:
        say_json(summaries)
        return
    outcome_by_id = {summary.id: summary.outcome or "" for summary in summaries}
    lines = [line for line in store.index.lines(selection) if line[0] in outcome_by_id]
    _print_table(lines, [outcome_by_id[line[0]] for line in lines] if checks else [])


def _print_table(lines: Sequence["ListedLine"], outcomes: Sequence[str]) -> None:
    from ctxtap.views.text.captures import listing

    if lines:
        # The index holds only printable text, so this can skip the escaping that `say` does.
        print("\n".join(listing(lines, outcomes)))
