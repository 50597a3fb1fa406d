"""Whether `trace` names the line at which a real rules file was cut, and how long it takes.

    python benchmarks/trace_cuts.py RULES_FILES.jsonl [--seed 1] [--misses]

It takes one request a line, whose system prompt is a rules file. Each file is cut at a random line
after its first rule, and in the middle of another. What is left is sent alone, with a truncation
mark, and before another of the files. The right answer is the first line, blank ones aside, that
did not arrive whole. A cut that takes no word of any rule is drawn again.

Each file is also sent whole, rendered as HTML, without one rule in its middle, and not at all.
`trace` must then name no cut.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from ctxtap.analysis.presence.rules import Rule, any_rules_of
from ctxtap.analysis.presence.trace_summary import Trace, trace_rules
from ctxtap.config import Config
from ctxtap.store import atomic_files
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Selection
from ctxtap.store.intake import Arrival, admit_request
from ctxtap.store.store import Store

PATH = "/v1/chat/completions"
OPENING = "You are a coding agent. These are the project's notes.\n\n"
MARKS = ("\n[truncated]", "...", "\n\n[... 40 more lines]", " <output clipped>", "\n[gekürzt]")
NAMED_CUT = re.compile(r"Cut at line (\d+)")
LIKE_RULES = (500, 1000, 2000, 4000)


class Case(NamedTuple):
    name: str
    sent: str
    cut_line: int | None


def traced(rules: list[Rule], prompts: list[str]) -> tuple[Trace, float]:
    """Return the trace of one conversation for each system prompt, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        atomic_files.prepare(root)
        for prompt in prompts:
            messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Go."}]
            body = json.dumps({"model": "m", "messages": messages}).encode()
            arrival = Arrival(body, time.time_ns(), "reverse", f"http://localhost{PATH}", PATH, [])
            meta, stored, _ = admit_request(arrival, Config(mask=False))
            capture = Capture.create(root, meta, stored)
            capture.derive()
            capture.save()
        store = Store(root)
        entries = list(store.index.entries(Selection()))
        started = time.perf_counter()
        return trace_rules(store, entries, rules), time.perf_counter() - started


def last_line(rule: Rule) -> int:
    return rule.line + rule.text.count("\n")


def cuts(text: str, rules: list[Rule], other: str, rng: random.Random) -> Iterator[Case]:
    """Yield the file cut at the start of a line and within one, each with three endings."""
    lines = text.split("\n")
    in_rules = {number for rule in rules for number in range(rule.line, last_line(rule) + 1)}
    last_with_words = max(number for number in in_rules if re.search(r"[^\W_]", lines[number - 1]))
    numbers = [
        n for n in range(last_line(rules[0]) + 1, last_with_words + 1) if lines[n - 1].strip()
    ]
    if not numbers:
        return
    for place in ("at a line", "within a line"):
        number = rng.choice(numbers)
        line = lines[number - 1]
        kept = "\n".join(lines[: number - 1]) + "\n"
        letters = [match.start() for match in re.finditer(r"[^\W_]", line)]
        if place == "within a line" and letters:
            kept += line[: rng.choice(letters)]
        yield Case(f"cut {place}", kept, number)
        yield Case(f"cut {place}, with a mark", kept.rstrip("\n") + rng.choice(MARKS), number)
        yield Case(f"cut {place}, before another file", f"{kept}\n\n{other}", number)


def uncut(text: str, rules: list[Rule], other: str, rng: random.Random) -> Iterator[Case]:
    yield Case("whole", text, None)
    yield Case("as HTML", MarkdownIt("commonmark").enable("table").render(text), None)
    yield Case("another file in its place", other, None)
    inner = [rule for rule in rules[1:-1] if text.count(rule.text) == 1]
    if inner:
        yield Case("without one rule", text.replace(rng.choice(inner).text, ""), None)


def named_cut(trace: Trace, conversation: str) -> int | None:
    for finding in trace.findings:
        if finding.conversation == conversation and (cut := NAMED_CUT.match(finding.message)):
            return int(cut[1])
    return None


def measure_files(texts: list[str], seed: int, shows_misses: bool) -> None:
    rng = random.Random(seed)
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    html = Counter[bool]()
    seconds = 0.0
    for number, text in enumerate(texts):
        rules = any_rules_of("RULES.md", text)
        if not rules:
            continue
        other = rng.choice([each for each in texts if each != text])
        cases = [*cuts(text, rules, other, rng), *uncut(text, rules, other, rng)]
        trace, took = traced(rules, [OPENING + case.sent for case in cases])
        seconds += took
        for position, (case, conversation) in enumerate(
            zip(cases, trace.conversations, strict=True)
        ):
            named = named_cut(trace, conversation.id)
            if named == case.cut_line:
                outcomes[case.name]["right"] += 1
            else:
                outcomes[case.name]["none named" if named is None else "wrong"] += 1
                if shows_misses:
                    print(f"file {number}, {case.name}: {named}, and not {case.cut_line}")
            if case.name == "as HTML":
                html.update(bool(rule.conversations[position].whole) for rule in trace.rules)

    for name, counts in outcomes.items():
        share = counts["right"] / counts.total()
        print(
            f"{name:40} {counts['right']} of {counts.total()} right ({share:.1%}), "
            f"{counts['wrong']} wrong, {counts['none named']} with no cut named"
        )
    print(
        f"Whole in HTML: {html[True]:,} of {html.total():,} rules ({html[True] / html.total():.2%})"
    )
    requests = sum(counts.total() for counts in outcomes.values())
    print(f"Traced {requests:,} requests in {seconds:.1f} s")


def measure_like_rules() -> None:
    """Print the time for files whose rules differ only in a number."""
    for count in LIKE_RULES:
        lines = [
            f"- Always run check {n} before you merge a change to module {n}." for n in range(count)
        ]
        text = "\n".join(lines)
        rules = any_rules_of("RULES.md", text)
        prompts = {
            "whole": text,
            "cut in half": "\n".join(lines[: count // 2]),
            "all altered": text.replace("before", "after"),
        }
        times = [f"{name} {traced(rules, [sent])[1]:.2f} s" for name, sent in prompts.items()]
        print(f"{count:,} like rules: {', '.join(times)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rules_files", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="list each wrong answer")
    arguments = parser.parse_args()
    records = map(json.loads, arguments.rules_files.read_text().splitlines())
    texts = [record["request"]["messages"][0]["content"] for record in records]
    measure_files(texts, arguments.seed, arguments.misses)
    measure_like_rules()


if __name__ == "__main__":
    main()
