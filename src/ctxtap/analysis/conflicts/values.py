"""A date, time, amount, quantity, version or id, and whether two of them agree."""

import math
from typing import Literal, NamedTuple, get_args

from ctxtap.analysis.conflicts.english import Choice

type Measure = Literal[
    "duration",
    "size",
    "mass",
    "length",
    "volume",
    "speed",
    "power",
    "percent",
    "temperature",
    "money",
]
type ValueKind = (
    Literal["address", "date", "id", "name", "number", "phone", "time", "version", "weekday"]
    | Measure
    | Choice
)
type Meaning = tuple[float | str | None, ...]
"""The parts of one meaning, such as a year, a month and a day. None is a part that is not given."""

ZONE_OFFSETS = {
    "utc": 0,
    "gmt": 0,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "est": -5,
    "edt": -4,
    "pst": -8,
    "pdt": -7,
    "jst": 9,
}
"""Hours ahead of UTC."""

_MEASURES = frozenset(get_args(Measure.__value__))
_CONVERTIBLE_MEASURES = _MEASURES - {"money", "percent"}
# One thing may be written as either kind of a pair: "1.27" is a number and "v1.27" a version.
_INTERCHANGEABLE_KINDS = (
    {"version", "number"},
    {"id", "number"},
    {"id", "name"},
    {"phone", "number"},
    {"id", "version"},
)
# People round when they convert: 50 lb is "23 kg". The size of the margin is a judgement.
_CONVERSION_TOLERANCE = 0.025
# Enough for the rounding of floats, and no more.
_FLOAT_TOLERANCE = 1e-12


class Value(NamedTuple):
    """Something that a statement says of its subject, reduced to one spelling."""

    kind: ValueKind
    readings: tuple[Meaning, ...]
    """What it may mean: 03/04/2026 has two readings. A measure is in its base unit."""
    start: int = 0
    end: int = 0
    written: float | None = None
    """Its number as it was written, without the unit."""
    unit: str = ""
    """A currency, a time zone or a mark of a measure's unit. For a number, "count" or "year"."""


def comparable(first: Value, second: Value) -> bool:
    """Return whether two values could answer one question, as two dates can.

    $10 and €9 are not comparable, for they may be one price. $10 and €10 are.
    """
    if _in_different_currencies(first, second):
        return first.written == second.written
    if first.kind == second.kind:
        return (first.unit == "year") == (second.unit == "year")
    kinds = {first.kind, second.kind}
    if kinds in _INTERCHANGEABLE_KINDS:
        return True
    has_bare_number = _is_bare_number(first) or _is_bare_number(second)
    return has_bare_number and not kinds.isdisjoint(_MEASURES)


def agree(first: Value, second: Value) -> bool:
    """Return whether two values can mean the same, as "14 days" and "two weeks" do."""
    if first.kind == "name" or second.kind == "name":
        return _one_name_holds_the_other(first, second)
    return comparable(first, second) and same_meaning(first, second)


def same_meaning(first: Value, second: Value) -> bool:
    """Return whether two comparable values have a reading in common."""
    if _in_different_currencies(first, second):
        return False
    if first.kind == second.kind == "time" and first.unit and second.unit:
        return _same_time_across_zones(first, second)
    if first.kind != second.kind and _same_but_for_the_unit(first, second):
        return True
    converted = first.kind in _CONVERTIBLE_MEASURES and first.unit != second.unit
    tolerance = _CONVERSION_TOLERANCE if converted else _FLOAT_TOLERANCE
    return any(
        _same_reading(one, other, tolerance) for one in first.readings for other in second.readings
    )


def _is_bare_number(value: Value) -> bool:
    return value.kind == "number" and not value.unit


def _in_different_currencies(first: Value, second: Value) -> bool:
    both_have_one = first.kind == second.kind == "money" and bool(first.unit and second.unit)
    return both_have_one and first.unit != second.unit


def _one_name_holds_the_other(first: Value, second: Value) -> bool:
    """Return whether one name has all the words of the other: "Raman" is "Priya Raman"."""
    first_words = set(str(first.readings[0][0]).split())
    second_words = set(str(second.readings[0][0]).split())
    return first_words <= second_words or second_words <= first_words


def _same_time_across_zones(first: Value, second: Value) -> bool:
    """Return whether two times are one moment, as 14:00 UTC and 9 am EST are."""
    shift = ZONE_OFFSETS[second.unit] - ZONE_OFFSETS[first.unit]
    for hour, minute in first.readings:
        assert isinstance(hour, int)
        if ((hour + shift) % 24, minute) in second.readings:
            return True
    return False


def _same_but_for_the_unit(first: Value, second: Value) -> bool:
    """Return whether a number is a measure with its unit left out: 30 for "30 days".

    Records also hold money in cents and percentages as fractions, so 0.15 is "15%".
    """
    number, measure = (first, second) if first.kind == "number" else (second, first)
    if number.written is None or measure.written is None:
        return False
    scales = (1, 100, 0.01) if measure.kind in ("money", "percent") else (1,)
    return any(
        math.isclose(number.written * scale, measure.written, rel_tol=_FLOAT_TOLERANCE)
        for scale in scales
    )


def _same_reading(first: Meaning, second: Meaning, tolerance: float) -> bool:
    """Return whether the parts that both readings give are equal: "June 3" is 2026-06-03."""
    for one, other in zip(first, second, strict=False):
        if isinstance(one, float) and isinstance(other, float):
            if not math.isclose(one, other, rel_tol=tolerance):
                return False
        elif one is not None and other is not None and one != other:
            return False
    return True
