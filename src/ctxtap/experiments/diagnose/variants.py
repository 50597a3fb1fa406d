"""The variants of a request that test the five questions.

A function here returns None when its variant would be the same request over again. A variant
that may cure the failure comes with the flags of `replay` that make the same edit.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxtap.context.filler import filler_for
from ctxtap.context.model import Block, Passage
from ctxtap.context.segments import marker_length
from ctxtap.context.units import Unit, all_units, block_unit, units_of
from ctxtap.editing import operations
from ctxtap.editing.user_edits import UserEdits, edits_for
from ctxtap.errors import InputError
from ctxtap.wire.edits import Drop, Edit
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.repairs.tools import pinned_tools

type Occurrence = Sequence[Passage]
"""One place where a text stands. It has several passages where the text crosses blocks."""

# The control moves whole sentences, so it can only come near the material's length.
_LEAST_CONTROL_SHARE = 0.6
# A system prompt of at most so many tokens is a sentence or two.
_SHORT_PROMPT = 60


class Variant(NamedTuple):
    edits: list[Edit]
    flags: UserEdits


def deletion(passages: Sequence[Passage]) -> UserEdits:
    """Return the flags that delete some passages: a unit by its id, and other text by its words."""
    return UserEdits(
        drop=[passage.id for passage in passages if isinstance(passage, Unit)],
        replace=list(
            dict.fromkeys((one.text.strip(), "") for one in passages if not isinstance(one, Unit))
        ),
    )


def as_flags(edits: UserEdits) -> list[str]:
    """Return edits as the words of a command line."""
    words = [word for selector in edits.drop for word in ("--drop", selector)]
    words += [word for selector, _ in edits.move for word in ("--move", selector)]
    for flag, pairs in (("--replace", edits.replace), ("--insert", edits.insert)):
        for where, text in pairs:
            literal = f"@{text}" if text.startswith("@") else text  # A lone @ would name a file.
            words += [flag, "=".join([where.replace("=", "\\="), literal])]
    return words


def cut(passages: Sequence[Passage]) -> Variant:
    return Variant(operations.deleted(passages), deletion(passages))


def text_of(occurrence: Occurrence) -> str:
    return "\n".join(passage.text for passage in occurrence)


def fresh(request: Request, material: Occurrence) -> Variant | None:
    """Return edits that leave the system prompt, the tools, the material and the last turn."""
    old_blocks = operations.old_blocks(request.context)
    if all(block.unseen for block in old_blocks):
        return None
    edits: list[Edit] = [Drop(block) for block in old_blocks]
    old_ids = {block.id for block in old_blocks}
    flags = UserEdits(drop=[block.id for block in old_blocks])
    if any(passage.block.id in old_ids for passage in material):
        edits.append(operations.at_end(request, text_of(material)))
        flags = replace(flags, insert=[("end", text_of(material))])
    return Variant(edits, flags)


def moved(request: Request, material: Occurrence) -> Variant | None:
    """Return edits that move a text to the end, unless it is there already or cannot move."""
    if is_at_end(request, material):
        return None
    passages = _with_markers(material)
    if len(passages) == 1 and isinstance(passages[0], Unit):
        flags = UserEdits(move=[(passages[0].id, "end")])
    else:
        flags = replace(deletion(passages), insert=[("end", operations.as_lines(passages))])
    try:
        return Variant(edits_for(request, flags).edits, flags)
    except InputError:  # Such as a parameter's name, which cannot be taken out.
        return None


def is_at_end(request: Request, material: Occurrence) -> bool:
    """Return whether no word stands between a text and the end."""
    last = material[-1]
    blocks = request.context.blocks
    question = operations.question_at_end(request)
    if question:
        end_block = question.block
        end = question.start
    else:
        end_block = blocks[-1]
        end = len(end_block.text)

    between = [
        "" if block.unseen else block.text
        for block in blocks[last.block.index : end_block.index + 1]
    ]
    between[-1] = between[-1][:end]
    _, content_end = last.block.content  # A document's closing tag is no text to move past.
    between[0] = between[0][last.end : content_end]
    return not any(re.search(r"\w", text) for text in between)


def _with_markers(passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages, each widened to its number or bullet if it is a whole rule."""
    return [_with_marker(passage) for passage in passages]


