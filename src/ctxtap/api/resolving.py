"""Finding the one capture that a command is about, with all that is known of its text."""

from pathlib import Path

from ctxtap.analysis.with_origins import with_origins
from ctxtap.api.arguments import dumps_folder
from ctxtap.api.keywords import SourceKeywords, as_list
from ctxtap.clients.purpose import Purpose
from ctxtap.context.model import Notice
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.server_history import resolve_joined
from ctxtap.store.store import Store

_SIDE_CALLS: dict[Purpose, str] = {
    "summary": "a side call that asks for a summary",
    "title": "a side call that asks for a title",
    "other": "a side call, such as one for routing or a commit message",
}


def project_of(keywords: SourceKeywords) -> Project:
    """Return the project in the working folder, with the sources that the keywords add."""
    sources = [Path(source).expanduser() for source in as_list(keywords.get("source"))]
    return Project(Path.cwd(), sources, dumps_folder(keywords.get("dumps")))


def resolve_in_project(
    store: Store, ref: str, keywords: SourceKeywords, rough: bool = False
) -> Capture:
    """Return the capture that `ref` names, with its whole history and its text's origins.

    A side call gets a warning that says so.
    """
    project = project_of(keywords)
    capture = resolve_joined(store, ref, rough)
    return with_origins(capture.with_warnings(_side_call_warnings(store, capture)), project)


def _side_call_warnings(store: Store, capture: Capture) -> list[Notice]:
    """Return a warning if a capture is a side call, which is seldom the one that was meant."""
    if not capture.meta.is_side_call:
        return []
    message = f"{capture.id} is {_SIDE_CALLS[capture.meta.purpose]}, and no turn of the agent's."
    entry = store.index.entry(capture.id)
    if entry and (turn := store.index.latest_turn(entry.conversation)):
        message += f" The latest turn is {turn.id}."
    return [Notice("side-call", message)]
