"""Importing, whatever the format."""

import json

import pytest
from support import chat

from ctxtap.config import Config
from ctxtap.importers import readers
from ctxtap.importers.importer import Importer
from ctxtap.importers.recordings import RecordedCall, RecordingEntry
from ctxtap.store.store import Store

HELLO = chat("Réponds «brièvement».", "Hello")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_import_reads_a_file_however_it_was_saved(cli, tmp_path, encoding):
    path = tmp_path / "body.json"
    path.write_bytes(
        f"\n{json.dumps(HELLO, indent=1, ensure_ascii=False)}\n\n".replace("\n", "\r\n").encode(
            encoding
        )
    )
    (added,) = cli.json("import", path)["imported"]
    assert json.loads(cli("show", added, "--raw").stdout_bytes) == HELLO
    again = cli.json("import", path)
    assert again["imported"] == [] and added in again["skipped"][0]["reason"]


def test_import_skips_bad_files_by_name(cli, tmp_path):
    for name, text in {
        "good": json.dumps(HELLO),
        "cut": '{"messages": [\n{"role',
        "other": "{}",
        "list": "[]",
    }.items():
        (tmp_path / name).write_text(text)
    found = cli.json(
        "import", *(tmp_path / name for name in ("cut", "good", "other", "list", "missing", "good"))
    )
    assert (len(found["imported"]), len(found["skipped"])) == (1, 5)
    assert "line 2" in cli.error("import", tmp_path / "cut")
    assert "line 2" in cli.error("show", tmp_path / "cut")


def test_a_new_format_is_one_function_in_the_list(dumps, tmp_path, monkeypatch):
    def read(file):
        if not file.starts_with(b"ASK "):
            return None
        body = json.dumps(chat("S", file.data.decode().removeprefix("ASK "))).encode()
        return [RecordingEntry(file.name, lambda: RecordedCall(body))]

    monkeypatch.setattr(readers, "READERS", [*readers.READERS, read])
    (tmp_path / "a.txt").write_text("ASK Why?")
    with Store(dumps) as store:
        imported = Importer(store, Config()).run([tmp_path / "a.txt"]).imported
        capture = store.resolve("last")
    assert imported == (capture.id,)
    assert capture.meta.question == "Why?"


def test_a_call_that_was_imported_unmasked_is_not_imported_again(cli, tmp_path):
    (path := tmp_path / "request.json").write_text(json.dumps(chat("S", "I am Ada.")))
    cli("import", path)
    assert cli.json("import", path, "--redact", "Ada")["imported"] == []


def test_a_reason_for_skipping_is_redacted(cli, tmp_path):
    record = {"url": "https://example.com/Ada", "method": "GET", "request_body": ""}
    (path := tmp_path / "log.json").write_text(json.dumps(record))
    error = cli.error("import", path, "--redact", "Ada")
    assert "not a model call" in error and "Ada" not in error


def test_a_folder_is_searched_and_its_other_files_are_only_counted(cli, dumps, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "package.json").write_text('{"name": "shop"}')
    (tmp_path / "notes.log").write_text("Started.\n")
    assert "holds no recordings" in cli.error("import", tmp_path)

    (tmp_path / "deep" / "request.json").write_text(json.dumps(HELLO))
    (tmp_path / "cut.har").write_text('{"log": {')
    done = cli("import", tmp_path, "--json")
    found = json.loads(done.stdout)
    assert len(found["imported"]) == 1
    assert [skip["where"] for skip in found["skipped"]] == [str(tmp_path / "cut.har")]
    assert "Found no calls in 2 files" in done.stderr
    # The store is in the folder too.
    assert "Found no calls in 2 files" in cli("import", tmp_path).stderr
