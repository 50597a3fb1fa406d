"""`ctxtap classify` and `ctxtap history`, from their options to a stored result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxtap.history.first_bad import SPOT_CHECKS, FirstBadSearch
from ctxtap.history.git_timeline import checked_out_commit
from ctxtap.history.manifest_timeline import Manifest
from ctxtap.history.results import (
    ClassifyResult,
    HistoryQuote,
    HistoryResult,
    LogEntry,
    RevisionVerdict,
    TrialStopReason,
)
from ctxtap.history.timeline import Revision, Timeline, TrialSite
from ctxtap.history.trial_command import open_runner
from ctxtap.history.trial_run import TrialOptions, TrialRun, TrialsSpentError

# A manifest this short is judged whole, because a search with its checks would save little and
# could miss a break. The number is a judgement.
_LONGEST_SCANNED_MANIFEST = 24
# A rough guess, for the quote only, at the trials that one verdict takes.
_USUAL_TRIALS = 30
# The verdicts that a suspect usually takes: its parent, itself, its change undone, its change
# applied, and one neighbour that the search did not visit.
_USUAL_CROSS_CHECKS = 5
# --confirm judges the suspect and its parent.
_BROADER_CHECKS = 2


@dataclass(frozen=True)
class HistoryOptions:
    """The flags that only `history` has."""

    timeline: Timeline
    max_trials: int
    """For the whole search. The policy has its own limit for one revision."""
    scan: bool = False
    confirm: Sequence[str] = ()
    """A broader trial command, to confirm the answer on."""

    @property
    def judges_every_entry(self) -> bool:
        if self.scan:
            return True
        is_short = len(self.timeline.ids) <= _LONGEST_SCANNED_MANIFEST
        return is_short and isinstance(self.timeline, Manifest)


def classify_here(options: TrialOptions) -> ClassifyResult:
    """Judge whatever is checked out in the working folder, and store the run."""
    run = TrialRun("classify", options)
    folder = Path.cwd()
    commit = checked_out_commit(folder)
    with run.noting_errors(), open_runner(options.access, run.id) as runner:
        classification = run.classify(
            runner, options.command, TrialSite(folder), commit or "(no commit)", why="classify"
        )
    result = ClassifyResult(
        run=run.id,
        folder=str(run.folder),
        policy_digest=options.policy.digest,
        verdict=classification.verdict,
        reason=classification.reason,
        pass_=classification.pass_,
        fail=classification.fail,
        errors=classification.errors,
        trials=classification.trials,
        revision=commit,
    )
    return run.finish(result)


def quote_history(history_options: HistoryOptions, options: TrialOptions) -> HistoryQuote:
    """Return about how many trials a search would run, without running any."""
    entries = len(history_options.timeline.ids)
    verdicts = entries
    if not history_options.judges_every_entry:
        ends = 2
        halvings = math.ceil(math.log2(entries))
        verdicts = min(entries, ends + halvings + SPOT_CHECKS)
    verdicts += _USUAL_CROSS_CHECKS
    if history_options.confirm:
        verdicts += _BROADER_CHECKS
    trials = verdicts * min(_USUAL_TRIALS, options.policy.max_trials)
    return HistoryQuote(
        expected_trials=min(trials, history_options.max_trials),
        max_trials=history_options.max_trials,
        warnings=history_options.timeline.warnings(),
    )


def search_history(
    history_options: HistoryOptions,
    options: TrialOptions,
    on_verdict: Callable[[LogEntry], None] | None = None,
) -> HistoryResult:
    """Find the first bad entry of a timeline, and store the run.

    A search that is interrupted, or runs out of trials, returns what it knows by then.
    """
    timeline = history_options.timeline
    run = TrialRun("history", options, history_options.max_trials, on_verdict)

    def judge(revision: Revision, why: str, broader: bool) -> RevisionVerdict:
        command = history_options.confirm if broader else options.command
        site = timeline.prepare(revision)
        return run.classify(runner, command, site, timeline.ids[revision.index], why).verdict

    search = FirstBadSearch(
        timeline, judge, history_options.judges_every_entry, bool(history_options.confirm)
    )
    stopped: TrialStopReason | None = None
    try:
        with run.noting_errors(), open_runner(options.access, run.id) as runner, timeline.opened():
            search.run()
    except TrialsSpentError:
        stopped = "budget"
    except KeyboardInterrupt:
        stopped = "interrupted"
    result = HistoryResult(
        run=run.id,
        folder=str(run.folder),
        policy_digest=options.policy.digest,
        stopped=stopped,
        warnings=timeline.warnings(),
        outcome=search.outcome,
        summary=search.summary,
        first_bad=search.first_bad,
        range=search.suspects,
        causes=search.causes,
        transitions=search.transitions,
        checks=search.checks,
    )
    return run.finish(result)
