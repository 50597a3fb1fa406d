"""`truncation-mark`: a block that says that it was cut."""

import re
from collections.abc import Iterator
from itertools import islice

from ctxtap.analysis.block_names import label
from ctxtap.analysis.detectors.base import DetectorInput, Finding, TextSpan
from ctxtap.analysis.detectors.surroundings import Surroundings
from ctxtap.analysis.truncation_marks import explicit_marks
from ctxtap.context.model import Block, Passage
from ctxtap.text import clip

# How a mark starts when a program set it off from the text, as against a phrase in a sentence.
_SET_OFF = ("[", "(", "<", ".", "…", "-")
# A judgement: a text with so many that are only words is about truncation.
_MOST_MARKS = 50
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,;:](?!\.)")
_IN_A_COMMENT = re.compile(r"(?:^|\s)(?:#|///?|/\*) ")


def detect(given: DetectorInput) -> Iterator[Finding]:
    for block in given.capture.context.seen_blocks:
        # A tool's definition, like the model's own words, may only speak of truncation.
        if block.kind in ("tools", "thinking") or block.by_model:
            continue
        around = Surroundings(block.text)
        marks = islice(explicit_marks(block.text), _MOST_MARKS)
        mark = next((mark for mark in marks if not _is_only_words(block, around, mark)), None)
        if mark:
            passage = Passage(block, *mark.span())
            yield Finding(
                code="truncation-mark",
                message=f"{label(block)} has a truncation mark: “{clip(mark[0], 80)}”.",
                blocks=[block.id],
                fix="Raise the limit, if the model needed the rest.",
                origin=passage.origin,
                spans=[TextSpan.of(passage)],
            )


def _is_only_words(block: Block, around: Surroundings, mark: re.Match[str]) -> bool:
    """Return whether a mark is a part of the text itself, which no program put there."""
    # A prompt may say: "If the output was truncated, ask for more."
    if block.kind == "system" and not mark[0].startswith(_SET_OFF):
        return True
    span = mark.span()
    before = around.before(span)
    if around.is_quoted(span) and not before.rstrip("\"' ").endswith(":"):
        return True  # It is a string in a program that writes such marks.
    is_aside = mark[0].startswith("(") and not any(map(str.isdigit, mark[0]))
    if is_aside and before[-2:-1].isalnum() and _SENTENCE_GOES_ON.match(around.after(span)):
        return True
    return bool(_IN_A_COMMENT.search(before)) and not mark[0].startswith(("[", ".", "…"))
