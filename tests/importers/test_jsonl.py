"""Importing logs of JSON records."""

import json

import pytest
from support import CHAT, chat, completion

from ctxtap.errors import InputError
from ctxtap.importers.readers import read_entries

URL = "https://api.openai.com" + CHAT
BODY = json.dumps(chat("S", "Où?"))
REPLY = json.dumps(completion("Ici"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_lines_of_every_shape(cli, tmp_path, encoding):
    lines = [
        BODY,
        "",
        json.dumps({"url": URL, "request_body": BODY, "status": 200, "response_body": REPLY}),
        '{"cut": ',
        json.dumps({"custom_id": "1", "url": CHAT, "body": chat("Batch", "Q")}),
        json.dumps({"request": json.loads(BODY), "response": json.loads(REPLY)}),
    ]
    (tmp_path / "a.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    assert [skip["where"][-2:] for skip in cli.json("import", tmp_path / "a.jsonl")["skipped"]] == [
        ":4"
    ]
    assert [row["reply"] for row in cli.json("ls")] == ["", "Ici", "", "Ici"]


def test_an_array_of_bodies_is_marked_as_rebuilt(cli, tmp_path):
    (tmp_path / "a.json").write_text(f"[{BODY}, 5]")
    found = cli.json("import", tmp_path / "a.json")
    assert found["skipped"][0]["where"].endswith("item 2")
    assert [warning["code"] for warning in cli.json("show", "last")["warnings"]] == ["rebuilt"]


def test_a_code_assist_body_is_no_pair_of_request_and_response(cli, tmp_path):
    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    body = json.dumps(
        {"model": "gemini-2.5-pro", "project": "p", "request": {"contents": contents}}
    )
    (tmp_path / "body.json").write_text(body)
    cli("import", tmp_path / "body.json")
    assert cli("show", "last", "--raw").stdout == body


@pytest.mark.parametrize("cut", [1, 5, 9, 30, len(BODY) - 1])
def test_a_half_written_last_line_is_no_error(tmp_path, cut):
    (path := tmp_path / "a.jsonl").write_text(f"{BODY}\n{BODY[:cut]}")
    assert [entry.parse().body for entry in read_entries(path)] == [BODY.encode()]


def test_a_mistake_in_the_last_line_is_named(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(f'{BODY}\n{{"model" "m"}}')
    with pytest.raises(InputError, match="Line 2 is not valid JSON"):
        list(read_entries(path))[1].parse()


@pytest.mark.parametrize("opening", ["", 'torn"}\n'])
def test_the_limit_on_a_body_is_for_each_line(tmp_path, monkeypatch, opening):
    monkeypatch.setenv("CTXTAP_MAX_BODY_BYTES", str(len(BODY) + 10))
    too_long = json.dumps(chat("S", "x" * 1000))
    (path := tmp_path / "a.jsonl").write_text(f"{opening}{BODY}\n{BODY}\n{too_long}\n{BODY}\n")
    *_, before, refused, after = read_entries(path)
    assert before.parse().body == after.parse().body == BODY.encode()
    with pytest.raises(InputError, match="CTXTAP_MAX_BODY_BYTES"):
        refused.parse()
