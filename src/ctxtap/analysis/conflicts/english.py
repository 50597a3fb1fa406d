"""The English that conflict detection knows: stems, stop words, synonyms and opposites."""

import re
from functools import lru_cache
from typing import Literal

type Choice = Literal["language", "frequency", "indent", "markup"]


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Only the first suffix that fits is taken off, so each stands before any that it ends with.
_SUFFIXES = (
    "ations", "ation", "ments", "ment", "ings", "ing", "ies", "ied", "als", "al", "ly", "ed", "es",
    "s", "y", "e",
)  # fmt: skip
# These often end a short word without being a suffix ("final", "apply"), so they must leave more.
_DOUBTFUL_SUFFIXES = _word_set("ations ation ments ment als al ly")
_SHORTEST_STEM = 3
# Cutting every stem to this length stands in for the longer suffixes that the list lacks.
_LONGEST_STEM = 7

# The words between two bars count as one word.
_SYNONYMS = """
    price cost fee charge pricing amount | max maximum limit cap exceed | min minimum least |
    start begin began | end expire expiry finish | delivery deliver arrive arrival |
    depart departure leave | year annual | day daily | deadline due | length long | weight weigh |
    reply respond response answer | customer client | staff employee | db database |
    repo repository | config configuration | doc document documentation | delete remove |
    share disclose reveal | modify edit | buy purchase | retention retain keep kept | birth born |
    pay paid payment | send sent | write written | sell sold | build built | choose chosen
"""

# Words that say nothing about what a clause's subject is.
_STOP_WORDS = _word_set("""
    a about accept accepted accepts according actually after again against all allow allowed allows
    also always am an and any applies apply approximately are around as at be become becomes been
    before being book booked both but by can carries carry change changed come comes comprise
    confirmed consist contain contains corrected correction could count current currently date
    deprecated did directly do does dr drop dropped duration each earlier effective eligible enable
    enabled entitled estimated ever every everyone exactly expected extended feel few fine for
    former found from get gets getting give given gives gmt go goes got had happen has have having
    he held her here his hold holds hosted how i if immediately immer important in include included
    includes increase increased instead into is it its just kindly know last lasts later latest
    level like list listed lists located longer lowered make makes mandatory many may me might more
    move moved mr mrs ms much must my need needs new newest no normally note now number occur of
    offer offers okay old older on only or original originally our out over own per period permit
    permitted placed planned please policy postponed previous previously provide provided provides
    pushed put raise raised rate really receive receives reduce reduced remain remains remember
    reminder require required requires rescheduled retired revised roughly run runs said say says
    schedule scheduled serve set several shall she should show shows simply so some spend still
    stored such sure take takes tell than that the their them then there these they this those
    through time to today told true turn turned typically under up update updated us use uses using
    usually utc value version very via was we were what when where which who will with within would
    yes you your
""")

NEGATIONS = _word_set("""
    aren't avoid banned barred can't cannot didn't disable disabled disallowed doesn't don't false
    forbidden hasn't haven't hide isn't mustn't never no non none nor not off omit optional
    prohibited refrain shouldn't skip stop wasn't weren't without won't
""")

OPPOSITES = {
    "exclude": "include",
    "excludes": "include",
    "excluded": "include",
    "inactive": "active",
    "unavailable": "available",
    "unsupported": "support",
    "unpaid": "pay",
    "rejected": "approve",
    "denied": "approve",
}
"""Words that are read as the negation of another: "unpaid" is "not paid"."""

PHRASAL = _word_set("check pick drop sign log time opt")
"""Words that make one word with the next: check-in is not check-out."""

PREPOSITIONS = _word_set("for of in on to from with at per after before")

CHOICES: dict[Choice, str] = {
    "language": (
        "english french german spanish italian portuguese dutch japanese chinese korean russian "
        "arabic"
    ),
    "frequency": "hourly daily weekly fortnightly monthly quarterly annually/yearly",
    "indent": "tabs spaces",
    "markup": "json xml yaml csv markdown html",
}
"""Options of which a subject can have only one. Slashes join the spellings of one option."""

