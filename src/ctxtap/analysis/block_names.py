"""How a message names a block."""

from collections.abc import Iterable, Sequence

from ctxtap.analysis.unit_names import id_at, unit_name
from ctxtap.context.model import Block, Passage
from ctxtap.text import clip

# In characters. Both are judgements: enough to know the block by, in the middle of a sentence.
_NAME_LENGTH = 40
_LABEL_LENGTH = 30
# How many blocks one sentence lists.
_MOST_LISTED = 5


def block_name(block_id: str, kind: str, name: str | None) -> str:
    """Return a name such as "b3 (tool_result search)", or "b0 (system)" where it has none."""
    if not name:
        return f"{block_id} ({kind})"
    return f"{block_id} ({kind} {clip(name, _NAME_LENGTH)})"


def describe(passage: Passage) -> str:
    """Return where a passage is, as "AGENTS.md:39 (b9.30)", or else "b7 (tool_result search)"."""
    if places := passage.places:
        return unit_name(id_at(passage), places)
    block = passage.block
    return block_name(block.id, block.kind, block.name)


def describe_all(passages: Iterable[Passage]) -> str:
    """Return the names of the last few blocks that some passages are in."""
    names = list(dict.fromkeys(map(describe, passages)))
    return ", ".join(names[-_MOST_LISTED:])


def some_ids(ids: Sequence[str]) -> str:
    """Return the first few of some blocks' ids, and an ellipsis if there are more."""
    named = ", ".join(ids[:_MOST_LISTED])
    return f"{named}, …" if len(ids) > _MOST_LISTED else named


def label(block: Block) -> str:
    """Return a block's name for a message that quotes nothing else of it.

    A block with no name of its own is known by its first words.
    """
    if block.name:
        return block_name(block.id, block.kind, clip(block.name, _LABEL_LENGTH))
    return block_name(block.id, block.kind, f"“{clip(block.text, _LABEL_LENGTH)}”")
