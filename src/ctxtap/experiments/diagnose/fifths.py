"""Cutting the rest of a request to a fifth, to test whether the material is drowned.

The request is seen as several series of like portions: the sentences of the prompt, the tools, the
documents, the old exchanges. A cut keeps every fifth portion of each series. So the request keeps
its make-up and the material keeps its depth, and only the amount changes. There are five such
cuts, which keep different portions. If the amount is what matters, each of them helps.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from ctxtap.context.model import Block, Passage
from ctxtap.context.units import block_unit, units_of
from ctxtap.editing.operations import old_blocks
from ctxtap.editing.unit_groups import exchanges
from ctxtap.experiments.diagnose.variants import Occurrence
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.repairs.tools import pinned_tools

type Portion = list[Passage]
"""What is kept or removed as one: a sentence, a tool, a document, or a whole exchange."""

_CUTS = 5
# A block above this share of the request is thinned from inside. Dropping it would be no fifth.
_LARGE_BLOCK_SHARE = 0.1
# A series below this share of the request adds too little to drown anything, and is left whole.
_SMALL_SERIES_SHARE = 0.1
# A cut that removes less than this share of the tokens is no test of dilution.
_LEAST_SHARE_REMOVED = 0.4
# A unit of this many characters that is half of its block is data, and no sentence.
_LONG_UNIT = 1000
# Such a unit is cut into about this many portions, so that each cut keeps ten.
_PORTIONS_OF_LONG_UNIT = 50


def fifths(
    request: Request, material: Occurrence, spared: Sequence[Passage], tools: Collection[str]
) -> list[list[Passage]]:
    """Return the passages to remove for each of five cuts, or no cuts if too little can go.

    No cut removes the `spared` passages, or the named tools.
    """
    context = request.context
    request_length = sum(len(block.text) for block in context.seen_blocks)
    cuts: list[list[Passage]] = [[] for _ in range(_CUTS)]
    for series in map(_seen_portions, _series(request, spared, tools)):
        series_length = sum(len(passage.text) for portion in series for passage in portion)
        if series_length < _SMALL_SERIES_SHARE * request_length:
            continue
        # Counting from the material leaves it evenly spaced among the portions of the first cut.
        origin = _position_of(material[0], series)
        step = min(_CUTS, len(series))
        for position, portion in enumerate(series):
            if any(passage.overlaps_any(spared) for passage in portion):
                continue
            for number, cut in enumerate(cuts):
                is_kept = (position - origin) % step == number % step
                if not is_kept:
                    cut.extend(portion)

    removed_tokens = sum(request.counter.count(passage.text) for passage in cuts[0])
    if removed_tokens < _LEAST_SHARE_REMOVED * (context.total - context.framing):
        return []
    return cuts


def _seen_portions(series: list[Portion]) -> list[Portion]:
    """Return a series without what the model does not see, which drowns nothing."""
    portions = ([passage for passage in portion if not passage.unseen] for portion in series)
    return [portion for portion in portions if portion]


def _position_of(passage: Passage, series: list[Portion]) -> int:
    """Return the position of the portion that holds a passage, or 0 if none does."""
    for position, portion in enumerate(series):
        if passage.overlaps_any(portion):
            return position
    return 0


def _series(
    request: Request, spared: Sequence[Passage], tools: Collection[str]
) -> Iterator[list[Portion]]:
    """Yield each series of like portions."""
    context = request.context
    thinned = [b for b in context.seen_blocks if _is_thinned_inside(b, spared, context.total)]
    thinned_ids = {block.id for block in thinned}
    for block in thinned:
        units = [unit for unit in units_of(block) if unit.part == "instruction"]
        yield [[part] for unit in units for part in _split_if_long(unit)]

    needed_tools = {*tools, *pinned_tools(request)}
    yield [
        [block_unit(block)]
        for block in context.of_kind("tools")
        if block.id not in thinned_ids and block.name not in needed_tools
    ]

    old = old_blocks(context)
    old_ids = {block.id for block in old}
    yield [
        [block_unit(block)]
        for block in context.of_kind("retrieved")
        if block.id not in thinned_ids and block.id not in old_ids
    ]

    # Turns go as whole exchanges, so that every cut still has a history that makes sense.
    yield [
        [block_unit(block) for block in exchange]
        for exchange in exchanges(old)
        if not any(block.id in thinned_ids for block in exchange)
    ]


def _is_thinned_inside(block: Block, spared: Sequence[Passage], total_tokens: int) -> bool:
    """Return whether a block loses sentences, instead of being kept or dropped whole."""
    if block.kind in ("system", "user") or block_unit(block).overlaps_any(spared):
        return True
    is_large = block.tokens > _LARGE_BLOCK_SHARE * total_tokens
    return is_large and bool(block.anchors) and block.kind != "tools"


def _split_if_long(unit: Passage) -> list[Passage]:
    """Return a unit whole, or in portions if it is most of its block, as JSON on one line is."""
    length = len(unit.text)
    if length < _LONG_UNIT or length < len(unit.block.text) / 2:
        return [unit]
    size = length // _PORTIONS_OF_LONG_UNIT
    # So many characters, and then on to the next space or comma if one is near.
    portion = re.compile(rf"(?s).{{{size}}}[^ ,]{{0,200}}[ ,]")
    ends = [unit.start + match.end() for match in portion.finditer(unit.text)]
    spans = pairwise([unit.start, *ends, unit.end])
    return [Passage(unit.block, start, end) for start, end in spans if start < end]
