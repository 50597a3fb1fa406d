import math
import random

import pytest

from ctxtap.stats.betting import RiskBudget
from ctxtap.stats.cause_search import length_effect
from ctxtap.stats.cause_search.baseline import Baseline
from ctxtap.stats.cause_search.noisy import NoisySearch
from ctxtap.stats.cause_search.subsets import NO_UNITS


def search(failure_rate, model_seed, search_seed, units=12, samples_left=1000, favoured=NO_UNITS):
    """Reproduce and search a model that fails at `failure_rate(kept)`."""
    chance = random.Random(model_seed)

    def ask(subsets, phase="search"):
        return [chance.random() < failure_rate(kept) for kept in subsets]

    baseline = Baseline()
    assert baseline.reproduce(lambda count: ask([frozenset(range(units))] * count))
    return NoisySearch(
        [10] * units, ask, search_seed, baseline, RiskBudget(), lambda: samples_left, favoured
    ).run()


@pytest.mark.parametrize(
    "causes", [[{3}], [{0, 11}], [{1, 2, 3}], [{2, 5}, {2, 9}], [{1}, {4}, {6}, {8}, {10}]], ids=str
)
def test_it_finds_each_shape(causes):
    def failure_rate(kept):
        return 0.9 if any(cause <= kept for cause in causes) else 0.02

    result = search(failure_rate, model_seed=1, search_seed=0)
    assert (result.status, result.causes) == ("confirmed", causes)


@pytest.mark.parametrize("units", [1, 2])
def test_very_few_units(units):
    result = search(lambda kept: float(0 in kept), 0, 0, units=units, samples_left=200)
    assert result.causes == [{0}]


def test_it_usually_finds_a_weaker_cause_behind_the_first():
    def failure_rate(kept):
        if 3 in kept:
            return 0.95
        return 0.4 if 7 in kept else 0.01

    causes = [search(failure_rate, seed, seed).causes for seed in range(10)]
    assert causes.count([{3}, {7}]) >= 7
    assert causes.count([{3}, {7}]) + causes.count([{3}]) == 10


def test_a_right_hint_saves_samples_and_a_wrong_one_does_not_mislead():
    def samples_to_find_the_pair(favoured):
        asked = []

        def failure_rate(kept):
            asked.append(kept)
            return 0.9 if {5, 40} <= kept else 0.02

        for seed in range(4):
            result = search(failure_rate, seed, seed, units=100, favoured=frozenset(favoured))
            assert result.causes == [{5, 40}]
        return len(asked)

    assert samples_to_find_the_pair({5, 6, 40}) < samples_to_find_the_pair({1, 2, 3})


WEAK_UNITS = frozenset({1, 4, 7, 10, 13, 16})


def rate_with_weak_units(kept):
    """Return 0.85 with all six weak units, 0.74 with five of them, and 0.08 with none."""
    return 1 / (1 + math.exp(2.45 - 0.7 * len(kept & WEAK_UNITS)))


def test_units_that_each_add_a_little_get_one_fix_and_estimates():
    result = search(rate_with_weak_units, 0, 0, units=20)
    assert (result.status, result.causes) == ("confirmed", [])
    [fix] = result.fixes
    assert fix < WEAK_UNITS <= result.effects.keys()
    assert rate_with_weak_units(WEAK_UNITS - fix) < 0.85 / 2
    assert all(result.effects[unit] == pytest.approx(0.11, abs=0.1) for unit in WEAK_UNITS)
    assert any(arm.is_placebo for arm in result.evidence)


def test_a_fix_that_cannot_cure_is_not_padded_with_innocent_units():
    guilty = frozenset({1, 4, 7, 10})

    def failure_rate(kept):
        # The full request fails at 0.99 and the floor at 0.5.
        return 1 / (1 + math.exp(-1.15 * len(kept & guilty)))

    [fix] = search(failure_rate, 0, 0, units=20).fixes
    assert guilty <= fix
    assert len(fix - guilty) <= 1


@pytest.mark.parametrize("most_units_to_fit", [500, 10], ids=["ranked", "too-many-to-rank"])
def test_it_is_length_when_any_text_will_do(monkeypatch, most_units_to_fit):
    monkeypatch.setattr(length_effect, "MOST_UNITS_TO_FIT", most_units_to_fit)
    result = search(lambda kept: 0.05 + 0.035 * len(kept), 0, 0, units=20)
    assert (result.status, result.fixes, result.effects) == ("length", [], {})
