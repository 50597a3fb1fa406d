"""A number for each pair of words in each file, kept between runs in the user's cache.

The cache holds no text and no paths: only hashes. It is never needed, so whatever goes wrong with
it costs one slow search.
"""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxtap import settings
from ctxtap.origins import disk
from ctxtap.origins.words import unescaped, words_of

type Hashes = NDArray[np.uint32]

# Raise this when words or hashes change.
_VERSION = 1
_SPREAD = np.uint32(0x9E3779B1)
_LOCK_SECONDS = 0.2
# A second edit within one tick of the clock leaves a file's times as they were.
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
_UNUSED_SECONDS = 30 * 24 * 3600


def pair_hashes(words: Sequence[str]) -> Hashes:
    """Return a number for each word but the last, which stands for it and the next."""
    encoded = " ".join(words).encode(errors="replace").split()
    hashes = np.fromiter(map(zlib.crc32, encoded), np.uint32, len(encoded))
    return hashes[:-1] * _SPREAD + hashes[1:]


def fingerprints(scope: str, paths: Sequence[str]) -> list[bytes]:
    """Return each file's distinct pair hashes. Only files that have changed are read.

    Each `scope` has a cache of its own, which forgets the files that it is not asked about.
    """
    cache = settings.cache_dir() / "origins" / f"{_digest(scope).hex()}-{_VERSION}.sqlite"
    stored = _load(cache)
    now = time.time_ns()
    found = []
    fresh: dict[bytes, bytes] = {}
    for path in paths:
        status = disk.status_of(path)
        if status is None:
            found.append(b"")
            continue
        key = _digest(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
        hashes = stored.pop(key, None)
        if hashes is None:
            hashes = _fingerprint(path)
            if _has_settled(status, now):
                fresh[key] = hashes
        found.append(hashes)
    if fresh or stored:
        _save(cache, fresh, outdated=list(stored))
    return found


def _fingerprint(path: str) -> bytes:
    hashes = np.sort(pair_hashes(words_of(unescaped(disk.text_of(path, roughly=True)))))
    is_new = np.ones(len(hashes), bool)
    is_new[1:] = hashes[1:] != hashes[:-1]
    return hashes[is_new].tobytes()


def _digest(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).digest()


def _has_settled(status: os.stat_result, now: int) -> bool:
    has_whole_seconds = status.st_ctime_ns % 1_000_000_000 == 0
    return abs(now - status.st_ctime_ns) > (_COARSE_TICK_NS if has_whole_seconds else _TICK_NS)


def _load(cache: Path) -> dict[bytes, bytes]:
    try:
        if not cache.is_file():
            return {}
        with closing(sqlite3.connect(cache, timeout=_LOCK_SECONDS)) as database:
            rows = database.execute("SELECT key, hashes, checksum FROM files")
            return {
                key: hashes
                for key, hashes, checksum in rows
                if isinstance(hashes, bytes) and zlib.crc32(hashes) == checksum
            }
    except (OSError, sqlite3.Error, UnicodeError) as error:
        _remove_if_damaged(cache, error)
        return {}


def _save(cache: Path, fresh: dict[bytes, bytes], outdated: list[bytes]) -> None:
    try:
        if not cache.is_file():
            _create(cache)
        with closing(sqlite3.connect(cache, timeout=_LOCK_SECONDS)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS files (key PRIMARY KEY, hashes, checksum)")
            database.executemany("DELETE FROM files WHERE key = ?", ((key,) for key in outdated))
            database.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                ((key, hashes, zlib.crc32(hashes)) for key, hashes in fresh.items()),
            )
    except (OSError, sqlite3.Error, UnicodeError) as error:
        _remove_if_damaged(cache, error)


def _create(cache: Path) -> None:
    """Make an empty cache that only its owner can read, and remove those that are long unused."""
    cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache.touch(mode=0o600)
    for other in cache.parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                other.unlink()


def _remove_if_damaged(cache: Path, error: Exception) -> None:
    is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
    if not is_busy and not isinstance(error, OSError):
        with suppress(OSError):
            cache.unlink()
