"""What a search may remove from a request, and how it removes it.

A search works on one level at a time. `blocks` are documents, tool results and old turns. They
are replaced with filler of the same length, so that nothing else moves. `instructions` are rules
and sentences, which are deleted as their author would delete them. `tools` are deleted too. With
`--good`, the one level is the `differences` between two requests, which are undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxtap import settings
from ctxtap.analysis.presence.find import presence
from ctxtap.analysis.presence.hidden import unseen_reason
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.checks.checks import Checks
from ctxtap.context.model import Block, Context, Passage
from ctxtap.context.units import Unit, all_units, block_unit, units_of
from ctxtap.editing import operations
from ctxtap.editing.selectors import select
from ctxtap.editing.undo_changes import Difference, differences, undoing
from ctxtap.errors import InputError, LimitError
from ctxtap.experiments.core.arms import Removable
from ctxtap.text import clip
from ctxtap.userfiles import UserText
from ctxtap.wire.edits import Edit
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.repairs.tools import pinned_tools

type Level = Literal["blocks", "instructions", "tools", "units", "differences"]
"""`units` stands for several levels that are searched together."""

# Shorter arguments than this many characters are ids and paths, and not worth a place in a search.
_LONG_ARGUMENTS = 80
# Under this many tokens, testing a shortened request would cost more than it could save.
_LONG_REQUEST = 4000
# A block of fewer instructions than this is a precise enough answer as it is.
_FEWEST_INNER_UNITS = 6


@dataclass(frozen=True)
class Scope:
    """The user's say in what is searched. Selectors are ids, kinds, names or quoted text."""

    over: Sequence[Level] = ()
    keep: Sequence[str] = ()
    include: Sequence[str] = ()
    filler: bool = False
    """Fill instructions, which are usually deleted."""
    delete: bool = False
    """Delete blocks, which are usually filled."""
    material: UserText | None = None
    """The text that the model ignored, which every arm keeps."""


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The units of one level, and the way in which each is removed."""

    level: Level
    units: Sequence[Removable]
    filled: frozenset[str] = frozenset()
    """The ids of the units that are replaced by filler. The rest are deleted, or undone."""
    shortcut: Sequence[Edit] = ()
    """Edits that make the request cheaper while searching. A confirmation goes without them."""

    def without(self, request: Request, removed: Sequence[Removable]) -> list[Edit]:
        """Return the edits that remove these units."""
        units = [unit for unit in removed if isinstance(unit, Unit)]
        to_fill = [unit for unit in units if unit.id in self.filled]
        to_delete = [unit for unit in units if unit.id not in self.filled]
        to_undo = [unit for unit in removed if isinstance(unit, Difference)]
        return [
            *operations.filled(request, to_fill),
            *operations.deleted(to_delete),
            *undoing(request, to_undo),
        ]

    def verb(self, unit: Removable) -> str:
        """Return the word for how a unit is removed, for an arm's label."""
        if isinstance(unit, Difference):
            return "undone"
        return "filled" if unit.id in self.filled else "deleted"

    def other_way(self) -> "SearchSpace":
        """Return the same units, with filling and deleting swapped."""
        return SearchSpace(self.level, self.units, _ids(self.units) - self.filled)


type Levels = dict[Level, SearchSpace]


def levels_of(request: Request, scope: Scope, checks: Checks) -> Levels:
    """Return a space for each level of the request that has something to search."""
    context = request.context
    kept = _selected(context, scope.keep) + _copies_of_material(context, scope.material)
    candidates: dict[Level, list[Unit]] = {
        "blocks": _data_blocks(context),
        "instructions": _instructions(context, _selected(context, scope.include)),
        "tools": _optional_tools(request, checks),
    }
    uses_filler = {"blocks": not scope.delete, "instructions": scope.filler, "tools": False}

    levels: Levels = {}
    for level, units in candidates.items():
        if scope.over and level not in scope.over:
            continue
        # Removing what the model does not see can change nothing.
        free = [unit for unit in units if not unit.unseen and not unit.overlaps_any(kept)]
        if free:
            filled = _ids(free) if uses_filler[level] else frozenset()
            levels[level] = _within_limit(SearchSpace(level, free, filled))
    if not levels:
        raise InputError(
            "There is nothing to search: the task preamble, the output format and the question "
            "stay unless named with --include. `ctxtap show REF --units` lists the units."
        )
    return levels


def has_blocks_or_tools(request: Request, checks: Checks) -> bool:
    """Return whether anything larger than an instruction can be removed from the request."""
    return bool(_data_blocks(request.context) or _optional_tools(request, checks))


def levels_between(bad: Request, good: Request, scope: Scope) -> Levels:
    """Return the one level of `--good`: the differences between two requests.

    `--keep` names a difference by its id, its field, or text that it holds.
    """
    if scope.over or scope.include or scope.filler or scope.delete or scope.material:
        raise InputError(
            "--good searches the differences, so --over, --include, --filler, --delete and "
            "--material do not apply."
        )
    changes = differences(bad, good)
    for selector in scope.keep:
        others = [change for change in changes if not _names_difference(selector, change)]
        if len(others) == len(changes):
            raise InputError(f"--keep {clip(selector)!r} names none of the differences.")
        changes = others
    if not changes:
        raise InputError(
            "The two requests say the same, so chance or the upstream made the difference. "
            "Try `replay`."
        )
    return {"differences": _within_limit(SearchSpace("differences", changes))}


