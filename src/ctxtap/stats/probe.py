"""A quick look at whether a variant fails as often as the request does, or far less.

It only chooses where to search, so a mistake costs calls and never makes a false claim. That is why
it can use the rate that is known already, and need not sample a baseline beside the variant.
"""

import math
from collections.abc import Callable, Sequence

from ctxtap.stats.fails_less import log_likelihood_ratio
from ctxtap.stats.rates import Count

# These are all judgements. A cure is taken to divide the failure rate by this.
_CURE_FACTOR = 5
# The usual rate is capped, or one pass would outweigh a long series of failures.
_HIGHEST_USUAL_RATE = 0.8
# The odds that settle it. A request that fails 7 times in 10 reaches them in about four samples.
_DECISIVE_ODDS = 30
# The odds on a cure that was likely from the start are multiplied by this.
_LIKELY_ODDS = 3
_FIRST_BATCH = 4
_BATCH = 2
# After so many samples the likelier of the two is taken.
MOST_PROBE_SAMPLES = 30


def looks_cured(
    sample: Callable[[int], Sequence[bool]], usual_rate: float, is_likely: bool = False
) -> bool:
    """Return whether a variant seems to fail far less often than `usual_rate`.

    `sample(n)` takes n samples of the variant, and returns whether each failed.
    """
    usual_rate = min(usual_rate, _HIGHEST_USUAL_RATE)
    count = Count.of(sample(_FIRST_BATCH))
    while True:
        log_odds = log_likelihood_ratio(
            count.fails, count.passes, rate=usual_rate / _CURE_FACTOR, against=usual_rate
        )
        if is_likely:
            log_odds += math.log(_LIKELY_ODDS)
        if abs(log_odds) >= math.log(_DECISIVE_ODDS) or count.samples >= MOST_PROBE_SAMPLES:
            return log_odds > 0
        count += Count.of(sample(_BATCH))
