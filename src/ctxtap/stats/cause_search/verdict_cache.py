"""The verdicts of a deterministic search, so that no subset is paid for twice."""

from ctxtap.stats.cause_search.subsets import Oracle, Subset


class VerdictCache:
    """Samples each subset once, on first use. One with no verdict neither fails nor passes."""

    def __init__(self, units: int, oracle: Oracle) -> None:
        """The caller must have seen the full request fail, as that is recorded without a sample."""
        self.everything: Subset = frozenset(range(units))
        self.known: dict[Subset, bool | None] = {self.everything: True}
        self._oracle = oracle

    def fails(self, kept: Subset) -> bool:
        return self._verdict(kept) is True

    def passes(self, kept: Subset) -> bool:
        return self._verdict(kept) is False

    def cures(self, removal: Subset) -> bool:
        """Return whether the full request passes without these units."""
        return self.passes(self.everything - removal)

    def adding_units_cured(self, floor: Subset) -> bool:
        """Return whether a failing subset, above a floor that passes, lies inside a passing one."""
        if self.known.get(floor) is not False:
            return False
        failing = [kept for kept, failed in self.known.items() if failed and floor <= kept]
        passing = [kept for kept, failed in self.known.items() if failed is False]
        return any(smaller < larger for smaller in failing for larger in passing)

    def verdicts_repeat(self, subsets: list[Subset]) -> bool:
        """Sample known subsets again, and return whether each gives the same verdict as before."""
        fresh = self._oracle(subsets, "confirm")
        return all(
            verdict == self.known[kept] for kept, verdict in zip(subsets, fresh, strict=True)
        )

    def _verdict(self, kept: Subset) -> bool | None:
        """Return whether a subset fails, asking the oracle only the first time."""
        if kept not in self.known:
            self.known[kept] = self._oracle([kept], "search")[0]
        return self.known[kept]
