"""Telling when the material reaches the model only as escapes, which it must decode to read."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from ctxtap.context.model import Passage
from ctxtap.text import clip

# In characters: how much of the escaped text is quoted, and how much of that precedes the escape.
_QUOTED = 60
_QUOTED_BEFORE = 20


class _Spelling(NamedTuple):
    name: str
    pattern: re.Pattern[str]
    advice: str


# An escaped quote or backslash is none of these: any JSON has them, and they hide no word.
_SPELLINGS = (
    _Spelling(
        r"\uXXXX escapes",
        re.compile(r"\\u[0-9a-fA-F]{4}"),
        "Send the characters themselves. In Python, pass ensure_ascii=False to json.dumps.",
    ),
    _Spelling(
        "HTML entities",
        re.compile(r"&#?\w{2,8};"),
        "Turn off HTML escaping in the template, or unescape the text before it is sent.",
    ),
    _Spelling(
        r"a literal \n for each line break",
        re.compile(r"\\n"),
        "Send it as plain text, and not encoded as a JSON string or a repr.",
    ),
)


class EscapedCopy(NamedTuple):
    spelling: str
    """What it is written with, such as "HTML entities"."""
    excerpt: str
    advice: str


def only_escaped(places: Sequence[Sequence[Passage]], material: str) -> EscapedCopy | None:
    """Return how the last of the material's occurrences is escaped, unless any of them is plain."""
    copies = [_escaped_copy(place, material) for place in places]
    if not copies or None in copies:
        return None
    return copies[-1]


def _escaped_copy(place: Sequence[Passage], material: str) -> EscapedCopy | None:
    sent = " ".join(passage.text for passage in place)
    for spelling in _SPELLINGS:
        # The material may speak of an escape, as in "End each line with \n".
        own_count = len(_escapes(spelling, material))
        escapes = _escapes(spelling, sent)
        if len(escapes) > own_count:
            start = max(0, escapes[0].start() - _QUOTED_BEFORE)
            return EscapedCopy(spelling.name, clip(sent[start:], _QUOTED), spelling.advice)
    return None


def _escapes(spelling: _Spelling, text: str) -> list[re.Match[str]]:
    """Return the escapes of one spelling, without what only looks like an entity, as "&then;"."""
    matches = spelling.pattern.finditer(text)
    return [m for m in matches if m[0].startswith("\\") or html.unescape(m[0]) != m[0]]
