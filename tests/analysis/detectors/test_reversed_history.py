"""Turns in another order than they happened."""

import pytest
from broken_requests import found
from support import chat, record, user

CODE = "reversed-history"
TURNS = {
    "Q1": user("Do you sell tents?"),
    "A1": {"role": "assistant", "content": "We sell three kinds of tent."},
    "Q2": user("Which is lightest?"),
    "A2": {"role": "assistant", "content": "The Ridge is the lightest."},
    "Q3": user("What does it cost?"),
    "note": user("Remember to be brief."),
}


def request(order):
    messages = [{"role": "system", "content": "S"}, *(TURNS[name] for name in order.split())]
    return {"model": "m", "messages": messages}


def last_findings(dumps, *orders):
    """Store a conversation whose requests have these orders, and return the last's findings."""
    for number, order in enumerate(orders[:-1], 1):
        record(dumps, request(order), TURNS[f"A{number}"]["content"])
    return found(dumps, CODE, request(orders[-1]))


@pytest.mark.parametrize(
    ("orders", "blocks"),
    [
        (["Q1", "Q2 A1 Q1"], ["b2", "b3"]),
        (["Q1", "A1 Q1 Q2"], ["b1", "b2"]),
        (["Q1", "Q2 Q1 A1"], ["b1", "b3"]),
        (["Q1", "Q2 A1 Q1", "Q3 A2 Q2 A1 Q1"], ["b2", "b4"]),
        (["Q1", "Q1 A1 Q2", "Q2 A2 Q1 A1 Q3"], ["b2", "b4"]),
    ],
)
def test_earlier_captures_tell_the_order(dumps, orders, blocks):
    (finding,) = last_findings(dumps, *orders)
    assert finding.blocks == blocks


@pytest.mark.parametrize(
    "orders",
    [
        ["Q1", "Q1 A1 Q2", "Q1 A1 Q2 A2 Q3"],
        ["Q1", "Q1 A1 Q2", "A1 Q2 A2 Q3"],
        ["Q1 note", "Q1 A1 Q2 note"],
        ["Q1 note", "A1 Q2 note"],
        ["Q1", "A1 Q1"],
        ["Q1", "Q1 A1 Q1"],
        ["Q1", "Q1 A1"],
    ],
)
def test_trimming_reminders_and_asking_again_are_fine(dumps, orders):
    assert last_findings(dumps, *orders) == []


@pytest.mark.parametrize("in_one_message", [False, True])
@pytest.mark.parametrize(("minutes", "count"), [("3210", 1), ("2104", 1), ("0123", 0), ("0213", 0)])
def test_times_in_the_turns_tell_the_order(dumps, in_one_message, minutes, count):
    lines = [f"[2026-03-01 09:0{minute}] user: Hello." for minute in minutes]
    messages = [user("\n".join(lines))] if in_one_message else list(map(user, lines))
    assert len(found(dumps, CODE, {"model": "m", "messages": messages})) == count


@pytest.mark.parametrize(
    ("question", "answer", "count"),
    [
        ("2026-03-0{} 10:00 is that slot free?", "No.", 0),
        ("[2026-03-0{} 10:00] Hello.", "No.", 1),
        ("2026-03-0{} 10:00:07 Hello.", "No.", 1),
        ("2026-03-0{} 10:01 Hello.", "2026-03-0{} 10:00 No.", 1),
    ],
)
def test_a_time_that_a_person_proposes_is_no_stamp(dumps, question, answer, count):
    turns = [text.format(day) for day in "543" for text in (question, answer)]
    assert len(found(dumps, CODE, chat("S", *turns[:-1]))) == count
