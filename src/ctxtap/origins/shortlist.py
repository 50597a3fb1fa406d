"""Picks the few files of a large project that are worth reading for a request.

Each piece votes for the files that have most of its rarest pairs of words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxtap.origins.fingerprints import Hashes, fingerprints, pair_hashes
from ctxtap.origins.pieces import Piece
from ctxtap.origins.project import ProjectFile

type _Numbers = NDArray[np.int64]

# All of these are judgements.
_PAIRS_PER_PIECE = 8
# A pair that more files have says nothing about where a piece is from.
_MOST_FILES_PER_PAIR = 300
_FILES_PER_PIECE = 4
_BEST_FILES = 20
# A piece is voted on by fewer pairs when there would be more votes than this.
_MOST_VOTES = 2_000_000
_FEWEST_PAIRS_PER_PIECE = 2
# One vote may be chance, so it counts only for a piece that has no more pairs than this.
_FEW_PAIRS = 3
# The share of a piece's votes that a file needs. Values and joined strings break some of a prompt's
# pairs, while data is copied as it is.
_PROMPT_SHARE = 0.5
_DATA_SHARE = 1
# A shorter line of data is in too many files to vote.
_SHORTEST_DATA = 4
# Fingerprints are gone through in batches of this many files, which bounds the memory.
_BATCH = 200
# The table of wanted hashes has 256 times the places that they need, so it lets few others through.
_SPARE_TABLE_BITS = 8
# It takes 16 MB at most.
_MOST_TABLE_BITS = 24


class _Pairs(NamedTuple):
    hashes: Hashes
    holders: _Numbers
    """The number of each one's piece, or of its file."""


def shortlist(
    scope: str, files: Sequence[ProjectFile], prompts: Sequence[Piece], data: Sequence[Piece]
) -> tuple[list[ProjectFile], list[ProjectFile]]:
    """Return the files that may hold the prompts, and the data, with the likeliest first."""
    prints = fingerprints(scope, [file.path for file in files])
    of_prompts = _pairs_of(prompts)
    of_data = _pairs_of([piece for piece in data if len(piece.words) >= _SHORTEST_DATA])
    index = _postings(prints, np.concatenate([of_prompts.hashes, of_data.hashes]))
    kinds = np.array([file.kind for file in files], np.int64)
    for_prompts = _elected(of_prompts, index, kinds, least_share=_PROMPT_SHARE)
    for_data = _elected(of_data, index, kinds, least_share=_DATA_SHARE)
    return [files[number] for number in for_prompts], [files[number] for number in for_data]


def _pairs_of(pieces: Sequence[Piece]) -> _Pairs:
    """Return the hash of each pair inside a piece, and the number of that piece."""
    hashes = pair_hashes([word for piece in pieces for word in piece.words])
    lengths = np.array([len(piece.words) for piece in pieces], np.int64)
    numbers = np.repeat(np.arange(len(pieces)), lengths)
    is_inside = numbers[:-1] == numbers[1:]
    return _Pairs(hashes[is_inside], numbers[:-1][is_inside])


def _postings(prints: list[bytes], wanted: Hashes) -> _Pairs:
    """Return in order the files' hashes that may be wanted, and the number of each one's file."""
    # A table is quicker than searching for each hash.
    size = 2 ** min(len(wanted).bit_length() + _SPARE_TABLE_BITS, _MOST_TABLE_BITS)
    mask = np.uint32(size - 1)
    is_wanted = np.zeros(size, bool)
    is_wanted[wanted & mask] = True
    found = [np.zeros(0, np.uint64)]
    for first in range(0, len(prints), _BATCH):
        batch = prints[first : first + _BATCH]
        hashes = np.frombuffer(b"".join(batch), np.uint32)
        ends = np.cumsum([len(each) // hashes.itemsize for each in batch])
        hits = np.flatnonzero(is_wanted.take(hashes & mask))
        holders = first + np.searchsorted(ends, hits, side="right")
        # With the hash above its file's number, one sort orders both.
        found.append(hashes[hits].astype(np.uint64) << np.uint64(32) | holders.astype(np.uint64))
    both = np.sort(np.concatenate(found))
    hashes = (both >> np.uint64(32)).astype(np.uint32)
    return _Pairs(hashes, both.astype(np.uint32).astype(np.int64))


def _elected(asked: _Pairs, index: _Pairs, kinds: _Numbers, least_share: float) -> list[int]:
    """Return the numbers of the files that some piece votes for, by their share of the votes."""
    pairs, askers = asked
    hashes, holders = index
    if not len(pairs):
        return []
    starts = np.searchsorted(hashes, pairs, side="left")
    counts = np.searchsorted(hashes, pairs, side="right") - starts
    pair_totals = np.bincount(askers)

    usable = np.flatnonzero((counts > 0) & (counts <= _MOST_FILES_PER_PAIR))
    usable = usable[np.lexsort((counts[usable], askers[usable]))]
    rarity = _places_in_runs(askers[usable])
    limit = _PAIRS_PER_PIECE
    while limit > _FEWEST_PAIRS_PER_PIECE and counts[usable[rarity < limit]].sum() > _MOST_VOTES:
        limit -= 1
    voting = usable[rarity < limit]
    voting_totals = np.bincount(askers[voting], minlength=len(pair_totals))

    ballots = np.repeat(voting, counts[voting])
    named = holders[starts[ballots] + _places_in_runs(ballots)]
    keys, votes = np.unique(askers[ballots] * len(kinds) + named, return_counts=True)
    piece, file = np.divmod(keys, len(kinds))
    is_likely = votes >= least_share * voting_totals[piece]
    is_likely &= (votes > 1) | (pair_totals[piece] <= _FEW_PAIRS)
    piece, file, votes = piece[is_likely], file[is_likely], votes[is_likely]

    share = votes / voting_totals[piece]
    support = np.bincount(file, share**2 * votes, len(kinds))
    # A copy has the values too, so it may get more votes than the template that it was made from.
    by_votes = np.lexsort((-support[file], -votes, piece))
    by_kind = np.lexsort((-support[file], -votes, kinds[file], piece))
    leaders = [
        file[order][_places_in_runs(piece[order]) < _FILES_PER_PIECE]
        for order in (by_votes, by_kind)
    ]
    # Many files may hold nearly the same prompt, and each piece would name the same few of them.
    best = np.argsort(-support, kind="stable")[:_BEST_FILES]
    leaders.append(best[2 * support[best] > support.max()])
    elected = np.unique(np.concatenate(leaders))
    return [int(number) for number in elected[np.argsort(-support[elected], kind="stable")]]


def _places_in_runs(values: _Numbers) -> _Numbers:
    """Return for each value how many equal ones stand just before it."""
    places = np.arange(len(values))
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return places - np.maximum.accumulate(np.where(is_first, places, 0))
