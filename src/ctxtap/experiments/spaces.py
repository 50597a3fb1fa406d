"""What a search may remove, and how."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxtap import settings
from ctxtap.analysis.presence import occurrences
from ctxtap.context.model import Context, Passage
from ctxtap.context.text import clip
from ctxtap.context.units import Unit, all_units, units_of, whole
from ctxtap.errors import InputError, LimitError
from ctxtap.experiments import variants
from ctxtap.replay.checks import Checks
from ctxtap.wire.edits import Edit
from ctxtap.wire.formats import Request

type Level = Literal["blocks", "instructions", "tools"]
type Way = Literal["fill", "delete"]

_ID = re.compile(r"b(\d{1,9})(?:\.\d+)?")
_LONG_ARGUMENTS = 80


@dataclass(frozen=True)
class Scope:
    """The user's say in what is searched. Selectors are ids, kinds, names or quoted text."""

    over: Sequence[Level] = ()
    keep: Sequence[str] = ()
    include: Sequence[str] = ()
    filler: bool = False


@dataclass(frozen=True, eq=False)
class Space:
    level: Level
    way: Way
    units: Sequence[Unit]

    def without(self, request: Request, removed: Iterable[Passage]) -> list[Edit]:
        return variants.filled(request, removed) if self.way == "fill" else variants.deleted(removed)

    def other_way(self) -> "Space":
        return Space(self.level, "delete" if self.way == "fill" else "fill", self.units)


def select(context: Context, selector: str) -> list[Passage]:
    """The blocks or units that a selector names: an id, a kind, a block's name, or text that they hold."""
    if match := _ID.fullmatch(selector):
        if int(match[1]) < len(context.blocks):
            block = context.blocks[int(match[1])]
            if named := [unit for unit in (whole(block), *units_of(block)) if unit.id == selector]:
                return [*named]
        raise InputError(f"This request has no {selector}. `ctxtap show REF --units` lists the ids.")
    if named := [whole(block) for block in context.blocks if selector in (block.kind, block.name)]:
        return [*named]
    passages = [passage for place in occurrences(context, selector) for passage in place]
    holders = [unit for passage in passages for unit in units_of(passage.block) if unit.overlaps(passage)]
    if not holders:
        raise InputError(
            f"{clip(selector)!r} is no id, kind, name or text in this request. See `ctxtap show REF --units`."
        )
    return list({unit.id: unit for unit in holders}.values())


def spaces(request: Request, scope: Scope, checks: Checks) -> dict[Level, Space]:
    """The levels that have anything to search."""
    context = request.context
    kept = [passage for selector in scope.keep for passage in select(context, selector)]
    asked = [passage for selector in scope.include for passage in select(context, selector)]
    needed = {*checks.expect_tool, *checks.reject_tool, *request.format.pinned_tools(request.data)}
    data = [
        whole(block)
        for block in context.of_kind("history", "retrieved", "tool_result", "tool_call", "media")
        if block.text.strip()
        and (block.kind != "tool_call" or sum(a.end - a.start for a in block.anchors) >= _LONG_ARGUMENTS)
    ]
    rules = [
        unit
        for unit in all_units(context)
        if (unit.part == "instruction" and unit.block.kind in ("system", "tools", "user"))
        or (any(map(unit.overlaps, asked)) and variants.editable(unit))
    ]
    tools = [whole(block) for block in context.of_kind("tools") if block.name not in needed]
    candidates: list[tuple[Level, Way, list[Unit]]] = [
        ("blocks", "fill", data),
        ("instructions", "fill" if scope.filler else "delete", rules),
        ("tools", "delete", tools),
    ]
    found: dict[Level, Space] = {}
    for level, way, units in candidates:
        free = [unit for unit in units if not any(map(unit.overlaps, kept))]
        if free and (level in scope.over or not scope.over):
            if len(free) > settings.UNITS.value:
                what = f"A search over {len(free):,} {level}"
                raise LimitError(f"{settings.UNITS.exceeded(what)} Or narrow it with --over and --keep.")
            found[level] = Space(level, way, free)
    if not found:
        raise InputError(
            "There is nothing to search: the task preamble, the output format and the question stay unless "
            "named with --include. `ctxtap show REF --units` lists the units."
        )
    return found


def inside(space: Space, blocks: Sequence[Unit], fewest: int = 6) -> Space | None:
    """The culprit blocks with the large ones broken into their units, if any is large."""
    units: list[Unit] = []
    for block in blocks:
        parts = [unit for unit in units_of(block.block) if unit.part == "instruction"]
        units += parts if len(parts) >= fewest else [block]
    return Space("instructions", space.way, units) if len(blocks) < len(units) <= settings.UNITS.value else None
