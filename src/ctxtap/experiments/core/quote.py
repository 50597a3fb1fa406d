"""Working out what a run will cost before it starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctxtap import config
from ctxtap.context.reply import Usage
from ctxtap.experiments.core.options import RunOptions
from ctxtap.experiments.core.results import Quote, StageQuote
from ctxtap.sampling.model_judge import JUDGE_OUTPUT_TOKENS
from ctxtap.sampling.model_writer import WRITER_INPUT_TOKENS, WRITER_OUTPUT_TOKENS
from ctxtap.sampling.tariff import Tariff
from ctxtap.store.capture import Capture
from ctxtap.wire import billing, urls
from ctxtap.wire.formats.base import Format
from ctxtap.wire.json_values import as_text, read_object

# Output tokens to expect when no reply was captured: a few paragraphs.
_USUAL_OUTPUT = 300
# Output tokens to allow for when the request sets no limit: a common default of providers.
_UNSTATED_OUTPUT_LIMIT = 4096
# A judge reads a reply and so many tokens besides. It answers in a word, but may think first.
_JUDGE_PROMPT_TOKENS = 150
_USUAL_VOTE_TOKENS = 50
# A wider range would tell the user too little to decide by.
_RANGE_RATIO = 4
# A search that has overrun its usual cost is guessed to need this share of it still.
_LEAST_SHARE_LEFT = 1 / 3

LONGER_SEARCH = "a longer search"
"""The stage that follows when another passes the top of its range."""


@dataclass(frozen=True)
class CallMix:
    """Some of a stage's calls, which are alike in what they cost."""

    share_of_calls: float
    share_sent: float = 1.0
    """How much of the request each sends."""
    share_cached: float = 1.0
    """How much of the request each can read from the provider's cache."""


@dataclass(frozen=True)
class PlannedStage:
    """What one stage of a run is expected to send."""

    name: str
    expected_samples: int
    most_samples: int | None = None
    """Without this, only the budget limits it."""
    lowest_share: float = 0.5
    """The bottom of its range, as a share of the expected samples."""
    calls: Sequence[CallMix] = (CallMix(1.0),)
    parts: Sequence["PlannedStage"] = ()
    """The steps that it is made of, if it has several."""

    @classmethod
    def of_parts(cls, name: str, parts: Sequence["PlannedStage"]) -> "PlannedStage":
        """Return one stage that takes several steps in turn."""
        samples = sum(part.expected_samples for part in parts)
        lowest = sum(part.lowest_share * part.expected_samples for part in parts)
        calls = [
            replace(mix, share_of_calls=mix.share_of_calls * part.expected_samples / samples)
            for part in parts
            for mix in part.calls
        ]
        return cls(name, samples, lowest_share=lowest / samples, calls=calls, parts=parts)

    def after(self, samples_taken: int) -> "PlannedStage":
        """Return what is left of it, for a resumed run."""
        left = likely_left(self.expected_samples, samples_taken)
        if self.most_samples is None:
            return replace(self, expected_samples=left)
        most_left = max(self.most_samples - samples_taken, 0)
        return replace(self, expected_samples=min(left, most_left), most_samples=most_left)

    def prolonged(self) -> "PlannedStage":
        """Return the stage that follows when this one passes the top of its range."""
        return PlannedStage(LONGER_SEARCH, 2 * self.expected_samples, calls=self.calls)


def likely_left(expected: int, done: int) -> int:
    """Return how many samples or calls an unfinished run is likely to need still."""
    return max(expected - done, math.ceil(_LEAST_SHARE_LEFT * expected))


def tariff_for(
    captures: Sequence[Capture], model: str | None, url: str, input_tokens: int | None
) -> Tariff:
    """Return what one call takes, going by the longest capture, in the dearest tier of any.

    `input_tokens` replaces that capture's count, where the arms will be longer than it.
    """
    longest = max(captures, key=lambda capture: capture.request.context.total)
    context = longest.request.context
    usage = longest.reply.usage
    if input_tokens is None:
        input_tokens = usage.input or context.total
    output = usage.output or min(context.reserved or _USUAL_OUTPUT, _USUAL_OUTPUT)
    first = captures[0].request
    tariff = Tariff(
        model,
        urls.origin(url),
        input=input_tokens,
        output=output,
        most_output=max(output, context.reserved or _UNSTATED_OUTPUT_LIMIT),
        caches=first.format.caches(first.body),
        config=config.load(),
    )
    return max((_as_captured(tariff, capture) for capture in captures), key=_dearness)


def tariff_with_edits(tariff: Tariff, format: Format, body: bytes) -> Tariff:
    """Return the tariff of an edited body, if its model, tier or output limit makes it dearer."""
    data = read_object(body)
    edited = replace(
        tariff,
        most_output=max(tariff.most_output, format.reserved(data) or 0),
        caches=format.caches(body),
        caches_long=billing.asks_for_long_cache(body),
        tier=tariff.tier | billing.tier_in(data),
    )
    model = as_text(data.get("model"))
    if model and model != tariff.model:
        edited = replace(edited, model=model, answered_by=None)
    return max(tariff, edited, key=_dearness)


def judge_tariff_for(tariff: Tariff, judge_model: str) -> Tariff:
    """Return what one vote takes. The judge reads a reply, and none of the request."""
    return replace(
        tariff.for_other_model(judge_model),
        input=tariff.most_output,
        most_output=JUDGE_OUTPUT_TOKENS,
    )


def writer_tariff_for(tariff: Tariff, writer_model: str) -> Tariff:
    """Return the most that one call of the writer takes."""
    return replace(
        tariff.for_other_model(writer_model),
        input=WRITER_INPUT_TOKENS,
        most_output=WRITER_OUTPUT_TOKENS,
    )


