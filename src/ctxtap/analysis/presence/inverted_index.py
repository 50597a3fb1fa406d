"""A word index for thousands of searches of one text, each of which reads only a part of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ctxtap.analysis.presence.word_index import WordIndex
from ctxtap.context.model import Span

# Beyond this many places, a scan of the whole text is as quick as a look at each.
_MOST_PLACES = 200
# A near copy is looked for around about this many places of its rarest words. A judgement.
_MOST_NEIGHBOURHOODS = 30
# In words. A shorter text is read whole.
_LONG_TEXT = 3000


class InvertedIndex(WordIndex):
    """Knows where each word stands, and so starts every search from its rarest word."""

    def find(self, wanted: Sequence[str]) -> Iterator[int]:
        if not wanted:
            return
        rarest = min(wanted, key=self._count)
        if self._count(rarest) > _MOST_PLACES:
            yield from super().find(wanted)
            return
        lead = wanted.index(rarest)
        free_from = 0
        for position in self._positions.get(rarest, ()):
            start = position - lead
            if start >= free_from and self.has_at(start, wanted):
                yield start
                free_from = start + len(wanted)

    def stretches_with(self, wanted: Sequence[str]) -> list[Span]:
        """Return the ranges of positions around the rarest of some words, in order."""
        if len(self.words) < _LONG_TEXT:
            return super().stretches_with(wanted)
        centres: list[int] = []
        for word in sorted(dict.fromkeys(wanted), key=self._count):
            room = _MOST_NEIGHBOURHOODS - len(centres)
            if room <= 0:
                break
            centres += self._positions.get(word, [])[-room:]

        stretches: list[Span] = []
        for centre in sorted(centres):
            start = max(0, centre - len(wanted))
            if stretches and start <= stretches[-1][1]:
                start, _ = stretches.pop()
            stretches.append((start, centre + len(wanted)))
        return stretches

    def _count(self, word: str) -> int:
        return len(self._positions.get(word, ()))

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, word in enumerate(self.words):
            positions[word].append(position)
        return positions
