"""What `bisect` costs on a long agent request, under a simulated provider that bills for its cache.

    python benchmarks/money.py [--trials 40] [ROW...]

The request has 54,000 tokens: 8,000 of tools and system prompt, 40 rules in its first user turn and
30 tool turns. It fails 70% of the time when one rule and the last three tool results are all there,
and else 5%. The search gets no --material. Costs are in whole uncached requests with their reply.
"""

import argparse
import hashlib
import json
import random
import statistics
import tempfile
import threading
from contextlib import chdir
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from agents import excerpt
from mock_http import MockHandler

import ctxtap

# Anthropic's rates, as multiples of that for plain input.
READ, WRITE, OUTPUT = 0.1, 1.25, 5
MOST_MARKERS = 4
LOOKBACK = 20
SHORTEST_CACHED = 1024
REPLY_TOKENS = 400
CHARACTERS_PER_TOKEN = 4
RULES, TURNS, TOOLS = 40, 30, 10
HIGH, LOW = 0.7, 0.05


@dataclass(frozen=True)
class Row:
    caches_by_itself: bool = False
    """Whether every prefix is cached, with no marker and no charge for writing."""
    needs_early_turn: bool = False


ROWS = {
    "markers": Row(),
    "automatic": Row(caches_by_itself=True),
    "markers-early-turn": Row(needs_early_turn=True),
    "automatic-early-turn": Row(caches_by_itself=True, needs_early_turn=True),
}


def make_request(luck: random.Random) -> dict[str, Any]:
    """Return the request, with a cache marker on its system prompt and on its end, as agents do."""
    marker = {"cache_control": {"type": "ephemeral"}}
    schema = {"type": "object", "properties": {"target": {"type": "string"}}}
    tools = [
        {"name": f"tool_{n}", "description": excerpt(luck, "prose", 1400), "input_schema": schema}
        for n in range(TOOLS)
    ]
    system = [{"type": "text", "text": excerpt(luck, "prose", 16_000), **marker}]
    rules = "\n".join(
        f"- In module m{n}, always follow policy <{n}> with care." for n in range(RULES)
    )
    messages = [{"role": "user", "content": f"{rules}\n\nWhy does the build fail?"}]
    for turn in range(TURNS):
        call = {"type": "tool_use", "id": f"t{turn}", "name": "tool_0", "input": {"target": "x"}}
        text = f"Result [{turn}].\n{excerpt(luck, 'code', 5600)}"
        result = {"type": "tool_result", "tool_use_id": f"t{turn}", "content": text}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    messages[-1]["content"][0].update(marker)
    settings = {"model": "claude-sonnet-4-5", "max_tokens": 1024}
    return settings | {"tools": tools, "system": system, "messages": messages}


