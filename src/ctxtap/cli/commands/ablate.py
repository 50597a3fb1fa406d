"""`ctxtap ablate`: measure the effect of each block."""

from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.cli.options.common import ref_argument, source_option
from ctxtap.cli.options.paid_runs import paid_run_options
from ctxtap.cli.options.search_scope import samples_option, scope_options
from ctxtap.cli.print_result import exit_if_stopped, print_result
from ctxtap.cli.terminal import Terminal

if TYPE_CHECKING:
    from ctxtap.api.ablate import AblateKeywords


@click.command()
@ref_argument()
@samples_option("Replays of each variant.  [default: 20; 2 if --deterministic]")
@scope_options
@source_option
@paid_run_options
def ablate(
    ref: str, dry_run: bool, yes: bool, as_json: bool, **keywords: Unpack["AblateKeywords"]
) -> None:
    """Measure the effect of each block.

    Documents, tool results and old turns are replaced with filler of the same length, and tools
    are removed: all at once, then each alone.

    \b
      ctxtap ablate last --expect "80 MB"
    """
    from ctxtap.api.ablate import run_ablate
    from ctxtap.views.documents.ablate import ablate_document

    result = run_ablate(ref, keywords, Terminal(dry_run, yes, as_json))
    print_result(result, ablate_document(result), as_json)
    exit_if_stopped(result)
