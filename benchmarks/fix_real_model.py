"""Run `fix` on a real model's failures: with the model as the writer, and then with --try.

    python benchmarks/fix_real_model.py http://127.0.0.1:8080 CASE.json... [--folder DIR]

The cases are those of real_model.py. Their rewrites and guards are in
scenarios/fix-real-model.json, under the case's name. The second run takes its cause from the first.
"""

import argparse
import json
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from real_model import capture

import ctxtap

SCENARIOS = json.loads((Path(__file__).parent / "scenarios/fix-real-model.json").read_text())


def rate(arm: ctxtap.ArmResult | None) -> str:
    return f"{arm.fail}/{arm.fail + arm.pass_}" if arm else "-"


def summary(result: ctxtap.FixResult) -> str:
    lines = [f"{result.outcome} in {result.calls} calls ({result.run}). {result.summary}"]
    lines.append(f"cause: {result.located} {[[u.text for u in fix] for fix in result.fixes]}")
    lines += [f"{result.kind}: {edit.old!r} -> {edit.new!r}" for edit in result.edits]
    lines.append(
        f"before {rate(result.before)}, after {rate(result.after)}, control {rate(result.control)}"
    )
    lines += [f"guard {g.name}: {rate(g.before)} -> {rate(g.after)}" for g in result.guards]
    if result.edits:
        lines.append(result.no_patch or "with a patch")
    for one in result.rejected:
        texts = [edit.new or f"delete {edit.old}" for edit in one.edits]
        lines.append(f"rejected {one.kind} ({rate(one.after)}): {one.message} {texts}")
    return "\n    ".join(lines)


def run_case(upstream: str, name: str, case: dict[str, Any], seed: int) -> None:
    """Run one case in the working folder, which stands for the app's project."""
    request = case["request"]
    Path("prompt.md").write_text(request["messages"][0]["content"] + "\n")
    guards = [json.dumps(guard) for guard in SCENARIOS[name]["guards"]]
    Path("cases.jsonl").write_text("\n".join(guards))
    ref = capture(upstream, "dumps", request)
    keywords = case["check"] | {
        "material": case["material"],
        "source": "prompt.md",
        "cases": "cases.jsonl",
        "deterministic": not request["temperature"],
        "seed": seed,
        "max_calls": 1000,
        "concurrency": 1,
    }
    by_writer = ctxtap.fix(ref, **keywords)
    print(f"{name}, the model writes: {summary(by_writer)}", flush=True)
    by_user = ctxtap.fix(ref, from_=by_writer.run, try_=SCENARIOS[name]["try"], **keywords)
    print(f"{name}, with --try: {summary(by_user)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("upstream")
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="Keep the runs here.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for path in given.cases:
            case = json.loads(path.read_text())
            folder = (given.folder or Path(temporary)) / path.stem
            folder.mkdir(parents=True)
            with chdir(folder):
                run_case(given.upstream, path.stem, case, given.seed)


if __name__ == "__main__":
    main()
