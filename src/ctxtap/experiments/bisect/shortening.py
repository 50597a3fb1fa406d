"""Finding a short request that still fails, so that each sample of a search costs less.

First all documents go, and all old turns but the last few. If the failure goes with them, it needs
some of them. Then they are deleted by halves, quarters and eighths, wherever it stays.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched

from ctxtap.checks.checks import Checks
from ctxtap.context.model import Block, Context, Passage
from ctxtap.context.units import block_unit
from ctxtap.editing.operations import old_blocks
from ctxtap.editing.unit_groups import exchanges
from ctxtap.experiments.core.search_space import SearchSpace
from ctxtap.wire.edits import Drop

type Portion = list[Block]
"""What is deleted as one: a document, or an exchange."""

LONG_REQUEST = 4000
"""Under this many tokens, looking for a cheaper request would cost more than it could save."""

# A reply mostly answers to what has just happened, so this many old exchanges stay.
_RECENT_EXCHANGES = 3
# A request that is shorter by less than this share does not pay for the samples that test it.
_LEAST_SHARE_SAVED = 1 / 3
_CHUNK_COUNTS = (2, 4, 8)


def spare_portions(context: Context, kept: Sequence[Passage], checks: Checks) -> list[Portion]:
    """Return what a search might do without, or nothing if that would save too little.

    The opening exchange stays, for it sets the task. So do rules, the `kept` passages, and a
    document that holds the expected answer.
    """
    if context.total < LONG_REQUEST:
        return []
    old = old_blocks(context)
    old_ids = {block.id for block in old}
    documents = [
        [block]
        for block in context.of_kind("retrieved")
        if block.id not in old_ids and not checks.shows_answer(block.text)
    ]
    turns = exchanges(old)[:-_RECENT_EXCHANGES]
    if turns and turns[0][0].kind == "history" and not turns[0][0].by_model:
        turns = turns[1:]
    portions = [
        portion
        for portion in (*turns, *documents)
        if not any(_must_stay(block, kept) for block in portion)
    ]
    return portions if saves_enough(context, blocks_in(portions)) else []


def blocks_to_delete(
    portions: Sequence[Portion], still_fails: Callable[[list[Block]], bool]
) -> list[Block]:
    """Return the blocks of as many portions as the request was seen to fail without."""
    if still_fails(blocks_in(portions)):
        return blocks_in(portions)
    deleted: list[Portion] = []
    for chunks in _CHUNK_COUNTS:
        left = [portion for portion in portions if portion not in deleted]
        deleted_before = len(deleted)
        for chunk in batched(left, math.ceil(len(portions) / chunks)):
            is_all = len(deleted) + len(chunk) == len(portions)
            if not is_all and still_fails(blocks_in([*deleted, *chunk])):
                deleted += chunk
        # Something in each half may be needed. If so in each quarter too, length may be the cause.
        if len(deleted) == deleted_before and chunks > _CHUNK_COUNTS[0]:
            break
    return blocks_in(deleted)


def shortened(space: SearchSpace, deleted: Sequence[Block]) -> SearchSpace:
    """Return what is left of a space in the request without these blocks."""
    deleted_ids = {block.id for block in deleted}
    left = space.where(lambda unit: unit.block.id not in deleted_ids)
    return replace(left, shortcut=[Drop(block) for block in deleted])


def saves_enough(context: Context, deleted: Sequence[Block]) -> bool:
    return share_of(context, deleted) >= _LEAST_SHARE_SAVED


def share_of(context: Context, blocks: Sequence[Block]) -> float:
    """Return the share of a request's tokens that some of its blocks take."""
    return sum(block.tokens for block in blocks) / max(context.total, 1)


def blocks_in(portions: Sequence[Portion]) -> list[Block]:
    return [block for portion in portions for block in portion]


def _must_stay(block: Block, kept: Sequence[Passage]) -> bool:
    has_rules = any(span.is_rules for span in block.owned)
    # What the model does not see costs nothing, and may be what the server resumes from.
    return has_rules or bool(block.unseen) or block_unit(block).overlaps_any(kept)
