"""`ctxtap diagnose` with replays, against simulated models that each have one planted fault."""

import json
import random
import re
import shlex
from pathlib import Path

import pytest
from support import (
    MESSAGES,
    called,
    chat,
    completion,
    numbered,
    record,
    result,
    rules_in,
    text_of,
    user,
)

FACT = "The gate code is 7351."
NOTES = [f"Aisle {n} was swept and its lights were checked." for n in range(150)]
BURIED = chat(
    "Answer from the notes.",
    "\n".join([*NOTES[:70], FACT, *NOTES[70:]]) + "\n\nWhat opens the gate?",
)


def depth_from_end(text):
    return len(text) - text.rindex(FACT)


FAULTS = {
    "position": lambda text: depth_from_end(text) > 300 and len(text) > 400,
    "drowned": lambda text: len(text) > 3000,
    "prompt-or-model": lambda text: True,
    "not-reproduced": lambda text: False,
}


@pytest.mark.parametrize("verdict", FAULTS)
@pytest.mark.parametrize("noisy", [False, True])
def test_each_planted_fault_gets_its_verdict(cli, upstream, verdict, noisy):
    chance = random.Random(1)

    def model(request):
        text = text_of(request)
        faulty = FACT not in text or FAULTS[verdict](text)
        return "No idea" if faulty and (not noisy or chance.random() < 0.9) else "7351"

    upstream.model(model)
    flags = ["--concurrency", 1] if noisy else ["--deterministic"]
    found = cli.paid("diagnose", BURIED, upstream, "--material", FACT, "--expect", "7351", *flags)
    assert found["verdict"] == verdict
    assert [q["name"] for q in found["questions"]] == [
        "present",
        "contradicted",
        "position",
        "drowned",
        "isolated",
    ]
    assert found["calls"] == len(upstream.received)
    if verdict == "prompt-or-model":
        minimal = json.loads(Path(found["minimal_request"]).read_text())
        assert minimal == chat("Answer from the notes.", f"{FACT}\n\nWhat opens the gate?")


def diagnose(cli, upstream, body, material, *check):
    return cli.paid("diagnose", body, upstream, "--material", material, *check, "--deterministic")


def test_a_rival_is_blamed_only_if_removing_it_helps(cli, upstream):
    body = chat("Be brief.", "The gate code is 1200.", "Noted.", f"{FACT}\n\nWhat opens the gate?")
    upstream.model(lambda request: re.search(r"\d{4}", text_of(request))[0])
    found = diagnose(cli, upstream, body, FACT, "--expect", "7351")
    assert (found["verdict"], found["certainty"]) == ("contradicted", "confirmed")
    upstream.model(lambda request: "No idea")
    assert diagnose(cli, upstream, body, FACT, "--expect", "7351")["verdict"] == "prompt-or-model"


def test_a_failure_that_any_edit_cures_gets_no_verdict(cli, upstream):
    upstream.model(lambda request: "No idea" if request == BURIED else "7351")
    found = diagnose(cli, upstream, BURIED, FACT, "--expect", "7351")
    assert found["verdict"] == "inconclusive" and "near tie" in found["summary"]


@pytest.mark.parametrize("culprits", [{9}, {8}, {9, 22}])
def test_a_cut_that_happens_to_remove_a_culprit_is_not_dilution(cli, upstream, culprits):
    upstream.model(lambda request: "bad" if culprits <= rules_in(request) else "good")
    found = diagnose(
        cli,
        upstream,
        chat(numbered(34), "Help?"),
        "Observe policy <3> with care.",
        "--expect",
        "good",
    )
    assert found["verdict"] == "interference"
    assert found["next"][0].startswith("ctxtap bisect")


