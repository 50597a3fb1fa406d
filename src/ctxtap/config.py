"""Reads the file that CTXTAP_CONFIG names, or else `ctxtap.toml` in or above the working folder."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ctxtap import settings
from ctxtap.errors import InputError
from ctxtap.text import compile_regex
from ctxtap.userfiles import read_file, toml_table

_LIST_SETTINGS = ("hosts", "redact", "split")
# As for --window. A larger number would not fit the index.
_LARGEST_WINDOW = 2**40
_RATE_NAMES = ("input", "output", "cache_read", "cache_write")

type OwnRates = dict[str, float]
"""US dollars for a million tokens: `input` and `output`, and perhaps the two rates of the cache."""


@dataclass(frozen=True)
class Config:
    """What is recorded, and how it is read. A bad value raises InputError."""

    hosts: tuple[str, ...] = ()
    """More hosts for the forward proxy to decrypt."""
    redact: tuple[str, ...] = ()
    """Patterns of text to mask in what is stored."""
    mask: bool = True
    """Whether to mask whatever looks like a credential. A request's own are masked regardless."""
    split: tuple[str, ...] = ()
    """Patterns of pasted documents, each of which becomes a block of its own."""
    sample: float = 1.0
    """The share of conversations to keep."""
    windows: dict[str, int] = field(default_factory=dict)
    """Context windows in tokens, by a model's name or a glob of names."""
    prices: dict[str, OwnRates] = field(default_factory=dict)
    """Prices in place of the table's, by a model's name or a glob of names."""

    def __post_init__(self) -> None:
        for pattern in (*self.redact, *self.split):
            _check_pattern(pattern)
        if not isinstance(self.mask, bool):
            raise InputError("mask must be true or false, without quotes.")
        _check_sample(self.sample)
        _check_windows(self.windows)
        _check_prices(self.prices)

    def with_redact(self, patterns: Iterable[str]) -> "Config":
        """Return these settings with more patterns to redact."""
        return replace(self, redact=(*self.redact, *patterns))

    def window(self, model: str | None) -> int | None:
        """Return the first of `windows` that matches the model."""
        for glob, size in self.windows.items():
            if fnmatchcase(model or "", glob):
                return size
        return None

    def rates(self, *names: str | None) -> OwnRates | None:
        """Return the first of `prices` that matches one of a model's names."""
        for glob, rates in self.prices.items():
            if any(name and fnmatchcase(name, glob) for name in names):
                return rates
        return None


def load() -> Config:
    """Return the settings in `ctxtap.toml`, or the defaults if there is no such file."""
    settings.check_limits()  # Every way of recording starts here, before it takes a call.
    path = _find_file()
    if path is None:
        return Config()
    data = read_file(path)
    try:
        # No legacy encoding is guessed: a misread `redact` pattern would let a secret be stored.
        text = re.sub(r"\r\n?", "\n", data.decode())
        return _from_table(toml_table(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except (InputError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def check_setting_names(names: Iterable[str], known: Sequence[str]) -> None:
    """Raise InputError for the first name that is not known, suggesting the closest that is.

    The message starts in lower case, to follow the name of the file.
    """
    for name in names:
        if name not in known:
            suggestions = difflib.get_close_matches(name, known, n=1) or known
            raise InputError(
                f"there is no setting {name!r}. Did you mean {' or '.join(suggestions)}?"
            )


def _find_file() -> Path | None:
    named = os.environ.get("CTXTAP_CONFIG")
    if named:
        return Path(named)
    here = Path.cwd()
    for folder in (here, *here.parents):
        path = folder / "ctxtap.toml"
        # Path.is_file would raise in a folder that we may not read.
        if os.path.isfile(path):  # noqa: PTH113
            return path
    return None


def _from_table(table: dict[str, Any]) -> Config:
    check_setting_names(table, [setting.name for setting in fields(Config)])
    values = dict(table)
    for name in _LIST_SETTINGS:
        if name in table:
            values[name] = _as_strings(name, table[name])
    return Config(**values)


def _as_strings(name: str, value: Any) -> tuple[str, ...]:
    """Return the value of a setting that takes a list of strings, or one string."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{name} must be a list of strings.")
    return tuple(items)


def _check_pattern(pattern: str) -> None:
    if "[redacted]" in pattern:
        raise InputError(
            f"{pattern!r} comes from a stored command, where its text was redacted. "
            "Put the real pattern back."
        )
    if compile_regex(pattern).fullmatch(""):
        raise InputError(
            f"{pattern!r} matches nothing at all too. Make it need at least one character."
        )


def _check_sample(sample: Any) -> None:
    is_number = isinstance(sample, int | float) and not isinstance(sample, bool)
    if not is_number or not 0 <= sample <= 1:
        raise InputError("sample must be a number from 0 to 1, such as 0.1.")


def _check_windows(windows: Any) -> None:
    if isinstance(windows, dict) and all(map(_is_window, windows.values())):
        return
    raise InputError('[windows] takes lines such as "llama3.1*" = 8192, with the name in quotes.')


def _is_window(size: Any) -> bool:
    return type(size) is int and 0 < size <= _LARGEST_WINDOW


def _check_prices(prices: Any) -> None:
    if not isinstance(prices, dict) or not all(map(_are_rates, prices.values())):
        raise InputError(
            '[prices] takes lines such as "my-model*" = { input = 3, output = 15 }, in dollars '
            "for a million tokens, with the name in quotes. You may add cache_read and cache_write."
        )


def _are_rates(rates: Any) -> bool:
    if not isinstance(rates, dict) or not {"input", "output"} <= rates.keys() <= set(_RATE_NAMES):
        return False
    return all(type(rate) in (int, float) and 0 <= rate < math.inf for rate in rates.values())
