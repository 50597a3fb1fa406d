"""A store as commands use it: list its captures, and find the one that a reference names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.store.bare import read_bare_body
from ctxtap.store.capture import Capture
from ctxtap.store.index import Entry, Index

_LAST = re.compile(r"last(?:~(\d{1,18}))?")


@dataclass(frozen=True)
class Selection:
    """Which captures to list. Texts match in part and in any case, except `state` and `tag`."""

    model: str | None = None
    format: str | None = None
    conversation: str | None = None
    state: str | None = None
    tag: str | None = None
    last: int | None = None

    def admits(self, entry: Entry) -> bool:
        parts = (
            (self.model, entry.model),
            (self.format, entry.format),
            (self.conversation, entry.conversation),
        )
        return (
            all(wanted.lower() in (value or "").lower() for wanted, value in parts if wanted)
            and self.state in (None, entry.state)
            and self.tag in (None, entry.tag)
        )


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def index(self) -> Index:
        return Index(self.root)

    def entries(self, selection: Selection) -> list[Entry]:
        found = [entry for entry in self.index.entries() if selection.admits(entry)]
        return found[-selection.last :] if selection.last else found

    def open(self, entry: Entry) -> Capture:
        return Capture.open(self.root / entry.folder)

    def earlier(self, capture: Capture) -> Iterator[Capture]:
        """The requests that led up to a capture, latest first."""
        return map(self.open, self.index.earlier(capture.id) if capture.folder else ())

    def resolve(self, ref: str) -> Capture:
        """The capture for an id or part of one, a provider's id, `last`, `last~N`, a folder or a body file."""
        if last := _LAST.fullmatch(ref):
            entry = self.index.from_last(int(last[1] or 0))
            if entry is None:
                raise self._not_found(ref)
            return self.open(entry)
        path = Path(ref)
        try:
            is_file, is_capture = path.is_file() or path.is_fifo(), (path / "meta.json").is_file()
        except OSError:
            is_file = is_capture = False
        if is_capture or (is_file and path.name != "meta.json" and (path.parent / "request.zst").is_file()):
            return Capture.open(path if is_capture else path.parent)
        if is_file:
            return Capture.open(path.parent) if path.name == "meta.json" else read_bare_body(path)
        found = self.index.matching(ref) if ref.strip() else []
        if len(found) > 1:
            some = ", ".join(entry.id for entry in found[-5:])
            raise InputError(f"{ref!r} matches {len(found)} captures, among them {some}. Give more of the id.")
        if not found:
            raise self._not_found(ref)
        return self.open(found[0])

    def _not_found(self, ref: str) -> InputError:
        if unreadable := [problem for problem in self.index.skipped if ref.strip() and ref in problem]:
            return InputError(unreadable[0])
        if self.index.from_last(0) is None:
            return InputError(
                f"{ref!r} is no file, and there are no captures in {self.root}. "
                "Record some with `ctxtap proxy`, or name another store with --dumps."
            )
        return InputError(f"No capture in {self.root}, and no file, matches {ref!r}. `ctxtap ls` lists the captures.")
