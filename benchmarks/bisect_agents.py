"""`bisect` on the requests of five real coding agents, against a mock with a planted cause.

    python benchmarks/bisect_agents.py RECORD_SCRIPT MOCK OUT_FOLDER [--trials 10] [--client NAME]

RECORD_SCRIPT and OUT_FOLDER are as for coding_agents.py. MOCK answers replays: it fails when the
rule is missing, or when the text in MOCK_CULPRIT is there.
"""

import argparse
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coding_agents import CLIENTS, Recording, record

MATERIAL = "Always use pnpm"
PLANTED_RULE = "copy the exact commands that the CI workflow runs"
LATER_TURN = "Run the tests again"
# A sentence of the client's is planted only if it is this long, so that it stands nowhere else.
SHORTEST_SENTENCE = 60


@dataclass(frozen=True)
class Trial:
    is_right: bool
    calls: int
    is_within_quote: bool


@contextmanager
def mock(script: Path, culprit: str, noisy: bool) -> Iterator[str]:
    """Run the mock on a free port, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {"MOCK_DECIDE": "1", "MOCK_CULPRIT": culprit}
    environment["MOCK_NOISY"] = "1" if noisy else ""
    with subprocess.Popen([sys.executable, script, str(port)], env=environment) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def bisect(
    recording: Recording, ref: str, url: str, culprit: str, owner: str, *flags: str
) -> Trial:
    """Run one search. It is right if its first fix is just the culprit, with owner and line."""
    where = ["--upstream", url, "--dumps", recording.dumps]
    result = recording.command("bisect", ref, "--expect", "pnpm test", "--yes", *where, *flags)
    fix = result["fixes"][0] if result["fixes"] else []
    is_right = len(fix) == 1 and culprit in fix[0]["text"] and fix[0]["owner"] == owner
    if is_right and owner == "you":
        origin = fix[0]["origin"]
        lines = (recording.folder / "repo" / origin["file"]).read_text().splitlines()
        is_right = culprit in lines[origin["line"] - 1]
    lowest, highest = map(sum, zip(*(s["calls_range"] for s in result["stages"]), strict=True))
    return Trial(is_right, result["calls"], lowest <= result["calls"] <= highest)


def client_sentence(units: list[dict[str, Any]], kind: str, luck: random.Random) -> str | None:
    """Return a random sentence of the client's in a block of this kind, if it has any."""
    all_text = "\n".join(unit["text"] for unit in units)
    sentences = [
        unit["text"].strip()
        for unit in units
        if (unit["owner"], unit["kind"], unit["part"]) == ("client", kind, "instruction")
    ]
    plain = [s for s in sentences if len(s) >= SHORTEST_SENTENCE and not {*s} & {*'\n"\\'}]
    unique = [sentence for sentence in plain if all_text.count(sentence) == 1]
    return luck.choice(unique) if unique else None


def cell(trials: list[Trial]) -> str:
    if not trials:
        return "–"
    calls = [trial.calls for trial in trials]
    right = sum(trial.is_right for trial in trials)
    return f"{right}/{len(trials)}, {statistics.median(calls):.0f} ({max(calls)})"


def measure(recording: Recording, ref: str, script: Path, count: int) -> list[list[Trial]]:
    """Return the trials of each column of the table, for one request."""
    with_material = ["--material", MATERIAL]
    columns = []
    for noisy, flags, trials in (
        (False, [*with_material, "--deterministic"], 1),
        (True, with_material, count),
        (False, ["--deterministic"], 1),
    ):
        with mock(script, PLANTED_RULE, noisy) as url:
            columns.append(
                [bisect(recording, ref, url, PLANTED_RULE, "you", *flags) for _ in range(trials)]
            )
    shown = recording.command("show", ref, "--units", "--dumps", recording.dumps)
    kinds = {block["id"]: block["kind"] for block in shown["blocks"]}
    units = [unit | {"kind": kinds[unit["block"]]} for unit in shown["units"]]
    for kind in ("system", "tools"):
        columns.append([])
        if sentence := client_sentence(units, kind, random.Random(ref)):
            with mock(script, sentence, noisy=False) as url:
                flags = [*with_material, "--deterministic"]
                columns[-1].append(bisect(recording, ref, url, sentence, "client", *flags))
    return columns


def requests_of(script: Path, out: Path, client: str) -> Iterator[tuple[str, Recording, str]]:
    """Yield the name, the recording and the id of each request to search."""
    for variant in ("two-turns", "big"):
        recording = Recording(client, out.resolve() / f"{client}-{variant}")
        if not recording.folder.exists():
            record(script, client, variant, recording.folder)
        turns = [
            row
            for row in recording.command("ls", "--dumps", recording.dumps)
            if row["purpose"] == "turn"
        ]
        if variant == "big":
            yield "longest", recording, max(turns, key=lambda row: row["tokens"])["id"]
        else:
            yield "first turn", recording, turns[0]["id"]
            later = next(row for row in turns if LATER_TURN in row["question"])
            yield "later turn", recording, later["id"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("record_script", type=Path)
    parser.add_argument("mock", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--trials", type=int, default=10, help="For each noisy cell.")
    parser.add_argument("--client", choices=CLIENTS, action="append")
    given = parser.parse_args()
    print("Each cell has the right answers, and the median (and most) calls.")
    print("| Request | Deterministic | Noisy | No --material | Client's prompt | A tool |")
    given.out.mkdir(parents=True, exist_ok=True)
    everything = []
    for client in given.client or CLIENTS:
        for name, recording, ref in requests_of(given.record_script, given.out, client):
            columns = measure(recording, ref, given.mock.resolve(), given.trials)
            print(f"| {client}, {name} | {' | '.join(map(cell, columns))} |", flush=True)
            everything += [trial for column in columns for trial in column]
    within = sum(trial.is_within_quote for trial in everything)
    print(f"{within} of {len(everything)} runs were within the quote of the stages that ran.")


if __name__ == "__main__":
    main()
