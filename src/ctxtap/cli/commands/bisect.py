"""`ctxtap bisect`: find the smallest cause of a failure."""

from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.cli.options.common import ref_argument, source_option
from ctxtap.cli.options.paid_runs import paid_run_options
from ctxtap.cli.options.search_scope import scope_options
from ctxtap.cli.print_result import exit_if_stopped, print_result
from ctxtap.cli.terminal import Terminal

if TYPE_CHECKING:
    from ctxtap.api.bisect import BisectKeywords


@click.command()
@ref_argument()
@click.option(
    "--material",
    metavar="TEXT",
    help="The rule or fact that was ignored, or @FILE. It is never removed.",
)
@click.option(
    "--good", metavar="REF", help="Search the differences from this request, which passes."
)
@scope_options
@click.option(
    "--controls", is_flag=True, help="Then measure how much order, position and length matter."
)
@click.option(
    "--markdown", is_flag=True, help="Print the report as Markdown. Each run keeps it as report.md."
)
@source_option
@paid_run_options
def bisect(
    ref: str,
    markdown: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: Unpack["BisectKeywords"],
) -> None:
    """Find the smallest cause of a failure.

    It searches your own instructions, then the documents, tool results and old turns, then the
    client's text and the user's message. It confirms what it finds on fresh replays of the full
    request.

    \b
      ctxtap bisect last --material "Always use pnpm" --expect "pnpm test"
      ctxtap bisect last --good last~5 --expect-tool escalate --deterministic
    """
    from ctxtap.api.bisect import run_bisect
    from ctxtap.views.documents.bisect import bisect_document

    result = run_bisect(ref, keywords, Terminal(dry_run, yes, as_json))
    print_result(result, bisect_document(result), as_json, markdown)
    exit_if_stopped(result)
