"""`ctxtap.diagnose`, and all that `ctxtap diagnose` does but print."""

from functools import partial
from typing import Literal, Unpack, overload

from ctxtap.api.arguments import check_keywords, ref_text, whole_number
from ctxtap.api.command_lines import SHARED_KEYWORDS, command_line, lasting_name
from ctxtap.api.fix_next_steps import step_to_fix
from ctxtap.api.keywords import OneOrMore, Ref, RunKeywords, SourceKeywords, Text, as_list
from ctxtap.api.paid_runs import as_flag_value, finish, run_options, unattended
from ctxtap.api.resolving import project_of, resolve_in_project
from ctxtap.errors import InputError
from ctxtap.experiments.core.options import Operator
from ctxtap.experiments.core.results import NextStep, Quote
from ctxtap.experiments.diagnose import diagnose as experiment
from ctxtap.experiments.diagnose.result import DiagnoseResult, OverviewResult
from ctxtap.store.locks import again_if_pruned
from ctxtap.store.store import Store
from ctxtap.userfiles import text_or_file


class DiagnoseKeywords(RunKeywords, SourceKeywords, total=False):
    other: OneOrMore[Text]
    instruction: Text | None
    n: int | None


@overload
def diagnose(
    ref: Ref,
    *,
    material: Text,
    dry_run: Literal[False] = False,
    **keywords: Unpack[DiagnoseKeywords],
) -> DiagnoseResult: ...
@overload
def diagnose(
    ref: Ref,
    *,
    material: None = None,
    dry_run: Literal[False] = False,
    **keywords: Unpack[DiagnoseKeywords],
) -> OverviewResult: ...
@overload
def diagnose(
    ref: Ref,
    *,
    material: Text | None = None,
    dry_run: Literal[True],
    **keywords: Unpack[DiagnoseKeywords],
) -> Quote: ...
@overload
def diagnose(
    ref: Ref, *, material: Text | None = None, dry_run: bool, **keywords: Unpack[DiagnoseKeywords]
) -> DiagnoseResult | OverviewResult | Quote: ...
def diagnose(
    ref: Ref,
    *,
    material: Text | None = None,
    dry_run: bool = False,
    **keywords: Unpack[DiagnoseKeywords],
) -> DiagnoseResult | OverviewResult | Quote:
    """Return why the model ignored `material`, or without it, what looks wrong in the capture.

        ctxtap.diagnose("last", material="Returns are accepted for 60 days.").verdict

    With no check this is offline and free. With one, it tests its answers with model calls, and
    needs `max_calls` or `max_cost`. With `dry_run=True` it sends nothing and returns the quote.
    The other keywords are the flags of `ctxtap diagnose`.
    """
    check_keywords("diagnose", keywords, DiagnoseKeywords)
    return unattended(partial(run_diagnose, ref_text(ref), material, keywords), keywords, dry_run)


def run_diagnose(
    ref: str, material: Text | None, keywords: DiagnoseKeywords, operator: Operator
) -> DiagnoseResult | OverviewResult:
    """Run a diagnosis to its end, and return its result, which is stored if it made calls."""
    if material is None:
        return _run_overview(ref, keywords, operator)
    options = run_options(keywords)
    material = as_flag_value(material)
    others = [as_flag_value(other) for other in as_list(keywords.get("other"))]
    instruction = keywords.get("instruction")
    instruction = as_flag_value(instruction) if instruction else None
    complaint = experiment.Complaint(
        material=text_or_file(material),
        others=[text_or_file(other).text for other in others],
        instruction=text_or_file(instruction).text if instruction else None,
        samples=whole_number("n", keywords.get("n"), least=2),
        project=project_of(keywords),
    )
    # A paid run must never start again.
    diagnose_ref = _diagnose_ref if options.checks else again_if_pruned(_diagnose_ref)
    capture_id, result = diagnose_ref(ref, complaint, keywords, operator)

    name = lasting_name(ref, capture_id)
    asked = {"material": material, **keywords, "other": others, "instruction": instruction}
    next_steps = []
    if not options.checks and result.verdict in ("needs-replay", "contradicted"):
        why = "To test this with replays, put what a good reply says in place of TEXT:"
        names = ["material", "other", "instruction", "n", *SHARED_KEYWORDS]
        command = command_line(["diagnose", name], asked | {"expect": "TEXT"}, names)
        next_steps.append(NextStep(why, command))
    elif result.verdict == "interference":
        names = ["material", "include", *SHARED_KEYWORDS]
        command = command_line(["bisect", name], asked | {"include": result.include}, names)
        next_steps.append(NextStep("To find what interferes:", command))
    if result.edit:
        command = command_line(["replay", name, *result.edit], keywords)
        next_steps.append(NextStep("To replay the edit that helped:", command))
    to_fix = None
    if result.verdict in ("contradicted", "position", "prompt-or-model"):
        to_fix = step_to_fix(name, result.run, asked)
    elif result.verdict in ("needs-replay", "interference", "drowned"):
        to_fix = step_to_fix(name, None, asked)
    return finish(
        result,
        operator,
        "diagnose",
        {ref: name},
        asked,
        refs=[ref],
        next_steps=next_steps,
        to_fix=to_fix,
    )


def _diagnose_ref(
    ref: str, complaint: experiment.Complaint, keywords: DiagnoseKeywords, operator: Operator
) -> tuple[str, DiagnoseResult]:
    """Return the id of the capture that `ref` names, and its diagnosis."""
    options = run_options(keywords)
    with Store(options.dumps, operator.note) as store:
        # Offline, estimated token counts will do, and they spare loading the tokenizer.
        capture = resolve_in_project(store, ref, keywords, rough=not options.checks)
        return capture.id, experiment.diagnose(store, capture, complaint, options, operator)


@again_if_pruned
def _run_overview(ref: str, keywords: DiagnoseKeywords, operator: Operator) -> OverviewResult:
    options = run_options(keywords)
    with Store(options.dumps, operator.note) as store:
        capture = resolve_in_project(store, ref, keywords)
        if options.checks or keywords.get("other") or keywords.get("instruction"):
            raise InputError(
                "Replays test what became of one rule or fact. Name it with --material, or use "
                "`bisect`."
            )
        result = experiment.overview(store, capture)
    name = lasting_name(ref, capture.id)
    why = "To ask about one instruction or fact, put it in place of TEXT:"
    ask = NextStep(why, command_line(["diagnose", name, "--material", "TEXT"], keywords))
    return finish(result, operator, "diagnose", {ref: name}, keywords, refs=[ref], next_steps=[ask])
