"""Writing keywords as a command line: the one that asks again, and those to run next."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ctxtap.api.arguments import dumps_folder
from ctxtap.api.keywords import RunKeywords, as_list
from ctxtap.checks.checks import flag_of
from ctxtap.context.masks import TEXT_MASK
from ctxtap.experiments.core.options import RunOptions
from ctxtap.store.store import LAST_CAPTURE

# What a follow-up command inherits: the checks, the destination, the limits and the sources. The
# seed and the run to resume belong to this run alone.
SHARED_KEYWORDS = (
    *(name for name in RunKeywords.__annotations__ if name not in ("seed", "resume", "dumps")),
    "source",
)
# Stands for a Python function, which cannot be written on a command line. If it is pasted as it
# is, the shell finds no such command, so the check is an error and never gives a verdict.
FUNCTION_PLACEHOLDER = "YOUR_CHECK_COMMAND"


def command_line(
    words: Iterable[str], keywords: Mapping[str, Any], names: Collection[str] = SHARED_KEYWORDS
) -> str:
    """Return a command to paste: some words, the named keywords as flags, and the store."""
    line = ["ctxtap", *words]
    for name in names:
        if name != "dumps":
            line += _as_flags(name, keywords.get(name))
    dumps = dumps_folder(keywords.get("dumps"))
    if dumps != Path("dumps") or dumps != dumps_folder(None):
        line += ["--dumps", str(dumps)]
    return shlex.join(line)


def storable_value(flag: str, value: str) -> str:
    """Return a flag's value without what must not be stored: a header's value, or a pattern."""
    if flag == "--header":
        name, _, _ = value.partition(":")
        return f"{name}: VALUE"
    if flag == "--redact":
        return TEXT_MASK  # If it is pasted as it is, the command asks for the real pattern.
    return value


def lasting_name(ref: str, capture_id: str) -> str:
    """Return a name for a capture that will still mean it tomorrow, as `last` will not."""
    # A folder may lie outside the store, where the id would not be found.
    is_path = os.path.exists(ref)  # noqa: PTH110 (this takes a name that is too long for a path)
    if is_path and not LAST_CAPTURE.fullmatch(ref):
        return ref
    return capture_id


def _as_flags(name: str, given: object) -> list[str]:
    """Return the words for one keyword, or none if it has its default."""
    flag = "-n" if name == "n" else flag_of(name)
    default = getattr(RunOptions, name, None)
    if given is False or given == default:
        return []
    if given is True:
        return [flag]
    words = []
    for value in as_list(given):
        if callable(value):
            words += [flag, FUNCTION_PLACEHOLDER]
        else:
            words += [flag, storable_value(flag, str(value))]
    return words
