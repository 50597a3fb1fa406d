"""How often the search is right, and what it costs, on simulated models with planted causes.

    python benchmarks/search.py [--trials 200] [--jobs 2] [--save FILE] [ROW...]

The search is told neither the rates nor the shape. Calls include the reproduction and the
confirmation.
"""

import os

# The matrices are small, and each job has a core to itself. This must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import math
import random
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planted import ROWS, VARIANT_ROWS, Grade, Model, Row, Tally, halving, plant

from ctxtap.stats.betting import RiskBudget
from ctxtap.stats.cause_search.baseline import Baseline
from ctxtap.stats.cause_search.deterministic import DeterministicSearch
from ctxtap.stats.cause_search.noisy import NoisySearch
from ctxtap.stats.cause_search.subsets import Phase, SearchResult, SearchStatus, Subset
from ctxtap.stats.rates import capacity

ALL_ROWS = ROWS | VARIANT_ROWS
HEADER = (
    "| Row | Right | Confirmed wrongly | Calls | Halving: right, calls "
    "| Limit | Endings | Seconds |"
)


class OutOfCallsError(Exception):
    """The next batch would go over the row's budget."""


@dataclass(frozen=True)
class SearchTrial:
    """How the search, and halving, did on one planted model."""

    grade: Grade
    status: SearchStatus
    calls: int
    halving_was_right: bool
    halving_calls: int


def search(row: Row, model: Model, seed: int) -> SearchResult:
    """Reproduce the model's failure and search for its cause, within the row's budget."""

    def ask(subsets: Sequence[Subset], phase: Phase = "search") -> list[bool | None]:
        if model.calls + len(subsets) > row.budget:
            model.calls = row.budget
            raise OutOfCallsError
        # A real run sends each batch in random order, which matters when the model drifts.
        order = model.random.sample(range(len(subsets)), len(subsets))
        failed = {index: model.fails(subsets[index]) for index in order}
        return [failed[index] for index in range(len(subsets))]

    everything = frozenset(range(row.units))
    sizes = model.sizes
    if row.deterministic:
        if ask([everything]) != [True]:
            return SearchResult("nothing")
        return DeterministicSearch(sizes, ask, random.Random(seed)).run()

    baseline = Baseline()
    if not baseline.reproduce(lambda count: ask([everything] * count)):
        return SearchResult("nothing")
    noisy = NoisySearch(sizes, ask, seed, baseline, RiskBudget(), lambda: row.budget - model.calls)
    try:
        return noisy.run()
    except OutOfCallsError:
        return noisy.result


def run_trial(name: str, seed: int) -> SearchTrial:
    """Run the search and halving on two copies of one planted model."""
    row = ALL_ROWS[name]
    model = plant(row, f"{name} {seed}")
    result = search(row, model, seed)
    model_for_halving = plant(row, f"{name} {seed}")
    halved = halving(model_for_halving)
    return SearchTrial(
        grade=model.judge(
            result.status == "confirmed", result.causes, result.fixes, result.effects
        ),
        status=result.status,
        calls=model.calls,
        halving_was_right=[halved] == model.causes,
        halving_calls=model_for_halving.calls,
    )


def information_limit(row: Row) -> str:
    """Return the fewest samples that could name the cause, given its shape and rates.

    That is the bits in the choice of its places over the bits in one sample, with no confirmation.
    """
    if not row.cause_sizes or row.roughness is not None:
        return "–"
    group_sizes = [*row.cause_sizes, 1] if row.without_required else row.cause_sizes
    placements = 1.0
    units_left = row.units
    for size in group_sizes:
        placements *= math.comb(units_left, size)
        units_left -= size
    # Causes of one size can change places and still be the same answer.
    for causes_of_one_size in Counter(row.cause_sizes).values():
        placements /= math.factorial(causes_of_one_size)
    bits_per_sample = capacity(max(row.high, row.without_required), row.low)
    return f"{math.log2(placements) / bits_per_sample:.0f}"


def table_row(name: str, trials: Sequence[SearchTrial], seconds: float) -> str:
    """Return the Markdown row that sums up a row's trials."""
    tally = Tally([trial.grade for trial in trials], [trial.calls for trial in trials])
    halving_right = statistics.mean(trial.halving_was_right for trial in trials)
    halving_calls = statistics.median(trial.halving_calls for trial in trials)
    endings = dict(Counter(trial.status for trial in trials))
    return (
        f"| {name} | {tally} | {halving_right:.0%}, {halving_calls:.0f} "
        f"| {information_limit(ALL_ROWS[name])} | {endings} | {seconds:.0f} |"
    )


def save(trials_by_row: dict[str, list[SearchTrial]], path: Path) -> None:
    """Write the calls, status and grade of each row's trials, in the order of their seeds."""
    records = {}
    for name, trials in trials_by_row.items():
        records[name] = [
            {"calls": trial.calls, "status": trial.status, "grade": trial.grade} for trial in trials
        ]
    path.write_text(json.dumps(records) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=" ".join(ALL_ROWS))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--save", type=Path, metavar="FILE", help="write every trial here, as JSON")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    trials_by_row = {}
    print(HEADER)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name in arguments.rows or ROWS:
            started = time.monotonic()
            trials = list(pool.map(partial(run_trial, name), seeds))
            print(table_row(name, trials, time.monotonic() - started), flush=True)
            trials_by_row[name] = trials
            if arguments.save:
                save(trials_by_row, arguments.save)


if __name__ == "__main__":
    main()
