"""Importing HAR files."""

import base64
import gzip
import json

import pytest
from support import (
    CHAT,
    chat,
    completion,
    stored_bytes,
)

from ctxtap.importers.readers import read_entries

URL = "https://api.openai.com" + CHAT
BODY = json.dumps(chat("S", "Où?"))
REPLY = json.dumps(completion("Ici"))


def test_har(cli, tmp_path):
    def entry(url=URL, started="2026-03-01T10:00:00.000Z", **request):
        headers = [{"name": "Authorization", "value": "Bearer sk-0123456789SECRET"}]
        content = {"text": base64.b64encode(REPLY.encode()).decode(), "encoding": "base64"}
        return {
            "startedDateTime": started,
            "request": {
                "method": "POST",
                "url": url,
                "headers": headers,
                "postData": {"text": BODY},
            }
            | request,
            "response": {
                "status": 200,
                "headers": [{"name": "Content-Encoding", "value": "br"}],
                "content": content,
            },
        }

    entries = [
        entry(),
        entry("https://x.test/logo.png", method="GET"),
        entry(started="never"),
        entry(postData={}),
        5,
        entry(),
    ]
    (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": entries}}), encoding="utf-8-sig")
    found = cli.json("import", tmp_path / "a.har")
    assert [skip["where"][-7:] for skip in found["skipped"]] == [
        "entry 2",
        "entry 3",
        "entry 4",
        "entry 5",
    ]
    assert [(row["reply"], row["time"][:7]) for row in cli.json("ls")] == [("Ici", "2026-03")] * 2
    assert cli.json("import", tmp_path / "a.har")[
        "imported"
    ] == [] and b"SECRET" not in stored_bytes(cli.dumps)


def read_one(tmp_path, response, **fields):
    request = {"method": "POST", "url": URL, "postData": {"text": BODY}}
    entry = {"request": request, "response": response} | fields
    (path := tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    return next(iter(read_entries(path))).parse()


@pytest.mark.parametrize(
    ("encode", "marks"),
    [
        (lambda chunk: base64.b64encode(chunk).decode(), {"encoding": "base64"}),
        (bytes.hex, {"_isBinary": True}),
        (bytes.hex, {}),
    ],
)
def test_pollys_array_of_compressed_chunks(tmp_path, encode, marks):
    packed = gzip.compress(REPLY.encode())
    content = {"text": json.dumps([encode(packed[:10]), encode(packed[10:])])} | marks
    ending = read_one(tmp_path, {"status": 200, "content": content}).ending
    assert (ending.body, ending.headers) == (packed, [("content-encoding", "gzip")])


def test_a_status_that_is_written_as_text(tmp_path):
    response = {"status": "200", "content": {"text": REPLY}}
    ending = read_one(tmp_path, response, time=900, timings={"wait": 400.5}).ending
    assert (ending.status, ending.first_byte_ms, ending.total_ms) == (200, 400.5, 900)


@pytest.mark.parametrize("content", [{}, {"text": "abcde", "encoding": "base64"}])
def test_a_reply_that_cannot_be_had_is_named(tmp_path, content):
    call = read_one(tmp_path, {"status": 200, "content": content})
    assert [warning.code for warning in call.warnings] == ["reply-unrecorded"]
