"""Units that only make sense together: a question and its answer, an example and its label.

Removing one without the other leaves a request that nobody would write. An answer then follows
the wrong question, and whatever the model makes of that says nothing of the removed text.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ctxtap.context.model import Block, Context, Kind
from ctxtap.context.segments import marker_length, segments
from ctxtap.context.units import Unit
from ctxtap.editing.operations import old_blocks

# One or two words and a colon, such as "Review:" or "**Expected output:**".
_LABEL = re.compile(r"[\s*_]*(\w+(?: \w+)?)[*_]*[:：]")
_NUMBER = re.compile(r" ?\d+")
_QUESTION_LABELS = ("q", "question", "input", "user", "human")
_ANSWER_LABELS = ("a", "answer", "output", "assistant", "label", "response")


@dataclass(frozen=True)
class UnitGroup:
    """Units that are removed together. Results list them by their own ids."""

    members: tuple[Unit, ...]

    @property
    def id(self) -> str:
        return "+".join(member.id for member in self.members)

    @property
    def text(self) -> str:
        return "\n".join(member.text for member in self.members)

    @property
    def kind(self) -> Kind:
        return self.members[0].kind


def exchanges(blocks: Sequence[Block]) -> list[list[Block]]:
    """Group blocks into exchanges: a question with its answer, or tool calls with their results."""
    found: list[list[Block]] = []
    for _, group in groupby(blocks, lambda block: block.message):
        message = list(group)
        if not found or _starts_exchange(message, previous=found[-1][-1]):
            found.append([])
        found[-1] += message
    return found


def with_exchanges_joined(context: Context, units: Sequence[Unit]) -> list[Unit | UnitGroup]:
    """Return the units, with each earlier question and its answer made into one.

    Where tool calls came between the two, or only one is among the units, they stay apart.
    """
    whole_blocks = {unit.id: unit for unit in units if unit.part == "block"}
    groups = []
    for exchange in exchanges(old_blocks(context)):
        if any(block.kind in ("tool_call", "tool_result") for block in exchange):
            continue
        spoken = [b for b in exchange if b.kind == "history" and b.id in whole_blocks]
        if {block.by_model for block in spoken} == {True, False}:
            groups.append([whole_blocks[block.id] for block in spoken])
    return _with_groups(units, groups)


def with_examples_joined(units: Sequence[Unit]) -> list[Unit | UnitGroup]:
    """Return the units, with the lines of each few-shot example in a prompt made into one.

    So are the pieces of a sentence that is part template and part value.
    """
    groups = []
    for _, same_block in groupby(units, lambda unit: unit.block.id):
        of_one_block = list(same_block)
        examples = _examples(of_one_block)
        in_examples = {unit.id for example in examples for unit in example}
        groups += examples
        groups += _split_sentences([unit for unit in of_one_block if unit.id not in in_examples])
    return _with_groups(units, groups)


def _starts_exchange(message: list[Block], previous: Block) -> bool:
    """Return whether a message opens a new exchange, given the block before it."""
    is_question = message[0].role == "user" and message[0].kind != "tool_result"
    if previous.kind == "tool_result":
        return is_question or any(block.kind == "tool_call" for block in message)
    return is_question and previous.role != "user"


def _split_sentences(units: list[Unit]) -> list[list[Unit]]:
    """Return the units of each sentence of one block that a change of owner has cut up."""
    if not units or not units[0].block.owned:
        return []
    block = units[0].block
    starts = {segment.start for segment in segments(block.text)}
    sentences = [[units[0]]]
    for previous, unit in pairwise(units):
        is_template = "client" not in (previous.owner, unit.owner) and not unit.is_rules
        goes_on = previous.end == unit.start and "\n" not in _space_after(previous)
        is_rule = previous.part == unit.part == "instruction"
        if not (is_template and goes_on and is_rule) or unit.start in starts:
            sentences.append([])
        sentences[-1].append(unit)
    return [pieces for pieces in sentences if len(pieces) > 1]


def _examples(units: list[Unit]) -> list[list[Unit]]:
    """Return the units of each example in one block.

    An example is a paragraph's run of labelled lines, from a label such as "Input:" up to the next
    line with that label. Unless its labels are well known, they must come again in another example.
    """
    runs: list[tuple[list[str], list[Unit]]] = []
    for paragraph in _paragraphs(units):
        labels: list[str] = []
        members: list[Unit] = []
        for line in _lines(paragraph):
            label = label_of(line[0])
            if label and (not labels or label == labels[0]):
                labels = []
                members = []
                runs.append((labels, members))
            if label:
                labels.append(label)
                members += line
            elif len(labels) == 1:  # The input goes on, and its label is yet to come.
                members += line
    times_seen = Counter(tuple(labels) for labels, _ in runs)
    examples = []
    for labels, members in runs:
        is_well_known = labels[0] in _QUESTION_LABELS and labels[-1] in _ANSWER_LABELS
        if len(labels) > 1 and (is_well_known or times_seen[tuple(labels)] > 1):
            examples.append(members)
    return examples


def _paragraphs(units: list[Unit]) -> list[list[Unit]]:
    """Split units where other text or a blank line parts them, unless an answer follows."""
    paragraphs = [[units[0]]]
    for previous, unit in pairwise(units):
        has_blank_line = _space_after(previous).count("\n") > 1
        if previous.end != unit.start or (has_blank_line and label_of(unit) not in _ANSWER_LABELS):
            paragraphs.append([])
        paragraphs[-1].append(unit)
    return paragraphs


def _lines(units: list[Unit]) -> list[list[Unit]]:
    """Split units at line breaks, and before an answer on the same line as its question."""
    lines = [[units[0]]]
    for previous, unit in pairwise(units):
        if "\n" in _space_after(previous) or label_of(unit):
            lines.append([])
        lines[-1].append(unit)
    return lines


def _space_after(unit: Unit) -> str:
    return unit.text[len(unit.text.rstrip()) :]


def label_of(unit: Unit) -> str | None:
    """Return the label that a unit starts with, in lower case and without any number."""
    match = _LABEL.match(unit.text, marker_length(unit.text))
    return _NUMBER.sub("", match[1]).lower() if match else None


def _with_groups(units: Sequence[Unit], groups: Sequence[list[Unit]]) -> list[Unit | UnitGroup]:
    """Return the units in order, with each group in the place of its members."""
    by_first_id = {members[0].id: UnitGroup(tuple(members)) for members in groups}
    later_ids = {unit.id for members in groups for unit in members[1:]}
    return [by_first_id.get(unit.id, unit) for unit in units if unit.id not in later_ids]
