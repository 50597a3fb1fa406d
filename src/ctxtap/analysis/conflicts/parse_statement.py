"""Reading a clause or a field as a statement.

The values are found first. Then each is given a role: most say something of the subject, but some
only say which thing is meant, and become part of the subject. The words between the values give
the rest of the subject, and the negations.
"""

import re
from dataclasses import dataclass, field

from ctxtap.analysis.conflicts import english
from ctxtap.analysis.conflicts.clauses import Heading, SplitText, TextPiece
from ctxtap.analysis.conflicts.parse_values import values_in
from ctxtap.analysis.conflicts.records import SWITCH_WORDS, surroundings
from ctxtap.analysis.conflicts.rewording import field_in_words, reworded
from ctxtap.analysis.conflicts.statements import (
    VALUE_TOKEN,
    WORD,
    Bound,
    Statement,
    Terms,
    Token,
    id_token,
    terms_in,
    word_token,
)
from ctxtap.analysis.conflicts.values import Value

# Words before a clause proper: "Reminder: ", "Please note that ", "According to the memo, ".
_LEAD_IN = re.compile(
    r"[^:]{1,70}: (?=\S+ \S+ \S+ )|(?:\w+ ){1,5}that (?=(?:the|all|your|our|we|you) )"
    r"|(?:According to|From now on|Actually|However|Sorry|Also|Yes|No)\b[^,]{0,40}, "
)
_CONDITION = re.compile(
    r"(?i)\b(?:otherwise|else)\b|\b(?:if|when|whenever|unless|except|during|while)\b[^,:]*"
)
_FORBIDS = re.compile(r"(?i)\b(?:never|not|don['’]?ts?|avoid|bad|wrong|forbidden|prohibited)\b")
_DENIES = re.compile(r"(?i)\b(?:not|never|no|cannot|avoid)\b|n['’]t\b")
_ONE_OCCASION = re.compile(r"(?i)\b(?:my|took|last|yesterday|ago|this one)\b")
_UPPER_BOUND = re.compile(
    r"(?i)\b(?:max(?:imum)?|up to|at most|or (?:less|fewer)|under|below|limit|cap(?:ped)?)\b"
)
_LOWER_BOUND = re.compile(r"(?i)\b(?:min(?:imum)?|at least|or more|above|over|more than)\b")
_RANGE = re.compile(r"\d ?(?:to|–|-) ?\$?\d+ ?[a-z%]|\bwithin\b")
_BEFORE_FORMER_VALUE = re.compile(
    r"(?i)(?:\b(?:from|was|were|previously|formerly|instead of|rather than)|, not|\(not) (?:the )?$"
)
_TELLS_OF_CHANGE = re.compile(
    r"(?i)chang|mov|rais|creas|reduc|lower|drop|resched|now|not |instead|rather|previous"
)
_ENDS_IN_PROPER_NAME = re.compile(
    r"\b(?:is|are|was|be|by|now)\s+"
    r"(?P<name>(?:(?:Dr|Mrs?|Ms)\.? )?[A-Z][\w'’&.-]*(?: [A-Z][\w'’&-]*){0,3})\W*$"
)
_ENDS_IN_PLAIN_WORD = re.compile(
    r"(?i)\b(?:is|are|was|be)\s+(?:now |set to |currently )?"
    r"[\"'`]?(?P<name>[a-z][\w./-]*\w)[\"'`]?\W*$"
)
_TITLE = re.compile(r"^(?:dr|mrs?|ms)\.? ")
_VERB = re.compile(r"(?:['’]s)? (?:is|are|was|were|has|have|had|will|must|can)\b")
_HYPHENATED_ADJECTIVE = re.compile(r"\w+-[a-z]+")

# In characters: about one sentence, which is as far back as a clause tends to leave its subject.
_LOOK_BEHIND = 100
# In characters: room for the longest match of `_BEFORE_FORMER_VALUE`.
_FORMER_VALUE_REACH = 20
# In characters: what may stand before a clause's first word or after its last, such as `."`.
_PUNCTUATION_MARGIN = 2


@dataclass(slots=True)
class _Tokenized:
    """What has been read of a clause so far."""

    tokens: list[Token] = field(default_factory=list)
    names: set[Token] = field(default_factory=set)
    values: list[Value] = field(default_factory=list)
    negations: int = 0


