"""Finds every place in some documents where a piece of a request could have come from.

A piece fits where the document has the same words, with a break before and after them. A hole in
the document takes any words. Places are looked up by pairs of words, and a piece that is too short
or too common for that is tried beside its neighbours' places.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ctxtap.origins.documents import Document
from ctxtap.origins.pieces import Piece, Region
from ctxtap.origins.words import HOLE, MARKS, WALL, words_of

type _Pair = tuple[str, str]
type _Place = tuple[Document, int]

# All of these are judgements.
# A pair of words with more places than this is not looked up.
_MOST_PLACES = 200
# In a long request fewer are, so that repeated text takes no more than about this many tries.
_MOST_TRIES = 100_000
_FEWEST_PLACES = 8
# How far from a neighbour's place a piece is tried. The keys between two messages fit in this.
_NEIGHBOUR_REACH = 12
# A value may be many pieces long, so the text after the latest few holes is tried for each piece.
_OPEN_HOLES = 8
# How far from the fit beside such a hole a piece is tried. The hole itself may come first.
_OPEN_HOLE_REACH = 3
# How many of a template's branches may have been left out in a row.
_MOST_BRANCHES = 4
# How many words of the document beyond the piece's length those branches may take.
_BRANCH_REACH = 60
# A longer piece is data that was filled in, and would only be slow to try against templates.
_LONGEST_TEMPLATED = 400
# A value of this many words is a text of its own. A name has fewer.
_LONG_VALUE = 3
# One word among values is too easily matched by chance in a piece with more words than this.
_LONGEST_WITH_ONE_MATCH = 4
# A piece that a value cuts short needs this many words to tell it from one that only starts alike.
_FEWEST_MATCHED_IF_CUT = 4
# Any text shares single pairs of words with a file, but seldom this many in a row.
_KNOWN_PAIRS_IN_A_ROW = 3


@dataclass(slots=True, eq=False)
class Fit:
    """Says that a piece could be `document.words[start:end]`."""

    piece: Piece
    number: int
    """The piece's place among those that were looked for."""
    document: Document
    start: int
    end: int
    matched: int
    """How many of the piece's words the document has. The others are values."""
    leading_value: int = 0
    """How many words of a value the piece starts with."""
    trailing_value: int = 0

    @property
    def weight(self) -> float:
        return self.piece.weight * self.matched / len(self.piece.words)

    @property
    def ends_in_long_value(self) -> bool:
        """Whether it ends in a text of its own, such as a question, and not just in a name."""
        return self.trailing_value >= _LONG_VALUE

    @property
    def is_before_hole(self) -> bool:
        return self.document.has_hole(self.end - 1, self.end + 1)


class _Walk(NamedTuple):
    """How the words of a piece went along a document, in one direction."""

    length: int
    """In the document's words."""
    matched: int
    final_value: int
    """How many words at the piece's end a hole took."""


class Corpus:
    """Some documents, with the places of each pair of their words."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._places: dict[_Pair, list[_Place]] = defaultdict(list)
        self._beside_marks: dict[_Pair, list[_Place]] = defaultdict(list)
        for document in documents:
            self._add(document)

    def may_hold(self, region: Region) -> bool:
        """Return whether a region has a few known pairs in a row, without cutting it up."""
        # With a byte for each pair, the search for a row needs no loop in Python.
        known = bytes(map(self._places.__contains__, pairwise(words_of(region.text))))
        return bytes([True] * _KNOWN_PAIRS_IN_A_ROW) in known

    def fits(self, pieces: Sequence[Piece]) -> list[Fit]:
        """Return the fits of all the pieces, in the pieces' order."""
        share = _MOST_TRIES // max(len(pieces), 1)
        limit = max(_FEWEST_PLACES, min(_MOST_PLACES, share))
        found = [self._looked_up(piece, number, limit) for number, piece in enumerate(pieces)]
        _add_following(pieces, found, limit)
        _add_preceding(pieces, found, limit)
        return [fit for fits in found for fit in fits]

    def _add(self, document: Document) -> None:
        words = document.words
        for at, pair in enumerate(pairwise(words)):
            self._places[pair].append((document, at))
        for mark in document.marks[1:-1]:
            for at in (mark - 2, mark + 1):
                if 0 < at < len(words) - 2:
                    self._beside_marks[words[at], words[at + 1]].append((document, at))

    def _looked_up(self, piece: Piece, number: int, limit: int) -> list[Fit]:
        pairs = list(pairwise(piece.words))
        found: list[Fit] = []
        if not pairs:
            return self._lone_word(piece, number, limit)
        if all(map(self._places.__contains__, pairs)):
            places = [self._places[pair] for pair in pairs]
            rarest = min(places, key=len)
            offset = places.index(rarest)
            if len(rarest) <= limit:
                for document, at in rarest:
                    _keep(found, _exact_fit(piece, number, document, at - offset))
        if not self._beside_marks or len(pairs) > _LONGEST_TEMPLATED:
            return found
        for offset, pair in enumerate(pairs):
            beside = self._beside_marks.get(pair, ())
            if len(beside) > limit:
                continue
            for document, at in beside:
                if not any(fit.document is document and fit.start <= at < fit.end for fit in found):
                    _keep(found, _fit_through(piece, number, offset, document, at))
        return found

    def _lone_word(self, piece: Piece, number: int, limit: int) -> list[Fit]:
        """Return the fits of a one-word piece, by the pairs that it makes with its neighbours."""
        (word,) = piece.words
        found: list[Fit] = []
        for offset, pair in enumerate([(word, piece.word_after), (piece.word_before, word)]):
            places = self._places.get(pair, ())
            if len(places) > limit:
                continue
            for document, at in places:
                _keep(found, _exact_fit(piece, number, document, at + offset))
        return found


