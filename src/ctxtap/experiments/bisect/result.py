"""The result of `bisect`, and how each way of ending is named and told."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ctxtap.experiments.bisect.controls import Control
from ctxtap.experiments.bisect.strategies import Reproduction
from ctxtap.experiments.core.arms import Arm, ArmResult, UnitRef, pooled
from ctxtap.experiments.core.results import RunResult, StageQuote
from ctxtap.experiments.core.search_space import Level, Levels
from ctxtap.stats.cause_search.subsets import SearchResult, SearchStatus
from ctxtap.stats.rates import interval
from ctxtap.text import plural

type BisectOutcome = Literal["confirmed", "not-reproduced", "no-cause", "inconclusive", "drifted"]

# Up to this share of undecided replies, the other arms cover the same units, and a note is enough.
_NEGLIGIBLE_UNDECIDED = 0.2


@dataclass(frozen=True)
class EstimatedEffect:
    """How much one unit seems to add to a failure that is spread over several. It is not tested."""

    units: list[UnitRef]
    """The unit, or the blocks that it is made of."""
    drop: float
    """The estimated fall of the failure rate if it alone were removed."""


@dataclass(frozen=True)
class BisectResult(RunResult):
    """The smallest cause of a failure. Only a `confirmed` outcome has causes and fixes."""

    outcome: BisectOutcome
    summary: str
    causes: list[list[UnitRef]]
    """Each is a smallest set of units that makes the request fail."""
    fixes: list[list[UnitRef]]
    """Each is a smallest set of units whose removal cures the full request, easiest first."""
    required: list[UnitRef]
    """Units without which the wanted behaviour is lost."""
    suppressors: list[UnitRef]
    """Units without which the request fails more."""
    kept: list[UnitRef]
    """The preamble, the output format and the question: text that no arm removed."""
    length_effect: bool
    """It fails less the more is removed, whatever that is."""
    suspects: list[UnitRef]
    """The best guess of a search that did not finish."""
    calls_needed: int | None
    """When the search was stopped, roughly how many more calls it would take."""
    level: Level | None
    arms: list[ArmResult]
    controls: list[Control]
    minimal_request: str | None
    """The path of the smallest failing request, in the run's folder."""
    not_searched: list[UnitRef] = field(default_factory=list)
    """Whatever no arm removed. A cause may still lie there."""
    occasion: list[UnitRef] = field(default_factory=list)
    """Tool results, or sentences of the user's message, that it needs besides its cause."""
    estimated_effects: list[EstimatedEffect] = field(default_factory=list)
    """When several units each add a little, what each seems to add, the largest first."""
    stages: list[StageQuote] = field(default_factory=list)
    """The quote of each stage that ran."""


class Conclusion(NamedTuple):
    outcome: BisectOutcome
    summary: str


CACHED = Conclusion(
    "inconclusive", "A cache answered the repeats, so they are not samples and confirm nothing."
)
_UNFINISHED = Conclusion("inconclusive", "The search did not finish.")
_LUCKY_SUBSET = Conclusion(
    "inconclusive",
    "It passed without the suspects, but removing other text as well brings the failure back. "
    "Among so many tries, such a pass may be luck.",
)
_UNCONFIRMED: dict[SearchStatus, Conclusion] = {
    "open": _UNFINISHED,
    # One level held nothing, and the run was stopped before the next.
    "nothing": _UNFINISHED,
    "unproven": Conclusion(
        "inconclusive",
        "Some removals may lower the failure rate a little, but none could be confirmed.",
    ),
    "nondeterministic": Conclusion(
        "inconclusive",
        "The same request gave different results, so one sample cannot decide. "
        "Drop --deterministic.",
    ),
    "any-edit-cures": Conclusion(
        "inconclusive",
        "Removing unrelated text cures it too: the reply is a near tie that almost any edit tips.",
    ),
    "length": Conclusion(
        "no-cause",
        "It fails less the more is removed, whatever that is: an effect of length, not of any "
        "passage.",
    ),
    "diffuse": Conclusion(
        "inconclusive",
        "It passes only when many passages are removed, and no small set of them explains it. The "
        "fault may be where the ignored text sits, or how much surrounds it. `ctxtap diagnose` "
        "with the same checks tests both.",
    ),
    "drifted": Conclusion(
        "drifted",
        "The unchanged request failed at another rate by the end, so the upstream moved during "
        "the run. Pin the model's version, and start a new run.",
    ),
}


