"""Reading the files that a patch changes, and writing them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxtap.errors import CtxtapError
from ctxtap.origins import disk
from ctxtap.origins.project import Project
from ctxtap.patching.replacement import NoPatch, Replacement
from ctxtap.patching.splice import spliced
from ctxtap.patching.unified_diff import unified_diff
from ctxtap.store.out_files import write_file

_BYTE_ORDER_MARK = "\ufeff"
# The usual context, and then the least that `git apply` takes, in case a secret stands nearby.
_CONTEXT_LINES = (3, 1)


@dataclass(frozen=True)
class ChangedFile:
    name: str
    """As in `Origin.file`."""
    path: Path
    old: str
    new: str


@dataclass(frozen=True)
class Patch:
    diff: str
    files: Sequence[ChangedFile]


def patch_for(
    project: Project, replacements: Sequence[Replacement], masked: Callable[[str], str]
) -> Patch:
    """Return the patch of the files as they are now, or raise NoPatch.

    A patch is stored and shown, so it may hold nothing that `masked` would change.
    """
    names = dict.fromkeys(replacement.origin.file for replacement in replacements)
    files = [
        _changed_file(project, name, [one for one in replacements if one.origin.file == name])
        for name in names
    ]
    for lines in _CONTEXT_LINES:
        diff = "".join(
            unified_diff(file.path.relative_to(project.top).as_posix(), file.old, file.new, lines)
            for file in files
        )
        if masked(diff) == diff:
            return Patch(diff, files)
    raise NoPatch("It would show a secret or a redacted text that stands beside the change.")


def write_patch(patch: Patch) -> None:
    """Write the changed files, or raise NoPatch if one is no longer what the patch was made of."""
    for file in patch.files:
        if file.path.is_symlink() or _read(file.name, file.path) != file.old:
            raise NoPatch(f"{file.name} has changed since the patch was made.")
    for number, file in enumerate(patch.files):
        try:
            write_file(file.path, [file.new.encode()])
        except CtxtapError:
            for written in patch.files[:number]:  # Half of an edit was never tested.
                write_file(written.path, [written.old.encode()])
            raise NoPatch(f"{file.name} is read-only, or its disk is full.") from None


def _changed_file(project: Project, name: str, replacements: Sequence[Replacement]) -> ChangedFile:
    path = Path(os.path.realpath(project.folder / Path(name).expanduser()))
    if name.startswith("~/") or not path.is_relative_to(project.top):
        raise NoPatch(f"{name} is outside the project, where ctxtap changes nothing.")
    old = _read(name, path)
    text = old.removeprefix(_BYTE_ORDER_MARK)
    mark = old.removesuffix(text)
    # From the end of the file up, so that no change moves the line of another.
    for replacement in sorted(replacements, key=lambda one: one.origin.line, reverse=True):
        text = spliced(text, replacement)
    return ChangedFile(name, path, old, mark + text)


def _read(name: str, path: Path) -> str:
    """Return a file's exact text, with its line ends and any byte order mark."""
    if disk.status_of(path) is None:
        raise NoPatch(f"{name} has changed since the capture: it is gone, empty or too large.")
    try:
        text = path.read_bytes().decode()
    except OSError as error:
        raise NoPatch(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise NoPatch(f"{name} is not in UTF-8, and a patch must be. Save it as UTF-8.")
    return text
