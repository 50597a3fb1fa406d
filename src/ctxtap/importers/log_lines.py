"""Reads a file of JSON lines that may be too large to hold, and may still be growing.

Each record comes with a function that reads it again, so that a reader need not keep it.
"""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from ctxtap import settings
from ctxtap.clients.logs import Reread
from ctxtap.errors import InputError
from ctxtap.wire import content_encoding
from ctxtap.wire.content_encoding import zstd
from ctxtap.wire.json_values import Json, loads

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# White space, the zeros that a crash can leave, and the Ctrl-Z with which some tools end a file.
_PADDING = b" \t\r\n\0\x1a"
# A judgement: longer than a first message with its screenshots, and quick to read.
_LONGEST_OPENING_LINE = 32 * 2**20


class LogLines:
    """The records of one file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged: list[int] = []
        """The numbers of the lines so far that are no JSON object, other than the last line."""
        self.has_damaged_end = False
        """The last line is no JSON object, though its writer had finished it."""

    def __iter__(self) -> Iterator[tuple[int, Json | None, Reread]]:
        """Yield each line's number, its record or None if it is damaged, and how to reread it."""
        self.damaged = []
        unsure = 0  # A last line that is no JSON is still being written.
        offset = 0
        with self._open() as (lines, is_plain):
            for number, line in enumerate(lines(settings.BODY_BYTES.value), 1):
                offset += len(line)
                if line.isspace():
                    continue
                record = _record_in(line)
                if record is None and not line.removeprefix(_BYTE_ORDER_MARK).strip(_PADDING):
                    continue
                if unsure:
                    self.damaged.append(unsure)
                    yield unsure, None, dict
                unsure = number if record is None else 0
                self.has_damaged_end = record is None and line.endswith(b"\n")
                if record is None:
                    continue
                if is_plain:
                    yield number, record, partial(self._read_at, offset - len(line), len(line))
                else:
                    # It cannot be sought. A plain copy on disk would hold its secrets unmasked.
                    yield number, record, partial(_decompressed, content_encoding.compress(line))

    def opening(self) -> Iterator[Json | None]:
        """Yield the records from the start, and None for a line that is none, keeping nothing."""
        with self._open() as (lines, _):
            for line in lines(_LONGEST_OPENING_LINE):
                if not line.isspace():
                    yield _record_in(line)

    @contextmanager
    def _open(self) -> Iterator[tuple[Callable[[int], Iterator[bytes]], bool]]:
        """Yield a reader of the lines in UTF-8, and whether those are the file's own bytes."""
        try:
            with self.path.open("rb") as file:
                is_compressed = file.peek().startswith(_ZSTD_MAGIC)
                stream = io.BufferedReader(zstd.ZstdFile(file)) if is_compressed else file
                encoding = json.detect_encoding(stream.peek()[:4])
                is_plain = not is_compressed and encoding.startswith("utf-8")
                yield partial(_lines_of, stream, encoding), is_plain
        except OSError as error:
            raise self._unreadable(error) from None
        except (zstd.ZstdError, EOFError) as error:
            raise InputError(f"Cannot read {self.path}: {error}. Copy it again.") from None

    def _read_at(self, offset: int, size: int) -> Json:
        try:
            with self.path.open("rb", buffering=0) as file:
                file.seek(offset)
                record = _record_in(file.read(size))
        except OSError as error:
            raise self._unreadable(error) from None
        if record is None:
            raise InputError(f"{self.path} was rewritten while it was read. Import it again.")
        return record

    def _unreadable(self, error: OSError) -> InputError:
        return InputError(f"Cannot read {self.path}: {error.strerror}. Check the path.")


def _lines_of(stream: IO[bytes], encoding: str, longest: int) -> Iterator[bytes]:
    """Yield a stream's lines in UTF-8. One that is too long comes in pieces."""
    if encoding.startswith("utf-8"):
        yield from iter(partial(stream.readline, longest), b"")
        return
    with io.TextIOWrapper(stream, encoding, errors="replace") as text:
        for line in iter(partial(text.readline, longest), ""):
            yield line.encode()


def _record_in(line: bytes) -> Json | None:
    try:
        record = loads(line.removeprefix(_BYTE_ORDER_MARK).strip(_PADDING))
    except (ValueError, InputError):
        return None
    return record if isinstance(record, dict) else None


def _decompressed(data: bytes) -> Json:
    return _record_in(zstd.decompress(data)) or {}
