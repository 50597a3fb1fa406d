"""Pairs of a user's rule and a sentence of their coding agent's on the same narrow subject.

The user cannot see the agent's own prompt, and so cannot know that a rule of theirs goes against
it. A pair claims no conflict: the two may as well agree.
"""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from ctxtap.analysis.related import Excerpt
from ctxtap.analysis.sentences import Sentence, sentences_in
from ctxtap.analysis.text_search import TextIndex, terms_of
from ctxtap.context.model import Context

# These are judgements. A pair shares at least so many terms...
_FEWEST_SHARED = 2
# ...which carry this share of the rule's weight, where a rarer term weighs more...
_LEAST_SHARE_OF_RULE = 0.5
# ...and this share of the sentence's, so that a long one does not match by chance.
_LEAST_SHARE_OF_SENTENCE = 0.15
# The subject is narrow if no more than so many of the client's sentences have all of those terms.
_MOST_ON_SUBJECT = 3
# How many of the best matches of a rule are looked at.
_CANDIDATES = 10


@dataclass(frozen=True)
class Overlap:
    """A rule of the user's, and what the client itself says on its subject."""

    rule: Excerpt
    client: Excerpt


def overlaps(context: Context) -> list[Overlap]:
    """Return each rule that has a counterpart in the client's text, the closest pair first."""
    if not context.client:
        return []
    sentences = {sentence.text: sentence for sentence in sentences_in(context)}.values()
    rules = [sentence for sentence in sentences if sentence.passage.owner == "you"]
    theirs = [sentence for sentence in sentences if sentence.passage.owner == "client"]
    scored = []
    with closing(_ClientText(theirs)) as client_text:
        for rule in rules:
            if match := client_text.closest_to(rule):
                weight, sentence = match
                scored.append((weight, Overlap(Excerpt.of(rule), Excerpt.of(sentence))))
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [overlap for _, overlap in scored]


class _ClientText:
    """The client's sentences, ready to be held against rules."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self._sentences = sentences
        terms = [terms_of(sentence.text) for sentence in sentences]
        self._index = TextIndex(terms)
        self._terms = [frozenset(of_one) for of_one in terms]
        self._sentences_with = Counter(term for of_one in self._terms for term in of_one)

    def closest_to(self, rule: Sentence) -> tuple[float, Sentence] | None:
        """Return the sentence on a rule's subject with the weight of what they share, or None."""
        terms = frozenset(terms_of(rule.text))
        candidates = list(self._index.scores(sorted(terms)))[:_CANDIDATES]
        matches = []
        for number in candidates:
            shared = terms & self._terms[number]
            weight = self._weight(shared)
            if (
                len(shared) >= _FEWEST_SHARED
                and weight >= _LEAST_SHARE_OF_RULE * self._weight(terms)
                and weight >= _LEAST_SHARE_OF_SENTENCE * self._weight(self._terms[number])
                and sum(shared <= self._terms[other] for other in candidates) <= _MOST_ON_SUBJECT
            ):
                matches.append((weight, self._sentences[number]))
        return max(matches, key=lambda match: match[0], default=None)

    def _weight(self, terms: frozenset[str]) -> float:
        """Return the sum of the terms' inverse document frequencies."""
        count = len(self._sentences)
        return sum(math.log((count + 2) / (self._sentences_with[term] + 1)) for term in terms)

    def close(self) -> None:
        self._index.close()
