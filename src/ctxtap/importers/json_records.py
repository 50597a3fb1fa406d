"""Cuts a file into JSON records: its lines, the items of its array, or its documents."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from ctxtap import settings
from ctxtap.errors import InputError
from ctxtap.importers.recordings import RecordingFile, json_bytes
from ctxtap.wire.json_values import Json, as_list, loads, read_object

# A judgement: a log may open with a banner or a torn line, but not with more than this.
_OPENING_LINES = 50
_NOT_SPACE = re.compile(r"\S")
_CUT_WORD = re.compile(r"[\w.+\\-]*\s*")


@dataclass(frozen=True)
class Record:
    """What should be one JSON object."""

    where: str
    """Its place, for a message: `calls.jsonl:3`."""
    name: str
    """What a sentence calls it: `Line 3`."""
    data: bytes
    rebuilt: bool = False
    """`data` was written again from its parse."""

    def read(self) -> Json:
        """Return the object, or raise InputError."""
        return read_object(self.data, self.name)


type Records = Callable[[], Iterator[Record]]
"""Goes through a file's records from the start, each time that it is called."""


def streamed(file: RecordingFile) -> Records | None:
    """Return the records of a file whose opening shows that it is JSON lines. It is not loaded."""
    follows_object = False
    previous = b""
    lines = (line for line in file.lines() if line.strip())
    for number, line in enumerate(islice(lines, _OPENING_LINES)):
        # In one document nothing follows the first object, and commas stand between later ones.
        if number == 1 and _is_object(previous):
            return partial(_lines, file)
        is_object = number > 0 and _is_object(line)
        if follows_object and is_object:
            return partial(_lines, file)
        follows_object = is_object
        previous = line
    return None


def loaded(file: RecordingFile) -> Records | None:
    """Return the records of a file that has to be read whole, or None if it has none."""
    if file.document is not None:
        return partial(iter, [Record(file.name, file.name, file.data)])
    records = _items(file)
    if records is None:
        records = _documents(file)
    if records is not None:
        return partial(iter, records)
    if any(map(_looks_like_object, file.lines())):
        return partial(_lines, file)
    return None


def _looks_like_object(line: bytes) -> bool:
    return line.startswith(b"{") and line.rstrip().endswith(b"}")


def _is_object(line: bytes) -> bool:
    try:
        return _looks_like_object(line.strip()) and isinstance(loads(line), dict)
    except (ValueError, InputError):
        return False


def _lines(file: RecordingFile) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip() and not _is_half_written(line):
            yield Record(f"{file.name}:{number}", f"Line {number}", line.rstrip(b"\r\n"))


def _is_half_written(line: bytes) -> bool:
    """Return whether a line is the start of an object that its writer has yet to finish."""
    if line.endswith((b"\n", b"\r")) or not line.startswith(b"{"):
        return False
    if len(line) > settings.BODY_BYTES.value:
        return False
    text = line.decode(errors="replace")
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or bool(_CUT_WORD.fullmatch(text, error.pos))
    except (ValueError, RecursionError):
        return False
    return False


def _items(file: RecordingFile) -> list[Record] | None:
    if not file.starts_with(b"["):
        return None
    try:
        items = as_list(loads(file.data))
    except ValueError:
        return None
    return [
        Record(f"{file.name}, item {number}", f"Item {number}", json_bytes(item), rebuilt=True)
        for number, item in enumerate(items, 1)
    ]


def _documents(file: RecordingFile) -> list[Record] | None:
    """Return objects that follow one another, each over several lines, as `jq` prints them."""
    if not file.starts_with(b"{"):
        return None
    text = file.data.decode(errors="surrogateescape")
    decoder = json.JSONDecoder()
    records: list[Record] = []
    end = 0
    while start := _NOT_SPACE.search(text, end):
        number = len(records) + 1
        try:
            _, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            if not records:
                return None
            end = len(text)  # The rest becomes one bad record, which is named.
        data = text[start.start() : end].encode(errors="surrogateescape")
        records.append(Record(f"{file.name}, object {number}", f"Object {number}", data))
    return records
