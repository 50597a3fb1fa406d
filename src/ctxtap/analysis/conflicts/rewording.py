"""Putting a clause or a field into plain words, so that two ways to say a thing read alike."""

import re

from ctxtap.analysis.conflicts.english import PHRASAL
from ctxtap.analysis.conflicts.numbers import UNITS

_REWORDINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        # "No more than 5" is a limit, not a denial.
        (
            r"\b(?:no|not|never) "
            r"(?:(?:be |to )?(?:more|longer|later|greater|larger) than(?= )|exceed)",
            "max",
        ),
        (r"\b(?:no|not|never) (?:be )?(?:less|fewer|shorter) than", "min"),
        (r"\bfail(?:s|ed)? to\b", "not"),
        # These add nothing: "Keep", a closing ", not tabs", and tags such as <b>.
        (r"^Keep |,? \(?(?<=[,(] )(?:and )?(?:not|never) [^,]{1,30}$|</?\w>", ""),
        # "Checks in" and "check-in" become "checkin".
        (rf"\b({'|'.join(sorted(PHRASAL))})(?:s|ed|ing)?[ -](in|out|up|off)\b", r"\1\2"),
        # The "off" of "20% off" is no negation.
        (r"(?<=%) off\b", " discount"),
    )
]
_KEY_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PLAIN_NUMBER = re.compile(r"-?[\d.]+")


def reworded(clause: str) -> str:
    """Return a clause with its idioms replaced by the words that the rules know."""
    for pattern, replacement in _REWORDINGS:
        clause = pattern.sub(replacement, clause)
    return clause


def field_in_words(key: str, value: str) -> tuple[str, str]:
    """Return a field as the two halves of a clause.

    `"timeoutSeconds": 30` gives "timeout is " and "30 seconds".
    """
    parts = [part.lower() for part in _KEY_PART.findall(key)]
    value = value.strip("\"', \r")
    if "version" in parts and value[:1].isdigit():
        value = f"v{value}"
    if _PLAIN_NUMBER.fullmatch(value) and _ends_in_unit(parts):
        value = f"{value} {parts.pop()}"
    label = reworded(" ".join(parts))
    return f"{label} is ", value


def _ends_in_unit(parts: list[str]) -> bool:
    """Return whether a key ends in its value's unit: "weight kg", but not "calls per hour"."""
    if len(parts) < 2 or parts[-2] == "per":
        return False
    last = parts[-1]
    return last in UNITS or last.removesuffix("s") in UNITS or last in ("usd", "eur", "gbp")