def parse_statement(split: SplitText, piece: TextPiece) -> Statement:
    """Return what one piece of a text says."""
    piece, is_list_item = split.trimmed(piece)
    heading = split.heading_above(piece)
    record = surroundings(piece.record, piece.key)
    nearby = terms_in(heading.text) | record.nearby
    text = split.text_of(piece)

    value_terms: Terms = frozenset()
    if piece.key:
        label, value_text = field_in_words(piece.key, text)
        clause = label + value_text
        read = _tokenize(clause, _field_values(label, value_text), labels=[], has_names=False)
        value_terms = terms_in(text)
    else:
        lead_in, clause = _split_lead_in(text)
        clause = reworded(clause)
        values = _clause_values(clause)
        read = _tokenize(clause, values, _labels(clause, values), has_names=not clause.isupper())
        nearby |= terms_in(lead_in) | terms_in(_text_just_before(split, piece))

    forbidden = is_list_item and not read.negations and _heads_forbidden_things(heading)
    return Statement(
        span=split.original_span(piece),
        section=heading.end,
        tokens=tuple(read.tokens),
        subject=frozenset(token for token in read.tokens if token.kind in ("stem", "id")),
        names=frozenset(read.names),
        nearby=nearby,
        values=tuple(read.values),
        negated=read.negations % 2 == 1 or forbidden,
        denies=bool(_DENIES.search(clause)) or forbidden,
        bound=_bound(clause),
        is_instance=bool(_ONE_OCCASION.search(clause)),
        condition="" if piece.key else _condition(text),
        key=piece.key.lower(),
        value_terms=value_terms,
        identity=record.identity,
    )


def _split_lead_in(text: str) -> tuple[str, str]:
    """Return the lead-in, if there is one, and the clause proper."""
    lead_in = _LEAD_IN.match(text)
    end = lead_in.end() if lead_in else 0
    return text[:end], text[end:]


def _condition(text: str) -> str:
    match = _CONDITION.search(text)
    return match[0].lower().rstrip(". ") if match else ""


def _text_just_before(split: SplitText, piece: TextPiece) -> str:
    """Return what comes shortly before a piece, within its paragraph."""
    before = split.text[max(0, piece.start - _LOOK_BEHIND) : piece.start]
    return before.rpartition("\n\n")[2]


def _heads_forbidden_things(heading: Heading) -> bool:
    """Return whether a heading negates each item under it, as "Never do these:" does."""
    return heading.text.endswith(":") and bool(_FORBIDS.search(heading.text))


def _bound(clause: str) -> Bound | None:
    upper = _UPPER_BOUND.search(clause)
    lower = _LOWER_BOUND.search(clause)
    if upper and lower:
        return "both"
    if upper:
        return "upper"
    if lower:
        return "lower"
    if _RANGE.search(clause):
        return "range"
    return None


def _field_values(label: str, text: str) -> list[Value]:
    """Return the values in a field's text, or else the whole text as a name.

    A switch such as "false" is no value: it is read as a word, which may negate the clause.
    """
    if not text or text.lower() in SWITCH_WORDS:
        return []
    clause = label + text
    values = [value for value in values_in(clause) if value.start >= len(label)]
    if values:
        return values
    name = text.lower().replace("_", " ")
    return [Value("name", ((name,),), len(label), len(clause))]


def _clause_values(clause: str) -> list[Value]:
    """Return the values of a clause of prose, in order."""
    found = values_in(clause)
    values = [value for value in found if not _may_be_qualifier(clause, value)]
    if not values:
        values = found
    if any(_is_plainly_a_value(clause, value) for value in values):
        return values
    name = _closing_name(clause)
    if name and all(value.end <= name.start for value in values):
        return [*values, name]
    return values


def _may_be_qualifier(clause: str, value: Value) -> bool:
    """Return whether a value, beside another, would only say which thing is meant.

    "Monthly" does so in "the monthly rent is £900", and "Sundays" in "it shuts at 4 pm on Sundays".
    """
    is_plural_weekday = value.kind == "weekday" and clause[value.end - 1] == "s"
    return is_plural_weekday or value.kind in english.CHOICES


def _is_plainly_a_value(clause: str, value: Value) -> bool:
    """Return False for an id or a number in mid-clause, as in "room 12 is booked by Ann"."""
    ends_clause = len(clause) - value.end <= _PUNCTUATION_MARGIN
    return ends_clause or value.kind not in ("id", "number")