def blocks_of(request: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the blocks of a request in the order in which they are cached."""
    blocks = list(request.get("tools", []))
    for content in (request.get("system", []), *(m["content"] for m in request["messages"])):
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return blocks


def prefixes_of(blocks: list[dict[str, Any]]) -> list[tuple[str, int]]:
    """Return the hash and the tokens of the prefix that ends with each block."""
    prefixes = []
    digest = hashlib.sha256()
    tokens = 0
    for block in blocks:
        text = json.dumps({k: v for k, v in block.items() if k != "cache_control"}, sort_keys=True)
        digest.update(text.encode())
        tokens += len(text) // CHARACTERS_PER_TOKEN
        prefixes.append((digest.hexdigest(), tokens))
    return prefixes


class Provider(ThreadingHTTPServer):
    """Answers by the planted cause, and keeps the bill."""

    request_queue_size = 64

    def __init__(self, row: Row, cause: list[str], luck: random.Random) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.row = row
        self.cause = cause
        self.luck = luck
        self.cache: set[str] = set()
        self.bill = 0.0
        self.lock = threading.Lock()

    def usage(self, request: dict[str, Any]) -> tuple[dict[str, int], list[str]]:
        """Bill a request, and return its usage and the prefixes that it writes to the cache."""
        blocks = blocks_of(request)
        prefixes = prefixes_of(blocks)
        marked = [index for index, block in enumerate(blocks) if "cache_control" in block]
        assert len(marked) <= MOST_MARKERS
        if self.row.caches_by_itself:
            marked = list(range(len(blocks)))
        marked = [index for index in marked if prefixes[index][1] >= SHORTEST_CACHED]
        in_reach = [
            p for index in marked for p in prefixes[max(index - LOOKBACK + 1, 0) : index + 1]
        ]
        read = max((tokens for digest, tokens in in_reach if digest in self.cache), default=0)
        written = 0
        if marked and not self.row.caches_by_itself:
            written = prefixes[marked[-1]][1] - read
        plain = prefixes[-1][1] - read - written
        with self.lock:
            self.bill += plain + READ * read + WRITE * written + OUTPUT * REPLY_TOKENS
        usage = {
            "input_tokens": plain,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": REPLY_TOKENS,
        }
        return usage, [prefixes[index][0] for index in marked]


class Handler(MockHandler):
    server: Provider

    def do_POST(self) -> None:
        provider = self.server
        text = self.read_body().decode()
        usage, written = provider.usage(json.loads(text))
        rate = HIGH if all(part in text for part in provider.cause) else LOW
        answer = "bad" if provider.luck.random() < rate else "good"
        reply = {"type": "message", "role": "assistant", "stop_reason": "end_turn", "usage": usage}
        body = json.dumps(reply | {"content": [{"type": "text", "text": answer}]}).encode()
        # A real provider takes a while to write its cache, so calls that start together all miss.
        threading.Event().wait(0.02)
        provider.cache.update(written)
        self.respond(body)


@dataclass(frozen=True)
class Trial:
    is_right: bool
    cost: float
    calls: int
    calls_are_within_quote: bool
    cost_is_within_quote: bool


def run_trial(name: str, seed: int) -> Trial:
    row = ROWS[name]
    luck = random.Random(f"{name} {seed}")
    request = make_request(luck)
    rule = f"policy <{luck.randrange(RULES)}>"
    turns = [TURNS - 3, TURNS - 2, TURNS - 1]
    if row.needs_early_turn:
        turns.append(luck.randrange(TURNS // 3))
    cause = [rule, *(f"Result [{turn}]." for turn in turns)]
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        Provider(row, cause, luck) as provider,
    ):
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        path = Path(folder, "request.json")
        path.write_text(json.dumps(request))
        url = f"http://127.0.0.1:{provider.server_port}"
        result = ctxtap.bisect(
            path,
            expect="good",
            upstream=url,
            dumps=Path(folder, "dumps"),
            seed=seed,
            max_calls=1000,
        )
        provider.shutdown()
    whole_request = prefixes_of(blocks_of(request))[-1][1] + OUTPUT * REPLY_TOKENS
    fix = result.fixes[0] if result.fixes else []
    lowest, highest = map(sum, zip(*(stage.calls_range for stage in result.stages), strict=True))
    least, most = map(
        sum, zip(*(stage.cost_range_if_cached for stage in result.stages), strict=True)
    )
    return Trial(
        is_right=len(fix) == 1 and rule in fix[0].text,
        cost=provider.bill / whole_request,
        calls=result.calls,
        calls_are_within_quote=lowest <= result.calls <= highest,
        cost_is_within_quote=least <= result.spent.cost <= most,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=" ".join(ROWS))
    parser.add_argument("--trials", type=int, default=40)
    given = parser.parse_args()
    tokens = prefixes_of(blocks_of(make_request(random.Random(0))))[-1][1]
    print(f"The request has {tokens:,} tokens.")
    print("| Row | Rule first | Median cost (most) | Calls | Within the quote: calls, money |")
    for name in given.rows or ROWS:
        trials = [run_trial(name, seed) for seed in range(given.trials)]
        costs = [trial.cost for trial in trials]
        print(
            f"| {name} | {sum(trial.is_right for trial in trials)} of {len(trials)} "
            f"| {statistics.median(costs):.1f} ({max(costs):.0f}) "
            f"| {statistics.median(trial.calls for trial in trials):.0f} "
            f"| {sum(trial.calls_are_within_quote for trial in trials)}, "
            f"{sum(trial.cost_is_within_quote for trial in trials)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
