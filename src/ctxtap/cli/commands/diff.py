"""`ctxtap diff`: show what changed between two requests."""

from typing import Unpack

import click

from ctxtap.api.arguments import dumps_folder
from ctxtap.api.keywords import SourceKeywords
from ctxtap.cli.options.common import (
    answer,
    dumps_option,
    json_option,
    many,
    open_store,
    ref_argument,
    source_option,
)
from ctxtap.store.locks import again_if_pruned


@click.command()
@ref_argument("first", metavar="REF")
@ref_argument("second", metavar="REF")
@click.option(
    "--trajectory",
    is_flag=True,
    help="Compare the two conversations, and show where they first diverge.",
)
@many("--ignore", "REGEX", "With --trajectory, text that differs between runs and means nothing.")
@source_option
@dumps_option
@json_option
@again_if_pruned
def diff(
    first: str,
    second: str,
    trajectory: bool,
    ignore: tuple[str, ...],
    as_json: bool,
    **keywords: Unpack[SourceKeywords],
) -> None:
    """Show what changed between two requests.

    \b
      ctxtap diff last~1 last
      ctxtap diff --trajectory last~12 last
    """
    from ctxtap.analysis.changes.diff import diff_captures
    from ctxtap.analysis.changes.trajectory import compare_conversations
    from ctxtap.api.resolving import resolve_in_project
    from ctxtap.views.text.diff import diff_lines, trajectory_lines

    store = open_store(dumps_folder(keywords["dumps"]))
    if trajectory:
        trajectories = compare_conversations(store, first, second, ignore)
        answer(trajectories, trajectory_lines, as_json)
        return
    if ignore:
        raise click.UsageError("--ignore goes with --trajectory.")
    before = resolve_in_project(store, first, keywords)
    after = resolve_in_project(store, second, keywords)
    changes = diff_captures(before, after)
    answer(changes, diff_lines, as_json)
