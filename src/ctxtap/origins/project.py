"""The user's project: the folder, the rules files and the sources in which text is looked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxtap.errors import InputError

_CLIENTS = {
    "CLAUDE.md": ("claude-code",),
    "AGENTS.md": ("codex", "opencode"),
    "GEMINI.md": ("gemini-cli",),
    "CONVENTIONS.md": ("aider",),
}


@dataclass(frozen=True, slots=True)
class RulesFile:
    """A file of instructions for a coding agent."""

    path: Path
    name: str
    clients: tuple[str, ...]
    is_conditional: bool
    is_per_user: bool


class Project:
    """A working folder, with any other files or folders that hold the user's prompts."""

    def __init__(
        self, folder: Path, sources: Sequence[Path] = (), dumps: Path | None = None
    ) -> None:
        for source in sources:
            if not (folder / source).exists():
                raise InputError(f"There is no file or folder {source}. Check the --source path.")
        self.folder = folder

    def rules_files(self) -> list[RulesFile]:
        """Return the rules files."""
        return [
            RulesFile(self.folder / name, name, clients, False, False)
            for name, clients in _CLIENTS.items()
            if (self.folder / name).is_file()
        ]
