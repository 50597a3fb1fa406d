"""Options that say what an experiment searches, and how often it samples."""

import click

from ctxtap.cli.options.common import Decorator, options


def samples_option(help: str) -> Decorator:
    """Return the option -n, for an experiment that compares arms."""
    return click.option("-n", type=click.IntRange(2, 10_000), metavar="N", help=help)


scope_options = options(
    click.option(
        "--over",
        multiple=True,
        type=click.Choice(["mine", "blocks", "instructions", "tools"]),
        help="Only these. `mine` is your own instructions, without the client's.",
    ),
    click.option(
        "--keep",
        multiple=True,
        metavar="UNIT",
        help="Never remove this UNIT: a piece of the request, named by its id, kind, name or text.",
    ),
    click.option(
        "--include",
        multiple=True,
        metavar="UNIT",
        help="Also try this part of the preamble, format or question.",
    ),
    click.option(
        "--filler",
        is_flag=True,
        help="Fill instructions and old exchanges instead of deleting them.",
    ),
    click.option("--delete", is_flag=True, help="Delete blocks instead of filling them."),
)
