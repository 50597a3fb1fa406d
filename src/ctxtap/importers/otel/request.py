"""Rebuilds the request of a span in the format of Chat Completions, and says what it lacks.

A part that a span does not show was either not sent or not recorded. It counts as not sent only
if the instrumentation is known to record that part, and no limit was reached.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.importers import chat_messages
from ctxtap.importers.chat_messages import converted, has_system, is_empty, is_system
from ctxtap.importers.json_text import is_cut
from ctxtap.importers.otel.attributes import (
    HIDDEN,
    count_in,
    events_in,
    is_damaged,
    json_in,
    length_limit,
    listed_in,
    model_of,
    text_in,
)
from ctxtap.importers.otel.spans import Span
from ctxtap.importers.recordings import in_order
from ctxtap.importers.request_settings import chat_settings, sent_fields
from ctxtap.wire.json_values import Json, as_list, as_object, as_objects, as_text, dumps, object_at

INPUT_TOKEN_KEYS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "llm.usage.prompt_tokens",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)

# What the app or its framework passed on, as one value.
_ARGUMENT_KEYS = ("gcp.vertex.agent.llm_request", "request_data", "gen_ai.prompt", "input.value")
_MESSAGE_KEYS = ("gen_ai.input.messages", "ai.prompt.messages", "gen_ai.request.messages")
_SYSTEM_KEYS = ("gen_ai.system_instructions", "gen_ai.system.instructions")
_TOOL_KEYS = ("gen_ai.tool.definitions", "ai.prompt.tools", "gen_ai.request.available_tools")
# Each marks an instrumentation that records the system prompt and the tools whenever there are any.
_THOROUGH_KEYS = (
    "llm.invocation_parameters",  # OpenInference
    "model_request_parameters",  # Pydantic AI
    "ai.operationId",  # the AI SDK
    "gcp.vertex.agent.llm_request",  # Google's ADK
)
# OpenLLMetry is such an instrumentation only for some providers. LiteLLM writes these too.
_OPENLLMETRY_KEYS = ("llm.is_streaming", "gen_ai.is_streaming")
_THOROUGH_WRITERS = re.compile(r"openai|anthropic|litellm", re.IGNORECASE)
_SERVER_HISTORY_KEYS = ("previous_response_id", "conversation", "cached_content")
# Text takes over two bytes a token, and a provider adds under this many tokens of its own.
_PROVIDER_TOKENS = 1000


@dataclass(frozen=True)
class Rebuilt:
    """A request as far as its span tells."""

    body: Json
    unrecorded: tuple[UnrecordedPart, ...]
    is_damaged: bool
    """A limit or a filter took a part of what the instrumentation had recorded."""


@dataclass(frozen=True)
class _Turns:
    """The chat messages that one kind of attribute gives."""

    messages: list[Json]
    lost: set[UnrecordedPart] = field(default_factory=set)


def rebuild(span: Span) -> Rebuilt | None:
    """Return the request of a span, or None if the span has none of its text."""
    sources = (_from_attribute, _from_list, _from_events, _from_arguments, _from_prompts)
    candidates = [turns for source in sources if _has_text(turns := source(span))]
    if not candidates:
        return None
    turns = _best(candidates)

    system, is_system_cut = json_in(span, *_SYSTEM_KEYS)
    if isinstance(system, dict) and "parts" not in system and "type" not in system:
        system = text_in(span, *_SYSTEM_KEYS)  # The prompt itself is JSON.
    messages = chat_messages.with_system(system, turns.messages)
    limit = length_limit(span)
    lost = turns.lost | _lost_text(messages, limit)
    if is_system_cut:
        lost.add("system")
    tools, are_tools_cut = _tools(span, limit)
    if are_tools_cut:
        lost.add("tools")
    messages = [message for message in messages if _is_worth_keeping(message)]

    options = _options(span)
    body: Json = {"model": as_text(options.get("model")) or model_of(span), "messages": messages}
    if tools:
        body["tools"] = tools
    body |= chat_settings(options)
    missing = lost | _never_recorded(span, body)
    return Rebuilt(body, in_order(missing), bool(lost))


def sent_body(span: Span, rebuilt: Rebuilt) -> Json | None:
    """Return the body itself, if the span has all the arguments of a provider's SDK."""
    arguments, was_cut = json_in(span, "input.value", "request_data")
    if was_cut or not as_text(as_object(arguments).get("model")) or "config" in arguments:
        return None
    body = sent_fields(arguments)
    messages = _messages_in_arguments(body)
    if not _has_text(_Turns(messages)) or HIDDEN in dumps(body):
        return None
    if not all("role" in message for message in as_objects(body.get("messages"))):
        return None
    # A framework's arguments may look like a body, and lack what the framework then adds.
    if "tools" in rebuilt.body and not (body.get("tools") or body.get("functions")):
        return None
    if has_system(rebuilt.body["messages"]) and not has_system(messages):
        return None
    return body


