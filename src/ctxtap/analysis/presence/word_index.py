"""Searching passages for a run of words, and finding where in their blocks those words stand."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import NamedTuple, Self

from ctxtap.analysis.presence.escapes import HYPHENATION, Unescaped
from ctxtap.analysis.presence.words import (
    has_markup,
    without_decoration,
    without_markup,
    word_matches,
    words,
    words_of_chunk,
)
from ctxtap.context.model import Block, Passage, Span

type Place = list[Passage]
"""Where a run of words occurs: one passage for each block that it runs through."""

_CHUNK = re.compile(r"\S+")


class _ChunkTable(NamedTuple):
    """The runs of characters between the spaces of one passage."""

    text: str
    offsets: list[int]
    first_words: list[int]
    """The number of words before each chunk."""


class WordIndex:
    """The words of some passages as one list. A word is known by its position in that list.

    Where each word stands is worked out only for a passage in which something is found.
    """

    def __init__(
        self, passages: Sequence[Passage], strip_markup: bool = False, dehyphenate: bool = False
    ) -> None:
        self.passages = passages
        texts = [passage.text for passage in passages]
        if strip_markup:
            texts = [without_markup(text) for text in texts]
        self._unescaped = [Unescaped(text, dehyphenate) for text in texts]
        self._chunk_tables: dict[int, _ChunkTable] = {}
        words_by_passage = [words(unescaped.text) for unescaped in self._unescaped]
        self.words = list(chain.from_iterable(words_by_passage))
        self.starts = [0, *accumulate(map(len, words_by_passage))]
        """The position of each passage's first word, and then the number of words."""

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> Self:
        """Return the index of the blocks' contents, which leave out the tags around a document."""
        return cls([Passage(block, *block.content) for block in blocks])

    @classmethod
    def of_seen_text(cls, blocks: Sequence[Block]) -> Self:
        """Return the index of the blocks' contents, without what is known to be unseen."""
        passages = []
        for block in blocks:
            spans = block.seen_spans if block.unseen else [block.content]
            passages += [Passage(block, *span) for span in spans]
        return cls(passages)

    @cached_property
    def markup_stripped(self) -> Self:
        """The index of only the passages that have links or HTML tags, without those."""
        marked_up = [passage for passage in self.passages if has_markup(passage.text)]
        return type(self)(marked_up, strip_markup=True)

    @cached_property
    def dehyphenated(self) -> Self:
        """The index of only the passages with words broken across lines, made whole."""
        hyphenated = [passage for passage in self.passages if HYPHENATION.search(passage.text)]
        return type(self)(hyphenated, dehyphenate=True)

    def find(self, wanted: Sequence[str]) -> Iterator[int]:
        """Yield the position of the first word of each occurrence. Occurrences do not overlap."""
        if not wanted:
            return
        needle = f" {' '.join(wanted)} "
        offset = 0
        position = 0
        while (found := self._joined.find(needle, offset)) >= 0:
            position += self._joined.count(" ", offset, found)
            yield position
            position += len(wanted)
            offset = found + len(needle) - 1  # the last space may start the next occurrence

    def contains(self, wanted: Sequence[str]) -> bool:
        return next(self.find(wanted), None) is not None

    def has_at(self, position: int, wanted: Sequence[str]) -> bool:
        return self.words[position : position + len(wanted)] == list(wanted)

    def stretches_with(self, wanted: Sequence[str]) -> list[Span]:
        """Return the ranges of positions in which to look for a near copy of some words."""
        return [(0, len(self.words))]

    def passage_number(self, position: int) -> int:
        """Return the index in `passages` of the one that holds a word."""
        return bisect_right(self.starts, position) - 1

    def locate(self, first: int, end: int) -> Place:
        """Return where `words[first:end]` stand."""
        place = []
        for number in range(self.passage_number(first), self.passage_number(end - 1) + 1):
            own_first = max(first, self.starts[number])
            own_end = min(end, self.starts[number + 1])
            if own_first < own_end:
                start, _ = self._span_in_block(number, own_first)
                _, stop = self._span_in_block(number, own_end - 1)
                place.append(Passage(self.passages[number].block, start, stop))
        return place

    @cached_property
    def _joined(self) -> str:
        """The words with a space on either side of each, so that `str.find` can do the search."""
        return f" {' '.join(self.words)} "

    def _span_in_block(self, number: int, position: int) -> Span:
        """Return where a word of passage `number` stands in its block's text."""
        table = self._chunk_table(number)
        word_number = position - self.starts[number]
        chunk = bisect_right(table.first_words, word_number) - 1
        matches = word_matches(table.text, table.offsets[chunk])
        match = next(islice(matches, word_number - table.first_words[chunk], None))
        base = self.passages[number].start
        unescaped = self._unescaped[number]
        return base + unescaped.offset(match.start()), base + unescaped.offset(match.end())

    def _chunk_table(self, number: int) -> _ChunkTable:
        if number not in self._chunk_tables:
            text = without_decoration(self._unescaped[number].text)
            offsets = list(map(re.Match.start, _CHUNK.finditer(text)))
            word_counts = map(len, map(words_of_chunk, text.split()))
            self._chunk_tables[number] = _ChunkTable(text, offsets, [0, *accumulate(word_counts)])
        return self._chunk_tables[number]
