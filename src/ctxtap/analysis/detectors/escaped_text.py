r"""`escaped-text`: prose that reaches the model as `\uXXXX`, `&lt;` or a literal `\n`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import first_matches
from ctxtap.context.model import Span
from ctxtap.text import clip

# Judgements. A stray escape is common in data, and a model reads past it.
_FEWEST_IN_DATA = 3
_FEWEST_IN_A_PROMPT = 2
# In characters: how much is quoted from before the first escape.
_QUOTED_BEFORE = 20

_JSON_OPENING = re.compile(r"""[{\[]\s*["'{]|["']\s?:\s?["'\[]|\w=["']""")
_HTML_TAG = re.compile(r"</(?:p|a|b|div|span|li|td|em|strong|code|pre|title|h[1-6])>|<br ?/?>")
_ADDRESS_OR_PATH = re.compile(r"(?:://|\b[A-Za-z]:(?:\\|$)|[?&]\w{1,30}=)\S*$")

# An escape that stands as a word of its sentence is spoken of: "end each line with \r\n."
_WORD_BEFORE_A_MENTION = re.compile(
    r"\b(?:with|by|as|of|an?|or|and|not|use|using|put|add|insert|write|one|two|single|double)"
    r" (?:\\[nr])*$",
    re.IGNORECASE,
)
_END_OF_A_MENTION = re.compile(r"(?:\\[nr])*(?:[ .,;)]|$)")


def _is_a_character(text: Text, match: re.Match[str]) -> bool:
    """Return whether an escape hides a letter. Outside JSON, punctuation counts too."""
    if "-\\" in text.content[max(match.start() - 1, 0) : match.end() + 2]:
        return False  # It is one end of a range in a pattern.
    if match[0][1] != "u":
        return True
    character = chr(int(match[0][2:], 16))
    if character.isalpha():
        return True
    return character.isprintable() and not _is_in_a_literal(text, match.span())


def _is_outside_html(text: Text, match: re.Match[str]) -> bool:
    return not text.scanned(_is_html) and not text.around.is_quoted(match.span())


def _breaks_a_line(text: Text, match: re.Match[str]) -> bool:
    """Return whether a backslash and an n stand for a line break that should have been one."""
    if _is_in_a_literal(text, match.span()):
        # JSON must escape a line break once. Twice is once too often.
        return match[0].startswith("\\\\") and '\\"' not in text.around.rest_of_line(match.span())
    return not text.around.is_quoted(match.span())


class _Escape(NamedTuple):
    """One way of escaping text."""

    key: str
    """Every match holds this, which is quick to look for."""
    pattern: re.Pattern[str]
    counts: Callable[[Text, re.Match[str]], bool]
    name: str
    fix: str


_ESCAPES = (
    _Escape(
        "\\",
        re.compile(r"\\(?:u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[89a-fA-F][0-9a-fA-F])"),
        _is_a_character,
        "character codes",
        "Send the characters themselves. In Python, decode bytes and give json.dumps "
        "ensure_ascii=False.",
    ),
    _Escape(
        "&",
        re.compile(
            r"&(?:lt|gt|amp|quot|apos|[lr][sd]quo|[a-zA-Z](?:uml|acute|grave|tilde|cedil)|szlig"
            r"|#\d{2,6}|#[xX][0-9a-fA-F]{2,5});"
        ),
        _is_outside_html,
        "HTML entities",
        "Turn off the template's HTML escaping, or unescape the text before it is sent.",
    ),
    _Escape(
        "\\n",
        # A few names are LaTeX's, and one before a further backslash or a suffix is a path's.
        re.compile(
            r"\\\\?n(?!(?:u|eq?|eg|i|ot|otin|abla|mid|ewline|ewcommand|oindent)\b)"
            r"(?![a-z_]{1,30}(?:\\|\.[a-z]))"
        ),
        _breaks_a_line,
        "a backslash and an n for each line break",
        "Send real line breaks: the text was encoded once too often, or never decoded.",
    ),
    _Escape(
        "%",
        re.compile(r"%(?:20|[C-F][0-9A-F]%[89AB][0-9A-F])"),
        lambda _text, _match: True,
        "percent signs and codes",
        "Decode the text that came from a URL or a form before it is sent.",
    ),
)


def detect(given: DetectorInput) -> Iterator[Finding]:
    for stretch in given.stretches:
        if found := stretch.text.scanned(_first_escaped):
            escape, (start, end) = found
            lead = stretch.text.around.before((start, end))[-_QUOTED_BEFORE:]
            quote = clip(lead + stretch.text.content[start : start + 100])
            complaint = f"has text that is escaped, with {escape.name}: “{quote}”."
            yield Finding.at(stretch.passage(start, end), "escaped-text", complaint, escape.fix)


def _first_escaped(text: Text) -> tuple[_Escape, Span] | None:
    if text.standing in ("file", "typed", "client"):
        return None
    for escape in _ESCAPES:
        if escape.key not in text.content:
            continue
        matches = first_matches(escape.pattern, text.content)
        spans = [m.span() for m in matches if escape.counts(text, m) and _is_prose(text, m.span())]
        if _are_enough(text, spans):
            return escape, spans[0]
    return None


def _are_enough(text: Text, spans: list[Span]) -> bool:
    if text.standing == "data":
        return len(spans) >= _FEWEST_IN_DATA
    if spans and text.standing == "turn" and text.around.talks_of_bugs:
        return False
    if len(spans) >= _FEWEST_IN_A_PROMPT:
        return True
    return any(_splits_a_word(text, span) or _joins_sentences(text, span) for span in spans)


def _joins_sentences(text: Text, span: Span) -> bool:
    ends_one = text.around.before(span).endswith((".", ":", "!", "?"))
    return ends_one and text.content[span[0]] == "\\" and text.around.after(span)[:1].isupper()


def _splits_a_word(text: Text, span: Span) -> bool:
    """Return whether an escape is inside a word, as in "don&#39;t", where nobody would type it."""
    is_character = text.content[span[0] : span[0] + 2] in ("&#", "\\u")
    return is_character and (text.around.before(span)[-1:] + text.around.after(span)[:1]).isalpha()


def _is_prose(text: Text, span: Span) -> bool:
    around = text.around
    if around.is_in_backticks(span) or _ADDRESS_OR_PATH.search(around.before(span)):
        return False
    may_be_a_mention = _WORD_BEFORE_A_MENTION.search(around.before(span)[-30:])
    if may_be_a_mention and _END_OF_A_MENTION.match(around.after(span)):
        return False
    # Escaped text is one long line, so only the words close by can be about the escape.
    near = f"{around.before(span)[-60:]} {around.after(span)[:60]}".lower()
    if any(word in near for word in ("escap", "encod", "entit", "newline", "unicode", "regex")):
        return False
    # An entity ends with a semicolon, as a line of code does.
    return text.content[span[0]] == "&" or not around.is_code(span)


def _is_html(text: Text) -> bool:
    return _HTML_TAG.search(text.content) is not None


def _is_in_a_literal(text: Text, span: Span) -> bool:
    """Return whether a span is in a string of JSON, or of an object that a program printed."""
    return text.scanned(_first_literal) < span[0]


def _first_literal(text: Text) -> int:
    opening = _JSON_OPENING.search(text.content)
    return opening.start() if opening else len(text.content)
