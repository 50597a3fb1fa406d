"""Dates, times, amounts, quantities, versions and ids in text, each reduced to one spelling."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()  # noqa: SIM905
_SPELLED = {word: n for n, word in enumerate(_SMALL, 1)} | {
    "twenty": 20,
    "thirty": 30,
    "sixty": 60,
    "ninety": 90,
}
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,24})(?:\.\d{1,12})?"
_CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "dollar": "usd", "euro": "eur"}
_DIMENSIONS: dict[str, dict[str, float]] = {
    "duration": {"ms millisecond": 0.001, "s sec second": 1, "min minute": 60, "h hr hour": 3600,
                 "day": 86400, "week": 604800, "month": 2592000, "year": 31104000},
    "size": {"byte": 1, "kb kib kilobyte": 1e3, "mb mib megabyte": 1e6, "gb gib gigabyte": 1e9, "tb tib": 1e12},
    "mass": {"mg": 0.001, "g gram": 1, "kg kilogram": 1000, "lb": 453.6},
    "length": {"mm": 0.001, "cm": 0.01, "metre meter": 1, "km": 1000, "mile": 1609},
    "percent": {"% percent": 1},
}  # fmt: skip
_UNITS = {
    name: (dimension, factor)
    for dimension, table in _DIMENSIONS.items()
    for names, factor in table.items()
    for name in names.split()
}
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_PATTERNS = {
    "iso": r"\d{4}[-/]\d\d?[-/]\d\d?(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?(?!\d)",
    "slashed": r"\d\d?(?P<mark>[/.])\d\d?(?P=mark)\d{4}\b",
    "named": rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}}\b)?",
    "weekday": r"(?:mon|tues|wednes|thurs|fri|satur|sun)day\b",
    "time": r"\d\d?(?::\d\d)? ?[ap]\.?m\b|\d\d?:\d\d\b|noon\b|midnight\b",
    "money": rf"[$€£¥] ?{_NUMBER}(?:k\b)?|(?:usd|eur|gbp) ?{_NUMBER}"
    rf"|{_NUMBER} ?(?:[€$]|(?:usd|eur|gbp|dollars?|euros?)\b)",
    "version": r"v\d+(?:\.\d+)*\b|(?<=version )\d+(?:\.\d+)*\b|\d+(?:\.\d+){2,}\b",
    "quantity": rf"(?P<amount>{_NUMBER}|(?:{'|'.join(_SPELLED)})(?=[ -]))"
    rf"[ -]?(?:business |working )?(?P<unit>{_UNIT})s?(?!\w)",
    "id": r"#\d+\b|(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[a-z])[a-z0-9][\w-]{1,60}\b",
    "number": rf"{_NUMBER}\b",
}
_VALUE = re.compile(r"(?<![\w.])(?:{})".format("|".join(f"(?P<{k}>{v})" for k, v in _PATTERNS.items())), re.I)


@dataclass(frozen=True)
class Value:
    kind: str
    readings: frozenset[tuple[object, ...]]
    """What it may mean. 03/04/2026 has two readings; None stands for a part that is not given."""
    start: int
    end: int

    def agrees(self, other: "Value") -> bool:
        return any(
            all(a == b or a is None or b is None for a, b in zip(mine, theirs, strict=False))
            for mine in self.readings
            for theirs in other.readings
        )


def values(text: str) -> Iterator[Value]:
    for match in _VALUE.finditer(text):
        kind, readings = _READERS[match.lastgroup or ""](match)
        yield Value(kind, frozenset(readings), *match.span())


type _Read = tuple[str, list[tuple[object, ...]]]


def _integers(match: re.Match[str]) -> list[int]:
    return [int(digits[:24]) for digits in re.findall(r"\d+", match[0])]


def _amount(text: str) -> Fraction:
    number = re.search(_NUMBER, text)
    return Fraction(number[0].replace(",", "")) if number else Fraction(_SPELLED[text.lower()])


def _slashed(match: re.Match[str]) -> _Read:
    first, second, year = _integers(match)
    return "date", [(year, first, second), (year, second, first)]


def _named(match: re.Match[str]) -> _Read:
    day, *year = _integers(match)
    month = next(number for number, name in enumerate(_MONTHS, 1) if name in match[0].lower())
    return "date", [(year[0] if year else None, month, day)]


def _time(match: re.Match[str]) -> _Read:
    text = match[0].lower()
    hour, minute, *_ = [*_integers(match), 0] if text[0].isdigit() else [12 * (text == "noon"), 0]
    if text.endswith("m"):
        return "time", [(hour % 12 + 12 * ("p" in text), minute)]
    either_half = 0 < hour < 12 and not text.startswith("0")
    return "time", [(hour, minute), (hour + 12 * either_half, minute)]


def _money(match: re.Match[str]) -> _Read:
    text = match[0].lower()
    currency = re.sub(r"[\d,. ]|k$|s$", "", text)
    return f"money {_CURRENCIES.get(currency, currency)}", [(_amount(text) * (1000 if text.endswith("k") else 1),)]


def _quantity(match: re.Match[str]) -> _Read:
    dimension, factor = _UNITS[match["unit"].lower()]
    amount = _amount(match["amount"])
    readings: list[tuple[object, ...]] = [(amount * Fraction(str(factor)),)]
    if dimension == "size":
        readings.append((amount * 1024 ** (len(str(int(factor))) // 3),))
    elif factor == _UNITS["year"][1]:
        readings.append((amount * 365 * 86400,))
    return dimension, readings


_READERS: dict[str, Callable[[re.Match[str]], _Read]] = {
    "iso": lambda match: ("date", [tuple(_integers(match)[:3])]),
    "slashed": _slashed,
    "named": _named,
    "weekday": lambda match: ("weekday", [(match[0].lower(),)]),
    "time": _time,
    "money": _money,
    "version": lambda match: ("version", [tuple(_integers(match))]),
    "quantity": _quantity,
    "id": lambda match: ("id", [(match[0].lower().lstrip("#"),)]),
    "number": lambda match: ("number", [(_amount(match[0]),)]),
}
