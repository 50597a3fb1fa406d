"""The stretches of a request that the page marks, and why it marks each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxtap.analysis.detectors.base import TextSpan
from ctxtap.context.model import Context, Passage, Span
from ctxtap.context.units import units_of
from ctxtap.experiments.core.arms import UnitRef
from ctxtap.text import trim
from ctxtap.views.html.capture_details import CaptureDetails
from ctxtap.views.html.run_causes import Blame
from ctxtap.views.html.search import Search

type MarkKind = Literal["match", "cause", "rule", "conflict", "suspect", "finding", "related"]

NAMES: dict[MarkKind, str] = {
    "match": "search match",
    "cause": "confirmed cause",
    "rule": "the rule you asked about",
    "conflict": "conflicting text",
    "suspect": "suspect",
    "finding": "finding",
    "related": "related text",
}
"""What a reader is told. Where marks overlap, the one that is first here gives the colour."""

# A short phrase can occur thousands of times, and more marks than this show nothing new.
_MOST_COPIES = 20


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    span: TextSpan
    id: str
    """Its anchor in the page, such as `cause-1`."""
    about: str = ""
    """The run or the finding that it comes from."""

    @property
    def label(self) -> str:
        """What stands beside the text. A match needs no words."""
        if self.kind == "match":
            return ""
        return self.about if self.kind == "finding" else NAMES[self.kind]


class Stretch(NamedTuple):
    """Some text that is marked in one way throughout."""

    text: str
    kind: MarkKind | None = None
    starting: Sequence[Mark] = ()
    ending: Sequence[Mark] = ()


def marks_of(
    details: CaptureDetails, blames: dict[str, Blame], search: Search | None
) -> list[Mark]:
    """Return the marks of a request. `blames` has what each run on it found, by the run's id."""
    counts = Counter[MarkKind]()
    marks = []
    for kind, span, about in _marked_spans(details, blames, search):
        counts[kind] += 1
        marks.append(Mark(kind, span, f"{kind}-{counts[kind]}", about))
    return marks


def stretches(text: str, marks: Sequence[Mark], within: Span) -> list[Stretch]:
    """Cut a part of a text wherever a mark starts or ends."""
    start, end = within
    inside = [mark for mark in marks if mark.span.start < end and start < mark.span.end]
    edges = {edge for mark in inside for edge in (mark.span.start, mark.span.end)}
    cuts = sorted({start, end, *(edge for edge in edges if start < edge < end)})
    found = []
    for left, right in pairwise(cuts):
        covering = [mark for mark in inside if mark.span.start <= left and right <= mark.span.end]
        kinds = {mark.kind for mark in covering}
        starting = [mark for mark in covering if mark.span.start == left]
        # Several runs may blame the same text, and one label says so.
        ending = {mark.label: mark for mark in covering if mark.span.end == right and mark.label}
        kind = next((kind for kind in NAMES if kind in kinds), None)
        found.append(Stretch(text[left:right], kind, starting, list(ending.values())))
    return found


def with_matches(text: str, search: Search | None) -> list[Stretch]:
    """Return a text that is no block, such as a reply, with the search's matches marked."""
    spans = search.spans_in(text) if search else []
    marks = [Mark("match", TextSpan("", *span), id="") for span in spans]
    return stretches(text, marks, (0, len(text)))


def _marked_spans(
    details: CaptureDetails, blames: dict[str, Blame], search: Search | None
) -> Iterator[tuple[MarkKind, TextSpan, str]]:
    if search:
        for row, text in zip(details.capture.meta.blocks, details.texts, strict=True):
            yield from (("match", TextSpan(row.id, *span), "") for span in search.spans_in(text))
    if not details.capture.is_parsed:
        return
    context = details.capture.context
    for run, blame in blames.items():
        yield from (("cause", span, run) for span in _spans_of_units(context, blame.causes))
        yield from (("suspect", span, run) for span in _spans_of_units(context, blame.suspects))
    for finding in details.findings:
        yield from (("finding", span, finding.code) for span in finding.spans)
    if answers := details.material:
        copies = [one for place in answers.presence.places[-_MOST_COPIES:] for one in place]
        rivals = [rival.passage for rival in answers.rivals[:_MOST_COPIES]]
        related = [one.passage for one in answers.related if not one.passage.overlaps_any(rivals)]
        yield from (("rule", _trimmed(passage), "") for passage in copies)
        yield from (("conflict", _trimmed(passage), "") for passage in rivals)
        yield from (("related", _trimmed(passage), "") for passage in related)


def _spans_of_units(context: Context, named: Iterable[UnitRef]) -> Iterator[TextSpan]:
    """Yield where each unit of a stored result stands. One whose text is not there is left out."""
    blocks = {block.id: block for block in context.blocks}
    for ref in named:
        block = blocks.get(ref.id.partition(".")[0])
        if block is None or not ref.text or ref.text not in block.text:
            continue
        # A block may hold the same words twice, and then the id tells which are meant.
        units = [unit for unit in units_of(block) if unit.id == ref.id and ref.text in unit.text]
        start = block.text.index(ref.text, units[0].start if units else 0)
        yield TextSpan(block.id, start, start + len(ref.text))


def _trimmed(passage: Passage) -> TextSpan:
    return TextSpan(passage.block.id, *trim(passage.block.text, passage.start, passage.end))
