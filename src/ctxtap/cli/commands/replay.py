"""`ctxtap replay`: send requests again, and count how often they fail."""

from typing import TYPE_CHECKING, Unpack

import click

from ctxtap import run_defaults
from ctxtap.cli.options.common import many, ref_argument, source_option
from ctxtap.cli.options.paid_runs import paid_run_options
from ctxtap.cli.print_result import exit_if_stopped, print_result
from ctxtap.cli.terminal import Terminal
from ctxtap.errors import InputError, OutsideError

if TYPE_CHECKING:
    from ctxtap.api.replay import ReplayKeywords


@click.command()
@ref_argument("refs", metavar="REF...", nargs=-1, required=True)
@click.option(
    "-n",
    type=click.IntRange(1, 100_000),
    default=run_defaults.REPLAY_SAMPLES,
    show_default=True,
    metavar="N",
    help="Replays of each variant.",
)
@click.option(
    "--drop",
    multiple=True,
    metavar="UNIT",
    help="Delete it. A UNIT is a piece of the request, named by its id, kind, name or text.",
)
@click.option(
    "--fill", multiple=True, metavar="UNIT", help="Replace it with filler of the same length."
)
@many(
    "--move",
    "UNIT[=PLACE]",
    "Move it. A PLACE is end (the default), start, before:UNIT or after:UNIT.",
)
@many("--replace", "UNIT=TEXT", "Rewrite it. Quoted text is replaced as quoted. TEXT may be @FILE.")
@many("--insert", "PLACE=TEXT", "Add a text, or @FILE.")
@many("--set", "FIELD=JSON", "Set a field, such as temperature=0. FIELD= removes it.")
@click.option(
    "--no-baseline", is_flag=True, help="With edits, do not also sample the unedited request."
)
@source_option
@paid_run_options
def replay(
    refs: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: Unpack["ReplayKeywords"],
) -> None:
    """Send requests again, and count how often they fail.

    With edits, the unedited request is sampled beside the edited one. With several REFs, the same
    edits and checks apply to each.

    \b
      ctxtap replay last -n 20 --expect-tool escalate
      ctxtap replay last last~1 --expect-tool escalate --replace "b3.7=Settle small requests."
    """
    from ctxtap.api.replay import run_replay
    from ctxtap.views.documents.replay import replay_document

    result = run_replay(refs, keywords, Terminal(dry_run, yes, as_json))
    print_result(result, replay_document(result), as_json)
    exit_if_stopped(result)
    # With no reply to judge there is no answer, which a script must be able to tell.
    if result.fail_rate is None and result.errors:
        raise click.exceptions.Exit(OutsideError.exit_code)
    if result.fail_rate is None and result.invalid:
        raise click.exceptions.Exit(InputError.exit_code)
