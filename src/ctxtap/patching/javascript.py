"""The values of the string literals in JavaScript and TypeScript."""

import re

from ctxtap.origins.literals import JAVASCRIPT, code_literals
from ctxtap.origins.words import HOLE

_ESCAPE = re.compile(
    r"\\(?:x(?P<byte>[0-9a-fA-F]{2})|u(?P<unit>[0-9a-fA-F]{4})|u\{(?P<point>[0-9a-fA-F]{1,6})\}"
    r"|(?P<other>.))",
    re.DOTALL,
)
_SHORT_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "\n": ""}
_PLUS = re.compile(r"""["'`](?:\s|//.*\n)*+\+(?:\s|//.*\n)*+["'`]""")
# A function before a template, such as String.raw, may read its backslashes in any way.
_TAG = re.compile(r"(?<!return)(?<=[\w)])`")
# In JSX, a backslash in an attribute's value escapes nothing.
_ATTRIBUTE = re.compile(r"""(?<=\w=)["']""")


def javascript_strings(source: str, has_jsx: bool = False) -> list[str]:
    """Return the strings, with those that `+` joins as one, and a hole for each `${…}`."""
    source = source.replace("\r\n", "\n")
    strings: list[str] = []
    previous_end = 0
    has_tag = False
    for start, end in code_literals(source, JAVASCRIPT):
        goes_on = source[start - 1] == "}"
        if not goes_on:
            has_tag = bool(_TAG.match(source, start - 1))
        is_attribute = has_jsx and not goes_on and _ATTRIBUTE.match(source, start - 1)
        text = source[start:end]
        if has_tag or is_attribute:
            value = text.replace("\\", HOLE)
        else:
            value = _unescaped(text)

        if strings and goes_on:
            strings[-1] += HOLE + value
        elif strings and _PLUS.fullmatch(source, previous_end, start):
            strings[-1] += value
        else:
            strings.append(value)
        previous_end = end
    return strings


def _unescaped(text: str) -> str:
    units = _ESCAPE.sub(_meaning, text)
    # Two escapes may be the halves of one character.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _meaning(escape: re.Match[str]) -> str:
    if escape["other"]:
        return _SHORT_ESCAPES.get(escape["other"], escape["other"])
    return chr(int(escape["byte"] or escape["unit"] or escape["point"], 16))
