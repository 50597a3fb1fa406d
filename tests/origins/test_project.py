import os
import stat
from pathlib import Path

import pytest
from support import chat

from ctxtap.errors import InputError
from ctxtap.origins import fingerprints, source_search
from ctxtap.origins.project import Project

RULE = "Escalate any refund over two hundred dollars to a person."
CODE = f'P = "{RULE}"\n'


def listed(folder):
    return [(f.name, f.clients, f.is_conditional) for f in Project(folder).rules_files()]


def test_rules_files_with_their_clients_and_imports(work):
    work.write(
        {
            ".gitignore": "CLAUDE.local.md\n",
            "CLAUDE.md": "See @docs/a.md.\nNot `@docs/c.md`, me@docs/c.md or @~/secret.md\n",
            "CLAUDE.local.md": "Mine.",
            "docs/a.md": "@b.md @../CLAUDE.md",
            "docs/b.md": "B.",
            "docs/c.md": "C.",
            ".claude/rules/js.md": "---\npaths:\n  - src/**\n---\n@../../docs/c.md",
            ".cursorrules": "Cursor.",
            "src/GEMINI.md": "Nested.",
            "~/.codex/AGENTS.md": "Everywhere.",
            "~/secret.md": "No.",
        }
    )
    claude = ("claude-code",)
    assert listed(work.folder) == [
        ("CLAUDE.md", claude, False),
        ("docs/a.md", claude, False),
        ("docs/b.md", claude, False),
        ("CLAUDE.local.md", claude, False),
        (".claude/rules/js.md", claude, True),
        ("docs/c.md", claude, True),
        (".cursorrules", (), False),
        ("src/GEMINI.md", ("gemini-cli",), True),
        ("~/.codex/AGENTS.md", ("codex",), False),
    ]
    assert [file.is_per_user for file in Project(work.folder).rules_files()][-2:] == [False, True]


def test_a_subfolder_has_the_rules_above_it_but_not_beside_it(work):
    work.write(dict.fromkeys(("GEMINI.md", "a/GEMINI.md", "b/GEMINI.md"), "Rule."))
    assert [(name, nested) for name, _, nested in listed(work.folder / "a")] == [
        ("../GEMINI.md", False),
        ("GEMINI.md", False),
    ]


def test_outside_git_only_rules_files_and_sources_are_searched(work):
    work.write({"p.py": CODE, "GEMINI.md": "A.", "a/GEMINI.md": "B.", "~/p.py": CODE}, git=False)
    assert [name for name, _, _ in listed(work.folder)] == ["GEMINI.md"]
    assert work.places(chat(RULE)) == [""]
    assert work.places(chat(RULE), sources=[Path("p.py")]) == ["p.py:1"]
    assert work.places(chat(RULE), sources=[work.home]) == ["../home/p.py:1"]


def test_an_ignored_file_is_searched_only_as_a_source(work):
    work.write({".gitignore": "private/\n", "private/p.py": CODE})
    assert work.places(chat(RULE)) == [""]
    assert work.places(chat(RULE), sources=[Path("private")]) == ["private/p.py:1"]


def test_a_missing_source_is_refused_at_once(work):
    with pytest.raises(InputError, match="no file or folder gone"):
        Project(work.folder, [Path("gone")])


def test_no_link_is_followed_out_of_the_project(work):
    work.write({"lib/p.py": "", "~/lib/p.py": CODE, "~/rules.md": RULE})
    work.git("add", "lib")
    (work.folder / "lib/p.py").unlink()
    (work.folder / "lib").rmdir()
    (work.folder / "lib").symlink_to(work.home / "lib")
    (work.folder / "q.py").symlink_to(work.home / "lib/p.py")
    (work.folder / "CLAUDE.md").symlink_to(work.home / "rules.md")
    (work.folder / "GEMINI.md").symlink_to("GEMINI.md")
    assert listed(work.folder) == []
    assert work.places(chat(RULE)) == [""]


def test_the_projects_git_settings_run_nothing(work):
    work.write({"p.py": CODE})
    work.git("add", "p.py")
    work.git("config", "core.fsmonitor", "touch ran #")
    assert work.places(chat(RULE)) == ["p.py:1"]
    assert not (work.folder / "ran").exists()


@pytest.fixture
def large(work, monkeypatch):
    """A project that is searched through the cache, however few files it has."""
    monkeypatch.setattr(source_search, "_FEW_FILES", 0)
    monkeypatch.setattr(fingerprints, "_TICK_NS", -1)
    work.write({"p.py": CODE, "other.py": 'Q = "Greet each customer by name."'})
    assert work.places(chat(RULE)) == ["p.py:1"]
    return work


def test_binary_huge_and_special_files_are_skipped(large):
    large.write({"a.bin": b"\0\0\1" + RULE.encode(), "huge.py": CODE + " " * 2**20, "pipe.py": ""})
    large.git("add", "pipe.py")
    (large.folder / "pipe.py").unlink()
    os.mkfifo(large.folder / "pipe.py")
    os.mkfifo(large.folder / "CLAUDE.md")
    assert large.places(chat(RULE)) == ["p.py:1"]


def test_the_cache_notices_edited_new_and_deleted_files(large):
    large.write({"other.py": f"\n{CODE}"})
    assert large.places(chat(RULE)) == ["other.py:2 p.py:1"]
    (large.folder / "p.py").rename(large.folder / "new.py")
    assert large.places(chat(RULE)) == ["new.py:1 other.py:2"]


def test_every_one_of_many_equal_places_is_given(large):
    large.write({f"p{number}.py": CODE for number in range(8)})
    assert len(large.units(chat(RULE))[0].places) == 9


def test_an_unchanged_file_is_not_hashed_again(large, monkeypatch):
    monkeypatch.setattr(fingerprints, "_fingerprint", None)
    assert large.places(chat(RULE)) == ["p.py:1"]


def test_the_cache_is_private_and_holds_no_text(large):
    (cache,) = (large.cache / "ctxtap/origins").iterdir()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600
    assert stat.S_IMODE(cache.parent.stat().st_mode) == 0o700
    assert b"refund" not in cache.read_bytes() and b"p.py" not in cache.read_bytes()


def test_a_damaged_locked_or_unwritable_cache_changes_no_answer(large, monkeypatch):
    (cache,) = (large.cache / "ctxtap/origins").iterdir()
    cache.write_bytes(b"damaged" * 100)
    assert large.places(chat(RULE)) == ["p.py:1"]

    monkeypatch.setattr(fingerprints, "_LOCK_SECONDS", 0)
    other = fingerprints.sqlite3.connect(cache)
    other.execute("BEGIN EXCLUSIVE")
    assert large.places(chat(RULE)) == ["p.py:1"]
    assert other.execute("SELECT count(*) FROM files").fetchone() == (2,)
    other.close()

    monkeypatch.setenv("XDG_CACHE_HOME", str(large.folder / "p.py"))
    assert large.places(chat(RULE)) == ["p.py:1"]
