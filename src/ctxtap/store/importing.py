"""Bringing requests from files into a store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.store import derive, files
from ctxtap.store.bare import read_bare_body
from ctxtap.store.capture import Capture
from ctxtap.store.intake import new_id
from ctxtap.store.store import Store


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str
    duplicate_of: str | None = None


@dataclass(frozen=True)
class Imported:
    imported: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def all_bad(self) -> bool:
        return not self.imported and not any(skip.duplicate_of for skip in self.skipped)


def import_files(store: Store, paths: Iterable[Path], window: int | None = None) -> Imported:
    """One bad file is named and skipped, and the rest arrive. A body that is already there adds nothing."""
    result, added = Imported(), dict[str, str]()
    for path in paths:
        try:
            bare = read_bare_body(path)
        except InputError as error:
            result.skipped.append(Skipped(str(path), str(error)))
            continue
        meta, digest = bare.meta, bare.meta["request_sha256"]
        entry = store.index.imported(digest)
        if twin := added.get(digest) or (entry and entry.id):
            result.skipped.append(Skipped(str(path), f"{path} is already imported as {twin}.", twin))
            continue
        meta["id"], meta["window"] = new_id(datetime.fromisoformat(meta["time"])), window
        if window:
            derive.set_window(meta, window)
        files.prepare(store.root)
        try:
            bare.folder = Capture.create(store.root, meta, bare.body()).folder
            bare.save()
        except OSError as error:
            raise files.unwritable(store.root, error) from error
        result.imported.append(added.setdefault(digest, meta["id"]))
    return result
