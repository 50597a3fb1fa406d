"""`ctxtap.ablate`, and all that `ctxtap ablate` does but print."""

from functools import partial
from typing import Literal, Unpack, overload

from ctxtap.api.arguments import check_keywords, ref_text, whole_number
from ctxtap.api.command_lines import lasting_name
from ctxtap.api.keywords import Ref, ScopeKeywords
from ctxtap.api.paid_runs import finish, run_options, unattended
from ctxtap.api.resolving import resolve_in_project
from ctxtap.api.search_scope import scope_of
from ctxtap.experiments import ablate as experiment
from ctxtap.experiments.ablate import AblateResult
from ctxtap.experiments.core.options import Operator
from ctxtap.experiments.core.results import Quote
from ctxtap.store.store import Store


class AblateKeywords(ScopeKeywords, total=False):
    n: int | None


@overload
def ablate(
    ref: Ref, *, dry_run: Literal[False] = False, **keywords: Unpack[AblateKeywords]
) -> AblateResult: ...
@overload
def ablate(ref: Ref, *, dry_run: Literal[True], **keywords: Unpack[AblateKeywords]) -> Quote: ...
@overload
def ablate(
    ref: Ref, *, dry_run: bool, **keywords: Unpack[AblateKeywords]
) -> AblateResult | Quote: ...
def ablate(
    ref: Ref, *, dry_run: bool = False, **keywords: Unpack[AblateKeywords]
) -> AblateResult | Quote:
    """Return the effect of taking out each block, on `n` samples of each.

    It pays for model calls, so it needs `max_calls` or `max_cost`. With `dry_run=True` it sends
    nothing and returns the quote. The other keywords are the flags of `ctxtap ablate`.
    """
    check_keywords("ablate", keywords, AblateKeywords)
    return unattended(partial(run_ablate, ref_text(ref), keywords), keywords, dry_run)


def run_ablate(ref: str, keywords: AblateKeywords, operator: Operator) -> AblateResult:
    """Run an ablation to its end, and return its stored result."""
    options = run_options(keywords)
    samples = whole_number("n", keywords.get("n"), least=2)
    with Store(options.dumps, operator.note) as store:
        capture = resolve_in_project(store, ref, keywords)
    result = experiment.ablate(capture, scope_of(keywords), samples, options, operator)
    return finish(
        result, operator, "ablate", {ref: lasting_name(ref, capture.id)}, keywords, refs=[ref]
    )
