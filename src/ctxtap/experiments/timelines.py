"""What `history` searches: the commits of a repository, or the entries of a manifest."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

from ctxtap.context.text import clip
from ctxtap.errors import InputError, OutsideError
from ctxtap.experiments.suites import json_lines, yaml_nodes
from ctxtap.store.bare import read_text

_LABELS = ("effectiveAt", "id", "name", "note", "comment", "description", "author")
_PINNED = re.compile(r"\d{4}-?\d\d-?\d\d|-\d{3,4}$|@|sha256|-v\d+:\d")


@dataclass(frozen=True)
class Point:
    """One state to try: an entry, perhaps with another's change taken out or put in."""

    at: int
    undo: int | None = None
    apply: int | None = None
    fields: tuple[str, ...] | None = None
    """With `apply`, take these fields as they are at that entry, whenever they changed."""


@dataclass(frozen=True)
class Setting:
    """Where a trial runs, and what it is told."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)


class Timeline(Protocol):
    @property
    def ids(self) -> Sequence[str]: ...

    def describe(self, at: int) -> str: ...

    def differing(self, first: int, second: int) -> list[str]:
        """The fields that can be changed one by one."""

    def prepare(self, point: Point) -> Setting | None:
        """None if there is no such state, as when a revert conflicts."""


def _git(folder: Path, *words: str) -> str:
    # A caller's GIT_DIR or GIT_INDEX_FILE would point these commands at the user's own checkout.
    environment = {
        name: value for name, value in os.environ.items() if not re.match("GIT_(DIR|INDEX|WORK|COMMON)", name)
    }
    command = [
        "git",
        "-c",
        f"core.hooksPath={os.devnull}",
        "-c",
        "user.name=ctxtap",
        "-c",
        "user.email=ctxtap@localhost",
        *words,
    ]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise OutsideError(f"Cannot run git: {error.strerror}. Install it, or use --manifest.") from None
    if done.returncode:
        raise InputError(f"git {words[0]} failed: {clip(done.stderr, 200)}")
    return done.stdout.strip()


def revision(folder: Path) -> str | None:
    try:
        return _git(folder, "rev-parse", "HEAD")
    except (InputError, OutsideError):
        return None


class Commits:
    """The first-parent line from good to bad. Trials run in a throw-away clone, so the repository is only read."""

    def __init__(self, folder: Path, good: str, bad: str) -> None:
        self._top, self._inside = (
            Path(_git(folder, "rev-parse", "--show-toplevel")),
            _git(folder, "rev-parse", "--show-prefix"),
        )
        ends = []
        for flag, name in (("--good", good), ("--bad", bad)):
            try:
                ends.append(_git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"))
            except InputError:
                raise InputError(f"{flag} {name!r} is no commit of this repository.") from None
        if ends[0] == ends[1] or _git(folder, "rev-list", "-1", f"{ends[1]}..{ends[0]}"):
            raise InputError(f"{good} must be an ancestor of {bad}. Are --good and --bad the right way round?")
        self.ids = [ends[0], *_git(folder, "rev-list", "--first-parent", "--reverse", f"{ends[0]}..{ends[1]}").split()]
        self._clone: Path | None = None

    @contextmanager
    def cloned(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="ctxtap-history-", ignore_cleanup_errors=True) as folder:
            self._clone = Path(folder, self._top.name)
            _git(self._top, "clone", "--quiet", "--shared", "--no-checkout", ".", str(self._clone))
            _git(self._clone, "remote", "remove", "origin")  # so that no trial can push to the real one
            yield

    def describe(self, at: int) -> str:
        return _git(self._top, "log", "-1", "--format=%s", self.ids[at])

    def differing(self, first: int, second: int) -> list[str]:
        return []

    def prepare(self, point: Point) -> Setting | None:
        assert self._clone
        _git(self._clone, "checkout", "--quiet", "--force", "--detach", self.ids[point.at])
        _git(self._clone, "clean", "-qffdx")
        for verb, other in (("revert", point.undo), ("cherry-pick", point.apply)):
            if other is not None:
                try:
                    _git(self._clone, verb, "--no-commit", "--mainline", "1", self.ids[other])
                except InputError:
                    _git(self._clone, "reset", "--quiet", "--hard")
                    return None
        return Setting(
            self._clone / self._inside, {"CTXTAP_REVISION": self.ids[point.at], "CTXTAP_CHECKOUT": str(self._top)}
        )


class Manifest:
    def __init__(self, path: Path) -> None:
        rows = _rows(path)
        if len(rows) < 2:
            raise InputError(f"{path} needs at least two entries, oldest first: one good, and one bad.")
        for line, row in rows:
            if not isinstance(row, dict) or not row.keys() - {*_LABELS}:
                raise InputError(
                    f"{path}:{line}: an entry is an object with plain fields such as promptDigest and model."
                )
        times = [(line, _time(row["effectiveAt"], f"{path}:{line}")) for line, row in rows if "effectiveAt" in row]
        for (_, before), (line, after) in pairwise(times):
            if after < before:
                raise InputError(
                    f"{path}:{line}: its effectiveAt is before the last one's. Put the oldest entry first."
                )
        self.entries: list[dict[str, Any]] = [row for _, row in rows]
        self.ids = [str(row.get("id") or row.get("effectiveAt") or f"entry {n}") for n, row in enumerate(self.entries)]

    def moving_aliases(self) -> list[str]:
        models = dict.fromkeys(str(entry["model"]) for entry in self.entries if "model" in entry)
        return [model for model in models if not _PINNED.search(model)]

    def describe(self, at: int) -> str:
        before, after = self.entries[max(at - 1, 0)], self.entries[at]
        return ", ".join(f"{key} {before.get(key)} → {after.get(key)}" for key in self.differing(max(at - 1, 0), at))

    def differing(self, first: int, second: int) -> list[str]:
        before, after = self.entries[first], self.entries[second]
        return [key for key in before | after if key not in _LABELS and before.get(key) != after.get(key)]

    def prepare(self, point: Point) -> Setting:
        entry = dict(self.entries[point.at])
        if point.undo is not None:
            entry |= {key: self.entries[point.undo - 1].get(key) for key in self.differing(point.undo - 1, point.undo)}
        if point.apply is not None:
            taken = point.fields or self.differing(point.apply - 1, point.apply)
            entry |= {key: self.entries[point.apply].get(key) for key in taken}
        entry = {key: value for key, value in entry.items() if value is not None}
        variables = {
            _variable(key): value if isinstance(value, str) else json.dumps(value) for key, value in entry.items()
        }
        return Setting(
            Path.cwd(),
            {name: text.replace("\0", "") for name, text in variables.items()} | {"CTXTAP_ENTRY": json.dumps(entry)},
        )


def _variable(key: str) -> str:
    return "CTXTAP_" + re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", key, flags=re.ASCII).upper()


def _time(text: Any, where: str) -> datetime:
    try:
        moment = datetime.fromisoformat(str(text).strip())
    except ValueError:
        raise InputError(f"{where}: effectiveAt must be a date or time such as 2026-12-01T09:00:00Z.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _rows(path: Path) -> list[tuple[int, Any]]:
    """JSON lines, or a list in JSON or YAML, which may be under `entries`."""
    if re.match(r"(?:\s|(?:#|//).*)*+(?:[\[{]|$)", read_text(path)):
        rows = json_lines(path)
        listed = rows[0][1].get("entries") if len(rows) == 1 and isinstance(rows[0][1], dict) else None
        return [(1, row) for row in listed] if isinstance(listed, list) else rows
    root = yaml_nodes(path)
    if root and root.id == "mapping":
        root = next((value for key, value in root.value if key.value == "entries"), None)
    return [(item.start_mark.line + 1, _flat(item)) for item in (root.value if root and root.id == "sequence" else ())]


def _flat(node: Any) -> dict[str, str] | None:
    plain = node.id == "mapping" and all(key.id == value.id == "scalar" for key, value in node.value)
    return {key.value: value.value for key, value in node.value} if plain else None
