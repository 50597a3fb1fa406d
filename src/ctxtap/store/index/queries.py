"""The questions that the index answers."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import batched
from typing import TYPE_CHECKING

from ctxtap.errors import PrunedError
from ctxtap.store.index import schema
from ctxtap.store.index.database import Database
from ctxtap.store.index.entries import (
    MAX_ROWS,
    ConversationExtent,
    CountsColumn,
    Entry,
    ListedLine,
    Selection,
    TokenTotals,
)
from ctxtap.store.locations import Locator
from ctxtap.text import printable

if TYPE_CHECKING:
    from ctxtap.config import Config
    from ctxtap.store.index.browsing import RequestList

# The cells of a line of `ctxtap ls`. SQLite makes them, so that a long list needs no Entry objects.
_LIST_CELLS = """
    id,
    substr(time, 1, 10),
    substr(conversation, -8),
    substr(coalesce(model, '?'), 1, 28),
    printf('%,d', tokens),
    CASE
        WHEN purpose = 'other' THEN '[side call]'
        WHEN purpose != 'turn' THEN '[' || purpose || ']'
        WHEN spawned_by IS NOT NULL THEN '[sub-agent] ' || question
        ELSE question
    END,
    CASE
        WHEN state = 'complete' THEN coalesce('→ ' || action, reply)
        WHEN state = 'pending' AND mode = 'import' THEN '[no reply]'
        ELSE '[' || state || coalesce(' ' || nullif(status, 200), '') || '] ' || reply
    END,
    in_tool_loop
