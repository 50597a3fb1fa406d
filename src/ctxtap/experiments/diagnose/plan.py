"""The arms that a diagnosis may sample, built before any of them is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxtap.analysis.five_questions import OfflineAnswers
from ctxtap.context.model import Passage
from ctxtap.editing.user_edits import UserEdits
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.diagnose import variants
from ctxtap.experiments.diagnose.contradiction import MOST_TRIED_APART
from ctxtap.experiments.diagnose.fifths import fifths
from ctxtap.experiments.diagnose.suspects import Suspect, suspects_of
from ctxtap.stats.probe import MOST_PROBE_SAMPLES

# An arm is usually settled after about this many samples, well short of the most allowed.
_USUAL_SAMPLES = 13
# Two samples check that the material reaches the model.
_ARRIVAL_SAMPLES = 2
# The quick looks at the related text take about so many samples in all.
_USUAL_LOOK_SAMPLES = 8
# There are three follow-ups, each with a baseline of its own: the bare request, one fifth again,
# and filler. The glance at the other fifths is allowed for as three arms more.
_MOST_FOLLOW_UP_ARMS = 3 * 2 + 3
# A deletion is tested beside a baseline and a control. Two may be tested, after the quick looks.
_ARMS_TO_TEST_A_DELETION = 3
_MOST_DELETIONS = 2
# With a small -n, the three arms allowed for the glance do not cover it, and this margin does.
_MARGIN_OF_SAMPLES = 14


@dataclass(frozen=True)
class DiagnosisPlan:
    """One arm for each test. An arm is None where the request does not allow that test."""

    fresh: Arm | None
    """A fresh conversation: did the history matter?"""
    suspects: list[Suspect]
    """What may conflict with the material. Which of these get arms depends on the samples."""
    can_move: bool
    """Whether there is a later place for the material. The request may still not allow it."""
    moved: Arm | None
    """The material moved to the end."""
    move_control: Arm | None
    """Other text moved to the end."""
    cut: Arm | None
    """The rest cut to a fifth, by the first of `fifths`."""
    fifths: list[list[Passage]]
    isolated: Arm | None
    """Only the instruction, the material and the question."""
    bare: Arm | None
    """Isolated, and without the preamble and the output format too."""
    flags: dict[Arm, UserEdits]
    """For each arm that may help, the same edit as `replay` takes it."""

    @property
    def comparisons(self) -> int:
        """How many arms share the risk of a false verdict. `bare` takes one more such share."""
        arms = [self.fresh, self.moved, self.cut, self.isolated]
        count = sum(arm is not None for arm in arms)
        if self.suspects:
            count += 1  # the deletion that the quick looks choose
        if self._has_plain_rivals:
            count += 1  # the deletion of the plain rivals
        return max(count, 1)

    def expected_samples(self, samples: int) -> int:
        """Return about how many samples it takes in all, when an arm gets at most so many."""
        arms = self._usual_arms()
        if self._has_plain_rivals:
            arms += _ARMS_TO_TEST_A_DELETION
        looks = _USUAL_LOOK_SAMPLES if self.suspects else 0
        return arms * min(samples, _USUAL_SAMPLES) + looks + _ARRIVAL_SAMPLES

    def most_samples(self, samples: int, deterministic: bool) -> int:
        """Return how many samples it takes if every arm and every follow-up goes to the end."""
        arms = self._usual_arms() + _MOST_FOLLOW_UP_ARMS
        looks = 0
        if self.suspects:
            arms += _MOST_DELETIONS * _ARMS_TO_TEST_A_DELETION
            if deterministic:
                arms += _MOST_DELETIONS  # Each deletion has a second control.
            looks = 1 + 2 * min(len(self.suspects), MOST_TRIED_APART)
        look_samples = looks if deterministic else looks * MOST_PROBE_SAMPLES
        return arms * samples + look_samples + _MARGIN_OF_SAMPLES

    @property
    def _has_plain_rivals(self) -> bool:
        return any(suspect.found_as == "observed" for suspect in self.suspects)

    def _usual_arms(self) -> int:
        """Return the number of arms that every diagnosis has, with the reproduction."""
        tests = [self.fresh, self.moved, self.move_control, self.cut, self.isolated]
        return 2 + sum(arm is not None for arm in tests)


def plan_diagnosis(
    run: Run, answers: OfflineAnswers, instruction: Sequence[Passage]
) -> DiagnosisPlan:
    """Return the arms that test the material and the rivals that `answers` found."""
    request = run.request
    material = answers.place
    rivals = [rival.passage for rival in answers.rivals]
    spared = [*answers.copies, *rivals, *instruction]
    called_tools = [call.name for call in run.capture.reply.tool_calls]
    tools = {*run.options.checks.tool_names, *called_tools}

    flags = {}

    def arm(label: str, variant: variants.Variant | None) -> Arm | None:
        if variant is None or not run.can_send(variant.edits):
            return None
        made = Arm(label, variant.edits)
        flags[made] = variant.flags
        return made

    moved = arm("material moved to the end", variants.moved(request, material))
    move_control = None
    if moved and run.can_send(control_edits := variants.control(request, material, spared)):
        move_control = Arm("control: other text moved", control_edits)
    cuts = fifths(request, material, spared, tools)
    isolated = variants.isolated(request, material, instruction, tools)
    bare = variants.isolated(request, material, instruction, tools, bare=True)
    return DiagnosisPlan(
        fresh=arm("fresh conversation", variants.fresh(request, material)),
        suspects=suspects_of(request.context, answers, run.options.checks),
        can_move=not variants.is_at_end(request, material),
        moved=moved,
        move_control=move_control,
        cut=arm("rest cut to a fifth", variants.cut(cuts[0])) if cuts else None,
        fifths=cuts,
        isolated=arm("isolated", isolated),
        bare=arm("isolated, with no preamble or format", bare),
        flags=flags,
    )
