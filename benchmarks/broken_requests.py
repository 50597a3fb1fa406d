"""Whether broken requests get their finding, and how often sound ones get a false one.

python benchmarks/broken_requests.py [--faults FOLDER] [--traffic FOLDER] [--rules-files FILE]
    [--stores DUMPS ...] [--sources FOLDER] [--alarms]

A store is copied before it is read. `--alarms` prints each finding, to be read and judged.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from ctxtap.analysis.detectors.findings import broken_request_findings
from ctxtap.store.index.entries import Selection
from ctxtap.store.store import Store

type Exchange = dict[str, Any]
"""A request's `path` and `body`, and perhaps its `response` and `status`."""

# For each file that is about a finding: its code, and what the messages must name.
EXPECTED = {
    "base64-as-text": ("base64-as-text", ["PNG image"]),
    "duplicate-call-id": ("unanswered-tool-call", ["call_7", "again", "has no result"]),
    "object-object": ("stringified-object", ["[object Object]", "errands"]),
    "reasoning-not-returned": ("reasoning-dropped", ["not sent back"]),
    "stop-sequence": ("stop-sequence", ["“z”"]),
    "system-prompt-repeats": ("repeated-text", ["The request before had"]),
    "truncation-mark": ("truncation-mark", ["truncated"]),
    "unicode-escapes": ("escaped-text", ["\\u8fd4"]),
    "unrendered-template": ("unfilled-placeholder", ["{language}", "${house_rules}", "{{tier}}"]),
}
SOURCE_SUFFIXES = (".py", ".js", ".ts", ".html", ".md", ".rst", ".txt", ".yaml", ".json", ".h")
SOURCES_OF_A_SUFFIX = 60
LONGEST_SOURCE = 60_000


def ctxtap(*words: object) -> str:
    command = [sys.executable, "-m", "ctxtap", *map(str, words)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def import_exchanges(exchanges: Iterable[Exchange], folder: Path) -> Path:
    """Store exchanges by way of a HAR file, and return the store."""
    start = datetime(2026, 1, 1, tzinfo=UTC)
    entries = []
    for number, exchange in enumerate(exchanges):
        entry = {
            "startedDateTime": (start + timedelta(seconds=number)).isoformat(),
            "request": {
                "method": "POST",
                "url": f"https://llm.example{exchange['path']}",
                "postData": {"text": json.dumps(exchange["body"])},
            },
        }
        if "response" in exchange:
            content = {"text": json.dumps(exchange["response"])}
            entry["response"] = {"status": exchange.get("status", 200), "content": content}
        entries.append(entry)
    folder.mkdir()
    (folder / "calls.har").write_text(json.dumps({"log": {"entries": entries}}))
    ctxtap("import", folder / "calls.har", "--dumps", folder / "dumps")
    return folder / "dumps"


def print_faults(faults: Path, work: Path) -> None:
    for name, (code, phrases) in EXPECTED.items():
        fault = json.loads((faults / f"{name}.json").read_text())
        dumps = import_exchanges(fault["requests"], work / name)
        refs = {command.split()[2] for command in fault["commands"] if " diagnose " in command}
        for ref in sorted(refs):
            findings = json.loads(ctxtap("diagnose", ref, "--dumps", dumps, "--json"))["findings"]
            said = " ".join(finding["message"] for finding in findings if finding["code"] == code)
            verdict = "as expected" if all(phrase in said for phrase in phrases) else "MISSED"
            print(f"{name} {ref}: {verdict}. {said}")


def as_prompt(text: str) -> Exchange:
    return chat({"role": "system", "content": text}, {"role": "user", "content": "Go on."})


def as_result(text: str, tool: str, arguments: dict[str, str]) -> Exchange:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return chat(
        {"role": "user", "content": "Look at it."},
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": text},
    )


def chat(*messages: dict[str, Any]) -> Exchange:
    return {"path": "/v1/chat/completions", "body": {"model": "gpt-4o", "messages": messages}}


def source_files(folder: Path, seed: int) -> Iterator[tuple[str, str]]:
    """Yield the name and text of a random few files of each kind."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    paths = [path for path in paths if path.is_file() and path.stat().st_size]
    random.Random(seed).shuffle(paths)
    for suffix in SOURCE_SUFFIXES:
        for path in [path for path in paths if path.suffix == suffix][:SOURCES_OF_A_SUFFIX]:
            yield path.name, path.read_text(errors="ignore")[:LONGEST_SOURCE]


def sets_of_requests(options: argparse.Namespace, work: Path) -> Iterator[tuple[str, list[Path]]]:
    """Yield the name and the stores of each set that was asked for."""
    if options.traffic:
        ctxtap("import", *sorted(options.traffic.glob("*.jsonl")), "--dumps", work / "traffic")
        yield "Recorded traffic", [work / "traffic"]
    if options.stores:
        copies = [work / f"store-{number}" for number in range(len(options.stores))]
        yield "Stores", list(map(shutil.copytree, options.stores, copies))
    files = {}
    if options.rules_files:
        rows = map(json.loads, options.rules_files.read_text().splitlines())
        texts = [row["request"]["messages"][0]["content"] for row in rows]
        yield "Rules files as a prompt", [import_exchanges(map(as_prompt, texts), work / "prompts")]
        files["Rules files"] = [("AGENTS.md", text) for text in texts]
    if options.sources:
        files["Source files"] = list(source_files(options.sources, options.seed))
    for name, named_texts in files.items():
        read = (as_result(text, "read_file", {"path": path}) for path, text in named_texts)
        yield f"{name} that an agent read", [import_exchanges(read, work / f"{name} read")]
        # Nothing but its content says that this result is a file.
        fetched = (as_result(text, "lookup", {}) for _, text in named_texts)
        yield f"{name} from another tool", [import_exchanges(fetched, work / f"{name} fetched")]


def print_alarms(name: str, stores: list[Path], each: bool) -> None:
    requests = 0
    alarmed = 0
    by_code: Counter[str] = Counter()
    for dumps in stores:
        with Store(dumps) as store:
            for entry in store.index.entries(Selection()):
                capture = store.open(entry)
                if not capture.is_parsed:
                    continue
                findings = broken_request_findings(store, capture)
                requests += 1
                alarmed += bool(findings)
                by_code.update({finding.code for finding in findings})
                for finding in findings if each else ():
                    print(f"  {requests} {entry.model} {finding.code}: {finding.message}")
    print(f"{name}: {alarmed} of {requests} requests have a finding.", dict(by_code))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=Path, help="a folder of broken requests")
    parser.add_argument("--traffic", type=Path, help="a folder of recorded exchanges")
    parser.add_argument("--rules-files", type=Path, help="JSON lines, each with one rules file")
    parser.add_argument("--stores", type=Path, nargs="+", help="real agents' captures")
    parser.add_argument("--sources", type=Path, help="a folder of other people's source files")
    parser.add_argument("--seed", type=int, default=0, help="chooses among the source files")
    parser.add_argument("--alarms", action="store_true", help="print each finding")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.faults:
            print_faults(options.faults, Path(folder))
        for name, stores in sets_of_requests(options, Path(folder)):
            print_alarms(name, stores, options.alarms)


if __name__ == "__main__":
    main()
