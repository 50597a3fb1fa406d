"""Finding a rule in whose line a client has put text of its own.

Gemini CLI takes any `@word` for an import, and leaves a note of the failure in its place.
"""

from collections.abc import Iterator, Sequence

from ctxtap.analysis.presence.word_index import WordIndex
from ctxtap.analysis.presence.words import words
from ctxtap.context.model import Block, Passage
from ctxtap.context.ownership import OwnedSpan

# So many words on each side of an insertion are compared, and so many in all must match.
_WORDS_AROUND = 3


def clients_insertion(index: WordIndex, wanted: Sequence[str]) -> Passage | None:
    """Return the client's text that stands in the middle of a line with the wanted words."""
    spaced = f" {' '.join(wanted)} "
    for block in dict.fromkeys(passage.block for passage in index.passages):
        for before, span, after in _insertions(block):
            left = words(block.text[before.start : before.end].rpartition("\n")[2])
            right = words(block.text[after.start : after.end].partition("\n")[0])
            sides = [side for side in (left[-_WORDS_AROUND:], right[:_WORDS_AROUND]) if side]
            has_enough = sum(map(len, sides)) >= _WORDS_AROUND
            if has_enough and all(f" {' '.join(side)} " in spaced for side in sides):
                return Passage(block, span.start, span.end)
    return None


def _insertions(block: Block) -> Iterator[tuple[OwnedSpan, OwnedSpan, OwnedSpan]]:
    """Yield each span of the client's within one line of a rules file, with its neighbours."""
    for before, span, after in zip(block.owned, block.owned[1:], block.owned[2:], strict=False):
        is_in_line = "\n" not in block.text[span.start : span.end]
        if before.is_rules and after.is_rules and span.owner == "client" and is_in_line:
            yield before, span, after
