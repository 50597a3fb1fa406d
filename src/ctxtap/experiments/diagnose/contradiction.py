"""Testing with replays whether some other text conflicts with the material.

The edit that is tested is the one that the verdict will recommend: deleting that text.

1. Plain rivals go straight to step 3.
2. Otherwise, or if that fails, quick looks choose what to test. They delete the rivals and the
   related sentences together, and then apart.
3. The chosen deletion must beat the baseline on fresh samples, and also a control that deletes as
   much other text. A reply that almost any edit tips would else convict whatever was tried first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ctxtap.analysis.block_names import describe, some_ids
from ctxtap.analysis.conflicts.find import quoted
from ctxtap.analysis.five_questions import Answer, Certainty
from ctxtap.analysis.unit_names import id_at
from ctxtap.context.filler import filler_for
from ctxtap.context.model import Passage
from ctxtap.editing import operations
from ctxtap.editing.user_edits import UserEdits, edits_for
from ctxtap.errors import InputError
from ctxtap.experiments.core.arms import Arm, pooled
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.diagnose import variants
from ctxtap.experiments.diagnose.result import CHOSEN_TEXT_DELETED, PLAIN_RIVALS_DELETED
from ctxtap.experiments.diagnose.rounds import Rounds, versus
from ctxtap.experiments.diagnose.suspects import Suspect, controls_for, passages_of
from ctxtap.text import clip, plural

# One sample of one control could miss a near tie, in which about one edit in three cures.
_DETERMINISTIC_CONTROLS = 3
# Two texts may collide only together, so that either one cures. More than that is a near tie.
_MOST_THAT_CURE_ALONE = 2
# Deleting all may fail because one is needed for a good reply. The best few are then tried apart.
_TRIED_APART_REGARDLESS = 2
# Beyond so many suspects, looking at each would cost more than `bisect`.
MOST_TRIED_APART = 8
_MOST_QUOTED = 3


@dataclass(frozen=True)
class Outcome:
    """The answer to the question of contradiction."""

    answer: Answer
    evidence: str
    certainty: Certainty | None = None
    culprits: Sequence[Passage] = ()
    cure: UserEdits = field(default_factory=UserEdits)
    is_near_tie: bool = False


class ContradictionTest:
    def __init__(
        self, run: Run, rounds: Rounds, suspects: list[Suspect], material: Sequence[Passage]
    ) -> None:
        self._run = run
        self._rounds = rounds
        self._suspects = suspects
        self._material = material
        self._looks: dict[tuple[Suspect, ...], bool] = {}
        """Whether deleting some suspects seemed to cure, for each deletion that was tried."""
        self._has_undecided = False

    def run(self, beside: Arm | None) -> Outcome:
        """Take the steps that the module describes. `beside` joins the first round, if any."""
        plain = [suspect for suspect in self._suspects if suspect.found_as == "observed"]
        evidence = ""
        if plain:
            first = self._confirm(plain, PLAIN_RIVALS_DELETED, beside)
            if first.answer == "yes" or first.is_near_tie or plain == self._suspects:
                return first
            evidence = f"{first.evidence} "
            self._looks[tuple(plain)] = False
            self._has_undecided |= first.answer == "unknown"
        outcome = self._choose_and_confirm(None if plain else beside)
        return replace(outcome, evidence=evidence + outcome.evidence)

    def _choose_and_confirm(self, beside: Arm | None) -> Outcome:
        suspects = self._suspects
        all_together_cure = self._seems_to_cure(suspects, "rivals and related text deleted")
        apart = suspects[:MOST_TRIED_APART]
        if not all_together_cure and not self._run.options.deterministic:
            apart = apart[:_TRIED_APART_REGARDLESS]
        curing = [suspect for suspect in apart if self._seems_to_cure([suspect])]
        if len(curing) > _MOST_THAT_CURE_ALONE:
            evidence = f"Deleting any one of {len(curing)} related texts seems to cure it."
            return Outcome("unknown", evidence, is_near_tie=True)
        if curing:
            return self._confirm(curing[:1], CHOSEN_TEXT_DELETED, beside)
        if all_together_cure:
            return self._confirm(self._needed_of(suspects), CHOSEN_TEXT_DELETED, beside)
        texts = plural(len(suspects), "most related text")
        if self._has_undecided:
            return Outcome("unknown", f"Deleting the {texts} settles nothing.")
        return Outcome("no", f"It seems to fail as before without the {texts}.", "suspected")

    def _needed_of(self, suspects: list[Suspect]) -> list[Suspect]:
        """Return those that must all go, when deleting all of them cures and no one does."""
        needed = suspects
        for suspect in reversed(suspects[-MOST_TRIED_APART:]):
            rest = [other for other in needed if other != suspect]
            if rest and self._seems_to_cure(rest):
                needed = rest
        return needed

    def _seems_to_cure(self, suspects: Sequence[Suspect], label: str | None = None) -> bool:
        key = tuple(suspects)
        if key not in self._looks:
            arm = self._deletion(passages_of(suspects), label)
            self._looks[key] = arm is not None and self._rounds.seems_cured(arm)
            self._has_undecided |= arm is None or arm.tally("undecided") > arm.count.fails
        return self._looks[key]

    def _confirm(self, suspects: Sequence[Suspect], label: str, beside: Arm | None) -> Outcome:
        """Test a deletion against the baseline and its controls, on fresh samples."""
        rounds = self._rounds
        culprits = passages_of(suspects)
        arm = self._deletion(culprits, label)
        if arm is None:
            return Outcome("unknown", "Deleting it would leave no valid request.")
        controls = self._controls(culprits)
        is_deterministic = self._run.options.deterministic
        pair = None if is_deterministic else (arm, controls[0])
        arms = [beside, arm] if is_deterministic else [beside, arm, controls[0]]
        baseline = rounds.play(arms, "deleting the conflicting text", pair)
        evidence = f"Without {_in_words(culprits)} it {versus(arm, baseline)}"
        if rounds.test.still_fails(arm, baseline):
            return Outcome("no", f"{evidence}, so that is not the whole cause.", "confirmed")
        if not rounds.test.helps(arm, baseline):
            return Outcome("unknown", f"{evidence}, which settles nothing.")

        if is_deterministic:
            rounds.glance(controls, 1, "deleting other text")
            cured = sum(control.count.passes for control in controls)
            # A plain rival is no lucky find, so it may be matched by one control of several.
            is_plain = all(suspect.found_as == "observed" for suspect in suspects)
            beats_controls = cured == 0 or (is_plain and 2 * cured < len(controls))
            is_near_tie = not beats_controls
        else:
            beats_controls = rounds.follow_up_test.helps(arm, controls[0])
            is_near_tie = not beats_controls and rounds.test.helps(controls[0], baseline)
        count = pooled("controls", controls).count
        evidence += f"; with other text changed instead it fails {count}."
        if not beats_controls:
            return Outcome("unknown", evidence, is_near_tie=is_near_tie)
        return Outcome("yes", evidence, "confirmed", culprits, variants.deletion(culprits))

    def _controls(self, culprits: Sequence[Passage]) -> list[Arm]:
        """Return arms that delete other text, or if there is none, one that adds filler."""
        request = self._run.request
        count = _DETERMINISTIC_CONTROLS if self._run.options.deterministic else 1
        # A text whose deletion seemed to cure may be the other half of the cause.
        curing = [key[0] for key, cures in self._looks.items() if cures and len(key) == 1]
        spared = [*self._material, *passages_of(curing)]
        arms = []
        for passages in controls_for(request.context, culprits, spared, count):
            label = f"control: {_ids(passages)} deleted"
            if arm := self._deletion(passages, label):
                arms.append(arm)
        if arms:
            return arms
        filler = filler_for(variants.text_of(culprits), request.counter)
        return [Arm("control: filler added", [operations.at_end(request, filler)])]

    def _deletion(self, passages: Sequence[Passage], label: str | None) -> Arm | None:
        """Return the arm that the user would get from the same flags, if it can be sent."""
        try:
            edits = edits_for(self._run.request, variants.deletion(passages)).edits
        except InputError:
            return None
        if not edits or not self._run.can_send(edits):
            return None
        return Arm(label or f"{_ids(passages)} deleted", edits, passages)


def _ids(passages: Sequence[Passage]) -> str:
    return some_ids(list(dict.fromkeys(map(id_at, passages))))


def _in_words(passages: Sequence[Passage]) -> str:
    """Return the first few passages with their places."""
    words = [
        f"“{clip(quoted(passage).strip(), 120)}” in {describe(passage)}"
        for passage in passages[:_MOST_QUOTED]
    ]
    if len(passages) > _MOST_QUOTED:
        words.append(f"{len(passages) - _MOST_QUOTED} more")
    return " and ".join(words)