def _keep(found: list[Fit], fit: Fit | None) -> None:
    """Add a fit to a piece's, unless one of them begins at the same place and is as good."""
    if fit is None:
        return
    for index, other in enumerate(found):
        if other.document is fit.document and other.start == fit.start:
            if fit.matched > other.matched:
                found[index] = fit
            return
    found.append(fit)


def _add_following(pieces: Sequence[Piece], found: list[list[Fit]], limit: int) -> None:
    """Try each piece just after the places of the piece before it, and after recent holes."""
    open_holes: deque[Fit] = deque(maxlen=_OPEN_HOLES)
    for number in range(1, len(pieces)):
        piece = pieces[number]
        fits = found[number]
        starts = {(fit.document, fit.start) for fit in fits}
        for before in _nearest(found, number, -1)[-limit:]:
            if (before.document, before.end) in starts:
                continue
            places = range(before.end, before.end + _NEIGHBOUR_REACH)
            fit = _first_fit(piece, number, before.document, places)
            _keep(fits, fit or _cut_off_fit(piece, number, before))
        for before in open_holes:
            if before.piece.region is piece.region:
                places = range(before.end, before.end + _OPEN_HOLE_REACH)
                _keep(fits, _first_fit(piece, number, before.document, places))
        open_holes.extend(fit for fit in found[number - 1] if fit.is_before_hole)


def _add_preceding(pieces: Sequence[Piece], found: list[list[Fit]], limit: int) -> None:
    """Try each piece just before the places of the piece after it, and before recent holes."""
    open_holes: deque[Fit] = deque(maxlen=_OPEN_HOLES)
    for number in range(len(pieces) - 2, -1, -1):
        piece = pieces[number]
        fits = found[number]
        ends = {(fit.document, fit.end) for fit in fits}
        for after in _nearest(found, number, 1)[-limit:]:
            if (after.document, after.start) in ends:
                continue
            places = range(after.start - 1, after.start - 1 - _NEIGHBOUR_REACH, -1)
            fit = _first_fit(piece, number, after.document, places)
            _keep(fits, fit or _cut_into_fit(piece, number, after))
        for after in open_holes:
            if after.piece.region is piece.region:
                places = range(after.start - 1, after.start - 1 - _OPEN_HOLE_REACH, -1)
                _keep(fits, _first_fit(piece, number, after.document, places))
        for after in found[number + 1]:
            if after.document.has_hole(after.start - 1, after.start + 1):
                open_holes.append(after)


def _nearest(found: list[list[Fit]], number: int, step: int) -> list[Fit]:
    """Return the fits of a piece's neighbour, or of the next but one if that has been edited."""
    for other in (number + step, number + 2 * step):
        if 0 <= other < len(found) and found[other]:
            return found[other]
    return []


def _first_fit(piece: Piece, number: int, document: Document, places: range) -> Fit | None:
    """Return the nearest fit that has a word at one of the places, which may run either way."""
    words = piece.words
    is_forward = places.step > 0
    for at in places:
        if not 0 < at < len(document.words) - 1:
            return None
        word = document.words[at]
        if word == words[0 if is_forward else -1]:
            offset = 0 if is_forward else len(words) - 1
        elif document.words[at - places.step] == HOLE and word in words:
            offset = words.index(word)
        else:
            continue
        fit = _fit_through(piece, number, offset, document, at)
        if fit and (fit.matched > 1 or len(words) <= _LONGEST_WITH_ONE_MATCH):
            return fit
    return None


def _cut_off_fit(piece: Piece, number: int, before: Fit) -> Fit | None:
    """Return the fit of a region's last piece if the text was cut there, perhaps inside a word."""
    if piece is not piece.region.pieces[-1] or not _are_adjacent(before.piece, piece):
        return None
    words = piece.marker + piece.words
    end = before.end + len(words)
    there = before.document.words[before.end : end]
    if len(there) < len(words) or there[:-1] != words[:-1] or not there[-1].startswith(words[-1]):
        return None
    return Fit(piece, number, before.document, before.end, end, len(piece.words))


