"""A request laid out as a chat: messages, their blocks, and whose each line is."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from ctxtap.analysis.unit_names import places_in_words
from ctxtap.context.model import Block
from ctxtap.store.meta import BlockRow
from ctxtap.views.html.capture_details import CaptureDetails
from ctxtap.views.html.marks import Mark, Stretch, stretches
from ctxtap.wire.json_values import dumps

# These keep a page quick to lay out. A block may take several times its even share of the
# characters, because most blocks are short and leave theirs unused.
_CHARACTERS_ON_PAGE = 1_500_000
_SHARES_FOR_ONE_BLOCK = 4
_SHORTEST_SHARE = 200
_LONGEST_BLOCK = 30_000
# A block starts unfolded up to so many characters and lines...
_SHORT_BLOCK = 600
_SHORT_BLOCK_LINES = 8
# ...or so many characters, if it is the question or has the user's own text.
_LONGEST_OPEN_BLOCK = 6000
_LINE = re.compile(r".*\n|.+")


class Lines(NamedTuple):
    """Some lines of a block that have one owner, and begin at one place in the user's files."""

    owner: str
    place: str
    stretches: list[Stretch]


@dataclass(frozen=True)
class ChatBlock:
    row: BlockRow
    preview: str
    lines: list[Lines]
    marks: list[Mark]
    findings: list[str]
    """The codes of those that are about the whole of it."""
    is_open: bool
    left_out: int
    """How many characters at its end are not shown."""


@dataclass
class _LineRange:
    """Where in a block's text some `Lines` stand."""

    owner: str
    place: str
    start: int
    end: int


class Message(NamedTuple):
    role: str
    blocks: list[ChatBlock]


def messages(
    details: CaptureDetails, marks: Sequence[Mark], in_full: str | None, everything: bool
) -> list[Message]:
    """Return a request's blocks, grouped by who says them.

    A long block is shortened, unless it is marked, it is the one named `in_full`, or `everything`
    is asked for.
    """
    capture = details.capture
    marks_by_block = defaultdict(list)
    for mark in marks:
        marks_by_block[mark.span.block].append(mark)
    findings_by_block = defaultdict(list)
    for finding in details.findings:
        if finding.spans:  # It is shown as marks in the text.
            continue
        for block_id in finding.blocks:
            findings_by_block[block_id].append(finding.code)
    share = max(_CHARACTERS_ON_PAGE // max(len(details.texts), 1), _SHORTEST_SHARE)
    usual_limit = min(_SHARES_FOR_ONE_BLOCK * share, _LONGEST_BLOCK)

    blocks = []
    for row, text in zip(capture.meta.blocks, details.texts, strict=True):
        block = capture.context.blocks[row.index] if capture.is_parsed else None
        own_marks = marks_by_block[row.id]
        is_whole = everything or own_marks or row.id == in_full
        shown = text if is_whole else text[:usual_limit]
        has_mark_to_see = any(mark.kind != "related" for mark in own_marks)
        chat_block = ChatBlock(
            row=row,
            preview=text,
            lines=_lines(shown.rstrip(), block, own_marks),
            marks=own_marks,
            findings=findings_by_block[row.id],
            is_open=has_mark_to_see or _starts_open(row, text, block),
            left_out=len(text) - len(shown),
        )
        blocks.append(chat_block)
    return [Message(role, list(group)) for role, group in groupby(blocks, key=_speaker)]


def named_arguments(arguments: Any) -> list[tuple[str, str]]:
    """Return a tool call's arguments by name, with strings as they read and not as JSON."""
    by_name = arguments if isinstance(arguments, dict) else {"": arguments}
    return [(name, v if isinstance(v, str) else dumps(v)) for name, v in by_name.items()]


def _readable_arguments(text: str) -> str:
    """Return a call's arguments one to a line. Some APIs send them as a string of JSON."""
    with suppress(ValueError, RecursionError):
        return "\n".join(f"{name}: {value}" for name, value in named_arguments(json.loads(text)))
    return text


def _speaker(block: ChatBlock) -> str:
    row = block.row
    if row.kind == "tools":
        return "tools"
    if row.kind == "tool_result":
        return "tool"
    return "assistant" if row.role == "model" else row.role


def _starts_open(row: BlockRow, text: str, block: Block | None) -> bool:
    if row.kind in ("tools", "thinking") or row.unseen:
        return False
    owners = row.owners or ((block.usual_owner,) if block else ())
    if row.kind == "user" or "you" in owners:
        return len(text) <= _LONGEST_OPEN_BLOCK
    if owners == ("client",):
        return False
    return len(text) <= _SHORT_BLOCK and text.count("\n") <= _SHORT_BLOCK_LINES


def _lines(text: str, block: Block | None, marks: Sequence[Mark]) -> list[Lines]:
    """Return a block's text, cut where its owner changes and where a passage of a file begins."""
    if block is None or not (block.owned or block.located):
        if block and block.kind == "tool_call" and not marks:
            text = _readable_arguments(text.removeprefix(f"{block.name}\n"))
        return [
            Lines(block.usual_owner if block else "", "", stretches(text, marks, (0, len(text))))
        ]
    joined: list[_LineRange] = []
    for line in _owned_lines(text, block):
        if joined and line.owner == joined[-1].owner and line.place in ("", joined[-1].place):
            joined[-1].end = line.end
        else:
            joined.append(line)
    return [
        Lines(one.owner, one.place, stretches(text, marks, (one.start, one.end))) for one in joined
    ]


def _owned_lines(text: str, block: Block) -> Iterator[_LineRange]:
    """Yield each line, with its owner and the place of the first passage that starts in it."""
    owned_starts = [span.start for span in block.owned]
    located_starts = [span.start for span in block.located]
    for line in _LINE.finditer(text):
        start, end = line.span()
        owner = block.usual_owner
        middle = (start + end - 1) // 2
        before = bisect_right(owned_starts, middle)
        if before and middle < block.owned[before - 1].end:
            owner = block.owned[before - 1].owner
        place = ""
        first = bisect_left(located_starts, start)
        if first < len(located_starts) and located_starts[first] < end:
            place = places_in_words(block.located[first].places)
        yield _LineRange(owner, place, start, end)
