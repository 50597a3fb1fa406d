"""The other inputs that an edit must not harm: the cases of a file, and captures that are named."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxtap.analysis.grep import TextQuery, matching_captures
from ctxtap.checks.checks import Checks
from ctxtap.context.units import Unit, units_of
from ctxtap.editing import operations
from ctxtap.errors import InputError
from ctxtap.experiments.core.options import RunOptions
from ctxtap.experiments.core.preflight import refuse_missing_tools
from ctxtap.experiments.fix.result import OtherInput
from ctxtap.experiments.regress.cases_file import Case, read_cases
from ctxtap.experiments.regress.prompt_versions import edits_to_ask
from ctxtap.experiments.regress.templates import templates_for
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Selection
from ctxtap.store.meta import RawMeta
from ctxtap.store.store import Store
from ctxtap.wire.edits import Edit, Rewrite, apply
from ctxtap.wire.formats.registry import Request, parse
from ctxtap.wire.json_values import dumps

# Reading more captures than this would delay an answer that is already paid for.
_MOST_CAPTURES_READ = 500
_MOST_SUGGESTED = 5


@dataclass(frozen=True)
class GuardInput:
    name: str
    capture: Capture
    checks: Checks


def case_inputs(path: Path, failing: Capture, options: RunOptions) -> list[GuardInput]:
    """Return each case of a file as a request. One that brings none goes into the failing one."""
    cases = read_cases(path, Checks())
    templates, indexes = templates_for(cases, failing, options)
    inputs = []
    for case, index in zip(cases, indexes, strict=True):
        try:
            capture = _asking(templates[index], case)
            refuse_missing_tools(case.checks, [capture])
        except InputError as error:
            raise InputError(f"In the case {case.name!r} of {path}: {error}") from None
        inputs.append(GuardInput(case.name, capture, case.checks))
    return inputs


def digest_of(inputs: Sequence[GuardInput]) -> str | None:
    """Return a hash by which --resume knows that a run had the same guards."""
    if not inputs:
        return None
    described = [
        [hashlib.sha256(one.capture.request.body).hexdigest(), _used(one.checks)] for one in inputs
    ]
    return hashlib.sha256(dumps(described).encode()).hexdigest()


def could_guard(store: Store, failing: Capture, text: str) -> list[OtherInput]:
    """Return recent captures that hold a text, one for each other question, the latest first."""
    if not store.root.is_dir():
        return []
    entries = store.index.entries(Selection(last=_MOST_CAPTURES_READ))
    turns = [entry for entry in entries if entry.purpose == "turn"]
    holders = {e.id for e, _ in matching_captures(store, turns, TextQuery.of(text), "context.txt")}
    asked = {entry.question for entry in turns if entry.id == failing.id}
    found = []
    for entry in reversed(turns):
        if entry.id in holders and entry.question not in asked:
            asked.add(entry.question)
            found.append(OtherInput(entry.id, entry.question))
    return found[:_MOST_SUGGESTED]


def _used(checks: Checks) -> dict[str, list[str]]:
    return {name: values for name, values in checks.to_dict().items() if values}


def _asking(template: Capture, case: Case) -> Capture:
    """Return the template with a case's input as the user's latest turn."""
    assert case.input is not None
    body = apply(template.request, _edits_to_ask(template.request, case.input))
    meta = RawMeta(**template.meta.copy().raw_fields())
    meta.id = case.name
    return template.with_body(meta, body)


def _edits_to_ask(request: Request, text: str) -> list[Edit]:
    """Return the edits that ask another question.

    The turn may hold documents, rules or a template besides the question, and the edit may be in
    those. So they stay, unless the input is a whole turn that brings its own.
    """
    whole_turn = edits_to_ask(request, text)
    units = [unit for block in request.context.last_turn() for unit in units_of(block)]
    question = [unit for unit in units if unit.part == "question"]
    others = [unit for unit in units if unit.part not in ("question", "structure")]
    if not whole_turn or not question or not others:
        return whole_turn
    if _is_whole_turn(request, whole_turn, text, others):
        return whole_turn
    *earlier, last = question
    later_turns = [edit for edit in whole_turn if not isinstance(edit, Rewrite)]
    asked = Rewrite(operations.editable(last)[0], text)
    return [*operations.deleted(earlier), asked, *later_turns]


def _is_whole_turn(request: Request, edits: list[Edit], text: str, others: Sequence[Unit]) -> bool:
    if any(unit.text.strip() in text for unit in others):
        return True
    context = parse(apply(request, edits), format=request.format).context
    return any(block.kind == "retrieved" for block in context.last_turn())
