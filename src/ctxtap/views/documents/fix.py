"""What is said of a `fix`. As Markdown, it is meant to be a pull request's description."""

from collections.abc import Sequence

from ctxtap.analysis.unit_names import owned_unit_name
from ctxtap.experiments.core.arms import ArmResult
from ctxtap.experiments.fix.result import FixResult, GuardResult, RejectedEdit, TextEdit
from ctxtap.text import clip
from ctxtap.views.document import Diff, Document, Element, Excerpt, Listing, Paragraph, Table
from ctxtap.views.documents.diagnose import finding_lists
from ctxtap.views.documents.run_parts import arm_table, ending, provenance, unit_list

_MOST_FIXES_SHOWN = 2
# With more, only those that failed with the edit are listed.
_MOST_GUARDS_SHOWN = 20
_LONGEST_REJECTED_TEXT = 200


def fix_document(result: FixResult) -> Document:
    elements = [*_the_edit(result), *finding_lists(result.findings)]
    if result.advice:
        elements.append(Paragraph(result.advice, "Advice"))
    elements += _the_cause(result)
    elements += arm_table([arm for arm in (result.before, result.after, result.control) if arm])
    elements += _guards(result.guards)
    if result.could_guard:
        # Their questions may be other people's, and this text goes into pull requests.
        flags = " ".join(f"--also {other.capture}" for other in result.could_guard)
        elements.append(Paragraph(f"Other captures hold this text. To guard on them, add: {flags}"))
    elements += _rejected(result.rejected)
    elements += ending(result)
    appendix = provenance(result) if result.run else []
    headline = f"Outcome: {result.outcome}"
    return Document("fix", result.outcome, headline, result.summary, elements, appendix)


def what_was_written(result: FixResult) -> str:
    """Return a sentence on what --write did."""
    if result.written:
        return f"Wrote {' and '.join(result.written)}."
    reasons = [warning.message for warning in result.warnings if warning.code == "not-written"]
    return reasons[0] if reasons else "Nothing was written."


def _the_edit(result: FixResult) -> list[Element]:
    if result.patch:
        elements: list[Element] = [Diff(result.patch)]
        if result.written:
            elements.append(Paragraph(what_was_written(result)))
        return elements
    elements = [element for edit in result.edits for element in _edit_by_hand(edit)]
    if result.no_patch:
        elements.append(Paragraph(result.no_patch, "No patch"))
    return elements


def _place_of(edit: TextEdit) -> str:
    if edit.id is None:
        return "Just before the user's question"
    return f"In {owned_unit_name(edit.id, edit.owner, edit.origin, [])}"


def _edit_by_hand(edit: TextEdit) -> list[Element]:
    """Return an edit that has no patch. The user copies its new text, so that is shown exactly."""
    place = _place_of(edit)
    if not edit.new:
        return [Listing(place, [["delete", edit.old]])]
    if not edit.old:
        return [Excerpt(f"{place}, add", edit.new, is_exact=True)]
    return [Listing(place, [["old", edit.old]]), Excerpt("new text", edit.new, is_exact=True)]


def _the_cause(result: FixResult) -> list[Element]:
    elements: list[Element] = []
    for number, fix in enumerate(result.fixes[:_MOST_FIXES_SHOWN]):
        elements += unit_list("It also passes without" if number else "The text at fault", fix)
    if not elements and result.located:
        elements.append(Paragraph(result.located, "Cause"))
    return elements + unit_list("Suspects, not confirmed", result.suspects)


def _guards(guards: Sequence[GuardResult]) -> list[Element]:
    shown = guards
    if len(guards) > _MOST_GUARDS_SHOWN:
        shown = [guard for guard in guards if guard.after.fail][:_MOST_GUARDS_SHOWN]
    rows = [
        [clip(guard.name), _fails(guard.before), _fails(guard.after), guard.after.sample or ""]
        for guard in shown
    ]
    header = ["input", ">fails before", ">fails after", "usual reply after"]
    elements: list[Element] = [Table("Guarded", header, rows)] if rows else []
    if len(shown) < len(guards):
        elements.append(
            Paragraph(f"--json lists {len(guards) - len(shown):,} more guarded inputs.")
        )
    return elements


def _rejected(rejected: Sequence[RejectedEdit]) -> list[Element]:
    rows = []
    for one in rejected:
        texts = [f"“{clip(e.new or e.old, _LONGEST_REJECTED_TEXT)}”" for e in one.edits]
        words = f"{' and '.join(texts)} {one.message}".strip()
        if one.after and one.reason == "no-help":
            words += f" It failed {_fails(one.after)}."
        rows.append([one.kind, words])
    return [Listing("Edits that were not chosen", rows)] if rows else []


def _fails(arm: ArmResult) -> str:
    fails = f"{arm.fail}/{arm.fail + arm.pass_}"
    return f"{fails}, {arm.undecided} undecided" if arm.undecided else fails
