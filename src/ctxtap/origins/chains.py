"""Weighs a piece's places by its neighbours, and chooses the best.

A chain is a row of fits that follow each other both in the request and in one document. Its weight
is the evidence for each of them, so a short rule is placed by the rules around it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ctxtap.origins.documents import Document
from ctxtap.origins.fits import Fit
from ctxtap.origins.pieces import Piece
from ctxtap.origins.words import WALL

type Choices = dict[Piece, list[Fit]]
"""Each piece's best place, or several that are as good."""

# All of these are judgements.
# An edit since the capture, or a comment that the client stripped, does not end a chain.
_MOST_SKIPPED_PIECES = 4
_MOST_SKIPPED_WORDS = 40
# Any number of pieces may be a value, if the document has only about a hole between two fits.
_HOLE_REACH = 5
# A chain is a copy if files of a better rank have this share of it.
_COPIED_SHARE = 0.5
# Less is enough in the kinds of file that mostly quote prompts, such as docs and tests.
_SURELY_COPIED_SHARE = 0.1
# A link with a gap loses this much weight, so that of two like chains the unbroken one wins.
_GAP_COST = 0.2
# It loses one more for this many skipped pieces and words, so that the shorter gap wins.
_SKIPS_PER_WEIGHT = 200
# A chain is nearly whole if it has this many words of its text for each that it leaves out.
_MATCHED_PER_LEFT_OUT = 3


@dataclass(eq=False)
class Chain:
    fits: list[Fit]

    @property
    def document(self) -> Document:
        return self.fits[0].document

    @cached_property
    def weight(self) -> float:
        return sum(fit.weight for fit in self.fits)

    @cached_property
    def words_left_out(self) -> int:
        """How many words of the literal or the file stand before it and after it."""
        return self.document.words_left_out(self.fits[0].start, self.fits[-1].end)

    @property
    def is_whole(self) -> bool:
        return self.words_left_out == 0

    @property
    def is_nearly_whole(self) -> bool:
        matched = sum(fit.matched for fit in self.fits)
        return matched >= _MATCHED_PER_LEFT_OUT * self.words_left_out

    @property
    def has_values(self) -> bool:
        return any(fit.matched < len(fit.piece.words) for fit in self.fits)

    @cached_property
    def statements(self) -> int:
        """How many sentences or items it has, however they are wrapped."""
        return 1 + sum(
            fit.piece.region is not before.piece.region or not fit.piece.continues(before.piece)
            for before, fit in pairwise(self.fits)
        )

    @cached_property
    def merit(self) -> tuple[float, ...]:
        """What chains are compared by. More is better."""
        breaches = sum(_cost(before, fit) != 0 for before, fit in pairwise(self.fits))
        return (round(self.weight, 1), -self.document.rank, -breaches, self.is_whole)


def chains_of(fits: Iterable[Fit]) -> list[Chain]:
    """Return chains that hold each fit once. The fits must be in their pieces' order."""
    by_document: dict[Document, list[Fit]] = defaultdict(list)
    for fit in fits:
        by_document[fit.document].append(fit)
    return [
        part
        for its_fits in by_document.values()
        for chain in _best_chains(its_fits)
        for part in _without_strays(chain)
    ]


def without_copies(chains: Iterable[Chain], surely_copies_from: int | None = None) -> list[Chain]:
    """Return the chains, less those whose text is largely in files of a better rank.

    A copy is dropped whole. Otherwise it would be named for any sentence that has since been
    edited in the source, and for the values that were filled in. From the given rank on, a much
    smaller share makes a chain a copy.
    """
    best_rank: dict[Piece, int] = {}
    kept = []
    for chain in sorted(chains, key=lambda chain: chain.document.rank):
        rank = chain.document.rank
        shared = sum(fit.weight for fit in chain.fits if best_rank.get(fit.piece, rank) < rank)
        share = _COPIED_SHARE
        if surely_copies_from is not None and rank >= surely_copies_from:
            share = _SURELY_COPIED_SHARE
        if shared < share * chain.weight:
            kept.append(chain)
            for fit in chain.fits:
                best_rank.setdefault(fit.piece, rank)
    return kept


def choose(chains: Iterable[Chain]) -> Choices:
    """Return for each piece its fits in the best chains that hold it."""
    choices: Choices = {}
    merits: dict[Piece, tuple[float, ...]] = {}
    for chain in sorted(chains, key=lambda chain: chain.merit, reverse=True):
        for fit in chain.fits:
            if merits.setdefault(fit.piece, chain.merit) == chain.merit:
                choices.setdefault(fit.piece, []).append(fit)
    return choices


def _cost(before: Fit, fit: Fit) -> float | None:
    """Return how much less than a perfect link this one is worth, or None if it is no link."""
    skipped_pieces = fit.number - before.number - 1
    # One value may end a piece and begin a later one, so they may share a hole.
    skipped_words = max(fit.start - before.end, 0)
    if skipped_pieces < 0 or fit.end <= before.end:
        return None
    if skipped_pieces == skipped_words == 0:
        return 0
    may_be_value = skipped_words <= _HOLE_REACH and before.piece.region is fit.piece.region
    if may_be_value and fit.document.has_hole(before.end - 1, fit.start + 1):
        return 0
    if skipped_pieces > _MOST_SKIPPED_PIECES:
        return None
    return _GAP_COST + (skipped_pieces + skipped_words) / _SKIPS_PER_WEIGHT


def _best_chains(fits: list[Fit]) -> Iterator[Chain]:
    """Yield the heaviest chain of one document's fits, then the heaviest of the rest, and so on."""
    ends = sorted({fit.end for fit in fits})
    # The last two, because the very last may be of the same piece or a stray repeat.
    latest: dict[int, list[Fit]] = {end: [] for end in ends}
    scores: dict[Fit, float] = {}
    previous: dict[Fit, Fit] = {}
    for fit in fits:
        best = 0.0
        overlap = fit.document.has_hole(fit.start, fit.start + 1)
        nearest = bisect_right(ends, fit.start + overlap)
        for end in ends[bisect_left(ends, fit.start - _MOST_SKIPPED_WORDS) : nearest]:
            for before in latest[end]:
                cost = _cost(before, fit) if scores[before] > best else None
                if cost is not None and scores[before] - cost > best:
                    best = scores[before] - cost
                    previous[fit] = before
        scores[fit] = best + fit.weight
        latest[fit.end] = [*latest[fit.end][-1:], fit]

    taken: set[Fit] = set()
    for last in sorted(fits, key=scores.__getitem__, reverse=True):
        row = []
        link: Fit | None = last
        while link and link not in taken:
            taken.add(link)
            row.append(link)
            link = previous.get(link)
        if row:
            yield Chain(row[::-1])


def _without_strays(chain: Chain) -> Iterator[Chain]:
    """Yield a chain in parts, so that a scrap of a literal gets no support from other literals."""
    words = chain.document.words
    literals = [[chain.fits[0]]]
    for before, fit in pairwise(chain.fits):
        if WALL in words[before.end : fit.start]:
            literals.append([])
        literals[-1].append(fit)
    if len(literals) == 1:
        yield chain
        return
    whole = []
    for literal in map(Chain, literals):
        if literal.is_nearly_whole:
            whole += literal.fits
        else:
            yield literal
    if whole:
        yield Chain(whole)
