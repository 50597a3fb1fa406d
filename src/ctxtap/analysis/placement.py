"""Where the material sits in the context, and how much of it it is."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxtap.context.model import Passage
from ctxtap.wire.formats import Request


@dataclass(frozen=True)
class Placement:
    tokens: int
    before: int
    after: int

    @property
    def depth(self) -> float:
        """0 at the start of the context, 1 at its end."""
        return self.before / max(self.before + self.after, 1)

    @property
    def share(self) -> float:
        return self.tokens / max(self.before + self.tokens + self.after, 1)


def placement(request: Request, place: Sequence[Passage]) -> Placement:
    blocks, count, first = request.context.blocks, request.counter.count, place[0]
    tokens = sum(count(passage.text) for passage in place)
    before = sum(block.tokens for block in blocks[: first.block.index]) + count(first.block.text[: first.start])
    return Placement(tokens, before, max(sum(block.tokens for block in blocks) - before - tokens, 0))