def _as_captured(tariff: Tariff, capture: Capture) -> Tariff:
    """Return the tariff with what a capture's request and reply tell of its rates."""
    request = capture.request
    tariff = replace(
        tariff,
        caches_long=billing.asks_for_long_cache(request.body),
        tier=billing.tier_in(request.data),
    )
    if tariff.model != request.context.model:  # The reply says nothing of another model.
        return tariff
    reply = capture.reply
    return replace(
        tariff,
        # An account's settings can choose a tier that the request does not name.
        tier=reply.usage.tier | tariff.tier,
        details={name: count for name, count in reply.usage.details.items() if "cache" not in name},
        answered_by=reply.model,
    )


def _dearness(tariff: Tariff) -> float:
    most = tariff.most()
    return math.inf if most is None else most


def quote_for(
    tariff: Tariff, options: RunOptions, stages: Sequence[PlannedStage], already_paid: int
) -> Quote:
    """Return a run's calls, tokens and money: those of its first stage, and each later one's."""
    first = stages[0]
    if already_paid:
        first = first.after(already_paid // options.calls_per_sample)
    later = list(stages[1:])
    has_room = stage_quote(tariff, options, first).calls_range[1] < options.max_calls
    if first.most_samples is None and has_room:
        later.append(stages[0].prolonged())
    quotes = [stage_quote(tariff, options, stage) for stage in (first, *later)]
    calls = quotes[0].expected_calls
    max_calls = _most_calls(options, first)
    share_sent = sum(mix.share_of_calls * mix.share_sent for mix in first.calls)
    cost, cost_if_cached = _costs(tariff, options, first, calls) or (None, None)
    votes = _votes_among(options, calls)
    vote = _usual_vote(tariff, options)
    vote_price = vote.usual()
    max_cost = None
    if cost is not None:
        max_cost = max_calls * (tariff.most() or tariff.usual() or 0)
        if options.max_cost is not None:
            max_cost = min(max_cost, options.max_cost)
    return Quote(
        model=tariff.model,
        expected_calls=calls,
        calls_range=quotes[0].calls_range,
        stages=quotes,
        max_calls=max_calls,
        parts=[stage_quote(tariff, options, part) for part in first.parts],
        judge_calls=votes,
        judge_cost=None if vote_price is None else votes * vote_price,
        input_tokens=round((calls - votes) * tariff.input * share_sent) + votes * vote.input,
        output_tokens=(calls - votes) * tariff.output + votes * vote.output,
        cost=cost,
        cost_if_cached=cost_if_cached,
        max_cost=max_cost,
        already_paid=already_paid,
    )


def stage_quote(tariff: Tariff, options: RunOptions, stage: PlannedStage) -> StageQuote:
    """Return the likely calls and money of one stage, within the run's limit on calls."""
    expected = stage.expected_samples * options.calls_per_sample
    lowest = math.ceil(stage.lowest_share * expected)
    if stage.most_samples == stage.expected_samples:
        lowest = stage.expected_samples  # A judge may need fewer votes than it is allowed.
    most = _most_calls(options, stage)
    highest = min(max(_RANGE_RATIO * lowest, expected), most)
    lowest = min(max(lowest, math.ceil(highest / _RANGE_RATIO)), most)

    at_lowest = _costs(tariff, options, stage, lowest)
    at_highest = _costs(tariff, options, stage, highest)
    cost_range = None
    cost_range_if_cached = None
    if at_lowest and at_highest:
        cost_range, cost_range_if_cached = zip(at_lowest, at_highest, strict=True)
    return StageQuote(
        stage.name, min(expected, most), (lowest, highest), cost_range, cost_range_if_cached
    )


def _most_calls(options: RunOptions, stage: PlannedStage) -> int:
    if stage.most_samples is None:
        return options.max_calls
    return min(stage.most_samples * options.calls_per_sample, options.max_calls)


def _votes_among(options: RunOptions, calls: int) -> int:
    """Return how many of so many calls are a judge's votes."""
    return calls - math.ceil(calls / options.calls_per_sample)


def _usual_vote(tariff: Tariff, options: RunOptions) -> Tariff:
    """Return what one vote is expected to take."""
    judge = tariff.for_other_model(options.judge_model) if options.judge_model else tariff
    tokens_read = tariff.output + _JUDGE_PROMPT_TOKENS
    return replace(judge, input=tokens_read, output=_USUAL_VOTE_TOKENS, details={})


def _costs(
    tariff: Tariff, options: RunOptions, stage: PlannedStage, calls: int
) -> tuple[float, float] | None:
    """Return what so many calls of a stage cost without the provider's cache, and with it."""
    votes = _votes_among(options, calls)
    calls -= votes
    vote_price = _usual_vote(tariff, options).usual()
    if vote_price is None:
        vote_price = tariff.usual() or 0.0  # A judge with no list price is taken to cost as much.
    uncached = votes * vote_price
    cached = votes * vote_price
    for mix in stage.calls:
        sent = Usage(input=round(mix.share_sent * tariff.input), details=tariff.details)
        read = round(min(mix.share_cached, mix.share_sent) * tariff.cacheable())
        price = tariff.price(sent)
        price_if_cached = tariff.price(replace(sent, cached=read))
        if price is None or price_if_cached is None:
            return None
        uncached += calls * mix.share_of_calls * price
        cached += calls * mix.share_of_calls * price_if_cached
    # The first call fills the cache, which can cost extra, and finds nothing there to read.
    if calls:
        cached += (tariff.first() or 0) - (tariff.cached() or 0)
    return max(uncached, cached), cached
