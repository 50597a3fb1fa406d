"""`lost-instructions`: instructions of the conversation's first request that are no longer sent."""

from collections.abc import Iterator

from ctxtap.analysis.block_names import label
from ctxtap.analysis.changes.alignment import align
from ctxtap.analysis.detectors.base import NOTABLE_TOKENS, DetectorInput, Finding
from ctxtap.context.unrecorded import holding_prose


def detect(given: DetectorInput) -> Iterator[Finding]:
    first = given.first_request
    if first is None or not first.is_parsed:
        return
    context = given.capture.context
    if context.hidden or holding_prose(context.unrecorded):
        return  # The server may still hold them, or the log may have left them out.
    for pair in align(first.context.of_kind("system"), context.of_kind("system")):
        if pair.fate == "dropped" and pair.block.tokens >= NOTABLE_TOKENS:
            yield Finding(
                code="lost-instructions",
                message=(
                    f"{label(pair.block)} of the conversation's first request, {first.id}, "
                    "is no longer sent."
                ),
                blocks=[],
                fix="Pin it. `ctxtap trace FILE` says where it went.",
            )
