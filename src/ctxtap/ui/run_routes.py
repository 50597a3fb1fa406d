"""The routes of the runs."""

from pathlib import Path
from typing import Any, NamedTuple

from flask import Blueprint, abort

from ctxtap.errors import InputError
from ctxtap.store.run_replies import paid_replies
from ctxtap.store.runs import StoredRun, read_run, run_folders
from ctxtap.ui import pages
from ctxtap.views.document import Document
from ctxtap.views.documents.stored_run import document_of, stored_result
from ctxtap.views.html.list_rows import PAGE
from ctxtap.views.html.run_causes import Blame, blame_in, how_sure

routes = Blueprint("run", __name__)


class ListedRun(NamedTuple):
    run: StoredRun
    document: Document
    blame: Blame


@routes.get("/runs")
def runs() -> str:
    return pages.page("runs", follows="page", section="runs", **_page_of_runs())


@routes.get("/runs/<run_id>")
def run(run_id: str) -> str:
    store = pages.current_store()
    folders = {folder.name: folder for folder in run_folders(store.root)}
    if run_id not in folders:
        abort(404)
    stored = read_run(folders[run_id])
    result = stored_result(stored)
    return pages.page(
        "run",
        follows="page",
        section="runs",
        run=stored,
        document=document_of(stored, result),
        how_sure=how_sure(result),
        blame=blame_in(result),
        replies=paid_replies(stored.folder),
        capture=store.index.entry(stored.capture or ""),
        **_page_of_runs(),
    )


def listed_run(folder: Path) -> ListedRun:
    """Return what a list says of a run, so that one damaged run does not hide the others."""
    run = StoredRun(folder, header={}, result={})
    try:
        run = read_run(folder)
        result = stored_result(run)
    except InputError as error:
        document = Document(run.command or "run", "unreadable", "", str(error))
        return ListedRun(run, document, blame_in(None))
    return ListedRun(run, document_of(run, result), blame_in(result))


def _page_of_runs() -> dict[str, Any]:
    newest_first = run_folders(pages.current_store().root)[::-1]
    from_here = newest_first[pages.current_query().page_number * PAGE :]
    return {
        "runs": [listed_run(folder) for folder in from_here[:PAGE]],
        "has_more": len(from_here) > PAGE,
    }
