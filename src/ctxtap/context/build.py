"""Finishing the blocks that a wire format found: splitting, kinds, ids, hashes and counts."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxtap import settings
from ctxtap.context.model import Block
from ctxtap.context.split import split_block
from ctxtap.context.tokens import Counter
from ctxtap.errors import LimitError


def block_hash(role: str, content: str) -> str:
    return hashlib.sha256(f"{role}\0{content}".encode(errors="surrogatepass")).hexdigest()


def finish(drafts: Iterable[Block], counter: Counter, split: Sequence[str] = ()) -> tuple[Block, ...]:
    """Number, hash and count the blocks. The tokens that a draft brings are those of its media."""
    pieces: list[Block] = []
    for draft in drafts:
        plain = draft.node is None and draft.anchors and not draft.by_model
        pieces += split_block(draft, split) if plain else [draft]
        if len(pieces) > settings.BLOCKS.value:
            raise LimitError(settings.BLOCKS.exceeded("The request"))
    latest = _latest_turn(pieces)
    names = {piece.call_id: piece.name for piece in pieces if piece.kind == "tool_call"}
    blocks, prefix = [], ""
    for index, piece in enumerate(pieces):
        digest = block_hash(piece.role, piece.text if piece.identity is None else piece.identity)
        prefix = hashlib.sha256(f"{prefix}{digest}".encode()).hexdigest()
        blocks.append(
            replace(
                piece,
                id=f"b{index}",
                kind="user" if index in latest else piece.kind,
                name=piece.name or (names.get(piece.call_id) if piece.call_id else None),
                identity=None,
                hash=digest,
                prefix_hash=prefix,
                tokens=piece.tokens + (0 if piece.kind == "media" else counter.remembered(digest, piece.text)),
            )
        )
    return tuple(blocks)


def _latest_turn(blocks: list[Block]) -> set[int]:
    """Where the person last spoke. Tool results that came after do not make it history."""
    found: set[int] = set()
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        if block.by_model and found:
            break
        if block.role == "user" and block.kind == "history":
            found.add(index)
    return found
