"""Finding and reading the runs that experiments left in a store."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.store.meta import FORMAT_VERSION
from ctxtap.store.store import Store
from ctxtap.wire.json_values import Json, as_count, as_list, as_text, read_object

LAST_RUN = "last-run"
ERROR_FILE = "error.json"


@dataclass(frozen=True)
class StoredRun:
    """A run's folder, as it is on disk."""

    folder: Path
    header: Json
    """`run.json`: the command, and what it was asked."""
    result: Json
    """`result.json`. It is empty while the run goes on, or if it was killed or failed."""
    error: str = ""
    """The message of the error that ended it, if one did."""

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def command(self) -> str:
        """The name of the command that made it, such as `bisect`."""
        return as_text(self.header.get("command"))

    @property
    def time(self) -> str:
        """When it started."""
        return as_text(self.header.get("time"))

    @property
    def capture(self) -> str | None:
        """The id of the capture that it is about, if any."""
        captures = as_list(self.header.get("captures"))
        return as_text(captures[0]) if captures else None


def run_folders(root: Path) -> list[Path]:
    """Return the folders of a store's runs, oldest first."""
    return sorted(header.parent for header in (root / "runs").glob("*/run.json"))


def find_run(root: Path, ref: str) -> Path:
    """Return the folder of a run, named by its path, its id, a part of that, or `last-run`."""
    found = _matching_runs(root, ref)
    if len(found) == 1:
        return found[0]
    if ref == LAST_RUN:
        raise InputError(
            f"There are no runs in {root}. `fix`, `bisect` and the other paid commands leave them."
        )
    raise InputError(
        f"{ref!r} matches {len(found) or 'no'} runs in {root / 'runs'}. "
        f"Give one folder's name, or `{LAST_RUN}`."
    )


def run_unless_capture(store: Store, ref: str) -> Path | None:
    """Return the folder of the run that a reference names, or None if it is for a capture.

    This serves the commands that take either. A capture wins where both match.
    """
    if store.index.matching(ref):
        return None
    if ref != LAST_RUN and not _matching_runs(store.root, ref):
        return None
    return find_run(store.root, ref)


def read_run(folder: Path) -> StoredRun:
    """Return the run in a folder."""
    header = _read_if_there(folder / "run.json")
    version = as_count(header.get("format_version")) or 0
    if version > FORMAT_VERSION:
        raise InputError(
            f"Run {folder.name} has format version {version}. Upgrade ctxtap to open it."
        )
    error = as_text(_read_if_there(folder / ERROR_FILE).get("message"))
    return StoredRun(folder, header, _read_if_there(folder / "result.json"), error)


def capture_of_run(folder: Path) -> str | None:
    """Return the id of the capture that a run is about, without reading its result."""
    with suppress(InputError):
        return StoredRun(folder, _read_if_there(folder / "run.json"), {}).capture
    return None


def _matching_runs(root: Path, ref: str) -> list[Path]:
    if not ref:
        return []
    # Unlike Path.is_file, this takes a name that is too long for a path.
    if os.path.isfile(Path(ref, "run.json")):  # noqa: PTH113
        return [Path(ref)]
    folders = run_folders(root)
    if ref == LAST_RUN:
        # A resumed run writes its header again, and so becomes the last.
        folders.sort(key=lambda folder: (folder / "run.json").stat().st_mtime_ns)
        return folders[-1:]
    return [folder for folder in folders if ref in folder.name]


def _read_if_there(path: Path) -> Json:
    try:
        return read_object(path.read_bytes(), str(path))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"Cannot read the run {path.parent}: {error.strerror}.") from None
