"""What is said of a bisection."""

from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.text import plural
from ctxtap.views.document import Document, Element, Paragraph, Rates
from ctxtap.views.documents.run_parts import (
    arm_table,
    effect_in_words,
    ending,
    provenance,
    rate_of,
    saved_request,
    unit_list,
)

# More ids than this would bury the sentence that they stand in.
_MOST_KEPT_IDS = 12


def bisect_document(result: BisectResult) -> Document:
    elements = [
        *_causes_and_fixes(result),
        *unit_list("Required for the wanted behaviour, so keep", result.required),
        *unit_list("Hides part of the failure, so removing it would harm", result.suppressors),
        *unit_list("Suspects, not confirmed", result.suspects),
    ]
    if result.outcome == "no-cause" and not result.length_effect:
        elements += unit_list("Kept in every arm", result.kept)
    if result.calls_needed:
        more_calls = plural(result.calls_needed, "more call")
        elements.append(Paragraph(f"It may take roughly {more_calls}."))
    elements += arm_table(result.arms)
    elements += _controls(result)
    if result.outcome == "confirmed":
        elements.append(_scope(result))
    elements += saved_request("Smallest failing request", result, result.minimal_request)
    elements += ending(result)
    headline = f"Outcome: {result.outcome}"
    return Document(
        "bisect", result.outcome, headline, result.summary, elements, provenance(result)
    )


def _causes_and_fixes(result: BisectResult) -> list[Element]:
    """Return each cause with its text and the fixes by id, or with no cause, each fix's text."""
    cure = "undo" if result.level == "differences" else "remove or rewrite"
    elements: list[Element] = []
    if not result.causes:
        for fix in result.fixes:
            elements += unit_list(f"Fix: {cure}", fix)
        return elements
    for number, cause in enumerate(result.causes, start=1):
        elements += unit_list(f"Cause {number}" if len(result.causes) > 1 else "Cause", cause)
    choices = [" and ".join(unit.label for unit in fix) for fix in result.fixes]
    return [*elements, Paragraph(f"{cure} {', or '.join(choices)}.", "Fix")]


def _controls(result: BisectResult) -> list[Element]:
    rows = []
    for control in result.controls:
        effect = effect_in_words(control.effect) if control.effect else ""
        rows.append(rate_of(control.arm, effect))
    return [Rates("Controls", "control", rows, ["effect"])] if rows else []


def _scope(result: BisectResult) -> Paragraph:
    sentence = "This holds for this input and this model"
    if result.kept:
        ids = ", ".join(unit.id for unit in result.kept[:_MOST_KEPT_IDS])
        if len(result.kept) > _MOST_KEPT_IDS:
            ids += f" and {len(result.kept) - _MOST_KEPT_IDS} more"
        sentence += f", with {ids} kept in every arm"
    return Paragraph(f"{sentence}.")
