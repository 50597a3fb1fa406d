"""The sentences inside one unit, for when it cannot be removed whole."""

from ctxtap.analysis.sentences import sentences_of_block
from ctxtap.context.segments import marker_length
from ctxtap.context.units import Unit, sentences_of


def parts_of(unit: Unit) -> list[Unit]:
    """Return a unit's sentences, with ids such as "b0.3.2", or none if it is only one.

    A list item's number or bullet is in none of them.
    """
    if unit.part == "question":
        return sentences_of(unit)
    first = unit.start + marker_length(unit.text)
    spans = [
        (max(sentence.start, first), min(sentence.end, unit.end))
        for sentence in sentences_of_block(unit.block)
        if first < sentence.end and sentence.start < unit.end
    ]
    if len(spans) < 2:
        return []
    return [
        Unit(unit.block, start, end, f"{unit.id}.{number}", unit.part)
        for number, (start, end) in enumerate(spans, start=1)
    ]
