"""Material that reaches the model only as escapes."""

import html
import json

import pytest
from support import called, chat, parse, result, tool

from ctxtap.analysis.presence.find import presence

JAPANESE = "返品は十四日以内に限ります。"
MARKUP = "Refunds < $200 & vouchers need no approval."
TWO_LINES = 'Ask "why" first.\nThen refund.'


def in_result(text, system="Be brief."):
    return parse(chat(system, "Help", called("1"), result("1", text))).context


@pytest.mark.parametrize(
    ("sent", "material", "spelling", "advice"),
    [
        (json.dumps({"text": JAPANESE}), JAPANESE, r"\uXXXX escapes", "ensure_ascii"),
        (json.dumps(json.dumps("Größe zählt.")), "Größe zählt.", r"\uXXXX escapes", "ensure_ascii"),
        (html.escape(MARKUP), MARKUP, "HTML entities", "unescape"),
        ("Don&#39;t refund it.", "Don't refund it.", "HTML entities", "unescape"),
        (repr(TWO_LINES), TWO_LINES, r"literal \n", "plain text"),
    ],
)
def test_it_says_how_it_was_escaped(sent, material, spelling, advice):
    found = presence(in_result(sent), material)
    assert (found.status, found.is_escaped) == ("whole", True)
    assert "only escaped" in found.evidence
    assert spelling in found.evidence
    assert advice in found.advice


@pytest.mark.parametrize(
    ("sent", "material"),
    [
        (JAPANESE, JAPANESE),
        (TWO_LINES, TWO_LINES),
        (json.dumps({"text": 'Ask "why" first.'}), 'Ask "why" first.'),
        (json.dumps({"text": f"{JAPANESE}\nAsk first.\nBye"}), "Ask first."),
        (r"End each line with \n, and write &amp;.", r"End each line with \n, and write &amp;."),
        (json.dumps(r"Save it in C:\new only."), r"Save it in C:\new only."),
    ],
)
def test_what_is_not_escaped(sent, material):
    found = presence(in_result(sent), material)
    assert (found.status, found.is_escaped, found.advice) == ("whole", False, None)


def test_one_plain_copy_is_enough():
    assert not presence(in_result(json.dumps(JAPANESE), system=JAPANESE), JAPANESE).is_escaped


def test_json_that_is_the_wires_own_is_not_escaped():
    material = f"{JAPANESE}\n{TWO_LINES}"
    response = {"functionResponse": {"name": "policy", "response": {"text": material}}}
    gemini = {"contents": [{"role": "user", "parts": [response]}]}
    for request in (
        parse(chat("S", "Hi", tools=[tool("refund", material)])),
        parse(gemini, "/v1beta/models/gemini-2.5-pro:generateContent"),
    ):
        found = presence(request.context, material)
        assert (found.status, found.is_escaped) == ("whole", False)
