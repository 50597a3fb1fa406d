"""What a bisection never tried to remove. A cause may still lie there."""

from collections import defaultdict
from collections.abc import Iterable

from ctxtap.context.model import Context, Passage
from ctxtap.context.units import Unit, block_unit, sentences_of, units_of
from ctxtap.experiments.core.arms import Arm


def never_removed(context: Context, arms: Iterable[Arm]) -> list[Unit]:
    """Return the units that were in every arm that was sampled, and that the model sees.

    A tool or a block of data that no arm touched is listed whole.
    """
    removed: dict[str, set[Passage]] = defaultdict(set)
    for arm in arms:
        for unit in arm.units:
            if arm.samples and isinstance(unit, Passage):
                removed[unit.block.id].add(unit)

    left = []
    for block in context.blocks:
        touched = removed[block.id]
        is_prompt = block.kind in ("system", "user") or any(span.is_rules for span in block.owned)
        if not touched and not is_prompt:
            left.append(block_unit(block))
            continue
        for unit in units_of(block):
            if not unit.overlaps_any(touched):
                left.append(unit)
            elif unit.part == "question":
                left += [part for part in sentences_of(unit) if not part.overlaps_any(touched)]
    return [unit for unit in left if not unit.unseen and unit.text.strip()]