def _best(candidates: list[_Turns]) -> _Turns:
    """Return the first, unless it is damaged and another has more."""
    first = candidates[0]
    if not first.lost:
        return first
    if has_system(first.messages):
        candidates = [turns for turns in candidates if has_system(turns.messages)]
    return max(candidates, key=lambda turns: len(dumps(turns.messages)))


def _has_text(turns: _Turns) -> bool:
    """Return whether any message has content. Tool calls are recorded even when that is off."""
    return any(message["content"] not in (None, "", HIDDEN) for message in turns.messages)


def _is_worth_keeping(message: Json) -> bool:
    if message["content"] == HIDDEN:
        return False
    return message["role"] == "tool" or not is_empty(message)


def _from_attribute(span: Span) -> _Turns:
    logged, was_cut = json_in(span, *_MESSAGE_KEYS)
    if isinstance(logged, str):  # Only the question, from an instrumentation made by hand.
        return _Turns(converted([logged]), {"system", "history"})
    if isinstance(logged, dict):
        logged = logged.get("messages", [logged])
    return _with_cut_end(converted(as_list(logged)), was_cut)


def _from_arguments(span: Span) -> _Turns:
    arguments, was_cut = json_in(span, *_ARGUMENT_KEYS)
    if isinstance(arguments, str):
        return _Turns(converted([arguments]), {"system", "history"})
    if isinstance(arguments, list):
        arguments = {"messages": arguments}
    turns = _with_cut_end(_messages_in_arguments(as_object(arguments)), was_cut)
    # The system prompt may have stood after the cut, or a framework may add it to its arguments.
    if was_cut or not (has_system(turns.messages) or "model" in as_object(arguments)):
        return _Turns(turns.messages, turns.lost | {"system"})
    return turns


def _messages_in_arguments(arguments: Json) -> list[Json]:
    keys = ("messages", "input", "contents", "prompt")
    logged = next((arguments[key] for key in keys if arguments.get(key)), None)
    turns = as_list(logged) or [logged]
    if not logged or not all(map(_is_turn, turns)):
        return []
    system = arguments.get("system") or arguments.get("instructions")
    system = system or object_at(arguments, "config").get("system_instruction")
    return chat_messages.with_system(system, converted(turns))


def _is_turn(value: Any) -> bool:
    """Return whether a value is a message, and not a framework's object for one."""
    if not isinstance(value, dict):
        return isinstance(value, str)
    return not {"role", "parts", "content", "call_id", "summary"}.isdisjoint(value)


def _with_cut_end(messages: list[Json], was_cut: bool) -> _Turns:
    if not was_cut:
        return _Turns(messages)
    is_past_system = any(not is_system(message) and not is_empty(message) for message in messages)
    return _Turns(messages, {"history"} if is_past_system else {"system", "history"})


def _from_list(span: Span) -> _Turns:
    """Return the messages of OpenInference or OpenLLMetry, with an attribute for each field."""
    items, has_gaps = listed_in(span, "llm.input_messages")
    if not items:
        items, has_gaps = listed_in(span, "gen_ai.prompt")
    logged = [object_at(item, "message") or item for item in items]
    logged = [{"content": item["user"]} if item.keys() == {"user"} else item for item in logged]
    if not has_gaps and not span.dropped_attributes:
        return _Turns(converted(logged))
    # Half of a message may be gone, and with it the role that says whose text it is.
    messages = converted([item for item in logged if "role" in item])
    if has_system(messages) and not has_gaps:
        return _Turns(messages, {"history"})
    return _Turns(messages, {"system", "history"})


def _from_events(span: Span) -> _Turns:
    named, was_cut = events_in(span)
    logged = [
        {"role": name.split(".")[1]} | fields
        for name, fields in named
        if name.startswith("gen_ai.") and name.endswith(".message")
    ]
    if span.dropped_events or any(is_cut(message.get("content")) for message in logged):
        return _Turns(converted(logged), {"system", "history"})
    return _with_cut_end(converted(logged), was_cut)


def _from_prompts(span: Span) -> _Turns:
    items, has_gaps = listed_in(span, "llm.prompts")
    texts = [object_at(item, "prompt").get("text") for item in items]
    texts = texts or as_list(json_in(span, "llm.prompts")[0])
    return _Turns(converted([as_text(text) for text in texts]), {"history"} if has_gaps else set())


def _lost_text(messages: list[Json], limit: int | None) -> set[UnrecordedPart]:
    lost: set[UnrecordedPart] = set()
    for message in messages:
        # Only a tool or the model can have said nothing.
        is_blank = is_empty(message) and message["role"] not in ("tool", "assistant")
        if is_blank or is_damaged(message, limit):
            lost.add("system" if is_system(message) else "history")
    return lost


