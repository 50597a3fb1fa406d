"""The first paid step: reproduce the failure, and find its cause unless a run has already."""

from contextlib import suppress
from functools import partial

from ctxtap.analysis.five_questions import OfflineAnswers
from ctxtap.experiments.bisect.bisect import Bisection
from ctxtap.experiments.bisect.hints import hints_for
from ctxtap.experiments.bisect.result import why_not_searched
from ctxtap.experiments.bisect.result_builder import build_result
from ctxtap.experiments.bisect.strategies import strategy_for
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.core.search_space import NothingToSearchError, Scope, levels_of
from ctxtap.experiments.diagnose.replayed_questions import ReplayedQuestions
from ctxtap.experiments.fix import stage_costs
from ctxtap.experiments.fix.cause import Cause, cause_in
from ctxtap.experiments.fix.result import FixOutcome, FixResult

# After a search that ends so, no edit could be shown to help.
_HOPELESS_STATUSES = ("drifted", "nondeterministic", "any-edit-cures")


class Locator:
    """Finds the cause. `cause` is what is known at whatever point the run is stopped."""

    def __init__(
        self, run: Run, scope: Scope, known: Cause | None, answers: OfflineAnswers | None
    ) -> None:
        """`known` is an earlier run's cause. With `answers`, the paid questions may be asked."""
        self._run = run
        self.cause = known or Cause("There is no other text to search.")
        self._bisection: Bisection | None = None
        if known is None:
            with suppress(NothingToSearchError):
                levels = levels_of(run.request, scope, run.options.checks, in_depth=True)
                self._bisection = Bisection(run, levels, scope, controls=False)
                self.cause = Cause("The search did not finish.")
        self._questions = None
        is_diagnosed = known and (known.fixes or known.is_position or known.advice)
        if answers and not is_diagnosed:
            self._questions = ReplayedQuestions(run, answers, instruction=(), samples=None)

    def stages(self) -> list[PlannedStage]:
        """Return the first stage, and those that follow only if it finds no cause."""
        stages = [stage_costs.reproducing(self._run.options.deterministic)]
        if self._bisection:
            first, *later = self._bisection.plan.values()
            stages = [PlannedStage.of_parts(f"searching {first.name}", [first]), *later]
        if self._questions:
            stages.append(self._questions_stage(self._questions))
        return stages

    def locate(self) -> FixResult | None:
        """Find the cause. Return a result if there is no point in trying edits."""
        ending = self._search(self._bisection) if self._bisection else self._reproduce()
        if ending or self.cause.fixes or not self._questions:
            return ending
        return self._ask(self._questions)

    def _search(self, bisection: Bisection) -> FixResult | None:
        try:
            bisection.search()
        finally:
            result = build_result(self._run, bisection.progress)
            self.cause = cause_in(result, self._run.request.context)
        answer = bisection.progress.answer
        is_hopeless = answer and answer.result.status in _HOPELESS_STATUSES
        if bisection.progress.conclusion or is_hopeless:
            return _ending(result.outcome, result.summary)
        return None

    def _reproduce(self) -> FixResult | None:
        hints = partial(hints_for, checks=self._run.options.checks, material=None)
        arm = Arm("reproduction")
        reproduction = strategy_for(self._run, hints).reproduce(arm)
        if reproduction == "fails":
            return None
        return _ending(*why_not_searched(reproduction, arm))

    def _ask(self, questions: ReplayedQuestions) -> FixResult | None:
        self._run.enter_stage(self._questions_stage(questions))
        questions.ask()
        result = questions.result()
        if result.verdict == "absent":
            summary = f"{result.summary} {result.questions[0].evidence}"
            return FixResult("not-sent", summary, advice=result.fix)
        if result.certainty == "confirmed":
            self.cause = cause_in(result, self._run.request.context)
        return None

    @staticmethod
    def _questions_stage(questions: ReplayedQuestions) -> PlannedStage:
        name = "the five questions, if no cause is found"
        return PlannedStage(name, questions.expected_samples, questions.most_samples)


def _ending(search_outcome: str, summary: str) -> FixResult:
    outcome: FixOutcome = "not-reproduced" if search_outcome == "not-reproduced" else "inconclusive"
    return FixResult(outcome, summary)
