"""`conflict`: two passages of the request that disagree."""

from collections.abc import Iterator

from ctxtap.analysis.block_names import describe
from ctxtap.analysis.conflicts.find import clashes, quoted
from ctxtap.analysis.detectors.base import DetectorInput, Finding, TextSpan
from ctxtap.context.model import Passage
from ctxtap.text import clip


def detect(given: DetectorInput) -> Iterator[Finding]:
    context = given.capture.context
    for earlier, later in clashes(context):
        # A coding agent's results are of different files, or of one file at different times.
        if context.client and earlier.block.kind == later.block.kind == "tool_result":
            continue
        yield Finding(
            code="conflict",
            message=f"{_says(earlier)}; later, {_says(later)}.",
            blocks=list(dict.fromkeys([earlier.block.id, later.block.id])),
            fix="Take the old statement out when the new one goes in.",
            origin=earlier.origin,
            spans=[TextSpan.of(earlier), TextSpan.of(later)],
        )


def _says(passage: Passage) -> str:
    quote = clip(quoted(passage), 120).rstrip(".")
    return f"{describe(passage)} says “{quote}”"
