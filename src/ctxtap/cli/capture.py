"""Commands that fill the store."""

import logging
from pathlib import Path

import click

from ctxtap.cli.common import dumps_option, json_option, note, open_store, say, say_json, window_option
from ctxtap.context.text import plural


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="The model API. Each request's path is appended to it.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8787,
    show_default=True,
    metavar="P",
    help="0 picks a free one.",
)
@click.option("--listen", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
@window_option
@dumps_option
def proxy(upstream: str, port: int, listen: str, window: int | None, dumps: Path) -> None:
    """Record model calls on their way to an API.

    \b
      ctxtap proxy --upstream https://api.openai.com
      OPENAI_BASE_URL=http://127.0.0.1:8787/v1 python app.py
    """
    from ctxtap.wire import urls

    upstream = urls.upstream(upstream)

    from ctxtap.proxy.launch import ProxyPlan, serve

    def announce(url: str) -> None:
        note(
            f"Listening on {url}, forwarding to {upstream}, writing to {dumps}. Ctrl-C stops.",
            f"Point your app here: OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}",
        )

    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("ctxtap").setLevel(logging.INFO)
    totals = serve(ProxyPlan(upstream, dumps, listen, port, window), announce)
    note(
        f"Captured {plural(totals.captured, 'call')}."
        + (f" {totals.lost} could not be stored whole." if totals.lost else "")
    )


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@window_option
@dumps_option
@json_option
def import_(files: tuple[Path, ...], window: int | None, dumps: Path, as_json: bool) -> None:
    """Add request bodies saved as JSON files.

    Importing a file twice adds nothing. A bad file is named and skipped.
    """
    from ctxtap.store.importing import import_files

    result = import_files(open_store(dumps), files, window)
    for skip in result.skipped:
        note(f"{'Error' if result.all_bad else 'Skipped'}: {skip.reason}")
    if as_json:
        say_json(result)
    elif result.imported:
        say(result.imported)
    if result.all_bad:
        raise click.exceptions.Exit(2)


@click.command()
@dumps_option
def vocab(dumps: Path) -> None:
    """Download the tokenizer's vocabularies.

    Until they are cached, token counts are labelled estimates. The proxy fetches them by itself, in the
    background, unless CTXTAP_OFFLINE=1.
    """
    from ctxtap.context import vocabulary

    for name in vocabulary.SHA256:
        vocabulary.fetch(name)
    say([f"The vocabularies are in {vocabulary.folder()}."])
