"""The pieces of a context, and a quick choice of those that are worth reading as statements."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ctxtap.analysis.conflicts import english
from ctxtap.analysis.conflicts.clauses import DataRecord, SplitText, TextPiece
from ctxtap.analysis.conflicts.parse_statement import parse_statement
from ctxtap.analysis.conflicts.records import MOST_FIELDS
from ctxtap.analysis.conflicts.statements import Statement, Terms
from ctxtap.context.model import Block, Context, Passage

# How many pieces are read. It bounds the time on a long context, and the number is a judgement.
_MOST_READ = 300
# How many pieces may differ only in their digits, so that one log cannot fill the shortlist.
_MOST_ALIKE = 60
# A term elsewhere in a piece's record says less about the piece than a term of its own.
_RECORD_WEIGHT = 0.5
# A piece with no wanted term of its own is kept if its record has this many.
_FEWEST_RECORD_HITS = 2

_DIGITS = re.compile(r"\d+")


class Located(NamedTuple):
    """A statement, and the block that it is in."""

    block: Block
    statement: Statement

    @property
    def passage(self) -> Passage:
        offset, _ = self.block.content
        start, end = self.statement.span
        return Passage(self.block, offset + start, offset + end)


class SplitBlock(NamedTuple):
    block: Block
    content: SplitText

    def read(self, piece: TextPiece) -> Located:
        return Located(self.block, parse_statement(self.content, piece))


def split_blocks(context: Context) -> Iterator[SplitBlock]:
    """Yield each block that can state something, in pieces."""
    for block in context.seen_blocks:
        if block.kind not in ("media", "thinking", "other"):
            start, end = block.content
            yield SplitBlock(block, SplitText(block.text[start:end]))


def shortlist(blocks: list[SplitBlock], wanted: Terms) -> list[Located]:
    """Return the statements that seem to have most of the wanted terms, in the context's order.

    Pieces are scored by a search for substrings, which is far quicker than reading them. Of pieces
    with one score, the later ones are kept. But of pieces that differ only in their digits, as a
    log's lines do, only the first few are considered.
    """
    if not wanted:
        return []
    scorer = _PieceScorer(wanted)
    alike = Counter[tuple[float, str]]()
    scored = []
    for block_number, (_, content) in enumerate(blocks):
        for piece_number, piece in enumerate(content.pieces):
            text = f"{piece.key} {content.text_of(piece)}".lower()
            score = scorer.score(text, piece.record)
            if not score:
                continue
            shape = (score, _DIGITS.sub("", text))
            alike[shape] += 1
            if alike[shape] <= _MOST_ALIKE:
                scored.append((score, block_number, piece_number))

    best = heapq.nlargest(_MOST_READ, scored)
    statements = []
    for _, block_number, piece_number in sorted(best, key=lambda entry: entry[1:]):
        block = blocks[block_number]
        statements.append(block.read(block.content.pieces[piece_number]))
    return statements


class _PieceScorer:
    """Counts the wanted terms that a piece and its record seem to have."""

    def __init__(self, wanted: Terms) -> None:
        self._term_of_fragment = {
            fragment: term for term in sorted(wanted) for fragment in english.fragments(term.text)
        }
        longest_first = sorted(self._term_of_fragment, key=len, reverse=True)
        self._fragment = re.compile("|".join(map(re.escape, longest_first)))
        self._hits_by_record: dict[DataRecord, int] = {}

    def score(self, text: str, record: DataRecord | None) -> float:
        """Return the score of a piece's text in lower case, or 0 if it is not worth reading."""
        fragments = self._fragment.findall(text)
        record_hits = self._hits_in(record) if record else 0
        if not fragments and record_hits < _FEWEST_RECORD_HITS:
            return 0
        terms = {self._term_of_fragment[fragment] for fragment in fragments}
        return len(terms) + record_hits * _RECORD_WEIGHT

    def _hits_in(self, record: DataRecord) -> int:
        if record not in self._hits_by_record:
            text = str(record.fields[:MOST_FIELDS]).lower()
            self._hits_by_record[record] = len(set(self._fragment.findall(text)))
        return self._hits_by_record[record]
