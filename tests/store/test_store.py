"""Finding captures, and using a store from a program."""

import json
import sqlite3

import pytest
from support import chat, completion, record

from ctxtap.store.index.entries import Selection
from ctxtap.store.store import Store

HELLO = chat("Réponds «brièvement».", "Hello")


def test_every_kind_of_reference(cli, dumps):
    first = record(dumps, HELLO, completion("one") | {"id": "chatcmpl-abc"})
    second = record(dumps, HELLO, "two")
    for ref in (
        first.id,
        first.id[-6:],
        "chatcmpl-abc",
        "last~1",
        first.folder,
        first.folder / "context.txt",
    ):
        assert cli.json("show", ref)["id"] == first.id
    assert cli.json("show", "last")["id"] == second.id
    assert "matches 2 captures" in cli.error("show", "-")
    for ref in ("nonesuch", "last~2", "", "%", "x" * 5000):
        assert "ctxtap ls" in cli.error("show", ref)


def test_an_empty_store_is_not_created_by_reading(cli, dumps):
    assert cli.json("ls") == []
    assert "ctxtap proxy" in cli.error("show", "last")
    assert not dumps.exists()


def test_a_with_block_closes_the_index_and_the_next_use_sees_new_captures(dumps):
    first = record(dumps, HELLO, "one")
    with Store(dumps) as store:
        assert store.resolve("last").id == first.id
        second = record(dumps, HELLO, "two")
        assert store.resolve("last").id == first.id
    with store:
        assert store.resolve("last").id == second.id


@pytest.mark.parametrize("closed", [True, False])
def test_no_connection_is_left_open(dumps, monkeypatch, closed):
    record(dumps, HELLO)
    connections = []
    connect = sqlite3.connect

    def remembering(*words, **named):
        connections.append(connect(*words, **named))
        return connections[-1]

    monkeypatch.setattr(sqlite3, "connect", remembering)
    store = Store(dumps)
    assert store.index.count(Selection()) == 1
    if closed:
        store.close()
    else:
        del store
    (connection,) = connections
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connection.execute("SELECT 1")


def test_rows_can_be_streamed_from_a_store_that_nothing_else_holds(dumps):
    capture = record(dumps, HELLO)
    assert [json.loads(row)["id"] for row in Store(dumps).index.as_json(Selection())] == [
        capture.id
    ]
