"""Making captured text safe to print, and short enough to list."""

import re

from ctxtap.errors import InputError

# Control characters and direction overrides can repaint a terminal, and a lone surrogate cannot be
# encoded. The CR of a CRLF is excepted afterwards, since `re` finds a single set much sooner.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)
# Unicode has a picture of each ASCII control character, such as ␛, from this code point on.
_CONTROL_PICTURES = 0x2400
# A longer text probably has a line break, which fails the quick check anyway. A judgement.
_QUICK_CHECK_LENGTH = 1000
# `head` reads this many times its length, to allow for white space that collapses. A judgement.
_READ_AHEAD = 8
# Leaves room for other columns on a line of a listing.
HEAD_LENGTH = 60


def printable(text: str) -> str:
    """Return the text with whatever a terminal would obey turned into something that it shows."""
    if len(text) < _QUICK_CHECK_LENGTH and text.isprintable():
        return text
    return _UNSAFE.sub(_picture, text)


def _picture(match: re.Match[str]) -> str:
    """Return a visible stand-in for the matched character."""
    code = ord(match[0])
    if code < ord(" "):
        return chr(_CONTROL_PICTURES + code)
    return f"<U+{code:04X}>"


def head(text: str, length: int = HEAD_LENGTH) -> str:
    """Return the first characters of the text, printable and on one line."""
    words = text.lstrip()[: length * _READ_AHEAD].split()
    return printable(" ".join(words))[:length]


def clip(text: str, length: int = HEAD_LENGTH) -> str:
    """Return the same as `head`, but with an ellipsis where something was left out."""
    line = head(text, length + 1)
    if len(line) <= length:
        return line
    return line[: length - 1] + "…"


def folded(text: str) -> str:
    """Return the text as a search compares it: printable, on one line, and without case."""
    return " ".join(printable(text).split()).casefold()


def plural(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 call" or "2,000 calls"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span of `text[start:end]` without the white space at its ends."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def compile_regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compile a pattern that the user wrote, or raise an InputError that says what is wrong."""
    try:
        return re.compile(source, flags)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{source!r} is not a valid regular expression: {error}.") from None
