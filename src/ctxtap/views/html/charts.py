"""The geometry of the page's pictures. Positions are percentages, so a picture fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctxtap.analysis.presence.placement import placement
from ctxtap.context.model import Passage
from ctxtap.store.index.entries import KINDS
from ctxtap.store.meta import BlockRow, Tokens
from ctxtap.views.html.capture_details import CaptureDetails
from ctxtap.views.html.marks import NAMES, Mark
from ctxtap.views.html.turns import Turn

UNCOUNTED = "uncounted"
"""The kind of the tokens that the provider reported beyond our count."""

# A browser slows down beyond this many boxes, so boxes too thin to see apart are then merged.
_MOST_BOXES = 3000
_THINNEST_BOX = 0.1
_MOST_PINS = 60
# The chart's axis has at most so many steps, each a round multiple of a power of ten.
_MOST_STEPS = 6
_ROUND_MULTIPLES = (1, 2, 5, 10, 20)
# A window over so many times the largest request would flatten the bars, and is drawn off scale.
_WIDEST_WINDOW = 4
# An estimate can be this far under the provider's count, with nothing missing from it.
_COUNTING_ERROR = 1.3


@dataclass(frozen=True)
class Box:
    kind: str
    start: float
    size: float
    label: str
    target: str = ""
    """The anchor that a click leads to."""


@dataclass(frozen=True)
class ContextMap:
    """A request drawn to scale."""

    blocks: list[Box]
    pins: list[Box]
    """One for each mark."""
    prefix: Box | None
    """The part that was read from the cache, or could have been."""


@dataclass(frozen=True)
class Chart:
    """The input tokens of each request of a conversation, stacked by kind."""

    columns: list[list[Box]]
    ticks: list[tuple[float, str]]
    kinds: list[str]
    window: int | None
    window_at: float | None
    """None if the window is off the scale."""


def context_map(details: CaptureDetails, marks: Sequence[Mark]) -> ContextMap:
    """Return a capture's blocks as boxes in a row, with pins for the marked passages."""
    blocks = details.capture.meta.blocks
    total = sum(block.tokens for block in blocks) or 1
    pins = _pins(details, marks, total) if details.capture.is_parsed else []
    return ContextMap(_block_boxes(blocks, total), pins, _prefix_box(details, total))


def chart(turns: Sequence[Turn]) -> Chart:
    """Return a column for each turn, under an axis of round numbers. The top is at 0%."""
    largest = max((turn.entry.tokens for turn in turns), default=0) or 1
    windows = [turn.tokens.window for turn in turns if not turn.entry.is_side_call]
    window = windows[-1] if windows else None
    window_on_scale = window if window and window <= _WIDEST_WINDOW * largest else 0
    highest = max(largest, window_on_scale)
    step = _axis_step(highest)
    top = step * math.ceil(highest / step)
    ticks = [(100 - 100 * at / top, short_count(at)) for at in range(0, top + 1, step)]
    columns = [_column(turn.tokens, top) for turn in turns]
    drawn = {box.kind for column in columns for box in column}
    kinds = [kind for kind in (*KINDS, UNCOUNTED) if kind in drawn]
    window_at = 100 - 100 * window_on_scale / top if window_on_scale else None
    return Chart(columns, ticks, kinds, window, window_at)


def short_count(count: int) -> str:
    """Return a count in at most three digits, such as "950", "11.7k" or "2M"."""
    rounded = float(f"{count:.3g}")
    for size, letter in ((10**9, "B"), (10**6, "M"), (1000, "k")):
        if rounded >= size:
            return f"{rounded / size:g}{letter}"
    return str(count)


def _pins(details: CaptureDetails, marks: Sequence[Mark], total: int) -> list[Box]:
    context = details.capture.context
    blocks = {block.id: block for block in context.blocks}
    pins = []
    # Matches are many, and must not crowd out the rest.
    for mark in sorted(marks, key=lambda mark: mark.kind == "match")[:_MOST_PINS]:
        passage = Passage(blocks[mark.span.block], mark.span.start, mark.span.end)
        if passage.unseen:  # The map is of what the model got.
            continue
        where = placement(context, [passage])
        middle = 100 * (where.before + where.tokens / 2) / total
        pins.append(Box(mark.kind, middle, 0, f"{NAMES[mark.kind]} in {passage.block.id}", mark.id))
    # The kind that is first in NAMES is drawn last, over any other.
    drawing_order: list[str] = list(reversed(NAMES))
    return sorted(pins, key=lambda pin: drawing_order.index(pin.kind))


def _block_boxes(blocks: Sequence[BlockRow], total: int) -> list[Box]:
    boxes: list[Box] = []
    tokens_before = 0
    for block in blocks:
        if block.unseen and not block.tokens:
            continue
        size = 100 * block.tokens / total
        if len(blocks) > _MOST_BOXES and boxes and boxes[-1].size < _THINNEST_BOX:
            boxes[-1] = replace(boxes[-1], size=boxes[-1].size + size)
        else:
            label = f"{block.id} {block.kind} {block.name or ''}, {block.tokens:,} tokens"
            boxes.append(Box(block.kind, 100 * tokens_before / total, size, label, block.id))
        tokens_before += block.tokens
    return boxes


def _prefix_box(details: CaptureDetails, total: int) -> Box | None:
    """Return what the provider read from its cache, or else what the request before shared."""
    meta = details.capture.meta
    cached = meta.reply.usage.cached if meta.reply else None
    if cached and meta.tokens.reported:
        size = min(100 * cached / meta.tokens.reported, 100)
        return Box("cached", 0, size, f"Read from the cache, as reported: {cached:,} tokens")
    shared = sum(block.tokens for block in meta.blocks[: details.shared_prefix])
    if not shared:
        return None
    label = f"Same prefix as the request before: {shared:,} tokens"
    return Box("shared", 0, 100 * shared / total, label)


def _axis_step(largest: int) -> int:
    """Return the smallest round step that reaches a value in a few steps."""
    exponent = max(math.floor(math.log10(largest / _MOST_STEPS)), 0)
    steps: list[int] = [multiple * 10**exponent for multiple in _ROUND_MULTIPLES]
    return next(step for step in steps if _MOST_STEPS * step >= largest)


def _column(tokens: Tokens, top: int) -> list[Box]:
    """Return boxes that add up to the provider's count, if there is one, in our count's shares."""
    counts = {kind: tokens.by_kind[kind] for kind in KINDS if tokens.by_kind.get(kind)}
    counted = sum(counts.values())
    reported = tokens.reported or counted
    if reported > _COUNTING_ERROR * counted:
        counts[UNCOUNTED] = reported - counted
    boxes = []
    stacked = 0.0
    for kind, count in counts.items():
        share = count / sum(counts.values())
        size = 100 * share * reported / top
        stacked += size
        name = "beyond our count" if kind == UNCOUNTED else kind
        label = f"{name} {share:.0%}" if round(share, 2) else ""
        boxes.append(Box(kind, 100 - stacked, size, label))
    return boxes
