"""Which changed block of a prompt lost the score, even when only a few cases of a suite show it.

1. *Screen* the baseline and the candidate on every case. This only chooses where to look.
2. *Confirm the loss*, by betting on fresh samples of the cases that most likely got worse
   (`changed_cases.py`). If none stands out and yet the score fell, bet on the whole suite.
3. *Revert* each changed block on the cases that carry the loss, and bet that it beats the
   candidate (`revert_evidence.py`). If single blocks explain too little, try pairs.

The baseline and the candidate are the two *versions* of the prompt. A *variant* is either of
them, or the candidate with some blocks reverted.

Every claim is won by a `Wager` on fresh samples, paired by case. Cases and bets are chosen before
each batch, from what came before it, so choosing them well costs no validity.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import batched, combinations, cycle, islice
from typing import Literal

import numpy as np

from ctxtap.stats.betting import Wager
from ctxtap.stats.changed_cases import CasePosterior
from ctxtap.stats.revert_evidence import SCORE_BETS, RevertEvidence

type Variant = frozenset[int]
"""A prompt to score: `BASELINE`, or the candidate with these blocks put back as they were."""
type Score = float | Literal["undecided"]
"""From 0 to 1. An undecided score counts against whichever claim it is a sample for."""
type ScoreOracle = Callable[[Sequence[tuple[Variant, int]], str], list[Score | None]]
"""Returns a fresh score for each variant and case, or None for one that has no score.

