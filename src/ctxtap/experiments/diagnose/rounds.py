"""How a diagnosis samples: first the failure itself, then rounds of arms beside a baseline.

Each round has a baseline of its own that is sampled in step with its arms, so a drifting upstream
cannot pass for a cure. An arm leaves the round as soon as it is settled either way.
"""

from collections.abc import Sequence
from dataclasses import replace

from ctxtap.experiments.core.arms import Arm, Effect
from ctxtap.experiments.core.compare_arms import SequentialTest
from ctxtap.experiments.core.run import Run
from ctxtap.stats.probe import looks_cured
from ctxtap.stats.rates import Count
from ctxtap.stats.reproduction import sample_until_reproduced

# Samples of each arm between two looks. Fewer would waste no calls, but leave threads idle.
_BATCH = 3
# The first batch is larger, because nothing can be settled sooner.
_FIRST_BATCH = 2 * _BATCH


class Rounds:
    """Takes the samples of one diagnosis, and keeps its arms and effects for the result."""

    def __init__(self, run: Run, most_samples: int, comparisons: int) -> None:
        self._run = run
        self._most_samples = most_samples
        self._rounds = 0
        self.arms: list[Arm] = []
        self.effects: list[Effect] = []
        self.baselines: dict[Arm, Arm] = {}
        """For each arm that has played, the baseline that ran beside it."""
        self.test = SequentialTest(run.options.deterministic, comparisons)
        """For arms that could give a verdict, which share the risk of a false one."""
        self.follow_up_test = SequentialTest(run.options.deterministic)
        """For follow-ups, which can only take a verdict away and so need no share of that risk."""

    def tune(self, comparisons: int, usual_rate: float) -> None:
        """Fit the tests to the failure rate that the reproduction showed."""
        self.test = replace(self.test, comparisons=comparisons, usual=usual_rate)
        self.follow_up_test = replace(self.follow_up_test, usual=usual_rate)

    def reproduce(self) -> Arm:
        """Sample the unedited request until it has failed a few times, or has had all samples."""
        arm = Arm("reproduction")
        self.arms.append(arm)

        def take(samples: int) -> Count:
            self._run.measure([arm], samples, "reproducing")
            return arm.count

        if not self._run.options.deterministic:
            sample_until_reproduced(take, batch=_FIRST_BATCH, most=self._most_samples)
            return arm
        # A deterministic run takes all its samples, to see that it really is one.
        while len(arm.samples) < self._most_samples:
            take(min(self._most_samples - len(arm.samples), _FIRST_BATCH))
        return arm

    def play(
        self, arms: Sequence[Arm | None], doing: str, pair: tuple[Arm, Arm] | None = None
    ) -> Arm:
        """Sample arms beside a new baseline, and return that baseline.

        An arm is sampled until it is settled, or has had all samples. A `pair` of an edit and its
        control go on together, until it is also known whether the edit beats the control.
        """
        self._rounds += 1
        baseline = Arm("baseline" if self._rounds == 1 else f"baseline, round {self._rounds}")
        playing = [arm for arm in arms if arm]
        self.arms += [baseline, *playing]
        self.baselines |= dict.fromkeys(playing, baseline)

        unsettled = playing
        while unsettled and len(baseline.samples) < self._most_samples:
            self._run.measure([baseline, *unsettled], self._next_batch(baseline), doing)
            unsettled = [arm for arm in unsettled if not self._is_settled(arm, baseline, pair)]

        effects = [arm.effect(baseline) for arm in playing]
        self.effects += [effect for effect in effects if effect]
        return baseline

    def glance(self, arms: Sequence[Arm], samples: int, doing: str) -> None:
        """Take a few samples of each arm, with no baseline."""
        self.arms += arms
        self._run.measure(arms, samples, doing)

    def seems_cured(self, arm: Arm) -> bool:
        """Return whether a quick look finds that an arm fails far less. It claims nothing."""
        self.arms.append(arm)

        def sample(count: int) -> list[bool]:
            taken = self._run.sample([arm] * count, "looking for conflicting text", explores=True)
            return [one.outcome != "pass" for one in taken]

        if self._run.options.deterministic:
            return sample(1) == [False]
        return looks_cured(sample, self.test.usual)

    def _is_settled(self, arm: Arm, baseline: Arm, pair: tuple[Arm, Arm] | None) -> bool:
        """Return whether an arm needs no more samples."""
        if pair is None or arm not in pair:
            return self.test.settled(arm, baseline)
        edit, control = pair
        if not self.test.settled(edit, baseline):
            return False
        return (
            not self.test.helps(edit, baseline)
            or self.follow_up_test.helps(edit, control)
            or self.test.helps(control, baseline)
        )

    def _next_batch(self, baseline: Arm) -> int:
        """Return how many samples of each arm to take before the next look."""
        left = self._most_samples - len(baseline.samples)
        if self._run.options.deterministic:
            return left
        return min(left, _BATCH if baseline.samples else _FIRST_BATCH)


def versus(arm: Arm, baseline: Arm) -> str:
    """Return words for how an arm did, such as "fails 1 of 9 times (the baseline fails 7 of 9)"."""
    count = arm.count
    if not count.samples:
        return "gave no reply that could be judged"
    if count.fails:
        outcome = f"fails {count.fails} of {count.samples} times"
    else:
        outcome = f"passes all {count.samples} times"
    if undecided := arm.tally("undecided"):
        outcome += f", with {undecided} more undecided"
    return f"{outcome} (the baseline fails {baseline.count})"
