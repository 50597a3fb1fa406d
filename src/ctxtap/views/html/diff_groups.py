"""The changes between two requests, added up and grouped so that a compaction reads at a glance."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ctxtap.analysis.changes.diff import BlockChange

# So many like changes in a row are folded into one line.
_FEWEST_FOLDED = 5


class ChangeGroup(NamedTuple):
    """Changes of one sort, such as `dropped`."""

    change: str
    members: list[BlockChange]

    @property
    def tokens(self) -> int:
        return sum(member.tokens for member in self.members)

    @property
    def is_folded(self) -> bool:
        has_words = any(member.words for member in self.members)
        return len(self.members) >= _FEWEST_FOLDED and not has_words


def totals(changes: Sequence[BlockChange]) -> list[ChangeGroup]:
    """Return all the changes of each sort."""
    by_sort = defaultdict(list)
    for change in changes:
        by_sort[change.change].append(change)
    return [ChangeGroup(sort, members) for sort, members in by_sort.items()]


def neighbours(changes: Sequence[BlockChange]) -> list[ChangeGroup]:
    """Return the changes in order, with neighbours of one sort together."""
    return [ChangeGroup(sort, list(group)) for sort, group in groupby(changes, lambda c: c.change)]
