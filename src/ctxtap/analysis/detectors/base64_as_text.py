"""`base64-as-text`: a file's bytes in a text, where the model pays for them and cannot see them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.analysis.detectors.standing import Stretch, Text
from ctxtap.context.plaintext import leaves
from ctxtap.wire.formats.block_builder import lookup

# How each kind of file begins, in base64.
_KINDS = {
    "iVBORw0KGg": "a PNG image",
    "/9j/": "a JPEG image",
    "R0lGOD": "a GIF image",
    "UklGR": "a WebP image or a WAV sound",
    "JVBERi0": "a PDF file",
    "UEsDB": "a ZIP or Office file",
    "SUQz": "an MP3 sound",
    "H4sI": "a gzip file",
}
# In characters, and judgements. Data of no known kind may be a key or a token unless it is long,
# and a source file may well hold an icon.
_SHORTEST_KNOWN = 200
_SHORTEST_UNKNOWN = 1500
_SHORTEST_IN_A_FILE = 4000
# Only every so many characters are tested, since any run that is long enough covers several.
_STRIDE = 50
_PROBE = re.compile(r"[\w+/-]{24}", re.ASCII)
# JSON may escape a slash, and MIME breaks the data into lines.
_RUN = re.compile(
    r"[\w+/-]++(?:(?:\\/|(?<=[\w+/-]{40})(?:\r?\n|(?:\\r)?\\n))[\w+/-]*+)*+", re.ASCII
)
_RUN_BACKWARDS = re.compile(r"[\w+/-]*", re.ASCII)
_DATA_URL = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80});base64,$")
_NO_FILE = re.compile(r"encrypted|signature|token|cursor|-----BEGIN|\beyJ", re.IGNORECASE)
_LIST_OF_BYTES = re.compile(r'"Buffer", ?"data": ?\[(?:\d{1,3}, ?){100}[\d, ]*')
# What a block's text has in place of a JSON string that is nothing but encoded data.
_LEFT_OUT = " characters of encoded data)"
_LEFT_OUT_LENGTH = re.compile(rf"\(([\d,]{{3,15}}){re.escape(_LEFT_OUT)}")


class _Encoded(NamedTuple):
    start: int
    length: int
    kind: str


def detect(given: DetectorInput) -> Iterator[Finding]:
    for stretch in given.stretches:
        found = stretch.text.scanned(_first_encoded) or _left_out_of_text(given, stretch)
        if found:
            yield Finding.at(
                stretch.passage(found.start, found.start + 1),
                code="base64-as-text",
                complaint=f"has {found.kind} as {found.length:,} characters of encoded text.",
                fix="Send it as an image or file part, or leave it out. As text it is paid for, "
                "and the model cannot see it.",
            )


def _left_out_of_text(given: DetectorInput, stretch: Stretch) -> _Encoded | None:
    """Return the data in a field of a tool's result, which the block's text only counts."""
    block = stretch.block
    if block.kind != "tool_result" or block.node is None:
        return None
    start = stretch.text.content.find(_LEFT_OUT)
    if start < 0 or _NO_FILE.search(stretch.text.around.before((start, start))):
        return None
    # The result may also hold a real attachment, which has no such count in the text.
    lengths = set(_LEFT_OUT_LENGTH.findall(block.text))
    for value in leaves(lookup(given.capture.parsed.data, block.node)):
        if f"{len(value):,}" in lengths and (found := _first_encoded(Text(value, "data"))):
            return found._replace(start=start)
    return None


def _first_encoded(text: Text) -> _Encoded | None:
    content = text.content
    if '"Buffer"' in content and (numbers := _LIST_OF_BYTES.search(content)):
        return _Encoded(numbers.start(), len(numbers[0]), "a file's bytes")
    done = 0
    for offset in range(0, len(content), _STRIDE):
        if offset < done or not _PROBE.match(content, offset):
            continue
        behind = _RUN_BACKWARDS.match(content[max(done, offset - _SHORTEST_KNOWN) : offset][::-1])
        run = _RUN.match(content, offset - (behind.end() if behind else 0))
        if run is None:
            continue
        done = run.end()
        if len(run[0]) >= _SHORTEST_KNOWN and (kind := _kind_of(text, run)):
            return _Encoded(run.start(), len(run[0]), kind)
    return None


def _kind_of(text: Text, run: re.Match[str]) -> str | None:
    """Return what a long run of base64's characters holds, or None if it is no file."""
    data = run[0]
    if text.standing == "file" and len(data) < min(_SHORTEST_IN_A_FILE, len(text.content) / 2):
        return None
    for opening, kind in _KINDS.items():
        if data.startswith(opening):
            return kind
    before = text.content[max(run.start() - 150, 0) : run.start()]
    if url := _DATA_URL.search(before):
        return f"a file of type {url[1]}"
    sample = data[:_SHORTEST_UNKNOWN]
    # A list of paths, a DNA sequence and a row of digits all use fewer different characters.
    is_random = len(set(sample)) >= 56 and sum(map(str.isupper, sample)) > len(sample) / 4
    if len(data) >= _SHORTEST_UNKNOWN and is_random and not _NO_FILE.search(before[-40:]):
        return "base64 data"
    return None
