"""What every route needs: the store, the list beside the detail, and a rendered page."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from flask import current_app, g, request

from ctxtap.analysis.with_origins import with_origins
from ctxtap.errors import InputError
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.runs import ERROR_FILE, run_folders
from ctxtap.store.server_history import joined
from ctxtap.store.store import LAST_CAPTURE, Store
from ctxtap.views.html import render
from ctxtap.views.html.list_query import ListQuery
from ctxtap.views.html.list_rows import StoreLists
from ctxtap.views.html.search import Search

type Following = Literal["page", "list", ""]
"""What is drawn again when the store changes."""

# Only the latest runs can still be going, so only they are watched for an end.
_RUNS_WATCHED = 20
_DEEP_SEARCHES_KEPT = 4


def current_store() -> Store:
    """Return the store, opened once for each HTTP request."""
    if "store" not in g:
        g.store = Store(current_app.config["DUMPS"])
    store: Store = g.store
    return store


def current_project() -> Project:
    if "project" not in g:
        g.project = current_app.config["NEW_PROJECT"]()
    project: Project = g.project
    return project


def current_query() -> ListQuery:
    return ListQuery.of(request.args)


def current_lists() -> StoreLists:
    store = current_store()
    query = current_query()
    matches = (
        _deep_matches(store.root, query.q, store.index.change_token()) if query.is_deep else []
    )
    return StoreLists(store, query, matches)


def page(name: str, follows: Following, section: str = "sessions", **values: Any) -> str:
    """Return a rendered page."""
    query = current_query()
    if query.is_deep:  # It reads every capture, which is too slow to repeat at each change.
        follows = ""
    values |= {"section": section, "follows": follows, "pulse": g.get("pulse", "")}
    return render.render(name, current_store().root, query, **values)


def list_beside(entry: Entry, is_open: bool) -> dict[str, Any]:
    """Return the values of the list beside a detail. `is_open` shows the session as a tree."""
    lists = current_lists()
    listed = lists.request(entry)
    session = listed.session if listed else entry.conversation
    return {
        "listed": lists.page(including=session),
        "session": session,
        "current": entry if is_open else None,
        "tree": lists.tree(session, session) if is_open else [],
        "figures": listed.figures if listed else None,
    }


def stored_entry(capture_id: str) -> Entry:
    """Return a capture by its id or `last`. Unlike a command's reference, this names no file."""
    index = current_store().index
    if last := LAST_CAPTURE.fullmatch(capture_id):
        entry = index.from_last(int(last[1] or 0))
    else:
        matches = index.matching(capture_id)
        entry = matches[0] if len(matches) == 1 else None
    if entry is None:
        raise InputError(f"No single capture in this store matches {capture_id!r}.")
    return entry


def opened(entry: Entry) -> Capture:
    """Return a capture with any history that the server held, and its places in the project."""
    store = current_store()
    return with_origins(joined(store, store.open(entry)), current_project())


def pulse() -> str:
    """Return a text that changes when a capture comes, ends or goes, or a run starts or ends.

    What follows its `/` is of the runs alone.
    """
    store = current_store()
    folders = run_folders(store.root)
    latest = folders[-_RUNS_WATCHED:]
    ended = sum((one / name).exists() for one in latest for name in ("result.json", ERROR_FILE))
    return f"{store.index.change_token()} / {len(folders)} {ended}"


@lru_cache(_DEEP_SEARCHES_KEPT)
def _deep_matches(root: Path, text: str, _change_token: str) -> list[str]:
    """Return the captures whose requests have a text. Each hit that is opened asks this again."""
    with Store(root) as store:
        return Search(text).ids_of_requests(store)
