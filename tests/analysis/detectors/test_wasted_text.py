"""Passages that are repeated, and files that are sent as text."""

import base64
import json
import random

import pytest
from broken_requests import GEMINI, found, gemini_turn, in_file, in_prompt, in_result, in_turn
from calls import ANTHROPIC, claude, tool_round
from support import chat, record, user

PROMPT = "You serve a tent shop. Check the stock before you promise a date. Keep answers short."
LONG = " ".join(f"Rule {word} says to weigh each {word} parcel twice." for word in "abcdefghijkl")
NOISE = random.Random(1).randbytes(3000)
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + NOISE[:1492]).decode()


@pytest.mark.parametrize("joint", ["", " ", "\n", "\n\n---\n\n"])
@pytest.mark.parametrize("place", [in_prompt, in_turn])
def test_copies_are_counted_however_they_are_joined(dumps, place, joint):
    (finding,) = found(dumps, "repeated-text", place(joint.join([PROMPT] * 3)))
    assert f"the same {len(PROMPT)} characters 3 times: “You serve a tent shop." in finding.message


@pytest.mark.parametrize("place", [in_prompt, in_result])
def test_a_long_passage_counts_with_other_text_between(dumps, place):
    other = " ".join(f"Depot {number} opens at dawn." for number in range(90))
    (finding,) = found(dumps, "repeated-text", place(f"Intro.\n{LONG}\n{other}\n{LONG}"))
    assert "2 times: “Rule a says" in finding.message


def test_a_copy_more_each_turn_is_said(dumps):
    record(dumps, chat(PROMPT * 2, "One?"), "The first answer.")
    body = chat(PROMPT * 3, "One?", "The first answer.", "Two?")
    (finding,) = found(dumps, "repeated-text", body)
    assert finding.message.endswith("The request before had 2.")


@pytest.mark.parametrize(
    "body",
    [
        in_prompt(f"{PROMPT}\n{LONG}\nRemember: Check the stock before you promise a date."),
        in_prompt(
            LONG + "".join(f"\nThe shop runs on the tills of version 3.{n}" for n in range(9))
        ),
        in_prompt("=" * 900 + "\n" + "na " * 900),
        in_result(json.dumps([{"id": n, "note": PROMPT} for n in range(30)])),
        in_result("Opening hours\n" + "The depot did not answer, so trying it again soon.\n" * 4),
        in_file(f"{LONG}\n{LONG}"),
        chat("S", "Hi", LONG + LONG, "Thanks."),
    ],
)
def test_repeats_that_are_fine(dumps, body):
    assert found(dumps, "repeated-text", body) == []


@pytest.mark.parametrize("place", [in_turn, in_result, in_file])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (PNG, "a PNG image as 2,000 characters"),
        (f"See ![shot](data:image/png;base64,{PNG})", "a PNG image as 2,000 characters"),
        (json.dumps({"shot": PNG}).replace("/", "\\/"), "a PNG image"),
        (base64.encodebytes(b"%PDF-1.7" + NOISE).decode(), "a PDF file"),
        (json.dumps(base64.encodebytes(b"\xff\xd8\xff" + NOISE).decode()), "a JPEG image"),
        (f"File: {base64.urlsafe_b64encode(NOISE).decode()}", "base64 data as 4,000 characters"),
        (f"data:audio/ogg;base64,{base64.b64encode(NOISE).decode()}", "a file of type audio/ogg"),
        (json.dumps({"type": "Buffer", "data": list(NOISE)}), "a file's bytes"),
    ],
)
def test_a_file_as_text(dumps, place, text, said):
    (finding,) = found(dumps, "base64-as-text", place(text), mask=False)
    assert f"has {said}" in finding.message


def test_a_file_in_a_field_of_a_result(dumps):
    call = {"functionCall": {"name": "shot", "args": {}}}
    answer = {"functionResponse": {"name": "shot", "response": {"image": PNG}}}
    turns = [gemini_turn("user", "Go."), gemini_turn("model", call), gemini_turn("user", answer)]
    url = GEMINI.format("gemini-2.5-pro")
    (finding,) = found(dumps, "base64-as-text", {"contents": turns}, url=url)
    assert finding.message.startswith("b2 (tool_result shot) has a PNG image as 2,000 characters")


@pytest.mark.parametrize(
    "body",
    [
        chat(
            "S", user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}])
        ),
        in_result("ACGT" * 2000),
        in_result("\n".join(f"src/shop/orders/handlers/RefundHandler{n}" for n in range(200))),
        in_result(json.dumps({"next_page_token": base64.b64encode(NOISE).decode()})),
        in_file(f"{LONG * 4}\n.icon {{ background: url(data:image/png;base64,{PNG[:400]}) }}"),
    ],
)
def test_long_runs_that_are_fine(dumps, body):
    assert found(dumps, "base64-as-text", body, mask=False) == []


def test_an_image_in_a_result_is_no_text(dumps):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    body = claude(user("Go."), *tool_round("1", [image]))
    assert found(dumps, "base64-as-text", body, url=ANTHROPIC) == []
