"""The search for an intermittent failure: learn from every sample, then confirm on fresh ones."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ctxtap.stats import claims, rivals
from ctxtap.stats.betting import Wager, expected_rounds, threshold
from ctxtap.stats.claims import Claim
from ctxtap.stats.posterior import Explanation, Posterior
from ctxtap.stats.rates import Count, interval, p_fails_less
from ctxtap.stats.subsets import Evidence, Finding, Oracle, Status, Subset, Variant, fixes_for
from ctxtap.stats.watch import Watch

_NONE: Subset = frozenset()
_BATCH, _MOST_FIXES = 8, 18
_AGREEMENT, _DOUBT = 0.7, 0.1  # the shares of belief at which a confirmation starts, and is given up
_FLAT_FAILURES = 60
_DECISIVE = 6.0  # the log odds at which a rival account ends the search
_STALLED, _ONE_BY_ONE = 240, 80  # samples before single removals are tried, and the most units that it pays for


class NoisySearch:
    """`finding` is kept up to date, so a search that is stopped still tells what it knows."""

    def __init__(self, sizes: Sequence[int], ask: Oracle, seed: int, watch: Watch, left: Callable[[], int]) -> None:
        """`sizes` are the units' lengths, `watch` holds the baseline's samples, and `left` says how many remain."""
        self.finding = Finding()
        self._sizes, self._oracle, self._watch, self._left = sizes, ask, watch, left
        self._all = frozenset(range(len(sizes)))
        self._random = random.Random(seed)
        self._posterior = Posterior(len(sizes), np.random.default_rng(seed))
        self._samples: list[tuple[Subset, bool]] = [(self._all, failed) for failed in watch.series]
        self._learned = 0
        self._confirming: Counter[Subset] = Counter()
        self._evidence: Evidence = {}  # of the latest bets
        self._beliefs: Counter[Explanation] = Counter()
        self._cures: Counter[Subset] = Counter()  # fixes that held although their explanation did not
        self._retry_at = self._look_until = 0
        self._tried_singly = False

    def run(self) -> Finding:
        self._ask([_NONE] * 4)
        limit, batches = len(self._samples) + 2 * self._left(), 0  # refused arms are free, so budget cannot end it
        while len(self._samples) < limit:
            self._learn()
            if status := self._step():
                self.finding.status = "drifted" if self._watch.moved(self._baseline, closing=True) else status
                break
            if self._watch.moved(self._baseline, closing=False):
                self.finding.status = "drifted"
                break
            batches += 1
            size = max(_BATCH, len(self._samples) // 24)
            self._ask([*self._posterior.most_telling(size), *([self._all] if batches % 3 == 0 else [])])
        return self.finding

    def _step(self) -> Status | None:
        """Confirm or conclude, if the samples so far allow it."""
        leader, votes = self._beliefs.most_common(1)[0]
        settled = bool(leader.causes) and votes >= _AGREEMENT * self._beliefs.total()
        length, time = self._rival_odds()
        if settled and set(leader.causes) != set(self.finding.causes) and self._may_try() and max(length, time) < 0:
            self._confirm(leader)
        if self.finding.status == "confirmed":
            return "confirmed" if not self.finding.partial or len(self._samples) >= self._look_until else None
        if time > _DECISIVE and self._may_try() and self._start_differs():
            return "drifted"
        if length > _DECISIVE and len(self._samples) >= _STALLED and self._may_try() and self._confirm_length():
            return "length"
        if self._fix_alone(leader):
            return "confirmed"
        return "nothing" if self._is_flat() else None

    def _may_try(self) -> bool:
        """After a failed confirmation, the search gets a turn."""
        return len(self._samples) >= self._retry_at

    def _ask(self, subsets: Sequence[Subset], confirming: bool = False) -> list[bool | None]:
        """A reply with no verdict is no pass, so the posterior counts it with the failures."""
        results = self._oracle(subsets, "confirm" if confirming else "search")
        self._confirming.update(subsets if confirming else ())
        for subset, result in zip(subsets, results, strict=True):
            self._samples.append((subset, result is not False))
            if subset == self._all and result is not None:
                self._watch.series.append(result)
        return results

    def _baseline(self, count: int) -> None:
        self._ask([self._all] * count, confirming=True)

    def _learn(self) -> None:
        if new := self._samples[self._learned :]:
            self._posterior.observe([subset for subset, _ in new], [failed for _, failed in new])
            self._learned, self._beliefs = len(self._samples), self._posterior.shares()
        if self.finding.status != "confirmed":
            votes: Counter[int] = Counter()
            for explanation, count in self._beliefs.items():
                votes.update(dict.fromkeys(_NONE.union(*explanation.causes), count))
            self.finding.suspects = frozenset(u for u, count in votes.items() if count >= self._beliefs.total() / 2)
            self.finding.calls_needed = self._calls_needed()

    def _count(self, where: Callable[[Subset], bool]) -> Count:
        results = [failed for subset, failed in self._samples if where(subset)]
        return Count(sum(results), len(results))

    def _rates(self, explanation: Explanation) -> tuple[float, float]:
        fired, calm = self._count(explanation.fires), self._count(explanation.is_calm)
        return (fired.fails + 0.5) / (fired.runs + 1), (calm.fails + 0.5) / (calm.runs + 1)

    def _confirm(self, explanation: Explanation) -> None:
        fixes = fixes_for(explanation.causes)
        if len(fixes) > _MOST_FIXES:
            return

        def doubted() -> bool:
            self._learn()
            return self._beliefs[explanation] < _DOUBT * self._beliefs.total()

        wanted = claims.of_explanation(explanation, self._all, self._sizes)
        won = self._play(wanted, *self._rates(explanation), doubted)
        self._retry_at = len(self._samples) + 2 * _BATCH
        if len(won) < len(wanted):
            self._cures.update(self._all - claim.better.kept for claim in won if claim.kind == "necessary")
            return
        self.finding = Finding("confirmed", list(explanation.causes), fixes, explanation.required, _NONE.union(*fixes))
        self.finding.evidence = self._evidence
        self._find_suppressor(explanation)
        # The second look: with the causes held out, a long request must fail no more than a short one.
        cured = self._count(lambda kept: explanation.is_calm(kept) and 2 * len(kept) > len(self._all))
        floor = self._count(lambda kept: explanation.is_calm(kept) and 2 * len(kept) <= len(self._all))
        self.finding.partial = p_fails_less(floor, cured) < 0.02
        self._look_until = len(self._samples) + min(len(self._samples), self._left() // 2)

    def _play(
        self, wanted: Sequence[Claim], high: float, low: float, doubted: Callable[[], bool], goal: float | None = None
    ) -> list[Claim]:
        """Bet on every claim until all are won or one is lost. All must hold, so they need not share the risk."""
        goal = goal or self._watch.next_threshold()
        wagers = {claim: Wager(high, low, goal) for claim in wanted}
        unchecked, self._evidence = 0, {}
        while playing := {claim: wager for claim, wager in wagers.items() if not wager.won}:
            if any(wager.lost for wager in playing.values()):
                break
            if unchecked >= max(2 * _BATCH, len(self._samples) // 8):
                if doubted():
                    break
                unchecked = 0
            arms = list(dict.fromkeys(arm for claim in playing for arm in (claim.worse, claim.better)))
            drawn = [arm.draw(self._sizes, self._random) for arm in arms]
            for number, (arm, kept) in enumerate(zip(arms, drawn, strict=True)):
                self._evidence.setdefault(arm, []).append((kept, self._confirming[kept] + drawn[:number].count(kept)))
            results = dict(zip(arms, self._ask(drawn, confirming=True), strict=True))
            unchecked += len(arms)
            for claim, wager in playing.items():
                # No verdict counts against the claim, except that a missing required unit may just stop the action.
                worse = results[claim.worse] or (results[claim.worse] is None and claim.kind == "required")
                wager.play(worse, results[claim.better] is not False)
        return [claim for claim, wager in wagers.items() if wager.won]

    def _fix_alone(self, leader: Explanation) -> bool:
        """Real models often fail for other reasons once most of the prompt is gone. Then only a fix can be shown."""
        samples, baseline = len(self._samples), self._watch.count
        if not self._tried_singly and samples >= min(_STALLED, 12 * len(self._all)) and self._worth_trying_singly():
            self._tried_singly = True
            self._cures.update(dict.fromkeys(self._single_cures(), 3))
        for fix, times in self._cures.most_common(1):
            if times >= 3 or self._left() < 100 or (self._floor_fails() and (times == 2 or samples >= _STALLED)):
                del self._cures[fix]
                cured = self._count((self._all - fix).__eq__)
                wanted = claims.of_fix(fix, self._all, leader.units)
                high, low = (baseline.fails + 0.5) / (baseline.runs + 1), (cured.fails + 1) / (cured.runs + 2)
                if len(self._play(wanted, high, low, lambda: False)) == len(wanted):
                    self.finding = Finding("confirmed", fixes=[fix], suspects=fix, evidence=self._evidence)
                    return True
        return False

    def _single_cures(self) -> Iterable[Subset]:
        """Leave each unit out, and keep sampling the better half."""
        arms = [self._all - {unit} for unit in sorted(self._all)]
        for repeats in (2, 2, 4, 6):
            self._ask(arms * repeats)
            arms.sort(key=lambda arm: self._count(arm.__eq__).rate)
            arms = arms[: max(1, math.ceil(len(arms) / 2.5))]
        return [self._all - arm for arm in arms[:1] if p_fails_less(self._count(arm.__eq__), self._watch.count) < 0.05]

    def _find_suppressor(self, explanation: Explanation) -> None:
        """A unit without which the cause fails more: it hides part of the failure, and removing it would harm."""
        fired = [(subset, failed) for subset, failed in self._samples if explanation.fires(subset)]
        everything = Count(sum(failed for _, failed in fired), len(fired))
        runs, fails = Counter(u for s, _ in fired for u in s), Counter(u for s, failed in fired if failed for u in s)
        splits = {
            unit: (Count(fails[unit], runs[unit]), Count(everything.fails - fails[unit], everything.runs - runs[unit]))
            for unit in self._all - explanation.units
        }
        unit = min(splits, key=lambda unit: p_fails_less(*splits[unit]), default=None)
        if unit is not None and p_fails_less(*splits[unit]) < 0.1 / len(splits):
            low, high = ((count.fails + 1) / (count.runs + 2) for count in splits[unit])
            claim = Claim("suppresses", Variant(self._all - {unit}), Variant(self._all))
            if self._left() > 12 * expected_rounds(high, low, 20) and self._play([claim], high, low, lambda: False, 20):
                self.finding.suppressors = frozenset({unit})
                self.finding.evidence[claim.worse] = self._evidence[claim.worse]

    def _rival_odds(self) -> tuple[float, float]:
        """The log odds that length, and that the passing of time, explain the samples better than anything else."""
        failed, total = [failed for _, failed in self._samples], sum(self._sizes) or 1
        shares = [sum(self._sizes[unit] for unit in subset) / total for subset, _ in self._samples]
        elapsed = np.linspace(0, 1, len(failed))
        length = rivals.rising_log_evidence(shares, failed) if len(self._all) > 3 else -math.inf
        time = max(rivals.rising_log_evidence(clock.tolist(), failed) for clock in (elapsed, 1 - elapsed))
        others = max(self._posterior.best_log_evidence(), rivals.flat_log_evidence(Count(sum(failed), len(failed))))
        return length - max(others, time), time - max(others, length)

    def _start_differs(self) -> bool:
        """The search asks other things as it learns, so only the same subsets over again can show a drift."""
        start = self._samples[: 4 * _BATCH]
        again = self._ask([subset for subset, _ in start])
        before, after = Count(sum(f for _, f in start), len(start)), Count(len(start) - again.count(False), len(start))
        self._retry_at = len(self._samples) + 4 * _BATCH
        return min(p_fails_less(before, after), p_fails_less(after, before)) < 0.001

    def _confirm_length(self) -> bool:
        """A random third of the units, drawn afresh each time, must fail less than all of them."""
        third = frozenset(sorted(self._all)[::3])
        short = self._count(lambda kept: 2 * len(kept) <= len(self._all))
        claim = Claim("length", Variant(self._all), Variant(_NONE, third, self._all))
        high, low = ((count.fails + 1) / (count.runs + 2) for count in (self._watch.count, short))
        won = self._play([claim], high, low, lambda: False, 20)
        self._learn()
        self._retry_at = len(self._samples) + 4 * _BATCH
        if not won or self._rival_odds()[0] <= _DECISIVE:
            return False
        self.finding.evidence = self._evidence
        return True

    def _is_flat(self) -> bool:
        """Whether a cause that at least doubled the rate would have shown by now."""
        everything, n = self._count(lambda _: True), len(self._all)
        if everything.fails < _FLAT_FAILURES or self._cures:
            return False
        if rivals.flat_log_evidence(everything) < self._posterior.best_log_evidence():
            return False
        floor, top = self._count(lambda kept: 10 * len(kept) < n), self._count(lambda kept: 10 * len(kept) > 9 * n)
        if interval(floor)[0] < interval(top)[1] / 2.5:
            self._ask([_NONE, self._all] * _BATCH)
            return False
        return self._tried_singly or not self._worth_trying_singly()

    def _worth_trying_singly(self) -> bool:
        return len(self._all) <= _ONE_BY_ONE and self._watch.count.rate >= 0.5 and self._floor_fails()

    def _floor_fails(self) -> bool:
        return self._count(lambda kept: 10 * len(kept) < len(self._all)).rate >= 0.6 * self._watch.count.rate

    def _calls_needed(self) -> int:
        """A rough figure: the doubt that is left over what one sample tells, and then a confirmation."""
        leader, votes = self._beliefs.most_common(1)[0]
        high = (self._watch.count.fails + 0.5) / (self._watch.count.runs + 1)
        low = min(self._rates(leader)[1], high / 2) if leader.causes else high / 5
        doubt = 2 * math.log2(len(self._all) + 1) * (1 - votes / self._beliefs.total())
        arms = 2 + max(len(leader.causes), 1) + len(fixes_for(leader.causes[:3]))
        return round(2 * doubt / capacity(high, low) + 1.2 * arms * expected_rounds(high, low, threshold(1)))


def capacity(high: float, low: float) -> float:
    """The most bits that one sample can carry, when it fails at one rate or the other."""

    def entropy(p: float) -> float:
        return -sum(q * math.log2(q) for q in (p, 1 - p) if q > 0)

    mixes = (step / 20 for step in range(1, 20))
    return max(entropy(w * high + (1 - w) * low) - w * entropy(high) - (1 - w) * entropy(low) for w in mixes)
