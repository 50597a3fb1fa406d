"""What counts as a word, and as a break between words, when a request is compared with a file.

Only words are compared, so wrapping, indentation and quotes make no difference. Every change that
is made to a text keeps its length, so an offset always points into the original too.
"""

import re
import sys
import unicodedata

PAD = "\0"
"""Fills the room that a change leaves. A word goes on across it."""
HOLE = "\ufdd0"
"""A word that stands for a value which the program fills in."""
WALL = "\ufdd1"
"""A word that stands between two texts of one file, such as two string literals."""
MARKS = (HOLE, WALL)

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character is a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
WORD = re.compile(rf"[^\W{_UNSPACED}]++(?:\0++[^\W{_UNSPACED}]++)*+|[\w{HOLE}{WALL}]")
BREAK = re.compile(
    r"""[\n>。！？：؟।۔]|[.!?:]["'”’)\]*_`\0]*+(?=\s)|"[:,]|<""",
)
"""The end of a line, a sentence, a label or a JSON string, or either end of a tag."""

# A run of backslashes counts as one, so that an escape reads the same however often it was escaped.
_ESCAPE = re.compile(
    r"\\++(?:(?P<line>n)|(?P<space>[rt])|N\{(?P<name>[A-Z0-9 -]{1,80})\}"
    r"|u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\++u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|(?P<code>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|u\{[0-9a-fA-F]{1,6}\}))?"
)
_ASCII_SEPARATORS = {
    code: " " for code in range(1, 128) if not chr(code).isalnum() and chr(code) != "_"
}


def unescaped(text: str) -> str:
    """Return the text with each backslash escape replaced by its character and padding."""
    return _ESCAPE.sub(lambda escape: _meaning(escape).ljust(len(escape[0]), PAD), text)


def words_of(text: str) -> list[str]:
    """Return the words of a text whose escapes have been read."""
    text = text.replace(PAD, "")
    if text.isascii():  # This way is several times quicker.
        return text.translate(_ASCII_SEPARATORS).split()
    return WORD.findall(text)


def bare_lines(text: str) -> list[str]:
    """Return the lines that are not blank, without the space around them."""
    lines = (line.strip() for line in text.replace(PAD, "").split("\n"))
    return [line for line in lines if line]


def word_weight(text: str) -> float:
    """Return how much evidence one word of a text is. A lone character is half a word."""
    if text.isascii() or not _UNSPACED_CHARACTER.search(text):
        return 1
    return 0.5


def _meaning(escape: re.Match[str]) -> str:
    if escape["line"]:
        return "\n"
    if escape["space"]:
        return " "
    if escape["high"]:
        return bytes.fromhex(escape["high"] + escape["low"]).decode("utf-16-be")
    if escape["code"]:
        return chr(min(int(escape["code"].strip("xuU{}"), 16), sys.maxunicode))
    if escape["name"]:
        try:
            return unicodedata.lookup(escape["name"])
        except KeyError:
            return ""
    return ""
