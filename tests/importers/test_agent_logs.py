"""Importing the logs of Claude Code and Codex: finding them, and adding only what is new."""

import json

import pytest
from support import chat, record, stored_bytes

from ctxtap.clients.claude_code.log_files import folder_name
from ctxtap.importers import log_importer, logged_calls
from ctxtap.store.index.entries import Selection
from ctxtap.store.store import Store
from ctxtap.wire import content_encoding

NOON = 1772366400 * 10**9


def claude(turns=2, session="s", question="Question é", **fields):
    rows = []
    for number in range(turns):
        reply = [{"type": "text", "text": f"Answer {number}"}]
        for kind, message in {
            "user": {"content": f"{question} {number}"},
            "assistant": {"id": f"msg_{session}{number}", "model": "claude-x", "content": reply},
        }.items():
            place = {
                "uuid": f"{session}{len(rows)}",
                "parentUuid": rows[-1]["uuid"] if rows else None,
            }
            time = {"timestamp": f"2026-03-01T12:00:{len(rows):02}Z", "sessionId": session}
            rows.append(place | time | {"type": kind, "message": message} | fields)
    return rows


def codex(thread="t", start=0, **meta):
    def message(role):
        return {"type": "message", "role": role, "content": [{"text": f"{role} of {thread}"}]}

    payloads = [("session_meta", {"id": thread} | meta)]
    payloads += [("response_item", message("user")), ("response_item", message("assistant"))]
    return [
        {"timestamp": "2026-03-01T12:00:00Z", "ordinal": n, "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(payloads, start)
    ]


def lines(records):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in records)


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = lines(records).encode()
    path.write_bytes(content_encoding.compress(data) if path.suffix == ".zst" else data)
    return path


def captures(dumps):
    with Store(dumps) as store:
        return [store.open(entry) for entry in store.index.entries(Selection())]


