import subprocess
from dataclasses import replace

import pytest
from support import parse

from ctxtap.context.units import all_units
from ctxtap.origins.attribution import attributed
from ctxtap.origins.project import Project


class Workspace:
    """A project and a home folder on disk."""

    def __init__(self, root):
        self.folder = root / "project"
        self.home = root / "home"
        self.cache = root / "cache"
        self.folder.mkdir()
        self.home.mkdir()

    def write(self, files, git=True):
        for name, content in files.items():
            path = self.home / name[2:] if name.startswith("~/") else self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if git and not (self.folder / ".git").exists():
            self.git("init", "-q", "--template=")

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.folder, check=True, capture_output=True)

    def units(self, body, client=None, owned=None, folder=".", **options):
        """`owned` has the spans that a client's module would give, by the number of their block."""
        context = parse(body).context
        blocks = tuple(
            replace(block, owned=tuple((owned or {}).get(block.index, ())))
            for block in context.blocks
        )
        project = Project(self.folder / folder, **options)
        return all_units(attributed(replace(context, blocks=blocks, client=client), project))

    def places(self, body, **options):
        """Each unit's places as one text, such as "a.py:3 b.py:9"."""
        return [" ".join(map(str, unit.places)) for unit in self.units(body, **options)]


@pytest.fixture
def work(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(workspace.home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(workspace.cache))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return workspace
