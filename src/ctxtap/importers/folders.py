"""Finds the files in a folder that may be recordings."""

import os
from collections.abc import Iterator
from pathlib import Path

# No file with one of these endings is anything but a recording.
_OF_RECORDINGS = (".har", ".flow", ".flows", ".mitm")
_OF_DATA = (".json", ".jsonl", ".ndjson", ".zst", ".yaml", ".yml", ".dump", ".log", "")
_NEVER_SEARCHED = (".git", ".hg", "node_modules", "site-packages", "__pycache__")
# A folder with this in it is a capture, wherever it has been copied to.
_CAPTURE_FILE = "request.zst"


def files_in(folder: Path, store: Path) -> Iterator[Path]:
    """Yield the files at any depth whose names allow a recording, except those of any store."""
    own_store = store.resolve()
    for parent, folders, names in os.walk(folder):
        if _CAPTURE_FILE in names:
            continue
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if name not in _NEVER_SEARCHED and (here / name).resolve() != own_store
        )
        for name in sorted(names):
            path = here / name
            if path.suffix.lower() in _OF_RECORDINGS + _OF_DATA and path.is_file():
                yield path


def is_named_as_recording(path: Path) -> bool:
    """Return whether a file's name says that it is a recording, whether or not it can be read."""
    return path.suffix.lower() in _OF_RECORDINGS
