"""Rows of the search benchmark through the whole product and HTTP, with their quotes.

    python benchmarks/search_http.py [--trials 20] [--errors 0.2] [ROW...]

An error is a 429, a 500 or a stream cut short, and the cut stream holds a reply that would
fail the check.
"""

import os

# The matrices are small, so more threads only wait for each other. Set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import re
import tempfile
import threading
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path

from mock_http import MockHandler
from planted import ROWS, Grade, Model, Tally, plant

import ctxtap

_CUT = b'data: {"choices":[{"delta":{"content":"bad"}}]}\n\n'
# The stage that a run goes on to when it is about to pass the top of its range.
_OVERRUN = "a longer search"


class Upstream(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, model: Model, errors: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.errors = errors
        self.requests = 0
        self.lock = threading.Lock()


class Handler(MockHandler):
    server: Upstream

    def do_POST(self) -> None:
        request = self.read_body()
        kept = frozenset(map(int, re.findall(rb"policy (\d+) ", request)))
        with self.server.lock:
            self.server.requests += 1
            luck = self.server.model.random
            if luck.random() < self.server.errors:
                status, body = luck.choice([(429, b"{}"), (500, b"{}"), (200, _CUT)])
            else:
                message = {"content": "bad" if self.server.model.fails(kept) else "good"}
                status, body = 200, json.dumps({"choices": [{"message": message}]}).encode()
        self.respond(body, status, {"retry-after-ms": "1"})


@dataclass(frozen=True)
class Trial:
    grade: Grade
    calls: int
    is_within_quotes: bool
    """Whether its calls lie within the summed ranges of all the stages that it announced."""
    overran: bool
    """Whether it passed the top of one stage, and so went on to a longer search."""
    is_under_twice_expected: bool
    """Held against what was expected of the first stage that ran."""


def rule_numbers(units: Sequence[ctxtap.UnitRef]) -> frozenset[int]:
    return frozenset(int(unit.id.partition(".")[2]) - 1 for unit in units)


def run_trial(name: str, seed: int, errors: float) -> Trial:
    row = ROWS[name]
    model = plant(row, f"{name} {seed}")
    rules = [f"{unit + 1}. Observe policy {unit} with care." for unit in range(row.units)]
    system = "\n".join(["You are a support agent. Follow these rules.", *rules])
    request = {
        "model": "simulated",
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": "Help?"}],
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        Upstream(model, errors) as upstream,
    ):
        threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
        path = Path(folder, "request.json")
        path.write_text(json.dumps(request))
        found = ctxtap.bisect(
            path,
            expect="good",
            upstream=f"http://127.0.0.1:{upstream.server_port}",
            dumps=Path(folder, "dumps"),
            seed=seed,
            max_calls=row.budget,
            deterministic=row.deterministic,
        )
        upstream.shutdown()
    assert found.calls == upstream.requests
    grade = model.judge(
        found.outcome == "confirmed",
        [rule_numbers(cause) for cause in found.causes],
        [rule_numbers(fix) for fix in found.fixes],
        rule_numbers([unit for effect in found.estimated_effects for unit in effect.units]),
    )
    lowest = sum(stage.calls_range[0] for stage in found.stages)
    highest = sum(stage.calls_range[1] for stage in found.stages)
    expected = found.stages[0].expected_calls if found.stages else 0
    return Trial(
        grade,
        found.calls,
        is_within_quotes=lowest <= found.calls <= highest,
        overran=any(stage.name == _OVERRUN for stage in found.stages),
        is_under_twice_expected=found.calls < 2 * expected,
    )


def table_row(name: str, trials: Sequence[Trial]) -> str:
    tally = Tally([trial.grade for trial in trials], [trial.calls for trial in trials])
    within = sum(trial.is_within_quotes for trial in trials)
    overran = sum(trial.overran for trial in trials)
    under_twice = sum(trial.is_under_twice_expected for trial in trials)
    return f"| {name} | {len(trials)} | {tally} | {within} | {overran} | {under_twice} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=" ".join(ROWS))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--errors", type=float, default=0.0)
    given = parser.parse_args()
    print("| Row | Runs | Right | Wrong | Calls | Within quotes | Overran | Under twice expected |")
    everything = []
    for name in given.rows or ROWS:
        trials = [run_trial(name, seed, given.errors) for seed in range(given.trials)]
        print(table_row(name, trials), flush=True)
        everything += trials
    print(table_row("all", everything))


if __name__ == "__main__":
    main()
