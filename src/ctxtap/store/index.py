"""`index.sqlite`: a cache of the capture folders, kept by whoever reads the store.

Proxies never touch it, so any number can share a store. If it is missing, damaged or cannot be written, it is
built again from the folders.
"""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, fields
from pathlib import Path

from ctxtap.context.model import State
from ctxtap.context.text import clip, printable
from ctxtap.errors import InputError
from ctxtap.store import conversations
from ctxtap.store.capture import Capture

_VERSION = 1
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_REQUEST_IDS = ("x-request-id", "request-id", "apim-request-id", "x-amzn-requestid", "x-ms-request-id")


@dataclass(frozen=True, slots=True)
class Entry:
    """A capture as a list shows it."""

    id: str
    time: str
    format: str
    model: str | None
    state: State
    conversation: str
    tag: str | None
    mode: str
    status: int | None
    tokens: int
    question: str
    reply: str
    folder: str
    """Relative to the store."""


_COLUMNS = ", ".join(field.name for field in fields(Entry))
_SCHEMA = f"""
DROP TABLE IF EXISTS captures;
DROP TABLE IF EXISTS links;
CREATE TABLE captures ({_COLUMNS}, arrived, stamp, aliases, digest, declared, seeks, parent, PRIMARY KEY (folder));
CREATE INDEX by_arrival ON captures (arrived);
CREATE TABLE links (key, arrived, folder);
CREATE INDEX by_key ON links (key, arrived);
CREATE INDEX by_folder ON links (folder);
PRAGMA user_version = {_VERSION};
"""


