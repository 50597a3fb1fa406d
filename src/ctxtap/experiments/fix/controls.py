"""Edits of like size to unrelated text. If those cure the failure too, an edit proves nothing.

A control has the shape of its candidate: it deletes where that deletes, adds where that adds, and
replaces where that replaces. The words that it puts in are filler.
"""

from collections.abc import Sequence

from ctxtap.analysis.text_search import terms_of
from ctxtap.context.filler import filler_for
from ctxtap.context.model import Passage
from ctxtap.context.units import all_units
from ctxtap.editing import operations
from ctxtap.experiments.core import removable
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.fix.candidates import Candidate, Change, edits_of, wording_of

# They take turns, so that one which happens to matter does not decide.
MOST_CONTROLS = 3


def controls_for(run: Run, candidate: Candidate, spared: Sequence[Passage]) -> list[Arm]:
    """Return one to three controls. The `spared` passages bear on the failure, and are left."""
    taken = [*spared, *(change.passage for change in candidate.changes)]
    subject = set(terms_of(" ".join(passage.text for passage in taken)))
    pools = [_unrelated(run, change, subject) for change in candidate.changes]
    arms = []
    for _ in range(MOST_CONTROLS):
        changes = []
        for change, pool in zip(candidate.changes, pools, strict=True):
            other = next((one for one in pool if not one.overlaps_any(taken)), None)
            if other:
                taken.append(other)
                changes.append(_mirrored(run, change, other))
        edits = edits_of(changes)
        if changes and candidate.at_end:
            edits.append(operations.at_end(run.request, changes[0].old))
        if changes and run.can_send(edits):
            arms.append(Arm("control", edits))
    if arms:
        return arms
    # There is no unrelated text, so the most that can be done is to add some.
    changed = " ".join(change.new or change.old for change in candidate.changes)
    filler = filler_for(changed, run.request.counter)
    return [Arm("control", [operations.at_end(run.request, filler)])]


def _unrelated(run: Run, change: Change, subject: set[str]) -> list[Passage]:
    """Return the passages that could stand in for a changed one, the best first."""
    context = run.request.context
    units = [unit for unit in all_units(context) if unit.part == "instruction"]
    is_block = operations.is_block(change.passage)
    if is_block:
        units += removable.data_blocks(context)
    own = change.passage.block

    def rank(unit: Passage) -> tuple[bool, bool, bool, int]:
        is_alike = unit.block.kind == own.kind and operations.is_block(unit) == is_block
        shares_words = not subject.isdisjoint(terms_of(unit.text))
        size_gap = abs(len(unit.text.strip()) - len(change.old))
        return not is_alike, shares_words, unit.block.id != own.id, size_gap

    return sorted(
        (
            unit
            for unit in units
            if not unit.unseen
            and not unit.block.call_id
            and wording_of(unit)
            and not run.options.checks.shows_answer(unit.text)
        ),
        key=rank,
    )


def _mirrored(run: Run, change: Change, other: Passage) -> Change:
    if not change.new:
        return Change(other, "")
    wording = wording_of(other)
    assert wording is not None
    counter = run.request.counter
    if change.old in change.new:
        added = change.new.replace(change.old, "", 1)
        return Change(wording, f"{wording.text} {filler_for(added, counter)}")
    return Change(wording, filler_for(change.new, counter))
