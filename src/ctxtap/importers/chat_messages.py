"""Writes logged messages and tools in the format of Chat Completions.

A log has them in OpenTelemetry's shape, a provider's or a framework's, and often says nothing of
which. They differ mostly in their names for things, so each thing is looked for under all its
names. A part of an unknown kind is kept as it is, so that no text is lost.
"""

from typing import Any

from ctxtap.clients.logs import text_of
from ctxtap.importers.json_text import decoded
from ctxtap.wire.json_values import (
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    dumps,
    first_text,
    object_at,
)

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULT_TYPES = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_THINKING_TYPES = ("reasoning", "thinking")
_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = ("image", "image_url", "input_image", "uri", "blob", "file", "document")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
# Bedrock and Gemini give a part no type, and put its fields under one of these.
_WRAPPED_TYPES = {
    **dict.fromkeys(("toolUse", "function_call", "functionCall", "tool_call"), "tool_call"),
    **dict.fromkeys(_RESULT_KEYS, "tool_result"),
}
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def converted(messages: list[Any], usual_role: str = "user") -> list[Json]:
    """Return messages in any shape as chat messages. One with no role gets `usual_role`."""
    return [chat for message in messages for chat in _converted(message, usual_role)]


def with_system(system: Any, messages: list[Json]) -> list[Json]:
    """Return chat messages led by a system prompt that was logged apart, unless they have it."""
    if not system:
        return messages
    if any("role" in item for item in as_objects(system)):
        logged = [item | {"role": "system"} for item in as_objects(system)]
    elif "parts" in as_object(system):
        logged = [system | {"role": "system"}]
    else:
        logged = [{"role": "system", "content": system}]
    known = {text_of(message) for message in messages if is_system(message)}
    return [chat for chat in converted(logged) if text_of(chat) not in known] + messages


def of_response(response: Json) -> list[Json]:
    """Return the reply in any provider's response as chat messages, or none if it has no reply."""
    for choice in as_objects(response.get("choices"))[:1]:
        return converted([choice.get("message") or choice.get("text", "")], "assistant")
    for candidate in as_objects(response.get("candidates"))[:1]:
        return converted([as_object(candidate.get("content"))], "assistant")
    for holder in (response, object_at(response, "output")):
        if "message" in holder:
            return converted([holder["message"]], "assistant")
    if isinstance(response.get("output"), list):
        return converted(response["output"], "assistant")
    if isinstance(response.get("content"), dict):
        return converted([response["content"]], "assistant")
    if not {"content", "parts", "tool_calls"}.isdisjoint(response):
        return converted([response], "assistant")
    return []


def one_reply(messages: list[Json]) -> Json:
    """Return chat messages that are the pieces of one reply as one message."""
    own = [message for message in messages if message["role"] != "tool"]
    reply: Json = {"role": "assistant", "content": "\n\n".join(filter(None, map(text_of, own)))}
    if thinking := "".join(message.get("reasoning_content", "") for message in own):
        reply["reasoning_content"] = thinking
    if calls := [call for message in own for call in message.get("tool_calls", ())]:
        reply["tool_calls"] = calls
    return reply


def tool_definitions(logged: Any) -> list[Json]:
    """Return the definitions of tools, each of which may be JSON text, as chat tools."""
    tools: list[Json] = []
    for item in as_list(logged):
        tool = as_object(decoded(item))
        declared = tool.get("function_declarations") or tool.get("functionDeclarations")
        if declared:
            tools += tool_definitions(declared)
        elif tool:
            tools.append(_tool_definition(tool))
    return tools


def is_system(message: Json) -> bool:
    return message.get("role") in ("system", "developer")


def has_system(messages: Any) -> bool:
    return any(map(is_system, as_objects(messages)))


def is_empty(message: Json) -> bool:
    return not any(message.get(key) for key in ("content", "tool_calls", "reasoning_content"))


def _converted(logged: Any, usual_role: str) -> list[Json]:
    """Return one logged message as chat messages: each tool's result is a message of its own."""
    message = logged if isinstance(logged, dict) else {"content": logged}
    role = as_text(message.get("role")).lower().rpartition(".")[2] or usual_role
    role = _ROLES.get(role, role)
    results: list[Json] = []
    calls: list[Json] = []
    content: list[Json] = []
    thinking = as_text(message.get("reasoning_content"))
    for part in _parts(message, role):
        part_type = part.get("type")
        if part_type in _RESULT_TYPES:
            results.append(_result(part))
        elif part_type in _CALL_TYPES:
            calls.append(_call(part))
        elif part_type in _THINKING_TYPES or part.get("thought") is True:
            summary = text_of({"content": part.get("summary") or part.get("content")})
            thinking += first_text(part.get("text"), part.get("thinking"), summary)
        else:
            content.append(_content_part(part))
    # Some logs list the calls both among the parts and beside them.
    calls = calls or _calls_beside(message)

    chat: Json = {"role": role, "content": _simplest(content)}
    name = as_text(message.get("name"))
    if role == "tool":
        chat["tool_call_id"] = first_text(*map(message.get, _ID_KEYS))
    elif name and "role" in message:  # An item with no role may have the name of its tool.
        chat["name"] = name
    if thinking:
        chat["reasoning_content"] = thinking
    if calls:
        chat |= {"role": "assistant", "content": chat["content"] or None, "tool_calls": calls}
    if results and is_empty(chat):
        return results
    # A result follows its call, and comes before anything that the user adds.
    return [chat, *results] if calls else [*results, chat]


