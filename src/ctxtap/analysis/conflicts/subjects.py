"""Whether two statements are about the same thing.

Subjects are sets of terms, and two that mean the same are seldom equal, because people add and
leave out words. So the question is what the terms that only one side has are doing there:

- They may name another thing: order 551 and order 552. Then the subjects differ.
- They may stand in the same place: gross weight and net weight. Then the subjects differ too.
- They may narrow the subject: the limit and the avatar limit. Then it is in doubt.
- They may be incidental, and few beside the shared terms. Then the subject is the same.

A field has a very short subject, its key, so it is helped out by the rest of its record.
"""

from dataclasses import dataclass
from typing import Literal

from ctxtap.analysis.conflicts import english
from ctxtap.analysis.conflicts.statements import (
    VALUE_TOKEN,
    Statement,
    Strength,
    Terms,
    Token,
    stop_words,
)

# These shares are judgements. Coverage is the share of the claim's subject that the other has.
# Below this the subjects differ.
_LEAST_COVERAGE = 0.5
# Below this they are at best suspected to be the same.
_PLAIN_COVERAGE = 0.6
# The same, when what the other lacks narrows the claim.
_PLAIN_COVERAGE_IF_NARROWED = 0.7
# Focus is the share of shared terms in what the other says before its value. Below this, the other
# is mostly about something else.
_PLAIN_FOCUS = 0.4

# In letters. Shorter stems start too many other words: "port" is not "portrait".
_SHORTEST_PREFIX = 5
# In tokens. A clause usually names its subject at its start.
_SUBJECT_REACH = 4
# A key with more terms than this that the prose lacks is about something else.
_MOST_EXTRA_KEY_TERMS = 2

_PREPOSITIONS = stop_words(*english.PREPOSITIONS)
_STARTS_PREDICATE = stop_words("is", "are") | {VALUE_TOKEN}
_LINKING_VERBS = stop_words("is", "are", "was", "were")
_ALWAYS_RESTRICTS = stop_words("for", "with")
_RESTRICTS_A_SUBJECT = stop_words("on", "in", "of")

type _Slot = tuple[Literal["between", "after", "before"], Token | None, Token | None]
"""A place in a clause, known by the token before it, the token after it, or both."""


def same_subject(claim: Statement, other: Statement) -> Strength | None:
    """Return how plainly two statements are about one thing, or None if they are not."""
    if name_different_things(claim, other):
        return None
    if claim.is_field and other.is_field:
        return _compare_fields(claim, other)
    if other.is_field:
        return _compare_prose_with_field(claim, other)
    if claim.is_field:
        return _compare_prose_with_field(other, claim)
    return _compare_prose(claim, other)


# Names and ids


def name_different_things(first: Statement, second: Statement) -> bool:
    """Return whether their ids, names or records say that they are about different things."""
    return (
        _records_have_different_ids(first, second)
        or _names_what_the_other_does_not(first, second)
        or _names_what_the_other_does_not(second, first)
    )


def _records_have_different_ids(first: Statement, second: Statement) -> bool:
    """Return True for fields of `{"order": "A1", ...}` and of `{"order": "B2", ...}`."""
    first_ids = dict(first.identity)
    second_ids = dict(second.identity)
    return any(first_ids[key] != second_ids[key] for key in first_ids.keys() & second_ids.keys())


def _names_what_the_other_does_not(first: Statement, second: Statement) -> bool:
    """Return whether the first has a name that the second lacks, and the second has its own.

    "Order 1042 totals $30" has one beside "Order 1043 totals $45", but not beside "The order
    totals $45", which may be the same order.
    """
    unmatched = first.names - second.subject
    if second.is_field:
        unmatched -= second.nearby
    if not unmatched:
        return False
    if _has_id(unmatched) and _record_has_another_id(second, first):
        return True

    unrelated_fields = [field for field in second.identity if not field.terms & first.subject]
    second_names = second.names - first.subject
    if second_names:
        # An id and a proper noun may be two names for one thing: employee E-204 may be Ann.
        are_of_one_sort = _has_id(unmatched) == _has_id(second_names)
        return are_of_one_sort or bool(unrelated_fields)
    return bool(unrelated_fields) and len(unrelated_fields) == len(second.identity)


def _has_id(terms: Terms) -> bool:
    return any(term.kind == "id" for term in terms)


def _record_has_another_id(in_record: Statement, other: Statement) -> bool:
    """Return True for a field of `{"order_id": 552, ...}` and "Order 551 ships on May 4"."""
    return any(_has_id(field.terms - other.subject) for field in in_record.identity)


