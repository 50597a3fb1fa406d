"""Telling which earlier request a capture continues, from its block table alone.

A capture *offers* keys that describe how it ended: its last turn with the reply, and its last turns alone. A
later one *seeks* the same keys wherever the assistant speaks in its history. Neither involves the system prompt
or the start of the history, so a conversation survives a changed prompt and eviction, and parallel agents that
share a prompt stay apart.
"""

import hashlib

from ctxtap.context.build import block_hash
from ctxtap.context.model import MODEL_ROLES
from ctxtap.store.meta import BlockRow, Meta

_TURNS_BACK = 6
_DIALOGUE = ("history", "user", "tool_call", "tool_result")


def offers(meta: Meta) -> list[str]:
    blocks = _dialogue(meta)
    if not blocks:
        return []
    reply = meta.get("reply")
    said = [call["id"] for call in reply["tool_calls"] if call.get("id")][:1] if reply else []
    if reply and reply["text"]:
        said += [block_hash(role, reply["text"]) for role in MODEL_ROLES]
    own = [_key(reply["id"])] if reply and reply["id"] else []
    return [*own, *(_key(blocks[-1]["hash"], mark) for mark in said), _tail(blocks)]


def seeks(meta: Meta) -> list[str]:
    """The keys to look for, likeliest first."""
    blocks, keys, turns = _dialogue(meta), list[str](), 0
    if earlier := meta.get("continues"):
        return [_key(earlier)]
    for index in range(len(blocks) - 1, 0, -1):
        if blocks[index]["role"] in MODEL_ROLES and blocks[index - 1]["role"] not in MODEL_ROLES:
            said = [b["call_id"] or b["hash"] for b in blocks[index : index + 2] if b["role"] in MODEL_ROLES]
            keys += [*(_key(blocks[index - 1]["hash"], mark) for mark in said), _tail(blocks[:index])]
            if (turns := turns + 1) == _TURNS_BACK:
                break
    return keys


def _dialogue(meta: Meta) -> list[BlockRow]:
    return [block for block in meta["blocks"] if block["kind"] in _DIALOGUE]


def _tail(blocks: list[BlockRow]) -> str:
    return _key(*(block["hash"] for block in blocks[-2:]))


def _key(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