def test_a_model_that_copies_its_own_past(cli, upstream):
    rule = 'Start every reply with "Ahoy!".'
    turns = [
        text
        for n in range(8)
        for text in (f"What about city {n}?", "It has a fine old harbour and a castle.")
    ]
    upstream.model(
        lambda request: (
            "Go" if any(m["role"] == "assistant" for m in request["messages"]) else "Ahoy!"
        )
    )
    found = diagnose(
        cli,
        upstream,
        chat(f"You are a guide. {rule}", *turns, "And Porto?"),
        rule,
        "--expect",
        "Ahoy",
    )
    assert (found["verdict"], len(found["suspects"])) == ("interference", 8)
    assert "accumulated" in found["fresh"]


def test_a_server_that_drops_a_role(cli, upstream):
    def model(request):
        text = text_of({"messages": [m for m in request["messages"] if m["role"] != "tool"]})
        return completion("7351" if FACT in text else "No idea", prompt_tokens=len(text.split()))

    upstream.model(model)
    body = chat("Be brief.", "What opens the gate?", called("1"), result("1", FACT))
    found = diagnose(cli, upstream, body, FACT, "--expect", "7351")
    assert (found["verdict"], found["presence"]) == ("absent", "server-cut")
    upstream.model(
        lambda request: completion("No idea", prompt_tokens=99)
    )  # a count that never moves
    assert diagnose(cli, upstream, body, FACT, "--expect", "7351")["verdict"] == "prompt-or-model"


def test_absent_material_costs_nothing(cli, upstream):
    found = diagnose(cli, upstream, BURIED, "Deliveries come on Fridays.", "--expect", "Friday")
    assert (found["verdict"], found["calls"], upstream.received) == ("absent", 0, [])


def test_bound_thinking_leaves_every_arm(cli, upstream, dumps):
    thought = {"type": "thinking", "thinking": "hm", "signature": "s"}
    turns = [
        user(FACT),
        {"role": "assistant", "content": [thought, {"type": "text", "text": "Noted."}]},
        user("Code?"),
    ]
    record(
        dumps,
        {"model": "claude-opus-5-5", "max_tokens": 9, "messages": turns},
        url="https://api.anthropic.com" + MESSAGES,
    )
    upstream.respond = lambda received: {
        "type": "message",
        "content": [{"type": "text", "text": "No idea"}],
    }
    flags = ["--expect", "7351", "--deterministic", "--upstream", upstream.url, "--yes"]
    found = cli.json("diagnose", "last", "--material", FACT, *flags)
    assert (found["verdict"], found["warnings"][0]["code"]) == (
        "prompt-or-model",
        "thinking-removed",
    )
    assert {
        (r.path, r.headers["anthropic-version"], b"signature" in r.body) for r in upstream.received
    } == {(MESSAGES, "2023-06-01", False)}


def test_a_culprit_in_the_output_format_is_not_blamed_on_the_model(cli, upstream):
    rules = f"Answer in French.\n## Response format\nUse a grid.\n## Rules\n{numbered(9)}"
    body = chat(rules, "Hello?")
    upstream.model(lambda request: "Hello" if "grid" in text_of(request) else "Bonjour")
    found = diagnose(cli, upstream, body, "Answer in French.", "--expect", "Bonjour")
    assert found["verdict"] == "interference" and "--include b0.3" in found["next"][0]
    searched = cli.paid("bisect", body, upstream, "--expect", "Bonjour", "--deterministic")
    assert searched["outcome"] == "no-cause"
    again = cli.json(*shlex.split(searched["next"][0])[1:], "--yes")
    assert again["causes"][0][0]["text"] == "Use a grid."


@pytest.mark.parametrize("check", [("--expect", "7351"), ("--expect-regex", r"\b7351\b")])
def test_earlier_answers_to_other_questions_are_no_suspects(cli, upstream, check):
    fact = "The gate code is 7351."
    body = chat("You are a guide.", "What about Faro?", "It has a harbour.", f"{fact}\n\nThe code?")
    upstream.model(lambda request: "No idea" if "harbour" in text_of(request) else "7351")
    found = diagnose(cli, upstream, body, fact, *check)
    assert (found["verdict"], found["suspects"]) == ("interference", [])
