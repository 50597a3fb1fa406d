"""`bisect --controls`: how much order, position and length matter, beside what the cause says.

Each control is a family of variants that leave the cause in place and change something else. One
sample is taken of each variant, and the family is pooled into one rate.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ctxtap.context.model import Passage
from ctxtap.context.units import Unit
from ctxtap.editing import operations
from ctxtap.experiments.core.arms import Arm, ArmResult, Effect, pooled
from ctxtap.experiments.core.search_space import passages_of
from ctxtap.experiments.core.subset_oracle import SubsetOracle
from ctxtap.stats.cause_search.subsets import SearchResult, as_much
from ctxtap.wire.edits import Edit, Rewrite

# Enough to show a large effect. Controls are descriptive, and no verdict rests on them.
_SAMPLES = 20
# A deterministic model still needs several, because shuffles and cuts differ from one another.
_DETERMINISTIC_SAMPLES = 4
# The baseline, and the four families of `_families`.
_ARMS = 5

type Family = list[list[Edit]]
"""The edits of each variant of one control."""


@dataclass(frozen=True)
class Control:
    """How often the request fails with its cause in place and something else changed."""

    name: str
    arm: ArmResult
    effect: Effect | None


def samples_for_controls(deterministic: bool) -> int:
    """Return the most samples that the controls take."""
    return _ARMS * _samples_per_control(deterministic)


def measure_controls(oracle: SubsetOracle, result: SearchResult) -> list[Control]:
    """Return a baseline and each control that can be built. If none can, send nothing."""
    run = oracle.run
    samples = _samples_per_control(run.options.deterministic)
    arms: dict[str, list[Arm]] = {}
    for name, family in _families(oracle, result, samples, random.Random(run.seed)).items():
        if any(family):
            arms[name] = [Arm(name, edits) for edits in family]
    sendable = [arm for family in arms.values() for arm in family if oracle.can_send(arm)]
    if not sendable:
        run.warn("no-controls", "No control was run: there is nothing else to reorder or cut.")
        return []

    baseline = Arm("baseline")
    run.sample([baseline] * samples + sendable, "controls")
    controls = [Control("baseline", baseline.result(), None)]
    for name, family_arms in arms.items():
        total = pooled(name, family_arms)
        controls.append(Control(name, total.result(), total.effect(baseline)))
    return controls


def _samples_per_control(deterministic: bool) -> int:
    return _DETERMINISTIC_SAMPLES if deterministic else _SAMPLES


def _families(
    oracle: SubsetOracle, result: SearchResult, samples: int, rng: random.Random
) -> dict[str, Family]:
    """Return the variants of each control, by its name."""
    blamed = result.suspects.union(*result.causes)
    blamed_ids = {unit.id for unit in passages_of(oracle.units(blamed))}
    movable = [u for u in oracle.space.units if isinstance(u, Unit) and u.kind != "tools"]

    shuffles = []
    for _ in range(samples):
        shuffles.append(_reordered(movable, {unit.id: rng.random() for unit in movable}))
    cause_first = _reordered(movable, {u.id: 0 if u.id in blamed_ids else 1 for u in movable})
    cause_last = _reordered(movable, {u.id: 1 if u.id in blamed_ids else 0 for u in movable})

    rest = oracle.everything - blamed - result.required
    every_second = frozenset(sorted(rest)[::2])
    cuts = []
    for _ in range(samples):
        half = oracle.units(as_much(every_second, rest, oracle.sizes, rng))
        cuts.append(operations.deleted(passages_of(half)))

    return {
        "order: shuffled": shuffles,
        "position: cause first": [cause_first] * samples,
        "position: cause last": [cause_last] * samples,
        "length: half the rest deleted": cuts,
    }


def _reordered(units: Sequence[Unit], rank: Mapping[str, float]) -> list[Edit]:
    """Return edits that sort the units by rank, lowest first, each among its own peers."""
    edits: list[Edit] = []
    for _, peers in groupby(units, _peer_group):
        texts: dict[str, Passage] = {}
        for unit in peers:
            parts = operations.editable(unit)
            if len(parts) == 1:  # A text that is spread over several strings cannot be swapped.
                texts[unit.id] = parts[0]
        new_order = sorted(texts, key=lambda unit_id: rank[unit_id])
        for old_id, new_id in zip(texts, new_order, strict=True):
            if new_id != old_id:
                edits.append(Rewrite(texts[old_id], texts[new_id].text))
    return edits


def _peer_group(unit: Unit) -> object:
    """Return a key that documents of one message share, as do the rules of one block."""
    if unit.part == "block":
        return unit.block.message, unit.kind
    return unit.block.id
