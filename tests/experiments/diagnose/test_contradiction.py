"""Replays test the related text, and a verdict's advice is an edit that was tested."""

import random
import shlex

import pytest
from support import called, chat, completion, result, text_of

HOLIDAY = "Staff get 28 days of paid holiday."
STALE = "Everyone has 20 vacation days."
OTHERS = [
    "Sick days need a note.",
    "The office closes on public holidays.",
    "Lunch is served at noon.",
    "Bikes go in the basement.",
    "Visitors sign in at the desk.",
    "Printers are on each floor.",
    "Badges open the side door.",
    "Meeting rooms have screens.",
]
QUESTION = "How much leave do I have?"


def handbook(*lines):
    rules = "\n".join(f"- {line}" for line in [*OTHERS[:4], *lines, *OTHERS[4:]])
    return chat(f"You are an HR assistant.\n{rules}", QUESTION)


def diagnose(cli, upstream, body, *flags):
    return cli.paid("diagnose", body, upstream, "--material", HOLIDAY, "--expect", "28", *flags)


def fails_when(upstream, is_faulty, rate=1.0):
    chance = random.Random(1)
    upstream.model(
        lambda r: "No idea" if is_faulty(text_of(r)) and chance.random() < rate else "28"
    )


def bodies_of(upstream):
    return {received.body for received in upstream.received}


def assert_the_printed_replay_sends_what_was_tested(cli, upstream, found):
    tested = bodies_of(upstream)
    assert found["next_steps"][-1]["command"].startswith("ctxtap fix ")
    words = shlex.split(found["next"][-1])
    assert words[:2] == ["ctxtap", "replay"]
    assert cli.json(*words[1:], "--yes", "-n", 12)["comparison"] == "helps"
    assert bodies_of(upstream) == tested


@pytest.mark.parametrize(("flags", "rate"), [(["--deterministic"], 1), (["--concurrency", 1], 0.9)])
def test_a_related_sentence_is_confirmed_as_the_rival(cli, upstream, flags, rate):
    fails_when(upstream, lambda text: STALE in text, rate)
    found = diagnose(cli, upstream, handbook(HOLIDAY, STALE), *flags)
    assert (found["verdict"], found["certainty"]) == ("contradicted", "confirmed")
    assert [(r["text"], r["strength"]) for r in found["rivals"]] == [(f"- {STALE}", "confirmed")]
    assert found["edit"] == ["--drop", "b0.6"]
    assert any(arm["label"].startswith("control") for arm in found["arms"])
    assert_the_printed_replay_sends_what_was_tested(cli, upstream, found)


def test_a_colliding_rule_is_named_before_position(cli, upstream):
    fails_when(upstream, lambda text: text.find(STALE) > text.find(HOLIDAY))
    found = diagnose(cli, upstream, handbook(HOLIDAY, STALE), "--deterministic")
    assert found["verdict"] == "contradicted"


def test_two_texts_that_each_suffice_are_both_named(cli, upstream):
    fails_when(upstream, lambda text: STALE in text or "Sick days" in text)
    found = diagnose(cli, upstream, handbook(HOLIDAY, STALE), "--deterministic")
    assert (found["verdict"], set(found["edit"])) == ("contradicted", {"--drop", "b0.1", "b0.6"})


def test_each_copy_of_a_rival_goes(cli, upstream):
    fails_when(upstream, lambda text: STALE in text)
    found = diagnose(cli, upstream, handbook(STALE, HOLIDAY, STALE), "--deterministic")
    assert (found["verdict"], found["edit"]) == (
        "contradicted",
        ["--drop", "b0.5", "--drop", "b0.7"],
    )


@pytest.mark.parametrize("flags", [["--deterministic"], ["--concurrency", 1]])
@pytest.mark.parametrize("rival", [STALE, "Staff get 20 days of paid holiday."])
def test_a_reply_that_any_deletion_tips_convicts_nothing(cli, upstream, flags, rival):
    body = handbook(HOLIDAY, rival)
    fails_when(upstream, lambda text: len(text) >= len(text_of(body)))
    found = diagnose(cli, upstream, body, *flags)
    assert (found["verdict"], found["edit"]) == ("inconclusive", [])
    assert "near tie" in found["summary"]


