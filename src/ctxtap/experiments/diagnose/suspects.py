"""The texts that may conflict with the material, as things to delete, and controls for that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ctxtap.analysis.conflicts.find import quoted
from ctxtap.analysis.five_questions import OfflineAnswers
from ctxtap.analysis.sentences import sentences_in
from ctxtap.checks.checks import Checks
from ctxtap.context.model import Context, Passage
from ctxtap.context.units import Unit, asks, block_unit, sentences_of, units_of
from ctxtap.editing import operations

# In characters. A unit up to this long is deleted whole, as its author would delete it.
_SHORT_UNIT = 300
# A control is made of whole units, so it can only come near the length that it stands in for.
_LEAST_CONTROL_SHARE = 0.6


@dataclass(frozen=True)
class Suspect:
    """One text that may conflict with the material."""

    passages: tuple[Passage, ...]
    """What to delete: each copy of it."""
    found_as: Literal["observed", "suspected", "related"]


def suspects_of(context: Context, answers: OfflineAnswers, checks: Checks) -> list[Suspect]:
    """Return the rivals, and then the related sentences that a test may delete."""
    suspects = [
        Suspect((_to_delete(rival.passage, answers.copies),), rival.strength)
        for rival in answers.rivals
    ]
    sentences = sentences_in(context)
    for related in answers.related:
        copies = [sentence.passage for sentence in sentences if sentence.text == related.text]
        # In a tool's definition or a structured result, a sentence may begin with its field's name.
        texts = [text for copy in copies for text in operations.editable(copy)[-1:]]
        passages = [_to_delete(text, answers.copies) for text in texts if _may_go(text, checks)]
        taken = passages_of(suspects)
        passages = [one for one in passages if not one.overlaps_any([*taken, *answers.copies])]
        if passages:
            suspects.append(Suspect(tuple(dict.fromkeys(passages)), "related"))
    return list(dict.fromkeys(suspects))


def passages_of(suspects: Sequence[Suspect]) -> list[Passage]:
    return list(dict.fromkeys(passage for suspect in suspects for passage in suspect.passages))


def _may_go(sentence: Passage, checks: Checks) -> bool:
    """Return whether the request still sets the same task without a sentence."""
    if sentence.block.kind == "tool_call":
        return False
    parts = {unit.part: unit for unit in units_of(sentence.block) if unit.overlaps(sentence)}
    if "question" in parts:
        # The sentence may be the task itself, and with no task a reply passes any --reject.
        has_others = bool(sentences_of(parts["question"]))
        return has_others and not asks(sentence.text) and checks.expects_content
    return not parts.keys() <= {"preamble", "structure"}


def _to_delete(passage: Passage, material: Sequence[Passage]) -> Passage:
    """Return the short unit or the document that holds a passage, or else the passage itself."""
    block = passage.block
    is_field = quoted(passage) != passage.text
    holders = [unit for unit in _smallest_units(passage) if unit.overlaps(passage)]
    if is_field or len(holders) != 1 or holders[0].overlaps_any(material):
        return passage
    (unit,) = holders
    if len(unit.text) > max(_SHORT_UNIT, 2 * len(passage.text)):
        return passage
    start, end = block.content
    if block.kind == "retrieved" and unit.text.strip() == block.text[start:end].strip():
        return block_unit(block)  # Empty tags would be left behind.
    return unit


def _smallest_units(passage: Passage) -> list[Unit]:
    units = []
    for unit in units_of(passage.block):
        sentences = sentences_of(unit) if unit.part == "question" else []
        units += sentences or [unit]
    return units


def controls_for(
    context: Context, deleted: Sequence[Passage], spared: Sequence[Passage], count: int
) -> list[list[Passage]]:
    """Return up to `count` other texts to delete, each about as long as `deleted`.

    The nearest come first, because deleting them shifts the rest of the request in the same way.
    """
    wanted = sum(len(passage.text) for passage in deleted)
    first = deleted[0]
    candidates = [
        unit
        for block in context.seen_blocks
        if block.kind == first.block.kind or block.kind in ("system", "retrieved", "user")
        for unit in units_of(block)
        if unit.part == "instruction"
        and not unit.overlaps_any([*spared, *deleted])
        and len(unit.text) <= max(2 * wanted, _SHORT_UNIT)
    ]

    def distance(unit: Unit) -> tuple[int, int]:
        return abs(unit.block.index - first.block.index), abs(unit.start - first.start)

    controls: list[list[Passage]] = []
    chosen: list[Passage] = []
    for unit in sorted(candidates, key=distance):
        chosen.append(unit)
        if sum(len(passage.text) for passage in chosen) >= _LEAST_CONTROL_SHARE * wanted:
            controls.append(chosen)
            chosen = []
        if len(controls) == count:
            break
    if chosen and not controls:
        return [chosen]
    return controls
