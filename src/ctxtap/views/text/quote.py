"""A run's quote, as a terminal shows it before asking to go ahead."""

from ctxtap.experiments.core.quote import LONGER_SEARCH
from ctxtap.experiments.core.results import Quote, StageQuote
from ctxtap.sampling.budget import Spend
from ctxtap.text import plural
from ctxtap.views.document import Document, Listing
from ctxtap.views.text.document import as_text
from ctxtap.views.text.layout import dollars

# Few runs get further than this, and each is asked again before it spends more.
_MOST_LATER_STAGES = 3


def quote_lines(quote: Quote) -> list[str]:
    """Return where the calls go, how many there will be, and what they cost."""
    key = "with no key from the environment"
    if quote.key_env:
        key = f"with the key in {quote.key_env}"
    rows = [["to", f"{quote.model} at {quote.url}, {key}"]]
    rows += [["edit", edit] for edit in quote.edits]
    rows.append(["calls", _calls(quote)])
    rows.append(["tokens", f"about {quote.input_tokens:,} in and {quote.output_tokens:,} out"])
    rows.append(["cost", _cost(quote)])
    if quote.judge_calls:
        rows.append(["judge", _judge(quote)])
    if len(quote.stages) > 1 or quote.parts:
        rows += _stage_rows(quote.stages, quote.parts)
    rows += [["note", warning.message] for warning in quote.warnings]
    if quote.missing_key:
        rows.append(["note", quote.missing_key])
    return as_text(Document("quote", "", "", "", [Listing("", rows)]))


def next_stage_line(stage: StageQuote, spend: Spend) -> str:
    """Return what a run has spent so far, and what its next stage would add."""
    spent = plural(spend.calls, "call")
    if spend.cost:
        spent += f" and {dollars(spend.cost)}"
    return f"Spent so far: {spent}. Next, {_stage(stage)}."


def _stage_rows(stages: list[StageQuote], parts: list[StageQuote]) -> list[list[str]]:
    """Return the first stage, what a hard case would add to it, and some of the later stages."""
    first, *others = stages
    later = [stage for stage in others if stage.name != LONGER_SEARCH]
    rows = [["first", _stage(parts[0] if parts else first)]]
    rows += [["then", _stage(part)] for part in parts[1:]]
    for stage in others:
        if stage.name == LONGER_SEARCH:
            rows.append(
                ["", f"in a hard case, such as several causes, a further {_spending(stage)}"]
            )
    rows += [["later", _stage(stage)] for stage in later[:_MOST_LATER_STAGES]]
    if len(later) > _MOST_LATER_STAGES:
        more = plural(len(later) - _MOST_LATER_STAGES, "more stage")
        rows.append(["", f"and {more}, which --dry-run --json lists"])
    if later:
        rows.append(["", "A later stage runs only if those before it find nothing, and is extra."])
    return rows


def _stage(stage: StageQuote) -> str:
    return f"{stage.name}: {_spending(stage)}"


def _spending(stage: StageQuote) -> str:
    lowest, highest = stage.calls_range
    text = f"{lowest:,} to {highest:,} calls"
    if stage.cost_range and stage.cost_range_if_cached:
        text += f", {_dollar_range(stage.cost_range)}"
        if stage.cost_range_if_cached < stage.cost_range:
            text += f" ({_dollar_range(stage.cost_range_if_cached)} if cached)"
    return text


def _dollar_range(costs: tuple[float, float]) -> str:
    lowest, highest = costs
    return f"{dollars(lowest)} to {dollars(highest)}"


def _calls(quote: Quote) -> str:
    calls = plural(quote.expected_calls, "call")
    if quote.expected_calls != quote.max_calls:
        lowest, highest = quote.calls_range
        calls = f"about {calls} (likely {lowest:,} to {highest:,}), at most {quote.max_calls:,}"
    if quote.already_paid:
        calls += f"; {quote.already_paid:,} more are already paid for"
    return calls


def _judge(quote: Quote) -> str:
    votes = f"up to {quote.judge_calls:,} of those calls are the judge's votes"
    if quote.judge_cost is None:
        return votes
    return f"{votes}, for about {dollars(quote.judge_cost)}"


def _cost(quote: Quote) -> str:
    if quote.cost is None or quote.max_cost is None or quote.cost_if_cached is None:
        return (
            f"unknown: there is no list price for {quote.model}, or none for its tier. "
            "You can give one under [prices] in ctxtap.toml"
        )
    cost = f"about {dollars(quote.cost)}"
    if quote.cost_if_cached < quote.cost:
        cost += f", or {dollars(quote.cost_if_cached)} if the prefix is cached"
    return f"{cost}; at most {dollars(quote.max_cost)}"
