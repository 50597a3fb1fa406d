"""Tells which rules files a client means by the path that it prints beside their text.

The path is often from another machine, where the project had another top folder. It only chooses
among the files that the project has already listed, and is never opened.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ctxtap.origins.pieces import Region
from ctxtap.origins.project import Project, RulesFile
from ctxtap.origins.words import unescaped, words_of

_TEXT_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst")


class Hints:
    """The paths beside the rules of one request."""

    def __init__(self, project: Project, regions: Sequence[Region], client: str | None) -> None:
        self._project = project
        self._client = client
        self._files = {file.path: file for file in project.rules_files()}
        self._their_top = self._guess_their_top(regions)

    def files_for(self, region: Region) -> list[RulesFile]:
        """Return the files that a region of rules may have come from."""
        hint = _hint_of(region)
        if hint is None:
            return self._read_by_client(list(self._files.values()))
        if not self._names_a_file(hint):
            return self._with_imports(self._read_by_client(self._on_the_way_to(hint)))
        return self._with_imports(self._in_project(hint) or self._per_user(hint))

    def _guess_their_top(self, regions: Sequence[Region]) -> str | None:
        """Return the top folder under which most of the paths name a file with such a text."""
        hints_under: dict[str, set[str]] = defaultdict(set)
        shared_under = Counter[str]()
        for region in regions:
            hint = _hint_of(region)
            if hint is None or not _is_absolute(hint):
                continue
            if f"{hint}/".startswith(f"{self._project.top.as_posix()}/"):
                return self._project.top.as_posix()
            for file, name in self._named_like(hint):
                top = hint.removesuffix(f"/{name}")
                if top == hint or _is_settings_folder(top):
                    continue
                if shared := len(_pairs(region.text) & _pairs(self._project.text(file.path))):
                    hints_under[top].add(hint)
                    shared_under[top] += shared
        return max(
            hints_under,
            key=lambda top: (len(hints_under[top]), shared_under[top], -len(top)),
            default=None,
        )

    def _named_like(self, hint: str) -> Iterator[tuple[RulesFile, str]]:
        """Yield the project's files with the hint's last part, each with its path from the top."""
        top = self._project.top
        base_name = posixpath.basename(hint)
        files = [file for file in self._files.values() if not file.is_per_user]
        # A client can be told to read any file as rules.
        for other in self._project.files_called(base_name):
            if Path(other.path) not in self._files:
                files.append(RulesFile(Path(other.path), other.name, (), False, False))
        for file in files:
            for path in (file.path, *file.links):
                if path.name == base_name:
                    yield file, posixpath.relpath(path.as_posix(), top.as_posix())

    def _names_a_file(self, hint: str) -> bool:
        return hint.lower().endswith(_TEXT_SUFFIXES) or any(self._named_like(hint))

    def _in_project(self, hint: str) -> list[RulesFile]:
        if not _is_absolute(hint):
            tops = [self._project.folder.as_posix(), self._project.top.as_posix()]
            for top in tops:
                if files := self._at(posixpath.join(top, hint), tops[1]):
                    return files
            return []
        if self._their_top is None:
            return []
        return self._at(hint, self._their_top)

    def _at(self, path: str, top: str) -> list[RulesFile]:
        wanted = posixpath.normpath(path)
        return [
            file
            for file, name in self._named_like(path)
            if posixpath.normpath(f"{top}/{name}") == wanted
        ]

    def _per_user(self, hint: str) -> list[RulesFile]:
        return [
            file
            for file in self._files.values()
            if file.is_per_user
            and (hint == file.path.as_posix() or hint.endswith(file.name.removeprefix("~")))
        ]

    def _on_the_way_to(self, folder: str) -> list[RulesFile]:
        """Return the per-user files, and those of each folder from the top down to this one."""
        files = []
        for file in self._files.values():
            if file.is_per_user:
                if self._client is None or self._client in file.clients:
                    files.append(file)
                continue
            for path in (file.path, *file.links):
                parent = posixpath.relpath(path.parent.as_posix(), self._project.top.as_posix())
                if not file.is_conditional or f"/{parent}/" in f"/{folder}/":
                    files.append(file)
        return files

    def _read_by_client(self, files: list[RulesFile]) -> list[RulesFile]:
        """Return the client's own files. If the project has none, it may be set to read others."""
        its_own = [file for file in files if self._client in file.clients]
        if any(not file.is_per_user for file in its_own):
            return its_own
        return files

    def _with_imports(self, files: Iterable[RulesFile]) -> list[RulesFile]:
        found = {file.path: file for file in files}
        waiting = list(found.values())
        while waiting:
            for path in waiting.pop().imports:
                if path not in found:
                    found[path] = self._files[path]
                    waiting.append(found[path])
        return list(found.values())


def _hint_of(region: Region) -> str | None:
    if not region.span.path:
        return None
    return region.span.path.replace("\\", "/").rstrip("/")


def _is_absolute(hint: str) -> bool:
    return hint.startswith(("/", "~/")) or hint[1:3] == ":/"


def _is_settings_folder(folder: str) -> bool:
    """Return whether a folder is like `~/.claude` or `~/.config/opencode`, and so is no project."""
    parent, name = posixpath.split(folder)
    return name.startswith(".") or posixpath.basename(parent) == ".config"


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(words_of(unescaped(text))))