def _closing_name(clause: str) -> Value | None:
    """Return the name or plain word that a clause ends by giving: "the manager is Priya Raman"."""
    match = _ENDS_IN_PROPER_NAME.search(clause)
    if not match and english.ATTRIBUTES.intersection(clause.lower().split()[:-1]):
        match = _ENDS_IN_PLAIN_WORD.search(clause)
    if not match:
        return None
    written = match["name"]
    if not english.stem(written.split()[-1]) or re.search(r"\d", written):
        return None
    name = _TITLE.sub("", written.lower().rstrip("."))
    return Value("name", ((name,),), *match.span("name"))


def _labels(clause: str, values: list[Value]) -> list[Value]:
    """Return the values that say which thing is meant: the 1042 of "order 1042 totals $30"."""
    labels = [value for value in values if _is_label(clause, value, value is values[-1])]
    if labels and len(labels) == len(values):
        # Something must be said of the thing. "Aisle 9 was swept" names an aisle, and so does
        # "never enter aisle 9", but "it is in aisle 9" gives the aisle as a value.
        verb_follows = _VERB.match(clause, labels[-1].end)
        if not verb_follows and not _FORBIDS.search(clause):
            labels.pop()
    return labels


def _is_label(clause: str, value: Value, is_last: bool) -> bool:
    """Return whether a value looks like part of a thing's name."""
    text = clause[value.start : value.end]
    if value.unit == "year":
        return True  # "revenue for 2024"
    if value.kind in ("duration", "number") and _HYPHENATED_ADJECTIVE.fullmatch(text):
        if not is_last:
            return True  # "the two-year mortgage costs 4%"
    elif value.kind in ("id", "version") or (value.kind == "address" and not is_last):
        return _word_before(clause, value).lower() not in ("is", "are", "be")
    return value.kind == "number" and _numbers_a_noun(clause, value)


def _numbers_a_noun(clause: str, number: Value) -> bool:
    """Return whether digits follow a noun, as in "room 12", and not a verb: "seats 8 guests"."""
    is_spelled_out = clause[number.start].isalpha()
    follows_a_word = clause[: number.start].rstrip(" #<")[-1:].isalpha()
    if is_spelled_out or not follows_a_word:
        return False
    before = _word_before(clause, number)
    after = clause[number.end :].split()
    follows_a_verb = before.endswith("s") and not before[0].isupper()
    counts_a_plural = bool(after) and after[0].endswith("s")
    if follows_a_verb and counts_a_plural:
        return False
    return bool(english.stem(before))


def _word_before(clause: str, value: Value) -> str:
    words: list[str] = WORD.findall(clause, 0, value.start)
    return words[-1] if words else ""


def _tokenize(clause: str, values: list[Value], labels: list[Value], has_names: bool) -> _Tokenized:
    """Read a clause from left to right. With `has_names`, a capital marks a proper noun."""
    read = _Tokenized()
    has_several_values = len(values) - len(labels) > 1
    done = 0
    for value in values:
        _read_words(read, clause, done, value.start, has_names)
        done = value.end
        if value in labels:
            token = id_token(clause[value.start : value.end])
            read.tokens.append(token)
            read.names.add(token)
            continue
        read.tokens.append(VALUE_TOKEN)
        if not (has_several_values and _is_former_value(clause, value)):
            read.values.append(value)
    _read_words(read, clause, done, len(clause), has_names)
    return read


def _read_words(read: _Tokenized, clause: str, start: int, end: int, has_names: bool) -> None:
    """Add the words of `clause[start:end]` to `read`."""
    for match in WORD.finditer(clause, start, end):
        word = match[0].lower().replace("’", "'")
        if word in english.NEGATIONS or word in english.OPPOSITES:
            read.negations += 1
        token = word_token(word)
        read.tokens.append(token)
        has_capital_in_mid_clause = match[0][0].isupper() and match.start() > _PUNCTUATION_MARGIN
        if has_names and has_capital_in_mid_clause and token.kind == "stem":
            read.names.add(token)


def _is_former_value(clause: str, value: Value) -> bool:
    """Return whether a value no longer holds: the 25 MB of "raised from 25 MB to 80 MB"."""
    reach = max(0, value.start - _FORMER_VALUE_REACH)
    if not _BEFORE_FORMER_VALUE.search(clause, reach, value.start):
        return False
    return bool(_TELLS_OF_CHANGE.search(clause))
