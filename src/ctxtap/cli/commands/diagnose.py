"""`ctxtap diagnose`: ask why the model ignored something."""

from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.cli.options.common import ref_argument, source_option
from ctxtap.cli.options.paid_runs import paid_run_options
from ctxtap.cli.options.search_scope import samples_option
from ctxtap.cli.print_result import exit_if_stopped, print_result
from ctxtap.cli.terminal import Terminal

if TYPE_CHECKING:
    from ctxtap.api.diagnose import DiagnoseKeywords


@click.command()
@ref_argument()
@click.option(
    "--material", metavar="TEXT", help="The instruction or fact that was ignored, or @FILE."
)
@click.option(
    "--other", multiple=True, metavar="TEXT", help="A passage that you think competes with it."
)
@click.option(
    "--instruction",
    metavar="TEXT",
    help="What tells the model to use the rule or fact; kept when isolating.",
)
@samples_option("The most replays of each variant.  [default: 40; 2 if --deterministic]")
@source_option
@paid_run_options
def diagnose(
    ref: str,
    material: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: Unpack["DiagnoseKeywords"],
) -> None:
    """Ask why the model ignored something.

    Is it absent, contradicted, badly placed or drowned, or is it the prompt? With no check this is
    offline and free. With one, it replays variants to test each answer. With no --material, it
    reviews the whole capture.

    \b
      ctxtap diagnose last
      ctxtap diagnose last --material "Returns are accepted for 60 days."
      ctxtap diagnose last --material "Returns are accepted for 60 days." --expect 60
    """
    from ctxtap.api.diagnose import run_diagnose
    from ctxtap.experiments.diagnose.result import OverviewResult
    from ctxtap.views.documents.diagnose import diagnose_document, overview_document

    result = run_diagnose(ref, material, keywords, Terminal(dry_run, yes, as_json))
    if isinstance(result, OverviewResult):
        print_result(result, overview_document(result), as_json)
    else:
        print_result(result, diagnose_document(result), as_json)
    exit_if_stopped(result)
