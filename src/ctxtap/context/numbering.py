"""Finishing the draft blocks that a wire format found.

Pasted documents are split out of each draft. Each block then gets its id, its hashes and its token
count, and the person's latest turn is told apart from the history.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxtap import settings
from ctxtap.context.memo import Memo
from ctxtap.context.model import Block
from ctxtap.context.pasted_documents import split_block
from ctxtap.context.token_counts import TokenCounter
from ctxtap.errors import LimitError

_finished = Memo[list[Block]]()


def block_hash(role: str, content: str) -> str:
    return hashlib.sha256(f"{role}\0{content}".encode(errors="surrogatepass")).hexdigest()


def finish(
    drafts: Iterable[Block], counter: TokenCounter, split: Sequence[str] = ()
) -> tuple[Block, ...]:
    """Return the finished blocks. `split` holds the user's own patterns for pasted documents."""
    limit = settings.BLOCKS.value
    patterns = tuple(split)
    blocks: list[Block] = []
    tool_names: dict[str | None, str | None] = {}  # by call id
    for draft in drafts:
        prefix_hash = blocks[-1].prefix_hash if blocks else ""
        # The prefix hash stands for all earlier blocks, so a hit has the right ids and names too.
        key = (prefix_hash, counter.method, patterns, draft)
        finished = _finished.get(key)
        if finished is None:
            pieces = _split(_named_after_its_call(draft, tool_names), patterns)
            finished = _numbered(pieces, len(blocks), prefix_hash, counter)
            # The text is held twice: by the draft in the key, and by the finished blocks.
            _finished.put(key, finished, 2 * len(draft.text) + len(draft.identity or ""))
        blocks += finished
        if draft.kind == "tool_call":
            tool_names[draft.call_id] = draft.name
        if len(blocks) > limit:
            raise LimitError(settings.BLOCKS.exceeded("The request"))
    return with_latest_turn(blocks)


def renumbered(blocks: Sequence[Block]) -> list[Block]:
    """Return finished blocks with fresh ids and prefix hashes, and any missing hash made."""
    numbered = []
    prefix_hash = ""
    for index, block in enumerate(blocks):
        digest = block.hash or block_hash(block.role, block.text)
        prefix_hash = _next_prefix_hash(prefix_hash, digest)
        numbered.append(replace(block, id=f"b{index}", hash=digest, prefix_hash=prefix_hash))
    return numbered


def _next_prefix_hash(prefix_hash: str, digest: str) -> str:
    return hashlib.sha256(f"{prefix_hash}{digest}".encode()).hexdigest()


def with_latest_turn(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Return the blocks, with the kind "user" for the text of the person's latest turn."""
    marked = list(blocks)
    for index in _latest_turn(blocks):
        marked[index] = replace(blocks[index], kind="user")
    return tuple(marked)


def _named_after_its_call(draft: Block, tool_names: dict[str | None, str | None]) -> Block:
    """Return the draft, with the name of the tool if it is a result that gives only a call id."""
    if draft.name or not draft.call_id:
        return draft
    return replace(draft, name=tool_names.get(draft.call_id))


def _split(draft: Block, patterns: Sequence[str]) -> list[Block]:
    """Return the blocks in a draft. Only plain text that the model did not write is split."""
    is_plain_text = draft.node is None and bool(draft.anchors)
    if is_plain_text and not draft.by_model:
        return split_block(draft, patterns)
    return [draft]


def _numbered(
    pieces: list[Block], first_index: int, prefix_hash: str, counter: TokenCounter
) -> list[Block]:
    """Return the pieces with their ids, hashes and counts, following on from `prefix_hash`."""
    blocks = []
    for index, piece in enumerate(pieces, first_index):
        content = piece.text if piece.identity is None else piece.identity
        digest = block_hash(piece.role, content)
        prefix_hash = _next_prefix_hash(prefix_hash, digest)
        # A draft brings the tokens of its images and files.
        tokens = piece.tokens + piece.unseen_tokens
        if piece.kind != "media":  # whose text is only our label
            tokens += counter.remembered(digest, piece.text)
        block = replace(
            piece,
            id=f"b{index}",
            identity=None,
            hash=digest,
            prefix_hash=prefix_hash,
            tokens=tokens,
            unseen_tokens=0,
        )
        blocks.append(block.as_unseen(block.unseen) if block.unseen else block)
    return blocks


def _latest_turn(blocks: Sequence[Block]) -> list[int]:
    """Return the indexes of the text in which the person last spoke.

    Tool calls and results that came after it do not make it history.
    """
    found: list[int] = []
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        if block.by_model and found:
            break
        if block.role == "user" and block.kind in ("history", "user"):
            found.append(index)
    return found
