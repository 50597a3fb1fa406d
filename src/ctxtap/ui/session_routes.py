"""The routes of a session: its chart and tree, and its rules."""

from flask import Blueprint, request

from ctxtap.errors import InputError
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.ui import pages
from ctxtap.views.html.rules_grid import rules_by_file, rules_grid
from ctxtap.views.html.session_tree import requests_in
from ctxtap.views.html.turns import turns_and_cache

routes = Blueprint("session", __name__)


@routes.get("/conversations/<path:name>")
def conversation(name: str) -> str:
    entries = _conversation(name)
    first = _first_turn(entries)
    beside = pages.list_beside(first, is_open=False)
    turns, cache = turns_and_cache(pages.current_store(), entries)
    return pages.page(
        "session",
        follows="page",
        first=first,
        turns=turns,
        cache=cache,
        nodes=pages.current_lists().tree(beside["session"], first.conversation),
        **beside,
    )


@routes.get("/rules")
def latest_rules() -> str:
    latest = pages.current_store().index.latest_turn("")
    if latest is None:
        return pages.page("front", "page", "rules", listed=pages.current_lists().page())
    return rules(latest.conversation)


@routes.get("/rules/<path:name>")
def rules(name: str) -> str:
    first = _first_turn(_conversation(name))
    beside = pages.list_beside(first, is_open=False)
    files = rules_by_file(pages.current_project(), pages.opened(first))
    chosen = request.args.get("file") or next(iter(files), None)
    grid = None
    if chosen:
        # Only a file that the project offers is read, whatever the address says.
        if chosen not in files:
            raise InputError(
                f"{chosen!r} is not a rules file of this project. Name it with "
                "`ctxtap ui --source FILE`."
            )
        tree = pages.current_lists().tree(beside["session"], first.conversation)
        grid = rules_grid(pages.current_store(), requests_in(tree), files[chosen])
    return pages.page(
        "rules",
        follows="page",
        section="rules",
        first=first,
        files=list(files),
        chosen=chosen,
        grid=grid,
        only_lacking="lacking" in request.args,
        **beside,
    )


def _conversation(name: str) -> list[Entry]:
    index = pages.current_store().index
    entries = index.conversation(name) or index.entries(Selection(conversation=name))
    if len({entry.conversation for entry in entries}) != 1:
        raise InputError(f"No single conversation in this store matches {name!r}.")
    return entries


def _first_turn(entries: list[Entry]) -> Entry:
    return next((entry for entry in entries if not entry.is_side_call), entries[0])
