"""What a span's attributes say of it, and how to read those that limits may have damaged."""

import re
from collections import Counter
from typing import Any

from ctxtap.importers.json_text import decoded, is_cut, salvaged
from ctxtap.importers.otel.spans import Span
from ctxtap.wire.json_values import (
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    first_text,
)

HIDDEN = "__REDACTED__"
"""What OpenInference writes in place of a value that it was told to hide."""

_CHAT_OPERATION = re.compile(r"chat|completion|generate_content|responses|messages")
_OTHER_OPERATION = re.compile(
    r"embed|agent|tool|retriev|rerank|workflow|chain|task|loop|image|speech|audio|moderat|memory"
)
_MODEL_KEYS = (
    "gen_ai.request.model",
    "llm.request.model",
    "llm.request.model_name",
    "ai.model.id",
    "llm.model_name",
    "gen_ai.response.model",
)
_SESSION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "gen_ai.session.id",
    "langfuse.session.id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
    "gcp.vertex.agent.session_id",
)
_JSON_KEY = re.compile(r"(?:\.value|\.messages|json_schema|parameters|definitions)$")
# Shorter texts are often equally long by chance.
_SHORTEST_LIMIT = 50
_CUT_MARK = re.compile(r"(?:\.\.\.|…)\s?[\[(<]?truncated[^\n]{0,60}\Z", re.IGNORECASE)


def is_model_call(span: Span) -> bool:
    """Return whether a span stands for a call that asks a model for a reply."""
    attributes = span.attributes
    if step := as_text(attributes.get("ai.operationId")):  # The AI SDK
        return step.endswith((".doGenerate", ".doStream"))
    if kind := _openinference_kind(span):
        return kind == "LLM"
    operation = _operation(span)
    if _OTHER_OPERATION.search(operation):
        return False
    if _CHAT_OPERATION.search(operation):
        return True
    if "llm.input_messages.0.message.role" in attributes:
        return True
    if _OTHER_OPERATION.search(span.name.lower().partition(" ")[0]):
        return False
    return bool(model_of(span))


def is_tool_call(span: Span) -> bool:
    """Return whether a span stands for running a tool."""
    is_ai_sdk_tool = span.attributes.get("ai.operationId") == "ai.toolCall"
    return is_ai_sdk_tool or _openinference_kind(span) == "TOOL" or "tool" in _operation(span)


def model_of(span: Span) -> str:
    return text_in(span, *_MODEL_KEYS)


def session_of(span: Span) -> str:
    """Return the id of the conversation that a span names, or ""."""
    values = (span.attributes.get(key) for key in _SESSION_KEYS)
    return first_text(*(str(value) if type(value) is int else value for value in values))


def text_in(span: Span, *keys: str) -> str:
    """Return the first of these attributes that is a text, or ""."""
    return first_text(*map(span.attributes.get, keys))


def count_in(span: Span, *keys: str) -> int | None:
    """Return the first of these attributes that is a count."""
    for key in keys:
        value = span.attributes.get(key)
        if isinstance(value, str | float) and re.fullmatch(r"\d{1,15}(?:\.0)?", str(value)):
            value = int(float(value))
        if as_count(value) is not None:
            return as_count(value)
    return None


def json_in(span: Span, *keys: str) -> tuple[Any, bool]:
    """Return the first of these attributes that is set, decoded, and whether it was cut short."""
    for key in keys:
        value = span.attributes.get(key)
        if is_cut(value):
            return salvaged(as_text(value)), True
        if value and value != HIDDEN:
            return decoded(value), False
    return None, False


def listed_in(span: Span, prefix: str) -> tuple[list[Json], bool]:
    """Return the list that attributes such as `PREFIX.0.role` make, and whether it has gaps."""
    tree: Json = {}
    for key, value in span.attributes.items():
        if not key.startswith(f"{prefix}."):
            continue
        *parents, last = key.removeprefix(f"{prefix}.").split(".")
        node = tree
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node.setdefault(last, value)
    numbers = sorted((name for name in tree if name.isdecimal()), key=int)
    has_gaps = bool(numbers) and int(numbers[-1]) != len(numbers) - 1
    return [as_object(_with_lists(tree[number])) for number in numbers], has_gaps


def events_in(span: Span) -> tuple[list[tuple[str, Json]], bool]:
    """Return the name and the fields of each event, and whether their list was cut short."""
    events = [
        (event.name, event.fields | as_object(decoded(event.fields.get("gen_ai.event.content"))))
        for event in span.events
    ]
    listed, was_cut = json_in(span, "events")  # Pydantic AI keeps them in an attribute.
    events += [(as_text(event.get("event.name")), event) for event in as_objects(listed)]
    return events, was_cut


def length_limit(span: Span) -> int | None:
    """Return the length at which a span's texts seem to have been cut, if they do.

    An SDK cuts a long value and leaves no mark. But then no value is longer, and the limit shows:
    in JSON that breaks off, in different texts of just that length, or by being a round number.
    """
    holders = [span.attributes, *(event.fields for event in span.events)]
    texts = {
        (key, value) for fields in holders for key, value in fields.items() if type(value) is str
    }
    lengths = Counter(map(len, {value for _key, value in texts}))
    longest = max(lengths, default=0)
    if any(
        len(value) == longest and _JSON_KEY.search(key) and is_cut(value) for key, value in texts
    ):
        return longest
    is_round = longest % 100 == 0 or longest % 128 == 0 or longest in (250, 255, 4095)
    if longest >= _SHORTEST_LIMIT and (is_round or lengths[longest] > 1):
        return longest
    return None


def is_damaged(message: Json, limit: int | None) -> bool:
    """Return whether some text of a chat message was hidden or cut by whatever logged it."""
    texts = [message.get("content")]
    texts += [as_object(part).get("text") for part in as_list(message.get("content"))]
    texts += [call["function"]["arguments"] for call in message.get("tool_calls", ())]
    for text in map(as_text, texts):
        # Tools cut their own output, and then the model saw the mark too.
        has_mark = message["role"] != "tool" and _CUT_MARK.search(text[-100:])
        if text == HIDDEN or len(text) == limit or has_mark:
            return True
    return False


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(name.isdecimal() for name in node):
        return [_with_lists(node[name]) for name in sorted(node, key=int)]
    return {name: _with_lists(child) for name, child in node.items()}


def _openinference_kind(span: Span) -> str:
    return text_in(span, "openinference.span.kind").upper()


def _operation(span: Span) -> str:
    keys = ("gen_ai.operation.name", "llm.request.type", "traceloop.span.kind", "gen_ai.span.kind")
    return text_in(span, *keys).lower()
