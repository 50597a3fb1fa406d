"""How much the operator has agreed to, and when a run must ask again.

The first quote covers the first stage, up to the top of its range. The run asks again before it
passes that, and before a later stage that is dearer than the first or does not fit in what is left.
"""

import math
from collections.abc import Callable

from ctxtap.experiments.core.quote import PlannedStage
from ctxtap.experiments.core.results import StageQuote
from ctxtap.sampling.budget import Spend


class Allowance:
    def __init__(
        self, first: PlannedStage, approved: StageQuote, quote: Callable[[PlannedStage], StageQuote]
    ) -> None:
        """Start from the quote that was `approved` for the `first` stage."""
        self.stages_run: list[StageQuote] = []
        self._first = first
        self._approved = approved
        self._quote = quote
        self._stage = first
        self._is_new_stage = False
        self._most_calls = approved.calls_range[1]
        self._most_cost = _top_cost(approved)

    def enter(self, stage: PlannedStage) -> None:
        """Note that a stage begins."""
        self._is_new_stage = stage != self._first
        self._stage = stage
        self.stages_run.append(self._quote(stage) if self._is_new_stage else self._approved)

    def extend(self, spend: Spend, calls: int) -> StageQuote | None:
        """Make room for so many more calls, and return the quote for that if it needs a yes."""
        is_new_stage = self._is_new_stage
        self._is_new_stage = False
        if is_new_stage:
            quote = self.stages_run[-1]
            fits = spend.calls + quote.expected_calls <= self._most_calls
            if not fits or self._is_dearer(quote):
                self._allow(spend, quote)
                return quote
        if spend.calls + calls <= self._most_calls and (spend.cost or 0) <= self._most_cost:
            return None
        quote = self._quote(self._stage.prolonged())
        self.stages_run.append(quote)
        self._allow(spend, quote)
        return quote

    def _allow(self, spend: Spend, quote: StageQuote) -> None:
        self._most_calls = spend.calls + quote.calls_range[1]
        self._most_cost = (spend.cost or 0) + _top_cost(quote)

    def _is_dearer(self, quote: StageQuote) -> bool:
        has_more_calls = quote.calls_range[1] > self._approved.calls_range[1]
        return has_more_calls or _top_cost(quote) > _top_cost(self._approved)


def _top_cost(quote: StageQuote) -> float:
    return quote.cost_range[1] if quote.cost_range else math.inf
