"""What ends a `fix` before it spends: a rule that was never sent, or a broken request."""

from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.detectors.findings import broken_request_findings
from ctxtap.analysis.five_questions import OfflineAnswers
from ctxtap.checks.checks import Checks
from ctxtap.experiments.diagnose.result import diagnose_result
from ctxtap.experiments.fix.result import FixResult
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store

# A working app shows these too: an agent cuts long results, and a tool may return nothing.
_USUAL_CODES = ("truncation-mark", "empty-block", "tool-call-as-text")


def if_not_sent(answers: OfflineAnswers) -> FixResult | None:
    """Return the result for material that did not reach the model, or is not known to have."""
    present = answers.questions["present"]
    if present.answer == "yes":
        return None
    if present.answer == "unknown":
        diagnosis = diagnose_result("unknown", present.certainty, answers)
        summary = f"{diagnosis.summary} {present.evidence}"
        return FixResult("inconclusive", summary, advice=diagnosis.fix)
    diagnosis = diagnose_result("absent", present.certainty, answers)
    summary = f"{diagnosis.summary} {present.evidence}"
    return FixResult("not-sent", summary, findings=diagnosis.findings, advice=diagnosis.fix)


def if_broken(store: Store, capture: Capture, checks: Checks) -> FixResult | None:
    """Return the result for a request that was put together wrongly."""
    findings = [
        finding
        for finding in broken_request_findings(store, capture)
        if _must_be_mended(finding, capture, checks)
    ]
    if not findings:
        return None
    summary = (
        "The request is put together wrongly, which no wording mends. Correct that first, and "
        "record the call again."
    )
    return FixResult("not-fixed", summary, findings=findings)


def _must_be_mended(finding: Finding, capture: Capture, checks: Checks) -> bool:
    if finding.code == "stop-sequence":
        return not checks.is_final(capture.reply)  # No further text could have saved the reply.
    return finding.code not in _USUAL_CODES