def _parts(message: Json, role: str) -> list[Json]:
    if "role" not in message and message.get("type") not in (None, "message"):
        return [message]  # An item of the Responses API.
    parts: list[Any] = []
    for key in ("parts", "content", "contents"):
        value = message.get(key)
        if isinstance(value, str):
            parts += _parts_in_text(value, role)
        elif isinstance(value, list):
            parts += value
        elif value is not None:
            parts.append(value if role != "tool" and isinstance(value, dict) else dumps(value))
        if parts:
            break
    return [_unwrapped(part) for part in parts]


def _parts_in_text(text: str, role: str) -> list[Any]:
    """Return the parts that a text is the JSON of, or else the text as the only one."""
    parts = [_unwrapped(as_object(part)) for part in as_list(decoded(text))]
    if role == "tool":  # A tool's own output may look like parts.
        known: tuple[str, ...] = _RESULT_TYPES
    else:
        known = _CALL_TYPES + _RESULT_TYPES + _THINKING_TYPES + _TEXT_TYPES + _MEDIA_TYPES
    if any(part.get("type") in known for part in parts):
        return as_list(decoded(text))
    return [text] if text else []


def _unwrapped(logged: Any) -> Json:
    """Return a part as an object that has its own fields and its type."""
    if not isinstance(logged, dict):
        return {"type": "text", "text": as_text(logged) or dumps(logged)}
    for key, part_type in _WRAPPED_TYPES.items():
        if fields := object_at(logged, key):
            return fields | {"type": part_type}
    part = object_at(logged, "message_content") or logged
    return {"type": "text"} | part if part.keys() == {"text"} else part


def _content_part(part: Json) -> Json:
    if part.get("type") in _MEDIA_TYPES:
        return _media_part(part)
    for key in ("text", "content"):
        if isinstance(part.get(key), str):
            return {"type": "text", "text": part[key]}
    return part


def _media_part(part: Json) -> Json:
    source = object_at(part, "source")
    media_type = first_text(part.get("mime_type"), part.get("mediaType"), source.get("media_type"))
    url = first_text(
        part.get("uri"),
        part.get("image_url"),
        source.get("url"),
        object_at(part, "image", "image").get("url"),
    )
    data = first_text(part.get("content"), part.get("data"), source.get("data"))
    if data and source.get("type") != "text":
        url = data if data.startswith(("data:", "http")) else f"data:{media_type};base64,{data}"
    if not url:
        return part
    if "image" in f"{part['type']} {part.get('modality')} {media_type}":
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data" if url.startswith("data:") else "url": url}}


def _simplest(parts: list[Json]) -> str | list[Json]:
    if not parts:
        return ""
    if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
        return as_text(parts[0]["text"])
    return parts


def _calls_beside(message: Json) -> list[Json]:
    calls = as_objects(decoded(message.get("tool_calls")))
    if not calls and object_at(message, "function_call"):
        calls = [message["function_call"]]
    if not calls and "function_call_name" in message:
        arguments = message.get("function_call_arguments_json")
        calls = [{"name": message["function_call_name"], "arguments": arguments}]
    return [_call(object_at(call, "tool_call") or call) for call in calls]


def _call(call: Json) -> Json:
    function = object_at(call, "function") or call
    arguments = _first_value(function, ("arguments", "input", "args"))
    return {
        "id": first_text(*map(call.get, _ID_KEYS)),
        "type": "function",
        "function": {
            "name": first_text(function.get("name"), function.get("toolName")),
            "arguments": arguments if isinstance(arguments, str) else dumps(arguments or {}),
        },
    }


def _result(part: Json) -> Json:
    value = _first_value(part, ("response", "result", "output", "content"))
    if as_object(value).keys() == {"type", "value"}:  # The AI SDK's wrapper.
        value = value["value"]
    pieces = [_unwrapped(piece) for piece in as_objects(value)]
    if pieces and all(piece.get("type") in _TEXT_TYPES + _MEDIA_TYPES for piece in pieces):
        value = _simplest([_content_part(piece) for piece in pieces])
    elif not isinstance(value, str):
        value = "" if value is None else dumps(value)
    return {"role": "tool", "content": value, "tool_call_id": first_text(*map(part.get, _ID_KEYS))}


def _tool_definition(tool: Json) -> Json:
    if "function" in tool:
        return tool
    fields = object_at(tool, "toolSpec") or tool
    schema = decoded(_first_value(fields, _SCHEMA_KEYS))
    if schema is None and tool.get("type") not in (None, "function"):
        return tool  # One that the provider runs.
    function = {
        "name": fields.get("name"),
        "description": fields.get("description"),
        "parameters": as_object(schema).get("json", schema),
    }
    known = {key: value for key, value in function.items() if value is not None}
    return {"type": "function", "function": known}


def _first_value(fields: Json, keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
