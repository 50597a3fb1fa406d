"""Loading a stored run back into its result, and saying the same of it as its command did."""

from collections.abc import Callable
from typing import Any

from ctxtap.errors import InputError
from ctxtap.experiments.ablate import AblateResult
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.diagnose.result import DiagnoseResult
from ctxtap.experiments.fix.result import FixResult
from ctxtap.experiments.regress.result import RegressResult
from ctxtap.experiments.replay import ReplayResult
from ctxtap.history.results import ClassifyResult, HistoryResult
from ctxtap.results import Result
from ctxtap.store.run_replies import paid_replies
from ctxtap.store.runs import StoredRun
from ctxtap.text import clip, plural
from ctxtap.views.document import Command, Document
from ctxtap.views.documents.ablate import ablate_document
from ctxtap.views.documents.bisect import bisect_document
from ctxtap.views.documents.diagnose import diagnose_document
from ctxtap.views.documents.fix import fix_document
from ctxtap.views.documents.history import classify_document, history_document
from ctxtap.views.documents.regress import regress_document
from ctxtap.views.documents.replay import replay_document

UNFINISHED = "unfinished"
# A provider's error can be a whole web page, and it is shown within a summary.
_LONGEST_ERROR = 300

_COMMANDS: dict[str, tuple[type[Result], Callable[[Any], Document]]] = {
    "ablate": (AblateResult, ablate_document),
    "bisect": (BisectResult, bisect_document),
    "classify": (ClassifyResult, classify_document),
    "diagnose": (DiagnoseResult, diagnose_document),
    "fix": (FixResult, fix_document),
    "history": (HistoryResult, history_document),
    "regress": (RegressResult, regress_document),
    "replay": (ReplayResult, replay_document),
}


def stored_result(run: StoredRun) -> Result | None:
    """Return the result of a run, or None if it has none."""
    if not run.result:
        return None
    try:
        if run.command not in _COMMANDS:
            raise InputError(
                f"This ctxtap has no command {run.command!r}. Upgrade it to open the run."
            )
        result_type, _ = _COMMANDS[run.command]
        # The store may have been moved or copied since the result was written.
        return result_type.from_dict(run.result | {"folder": str(run.folder)})
    except InputError as error:
        raise InputError(f"Cannot read {run.folder / 'result.json'}. {error}") from None


def document_of(run: StoredRun, result: Result | None) -> Document:
    """Return the document of a run, given its `stored_result`."""
    if result is None:
        return _document_without_result(run)
    _, make_document = _COMMANDS[run.command]
    return make_document(result)


def _document_without_result(run: StoredRun) -> Document:
    if run.error:
        return Document(run.command, "error", "", f"It ended in an error. {run.error}")
    replies = paid_replies(run.folder)
    summary = f"It has no result after {plural(len(replies), 'call')}. "
    # An earlier release stored no error, other than in the reply.
    if replies and replies[-1].reply.error:
        error = clip(replies[-1].reply.error, _LONGEST_ERROR)
        summary += f"The last of them ended in an error: {error}"
    else:
        summary += "It is still running, or was killed."
    look_again = Command("To look again:", f"ctxtap report {run.id}")
    return Document(run.command, UNFINISHED, "", summary, [look_again])
