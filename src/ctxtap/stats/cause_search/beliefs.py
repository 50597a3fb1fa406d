"""What a noisy search believes so far: the posterior, kept in step with the samples."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from ctxtap.stats.cause_search.explanation import Explanation
from ctxtap.stats.cause_search.length_and_drift import flat_log_likelihood
from ctxtap.stats.cause_search.posterior import Posterior
from ctxtap.stats.cause_search.sample_source import SampleSource
from ctxtap.stats.cause_search.subsets import Subset, fixes_for, minimal, union


class Beliefs:
    """Votes for explanations, as of the last `update`.

    Confirmed causes can be *set aside*, to look for a weaker one behind them. The posterior then
    sees only the samples that keep none of them whole, and they are added to all its explanations.
    """

    def __init__(self, samples: SampleSource, rng: np.random.Generator, favoured: Subset) -> None:
        self.votes: Counter[Explanation] = Counter()
        self._samples = samples
        self._rng = rng
        self._favoured = favoured
        self._posterior = Posterior(len(samples.everything), rng, favoured)
        self._samples_seen = 0
        self._causes_set_aside: Sequence[Subset] = []

    def update(self) -> None:
        """Learn from the samples that were taken since the last update."""
        subsets = []
        failures = []
        for kept, failed in self._samples.taken[self._samples_seen :]:
            if not self._has_cause_set_aside(kept):
                subsets.append(kept)
                failures.append(failed)
        self._samples_seen = len(self._samples)
        if not subsets:
            return
        self._posterior.observe(subsets, failures)
        self.votes = Counter()
        for explanation, count in self._posterior.votes().items():
            causes = minimal([*self._causes_set_aside, *explanation.causes])
            self.votes[Explanation(tuple(causes), explanation.required)] += count

    def set_aside(self, causes: Sequence[Subset]) -> None:
        """Start again with these causes set aside. The next update goes through all the samples.

        An explanation has one rate for all its causes, so a weaker one needs a new posterior.
        """
        self._causes_set_aside = causes
        self._posterior = Posterior(len(self._samples.everything), self._rng, self._favoured)
        self._samples_seen = 0

    @property
    def leader(self) -> Explanation:
        """The explanation with the most votes."""
        return self.votes.most_common(1)[0][0]

    def share(self, explanation: Explanation) -> float:
        """Return an explanation's share of the votes."""
        return self.votes[explanation] / self.votes.total()

    def suspects(self) -> Subset:
        """Return the units that at least half of the votes put in some cause."""
        votes_by_unit: Counter[int] = Counter()
        for explanation, count in self.votes.items():
            for unit in union(explanation.causes):
                votes_by_unit[unit] += count
        half = self.votes.total() / 2
        return frozenset(unit for unit, count in votes_by_unit.items() if count >= half)

    def best_log_likelihood(self) -> float:
        """Return a lower bound on the log marginal likelihood that some units are to blame."""
        return self._posterior.best_log_likelihood()

    def log_likelihood_of_all_samples(self) -> float:
        """Return `best_log_likelihood`, extended to the samples that keep a cause set aside.

        Those have a rate of their own, and each unit of such a cause was one choice among all.
        """
        unseen = flat_log_likelihood(self._samples.count_where(self._has_cause_set_aside))
        choices = len(union(self._causes_set_aside))
        log_prior = -choices * math.log(len(self._samples.everything))
        return self.best_log_likelihood() + unseen + log_prior

    def next_subsets(self, count: int) -> list[Subset]:
        """Return the most informative subsets that keep none of the causes set aside whole.

        Their fixes are applied in turn, since a weaker cause may share a unit with one of them.
        """
        subsets = self._posterior.most_informative_subsets(count)
        fixes = cycle(fixes_for(self._causes_set_aside))
        return [kept - next(fixes) for kept in subsets]

    def _has_cause_set_aside(self, kept: Subset) -> bool:
        return any(cause <= kept for cause in self._causes_set_aside)
