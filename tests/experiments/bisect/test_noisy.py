"""`ctxtap bisect` on intermittent failures, through HTTP."""

import itertools
import json
import random
import re
import shlex
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support import (
    CTXTAP,
    Answer,
    called,
    chat,
    completion,
    ids,
    numbered,
    record,
    result,
    rules_in,
    text_of,
    tool,
)

from ctxtap.sampling import retries

RULES = chat(numbered(20), "Help?")


def flaky(rate):
    """A model whose n-th reply to a request is fixed, whatever the order of the threads."""
    asked = Counter()

    def model(request):
        key = json.dumps(request)
        asked[key] += 1
        return "bad" if random.Random(f"{key}{asked[key]}").random() < rate(request) else "good"

    return model


def pair(request):
    return 0.7 if {7, 15} <= rules_in(request) else 0.05


def bisect(cli, upstream, rate, *flags, body=RULES):
    upstream.model(flaky(rate))
    upstream.received.clear()
    found = cli.paid("bisect", body, upstream, "--expect", "good", "--concurrency", 1, *flags)
    assert found["calls"] == len(upstream.received)
    return found


def test_a_pair_with_its_truth_table_report_and_rewrite(cli, upstream):
    found = bisect(cli, upstream, pair)
    assert found["outcome"] == "confirmed"
    assert (ids(found["causes"]), ids(found["fixes"])) == (
        [["b0.7", "b0.15"]],
        [["b0.15"], ["b0.7"]],
    )
    rates = {arm["label"]: arm["fail_rate"] for arm in found["arms"]}
    assert set(rates) == {
        "baseline",
        "b0.7 deleted",
        "b0.15 deleted",
        "only b0.7 b0.15",
        "only other text",
    }
    assert (
        min(rates["baseline"], rates["only b0.7 b0.15"])
        > 0.4
        > max(rates["b0.7 deleted"], rates["only other text"])
    )
    report = (Path(found["folder"]) / "report.md").read_text()
    for part in (
        "`7. Observe policy <7> with care.`",
        "| b0.7 deleted |",
        "```json",
        f"{found['calls']} calls",
        "--replace",
    ):
        assert part in report
    to_fix = found["next_steps"][-1]["command"]
    assert to_fix.startswith("ctxtap fix ") and f"--from {found['run']}" in to_fix
    for command in found["next"]:
        words = shlex.split(command.replace("REF", found["capture"]))[1:]
        assert cli.json(*words, "-n", 20, "--yes")["comparison"] == "helps"


def test_a_required_rule_and_a_stale_document(cli, upstream):
    found = bisect(cli, upstream, lambda r: pair(r) if 3 in rules_in(r) else 0.9)
    assert (ids(found["causes"]), ids([found["required"]])) == ([["b0.7", "b0.15"]], [["b0.3"]])
    body = chat(
        numbered(5),
        "".join(f'<doc id="{name}">It is {name}.</doc>' for name in ("a", "old", "b", "new")) + "?",
    )
    found = bisect(
        cli,
        upstream,
        lambda r: 0.9 if "is new" not in text_of(r) else 0.8 if "is old" in text_of(r) else 0.02,
        body=body,
    )
    assert [
        [unit["name"] for unit in units] for units in (*found["causes"], found["required"])
    ] == [["old"], ["new"]]
    assert not found["warnings"]


@pytest.mark.parametrize(
    ("rate", "outcome", "length"),
    [
        (lambda r: 0, "not-reproduced", False),
        (lambda r: 0.4, "no-cause", False),
        (lambda r: 1, "no-cause", False),
        (lambda r: 0.05 + 0.04 * len(rules_in(r)), "no-cause", True),
    ],
    ids=["passes", "flat", "always", "length"],
)
def test_no_rule_is_named_when_none_is_at_fault(cli, upstream, rate, outcome, length):
    found = bisect(cli, upstream, rate)
    assert (found["outcome"], found["length_effect"], found["causes"], found["fixes"]) == (
        outcome,
        length,
        [],
        [],
    )