class Index:
    """Up to date as of its creation. `skipped` says which folders could not be read, and why."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.skipped: list[str] = []
        file = root / "index.sqlite"
        for target in (file, file) if any(self._days()) else ():
            try:
                self._open(target)
                return
            except sqlite3.OperationalError:  # locked or read-only: not ours to replace
                break
            except (sqlite3.DatabaseError, ValueError):
                with suppress(OSError):
                    file.unlink()
        self._open(":memory:")

    def close(self) -> None:
        self._db.close()

    def entries(self) -> list[Entry]:
        return self._select("ORDER BY arrived, id")

    def since(self, time_ns: int) -> list[Entry]:
        return self._select("WHERE arrived >= ? ORDER BY arrived, id", time_ns)

    def from_last(self, back: int) -> Entry | None:
        return next(iter(self._select("ORDER BY arrived DESC, id DESC LIMIT 1 OFFSET ?", min(back, 2**62))), None)

    def matching(self, text: str) -> list[Entry]:
        """By a whole id, else by a provider's response or request id, else by part of an id."""
        text = printable(text)
        return (
            self._select("WHERE id = ? LIMIT 1", text)
            or self._select("WHERE instr(aliases, ?) ORDER BY arrived", f"\n{text}\n")
            or self._select("WHERE instr(id, ?) ORDER BY arrived", text)
        )

    def imported(self, digest: str) -> Entry | None:
        return next(iter(self._select("WHERE mode = 'import' AND digest = ?", digest)), None)

    def answered_by(self, response_id: str) -> Entry | None:
        return next(iter(self._select("WHERE instr(aliases, ?)", f"\n{printable(response_id)}\n")), None)

    def earlier(self, capture_id: str) -> Iterator[Entry]:
        """The requests that led up to a capture, latest first."""
        while found := self._select("WHERE folder = (SELECT parent FROM captures WHERE id = ?)", capture_id):
            yield found[0]
            capture_id = found[0].id

    def _select(self, clause: str, *values: object) -> list[Entry]:
        return [Entry(*row) for row in self._db.execute(f"SELECT {_COLUMNS} FROM captures {clause}", values)]

    def _open(self, target: Path | str) -> None:
        self._db = sqlite3.connect(target, timeout=10)
        self.skipped.clear()
        try:
            if self._db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
                if isinstance(target, Path):
                    with suppress(OSError):
                        target.chmod(0o600)
                self._db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            with self._db:
                self._catch_up()
        except BaseException:
            self._db.close()
            raise

    def _days(self) -> list[str]:
        try:
            return [day.name for day in self.root.iterdir() if _DAY.fullmatch(day.name) and day.is_dir()]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"Cannot read the store {self.root}: {error.strerror}. Check --dumps.") from None

    def _catch_up(self) -> None:
        present = set()
        for day in self._days():
            with closing(os.scandir(self.root / day)) as listing:
                present |= {f"{day}/{item.name}" for item in listing if item.name[0] != "." and item.is_dir()}
        known = dict(self._db.execute("SELECT folder, stamp FROM captures").fetchall())
        # Only a pending capture has a stamp: a finished one never changes.
        changed = {name for name, stamp in known.items() if stamp and stamp != self._stamp(name)}
        times = [self._forget(name) for name in changed | (known.keys() - present)]
        times += [self._add(name) for name in sorted(present & changed | (present - known.keys()))]
        if moved := [time for time in times if time is not None]:
            self._link(min(moved))

    def _stamp(self, folder: str) -> str:
        try:
            stat = (self.root / folder / "meta.json").stat()
        except OSError:
            return "gone"
        return f"{stat.st_mtime_ns}:{stat.st_size}"

    def _forget(self, folder: str) -> int | None:
        row = self._db.execute("SELECT arrived FROM captures WHERE folder = ?", (folder,)).fetchone()
        self._db.execute("DELETE FROM captures WHERE folder = ?", (folder,))
        self._db.execute("DELETE FROM links WHERE folder = ?", (folder,))
        return row[0] if row else None

    def _add(self, folder: str) -> int | None:
        stamp = self._stamp(folder)
        try:
            capture = Capture.open(self.root / folder)
            row, offered = _row(capture, folder, stamp), conversations.offers(capture.meta)
        except InputError as error:
            self.skipped.append(str(error))
            return None
        except (KeyError, TypeError, AttributeError) as error:
            self.skipped.append(f"{self.root / folder} has a damaged meta.json ({error!r}).")
            return None
        arrived = capture.meta["arrived_ns"]
        safe = [printable(value) if isinstance(value, str) else value for value in row]
        self._db.execute(f"INSERT OR REPLACE INTO captures VALUES ({', '.join('?' * len(row))})", safe)
        self._db.executemany("INSERT INTO links VALUES (?, ?, ?)", [(key, arrived, folder) for key in offered])
        return arrived

    def _link(self, since: int) -> None:
        """Give each capture from that time on its parent and its conversation, oldest first."""
        later = "SELECT folder, id, arrived, declared, seeks FROM captures WHERE arrived >= ? ORDER BY arrived"
        offered = """SELECT folder, conversation FROM links JOIN captures USING (folder)
            WHERE key = ? AND links.arrived < ? AND conversation = coalesce(?, conversation)
            ORDER BY links.arrived DESC LIMIT 1"""
        for folder, capture_id, arrived, declared, seeks in self._db.execute(later, (since,)).fetchall():
            hits = (self._db.execute(offered, (key, arrived, declared)).fetchone() for key in json.loads(seeks))
            parent, conversation = next(filter(None, hits), (None, declared or capture_id))
            update = "UPDATE captures SET parent = ?, conversation = ? WHERE folder = ?"
            self._db.execute(update, (parent, conversation, folder))


def _row(capture: Capture, folder: str, stamp: str) -> list[object]:
    meta = capture.meta
    reply, response = meta.get("reply"), meta.get("response")
    calls = " ".join(f"→ {call['name']}()" for call in reply["tool_calls"]) if reply else ""
    entry = Entry(
        id=capture.id,
        time=meta["time"],
        format=meta["format"],
        model=meta["model"],
        state=meta["state"],
        conversation=capture.id,
        tag=meta["tag"],
        mode=meta["mode"],
        status=reply["status"] if reply else None,
        tokens=meta["tokens"]["reported"] or meta["tokens"]["total"],
        question=meta["question"],
        reply=clip(reply["error"] or f"{reply['text']} {calls}", 200) if reply else "",
        folder=folder,
    )
    aliases = [reply and reply["id"], *(response and response["headers"].get(name) for name in _REQUEST_IDS)]
    return [
        *(getattr(entry, field.name) for field in fields(Entry)),
        meta["arrived_ns"],
        stamp if meta["state"] == "pending" else None,
        "".join(f"\n{alias}\n" for alias in aliases if alias),
        meta.get("import_key"),
        meta["conversation"],
        json.dumps(conversations.seeks(meta)),
        None,
    ]
