"""Findings in the proxy's log, in `show` and in `check --fail-on`, and what they may cost."""

import json
import subprocess
import sys
import time

import httpx
import pytest
from broken_requests import found, in_file, in_prompt, in_result, in_turn
from calls import ANTHROPIC, claude, message
from support import CHAT, ROOT, chat, completion, record, user

import ctxtap
from ctxtap.analysis.detectors.findings import CODES, broken_request_findings
from ctxtap.errors import InputError

BROKEN = in_prompt("Always reply in {language}.")
SAID = "b0 (system) has template text in place of a value: “{language}”."
WARNING = {"code": "unfilled-placeholder", "message": SAID}


def test_the_proxy_warns_and_nothing_shows_twice(cli, dumps, proxy):
    httpx.post(proxy.url + CHAT, json=BROKEN)
    assert f"[unfilled-placeholder] {SAID}" in proxy.stop()
    (stored,) = dumps.glob("*/*/meta.json")
    assert json.loads(stored.read_text())["warnings"] == [WARNING]
    assert cli.json("show", "last")["warnings"] == [WARNING]
    assert cli("diagnose", "last").stdout.count("{language}") == 1


def test_show_warns_of_a_capture_that_no_proxy_saw(cli, tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(BROKEN))
    assert cli.json("show", path)["warnings"] == [WARNING]


@pytest.mark.parametrize("codes", ["all", "unfilled-placeholder", "conflict,unfilled-placeholder"])
def test_check_fails_on_a_finding(cli, dumps, codes):
    record(dumps, in_prompt("Always reply in Welsh."))
    assert cli.json("check", "--fail-on", codes)["passed"]
    broken = record(dumps, BROKEN)
    (failure,) = cli.json("check", "--fail-on", codes, code=1)["failures"]
    assert (failure["capture"], failure["check"]) == (broken.id, "fail-on")
    assert failure["code"] == "unfilled-placeholder"
    assert "--fail-on unfilled-placeholder:" in cli("check", "--fail-on", codes, code=1).stdout


def test_check_fails_only_on_the_codes_named(dumps):
    record(dumps, BROKEN, window=10)
    assert ctxtap.check(fail_on=["garbled-text", "block-dropped"], dumps=dumps).passed
    failures = ctxtap.check(fail_on="low-headroom", dumps=dumps).failures
    assert [failure.code for failure in failures] == ["low-headroom"]


def test_an_unknown_code_is_refused(cli, dumps):
    record(dumps, BROKEN)
    assert "'typo' is not the code of a finding" in cli.error("check", "--fail-on", "typo")
    with pytest.raises(InputError, match="unfilled-placeholder"):
        ctxtap.check(fail_on="", dumps=dumps)


def test_the_manual_has_every_code():
    page = (ROOT / "docs" / "findings.md").read_text()
    assert [code for code in CODES if f"`{code}`" not in page] == []


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("line one…400 tokens truncated…last line", 1),
        ("Warning: truncated output (original token count: 9000)", 1),
        ("a\n... 1,200 more lines omitted ...\nz", 1),
        ('{"text": "[truncated]"}', 1),
        ('return text[:limit] + "[truncated]"', 0),
        ("// The quotient (truncated division)", 0),
    ],
)
def test_truncation_marks(dumps, text, count):
    assert len(found(dumps, "truncation-mark", in_file(text))) == count


@pytest.mark.parametrize(
    ("reported", "is_cut"), [(2048, True), (2040, True), (2300, False), (1990, False)]
)
def test_a_count_at_a_usual_window_is_a_cut(dumps, reported, is_cut):
    capture = record(dumps, chat("S", "word " * 3800), completion("Yes.", reported))
    assert capture.meta.has_warning("server-truncated") == is_cut


def test_a_count_at_a_window_that_tokenizers_could_differ_by_is_no_cut(dumps):
    capture = record(dumps, chat("S", "word " * 2400), completion("Yes.", 2048))
    assert not capture.meta.has_warning("server-truncated")


def test_show_gives_the_mode_and_the_providers_reason_for_a_miss(cli, dumps):
    reply = message(diagnostics={"cache_miss_reason": {"type": "tools_changed"}})
    record(dumps, claude(user("Go.")), reply, url=ANTHROPIC)
    shown = cli("show", "last").stdout
    assert "(reverse mode)" in shown
    assert "`tools_changed`" in shown


HOSTILE = [
    *(
        "{",
        "{{a ",
        "${a",
        "<a",
        "<a at 0x",
        "A@",
        "a.",
        "a@",
        "\\n",
        "\\u00e9",
        "&lt;",
        "%20",
        "Ã©",
    ),
    *(
        "?",
        "?? ",
        "`",
        "```",
        ". ",
        "\n",
        "a",
        "aB3/",
        "None ",
        "System.a",
        "[object ",
        "(truncated ",
    ),
    *("\n[2026-01-01 10:00 ", "One two three four five six. ", " ", "\ufffd utf-8"),
]


@pytest.mark.parametrize("piece", HOSTILE)
def test_hostile_text_takes_linear_time(dumps, piece):
    text = "x " + piece * (100_000 // len(piece))
    body = in_result(text)
    body["messages"][:2] = [in_prompt(text)["messages"][0], in_turn(text)["messages"][1]]
    capture = record(dumps, body, mask=False)
    assert capture.context
    started = time.process_time()
    broken_request_findings(None, capture)
    assert time.process_time() - started < 2


def test_each_shared_broken_request_gives_its_finding(shared):
    script = ROOT / "benchmarks" / "broken_requests.py"
    command = [sys.executable, script, "--faults", shared / "faults" / "requests"]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()
    assert lines
    assert [line for line in lines if ": as expected." not in line] == []
