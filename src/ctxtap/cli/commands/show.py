"""`ctxtap show`: show a capture's blocks, token counts and reply."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxtap.cli.options.common import (
    dumps_option,
    json_option,
    many,
    note,
    open_store,
    ref_argument,
    say,
    say_json,
    source_option,
    window_option,
)
from ctxtap.store.locks import again_if_pruned

if TYPE_CHECKING:
    from ctxtap.analysis.unit_rows import UnitRow
    from ctxtap.store.meta import Meta


@click.command()
@ref_argument()
@click.option("--text", is_flag=True, help="The whole context, as in context.txt.")
@click.option("--raw", is_flag=True, help="The exact request body.")
@click.option(
    "--units",
    is_flag=True,
    help="List its units: the passages that a run can edit, with their ids.",
)
@many("--owner", "OWNER", "Only the passages of you, client, user or data.")
@many("--kind", "KIND", "Only the passages in blocks of this kind, such as system or tools.")
@click.option("--grep", metavar="TEXT", help="Only the passages with this in their text or origin.")
@source_option
@window_option
@dumps_option
@json_option
@again_if_pruned
def show(
    ref: str,
    text: bool,
    raw: bool,
    units: bool,
    owner: tuple[str, ...],
    kind: tuple[str, ...],
    grep: str | None,
    source: tuple[Path, ...],
    window: int | None,
    dumps: Path,
    as_json: bool,
) -> None:
    """Show a capture's blocks, token counts and reply.

    With --units, your own text comes first, by file and line. Any filter implies --units.

    \b
      ctxtap show last --owner you
    """
    from ctxtap.analysis.unit_rows import UnitFilter
    from ctxtap.api.load import capture_to_show, show_json, units_to_show
    from ctxtap.views.documents.capture import capture_document
    from ctxtap.views.text.document import as_text

    wanted = UnitFilter(owner, kind, grep)
    units = units or bool(wanted)
    if sum([text, raw, units]) > 1:
        raise click.UsageError("Choose one of --text, --raw and --units.")
    store = open_store(dumps)
    if raw:
        _print_body(store.resolve(ref).body())
        return
    capture = capture_to_show(store, ref, window)
    rows = units_to_show(capture, wanted, {"source": source, "dumps": dumps}) if units else None
    if as_json:
        say_json(show_json(capture, text, rows))
    elif text:
        say([capture.text("context.txt").removesuffix("\n")])
    elif rows is not None:
        _print_units(rows, capture.meta, is_filtered=bool(wanted))
    else:
        say(as_text(capture_document(capture.meta)))


def _print_units(rows: list["UnitRow"], meta: "Meta", is_filtered: bool) -> None:
    """Print units. In a terminal, an agent's own text and its data would bury the user's."""
    from ctxtap.views.text.captures import unit_table

    shown = rows
    if meta.client and not is_filtered and sys.stdout.isatty():
        shown = [row for row in rows if row.owner in ("you", "user")]
    if shown:
        say(unit_table(shown, meta.blocks))
    if len(shown) < len(rows):
        note(
            f"{len(rows) - len(shown):,} passages of the client's text and of data are left out. "
            "Use --owner client, --owner data or a pipe."
        )
    elif not rows and is_filtered:
        note("No passage matches those filters.")


def _print_body(body: bytes) -> None:
    """Print the exact bytes, except to a terminal, which they could command."""
    if sys.stdout.isatty():
        say([body.decode(errors="replace")])
    else:
        click.echo(body, nl=False)
