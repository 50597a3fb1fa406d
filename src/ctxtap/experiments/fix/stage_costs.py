"""What the steps after the search are expected to send. The figures are fitted to the benchmark."""

from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.fix.confirmation import (
    DETERMINISTIC_ROUNDS,
    FEWEST_LOOK_SAMPLES,
    FEWEST_ROUNDS,
)
from ctxtap.experiments.fix.controls import MOST_CONTROLS
from ctxtap.experiments.fix.guards import screen_samples

# The writer usually proposes so many edits, in one call each.
_USUAL_PROPOSALS = 4
# The first edit that is confirmed is not always the one that is handed over.
_USUAL_CONFIRMATIONS = 1.3
# For each sample of a guard with the edit, there are about so many in all, with the follow-ups.
_GUARD_SAMPLES_FACTOR = 2.5
_ARMS_TO_CONFIRM = 3
_NOISY_REPRODUCTION = 8


def reproducing(deterministic: bool) -> PlannedStage:
    return PlannedStage("reproducing the failure", 1 if deterministic else _NOISY_REPRODUCTION)


def testing_edits(user_texts: int, deterministic: bool) -> PlannedStage:
    """Return the stage that proposes, chooses and confirms."""
    edits = user_texts or _USUAL_PROPOSALS
    writer_calls = 0 if user_texts else _USUAL_PROPOSALS
    if deterministic:
        looks = edits
        confirmation = 2 * DETERMINISTIC_ROUNDS + MOST_CONTROLS
    else:
        looks = edits * FEWEST_LOOK_SAMPLES
        confirmation = _ARMS_TO_CONFIRM * FEWEST_ROUNDS
    confirmations = round(min(_USUAL_CONFIRMATIONS, edits) * confirmation)
    name = "testing your edits" if user_texts else "writing and testing edits"
    return PlannedStage(name, writer_calls + looks + confirmations)


def guarding(guards: int, deterministic: bool) -> PlannedStage:
    with_edit = guards * screen_samples(guards, deterministic)
    return PlannedStage("guarding other inputs", round(_GUARD_SAMPLES_FACTOR * with_edit))
