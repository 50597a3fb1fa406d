"""Turns a context into what a capture stores of it: block rows, token counts and `context.txt`."""

from collections import Counter

from ctxtap.context.memo import Memo
from ctxtap.context.model import Block, Context
from ctxtap.context.plaintext import render_block
from ctxtap.store.meta import BlockRow, Tokens
from ctxtap.text import head

_rendered = Memo[tuple[BlockRow, str]]()


def render_blocks(context: Context) -> tuple[list[BlockRow], str]:
    """Return the block table, and the text of `context.txt` that its spans point into."""
    rows = []
    sections = []
    offset = 0
    for block in context.blocks:
        key = (block, offset)
        rendered = _rendered.get(key)
        if rendered is None:
            # The memo holds the text twice: in the block and in its section.
            rendered = _rendered.put(key, _render(block, offset), 2 * len(block.text))
        row, section = rendered
        rows.append(row)
        sections.append(section)
        offset += len(section)
    return rows, "".join(sections)


def _render(block: Block, offset: int) -> tuple[BlockRow, str]:
    """Return a block's row, and its section of `context.txt`, which starts at `offset`."""
    section = render_block(block)
    after_header = offset + section.index("\n") + 1
    row = BlockRow(
        id=block.id,
        role=block.role,
        kind=block.kind,
        name=block.name,
        tokens=block.tokens,
        head=head(block.text),
        hash=block.hash,
        prefix_hash=block.prefix_hash,
        message=block.message,
        call_id=block.call_id,
        span=(after_header, offset + len(section)),
        unseen=block.unseen,
        maybe_unseen=block.maybe_unseen,
        seen_spans=block.seen_spans,
        called_as=block.called_as,
        unseen_tokens=block.unseen_tokens,
        owners=tuple(dict.fromkeys(passage.owner for passage in block.owned_passages)),
    )
    return row, section


def count_tokens(context: Context) -> Tokens:
    by_kind: Counter[str] = Counter()
    for block in context.blocks:
        by_kind[block.kind] += block.tokens
    if context.framing:
        by_kind["framing"] = context.framing
    return Tokens(
        total=context.total,
        method=context.method,
        by_kind=dict(by_kind),
        text=sum(block.tokens for block in context.blocks if _is_plain_text(block)),
        reported=None,
        window=None,
        reserved=context.reserved,
        headroom=None,
        unseen=sum(block.unseen_tokens for block in context.blocks),
    )


def _is_plain_text(block: Block) -> bool:
    """Return whether every server puts the block before the model, and so counts its tokens."""
    # The request asked for the other reasons, so a lower count is then no surprise.
    if block.maybe_unseen not in (None, "auto-truncated"):
        return False
    if block.kind == "tool_result":
        return sum(anchor.end - anchor.start for anchor in block.anchors) == len(block.text)
    return block.kind in ("system", "history", "user", "retrieved")
