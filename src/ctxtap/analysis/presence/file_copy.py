"""Finding where a message's copy of a whole file stops.

Which rules are there does not tell: a label or a repeated rule from after a cut also stands before
it. So the file is followed through the message in order. Each *run* of its words that the message
has is chained to the runs before it. A chain scores the words that it matches, less those that it
skips, and the copy is the best chain. It so survives an edit or a stripped comment, and gains
nothing by reaching for a phrase that matches by chance.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxtap.analysis.presence.escapes import Unescaped
from ctxtap.analysis.presence.word_index import WordIndex
from ctxtap.analysis.presence.words import words
from ctxtap.analysis.truncation_marks import CUT_MARK
from ctxtap.context.model import Passage

# All are judgements. The first two bound the work: places tried for a run, and runs chained to.
_PLACES_TRIED = 6
_RUNS_BACK = 30
# Text that was put into the copy, such as an import, costs no more than this many words.
_MOST_INSERTION_COST = 12
# A run may go on by chance for this many words, into the next run.
_MOST_OVERLAP = 2
# A file that lacks no more than this many words at its end may have been edited.
_EDITED_WORDS = 2
# In characters: how much is read after the copy, and what may precede a line there, such as its
# number.
_REACH_AFTER = 2000
_LINE_PREFIX_LENGTH = 16

_LINE_BREAK = re.compile("\n")
# Half a word may come before the mark.
_MARK_FOLLOWS = re.compile(
    rf"(?:[^\w\n]{{0,3}}\w+)?\W{{0,12}}?(?:{CUT_MARK.pattern})", re.IGNORECASE
)


class CopyEnd(NamedTuple):
    """The point of a file up to which a message has it."""

    rule: int
    """How many of the file's rules lie wholly before it."""
    line: int
    """The first line, blank ones aside, that did not arrive whole."""
    is_within_rule: bool
    is_at_line_start: bool
    lines_left: int
    """How many lines with words did not arrive whole."""
    stops_visibly: bool
    """A mark such as "[truncated]" follows the copy, or its last line breaks off."""


class _Run(NamedTuple):
    in_file: int
    in_message: int
    length: int


class FileText:
    """The words of a rules file, each with its line."""

    def __init__(self, written: str, text: str, rule_spans: Sequence[tuple[int, int]]) -> None:
        """`text` has the same lines as `written`, without what agents strip. Spans are in it."""
        self._lines = written.split("\n")
        self._words: list[str] = []
        self._line_numbers: list[int] = []
        line_starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text))]
        edges = sorted({*line_starts, len(text), *(edge for span in rule_spans for edge in span)})
        words_before = {0: 0}
        for start, end in pairwise(edges):
            own = words(Unescaped(text[start:end]).text)
            self._words += own
            self._line_numbers += [bisect_right(line_starts, start)] * len(own)
            words_before[end] = len(self._words)
        self._rule_starts = [words_before[start] for start, _ in rule_spans]
        self._rule_ends = [words_before[end] for _, end in rule_spans]
        self._pairs = set(pairwise(self._words))

    def copy_end(self, index: WordIndex) -> tuple[CopyEnd, Passage] | None:
        """Return where a message's copy stops, and its last word, unless it has every rule."""
        _, run, holder = max(
            (self._best_chain(each) for each in (index, index.markup_stripped)),
            key=lambda chain: chain[0],
        )
        end = run.in_file + run.length
        rule = bisect_right(self._rule_ends, end)
        if not run.length or rule == len(self._rule_ends):
            return None
        after_copy = run.in_message + run.length
        [last_word] = holder.locate(after_copy - 1, after_copy)
        following = Unescaped(last_word.block.text[last_word.end :][:_REACH_AFTER]).text
        copy_end = CopyEnd(
            rule=rule,
            line=self._first_lost_line(end, following),
            is_within_rule=self._rule_starts[rule] < end,
            is_at_line_start=self._line_numbers[end - 1] < self._line_numbers[end],
            lines_left=len(set(self._line_numbers[end:])),
            stops_visibly=self._stops_visibly(end, following),
        )
        return copy_end, last_word

    def _stops_visibly(self, end: int, following: str) -> bool:
        if _MARK_FOLLOWS.match(following):
            return True
        rest_of_line = following.partition("\n")[0]
        if self._line_numbers[end - 1] < self._line_numbers[end]:
            return False
        if stump := words(rest_of_line):
            return len(stump) == 1 and self._words[end].startswith(stump[0])
        lost = len(self._words) - end
        return lost > _EDITED_WORDS and not rest_of_line.rstrip().endswith((".", "!"))

    def _first_lost_line(self, end: int, following: str) -> int:
        """Return the line of word `end`, or an earlier one with no words, such as a lost fence."""
        line_of_lost_word = self._line_numbers[end]
        at = following.find("\n") + 1
        for number in range(self._line_numbers[end - 1] + 1, line_of_lost_word):
            line = self._lines[number - 1].strip()
            if not line:
                continue
            start = len(following) - len(following[at:].lstrip())
            found = following.find(line, start, start + _LINE_PREFIX_LENGTH + len(line))
            if not at or found < 0 or "\n" in following[start:found]:
                return number
            at = found + len(line)
        return line_of_lost_word

    def _best_chain(self, index: WordIndex) -> tuple[int, _Run, WordIndex]:
        """Return the score of the best chain in an index, its last run, and that index."""
        scored: list[tuple[int, _Run]] = []
        for run in self._runs(index.words):
            carried = [_carried(score, before, run) for score, before in scored[-_RUNS_BACK:]]
            scored.append((run.length + max([0, *carried]), run))
        score, last = max(scored, key=lambda each: each[0], default=(0, _Run(0, 0, 0)))
        return score, last, index

    def _runs(self, sent: list[str]) -> Iterator[_Run]:
        """Yield runs of two words or more, which do not overlap in the file, in its order."""
        places = defaultdict(list)
        for position, pair in enumerate(pairwise(sent)):
            if pair in self._pairs:
                places[pair].append(position)
        at = 0
        expected = 0
        while places and at + 1 < len(self._words):
            own = places.get((self._words[at], self._words[at + 1]))
            if not own:
                at += 1
                continue
            nearest = bisect_left(own, expected - _MOST_OVERLAP)
            tried = own[nearest : nearest + _PLACES_TRIED] + own[: min(nearest, _PLACES_TRIED)]
            run = max((self._run_at(at, sent, place) for place in tried), key=lambda r: r.length)
            yield run
            at += run.length
            expected = run.in_message + run.length

    def _run_at(self, at: int, sent: list[str], place: int) -> _Run:
        most = min(len(self._words) - at, len(sent) - place)
        length = 0
        while length < most and self._words[at + length] == sent[place + length]:
            length += 1
        return _Run(at, place, length)


def _carried(score: int, before: _Run, run: _Run) -> int:
    """Return what is left of a chain's score once it has skipped to another run."""
    inserted = run.in_message - (before.in_message + before.length)
    if inserted < -_MOST_OVERLAP:
        return 0
    skipped = run.in_file - (before.in_file + before.length)
    return score - skipped - min(abs(inserted), _MOST_INSERTION_COST)