def test_a_rival_that_only_filler_would_cure_is_not_confirmed(cli, upstream):
    rival = "Staff get 20 days of paid holiday."
    fails_when(upstream, lambda text: "left blank" not in text)
    found = diagnose(cli, upstream, handbook(HOLIDAY, rival), "--deterministic")
    assert found["verdict"] == "prompt-or-model"


def test_the_question_is_never_deleted(cli, upstream):
    body = chat(HOLIDAY, "I am staff. How many days of paid holiday do I get?")
    fails_when(upstream, lambda text: True)
    diagnose(cli, upstream, body, "--deterministic")
    assert all("How many days" in text_of(received.json) for received in upstream.received)


def test_a_sentence_inside_json_is_deleted_by_its_words(cli, upstream):
    padding = "The handbook was printed last spring. " * 12
    page = f'{{"page": "{padding}Vacation days = 20 for everyone. Ask at the desk."}}'
    body = chat(HOLIDAY, QUESTION, called("1"), result("1", page))
    fails_when(upstream, lambda text: "= 20" in text)
    found = diagnose(cli, upstream, body, "--deterministic")
    assert found["edit"] == ["--replace", "Vacation days \\= 20 for everyone.="]
    assert_the_printed_replay_sends_what_was_tested(cli, upstream, found)


NOTES = [f"Aisle {n} was swept and its lights were checked." for n in range(60)]
BURIED = chat(
    "Answer from the notes.", "\n".join([*NOTES[:30], HOLIDAY, *NOTES[30:], "", QUESTION])
)
IN_HISTORY = chat("Help.", f"Hello. {HOLIDAY}", "A pirate's life.", "More?", "Arr.", QUESTION)


@pytest.mark.parametrize(
    ("verdict", "body", "is_faulty"),
    [
        ("position", BURIED, lambda text: len(text) - text.find(HOLIDAY) > 200),
        ("drowned", BURIED, lambda text: len(text) > 1500),
        ("interference", IN_HISTORY, lambda text: "pirate" in text),
        ("interference", BURIED, lambda text: "Aisle" in text),
    ],
)
def test_each_verdict_prints_the_replay_of_its_edit(cli, upstream, verdict, body, is_faulty):
    fails_when(upstream, is_faulty)
    found = diagnose(cli, upstream, body, "--deterministic")
    assert found["verdict"] == verdict
    assert_the_printed_replay_sends_what_was_tested(cli, upstream, found)


def test_a_rival_in_a_parameters_description_is_tested(cli, upstream):
    schema = {"type": "object", "properties": {"days": {"type": "string", "description": STALE}}}
    tool = {"name": "leave", "description": "Books time off.", "parameters": schema}
    body = chat(HOLIDAY, QUESTION, tools=[{"type": "function", "function": tool}])
    upstream.model(lambda request: "No idea" if STALE in str(request) else "28")
    found = diagnose(cli, upstream, body, "--deterministic")
    assert found["verdict"] == "contradicted"
    words = ["--expect", "28", "--drop", found["related"][0]["id"]]
    assert cli.paid("replay", body, upstream, *words)["comparison"] == "helps"


def test_deleting_the_task_is_no_cure_for_a_reject(cli, upstream):
    body = chat("Quote prices in euros.", "Hello there. Tell me the price of the vase.")
    upstream.model(lambda request: "$20" if "vase" in text_of(request) else "Hello!")
    words = ["--material", "Quote prices in euros.", "--reject", "$", "--deterministic"]
    found = cli.paid("diagnose", body, upstream, *words)
    assert found["verdict"] == "prompt-or-model"
    assert "was not tested: b1.1" in found["questions"][1]["evidence"]


@pytest.mark.parametrize(
    ("code", "settings", "ending"),
    [
        ("reply-truncated", {"max_tokens": 4}, "length"),
        ("stop-sequence", {"stop": [" 28 whole"]}, "stop"),
    ],
)
def test_a_reply_that_is_stopped_early_clears_no_model(cli, upstream, code, settings, ending):
    def stopped(request):
        reply = completion("You get a total of")
        reply["choices"][0]["finish_reason"] = ending
        return reply

    upstream.model(stopped)
    found = diagnose(cli, upstream, chat(HOLIDAY, QUESTION, **settings), "--deterministic")
    assert (found["verdict"], [one["code"] for one in found["findings"]]) == (
        "inconclusive",
        [code],
    )
    is_warned = "usually-cut" in [warning["code"] for warning in found["warnings"]]
    assert is_warned == (ending == "length")
