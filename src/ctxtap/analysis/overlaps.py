"""Pairs of a user's rule and a sentence of their coding agent's on the same narrow subject.

The user cannot see the agent's own prompt, and so cannot know that a rule of theirs goes against
it. A pair claims no conflict: the two may as well agree.
"""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

from ctxtap.analysis.related import Excerpt
from ctxtap.analysis.sentences import Sentence, sentences_in
from ctxtap.analysis.text_search import TextIndex, terms_of
from ctxtap.context.model import Context
from ctxtap.context.segments import marker_length

# These are judgements. Shares are of a text's weight, where a rarer term weighs more.
# A pair either has a phrase of two terms in common, and this share of the rule...
_SHARE_WITH_PHRASE = 0.4
# ...or these shares of the rule and of the client's sentence.
_SHARE_OF_RULE = 0.5
_SHARE_OF_SENTENCE = 0.5
# A phrase names a narrow subject if no more than so many of the client's sentences have it.
_MOST_WITH_PHRASE = 3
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
        self._terms = [terms_of(sentence.text) for sentence in sentences]
        self._index = TextIndex(self._terms)
        self._sentences_with = Counter(term for terms in self._terms for term in set(terms))
        phrases = Counter(phrase for terms in self._terms for phrase in set(pairwise(terms)))
        self._narrow_phrases = {one for one, count in phrases.items() if count <= _MOST_WITH_PHRASE}

    def closest_to(self, rule: Sentence) -> tuple[float, Sentence] | None:
        """Return the sentence on a rule's subject with the weight of what they share, or None."""
        terms = terms_of(rule.text[marker_length(rule.text) :])
        matches = [
            (self._weight(set(terms) & set(self._terms[number])), self._sentences[number])
            for number in list(self._index.scores(terms))[:_CANDIDATES]
            if self._have_one_subject(terms, self._terms[number])
        ]
        return max(matches, key=lambda match: match[0], default=None)

    def _have_one_subject(self, rule: list[str], sentence: list[str]) -> bool:
        shared = set(rule) & set(sentence)
        if len(shared) < 2:
            return False
        share_of_rule = self._weight(shared) / self._weight(set(rule))
        if set(pairwise(rule)) & set(pairwise(sentence)) & self._narrow_phrases:
            return share_of_rule >= _SHARE_WITH_PHRASE
        share_of_sentence = self._weight(shared) / self._weight(set(sentence))
        return share_of_rule >= _SHARE_OF_RULE and share_of_sentence >= _SHARE_OF_SENTENCE

    def _weight(self, terms: set[str]) -> float:
        """Return the sum of the terms' inverse document frequencies."""
        count = len(self._sentences)
        return sum(math.log((count + 2) / (self._sentences_with[term] + 1)) for term in terms)

    def close(self) -> None:
        self._index.close()