def _cut_into_fit(piece: Piece, number: int, after: Fit) -> Fit | None:
    """Return the fit of a region's first piece if the text starts in the middle of a sentence."""
    if piece is not piece.region.pieces[0] or not _are_adjacent(piece, after.piece):
        return None
    words = piece.words
    start = after.start - len(words)
    there = after.document.words[max(start, 0) : after.start]
    if start < 1 or there[1:] != words[1:] or not there[0].endswith(words[0]):
        return None
    return Fit(piece, number, after.document, start, after.start, len(words))


def _are_adjacent(first: Piece, second: Piece) -> bool:
    pieces = first.region.pieces
    return [first, second] in (pieces[:2], pieces[-2:])


def _exact_fit(piece: Piece, number: int, document: Document, start: int) -> Fit | None:
    end = start + len(piece.words)
    if start < 1 or document.words[start:end] != piece.words:
        return None
    return _if_bounded(Fit(piece, number, document, start, end, len(piece.words)))


def _fit_through(piece: Piece, number: int, offset: int, document: Document, at: int) -> Fit | None:
    """Return any fit in which the piece's word at `offset` is the document's word at `at`."""
    words = piece.words
    reach = len(words) + _BRANCH_REACH
    right = _walk(words[offset:], document.words[at : at + reach])
    if right is None:
        return None
    left = _walk(words[:offset][::-1], document.words[max(at - reach, 0) : at][::-1])
    if left is None:
        return None
    start = at - left.length
    end = at + right.length
    matched = left.matched + right.matched
    fit = Fit(piece, number, document, start, end, matched, left.final_value, right.final_value)

    # A value with a break in it ends the piece where the template's sentence goes on. So does a
    # different sentence that only starts alike, which a few more words rule out.
    is_cut_on_left = left.final_value and not document.has_break_before(start)
    is_cut_on_right = right.final_value and not document.has_break_before(end)
    if (is_cut_on_left or is_cut_on_right) and fit.matched < _FEWEST_MATCHED_IF_CUT:
        return None
    return _if_bounded(fit)


def _walk(words: list[str], template: list[str]) -> _Walk | None:
    """Match all the words against the start of a template."""
    done = 0
    at = 0
    matched = 0
    while done < len(words):
        if at == len(template):
            return None
        if template[at] == words[done]:
            done += 1
            matched += 1
            at += 1
        elif template[at] == WALL:
            at += 1
        elif template[at] == HOLE:
            resumed = _after_hole(words, done, template, at)
            if resumed is None:
                return _Walk(at + 1, matched, len(words) - done)
            done, at = resumed
        else:
            return None
    return _Walk(at, matched, 0)


def _after_hole(
    words: list[str], done: int, template: list[str], hole: int
) -> tuple[int, int] | None:
    """Return where the words and the template agree again, if they do."""
    for branch, (start, end) in enumerate(_runs(template, hole)):
        if branch == _MOST_BRANCHES:
            break
        run = template[start:end]
        for at in range(done, len(words)):
            if words[at] != run[0] or words[at : at + len(run)] != run[: len(words) - at]:
                continue
            # After a branch that was left out, one word proves too little.
            if branch == 0 or at == done or min(len(run), len(words) - at) > 1:
                return at, start
    return None


def _runs(template: list[str], start: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each row of words that follows a hole, up to the end of the text."""
    end = start
    while end < len(template):
        while end < len(template) and template[end] in MARKS:
            end += 1
        if end == len(template) or HOLE not in template[start:end]:
            return
        start = end
        while end < len(template) and template[end] not in MARKS:
            end += 1
        yield start, end
        start = end


def _if_bounded(fit: Fit) -> Fit | None:
    """Return the fit with any list marker, or None if it is only part of a sentence."""
    document = fit.document
    marker = fit.piece.marker
    if marker and document.words[max(fit.start - len(marker), 0) : fit.start] == marker:
        fit.start -= len(marker)
    if _is_edge(fit, fit.start, -1) and _is_edge(fit, fit.end, 1):
        return fit
    return None


def _is_edge(fit: Fit, at: int, direction: int) -> bool:
    """Return whether a fit may stop between the document's words `at - 1` and `at`."""
    document = fit.document
    if document.has_break_before(at) or document.has_hole(at - 1, at + 1):
        return True
    # The program may have wrapped the sentence, which then goes on in the next piece.
    if direction > 0:
        return fit.piece.word_after in (document.words[at], HOLE)
    return fit.piece.word_before in (document.words[at - 1], HOLE)
