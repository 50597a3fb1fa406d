"""Finds the files of instructions that coding agents read, and the files that those import."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ctxtap.clients.registry import CLIENTS
from ctxtap.origins import disk
from ctxtap.origins.templates import FRONT_MATTER

_OTHER_TOOLS_FILES = (
    ".cursorrules",
    ".cursor/rules/**/*.mdc",
    ".cursor/rules/**/*.md",
    ".github/copilot-instructions.md",
    ".github/instructions/**/*.instructions.md",
    ".windsurfrules",
    ".windsurf/rules/**/*.md",
    ".clinerules",
    ".clinerules/**/*.md",
    ".roorules",
    ".roo/rules/**/*.md",
    ".kilocode/rules/**/*.md",
    ".continue/rules/**/*.md",
    ".amazonq/rules/**/*.md",
    ".kiro/steering/**/*.md",
    ".junie/guidelines.md",
    ".goosehints",
    ".rules",
    "AGENT.md",
    "QWEN.md",
    "WARP.md",
)
# Claude Code and Gemini CLI both stop here.
_DEEPEST_IMPORT = 5
_CODE_OR_COMMENT = re.compile(
    r"^ *+(`{3,}+|~{3,}+)(?s:.*?)(?:^ *+\1|\Z)|`[^`\n]*+`|<!--(?s:.*?)(?:-->|\Z)", re.MULTILINE
)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#])++)")
_ALWAYS_APPLIES = re.compile(
    r"""^(?:alwaysApply: *true|trigger: *always_on|inclusion: *always"""
    r"""|(?:paths|applyTo):[\s\["'-]*\*\*(?:/\*)?["'\]]* *$)""",
    re.MULTILINE,
)
_IS_SCOPED = re.compile(
    r"^(?:(?:paths|globs|applyTo):(?: *+(?!\[\])\S| *\n *- )|alwaysApply:|trigger:|inclusion:)",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class RulesFile:
    """A file of instructions for a coding agent."""

    path: Path
    """The file itself, and never a link to it."""
    name: str
    """As in `Origin.file`."""
    clients: tuple[str, ...]
    """The known clients that read such a file by default. An import has its importer's."""
    is_conditional: bool
    """It is loaded only when certain paths are touched."""
    is_per_user: bool
    links: tuple[Path, ...] = ()
    """The links by which clients find it."""
    imports: tuple[Path, ...] = ()
    """The `path` of each file that it imports."""


def name_of(path: Path, folder: Path) -> str:
    """Return what a file is called in an origin."""
    return Path(os.path.relpath(path, folder)).as_posix()


class RulesFinder:
    """Gathers rules files, each once, in the order in which they are found."""

    def __init__(self, folder: Path, top: Path) -> None:
        """`folder` is the working folder. No link or import is followed out of `top`."""
        self._folder = folder
        self._top = top
        self.files: dict[Path, RulesFile] = {}
        self.texts: dict[Path, str] = {}
        self._visited: set[tuple[Path, tuple[str, ...], bool]] = set()

        self._globs: dict[str, tuple[str, ...]] = {}
        for client in CLIENTS.values():
            for pattern in client.rules_files:
                self._globs[pattern] = (*self._globs.get(pattern, ()), client.name)
        for pattern in _OTHER_TOOLS_FILES:
            self._globs.setdefault(pattern, ())
        self._first_parts = {pattern.partition("/")[0] for pattern in self._globs}

    def add_folder(self, folder: str, is_nested: bool) -> None:
        """Add the rules files of one folder of the project, even those that git ignores."""
        try:
            present = self._first_parts.intersection(os.listdir(folder))  # noqa: PTH208
        except OSError:
            return
        for pattern, clients in self._globs.items() if present else ():
            if pattern.partition("/")[0] in present:
                for path in _matches(Path(folder), pattern):
                    self._add(path, clients, is_nested, self._top)

    def add_per_user_files(self) -> None:
        """Add the files that the clients read in every project."""
        for client in CLIENTS.values():
            for pattern in client.user_rules_files():
                folder, wildcard, rest = pattern.partition("*")
                # The home folder's own name may have a bracket in it.
                escaped = glob.escape(folder) + wildcard + rest
                for path in sorted(glob.glob(escaped, recursive=True)):  # noqa: PTH207
                    self._add(Path(path).absolute(), (client.name,), False, None)

    def _add(
        self,
        path: Path,
        clients: tuple[str, ...],
        is_conditional: bool,
        inside: Path | None,
        depth: int = 0,
    ) -> Path | None:
        """Add a file with its imports, and return its real path.

        `inside` is None for a per-user file. That is the user's own, and is often a link to a
        folder of dotfiles.
        """
        real = disk.real_file(path, inside)
        if real is None:
            return None
        if real not in self.texts:
            self.texts[real] = disk.text_of(real)
        text = self.texts[real]
        if not text.strip():
            return None
        is_conditional = is_conditional or (depth == 0 and _is_scoped(text))
        self._note(path, real, clients, is_conditional, is_per_user=inside != self._top)

        visit = (real, clients, is_conditional)
        if depth == _DEEPEST_IMPORT or visit in self._visited:
            return real
        self._visited.add(visit)
        imports = list(self.files[real].imports)
        for target in _imported_paths(text):
            # A per-user file may import from anywhere in the home folder.
            boundary = inside or _home_or_folder(real)
            for candidate in _readings_of_import(target, (path.parent, real.parent)):
                if found := self._add(candidate, clients, is_conditional, boundary, depth + 1):
                    imports.append(found)
                    break
        self.files[real] = replace(self.files[real], imports=tuple(dict.fromkeys(imports)))
        return real

    def _note(
        self,
        path: Path,
        real: Path,
        clients: tuple[str, ...],
        is_conditional: bool,
        is_per_user: bool,
    ) -> None:
        name = _per_user_name(path) if is_per_user else name_of(real, self._folder)
        file = self.files.get(real) or RulesFile(real, name, (), is_conditional, is_per_user)
        links = file.links
        if path != real and path not in links:
            links = (*links, path)
        self.files[real] = replace(
            file,
            clients=tuple(sorted({*file.clients, *clients})),
            is_conditional=file.is_conditional and is_conditional,
            links=links,
        )


def _matches(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []


def _is_scoped(text: str) -> bool:
    """Return whether a file's front matter limits it to some paths or occasions."""
    front_matter = FRONT_MATTER.match(text)
    if not front_matter or _ALWAYS_APPLIES.search(front_matter["fields"]):
        return False
    return bool(_IS_SCOPED.search(front_matter["fields"]))


def _imported_paths(text: str) -> list[str]:
    if "@" not in text:
        return []
    return [path.replace("\\ ", " ") for path in _IMPORT.findall(_CODE_OR_COMMENT.sub(" ", text))]


def _readings_of_import(target: str, folders: Iterable[Path]) -> Iterator[Path]:
    """Yield the paths that an import may mean. The punctuation after it may be the sentence's."""
    for spelling in dict.fromkeys((target, target.rstrip(".,;:!?)*"))):
        if spelling.startswith("~/"):
            spelling = f"{Path.home()}{spelling[1:]}"
        for folder in dict.fromkeys(folders):
            yield Path(os.path.normpath(folder / spelling))


def _home_or_folder(file: Path) -> Path:
    home = Path.home().resolve()
    return home if file.is_relative_to(home) else file.parent


def _per_user_name(path: Path) -> str:
    for home in (Path.home(), Path.home().resolve()):
        if path.is_relative_to(home):
            return f"~/{path.relative_to(home).as_posix()}"
    return path.as_posix()
