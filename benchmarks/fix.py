"""`fix` on simulated models, through the whole product and HTTP, with the search included.

    python benchmarks/fix.py [--trials 200] [ROW...]

One of 20 rules makes the request fail 80% of the time, against 5% without it. Eight other inputs
guard the edit, and fail 5% of the time. The rewrites are given in a random order.
"""

import os

# The matrices are small, so more threads only wait for each other. Set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import random
import re
import statistics
import tempfile
import threading
from collections import Counter
from contextlib import chdir
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from mock_http import MockHandler

import ctxtap

RULES = 20
GUARDS = 8
HIGH = 0.8
LOW = 0.05
MATERIAL = "Hand every large refund to a person."
CULPRIT = "Settle each request by yourself."
USELESS = "Settle each and every request by yourself."
HARMFUL = "Settle no request by yourself."
PARTIAL = "Settle most requests by yourself."
RIGHT = "Settle each small request by yourself."


@dataclass(frozen=True)
class Row:
    rewrites: tuple[str, ...] = (USELESS, HARMFUL, RIGHT)
    harmed_guards: int = GUARDS
    harmed_rate: float = HIGH
    any_edit_cures: bool = False
    knows_cause: bool = False
    """Whether the cause comes from a search of the usual model, so that only `fix` can object."""
    has_writer: bool = False


ROWS = {
    "three-rewrites": Row(),
    "by-the-writer": Row(has_writer=True),
    "one-guard-breaks": Row(harmed_guards=1),
    "all-a-little": Row(harmed_rate=0.3),
    "no-good-rewrite": Row(rewrites=(USELESS, HARMFUL)),
    "any-edit-cures": Row(any_edit_cures=True),
    "any-edit-cures-from": Row(any_edit_cures=True, knows_cause=True),
    "partial-cure": Row(rewrites=(USELESS, PARTIAL)),
}


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, row: Row, seed: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.row = row
        self.random = random.Random(seed)
        rules = [f"Observe policy {number} with care." for number in range(RULES - 2)]
        for rule in (MATERIAL, CULPRIT):
            rules.insert(self.random.randrange(len(rules) + 1), rule)
        self.prompt = "\n".join(["You are a support agent.", *(f"- {rule}" for rule in rules)])
        self.rewrites = self.random.sample(row.rewrites, len(row.rewrites))
        self._harmed = self.random.sample(range(GUARDS), row.harmed_guards)
        self._written = 0

    def answer(self, request: dict[str, Any]) -> str:
        if request["model"] == "writer":
            self._written += 1
            return self.rewrites[self._written % len(self.rewrites)]
        prompt = request["messages"][0]["content"]
        question = request["messages"][-1]["content"]
        return "bad" if self.random.random() < self._failure_rate(prompt, question) else "good"

    def _failure_rate(self, prompt: str, question: str) -> float:
        if guard := re.search(r"case (\d+)", question):
            # The rule was there for a reason, so deleting it harms too.
            is_lost = not any(rule in prompt for rule in (CULPRIT, USELESS, PARTIAL, RIGHT))
            return self.row.harmed_rate if is_lost and int(guard[1]) in self._harmed else LOW
        if self.row.any_edit_cures:
            return HIGH if prompt == self.prompt else LOW
        if PARTIAL in prompt:
            return 0.5
        return HIGH if CULPRIT in prompt or USELESS in prompt else LOW


class Handler(MockHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.read_body())
        message = {"content": self.server.answer(request)}
        body = json.dumps({"choices": [{"message": message}]}).encode()
        self.respond(body)


def run_trial(name: str, seed: int) -> tuple[ctxtap.FixResult, ctxtap.Quote]:
    row = ROWS[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        Model(row, f"{name} {seed}") as model,
    ):
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        messages = [
            {"role": "system", "content": model.prompt},
            {"role": "user", "content": "May I have my money back?"},
        ]
        Path("request.json").write_text(json.dumps({"model": "simulated", "messages": messages}))
        cases = [{"input": f"What about case {n}?", "expect": "good"} for n in range(GUARDS)]
        Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        # One call at a time, so that the seed decides every reply.
        keywords: dict[str, Any] = {
            "material": MATERIAL,
            "expect": "good",
            "upstream": f"http://127.0.0.1:{model.server_port}",
            "seed": seed,
            "max_calls": 1000,
            "concurrency": 1,
        }
        if row.knows_cause:
            model.row = Row()
            keywords["from_"] = ctxtap.bisect("request.json", **keywords).run
            model.row = row
        keywords |= {"writer_model": "writer"} if row.has_writer else {"try_": model.rewrites}
        quote = ctxtap.fix("request.json", cases="cases.jsonl", dry_run=True, **keywords)
        result = ctxtap.fix("request.json", cases="cases.jsonl", **keywords)
        model.shutdown()
    return result, quote


def report(name: str, trials: int) -> str:
    runs = [run_trial(name, seed) for seed in range(trials)]
    fixed = [result for result, _ in runs if result.outcome == "fixed"]
    right = sum(result.edits[0].new == RIGHT for result in fixed)
    calls = sorted(result.calls for result, _ in runs)
    within = sum(quote.calls_range[0] <= r.calls <= quote.calls_range[1] for r, quote in runs)
    outcomes = Counter(result.outcome for result, _ in runs)
    return (
        f"{name}: the right one {right}/{trials}, another called fixed {len(fixed) - right}; "
        f"median {statistics.median(calls):.0f} calls, 90% within {calls[int(0.9 * trials)]}; "
        f"quoted {runs[0][1].expected_calls}, {within} in its range; {dict(outcomes)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--trials", type=int, default=200)
    given = parser.parse_args()
    for name in given.rows or ROWS:
        print(report(name, given.trials), flush=True)


if __name__ == "__main__":
    main()
