"""Cuts a request into the pieces that are looked for in files.

A region is a stretch of one block with one owner. A piece is a line, a sentence, a label or a tag
of it. Pieces are finer than units, because one unit may have been put together from several places.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from ctxtap.context.masks import SECRET_MASK, TEXT_MASK
from ctxtap.context.model import Block
from ctxtap.context.ownership import OwnedSpan
from ctxtap.origins.words import BREAK, HOLE, PAD, WALL, WORD, unescaped, word_weight, words_of

# What a tool that reads files puts before each line.
_LINE_NUMBER = re.compile(r"[ \0]*+L?\d{1,6}(?:[→\t]| ?[|│]|:(?=\s|\Z)| \0)")
# A program may have numbered the list, so the file need not have this.
_LIST_MARKER = re.compile(
    r"[\s\0*+-]*+(?:[(\[（]?(?:\d{1,4}(?:\.\d{1,3})*+|[a-z])[.)\]]\**\s|\d{1,4}[、．）]"
    r"|[^\W\d]{1,12} #?\d{1,4}[:.]\**\s)(?=[^\w\n]*+\w)"
)
_MASKS = (SECRET_MASK, TEXT_MASK)
_MASK = re.compile("|".join(map(re.escape, _MASKS)))


@dataclass(eq=False)
class Region:
    """A stretch of a block that has one owner."""

    block: Block
    span: OwnedSpan

    @cached_property
    def text(self) -> str:
        """Its text, with the escapes read."""
        text = unescaped(self.block.text[self.span.start : self.span.end])
        return text.replace(HOLE, " ").replace(WALL, " ")

    @cached_property
    def pieces(self) -> list["Piece"]:
        pieces = list(_pieces(self))
        masks = {piece for piece in pieces if self.text.startswith(_MASKS, piece.body)}
        for piece, following in pairwise(pieces):
            piece.word_after = (
                HOLE if following in masks else (following.marker or following.words)[0]
            )
            following.word_before = HOLE if piece in masks else piece.words[-1]
        return [piece for piece in pieces if piece not in masks]

    @cached_property
    def weight(self) -> float:
        return sum(piece.weight for piece in self.pieces)


@dataclass(slots=True, eq=False)
class Piece:
    """`region.text[start:end]`, which has at least one word."""

    region: Region
    start: int
    end: int
    body: int
    """Where it goes on after any line number and list marker."""
    words: list[str]
    """The words from `body` on."""
    marker: list[str]
    """The words of its list marker, such as "3"."""
    weight: float
    """How much evidence a match of all its words is."""
    word_before: str = WALL
    """The word before it in its region. A mask counts as a hole, since it could be any words."""
    word_after: str = WALL

    def offset_of(self, number: int) -> int:
        """Return where one of its words begins."""
        words = WORD.finditer(self.region.text, self.body, self.end)
        word = next(islice(words, number, None), None)
        return word.start() if word else self.end

    @property
    def is_tag(self) -> bool:
        text = self.region.text[self.body : self.end].strip(f" \t\r\n{PAD}")
        return text.startswith("<") and text.endswith(">")

    def continues(self, previous: "Piece") -> bool:
        """Return whether it is the rest of a wrapped sentence, or what follows a label."""
        before = self.region.text[previous.start : previous.end].rstrip(f" \t*{PAD}")
        if before.endswith((":", "：")):
            return True
        opening = self.region.text[self.body : self.end].lstrip(f" \t{PAD}")
        return before.endswith("\n") and not self.marker and opening[0].islower()


def regions_of(block: Block) -> Iterator[Region]:
    """Yield regions that cover a block's text."""
    done = 0
    for span in block.owned:
        if done < span.start:
            yield Region(block, OwnedSpan(done, span.start, block.usual_owner))
        yield Region(block, span)
        done = span.end
    if done < len(block.text):
        yield Region(block, OwnedSpan(done, len(block.text), block.usual_owner))


def without_line_numbers(text: str) -> str:
    return "\n".join(_LINE_NUMBER.sub("", line, count=1) for line in text.split("\n"))


def _pieces(region: Region) -> Iterator[Piece]:
    text = region.text
    start = 0
    for line in text.split("\n"):
        end = min(start + len(line) + 1, len(text))
        if line:
            yield from _pieces_of_line(region, start, end)
        start = end


def _pieces_of_line(region: Region, line_start: int, line_end: int) -> Iterator[Piece]:
    text = region.text
    body = line_start
    if line_number := _LINE_NUMBER.match(text, body, line_end):
        body = line_number.end()
    marker: list[str] = []
    if list_marker := _LIST_MARKER.match(text, body, line_end):
        marker = words_of(list_marker[0])
        body = list_marker.end()

    breaks = BREAK.finditer(text, body, line_end)
    cuts = [each.start() if each[0] == "<" else each.end() for each in breaks]
    if masks := [edge for mask in _MASK.finditer(text, body, line_end) for edge in mask.span()]:
        cuts = sorted(cuts + masks)
    weight = word_weight(text[body:line_end])
    piece = None
    for start, end in pairwise([body, *cuts, line_end]):
        words = words_of(text[start:end])
        if words and piece is None:
            piece = Piece(region, line_start, end, start, words, marker, weight * len(words))
        elif words and piece:
            yield piece
            piece = Piece(region, start, end, start, words, [], weight * len(words))
        elif piece:
            piece.end = end
    if piece:
        yield piece
