"""`repeated-text`: a passage that comes again inside one block.

The first characters of each sentence are a seed. When a seed was seen before, the two places are
compared for as long as they agree, and the search goes on from there. So each text is read once.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import looks_like_source
from ctxtap.text import clip

_SENTENCE_START = re.compile(r"[\n.!?。][\s#*>-]*")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]{2,}")
_ALPHANUMERIC = re.compile(r"[^\W_]")
# The end of a line or a sentence, at or just before a place.
_ENDS_HERE = re.compile(r"$|\n|(?<=\n)|(?<=[.!?。])(?!\d)|(?<=[.!?] )")
# The sizes are in characters, and are judgements.
_SEED = 24
# A passage this long is not written twice on purpose.
_LONG = 400
# A shorter one counts if its copies are back to back, or are most of the text.
_SHORT = 24
_MOST_OF_THE_TEXT = 0.6
# A heading may come twice, so with only two copies it must be longer.
_SHORT_TWICE = 40
# Fewer different words than this are padding or a ruler, and no passage.
_FEWEST_WORDS = 4
_STEP = 256


class _Repeat(NamedTuple):
    start: int
    """Where the second copy begins."""
    passage: str
    copies: int


def detect(given: DetectorInput) -> Iterator[Finding]:
    for stretch in given.stretches:
        if stretch.block.kind == "tools":
            continue  # Parameters often share a description.
        repeat = stretch.text.scanned(_first_repeat)
        if repeat is None:
            continue
        complaint = (
            f"has the same {len(repeat.passage):,} characters {repeat.copies} times: "
            f"“{clip(repeat.passage)}”."
        )
        fix = "Send it once."
        earlier = _copies_in_previous_request(given, repeat.passage)
        if 0 < earlier < repeat.copies:
            complaint += f" The request before had {earlier}."
            fix = "Build the text afresh for each request, and do not add to the last one's."
        passage = stretch.passage(repeat.start, repeat.start + len(repeat.passage))
        yield Finding.at(passage, "repeated-text", complaint, fix)


def _copies_in_previous_request(given: DetectorInput, passage: str) -> int:
    previous = given.previous_request
    if previous is None:
        return 0
    return max((text.count(passage) for text in previous.block_texts()), default=0)


def _first_repeat(text: Text) -> _Repeat | None:
    if text.standing == "file" or len(text.content) < 2 * _SHORT:
        return None
    content = text.content
    seen: dict[str, int] = {}
    done = 0
    for start in _seed_offsets(content):
        if start < done:
            continue
        first = seen.setdefault(content[start : start + _SEED], start)
        if first == start:
            continue
        length = _agreeing_length(content, first, start)
        done = start + length
        if length < _SHORT or _is_periodic(content[start:done]):
            continue
        if _is_a_fault(text, first, start, length):
            passage = content[start:done].strip(" \t\r\n-=*#>")
            return _Repeat(start, passage, content.count(passage))
    return None


def _seed_offsets(content: str) -> list[int]:
    """Return where sentences begin, and where the text's opening comes again in mid-sentence."""
    opening = len(content) - len(content.lstrip())
    again = content.find(content[opening : opening + _SEED], opening + 1)
    starts = [boundary.end() for boundary in _SENTENCE_START.finditer(content)]
    return sorted([opening, max(again, opening), *starts])


def _agreeing_length(content: str, first: int, second: int) -> int:
    """Return for how long the text at two offsets is the same, without their overlapping."""
    most = min(second - first, len(content) - second)
    length = 0
    step = _STEP
    while step:
        end = length + step
        if end <= most and content.startswith(
            content[first + length : first + end], second + length
        ):
            length = end
        else:
            step //= 2
    return length


def _is_periodic(passage: str) -> bool:
    """Return whether a passage is itself copies of a shorter one, which was judged already."""
    period = passage.find(passage[: len(passage) // 2], 1)
    return period > 0 and passage.startswith(passage[period:])


def _is_back_to_back(content: str, first: int, second: int, length: int) -> bool:
    """Return whether two copies are whole, with only spacing or a ruler between them."""
    if second - first - length >= _SHORT or _ALPHANUMERIC.search(content, first + length, second):
        return False
    if content.startswith(content[first:second] + content[first : first + length].rstrip(), second):
        return True  # A third copy follows.
    # The lines of a list often differ only at their ends.
    return length >= _SHORT_TWICE and _ENDS_HERE.match(content, second + length) is not None


def _is_a_fault(text: Text, first: int, second: int, length: int) -> bool:
    content = text.content
    is_back_to_back = _is_back_to_back(content, first, second, length)
    if text.standing == "client" and not is_back_to_back:
        return False  # A client restates its rules on purpose.
    is_most = 2 * length >= _MOST_OF_THE_TEXT * len(content)
    # Records and logs repeat their fields and their lines.
    if length < _LONG and not is_most and (text.standing == "data" or not is_back_to_back):
        return False
    passage = content[second : second + min(length, _LONG)]
    words = _WORD.findall(passage)
    is_prose = sum(map(len, words)) > len(passage) / 2 and passage.count('"') < len(words) / 4
    if not is_prose or len(set(words)) < _FEWEST_WORDS or looks_like_source(passage):
        return False
    return not text.around.is_in_backticks((second, second))
