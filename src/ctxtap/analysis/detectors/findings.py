"""`ctxtap diagnose` with no material: what looks wrong in a capture as a whole.

To add a detector, write a file beside this one with a `detect` function, and list it below.
"""

from collections.abc import Sequence
from itertools import islice

from ctxtap.analysis.detectors import (
    capture_warnings,
    conflict,
    duplicate_block,
    empty_block,
    falling_system_share,
    lost_instructions,
    tool_call_as_text,
    truncation_mark,
)
from ctxtap.analysis.detectors.base import Detector, DetectorInput, Finding
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store

# A judgement: more findings of one kind than this would bury the other kinds.
_MOST_OF_A_KIND = 8


def _capped(detector: Detector) -> Detector:
    return lambda given: islice(detector(given), _MOST_OF_A_KIND)


DETECTORS: Sequence[Detector] = (
    _capped(conflict.detect),
    _capped(truncation_mark.detect),
    _capped(empty_block.detect),
    _capped(duplicate_block.detect),
    falling_system_share.detect,
    lost_instructions.detect,
    tool_call_as_text.detect,
    capture_warnings.detect,
)
"""In the order in which their findings are shown."""

_BROKEN_REQUEST_DETECTORS: Sequence[Detector] = (
    _capped(truncation_mark.detect),
    _capped(empty_block.detect),
    tool_call_as_text.detect,
)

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


def broken_request_findings(store: Store | None, capture: Capture) -> list[Finding]:
    """Return the signs that a request was put together wrongly. These are all quick to find."""
    return run_detectors(store, capture, _BROKEN_REQUEST_DETECTORS)


def is_about_reply(finding: Finding) -> bool:
    """Return whether a finding bears on the reply, whichever text the model ignored."""
    return finding.code in _ABOUT_REPLY
