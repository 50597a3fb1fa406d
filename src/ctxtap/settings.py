"""Limits and per-user folders, read from the environment."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    noun: str

    @property
    def value(self) -> int:
        with suppress(ValueError):
            return max(1, int(os.environ.get(self.variable, "")))
        return self.default

    def exceeded(self, what: str) -> str:
        return f"{what} is past the limit of {self.value:,} {self.noun}. Set {self.variable} to raise it."


BODY_BYTES = Limit("CTXTAP_MAX_BODY_BYTES", 256 * 2**20, "bytes")
DEPTH = Limit("CTXTAP_MAX_DEPTH", 200, "levels of nesting")
BLOCKS = Limit("CTXTAP_MAX_BLOCKS", 100_000, "blocks")
UNITS = Limit("CTXTAP_MAX_UNITS", 2_000, "units")

LONGEST_SILENCE = 24 * 3600
"""Seconds that the proxy waits for a model that thinks in silence. mitmproxy's own ten minutes are too few."""


def cache_dir() -> Path:
    return _user_dir("XDG_CACHE_HOME", ".cache")


def state_dir() -> Path:
    return _user_dir("XDG_STATE_HOME", ".local/state")


def offline() -> bool:
    """Whether ctxtap must download nothing by itself."""
    return os.environ.get("CTXTAP_OFFLINE", "") not in ("", "0")


def _user_dir(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual) / "ctxtap"


def dumps_dir() -> Path:
    return Path(os.environ.get("CTXTAP_DUMPS") or "dumps")