ATTRIBUTES = _word_set("""
    algorithm branch carrier category class code color colour contact currency default engine format
    host language level licence license manager method mode model name owner password plan priority
    provider region role severity stage state status tier timezone type zone
""")
"""Nouns whose value is a plain word, as in "the status is shipped"."""


def _without_suffix(word: str) -> str:
    if word.endswith("ss") or not word.endswith(_SUFFIXES):
        return word
    for suffix in _SUFFIXES:
        if not word.endswith(suffix):
            continue
        shortest = _SHORTEST_STEM + 1 if suffix in _DOUBTFUL_SUFFIXES else _SHORTEST_STEM
        if len(word) - len(suffix) >= shortest:
            return word.removesuffix(suffix)
    return word


@lru_cache(maxsize=2**16)
def _plain_stem(word: str) -> str:
    """Return one spelling for the forms of a word: "shipping" and "ships" both give "ship"."""
    word = _without_suffix(word)
    ends_in_double_letter = len(word) > _SHORTEST_STEM and word[-1] == word[-2]
    if ends_in_double_letter:
        word = word[:-1]
    return word[:_LONGEST_STEM]


_SYNONYM_GROUPS = [list(map(_plain_stem, group.split())) for group in _SYNONYMS.split("|")]
_FIRST_SYNONYM = {word: group[0] for group in _SYNONYM_GROUPS for word in group}


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """Return one spelling for a word, its forms and its synonyms, or "" if it names no subject."""
    word = word.lower().replace("’", "'")
    if word in NEGATIONS:
        return ""
    word = OPPOSITES.get(word, word).partition("'")[0]
    if word in _STOP_WORDS or len(word) < 2:
        return ""
    plain = _plain_stem(word)
    return _FIRST_SYNONYM.get(plain, plain)


def fragments(root: str) -> list[str]:
    """Return strings to search for, such that a word with this stem holds at least one of them."""
    synonyms = next((group for group in _SYNONYM_GROUPS if group[0] == root), [root])
    first_halves = [verb for verb in PHRASAL if root.startswith(verb)]
    opposites = [word for word, positive in OPPOSITES.items() if stem(positive) == root]
    return [*synonyms, *first_halves, *opposites]


_LETTERS = re.compile(r"[A-Za-z][A-Za-z'’]+")
_VALUE_WORDS = _word_set("""
    january february march april june july august september october november december jan feb mar
    apr jun jul aug sep oct nov dec monday tuesday wednesday thursday friday saturday sunday st nd
    rd th am pm second minute hour day week month year kb mb gb kg mg usd eur gbp dollar euro
    percent one two three four five six seven eight nine ten
""")
_CHOICE_WORDS = _LETTERS.findall(" ".join(CHOICES.values()))
_VALUE_STEMS = frozenset(map(stem, [*_VALUE_WORDS, *_CHOICE_WORDS])) - {""}
_NO_SUBJECT = _VALUE_STEMS | {""}
_PRONOUNS = _word_set("it this that they he she")
# Two words, such as "costs about", fit too many unrelated clauses.
_SHORTEST_TEMPLATE = 3


def rough_subject(text: str) -> frozenset[str]:
    """Return a quick guess at a clause's subject, good enough to bring like clauses together."""
    return frozenset(map(stem, _LETTERS.findall(text))) - _NO_SUBJECT


def template(text: str) -> tuple[str, ...] | None:
    """Return a clause's words without those of its values, or None if they do not identify it.

    "Always answer in French" gives ("always", "answer", "in"). "It costs about $5" gives None,
    because "it" may be anything.
    """
    words = tuple(word for word in _LETTERS.findall(text.lower()) if stem(word) not in _VALUE_STEMS)
    if len(words) < _SHORTEST_TEMPLATE or words[0] in _PRONOUNS:
        return None
    return words
