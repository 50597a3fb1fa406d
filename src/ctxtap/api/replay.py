"""`ctxtap.replay`, and all that `ctxtap replay` does but print."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Unpack, overload

from ctxtap import run_defaults
from ctxtap.api.arguments import check_keywords, ref_text, whole_number
from ctxtap.api.command_lines import lasting_name
from ctxtap.api.keywords import OneOrMore, Ref, RunKeywords, SourceKeywords, as_list
from ctxtap.api.paid_runs import finish, run_options, unattended
from ctxtap.api.resolving import resolve_in_project
from ctxtap.checks.checks import flag_of
from ctxtap.editing.user_edits import UserEdits
from ctxtap.errors import InputError
from ctxtap.experiments import replay as experiment
from ctxtap.experiments.core.options import Operator
from ctxtap.experiments.core.results import Quote
from ctxtap.experiments.replay import ReplayResult
from ctxtap.masking.fields import secrets_of_setting
from ctxtap.store.store import Store
from ctxtap.userfiles import text_or_file

# How each edit that has two parts is written.
_PAIR_FORMS = {
    "move": "UNIT[=PLACE]",
    "replace": "UNIT=TEXT",
    "insert": "PLACE=TEXT",
    "set": "FIELD=JSON",
}
_UNESCAPED_EQUALS = re.compile(r"(?<!\\)=")


class ReplayKeywords(RunKeywords, SourceKeywords, total=False):
    n: int | None
    drop: OneOrMore[str]
    fill: OneOrMore[str]
    move: OneOrMore[str]
    replace: OneOrMore[str]
    insert: OneOrMore[str]
    set: OneOrMore[str]
    no_baseline: bool


@overload
def replay(
    ref: Ref | Sequence[Ref], *, dry_run: Literal[False] = False, **keywords: Unpack[ReplayKeywords]
) -> ReplayResult: ...
@overload
def replay(
    ref: Ref | Sequence[Ref], *, dry_run: Literal[True], **keywords: Unpack[ReplayKeywords]
) -> Quote: ...
@overload
def replay(
    ref: Ref | Sequence[Ref], *, dry_run: bool, **keywords: Unpack[ReplayKeywords]
) -> ReplayResult | Quote: ...
def replay(
    ref: Ref | Sequence[Ref], *, dry_run: bool = False, **keywords: Unpack[ReplayKeywords]
) -> ReplayResult | Quote:
    """Send one request or several again `n` times, and return how often they fail.

    With edits, the unedited request is sampled beside the edited one:

        ctxtap.replay("last", expect_tool="escalate", replace="b3.7=NEW TEXT", max_calls=20)

    It pays for model calls, so it needs `max_calls` or `max_cost`. With `dry_run=True` it sends
    nothing and returns the quote. The other keywords are the flags of `ctxtap replay`.
    """
    check_keywords("replay", keywords, ReplayKeywords)
    return unattended(
        partial(run_replay, [ref_text(one) for one in as_list(ref)], keywords), keywords, dry_run
    )


def run_replay(refs: Sequence[str], keywords: ReplayKeywords, operator: Operator) -> ReplayResult:
    """Replay requests to the end, and return the stored result."""
    if not refs:
        raise InputError("There is nothing to replay. Name at least one capture.")
    options = run_options(keywords)
    samples = whole_number("n", keywords.get("n"), least=1) or run_defaults.REPLAY_SAMPLES
    edits = UserEdits(
        drop=as_list(keywords.get("drop")),
        fill=as_list(keywords.get("fill")),
        move=_pairs("move", keywords.get("move")),
        replace=_with_files_read(_pairs("replace", keywords.get("replace"))),
        insert=_with_files_read(_pairs("insert", keywords.get("insert"))),
        set=_pairs("set", keywords.get("set")),
    )
    secrets = [secret for field, value in edits.set for secret in secrets_of_setting(field, value)]
    options = replace(options, secrets=tuple(secrets))
    with Store(options.dumps, operator.note) as store:
        if edits.change_context:
            captures = [resolve_in_project(store, ref, keywords) for ref in refs]
        else:
            # An unedited replay sends the captured bytes, and leaves the history to the server.
            captures = [store.resolve(ref) for ref in refs]

    with_baseline = not keywords.get("no_baseline")
    result = experiment.replay(captures, samples, edits, with_baseline, options, operator)
    names = {
        ref: lasting_name(ref, capture.id) for ref, capture in zip(refs, captures, strict=True)
    }
    return finish(result, operator, "replay", names, keywords, refs=refs, secrets=secrets)


def _pairs(name: str, given: OneOrMore[str]) -> list[tuple[str, str]]:
    """Split each `A=B` in two. An equals sign inside A has a backslash before it."""
    pairs = []
    for text in as_list(given):
        left, *right = _UNESCAPED_EQUALS.split(text, maxsplit=1)
        if name == "move" and not right:
            right = ["end"]
        if not left or not right:
            raise InputError(f"Write {flag_of(name)} as {_PAIR_FORMS[name]}.")
        pairs.append((left.replace("\\=", "="), right[0]))
    return pairs


def _with_files_read(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(where, text_or_file(text).text) for where, text in pairs]
