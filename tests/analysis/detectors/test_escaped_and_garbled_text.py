"""Prose that arrives escaped, or in the wrong encoding."""

import html
import json
import subprocess
import sys
from urllib.parse import quote

import pytest
from broken_requests import found, in_file, in_prompt, in_result, in_turn

RUSSIAN = "Возврат возможен в течение двух недель."
GERMAN = "Rückgaben sind für vierzehn Tage möglich."
LINES = "Returns take 14 days.\nWe pay the post.\n\n- Keep the box.\n- Keep the receipt."


@pytest.mark.parametrize("place", [in_prompt, in_turn, in_result])
@pytest.mark.parametrize(
    ("text", "how"),
    [
        (json.dumps({"text": RUSSIAN}), "character codes"),
        (json.dumps(GERMAN), "character codes"),
        (str(RUSSIAN.encode()), "character codes"),
        (html.escape("""Say "no" to Tom & Ann's <team>."""), "HTML entities"),
        (GERMAN.encode("ascii", "xmlcharrefreplace").decode(), "HTML entities"),
        (LINES.replace("\n", "\\n"), "a backslash and an n"),
        (json.dumps({"text": LINES.replace("\n", "\\n")}), "a backslash and an n"),
        (r"Be kind \n Be brief \n Be right \n Sign off", "a backslash and an n"),
        (quote(GERMAN), "percent signs"),
    ],
)
def test_each_way_of_escaping(dumps, place, text, how):
    (finding,) = found(dumps, "escaped-text", place(text))
    assert f"escaped, with {how}" in finding.message


def test_one_entity_inside_a_word_is_enough_in_a_prompt(dumps):
    (finding,) = found(dumps, "escaped-text", in_prompt("You serve Ann&#x27;s shop."))
    assert "“You serve Ann&#x27;s shop.”" in finding.message


@pytest.mark.parametrize(
    "body",
    [
        in_result(json.dumps({"text": LINES, "heat": "21°C – 24°C – 25°C", "at": "café"})),
        in_result("<p>Tom &amp; Ann &lt;3 &quot;tents&quot;</p>"),
        in_result("https://a.example/?q=one%20two%20three%20four&amp;b=1&amp;c=2&amp;d=3"),
        in_prompt(r"Files are in C:\new\N1\notes. Write \nu, \neq and \nabla."),
        in_prompt(r'Part lines with "\n", and paragraphs with `\n\n`.'),
        in_prompt(r'Answer like {"poem": "One.\nTwo.\nThree."}'),
        in_prompt(r"Separate paragraphs with \n\n and lines with \n."),
        in_prompt("Write < as &lt; and > as &gt;."),
        in_prompt("Escape < as &lt; and > as &gt; in what you write."),
        in_turn(r"Why does Python print \u4f60\u597d for my greeting?"),
        in_file(json.dumps({"greeting": RUSSIAN})),
    ],
)
def test_escapes_that_are_fine(dumps, body):
    assert found(dumps, "escaped-text", body) == []


@pytest.mark.parametrize("place", [in_prompt, in_turn, in_result, in_file])
@pytest.mark.parametrize(
    ("text", "read_as"),
    [
        ("Un café noir", "cp1252"),
        ("We don’t ship", "cp1252"),
        ("返品の期限", "latin-1"),
        ("Возврат денег", "latin-1"),
        ("Возврат денег", "cp1251"),
        ("Un café noir", "mac_roman"),
        ("We don’t ship", "cp437"),
    ],
)
def test_mojibake_is_shown_with_what_it_was(dumps, place, text, read_as):
    (finding,) = found(dumps, "garbled-text", place(text.encode().decode(read_as)))
    assert f"which is “{text}”" in finding.message


@pytest.mark.parametrize(
    "text",
    [
        GERMAN.encode("latin-1").decode(errors="replace"),
        RUSSIAN.encode("ascii", "replace").decode(),
        RUSSIAN.encode("cp1251").decode("latin-1"),
        "Returns take a week.".encode("utf-16-le").decode(),
    ],
)
def test_characters_that_were_lost(dumps, text):
    (finding,) = found(dumps, "garbled-text", in_result(text))
    assert finding.message.startswith("b3 (tool_result lookup) has lost characters")


@pytest.mark.parametrize(
    "body",
    [
        in_prompt(f"{GERMAN} {RUSSIAN} NÃO, IRMÃ! Là, «à côté». √2 ≈ 1.41 ├── src"),
        in_turn("Really??? Why????"),
        in_turn("The page shows cafÃ© instead of café. Why?"),
        in_file('# Mends text that was decoded as Latin-1.\nassert fix("cafÃ©") == "café"'),
        in_result("The output was cut in the middle of a lett\ufffd"),
    ],
)
def test_odd_characters_that_are_fine(dumps, body):
    assert found(dumps, "garbled-text", body) == []


def test_ftfy_is_not_loaded_for_sound_text():
    script = (
        "import sys; from ctxtap.analysis.detectors import garbled_text, standing;"
        f"garbled_text._first_garble(standing.Text({GERMAN + RUSSIAN!a}, 'prompt'));"
        "assert 'ftfy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
