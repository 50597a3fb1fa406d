"""The items of a Codex conversation: what each is, and how the log differs from the wire."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxtap.clients.logs import Reread, text_of
from ctxtap.wire.json_values import Json, as_count, as_list, as_objects, as_text, object_at

type ItemKind = Literal[
    "tools",
    "instructions",  # the base instructions, where they are a message
    "context",  # rules files, the environment and other notes
    "prompt",  # starts a turn of the user's
    "message",  # from another agent, or a summary
    "thought",  # the model's reasoning, or its text
    "call",
    "output",
    "unsent",
]

_BOOKKEEPING = "internal_chat_message_metadata_passthrough"
_CONTEXT_OPENINGS = (
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<environment_context>",
    "<skill>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<subagent_notification>",
)
# Codex takes a token for this many bytes, and allows a fifth more than a model's stated limit.
_TOKEN_BYTES = 4
_ALLOWANCE = 1.2


class OutputLimit(NamedTuple):
    """How much of a tool's output Codex sends. The log may have more."""

    amount: int
    in_tokens: bool

    @property
    def size(self) -> int:
        """The limit in bytes."""
        return self.amount * _TOKEN_BYTES if self.in_tokens else self.amount


@dataclass(eq=False, slots=True)
class Item:
    """An item of the conversation. Calling it reads it, and returns it as it was sent."""

    kind: ItemKind
    reread: Reread
    limit: OutputLimit | None = None

    def __call__(self) -> Json:
        item = {name: value for name, value in self.reread().items() if name != _BOOKKEEPING}
        if self.kind == "output" and "output" in item:
            item["output"] = _as_sent(item["output"], self.limit)
        return item


def kind_of(item: Json, instructions: str) -> ItemKind:
    """Return what an item is. `instructions` are the session's base instructions."""
    item_type = as_text(item.get("type")) or "message"
    if item_type == "additional_tools":
        return "tools"
    if item_type == "message":
        return _kind_of_message(item, instructions)
    if item_type == "reasoning":
        return "thought"
    if item_type.endswith("_call"):
        return "call"
    if item_type.endswith("_output"):
        return "output"
    if item_type in ("ghost_snapshot", "other"):
        return "unsent"
    return "message"


def user_message(text: str) -> Json:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def aborted_output(call: Json) -> Json:
    """Return what Codex sends for a call that never got a result."""
    is_custom = call.get("type") == "custom_tool_call"
    output_type = "custom_tool_call_output" if is_custom else "function_call_output"
    return {"type": output_type, "call_id": call.get("call_id"), "output": "aborted"}


def limit_of_turn(turn_context: Json) -> OutputLimit | None:
    policy = object_at(turn_context, "truncation_policy")
    amount = as_count(policy.get("limit"))
    if amount is None:
        return None
    return OutputLimit(math.ceil(amount * _ALLOWANCE), policy.get("mode") == "tokens")


def limit_of_item(metadata: Json) -> OutputLimit | None:
    tokens = as_count(metadata.get("fallback_token_limit_override"))
    return None if tokens is None else OutputLimit(tokens, in_tokens=True)


def _kind_of_message(message: Json, instructions: str) -> ItemKind:
    role = message.get("role")
    if role == "assistant":
        return "thought"
    text = text_of(message)
    sources = as_list(object_at(message, _BOOKKEEPING).get("content_item_kinds"))
    if "model.base_instructions" in sources or (instructions and text == instructions):
        return "instructions"
    if role != "user" or text.lstrip().startswith(_CONTEXT_OPENINGS):
        return "context"
    return "prompt"


def _as_sent(output: object, limit: OutputLimit | None) -> object:
    """Return a tool's output without its empty parts, and cut to the limit."""
    if isinstance(output, dict) and "content" in output:  # Some early versions logged it so.
        output = output["content"]
    if isinstance(output, str):
        return _cut(output, limit) if limit else output
    if not isinstance(output, list):
        return output

    parts = []
    omitted = 0
    for part in as_objects(output):
        text = part.get("text")
        if text == "":
            continue
        if not isinstance(text, str) or limit is None:
            parts.append(part)
        elif limit.amount:
            parts.append(part | {"text": _cut(text, limit)})
            limit = limit._replace(amount=max(limit.amount - _cost(text, limit), 0))
        else:
            omitted += 1
    if omitted:
        parts.append({"type": "input_text", "text": f"[omitted {omitted} text items ...]"})
    return parts or output


def _cost(text: str, limit: OutputLimit) -> int:
    size = len(text.encode(errors="replace"))
    return math.ceil(size / _TOKEN_BYTES) if limit.in_tokens else size


def _cut(text: str, limit: OutputLimit) -> str:
    """Return a text with its middle taken out as Codex does it, if it is over the limit."""
    data = text.encode(errors="replace")
    if len(data) <= limit.size:
        return text
    head_size = limit.size // 2
    head = data[:head_size].decode(errors="ignore")
    tail = data[len(data) - (limit.size - head_size) :].decode(errors="ignore")
    if limit.in_tokens:
        removed = f"{math.ceil((len(data) - limit.size) / _TOKEN_BYTES)} tokens"
    else:
        removed = f"{len(text) - len(head) - len(tail)} chars"
    return f"{head}…{removed} truncated…{tail}"
