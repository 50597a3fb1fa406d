"""`ctxtap ui`: browse the store on a local, read-only page."""

from pathlib import Path

import click

from ctxtap.cli.options.common import (
    dumps_option,
    note,
    open_store,
    source_option,
)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8789,
    show_default=True,
    metavar="P",
    help="0 picks a free one.",
)
@click.option("--open", "launch", is_flag=True, help="Open it in the browser.")
@source_option
@dumps_option
def ui(port: int, launch: bool, source: tuple[Path, ...], dumps: Path) -> None:
    """Browse the store on a local, read-only page."""
    from ctxtap.ui.server import serve

    def announce(url: str) -> None:
        note(f"Showing {dumps} at {url}. Ctrl-C stops.")
        if launch:
            click.launch(url)

    (store := open_store(dumps)).index.close()  # any indexing happens here, where it can say so
    serve(store.root, source, port, announce)
