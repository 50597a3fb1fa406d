"""`ctxtap.bisect`, and all that `ctxtap bisect` does but print."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Literal, Unpack, overload

from ctxtap.api.arguments import check_keywords, ref_text
from ctxtap.api.command_lines import SHARED_KEYWORDS, command_line, lasting_name
from ctxtap.api.fix_next_steps import step_to_fix
from ctxtap.api.keywords import Ref, RunKeywords, ScopeKeywords, Text, as_list
from ctxtap.api.paid_runs import as_flag_value, finish, run_options, save_report, unattended
from ctxtap.api.resolving import resolve_in_project
from ctxtap.api.search_scope import scope_of
from ctxtap.context.segments import marker_length
from ctxtap.experiments.bisect import bisect as experiment
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.core.arms import UnitRef
from ctxtap.experiments.core.options import Operator
from ctxtap.experiments.core.results import NextStep, Quote
from ctxtap.store.server_history import resolve_joined
from ctxtap.store.store import Store
from ctxtap.userfiles import text_or_file
from ctxtap.views.documents.bisect import bisect_document

# So many words tell one rule from another, and still fit in a command.
_MOST_QUOTED_WORDS = 60
_SCOPE_KEYWORDS = ("material", "over", "keep", "include", "filler", "delete", "controls")


class BisectKeywords(ScopeKeywords, total=False):
    material: Text | None
    good: Ref | None
    controls: bool


@overload
def bisect(
    ref: Ref, *, dry_run: Literal[False] = False, **keywords: Unpack[BisectKeywords]
) -> BisectResult: ...
@overload
def bisect(ref: Ref, *, dry_run: Literal[True], **keywords: Unpack[BisectKeywords]) -> Quote: ...
@overload
def bisect(
    ref: Ref, *, dry_run: bool, **keywords: Unpack[BisectKeywords]
) -> BisectResult | Quote: ...
def bisect(
    ref: Ref, *, dry_run: bool = False, **keywords: Unpack[BisectKeywords]
) -> BisectResult | Quote:
    """Return the smallest cause of a failure, and the removals that cure it.

        result = ctxtap.bisect("last", check=lambda reply: "60" in reply.text, max_calls=300)
        if result.outcome == "confirmed":
            print(result.fixes[0][0].text)

    It pays for model calls, so it needs `max_calls` or `max_cost`. With `dry_run=True` it sends
    nothing and returns the quote. The other keywords are the flags of `ctxtap bisect`.
    """
    check_keywords("bisect", keywords, BisectKeywords)
    return unattended(partial(run_bisect, ref_text(ref), keywords), keywords, dry_run)


def run_bisect(ref: str, keywords: BisectKeywords, operator: Operator) -> BisectResult:
    """Run a bisection to its end, and return its stored result."""
    keywords = keywords.copy()
    options = run_options(keywords)
    material = None
    if (given := keywords.get("material")) is not None:
        keywords["material"] = as_flag_value(given)
        material = text_or_file(given)
    with Store(options.dumps, operator.note) as store:
        capture = resolve_in_project(store, ref, keywords)
        names = {ref: lasting_name(ref, capture.id)}
        good = None
        if good_ref := keywords.get("good"):
            good = resolve_joined(store, ref_text(good_ref))
            names[ref_text(good_ref)] = lasting_name(ref_text(good_ref), good.id)
            keywords["good"] = names[ref_text(good_ref)]

    scope = scope_of(keywords, material)
    controls = bool(keywords.get("controls"))
    result = experiment.bisect(capture, scope, good, controls, options, operator)
    next_steps = [] if good else _next_steps(result, names[ref], keywords)
    # With no cause, the ignored rule itself can still be made stronger.
    may_be_weak_rule = result.outcome == "no-cause" and material is not None
    to_fix = None
    if not good and (result.fixes or may_be_weak_rule):
        to_fix = step_to_fix(names[ref], result.run, keywords)
    result = finish(
        result,
        operator,
        "bisect",
        names,
        keywords,
        refs=[ref],
        next_steps=next_steps,
        to_fix=to_fix,
    )
    save_report(result, bisect_document(result))
    return result


def _next_steps(result: BisectResult, name: str, keywords: BisectKeywords) -> list[NextStep]:
    if result.fixes:
        return _ways_to_test_a_fix(result.fixes[0], name, keywords)
    kept_instructions = [unit.id for unit in result.kept if unit.kind == "system"]
    if result.outcome != "no-cause" or result.length_effect or not kept_instructions:
        return []
    wider = keywords.copy()
    wider["include"] = [*as_list(keywords.get("include")), *kept_instructions]
    over = as_list(keywords.get("over"))
    if over and "instructions" not in over:
        wider["over"] = [*over, "instructions"]
    command = command_line(["bisect", name], wider, [*_SCOPE_KEYWORDS, *SHARED_KEYWORDS])
    return [NextStep("To search the kept instructions too:", command)]


def _ways_to_test_a_fix(fix: Sequence[UnitRef], name: str, keywords: RunKeywords) -> list[NextStep]:
    if any(unit.owner == "client" for unit in fix):
        override = command_line(["replay", name, "--insert", "end=YOUR RULE"], keywords)
        return [NextStep("To test a rule that overrides it:", override)]
    rewrite = ["replay", name]
    elsewhere = ["replay", "REF"]
    for unit in fix:
        if unit.is_block and unit.kind in ("tools", "media"):
            rewrite += ["--drop", unit.id]
        else:
            rewrite += ["--replace", f"{unit.id}=NEW TEXT"]
        elsewhere += ["--drop", _selector_for_any_capture(unit)]
    return [
        NextStep("To test a rewrite:", command_line(rewrite, keywords)),
        NextStep(
            "To try the fix on other inputs, name them for REF:", command_line(elsewhere, keywords)
        ),
    ]


def _selector_for_any_capture(unit: UnitRef) -> str:
    """Return a unit's name or words. Its id would mean something else in another capture."""
    if unit.is_block and unit.kind == "tools" and unit.name:
        return unit.name
    if unit.is_block:
        # A document's tags are no part of its text, so take the longest stretch between them.
        text = max(re.split(r"<[^<>]*>", unit.text), key=len)
    else:
        text = unit.text[marker_length(unit.text) :]
    return " ".join(text.split()[:_MOST_QUOTED_WORDS])
