"""Finding the values in a text. Each way to write one has a pattern and a reader."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from ctxtap.analysis.conflicts.english import CHOICES
from ctxtap.analysis.conflicts.numbers import NUMBER, NUMBER_WORDS, UNITS, amount_in
from ctxtap.analysis.conflicts.values import ZONE_OFFSETS, Value, ValueKind

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CURRENCY_CODES = ("usd", "eur", "gbp", "jpy", "inr", "chf", "cad", "aud")
_CODE_OF_CURRENCY = {
    "$": "usd",
    "€": "eur",
    "£": "gbp",
    "¥": "jpy",
    "₹": "inr",
    "dollar": "usd",
    "euro": "eur",
    "pound": "gbp",
}
_OPTION_OF_WORD = {
    word: (choice, option)
    for choice, options in CHOICES.items()
    for option in options.split()
    for word in option.split("/")
}

# Parts of patterns. "May" needs its capital, or every "may" would be a month.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_CODE = "|".join(_CURRENCY_CODES)
_UNIT = "|".join(sorted(map(re.escape, UNITS), key=len, reverse=True))

_CURRENCY = re.compile(rf"[$€£¥₹]|dollar|euro|pound|{_CODE}")
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
_BEFORE_YEAR = ("in ", "In ", "for ", "of ", "the ", "a ", "since ", "about ")
_COUNTED_NOUN = re.compile(r"[ -](?!per |an? |for |in |at |on )[A-Za-z]|[^\s.]*[)\"]")
# Python refuses to convert thousands of digits, and no real value has more than this.
_MOST_DIGITS = 24
# The last digits of a phone number are the same with a country code and with a leading zero.
_PHONE_DIGITS = 9


def _single_reading(kind: ValueKind, *parts: float | str | None) -> Value:
    return Value(kind, (parts,))


def _number(amount: float, unit: str = "") -> Value:
    return Value("number", ((amount,),), written=amount, unit=unit)


def _integers(match: re.Match[str]) -> list[int]:
    return [int(digits[:_MOST_DIGITS]) for digits in re.findall(r"\d+", match[0])]


def _month_number(match: re.Match[str]) -> int:
    return next(number for number, name in enumerate(_MONTHS, 1) if name in match[0].lower())


def _read_address(match: re.Match[str]) -> Value:
    """Read an e-mail address, a URL or an IPv4 address."""
    return _single_reading("address", match[0].lower().rstrip("/"))


def _read_iso_date(match: re.Match[str]) -> Value:
    """Read "2026-03-14", and ignore any time after it."""
    year, month, day, *_ = _integers(match)
    return _single_reading("date", year, month, day)


def _read_numeric_date(match: re.Match[str]) -> Value:
    """Read "03/04/2026" both ways, with the month first and with the day first."""
    first, second, year = _integers(match)
    if year < 100:
        year += 2000
    return Value("date", ((year, first, second), (year, second, first)))


def _read_named_date(match: re.Match[str]) -> Value:
    """Read "Friday, 6 March 2026" or "June 3"."""
    day, *years = _integers(match)
    year = years[0] if years else None
    return _single_reading("date", year, _month_number(match), day)


def _read_month(match: re.Match[str]) -> Value:
    """Read "March 2027", or the month of "in March"."""
    years = _integers(match)
    year = years[0] if years else None
    return _single_reading("date", year, _month_number(match), None)


def _read_weekday(match: re.Match[str]) -> Value:
    return _single_reading("weekday", match[0][:3].lower())


def _read_time(match: re.Match[str]) -> Value:
    """Read "9 am", "14:05 UTC" or "noon". "9:15" may be in the morning or in the evening."""
    zone = (match["zone"] or "").lower()
    text = match[0].lower().removesuffix(f" {zone}")
    if text[0].isdigit():
        hour, *rest = _integers(match)
        minute = rest[0] if rest else 0
    else:
        hour = 0 if text == "midnight" else 12
        minute = 0

    if text.endswith("m"):
        hours = [hour % 12 + 12] if "p" in text else [hour % 12]
    elif 0 < hour < 12 and not text.startswith("0"):
        hours = [hour, hour + 12]
    else:
        hours = [hour, hour]
    return Value("time", tuple((possible, minute) for possible in hours), unit=zone)


def _read_phone(match: re.Match[str]) -> Value:
    digits = re.sub(r"\D", "", match[0])
    return _single_reading("phone", float(digits[-_PHONE_DIGITS:]))


def _read_money(match: re.Match[str]) -> Value:
    """Read "$1,200", "EUR 4m" or "thirty dollars"."""
    amount = amount_in(match[0])
    currency = _CURRENCY.search(match[0].lower())
    code = _CODE_OF_CURRENCY.get(currency[0], currency[0]) if currency else ""
    return Value("money", ((amount,),), written=amount, unit=code)


def _read_version(match: re.Match[str]) -> Value:
    """Read "v2.4.0". Its first two parts, 2.4, are what a plain number is compared with."""
    parts = _integers(match)
    major_and_minor = ".".join(map(str, parts[:2]))
    return Value("version", (tuple(parts),), written=float(major_and_minor))


def _read_quantity(match: re.Match[str]) -> Value:
    """Read "90 minutes", "half an hour" or "80 MB" into the base unit of its measure."""
    # A pattern that ignores case also takes a Greek mu for the micro sign, and "İ" for "i".
    name = match["unit"].lower().replace(" ", "").replace("μ", "µ")
    amount = amount_in(match["amount"])
    if name not in UNITS:
        return _number(amount, "count")
    measure, size = UNITS[name]

    if name in ("°f", "fahrenheit"):
        amounts = [(amount - 32) / 1.8]
    elif measure == "size":  # a kilobyte may be 1,000 bytes or 1,024
        amounts = [amount * size, amount * 1024 ** round(math.log(size, 1000))]
    else:
        amounts = [amount * size]

    if measure == "money":
        unit = ""  # cents belong to many currencies
    elif measure == "temperature":
        unit = name
    else:
        unit = str(size)  # the same for every name of one unit
    return Value(measure, tuple((one,) for one in amounts), written=amount, unit=unit)


def _read_number(match: re.Match[str]) -> Value:
    """Read a plain number. One that counts something, as in "3 replicas", is no measure."""
    if _YEAR.fullmatch(match[0]) and match.string.endswith(_BEFORE_YEAR, 0, match.start()):
        return _number(amount_in(match[0]), "year")
    counts_something = _COUNTED_NOUN.match(match.string, match.end())
    return _number(amount_in(match[0]), "count" if counts_something else "")


def _read_choice(match: re.Match[str]) -> Value:
    """Read one of `english.CHOICES`, such as "German" or "tabs"."""
    word = match[0].lower()
    if word not in _OPTION_OF_WORD:  # a pattern that ignores case also takes "ı" for "i"
        return _single_reading("name", match[0])
    choice, option = _OPTION_OF_WORD[word]
    return _single_reading(choice, option)


def _read_id(match: re.Match[str]) -> Value:
    """Read "#551" as a number, and any other word with a digit, such as "eu-west-1", as an id."""
    if match[0].startswith("#"):
        return _number(amount_in(match[0]))
    return _single_reading("id", match[0].lower())


class _Notation(NamedTuple):
    """One way to write a value."""

    read: Callable[[re.Match[str]], Value]
    pattern: str


# The first that matches at a place wins, so the more particular notations come first.
_NOTATIONS = {
    "address": _Notation(
        _read_address,
        r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|https?://[^\s\"'<>]*[\w/]|\d{1,3}(?:\.\d{1,3}){3}\b",
    ),
    "iso_date": _Notation(
        _read_iso_date, r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?"
    ),
    "numeric_date": _Notation(
        _read_numeric_date, r"\d\d?(?P<mark>[/.-])\d\d?(?P=mark)\d{4}\b|\d\d?/\d\d?/\d\d\b"
    ),
    "named_date": _Notation(
        _read_named_date,
        rf"(?:(?:{'|'.join(_WEEKDAYS)})[a-z]{{0,6}},? )?"
        rf"(?:{_MONTH} (?:the )?{_DAY}(?![:%])|{_DAY}[ -](?:of )?{_MONTH})"
        r"(?:,?[ -]\d{4}\b)?",
    ),
    "month": _Notation(_read_month, rf"{_MONTH} \d{{4}}\b|(?<=in )(?-i:(?=[A-Z])){_MONTH}"),
    "weekday": _Notation(_read_weekday, r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b"),
    "time": _Notation(
        _read_time,
        r"(?:\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|\d\d?:\d\d(?::\d\d)?\b|noon\b|midday\b|midnight\b)"
        rf"(?: (?P<zone>{'|'.join(ZONE_OFFSETS)})\b)?",
    ),
    "phone": _Notation(
        _read_phone, r"\+?\(?\d{1,5}\)?(?:[ -]\d{2,6}){2,4}\b(?![.,]\d)|\d{3}-\d{4}\b"
    ),
    "money": _Notation(
        _read_money,
        rf"(?:us)?[$€£¥₹] ?{NUMBER}(?:(?:k|m|bn)\b)?"
        rf"|(?:{_CODE}) ?{NUMBER}(?:(?:k|m|bn)\b)?"
        rf"|{NUMBER}[km]? ?(?:[€$]|(?:{_CODE}|(?:us )?dollars?|euros?|pounds?)\b)",
    ),
    "version": _Notation(
        _read_version, r"v\d+(?:\.\d+)*\b|(?<=version )\d+(?:\.\d+)*\b|\d+(?:\.\d+){2,}\b"
    ),
    "quantity": _Notation(
        _read_quantity,
        rf"(?P<amount>{NUMBER}|(?<!per )half an?|(?:(?<=in )|(?<=is )|(?<=after ))an?(?= ))"
        rf"[ -]?(?:business |working |calendar |degrees )?(?P<unit>{_UNIT}|per cent)s?(?![\w/-])",
    ),
    "number": _Notation(_read_number, rf"{NUMBER}(?:k|x|st|nd|rd|th)?(?![\w-]*\d)\b"),
    "choice": _Notation(_read_choice, rf"(?:{'|'.join(_OPTION_OF_WORD)})\b"),
    "id": _Notation(_read_id, r"#\d+\b|(?=[\w.-]{0,40}\d)[a-z0-9][\w-]{1,60}(?:\.\d[\w-]*){0,3}\b"),
}

# Trying every notation at every word is slow, so a cheap look comes first. A value starts with a
# symbol or a digit, or has a digit or "@" in its first word, or starts like one of these words.
_FIRST_WORDS = (
    *NUMBER_WORDS, *_MONTHS, *_WEEKDAYS, *_OPTION_OF_WORD, *_CURRENCY_CODES,
    "noon", "midday", "half", "a ", "an ", "http",
)  # fmt: skip
_FIRST_LETTERS = "|".join(sorted({word[:3] for word in _FIRST_WORDS}))
_MAY_START_VALUE = rf"(?=[^\sa-z]|[^\s\d@]{{0,64}}+[\d@]|{_FIRST_LETTERS})"
_ANY_NOTATION = "|".join(f"(?P<{name}>{one.pattern})" for name, one in _NOTATIONS.items())
_VALUE = re.compile(rf"(?<![\w.]){_MAY_START_VALUE}(?:{_ANY_NOTATION})", re.IGNORECASE)


def values_in(text: str) -> list[Value]:
    """Return the values in a text, in order, each with its place."""
    found = []
    for match in _VALUE.finditer(text):
        value = _NOTATIONS[match.lastgroup or ""].read(match)
        found.append(value._replace(start=match.start(), end=match.end()))
    return found
