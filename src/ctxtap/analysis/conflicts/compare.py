"""Whether two statements disagree.

There are two ways to disagree:

- Different values: "The fee is $5" and "The fee is $9".
- Opposite instructions: "Always cite sources" and "Never cite sources".

Either counts only if `subjects` finds that both statements are about one thing. Throughout,
`claim` is a statement of the material, and `other` is a statement from elsewhere in the context.
"""

import re

from ctxtap.analysis.conflicts.statements import Statement, Strength
from ctxtap.analysis.conflicts.subjects import same_subject
from ctxtap.analysis.conflicts.values import Value, agree, comparable

_DIGITS = re.compile(r"\d[\d.,]*")


def disagreement(claim: Statement, other: Statement) -> Strength | None:
    """Return how plainly two statements disagree, or None if they do not."""
    if _are_for_different_cases(claim, other) or not _are_opposed(claim, other):
        return None
    strength = same_subject(claim, other)
    # "Give refunds if asked" may only be an exception to "Never give refunds".
    if strength and bool(claim.condition) != bool(other.condition):
        return "suspected"
    return strength


def _are_opposed(claim: Statement, other: Statement) -> bool:
    if differing_values(claim, other):
        return not _different_values_can_both_hold(claim, other)
    return claim.negated != other.negated and _one_denies_the_other(claim, other)


def _are_for_different_cases(first: Statement, second: Statement) -> bool:
    """Return True for two branches: "If it is late, the fee is $9. Otherwise it is $5".

    "Escalate if it is over $200" and "Escalate if it is over $500" are one case with two limits.
    """
    if not first.condition or not second.condition or first.condition == second.condition:
        return False
    has_one_value = len(first.values) == len(second.values) == 1
    are_worded_alike = _DIGITS.sub("", first.condition) == _DIGITS.sub("", second.condition)
    return not (has_one_value and are_worded_alike and first.negated == second.negated)


def differing_values(claim: Statement, other: Statement) -> list[Value]:
    """Return the other's values that stand where the claim has one that the other lacks."""
    if other.is_field and other.value_terms & claim.names:
        return []  # the field only names the thing that the claim is about
    unmatched = [own for own in claim.values if not _has_counterpart(own, other)]
    return [
        value
        for value in other.values
        if any(comparable(own, value) for own in unmatched) and not _gives_value(claim, value)
    ]


def restates(claim: Statement, other: Statement) -> bool:
    """Return whether the other says what the claim says: "It lasts 14 days", "It lasts 2 weeks"."""
    return (
        claim.subject == other.subject
        and claim.negated == other.negated
        and bool(claim.values) == bool(other.values)
        and not differing_values(claim, other)
    )


def _has_counterpart(own: Value, other: Statement) -> bool:
    return any(comparable(own, value) and agree(own, value) for value in other.values)


def _gives_value(statement: Statement, value: Value) -> bool:
    return any(agree(own, value) for own in statement.values)


def _different_values_can_both_hold(claim: Statement, other: Statement) -> bool:
    """Return whether two statements leave room for each other, though their values differ."""
    if claim.denies or other.denies:
        return True  # "The fee is $30" and "The fee is not $45"
    if _are_floor_and_ceiling(claim, other) and claim.negated == other.negated:
        return not _floor_is_above_ceiling(claim, other)
    return _is_instance_under_limit(claim, other) or _is_instance_under_limit(other, claim)


def _are_floor_and_ceiling(first: Statement, second: Statement) -> bool:
    """Return True for "The minimum order is $20" and "The maximum order is $900"."""
    return {first.bound, second.bound} == {"upper", "lower"}


def _floor_is_above_ceiling(first: Statement, second: Statement) -> bool:
    """Return True for "Write at least 300 words" and "Write at most 100 words"."""
    lower, upper = (first, second) if first.bound == "lower" else (second, first)
    floor = lower.values[0].readings[0][0]
    ceiling = upper.values[0].readings[0][0]
    return isinstance(floor, float) and isinstance(ceiling, float) and floor > ceiling


def _is_instance_under_limit(instance: Statement, limit: Statement) -> bool:
    """Return True for "My delivery took 3 days" and "Delivery takes up to 5 days"."""
    is_general_limit = limit.bound is not None and not limit.is_instance
    return is_general_limit and instance.is_instance and instance.bound is None


def _one_denies_the_other(claim: Statement, other: Statement) -> bool:
    """Return whether two statements, of which one is negated, speak of the same values or of none.

    "Deploy on Friday" and "Never deploy on Friday" do. "Deploy" and "Never deploy on Friday" do
    not, for the second is only an exception.
    """
    if _are_floor_and_ceiling(claim, other):
        return False
    has_name = any(value.kind == "name" for value in claim.values + other.values)
    if not has_name and len(claim.values) != len(other.values):
        return False
    return all(_gives_value(other, own) for own in claim.values)
