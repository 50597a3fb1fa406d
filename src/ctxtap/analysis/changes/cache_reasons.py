"""The reasons for which a request loses its prompt cache, and which of them broke a prefix."""

import re
from typing import Literal, NamedTuple

from ctxtap.analysis.block_names import label
from ctxtap.analysis.changes.alignment import BlockFate, Pair
from ctxtap.analysis.changes.diff import Words, changed_words
from ctxtap.analysis.changes.ids_and_times import without_ids, without_times
from ctxtap.analysis.changes.lost_blocks import added_summary
from ctxtap.context.model import Block
from ctxtap.text import clip

type BreakReason = Literal[
    # The prefix broke.
    "model",
    "reordered-tools",
    "tools-changed",
    "reordered-keys",
    "whitespace",
    "timestamp",
    "nonce",
    "edited-system",
    "compaction",
    "edited-turn",
    "dropped-turn",
    "inserted-turn",
    "reordered-turns",
    # The prefix may have broken or held.
    "cache-off",
    # The prefix held.
    "no-marker",
    "settings",
    "expiry",
    "concurrent",
    "server-edit",
    "lookback",
    "reported",
    "missed",
]

_TURN_REASONS: dict[BlockFate, BreakReason] = {
    "dropped": "dropped-turn",
    "added": "inserted-turn",
    "moved": "reordered-turns",
}
_BILLING_HEADER_CHANGED = (
    "Claude Code's billing block changed, and only Anthropic's own API is known to strip it. "
    "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0."
)


class CacheCause(NamedTuple):
    reason: BreakReason
    explanation: str
    span: Words | None = None
    """The first words that differ, if a block was edited."""


def why_prefix_broke(pairs: list[Pair], old: Block, new: Block) -> CacheCause:
    """Return why two requests differ from these two blocks on. `pairs` aligns their blocks."""
    if "billing-header" in (old.maybe_unseen, new.maybe_unseen):
        return CacheCause("nonce", _BILLING_HEADER_CHANGED, *changed_words(old.text, new.text)[:1])
    first = _first_change(pairs, old, new)
    is_tool = first.block.kind == "tools"
    tool_fates = {pair.fate for pair in pairs if pair.block.kind == "tools"}
    if is_tool and tool_fates <= {"same", "moved"}:
        return CacheCause("reordered-tools", "The same tools came in another order.")
    # A known client writes its notes on the project afresh when it compacts.
    is_rewritten_note = first.block.role == "user" and bool(first.block.owned)
    if first.fate == "changed" and first.old and not (is_rewritten_note and added_summary(pairs)):
        return _why_edited(first.old, first.block)
    if is_tool:
        return CacheCause("tools-changed", f"The tool {first.block.name} was {first.fate}.")
    if added_summary(pairs):
        return CacheCause("compaction", "Earlier turns were replaced by a summary.")
    if first.fate == "dropped" and _has_replacement(first.block, pairs):
        return CacheCause("edited-turn", f"{label(first.block)} was replaced.")
    return CacheCause(_TURN_REASONS[first.fate], f"{label(first.block)} was {first.fate}.")


def _first_change(pairs: list[Pair], old: Block, new: Block) -> Pair:
    """Return the first pair that is not the same, and has one of two blocks or a later one."""
    return next(
        pair
        for pair in pairs
        if pair.fate != "same"
        and any(
            own and own.index >= first.index for own, first in ((pair.old, old), (pair.new, new))
        )
    )


def _has_replacement(dropped: Block, pairs: list[Pair]) -> bool:
    added = (pair.block for pair in pairs if pair.fate == "added")
    return any(block.index == dropped.index and block.role == dropped.role for block in added)


def _why_edited(old: Block, new: Block) -> CacheCause:
    reason, what = _kind_of_edit(old, new)
    spans = changed_words(old.text, new.text)
    if not spans:
        return CacheCause(reason, f"{what} in {label(new)}.")
    span = spans[0]
    change = f"“{clip(span.old, 40)}” became “{clip(span.new, 40)}”"
    return CacheCause(reason, f"{what} in {label(new)}: {change}.", span)


def _kind_of_edit(old: Block, new: Block) -> tuple[BreakReason, str]:
    """Return the narrowest reason that explains an edit, and the start of a sentence for it."""
    if _keys_were_reordered(old, new):
        return "reordered-keys", "The same keys came in another order"
    if old.text == new.text:
        if old.call_id != new.call_id:
            return "nonce", "An id changed"
        return "edited-turn", "Something unprintable changed"
    if "".join(old.text.split()) == "".join(new.text.split()):
        return "whitespace", "Only white space changed"
    before = without_times(old.text)
    after = without_times(new.text)
    if before == after:
        return "timestamp", "A timestamp changed"
    if without_ids(before) == without_ids(after):
        return "nonce", "An id changed"
    if old.kind == "tools":
        return "tools-changed", "A tool's definition changed"
    if old.kind == "system":
        return "edited-system", "The prompt changed"
    return "edited-turn", "An earlier turn was edited"


def _keys_were_reordered(old: Block, new: Block) -> bool:
    """Return whether a block of JSON has the same words as before, in another order."""
    is_json = old.kind in ("tools", "other", "tool_call") or '":' in old.text
    if not is_json:
        return False
    old_words = re.findall(r"\w+", old.text)
    new_words = re.findall(r"\w+", new.text)
    return old_words != new_words and sorted(old_words) == sorted(new_words)
