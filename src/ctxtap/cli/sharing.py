"""Commands that show the store, or hand it to people and other tools."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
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
)
from ctxtap.cli.selecting import check_options, checks_of, many, openers, selected, selection_options
from ctxtap.context.text import plural, printable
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


def _write(out: Path | None, pieces: Iterable[str], append: bool = False) -> None:
    """Exactly as given, except to a terminal. A new file is for its owner alone, as the store is."""
    if out is None and sys.stdout.isatty():
        sys.stdout.writelines(map(printable, pieces))
        return
    try:
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC) | getattr(os, "O_BINARY", 0)
        with open(os.open(out, flags, 0o600), "wb") if out else nullcontext(sys.stdout.buffer) as file:  # noqa: PTH123
            file.writelines(piece.encode(errors="surrogateescape") for piece in pieces)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another place with --out.") from None


def _is_markdown(out: Path | None) -> bool:
    return out is None or out.suffix.lower() in (".md", ".markdown", ".txt")


def _run_text(folder: Path, markdown: bool) -> str:
    from ctxtap.store.runs import read_run
    from ctxtap.views import pages
    from ctxtap.views.markdown import run_report
    from ctxtap.views.outline import outline

    if markdown and (folder / "report.md").is_file():
        return printable((folder / "report.md").read_text("utf-8", "replace"))
    run = outline(read_run(folder))
    return (
        printable("\n".join([*run_report(run), ""]))
        if markdown
        else pages.render("run", Path("dumps"), False, run=run, stored=False)
    )


def write_result(folder: str, out: Path) -> None:
    """A run's result, in the form that the file's ending asks for."""
    as_report = _is_markdown(out) or out.suffix.lower() in (".html", ".htm")
    _write(
        out,
        [_run_text(Path(folder), _is_markdown(out)) if as_report else Path(folder, "result.json").read_text("utf-8")],
    )


@click.command()
@ref_argument(metavar="REF|RUN")
@click.option(
    "--out", type=_FILE, help="The file: Markdown if it ends in .md, else HTML.  [default: Markdown on stdout]"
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

    store, markdown = open_store(dumps), markdown or _is_markdown(out)
    if as_json and out is None:
        raise click.UsageError("--json says where the report went, so it needs --out.")
    folder = None if store.index.matching(ref) else find_run(dumps, ref)
    if folder is None and ref == "last-run":
        raise InputError(f"There are no runs in {dumps}. `replay`, `bisect` and the other experiments leave them.")
    _write(
        out,
        [
            _run_text(folder, markdown)
            if folder
            else _capture_text(store, ref, material and text_or_file(material), markdown)
        ],
    )
    if as_json:
        say_json({"out": str(out), "format": "markdown" if markdown else "html"})
    elif out:
        note(f"Wrote {out}.")


def _capture_text(store: "Store", ref: str, material: str | None, markdown: bool) -> str:
    from ctxtap.analysis import survey
    from ctxtap.views import pages
    from ctxtap.views.markdown import capture_report

    view, dumps = survey.closeup(store, whole(store, ref), material), Path("dumps")  # a report names no local path
    if markdown:
        command = pages.command_in(dumps, "diagnose", view.capture.id, *(["--material", material] if material else []))
        return printable("\n".join([*capture_report(view, command), ""]))
    before = store.open(view.previous) if view.previous else None
    diff = survey.between(before, view.capture) if before and before.is_parsed and view.capture.is_parsed else None
    turns = survey.turns(store, store.conversation_of(view.capture))
    return pages.render(
        "capture", dumps, False, view=view, turns=turns, diff=diff, material=material, problem="", in_full=None
    )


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
    if form == "har" and out is None and len(refs) == 1 and refs[0].endswith(".har"):
        out, refs = Path(refs[0]), ()
    if form == "parquet":
        from ctxtap.store.parquet import export_parquet

        if len(refs) + bool(out) != 1:
            raise click.UsageError("Name one folder, as in --parquet warehouse/. Filters choose the captures.")
        done = export_parquet(store, selected(store, given), out or Path(refs[0]), text)
        left = f" {done.unfinished:,} are unfinished, and wait for the next export." * bool(done.unfinished)
        said = (
            f"Added {plural(done.captures, 'capture')} to {done.folder}; "
            f"{done.already_there:,} were there already.{left}"
        )
        answer(done, lambda _: [said], as_json)
        return
    if form == "har":
        captures = openers(store, refs, given)
        _write(out, portable.har(opener() for opener in captures))
    elif form and refs:
        lines = [portable.curl(store.resolve(ref)) if form == "curl" else _case(store, ref, given) for ref in refs]
        if as_json and not out and form == "curl":
            say_json({"commands": lines})
            return
        if form == "case" and out and out.is_file():
            _append_cases(out, lines)
        else:
            _write(out, [f"{line}\n" for line in lines])
    else:
        raise click.UsageError("Choose --parquet DIR, --har, --curl REF or --case REF.")
    if out and as_json:
        say_json({"out": str(out)})
    elif out:
        note(f"Wrote {out}.")


def _case(store: "Store", ref: str, given: dict[str, Any]) -> str:
    from ctxtap.experiments.cases import case_for

    return json.dumps(case_for(store, ref, checks_of(given), note))


def _append_cases(out: Path, lines: list[str]) -> None:
    """In the file's own encoding, and never the same line twice."""
    from ctxtap.store.bare import read_text

    text, encoding = read_text(out), json.detect_encoding(data := out.read_bytes())
    if text.lstrip().startswith("["):
        raise InputError(f"{out} is one JSON array, which a line cannot be added to. Leave out --out, and paste it in.")
    new = "\n" * bool(text and not text.endswith("\n")) + "".join(
        f"{line}\n" for line in lines if line not in text.split("\n")
    )
    codec = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le" if data[:1] == b"\xff" else "utf-16-be"}.get(
        encoding, encoding
    )
    _write(out, [new.encode(codec).decode(errors="surrogateescape")], append=True)
