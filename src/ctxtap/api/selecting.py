"""Choosing captures from a store, by name or by filters."""

from collections.abc import Callable, Sequence
from functools import partial

from ctxtap.errors import InputError
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.server_history import joined
from ctxtap.store.store import Store

type Opener = Callable[[], Capture]
"""Reads one capture when it is called, so that a large store is never in memory at once."""
type Note = Callable[[str], None]


def explain_gaps(store: Store, selection: Selection, found: int, note: Note) -> None:
    """Say which captures could not be read, and why none was found."""
    for problem in store.index.skipped:
        note(f"Skipped: {problem}")
    if found:
        return
    if selection != Selection() and store.index.from_last(0):
        note(f"No capture in {store.root} matches those filters.")
    else:
        note(
            f"There are no captures in {store.root}. "
            "Record some with `ctxtap proxy`, import a coding agent's log with "
            "`ctxtap import --from`, or try `ctxtap demo`."
        )


def select_entries(store: Store, selection: Selection, note: Note) -> list[Entry]:
    """Return the entries that the filters choose, oldest first."""
    entries = store.index.entries(selection)
    explain_gaps(store, selection, len(entries), note)
    return entries


def select_openers(
    store: Store, refs: Sequence[str], selection: Selection, note: Note, join_history: bool = True
) -> list[Opener]:
    """Return the named captures in the order given, or else those that the filters choose.

    With `join_history`, a named capture comes with the history that the server held for it.
    """
    if not refs:
        return [partial(store.open, entry) for entry in select_entries(store, selection, note)]
    if selection != Selection():
        raise InputError("Name captures, or filter the store, but not both.")
    # These are read at once, so that a bad name is refused before any work is done.
    captures = [store.resolve(ref) for ref in refs]
    if join_history:
        captures = [joined(store, capture) for capture in captures]
    return [_opener_of(capture) for capture in captures]


def log_note(message: str) -> None:
    """Pass on a remark that a command would print on stderr. A library prints nothing."""
    import logging

    logging.getLogger("ctxtap").info(message)


def _opener_of(capture: Capture) -> Opener:
    return lambda: capture
