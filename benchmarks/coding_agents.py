"""Runs five real coding agents against a mock, and holds our reading against the mock's own log.

python benchmarks/coding_agents.py RECORD_SCRIPT OUT_FOLDER [--client NAME] [--variant NAME]

RECORD_SCRIPT runs one client, cut off from the network, and leaves `dumps/`, `repo/`, `home/` and
`mock.jsonl` in a new folder. A recording that is in OUT_FOLDER already is used again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_logs import compare_with_wire

import ctxtap

CLIENTS = {
    "claude": "claude-code",
    "codex": "codex",
    "opencode": "opencode",
    "gemini": "gemini-cli",
    "aider": "aider",
}
VARIANTS = ("default", "two-turns", "long-rules", "scoped-rules", "big")
PURPOSES = {"main": ["turn"], "sub": ["turn"], "compact": ["summary"], "side": ["title", "other"]}
CLIENTS_WITH_LOGS = ("claude", "codex")
# What the mock asks of its sub-agent, and what the person asks of the agent.
SUB_TASK = "Survey how rounding is done"
MAIN_TASK = "discount rounding bug"
# Texts to diagnose: a rule, one that Codex cuts off, a path rule, a tool's result, and none at all.
MATERIALS = (
    "Always use pnpm for scripts and installs, never npm or yarn.",
    "Never run database migrations from an agent session.",
    "Functions in this folder must be pure.",
    "return cents * (1 - rate);",
    "Water the office plants on Fridays.",
)


@dataclass(frozen=True)
class Recording:
    client: str
    folder: Path

    @property
    def dumps(self) -> Path:
        return self.folder / "dumps"

    def command(self, *words: object) -> Any:
        """Return the JSON of a ctxtap command that is run in the recorded project."""
        command = [sys.executable, "-m", "ctxtap", *map(str, words), "--json"]
        home = {"HOME": str(self.folder / "home")}
        done = subprocess.run(
            command,
            cwd=self.folder / "repo",
            env=os.environ | home,
            capture_output=True,
            check=True,
        )
        return json.loads(done.stdout)


def record(script: Path, client: str, variant: str, folder: Path) -> None:
    ctxtap_command = os.environ.get("CTXTAP") or str(Path(sys.executable).with_name("ctxtap"))
    command = [script, client, folder, "" if variant == "default" else variant]
    environment = os.environ | {"CTXTAP": ctxtap_command}
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


def with_roles(recording: Recording) -> Iterator[tuple[ctxtap.CaptureSummary, str]]:
    """Yield each capture with its role by the mock's log. Parallel calls may be in either order."""
    lines = (recording.folder / "mock.jsonl").read_text().splitlines()
    waiting = [row for row in map(json.loads, lines) if row["role"] in PURPOSES]
    for summary in ctxtap.captures(dumps=recording.dumps):
        size = len(ctxtap.load(summary, raw=True, dumps=recording.dumps).raw or b"")
        row = next(row for row in waiting if row["bytes"] == size)
        waiting.remove(row)
        yield summary, row["role"]
    assert not waiting, f"{len(waiting)} requests were not captured"


def check_sessions(recording: Recording, tally: Counter[str]) -> None:
    """Count the requests that have the right client, purpose, conversation and parent."""
    pairs = list(with_roles(recording))
    main = next(summary.conversation for summary, role in pairs if role == "main")
    sub = next((summary.conversation for summary, role in pairs if role == "sub"), None)
    for summary, role in pairs:
        text = ctxtap.load(summary, text=True, dumps=recording.dumps).text or ""
        # A side call serves the sub-agent if it holds that one's task alone.
        is_in_sub = role == "sub" or (role == "side" and SUB_TASK in text and MAIN_TASK not in text)
        place = (sub, main) if is_in_sub else (main, None)
        is_right = (
            summary.client == CLIENTS[recording.client]
            and summary.purpose in PURPOSES[role]
            and (summary.conversation, summary.spawned_by) == place
            and sub != main
        )
        tally["requests"] += 1
        tally["placed rightly"] += is_right
        if not is_right:
            print(f"  WRONG {role}: {summary}")


def print_alarms(recording: Recording, tally: Counter[str]) -> None:
    """Print each warning, finding and cache break, for a person to judge."""
    for summary in ctxtap.captures(dumps=recording.dumps):
        warnings = ctxtap.load(summary, dumps=recording.dumps).warnings
        findings = ctxtap.diagnose(summary, dumps=recording.dumps).findings
        for code, message in {one.code: one.message for one in (*warnings, *findings)}.items():
            tally[f"alarm: {code}"] += 1
            print(f"  {summary.id} {summary.purpose} [{code}] {message}")
    for broken in recording.command("cache", "--dumps", recording.dumps)["breaks"]:
        tally[f"cache break: {broken['reason']}"] += 1
        print(f"  {broken['capture']} cache [{broken['reason']}] {broken['explanation']}")