def sessions(dumps):
    return {one.meta.logged.session: one.meta.logged.parent_session for one in captures(dumps)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_log_reads_the_same_however_it_was_saved(cli, dumps, tmp_path, encoding):
    log = tmp_path / "log.jsonl"
    log.write_bytes(f"\n{lines(claude())}".replace("\n", "\r\n\r\n").encode(encoding))
    assert cli.json("import", log)["skipped"] == []
    last = captures(dumps)[-1]
    assert last.block_texts() == ["Question é 0", "Answer 0", "Question é 1"]
    assert last.meta.reply.text == "Answer 1"
    assert last.meta.arrived_ns // 10**9 == NOON // 10**9 + 2
    assert cli.json("import", write(log, claude()))["imported"] == []


def test_a_log_that_has_grown_adds_only_the_new_calls(cli, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(lines(claude(3))[:-20])
    first = cli("import", log)
    assert (len(first.stdout.split()), first.stderr) == (2, "")

    second = cli("import", write(log, claude(3)), "--json")
    found = json.loads(second.stdout)
    assert len(found["imported"]) == 1
    assert [skip["duplicate_of"] for skip in found["skipped"]] == first.stdout.split()
    assert second.stderr == "Skipped: 2 calls that are already imported or captured.\n"


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_call_gains_its_reply_under_the_same_id(cli, dumps, tmp_path, monkeypatch, is_packed):
    monkeypatch.setattr(log_importer, "_LOOSE_BYTES", 0 if is_packed else 10**6)
    *start, answer = claude()
    request = {"type": "api-request", "id": "q", "sessionId": "s", "timestamp": answer["timestamp"]}
    answer |= {"requestRef": "q"}
    more = answer | {"uuid": "more", "parentUuid": answer["uuid"]}
    log = tmp_path / "log.jsonl"
    _, waiting = cli.json("import", write(log, [*start, request]))["imported"]
    for rows, text in ([answer], "Answer 1"), ([answer, more], "Answer 1Answer 1"):
        assert cli.json("import", write(log, [*start, request, *rows]))["imported"] == [waiting]
        with Store(dumps) as store:
            assert [entry.reply for entry in store.index.entries(Selection())] == ["Answer 0", text]
    assert cli.json("import", write(log, [*start, request, answer]))["imported"] == []


def test_a_resumed_sessions_copies_are_not_added_again(cli, tmp_path):
    write(tmp_path / "logs" / "old.jsonl", claude(2))
    write(tmp_path / "logs" / "resumed.jsonl", claude(3, sessionId="new"))
    assert len(cli.json("import", tmp_path / "logs")["imported"]) == 3


def test_a_call_that_the_proxy_captured_is_not_added_again(cli, dumps, tmp_path):
    by_id = record(dumps, chat("S", "Q"), {"id": "msg_s0", "choices": [{"message": {}}]})
    _, question, answer = (one["payload"] for one in codex())
    url = "https://api.openai.com/v1/responses"
    by_content = record(dumps, {"input": [question]}, {"output": [answer]}, url, at=NOON)
    logs = write(tmp_path / "a.jsonl", claude(1)), write(tmp_path / "b.jsonl", codex())
    found = cli.json("import", *logs)
    assert {skip["duplicate_of"] for skip in found["skipped"]} == {by_id.id, by_content.id}


def test_a_damaged_line_is_named_once(cli, dumps, tmp_path):
    rows = claude(3)
    log = tmp_path / "log.jsonl"
    log.write_text(lines(rows[:2]) + '{"type": "us\n' + lines(rows[3:]))
    assert cli("import", log).stderr.count("line 3: It is not valid JSON") == 1
    assert ["history" in one.meta.unrecorded for one in captures(dumps)] == [False, True, True]


def test_a_finished_last_line_that_is_damaged_is_mentioned(cli, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(lines(claude())[:-20] + "\n")
    assert "Its last line is not valid JSON" in cli("import", log).stderr


def test_a_log_with_no_calls_says_so(cli, tmp_path):
    log = write(tmp_path / "log.jsonl", claude()[:1])
    assert "is a Claude Code log with no model calls" in cli.error("import", log)


def test_a_large_import_is_packed_and_masked(cli, dumps, tmp_path, monkeypatch):
    monkeypatch.setattr(log_importer, "_LOOSE_BYTES", 0)
    monkeypatch.setattr(log_importer, "_CAPTURES_PER_PACK", 2)
    key = "sk-ant-api03-" + "Zx9Qw2Lm" * 11
    done = cli("import", write(tmp_path / "log.jsonl", claude(4, question=f"Use {key} now")))
    assert "ctxtap unpack" in done.stderr
    assert len(list(dumps.glob("*/pack-*.zip"))) == 2
    assert [one.text("reply.txt").strip() for one in captures(dumps)][-1].endswith("Answer 3")
    cli("unpack", *done.stdout.split())
    assert b"now 3" in stored_bytes(dumps)
    assert key.encode() not in stored_bytes(dumps)


@pytest.mark.parametrize(("bound", "tokens"), [("_MOST_TEXT_BYTES", 0), ("_SHORT_TEXT_BYTES", 90)])
def test_too_long_a_history_keeps_its_latest_turns(
    cli, dumps, tmp_path, monkeypatch, bound, tokens
):
    monkeypatch.setattr(logged_calls, bound, 1000)
    rows = claude(14)
    for row in rows:
        row["message"]["usage"] = {"input_tokens": tokens}
    monkeypatch.setattr(logged_calls, "_KEPT_BYTES", 600)
    done = cli("import", write(tmp_path / "log.jsonl", rows))
    assert done.stderr.count("longer than can have been sent") == 1
    found = captures(dumps)
    assert [one.block_texts()[-1] for one in found] == [f"Question é {n}" for n in range(14)]
    for number, one in enumerate(found):
        assert ("history" in one.meta.unrecorded) == (len(one.meta.blocks) < 2 * number + 1)
    assert len(found[-1].body()) < 700


def test_a_session_brings_its_sub_agents(cli, dumps, tmp_path):
    def agent(name, session="s"):
        return claude(1, name, sessionId=session, isSidechain=True, agentId=name)

    folder = tmp_path / "s" / "subagents"
    write(folder / "agent-a.jsonl", [*agent("a"), {"calls": "toolu_1"}])
    write(folder / "agent-a.meta.json", [{"spawnDepth": 1}])
    write(folder / "agent-b.jsonl", agent("b"))
    write(folder / "agent-b.meta.json", [{"spawnDepth": 2, "toolUseId": "toolu_1"}])
    write(tmp_path / "agent-old.jsonl", agent("old"))
    write(tmp_path / "agent-other.jsonl", agent("other", session="another"))
    cli("import", write(tmp_path / "s.jsonl", claude(1)))
    assert sessions(dumps) == {"s": None, "a": "s", "b": "a", "old": "s"}


def test_from_finds_claude_codes_sessions_of_this_project(cli, dumps, tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))
    assert "Claude Code has no sessions of" in cli.error("import", "--from", "claude-code")
    for session, folder in {"root": "app", "inner": "app/src", "alike": "app-src"}.items():
        logs = tmp_path / "config" / "projects" / folder_name(tmp_path / folder)
        write(logs / f"{session}.jsonl", claude(1, session, cwd=str(tmp_path / folder)))
    cli("import", "--from", "claude-code")
    assert set(sessions(dumps)) == {"root", "inner"}


def test_from_finds_codexs_sessions_of_this_project(cli, dumps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    day = tmp_path / "sessions" / "2026" / "03" / "01"
    write(day / "rollout-1-t.jsonl", codex(cwd=str(tmp_path / "src")))
    write(day / "rollout-2-sub.jsonl", codex("sub", cwd="/worktree", parent_thread_id="t"))
    write(day / "rollout-3-other.jsonl", codex("other", cwd="/other"))
    write(tmp_path / "archived_sessions" / "rollout-0-z.jsonl.zst", codex("z", cwd=str(tmp_path)))
    cli("import", "--from", "codex")
    assert sessions(dumps) == {"t": None, "sub": "t", "z": None}


def test_a_rollout_takes_its_history_from_the_one_that_it_goes_on_from(cli, dumps, tmp_path):
    def fork(thread, base):
        position = {"thread_id": base, "end_ordinal_exclusive": 2}
        records = codex(thread, start=2, forked_from_id=base, history_base=position)
        return write(tmp_path / f"rollout-2-{thread}.jsonl", records)

    write(tmp_path / "rollout-1-t.jsonl.zst", codex())
    cli("import", fork("f", "t"), fork("g", "gone"))
    found = {one.meta.logged.session: one for one in captures(dumps)}
    assert found["f"].block_texts() == ["user of t", "user of f"]
    assert ["history" in found[thread].meta.unrecorded for thread in "fg"] == [False, True]


@pytest.mark.parametrize(("name", "count"), [("session", 5), ("compaction", 2)])
def test_public_logs_keep_every_reply(cli, dumps, shared, name, count):
    cli("import", shared / "logs" / f"claude-code-{name}.jsonl")
    assert [one.meta.state for one in captures(dumps)] == ["complete"] * count
