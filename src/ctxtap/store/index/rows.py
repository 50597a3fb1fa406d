"""Turns a capture's metadata into its rows in the index."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence

from ctxtap.clients.actions import action_of
from ctxtap.context.reply import Usage
from ctxtap.store import conversations
from ctxtap.store.bill import Bill
from ctxtap.store.capture import Capture
from ctxtap.store.index import schema
from ctxtap.store.index.entries import KINDS, Entry
from ctxtap.store.index.tool_names import ToolNames
from ctxtap.store.meta import Meta, ReplyRow
from ctxtap.text import clip, folded, printable

_REQUEST_ID_HEADERS = (
    "x-request-id",
    "request-id",
    "apim-request-id",
    "x-amzn-requestid",
    "x-ms-request-id",
)
# Enough of a question or a reply for any list to show.
_EXCERPT_LENGTH = 200
# Longer than any real model's name, a Bedrock ARN included.
_MODEL_LENGTH = 300


def insert_capture(
    db: sqlite3.Connection, capture: Capture, folder: str, pack: str | None, stamp: str | None
) -> None:
    """Add a capture to each table, as a conversation of its own until `linking` has run."""
    meta = capture.meta
    is_outdated = capture.has_outdated_files()
    entry = _entry(meta, folder, pack)
    fields = [printable(value) if isinstance(value, str) else value for value in entry]
    fields.append(not meta.is_side_call and conversations.ends_with_tool_result(meta))
    fields += [meta.arrived_ns, meta.arrived_ns, stamp, None, printable(meta.id)]
    number = _insert(db, "captures", [None, *fields])
    if is_outdated:
        _insert(db, "outdated", [number])

    declared = None if meta.conversation is None else printable(meta.conversation)
    seeks = [
        conversations.seeks(meta),
        conversations.proofs(meta),
        conversations.seeks_starter(meta),
        conversations.remnants(meta),
    ]
    _insert(db, "details", [number, declared, conversations.app_key(meta), json.dumps(seeks)])
    _insert(db, "amounts", [number, *_token_counts(meta), *_counts_by_name(meta)])
    codes = list(dict.fromkeys(printable(warning.code) for warning in meta.warnings))
    latency = meta.response.total_ms if meta.response else None
    _insert(db, "figures", [number, latency, len(codes), " ".join(codes), None, None])
    _insert(db, "bills", [number, Bill.of(meta).as_json()])
    _insert(db, "searched", [number, _searched_text(meta, entry)])
    db.executemany(
        "INSERT OR IGNORE INTO links VALUES (?, ?, ?)",
        [(key, meta.arrived_ns, number) for key in _link_keys(meta)],
    )


def _insert(db: sqlite3.Connection, table: str, row: Sequence[object]) -> int | None:
    """Add a row, and return its number."""
    placeholders = ", ".join(["?"] * len(row))
    return db.execute(f"INSERT INTO {table} VALUES ({placeholders})", row).lastrowid


def _entry(meta: Meta, folder: str, pack: str | None) -> Entry:
    return Entry(
        id=meta.id,
        time=meta.time,
        format=meta.format,
        model=None if meta.model is None else clip(meta.model, _MODEL_LENGTH),
        state=meta.state,
        conversation=meta.id,
        tag=meta.tag,
        mode=meta.mode,
        status=meta.reply.status if meta.reply else None,
        tokens=meta.tokens.reported or meta.tokens.total,
        question=clip(meta.question, _EXCERPT_LENGTH),
        reply=_reply_excerpt(meta.reply) if meta.reply else "",
        folder=folder,
        pack=pack,
        client=meta.client,
        purpose=meta.purpose,
        action=_action_excerpt(meta),
    )


def _action_excerpt(meta: Meta) -> str | None:
    if meta.reply is None or meta.reply.error or not meta.reply.tool_calls:
        return None
    actions = [action_of(call, meta.client) for call in meta.reply.tool_calls]
    return clip("; ".join(clip(action, _EXCERPT_LENGTH) for action in actions), _EXCERPT_LENGTH)


def _reply_excerpt(reply: ReplyRow) -> str:
    calls = " ".join(f"→ {call.name}()" for call in reply.tool_calls)
    return clip(reply.error or f"{reply.text} {calls}", _EXCERPT_LENGTH)


def _searched_text(meta: Meta, entry: Entry) -> str:
    """Return all that the page's search looks in, a field on each line."""
    texts = [entry.id, entry.model, entry.tag, meta.conversation, entry.question, entry.action]
    if meta.reply:
        texts += meta.reply.texts
    return "\n".join(folded(text) for text in texts if text)


def _link_keys(meta: Meta) -> list[str]:
    """Return every key that the capture can be found by."""
    keys = conversations.offers(meta)
    keys += [schema.provider_id_link(printable(name)) for name in _provider_ids(meta)]
    if meta.import_key is not None:
        keys.append(schema.import_link(meta.import_key))
    return keys


def _provider_ids(meta: Meta) -> list[str]:
    """Return the provider's names for the call."""
    names: list[str | None] = []
    if meta.reply:
        names.append(meta.reply.id)
    if meta.response:
        names += [meta.response.headers.get(header) for header in _REQUEST_ID_HEADERS]
    return [name for name in names if name]


def _token_counts(meta: Meta) -> list[int | None]:
    """Return the values of `schema.TOKEN_COLUMNS`."""
    usage = meta.reply.usage if meta.reply else Usage()
    by_kind = [meta.tokens.by_kind.get(kind, 0) for kind in KINDS]
    return [*by_kind, usage.input, usage.output, usage.cached]


def _counts_by_name(meta: Meta) -> list[str]:
    """Return the JSON of the columns `defined`, `named` and `called`."""
    defined: Counter[str] = Counter()
    named: Counter[str] = Counter()
    called: Counter[str] = Counter()
    names = ToolNames(meta)
    for block in meta.blocks:
        if not block.name:
            continue
        if block.kind == "tools":
            # A provider calls its own tools out of our sight, so they must not count as unused.
            on_server = any(block.name in effect for effect in meta.side_effects)
            owner = "server" if on_server else "tools"
            defined[f"{owner} {block.name}"] += block.tokens
        elif block.kind in ("tool_call", "tool_result"):
            named[f"{block.kind} {names.tool_of(block.name)}"] += block.tokens
        elif block.kind == "retrieved":
            named[f"retrieved {block.name}"] += block.tokens
    calls = [call.name for call in meta.reply.tool_calls] if meta.reply else []
    called.update(map(names.tool_of, calls))
    earlier = [block.name for block in meta.blocks if block.kind == "tool_call" and block.name]
    named.update(f"maybe_called {name}" for name in names.maybe_called({*calls, *earlier}))
    return [json.dumps(counts, separators=(",", ":")) for counts in (defined, named, called)]
