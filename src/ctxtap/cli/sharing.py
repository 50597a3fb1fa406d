"""Commands that show the store, or hand it to people and other tools."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import (
    answer,
    dumps_option,
    json_option,
    note,
    open_store,
    ref_argument,
    say_json,
    text_or_file,
    whole,
    write_out,
)
from ctxtap.cli.selecting import check_options, checks_of, many, openers, selected, selection_options
from ctxtap.context.text import plural
from ctxtap.errors import InputError

if TYPE_CHECKING:
    from ctxtap.store.store import Store

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8789, show_default=True, metavar="P", help="0 picks a free one."
)
@click.option("--open", "launch", is_flag=True, help="Open it in the browser.")
@dumps_option
def ui(port: int, launch: bool, dumps: Path) -> None:
    """Browse the store on a local, read-only page."""
    from ctxtap.ui.server import serve

    def announce(url: str) -> None:
        note(f"Showing {dumps} at {url}. Ctrl-C stops.")
        if launch:
            click.launch(url)

    (store := open_store(dumps)).index.close()  # any indexing happens here, where it can say so
    serve(store.root, port, announce)


@click.command()
@ref_argument(metavar="REF|RUN")
@click.option(
    "--out", type=_FILE, help="The file: Markdown if it ends in .md or .txt, else HTML.  [default: Markdown on stdout]"
)
@click.option("--material", metavar="TEXT", help="Mark this instruction or fact and its rivals, or @FILE.")
@click.option("--markdown", is_flag=True, help="Markdown, whatever the file is called.")
@dumps_option
@json_option
def report(ref: str, out: Path | None, material: str | None, markdown: bool, dumps: Path, as_json: bool) -> None:
    """Write a capture or an experiment as one file.

    RUN is a run's id or folder, or `last-run`. An HTML report of a capture holds its whole context.

    \b
      ctxtap report last --material "Escalate any refund" --out bug.html
      ctxtap report last-run
    """
    from ctxtap.store.runs import find_run
    from ctxtap.views import reports

    store, markdown = open_store(dumps), markdown or reports.is_markdown(out)
    if as_json and out is None:
        raise click.UsageError("--json says where the report went, so it needs --out.")
    folder = None if store.index.matching(ref) else find_run(dumps, ref)
    if folder is None and ref == "last-run":
        raise InputError(f"There are no runs in {dumps}. `replay`, `bisect` and the other experiments leave them.")
    if folder:
        write_out(out, [reports.of_run(folder, markdown)])
    else:
        write_out(out, [reports.of_capture(store, whole(store, ref), material and text_or_file(material), markdown)])
    if as_json:
        say_json({"out": str(out), "format": "markdown" if markdown else "html"})


@click.command()
@ref_argument("refs", metavar="[REF|DIR]...", nargs=-1)
@click.option("--parquet", "form", flag_value="parquet", help="Add captures and blocks to the tables in a folder.")
@click.option("--har", "form", flag_value="har", help="An HTTP archive of the captures.")
@click.option("--curl", "form", flag_value="curl", help="A command that sends a capture again.")
@click.option(
    "--case", "form", flag_value="case", help="A line for a cases file, from a capture or a run, with its checks."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="The file or folder. A case is added to the end.  [default: stdout]"
)
@click.option("--text", is_flag=True, help="With --parquet, include the text of blocks and replies.")
@check_options
@many("--judge", "QUESTION", "A model answers yes of a good reply.")
@selection_options
@dumps_option
@json_option
def export(
    refs: tuple[str, ...], form: str | None, out: Path | None, text: bool, dumps: Path, as_json: bool, **given: Any
) -> None:
    """Hand captures to other tools.

    \b
      ctxtap export --parquet warehouse/
      ctxtap export --har --since 1d --out today.har
      ctxtap export --curl last
      ctxtap export --case last --expect-tool escalate --out cases.jsonl
    """
    from ctxtap.views import portable

    store = open_store(dumps)
    if form == "parquet":
        _parquet(store, refs, out, text, as_json, given)
        return
    if form == "har":
        if out is None and len(refs) == 1 and refs[0].endswith(".har"):
            out, refs = Path(refs[0]), ()
        write_out(out, portable.har(opener() for opener in openers(store, refs, given)))
    elif form == "curl" and refs:
        commands = [portable.curl(store.resolve(ref)) for ref in refs]
        write_out(out, [json.dumps({"commands": commands}) if as_json and not out else "\n".join(commands), "\n"])
    elif form == "case" and refs:
        from ctxtap.experiments.cases import addition, case_for

        lines = [json.dumps(case_for(store, ref, checks_of(given), note)) for ref in refs]
        write_out(out, [addition(out, lines)], append=True)
    else:
        raise click.UsageError("Choose --parquet DIR, --har, --curl REF or --case REF.")
    if out and as_json:
        say_json({"out": str(out)})


def _parquet(
    store: "Store", refs: tuple[str, ...], out: Path | None, text: bool, as_json: bool, given: dict[str, Any]
) -> None:
    from ctxtap.store.parquet import export_parquet

    if len(refs) + bool(out) != 1:
        raise click.UsageError("Name one folder, as in --parquet warehouse/. Filters choose the captures.")
    done = export_parquet(store, selected(store, given), out or Path(refs[0]), text)
    lines = [f"Added {plural(done.captures, 'capture')} to {done.folder}; {done.already_there:,} were there already."]
    if done.unfinished:
        lines.append(f"{done.unfinished:,} are unfinished, and wait for the next export.")
    answer(done, lambda _: lines, as_json)
