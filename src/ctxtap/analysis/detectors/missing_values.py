"""Finds `undefined`, `None` and the like where a value belongs, for `stringified-object`.

These are words too: "Allergies: None", "return null", "undefined behaviour". So one counts only
where the words before it call for a name, a date or the like.
"""

import re

from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import first_matches
from ctxtap.context.model import Span

# People write the others on purpose, to say that there is nothing.
_NEVER_MEANT = ("undefined", "NaN", "<nil>", "(null)", "Invalid Date")
_WORDS = (*_NEVER_MEANT, "None", "null", "nil", "nan", "Array")
_NO_VALUE = re.compile(rf"(?:{'|'.join(map(re.escape, _WORDS))})(?![a-z\d_-])")
_ALWAYS_HAS_A_VALUE = (
    r"(?:name|user|customer|date|time|today|language|locale|question|query|context|input|task|role"
    r"|id|e-?mail|location|city|directory|tier|plan|topic|instructions|prompt|document|message"
    r"|memory|history)"
)
_LABEL_THAT_NEEDS_ONE = re.compile(
    rf"(?<![a-z]){_ALWAYS_HAS_A_VALUE}s?\**[:>][\s*]*$|^(?:hello|hi|dear) $"
)
# A person may have none of these, and a form then says "None".
_LABEL_OF_AN_OPTION = re.compile(
    r"(?:tier|plan|history|memory|instructions|e-?mail"
    r"|\b(?:previous|prior|other|additional|special|middle|preferred|gift) \w+)s?\W*$"
)
_SENTENCE_THAT_NEEDS_ONE = re.compile(
    rf"(?:\b{_ALWAYS_HAS_A_VALUE}(?: is)?|\b(?:hello|hi|dear|welcome|named|called|you are),?"
    r"|\b(?:helping|assisting|in|at|for|from|on|by|user as|(?:talk|speak|chatt)ing (?:to|with))"
    r"|\bundefined) $|[$€£#]$"
)
_ENDS_ITS_PHRASE = re.compile(
    r"\s*$|[.,!?;:)](?:\s|$)|['’]s\b"
    r"| (?:and|with|who|from|in|at|on|for|to|about|has|is|today|only|undefined|None|null)\b"
)
_SPEAKS_OF_VALUES = re.compile(
    r"\b(?:if|when|unless|otherwise|or|not|no|set|use|returns?|defaults?|values?|fields?|json|types?"
    r"|missing|empty|check\w*|handl\w+|pass|results? in|variables?|optional|propert\w+)\b"
)
_JSON_STRING_VALUE = re.compile(r'":\s?"$')


def missing_values(text: Text) -> list[Span]:
    """Return the spans of the words for no value that stand where a value belongs."""
    content = text.content
    if content.strip() == "undefined":
        return [(0, len(content))]
    if text.standing in ("file", "typed", "rules", "tool"):
        return []
    if not any(word in content for word in _WORDS):
        return []
    matches = first_matches(_NO_VALUE, content)
    return [match.span() for match in matches if _is_in_a_values_place(text, match)]


def _is_in_a_values_place(text: Text, match: re.Match[str]) -> bool:
    around = text.around
    span = match.span()
    word = match[0]
    before = around.before(span).lower()
    if word == "undefined" and _is_glued_to_a_sentence(text, span):
        return not around.is_code(span)
    if before[-1:].isalnum() or before.endswith(("_", ".")) or around.after(span)[:1].isalnum():
        return False
    if around.is_whole_text(span):
        # A person may answer "None", and a tool that has nothing to say returns it.
        return text.standing == "prompt" or (text.standing == "turn" and word == "null")
    if around.is_code(span) or around.is_shown(span):
        return False
    if text.standing in ("turn", "data") and around.talks_of_bugs:
        return False
    if around.is_value(span):
        return _is_a_labels_value(text, span, word, before)
    if text.standing == "data" and word not in _NEVER_MEANT:
        return False
    if around.is_about_programming or _SPEAKS_OF_VALUES.search(around.rest_of_line(span)):
        return False
    is_called_for = _SENTENCE_THAT_NEEDS_ONE.search(before[-40:])
    return bool(is_called_for and _ENDS_ITS_PHRASE.match(around.after(span)))


def _is_glued_to_a_sentence(text: Text, span: Span) -> bool:
    """Return whether a word was added to a prompt with no space, as `prompt + extra` does it."""
    if text.standing != "prompt" or text.around.is_about_programming:
        return False
    return text.around.before(span).endswith((".", "!")) or text.around.after(span)[:1].isupper()


def _is_a_labels_value(text: Text, span: Span, word: str, before: str) -> bool:
    if text.around.is_quoted(span):
        is_json = text.standing == "data" and _JSON_STRING_VALUE.search(before)
        return bool(is_json) and word in ("undefined", "Invalid Date")
    if word == "NaN" and text.standing == "data":
        return False  # Tables of numbers use it for a gap.
    if word in _NEVER_MEANT:
        return not _SPEAKS_OF_VALUES.search(before)
    if text.standing in ("data", "client") or text.around.is_about_programming:
        return False
    is_a_paragraph = text.content[max(span[0] - 2, 0) : span[0]] == "\n\n"
    if is_a_paragraph and text.standing == "prompt" and not text.around.lead_in(span):
        return True
    label = before if before.strip() else text.around.lead_in(span)
    if word == "None" and _LABEL_OF_AN_OPTION.search(label[-40:]):
        return False
    return _LABEL_THAT_NEEDS_ONE.search(label[-40:]) is not None
