"""What a clause or a field says, in the form in which two of them can be compared."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from ctxtap.analysis.conflicts.english import stem
from ctxtap.analysis.conflicts.values import Value
from ctxtap.context.model import Span

type Strength = Literal["observed", "suspected"]
"""`observed`: plainly about one subject. `suspected`: perhaps not, so only a replay can tell."""

type Bound = Literal["upper", "lower", "both", "range"]
"""The wording of a limit: "at most", "at least", one of each, or "3 to 5 days"."""

WORD = re.compile(r"\b[a-z][A-Z]+[a-z]*|[A-Z]?[^\W\d_A-Z]+(?:['’]\w+)?|[A-Z]+(?![a-z])")
"""A word, or a part of a name in camelCase or snake_case."""

_WORD_WITH_DIGIT = re.compile(r"[\w-]*\d[\w-]*")
_ID_PREFIX = re.compile(r"^\D+(?=\d{3})|^#")


class Token(NamedTuple):
    """One word of a statement.

    "Order 1042 totals about $30" is a stem, an id, a stem, a stop word and a value.

    The stems and the ids make up the subject.
    """

    kind: Literal["stem", "id", "stop-word", "value"]
    text: str


type Terms = frozenset[Token]
"""A set of stems and ids."""

VALUE_TOKEN = Token("value", "")
"""Stands for any value, so that statements that differ only in their values have equal tokens."""


def stop_words(*words: str) -> frozenset[Token]:
    return frozenset(Token("stop-word", word) for word in words)


_ARTICLES = stop_words("the", "a", "an")


@lru_cache(maxsize=2**16)
def word_token(word: str) -> Token:
    """Return the stem of a word, or the word itself as a stop word if it names no subject."""
    root = stem(word)
    return Token("stem", root) if root else Token("stop-word", word)


def id_token(text: str) -> Token:
    """Return an id without its prefix, which people often leave out: "A-1042" is "1042"."""
    return Token("id", _ID_PREFIX.sub("", text.lower()))


@lru_cache(maxsize=4096)
def terms_in(text: str) -> Terms:
    """Return the stems of a text, and each word that has a digit as an id."""
    stems = [token for token in map(word_token, WORD.findall(text)) if token.kind == "stem"]
    ids = map(id_token, _WORD_WITH_DIGIT.findall(text))
    return frozenset([*stems, *ids])


class IdentifyingField(NamedTuple):
    """A field that says which thing its record is about, such as `"order_id": "A-1042"`."""

    key: str
    terms: Terms


@dataclass(frozen=True, slots=True)
class Statement:
    """A clause or a field, read as a subject and what is said of it."""

    span: Span
    """Where it is in its block's content."""
    section: int
    """Where the heading above it ends. The statements under one heading share this."""
    tokens: tuple[Token, ...]
    subject: Terms
    names: Terms
    """The part of the subject that picks out one thing: ids and proper nouns."""
    nearby: Terms
    """The terms of its heading, of the text just before it, and of the fields beside it."""
    values: tuple[Value, ...]
    negated: bool
    """It has an odd number of negations, such as "not", "without" or "disabled"."""
    denies: bool
    """It has a plain "not" or "never", so its value is one that the subject does not have."""
    bound: Bound | None
    is_instance: bool
    """It tells of one occasion, not of a rule."""
    condition: str
    """The case that it is for, such as "if it is late" or "otherwise", if it names one."""
    key: str
    """A field's name, in lower case. A clause has none."""
    value_terms: Terms
    """The terms of a field's value."""
    identity: tuple[IdentifyingField, ...]

    @property
    def is_field(self) -> bool:
        return bool(self.key)

    def without_articles(self) -> list[Token]:
        return [token for token in self.tokens if token not in _ARTICLES]
