"""The English that conflict detection knows: stems, words that carry no subject, synonyms and opposites."""

import re
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SUFFIXES = ("ations", "ation", "ments", "ment", "ings", "ing", "ies", "ied", "als", "al", "ly", "ed", "es", *"sye")
_SYNONYMS = """price cost fee charge priced pricing fare amount|max maximum limit cap capped ceiling most exceed
allowance |min minimum least threshold|start begin began commence kickoff|end expire expiry
expiration finish until |delivery deliver arrive arrival eta|depart departure leave|year annual
yearly|day daily|deadline due|width wide|height tall|weight weigh|length long |depth deep|dose
dosage|reply respond response answer|customer client|staff employee worker|phone telephone tel
|retry retries|retention retain keep kept|renew renewal|pay paid payment|db database|repo
repository|config configuration |temp temperature|stock inventory|notice notification|share disclose
reveal|delete remove erase|send sent|buy purchase |approve approval|sign signature|meet
meeting|quantity qty|application app|refund refundable|doc document documentation"""
_NEUTRAL = """a an the is are was were be been being am will would shall should must can could may might do does
did has have had it its this that these those there here of to in on at by for from with as and or
but so than then into you your we our us they their them i my me he she his her please always also
just only all any each every per up within about what which who how when where if some such very
more over under after before ever still again both out no now current currently new newest latest
old older previous previously original originally former earlier instead update updated change
changed move moved revised correction corrected actually note reminder important today set schedule
scheduled rescheduled expected planned confirmed estimated effective retired deprecated date value
policy time get gets got receive receives need needs require requires required mandatory take takes
carry carries use uses using make makes sure remember say says said last lasts period duration
version run runs include includes included accept accepts accepted offer offers provide provides
provided contain contains make go goes been feel like know told tell found show shows listed list
lists come comes remain remains become becomes give gives given allow allows allowed permitted
permit enabled enable true yes book booked hold held happen occur apply applies raise raised
increase increased reduce reduced lowered drop dropped extended pushed postponed entitled eligible
number count rate level directly approximately around roughly exactly mr mrs ms dr utc gmt"""

NEGATIONS = _set("""
    aren't avoid banned can't cannot didn't disable disabled disallowed doesn't don't false forbidden hasn't
    haven't hide isn't mustn't never no non none nor not off omit optional prohibited refrain shouldn't skip
    wasn't weren't without won't
""")
OPPOSITES = {
    "exclude": "include", "excludes": "include", "excluded": "include", "inactive": "active",
    "unavailable": "available", "ineligible": "eligible", "unsupported": "support", "invalid": "valid",
    "unpaid": "pay", "unencrypted": "encrypt",
    "unverified": "verify", "unlocked": "lock", "nonrefundable": "refund", "rejected": "approve", "denied": "approve",
    "declined": "approve", "unsafe": "safe", "incompatible": "compatible", "offline": "online",
}  # fmt: skip
CONDITIONS = frozenset(["if", "when", "unless", "except", "during", "while", "once", "whenever"])
PREPOSITIONS = frozenset(["for", "of", "in", "on", "to", "from", "with", "at", "per", "after", "before"])
CHOICES = {
    "language": "english french german spanish italian portuguese dutch japanese chinese korean russian arabic",
    "frequency": "hourly daily weekly fortnightly monthly quarterly annually/yearly",
    "indent": "tabs spaces",
    "tone": "formal/formally informal/informally/casual/casually",
    "detail": "brief/briefly/concise/concisely verbose/detailed",
    "direction": "ascending descending",
    "units": "metric imperial",
    "case": "snake_case camelcase pascalcase kebab-case",
    "markup": "json xml yaml csv markdown html",
    "visibility": "public private",
    "packages": "npm yarn pnpm",
}
"""Words of which a subject can have only one."""


@lru_cache(maxsize=2**16)
def _plain_stem(word: str) -> str:
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 + (suffix[0] in "aml") and not word.endswith("ss"):
            word = word.removesuffix(suffix)
            break
    return (word[:-1] if len(word) > 3 and word[-1] == word[-2] else word)[:7]


_GROUPS = [[_plain_stem(word) for word in group.split()] for group in _SYNONYMS.split("|")]
_USUAL = {word: group[0] for group in _GROUPS for word in group}
_NEUTRAL_WORDS = _set(_NEUTRAL)


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """One spelling for a word, its forms and its synonyms. A word that names no subject gives an empty one."""
    word = word.lower().replace("’", "'")
    if word in NEGATIONS:
        return ""
    word = OPPOSITES.get(word, word).partition("'")[0]
    return "" if word in _NEUTRAL_WORDS or len(word) < 2 else _USUAL.get(_plain_stem(word), _plain_stem(word))


def spellings(root: str) -> list[str]:
    """Pieces of text, one of which every word with this stem holds."""
    alike = next((group for group in _GROUPS if group[0] == root), [root])
    return [*alike, *(word for word, other in OPPOSITES.items() if stem(other) == root)]


ATTRIBUTES = _set("""
    algorithm branch carrier category class code color colour contact currency default engine format host
    language level licence license manager method mode model name owner password plan priority provider region
    role severity stage state status tier timezone type zone
""")
"""Nouns whose value is a plain word, as in "the status is shipped"."""


_LETTERS = re.compile(r"[A-Za-z][A-Za-z'’]+")
_VALUE_WORDS = _set("""
    january february march april june july august september october november december jan feb mar apr jun jul
    aug sep oct nov dec monday tuesday wednesday thursday friday saturday sunday st nd rd th am pm second minute
    hour day week month year kb mb gb kg mg usd eur gbp dollar euro percent one two three four five six seven
    eight nine ten
""")
_IN_VALUES = frozenset(["", *map(stem, _VALUE_WORDS), *map(stem, _LETTERS.findall(" ".join(CHOICES.values())))])


def gist(text: str) -> frozenset[str]:
    """A quick guess at a clause's subject, good enough to bring like clauses together."""
    return frozenset(map(stem, _LETTERS.findall(text))) - _IN_VALUES
