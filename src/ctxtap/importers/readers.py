"""The formats that `ctxtap import` reads."""

from collections.abc import Iterable
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.importers import har, jsonl, mitmproxy_flows, other_files, vcr
from ctxtap.importers.recordings import RecordingEntry, RecordingFile, RecordingReader
from ctxtap.wire.json_values import read_object

# The first to take a file reads it.
READERS: list[RecordingReader] = [
    mitmproxy_flows.read,  # First, because the others read the file as text.
    jsonl.read_streamed,  # Next, because the others load all of the file.
    har.read,
    vcr.read,
    jsonl.read,  # Last, because it takes any JSON object.
]

# Enough of a file to tell its kind by.
_START_BYTES = 4096


def read_entries(path: Path) -> Iterable[RecordingEntry]:
    """Return the entries of a recording in any of the formats."""
    file = RecordingFile(path)
    if kind := other_files.kind_of_binary(_start(path)):
        raise kind.error(file.name)
    for read in READERS:
        entries = read(file)
        if entries is not None:
            return entries
    raise _unknown_format(file)


def _start(path: Path) -> bytes:
    """Return a file's first bytes, or none if it cannot be read. A reader then says why."""
    try:
        if not path.is_file():  # Looking into a pipe would use up its start.
            return b""
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError:
        return b""


def _unknown_format(file: RecordingFile) -> InputError:
    start = file.data[:_START_BYTES].decode(errors="replace").replace("\r\n", "\n")
    if kind := other_files.kind_of_text(start):
        return kind.error(file.name)
    # It is JSON with a mistake in it, so say where that is.
    try:
        read_object(file.data, file.name)
    except InputError as error:
        return InputError(f"{error} {other_files.EXPECTED}")
    return InputError(f"{file.name} is in no known format. {other_files.EXPECTED}")
