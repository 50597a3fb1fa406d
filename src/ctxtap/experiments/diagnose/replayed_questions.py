"""Answering the five questions with replays.

1. Reproduce the failure, and check that the material reaches the model at all.
2. *Contradicted?* Delete the rivals and the related sentences (contradiction.py). A cure that
   beats its control ends the diagnosis there.
3. In one round, test the rest. *Position?* Move the material to the end, beside a control that
   moves other text. *Drowned?* Cut the rest to a fifth. *Isolated?* Keep almost nothing else.
4. The first of those that is answered yes is the verdict.

An answer is `yes` when an arm is shown to fail less than its baseline, and `no` when it is shown
to go on failing. Where the samples show neither, it is `unknown`.
"""

from collections.abc import Sequence
from dataclasses import replace

from ctxtap.analysis.block_names import some_ids
from ctxtap.analysis.five_questions import (
    Answer,
    Certainty,
    OfflineAnswers,
    Question,
    add_confirmed_rivals,
    add_rivals,
)
from ctxtap.analysis.presence.find import Presence
from ctxtap.analysis.unit_names import id_at
from ctxtap.checks.base import BrokenCheckError
from ctxtap.context.model import Passage
from ctxtap.context.plaintext import reply_text
from ctxtap.context.reply import Reply
from ctxtap.context.units import all_units, block_unit
from ctxtap.editing import operations
from ctxtap.editing.user_edits import UserEdits
from ctxtap.experiments.core.arms import Arm, UnitRef
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.diagnose import variants
from ctxtap.experiments.diagnose.arrival import evidence_of_loss
from ctxtap.experiments.diagnose.contradiction import ContradictionTest, Outcome
from ctxtap.experiments.diagnose.plan import plan_diagnosis
from ctxtap.experiments.diagnose.remaining_faults import remaining_faults
from ctxtap.experiments.diagnose.result import DiagnoseResult, Verdict, diagnose_result
from ctxtap.experiments.diagnose.rounds import Rounds, versus
from ctxtap.experiments.diagnose.suspects import passages_of

# The most samples per arm. They can show the cure of a request that fails about one time in three.
_DEFAULT_SAMPLES = 40
# The second sample shows whether the model really is deterministic.
_DETERMINISTIC_SAMPLES = 2
# Samples of each other fifth. They only pick the worst one, which is then tested properly.
_GLANCE_SAMPLES = 4
# Under this share of the request, filler would bury the material just as the real text does, and
# would be expected to fail as well. The test of length against content then tells nothing.
_TINY_SHARE = 0.01
_FILLER_TOLD_NOTHING = (
    "With filler of the same length the replies were undecided, so it may be the content that "
    "matters, and not the length."
)


