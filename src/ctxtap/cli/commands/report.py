"""`ctxtap report`: write a capture or a run as one file."""

from pathlib import Path

import click

from ctxtap.cli.options.common import (
    FILE_PATH,
    dumps_option,
    json_option,
    open_masked_store,
    ref_argument,
    say_json,
    source_option,
    write_out,
)
from ctxtap.store.locks import again_if_pruned


@click.command()
@ref_argument(metavar="REF|RUN")
@click.option(
    "--out",
    type=FILE_PATH,
    help="The file: Markdown if it ends in .md or .txt, else HTML.  [default: Markdown on stdout]",
)
@click.option(
    "--material", metavar="TEXT", help="Mark this rule or fact and any conflicting text, or @FILE."
)
@click.option("--markdown", is_flag=True, help="Markdown, whatever the file is called.")
@source_option
@dumps_option
@json_option
@again_if_pruned
def report(
    ref: str,
    out: Path | None,
    material: str | None,
    markdown: bool,
    source: tuple[Path, ...],
    dumps: Path,
    as_json: bool,
) -> None:
    """Write a capture or a run as one file.

    RUN is a run's id or folder, or `last-run`. An HTML report of a capture holds its whole
    context.

    \b
      ctxtap report last --material "Escalate any refund" --out bug.html
      ctxtap report last-run
    """
    from ctxtap.api.resolving import resolve_in_project
    from ctxtap.store.runs import run_unless_capture
    from ctxtap.userfiles import text_or_file
    from ctxtap.views import reports

    if as_json and out is None:
        raise click.UsageError("--json says where the report went, so it needs --out.")
    store = open_masked_store(dumps)
    markdown = markdown or reports.wants_markdown(out)
    run_folder = run_unless_capture(store, ref)
    if run_folder:
        content = reports.run_report(run_folder, markdown)
    else:
        marked = text_or_file(material) if material else None
        capture = resolve_in_project(store, ref, {"source": source, "dumps": dumps})
        content = reports.capture_report(store, capture, marked, markdown)
    write_out(out, [content])
    if as_json:
        say_json({"out": str(out), "format": "markdown" if markdown else "html"})
