import random

from hypothesis import given
from hypothesis import strategies as st

from ctxtap.stats.cause_search.deterministic import DeterministicSearch
from ctxtap.stats.cause_search.subsets import fixes_for, minimal

CAUSE = st.frozensets(st.integers(0, 19), min_size=1, max_size=3)
REQUIRED_UNIT = 20


@given(st.lists(CAUSE, min_size=1, max_size=2), st.booleans())
def test_it_finds_any_planted_causes(causes, with_required):
    def fails(kept):
        if with_required and REQUIRED_UNIT not in kept:
            return True
        return any(cause <= kept for cause in causes)

    def ask(subsets, phase):
        return [fails(kept) for kept in subsets]

    result = DeterministicSearch([10] * 21, ask, random.Random(0)).by_pairs().run()
    assert result.status == "confirmed"
    assert (result.causes, result.fixes) == (minimal(causes), fixes_for(causes))
    assert result.required == ({REQUIRED_UNIT} if with_required else set())


def search_of(units, fails):
    def ask(subsets, phase):
        return [fails(kept) for kept in subsets]

    return DeterministicSearch([10] * units, ask, random.Random(0)).run()


def test_a_large_fix_is_not_named_when_the_same_units_both_fail_and_pass():
    # A fact stands after unit 50. It is read when little is before it, and else only by chance.
    def fails(kept):
        before = sum(unit < 50 for unit in kept)
        if len(kept) < 12:
            return bool(kept) and random.Random(str(sorted(kept))).random() < 0.5
        return before > 8

    result = search_of(100, fails)
    assert (result.status, result.fixes) == ("diffuse", [])


def test_a_large_fix_is_named_when_each_of_its_units_is_a_cause():
    stale = frozenset(range(0, 60, 4))
    result = search_of(60, lambda kept: bool(kept & stale))
    assert (result.status, result.fixes) == ("confirmed", [stale])
