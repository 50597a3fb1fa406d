"""Commands that compare captures or add them up. They are free and offline."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import (
    answer,
    dumps_option,
    json_option,
    open_store,
    ref_argument,
    text_or_file,
    whole,
    window_option,
)
from ctxtap.cli.selecting import explain, many, openers, selected, selection_of, selection_options
from ctxtap.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ctxtap.store.capture import Capture


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@selection_options
@dumps_option
@json_option
def trace(files: tuple[Path, ...], dumps: Path, as_json: bool, **given: Any) -> None:
    """Follow a rules file through conversations.

    It says where each rule was cut, altered, lost in a summary, or kept from a sub-agent.

    \b
      ctxtap trace AGENTS.md
    """
    from ctxtap.analysis.trace import follow, rules_of
    from ctxtap.analysis.trace_findings import summed_up
    from ctxtap.store.bare import read_text
    from ctxtap.views import analyses

    rules, store = [rule for path in files for rule in rules_of(str(path), read_text(path))], open_store(dumps)
    answer(summed_up(*follow(store, selected(store, given), rules)), analyses.trace, as_json)


@click.command()
@ref_argument("first", metavar="REF")
@ref_argument("second", metavar="REF")
@click.option("--trajectory", is_flag=True, help="Compare the two conversations, and show where they first diverge.")
@many("--ignore", "REGEX", "With --trajectory, text that differs between runs and means nothing.")
@dumps_option
@json_option
def diff(first: str, second: str, trajectory: bool, ignore: tuple[str, ...], dumps: Path, as_json: bool) -> None:
    """Show what changed between two requests.

    \b
      ctxtap diff last~1 last
      ctxtap diff --trajectory last~12 last
    """
    from ctxtap.analysis.diff import diff
    from ctxtap.analysis.search import compile_regex
    from ctxtap.analysis.trajectory import compare, steps_of
    from ctxtap.views import analyses

    store = open_store(dumps)
    if not trajectory:
        if ignore:
            raise click.UsageError("--ignore goes with --trajectory.")
        one, other = whole(store, first), whole(store, second)
        answer(diff((one.id, one.parsed), (other.id, other.parsed)), analyses.diff, as_json)
        return
    ours, theirs = steps_of(store, first), steps_of(store, second)
    if ours[0]().id == theirs[0]().id:
        raise InputError("Both captures are of one conversation. Name one from each run, or drop --trajectory.")
    opened = ((opener() for opener in steps) for steps in (ours, theirs))
    result = compare(next(opened), next(opened), (len(ours), len(theirs)), [compile_regex(p) for p in ignore])
    answer(result, analyses.trajectories, as_json)


@click.command()
@ref_argument("refs", metavar="[REF]...", nargs=-1)
@selection_options
@dumps_option
@json_option
def cache(refs: tuple[str, ...], dumps: Path, as_json: bool, **given: Any) -> None:
    """Find where and why the prompt cache broke.

    Each request is held against the one before it in its conversation, or against the last with a like prompt.
    One REF stands for its whole conversation; several are taken in the order given.
    """
    from ctxtap.analysis.cache import cache_report
    from ctxtap.views import analyses

    store = open_store(dumps)
    captures = openers(store, refs, given)
    if len(refs) == 1:
        captures = [partial(store.open, entry) for entry in store.conversation_of(captures[0]())] or captures
    answer(cache_report(captures), analyses.cache, as_json)


@click.command()
@selection_options
@dumps_option
@json_option
def stats(dumps: Path, as_json: bool, **given: Any) -> None:
    """Show where the window goes, and what grew."""
    from ctxtap.analysis.trends import trends
    from ctxtap.views import analyses

    store, selection = open_store(dumps), selection_of(given)
    result = trends(store.index, selection)
    explain(store, selection, result.captures)
    if as_json or result.captures:
        answer(result, analyses.trends, as_json)


def _fraction(text: str) -> float:
    try:
        number = float(text.removesuffix("%").replace(",", "")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf or (text.endswith("%") and number > 1):
        raise click.BadParameter(f"{text!r} is not a number of 0 or more, or a share such as 0.2 or 20%.")
    return number


def _shares(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    from ctxtap.store.entries import KINDS

    found = {}
    for kind, _, share in (text.partition("=") for text in given):
        if kind not in KINDS or not share or _fraction(share) > 1:
            raise click.BadParameter(f"write it as tool_result=0.5. The kinds are {', '.join(KINDS)}.")
        found[kind] = _fraction(share)
    return found


@click.command()
@ref_argument("refs", metavar="[REF]...", nargs=-1)
@click.option("--max-tokens", type=click.IntRange(0), metavar="N", help="No request has more input tokens.")
@click.option(
    "--min-headroom",
    callback=lambda _context, _parameter, text: text and _fraction(text),
    metavar="N|SHARE",
    help="Each leaves so many tokens, or a share such as 20%, of the window.",
)
@click.option("--max-share", multiple=True, callback=_shares, metavar="KIND=F", help="No kind takes more of a request.")
@many("--require", "TEXT", "Each holds this text whole, or @FILE.")
@click.option("--stable-prefix", is_flag=True, help="None breaks the cached prefix of the one before it.")
@window_option
@selection_options
@dumps_option
@json_option
def check(refs: tuple[str, ...], window: int | None, dumps: Path, as_json: bool, **given: Any) -> None:
    """Fail if a request breaks a limit: a gate for CI.

    It checks the named captures or request files, or else the store. Exits with 1 on a failure.

    \b
      ctxtap check --min-headroom 20% --require @rules.md --stable-prefix
    """
    from ctxtap.analysis.gate import Limits, gate
    from ctxtap.store.derive import set_window
    from ctxtap.views import analyses

    texts = tuple(map(text_or_file, given["require"]))
    limits = Limits(given["max_tokens"], given["min_headroom"], given["max_share"], texts, given["stable_prefix"])
    if not limits:
        raise click.UsageError("Give a limit, such as --max-tokens 100000 or --require TEXT.")

    def sized(opener: "Callable[[], Capture]") -> "Capture":
        set_window((capture := opener()).meta, window or capture.meta["tokens"]["window"])
        return capture

    captures = [partial(sized, opener) for opener in openers(open_store(dumps), refs, given)]
    if not captures:
        raise InputError("There is nothing to check, and a gate must not pass on nothing.")
    result = gate(captures, limits)
    answer(result, analyses.gate, as_json)
    raise click.exceptions.Exit(0 if result.passed else 1)
