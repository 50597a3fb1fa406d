"""Putting each edit through its steps, until one is confirmed and harms no guard."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxtap.context.model import Passage
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.fix.candidates import Candidate
from ctxtap.experiments.fix.confirmation import Confirmation, Verdict, screen_edits
from ctxtap.experiments.fix.controls import controls_for
from ctxtap.experiments.fix.guards import Guarding, Guards
from ctxtap.stats.rates import Count

# An edit waits behind the others if its first samples of the guards fail so many times more.
_FAILURES_TO_FALL_BEHIND = 2


@dataclass(eq=False)
class Trial:
    """One edit, and how far it has come."""

    candidate: Candidate
    look: Arm
    guard_glance: Count | None = None
    """How a first sample of each guard fared, if that put the edit behind the others."""
    confirmation: Confirmation | None = None
    verdict: Verdict | None = None
    guarding: Guarding | None = None

    @property
    def has_passed(self) -> bool:
        """Whether it is shown to help, and the guards have shown no harm."""
        return self.guarding is not None and not self.guarding.is_harmful


class Trials:
    """The trials of a run. They give a result at whatever point the run is stopped."""

    def __init__(self, run: Run, guards: Guards, guard_stage: PlannedStage | None) -> None:
        self._run = run
        self._guards = guards
        self._guard_stage = guard_stage
        self.all: list[Trial] = []

    @property
    def best(self) -> Trial | None:
        """The edit to hand over: the first that halves the failures, or else that helps."""
        passed = [trial for trial in self.all if trial.has_passed]
        return min(passed, key=lambda trial: trial.verdict != "halves", default=None)

    @property
    def is_near_tie(self) -> bool:
        return any(trial.verdict == "any-edit-helps" for trial in self.all)

    def try_in_turn(
        self, groups: Sequence[Sequence[Candidate]], usual_rate: float, spared: Sequence[Passage]
    ) -> None:
        """Try the groups of edits in order, and a group's edits by how well they look."""
        tried = sum(map(len, groups))
        for group in filter(None, groups):
            for trial in self._screen_for_harm(self._screen(group, usual_rate)):
                self._confirm_and_guard(trial, tried, usual_rate, spared)
                if self.is_near_tie or (trial.has_passed and trial.verdict == "halves"):
                    return

    def _screen(self, group: Sequence[Candidate], usual_rate: float) -> list[Trial]:
        trials = {}
        for candidate in group:
            label = f"edit {len(self.all) + 1} ({candidate.kind})"
            look = Arm(label, candidate.edits(self._run.request))
            trials[look] = Trial(candidate, look)
            self.all.append(trials[look])
        chosen = screen_edits(self._run, list(trials), usual_rate)
        for look, trial in trials.items():
            if look not in chosen:
                trial.verdict = "no-help"
        return [trials[look] for look in chosen]

    def _screen_for_harm(self, trials: list[Trial]) -> list[Trial]:
        """Put last the edits that seem to harm the guards, since a confirmation is dear."""
        if len(trials) < 2 or not self._guard_stage or self._run.options.deterministic:
            return trials
        glances = {trial: self._guards.glance(trial.candidate) for trial in trials}
        fewest = min(count.fails for count in glances.values())
        for trial, count in glances.items():
            if count.fails >= fewest + _FAILURES_TO_FALL_BEHIND:
                trial.guard_glance = count
        return sorted(trials, key=lambda trial: trial.guard_glance is not None)

    def _confirm_and_guard(
        self, trial: Trial, tried: int, usual_rate: float, spared: Sequence[Passage]
    ) -> None:
        edited = Arm(f"{trial.look.label}, confirming", trial.look.edits)
        trial.confirmation = Confirmation(edited, controls_for(self._run, trial.candidate, spared))
        trial.verdict = trial.confirmation.decide(self._run, tried, usual_rate, trial.look.not_good)
        is_no_better = trial.verdict == "helps" and self.best is not None
        if trial.verdict not in ("halves", "helps") or is_no_better:
            return
        if self._guard_stage:
            self._run.enter_stage(self._guard_stage)
        trial.guarding = self._guards.test(trial.candidate)
