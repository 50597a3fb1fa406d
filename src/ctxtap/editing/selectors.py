"""Selectors: how a flag names a part of a request, by id, kind, name or quoted text."""

import re

from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.context.model import Context, Passage
from ctxtap.context.units import Unit, block_unit, units_of
from ctxtap.editing.unit_parts import parts_of
from ctxtap.errors import InputError
from ctxtap.text import clip

_ID = re.compile(r"b(?P<block>\d{1,9})(?:\.\d+){0,2}")


def select(context: Context, selector: str) -> list[Passage]:
    """Return what a selector names, or else the units that hold it as text. Never empty."""
    if found := named(context, selector):
        return found
    if holders := units_holding(context, selector):
        return list(holders)
    raise InputError(
        f"{clip(selector)!r} is no id, kind, name or text in this request. "
        "See `ctxtap show --units`."
    )


def named(context: Context, selector: str) -> list[Passage]:
    """Return the blocks or the unit that an id, a kind or a block's name stands for.

    An id that the request lacks is an error. Any other selector may yet be quoted text.
    """
    match = _ID.fullmatch(selector)
    if not match:
        blocks = [block for block in context.blocks if selector in (block.kind, block.name)]
        return [block_unit(block) for block in blocks]
    index = int(match["block"])
    if index < len(context.blocks):
        block = context.blocks[index]
        units = units_of(block)
        holders = [unit for unit in units if selector.startswith(f"{unit.id}.")]
        sentences = [sentence for unit in holders for sentence in parts_of(unit)]
        for unit in (block_unit(block), *units, *sentences):
            if unit.id == selector:
                return [unit]
    raise InputError(f"This request has no {selector}. `ctxtap show REF --units` lists the ids.")


def units_holding(context: Context, text: str) -> list[Unit]:
    """Return each unit that an occurrence of the text runs through, once.

    The text is matched by its words, across case, spacing and quotes.
    """
    holders: dict[str, Unit] = {}
    for place in occurrences(context, text):
        for passage in place:
            for unit in units_of(passage.block):
                if unit.overlaps(passage):
                    holders[unit.id] = unit
    return list(holders.values())
