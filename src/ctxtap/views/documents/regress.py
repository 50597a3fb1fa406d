"""What is said of a comparison of two prompt versions."""

from collections.abc import Sequence

from ctxtap.experiments.regress.result import CaseResult, RegressResult
from ctxtap.views.document import Document, Element, Paragraph, Table
from ctxtap.views.documents.run_parts import arm_table, ending, provenance

# So many cases fit on a screen beside the rest. A report has the others in its appendix.
_MOST_CASES = 20


def regress_document(result: RegressResult) -> Document:
    elements: list[Element] = []
    appendix: list[Element] = []
    # Without a regression no block has a verdict, and the table only says what was compared.
    if result.outcome == "regressed":
        elements.append(_block_table(result))
    else:
        appendix.append(_block_table(result))
    for heading, cases in (("got worse", result.carried_by), ("may be better", result.improved)):
        if cases:
            elements.append(_case_table("", heading, cases[:_MOST_CASES]))
        if len(cases) > _MOST_CASES:
            elements.append(Paragraph(f"And {len(cases) - _MOST_CASES:,} more such cases."))
            appendix.append(_case_table("More cases", heading, cases[_MOST_CASES:]))
    if result.carried_by:
        elements += arm_table(result.arms, "On the cases that got worse")
    elements += ending(result)
    appendix += provenance(result)
    headline = f"Outcome: {result.outcome}"
    return Document("regress", result.outcome, headline, result.summary, elements, appendix)


def _block_table(result: RegressResult) -> Table:
    header = ["block", "change", "verdict", ">recovery", ">wins", ">losses", "text"]
    rows = []
    for block in result.blocks:
        counts = [_percent(block.recovery), str(block.wins), str(block.losses)]
        text = f"{block.origin} {block.text}" if block.origin else block.text
        rows.append([block.name, block.change, block.verdict, *counts, text])
    return Table("", header, rows)


def _case_table(title: str, heading: str, cases: Sequence[CaseResult]) -> Table:
    header = [heading, ">baseline", ">candidate", "input", "usual reply now"]
    rows = [
        [c.name, _percent(c.baseline), _percent(c.candidate), c.input or "", c.reply or ""]
        for c in cases
    ]
    return Table(title, header, rows, text_columns=2)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
