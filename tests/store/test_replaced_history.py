"""Linking a conversation through a summary or a placeholder, and keeping look-alikes apart."""

import json
import time

import pytest
from support import called, chat, completion, record, result, user

RULE = "Give every weight in stone."
SUMMARY = "Der Kunde will die Kisten aus dem Nordschuppen gezählt haben. Zwei fehlen noch."
CANNED = "I am sorry, but I cannot help with that. Please write to our support team."
HOUR = 3600 * 10**9


def said(text):
    return {"role": "assistant", "content": text}


def talk(dumps, name, last_reply, prompt="S", at=None):
    """Record two turns, and return their captures."""
    first = record(dumps, chat(prompt, f"I am {name}. {RULE}"), f"Hello, {name}.", at=at)
    request = chat(prompt, f"I am {name}. {RULE}", f"Hello, {name}.", "Go on.")
    return [first, record(dumps, request, last_reply, at=at and at + 1)]


def conversation_of(cli, capture):
    return next(row["conversation"] for row in cli.json("ls") if row["id"] == capture.id)


@pytest.mark.parametrize(
    "request_after",
    [
        chat("S", f"Bisher: {SUMMARY}"),
        chat("S", f"<memory>{SUMMARY}</memory> Mach weiter. Frag nicht nach."),
        chat("S", json.dumps({"notes": SUMMARY, "next": "Go"}, ensure_ascii=False)),
        chat("S", SUMMARY, "Verstanden.", "Weiter."),
        chat("S", {"role": "system", "content": SUMMARY}, user("Weiter.")),
        chat("S", "[...]", SUMMARY, "Weiter."),
        chat("S", said(SUMMARY), user("Weiter.")),
    ],
)
def test_a_reply_that_is_quoted_or_kept_links_in_any_wording(cli, dumps, request_after):
    first, _ = talk(dumps, "Ann", SUMMARY)
    talk(dumps, "Bob", "Bob has nothing more to ask about the crates in the south shed today.")
    assert conversation_of(cli, record(dumps, request_after, "Gut.")) == first.id


def test_a_summariser_with_its_own_prompt_that_is_given_the_transcript(cli, dumps):
    reply = "There are eleven crates in the north shed, and two of them are open."
    first, _ = talk(dumps, "Ann", reply)
    talk(dumps, "Bob", CANNED)
    call = record(dumps, chat("Be short.", f"Human: Go on.\nAI: {reply}\n\nNotes:"), SUMMARY)
    after = record(dumps, chat("S", f"Bisher: {SUMMARY}"), "Gut.")
    assert [conversation_of(cli, each) for each in (call, after)] == [call.id, first.id]


def test_a_placeholder_before_a_kept_call_is_linked_and_shown(cli, dumps):
    talk(dumps, "Ann", completion(called("c1")))
    talk(dumps, "Bob", completion(called("c2")))
    record(dumps, chat("S", "(gone)", called("c1"), result("c1", "12 kg")), "12 kg")
    assert "In its place is b1: “(gone)”" in " ".join(
        cli("diagnose", "last", "--material", RULE).stdout.split()
    )
    dropped = cli.json("show", "last")["warnings"][0]
    assert dropped["message"].endswith("In their place is b1: “(gone)”")


def test_a_kept_call_that_has_no_id(cli, dumps):
    url = "http://localhost/v1beta/models/gemini-2.5-pro:generateContent"
    task = {"role": "user", "parts": [{"text": RULE}]}
    answer = {"role": "user", "parts": [{"functionResponse": {"name": "page", "response": {}}}]}
    calls = [
        {"role": "model", "parts": [{"functionCall": {"name": "page", "args": {"number": n}}}]}
        for n in range(3)
    ]
    placeholder = {"role": "user", "parts": [{"text": "(gone)"}]}
    histories = [[task], [task, calls[0], answer], [placeholder, calls[1], answer]]
    for contents, call in zip(histories, calls, strict=True):
        record(dumps, {"contents": contents}, {"candidates": [{"content": call}]}, url)
    assert len({row["conversation"] for row in cli.json("ls")}) == 1


@pytest.mark.parametrize("users", [["Ann"], ["Ann", "Bob"]])
def test_a_providers_compaction_item_continues_the_apps_only_conversation(cli, dumps, users):
    firsts = [talk(dumps, name, "Fine.")[0] for name in users]
    items = [{"type": "compaction", "encrypted_content": "abc"}, user("Go")]
    request = {"model": "m", "instructions": "S", "input": items}
    after = record(dumps, request, url="http://localhost/v1/responses")
    assert conversation_of(cli, after) == (firsts[0].id if len(users) == 1 else after.id)


