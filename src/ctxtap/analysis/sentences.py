"""The sentences of a context, cut quickly enough for a search of all of it.

Unlike a unit, a sentence may be part of a list item, of a JSON string or of a tool's definition.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtap.analysis.presence.escapes import Unescaped
from ctxtap.context.model import Block, Context, Passage

# In characters. Anything longer is data or code, and is cut into pieces of about this length.
_LONGEST = 600
# In characters. A line this long that breaks off before a lower-case word was wrapped by hand.
_WRAPPED_LINE = 40

_BORDER = re.compile(
    rf"""[.!?。！？\n"](?:  # starting with one class of characters makes the scan quick
        # a full stop, but not that of an initial, an abbreviation or an item's number
        (?<=[.!?]) (?<!\b[A-Z]\.) (?<!\b[DMS][rt]\.) (?<!\b[ei]\.[ge]\.) (?<!\b\d\.) (?<!\n\d\d\.)
            ["'”’)*]* (?=[ ]+[^a-z ])
      | (?<=[。！？]) [」”]?
        # a line's end, unless the line was wrapped, or only leads in to the next
      | (?<=\n) (?!(?<=:\n)[^\W\d]) (?!(?<=[^\n]{{{_WRAPPED_LINE}}}[\w,]\n)[ \t]*[a-z]+[ ,.])
        # between the members of a JSON object or list
      | (?<=") [\]}}]*,(?=[ ]?[{{"])
    )""",
    re.VERBOSE,
)
_PIECE = re.compile(rf"\S(?:.{{0,{_LONGEST}}}(?:$|\s)|.{{0,{_LONGEST}}})", re.DOTALL)
# A short value means nothing without its key, but a sentence does, and can be deleted by itself.
_KEY_BEFORE_PROSE = re.compile(r'(?:[{\[ ]*"[^"]{1,80}": ?)+\[?"(?=(?:[^" ]+ ){3})')
_END_OF_JSON = re.compile(r'(?<=[.!?。])"[\]},]+$')
# A tag, a heading or a key by itself.
_SAYS_NOTHING = re.compile(r"</?[\w:-]+[^<>]*>|#{1,6} .*|[\w.-]+:")


class Sentence(NamedTuple):
    block: Block
    start: int
    end: int
    text: str
    """As a person reads it, with its JSON escapes read."""

    @property
    def passage(self) -> Passage:
        return Passage(self.block, self.start, self.end)


def sentences_in(context: Context) -> list[Sentence]:
    """Return the sentences that the model sees, in order."""
    blocks = [b for b in context.seen_blocks if b.kind not in ("media", "thinking", "other")]
    return [sentence for block in blocks for sentence in sentences_of_block(block)]


def sentences_of_block(block: Block) -> Iterator[Sentence]:
    offset, content_end = block.content
    content = Unescaped(block.text[offset:content_end])
    for start, text in _stretches(content.text):
        if not _SAYS_NOTHING.fullmatch(text):
            end = offset + content.offset(start + len(text))
            yield Sentence(block, offset + content.offset(start), end, text)


def _stretches(text: str) -> Iterator[tuple[int, str]]:
    """Yield the start and the text of each stretch between two borders, without its margins."""
    start = 0
    for end in [*(border.end() for border in _BORDER.finditer(text)), len(text)]:
        for piece in _PIECE.finditer(text, start, end):
            sentence = piece[0].rstrip()
            if sentence.endswith(("}", "]", ",")):
                sentence = _END_OF_JSON.sub("", sentence)
            key = _KEY_BEFORE_PROSE.match(sentence)
            opening = key.end() if key else 0
            yield piece.start() + opening, sentence[opening:]
        start = end
