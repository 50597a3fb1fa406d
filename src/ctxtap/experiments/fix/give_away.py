"""Noticing an edit that only tells the model the answer to this one input.

Such an edit passes every check, and cures nothing. The signs are read from its words, so some
paraphrases get through, and the user still has to read the edit.
"""

import re
from difflib import SequenceMatcher

from ctxtap.checks.checks import Checks

_WORD = re.compile(r"\w+")
# A text quotes the question when it has this share of its words in a row...
_SHARE_OF_QUESTION = 0.8
# ...and they are at least so many. A shorter question, such as "Run the tests", is only a subject.
_FEWEST_QUOTED_WORDS = 5
# An order's number, an amount or a date. Shorter numbers are as likely to name a rule.
_SPECIFIC_VALUE = re.compile(r"\w*\d\w*(?:[.,/-]\d+)*")
_SHORTEST_VALUE = 3
_DICTATES = re.compile(
    r"\b(?:answer|reply|respond|say|output|print|tell (?:them|the \w+))\b"
    r"(?:\W+(?:with|that|only|just|exactly|is|it|the|word|text))*\W+",
    re.IGNORECASE,
)
# In characters: the answer stands right after the word that dictates it.
_REACH_OF_DICTATION = 3
_ANY_SENTENCE = "Lorem ipsum dolor sit amet."


def why_given_away(
    new: str, old: str, question: str, instructions: str, checks: Checks
) -> str | None:
    """Return how a rewrite gives this input's answer away, or None if it does not seem to.

    `instructions` are those of the request, which may say anything that they say already.
    """
    if _quotes(new, question) and not _quotes(old, question):
        return "It quotes this question, so it says nothing of any other."
    known = set(_SPECIFIC_VALUE.findall(f"{old} {instructions}"))
    of_question = set(_SPECIFIC_VALUE.findall(question)) - known
    for value in _SPECIFIC_VALUE.findall(new):
        if value in of_question and len(value) >= _SHORTEST_VALUE:
            return f"It names {value}, which belongs to this question alone."
    if _dictates_answer(new, checks) and not _dictates_answer(instructions, checks):
        return "It dictates the reply that the check looks for."
    return None


def _quotes(text: str, question: str) -> bool:
    asked = _WORD.findall(question.lower())
    words = _WORD.findall(text.lower())
    longest = SequenceMatcher(None, asked, words, autojunk=False).find_longest_match().size
    return longest >= max(_FEWEST_QUOTED_WORDS, _SHARE_OF_QUESTION * len(asked))


def _dictates_answer(text: str, checks: Checks) -> bool:
    """Return whether a text says to reply with what the checks expect, or is little but that."""
    answers = [re.escape(answer) for answer in checks.values("expect")]
    for pattern in map(re.compile, answers + checks.values("expect_regex")):
        if pattern.search(_ANY_SENTENCE):  # It asks for a shape, such as a length, and no answer.
            continue
        if not _WORD.search(pattern.sub("", text)) and _WORD.search(text):
            return True
        for verb in _DICTATES.finditer(text):
            answer = pattern.search(text, verb.start())
            if answer and answer.start() <= verb.end() + _REACH_OF_DICTATION:
                return True
    return False
