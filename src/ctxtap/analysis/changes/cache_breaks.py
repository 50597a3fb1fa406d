"""`ctxtap cache`: where each prompt-cache prefix broke, why, and what that cost.

A provider charges less for the blocks that a request starts with, if an earlier request started
with the same ones. So each request is compared with the one that it could have reused.

If a block differs, that is a *break*, and what could have been reused after it is lost. If none
does and the provider still reports few cached tokens, that is a *miss*.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ctxtap import config
from ctxtap.analysis.changes.alignment import align
from ctxtap.analysis.changes.cache_misses import TURNS_CACHE_OFF, find_miss, stored_tokens
from ctxtap.analysis.changes.cache_reasons import BreakReason, CacheCause, why_prefix_broke
from ctxtap.analysis.changes.cache_replies import diagnosis_of
from ctxtap.analysis.changes.cached_prefix import (
    CACHE_STEP,
    ComparedPrefix,
    is_past_markers,
    model_of,
    rules_of,
    usage_of,
)
from ctxtap.analysis.changes.diff import Words
from ctxtap.analysis.changes.earlier_requests import EarlierRequests, Opener
from ctxtap.context.model import character_at
from ctxtap.context.model_table import served_model
from ctxtap.context.prices import cache_miss_price
from ctxtap.store.meta import Meta
from ctxtap.wire import urls
from ctxtap.wire.prompt_cache import smallest_prefix, turns_cache_off

type _Agreement = Literal["agrees", "disagrees", "unreported"]

# A judgement: our estimate of a prefix can be off by this share, so less is no sign of a loss.
_ESTIMATE_ERROR = 0.1


@dataclass(frozen=True)
class Break:
    """A request that did not get from the cache what it could have."""

    capture: str
    previous: str
    block: str | None
    """The first that differs. None where the prefix held."""
    reason: BreakReason
    explanation: str
    span: Words | None
    tokens_lost: int
    cost: float | None
    """US dollars at list price, over what reading them from the cache would have cost."""
    reported_cached: int | None
    check: _Agreement
    """Whether the provider's count of cache reads bears this out."""


@dataclass
class CacheReport:
    """How well some requests used the cache."""

    captures: int = 0
    compared: int = 0
    """How many had an earlier request to reuse."""
    breaks: list[Break] = field(default_factory=list)
    misses: list[Break] = field(default_factory=list)
    """The prefix held and had not expired, and the cache missed anyway."""
    input_tokens: int = 0
    cached_tokens: int = 0
    tokens_lost: int = 0
    cost: float | None = None
    """None if tokens were lost and none of them has a known price."""


def cache_report(captures: Iterable[Opener], priced: bool = True) -> CacheReport:
    """Return the breaks and misses among some captures.

    `captures` has a function to open each, in order of arrival. They are opened again as needed,
    so that few are in memory.
    """
    report = CacheReport()
    earlier = EarlierRequests()
    for opener in captures:
        capture = opener()
        if not capture.is_parsed or not capture.meta.blocks or capture.meta.state == "failed":
            continue
        usage = usage_of(capture.meta)
        report.captures += 1
        report.input_tokens += usage.input or 0
        report.cached_tokens += usage.cached or 0
        if comparison := earlier.comparison_for(capture):
            report.compared += 1
            if loss := _loss(comparison):
                found = _as_break(comparison, loss, priced)
                if found.block or found.reason == "expiry":
                    report.breaks.append(found)
                else:
                    report.misses.append(found)
        earlier.add(capture, opener)
    lost = report.breaks + report.misses
    report.tokens_lost = sum(one.tokens_lost for one in lost)
    costs = [one.cost for one in lost if one.cost is not None]
    if costs or not lost:
        report.cost = sum(costs)
    return report


class _Loss(NamedTuple):
    """A break or a miss, with its sizes in the provider's tokens."""

    block: str | None
    cause: CacheCause
    kept: int
    """The tokens before the break."""
    reusable: int
    """The tokens that could have come from the cache."""


def _loss(compared: ComparedPrefix) -> _Loss | None:
    """Return what the later request failed to reuse, if anything."""
    before = compared.before
    after = compared.after
    if after.meta.hides_history:
        return None
    if before.meta.model != after.meta.model:
        explanation = f"The model changed from {before.meta.model} to {after.meta.model}."
        reusable = compared.reported_size(compared.new[: len(compared.old)])
        loss = _Loss("b0", CacheCause("model", explanation), 0, _at_most_stored(compared, reusable))
        return _unless_cache_is_off(compared, loss)
    if compared.is_broken and not _is_new_question(compared) and not is_past_markers(compared):
        return _unless_cache_is_off(compared, _broken_prefix(compared))
    miss = find_miss(compared)
    return _Loss(None, miss.cause, kept=0, reusable=miss.expected) if miss else None


def _unless_cache_is_off(compared: ComparedPrefix, loss: _Loss) -> _Loss:
    """Return a break as it is, or as `cache-off` if the request would not have read the cache.

    Then the break costs nothing. What is lost is the prefix before it.
    """
    if not turns_cache_off(compared.after.parsed):
        return loss
    explanation = (
        f"The request {TURNS_CACHE_OFF}. With caching on, the prefix would break here. "
        f"{loss.cause.explanation}"
    )
    cause = CacheCause("cache-off", explanation, loss.cause.span)
    return _Loss(loss.block, cause, kept=0, reusable=loss.kept)


def _is_new_question(compared: ComparedPrefix) -> bool:
    """Return whether the block that differs is the old last one, grown or asked in other words.

    That is no break, because nothing that could be reused comes after it. Nor is a reminder that
    a client moves to the end of each request.
    """
    index = compared.length
    if index != len(compared.old) - 1:
        return False
    old = compared.before.context.blocks[compared.old[index].index]
    if old.message and character_at(old, len(old.text)).owner == "client":
        return True
    if old.kind in ("system", "tools"):
        return False
    new = compared.after.context.blocks[compared.new[index].index]
    return new.text.startswith(old.text) or index == len(compared.new) - 1


def _broken_prefix(compared: ComparedPrefix) -> _Loss:
    index = compared.length
    old = [compared.before.context.blocks[row.index] for row in compared.old]
    new = [compared.after.context.blocks[row.index] for row in compared.new]
    pairs = align(old, new)
    # With no marker at all, the loss is what a marker would have saved.
    cached_end = rules_of(compared.before).end or len(compared.before.meta.blocks)
    resent = [
        pair.new.index for pair in pairs if pair.new and pair.old and pair.old.index < cached_end
    ]
    last_resent = max(resent, default=-1)
    kept = compared.reported_size(compared.before_end(cached_end))
    reusable = compared.reported_size([row for row in compared.new if row.index <= last_resent])
    return _Loss(
        block=new[index].id,
        cause=why_prefix_broke(pairs, old[index], new[index]),
        kept=kept,
        reusable=_at_most_stored(compared, max(reusable, kept)),
    )


def _at_most_stored(compared: ComparedPrefix, tokens: int) -> int:
    """Return our estimate of a prefix, or what the provider says that it stored if that is less."""
    stored = stored_tokens(compared.before, rules_of(compared.before))
    return min(tokens, stored or tokens)


def _as_break(compared: ComparedPrefix, loss: _Loss, priced: bool) -> Break:
    """Return a loss with its cost."""
    meta = compared.after.meta
    cached = usage_of(meta).cached
    lost = _tokens_lost(loss, cached)
    cost = _extra_cost(meta, lost) if priced else None
    if cost is not None and loss.reusable < smallest_prefix(model_of(meta)):
        cost = 0.0  # It would not have been cached anyway.
    explanation = loss.cause.explanation
    if diagnosis := diagnosis_of(compared):
        explanation += f" {diagnosis.sentence}"
    return Break(
        capture=compared.after.id,
        previous=compared.before.id,
        block=loss.block,
        reason=loss.cause.reason,
        explanation=explanation,
        span=loss.cause.span,
        tokens_lost=lost,
        cost=cost,
        reported_cached=cached,
        check=_agreement(loss, cached),
    )


def _tokens_lost(loss: _Loss, cached: int | None) -> int:
    """Return the loss by the provider's count of cache reads, or without one, by the blocks."""
    if cached is None:
        return max(loss.reusable - loss.kept, 0)
    lost = max(loss.reusable - cached, 0)
    if _agreement(loss, cached) == "disagrees" and lost < _ESTIMATE_ERROR * loss.reusable:
        return 0
    return lost


def _agreement(loss: _Loss, cached: int | None) -> _Agreement:
    """Return `disagrees` if the provider read over half of what a break should have lost."""
    if cached is None:
        return "unreported"
    most_cached = loss.kept + max((loss.reusable - loss.kept) / 2, CACHE_STEP)
    if loss.block and cached > most_cached:
        return "disagrees"
    return "agrees"


def _extra_cost(meta: Meta, lost: int) -> float | None:
    """Return how much more the lost tokens cost than cached ones, if the price is known."""
    model = served_model(meta.model, meta.reply.model if meta.reply else None)
    own_rates = config.load().rates(meta.model, model)
    extra = cache_miss_price(model, urls.origin(meta.url or ""), usage_of(meta), lost, own_rates)
    return None if extra is None else round(extra, 6)