@pytest.mark.parametrize("users", [["Ann"], ["Ann", "Bob"]])
def test_a_summary_that_quotes_nothing_continues_the_apps_only_conversation(cli, dumps, users):
    firsts = [talk(dumps, name, "Fine.")[0] for name in users]
    after = record(dumps, chat("S", "Summary of the conversation so far: a late parcel."), "Hm.")
    assert conversation_of(cli, after) == (firsts[0].id if len(users) == 1 else after.id)


def test_trace_and_cache_follow_a_summary_that_does_not_say_it_is_one(cli, dumps, tmp_path):
    (path := tmp_path / "RULES.md").write_text(RULE)
    talk(dumps, "Ann", SUMMARY)
    after = record(dumps, chat("S", f"Bisher: {SUMMARY}"), "Gut.")
    [finding] = cli.json("trace", path)["findings"]
    assert finding["message"].startswith("Lost in the summary at request 3")
    assert [each["capture"] for each in cli.json("cache")["breaks"]] == [after.id]


def test_a_window_that_slides_has_nothing_in_place_of_what_it_dropped(cli, dumps):
    talk(dumps, "Ann", "Fine.")
    record(dumps, chat("S", "Go on.", "Fine.", "More."), "No.")
    assert "place" not in cli("diagnose", "last", "--material", RULE).stdout


@pytest.mark.parametrize(
    "stranger",
    [
        chat("S", "The earlier messages were removed."),
        chat("Grade this answer.", SUMMARY),
        chat("Grade this answer.", f"The conversation so far: {SUMMARY}"),
    ],
)
def test_a_shared_prompt_or_a_quotation_alone_links_nothing(cli, dumps, stranger):
    talk(dumps, "Ann", SUMMARY)
    capture = record(dumps, stranger, "Hm.")
    assert conversation_of(cli, capture) == capture.id


@pytest.mark.parametrize(
    ("reply", "kept"),
    [(CANNED, [CANNED, "Why?"]), (completion(called("c0")), [called("c0"), result("c0", "x")])],
)
def test_a_remnant_that_fits_two_users_links_neither(cli, dumps, reply, kept):
    talk(dumps, "Ann", reply)
    talk(dumps, "Bob", reply)
    capture = record(dumps, chat("S", "(gone)", *kept), "Hm.")
    assert conversation_of(cli, capture) == capture.id


def test_a_conversation_that_is_old_or_has_gone_on_is_not_continued(cli, dumps):
    talk(dumps, "Ann", CANNED, at=time.time_ns() - 2 * HOUR)
    talk(dumps, "Bob", CANNED)
    record(dumps, chat("S", "Go on.", CANNED, "Pity."), "Yes.")
    capture = record(dumps, chat("S", f"I was told: {CANNED}"), "Hm.")
    assert conversation_of(cli, capture) == capture.id


def test_a_reply_that_the_prompt_dictates_links_nothing(cli, dumps):
    prompt = f"If in doubt, say: {CANNED}"
    talk(dumps, "Ann", CANNED, prompt)
    capture = record(dumps, chat(prompt, "Hi"), "Hello")
    assert conversation_of(cli, capture) == capture.id


def test_few_shot_and_one_shot_requests_stay_apart(cli, dumps):
    labels = [f"The sentiment of this review is clearly {word}." * 2 for word in ("good", "bad")]
    for number in range(6):
        example, answer = labels[number % 2], labels[number // 3]
        record(dumps, chat("S", f"Example {number}", example, f"Review {number}"), answer)
        record(dumps, chat("S", "Example", labels[0], f"Review {number}"), labels[0])
        record(dumps, chat("S", f"Check {number}: {answer}"), answer)
    rows = cli.json("ls")
    assert [row["conversation"] for row in rows] == [row["id"] for row in rows]


def test_many_users_who_are_compacted_at_once_each_keep_their_own(cli, dumps):
    summaries = [f"User {number} has asked about the crates. {SUMMARY}" for number in range(8)]
    summaries = [f"{summary} Their order is {number}." for number, summary in enumerate(summaries)]
    firsts = [talk(dumps, f"User {n}", summary)[0] for n, summary in enumerate(summaries)]
    afters = [record(dumps, chat("S", f"Notes: {summary}"), "OK") for summary in summaries]
    assert [conversation_of(cli, after) for after in afters] == [first.id for first in firsts]


@pytest.mark.parametrize(("name", "lost_at"), [("compaction", 4), ("placeholder", 5)])
def test_the_public_reports(cli, dumps, shared, name, lost_at):
    case = json.loads((shared / f"faults/requests/{name}.json").read_text())
    captures = [
        record(dumps, each["body"], each["response"], f"http://localhost{each['path']}")
        for each in case["requests"]
    ]
    material = next(line for line in case["commands"] if "--material" in line).split("'")[1]
    answer = " ".join(cli("diagnose", "last", "--material", material).stdout.split())
    assert f"lost at request {captures[lost_at - 1].id}. In its place is" in answer
