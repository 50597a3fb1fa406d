"""Filler: inert text that stands in for a unit, so that nothing after it moves."""

import re
from itertools import cycle

from ctxtap.context.token_counts import TokenCounter

_SENTENCE = "This section is left blank on purpose."
# Even the shortest filler that a model could repeat starts so.
_OPENING = b"This section"
# A model may reword the filler, and a token limit may cut its reply after the first words.
_ECHO = re.compile(
    r"section (?:is|was|has been) (?:\w+ )?(?:left|blank)|left (?:\w+ )?blank|blank on purpose"
    r"|\bthis section(?: is)?\W*$",
    re.IGNORECASE,
)


def filler_for(text: str, counter: TokenCounter) -> str:
    """Return inert words that take as many tokens as `text`, to within one."""
    target = counter.count(text)
    # Whole sentences up to one short of the target, and then word by word.
    repeats = max(0, target // counter.count(" " + _SENTENCE) - 1)
    pieces = [_SENTENCE] * repeats
    tokens = counter.count(" ".join(pieces))
    words = cycle(_SENTENCE.split())
    while tokens < target or not pieces:
        word = next(words)
        pieces.append(word)
        tokens += counter.count(" " + word)
    return " ".join(pieces)


def has_filler(body: bytes, original: bytes) -> bool:
    """Return whether an edited body holds filler that the original did not."""
    return body.count(_OPENING) > original.count(_OPENING)


def repeats_filler(text: str) -> bool:
    """Return whether a reply's text quotes the filler, or speaks of it."""
    return bool(_ECHO.search(text))
