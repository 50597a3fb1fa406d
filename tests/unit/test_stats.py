import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ctxtap.stats.exact import ExactSearch
from ctxtap.stats.rates import Count, interval, p_fails_less
from ctxtap.stats.subsets import fixes_for, minimal


@pytest.mark.parametrize(("fails", "runs"), [(0, 20), (3, 7), (20, 20)])
def test_rates_agree_with_scipy(fails, runs):
    assert interval(Count(fails, runs)) == pytest.approx(tuple(stats.binomtest(fails, runs).proportion_ci()), abs=1e-4)
    expected = stats.fisher_exact([[fails, runs - fails], [9, 3]], alternative="less").pvalue
    assert p_fails_less(Count(fails, runs), Count(9, 12)) == pytest.approx(expected)


@given(st.lists(st.frozensets(st.integers(0, 19), min_size=1, max_size=3), min_size=1, max_size=2), st.booleans())
def test_the_exact_search_finds_any_planted_causes(causes, with_required):
    def ask(subsets, phase):
        return [any(cause <= kept for cause in causes) or (with_required and 20 not in kept) for kept in subsets]

    found = ExactSearch([10] * 21, ask, random.Random(0)).by_pairs().run()
    assert found.status == "confirmed"
    assert (found.causes, found.fixes) == (minimal(causes), fixes_for(causes))
    assert found.required == ({20} if with_required else set())
