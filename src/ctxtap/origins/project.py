"""The user's project: which of its files may be searched for a request's text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ctxtap.errors import InputError
from ctxtap.origins import disk
from ctxtap.origins.file_kinds import FileKind, kind_of
from ctxtap.origins.rules_files import RulesFile, RulesFinder, name_of

__all__ = ["Project", "ProjectFile", "RulesFile"]

# A folder with this in it is a capture, wherever it has been copied to.
_CAPTURE_FILE = "request.zst"


class ProjectFile(NamedTuple):
    """A file that may be searched."""

    path: str
    """Absolute, with no link among its folders. A string, because there are so many."""
    name: str
    """As in `Origin.file`."""
    kind: FileKind
    is_source: bool = False
    """It is a `--source`, or is in one."""
    is_named: bool = False
    """It is itself a `--source`."""


class Project:
    """A working folder, with any other files or folders that hold the user's prompts.

    It lists and reads each file at most once, so make a new one to see later edits.
    """

    def __init__(
        self, folder: Path, sources: Sequence[Path] = (), dumps: Path | None = None
    ) -> None:
        """A relative source or store is taken from `folder`."""
        for source in sources:
            if not os.path.exists(folder / source):  # noqa: PTH110 (`Path.exists` can raise)
                raise InputError(
                    f"There is no file or folder {source}. Check the path after --source."
                )
        self._folder = folder
        self._sources = tuple(sources)
        self._dumps = dumps
        self._texts: dict[str, str] = {}

    @cached_property
    def folder(self) -> Path:
        """The working folder."""
        return self._folder.resolve()

    @cached_property
    def top(self) -> Path:
        """The top of the repository, or outside git the working folder."""
        if self._repository and self._listing is not None:
            return self._repository
        return self.folder

    def rules_files(self) -> list[RulesFile]:
        """Return the rules files: from the top down, then nested ones, then per-user ones.

        Imports follow their importer.
        """
        return list(self._rules.files.values())

    def text(self, path: str | Path) -> str:
        """Return the text of a file that this project listed, which is empty if it has none."""
        if Path(path) in self._rules.texts:
            return self._rules.texts[Path(path)]
        if str(path) not in self._texts:
            self._texts[str(path)] = disk.text_of(path)
        return self._texts[str(path)]

    @cached_property
    def source_files(self) -> list[ProjectFile]:
        """The files of the sources."""
        files: dict[str, ProjectFile] = {}
        for source in self._sources:
            real = (self.folder / source).resolve()
            if real.is_dir():
                for file in self._in_folder(real, disk.files_under(real), is_source=True):
                    files.setdefault(file.path, file)
            else:
                name = name_of(real, self.folder)
                files[str(real)] = ProjectFile(str(real), name, FileKind.SOURCE, True, True)
        return list(files.values())

    @cached_property
    def all_files(self) -> list[ProjectFile]:
        """The sources, and what git tracks or would track under the working folder."""
        files = {file.path: file for file in self._in_folder(self.folder, self._listing or ())}
        files |= {file.path: file for file in self.source_files}
        return list(files.values())

    def files_in(self, folder_name: str) -> list[ProjectFile]:
        """Return the files of a folder such as ".claude", here or above, ignored or not."""
        files: list[ProjectFile] = []
        for parent in self._folders_from_top:
            folder = Path(os.path.realpath(parent / folder_name))
            if folder.is_relative_to(self.top):
                files += self._in_folder(folder, disk.files_under(folder))
        return files

    def files_called(self, base_name: str) -> list[ProjectFile]:
        """Return those of `all_files` whose path ends with this name. It is quicker."""
        ending = f"/{base_name}"
        listed = [name for name in self._listing or () if f"/{name}".endswith(ending)]
        files = {file.path: file for file in self._in_folder(self.folder, listed)}
        files |= {file.path: file for file in self.source_files if file.path.endswith(ending)}
        return list(files.values())

    @cached_property
    def _repository(self) -> Path | None:
        return disk.repository_root(self.folder)

    @cached_property
    def _listing(self) -> list[str] | None:
        """The files that git lists, relative to the working folder. None outside git."""
        if self._repository is None:
            return None
        return disk.git_files(self.folder, self._repository)

    @property
    def _folders_from_top(self) -> list[Path]:
        folders = (self.folder, *self.folder.parents)
        return [folder for folder in reversed(folders) if folder.is_relative_to(self.top)]

    @cached_property
    def _store(self) -> Path | None:
        """The store, unless it is a folder that holds the project too."""
        if self._dumps is None:
            return None
        store = Path(os.path.realpath(self.folder / self._dumps))
        return None if self.folder.is_relative_to(store) else store

    @cached_property
    def _rules(self) -> RulesFinder:
        finder = RulesFinder(self.folder, self.top)
        for folder in self._folders_from_top:
            finder.add_folder(str(folder), is_nested=False)
        for name in sorted(_folders_of(self._listing or ())):
            # `.claude/CLAUDE.md` belongs to the folder above, where it has been found.
            if not name.rpartition("/")[2].startswith("."):
                finder.add_folder(f"{self.folder}/{name}", is_nested=True)
        finder.add_per_user_files()
        return finder

    def _in_folder(
        self, folder: Path, names: Iterable[str], is_source: bool = False
    ) -> Iterator[ProjectFile]:
        """Yield the files with these names from a folder, less logs and what is in any store."""
        prefix = f"{name_of(folder, self.folder)}/".removeprefix("./")
        base = str(folder)

        @cache
        def is_searched(parent: str) -> bool:
            path = f"{base}/{parent}".removesuffix("/")
            if parent and not is_searched(parent.rpartition("/")[0]):
                return False
            return self._may_search(path)

        for name in names:
            if is_searched(name.rpartition("/")[0]) and (kind := kind_of(name)) != FileKind.LOG:
                yield ProjectFile(f"{base}/{name}", prefix + name, kind, is_source)

    def _may_search(self, folder: str) -> bool:
        # Git still lists the files of a folder that has been replaced by a link.
        if os.path.islink(folder) or os.access(f"{folder}/{_CAPTURE_FILE}", os.F_OK):  # noqa: PTH114
            return False
        return not (self._store and f"{folder}/".startswith(f"{self._store}/"))


def _folders_of(files: Iterable[str]) -> set[str]:
    """Return every folder on the way to these files."""
    folders: set[str] = set()
    for file in files:
        folder = file.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders
