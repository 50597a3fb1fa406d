"""What `cache` found, as text."""

from collections import defaultdict
from collections.abc import Sequence

from ctxtap.analysis.changes.cache_breaks import Break, CacheReport
from ctxtap.text import plural
from ctxtap.views.text.layout import and_more, dollars, table, wrapped

# Each takes about four lines. Beyond this many, a table of reasons tells more than the list.
_MOST_BREAKS = 12


def cache_lines(report: CacheReport) -> list[str]:
    """Return the totals, and each request that broke or missed the cache."""
    losses = [*report.breaks, *report.misses]
    lines = wrapped(headline(report))
    if len(losses) > _MOST_BREAKS:
        lines += ["", *_reason_table(losses), "", "The dearest:"]
        losses.sort(key=lambda loss: -loss.tokens_lost)
    for loss in losses[:_MOST_BREAKS]:
        lines += ["", *_break_lines(loss)]
    return lines + and_more(len(losses), _MOST_BREAKS)


def headline(report: CacheReport) -> str:
    """Return the totals in a few sentences."""
    compared = plural(report.compared, "request")
    words = (
        f"{compared} of {report.captures:,} followed one with the same conversation or prompt. "
        f"{len(report.breaks) or 'None'} broke the cache"
    )
    if report.misses:
        words += f", and {len(report.misses):,} missed although the prefix held"
    words += "."
    if report.breaks or report.misses:
        cost = f", {dollars(report.cost)} at list price" if report.cost else ""
        words += f" {plural(report.tokens_lost, 'token')} lost{cost}."
    if report.input_tokens:
        cached_share = report.cached_tokens / report.input_tokens
        words += f" Of all reported input, {cached_share:.0%} was read from a cache."
    return words


def _reason_table(losses: Sequence[Break]) -> list[str]:
    tokens_by_reason = defaultdict(list)
    for loss in losses:
        tokens_by_reason[loss.reason].append(loss.tokens_lost)
    rows = [[reason, len(tokens), sum(tokens)] for reason, tokens in tokens_by_reason.items()]
    return table(["reason", ">requests", ">tokens lost"], rows)


def _break_lines(loss: Break) -> list[str]:
    lost = f"{plural(loss.tokens_lost, 'token')} lost"
    if loss.cost:
        lost += f", {dollars(loss.cost)}"
    story = f"{loss.explanation} Compared with {loss.previous}."
    if loss.block:
        story += f" {_what_the_provider_says(loss)}"
    heading = f"{loss.capture}  {loss.block or 'prefix held'}  {loss.reason}  {lost}"
    return [heading, *wrapped(story, "  ")]


def _what_the_provider_says(loss: Break) -> str:
    if loss.check == "unreported":
        return "An estimate: the provider reported no cache reads."
    read = f"provider read {loss.reported_cached or 0:,} from its cache"
    if loss.check == "agrees":
        return f"The {read}, which agrees."
    return f"But the {read}, more than this break allows."
