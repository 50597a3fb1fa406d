"""How often `diagnose` gives the right verdict with replays, through the real command and HTTP.

    python benchmarks/diagnose.py [--trials 200] [FAULT...]

The simulated model fails 70% of the time while its one planted fault is at work, and 10%
otherwise. The material stands at a random place among notes, after a few earlier turns.
"""

import argparse
import json
import random
import statistics
import tempfile
import threading
from collections import Counter
from http.server import ThreadingHTTPServer
from pathlib import Path

from click.testing import CliRunner
from mock_http import MockHandler

from ctxtap.cli.main import main

FACT, RIVAL = "The gate code is 7351.", "The gate code is 1200."
FAULTS = {
    "position": ("position", lambda text: len(text) - text.rindex(FACT) > 300),
    "dilution": ("drowned", lambda text: len(text) > 2500),
    "conflict": ("contradicted", lambda text: RIVAL in text),
    "wording": ("prompt-or-model", lambda text: True),
    "dropped-role": ("absent", lambda text: False),
}


class Handler(MockHandler):
    wbufsize = -1

    def do_POST(self) -> None:
        fault, messages = (
            self.server.fault,
            json.loads(self.read_body())["messages"],
        )
        text = "\n".join(
            m["content"] for m in messages if (fault, m["role"]) != ("dropped-role", "system")
        )
        fails = self.server.chance.random() < (
            0.7 if FACT not in text or FAULTS[fault][1](text) else 0.1
        )
        reply = {
            "choices": [{"message": {"content": "No idea" if fails else "7351"}}],
            "usage": {"prompt_tokens": len(text) // 4},
        }
        body = json.dumps(reply).encode()
        self.respond(body)


def request(fault: str, chance: random.Random) -> dict:
    notes = [f"Aisle {n} was swept and its lights were checked." for n in range(100)]
    for planted in {"dropped-role": [], "conflict": [FACT, RIVAL]}.get(fault, [FACT]):
        notes.insert(chance.randrange(10, 80), planted)
    system = "Answer from the notes." + f" {FACT}" * (fault == "dropped-role")
    turns = [
        ("system", system),
        *[("user", "Are you there?"), ("assistant", "Yes.")] * chance.randrange(3),
    ]
    turns.append(("user", "\n".join(notes) + "\n\nWhat opens the gate?"))
    return {
        "model": "simulated",
        "messages": [{"role": role, "content": text} for role, text in turns],
    }


def trial(server: ThreadingHTTPServer, fault: str, seed: int) -> tuple[str, int]:
    server.fault, server.chance = fault, random.Random(f"{fault} {seed}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps(request(fault, server.chance)))
        words = [
            "diagnose",
            f"{folder}/request.json",
            "--material",
            FACT,
            "--expect",
            "7351",
            "--json",
            "--yes",
            "--dumps",
            folder,
        ]
        words += [
            "--upstream",
            f"http://127.0.0.1:{server.server_port}",
            "--seed",
            str(seed),
            "--concurrency",
            "1",
        ]
        found = json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)
    return found["verdict"], found["calls"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("faults", nargs="*", metavar="FAULT", default=list(FAULTS))
    parser.add_argument("--trials", type=int, default=200)
    given, server = parser.parse_args(), ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("| Fault | Right | Wrong | Calls | Verdicts |")
    for fault in given.faults:
        verdicts, calls = zip(
            *(trial(server, fault, seed) for seed in range(given.trials)), strict=True
        )
        right, undecided = (
            verdicts.count(verdict) / given.trials for verdict in (FAULTS[fault][0], "inconclusive")
        )
        print(
            f"| {fault} | {right:.1%} | {1 - right - undecided:.1%} | "
            f"{statistics.median(calls):.0f} | {dict(Counter(verdicts))} |",
            flush=True,
        )
