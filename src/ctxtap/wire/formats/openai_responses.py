"""OpenAI Responses. Each item of `input` counts as a message."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ctxtap.context.model import Block
from ctxtap.context.reply import Reply
from ctxtap.wire.formats import block_builder, server_held
from ctxtap.wire.formats import openai_responses_items as items
from ctxtap.wire.formats.base import (
    CANNOT_BE,
    USUALLY_IS,
    Format,
    first_set,
    server_tool,
)
from ctxtap.wire.json_patch import JsonDocument, Patch, Put, Remove
from ctxtap.wire.json_values import (
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    object_at,
)
from ctxtap.wire.replies import openai_responses as replies
from ctxtap.wire.replies.chunks import Chunk

# The starts of the types of tool that are safe to offer in a replay.
_CLIENT_TOOLS = (
    "function",
    "custom",
    "namespace",
    "tool_search",
    "computer",
    "local_shell",
    "apply_patch",
    "clock",
)
# These name an agent of Azure Foundry, which has its own prompt and tools. The second is older.
_AGENT_FIELDS = ("agent_reference", "agent")
# Fields and types of item that stand for text which the request does not show.
_HIDING_FIELDS = ("previous_response_id", "conversation", "prompt", *_AGENT_FIELDS)
_HIDING_ITEMS = ("item_reference", "compaction")
_SIDE_EFFECT_FIELDS = ("background", "conversation", *_AGENT_FIELDS)
# Estimates of what the provider adds, taken to be as in Chat Completions.
_TOKENS_PER_REQUEST = 3
_TOKENS_PER_MESSAGE = 4


class OpenAIResponses(Format):
    name = "openai-responses"
    paths = re.compile(r"/responses/?$")
    usual_path = "/v1/responses"
    usual_origin = "https://api.openai.com"
    key_header = "authorization"
    messages = ("input",)

    def affinity(self, body: Json) -> int:
        has_input = isinstance(body.get("input"), str | list)
        has_stored_input = isinstance(body.get("prompt"), dict) or not {
            "previous_response_id",
            "conversation",
        }.isdisjoint(body)
        return USUALLY_IS if has_input or has_stored_input else CANNOT_BE

    def answers(self, document: Json) -> bool:
        is_event = as_text(document.get("type")).startswith("response.")
        return is_event or document.get("object") == "response"

    def blocks(self, body: Json, model: str) -> Iterator[Block]:
        tools = as_list(body.get("tools"))
        yield from block_builder.remembered(block_builder.tools, tools, "tools")
        text_format = object_at(body, "text", "format")
        if "schema" in text_format:
            yield block_builder.response_format(text_format, ("text", "format"))
        if instructions := as_text(body.get("instructions")):
            path = ("instructions",)
            yield block_builder.plain("system", instructions, path, path, None)
        yield from _variable_blocks(body, model)
        if isinstance(body.get("input"), str):
            yield block_builder.plain("user", body["input"], ("input",), ("input",), 0)
        yield from items.blocks_of_items(as_list(body.get("input")), model)

    def framing(self, body: Json) -> int:
        messages = max(len(as_list(body.get("input"))), 1)
        if body.get("instructions"):
            messages += 1
        return _TOKENS_PER_REQUEST + _TOKENS_PER_MESSAGE * messages

    def reserved(self, body: Json) -> int | None:
        return as_count(body.get("max_output_tokens"))

    def hidden(self, body: Json, model: str) -> str | None:
        if field := first_set(body, _HIDING_FIELDS):
            return field
        for item in as_objects(body.get("input")):
            if item.get("type") in _HIDING_ITEMS:
                return as_text(item["type"])
            if item.get("id") and not item.get("type") and not item.get("role"):
                return "item_reference"  # whose type is optional
        return server_held.preset(body, model)

    def server_text(self, body: Json) -> str | None:
        for tool in _all_tools(body):
            if _has_stored_files(tool):
                return f"the files of the tool {tool['type']}"
        if _reuses_container(body):
            return "the container of an earlier code_interpreter_call"
        return server_held.tool_with_stored_text(_server_tools(body))

    def side_effects(self, body: Json) -> list[str]:
        found = [server_tool(tool_type) for tool_type in _server_tools(body)]
        return found + [key for key in _SIDE_EFFECT_FIELDS if body.get(key)]

    def add_system(self, text: str) -> Patch:
        return Put(("instructions",), text)

    def prompt(self, model: str | None, text: str, max_tokens: int) -> Json:
        return {"model": model, "input": text}

    def reply(self, document: Json) -> Reply:
        return replies.from_document(document)

    def assemble(self, chunks: Iterable[Chunk]) -> Reply:
        return replies.from_stream(chunks)


def output_items(chunks: Iterable[Chunk]) -> list[Any]:
    """Return the items that a response added to the history that the server holds."""
    events = [chunk.data for chunk in chunks if chunk.data]
    if not events:
        return []
    # The final event holds the response. If it was not streamed, the only "event" is the response.
    response = as_object(events[-1].get("response")) or events[-1]
    if output := as_list(response.get("output")):
        return output
    finished = [event for event in events if event.get("type") == "response.output_item.done"]
    return [event.get("item") for event in finished]


def with_history(
    document: JsonDocument, body: Json, history: list[Any], continues: str | None
) -> bytes:
    """Return the request with its history written out in place of `previous_response_id`.

    `continues` is the response that this history follows in its turn, if it follows one.
    """
    new_input = body.get("input")
    if isinstance(new_input, str):
        new_input = [{"role": "user", "content": new_input}]
    whole_input = [*history, *as_list(new_input)]
    link: Patch = Remove(("previous_response_id",))
    if continues:
        link = Put(("previous_response_id",), continues)
    return document.patched([Put(("input",), whole_input), link])


def _server_tools(body: Json) -> list[str]:
    """Return the type of each tool that the provider runs."""
    return [as_text(tool.get("type")) for tool in _all_tools(body) if not _runs_on_client(tool)]


def _all_tools(body: Json) -> list[Json]:
    """Return the request's tools, and those that its items define."""
    tools = as_objects(body.get("tools"))
    for item in as_objects(body.get("input")):
        if "tools" in item:
            tools += items.defined_tools(item)
    return tools


def _runs_on_client(tool: Json) -> bool:
    tool_type = as_text(tool.get("type"))
    if tool_type == "shell":
        return object_at(tool, "environment").get("type") in (None, "local")
    return tool_type.startswith(_CLIENT_TOOLS) or tool.get("execution") == "client"


def _has_stored_files(tool: Json) -> bool:
    """Return whether a tool runs in a container that the user has put files or skills into."""
    container = tool.get("container") or tool.get("environment")
    if tool.get("type") not in ("code_interpreter", "shell") or _runs_on_client(tool):
        return False
    if isinstance(container, str):  # its id
        return True
    return first_set(as_object(container), ("container_id", "file_ids", "skills")) is not None


def _reuses_container(body: Json) -> bool:
    """Return whether the code interpreter may get an earlier call's container, with its files."""
    calls = [item for item in as_objects(body.get("input")) if item.get("container_id")]
    return bool(calls) and "code_interpreter" in _server_tools(body)


def _variable_blocks(body: Json, model: str) -> Iterator[Block]:
    """Yield the drafts for the values that go into a stored prompt."""
    for name, value in object_at(body, "prompt", "variables").items():
        path = ("prompt", "variables", name)
        if isinstance(value, str):
            yield block_builder.variable(name, value, path)
        elif isinstance(as_object(value).get("text"), str):
            yield block_builder.variable(name, value["text"], (*path, "text"))
        else:
            yield items.part_block(value, "system", path, None, model)