def _with_marker(passage: Passage) -> Passage:
    units = [unit for unit in units_of(passage.block) if unit.overlaps(passage)]
    if len(units) != 1:
        return passage
    (unit,) = units
    rule = unit.text[marker_length(unit.text) :].strip()
    # One character more allows for a full stop that the user did not quote.
    return unit if len(rule) <= len(passage.text) + 1 else passage


def control(request: Request, material: Occurrence, spared: Sequence[Passage]) -> list[Edit]:
    """Return edits that move unrelated text to the end, about as much as the material.

    If that cures the failure too, then moving the material proves nothing. Where there is no such
    text, filler is added at the end instead. The `spared` passages are never moved.
    """
    count = request.counter.count
    wanted_tokens = count(text_of(material))
    # A much longer sentence would be a larger change than the move that it controls for.
    most_tokens = 2 * wanted_tokens + 10
    candidates = [
        unit
        for unit in all_units(request.context)
        if unit.part == "instruction"
        and unit.block.kind not in ("tools", "tool_call")
        and not unit.unseen
        and not unit.overlaps_any(spared)
        and count(unit.text) <= most_tokens
    ]
    # The text just after the material comes first, because it travels about as far.
    start = (material[0].block.index, material[0].start)
    after = [unit for unit in candidates if (unit.block.index, unit.start) >= start]
    before = [unit for unit in candidates if (unit.block.index, unit.start) < start]

    chosen: list[Unit] = []
    tokens = 0
    for unit in after + before:
        if tokens >= _LEAST_CONTROL_SHARE * wanted_tokens:
            break
        chosen.append(unit)
        tokens += count(unit.text)
    if not chosen or is_at_end(request, chosen):
        return [operations.at_end(request, filler_for(text_of(material), request.counter))]
    return operations.moved_to_end(request, chosen)


def isolated(
    request: Request,
    material: Occurrence,
    instruction: Occurrence,
    tools: Collection[str],
    bare: bool = False,
) -> Variant:
    """Return edits that leave the instruction, the material, the question and the named tools.

    The preamble and the output format count as the instruction, unless `bare`. Material in a
    turn that is dropped is carried over into the user's turn.
    """
    context = request.context
    kept = [*material, *instruction]
    kept_tools = {passage.block.name for passage in kept if passage.block.kind == "tools"}
    kept_tools |= {*tools, *pinned_tools(request)}
    user_messages = {block.message for block in context.of_kind("user")}
    removable_parts = ("instruction", "preamble", "format") if bare else ("instruction",)
    # With no instruction named, a short system prompt is taken to be it.
    system_tokens = sum(block.tokens for block in context.of_kind("system"))
    keeps_system = not instruction and not bare and system_tokens <= _SHORT_PROMPT

    removed: list[Passage] = []
    carried: list[Passage] = []
    for block in context.blocks:
        kept_here = [passage for passage in kept if passage.block.id == block.id]
        in_user_turn = block.message in user_messages
        if block.kind == "tools":
            if block.name not in kept_tools:
                removed.append(block_unit(block))
        elif block.kind == "system" and (keeps_system or block.unseen) and not kept_here:
            continue
        elif block.kind in ("system", "user") or (kept_here and in_user_turn and block.anchors):
            removed += _units_apart_from(block, kept_here, removable_parts)
        elif block.kind == "media" and in_user_turn:
            continue  # The question is probably about it.
        elif block.message is not None:
            removed.append(block_unit(block))
            carried += kept_here

    edits = operations.deleted(removed)
    flags = deletion(removed)
    if carried:
        insertion = _before_question(request, text_of(carried))
        edits += edits_for(request, UserEdits(insert=[insertion])).edits
        flags = replace(flags, insert=[insertion])
    return Variant(edits, flags)


def _units_apart_from(block: Block, kept: Sequence[Passage], parts: Sequence[str]) -> list[Unit]:
    """Return the block's units that play one of these parts and hold none of the kept text."""
    return [u for u in units_of(block) if u.part in parts and not u.overlaps_any(kept)]


def _before_question(request: Request, text: str) -> tuple[str, str]:
    """Return the place and the text that put a text at the start of the user's turn, if any."""
    user_blocks = [block for block in request.context.of_kind("user") if block.text.strip()]
    if not user_blocks:
        return "end", text
    return f"before:{user_blocks[0].id}", f"{text}\n"
