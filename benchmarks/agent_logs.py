"""Measures the import of Claude Code's and Codex's own logs.

    python benchmarks/agent_logs.py compare FOLDER...
    python benchmarks/agent_logs.py scale [--megabytes 50 100 200] [--shape codex ...]

`compare` takes recordings of a real agent. Each has `dumps/`, with what a proxy captured, and
`home/`, with the logs that the agent wrote meanwhile. `scale` writes large logs, and times them.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from agents import excerpt

from ctxtap.config import Config
from ctxtap.importers.importer import Importer
from ctxtap.store.index.entries import Selection
from ctxtap.store.meta import Meta
from ctxtap.store.store import Store

# The provider's billing line, which Claude Code sends first and does not log. No model reads it.
_BILLING_LINE = "x-anthropic-billing-header"
_LOG_FOLDERS = (".claude/projects", ".codex/sessions")


@dataclass
class Comparison:
    """How the calls in an agent's logs compare with those on the wire."""

    wire_calls: int = 0
    imported_calls: int = 0
    paired_calls: int = 0
    """Imported calls that were found on the wire. The counts below are of these."""
    identical_calls: int = 0
    """Those with the same blocks in the same order."""
    same_replies: int = 0
    wire_blocks: int = 0
    matched_blocks: int = 0
    extra_blocks: int = 0
    """Imported blocks that are not on the wire in exactly that form."""
    unadmitted: list[str] = field(default_factory=list)
    """Calls that differ from the wire, though they say that their log records all of their text."""
    pairs: dict[str, str] = field(default_factory=dict)
    """The id of the proxy's capture, by the id of the imported one."""

    @property
    def share(self) -> float:
        """The share of the blocks on the wire that the import has too."""
        return self.matched_blocks / max(self.wire_blocks, 1)


def compare_with_wire(folder: Path, imported_dumps: Path | None = None) -> Comparison:
    """Import a recording's logs, and compare them with its captures, block by block.

    The import goes to `imported_dumps` if that is given, and is otherwise deleted.
    """
    logs = [folder / "home" / name for name in _LOG_FOLDERS if (folder / "home" / name).is_dir()]
    with tempfile.TemporaryDirectory() as scratch:
        root = imported_dumps or Path(scratch)
        Importer(Store(root), Config()).run(logs)
        imported = _metas(root)
    unpaired = _metas(folder / "dumps")
    result = Comparison(wire_calls=len(unpaired), imported_calls=len(imported))
    # Calls with a reply go first, since theirs is the surer match.
    for logged in sorted(imported, key=lambda meta: meta.reply is None):
        sent = _sent_as(logged, unpaired)
        if sent:
            unpaired.remove(sent)
            _count_pair(result, logged, sent)
    return result


def _metas(root: Path) -> list[Meta]:
    with Store(root) as store:
        return [store.open(entry).meta for entry in store.index.entries(Selection())]


def _sent_as(logged: Meta, captures: list[Meta]) -> Meta | None:
    """Return the capture with the same response id, or else the same reply, or else the time."""
    answered = [meta for meta in captures if meta.reply]
    if logged.reply and logged.reply.id:
        candidates = [meta for meta in answered if meta.reply.id == logged.reply.id]
    elif logged.reply:
        candidates = [meta for meta in answered if _has_same_reply(logged, meta)]
    else:
        candidates = [meta for meta in captures if meta.model == logged.model]
    return min(candidates, key=lambda meta: abs(meta.arrived_ns - logged.arrived_ns), default=None)


def _has_same_reply(logged: Meta, sent: Meta) -> bool:
    if not logged.reply or not sent.reply:
        return False
    return (logged.reply.text, logged.reply.tool_calls) == (sent.reply.text, sent.reply.tool_calls)


def _count_pair(result: Comparison, logged: Meta, sent: Meta) -> None:
    on_wire = [block.hash for block in sent.blocks if not block.head.startswith(_BILLING_LINE)]
    in_log = [block.hash for block in logged.blocks]
    matched = (Counter(on_wire) & Counter(in_log)).total()
    result.pairs[logged.id] = sent.id
    result.paired_calls += 1
    result.identical_calls += on_wire == in_log
    result.same_replies += _has_same_reply(logged, sent)
    result.wire_blocks += len(on_wire)
    result.matched_blocks += matched
    result.extra_blocks += len(in_log) - matched
    if on_wire != in_log and set(logged.unrecorded) <= {"settings"}:
        result.unadmitted.append(sent.id)


