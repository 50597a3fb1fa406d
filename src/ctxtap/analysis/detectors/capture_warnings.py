"""Those of a capture's own warnings that may explain a bad reply, each under its own code."""

from collections.abc import Iterator

from ctxtap.analysis.changes.lost_blocks import with_losses
from ctxtap.analysis.detectors.base import DetectorInput, Finding

_FIXES = {
    "server-truncated": "Raise the server's context size.",
    "low-headroom": "Trim the context, or reserve less output.",
    "reply-truncated": "Raise the request's output limit.",
    "block-dropped": "Pin what must stay.",
    "block-truncated": "Find the length limit that cuts it.",
    "block-emptied": "Pin what must stay.",
    "prefix-broken": "Keep earlier blocks as they were.",
}
CODES = tuple(_FIXES)


def detect(given: DetectorInput) -> Iterator[Finding]:
    capture = given.capture
    if given.store is not None:
        capture = with_losses(given.store, capture)
    for warning in capture.meta.warnings:
        if warning.code in _FIXES:
            yield Finding(warning.code, warning.message, blocks=[], fix=_FIXES[warning.code])
