"""Which units of a request a search may remove: its instructions, its data and its tools."""

from collections.abc import Iterable, Sequence
from itertools import batched

from ctxtap.checks.checks import Checks
from ctxtap.context.model import Block, Context, Passage
from ctxtap.context.segments import marker_length
from ctxtap.context.units import Unit, all_units, block_unit, sentences_of, units_of
from ctxtap.editing import operations
from ctxtap.editing.unit_parts import parts_of
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.repairs.tools import pinned_tools

# Shorter arguments than this many characters are ids and paths, and not worth a place in a search.
_LONG_ARGUMENTS = 80
# An opening message of this many sentences is a prompt, and no mere turn of the dialogue.
_FEWEST_UNITS_IN_PROMPT = 10
# A list of so many items in any earlier message is taken for rules.
_FEWEST_ITEMS_IN_RULES = 3
# More sentences than this would swamp the search of the other data. They are `not_searched`.
_MOST_UNITS_BESIDE_KEPT_TEXT = 200


def data_blocks(context: Context) -> list[Unit]:
    """Return the documents, tool results, media and old turns that have something to remove."""
    blocks = context.of_kind("history", "retrieved", "tool_result", "tool_call", "media")
    units = [_content_of(block) for block in blocks if not _is_short_call(block)]
    return [unit for unit in units if unit.text.strip()]


def _content_of(block: Block) -> Unit:
    """Return a block, or its longest stretch between any rules and notes of the client in it."""
    others = [span for span in block.owned if span.is_rules or span.owner == "client"]
    if not others:
        return block_unit(block)
    edges = [0, *(edge for span in others for edge in (span.start, span.end)), len(block.text)]
    start, end = max(batched(edges, 2), key=lambda gap: len(block.text[gap[0] : gap[1]].strip()))
    return Unit(block, start, end, block.id, "content")


def _is_short_call(block: Block) -> bool:
    editable_length = sum(anchor.end - anchor.start for anchor in block.anchors)
    return block.kind == "tool_call" and editable_length < _LONG_ARGUMENTS


def instructions(
    context: Context, included: Sequence[Passage], kept: Sequence[Passage], in_depth: bool
) -> list[Unit]:
    """Return the rules of the prompt, the tools, the user's turn, the client and any rules file.

    The included units are added to those.
    """
    prompt_ids = {block.id for block in context.of_kind("system", "tools", "user")}
    if in_depth:
        prompt_ids |= _earlier_prompt_ids(context, kept)
    found = []
    for unit in all_units(context):
        is_in_prompt = unit.block.id in prompt_ids or unit.is_rules or unit.owner == "client"
        is_rule = unit.part == "instruction" and is_in_prompt
        if is_rule or (unit.overlaps_any(included) and operations.editable(unit)):
            found.append(unit)
        elif in_depth and unit.part == "question":
            found += sentences_of(unit)
    return found


def _earlier_prompt_ids(context: Context, kept: Sequence[Passage]) -> set[str]:
    """Return the ids of the earlier messages that are searched rule by rule.

    Many apps send their prompt as the opening message, and people give lists of rules in any turn.
    A message that holds kept text cannot go whole, so its other sentences must go by themselves.
    """
    history = context.of_kind("history")
    ids = set()
    for block in history:
        if block.by_model:
            continue
        units = units_of(block)
        is_opening = not context.client and block.message == history[0].message
        items = sum(marker_length(unit.text) > 0 for unit in units)
        if (
            (is_opening and len(units) >= _FEWEST_UNITS_IN_PROMPT)
            or items >= _FEWEST_ITEMS_IN_RULES
            or block_unit(block).overlaps_any(kept)
        ):
            ids.add(block.id)
    return ids


def split_at_material(units: Iterable[Unit], material: Sequence[Passage]) -> list[Unit]:
    """Return the units, with the sentences of each instruction that holds the material."""
    found = []
    for unit in units:
        holds_material = unit.part == "instruction" and unit.overlaps_any(material)
        parts = parts_of(unit) if holds_material else []
        if parts and len(parts) <= _MOST_UNITS_BESIDE_KEPT_TEXT:
            found += [part for part in parts if operations.editable(part)]
        else:
            found.append(unit)
    return found


def beside_kept_text(context: Context, kept: Sequence[Passage]) -> list[Unit]:
    """Return the sentences of each document or result that cannot go whole, unless it is huge."""
    found = []
    for block in context.of_kind("retrieved", "tool_result"):
        if block_unit(block).overlaps_any(kept):
            sentences = [unit for unit in units_of(block) if unit.part == "instruction"]
            found += sentences if len(sentences) <= _MOST_UNITS_BESIDE_KEPT_TEXT else []
    return found


def optional_tools(request: Request, checks: Checks) -> list[Unit]:
    """Return the tools that neither the checks nor the request's own tool choice need."""
    needed = {*checks.tool_names, *pinned_tools(request)}
    tools = request.context.of_kind("tools")
    return [
        block_unit(block) for block in tools if needed.isdisjoint((block.name, *block.called_as))
    ]