class Session:
    """A made-up session. Each step is a tool call and its result, and now and then it compacts."""

    def __init__(self, window_bytes: int | None) -> None:
        self._chance = random.Random(1)
        self._window_bytes = window_bytes
        self._moment = datetime(2026, 1, 5, 9, tzinfo=UTC)
        self.system = excerpt(self._chance, "prose", 20_000)

    def now(self) -> str:
        self._moment += timedelta(seconds=2)
        return self._moment.isoformat(timespec="milliseconds")

    def windows(self) -> Iterator[tuple[str, Iterator[tuple[str, str, str]]]]:
        """Yield the opening of each stretch between compactions, and its steps."""
        while True:
            yield excerpt(self._chance, "prose", 3000), self._steps()

    def _steps(self) -> Iterator[tuple[str, str, str]]:
        """Yield an id, what the model says, and the tool's result."""
        size = 0
        while self._window_bytes is None or size < self._window_bytes:
            result = excerpt(self._chance, "code", self._chance.randint(200, 12_000))
            size += len(result)
            yield self._chance.randbytes(12).hex(), excerpt(self._chance, "prose", 200), result


def claude_code_log(session: Session, records_requests: bool) -> Iterator[dict]:
    """Yield a log's records. As in a real one, each tool result is written twice."""

    def row(uuid: str, parent: str | None, **fields: object) -> dict:
        return {
            "parentUuid": parent,
            "uuid": uuid,
            "sessionId": "s",
            "timestamp": session.now(),
        } | fields

    shape = {"system": [{"type": "text", "text": session.system}], "tools": []}
    if records_requests:
        yield {"type": "api-request-shape", "shapeHash": "shape", "shape": shape}
    for number, (opening, steps) in enumerate(session.windows()):
        yield row(f"boundary-{number}", None, type="system", subtype="compact_boundary")
        leaf = f"opening-{number}"
        tail = [{"role": "user", "content": [{"type": "text", "text": opening}]}]
        yield row(leaf, f"boundary-{number}", type="user", message=tail[0])
        request = {"keep": 0}
        for step, said, result in steps:
            if records_requests:
                yield request | {
                    "type": "api-request",
                    "id": step,
                    "sessionId": "s",
                    "timestamp": session.now(),
                    "shapeHash": "shape",
                    "params": {"model": "claude-sonnet-4-5", "max_tokens": 32_000},
                    "tail": list(map(_message_hash, tail)),
                }
            request = {"base": step, "keep": request["keep"] + len(tail)}
            call = {"type": "tool_use", "id": step, "name": "Read", "input": {"file_path": step}}
            blocks = [{"type": "text", "text": said}, call]
            for place, block in enumerate(blocks):
                message = {"id": f"msg_{step}", "model": "claude-sonnet-4-5", "content": [block]}
                message["usage"] = {"input_tokens": 160_000}
                yield row(
                    f"{step}-{place}", leaf, type="assistant", message=message, requestRef=step
                )
                leaf = f"{step}-{place}"
            results = [{"type": "tool_result", "tool_use_id": step, "content": result}]
            tail = [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
            yield row(step, leaf, type="user", message=tail[1], toolUseResult={"content": result})
            leaf = step


def screenshots_log(session: Session) -> Iterator[dict]:
    """Yield an old Claude Code log that never compacts, with an image of 1 MB in each turn."""
    chance = random.Random(1)
    png_opening = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0\0\0\1\0"
    parent = None
    while True:
        data = base64.b64encode(png_opening + chance.randbytes(750_000)).decode()
        source = {"type": "base64", "media_type": "image/png", "data": data}
        question = {"content": [{"type": "image", "source": source}]}
        answer = {"model": "claude-sonnet-4-5", "content": "Seen 🙂"}
        for role, message in (("user", question), ("assistant", answer)):
            place = {"uuid": chance.randbytes(12).hex(), "parentUuid": parent, "sessionId": "s"}
            yield place | {"type": role, "timestamp": session.now(), "message": message}
            parent = place["uuid"]


def _message_hash(message: dict) -> str:
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def codex_log(session: Session) -> Iterator[dict]:
    """Yield a rollout's records. As in a real one, each tool result is written twice."""

    def record(record_type: str, **payload: object) -> dict:
        return {"timestamp": session.now(), "type": record_type, "payload": payload}

    def message(role: str, part_type: str, text: str) -> dict:
        return {"type": "message", "role": role, "content": [{"type": part_type, "text": text}]}

    yield record("session_meta", id="thread", base_instructions={"text": session.system})
    yield record("turn_context", model="gpt-5")
    for opening, steps in session.windows():
        history = [message("user", "input_text", opening)]
        yield record("compacted", message="", replacement_history=history)
        for step, said, result in steps:
            yield record("response_item", **message("assistant", "output_text", said))
            yield record(
                "response_item", type="function_call", call_id=step, name="sh", arguments="{}"
            )
            yield record(
                "token_usage_record", response_id=f"resp_{step}", usage={"output_tokens": 60}
            )
            yield record("event_msg", type="item_completed", item={"aggregated_output": result})
            yield record("response_item", type="function_call_output", call_id=step, output=result)


# A session compacts at about 160,000 tokens.
_WINDOW_BYTES = 600_000
SHAPES: dict[str, Callable[[], Iterator[dict]]] = {
    "claude-code": lambda: claude_code_log(Session(_WINDOW_BYTES), records_requests=True),
    "claude-code-old": lambda: claude_code_log(Session(_WINDOW_BYTES), records_requests=False),
    "codex": lambda: codex_log(Session(_WINDOW_BYTES)),
    "no-compaction": lambda: claude_code_log(Session(None), records_requests=False),
    "screenshots": lambda: screenshots_log(Session(None)),
}


def write_log(path: Path, shape: str, megabytes: int) -> None:
    with path.open("wb") as file:
        for record in SHAPES[shape]():
            file.write(json.dumps(record).encode() + b"\n")
            if file.tell() > megabytes * 10**6:
                return


def _run(*words: object) -> tuple[float, float, float, str]:
    """Run ctxtap, and return its seconds, its seconds of CPU, its peak megabytes and its output."""
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("ctxtap"), *map(str, words)]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"ctxtap {words[0]} failed.")
    seconds = time.perf_counter() - start
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def measure_scale(shape: str, megabytes: int) -> str:
    """Return a row of the table: a first import, the first `ls` after it, and a second import."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "log.jsonl"
        dumps = Path(scratch) / "dumps"
        write_log(log, shape, megabytes)
        seconds, cpu, memory, ids = _run("import", log, "--dumps", dumps)
        _, listing_cpu, _, _ = _run("ls", "--last", 1, "--dumps", dumps)
        _, again_cpu, _, _ = _run("import", log, "--dumps", dumps)
        disk = sum(path.stat().st_size for path in dumps.rglob("*") if path.is_file()) / 10**6
    return (
        f"| {shape} | {megabytes} | {len(ids.split()):,} | {seconds:.0f} | {cpu:.0f} | "
        f"{memory:.0f} | {disk:.0f} | {listing_cpu:.1f} | {again_cpu:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compare").add_argument("folders", nargs="+", type=Path)
    scale = commands.add_parser("scale")
    scale.add_argument("--megabytes", nargs="+", type=int, default=[50, 100, 200])
    scale.add_argument("--shape", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()

    if arguments.command == "scale":
        print(
            "| Log | MB | Calls | s | CPU s | Peak MB | Store MB | First ls, CPU s | Again, CPU s |"
        )
        for shape in arguments.shape:
            for megabytes in arguments.megabytes:
                print(measure_scale(shape, megabytes), flush=True)
        return
    print("| Recording | Sent | Imported | Paired | Same | Replies | Blocks | Extra | Unadmitted |")
    for folder in arguments.folders:
        found = compare_with_wire(folder)
        print(
            f"| {folder.name} | {found.wire_calls} | {found.imported_calls} | {found.paired_calls} "
            f"| {found.identical_calls} | {found.same_replies} "
            f"| {found.matched_blocks:,} of {found.wire_blocks:,} ({found.share:.1%}) "
            f"| {found.extra_blocks} | {len(found.unadmitted)} |"
        )


if __name__ == "__main__":
    main()