def joined(spaces: Sequence[SearchSpace]) -> SearchSpace:
    """Return one space with the units of several, each removed in its own way."""
    if len(spaces) == 1:
        return spaces[0]
    units = [unit for space in spaces for unit in space.units]
    filled = frozenset(unit_id for space in spaces for unit_id in space.filled)
    return _within_limit(SearchSpace("units", units, filled))


def untouched(request: Request, levels: Levels) -> list[Unit]:
    """Return the parts of the preamble, the output format and the question that no level holds."""
    if "differences" in levels:
        return []
    searched = {unit.id for space in levels.values() for unit in space.units}
    return [
        unit
        for unit in all_units(request.context)
        if unit.part in ("preamble", "format", "question")
        and unit.id not in searched
        and not unit.unseen
    ]


def shortened(request: Request, levels: Levels) -> SearchSpace | None:
    """Return the instructions, to be searched with the documents and the old turns deleted.

    Returns None unless the request is long, and this at least halves it.
    """
    if "instructions" not in levels or "blocks" not in levels:
        return None
    if request.context.total < _LONG_REQUEST:
        return None
    old_ids = {block.id for block in operations.old_blocks(request.context)}
    blocks = [unit for unit in levels["blocks"].units if isinstance(unit, Unit)]
    to_delete = [unit for unit in blocks if unit.id in old_ids or unit.kind == "retrieved"]
    saved_tokens = sum(unit.block.tokens for unit in to_delete)
    if saved_tokens < request.context.total / 2:
        return None
    return replace(levels["instructions"], shortcut=operations.deleted(to_delete))


def inside(space: SearchSpace, culprits: Sequence[Removable]) -> SearchSpace | None:
    """Return a space of the culprits, with each large block broken into its instructions.

    Returns None if no culprit is large, or if there would be too many units.
    """
    units: list[Removable] = []
    filled: set[str] = set()
    for culprit in culprits:
        parts = _parts_of(culprit)
        units += parts
        if culprit.id in space.filled:
            filled |= _ids(parts)
    if len(units) == len(culprits) or len(units) > settings.UNITS.value:
        return None
    return SearchSpace("instructions", units, frozenset(filled))


def _parts_of(culprit: Removable) -> Sequence[Removable]:
    """Return the instructions of a large block, or else the culprit alone."""
    if isinstance(culprit, Unit) and culprit.part == "block":
        inner = [unit for unit in units_of(culprit.block) if unit.part == "instruction"]
        if len(inner) >= _FEWEST_INNER_UNITS:
            return inner
    return [culprit]


def _selected(context: Context, selectors: Sequence[str]) -> list[Passage]:
    return [passage for selector in selectors for passage in select(context, selector)]


def _copies_of_material(context: Context, material: UserText | None) -> list[Passage]:
    if material is None:
        return []
    places = occurrences(context, material.text)
    if not all(map(unseen_reason, places)):
        return [passage for place in places for passage in place]
    found = presence(context, material)
    if material.legacy_file:
        raise InputError(found.evidence)
    if found.status in ("unseen", "unknown"):
        raise InputError(
            f"No search can explain why --material {clip(material.text)!r} was ignored. "
            f"{found.evidence} {found.advice or ''}".strip()
        )
    raise InputError(
        f"--material {clip(material.text)!r} is not in the request whole, so no search "
        "can explain why it was ignored. `ctxtap diagnose --material` says what became of it, "
        "for free."
    )


def _data_blocks(context: Context) -> list[Unit]:
    """Return the documents, tool results, media and old turns that have something to remove."""
    blocks = context.of_kind("history", "retrieved", "tool_result", "tool_call", "media")
    units = [block_unit(b) for b in blocks if b.text.strip() and not _is_short_call(b)]
    return [unit for unit in units if not unit.is_rules]


def _is_short_call(block: Block) -> bool:
    editable_length = sum(anchor.end - anchor.start for anchor in block.anchors)
    return block.kind == "tool_call" and editable_length < _LONG_ARGUMENTS


def _instructions(context: Context, included: Sequence[Passage]) -> list[Unit]:
    """Return the rules of the prompt, the tools, the user's turn and any rules file.

    The included units are added to those.
    """
    found = []
    for unit in all_units(context):
        is_in_prompt = unit.block.kind in ("system", "tools", "user") or unit.is_rules
        is_rule = unit.part == "instruction" and is_in_prompt
        if is_rule or (unit.overlaps_any(included) and operations.editable(unit)):
            found.append(unit)
    return found


def _optional_tools(request: Request, checks: Checks) -> list[Unit]:
    """Return the tools that neither the checks nor the request's own tool choice need."""
    needed = {*checks.tool_names, *pinned_tools(request)}
    tools = request.context.of_kind("tools")
    return [
        block_unit(block) for block in tools if needed.isdisjoint((block.name, *block.called_as))
    ]


def _names_difference(selector: str, change: Difference) -> bool:
    return selector in (change.id, change.kind, change.name) or selector in change.text


def _ids(units: Sequence[Removable]) -> frozenset[str]:
    return frozenset(unit.id for unit in units)


def _within_limit(space: SearchSpace) -> SearchSpace:
    """Return the space, or refuse it if it has more units than a search takes."""
    if len(space.units) > settings.UNITS.value:
        what = f"A search over {len(space.units):,} {space.level}"
        raise LimitError(f"{settings.UNITS.exceeded(what)} Or narrow it with --over and --keep.")
    return space
