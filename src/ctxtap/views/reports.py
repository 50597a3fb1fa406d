"""A capture or a run as one document, in Markdown or HTML."""

from pathlib import Path

from ctxtap.analysis import survey
from ctxtap.context.text import printable
from ctxtap.store.capture import Capture
from ctxtap.store.runs import read_run
from ctxtap.store.store import Store
from ctxtap.views import markdown, pages
from ctxtap.views.outline import outline

_ANY_STORE = Path("dumps")  # a report's commands name no path of the machine that wrote it


def is_markdown(out: Path | None) -> bool:
    return out is None or out.suffix.lower() in (".md", ".markdown", ".txt")


def of_run(folder: Path, as_markdown: bool) -> str:
    if as_markdown and (folder / "report.md").is_file():
        return printable((folder / "report.md").read_text("utf-8", "replace"))
    run = outline(read_run(folder))
    if as_markdown:
        return printable("\n".join([*markdown.run_report(run), ""]))
    return pages.render("run", _ANY_STORE, False, run=run, stored=False)


def of_run_for(folder: Path, out: Path) -> str:
    """In the form that the file's ending asks for, and else as JSON."""
    if is_markdown(out) or out.suffix.lower() in (".html", ".htm"):
        return of_run(folder, is_markdown(out))
    return (folder / "result.json").read_text("utf-8")


def of_capture(store: Store, capture: Capture, material: str | None, as_markdown: bool) -> str:
    view = survey.closeup(store, capture, material)
    if as_markdown:
        command = pages.command_in(_ANY_STORE, "diagnose", capture.id, *(["--material", material] if material else []))
        return printable("\n".join([*markdown.capture_report(view, command), ""]))
    before = store.open(view.previous) if view.previous else None
    diff = survey.between(before, capture) if before and before.is_parsed and capture.is_parsed else None
    turns = survey.turns(store, store.conversation_of(capture))
    return pages.render(
        "capture", _ANY_STORE, False, view=view, turns=turns, diff=diff, material=material, problem="", in_full=None
    )
