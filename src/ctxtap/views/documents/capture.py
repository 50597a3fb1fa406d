"""What is said of one capture, by `show` and in a Markdown report."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctxtap.context.reply import Reply
from ctxtap.context.unseen_reasons import WORDINGS, with_mark
from ctxtap.store.meta import BlockRow, Meta, ReplyRow, Tokens
from ctxtap.text import clip, plural
from ctxtap.views.document import Document, Element, Excerpt, Listing, Table
from ctxtap.wire.json_values import dumps

# Enough of a hash to tell blocks apart by eye.
_HASH_LENGTH = 6


def capture_document(meta: Meta, most_blocks: int | None = None) -> Document:
    """Return a capture's blocks, token counts, reply and warnings.

    Of more than `most_blocks`, only the first and the last are listed.
    """
    elements: list[Element] = [_block_table(meta.blocks, most_blocks), _totals(meta.tokens)]
    if notes := unseen_notes(meta.blocks):
        elements.append(Listing("", notes))
    reply = reply_text(meta.reply) if meta.reply else ""
    if reply:
        elements.append(Excerpt("reply", reply))
    if meta.client and meta.mode in ("base-url", "reverse"):
        note = "The agent was given a base URL, which can change what it sends."
        elements.append(Listing("", [["mode", note]]))
    if meta.warnings:
        rows = [["warning", f"{warning.message} [{warning.code}]"] for warning in meta.warnings]
        elements.append(Listing("", rows))

    state = "no reply" if meta.state == "pending" and meta.mode == "import" else meta.state
    headline = f"{meta.id}  {meta.format}  {clip(meta.model or '?')}  {state}"
    if meta.client:
        headline += f"  {meta.client}"
    if meta.is_side_call:
        headline += f", side call ({meta.purpose})"
    summary = ""
    if meta.url:
        summary = f"{meta.time[:19].replace('T', ' ')}  POST {clip(meta.url, 200)}"
        summary += "  (imported)" if meta.mode == "import" else f"  ({clip(meta.mode)} mode)"
    return Document("capture", meta.id, headline, summary, elements)


def unseen_notes(blocks: Sequence[BlockRow]) -> list[list[str]]:
    """Return each mark that the blocks have, with a sentence that explains it."""
    notes = []
    causes = {
        b.mark: WORDINGS[reason].cause for b in blocks if (reason := b.unseen or b.maybe_unseen)
    }
    for mark, cause in causes.items():
        marked = [block for block in blocks if block.mark == mark]
        size = plural(len(marked), "block")
        if tokens := sum(block.unseen_tokens for block in marked):
            size += f", {plural(tokens, 'token')} not counted"
        notes.append([mark, f"{size}: {cause}."])
    return notes


def _block_table(blocks: Sequence[BlockRow], most: int | None) -> Table:
    header = ["block", "kind", "name", ">tokens", "hash", "prefix", "text"]
    rows = [
        [
            block.id,
            block.kind,
            clip(block.name or "", 22),
            f"{block.tokens:,}",
            block.hash[:_HASH_LENGTH],
            block.prefix_hash[:_HASH_LENGTH],
            with_mark(block.head, block.mark),
        ]
        for block in blocks
    ]
    if any(block.owners for block in blocks):
        header.insert(2, "owner")
        for row, block in zip(rows, blocks, strict=True):
            row.insert(2, "+".join(block.owners) or "data")
    table = Table("", header, rows)
    if most is None or len(rows) <= most:
        return table
    ends = rows[: most // 2] + rows[-(most // 2) :]
    return replace(table, title=f"The first and last of {len(rows):,} blocks", rows=ends)


def _totals(tokens: Tokens) -> Listing:
    total = f"{tokens.total:,}, counted with {tokens.method}"
    if tokens.method.startswith(("estimate", "not")):
        total = f"{tokens.total:,}, {tokens.method}"
    if tokens.reported:
        total += f"; the provider reported {tokens.reported:,}"

    largest_first = sorted(tokens.by_kind.items(), key=lambda item: -item[1])
    shares = [f"{kind} {n:,} ({n / max(tokens.total, 1):.0%})" for kind, n in largest_first]

    reserved = "no output reserved"
    if tokens.reserved is not None:
        reserved = f"{tokens.reserved:,} reserved for output"
    window = f"unknown (give --window), {reserved}"
    if tokens.window is not None and tokens.headroom is not None:
        window = f"{tokens.window:,}, {reserved}, headroom {tokens.headroom:,}"
        largest_input = (tokens.reported or tokens.total) + tokens.headroom
        if largest_input < tokens.window - (tokens.reserved or 0):
            window += f" under the model's input limit of {largest_input:,}"
    return Listing("", [["tokens", total], ["by kind", ", ".join(shares)], ["window", window]])


def reply_text(reply: Reply | ReplyRow, error_label: str = "error") -> str:
    """Return a reply's text, then its tool calls, then its error."""
    lines = [reply.text] if reply.text else []
    lines += [f"→ {call.name} {dumps(call.arguments)}" for call in reply.tool_calls]
    if reply.error:
        lines.append(f"{error_label}: {reply.error}")
    return "\n".join(lines)