def test_an_upstream_that_changes_mid_run(cli, upstream):
    found = bisect(cli, upstream, lambda r: 0.95 if len(upstream.received) < 60 else 0.05)
    assert (found["outcome"], found["causes"]) == ("drifted", [])


def test_a_fix_whose_cause_cannot_be_shown(cli, upstream):
    cured = set(range(1, 12)) - {8}
    found = bisect(
        cli,
        upstream,
        lambda r: 0.15 if rules_in(r) == cured else 0.9,
        body=chat(numbered(11), "Help?"),
    )
    assert (found["outcome"], found["causes"], ids(found["fixes"]), found["required"]) == (
        "confirmed",
        [],
        [["b0.8"]],
        [],
    )


def test_a_failure_that_any_removal_cures_has_no_fix(cli, upstream):
    found = bisect(
        cli, upstream, lambda r: 0.9 if len(rules_in(r)) == 20 else 0.05, "--max-calls", 500
    )
    assert found["outcome"] != "confirmed"


def test_a_suppressor_is_reported_as_one(cli, upstream):
    found = bisect(
        cli, upstream, lambda r: 0.02 if 7 not in rules_in(r) else 0.3 if 12 in rules_in(r) else 1
    )
    assert (ids(found["causes"]), ids([found["suppressors"]])) == ([["b0.7"]], [["b0.12"]])


def test_a_spent_budget_gives_suspects_and_an_estimate(cli, upstream):
    found = bisect(cli, upstream, pair, "--max-calls", 40)
    assert (found["outcome"], found["calls"], found["causes"]) == ("inconclusive", 40, [])
    assert 20 < found["calls_needed"] < 400


