"""The spaces that a search goes through, and how it removes their units.

`blocks` are documents, tool results and old turns. Most are replaced with filler of the same
length, so that nothing else moves. An old question and its answer are deleted, because a model
imitates filler that stands in for its own words. `instructions` are rules and sentences, which are
deleted as their author would delete them. `tools` are deleted too. With `--good`, the one level is
the `differences` between two requests, which are undone.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxtap import settings
from ctxtap.analysis.presence.find import presence
from ctxtap.analysis.presence.hidden import unseen_reason
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.checks.checks import Checks
from ctxtap.context.model import Context, Passage
from ctxtap.context.units import Unit, units_of
from ctxtap.editing import operations
from ctxtap.editing.selectors import select
from ctxtap.editing.undo_changes import Difference, differences, undoing
from ctxtap.editing.unit_groups import UnitGroup, with_examples_joined, with_exchanges_joined
from ctxtap.errors import InputError, LimitError
from ctxtap.experiments.core import removable
from ctxtap.experiments.core.arms import Removable
from ctxtap.text import clip
from ctxtap.userfiles import UserText
from ctxtap.wire.edits import Edit
from ctxtap.wire.formats.registry import Request

type Level = Literal["blocks", "instructions", "tools", "units", "differences"]
"""`units` stands for several levels that are searched together."""

# A block of fewer instructions than this is a precise enough answer as it is.
_FEWEST_INNER_UNITS = 6


class NothingToSearchError(InputError):
    """A request has no unit that a search may remove."""


@dataclass(frozen=True)
class Scope:
    """The user's say in what is searched. Selectors are ids, kinds, names or quoted text."""

    over: Sequence[str] = ()
    """Levels, or `mine` for those instructions that are the user's own."""
    keep: Sequence[str] = ()
    include: Sequence[str] = ()
    filler: bool = False
    """Fill instructions and old exchanges, which are usually deleted."""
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
    noun: str | None = None
    """What to call its units, if they are only some of those of its level."""
    keeps_one: bool = False
    """Whether removing every unit would leave nothing to answer, and so is never tried."""

    def without(self, request: Request, removed: Sequence[Removable]) -> list[Edit]:
        """Return the edits that remove these units."""
        to_fill = passages_of(unit for unit in removed if unit.id in self.filled)
        to_delete = passages_of(unit for unit in removed if unit.id not in self.filled)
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

    def where(self, is_wanted: Callable[[Unit], bool]) -> "SearchSpace":
        """Return the space of those units whose first passage is wanted."""
        units = [unit for unit in self.units if is_wanted(passages_of([unit])[0])]
        return replace(self, units=units)


type Levels = dict[Level, SearchSpace]


def members_of(units: Iterable[Removable]) -> list[Unit | Difference]:
    """Return the units as results list them, with each group's members in its place."""
    members: list[Unit | Difference] = []
    for unit in units:
        if isinstance(unit, UnitGroup):
            members += unit.members
        else:
            members.append(unit)
    return members


def passages_of(units: Iterable[Removable]) -> list[Unit]:
    """Return the pieces of the request's text that the units stand for."""
    return [member for member in members_of(units) if isinstance(member, Unit)]


def kept_passages(context: Context, scope: Scope) -> list[Passage]:
    """Return what the user wants in every arm: the material, and whatever --keep names."""
    return _selected(context, scope.keep) + _copies_of_material(context, scope.material)


def levels_of(request: Request, scope: Scope, checks: Checks, in_depth: bool = False) -> Levels:
    """Return a space for each level of the request that has something to search.

    With `in_depth`, the instructions also take in the sentences of the question, and those of a
    prompt that was sent as an earlier message.
    """
    context = request.context
    material = _copies_of_material(context, scope.material)
    kept = _selected(context, scope.keep) + material

    def free(units: Iterable[Unit]) -> list[Unit]:
        if in_depth:
            units = removable.split_at_material(units, material)
        # Removing what the model does not see can change nothing.
        return [unit for unit in units if not unit.unseen and not unit.overlaps_any(kept)]

    over = scope.over or ("blocks", "instructions", "tools")
    included = _selected(context, scope.include)
    instructions = []
    if "instructions" in over:
        instructions = free(removable.instructions(context, included, kept, in_depth))
    elif "mine" in over:
        instructions = free(removable.instructions(context, included, kept, in_depth=False))
        instructions = [unit for unit in instructions if unit.owner == "you"]

    spaces = []
    if "blocks" in over:
        data = [
            unit
            for unit in free(removable.data_blocks(context))
            if not unit.overlaps_any(instructions)
        ]
        blocks = with_exchanges_joined(context, data)
        to_fill = [unit for unit in blocks if scope.filler or isinstance(unit, Unit)]
        if in_depth:
            beside = free(removable.beside_kept_text(context, kept))
            blocks += [unit for unit in beside if not unit.overlaps_any(instructions)]
        spaces.append(SearchSpace("blocks", blocks, _ids([] if scope.delete else to_fill)))
    rules = with_examples_joined(instructions)
    spaces.append(SearchSpace("instructions", rules, _ids(rules if scope.filler else [])))
    if "tools" in over:
        spaces.append(SearchSpace("tools", free(removable.optional_tools(request, checks))))

    levels: Levels = {space.level: space for space in spaces if space.units}
    if not levels and set(over) == {"mine"}:
        raise NothingToSearchError(
            "The request has no instruction of yours to search. Run this in the project's folder, "
            "or drop --over mine. `ctxtap show REF --units` says whose each passage is."
        )
    if not levels:
        raise NothingToSearchError(
            "There is nothing to search: the task preamble, the output format and the question "
            "stay unless named with --include. `ctxtap show REF --units` lists the passages."
        )
    return levels


def has_blocks_or_tools(request: Request, checks: Checks) -> bool:
    """Return whether anything larger than an instruction can be removed from the request."""
    return bool(removable.data_blocks(request.context) or removable.optional_tools(request, checks))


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
    return {"differences": within_limit(SearchSpace("differences", changes))}


def joined(spaces: Sequence[SearchSpace]) -> SearchSpace:
    """Return one space with the units of several, each removed in its own way."""
    if len(spaces) == 1:
        return spaces[0]
    units = [unit for space in spaces for unit in space.units]
    filled = frozenset(unit_id for space in spaces for unit_id in space.filled)
    levels = {space.level for space in spaces}
    return SearchSpace(levels.pop() if len(levels) == 1 else "units", units, filled)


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
    """Return the instructions of a large block or exchange, or else the culprit alone."""
    parts: list[Removable] = []
    is_large = False
    for passage in passages_of([culprit]):
        if passage.part not in ("block", "content"):
            return [culprit]
        inner = [
            u for u in units_of(passage.block) if u.part == "instruction" and u.overlaps(passage)
        ]
        is_large = is_large or len(inner) >= _FEWEST_INNER_UNITS
        parts += with_examples_joined(inner)
    return parts if is_large else [culprit]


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


def _names_difference(selector: str, change: Difference) -> bool:
    return selector in (change.id, change.kind, change.name) or selector in change.text


def _ids(units: Sequence[Removable]) -> frozenset[str]:
    return frozenset(unit.id for unit in units)


def within_limit(space: SearchSpace) -> SearchSpace:
    """Return the space, or refuse it if it has more units than a search takes."""
    if len(space.units) > settings.UNITS.value:
        what = f"A search over {len(space.units):,} {space.level}"
        raise LimitError(f"{settings.UNITS.exceeded(what)} Or narrow it with --over and --keep.")
    return space
