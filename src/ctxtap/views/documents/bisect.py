"""What is said of a bisection."""

from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.text import plural
from ctxtap.views.document import Document, Element, Listing, Paragraph, Rates
from ctxtap.views.documents.run_parts import (
    arm_table,
    effect_in_words,
    ending,
    points,
    provenance,
    rate_of,
    saved_request,
    unit_list,
)

# More ids than this would bury the sentence that they stand in.
_MOST_KEPT_IDS = 12
# The fixes come easiest first, and a user needs only one.
_MOST_FIXES_SHOWN = 2
_MOST_UNSEARCHED_SHOWN = 10
_IN_CLIENT_TEXT = (
    "The client's own text cannot be edited. A rule of yours can override it: add one to your "
    "rules file that names it and says what to do instead."
)


def bisect_document(result: BisectResult) -> Document:
    elements = [
        *_causes_and_fixes(result),
        *_estimated_effects(result),
        *unit_list("The occasion: it also needs", result.occasion),
        *unit_list("Required for the wanted behaviour, so keep", result.required),
        *unit_list("Hides part of the failure, so removing it would harm", result.suppressors),
        *unit_list("Suspects, not confirmed", result.suspects),
    ]
    if result.outcome == "no-cause" and not result.length_effect:
        elements += _not_searched(result)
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
    best = result.fixes[:_MOST_FIXES_SHOWN]
    elements: list[Element] = []
    for number, cause in enumerate(result.causes, start=1):
        elements += unit_list(f"Cause {number}" if len(result.causes) > 1 else "Cause", cause)
    editable = [fix for fix in best if all(unit.owner != "client" for unit in fix)]
    if not result.causes:
        for fix in best:
            elements += unit_list(f"Fix: {cure}" if fix in editable else "It passes without", fix)
    elif editable and editable[0] is best[0]:
        choices = [" and ".join(unit.label for unit in fix) for fix in editable]
        elements.append(Paragraph(f"{cure} {', or '.join(choices)}.", "Fix"))
    if best and best[0] not in editable:
        elements.append(Paragraph(_IN_CLIENT_TEXT, "Fix"))
    if len(result.fixes) > len(best):
        others = plural(len(result.fixes) - len(best), "other removal")
        elements.append(Paragraph(f"The table has {others} that would help too."))
    return elements


def _estimated_effects(result: BisectResult) -> list[Element]:
    rows = [
        [f"{points(-effect.drop)} points", unit.label, unit.text]
        for effect in result.estimated_effects
        for unit in effect.units
    ]
    title = "Estimated change of the failure rate without each (estimates, not tested)"
    return [Listing(title, rows, abridged=True)] if rows else []


def _not_searched(result: BisectResult) -> list[Element]:
    """Return the first of the units that no arm removed. An earlier release listed only `kept`."""
    units = [*result.kept, *(unit for unit in result.not_searched if unit not in result.kept)]
    elements = unit_list("Not searched", units[:_MOST_UNSEARCHED_SHOWN])
    if len(units) > _MOST_UNSEARCHED_SHOWN:
        more = len(units) - _MOST_UNSEARCHED_SHOWN
        elements.append(Paragraph(f"And {more:,} more, which --json lists."))
    return elements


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
        sentence += f", with {ids} kept in every variant"
    return Paragraph(f"{sentence}.")
