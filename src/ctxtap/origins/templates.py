"""Reads a file as the texts that a program makes of it, with a hole for each value.

Code, comments and the names of fields are blanked out. What stands between two string literals
becomes nothing if it only joins them, a hole if it puts a value between them, and else a wall.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ctxtap.context.model import Span
from ctxtap.origins import literals
from ctxtap.origins.words import HOLE, PAD, WALL, unescaped

_SYNTAXES = {
    **dict.fromkeys((".py", ".pyi", ".toml"), literals.PYTHON),
    **dict.fromkeys(
        (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), literals.JAVASCRIPT
    ),
    **dict.fromkeys(
        (".json", ".jsonc", ".json5", ".jsonl", ".go", ".java", ".kt", ".scala", ".swift"),
        literals.JAVA,
    ),
}
_YAML_SUFFIXES = (".yaml", ".yml")
FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?P<fields>(?:.*\n){1,200}?)---[ \t]*$", re.M)

_FIELD_FORMS = (
    r"\{\{-?\s*+[\w#/>^&{.$!][^{}]{0,200}+\}\}\}?",  # Jinja, Handlebars and Go
    r"\{%[^%]{0,400}+%\}",
    r"\{#(?s:.{0,2000}?)#\}",
    r"\$\{[^{}\n]{1,200}+\}",
    r"\$(?:[A-Za-z_]\w*+|\d(?![\d.,]))",
    # A format field, but not a small object such as `{a: 1}`.
    r"#?\{(?:[\w.]*+(?:![rsa])?(?::[^\s{}]{1,20})?|[\w.]++(?:[(\[]| [^\s{}:,])[^{}\n]{0,200}+)\}",
    r"""\{\(?(?:'[^'\n]{0,80}+'|"[^"\n]{0,80}+")(?:\.join| if )[^{}\n]{0,200}+\}""",
    r"%(?:\(\w+\))?(?:\.\d)?[sdfrv]\b",
)
_FIELD = re.compile("|".join(_FIELD_FORMS))
# A value becomes one word with the letters that touch it, as in "{count}x".
_HOLE_IN_WORD = re.compile(rf"(?<![A-Za-z0-9_])[A-Za-z0-9_]*+(?:\0*+{HOLE}[\0A-Za-z0-9_]*+)++")
_QUOTE = r"""(?:\"\"\"|'''|["'`])"""
_SPACE = r"(?:\s++|\\\n|(?:#|//).*+\n)*+"
_JOINS = re.compile(rf"{_QUOTE}{_SPACE}\+?{_SPACE}[fFrRuU]{{0,2}}{_QUOTE}")
# A setting's value with the setting's docstring under it, which only looks like two joined strings.
_BEFORE_DOCSTRING = re.compile(r"""["']\s*\n\s*(?:\"\"\"|\'\'\')""")
_VALUE_FOLLOWS = re.compile(rf"\$\{{|{_QUOTE}{_SPACE}\+{_SPACE}[\w(]")
_VALUE_PRECEDES = re.compile(rf"(?:\}}|[\w)\]]\s*+\+\s*+[fFrRuU]{{0,2}}{_QUOTE})\Z")
_ONE_VALUE = re.compile(rf"\$\{{[^`]*\}}|{_QUOTE}\s*+\+[^\n;]*\s*+\+\s*+[fFrRuU]{{0,2}}{_QUOTE}")
# The two strings of `a ? "b" : "c"` are like a template's branches.
_BETWEEN_CHOICES = re.compile(rf"{_QUOTE}\s*+:\s*+{_QUOTE}")
_AROUND_VALUE = re.compile(r"(?<=\w:) |\n(?=[\w-]+:|\Z)")
_CONTINUED_LINE = re.compile(r"(?<!\\)\\\n")
_CONTINUED_YAML_LINE = re.compile(r"(?<!\\)\\\n *")
# Enough to hold an operator and a quote, with the indentation between them.
_OPERATOR_REACH = 120


def is_code(name: str) -> bool:
    """Return whether a file's texts stand in string literals."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix in _SYNTAXES or suffix in _YAML_SUFFIXES


def as_template(name: str, text: str) -> str:
    """Return a text of the same length that holds only what a program would send."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in _SYNTAXES:
        text = _only_literals(text, literals.code_literals(text, _SYNTAXES[suffix]))
        text = _CONTINUED_LINE.sub(_padding, text)
    elif suffix in _YAML_SUFFIXES and (scalars := literals.yaml_literals(text)):
        text = _only_literals(text, scalars, can_join=False)
        text = _CONTINUED_YAML_LINE.sub(_padding, text)
    else:
        text = with_front_matter_apart(text)
    text = _FIELD.sub(_hole, unescaped(text))
    if HOLE not in text:
        return text
    return _HOLE_IN_WORD.sub(_hole, text)


def with_front_matter_apart(text: str) -> str:
    """Return the text with walls around each value of its front matter.

    Each of them, and the body, is then a whole text, as it is to a program that reads the file.
    """
    front_matter = FRONT_MATTER.match(text)
    if not front_matter:
        return text
    start, end = front_matter.span("fields")
    return text[:start] + _AROUND_VALUE.sub(WALL, front_matter["fields"]) + text[end:]


def _padding(match: re.Match[str]) -> str:
    return PAD * len(match[0])


def _hole(field: re.Match[str]) -> str:
    return HOLE.ljust(len(field[0]), PAD)


def _only_literals(text: str, spans: Iterable[Span], can_join: bool = True) -> str:
    parts = []
    done = 0
    is_first_choice = False
    for start, end in spans:
        code = text[done:start]
        if not can_join:
            parts.append(WALL.ljust(len(code))[: len(code)])
        elif is_first_choice and _BETWEEN_CHOICES.fullmatch(code):
            parts.append(HOLE.ljust(len(code)))
        else:
            parts.append(_in_place_of(code))
        parts.append(text[start:end])
        is_first_choice = code[:-1].rstrip().endswith("?")
        done = end
    parts.append(_in_place_of(text[done:]))
    return "".join(parts)


def _in_place_of(code: str) -> str:
    """Return what stands for the code between two literals, which includes their quotes."""
    if _JOINS.fullmatch(code) and not _BEFORE_DOCSTRING.fullmatch(code):
        return PAD * len(code)
    if len(code) <= _OPERATOR_REACH and _ONE_VALUE.fullmatch(code):
        return HOLE.ljust(len(code), PAD)
    opening = HOLE if _VALUE_FOLLOWS.match(code) else ""
    closing = HOLE if _VALUE_PRECEDES.search(code[-_OPERATOR_REACH:]) else ""
    return f"{opening}{WALL}".ljust(len(code) - len(closing))[: len(code) - len(closing)] + closing
