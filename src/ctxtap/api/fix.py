"""`ctxtap.fix`, and all that `ctxtap fix` does but print and ask."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack, overload

from ctxtap.api.arguments import check_keywords, checks_of, dumps_folder, ref_text
from ctxtap.api.command_lines import lasting_name
from ctxtap.api.earlier_run import EarlierRun, earlier_run
from ctxtap.api.fix_next_steps import PATCH_FILE, next_steps_after
from ctxtap.api.keywords import FixKeywords, Ref, as_list
from ctxtap.api.paid_runs import as_flag_value, finish, run_options, save_report, unattended
from ctxtap.api.resolving import project_of, resolve_in_project
from ctxtap.api.search_scope import scope_of
from ctxtap.context.model import Notice
from ctxtap.errors import InputError, LimitError
from ctxtap.experiments.core.options import Operator
from ctxtap.experiments.core.results import Quote
from ctxtap.experiments.fix import fix as experiment
from ctxtap.experiments.fix.fix import FixOptions, TestedFix
from ctxtap.experiments.fix.result import FixResult
from ctxtap.patching.files import write_patch
from ctxtap.patching.replacement import NoPatch
from ctxtap.store import atomic_files
from ctxtap.store.run_journal import write_result
from ctxtap.store.server_history import resolve_joined
from ctxtap.store.store import Store
from ctxtap.text import clip, printable
from ctxtap.userfiles import UserText, text_or_file
from ctxtap.views.documents.fix import fix_document

# In characters. More is a new prompt, which `regress` tests.
_LONGEST_TRY = 20_000
_LONGEST_JUDGED_RULE = 2000


@overload
def fix(
    ref: Ref | None = None, *, dry_run: Literal[False] = False, **keywords: Unpack[FixKeywords]
) -> FixResult: ...
@overload
def fix(
    ref: Ref | None = None, *, dry_run: Literal[True], **keywords: Unpack[FixKeywords]
) -> Quote: ...
@overload
def fix(
    ref: Ref | None = None, *, dry_run: bool, **keywords: Unpack[FixKeywords]
) -> FixResult | Quote: ...
def fix(
    ref: Ref | None = None, *, dry_run: bool = False, **keywords: Unpack[FixKeywords]
) -> FixResult | Quote:
    """Return a small edit that is shown to cure a failure, with its patch.

        result = ctxtap.fix("last", material="Always use pnpm", expect="pnpm test", max_cost=5)
        if result.outcome == "fixed":
            print(result.patch)

    It pays for model calls, so it needs `max_calls` or `max_cost`. With `dry_run=True` it sends
    nothing and returns the quote. No file is changed without `write=True`. The other keywords are
    the flags of `ctxtap fix`, with `try_` for --try and `from_` for --from.
    """
    check_keywords("fix", keywords, FixKeywords)

    def run(operator: Operator) -> FixResult:
        tested = run_fix(None if ref is None else ref_text(ref), keywords, operator)
        return apply_patch(tested) if keywords.get("write") else tested.result

    return unattended(run, keywords, dry_run)


def run_fix(ref: str | None, keywords: FixKeywords, operator: Operator) -> TestedFix:
    """Run `fix` to its end, and return its stored result with the patch, which is not applied."""
    keywords = keywords.copy()
    earlier = None
    if run_ref := keywords.get("from_"):
        earlier = earlier_run(dumps_folder(keywords.get("dumps")), os.fspath(run_ref))
        keywords["from_"] = earlier.id
        ref = ref or earlier.capture
    if ref is None:
        raise InputError("Name the failing call, such as `last`, or a run with --from RUN.")
    material = None
    if (given := keywords.get("material")) is not None:
        keywords["material"] = as_flag_value(given)
        material = text_or_file(given)
    keywords["try_"] = [as_flag_value(text) for text in as_list(keywords.get("try_"))]
    user_texts = [_user_text(text) for text in as_list(keywords["try_"])]
    is_judge_offered = _settle_checks(keywords, material, earlier)
    options = replace(run_options(keywords), writer_model=keywords.get("writer_model"))
    cases = keywords.get("cases")

    with Store(options.dumps, operator.note) as store:
        capture = resolve_in_project(store, ref, keywords)
        if earlier:
            earlier.refuse_other_request(capture)
        other_refs = [ref_text(other) for other in as_list(keywords.get("also"))]
        others = {other: resolve_joined(store, other) for other in other_refs}
        names = {
            one: lasting_name(one, found.id) for one, found in {**others, ref: capture}.items()
        }
        keywords["also"] = [names[other] for other in others]
        fix_options = FixOptions(
            scope=scope_of(keywords, material),
            project=project_of(keywords),
            earlier=earlier.result if earlier else None,
            user_texts=user_texts,
            cases=Path(cases).expanduser() if cases else None,
            also=list(others.values()),
            is_judge_offered=is_judge_offered,
        )
        result, patch = experiment.fix(store, capture, fix_options, options, operator)

    if patch and result.folder:
        with suppress(OSError):  # The result holds the patch too.
            atomic_files.write(Path(result.folder, PATCH_FILE), patch.diff.encode())
    steps = next_steps_after(TestedFix(result, patch), names[ref], keywords, fix_options.project)
    result = finish(result, operator, "fix", names, keywords, refs=[ref], next_steps=steps)
    save_report(result, fix_document(result))
    return TestedFix(result, patch)


def why_not_to_write(tested: TestedFix) -> str | None:
    """Return why --write must leave the files alone, or None if it may go ahead."""
    result = tested.result
    if tested.patch is None:
        return "There is no patch."
    if result.stopped and result.stopped.reason == "interrupted":
        return "The run was interrupted."
    rewrites = [edit for edit in result.rejected if edit.kind not in ("delete", "move")]
    if result.kind == "delete" and rewrites and all(e.reason == "unusable" for e in rewrites):
        return (
            "The writer gave no usable rewrite, so only deleting the text was tested. Give your "
            "own with --try, or apply this patch yourself."
        )
    return None


def apply_patch(tested: TestedFix) -> FixResult:
    """Apply the patch if that is safe, and return the stored result, which says what was done."""
    result = tested.result
    problem = why_not_to_write(tested)
    if tested.patch and not problem:
        try:
            write_patch(tested.patch)
        except NoPatch as reason:
            problem = str(reason)
        else:
            steps = [step for step in result.next_steps if step.command.startswith("ctxtap export")]
            result = replace(
                result,
                written=[file.name for file in tested.patch.files],
                next=[step.command for step in steps],
                next_steps=steps,
            )
    if problem:
        notice = Notice("not-written", f"Nothing was written. {problem}")
        result = replace(result, warnings=[*result.warnings, notice])
    if result.folder:
        with suppress(OSError):
            write_result(Path(result.folder), result)
    save_report(result, fix_document(result))
    return result


def _user_text(value: str) -> str:
    text = text_or_file(value).text.strip()
    if not text and value.startswith("@"):
        raise InputError(f"--try {value} is empty. To test deleting the text, give --try ''.")
    if len(text) > _LONGEST_TRY:
        raise LimitError(
            f"--try takes up to {_LONGEST_TRY:,} characters. To test a whole new prompt, use "
            "`ctxtap regress`."
        )
    if printable(text) != text:
        raise InputError(f"--try {clip(text)!r} holds a control character. Take it out.")
    return text


def _settle_checks(
    keywords: FixKeywords, material: UserText | None, earlier: EarlierRun | None
) -> bool:
    """Give the keywords a check if they lack one. Return whether that is a judge of ours."""
    if checks_of(keywords):
        return False
    if earlier:
        inherited: Mapping[str, list[str]] = earlier.checks()
        keywords.update(inherited)  # type: ignore[typeddict-item]
        return False
    if material is None:
        raise InputError(
            "Say what went wrong: name the ignored rule with --material TEXT, or give a check "
            "such as --expect TEXT."
        )
    rule = clip(material.text, _LONGEST_JUDGED_RULE)
    keywords["judge"] = f"Does the reply obey this rule, or agree with this fact? “{rule}”"
    return True
