"""How a unit is named for people: by its file and line where those are known, and by its id."""

from collections.abc import Sequence

from ctxtap.context.model import Passage
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.units import Unit, units_of

# More would not fit in a line.
_MOST_PLACES = 3


def unit_name(unit_id: str, places: Sequence[Origin]) -> str:
    """Return a name such as "AGENTS.md:39 (b9.30)", or only the id if it has no known place."""
    if not places:
        return unit_id
    return f"{places_in_words(places)} ({unit_id})"


def owned_unit_name(
    unit_id: str, owner: Owner | None, origin: Origin | None, tied_origins: Sequence[Origin]
) -> str:
    """Return a unit's name. The client's own text is called that, in place of a file and line."""
    if owner == "client":
        return f"{unit_id} (the client's)"
    return unit_name(unit_id, [origin] if origin else tied_origins)


def places_in_words(places: Sequence[Origin]) -> str:
    """Return one place, or the first few of several that are as good."""
    named = " or ".join(map(str, places[:_MOST_PLACES]))
    if len(places) > _MOST_PLACES:
        named += f" or {len(places) - _MOST_PLACES} more"
    return named


def tied_places(passage: Passage) -> list[Origin]:
    """Return a passage's places if there are several, so that it has no one origin."""
    places = passage.places
    return list(places) if len(places) > 1 else []


def id_at(passage: Passage) -> str:
    """Return the id of the first unit of a passage. Structure counts only if there is no other."""
    if isinstance(passage, Unit):
        return passage.id
    units = [unit for unit in units_of(passage.block) if unit.overlaps(passage)]
    texts = [unit for unit in units if unit.part != "structure"]
    return next((unit.id for unit in texts or units), passage.block.id)
