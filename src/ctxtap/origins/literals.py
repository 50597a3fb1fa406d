"""Finds the string literals of a file of code or of settings.

This is no parser. It knows only how each family of languages writes strings and comments, which is
enough to tell a prompt from a commented-out one, and works on a file that does not compile.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ctxtap.context.model import Span


class Syntax(NamedTuple):
    """How a family of languages writes what is not code. Both are patterns."""

    comment: str
    quote: str
    has_regex_literals: bool = False


PYTHON = Syntax(r"#.*", "\"\"\"|'''|[\"']")
JAVASCRIPT = Syntax(r"//.*|/\*(?s:.*?)(?:\*/|\Z)", "[\"'`]", has_regex_literals=True)
JAVA = Syntax(JAVASCRIPT.comment, '"""|["\'`]')

_STRING_BODIES = {
    '"': re.compile(r'(?:[^"\\\n]++|\\.)*+', re.DOTALL),
    "'": re.compile(r"(?:[^'\\\n]++|\\.)*+", re.DOTALL),
    '"""': re.compile(r'(?:[^"\\]++|\\.|"(?!""))*+', re.DOTALL),
    "'''": re.compile(r"(?:[^'\\]++|\\.|'(?!''))*+", re.DOTALL),
    "`": re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+", re.DOTALL),
}
# A slash where a value is due opens a regular expression, which may hold quotes of any kind.
_REGEX_LITERAL = (
    r"(?:[(,=:\[!&|?;>]|return)\s{0,80}+/(?![/*])"
    r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,400}+/"
)
# YAML's scanner is written in Python, and reads about this many characters in half a second.
_LONGEST_YAML = 200_000


def code_literals(text: str, syntax: Syntax) -> Iterator[Span]:
    """Yield the inside of each string. A template literal is cut at each of its `${…}`."""
    tokens = _tokens(syntax)
    # For each brace that is open, whether a template literal goes on after it.
    braces: list[bool] = []
    at = 0
    while token := tokens.search(text, at):
        at = token.end()
        quote = token["quote"]
        if token[0] == "{":
            braces.append(False)
        elif token[0] == "}" and braces and braces.pop():
            quote = "`"
        if not quote:
            continue
        body = _STRING_BODIES[quote].match(text, at)
        assert body is not None
        at = body.end()
        if text.startswith(quote, at):
            yield body.span()
            at += len(quote)
        elif text.startswith("${", at):
            yield body.span()
            braces.append(True)
            at += len("${")


def yaml_literals(text: str) -> list[Span] | None:
    """Return the span of each scalar, or None if the text is too long or is not valid YAML."""
    from ruamel.yaml import YAML
    from ruamel.yaml.tokens import ScalarToken

    if len(text) > _LONGEST_YAML:
        return None
    try:
        tokens = list(YAML(typ="safe", pure=True).scan(text))
    except Exception:  # A bad tag, escape or version can make it raise almost anything.
        return None
    spans = []
    for token in tokens:
        if not isinstance(token, ScalarToken):
            continue
        start = token.start_mark.index
        end = token.end_mark.index
        if token.style in ("|", ">"):  # Its first line holds only options and a comment.
            start = text.find("\n", start, end) + 1 or end
        elif token.style in ('"', "'"):
            start += 1
            end -= 1
        spans.append((start, end))
    return spans


@cache
def _tokens(syntax: Syntax) -> re.Pattern[str]:
    pattern = f"(?P<quote>{syntax.quote})|{syntax.comment}|[{{}}]"
    if syntax.has_regex_literals:
        pattern += f"|{_REGEX_LITERAL}"
    return re.compile(pattern)
