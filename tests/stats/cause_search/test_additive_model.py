import random

import pytest
from scipy.special import expit

from ctxtap.stats.cause_search.additive_model import AdditiveModel
from ctxtap.stats.cause_search.baseline import Baseline
from ctxtap.stats.cause_search.sample_source import SampleSource

SIZES = [5, 10, 40] * 4


def fit(log_odds, sizes=SIZES):
    """Fit the model to 1,500 random halves of a request that fails at `log_odds(kept)`."""
    chance = random.Random(0)

    def ask(subsets, phase):
        return [chance.random() < float(expit(log_odds(kept))) for kept in subsets]

    samples = SampleSource(sizes, ask, Baseline())
    for _ in range(1500):
        samples.take([frozenset(unit for unit in range(len(sizes)) if chance.random() < 0.5)])
    return AdditiveModel(samples)


def test_it_recovers_what_each_unit_adds():
    planted = [1.0, 0, 0, 0.6, 0, 0, 0, 0, -0.8, 0, 0, 0]
    model = fit(lambda kept: sum(planted[unit] for unit in kept) - 0.5)
    shifts, errors = model.shifts()
    assert all(abs(shifts - planted) < 4 * errors)
    assert all(errors < 0.15)
    assert model.units_by_excess()[:2] == [0, 3]
    assert model.log_odds_against_length > 10


def test_a_long_unit_is_not_blamed_for_its_length():
    model = fit(lambda kept: 0.02 * sum(SIZES[unit] for unit in kept) - 2)
    assert model.log_odds_against_length < 0


@pytest.mark.parametrize("sizes", [[0, 0, 0], [7]], ids=["no-text", "one-unit"])
def test_a_request_that_always_fails(sizes):
    [rate] = fit(lambda kept: 50, sizes).rates([frozenset({0})])
    assert 0.99 < rate < 1
