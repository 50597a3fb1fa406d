"""Sentences and JSON fields, read as statements: a subject, what identifies it, and its values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from ctxtap.analysis.values import Value, values
from ctxtap.analysis.words import Unescaped
from ctxtap.context.model import Span
from ctxtap.context.segments import marker_length, segments
from ctxtap.context.text import trim

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+(?:['’]\w+)?|[A-Z]+(?![a-z])")
_NEGATIONS = frozenset(
    [
        "not",
        "never",
        "no",
        "don't",
        "doesn't",
        "mustn't",
        "cannot",
        "can't",
        "isn't",
        "aren't",
        "shouldn't",
        "won't",
        "avoid",
    ]
)
_FUNCTION_WORDS = """a an the is are was were be been being am will would shall should must can may might do does
did has have had it its this that these those there here of to in on at by for from with as and or but so than then
you your we our they their i my he she his her please always also just only all any each every per up within
about what which who how when where"""
# Words that say that a value holds, or since when, rather than what it is the value of.
_LINKING_WORDS = """now current currently new newest latest old older previous previously original originally former
update updated change changed move moved revised correction corrected actually note notice reminder important today
set scheduled rescheduled due expected planned confirmed estimated effective retired deprecated date value policy"""
_FIELD = re.compile(r'"([^"\n]{1,80})"\s*:\s*("[^"\n]*"|-?\d[\d.]*)')
_FORBIDS = re.compile(r"(?i)\b(?:never|not|don['’]?ts?|avoid|bad|wrong|forbidden|prohibited)\b")
_BRACE = re.compile(r"[{}]")
_SENTENCE_END = re.compile(r"(?<=[a-z0-9%)]{2}[.!?;])\s+|(?=</?[a-z_]{3,}>)|(?<=[a-z_]{3}>)")
_LONGEST = 600


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    word = word.lower().replace("’", "'").removesuffix("'s")
    for suffix in ("ies", "ing", "ed", "es", "s", "y", "e"):
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(suffix)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


_NEUTRAL = frozenset(map(stem, f"{_FUNCTION_WORDS} {_LINKING_WORDS}".split()))


@dataclass(frozen=True)
class Statement:
    span: Span
    words: tuple[str, ...]
    """The stems of all its words, with "#" for each value."""
    values: tuple[Value, ...]
    labels: tuple[str, ...]
    """For each value, the word before it, as "order" in "order 1042"."""
    negated: bool
    keys: frozenset[str] = frozenset()
    """Ids and names that stand beside it, in the same JSON object."""
    section: int = -1
    """Where the heading, tag or lead-in above it starts."""

    @property
    def subject(self) -> frozenset[str]:
        return frozenset(self.words) - _NEUTRAL - {"#"}


def subject_words(text: str) -> frozenset[str]:
    return frozenset(map(stem, _WORD.findall(text))) - _NEUTRAL


def statements(text: str, wanted: frozenset[str] | None = None) -> Iterator[Statement]:
    """With `wanted`, only statements that may have one of those stems: the rest are not worth reading."""
    plain = Unescaped(text)
    text, found = plain.text, segments(plain.text)
    section, forbidding = -1, False
    for segment, end in zip(found, [*(later.start for later in found[1:]), len(text)], strict=False):
        start, piece = segment.start, text[segment.start : end].strip()
        if segment.shape in ("heading", "tag") or (segment.shape == "sentence" and piece.endswith(":")):
            section, forbidding = start, bool(_FORBIDS.search(piece[:200]))
        if _FIELD.search(text, start, end):
            pieces = _fields(text, start, end)
        else:
            pieces = _sentences(text, start + marker_length(text[start:end]) * _is_listed(text, start), end)
        for (low, high), said, keys in pieces:
            lowered = said.lower()
            if len(said) <= _LONGEST and (wanted is None or any(word in lowered for word in wanted)):
                read = _read(said, (plain.offset(low), plain.offset(high)), keys)
                listed = forbidding and segment.shape == "item"  # under "Never do any of these:"
                yield replace(read, section=section, negated=read.negated or listed)


def _is_listed(text: str, start: int) -> bool:
    """A list's own number is no value, but the one in "Order 1042:" is."""
    return not text[start : start + 20].lstrip()[:1].isalpha() or text[start : start + 20].lstrip().startswith("Rule")


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[Span, str, frozenset[str]]]:
    for stop in [*(match.end() for match in _SENTENCE_END.finditer(text, start, end)), end]:
        span = trim(text, start, stop)
        if span[0] < span[1] and text[span[1] - 1] != "?":
            yield span, text[span[0] : span[1]], frozenset()
        start = stop


def _fields(text: str, start: int, end: int) -> Iterator[tuple[Span, str, frozenset[str]]]:
    """Each field of a JSON object, known by the ids and names among the fields beside it."""
    for stop in [*(brace.end() for brace in _BRACE.finditer(text, start, end)), end]:
        fields = list(_FIELD.finditer(text, start, stop))
        naming = [field for field in fields if re.search(r"(?i)id$|name$|^(?:order|sku|plan|number)$", field[1])]
        for field in (field for field in fields if field not in naming or len(fields) == 1):
            keys = frozenset(other[2].strip('"#').lower() for other in naming[:20] if other is not field)
            if field[2].count(" ") > 4:
                yield from (
                    (span, said, keys) for span, said, _ in _sentences(text, field.start(2) + 1, field.end() - 1)
                )
            else:
                span = (field.start(2) + 1, field.end() - 1) if field[2][0] == '"' else field.span(2)
                yield span, f"{field[1].replace('_', ' ')}: {field[2].strip('"')}", keys
        start = stop


def _read(said: str, span: Span, keys: frozenset[str]) -> Statement:
    found = tuple(values(said))
    words: list[str] = []
    labels, done = [], 0
    for value in found:
        words += _WORD.findall(said, done, value.start)
        labels.append(stem(words[-1]) if words and said[done : value.start].rstrip(" #")[-1:].isalpha() else "")
        words.append("#")
        done = value.end
    words += _WORD.findall(said, done)
    kept = [word for word in words if word.lower().replace("’", "'") not in _NEGATIONS]
    labels = ["" if label in _NEUTRAL else label for label in labels]
    return Statement(span, tuple(map(stem, kept)), found, tuple(labels), (len(words) - len(kept)) % 2 == 1, keys)