# A field and a field


def _compare_fields(claim: Statement, other: Statement) -> Strength | None:
    """Compare two fields. They need the same key, and plainly the same record or none."""
    if claim.subject != other.subject:
        return None
    if not claim.subject and claim.key != other.key:
        return None  # keys such as "date" and "time" are all stop words
    claim_ids = {field.terms for field in claim.identity}
    other_ids = {field.terms for field in other.identity}
    are_both_anonymous = not claim_ids and not other_ids
    return "observed" if are_both_anonymous or claim_ids & other_ids else "suspected"


# Prose and prose


@dataclass(frozen=True, slots=True)
class _SubjectOverlap:
    """How the subjects of two clauses differ."""

    shared: Terms
    missing: Terms
    """The claim's terms that the other lacks."""
    extra: Terms
    """The other's terms that the claim lacks."""
    leading: Terms
    """The extra terms that come before the other's first value, where its subject is named."""
    coverage: float
    focus: float


def _compare_prose(claim: Statement, other: Statement) -> Strength | None:
    shared = claim.subject & other.subject
    if not shared:
        return None
    missing = _lacking(claim.subject, other.subject)
    extra = _lacking(other.subject, claim.subject)
    if _swap_a_term(claim, missing, other, extra):
        return None

    # A term is not lacking if it stands close by, as in the heading.
    overlap = _overlap(claim, other, shared, missing - other.nearby, extra - claim.nearby)
    if _share_too_little(overlap):
        return None

    share_a_name = bool(shared & claim.names)
    claim_is_narrower = _is_narrowed(claim, overlap.missing, shared, share_a_name)
    other_is_narrower = _is_narrowed(other, overlap.extra, shared, share_a_name)
    if claim_is_narrower and other_is_narrower:
        return None
    needed_coverage = _PLAIN_COVERAGE_IF_NARROWED if claim_is_narrower else _PLAIN_COVERAGE
    is_in_doubt = (
        other_is_narrower
        or overlap.coverage < needed_coverage
        or overlap.focus < _PLAIN_FOCUS
        or bool(overlap.missing & claim.names)
        or _differences_outweigh_shared_terms(claim, other, overlap)
    )
    return "suspected" if is_in_doubt else "observed"


def _overlap(
    claim: Statement, other: Statement, shared: Terms, missing: Terms, extra: Terms
) -> _SubjectOverlap:
    before_value = other.tokens
    if VALUE_TOKEN in other.tokens:
        before_value = other.tokens[: other.tokens.index(VALUE_TOKEN)]
    leading = extra.intersection(before_value)
    coverage = 1 - len(missing) / len(claim.subject)
    focus = len(shared) / (len(shared) + len(leading))
    return _SubjectOverlap(shared, missing, extra, leading, coverage, focus)


def _share_too_little(overlap: _SubjectOverlap) -> bool:
    """Return whether two clauses have too little in common to be about one thing.

    One shared term is enough only if there is next to nothing else. It is not enough for "The
    shop opens at 9 am" and "Deliveries reach the shop at 7 am".
    """
    if overlap.coverage < _LEAST_COVERAGE:
        return True
    if len(overlap.shared) > 1:
        return False
    each_has_own_terms = bool(overlap.missing and overlap.extra)
    return each_has_own_terms or len(overlap.missing) > 1 or len(overlap.leading) > 1


def _are_opposite_instructions(claim: Statement, other: Statement) -> bool:
    return claim.negated != other.negated and not claim.values


def _differences_outweigh_shared_terms(
    claim: Statement, other: Statement, overlap: _SubjectOverlap
) -> bool:
    """Return whether each side has terms of its own, and the shared terms do not outnumber them.

    They do not in "The tax return is due by May 1" and "The tax return was filed on May 9".
    Instructions have no value to show that they speak of one thing, so they need one term more.
    """
    if not overlap.missing or not overlap.leading:
        return False
    differences = len(overlap.missing) + len(overlap.leading)
    if _are_opposite_instructions(claim, other):
        differences += 1
    return len(overlap.shared) <= differences


# Prose and a field


