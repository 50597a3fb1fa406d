"""The index follows the folders, and can always be built again."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import Cli, chat, completion, record

from ctxtap.store.index import schema, sync
from ctxtap.store.index.entries import Entry, Selection, TokenTotals
from ctxtap.store.store import Store

HELLO = chat("Réponds «brièvement».", "Hello")
NOON = 1_700_049_600 * 10**9


def test_the_index_is_only_a_cache(cli, dumps, tmp_path):
    first, second = record(dumps, HELLO, "one"), record(dumps, HELLO, "two")
    listed = cli.json("ls")
    (dumps / "index.sqlite").write_bytes(b"garbage" * 1000)
    assert cli.json("ls") == listed
    (dumps / "index.sqlite").unlink()
    assert cli.json("ls") == listed
    other = tmp_path / "other"
    shutil.move(first.folder, other / "2020-01-01" / first.id)
    assert [row["id"] for row in cli.json("ls")] == [second.id]
    assert Cli(other).json("show", "last")["reply"]["text"] == "one"


def test_a_newer_or_damaged_capture_is_named_and_the_rest_are_listed(cli, dumps):
    newer, damaged, good = (record(dumps, HELLO) for _ in range(3))
    (newer.folder / "meta.json").write_text(
        json.dumps(newer.meta.to_dict() | {"format_version": 99})
    )
    (damaged.folder / "meta.json").write_text("{")
    listed = cli("ls", "--json")
    assert [row["id"] for row in json.loads(listed.stdout)] == [good.id]
    assert damaged.id in listed.stderr
    assert "version 99" in cli.error("show", newer.id)


def test_a_time_that_the_index_cannot_hold_costs_only_its_capture(cli, dumps):
    far = record(dumps, HELLO, at=2**63)
    good = record(dumps, HELLO)
    listed = cli("ls", "--json")
    assert [row["id"] for row in json.loads(listed.stdout)] == [good.id]
    assert far.id in listed.stderr


def test_totals_are_whole_numbers_by_name(dumps):
    captures = [record(dumps, HELLO, completion("ok", prompt_tokens=n)) for n in (30, 40)]
    with Store(dumps) as store:
        (totals,) = store.index.totals(Selection())
    assert (totals.model, totals.turn, totals.captures) == ("test-model", 1, 2)
    assert (totals.input, totals.output, totals.cached) == (70, 10, 0)
    assert totals.by_kind["system"] == 2 * captures[0].meta.tokens.by_kind["system"]
    assert type(totals.input) is int


def test_the_columns_are_in_the_order_of_the_types():
    database = sqlite3.connect(":memory:")
    database.executescript(schema.CREATE_TABLES)
    columns = [row[1] for row in database.execute("PRAGMA table_info(captures)")]
    database.close()
    beyond_entry = ["in_tool_loop", "clock", "arrived", "stamp", "parent", "root"]
    assert columns == ["number", *Entry._fields, *beyond_entry]
    grouped_by = ("model", "day", "turn", "purpose")
    assert TokenTotals._fields == (*grouped_by, "captures", *schema.TOKEN_COLUMNS)


def test_listing_a_current_index_loads_no_parser(cli, dumps):
    record(dumps, HELLO, "ok")
    cli("ls")
    script = """
import sys
from pathlib import Path
import ctxtap.store.server_history
from ctxtap.store.store import Store
assert Store(Path(sys.argv[1])).index.from_last(0)
assert not {"msgspec", "ctxtap.wire.formats.registry"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, dumps], check=True)


@pytest.fixture
def settled(monkeypatch):
    """Make every folder old enough for the index to trust its time."""
    monkeypatch.setattr(sync, "_SETTLED_NS", -(10**9))


def test_a_new_capture_is_seen_where_ctime_is_the_creation_time(cli, dumps, settled, monkeypatch):
    first = record(dumps, HELLO, "one", at=NOON)
    day = first.folder.parent
    created_ns = time.time_ns() - 3600 * 10**9
    os.utime(day, ns=(created_ns, created_ns))
    real_stat = Path.stat

    def windows_stat(path, **options):
        found = real_stat(path, **options)
        if path != day:
            return found
        return SimpleNamespace(
            st_mode=found.st_mode, st_mtime_ns=found.st_mtime_ns, st_ctime_ns=created_ns
        )

    monkeypatch.setattr(Path, "stat", windows_stat)
    assert len(cli.json("ls")) == 1
    second = record(dumps, HELLO, "two", at=NOON + 1)
    assert [row["id"] for row in cli.json("ls")] == [first.id, second.id]


def test_a_new_capture_is_seen_when_a_copying_tool_sets_mtime_back(cli, dumps, settled):
    day = record(dumps, HELLO, "one", at=NOON).folder.parent
    os.utime(day, ns=(NOON, NOON))
    assert len(cli.json("ls")) == 1
    time.sleep(0.02)  # Past one tick of the file system's clock.
    record(dumps, HELLO, "two", at=NOON + 1)
    os.utime(day, ns=(NOON, NOON))
    assert len(cli.json("ls")) == 2
