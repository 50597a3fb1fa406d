"""Applies a client's knowledge to a parsed request: whose each text is, and what kind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from ctxtap.clients.base import Text, TextReading
from ctxtap.clients.registry import CLIENTS
from ctxtap.context.memo import Memo
from ctxtap.context.model import SUMMARY_NAME, Block, Context, JsonPath, Kind
from ctxtap.context.numbering import renumbered, with_latest_turn
from ctxtap.context.ownership import OwnedSpan, Owner
from ctxtap.context.pasted_documents import rejoined

type _Group = tuple[Block, ...]
"""The blocks that one text was cut into."""

_read_groups = Memo[_Group]()


def as_sent_by(client_name: str | None, context: Context) -> Context:
    """Return a context with the owners and kinds of a known client."""
    client = CLIENTS.get(client_name or "")
    if client is None:
        return context
    groups = [tuple(group) for _, group in groupby(context.blocks, _string_of)]
    texts = [Text("".join(block.text for block in group), group[0]) for group in groups]
    blocks: list[Block] = []
    for group, text, reading in zip(groups, texts, client.read_texts(texts), strict=True):
        is_plain_data = not any(reading) and _owner_by_role(text) == "data"
        if is_plain_data:
            blocks += group
        else:
            blocks += _remembered_blocks(group, text, reading)
    if len(blocks) < len(context.blocks):
        blocks = renumbered(blocks)
    return replace(context, client=client.name, blocks=with_latest_turn(blocks))


def _remembered_blocks(group: _Group, text: Text, reading: TextReading) -> _Group:
    """Return `_read_blocks`, worked out once for a text that each turn sends again."""
    key = (group, tuple(reading.spans), reading.kind, reading.is_summary)
    blocks = _read_groups.get(key)
    if blocks is None:
        blocks = _read_groups.put(key, tuple(_read_blocks(group, text, reading)), len(text.content))
    return blocks


def _string_of(block: Block) -> JsonPath | str:
    """Return what the blocks that were cut from one string of the body have in common."""
    if block.node is None and block.anchors:
        return block.anchors[0].path
    return block.id


def _read_blocks(group: _Group, text: Text, reading: TextReading) -> Iterator[Block]:
    """Yield the blocks of one text, each with its share of the text's reading."""
    by_role = OwnedSpan(0, len(text.content), _owner_by_role(text))
    spans = _flattened([by_role, *_pasted_documents(group, by_role), *reading.spans])
    offset = 0
    for block in _with_rules_whole(group, spans):
        owned = _within(spans, offset, offset + len(block.text))
        offset += len(block.text)
        name = block.name
        if reading.is_summary and _holds_text_of("data", block, owned):
            name = SUMMARY_NAME
        yield replace(block, owned=owned, kind=_kind(block, owned, reading), name=name)


def _with_rules_whole(group: _Group, spans: Sequence[OwnedSpan]) -> list[Block]:
    """Return the blocks, joined again where a tag inside a rules file was taken for a document."""
    blocks = [group[0]]
    edge = len(group[0].text)
    for block in group[1:]:
        if any(span.is_rules and span.start < edge < span.end for span in spans):
            blocks[-1] = rejoined(blocks[-1], block)
        else:
            blocks.append(block)
        edge += len(block.text)
    return blocks


def _owner_by_role(text: Text) -> Owner:
    if text.is_from_user:
        return "user"
    owner = text.first_block.usual_owner
    is_in_prompt = text.first_block.role in ("system", "developer") and not text.first_block.node
    return "client" if owner == "you" or is_in_prompt else owner


def _pasted_documents(group: _Group, by_role: OwnedSpan) -> Iterator[OwnedSpan]:
    """Yield the documents in the person's text. Tags in the client's own text hold none."""
    offset = 0
    for block in group:
        if block.kind == "retrieved" and by_role.owner == "user":
            yield OwnedSpan(offset, offset + len(block.text), "data")
        offset += len(block.text)


def _flattened(spans: Sequence[OwnedSpan]) -> list[OwnedSpan]:
    """Return the spans in order and with no overlap. Where two overlap, the later one wins."""
    if len(spans) == 1:
        return list(spans)
    waiting = sorted(range(len(spans)), key=lambda rank: -spans[rank].start)
    covering: list[int] = []
    pieces = []
    for start, end in pairwise(sorted({edge for s in spans for edge in (s.start, s.end)})):
        while waiting and spans[waiting[-1]].start <= start:
            covering.append(waiting.pop())
        covering = [rank for rank in covering if spans[rank].end > start]
        if covering:
            pieces.append((max(covering), start, end))
    flat = []
    for rank, run in groupby(pieces, lambda piece: piece[0]):
        own = list(run)
        flat.append(replace(spans[rank], start=own[0][1], end=own[-1][2]))
    return flat


def _within(spans: list[OwnedSpan], start: int, end: int) -> tuple[OwnedSpan, ...]:
    """Return the parts of some spans that lie between two offsets, counted from the first."""
    return tuple(
        replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
        for span in spans
        if span.start < end and start < span.end
    )


def _kind(block: Block, owned: Sequence[OwnedSpan], reading: TextReading) -> Kind:
    """Return a block's kind. A rules file is a part of the prompt, in whichever turn it stands."""
    if block.kind not in ("user", "history", "retrieved"):
        return block.kind
    has_rules = any(span.is_rules for span in owned)
    if has_rules and not _holds_text_of("user", block, owned):
        return "system"
    if reading.kind:
        return reading.kind
    if block.kind == "retrieved" and all(span.owner == "client" for span in owned):
        return "system"
    return block.kind


def _holds_text_of(owner: Owner, block: Block, owned: Sequence[OwnedSpan]) -> bool:
    return any(block.text[span.start : span.end].strip() for span in owned if span.owner == owner)
