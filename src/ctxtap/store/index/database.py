"""Opens the index, up to date.

A file that is missing, damaged or of another version is built again from the folders. If it cannot
be written, because the disk is full or read-only or another reader is busy with it, it is copied
into memory and brought up to date there, for this one use.
"""

import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ctxtap.store import day_folders
from ctxtap.store.index import schema, sync
from ctxtap.store.locations import Locator

_FILE_NAME = "index.sqlite"
# How long to wait while another reader updates the index, before building our own in memory.
_LOCK_SECONDS = 10
# A judgement. SQLite's usual 2 MB is little for a store of 100,000 captures.
_CACHE_KIB = 32_000
# The first try may find the file damaged, and the second then makes a new one.
_TRIES = 2


class Database:
    """A connection to the index. It is closed by `close`, or else when nothing refers to it."""

    def __init__(self, locator: Locator, tell: Callable[[str], None]) -> None:
        self.skipped: list[str] = []
        self._path = locator.root / _FILE_NAME
        self._locator = locator
        self._tell = tell
        self._connect()

    def close(self) -> None:
        self._finalizer()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Return all the rows of a query. If it meets damage, the index is built again first."""
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            self.close()
            # A locked file is sound, and in use. Any other fault is damage that opening missed.
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                discard(self._locator.root)
            self._connect()
            return self._db.execute(query, values).fetchall()

    def update(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Run a statement for each row, in a copy in memory if the file cannot be written."""
        try:
            self._update(statement, rows)
        except sqlite3.DatabaseError:
            self.close()
            self._open_in_memory()
            self._update(statement, rows)

    def stream(self, query: str, values: Sequence[object] = ()) -> Iterator[Any]:
        """Yield the rows of a query as they are needed. Unlike `rows`, this cannot mend damage."""
        # Not `yield from`, which closes an abandoned cursor, and fails if the index is closed.
        for row in self._db.execute(query, values):  # noqa: UP028
            yield row

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Keep other readers from updating the index. They wait, so this is for brief use."""
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            if self._db.in_transaction:  # Mending damage starts a new connection.
                self._db.execute("COMMIT")

    def _update(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.execute("BEGIN IMMEDIATE")
        self._db.executemany(statement, rows)
        self._db.execute("COMMIT")

    def _connect(self) -> None:
        # Merely reading an empty store must not create a file in it.
        has_captures = bool(day_folders.days(self._locator.root))
        if not (has_captures and self._try_file()):
            self._open_in_memory()

    def _try_file(self) -> bool:
        """Open the index on disk, and return whether that worked."""
        for _ in range(_TRIES):
            try:
                self._catch_up(_connection(self._path), is_file=True)
                return True
            except sqlite3.OperationalError:  # It is locked or read-only, so not ours to replace.
                return False
            except (sqlite3.DatabaseError, ValueError):
                discard(self._locator.root)
        return False

    def _open_in_memory(self) -> None:
        try:
            self._catch_up(_copy_in_memory(self._path))
        except (sqlite3.DatabaseError, ValueError):
            self._catch_up(_connection(":memory:"))

    def _catch_up(self, db: sqlite3.Connection, is_file: bool = False) -> None:
        """Make this our connection, and bring it up to date. A failure closes it."""
        self._db = db
        self._finalizer = weakref.finalize(self, db.close)
        try:
            db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            db.execute("PRAGMA secure_delete = ON")  # A pruned reply must leave no copy here.
            db.execute("PRAGMA temp_store = MEMORY")  # A large sort must work on a full disk.
            if _version(db) != schema.VERSION:
                if is_file:
                    with suppress(OSError):  # It will hold every reply.
                        self._path.chmod(0o600)
                _create_tables(db)
            self.skipped = sync.catch_up(db, self._locator, self._tell)
        except BaseException:
            self.close()
            raise


def discard(root: Path) -> None:
    """Delete a store's index, if that can be done. The next reader builds it again."""
    with suppress(OSError):
        (root / _FILE_NAME).unlink()


def _connection(target: Path | str) -> sqlite3.Connection:
    # The garbage collector may run the finalizer in any thread.
    return sqlite3.connect(target, timeout=_LOCK_SECONDS, check_same_thread=False, autocommit=True)


def _copy_in_memory(path: Path) -> sqlite3.Connection:
    """Return a copy of the index in a file. Raise sqlite3.DatabaseError if it cannot be read."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, _LOCK_SECONDS, uri=True, autocommit=True)) as source:
        # A query gives up on a lock in time, where `backup` would wait for ever.
        source.execute("BEGIN")
        _version(source)
        copy = _connection(":memory:")
        source.backup(copy)
    return copy


def _version(db: sqlite3.Connection) -> int:
    [(version,)] = db.execute("PRAGMA user_version").fetchall()
    return int(version)


def _create_tables(db: sqlite3.Connection) -> None:
    db.execute("BEGIN IMMEDIATE")
    if _version(db) != schema.VERSION:  # Another reader may have made them while we waited.
        db.executescript(schema.CREATE_TABLES)
    db.execute("COMMIT")