def _tools(span: Span, limit: int | None) -> tuple[list[Json], bool]:
    """Return the tools' definitions, and whether some of them were lost."""
    logged, was_cut = json_in(span, *_TOOL_KEYS)
    if not logged:
        items, has_gaps = listed_in(span, "llm.tools")
        if not items:
            items, has_gaps = listed_in(span, "llm.request.functions")
        logged = [object_at(item, "tool").get("json_schema", item) for item in items]
        was_cut = was_cut or has_gaps or span.dropped_attributes
    if not logged:
        options = _options(span)
        logged = options.get("tools") or options.get("functions")
        was_cut = was_cut or json_in(span, "llm.invocation_parameters")[1]
    if not logged:
        logged = as_object(json_in(span, "model_request_parameters")[0]).get("function_tools")
    for tool in as_list(logged):
        for text in map(as_text, (tool, *as_object(tool).values())):
            if is_cut(text) or text == HIDDEN or len(text) == limit:
                was_cut = True
    tools = chat_messages.tool_definitions(logged)
    return [tool for tool in tools if _is_named(tool)], was_cut


def _is_named(tool: Json) -> bool:
    return "function" not in tool or "name" in object_at(tool, "function")


def _options(span: Span) -> Json:
    """Return all that is recorded of what the model was called with, by its usual names."""
    arguments = as_object(json_in(span, *_ARGUMENT_KEYS)[0])
    options = object_at(arguments, "config") | arguments
    parameters, was_cut = json_in(span, "llm.invocation_parameters")
    if not was_cut:
        options |= as_object(parameters)
    for key, value in span.attributes.items():
        if key.startswith("gen_ai.request."):
            options[key.removeprefix("gen_ai.request.")] = value
    return options


def _never_recorded(span: Span, body: Json) -> set[UnrecordedPart]:
    """Return the parts that the instrumentation leaves out, or may."""
    parts: set[UnrecordedPart] = set()
    messages = body["messages"]
    is_thorough = _is_thorough(span)
    if not is_thorough and not has_system(messages):
        parts.add("system")
    if _lacks_tools(span, body, is_thorough):
        parts.add("tools")
    parameters, was_cut = json_in(span, "llm.invocation_parameters")
    if was_cut or not isinstance(parameters, dict):
        parts.add("settings")
    if _may_continue_on_server(span) or _has_result_without_call(messages):
        parts.add("history")
    if _is_far_too_short(span, body):
        parts |= {"system", "history"}
    return parts


def _is_thorough(span: Span) -> bool:
    """Return whether a span would show a system prompt and tools, had any been sent."""
    if span.dropped_attributes:
        return False
    if any(key in span.attributes for key in _THOROUGH_KEYS):
        return True
    writer = f"{span.scope} {text_in(span, 'gen_ai.provider.name', 'gen_ai.system')}"
    is_openllmetry = any(key in span.attributes for key in _OPENLLMETRY_KEYS)
    return is_openllmetry and bool(_THOROUGH_WRITERS.search(writer))


def _lacks_tools(span: Span, body: Json, is_thorough: bool) -> bool:
    if "tools" in body:
        functions = [tool["function"] for tool in body["tools"] if "function" in tool]
        return any(as_object(function).keys() == {"name"} for function in functions)
    finish = dumps([span.attributes.get("gen_ai.response.finish_reasons")])
    has_called = "tool" in finish or any("tool_calls" in message for message in body["messages"])
    has_called = has_called or any(".tool_calls." in key for key in span.attributes)
    return has_called or not is_thorough


def _may_continue_on_server(span: Span) -> bool:
    if any(map(_options(span).get, _SERVER_HISTORY_KEYS)):
        return True
    # The instrumentations of the Responses API do not record `previous_response_id`.
    api = text_in(span, "openai.api.type", "gen_ai.operation.name")
    reply_id = text_in(span, "gen_ai.response.id")
    return "responses" in api or span.name == "openai.response" or reply_id.startswith("resp_")


def _has_result_without_call(messages: list[Json]) -> bool:
    for message in messages:
        if "tool_calls" in message:
            return False
        if message["role"] == "tool":
            return True
    return False


def _is_far_too_short(span: Span, body: Json) -> bool:
    """Return whether the provider counted more tokens than the recorded text can have had."""
    for message in body["messages"]:
        if any(part.get("type") != "text" for part in as_objects(message["content"])):
            return False  # An attachment may take any number.
    most_tokens = len(dumps(body).encode()) / 2 + _PROVIDER_TOKENS
    return (count_in(span, *INPUT_TOKEN_KEYS) or 0) > most_tokens
