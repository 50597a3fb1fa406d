"""What `import` says of files that it cannot read."""

import gzip
import json

import pytest

from ctxtap.errors import InputError
from ctxtap.importers.readers import read_entries


def lines(record):
    return f"{json.dumps(record)}\n".encode() * 3


OPENCODE = {"info": {"id": "s"}, "messages": [{"info": {}, "parts": [{"text": "Hi"}]}]}
LANGFUSE = {"traceId": "t", "type": "GENERATION", "startTime": "", "model": "m", "input": "Hi"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"sessionId": "s", "projectHash": "p", "messages": []}', "Gemini CLI chat log"),
        (b"\n# aider chat started at 2025-01-01\n\n#### Hi\n", "aider's chat history"),
        (json.dumps(OPENCODE, indent=1).encode(), "opencode"),
        (lines(LANGFUSE), "Langfuse"),
        (json.dumps({"data": [LANGFUSE]}).encode(), "Langfuse"),
        (b'[{"run_type": "llm"}, {"run_type": "chain"}]', "LangSmith"),
        (b"\x0a\x40\x0a\x20\x0a\x1e\x0a\x0cservice.name\x12\x03", "OTLP protobuf"),
        (b"SQLite format 3\x00\x10", "SQLite"),
        (gzip.compress(b"{}"), "gzip"),
        (b"PK\x03\x04\x14", "zip"),
        (lines({"level": "info", "msg": "Up", "request": {"url": "/"}}), "application's JSON log"),
        ("prompt;answer\r\nHi;Hello\r\n".encode("utf-16"), "CSV"),
        (lines({"a": 1, "b": 2, "sk-0123456789abcdef": 3}), "JSON lines with the keys a, b and"),
        (b"Dear diary\n", "plain text"),
        (b"", "empty"),
    ],
)
def test_one_line_says_what_the_file_seems_to_be(tmp_path, content, words):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=f"seems to be .*{words}") as raised:
        read_entries(path)
    assert "\n" not in str(raised.value)
