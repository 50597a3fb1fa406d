"""The page's routes. They only read, and answer only to this machine's own browser tab."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, current_app, g, request
from flask.typing import ResponseReturnValue

from ctxtap.analysis.changes.diff import diff_captures
from ctxtap.analysis.with_origins import with_origins
from ctxtap.errors import CtxtapError, InputError
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Selection
from ctxtap.store.locks import again_if_pruned
from ctxtap.store.runs import StoredRun, read_run, run_folders
from ctxtap.store.server_history import joined
from ctxtap.store.store import LAST_CAPTURE, Store
from ctxtap.ui.guards import add_security_headers, refuse_strangers
from ctxtap.views.document import Document
from ctxtap.views.documents.stored_run import UNFINISHED, run_document
from ctxtap.views.html import page_data, render

# Only the latest runs can still be going, so only they are watched for an end.
_RUNS_WATCHED = 20

routes = Blueprint("page", __name__)


class _App(Flask):
    @again_if_pruned
    def dispatch_request(self) -> ResponseReturnValue:
        _store().close()  # A second try must list the store again.
        return super().dispatch_request()


def create_app(dumps: Path, sources: Sequence[Path] = ()) -> Flask:
    """Return the web app that shows one store, with origins in the working folder and `sources`."""
    app = _App(__name__, static_folder=None)
    app.config["DUMPS"] = dumps
    # A project remembers what it has read, so each page gets a new one, and sees edited files.
    app.config["NEW_PROJECT"] = partial(Project, Path.cwd(), sources, dumps)
    app.config["NEW_PROJECT"]()  # It refuses a source that does not exist.
    app.before_request(refuse_strangers)
    app.after_request(add_security_headers)
    app.teardown_request(lambda _error: _store().close())
    app.register_error_handler(CtxtapError, _problem_page)
    app.register_error_handler(404, _problem_page)
    app.register_blueprint(routes)
    return app


@routes.get("/pulse")
def pulse() -> Response:
    return Response(_pulse(), mimetype="text/plain")


@routes.get("/")
def conversations() -> str:
    query = request.args.get("q", "").strip()
    deep = "deep" in request.args
    number = _page_number()
    found, more = page_data.conversations(_store(), query, deep, number)
    return _page(
        "conversations",
        # A deep search reads every capture, which is too slow to repeat at each change.
        follows=not (deep and query),
        conversations=found,
        more=more,
        number=number,
        query=query,
        deep=int(deep),
    )


@routes.get("/conversations/<path:name>")
def conversation(name: str) -> str:
    index = _store().index
    entries = index.conversation(name) or index.entries(Selection(conversation=name))
    if len({entry.conversation for entry in entries}) != 1:
        raise InputError(f"No single conversation in this store matches {name!r}.")
    return _page("conversation", turns=page_data.turns(_store(), entries))


@routes.get("/captures/<capture_id>")
def capture(capture_id: str) -> str:
    found = _stored_capture(capture_id)
    material = request.args.get("material", "").strip()
    problem = ""
    try:
        details = page_data.capture_details(_store(), found, material)
    except InputError as error:  # The material cannot be searched for. Show the capture anyway.
        details = page_data.capture_details(_store(), found, None)
        problem = str(error)
    return _page(
        "capture",
        follows=found.meta.state == "pending",
        view=details,
        turns=[],
        diff=None,
        material=material,
        problem=problem,
        in_full=request.args.get("block"),
    )


@routes.get("/diff/<first>/<second>")
def diff(first: str, second: str) -> str:
    changes = diff_captures(_stored_capture(first), _stored_capture(second))
    return _page("diff", follows=False, diff=changes)


@routes.get("/runs")
def runs() -> str:
    number = _page_number()
    newest_first = run_folders(_store().root)[::-1]
    from_here = newest_first[number * page_data.PAGE :]
    shown = [read_run(folder) for folder in from_here[: page_data.PAGE]]
    return _page(
        "runs",
        section="runs",
        runs=[(run, _document_or_problem(run)) for run in shown],
        number=number,
        more=len(from_here) > page_data.PAGE,
    )


@routes.get("/runs/<run_id>")
def run(run_id: str) -> str:
    folders = {folder.name: folder for folder in run_folders(_store().root)}
    if run_id not in folders:
        abort(404)
    stored_run = read_run(folders[run_id])
    document = run_document(stored_run)
    return _page(
        "run",
        section="runs",
        follows=document.outcome == UNFINISHED,
        run=stored_run,
        document=document,
        stored=bool(_store().index.entry(stored_run.capture or "")),
    )


def _problem_page(error: Exception) -> tuple[str, int]:
    problem = str(error) if isinstance(error, CtxtapError) else "There is no such page."
    return _page("problem", follows=False, problem=problem), 404


def _store() -> Store:
    """Return the store, opened once for each HTTP request."""
    store: Store = g.setdefault("store", Store(current_app.config["DUMPS"]))
    return store


def _page(name: str, section: str = "conversations", follows: bool = True, **values: Any) -> str:
    """Return a rendered page. One that `follows` reloads when the store changes."""
    defaults = {"query": "", "deep": 0, "pulse": _pulse() if follows else ""}
    return render.render(name, _store().root, live=True, section=section, **(defaults | values))


def _stored_capture(capture_id: str) -> Capture:
    """Return a capture by its id or `last`. Unlike a command's reference, this names no file."""
    store = _store()
    if last := LAST_CAPTURE.fullmatch(capture_id):
        entry = store.index.from_last(int(last[1] or 0))
    else:
        matches = store.index.matching(capture_id)
        entry = matches[0] if len(matches) == 1 else None
    if entry is None:
        raise InputError(f"No single capture in this store matches {capture_id!r}.")
    return with_origins(joined(store, store.open(entry)), current_app.config["NEW_PROJECT"]())


def _document_or_problem(run: StoredRun) -> Document:
    """Return a run's document, so that one damaged result does not hide the other runs."""
    try:
        return run_document(run)
    except InputError as error:
        return Document(run.command, "unreadable", "", str(error))


def _page_number() -> int:
    return max(request.args.get("page", 0, type=int), 0)


def _pulse() -> str:
    """Return a text that changes when a capture comes, ends or goes, or a run starts or ends."""
    store = _store()
    folders = run_folders(store.root)
    ended = sum((folder / "result.json").exists() for folder in folders[-_RUNS_WATCHED:])
    return f"{store.index.change_token()} {len(folders)} {ended}"