def why_not_searched(reproduction: Reproduction, arm: Arm) -> Conclusion:
    """Return the conclusion for a request that did not fail often or steadily enough."""
    count = arm.count
    undecided = arm.tally("undecided")
    if undecided and not count.fails:
        summary = f"No replay was seen to fail, but {undecided} were cut off and are undecided."
        return Conclusion("inconclusive", summary)
    if reproduction == "passes":
        _, highest_rate = interval(count)
        summary = (
            f"It passed all {count.samples} replays (a failure rate under {highest_rate:.0%})."
        )
        return Conclusion("not-reproduced", summary)
    if reproduction == "too-rare":
        summary = f"It failed {count}, too rarely to search. Find an input that fails more often."
        return Conclusion("inconclusive", summary)
    if reproduction == "nondeterministic":
        return _UNCONFIRMED["nondeterministic"]
    assert reproduction == "no-verdict"
    return Conclusion("inconclusive", "No replay gave a reply that the checks could judge.")


def nothing_found(levels: Levels, not_searched: int) -> Conclusion:
    """Return the conclusion when every stage was in vain, and so many units were never removed."""
    searched = ", ".join(f"{len(space.units)} {level}" for level, space in levels.items())
    if "differences" in levels:
        summary = f"No way of undoing the {searched} cures it. Check that the good request passes."
        return Conclusion("no-cause", summary)
    places = "in a combination that was not tried, in something missing, or in the model"
    if not_searched:
        places = f"in the {plural(not_searched, 'passage')} that no variant removed, {places}"
    summary = f"No removal that was tried cures the failure. Its cause may lie {places}."
    return Conclusion("no-cause", summary)


def too_many_undecided(arms: Iterable[Arm]) -> Conclusion | None:
    """Return the conclusion for a search that found nothing, if a cure could hide in its doubt."""
    removals = pooled("removals", [arm for arm in arms if not arm.is_unedited])
    undecided = removals.tally("undecided")
    if undecided <= _NEGLIGIBLE_UNDECIDED * len(removals.judged):
        return None
    summary = (
        f"No removal was seen to cure the failure, but {undecided} of the {len(removals.judged)} "
        "replies to removals were undecided, and one of those may be a cure."
    )
    return Conclusion("inconclusive", summary)


def conclusion_of(result: SearchResult) -> Conclusion:
    """Return the conclusion for the search that came last."""
    if result.status == "unproven" and result.fix_is_undone_by_edits:
        return _LUCKY_SUBSET
    if result.status != "confirmed":
        return _UNCONFIRMED[result.status]
    summary = _what_was_confirmed(result)
    if result.partial:
        summary += (
            " Even without it, the full request fails more than a short one, for a reason that "
            "was not found."
        )
    return Conclusion("confirmed", summary)


def _what_was_confirmed(result: SearchResult) -> str:
    """Return the sentence that sums up a confirmed result."""
    if result.fix_is_undone_by_edits:
        return (
            "This removal cures the request as it stands, but the cure is a near tie: removing "
            "unrelated text as well brings the failure back. No cause is claimed."
        )
    if result.effects:
        return (
            "No one passage causes the failure: several each add a little. This removal is shown "
            "to help, and more than removing as much other text does."
        )
    if not result.causes:
        return (
            "This removal helps the full request, but no small set could be shown to cause the "
            "failure by itself."
        )
    if len(result.causes) > 1:
        count = len(result.causes)
        return f"{count} separate causes each make it fail, so a fix must break them all."
    (cause,) = result.causes
    if len(cause) == 1:
        return "One passage causes the failure."
    return f"{len(cause)} passages cause the failure together."
