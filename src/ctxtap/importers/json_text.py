"""Reads JSON that a log keeps inside a string, where a limit on length may have cut it short."""

import re
from contextlib import suppress
from typing import Any

from ctxtap.wire.json_values import loads

_OPENS_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*"')
# A string, which the text's end may close, or a mark of structure.
_TOKEN = re.compile(r'"(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*+(?P<quote>")?|[][{},]')
_CLOSERS = {"[": "]", "{": "}"}


def decoded(value: Any) -> Any:
    """Return the object or array that a value is the JSON of, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return loads(value)
    return value


def is_cut(value: Any) -> bool:
    """Return whether a value is text that starts as JSON, and is not whole."""
    return isinstance(value, str) and bool(_OPENS_JSON.match(value)) and decoded(value) is value


def salvaged(text: str) -> Any:
    """Return as much as there is of JSON that was cut short, or None if that is nothing."""
    closers = ""
    before_last_comma = (0, "")
    ending = text
    for token in _TOKEN.finditer(text):
        mark = token[0][0]
        if mark in _CLOSERS:
            closers = _CLOSERS[mark] + closers
        elif mark in "]}":
            closers = closers[1:]
        elif mark == ",":
            before_last_comma = (token.start(), closers)
        elif not token["quote"]:
            ending = text[: token.end()] + '"'
            break
    position, earlier_closers = before_last_comma
    for candidate in (ending + closers, text[:position] + earlier_closers):
        with suppress(ValueError):
            return loads(candidate)
    return None
