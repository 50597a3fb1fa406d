"""The flags of `import`."""

import json

from support import chat, stored_bytes


def test_redact_and_window_apply_to_what_is_stored(cli, dumps, tmp_path):
    request = tmp_path / "request.json"
    request.write_text(json.dumps(chat("Be brief.", "Write to ada@example.com today.")))
    cli("import", request, "--redact", r"\w+@[\w.]+", "--window", 500)
    assert b"Write to" in stored_bytes(dumps)
    assert b"ada@example.com" not in stored_bytes(dumps)
    assert cli.json("show", "last")["tokens"]["window"] == 500


def test_it_needs_a_path_or_an_agent_that_has_sessions(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert "--from" in cli.error("import")
    assert "set CODEX_HOME" in cli.error("import", "--from", "codex")