class ReplayedQuestions:
    """One diagnosis in progress. It can give a result at whatever point the run is stopped."""

    def __init__(
        self,
        run: Run,
        offline: OfflineAnswers,
        instruction: Sequence[Passage],
        samples: int | None,
    ) -> None:
        self._run = run
        self._deterministic = run.options.deterministic
        self._samples = samples or (
            _DETERMINISTIC_SAMPLES if self._deterministic else _DEFAULT_SAMPLES
        )
        self._instruction = instruction
        self._answers = replace(offline, questions=dict(offline.questions))
        self._plan = plan_diagnosis(run, self._answers, instruction)
        self._rounds = Rounds(run, self._samples, self._plan.comparisons)

        self._verdict: Verdict = "inconclusive"
        self._remark = ""
        self._cure = UserEdits()
        """The edit that was shown to help, and so gave the verdict."""
        self._isolation = UserEdits()
        self._include: list[str] = []
        self._minimal_request: str | None = None
        self._suspects: list[Passage] = []

    @property
    def expected_samples(self) -> int:
        return self._plan.expected_samples(self._samples)

    @property
    def most_samples(self) -> int:
        return self._plan.most_samples(self._samples, self._deterministic)

    def ask(self) -> None:
        """Take the steps that the module describes."""
        reproduction = self._rounds.reproduce()
        if not self._can_go_on(reproduction) or self._server_drops_material(reproduction):
            return
        self._replan(reproduction)
        plan = self._plan

        any_deletion_cures = self._ask_contradicted()
        if self._verdict == "contradicted":
            return

        # The fresh conversation joins whichever round comes first.
        fresh = None if plan.fresh in self._rounds.baselines else plan.fresh
        arms = [fresh, plan.moved, plan.move_control, plan.cut, plan.isolated]
        pair = (plan.moved, plan.move_control) if plan.moved and plan.move_control else None
        baseline = self._rounds.play(arms, "moving, cutting and isolating", pair)
        if self._deterministic and baseline.count.fails < baseline.count.samples:
            self._remark = (
                "The baseline stopped failing, so the model is not deterministic. "
                "Drop --deterministic."
            )
            return
        self._ask_position(baseline)
        any_move_cures = self._any_move_cures(baseline)
        self._ask_isolated(baseline)
        self._ask_drowned(
            baseline, explained=any_move_cures or self._answer_to("position") == "yes"
        )
        self._conclude(any_move_cures, any_deletion_cures)

    def result(self) -> DiagnoseResult:
        """Return what is known so far."""
        decided = self._verdict not in ("inconclusive", "not-reproduced")
        result = diagnose_result(
            self._verdict,
            "confirmed" if decided else None,
            self._answers,
            self._remark,
            [UnitRef.of(passage) for passage in self._suspects],
        )
        if self._run.stopped and not decided:
            result = replace(result, summary="The replays did not finish.")
        return replace(
            result,
            fresh=self._fresh_evidence(),
            include=self._include,
            edit=variants.as_flags(self._cure),
            arms=[arm.result() for arm in self._rounds.arms if arm.samples],
            effects=self._rounds.effects,
            minimal_request=self._minimal_request,
        )

    def _can_go_on(self, reproduction: Arm) -> bool:
        """Return whether the request fails well enough to show a cure. If not, note why."""
        count = reproduction.count
        needed = replace(self._rounds.test, usual=count.guess).samples_to_show_a_cure()
        if not count.samples:
            self._remark = "No replay gave a reply that the checks could judge."
        elif not count.fails:
            self._verdict = "not-reproduced"
            self._remark = f"It passed {count.samples} times of {count.samples}."
        elif self._deterministic and count.fails < count.samples:
            self._remark = (
                f"The same request failed {count}, so the model is not deterministic. "
                "Drop --deterministic."
            )
        elif needed > self._samples:
            self._remark = (
                f"It failed {count}: {self._samples} replays of each variant could show no cure. "
                f"Try -n {2 * needed}."
            )
        else:
            return True
        return False

    def _server_drops_material(self, reproduction: Arm) -> bool:
        """Return whether the material never reaches the model, and if so give that verdict."""
        evidence = evidence_of_loss(self._run, self._answers, reproduction)
        if evidence is None:
            return False
        self._answers = replace(self._answers, presence=Presence("server-cut", evidence))
        self._settle("present", "no", f"{evidence} It never reaches the model.", "confirmed")
        self._verdict = "absent"
        return True

    def _replan(self, reproduction: Arm) -> None:
        """Plan again with what the reproduction showed.

        The failing replies may echo a rival that was not found offline, and the failure rate
        tunes the tests.
        """
        failing_text = "\n".join(reply_text(reply) for reply in reproduction.replies("fail"))
        add_rivals(self._answers, self._run.request.context, failing_text)
        self._plan = plan_diagnosis(self._run, self._answers, self._instruction)
        self._rounds.tune(self._plan.comparisons, reproduction.count.guess)

    @property
    def _fresh_helps(self) -> bool:
        fresh = self._plan.fresh
        if fresh is None or fresh not in self._rounds.baselines:
            return False
        return self._rounds.test.helps(fresh, self._rounds.baselines[fresh])

    def _fresh_evidence(self) -> str | None:
        """Return what the fresh conversation showed, if it was sampled."""
        fresh = self._plan.fresh
        if fresh is None or not fresh.samples:
            return None
        meaning = "that does not put the blame on the history"
        if self._fresh_helps:
            meaning = "the cause lies in what accumulated"
        return f"A fresh conversation {versus(fresh, self._rounds.baselines[fresh])}: {meaning}."

    def _ask_contradicted(self) -> bool:
        """Answer whether some other text is the cause. Return whether almost any deletion cures."""
        outcome = Outcome("not-tested", "There is no related text that a test could delete.")
        if suspects := self._plan.suspects:
            test = ContradictionTest(self._run, self._rounds, suspects, self._answers.copies)
            outcome = test.run(beside=self._plan.fresh)
        evidence = outcome.evidence
        tested = passages_of(self._plan.suspects)
        kept = [one for one in self._answers.related if not one.passage.overlaps_any(tested)]
        if kept and outcome.answer != "yes":
            ids = some_ids(list(dict.fromkeys(id_at(sentence.passage) for sentence in kept)))
            evidence += f" Related text that sets the task was not tested: {ids}."
        if not self._answers.rivals:
            self._answers.questions["contradicted"] = Question("contradicted")
        self._settle("contradicted", outcome.answer, evidence, outcome.certainty)
        if outcome.answer == "yes":
            add_confirmed_rivals(self._answers, self._run.request.context, outcome.culprits)
            self._verdict = "contradicted"
            self._cure = outcome.cure
        return outcome.is_near_tie

    def _ask_position(self, baseline: Arm) -> None:
        """Answer whether moving the material cures the failure, and moving other text does not."""
        moved = self._plan.moved
        control = self._plan.move_control
        if not self._plan.can_move:
            self._settle("position", "no", "There is no later place to move it to.", "observed")
            return
        if not moved or not control:
            self._settle("position", "unknown", "Moving it would leave no valid request.")
            return
        evidence = (
            f"Moved to the end it {versus(moved, baseline)}; "
            f"with other text moved instead it fails {control.count}."
        )
        if self._rounds.test.helps(moved, baseline) and self._rounds.follow_up_test.helps(
            moved, control
        ):
            self._settle("position", "yes", evidence, "confirmed")
        elif self._rounds.test.still_fails(moved, baseline):
            self._settle("position", "no", evidence, "confirmed")
        else:
            self._settle("position", "unknown", evidence)

    def _any_move_cures(self, baseline: Arm) -> bool:
        """Return whether moving unrelated text cures the failure as well as the real move does."""
        moved = self._plan.moved
        control = self._plan.move_control
        if not moved or not control or self._answer_to("position") == "no":
            return False
        beats_control = self._rounds.follow_up_test.helps(moved, control)
        return self._rounds.test.helps(control, baseline) and not beats_control

    def _ask_isolated(self, baseline: Arm) -> None:
        """Answer whether the model gets it right with nothing else around. Save that request."""
        arm = self._plan.isolated
        if not arm:
            self._settle("isolated", "unknown", "No smaller request is valid.")
            return
        self._isolation = self._plan.flags[arm]
        evidence = (
            f"With only the instruction, the rule and the question it {versus(arm, baseline)}."
        )
        bare = self._plan.bare
        still_failing = not self._rounds.test.helps(arm, baseline)
        if still_failing and bare and self._run.body(bare.edits) != self._run.body(arm.edits):
            bare_baseline = self._rounds.play([bare], "isolating further")
            evidence += (
                " Without the preamble and the output format too, it "
                f"{versus(bare, bare_baseline)}."
            )
            if self._rounds.test.helps(bare, bare_baseline):
                arm = bare
                baseline = bare_baseline
                self._isolation = self._plan.flags[bare]
                self._remark = (
                    "It is in the preamble or the output format, so `bisect` needs --include."
                )
                units = all_units(self._run.request.context)
                self._include = [unit.id for unit in units if unit.part in ("preamble", "format")]
        self._minimal_request = str(self._run.save("minimal.json", self._run.body(arm.edits)))
        if self._rounds.test.helps(arm, baseline):
            self._settle("isolated", "yes", evidence, "confirmed")
        elif self._rounds.test.still_fails(arm, baseline):
            self._settle("isolated", "no", evidence, "confirmed")
        else:
            self._settle("isolated", "unknown", evidence)

    def _ask_drowned(self, baseline: Arm, explained: bool) -> None:
        """Answer whether the amount of other text causes the failure, whatever that text says.

        If the failure is already `explained`, a cut that helps is not followed up.
        """
        cut = self._plan.cut
        if not self._plan.fifths:
            self._settle("drowned", "no", "There is too little else to cut.", "observed")
            return
        if not cut:
            self._settle("drowned", "unknown", "Cutting the rest would leave no valid request.")
            return
        evidence = f"With the rest cut to a fifth it {versus(cut, baseline)}."
        if self._rounds.test.still_fails(cut, baseline):
            self._settle("drowned", "no", evidence, "confirmed")
            return
        if not self._rounds.test.helps(cut, baseline):
            self._settle("drowned", "unknown", evidence)
            return
        if explained:
            self._settle("drowned", "suspected", evidence, "suspected")
            return
        # A cut also helps when it happens to remove a culprit. Two tests look for that.
        doubt = self._doubt_from_other_fifths(baseline) or self._doubt_from_filler()
        if doubt == _FILLER_TOLD_NOTHING:
            self._settle("drowned", "suspected", f"{evidence} {doubt}", "suspected")
        elif doubt:
            self._settle("drowned", "no", f"{evidence} {doubt}", "suspected")
        else:
            evidence += " Keeping any other fifth helps too."
            self._settle("drowned", "yes", evidence, "confirmed")

    def _doubt_from_other_fifths(self, baseline: Arm) -> str | None:
        """Return the evidence that it matters which fifth is kept, or None if it does not."""
        others = [
            Arm(f"fifth {number} kept", operations.deleted(passages))
            for number, passages in enumerate(self._plan.fifths[1:], start=2)
        ]
        others = [arm for arm in others if self._run.can_send(arm.edits)]
        if not others:
            return "No other fifth makes a valid request, so it may be what was cut that matters."
        samples = 1 if self._deterministic else _GLANCE_SAMPLES
        self._rounds.glance(others, samples, "trying the other fifths")
        worst = max(others, key=lambda arm: arm.not_good.fails)
        looks_uncured = worst.not_good.samples and worst.not_good.rate >= baseline.count.rate / 2
        if not looks_uncured:
            return None
        # The worst of four may just be unlucky, so it is judged on fresh samples.
        again = Arm(f"{worst.label}, again", worst.edits)
        new_baseline = self._rounds.play([again], "trying one fifth again")
        if self._rounds.follow_up_test.helps(again, new_baseline):
            return None
        return (
            f"But with another fifth kept it fails {again.count}, so what is kept matters, "
            "not how much."
        )

    def _doubt_from_filler(self) -> str | None:
        """Return the evidence that the cut text's content mattered and its length did not."""
        assert self._answers.placement
        if self._answers.placement.share < _TINY_SHARE:
            return None
        edits = operations.filled(self._run.request, self._plan.fifths[0])
        if not self._run.can_send(edits):
            return None
        filler = Arm("rest replaced by filler", edits)
        baseline = self._rounds.play([filler], "telling length from content")
        if filler.tally("undecided") > filler.count.fails:
            return _FILLER_TOLD_NOTHING
        if not self._rounds.follow_up_test.helps(filler, baseline):
            return None
        return (
            f"But filler of the same length helps too ({filler.count}), so the content matters, "
            "not the length."
        )

    def _conclude(self, any_move_cures: bool, any_deletion_cures: bool) -> None:
        """Give the verdict that the answers lead to."""
        plan = self._plan
        if self._fresh_helps:
            self._suspects = _earlier_failing_replies(self._run, self._answers.place)
        if any_move_cures or any_deletion_cures:
            edit = "Moving" if any_move_cures else "Deleting"
            self._remark = (
                f"{edit} unrelated text cures it too: the reply is a near tie that almost any "
                "edit tips."
            )
        elif plan.moved and self._answer_to("position") == "yes":
            self._verdict = "position"
            self._cure = plan.flags[plan.moved]
        elif plan.cut and self._answer_to("drowned") == "yes":
            self._verdict = "drowned"
            self._cure = plan.flags[plan.cut]
        elif plan.fresh and self._fresh_helps:
            self._verdict = "interference"
            self._cure = plan.flags[plan.fresh]
        elif self._answer_to("isolated") == "yes":
            self._verdict = "interference"
            self._cure = self._isolation
        elif self._answer_to("isolated") == "no":
            self._blame_prompt_or_model()
        elif any(arm.tally("undecided") for arm in self._rounds.arms):
            self._remark = "Some replies were undecided, and may hide a cure."
        elif not self._deterministic:
            self._remark = f"More samples may find one: try -n {3 * self._samples}."

    def _blame_prompt_or_model(self) -> None:
        """Give that verdict, unless the isolated request is itself put together wrongly."""
        assert self._plan.isolated
        left = remaining_faults(self._run, self._plan.isolated)
        if not left:
            self._verdict = "prompt-or-model"
            return
        named = ", ".join(dict.fromkeys(finding.code for finding in left))
        self._remark = (
            f"It fails with nothing else in it, but even that request has a fault ({named}). "
            "Mend that before you blame the prompt or the model."
        )
        known = {finding.code for finding in self._answers.findings}
        new = [finding for finding in left if finding.code not in known]
        self._answers.findings = [*self._answers.findings, *new]

    def _answer_to(self, name: str) -> Answer:
        return self._answers.questions[name].answer

    def _settle(
        self, name: str, answer: Answer, evidence: str, certainty: Certainty | None = None
    ) -> None:
        """Give a question its answer, and add the evidence to what was found offline."""
        question = self._answers.questions[name]
        evidence = f"{question.evidence} {evidence}".strip()
        self._answers.questions[name] = replace(
            question, answer=answer, evidence=evidence, certainty=certainty
        )


def _earlier_failing_replies(run: Run, material: Sequence[Passage]) -> list[Passage]:
    """Return the model's earlier replies that fail the same checks, which it may be imitating."""
    checks = run.options.checks
    # A slow check would cost too much on every turn, and a turn's text lacks its tool calls.
    if checks.slow or checks.values("expect_tool"):
        return []
    # `--expect 60` also fails every earlier answer to some other question. So a check that asks
    # for content is applied to old turns only when the material is a rule of the system prompt.
    if checks.expects_content and material[-1].block.kind != "system":
        return []
    history = run.request.context.of_kind("history")
    replies = [block for block in history if block.by_model and not block.unseen]
    try:
        return [
            block_unit(block)
            for block in replies
            if checks.evaluate(Reply("complete", text=block.text)).outcome == "fail"
        ]
    except BrokenCheckError:
        return []
