"""What is still wrong with a request that fails in isolation, before the model takes the blame."""

from ctxtap.analysis.detectors import stop_sequence
from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.detectors.findings import broken_request_findings
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.run import Run
from ctxtap.store.meta import RawMeta


def remaining_faults(run: Run, isolated: Arm) -> list[Finding]:
    """Return the capture's findings that the isolated request has too, and those of its replies."""
    capture = run.capture
    meta = RawMeta(**capture.meta.copy().raw_fields())
    isolated_capture = capture.with_body(meta, run.body(isolated.edits))
    codes = {finding.code for finding in broken_request_findings(None, isolated_capture)}
    in_both = [one for one in broken_request_findings(None, capture) if one.code in codes]
    return in_both + [one for one in _early_endings(run, isolated) if one.code not in codes]


def _early_endings(run: Run, arm: Arm) -> list[Finding]:
    """Return why most of an arm's failing replies may have ended before they could pass."""
    open_ended = [reply for reply in arm.replies("fail") if not run.options.checks.is_final(reply)]
    half = arm.tally("fail") / 2
    if sum(reply.hit_token_limit for reply in open_ended) > half:
        message = "The failing replies stopped at their token limit."
        return [Finding("reply-truncated", message, [], "Raise the request's output limit.")]
    stopped = [stop_sequence.in_replay(run.capture, reply) for reply in open_ended]
    findings = [finding for finding in stopped if finding]
    return findings[:1] if len(findings) > half else []
