"""Finding the summary or placeholder that a request has in place of earlier turns."""

from collections.abc import Sequence

from ctxtap.context.model import Block
from ctxtap.store.conversations import is_summary
from ctxtap.text import clip

_QUOTED_LENGTH = 120


def stand_in(before: Sequence[Block], after: Sequence[Block]) -> Block | None:
    """Return the new block that stands where a request's lost turns were, if it has one.

    A conversation grows by the model's reply first. So new text before that reply was put in.
    The reply may repeat an earlier one, so what follows the old request's end is growth too.
    """
    old_hashes = {block.hash for block in before}
    new_blocks = [block for block in after if block.hash not in old_hashes]
    if summary := next(filter(is_summary, new_blocks), None):
        return summary
    # After any reply, a request ends with the new question.
    has_a_reply = any(block.by_model for block in after)
    for block in after[:-1] if has_a_reply else after:
        if block.hash in old_hashes:
            if block.hash == before[-1].hash and is_in_turns(block):
                return None
            continue
        if block.by_model:
            return None
        if block.kind in ("history", "user"):
            return block
    return None


def is_in_turns(block: Block) -> bool:
    """Return whether a block is part of the history, which a summary may replace."""
    return block.role not in ("system", "developer", "tools")


def in_its_place(block: Block) -> str:
    return f"In its place is {block.id}: “{clip(block.text, _QUOTED_LENGTH)}”"
