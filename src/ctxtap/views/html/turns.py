"""What the chart of a conversation shows: each request's size, and what it lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from ctxtap.analysis.changes.alignment import align
from ctxtap.analysis.changes.cache_breaks import Break, CacheReport, cache_report
from ctxtap.analysis.changes.earlier_requests import Opener
from ctxtap.analysis.changes.lost_blocks import only_appends
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.meta import Tokens
from ctxtap.store.store import Store

# A request is nearly always compared with one of the last few.
_CAPTURES_KEPT_OPEN = 4


@dataclass
class Turn:
    """One request in the chart of a conversation."""

    entry: Entry
    tokens: Tokens
    cached: int | None
    dropped: int
    """How many blocks of the turn before are gone."""
    compared_with: str | None
    """The id of that turn. A side call is compared with none."""
    cache_loss: Break | None = None


def turns_and_cache(store: Store, entries: Sequence[Entry]) -> tuple[list[Turn], CacheReport]:
    """Return each request of a conversation, and what `ctxtap cache` says of them."""
    turns = []
    open_capture = lru_cache(_CAPTURES_KEPT_OPEN)(store.open)

    def openers() -> Iterator[Opener]:
        """Note each turn on its way to the report, so that a long conversation is read once."""
        last_turn: Capture | None = None
        for entry in entries:
            capture = open_capture(entry)
            turns.append(_turn(entry, capture, None if entry.is_side_call else last_turn))
            if not entry.is_side_call:
                last_turn = capture
            yield partial(open_capture, entry)

    report = cache_report(openers())
    losses = {loss.capture: loss for loss in (*report.breaks, *report.misses)}
    for turn in turns:
        turn.cache_loss = losses.get(turn.entry.id)
    return turns, report


def _turn(entry: Entry, capture: Capture, before: Capture | None) -> Turn:
    meta = capture.meta
    cached = meta.reply.usage.cached if meta.reply else None
    if before is None:
        return Turn(entry, meta.tokens, cached, dropped=0, compared_with=None)
    return Turn(entry, meta.tokens, cached, _count_dropped(before, capture), before.id)


def _count_dropped(before: Capture, after: Capture) -> int:
    """Return how many blocks `ctxtap diff` calls dropped. Bodies are read only if any can be."""
    if not (before.is_parsed and after.is_parsed) or after.meta.hides_history:
        return 0
    if only_appends(before.meta, after.meta):
        return 0
    pairs = align(before.context.blocks, after.context.blocks)
    dropped = [pair.block for pair in pairs if pair.fate == "dropped"]
    # Clients drop earlier thinking as a matter of course.
    return sum(block.kind != "thinking" and not block.unseen for block in dropped)
