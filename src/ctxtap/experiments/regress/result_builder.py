"""Turning what the search has learnt into a result: verdicts, warnings and a summary."""

from collections.abc import Iterator, Sequence

from ctxtap.context.model import Notice
from ctxtap.experiments.core.arms import Arm, ArmResult, pooled
from ctxtap.experiments.regress.result import BlockResult, BlockVerdict, CaseResult, RegressResult
from ctxtap.experiments.regress.suite import Suite, SuiteArms
from ctxtap.stats.regression_search import BASELINE, CANDIDATE, RegressionSearch, Variant
from ctxtap.text import plural

# A case whose score moved by no more than this may have had a sample or two of noise.
_CLEAR_MOVE = 0.25
# From this share of the loss on, a revert "wins it back", and not "part of it". It is a judgement.
_WHOLE_RECOVERY = 0.75
# A smaller loss would be printed as 0.00.
_SMALLEST_LOSS_SHOWN = 0.005
# A warning names no more cases than fit on a line or two.
_MOST_CASES_NAMED = 10


class ResultBuilder:
    """Builds the result from what a search, finished or stopped, says of each block and case."""

    def __init__(self, suite: Suite, arms: SuiteArms, search: RegressionSearch) -> None:
        self._suite = suite
        self._arms = arms
        self._search = search
        self._outcome = search.outcome
        self._recovering_pairs: list[Variant] = []
        self._worse_cases: list[int] = []
        if self._outcome == "regressed":
            for variant, revert in search.reverts.items():
                if len(variant) == 2 and revert.recovers:
                    self._recovering_pairs.append(variant)
            if not search.loss_is_spread:
                self._worse_cases = search.worsened_cases()

    def result(self) -> RegressResult:
        """Return the result, without the run's receipt."""
        suite = self._suite
        search = self._search
        blocks = [self._block_result(index) for index in range(len(suite.blocks))]
        interactions = [suite.block_names(pair) for pair in self._recovering_pairs]
        better_cases = search.improved_cases() if search.screen_scores else []

        sentences = [self._sentence_on_scores()]
        if self._outcome == "regressed":
            sentences += self._sentences_on_loss(blocks, interactions)
        else:
            sentences += self._sentences_without_loss()
        return RegressResult(
            outcome=self._outcome,
            summary=" ".join(sentences),
            scores={
                "baseline": _rounded(search.screen_scores.get(BASELINE)),
                "candidate": _rounded(search.screen_scores.get(CANDIDATE)),
            },
            loss_interval=search.loss_interval,
            blocks=blocks,
            interactions=interactions,
            cases=len(suite.cases),
            carried_by=[self._case_result(case) for case in self._worse_cases],
            improved=[self._case_result(case) for case in better_cases],
            control=suite.control,
            arms=self._pooled_arms(),
        )

    def warnings(self) -> Iterator[Notice]:
        """Yield what the suite or the search could not see."""
        search = self._search
        scores = set(search.screen_scores.values())
        if scores in ({0}, {1}):
            verb = "passes" if scores == {1} else "fails"
            yield Notice(
                "no-spread",
                f"Every case {verb} on both versions, so the suite cannot tell them apart.",
            )
        if search.one_sided:
            names = [self._suite.cases[case].name for case in search.one_sided]
            verb = "is" if len(names) == 1 else "are"
            yield Notice(
                "one-sided",
                f"{plural(len(names), 'case')} could be judged on one version only, and {verb} "
                f"left out of the scores: {', '.join(names[:_MOST_CASES_NAMED])}.",
            )
        if search.untried_pairs:
            pairs = plural(search.untried_pairs, "pair")
            yield Notice("untried-pairs", f"{pairs} of blocks were not tried.")

    def _block_result(self, index: int) -> BlockResult:
        """Return what the block at this index had to do with the loss."""
        block = self._suite.blocks[index]
        gains = self._gains(frozenset([index]))
        return BlockResult(
            name=block.name,
            change=block.change,
            verdict=self._verdict(index),
            recovery=self._recovery(index),
            wins=sum(gain > _CLEAR_MOVE for gain in gains),
            losses=sum(gain < -_CLEAR_MOVE for gain in gains),
            text=block.text,
            origin=block.origin,
            owner="you" if block.origin else None,
        )

    def _verdict(self, index: int) -> BlockVerdict:
        """Return whether a block is to blame, alone or in a pair, or is cleared."""
        if index not in self._suite.suspects or self._outcome == "no-regression":
            return "cleared"
        revert = self._search.reverts.get(frozenset([index]))
        if self._outcome != "regressed" or revert is None:
            return "inconclusive"
        if revert.recovers:
            return "culprit"
        if any(index in pair for pair in self._recovering_pairs):
            return "interaction"
        if revert.cleared and not self._search.is_often_undecided(frozenset([index])):
            return "cleared"
        return "inconclusive"

    def _recovery(self, index: int) -> float | None:
        """Return the share of the loss that reverting a block wins back, or None if unknown."""
        revert = self._search.reverts.get(frozenset([index]))
        if revert is not None:
            return _rounded(revert.recovery)
        if self._suite.blocks[index].change == "unchanged":
            return 0.0
        return None

    def _gains(self, variant: Variant) -> list[float]:
        """Return how far a variant scored above the candidate, on each case that has both."""
        gains = []
        for case in range(len(self._suite.cases)):
            own = self._search.mean(variant, case)
            candidate = self._search.mean(CANDIDATE, case)
            if own is not None and candidate is not None:
                gains.append(own - candidate)
        return gains

    def _case_result(self, case: int) -> CaseResult:
        """Return a case's scores on both versions, with the candidate's usual reply."""
        on_candidate = self._arms.built[CANDIDATE, case].result()
        return CaseResult(
            name=self._suite.cases[case].name,
            input=self._suite.cases[case].input,
            baseline=_rounded(self._search.mean(BASELINE, case)),
            candidate=_rounded(self._search.mean(CANDIDATE, case)),
            reply=on_candidate.sample,
            reason=on_candidate.reason,
        )

    def _pooled_arms(self) -> list[ArmResult]:
        """Return one arm for each variant, over the cases that got worse, or else over all."""
        shown_cases = self._worse_cases or range(len(self._suite.cases))
        by_variant: dict[Variant, list[Arm]] = {}
        for (variant, case), arm in self._arms.built.items():
            if arm.samples and case in shown_cases:
                by_variant.setdefault(variant, []).append(arm)
        return [
            pooled(self._suite.label(variant), arms).result()
            for variant, arms in by_variant.items()
        ]

    def _sentence_on_scores(self) -> str:
        """Return the start of the summary: both versions' scores in the screen."""
        scores = self._search.screen_scores
        if not scores:
            return "No case has a score on both versions yet."
        cases = plural(self._search.screened_cases, "case")
        sentence = (
            f"The score went from {scores[BASELINE]:.2f} to {scores[CANDIDATE]:.2f} over {cases}."
        )
        if self._suite.control:
            sentence += " Both sides were the baseline, so any difference is noise."
        return sentence

    def _sentences_without_loss(self) -> Iterator[str]:
        """Yield the rest of the summary when no loss was confirmed."""
        if self._outcome == "no-regression":
            yield "No loss was found."
        else:
            yield "A loss was neither shown nor ruled out."
        if self._search.loss_interval is None:
            return
        _, largest_loss = self._search.loss_interval
        if largest_loss >= _SMALLEST_LOSS_SHOWN:
            yield (
                f"One of up to {min(largest_loss, 1):.2f} could hide in the noise; "
                "more --repeats narrow that."
            )

    def _sentences_on_loss(
        self, blocks: Sequence[BlockResult], interactions: Sequence[list[str]]
    ) -> Iterator[str]:
        """Yield the rest of the summary for a confirmed loss: where it is, and what undoes it."""
        where = "spread over the suite"
        if self._worse_cases:
            where = f"carried by {plural(len(self._worse_cases), 'case')}"
        yield f"Fresh repeats confirm a loss, {where}."
        culprits = [block for block in blocks if block.verdict == "culprit"]
        for block in culprits:
            how_much = "it" if (block.recovery or 0) >= _WHOLE_RECOVERY else "part of it"
            yield f"Reverting {block.name} wins {how_much} back."
        for pair in interactions:
            yield f"{' and '.join(pair)} win it back only together."
        if not culprits and not interactions:
            if not self._search.reverts_finished:
                yield "The search for the block did not finish."
                return
            yield "No block, and no pair that was tried, is shown to win it back."
        yield "This holds for this suite."


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
