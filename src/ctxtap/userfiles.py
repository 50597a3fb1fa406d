"""The one reader of files that people write: text, JSON, TOML and YAML, however they were saved."""

import io
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxtap import settings
from ctxtap.errors import InputError, LimitError
from ctxtap.text import clip

# What may stand between the documents of a JSON lines file: space, commas, brackets and comments.
_BETWEEN_DOCUMENTS = re.compile(r"(?:[\s,\ufeff\]]|(?:#|//).*)*+")
# Some Windows tools end a text file with Ctrl-Z.
_END_OF_FILE_MARK = "\x1a"
_TOO_DEEP = "its values are nested too deeply to read"
_FLATTEN = "Look for brackets that are never closed, or flatten it."


@dataclass(frozen=True)
class UserText:
    """A text that the user gave, typed out or in a file."""

    text: str
    legacy_file: Path | None = None
    """The file that it came from, if that was not Unicode. The text is then only a guess."""


def read_user_text(path: Path) -> UserText:
    """Return a text file's content with Unix line ends, and whether its encoding was a guess."""
    from charset_normalizer import from_bytes

    data = _read_bytes(path)
    # Left to rank encodings by how natural the text looks, the library takes "£5" in UTF-8 for
    # cp1252 and "Café" in cp1252 for UTF-16. So it only says which of these fit, and the kind of
    # Unicode that the first bytes indicate comes first. Any bytes at all fit Latin-1.
    unicode = json.detect_encoding(data).removesuffix("-sig").replace("-", "_")
    encodings = [unicode, "cp1252", "latin_1"]
    fitting = from_bytes(
        data, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(fitting, key=lambda match: encodings.index(match.encoding))

    text = str(reading).replace("\r\n", "\n").replace("\r", "\n")
    if unicode in reading.could_be_from_charset or text.isascii():
        return UserText(text)
    return UserText(text, legacy_file=path)


def read_text(path: Path) -> str:
    """Return a text file's content with Unix line ends."""
    return read_user_text(path).text


def text_or_file(value: str | os.PathLike[str]) -> UserText:
    """Return the text that a flag's value stands for.

    `@FILE` and a path object stand for that file's text. `@@` starts a text with a real `@`.
    """
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"Give one text or one file's path, not a {type(value).__name__}.")
    if not isinstance(value, str):
        path = Path(value)
    elif value.startswith("@") and not value.startswith("@@"):
        path = Path(value[1:])
    else:
        return UserText(value.removeprefix("@"))
    try:
        content = read_user_text(path.expanduser())
    except InputError as error:
        if isinstance(value, str) and " " in value:
            raise InputError(f"{error} If this is a text and no file, start it with @@.") from None
        raise
    return UserText(content.text.strip(), content.legacy_file)


def read_file(path: Path) -> bytes:
    """Return a file of recorded requests as UTF-8 with no byte order mark.

    A request is stored as it was sent, so nothing is guessed: bytes that are not valid stay as
    they are, for the parser to report in the one entry that holds them.
    """
    data = _read_bytes(path)
    try:
        text = data.decode(json.detect_encoding(data), errors="surrogateescape")
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as UTF-8.") from None
    return text.encode(errors="surrogateescape")


def read_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines of a file of any size, decoded as `read_file` does, with Unix line ends.

    A line that is over the limit for a body is cut just past it, for the parser to refuse.
    """
    longest = settings.BODY_BYTES.value + 1
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.peek()[:4])
            text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
            while line := text.readline(longest):
                yield line.encode(errors="surrogateescape")
                while line and not line.endswith("\n"):
                    line = text.readline(longest)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}. Save it as UTF-8.") from None


def yaml_nodes(path: Path) -> Any:
    """Return a YAML file's tree of nodes.

    Unlike loaded values, nodes know their lines, and `1.10` or `no` stays the text that it is.
    """
    text = read_text(path).replace(_END_OF_FILE_MARK, "")
    with _yaml_reader(path) as yaml:
        return yaml.compose(text)


def yaml_values(data: bytes, path: Path) -> Any:
    """Return the plain values in the content of a YAML file."""
    with _yaml_reader(path) as yaml:
        return yaml.load(data)


def toml_table(text: str) -> dict[str, Any]:
    """Return the table in a TOML text. An error's message is made to follow the file's name."""
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{_TOO_DEEP}. {_FLATTEN}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from None
    except ValueError:
        raise InputError("a number in it has too many digits. Shorten it.") from None


def json_lines(path: Path) -> list[tuple[int, Any]]:
    """Return each JSON document of a file, with the number of the line where it starts.

    The documents may stand one on a line, be spread over several, or be the items of one array.
    """
    text = read_text(path).replace(_END_OF_FILE_MARK, "")
    decoder = json.JSONDecoder()
    position = 0
    if text.lstrip().startswith("["):
        position = text.index("[") + 1

    documents: list[tuple[int, Any]] = []
    line = 1
    counted_to = 0
    while True:
        gap = _BETWEEN_DOCUMENTS.match(text, position)
        if gap:
            position = gap.end()
        if position == len(text):
            return documents
        line += text.count("\n", counted_to, position)
        counted_to = position
        try:
            document, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise LimitError(f"{path}:{line}: {_TOO_DEEP}. {_FLATTEN}") from None
        except ValueError as error:
            reason = getattr(error, "msg", "a number has too many digits").removesuffix(" at")
            raise InputError(
                f"{path}:{line}: not valid JSON: {reason}. Each entry is one JSON object."
            ) from None
        documents.append((line, document))


@contextmanager
def _yaml_reader(path: Path) -> Iterator[Any]:
    """Yield a reader of YAML, and turn whatever it raises into an error that names the file."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError

    try:
        yield YAML(typ="safe", pure=True)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"{path}:{mark.line + 1}" if mark else path
        raise InputError(f"{place}: not valid YAML: {clip(str(error.problem), 200)}.") from None
    except RecursionError:
        raise LimitError(f"{path} is not valid YAML: {_TOO_DEEP}. {_FLATTEN}") from None
    except Exception as error:  # A bad tag, escape or version can make it raise almost anything.
        raise InputError(f"{path} is not valid YAML: {clip(str(error), 200)}") from None


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > settings.BODY_BYTES.value:
            raise LimitError(settings.BODY_BYTES.exceeded(str(path)))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
