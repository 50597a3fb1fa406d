"""Send failing requests through the proxy with the official SDK, then diagnose and bisect them.

    python benchmarks/real_model.py http://127.0.0.1:8080 CASE.json... [--only diagnose|bisect]

A case holds a `request`, a `check` (flag names and values) and the `material`, where there is
one. A case at temperature 0 runs with --deterministic, unless --temperature replaces that.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import openai

CTXTAP = [sys.executable, "-m", "ctxtap"]


def capture(upstream: str, dumps: str, request: dict[str, Any]) -> str:
    command = [*CTXTAP, "proxy", "--upstream", upstream, "--port", "0", "--dumps", dumps]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            url = re.search(r"http://[\d.:]+", proxy.stderr.readline())[0]
            return (
                openai.OpenAI(base_url=f"{url}/v1", api_key="none")
                .chat.completions.create(**request)
                .id
            )
        finally:
            proxy.terminate()
            proxy.communicate()


def summary(result: dict[str, Any]) -> str:
    """Return a result's answer with the text that it names, and its arms."""
    lines = [f"{result.get('verdict') or result['outcome']} in {result['calls']} calls"]
    lines.append(result["summary"])
    for key in ("causes", "fixes"):
        lines += [f"{key}: {texts_of(units)}" for units in result.get(key, [])]
    if result.get("required"):
        lines.append(f"required: {texts_of(result['required'])}")
    arms = [
        f"{arm['label']} {arm['fail']}/{arm['fail'] + arm['pass']}"
        + (f" and {arm['undecided']} undecided" if arm["undecided"] else "")
        for arm in result["arms"]
    ]
    return "\n    ".join([*lines, "; ".join(arms)])


def texts_of(units: list[dict[str, Any]]) -> str:
    return " + ".join(f"{unit['id']} “{unit['text'][:70]}”" for unit in units)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("upstream")
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--only", choices=["diagnose", "bisect"])
    parser.add_argument("--no-material", action="store_true", help="Do not tell it to bisect.")
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--max-calls", default="600")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--dumps", default="dumps")
    given = parser.parse_args()
    for path in given.cases:
        case = json.loads(path.read_text())
        request = case["request"] | (
            {} if given.temperature is None else {"temperature": given.temperature}
        )
        flags = [
            capture(given.upstream, given.dumps, request),
            "--dumps",
            given.dumps,
            "--json",
            "--yes",
        ]
        flags += [
            word
            for name, value in case["check"].items()
            for word in (f"--{name.replace('_', '-')}", value)
        ]
        flags += ["--seed", given.seed, "--max-calls", given.max_calls]
        flags += [] if request["temperature"] else ["--deterministic"]
        material = ["--material", case["material"]] if "material" in case else []
        commands = [["diagnose", *material]] if material else []
        for command in [*commands, ["bisect"] if given.no_material else ["bisect", *material]]:
            if given.only in (None, command[0]):
                done = subprocess.run([*CTXTAP, *command, *flags], capture_output=True, text=True)
                outcome = summary(json.loads(done.stdout)) if done.stdout else done.stderr
                print(f"{path.stem} {command[0]}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
