"""What is said of a diagnosis, with material or without."""

from collections.abc import Sequence

from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.five_questions import Question
from ctxtap.analysis.overlaps import Overlap
from ctxtap.analysis.related import Excerpt
from ctxtap.analysis.unit_names import owned_unit_name, unit_name
from ctxtap.experiments.diagnose.result import DiagnoseResult, OverviewResult
from ctxtap.text import clip
from ctxtap.views.document import Document, Element, Listing, Notes, Paragraph, Table
from ctxtap.views.documents.run_parts import (
    arm_table,
    effect_in_words,
    ending,
    provenance,
    saved_request,
    unit_list,
    variant_name,
)

# In characters: about three lines.
_LONGEST_EXCERPT = 240
_MOST_OVERLAPS = 5
_SIDES = {"rival": "this text", "material": "the rule", None: ""}


def diagnose_document(result: DiagnoseResult) -> Document:
    elements: list[Element] = [question_list(result.questions)]
    elements += finding_lists(result.findings)
    elements += _related(result)
    if result.fresh:
        elements.append(Paragraph(result.fresh))
    elements += arm_table(result.arms)
    shown_cures = [effect for effect in result.effects if effect.interval[0] > 0]
    if shown_cures:
        elements.append(
            Notes([Paragraph(effect_in_words(e), variant_name(e.arm)) for e in shown_cures])
        )
    elements += unit_list(
        "The first suspects are earlier replies that fail the same check", result.suspects
    )
    if result.fix:
        elements.append(Paragraph(result.fix, "Fix"))
    elements += saved_request("Isolated request", result, result.minimal_request)
    elements += ending(result)

    headline = f"Verdict: {result.verdict}"
    if result.certainty:
        headline += f" ({result.certainty})"
    appendix = [*_rivals(result), *provenance(result)]
    return Document("diagnose", result.verdict, headline, result.summary, elements, appendix)


def overview_document(result: OverviewResult) -> Document:
    elements = [*finding_lists(result.findings), *_overlaps(result.overlaps), *ending(result)]
    return Document("diagnose", result.verdict, "", result.summary, elements)


def question_list(questions: Sequence[Question], title: str = "") -> Listing:
    """Return the five questions, each with its answer and its evidence."""
    rows = [
        [f"{number}. {question.name}", question.answer, question.evidence]
        for number, question in enumerate(questions, start=1)
    ]
    return Listing(title, rows)


def finding_lists(findings: Sequence[Finding]) -> list[Element]:
    """Return what each finding saw and what to change, under its code."""
    return [
        Listing(finding.code, [[finding.message], [f"Fix: {finding.fix}"]]) for finding in findings
    ]


def _related(result: DiagnoseResult) -> list[Element]:
    """Return the related sentences, unless replays have shown what the cause is."""
    if not result.related or result.certainty == "confirmed":
        return []
    rows = [[_name(excerpt), clip(excerpt.text, _LONGEST_EXCERPT)] for excerpt in result.related]
    return [Listing("Related text, which may or may not conflict", rows)]


def _overlaps(overlaps: Sequence[Overlap]) -> list[Element]:
    rows = [
        [_name(excerpt), clip(excerpt.text, _LONGEST_EXCERPT)]
        for overlap in overlaps[:_MOST_OVERLAPS]
        for excerpt in (overlap.rule, overlap.client)
    ]
    if not rows:
        return []
    elements: list[Element] = [Listing("Your rules, and what the client says on the subject", rows)]
    if len(overlaps) > _MOST_OVERLAPS:
        elements.append(
            Paragraph(f"And {len(overlaps) - _MOST_OVERLAPS} more, which --json lists.")
        )
    return elements


def _name(excerpt: Excerpt) -> str:
    return owned_unit_name(excerpt.id, excerpt.owner, excerpt.origin, excerpt.tied_origins)


def _rivals(result: DiagnoseResult) -> list[Element]:
    rows = []
    for rival in result.rivals:
        name = unit_name(rival.block, [rival.origin] if rival.origin else rival.tied_origins)
        rows.append([name, _SIDES[rival.last], _SIDES[rival.supersedes], rival.text])
    header = ["block", "read last", "supersedes", "text"]
    return [Table("Conflicting text", header, rows)] if rows else []
