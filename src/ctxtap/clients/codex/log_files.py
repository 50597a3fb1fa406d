"""Where Codex keeps its logs.

    sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl
    archived_sessions/rollout-TIME-ID.jsonl

Codex compresses old ones, and adds `.zst` to their names. A sub-agent has a rollout of its own.
"""

import os
import re
from pathlib import Path

from ctxtap.clients.logs import text_of
from ctxtap.wire.json_values import Json

_FOLDERS = ("sessions", "archived_sessions")
_ENDINGS = (".jsonl", ".jsonl.zst")
_NAMED_FOLDER = re.compile(r"<cwd>(.+?)</cwd>|^Current working directory: (.+)$", re.MULTILINE)


def home() -> Path:
    """Return the folder that holds the logs of all projects."""
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def logs_in(codex_home: Path) -> list[Path]:
    """Return every rollout, oldest first."""
    return _oldest_first(
        [log for name in _FOLDERS for log in (codex_home / name).rglob("rollout-*")]
    )


def logs_around(log: Path) -> list[Path]:
    """Return the rollouts that are kept with this one, oldest first."""
    # A rollout lies at most four folders down.
    for folder in list(log.absolute().parents)[:4]:
        if folder.name in _FOLDERS:
            return logs_in(folder.parent)
    return _oldest_first(list(log.parent.glob("rollout-*")))


def has_id(log: Path, rollout_id: str) -> bool:
    return log.name.endswith(tuple(f"{rollout_id}{ending}" for ending in _ENDINGS))


def working_folder_in(item: Json) -> str:
    """Return the working folder that a bare item names. The earliest headers name none."""
    found = _NAMED_FOLDER.search(text_of(item))
    return (found[1] or found[2]) if found else ""


def _oldest_first(paths: list[Path]) -> list[Path]:
    return sorted((path for path in paths if path.name.endswith(_ENDINGS)), key=lambda p: p.name)
