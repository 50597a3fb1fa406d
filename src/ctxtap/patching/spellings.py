"""The ways in which a file may spell a text, with no regard to which language it is in.

Nothing here needs to be right. Whatever is found or proposed is held to the language's parser.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import product

_QUOTE = r"""(?:\"\"\"|'''|["'`])"""
_CODE_SPACE = r"(?:\s|\\\r?\n|(?:#|//).*+\n)*+"
JOIN = re.compile(rf"{_QUOTE}{_CODE_SPACE}\+?{_CODE_SPACE}[fFrRuU]{{0,2}}{_QUOTE}")
"""The end of one literal and the start of another that is joined to it."""
GAP = rf"(?:{JOIN.pattern}|\\\r?\n|\\[nrt ]|\s)"
"""Anything that may stand in a file where a string has white space."""

# YAML folds the break between two lines that are not indented, unless a blank line follows it.
_FOLDED_BREAK = re.compile(r"^\S.*\n+(?=\S)", re.MULTILINE)
_QUOTE_ESCAPES: tuple[Callable[[str], str], ...] = (
    lambda text: text,
    lambda text: text.replace('"', '\\"'),
    lambda text: text.replace("'", "\\'"),
    lambda text: text.replace("`", "\\`").replace("${", "\\${"),
    lambda text: text.replace("'", "''"),
)


def pattern_for(text: str) -> re.Pattern[str]:
    """Return a pattern for a text under any escapes, wrapping and joining of literals."""
    words = ["".join(map(_character_pattern, word)) for word in text.split()]
    return re.compile(f"{GAP}++".join(words))


def _character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    plain = re.escape(character)
    if character in "'{}":
        return rf"(?:{plain}{{2}}|\\?{plain})"
    if character.isascii():
        return rf"\\?{plain}"
    code = ord(character)
    escapes = [json.dumps(character).strip('"'), f"\\x{code:02x}", f"\\U{code:08x}"]
    any_escape = "|".join(map(re.escape, escapes))
    # A script with no spaces is cut into literals anywhere.
    return f"(?:{JOIN.pattern})?(?:{plain}|(?i:{any_escape}))"


def spellings_of(text: str, indents: list[str], line_end: str) -> Iterator[str]:
    """Yield spellings of a text, those that need the fewest escapes first.

    `indents` are those that a new line of the file may need, and `line_end` is the file's.
    """
    with_backslashes = dict.fromkeys([text.replace("\\", "\\\\"), text])
    for one, escape_quotes, doubles_braces in product(
        with_backslashes, _QUOTE_ESCAPES, (False, True)
    ):
        spelt = escape_quotes(one)
        if doubles_braces:
            spelt = spelt.replace("{", "{{").replace("}", "}}")
        yield spelt
        for indent in indents:
            yield _with_lines(spelt, line_end, indent)
        yield spelt.replace("\r", "\\r").replace("\n", "\\n").replace("\t", "\\t")
        for indent in indents:
            yield _with_lines(_FOLDED_BREAK.sub("\\g<0>\n", spelt), line_end, indent)


def _with_lines(text: str, line_end: str, indent: str) -> str:
    first, *others = text.split("\n")
    return line_end.join([first, *(indent + line if line else "" for line in others)])
