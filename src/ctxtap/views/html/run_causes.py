"""The text that a run blames, and how sure the run is."""

from typing import NamedTuple

from ctxtap.experiments.ablate import AblateResult
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.core.arms import UnitRef
from ctxtap.experiments.core.results import RunResult
from ctxtap.experiments.diagnose.result import (
    CHOSEN_TEXT_DELETED,
    PLAIN_RIVALS_DELETED,
    DiagnoseResult,
)
from ctxtap.experiments.fix.result import FixResult
from ctxtap.experiments.replay import ReplayResult
from ctxtap.results import Result

_CONFIRMED = (
    "Confirmed on fresh replays. Luck alone gives such an answer in 1 run in 20 at most. It holds "
    "for this input on this model."
)
_CONFIRMED_AT_ONCE = (
    "Confirmed by one or two replays of each variant. That is proof only if the model always "
    "gives the same reply, which this run was told to assume."
)
_UNCONFIRMED = "Nothing is confirmed. Take any text that is named here as a lead."
_BY_CERTAINTY = {
    "observed": "Seen in the request itself. No replay has shown that this is why it fails.",
    "suspected": "Only suspected. No replay has confirmed it.",
}


class Blame(NamedTuple):
    causes: list[UnitRef]
    """Text whose removal was shown to help."""
    suspects: list[UnitRef]


def blame_in(result: Result | None) -> Blame:
    """Return the text of its request that a run points at."""
    match result:
        case BisectResult():
            confirmed = result.causes or result.fixes[:1]
            return Blame(_distinct(confirmed), result.suspects)
        case FixResult():
            return Blame(_distinct(result.fixes), result.suspects)
        case AblateResult():
            return Blame(result.helps, [])
        case DiagnoseResult():
            return Blame(_conflicting_text(result), result.suspects)
    return Blame([], [])


def how_sure(result: Result | None) -> str:
    """Return a sentence or two on how far to trust a run, or "" where its summary has said it."""
    if not isinstance(result, RunResult):
        return ""
    if _is_confirmed(result):
        basis = _CONFIRMED_AT_ONCE if result.deterministic else _CONFIRMED
        return f"{_rates_of_removal(result)}{basis}"
    if result.stopped:
        return f"It was stopped before its answer. {_UNCONFIRMED}"
    if isinstance(result, DiagnoseResult) and result.certainty in _BY_CERTAINTY:
        return _BY_CERTAINTY[result.certainty]
    if isinstance(result, ReplayResult):
        return "The interval is the range of failure rates that these replays leave possible."
    if isinstance(result, BisectResult | DiagnoseResult):
        return _UNCONFIRMED
    if isinstance(result, FixResult):
        return "No edit is confirmed, so there is no patch."
    return ""


def _is_confirmed(result: RunResult) -> bool:
    match result:
        case BisectResult():
            return result.outcome == "confirmed"
        case FixResult():
            return result.outcome in ("fixed", "improved")
        case DiagnoseResult():
            return result.certainty == "confirmed"
    return False


def _rates_of_removal(result: RunResult) -> str:
    """Return the two counts behind a search's first fix. Other summaries give their own."""
    if not isinstance(result, BisectResult) or not result.fixes or not result.arms:
        return ""
    baseline = result.arms[0]
    removed = {unit.id for unit in result.fixes[0]}
    cures = [arm for arm in result.arms if {unit.id for unit in arm.units} == removed]
    if baseline.label != "baseline" or not cures:
        return ""
    names = " and ".join(unit.label for unit in result.fixes[0])
    return (
        f"It failed {baseline.fail} of {baseline.fail + baseline.pass_} times as it was sent, and "
        f"{cures[0].fail} of {cures[0].fail + cures[0].pass_} without {names}. "
    )


def _conflicting_text(result: DiagnoseResult) -> list[UnitRef]:
    """Return what a confirmed contradiction deleted. Its last deletion is the one that held."""
    if result.certainty != "confirmed" or result.verdict != "contradicted":
        return []
    labels = (PLAIN_RIVALS_DELETED, CHOSEN_TEXT_DELETED)
    deletions = [arm for arm in result.arms if arm.label in labels]
    return deletions[-1].units if deletions else []


def _distinct(sets: list[list[UnitRef]]) -> list[UnitRef]:
    return list(dict.fromkeys(unit for units in sets for unit in units))
