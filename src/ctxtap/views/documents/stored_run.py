"""Loading a stored run back into its result, and saying the same of it as its command did."""

from ctxtap.errors import InputError
from ctxtap.experiments.ablate import AblateResult
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.diagnose.result import DiagnoseResult
from ctxtap.experiments.fix.result import FixResult
from ctxtap.experiments.regress.result import RegressResult
from ctxtap.experiments.replay import ReplayResult
from ctxtap.history.results import ClassifyResult, HistoryResult
from ctxtap.store.runs import StoredRun
from ctxtap.views.document import Command, Document
from ctxtap.views.documents.ablate import ablate_document
from ctxtap.views.documents.bisect import bisect_document
from ctxtap.views.documents.diagnose import diagnose_document
from ctxtap.views.documents.fix import fix_document
from ctxtap.views.documents.history import classify_document, history_document
from ctxtap.views.documents.regress import regress_document
from ctxtap.views.documents.replay import replay_document

UNFINISHED = "unfinished"


def run_document(run: StoredRun) -> Document:
    """Return the document of a run, whether it is finished or not."""
    if not run.result:
        look_again = Command("To look again:", f"ctxtap report {run.id}")
        summary = "It is still running, or was killed."
        return Document(run.command, UNFINISHED, "", summary, [look_again])
    try:
        return _finished_run_document(run)
    except InputError as error:
        raise InputError(f"Cannot read {run.folder / 'result.json'}. {error}") from None


def _finished_run_document(run: StoredRun) -> Document:
    # The store may have been moved or copied since the result was written.
    stored = run.result | {"folder": str(run.folder)}
    match run.command:
        case "ablate":
            return ablate_document(AblateResult.from_dict(stored))
        case "bisect":
            return bisect_document(BisectResult.from_dict(stored))
        case "classify":
            return classify_document(ClassifyResult.from_dict(stored))
        case "diagnose":
            return diagnose_document(DiagnoseResult.from_dict(stored))
        case "fix":
            return fix_document(FixResult.from_dict(stored))
        case "history":
            return history_document(HistoryResult.from_dict(stored))
        case "regress":
            return regress_document(RegressResult.from_dict(stored))
        case "replay":
            return replay_document(ReplayResult.from_dict(stored))
    raise InputError(f"This ctxtap has no command {run.command!r}. Upgrade it to open the run.")
