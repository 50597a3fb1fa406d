"""Where two requests part, as the provider's prompt cache sees them.

The cache matches what the model gets. So a block that is unseen in either request is left out of
both, and a change to it is no break.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from ctxtap.analysis.changes.prefix import shared_prefix
from ctxtap.context.reply import Usage
from ctxtap.store.capture import Capture
from ctxtap.store.meta import BlockRow, Meta

if TYPE_CHECKING:  # `show` loads this module, and must start without the parsers.
    from ctxtap.wire.prompt_cache import CacheRules

CACHE_STEP = 128
"""In tokens: OpenAI caches in steps of this size, so a count may be off by as much."""
MISSED_BELOW = 0.5
"""With less than this share of a prefix read from the cache, it was missed.

It is a judgement, and loose, because our counts are only estimates of the provider's.
"""


@dataclass(frozen=True)
class ComparedPrefix:
    """Two requests, with the blocks of each that the cache matches, and how far those agree."""

    before: Capture
    after: Capture
    old: list[BlockRow]
    new: list[BlockRow]

    @cached_property
    def length(self) -> int:
        """How many of the matched blocks they both start with."""
        return shared_prefix((r.hash for r in self.old), (r.hash for r in self.new)).length

    @property
    def is_broken(self) -> bool:
        """Whether the next block differs. False when one request just ends there."""
        return self.length < min(len(self.old), len(self.new))

    @property
    def end(self) -> int:
        """How many of the later request's blocks the shared prefix spans, matched or not."""
        length = self.length
        if self.is_broken:
            return self.new[length].index
        return self.new[length - 1].index + 1 if length else 0

    def reported_size(self, rows: list[BlockRow]) -> int:
        """Return the size of some of the later request's blocks, in the provider's tokens."""
        meta = self.after.meta
        size = sum(row.tokens for row in rows)
        if not meta.tokens.reported:
            return size
        return round(size * meta.tokens.reported / max(sum(r.tokens for r in meta.blocks), 1))

    def before_end(self, end: int) -> list[BlockRow]:
        """Return the shared blocks that are among the earlier request's first `end`."""
        length = self.length
        pairs = zip(self.old[:length], self.new[:length], strict=True)
        return [new for old, new in pairs if old.index < end]

    def without(self, is_left_out: Callable[[Capture, BlockRow], bool]) -> "ComparedPrefix":
        """Return the comparison without some blocks, or any copy of them in the other request."""
        gone = {row.hash for row in self.old if is_left_out(self.before, row)}
        gone |= {row.hash for row in self.new if is_left_out(self.after, row)}
        old = [row for row in self.old if row.hash not in gone]
        new = [row for row in self.new if row.hash not in gone]
        return ComparedPrefix(self.before, self.after, old, new)


def compare_prefixes(before: Capture, after: Capture, static_only: bool = False) -> ComparedPrefix:
    """Return how far two requests agree, or with `static_only`, their tools and system prompts.

    It reads a request's body only if their tools differ.
    """
    if static_only:
        compared = ComparedPrefix(before, after, static_rows(before.meta), static_rows(after.meta))
    else:
        compared = ComparedPrefix(before, after, before.meta.blocks, after.meta.blocks)
    compared = compared.without(lambda _, row: is_outside_prompt(row))
    # Anthropic puts a deferred tool where it is loaded. OpenAI lists its name at the start.
    if _differs_at(compared, lambda row: row.kind == "tools") and (
        after.meta.format == "anthropic-messages" or _was_read_past_break(compared)
    ):
        compared = compared.without(_is_deferred)
    if _differs_at(compared, is_billing_header):
        # Some gateways strip it and some do not, so only a count of cache reads shows that it
        # broke the prefix. Any other change is a break on both kinds.
        stripped = compared.without(lambda _, row: is_billing_header(row))
        may_be_stripped = usage_of(after.meta).cached is None or _was_read_past_break(compared)
        if may_be_stripped or stripped.length < len(stripped.old) - 1:
            compared = stripped
    return compared


def first_break(compared: ComparedPrefix) -> BlockRow | None:
    """Return the first block that differs, unless that is no fault.

    The last block may change: it is the question, asked again in other words.
    """
    if not compared.is_broken or compared.length >= len(compared.old) - 1:
        return None
    return None if is_past_markers(compared) else compared.new[compared.length]


def is_past_markers(compared: ComparedPrefix) -> bool:
    """Return whether the requests differ only after all that was cached, and that was read.

    That is how a prompt with a changing part is meant to be laid out.
    """
    cached = usage_of(compared.after.meta).cached
    if not cached or not compared.before.is_parsed:
        return False
    rules = rules_of(compared.before)
    if not 0 < rules.end <= compared.old[compared.length].index:
        return False
    return cached >= MISSED_BELOW * compared.reported_size(compared.before_end(rules.end))


def is_outside_prompt(row: BlockRow) -> bool:
    """Return whether none of a block is in the prompt that the provider builds."""
    return row.unseen is not None and not row.seen_spans


def is_billing_header(row: BlockRow) -> bool:
    return "billing-header" in (row.unseen, row.maybe_unseen)


def static_rows(meta: Meta) -> list[BlockRow]:
    """Return what separate conversations of one app share: the tools and the system prompt."""
    return list(takewhile(lambda row: row.role in ("tools", "system", "developer"), meta.blocks))


def usage_of(meta: Meta) -> Usage:
    return meta.reply.usage if meta.reply else Usage()


def rules_of(capture: Capture) -> "CacheRules":
    from ctxtap.wire.prompt_cache import cache_rules

    return cache_rules(capture.parsed, model_of(capture.meta))


def model_of(meta: Meta) -> str:
    """Return the names that the request and the reply give the model, for a rule to search.

    A deployment's or a profile's name tells nothing, and nor may a gateway's reply.
    """
    answered_by = meta.reply.model if meta.reply else None
    return f"{meta.model or ''} {answered_by or ''}"


def _differs_at(compared: ComparedPrefix, test: Callable[[BlockRow], bool]) -> bool:
    """Return whether the prefix is broken at a block that passes a test, in either request."""
    length = compared.length
    return compared.is_broken and (test(compared.old[length]) or test(compared.new[length]))


def _is_deferred(capture: Capture, row: BlockRow) -> bool:
    from ctxtap.wire.unseen.deferred_tools import defers_loading, element

    if row.kind != "tools" or row.message is not None:
        return False
    return defers_loading(element(capture.parsed.data, capture.context.blocks[row.index]))


def _was_read_past_break(compared: ComparedPrefix) -> bool:
    """Return whether the provider read more from its cache than comes before the break."""
    cached = usage_of(compared.after.meta).cached or 0
    kept = compared.reported_size(compared.new[: compared.length])
    shared = {row.hash for row in compared.old}
    resent = compared.reported_size(
        [r for r in compared.new[compared.length :] if r.hash in shared]
    )
    # Markers may cover only the start of what was sent again, so twice what was kept is enough too.
    return cached > kept + max(min(resent * MISSED_BELOW, kept), CACHE_STEP)