Its second argument names the step, for the progress line.
"""
type RegressOutcome = Literal["regressed", "no-regression", "inconclusive"]

CANDIDATE: Variant = frozenset()
# No block has this number. The baseline is the old prompt itself, not a revert of the candidate.
BASELINE: Variant = frozenset([-1])

# The two ways to confirm a loss share a 5% chance of confirming one that is not there.
_FOCUSED_LOSS_RISK = 0.03
_SPREAD_LOSS_RISK = 0.02
# Single blocks and pairs share a 5% chance of blaming a revert that does nothing.
_SINGLE_BLOCK_RISK = 0.035
_PAIR_RISK = 0.015

# The rest are judgements, which affect cost and power but not those two chances.
# Cases sampled between two looks: enough to run side by side, and few to waste after a win.
_BATCH = 8
# In one batch a case is repeated at most this often, so that a false lead is soon dropped.
_MOST_REPEATS_IN_BATCH = 3
# A wager that is still open after a dozen batches is not worth more, unless the suite is large.
_MOST_ROUNDS = 96
# A case is sampled again only if it got worse with at least this chance...
_WORTH_A_LOOK = 0.04
# ...and the likeliest case is at most this many times likelier.
_LIKELIEST_CASE_LEAD = 10
# A case that got worse with more than this chance, so likelier than not, carries the loss.
_LIKELY = 0.5
# A single bet on a case is capped, so that one unlucky round cannot take all the wealth.
_LARGEST_CASE_BET = 0.85
# Each repeat of the whole suite is costly, so there are at most this many.
_MOST_SUITE_REPEATS = 8
# To go on, a spread loss must gain one standard error for every so many repeats of the suite.
_REPEATS_PER_ERROR = 5
# Pairs are tried only when single blocks win back less than this share of the loss between them.
_ENOUGH_RECOVERY = 0.6
# All the pairs of ten blocks. Pairs grow with the square of the blocks, so they need a cap.
_MOST_PAIRS = 45
# With a larger share of undecided scores, a loss or a recovery could hide among them.
_NEGLIGIBLE_SHARE = 0.05


class RegressionSearch:
    """The search for the blocks to blame. Its attributes are kept up to date, in case it stops."""

    def __init__(self, cases: int, blocks: Sequence[int], oracle: ScoreOracle, seed: int) -> None:
        """`cases` is the size of the suite, and `blocks` are the numbers of those that changed."""
        self._cases = range(cases)
        self._blocks = blocks
        self._oracle = oracle
        self._random = random.Random(seed)
        self.outcome: RegressOutcome = "inconclusive"
        self.scores: dict[tuple[Variant, int], list[float]] = defaultdict(list)
        """Every score so far, by variant and case."""
        self._undecided: Counter[Variant] = Counter()
        self.screened_cases = 0
        """How many cases both versions got a score on in the screen."""
        self.screen_scores: dict[Variant, float] = {}
        """The mean score of the baseline and of the candidate, from the screen."""
        self.loss_interval: tuple[float, float] | None = None
        """About 95%, for the loss over the whole suite, from the screen."""
        self.one_sided: list[int] = []
        """The cases in which only one of the two versions got a score."""
        self.loss_is_spread = False
        """Whether the loss is all over the suite, and not in particular cases."""
        self.reverts: dict[Variant, RevertEvidence] = {}
        self.untried_pairs = 0
        self.reverts_finished = False
        """Whether the search for the blocks came to its end, and was not stopped midway."""

    def run(self, repeats: int, blocks_to_screen: Sequence[int] = ()) -> None:
        """Screen the suite, confirm any loss, and find the blocks that lost it.

        The screen scores each case `repeats` times, on the baseline, on the candidate, and on the
        revert of each of `blocks_to_screen`.
        """
        paired_cases = self._screen(repeats, blocks_to_screen)
        if not paired_cases:
            return
        loss, error = _mean_and_error(self._losses_so_far(paired_cases))
        self.loss_interval = (loss - 2 * error, loss + 2 * error)
        outcome = self._confirm_focused_loss()
        if outcome != "regressed" and loss > error:
            outcome = self._confirm_spread_loss(paired_cases, otherwise=outcome)
        if outcome == "no-regression" and self.one_sided:
            outcome = "inconclusive"  # The loss could be in the cases that were not compared.
        is_in_doubt = self.is_often_undecided(BASELINE) or self.is_often_undecided(CANDIDATE)
        if outcome == "no-regression" and is_in_doubt:
            outcome = "inconclusive"
        self.outcome = outcome
        if outcome == "regressed":
            self._revert_blocks()
            self.reverts_finished = True

    def mean(self, variant: Variant, case: int) -> float | None:
        """Return a variant's mean score in a case, or None if it has no score there."""
        scores = self.scores.get((variant, case))
        return sum(scores) / len(scores) if scores else None

    def is_often_undecided(self, variant: Variant) -> bool:
        """Return whether too many of a variant's scores are undecided to clear it of anything."""
        decided = sum(len(self.scores.get((variant, case), ())) for case in self._cases)
        undecided = self._undecided[variant]
        return undecided > _NEGLIGIBLE_SHARE * (decided + undecided)

    def worsened_cases(self) -> list[int]:
        """Return the cases that more likely than not got worse."""
        chance = self._posterior().chance_worse()
        return [case for case in self._cases if chance[case] > _LIKELY]

    def improved_cases(self) -> list[int]:
        """Return the cases that more likely than not got better."""
        chance = self._posterior().chance_better()
        return [case for case in self._cases if chance[case] > _LIKELY]

    def _screen(self, repeats: int, blocks_to_screen: Sequence[int]) -> list[int]:
        """Score every case, and return those in which both versions got a score.

        This also sets `one_sided`, `screened_cases` and `screen_scores`.
        """
        variants = [BASELINE, CANDIDATE, *(frozenset([block]) for block in blocks_to_screen)]
        wanted = []
        for variant in variants:
            for case in self._cases:
                wanted += [(variant, case)] * repeats
        self._sample(wanted, "screening")

        on_baseline = {case for case in self._cases if (BASELINE, case) in self.scores}
        on_candidate = {case for case in self._cases if (CANDIDATE, case) in self.scores}
        self.one_sided = sorted(on_baseline ^ on_candidate)
        paired_cases = sorted(on_baseline & on_candidate)
        self.screened_cases = len(paired_cases)
        if paired_cases:
            for variant in (BASELINE, CANDIDATE):
                means = [self.mean(variant, case) or 0 for case in paired_cases]
                self.screen_scores[variant] = sum(means) / len(means)
        return paired_cases

    def _losses_so_far(self, cases: Sequence[int]) -> list[float]:
        """Return the baseline's score less the candidate's, for each repeat of each case."""
        losses = []
        for case in cases:
            repeats = zip(self.scores[BASELINE, case], self.scores[CANDIDATE, case], strict=False)
            losses += [baseline - candidate for baseline, candidate in repeats]
        return losses

    def _confirm_focused_loss(self) -> RegressOutcome:
        """Bet on the cases that most likely got worse, and return what that shows.

        It ends when the wager is won, no case is worth a look, or the rounds run out. Giving up is
        `inconclusive` if a case still looks worse, or if most rounds got no score.
        """
        wager = Wager(1 / _FOCUSED_LOSS_RISK, bets=[1.0])  # Each round scales it to its own case.
        most_rounds = max(_MOST_ROUNDS, 2 * len(self._cases))
        rounds_tried = 0
        while not wager.won:
            posterior = self._posterior()
            chance_worse = posterior.chance_worse()
            suspects = _cases_worth_a_look(chance_worse)
            if not suspects or rounds_tried >= most_rounds:
                unscored = rounds_tried - wager.rounds
                if chance_worse.max() > _LIKELY or unscored > rounds_tried / 2:
                    return "inconclusive"
                return "no-regression"
            size = min(_BATCH, _MOST_REPEATS_IN_BATCH * len(suspects))
            batch = list(islice(cycle(suspects), size))
            bets = np.clip(posterior.best_bets(), 0, _LARGEST_CASE_BET)
            rows = self._sample_cases(batch, [BASELINE, CANDIDATE], "confirming the loss")
            for case, (baseline, candidate) in zip(batch, rows, strict=True):
                if baseline is not None and candidate is not None:
                    wager.play(_at_least(baseline), _at_most(candidate), scale=bets[case])
            rounds_tried += len(batch)
        return "regressed"

    def _confirm_spread_loss(self, cases: list[int], otherwise: RegressOutcome) -> RegressOutcome:
        """Bet on repeats of the whole suite, and return what that shows.

        If the loss fades as the repeats come in, the outcome is `otherwise`.
        """
        wager = Wager(1 / _SPREAD_LOSS_RISK, SCORE_BETS)
        batch = _repeated_to_fill_a_batch(cases)
        losses = []
        for repeat in range(1, _MOST_SUITE_REPEATS + 1):
            rows = self._sample_cases(batch, [BASELINE, CANDIDATE], "repeating the suite")
            for baseline, candidate in rows:
                if baseline is not None and candidate is not None:
                    losses.append(_at_least(baseline) - _at_most(candidate))
                    wager.play(_at_least(baseline), _at_most(candidate))
            if wager.won:
                self.loss_is_spread = True
                return "regressed"
            loss, error = _mean_and_error(losses)
            if repeat > 1 and losses and loss <= error * repeat / _REPEATS_PER_ERROR:
                return otherwise
        return "inconclusive"

    def _revert_blocks(self) -> None:
        """Test the revert of each changed block, and of pairs if those explain too little."""
        singles = [frozenset([block]) for block in self._blocks]
        self._test_reverts(singles, _SINGLE_BLOCK_RISK, "reverting blocks")

        reverts = {block: self.reverts[frozenset([block])] for block in self._blocks}
        recovery = {block: revert.recovery or 0 for block, revert in reverts.items()}
        blamed = [block for block, revert in reverts.items() if revert.recovers]
        if sum(recovery[block] for block in blamed) >= _ENOUGH_RECOVERY:
            return
        unblamed = [block for block in reverts if block not in blamed]
        pairs = [frozenset(pair) for pair in combinations(unblamed, 2)]
        pairs.sort(key=lambda pair: sum(recovery[block] for block in pair), reverse=True)
        self.untried_pairs = len(pairs[_MOST_PAIRS:])
        self._test_reverts(pairs[:_MOST_PAIRS], _PAIR_RISK, "reverting pairs")

    def _test_reverts(self, variants: list[Variant], risk: float, doing: str) -> None:
        """Play each variant beside the baseline and the candidate until it is settled.

        Any of them could be blamed falsely, so they share `risk` equally.
        """
        most_rounds = _MOST_ROUNDS
        if self.loss_is_spread:
            most_rounds = max(most_rounds, _MOST_SUITE_REPEATS * len(self._cases))
        for variant in variants:
            self.reverts[variant] = RevertEvidence(len(variants) / risk, most_rounds)
        # A round with a missing score is not counted, so the batches need a limit of their own.
        # It is twice as many as the rounds would fill.
        for _ in range(2 * most_rounds // _BATCH):
            unsettled = [variant for variant in variants if self.reverts[variant].needs_more_rounds]
            if not unsettled:
                return
            batch = self._cases_for_reverts()
            rows = self._sample_cases(batch, [BASELINE, CANDIDATE, *unsettled], doing)
            for baseline, candidate, *of_reverts in rows:
                for variant, score in zip(unsettled, of_reverts, strict=True):
                    if baseline is not None and candidate is not None and score is not None:
                        self.reverts[variant].play(
                            _at_most(baseline), _at_most(candidate), _at_least(score)
                        )

    def _cases_for_reverts(self) -> list[int]:
        """Return a batch that stands for all the cases that carry the loss.

        It holds each of them equally often, or if they are many, a random draw of them.
        """
        cases = [] if self.loss_is_spread else self.worsened_cases()
        if not cases:
            cases = [case for case in self._cases if case not in self.one_sided]
        largest_batch = 2 * _BATCH
        if len(cases) > largest_batch:
            return self._random.choices(cases, k=largest_batch)
        return _repeated_to_fill_a_batch(cases)

    def _sample_cases(
        self, cases: Sequence[int], variants: Sequence[Variant], doing: str
    ) -> list[tuple[Score | None, ...]]:
        """Return a row of fresh scores for each case, with one score for each variant."""
        wanted = [(variant, case) for case in cases for variant in variants]
        return list(batched(self._sample(wanted, doing), len(variants)))

    def _sample(self, wanted: list[tuple[Variant, int]], doing: str) -> list[Score | None]:
        """Return a fresh score for each variant and case, and keep them in `scores`."""
        scores = self._oracle(wanted, doing)
        for (variant, case), score in zip(wanted, scores, strict=True):
            if score == "undecided":
                self._undecided[variant] += 1
            elif score is not None:
                self.scores[variant, case].append(score)
        return scores

    def _posterior(self) -> CasePosterior:
        """Return what all the scores so far say about which cases changed."""
        baseline = [self.scores.get((BASELINE, case), []) for case in self._cases]
        candidate = [self.scores.get((CANDIDATE, case), []) for case in self._cases]
        return CasePosterior(baseline, candidate)


def _at_least(score: Score) -> float:
    """Return a score, or the lowest that an undecided one could be."""
    return 0.0 if score == "undecided" else score


def _at_most(score: Score) -> float:
    """Return a score, or the highest that an undecided one could be."""
    return 1.0 if score == "undecided" else score


def _cases_worth_a_look(chance_worse: np.ndarray) -> list[int]:
    """Return the cases that may well have got worse, the likeliest first."""
    least_chance = max(_WORTH_A_LOOK, chance_worse.max() / _LIKELIEST_CASE_LEAD)
    return [int(case) for case in np.argsort(-chance_worse) if chance_worse[case] >= least_chance]


def _repeated_to_fill_a_batch(cases: list[int]) -> list[int]:
    """Return the whole list of cases, as many times over as it takes to fill a batch."""
    return cases * math.ceil(_BATCH / len(cases))


def _mean_and_error(losses: Sequence[float]) -> tuple[float, float]:
    """Return the mean of the losses, and its standard error.

    One imaginary deviation of 1 keeps the error above 0, because a series of equal results does not
    show that the next will be equal too.
    """
    count = max(len(losses), 1)
    mean = sum(losses) / count
    squared_deviations = sum((loss - mean) ** 2 for loss in losses)
    return mean, math.sqrt(squared_deviations + 1) / count