def _compare_prose_with_field(prose: Statement, field: Statement) -> Strength | None:
    """Return how surely a sentence and a record's field have one subject, or None if they do not.

    `missing` are the sentence's terms that the field and its record lack, and `extra` are the
    key's terms that the sentence lacks. The more there are, the less sure it is. A sentence that
    names the record, as "Order 1042 ships on Monday" names `{"id": 1042, ...}`, is allowed more.
    """
    prose_terms = prose.subject | prose.nearby
    names_record = any(identifying.terms & prose_terms for identifying in field.identity)
    missing = _lacking(prose.subject, field.subject | field.nearby)
    extra = _lacking(field.subject, prose_terms)

    if not prose.subject & field.subject:
        return None

    lacks_most_of_prose = len(missing) > max(len(prose.subject) / 2, 1)
    if lacks_most_of_prose or _swap_a_term(prose, missing, field, extra):
        return None

    prose_is_narrower = _is_narrowed(prose, missing, prose.subject - missing, names_record)
    if prose_is_narrower and field.identity and not names_record:
        return None  # the prose picks out one thing, and the record is about another
    if extra and (missing or len(extra) > _MOST_EXTRA_KEY_TERMS):
        return "suspected" if names_record and len(extra) == 1 else None

    # Prose that names the record may differ from the key by a little more.
    if names_record:
        is_in_doubt = len(missing) > 2
    else:
        is_in_doubt = len(missing) > 1 or prose_is_narrower or bool(extra)
    return "suspected" if is_in_doubt else "observed"


# What the unshared terms do


def _lacking(terms: Terms, others: Terms) -> Terms:
    """Return the terms that `others` does not have in any form."""
    return frozenset(
        term for term in terms - others if not any(_are_one_word(term, other) for other in others)
    )


def _are_one_word(first: Token, second: Token) -> bool:
    """Return whether one stem starts the other, as "insur" (insured) does "insuran" (insurance)."""
    if first.kind != "stem" or second.kind != "stem":
        return False
    if min(len(first.text), len(second.text)) < _SHORTEST_PREFIX:
        return False
    return first.text.startswith(second.text) or second.text.startswith(first.text)


def _swap_a_term(first: Statement, first_own: Terms, second: Statement, second_own: Terms) -> bool:
    """Return whether each has a term of its own in the same place: gross weight, net weight."""
    return not _slots(first, first_own).isdisjoint(_slots(second, second_own))


def _slots(statement: Statement, terms: Terms) -> set[_Slot]:
    """Return the places where some terms stand. One neighbour marks one, unless a stop word."""
    padded = [None, *statement.without_articles(), None]
    slots: set[_Slot] = set()
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        if token not in terms:
            continue
        slots.add(("between", before, after))
        if before and (before.kind != "stop-word" or before in _PREPOSITIONS):
            slots.add(("after", before, None))
        if after and after.kind != "stop-word":
            slots.add(("before", None, after))
    return slots


def _is_narrowed(statement: Statement, own: Terms, shared: Terms, share_a_name: bool) -> bool:
    """Return whether one of a statement's own terms picks out a narrower thing.

    Once both statements name the same thing, a mere description of it narrows nothing.
    """
    tokens = statement.without_articles()
    for index, token in enumerate(tokens):
        if token not in own:
            continue
        if _follows_restricting_preposition(tokens, index):
            return True
        if share_a_name:
            continue
        if _is_head_of_subject(tokens, index, shared):
            return True
        if token in statement.names or _modifies_shared_term(statement, tokens, index, shared):
            return True
    return False


def _precedes_predicate(tokens: list[Token], index: int) -> bool:
    return not _STARTS_PREDICATE.isdisjoint(tokens[index:])


def _follows_restricting_preposition(tokens: list[Token], index: int) -> bool:
    """Return True for "students" in "$5 for students" and "Europe" in "the fee in Europe is $5"."""
    if index == 0:
        return False
    before = tokens[index - 1]
    if before in _ALWAYS_RESTRICTS:
        return True
    return before in _RESTRICTS_A_SUBJECT and _precedes_predicate(tokens, index)


def _is_head_of_subject(tokens: list[Token], index: int, shared: Terms) -> bool:
    """Return True for "density" in "the population density is 12"."""
    follows_shared_term = index > 0 and tokens[index - 1] in shared
    return follows_shared_term and not _LINKING_VERBS.isdisjoint(tokens[index + 1 : index + 2])


def _modifies_shared_term(
    statement: Statement, tokens: list[Token], index: int, shared: Terms
) -> bool:
    """Return True for "avatar" in "avatar limit is 2 MB" and "debug" in "delete debug logs"."""
    is_before_shared_term = index + 1 < len(tokens) and tokens[index + 1] in shared
    if not is_before_shared_term or index >= _SUBJECT_REACH:
        return False
    if _precedes_predicate(tokens, index):
        return True
    # An instruction's first term is its verb, which modifies nothing.
    follows_a_verb = any(token.kind != "stop-word" for token in tokens[:index])
    return follows_a_verb and not statement.values
