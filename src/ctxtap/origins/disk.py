"""Lists and reads a project's files, without leaving it, hanging, or running its programs."""

import os
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.userfiles import read_text

LARGEST_FILE = 2**20
"""Bytes. A larger file is generated, or is data. A judgement."""

# A repository's own settings could otherwise name a program for git to run.
_GIT_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "protocol.allow=never")
# A caller's GIT_DIR or GIT_INDEX_FILE would point git at another repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_INDEX", "GIT_WORK", "GIT_COMMON")
# Git waits for ever on a `.gitignore` that is a FIFO.
_GIT_SECONDS = 10
_NEVER_WALKED = (".git", "node_modules", "__pycache__")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Git tells a binary file by a zero in this many bytes.
_SNIFFED_BYTES = 8000


def repository_root(folder: Path) -> Path | None:
    """Return the top of the git repository that a folder is in."""
    for parent in (folder, *folder.parents):
        if os.path.lexists(parent / ".git"):
            return parent
    return None


def git_files(folder: Path, root: Path) -> list[str] | None:
    """Return the files under a folder that git tracks or would track, or None if git fails."""
    command = ["git", f"--work-tree={root}"]
    for setting in _GIT_SETTINGS:
        command += ["-c", setting]
    command += ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_LOCATION_VARIABLES)
    }
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    # A file with a merge conflict is listed once for each side.
    return list(dict.fromkeys(os.fsdecode(done.stdout).split("\0")[:-1]))


def files_under(folder: Path) -> Iterator[str]:
    """Yield the files under a folder, relative to it. Links and installed packages are left out."""
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files and parent != str(folder):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in _NEVER_WALKED)
        prefix = Path(parent).relative_to(folder).as_posix()
        for name in sorted(files):
            yield f"{prefix}/{name}".removeprefix("./")


def real_file(path: Path, inside: Path | None) -> Path | None:
    """Return the ordinary file that a path leads to, unless that is outside the given folder."""
    try:
        real = path.resolve()
        if inside and (not real.is_relative_to(inside) or ".git" in real.relative_to(inside).parts):
            return None
        return real if real.is_file() else None
    except (OSError, RuntimeError, ValueError):  # A loop of links, or a name that cannot be one.
        return None


def status_of(path: str | Path) -> os.stat_result | None:
    """Return the status of an ordinary file that is neither empty nor huge. A link is no file."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISREG(status.st_mode) and 0 < status.st_size <= LARGEST_FILE:
        return status
    return None


def text_of(path: str | Path, roughly: bool = False) -> str:
    """Return a file's text, which is empty if it is binary, huge, unreadable or no ordinary file.

    `roughly` is many times quicker for UTF-8, and leaves its line ends as they are.
    """
    if status_of(path) is None:
        return ""
    try:
        with Path(path).open("rb") as file:
            data = file.read(_SNIFFED_BYTES)
            if b"\0" in data and not _is_utf_16(data):
                return ""
            if roughly and b"\0" not in data:
                try:
                    return (data + file.read(LARGEST_FILE)).decode()
                except UnicodeDecodeError:
                    pass
        return read_text(Path(path)).removeprefix("\ufeff")
    except (OSError, InputError):
        return ""


def _is_utf_16(opening: bytes) -> bool:
    """Return whether bytes start with its mark, or with Latin text in it."""
    if opening.startswith(_UTF_16_MARKS):
        return True
    halves = sorted((opening[0:16:2], opening[1:16:2]))
    return not any(halves[0]) and all(halves[1])
