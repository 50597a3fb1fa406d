"""Measures time and memory on large stores and large requests, through the real commands.

    python benchmarks/scale.py FOLDER [store] [conversation] [pack] [diagnose] [--captures 100000]

Stores are built in FOLDER once, and used again. Each time is the median of three, with the page
cache warm.
"""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import agents

CTXTAP = [sys.executable, "-m", "ctxtap"]
SECOND_NS = 10**9
# The large store holds conversations of this many turns, spread evenly over this long.
TURNS = 10
SPREAD_NS = 30 * 86400 * SECOND_NS

# A child starts with its parent's peak memory, so a command is run from a small process of its own.
MEASURE = """
import os, subprocess, sys, time
started = time.time()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.time() - started, usage.ru_maxrss // 1024, status >> 8)
"""


def print_row(label: str, seconds: float, megabytes: int) -> None:
    print(f"| {label} | {seconds:.2f} s | {megabytes} MB |", flush=True)


def time_command(label: str, *command: object, repeats: int = 3) -> None:
    """Print the median time of a command, and its peak memory."""
    times = []
    peaks = []
    for _ in range(repeats):
        output = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)])
        seconds, megabytes, exit_code = output.split()
        assert int(exit_code) < 2, command  # 1 is an answer, such as "no match".
        times.append(float(seconds))
        peaks.append(int(megabytes))
    print_row(label, statistics.median(times), max(peaks))


def time_pages(dumps: Path, paths_by_label: dict[str, str]) -> None:
    """Print the time of the first visit to each page, and the server's peak memory so far."""
    command = [*CTXTAP, "ui", "--port", "0", "--dumps", dumps]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        site = re.search(r"http://[\d.:]+\d", server.stderr.readline())[0]
        for label, path in paths_by_label.items():
            started = time.perf_counter()
            urlopen(site + path).read()
            seconds = time.perf_counter() - started
            print_row(f"page, first visit: {label}", seconds, peak_megabytes(server.pid))
        server.terminate()


def peak_megabytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def ctxtap_json(dumps: Path, *words: str) -> Any:
    """Return what a command prints with `--json`."""
    return json.loads(subprocess.check_output([*CTXTAP, *words, "--json", "--dumps", dumps]))


def record_conversation(dumps: Path, count: int, number: int) -> None:
    """Record one of `count` conversations, at its own place in the spread of time."""
    start = time.time_ns() - (count - number) * SPREAD_NS // count
    for turn, exchange in enumerate(agents.conversation(number, TURNS, 600)):
        agents.record(dumps, *exchange, start + turn * SECOND_NS)


def measure_store(folder: Path, captures: int) -> None:
    """Time listing and searching a store of many short conversations."""
    dumps = folder / f"store-{captures}"
    if not dumps.exists():
        count = captures // TURNS
        with ProcessPoolExecutor() as pool:
            record = partial(record_conversation, dumps, count)
            list(pool.map(record, range(count), chunksize=50))
    where = ["--dumps", dumps]
    if not (dumps / "index.sqlite").exists():
        time_command("building the index, once", *CTXTAP, "ls", "--last", 1, *where, repeats=1)
    for words in ("ls --last 200", "ls", "ls --json", "show last", "stats"):
        time_command(words, *CTXTAP, *words.split(), *where)
    time_command("grep", *CTXTAP, "grep", "report 4242.", *where)
    time_command("grep -r", "sh", "-c", f"grep -rF 'report 4242.' '{dumps}' | cat")
    pages = {
        "the list": "/",
        "a search": "/?q=report+4242",
        "a request beside the list": "/captures/last",
        "sorted by tokens": "/?sort=tokens",
        "sorted by cost, which prices the store once": "/?sort=cost",
        "sorted by cost again": "/?sort=cost&order=asc",
        "a search of whole requests": "/?q=report+4242.&deep=1",
    }
    time_pages(dumps, pages)


def measure_conversation(folder: Path) -> None:
    """Time the views of one conversation: 280 requests that grow from 340 KB to 560 KB."""
    dumps = folder / "conversation"
    if not dumps.exists():
        for exchange in agents.conversation(0, 280, 500, 330_000):
            agents.record(dumps, *exchange)
    first = ctxtap_json(dumps, "ls")[0]["id"]
    pages = {"the conversation": f"/conversations/{first}", "its last request": "/captures/last"}
    time_pages(dumps, pages)
    time_command("cache", *CTXTAP, "cache", "--dumps", dumps)


def measure_pack(folder: Path) -> None:
    """Print the size of a packed conversation, as a share of its bytes on the wire."""
    dumps = folder / "pack"
    for result_bytes in (500, 4000):
        shutil.rmtree(dumps, ignore_errors=True)
        wire_bytes = 0
        for exchange in agents.conversation(0, 60, result_bytes):
            _capture, size = agents.record(dumps, *exchange)
            wire_bytes += size
        packed_bytes = ctxtap_json(dumps, "pack", "--older-than", "0s")["bytes_after"]
        print(
            f"60 turns with results of {result_bytes} bytes: {wire_bytes:,} on the wire, "
            f"packed to {packed_bytes / wire_bytes:.3f}"
        )


def measure_diagnose(folder: Path) -> None:
    """Time an offline diagnosis of a large request, and of one ten times larger."""
    fact = "The default timeout of a function call is 30 seconds."
    flags_by_label = {
        "present": ["--material", fact],
        "absent": ["--material", "Zebras sing at the dawn."],
        "review": [],
    }
    rng = random.Random(0)
    for tokens, scale in (("200,000", 1), ("2,000,000", 10)):
        dumps = folder / f"diagnose-{scale}"
        if not dumps.exists():
            *_, (request, reply) = agents.conversation(0, 100 * scale, 7800)
            tool_result = request["messages"][rng.randrange(3, 150, 2)]
            tool_result["content"] += f"\n{fact}"
            capture, _size = agents.record(dumps, request, reply)
            print(tokens, "is", capture.meta.tokens.total, "tokens")
        for label, flags in flags_by_label.items():
            command = [*CTXTAP, "diagnose", "last", *flags, "--dumps", dumps]
            time_command(f"diagnose, {tokens} tokens, {label}", *command)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--captures", type=int, default=100_000)
    arguments = parser.parse_args()
    os.environ["CTXTAP_OFFLINE"] = "1"
    jobs = {
        "store": partial(measure_store, captures=arguments.captures),
        "conversation": measure_conversation,
        "pack": measure_pack,
        "diagnose": measure_diagnose,
    }
    for name in arguments.jobs or jobs:
        jobs[name](arguments.folder)


if __name__ == "__main__":
    main()
