"""Edits of every kind that a command makes, for the property tests."""

from contextlib import suppress

from ctxtap.context.units import all_units, block_unit
from ctxtap.editing import operations
from ctxtap.editing.user_edits import UserEdits, edits_for
from ctxtap.errors import EditError
from ctxtap.experiments.diagnose import variants
from ctxtap.experiments.diagnose.fifths import fifths


def ends(items, first, last):
    """Return the first few items and the last few, with none twice."""
    return items[:first] + items[first:][-last:]


def every_edit(request):
    """Yield lists of edits of every kind that a command makes."""
    units = [unit for unit in all_units(request.context) if operations.editable(unit)]
    yield from removals(request, units)
    yield from users_edits(request, units)
    yield from diagnose_variants(request, units)


def removals(request, units):
    targets = [[block_unit(block)] for block in request.context.blocks]
    targets += [[unit] for unit in ends(units, 8, 4)]
    targets.append(units)
    for passages in targets:
        yield operations.deleted(passages)
        yield operations.filled(request, passages)


def users_edits(request, units):
    blocks = request.context.blocks
    places = ("start", "end", f"after:{blocks[-1].id}")
    for unit in [*map(block_unit, ends(blocks, 4, 4)), *units[:2]]:
        wishes = [UserEdits(move=[(unit.id, place)]) for place in places]
        wishes += [UserEdits(replace=[(unit.id, text)]) for text in ("", 'a "new" text')]
        wishes.append(UserEdits(insert=[(f"before:{unit.id}", "More.")]))
        for wish in wishes:
            with suppress(EditError):
                yield edits_for(request, wish)[0]


def diagnose_variants(request, units):
    for unit in ends(units, 3, 3):
        for variant in (variants.fresh(request, [unit]), variants.moved(request, [unit])):
            if variant:
                yield variant.edits
        yield variants.control(request, [unit], [unit])
        yield variants.isolated(request, [unit], [], []).edits
        for fifth in fifths(request, [unit], [unit], []):
            yield operations.deleted(fifth)
