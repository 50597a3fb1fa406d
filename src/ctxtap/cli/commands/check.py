"""`ctxtap check`: fail if a request breaks a limit. It is a gate for CI."""

from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.cli.options.common import (
    answer,
    dumps_option,
    json_option,
    many,
    note,
    ref_argument,
    window_option,
)
from ctxtap.cli.options.filters_and_checks import selection_options

if TYPE_CHECKING:
    from ctxtap.api.check import LimitKeywords


@click.command()
@ref_argument("refs", metavar="[REF]...", nargs=-1)
@click.option(
    "--max-tokens", type=click.IntRange(0), metavar="N", help="No request has more input tokens."
)
@click.option(
    "--min-headroom",
    metavar="N|SHARE",
    help="Each leaves so many tokens, or a share such as 20%, of the window.",
)
@many("--max-share", "KIND=F", "No kind takes more of a request.")
@many("--require", "TEXT", "Each holds this text whole, or @FILE.")
@click.option(
    "--stable-prefix", is_flag=True, help="None breaks the cached prefix of the one before it."
)
@many("--fail-on", "CODE|all", "None has a finding of this code, such as unfilled-placeholder.")
@window_option
@selection_options
@dumps_option
@json_option
def check(refs: tuple[str, ...], as_json: bool, **keywords: Unpack["LimitKeywords"]) -> None:
    """Fail if a request breaks a limit: a gate for CI.

    It checks the named captures or request files, or else the store. Exits with 1 on a failure.

    \b
      ctxtap check --min-headroom 20% --require @rules.md --stable-prefix
      ctxtap check --fail-on all
    """
    from ctxtap.api.check import run_check
    from ctxtap.views.text.check import check_lines

    result = run_check(refs, keywords, note)
    answer(result, check_lines, as_json)
    raise click.exceptions.Exit(0 if result.passed else 1)
