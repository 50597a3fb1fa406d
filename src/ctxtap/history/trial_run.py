"""One run of `classify` or `history`: its budget of trials, its log, and its artifacts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ctxtap.history.classify import Classification, classify
from ctxtap.history.policy import Policy
from ctxtap.history.results import LogEntry, Trial, TrialRunResult
from ctxtap.history.timeline import TrialSite
from ctxtap.history.trial_command import ModelAccess, TrialRunner, refuse_missing_program
from ctxtap.results import plain
from ctxtap.store.run_journal import Journal, run_masker, write_result


@dataclass(frozen=True)
class TrialOptions:
    """The flags that `classify` and `history` share."""

    command: Sequence[str]
    """The user's command, of which each run is one trial."""
    policy: Policy
    access: ModelAccess
    typed_command: str = ""
    """The command line that asked for the run, fit to be stored."""


class TrialsSpentError(Exception):
    """The run has used all of its trials."""


class TrialRun:
    """Classifies revisions, and keeps the evidence on each in the run's folder."""

    def __init__(
        self,
        name: str,
        options: TrialOptions,
        max_trials: int | None = None,
        on_verdict: Callable[[LogEntry], None] | None = None,
    ) -> None:
        """Make the folder for a run of the command `name`."""
        refuse_missing_program(options.command)
        self._options = options
        self._max_trials = max_trials
        self._on_verdict = on_verdict
        self._log: list[LogEntry] = []
        self._trials_run = 0
        self._withheld: list[str] = []
        question = {
            "command": name,
            "captures": [],
            "policy": asdict(options.policy),
            "policy_digest": options.policy.digest,
        }
        self._journal = Journal(options.access.dumps, question, seed=0, masker=run_masker())
        self._journal.open()

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def folder(self) -> Path:
        return self._journal.folder

    def noting_errors(self) -> AbstractContextManager[None]:
        return self._journal.noting_errors()

    def classify(
        self,
        runner: TrialRunner,
        command: Sequence[str],
        site: TrialSite | None,
        revision: str,
        why: str,
    ) -> Classification:
        """Judge a revision by trials of a command, and log it even if that is cut short.

        With no `site`, the revision could not be built, and is skipped. Raises TrialsSpentError.
        """
        policy = self._options.policy
        classification = Classification(policy.digest)
        self._withheld = runner.withheld
        try:
            if site is None:
                return classification.settle("skip", "The change does not apply cleanly.")
            return classify(
                policy,
                lambda: self._run_trial(runner, command, site, len(classification.trials)),
                classification,
            )
        finally:
            self._record(classification, revision, why)

    def finish[R: TrialRunResult](self, result: R) -> R:
        """Fill in the fields of a result that say what the run took, and store it."""
        filled_in = replace(
            result,
            log=list(self._log),
            trials_run=self._trials_run,
            withheld=self._withheld,
            command=self._options.typed_command,
        )
        finished: R = self._journal.masker.value(filled_in)
        write_result(self.folder, finished)
        return finished

    def _run_trial(
        self, runner: TrialRunner, command: Sequence[str], site: TrialSite, number: int
    ) -> Trial:
        if self._trials_run == self._max_trials:
            raise TrialsSpentError
        self._trials_run += 1
        variables = {**site.variables, "CTXTAP_TRIAL": str(number)}
        return runner.run(command, site.folder, self._options.policy.timeout, variables)

    def _record(self, classification: Classification, revision: str, why: str) -> None:
        """Write a classification's artifact, and add it to the log."""
        policy = asdict(self._options.policy)
        artifact = plain(classification) | {"revision": revision, "why": why, "policy": policy}
        file_name = f"revision-{len(self._log) + 1:03}.json"
        path = self._journal.save_json(file_name, artifact)
        entry = LogEntry(
            id=revision,
            why=why,
            verdict=classification.verdict,
            reason=classification.reason,
            artifact=str(path),
            said=_last_line_printed(classification.trials),
        )
        self._log.append(entry)
        self._journal.append("log.jsonl", asdict(entry))
        if self._on_verdict:
            self._on_verdict(entry)


def _last_line_printed(trials: Sequence[Trial]) -> str:
    for trial in reversed(trials):
        output = trial.output.strip()
        if output:
            return output.rpartition("\n")[2]
    return ""