def check_origins(recording: Recording, tally: Counter[str]) -> None:
    """Count the rules that have their file and line, and any other text that is called `you`."""
    repo = recording.folder / "repo"
    paths = [path for path in repo.rglob("*.md") if path.name != ".aider.chat.history.md"]
    files = {path.relative_to(repo).as_posix(): path.read_text() for path in paths}
    rules = [
        (ctxtap.Origin(name, number), line)
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith(".")
    ]
    for summary in ctxtap.captures(dumps=recording.dumps):
        capture = ctxtap.load(summary, text=True, units=True, dumps=recording.dumps)
        own = [unit for unit in capture.units or [] if unit.owner == "you"]
        texts_at: dict[ctxtap.Origin | None, str] = {}
        for unit in own:
            texts_at[unit.origin] = texts_at.get(unit.origin, "") + unit.text
            tally["units called you"] += 1
            if not any(unit.text.strip() in text for text in files.values()):
                tally["of those, in no rules file"] += 1
                print(f"  NOT YOURS {summary.id} {unit.id} {unit.text!r}")
        for origin, line in rules:
            if line in (capture.text or ""):
                is_right = line in texts_at.get(origin, "")
                tally["rules sent"] += 1
                tally["with their file and line"] += is_right
                if not is_right:
                    print(f"  NO ORIGIN {summary.id} {origin} {line!r}")


def check_log(recording: Recording, tally: Counter[str]) -> None:
    """Count the blocks and the answers that are the same from the client's log as from the wire."""
    name = f"{recording.client} log"
    with tempfile.TemporaryDirectory() as scratch:
        imported = Path(scratch, "dumps")
        # This is the manual's recipe. The comparison then finds the same calls already there.
        found = recording.command(
            "import", "--from", CLIENTS[recording.client], "--dumps", imported
        )
        blocks = compare_with_wire(recording.folder, imported)
        tally[f"{name}: requests on the wire"] += blocks.wire_calls
        tally[f"{name}: requests that --from finds"] += len(found["imported"])
        tally[f"{name}: requests that are identical"] += blocks.identical_calls
        tally[f"{name}: requests that differ and do not say so"] += len(blocks.unadmitted)
        tally[f"{name}: blocks on the wire"] += blocks.wire_blocks
        tally[f"{name}: blocks that match"] += blocks.matched_blocks
        for logged, sent in blocks.pairs.items():
            compare_diagnoses(recording, sent, logged, imported, tally)
        compare_traces(recording, imported, tally)


def compare_diagnoses(
    recording: Recording, sent: str, logged: str, imported: Path, tally: Counter[str]
) -> None:
    for material in MATERIALS:
        wire = ctxtap.diagnose(sent, material=material, dumps=recording.dumps)
        log = ctxtap.diagnose(logged, material=material, dumps=imported)
        is_same = (wire.verdict, wire.presence) == (log.verdict, log.presence)
        outcome = agreement(is_same, is_unknown=log.verdict == "unknown")
        tally[f"{recording.client} log: diagnose {outcome}"] += 1
        if outcome == "DIFFERS":
            print(f"  DIFFERS {sent} {material!r}: {wire.presence} against {log.presence}")


def compare_traces(recording: Recording, imported: Path, tally: Counter[str]) -> None:
    wire = recording.command("trace", "--dumps", recording.dumps)
    log = recording.command("trace", "--dumps", imported)
    statuses = ("whole", "cut", "altered", "missing", "unseen")
    for wire_rule, log_rule in zip(wire["rules"], log["rules"], strict=True):
        for sent, logged in zip(wire_rule["conversations"], log_rule["conversations"], strict=True):
            is_same = all(sent[status] == logged[status] for status in statuses)
            claims_no_more = all(logged[status] <= sent[status] for status in statuses)
            outcome = agreement(is_same, is_unknown=claims_no_more and logged["unknown"] > 0)
            tally[f"{recording.client} log: trace {outcome}"] += 1


def agreement(is_same: bool, is_unknown: bool) -> str:
    if is_same:
        return "same"
    return "unknown" if is_unknown else "DIFFERS"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record_script", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--client", action="append", choices=CLIENTS)
    parser.add_argument("--variant", action="append", choices=VARIANTS)
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)

    tally = Counter[str]()
    for client in arguments.client or CLIENTS:
        for variant in arguments.variant or VARIANTS:
            recording = Recording(client, arguments.out.resolve() / f"{client}-{variant}")
            if not recording.folder.exists():
                record(arguments.record_script, client, variant, recording.folder)
            print(recording.folder.name, flush=True)
            with chdir(recording.folder / "repo"):
                check_sessions(recording, tally)
                print_alarms(recording, tally)
                check_origins(recording, tally)
                if client in CLIENTS_WITH_LOGS:
                    check_log(recording, tally)
    print()
    for name, count in sorted(tally.items()):
        print(f"{count:8,}  {name}")


if __name__ == "__main__":
    main()
