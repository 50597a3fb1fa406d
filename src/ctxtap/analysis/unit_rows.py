"""`ctxtap show --units`: the units of a capture, with their owners, origins and token counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from ctxtap.analysis.unit_names import tied_places
from ctxtap.context.model import Kind
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.units import Unit, UnitPart, all_units
from ctxtap.context.unseen_reasons import UnseenReason
from ctxtap.errors import InputError
from ctxtap.store.capture import Capture


@dataclass(frozen=True)
class UnitRow:
    """A sentence, a rule or another piece of a block, which an experiment can name by its id."""

    id: str
    block: str
    part: UnitPart
    tokens: int
    text: str
    unseen: UnseenReason | None = None
    """Why the model does not see it, if that is so. No search then spends on it."""
    origin: Origin | None = None
    owner: Owner = "you"
    tied_origins: list[Origin] = field(default_factory=list, hash=False)
    """These three are as in `UnitRef`."""


@dataclass(frozen=True)
class UnitFilter:
    """Which units to list. It is false if it takes them all."""

    owners: Sequence[str] = ()
    kinds: Sequence[str] = ()
    text: str | None = None
    """What a unit's text or its file's name must hold, in any case and with any spacing."""

    def __post_init__(self) -> None:
        _check_among("owner", self.owners, get_args(Owner.__value__))
        _check_among("kind", self.kinds, get_args(Kind.__value__))

    def __bool__(self) -> bool:
        return bool(self.owners or self.kinds or self.text)

    def takes(self, unit: Unit) -> bool:
        if self.owners and unit.owner not in self.owners:
            return False
        if self.kinds and unit.kind not in self.kinds:
            return False
        searched = [unit.text, *map(str, unit.places)]
        return any(_folded(self.text or "") in _folded(text) for text in searched)


def unit_rows(capture: Capture, wanted: UnitFilter) -> list[UnitRow]:
    """Return the wanted units of a capture, in the request's order."""
    request = capture.request
    return [
        UnitRow(
            id=unit.id,
            block=unit.block.id,
            part=unit.listed_part,
            tokens=request.counter.count(unit.text),
            text=unit.text,
            unseen=unit.unseen,
            origin=unit.origin,
            owner=unit.owner,
            tied_origins=tied_places(unit),
        )
        for unit in all_units(request.context)
        if wanted.takes(unit)
    ]


def _check_among(name: str, given: Sequence[str], allowed: Sequence[str]) -> None:
    for value in given:
        if value not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
