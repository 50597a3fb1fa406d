"""A folder of captures: lists them, and finds the one that a reference names."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ctxtap import settings
from ctxtap.errors import InputError
from ctxtap.store.index.entries import Entry
from ctxtap.store.index.queries import Index
from ctxtap.store.locations import Locator, StoredFiles

if TYPE_CHECKING:
    # Imported where it is used, because listing a store opens no capture.
    from ctxtap.store.capture import Capture

LAST_CAPTURE = re.compile(r"last(?:~(?P<back>\d{1,18}))?")
# An error about an ambiguous id names the latest few, so that it stays one line.
_IDS_NAMED = 5


class Store:
    """The captures in a folder.

    The list of them is read at its first use and kept until `close`, which a `with` block calls.
    Captures recorded meanwhile are not in it. A closed store can be used again, and then sees them.
    """

    def __init__(self, root: Path, tell: Callable[[str], None] = lambda _: None) -> None:
        """`tell` is given a message when indexing will take a while."""
        settings.check_limits()
        self.root = root
        self.locator = Locator(root)
        self.tell = tell
        self._index: Index | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def index(self) -> Index:
        """The list of captures, as it was at the first use since the store was last closed."""
        if self._index is None:
            self._index = Index(self.locator, self.tell)
        return self._index

    def close(self) -> None:
        """Close the index and forget what was read. The next use sees the store as it is then."""
        if self._index is not None:
            self._index.close()
            self._index = None
        self.locator.clear()

    def open(self, entry: Entry) -> "Capture":
        """Read a listed capture, from its folder or its pack. Raise PrunedError if it is gone."""
        from ctxtap.store.capture import Capture

        files = StoredFiles(self.root / entry.folder, entry.pack, self.locator)
        return Capture.read(files, is_current=entry.folder not in self.index.outdated)

    def resolve(self, ref: str, rough: bool = False) -> "Capture":
        """Return the capture that `ref` names.

        It may be `last` or `last~N`, a capture's folder or a file in it, a file that holds a
        request body, an id or part of one, or the provider's id for the call. With `rough`, the
        tokens of a body file are only estimated, which is much quicker.
        """
        last = LAST_CAPTURE.fullmatch(ref)
        if last:
            entry = self.index.from_last(int(last["back"] or 0))
            if entry is None:
                raise self._not_found(ref)
            return self.open(entry)
        return self.open_path(Path(ref), rough) or self.open(self._find(ref))

    def open_path(self, path: Path, rough: bool) -> "Capture | None":
        """Return the capture whose folder or file is at `path`, or None if neither is there."""
        from ctxtap.store.capture import Capture

        try:
            is_file = path.is_file() or path.is_fifo()
            is_capture_folder = (path / "meta.json").is_file()
        except OSError:  # For instance, it is too long to be a path.
            return None
        if is_capture_folder:
            return Capture.open(path)
        if not is_file:
            return None
        if path.name == "meta.json" or (path.parent / "request.zst").is_file():
            return Capture.open(path.parent)

        from ctxtap.store.body_files import read_body_file

        return read_body_file(path, rough)

    def entries_named(self, refs: Iterable[str]) -> list[Entry]:
        """Return the entries that the references name, once each, less any outside the store."""
        entries = {}
        for ref in refs:
            entry = self.index.entry(self.resolve(ref).id)
            if entry is not None:
                entries[entry.id] = entry
        return list(entries.values())

    def conversation_of(self, capture: "Capture") -> list[Entry]:
        """Return a capture's whole conversation, which is empty if the store lacks the capture."""
        if not capture.folder:
            return []
        entry = self.index.entry(capture.id)
        if entry is None:
            return []
        return self.index.conversation(entry.conversation)

    def earlier(self, capture: "Capture") -> Iterator["Capture"]:
        """Return the turns that led up to a capture, latest first, opened as they are needed."""
        if not capture.folder:
            return iter(())
        return map(self.open, self.index.earlier(capture.id))

    def in_storage_order(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return the entries in the order that is quickest to read: as they lie in their packs."""

        def place(entry: Entry) -> tuple[str, int]:
            if not entry.pack:
                return "", 0
            try:
                return entry.pack, self.locator.packs.open(entry.pack).ids[entry.id]
            except FileNotFoundError:  # Another command has moved it since.
                return entry.pack, 0

        # Grouping them first means that finding their places opens each pack only once.
        by_pack = sorted(entries, key=lambda entry: entry.pack or "")
        return sorted(by_pack, key=place)

    def text_bytes(self, entry: Entry, name: str) -> bytes:
        """Return `context.txt` or `reply.txt`, without opening the capture if the file will do."""
        if entry.folder in self.index.outdated:
            return self.open(entry).text(name).encode()
        try:
            if entry.pack:
                return self.locator.packs.open(entry.pack).read(entry.id).contents[name]
            # `grep` does this for every capture, so it spares the cost of a Path and a buffer.
            with open(f"{self.root}/{entry.folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()
        except (KeyError, OSError):
            return self.open(entry).text(name).encode()

    def in_flight(self, entry: Entry) -> bool:
        """Return whether a proxy may still write to the capture."""
        folder = self.root / entry.folder
        if entry.pack or entry.mode == "import" or (folder / "reply.txt").exists():
            return False
        try:
            return time.time() - folder.stat().st_mtime < settings.LONGEST_SILENCE
        except FileNotFoundError:  # It has been packed or pruned since it was listed.
            return False

    def _find(self, ref: str) -> Entry:
        """Return the one entry that `ref` names by an id, or by its folder before packing."""
        found = self.index.matching(ref) if ref.strip() else []
        if len(found) > 1:
            some = ", ".join(entry.id for entry in found[-_IDS_NAMED:])
            raise InputError(
                f"{ref!r} matches {len(found)} captures, among them {some}. Give more of the id."
            )
        if found:
            return found[0]
        path = Path(ref)
        packed = self.index.entry(path.name)
        if packed and packed.folder.endswith(f"{path.parent.name}/{path.name}"):
            return packed
        raise self._not_found(ref)

    def _not_found(self, ref: str) -> InputError:
        for problem in self.index.skipped:
            if ref.strip() and ref in problem:
                return InputError(problem)
        if self.index.from_last(0) is None:
            return InputError(
                f"{ref!r} is no file, and there are no captures in {self.root}. "
                "Record some with `ctxtap proxy`, or name another store with --dumps."
            )
        return InputError(
            f"No capture in {self.root}, and no file, matches {ref!r}. "
            "`ctxtap ls` lists the captures."
        )
