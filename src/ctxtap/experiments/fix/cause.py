"""What is known of a failure's cause, read from the result of a search or of a diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.context.model import Context, Passage
from ctxtap.context.units import Unit, UnitPart, block_unit, units_of
from ctxtap.editing.selectors import named
from ctxtap.errors import InputError
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.core.arms import UnitRef
from ctxtap.experiments.diagnose.result import DiagnoseResult
from ctxtap.experiments.fix.result import FixResult
from ctxtap.text import clip

type EarlierResult = BisectResult | DiagnoseResult | FixResult


@dataclass(frozen=True)
class Cause:
    summary: str
    fixes: Sequence[Sequence[Passage]] = ()
    """The smallest removals that were shown to cure the failure, the easiest first."""
    suspects: Sequence[Passage] = ()
    """A guess, where nothing was shown."""
    required: Sequence[Passage] = ()
    """What a good reply needs."""
    is_position: bool = False
    """Whether the material was shown to be missed where it stands."""
    advice: str | None = None


def cause_in(result: EarlierResult, context: Context) -> Cause:
    """Return what a result says of the cause, as passages of the request that it is about."""
    if isinstance(result, DiagnoseResult):
        return _diagnosed_cause(result, context)
    fixes = [_passages(fix, context) for fix in result.fixes]
    suspects = _passages(result.suspects, context)
    if isinstance(result, FixResult):
        return Cause(result.located or "", fixes, suspects)
    return Cause(result.summary, fixes, suspects, _passages(result.required, context))


def _diagnosed_cause(result: DiagnoseResult, context: Context) -> Cause:
    if result.verdict != "contradicted" or result.certainty != "confirmed":
        return Cause(result.summary, is_position=result.verdict == "position", advice=result.fix)
    deleted: list[Passage] = []
    for flag, value in batched(result.edit, 2):
        if flag == "--drop":
            deleted += named(context, value)
        else:
            words = value.removesuffix("=").replace("\\=", "=")
            deleted += [passage for place in occurrences(context, words) for passage in place]
    return Cause(result.summary, [deleted] if deleted else [])


def _passages(units: Sequence[UnitRef], context: Context) -> list[Passage]:
    return [_passage(unit, context) for unit in units]


def _passage(unit: UnitRef, context: Context) -> Passage:
    """Return the passage that a result names. Its text decides, as an id may have shifted."""
    block_id = unit.id.partition(".")[0]
    own_block_first = sorted(context.blocks, key=lambda block: block.id != block_id)
    for block in own_block_first:
        if unit.text not in block.text:
            continue
        wholes = [block_unit(block)] if unit.is_block else units_of(block)
        same = [whole for whole in wholes if whole.text.strip() == unit.text]
        if same:
            return min(same, key=lambda whole: whole.id != unit.id)
        start = block.text.index(unit.text)
        holder = next(one for one in units_of(block) if one.start <= start < one.end)
        part: UnitPart = "sentence" if holder.part == "question" else "instruction"
        return Unit(block, start, start + len(unit.text), unit.id, part)
    raise InputError(
        f"The run blames “{clip(unit.text)}”, which is not in this request. If it is about "
        "another capture or used --good, leave out --from."
    )
