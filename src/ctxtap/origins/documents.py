"""A file's text as a row of words, each of which knows its line."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from ctxtap.context.ownership import Origin
from ctxtap.origins.words import BREAK, HOLE, MARKS, PAD, WALL, WORD, bare_lines

_LINE_END = re.compile("\n")


class Document:
    """One reading of a file. Its words begin and end with a wall."""

    def __init__(self, name: str, original: str, reading: str, rank: int = 0) -> None:
        """`reading` is as long as `original`. A file of higher `rank` is likelier to be a copy."""
        self.name = name
        self.rank = rank
        self._original = original
        self._reading = reading
        found = list(WORD.finditer(reading))
        self.words = [WALL, *(word[0].replace(PAD, "") for word in found), WALL]
        self._starts = [0, *(word.start() for word in found), len(reading)]
        self._ends = [0, *(word.end() for word in found), len(reading)]

    @cached_property
    def marks(self) -> list[int]:
        """The positions of its holes and walls."""
        return [at for at, word in enumerate(self.words) if word in MARKS]

    def has_break_before(self, at: int) -> bool:
        """Return whether a text, a line or a sentence begins at the word."""
        if self.words[at] == WALL or self.words[at - 1] == WALL:
            return True
        return bool(BREAK.search(self._reading, self._ends[at - 1], self._starts[at]))

    def words_left_out(self, start: int, end: int) -> int:
        """Return how many words stand between these and the nearest hole or wall on each side."""
        before = self.marks[bisect_right(self.marks, start) - 1]
        after = self.marks[bisect_left(self.marks, end - 1)]
        return max(0, start - before - 1) + max(0, after - end)

    def has_hole(self, start: int, end: int) -> bool:
        return HOLE in self.words[max(start, 0) : end]

    def marks_before(self, at: int) -> str:
        """Return the punctuation and the white space before a word."""
        return self._reading[self._ends[at - 1] : self._starts[at]]

    def origin(self, at: int, lead: str = "") -> Origin:
        """Return where a word stands, or where the lines of `lead` do if they come just before it.

        So a unit that opens with a fence or a bracket gets that line, and not its first word's.
        """
        offset = self._starts[at]
        wanted = bare_lines(lead)
        *lines, last = self.marks_before(at).split("\n")
        line_end = offset - len(last) - 1
        for line in reversed(lines):
            if bare_lines(line):
                if not wanted or not bare_lines(line)[0].endswith(wanted[-1]):
                    break
                wanted.pop()
                offset = line_end - len(line.lstrip(f" \t{PAD}"))
            line_end -= len(line) + 1
        return Origin(self.name, bisect_left(self._line_ends, offset) + 1)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [end.start() for end in _LINE_END.finditer(self._original)]
