"""A request body saved in a file, read as a capture with no reply."""

import time
from dataclasses import replace
from pathlib import Path

from ctxtap import config, settings
from ctxtap.errors import InputError, LimitError
from ctxtap.store.capture import Capture
from ctxtap.store.intake import Arrival, admit_request
from ctxtap.wire import formats
from ctxtap.wire.jsontext import read_object, to_utf8


def read_file(path: Path) -> bytes:
    """A text file as UTF-8, however it was saved."""
    try:
        if path.stat().st_size > settings.BODY_BYTES.value:
            raise LimitError(settings.BODY_BYTES.exceeded(str(path)))
        return to_utf8(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    """A text file with Unix line ends, however it was saved."""
    data = read_file(path)
    try:
        text = data.decode()
    except UnicodeDecodeError:  # as Notepad used to save it
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bare_body(path: Path, rough: bool = False) -> Capture:
    """A capture that is in no store. Its id is the file's path."""
    body = read_file(path)
    try:
        data = read_object(body, str(path))
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"{error} It should hold one request body, in UTF-8 or UTF-16.") from None
    if not formats.is_turn("", data):
        raise not_a_request(str(path), body)
    return loose_capture(body, str(path), rough=rough)


def loose_capture(
    body: bytes, name: str, url: str | None = None, path: str | None = None, rough: bool = False
) -> Capture:
    meta, body, _ = admit_request(Arrival(body, time.time_ns(), "import", url, path), replace(config.load(), redact=()))
    capture = Capture(meta, body=body)
    capture.derive(rough)
    meta["id"] = name
    return capture


def not_a_request(name: str, body: bytes) -> InputError:
    inside = (key for key, value in read_object(body, name).items() if isinstance(value, dict) and "messages" in value)
    hint = next((f"Its {key!r} field does: save that alone." for key in inside), "Save the JSON that the app posts.")
    return InputError(f"{name} is not a model request: it has no messages or prompt. {hint}")
