"""`ctxtap diagnose` with no material: what looks wrong in a capture as a whole.

To add a detector, write a file beside this one with a `detect` function, and list it below.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from ctxtap.analysis.detectors import (
    base64_as_text,
    capture_warnings,
    duplicate_block,
    duplicate_tool_name,
    empty_block,
    escaped_text,
    falling_system_share,
    garbled_text,
    lost_instructions,
    reasoning_dropped,
    repeated_text,
    reversed_history,
    stop_sequence,
    stringified_object,
    tool_call_as_text,
    truncation_mark,
    unanswered_tool_call,
    unfilled_placeholder,
)
from ctxtap.analysis.detectors.base import Detector, DetectorInput, Finding
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store

# A judgement: more findings of one kind than this would bury the other kinds.
_MOST_OF_A_KIND = 8


def _capped(detector: Detector) -> Detector:
    return lambda given: islice(detector(given), _MOST_OF_A_KIND)


def _conflicts(given: DetectorInput) -> Iterable[Finding]:
    # Imported here, because its grammar is slow to load and the recorder never needs it.
    from ctxtap.analysis.detectors import conflict

    return conflict.detect(given)


_BROKEN_REQUEST: Mapping[str, Detector] = {
    "unfilled-placeholder": _capped(unfilled_placeholder.detect),
    "stringified-object": _capped(stringified_object.detect),
    "escaped-text": _capped(escaped_text.detect),
    "garbled-text": _capped(garbled_text.detect),
    "repeated-text": _capped(repeated_text.detect),
    "base64-as-text": _capped(base64_as_text.detect),
    "duplicate-tool-name": _capped(duplicate_tool_name.detect),
    "unanswered-tool-call": _capped(unanswered_tool_call.detect),
    "reversed-history": reversed_history.detect,
    "reasoning-dropped": reasoning_dropped.detect,
    "stop-sequence": stop_sequence.detect,
}
_BY_CODE: Mapping[str, Detector] = {
    **_BROKEN_REQUEST,
    "conflict": _capped(_conflicts),
    "truncation-mark": _capped(truncation_mark.detect),
    "empty-block": _capped(empty_block.detect),
    "duplicate-block": _capped(duplicate_block.detect),
    "falling-system-share": falling_system_share.detect,
    "lost-instructions": lost_instructions.detect,
    "tool-call-as-text": tool_call_as_text.detect,
    **dict.fromkeys(capture_warnings.CODES, capture_warnings.detect),
}

CODES: Sequence[str] = tuple(_BY_CODE)
"""Every code that a finding can have."""

DETECTORS: Sequence[Detector] = tuple(dict.fromkeys(_BY_CODE.values()))
"""In the order in which their findings are shown."""

LOOKED_FOR: Sequence[str] = (
    "unfilled placeholders",
    "stringified objects",
    "escaped or garbled text",
    "files sent as base64 text",
    "repeated, empty, cut or lost text",
    "tools of one name",
    "unanswered tool calls",
    "turns out of order",
    "dropped reasoning",
    "a reply that was stopped early or writes a tool call as text",
    "a full window",
    "plainly conflicting values",
)
"""What `run_detectors` looks for, in words that can be listed in a sentence."""

_ABOUT_REPLY = (
    "stop-sequence",
    "reasoning-dropped",
    "tool-call-as-text",
    "reply-truncated",
    "unanswered-tool-call",
    "duplicate-tool-name",
    "reversed-history",
)


def run_detectors(
    store: Store | None, capture: Capture, detectors: Sequence[Detector] = DETECTORS
) -> list[Finding]:
    """Return what looks wrong in a parsed capture. None of it is shown to have caused a failure.

    Without a store, whatever needs the conversation's earlier requests is not looked for.
    """
    given = DetectorInput(capture, store)
    return [finding for detect in detectors for finding in detect(given)]


def findings_with_codes(
    store: Store | None, capture: Capture, codes: Collection[str]
) -> list[Finding]:
    """Return the findings of some of `CODES`, without running the other detectors."""
    detectors = dict.fromkeys(detect for code, detect in _BY_CODE.items() if code in codes)
    findings = run_detectors(store, capture, list(detectors))
    return [finding for finding in findings if finding.code in codes]


def broken_request_findings(store: Store | None, capture: Capture) -> list[Finding]:
    """Return the signs that a request was put together wrongly. These are all quick to find."""
    codes = (*_BROKEN_REQUEST, "truncation-mark", "empty-block", "tool-call-as-text")
    return findings_with_codes(store, capture, codes)


def is_about_reply(finding: Finding) -> bool:
    """Return whether a finding bears on the reply, whichever text the model ignored."""
    return finding.code in _ABOUT_REPLY
