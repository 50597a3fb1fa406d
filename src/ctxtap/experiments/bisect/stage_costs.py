"""What each stage of a bisection is expected to send. The figures are fitted to the benchmarks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxtap.context.model import Block, Context
from ctxtap.experiments.bisect.shortening import share_of
from ctxtap.experiments.bisect.stages import Stage
from ctxtap.experiments.core.quote import CallMix, PlannedStage
from ctxtap.experiments.core.search_space import passages_of
from ctxtap.stats.rates import capacity


class _Usual(NamedTuple):
    """The samples of a usual search of one kind."""

    fixed: int
    """To reproduce the failure, and to confirm the answer."""
    per_doubling: int
    """For each doubling of the units."""
    to_look: int
    """For the quick look, beyond those of its samples that the search uses too."""
    to_shorten: int
    lowest_share: float
    """The share of those that a lucky search takes."""


_DETERMINISTIC = _Usual(fixed=12, per_doubling=3, to_look=0, to_shorten=2, lowest_share=0.45)
# For a pair of units that fails at the usual rate.
_NOISY = _Usual(fixed=70, per_doubling=14, to_look=3, to_shorten=10, lowest_share=0.4)

_USUAL_RATE = 0.6
# Below this rate, a search is quoted again. A reproduction at the usual rate seldom looks so low.
_RARE_RATE = 1 / 3
# The share of its failures that a request is taken to keep when its cause is removed.
_FLOOR_SHARE = 0.2

# This share of a search's samples explore, each with other edits, and may be of a short request.
_EXPLORING = 0.45
# This share are of the whole request, and are sent once, such as placebos. The rest are repeats.
_WHOLE_AND_NEW = 0.15


def planned(
    stage: Stage, context: Context, deterministic: bool, spare: Sequence[Block], extra_samples: int
) -> PlannedStage:
    """Return what a run sends if its answer is in this stage.

    `spare` are the blocks that a shortened request may do without.
    """
    usual = _DETERMINISTIC if deterministic else _NOISY
    units = len(stage.space.units)
    samples = usual.fixed + round(usual.per_doubling * math.log2(units + 1)) + extra_samples
    if stage.depth == "if-promising":
        samples += usual.to_look
    if spare:
        samples += usual.to_shorten
    if stage.depth == "by-pairs":
        samples = max(samples, math.comb(units, 2))

    first_edit = min((unit.block.index for unit in passages_of(stage.space.units)), default=0)
    unedited = share_of(context, context.blocks[:first_edit])
    calls = (
        CallMix(_EXPLORING, share_sent=1 - share_of(context, spare), share_cached=unedited),
        CallMix(_WHOLE_AND_NEW, share_cached=unedited),
        CallMix(1 - _EXPLORING - _WHOLE_AND_NEW),
    )
    return PlannedStage(stage.name, samples, lowest_share=usual.lowest_share, calls=calls)


def at_rate(stage: PlannedStage, failure_rate: float) -> PlannedStage:
    """Return a stage as it is expected to go, now that the request's failure rate is known.

    The rarer the failure, the less each sample tells, and so the more samples a search takes.
    """
    if failure_rate >= _RARE_RATE:
        return stage
    usual_bits = capacity(_USUAL_RATE, _FLOOR_SHARE * _USUAL_RATE)
    bits = capacity(failure_rate, _FLOOR_SHARE * failure_rate)
    samples = round(stage.expected_samples * usual_bits / bits)
    return replace(stage, name=f"{stage.name}, for a rare failure", expected_samples=samples)
