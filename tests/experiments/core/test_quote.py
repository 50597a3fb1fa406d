"""The quote's stages and prices, and asking again before a run passes it."""

import itertools
import json
import os
import pty
import subprocess

import pytest
from support import CTXTAP, chat, numbered, rules_in, text_of

import ctxtap

BODY = chat(numbered(20), "<doc>Old.</doc><doc>New.</doc>Help?", model="gpt-4o")
FLAGS = ["--expect", "good", "--deterministic"]


@pytest.mark.parametrize("flags", [[], ["--deterministic"], ["--judge", "Good?"]])
def test_each_stage_has_narrow_ranges(cli, upstream, flags):
    quote = cli.paid("bisect", BODY, upstream, "--expect", "good", "--dry-run", *flags)
    assert quote["stages"][0]["name"] == "your instructions"
    assert quote["calls_range"] == quote["stages"][0]["calls_range"]
    for stage in quote["stages"]:
        assert stage["calls_range"][0] <= stage["expected_calls"] <= stage["calls_range"][1]
        for name in ("calls_range", "cost_range", "cost_range_if_cached"):
            lowest, highest = stage[name]
            assert 0 < lowest <= highest <= 4.001 * lowest


def test_a_result_has_the_quotes_of_the_stages_that_ran(cli, upstream):
    upstream.model(lambda request: "bad" if "Old." in text_of(request) else "good")
    quote = cli.paid("bisect", BODY, upstream, *FLAGS, "--dry-run")
    found = cli.paid("bisect", BODY, upstream, *FLAGS)
    assert found["stages"] == [quote["stages"][1]]
    lowest, highest = found["stages"][0]["calls_range"]
    assert lowest <= found["calls"] <= highest


def test_a_longer_search_is_quoted_before_the_run(cli, upstream):
    upstream.model(lambda request: "bad")
    body = chat(numbered(60), "Help?")
    quote = cli.paid("bisect", body, upstream, *FLAGS, "--dry-run")
    found = cli.paid("bisect", body, upstream, *FLAGS)
    assert found["stages"] == [quote["stages"][0], quote["stages"][-1]]
    assert found["calls"] <= sum(stage["calls_range"][1] for stage in found["stages"])


def test_a_resumed_run_quotes_what_is_left(cli, upstream):
    upstream.model(lambda request: "bad" if {3, 17} <= rules_in(request) else "good")
    fresh = cli.paid("bisect", BODY, upstream, *FLAGS, "--dry-run")
    stopped = cli.paid("bisect", BODY, upstream, *FLAGS, "--max-calls", 12)
    quote = cli.paid("bisect", BODY, upstream, *FLAGS, "--resume", stopped["run"], "--dry-run")
    assert quote["expected_calls"] == fresh["expected_calls"] - 12
    found = cli.paid("bisect", BODY, upstream, *FLAGS, "--resume", stopped["run"])
    assert quote["calls_range"][0] <= found["calls"] <= quote["calls_range"][1]


def at_terminal(words, answers):
    """Run a command whose standard input is a terminal at which these answers are typed."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answers)
        command = [*CTXTAP, *map(str, words)]
        return subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_terminal_asks_again_before_it_passes_the_quote(cli, upstream, dumps, tmp_path):
    upstream.model(lambda request: "bad")
    path = tmp_path / "body.json"
    path.write_text(json.dumps(chat(numbered(60), "Help?")))
    words = ["bisect", path, *FLAGS, "--upstream", upstream.url]
    _, highest = cli.json(*words, "--dry-run")["calls_range"]

    declined = at_terminal([*words, "--dumps", dumps, "--json"], b"y\nn\n")
    found = json.loads(declined.stdout)
    assert (found["calls"], found["stopped"]["reason"]) == (highest, "budget")
    assert f"Spent so far: {highest} calls" in declined.stderr

    agreed = json.loads(at_terminal([*words, "--dumps", dumps, "--json"], b"y\ny\n").stdout)
    assert (agreed["outcome"], agreed["stopped"]) == ("no-cause", None)
    assert cli.json(*words, "--yes")["calls"] == agreed["calls"] > highest


def test_a_terminal_asks_before_a_dearer_stage(upstream, dumps, tmp_path):
    upstream.model(lambda request: "bad" if "Part 7." in text_of(request) else "good")
    documents = "".join(f"<doc>Part {number}.</doc>" for number in range(60))
    path = tmp_path / "body.json"
    path.write_text(json.dumps(chat(numbered(3), documents + "Help?")))
    words = ["bisect", path, *FLAGS, "--upstream", upstream.url, "--dumps", dumps, "--json"]
    declined = at_terminal(words, b"y\nn\n")
    assert "Next, documents" in declined.stderr
    assert json.loads(declined.stdout)["calls"] == 3


def test_a_terminal_asks_again_when_the_failure_turns_out_to_be_rare(upstream, dumps, tmp_path):
    calls = itertools.count(1)
    upstream.model(lambda request: "good" if next(calls) % 6 else "bad")
    path = tmp_path / "body.json"
    path.write_text(json.dumps(chat(numbered(20), "Help?")))
    words = ["bisect", path, "--expect", "good", "--upstream", upstream.url, "--dumps", dumps]
    declined = at_terminal([*words, "--json"], b"y\nn\n")
    found = json.loads(declined.stdout)
    assert "for a rare failure" in declined.stderr
    assert found["calls"] == 24
    assert found["stages"][0]["expected_calls"] > 400


def test_ctxtap_toml_gives_a_price(cli, upstream, tmp_path, monkeypatch):
    body = chat("Help.", "Q?", model="house-7b")
    assert cli.paid("replay", body, upstream, "--expect", "ok", "--dry-run")["cost"] is None
    settings = tmp_path / "prices.toml"
    settings.write_text('[prices]\n"house-*" = { input = 2, output = 10, cache_read = 0.5 }\n')
    monkeypatch.setenv("CTXTAP_CONFIG", str(settings))
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    usage["prompt_tokens_details"] = {"cached_tokens": 400}
    upstream.model(lambda request: {"choices": [{"message": {"content": "ok"}}], "usage": usage})
    found = cli.paid("replay", body, upstream, "--expect", "ok", "-n", 2, "--max-cost", 1)
    assert found["spent"]["cost"] == pytest.approx(2 * (600 * 2 + 400 * 0.5 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    "line",
    [
        "m = { input = 1 }",
        "m = 3",
        'm = { input = "1", output = 2 }',
        "m = { input = -1, output = 2 }",
        "m = { input = nan, output = 2 }",
        "m = { input = 1, output = 2, cached = 1 }",
        "gpt-4.1 = { input = 1, output = 2 }",
    ],
)
def test_a_bad_price_is_refused(tmp_path, monkeypatch, line):
    settings = tmp_path / "prices.toml"
    settings.write_text(f"[prices]\n{line}\n")
    monkeypatch.setenv("CTXTAP_CONFIG", str(settings))
    (tmp_path / "body.json").write_text(json.dumps(BODY))
    with pytest.raises(ctxtap.InputError, match=r"\[prices\] takes lines such as"):
        ctxtap.replay(tmp_path / "body.json", expect="ok", dry_run=True)
