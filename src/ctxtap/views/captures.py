"""Captures, their blocks and search hits, as text and as data."""

from collections.abc import Sequence
from typing import Any

from ctxtap.analysis.search import Hit
from ctxtap.context.model import Reply
from ctxtap.context.text import clip
from ctxtap.context.units import all_units
from ctxtap.store.capture import Capture
from ctxtap.store.derive import reply_row
from ctxtap.store.entries import Entry
from ctxtap.store.meta import Meta
from ctxtap.views.layout import columnar, table, width, wrapped

_REPLY_LINES = 12


def listing(entries: Sequence[Entry], outcomes: Sequence[str] = ()) -> list[str]:
    """On a narrow terminal the question and the reply matter more than the day and the conversation."""
    columns = {"id": [entry.id for entry in entries]}
    if width() >= 130:
        columns["day"] = [entry.time[:10] for entry in entries]
        columns["conversation"] = [entry.conversation[-8:] for entry in entries]
    columns["model"] = [(entry.model or "?")[:28] for entry in entries]
    columns[">tokens"] = [f"{entry.tokens:,}" for entry in entries]
    columns |= {"checks": list(outcomes)} if outcomes else {}
    columns["question"] = [entry.question for entry in entries]
    columns["reply"] = [entry.reply if entry.state == "complete" else _outcome(entry) for entry in entries]
    return columnar(list(columns), list(columns.values()), 2)


def _outcome(entry: Entry) -> str:
    status = f" {entry.status}" if entry.status not in (None, 200) else ""
    return f"[{_state(entry.state, entry.mode)}{status}] {entry.reply}"


def _state(state: str, mode: str) -> str:
    return "no reply" if (state, mode) == ("pending", "import") else state


def details(capture: Capture, units: bool) -> dict[str, Any]:
    """What `show --json` prints."""
    meta = capture.meta
    shown: dict[str, Any] = {"reply": reply_row(Reply("pending")), "response": None, **meta}
    shown["folder"] = capture.folder and str(capture.folder)
    if units:
        count = capture.request.counter.count
        shown["units"] = [
            {
                "id": unit.id,
                "block": unit.block.id,
                "part": unit.part,
                "tokens": count(unit.text),
                "text": unit.text,
            }
            for unit in all_units(capture.request.context)
        ]
    return shown


def block_table(capture: Capture) -> list[str]:
    meta = capture.meta
    rows = [
        [
            b["id"],
            b["kind"],
            clip(b["name"] or "", 22),
            b["tokens"],
            b["hash"][:6],
            b["prefix_hash"][:6],
            b["head"],
        ]
        for b in meta["blocks"]
    ]
    lines = [f"{capture.id}  {meta['format']}  {clip(meta['model'] or '?')}  {_state(meta['state'], meta['mode'])}"]
    if meta["url"]:
        lines.append(f"{meta['time'][:19].replace('T', ' ')}  POST {clip(meta['url'], 200)}")
    lines += ["", *table(["block", "kind", "name", ">tokens", "hash", "prefix", "text"], rows), ""]
    lines += _totals(meta)
    reply = capture.text("reply.txt").replace("===== tool_call ", "→ ").replace("===== error\n", "error: ").splitlines()
    for number, line in enumerate(reply[:_REPLY_LINES]):
        lines += wrapped(clip(line, 400), "reply     " if number == 0 else " " * 10)
    if len(reply) > _REPLY_LINES:
        lines.append(f"          … {len(reply) - _REPLY_LINES} more lines in reply.txt")
    for warning in meta["warnings"]:
        lines += wrapped(f"{warning['message']} [{warning['code']}]", "warning   ")
    return lines


def _totals(meta: Meta) -> list[str]:
    tokens = meta["tokens"]
    method = (
        tokens["method"] if tokens["method"].startswith(("estimate", "not")) else f"counted with {tokens['method']}"
    )
    reported = f"; the provider reported {tokens['reported']:,}" if tokens["reported"] else ""
    kinds = sorted(tokens["by_kind"].items(), key=lambda item: -item[1])
    shares = ", ".join(f"{kind} {count:,} ({count / max(tokens['total'], 1):.0%})" for kind, count in kinds)
    reserved = "no output reserved" if tokens["reserved"] is None else f"{tokens['reserved']:,} reserved for output"
    window = f"unknown (give --window), {reserved}"
    if tokens["window"] is not None:
        window = f"{tokens['window']:,}, {reserved}, headroom {tokens['headroom']:,}"
    return [
        *wrapped(f"{tokens['total']:,}, {method}{reported}", "tokens    "),
        *wrapped(shares, "by kind   "),
        *wrapped(window, "window    "),
    ]


def unit_table(capture: Capture) -> list[str]:
    request = capture.request
    rows = (
        [unit.id, unit.block.kind, unit.part, request.counter.count(unit.text), unit.text]
        for unit in all_units(request.context)
    )
    return table(["unit", "kind", "part", ">tokens", "text"], rows)


def hit_table(hits: Sequence[Hit]) -> list[str]:
    rows = (
        [
            hit.capture,
            hit.block or "-",
            hit.kind,
            "-" if hit.depth is None else f"{hit.depth:.0%}",
            hit.excerpt,
        ]
        for hit in hits
    )
    return table(["capture", "block", "kind", ">depth", "text"], rows)
