"""Picks the few files of a large project that are worth reading for a request.

Each piece votes for the files that have most of its rarest pairs of words.
"""

from collections.abc import Sequence
from pathlib import Path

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
_FILES_PER_PIECE = 12
# A piece is voted on by fewer pairs when there would be more votes than this.
_MOST_VOTES = 2_000_000
_FILTER_BITS = 22
# Fingerprints are gone through in batches of this many files, which bounds the memory.
_BATCH = 1000


def shortlist(
    folder: Path, files: Sequence[ProjectFile], groups: Sequence[Sequence[Piece]]
) -> list[list[ProjectFile]]:
    """Return for each group of pieces the files that may hold them, the likeliest first."""
    prints = fingerprints(folder, [file.path for file in files])
    asked = [_pairs_of(pieces) for pieces in groups]
    hashes, holders = _postings(prints, np.concatenate([pairs for pairs, _ in asked]))
    kinds = np.array([file.kind for file in files], np.int64)
    return [
        [files[number] for number in _elected(pairs, askers, hashes, holders, kinds)]
        for pairs, askers in asked
    ]


def _pairs_of(pieces: Sequence[Piece]) -> tuple[Hashes, _Numbers]:
    """Return the hash of each pair inside a piece, and the number of that piece."""
    hashes = pair_hashes([word for piece in pieces for word in piece.words])
    lengths = np.array([len(piece.words) for piece in pieces], np.int64)
    numbers = np.repeat(np.arange(len(pieces)), lengths)
    is_inside = numbers[:-1] == numbers[1:]
    return hashes[is_inside], numbers[:-1][is_inside]


def _postings(prints: list[bytes], wanted: Hashes) -> tuple[Hashes, _Numbers]:
    """Return in order the files' hashes that may be wanted, and the number of each one's file."""
    mask = np.uint32(2**_FILTER_BITS - 1)
    is_wanted = np.zeros(2**_FILTER_BITS, bool)
    is_wanted[wanted & mask] = True
    found = [np.zeros(0, np.uint64)]
    for first in range(0, len(prints), _BATCH):
        batch = prints[first : first + _BATCH]
        hashes = np.frombuffer(b"".join(batch), np.uint32)
        ends = np.cumsum([len(each) // hashes.itemsize for each in batch])
        hits = np.flatnonzero(is_wanted.take(hashes & mask))
        holders = first + np.searchsorted(ends, hits, side="right")
        found.append(hashes[hits].astype(np.uint64) << np.uint64(32) | holders.astype(np.uint64))
    both = np.sort(np.concatenate(found))
    return (both >> np.uint64(32)).astype(np.uint32), both.astype(np.uint32).astype(np.int64)


def _elected(
    pairs: Hashes, askers: _Numbers, hashes: Hashes, holders: _Numbers, kinds: _Numbers
) -> list[int]:
    """Return the numbers of the files that some piece votes for, by their share of the votes."""
    if not len(pairs):
        return []
    starts = np.searchsorted(hashes, pairs, side="left")
    counts = np.searchsorted(hashes, pairs, side="right") - starts
    pair_totals = np.bincount(askers)

    usable = np.flatnonzero((counts > 0) & (counts <= _MOST_FILES_PER_PAIR))
    usable = usable[np.lexsort((counts[usable], askers[usable]))]
    rarity = _places_in_runs(askers[usable])
    limit = _PAIRS_PER_PIECE
    while limit > 2 and counts[usable[rarity < limit]].sum() > _MOST_VOTES:
        limit -= 1
    voting = usable[rarity < limit]
    voting_totals = np.bincount(askers[voting], minlength=len(pair_totals))

    ballots = np.repeat(voting, counts[voting])
    named = holders[starts[ballots] + _places_in_runs(ballots)]
    keys, votes = np.unique(askers[ballots] * len(kinds) + named, return_counts=True)
    piece, file = np.divmod(keys, len(kinds))
    # Values and wrapping break some of a piece's pairs, so half of them are enough.
    is_likely = (2 * votes >= voting_totals[piece]) & ((votes > 1) | (pair_totals[piece] <= 3))
    piece, file, votes = piece[is_likely], file[is_likely], votes[is_likely]

    share = votes / voting_totals[piece]
    support = np.bincount(file, share**2 * votes, len(kinds))
    order = np.lexsort((-support[file], kinds[file], -votes, piece))
    elected = np.unique(file[order][_places_in_runs(piece[order]) < _FILES_PER_PIECE])
    return [int(number) for number in elected[np.argsort(-support[elected], kind="stable")]]


def _places_in_runs(values: _Numbers) -> _Numbers:
    """Return for each value how many equal ones stand just before it."""
    places = np.arange(len(values))
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return places - np.maximum.accumulate(np.where(is_first, places, 0))
