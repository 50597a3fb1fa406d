"""The flags that all the commands that pay for replies share, on each of those commands."""

import threading
import time

import pytest
from support import stored_bytes, text_of

pytestmark = pytest.mark.parametrize(
    "command", ["replay", "diagnose", "ablate", "bisect", "fix", "regress"]
)
CHECK = ("--expect", "ok")


def test_the_judge_is_the_judge_model_and_votes_until_it_has_a_majority(
    experiment, upstream, command
):
    upstream.model(lambda request: "YES" if "Is it kind?" in text_of(request) else "ok")
    judge = ["--judge", "Is it kind?", "--judge-model", "referee", "--judge-repeats", 5]
    experiment(command, *judge, "--concurrency", 1, "--max-calls", 8)
    one_sample = ["test-model", "referee", "referee", "referee"]
    assert [received.json["model"] for received in upstream.received] == one_sample * 2


def test_a_call_that_outlasts_the_timeout_is_sent_again(experiment, upstream, command):
    retried = threading.Event()

    def stall_the_first_call(received):
        if received is upstream.received[0]:
            retried.wait(20)
        retried.set()
        return "ok"

    upstream.respond = stall_the_first_call
    flags = ["--timeout", 0.2, "--concurrency", 1, "--max-calls", 2]
    assert experiment(command, *CHECK, *flags)["spent"]["retries"] == 1


def test_the_model_the_key_and_the_headers_are_sent(experiment, upstream, monkeypatch, command):
    monkeypatch.setenv("GATEWAY_KEY", "a-made-up-key")
    flags = ["--model", "other", "--key-env", "GATEWAY_KEY", "--header", "X-Team: blue"]
    experiment(command, *CHECK, *flags, "--max-calls", 1)
    (received,) = upstream.received
    assert received.json["model"] == "other"
    assert received.headers["authorization"] == "Bearer a-made-up-key"
    assert received.headers["x-team"] == "blue"


def test_a_concurrency_of_one_sends_one_call_at_a_time(experiment, upstream, command):
    busy = threading.Lock()
    overlaps = []

    def answer_slowly(received):
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.01)
        return "ok"

    upstream.respond = answer_slowly
    experiment(command, *CHECK, "--concurrency", 1, "--max-calls", 4)
    assert overlaps == [False] * 4


def test_max_cost_stops_the_run_before_it_is_passed(experiment, upstream, command):
    found = experiment(command, *CHECK, "--max-cost", 1e-9, model="gpt-4o")
    assert found["stopped"]["reason"] == "budget"
    assert not upstream.received


def test_a_dry_run_sends_and_stores_nothing(experiment, upstream, dumps, command):
    assert experiment(command, *CHECK, "--dry-run")["expected_calls"] > 0
    assert not upstream.received
    assert not (dumps / "runs").exists()


def test_a_resumed_run_keeps_its_seed_and_its_replies(experiment, upstream, command):
    flags = [*CHECK, "--concurrency", 1, "--max-calls", 1]
    first = experiment(command, *flags, "--seed", 41)
    second = experiment(command, *flags, "--resume", first["run"])
    assert (second["run"], second["seed"], second["spent"]["reused"]) == (first["run"], 41, 1)


def test_a_pinned_seed_is_varied_unless_the_run_is_deterministic(experiment, upstream, command):
    experiment(command, *CHECK, "--max-calls", 1, "--deterministic", seed=7)
    experiment(command, *CHECK, "--max-calls", 1, "--seed", 1, seed=7)
    assert [received.json["seed"] == 7 for received in upstream.received] == [True, False]


def test_side_effects_must_be_allowed(experiment, upstream, command):
    search = {"web_search_options": {}}
    assert "--allow-side-effects" in experiment(command, *CHECK, code=2, **search)
    assert not upstream.received
    experiment(command, *CHECK, "--allow-side-effects", "--max-calls", 1, **search)
    assert len(upstream.received) == 1


def test_redact_keeps_a_match_out_of_the_run(experiment, upstream, dumps, command):
    upstream.respond = lambda received: "Ask ann@example.test"
    experiment(command, *CHECK, "--redact", r"\w+@[\w.]+", "--max-calls", 2)
    assert b"Ask [redacted]" in stored_bytes(dumps)
    assert b"ann@" not in stored_bytes(dumps)