"""
_WITH_AMOUNTS = "captures JOIN amounts USING (number)"
_OLDEST_FIRST = "ORDER BY arrived, id"
_LATEST_FIRST = "ORDER BY arrived DESC, id DESC"
# Bounds the memory of `tables`, and is large enough that most repeats fall in one batch.
_BATCH_ROWS = 10_000


class Index:
    """The captures that a store had when this was made. Lists are oldest first, unless they say."""

    def __init__(self, locator: Locator, tell: Callable[[str], None]) -> None:
        self._db = Database(locator, tell)
        self._root = locator.root

    @property
    def skipped(self) -> list[str]:
        """A message for each folder or pack that could not be read."""
        return self._db.skipped

    def close(self) -> None:
        self._db.close()

    def unchanging(self) -> AbstractContextManager[None]:
        """Return a context in which all queries see the same captures, whatever others do."""
        return self._db.unchanging()

    def request_list(self, config: "Config") -> "RequestList":
        """Return the queries of the page's list, with costs at the prices of `config`."""
        from ctxtap.store.index.browsing import RequestList

        return RequestList(self._db, config)

    # One capture

    def entry(self, capture_id: str) -> Entry | None:
        """Return the capture with exactly this id."""
        return _first(self._select("WHERE id = ? LIMIT 1", printable(capture_id)))

    def from_last(self, back: int) -> Entry | None:
        """Return the capture that is `back` places before the latest."""
        return _first(self._select(f"{_LATEST_FIRST} LIMIT 1 OFFSET ?", min(back, MAX_ROWS)))

    def latest_turn(self, conversation: str) -> Entry | None:
        """Return the latest capture that is no side call: of a conversation, or else of any."""
        order = f"{_LATEST_FIRST} LIMIT 1"
        own = self._select(f"WHERE purpose = 'turn' AND conversation = ? {order}", conversation)
        return _first(own or self._select(f"WHERE purpose = 'turn' {order}"))

    def imported(self, import_key: str) -> Entry | None:
        """Return the capture that was imported under this key."""
        return _first(self._linked_to(schema.import_link(import_key)))

    def answered_by(self, response_id: str) -> Entry | None:
        """Return the capture whose response has this id from the provider."""
        return _first(self._linked_to(schema.provider_id_link(response_id)))

    # Searches

    def matching(self, text: str) -> list[Entry]:
        """Return the captures with this id, else this id from the provider, else this in an id."""
        exact = self.entry(text)
        if exact:
            return [exact]
        by_provider_id = self._linked_to(schema.provider_id_link(text))
        if by_provider_id:
            return by_provider_id
        # Scanning the index of ids reads far less than scanning the table.
        in_id = "SELECT number FROM captures INDEXED BY by_id WHERE instr(id, ?)"
        return self._select(f"WHERE number IN ({in_id}) ORDER BY arrived", printable(text))

    def starting(self, text: str, most: int) -> list[Entry]:
        """Return the captures whose id starts with `text`, latest first."""
        clause = "WHERE substr(id, 1, ?) = ? ORDER BY arrived DESC LIMIT ?"
        return self._select(clause, len(text), printable(text), most)

    def just_before(self, capture_id: str, most: int) -> list[Entry]:
        """Return the turns of any conversation that arrived last before a capture, latest first."""
        arrival = "SELECT arrived FROM captures WHERE id = ?"
        clause = f"WHERE arrived < ({arrival}) AND purpose = 'turn' {_LATEST_FIRST} LIMIT ?"
        return self._select(clause, printable(capture_id), most)

    # Selections

    def entries(self, selection: Selection) -> list[Entry]:
        clause, values = selection.where()
        return self._select(f"WHERE {clause} {_OLDEST_FIRST}", *values)

    def count(self, selection: Selection) -> int:
        clause, values = selection.where()
        [(count,)] = self._db.rows(f"SELECT count(*) FROM captures WHERE {clause}", values)
        return int(count)

    def lines(self, selection: Selection) -> list[ListedLine]:
        """Return each one's cells in `ctxtap ls`."""
        clause, values = selection.where()
        query = f"SELECT {_LIST_CELLS} FROM captures WHERE {clause} {_OLDEST_FIRST}"
        return self._db.rows(query, values)

    def as_json(self, selection: Selection) -> Iterator[str]:
        """Return each `Entry` as JSON. SQLite writes it several times quicker than Python does."""
        # Reading the whole table mends any damage, which streaming cannot.
        self._db.rows("SELECT max(length(folder)) FROM captures NOT INDEXED")
        clause, values = selection.where()
        members = ", ".join(f"'{name}', {name}" for name in Entry._fields)
        query = f"SELECT json_object({members}) FROM captures WHERE {clause} {_OLDEST_FIRST}"
        return (text for (text,) in self._db.stream(query, values))

    def totals(self, selection: Selection) -> list[TokenTotals]:
        """Return the sums of tokens for each combination of model, day, turn and purpose."""
        clause, values = selection.where()
        # total() gives a float. sum() would give NULL for no values, and can overflow.
        sums = ", ".join(f"total({column})" for column in schema.TOKEN_COLUMNS)
        query = f"""
            SELECT model, substr(time, 1, 10) AS day, turn, purpose, count(*), {sums}
            FROM {_WITH_AMOUNTS} WHERE {clause} GROUP BY model, day, turn, purpose
        """
        return [
            TokenTotals(model, day, turn, purpose, *map(int, numbers))
            for model, day, turn, purpose, *numbers in self._db.rows(query, values)
        ]

    def counts_in_column(
        self, selection: Selection, column: CountsColumn
    ) -> Iterator[tuple[str, int]]:
        """Yield each JSON object in the column, and how many captures have it.

        The same object may come again with another count, so add them up.
        """
        clause, values = selection.where()
        rows = self._db.stream(f"SELECT {column} FROM {_WITH_AMOUNTS} WHERE {clause}", values)
        for batch in batched(rows, _BATCH_ROWS):
            for (table,), count in Counter(batch).items():
                yield table, count

    # Conversations

    def conversation(self, name: str) -> list[Entry]:
        return self._select(f"WHERE conversation = ? {_OLDEST_FIRST}", printable(name))

    def extent(self, conversation: str) -> ConversationExtent:
        """Return the first and the last turn of a conversation that was listed."""
        first = self._end_of(conversation, "arrived")
        last = self._end_of(conversation, "arrived DESC")
        if first is None or last is None:
            raise PrunedError(self._root, conversation)
        return ConversationExtent(first, last)

    def earlier(self, capture_id: str) -> Iterator[Entry]:
        """Yield the turns that led up to a turn, latest first. A side call continues none."""
        entry = self.entry(capture_id)
        if entry is None or entry.is_side_call:
            return
        parent = self._parent(capture_id)
        while parent is not None:
            if not parent.is_side_call:
                yield parent
            parent = self._parent(parent.id)

    # The whole store

    @cached_property
    def outdated(self) -> frozenset[str]:
        """The folders of the captures whose files hold a reading that differs from today's."""
        rows = self._db.rows("SELECT folder FROM outdated CROSS JOIN captures USING (number)")
        return frozenset(folder for (folder,) in rows)

    def change_token(self) -> str:
        """Return a text that changes when a capture comes, ends or goes."""
        query = """
            SELECT (SELECT count(*) FROM details), (SELECT max(arrived) FROM captures), count(*)
            FROM captures WHERE stamp IS NOT NULL
        """
        [counts] = self._db.rows(query)
        return str(counts)

    def _end_of(self, conversation: str, order: str) -> Entry | None:
        """Return a conversation's first turn in some order, or a side call if it has no turn."""
        limit = f"ORDER BY {order} LIMIT 1"
        turns = self._select(f"WHERE conversation = ? AND purpose = 'turn' {limit}", conversation)
        return _first(turns or self._select(f"WHERE conversation = ? {limit}", conversation))

    def _parent(self, capture_id: str) -> Entry | None:
        clause = "WHERE number = (SELECT parent FROM captures WHERE id = ? ORDER BY arrived)"
        return _first(self._select(clause, printable(capture_id)))

    def _linked_to(self, key: str) -> list[Entry]:
        clause = "WHERE number IN (SELECT number FROM links WHERE key = ?) ORDER BY arrived"
        return self._select(clause, printable(key))

    def _select(self, clause: str, *values: object) -> list[Entry]:
        rows = self._db.rows(f"SELECT {schema.ENTRY_COLUMNS} FROM captures {clause}", values)
        return list(map(Entry._make, rows))


def _first(entries: list[Entry]) -> Entry | None:
    return entries[0] if entries else None
