"""The findings that are quick enough to look for in every call, as a capture's warnings.

The recorder stores them. A capture that it did not see, such as an imported one, gets them when it
is shown. `diagnose` always looks afresh, and so leaves these warnings out.
"""

from ctxtap.store.capture import Capture
from ctxtap.store.reading import READING

WARNING_CODES = (
    "unfilled-placeholder",
    "stringified-object",
    "escaped-text",
    "garbled-text",
    "repeated-text",
    "base64-as-text",
    "duplicate-tool-name",
    "unanswered-tool-call",
    "stop-sequence",
)
"""Each needs no capture but the one that it is about."""


def note_findings(capture: Capture) -> None:
    """Change a capture's own warnings to hold the first finding of each of these codes."""
    # Imported here, because `show` of a capture that has its warnings needs no parser.
    from ctxtap.analysis.detectors.findings import findings_with_codes

    findings = findings_with_codes(None, capture, WARNING_CODES) if capture.is_parsed else []
    meta = capture.meta
    for code in WARNING_CODES:
        meta.drop_warnings(code)
        messages = [finding.message for finding in findings if finding.code == code]
        if messages:
            more = " `ctxtap diagnose` lists more." if len(messages) > 1 else ""
            meta.warn(code, messages[0] + more)
    meta.scanned = READING


def with_findings(capture: Capture) -> Capture:
    """Return the capture with these warnings. The one passed in is not changed."""
    # The history that was joined to a request has moved its blocks.
    if capture.meta.scanned == READING and not capture.meta.has_warning("joined"):
        return capture
    duplicate = capture.with_warnings(())
    note_findings(duplicate)
    # `show --json` gives the fields of the stored file.
    duplicate.meta.scanned = capture.meta.scanned
    return duplicate