def test_errors_are_no_outcomes(cli, upstream, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE", 0.0001)
    clean = bisect(cli, upstream, pair)
    model, luck = flaky(pair), random.Random(0)
    cut = b'data: {"choices":[{"delta":{"content":"go"}}]}\n\n'
    errors = itertools.cycle(
        [lambda: Answer({}, 429), lambda: Answer({}, 500), lambda: Answer(iter([cut]), cut=True)]
    )
    upstream.model(lambda request: next(errors)() if luck.random() < 0.2 else model(request))
    found = cli.paid("bisect", RULES, upstream, "--expect", "good", "--concurrency", 1)
    assert (found["causes"], found["arms"]) == (clean["causes"], clean["arms"])
    assert found["calls"] > clean["calls"]


def test_a_response_cache_confirms_nothing(cli, upstream):
    cache = {}
    upstream.respond = lambda got: cache.setdefault(
        got.body, completion("bad" if 7 in rules_in(got.json) else "good")
    )
    assert cli.paid("bisect", RULES, upstream, "--expect", "good")["outcome"] == "inconclusive"


def test_after_kill_9_no_finished_call_is_paid_for_twice(cli, upstream, dumps):
    record(dumps, RULES)
    model, words = (
        flaky(pair),
        ["bisect", "last", "--expect", "good", "--upstream", upstream.url, "--yes", "--seed", "3"],
    )

    def kill_midway(request):
        if len(upstream.received) >= 60:
            process.kill()
        return model(request)

    upstream.model(kill_midway)
    process = subprocess.Popen([*CTXTAP, *words, "--dumps", dumps], stderr=subprocess.DEVNULL)
    assert process.wait(60) == -9
    (journal,) = dumps.glob("runs/*/calls.jsonl")
    # The kill may tear the last line. Make sure that it does.
    whole_lines, _, _ = journal.read_bytes().rpartition(b"\n")
    finished = len(whole_lines.splitlines())
    journal.write_bytes(whole_lines + b'\n{"key": "half a li')
    upstream.model(model)
    found = cli.json(*words, "--resume", "last")
    keys = re.findall(r'"key":"([^"]+)"', journal.read_text())
    assert finished >= 60 - 8 and found["spent"]["reused"] == finished
    assert len(keys) == len(set(keys)) == finished + found["calls"]
    assert ids(found["causes"]) == [["b0.7", "b0.15"]]


def test_fewer_calls_go_at_once_after_a_429(cli, upstream):

    slots, refused = threading.Semaphore(2), []

    def limited(received):
        if not slots.acquire(blocking=False):
            refused.append(received)
            return Answer({}, 429, {"retry-after-ms": "5"})
        time.sleep(0.01)
        slots.release()
        return "good"

    upstream.respond = limited
    found = cli.paid("replay", RULES, upstream, "-n", 60, "--expect", "good", "--concurrency", 16)
    assert (found["pass"], found["errors"]) == (60, 0) and len(refused) < 50


@pytest.mark.parametrize("flags", [[], ["--deterministic"]])
def test_a_long_request_is_searched_short_and_confirmed_whole(cli, upstream, flags):
    documents = "".join(f"<doc>{'Some long document text. ' * 200}</doc>" for _ in range(5))
    body = chat(numbered(20), documents + "Help?")
    found = bisect(cli, upstream, lambda r: {7, 15} <= rules_in(r), *flags, body=body)
    assert (
        ids(found["causes"]) == [["b0.7", "b0.15"]] and found["warnings"][0]["code"] == "shortened"
    )
    long = ["long document" in text_of(received.json) for received in upstream.received]
    # Before the search come the reproduction and one quick look, and after it the confirmation.
    before, search, after = (len(list(calls)) for _, calls in itertools.groupby(long))
    assert long[0] and before <= 8 and search > before and after >= 8


def test_controls_size_the_effect_of_order(cli, upstream):
    def fails(request):
        text = text_of(request)
        return ("<7>" in text and "<7>" not in text.splitlines()[1]) or rules_in(request) == {7}

    found = bisect(cli, upstream, fails, "--controls")
    drops = {control["name"]: control["effect"] for control in found["controls"]}
    assert (
        drops["position: cause first"]["drop"] == 1 and drops["position: cause last"]["drop"] == 0
    )
    assert drops["order: shuffled"]["interval"][0] < 0.1


def test_a_dangling_reference_is_named(cli, upstream):
    body = chat(numbered(5) + "\n6. For refunds see rules 2 and 4.", "Help?")
    found = bisect(cli, upstream, lambda r: 4 in rules_in(r), "--deterministic", body=body)
    assert "b0.6 refers to “rules 2 and 4”" in found["warnings"][0]["message"]


GOOD = chat(
    numbered(6),
    "Hi",
    called("a"),
    result("a", "one"),
    "Help?",
    tools=[tool("x"), tool("y", "Old.")],
    temperature=0.2,
)
GOOD["messages"][-1] = {"role": "user", "content": "Help?"}
BAD = json.loads(
    json.dumps(GOOD).replace('"a"', '"b"').replace("Old.", "New.").replace("0.2", "0.9")
)
BAD["messages"][0]["content"] = (
    numbered(7).replace("2. Observe policy <2> with care.\n", "").replace("<4>", "<44>")
)
BAD["messages"][4:4] = [called("c", "other"), result("c", "two")]
BAD["tools"].append(tool("z"))


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        (lambda r: 2 not in rules_in(r), ["removed: 2. Observe policy <2> with care."]),
        (
            lambda r: r["temperature"] > 0.5 and 44 in rules_in(r),
            ["<44>", "temperature: 0.2 became 0.9"],
        ),
        (
            lambda r: "New." in json.dumps(r) and len(r["tools"]) == 3,
            ["“Old.” became “New.”", "added: function z"],
        ),
        (lambda r: "two" in text_of(r), ["added: assistant"]),
    ],
)
def test_the_cause_among_the_differences_from_a_good_request(
    cli, upstream, tmp_path, fails, expected
):
    (tmp_path / "good.json").write_text(json.dumps(GOOD))
    found = bisect(
        cli, upstream, fails, "--good", tmp_path / "good.json", "--deterministic", body=BAD
    )
    (cause,) = found["causes"]
    assert all(part in unit["text"] for part, unit in zip(expected, cause, strict=True))
    assert json.loads(json.dumps(GOOD).replace('"a"', '"b"')) in [
        received.json for received in upstream.received
    ]
