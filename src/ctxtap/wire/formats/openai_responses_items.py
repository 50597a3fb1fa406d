"""The items of a Responses request's `input` as blocks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ctxtap.context.model import Block, JsonPath, Kind
from ctxtap.wire.formats import attachments, block_builder
from ctxtap.wire.formats.attachments import Attachment
from ctxtap.wire.formats.block_text import BlockText, is_description
from ctxtap.wire.json_values import Json, as_list, as_object, as_objects, as_text, first_text
from ctxtap.wire.replies.openai_responses import text_of

# The calls that name one of the client's own tools. Every other call is shown whole.
_NAMED_CALLS = ("function_call", "custom_tool_call")
# Whose side an item with no role is on, if it is no call or result. Any other is the user's.
_ROLES_OF_ITEMS = {
    "mcp_list_tools": "assistant",
    "compaction": "system",
    "configuration_update": "developer",
}
# The keys under which a tool's output has text that may be edited.
_OUTPUT_TEXT_KEYS = ("output", "text", "stdout", "stderr")
_SOUND_AND_VIDEO = ("input_audio", "input_video_reference")
# The lists in which a `configuration_update` defines tools.
_TOOL_UPDATES = ("add", "replace")


def blocks_of_items(items: list[Any], model: str) -> Iterator[Block]:
    """Yield the drafts for a request's items."""
    # A search for tools that the server ran has no call id. Its output follows it.
    searches: list[str] = []
    for index, item in enumerate(items):
        item_type = as_object(item).get("type")
        for draft in block_builder.remembered(_item_blocks, item, index, model):
            if item_type == "tool_search_call" and not draft.call_id:
                searches.append(block_builder.made_up_call_id(("input", index)))
                yield replace(draft, call_id=searches[-1])
            elif item_type == "tool_search_output" and not draft.call_id and searches:
                yield replace(draft, call_id=searches.pop(0))
            else:
                yield draft


def defined_tools(item: Json) -> list[Json]:
    """Return the tools that an item gives the model from there on."""
    if item.get("type") in ("additional_tools", "tool_search_output"):
        return as_objects(item.get("tools"))
    update = as_object(item.get("tools"))
    entries = [entry for key in _TOOL_UPDATES for entry in as_objects(update.get(key))]
    return [entry["definition"] for entry in entries if as_object(entry.get("definition"))]


def _item_blocks(raw: Any, index: int, model: str) -> Iterator[Block]:
    item = as_object(raw)
    node = ("input", index)
    role = as_text(item.get("role"))
    content = item.get("content")
    path = (*node, "content")
    if role and isinstance(content, str):
        yield block_builder.plain(role, content, path, path, index)
    elif role and isinstance(content, list):
        for number, part in enumerate(content):
            yield part_block(part, role, (*path, number), index, model)
    elif item.get("type") == "additional_tools" and defined_tools(item):
        for number, entry in enumerate(item["tools"]):
            yield block_builder.tool_in_turn(entry, (*node, "tools", number), "developer", index)
    elif item.get("type") == "configuration_update" and defined_tools(item):
        yield from _update_blocks(item, node, index)
    else:
        yield _other_item_block(raw, node, index, model)


def _update_blocks(item: Json, node: JsonPath, index: int) -> Iterator[Block]:
    """Yield a draft for each tool that a `configuration_update` defines, and each other change."""
    others: list[tuple[JsonPath, Any]] = []
    for key, entries in as_object(item["tools"]).items():
        for number, entry in enumerate(as_list(entries)):
            path = (*node, "tools", key, number)
            if as_object(as_object(entry).get("definition")):
                yield block_builder.tool_in_turn(entry, path, "developer", index, "definition")
            else:
                others.append((path, {key: entry}))
    for key, value in item.items():
        if key not in ("type", "id", "tools") and value is not None:
            others.append(((*node, key), {key: value}))
    for path, change in others:
        yield block_builder.opaque(
            "developer", "other", change, path, name=item["type"], message=index
        )


def _other_item_block(raw: Any, node: JsonPath, index: int, model: str) -> Block:
    """Return the draft for an item that is neither a message nor a list of tools."""
    item = as_object(raw)
    item_type = as_text(item.get("type"))
    call_id = as_text(item.get("call_id")) or None
    if item_type == "reasoning":
        shown = [text_of(item.get("summary")), text_of(item.get("content"))]
        thought = "\n".join(dict.fromkeys(filter(None, shown))) or "[encrypted]"
        return block_builder.thinking("assistant", thought, item, node, index)
    if item_type in _NAMED_CALLS:
        return _call_block(item, node, index, call_id)
    if item_type == "local_shell_call_output":  # which names its call by `id`
        return _result_block(item, node, index, call_id or as_text(item.get("id")), model)
    if item_type.endswith("_call_output"):
        return _result_block(item, node, index, call_id, model)
    if item_type == "agent_message" and as_objects(item.get("content")):
        return _agent_message_block(item, node, index)
    if item_type == "tool_search_output":
        return _found_tools_block(item, node, index, call_id)
    role, kind, call_id = _part_in_a_call(item, item_type, call_id)
    name = item_type or None
    if kind == "tool_call":
        name = as_text(item.get("name")) or item_type.removesuffix("_call")
    elif kind == "tool_result":
        name = as_text(item.get("name")) or None  # With none, it takes its call's.
    return block_builder.opaque(
        role,
        kind,
        raw,
        node,
        name=name,
        message=index,
        call_id=call_id,
        read_attachment=partial(_attachment, model),
    )


def _part_in_a_call(
    item: Json, item_type: str, call_id: str | None
) -> tuple[str, Kind, str | None]:
    """Return the role, the kind and the call id of an item that is shown whole."""
    # An approval is asked for, given and then acted on. The three stand or fall together.
    approval_id = as_text(item.get("approval_request_id")) or None
    if item_type == "mcp_approval_request":
        return "assistant", "tool_call", as_text(item.get("id")) or None
    if item_type == "mcp_approval_response":
        return "user", "tool_result", approval_id
    if item_type == "mcp_call" and approval_id:
        return "assistant", "tool_result", approval_id
    if item_type == "program_output":
        return "tool", "tool_result", call_id
    if item_type == "program" or item_type.endswith("_call"):
        return "assistant", "tool_call", call_id
    return _ROLES_OF_ITEMS.get(item_type, "user"), "other", None


def _call_block(item: Json, node: JsonPath, index: int, call_id: str | None) -> Block:
    name = as_text(item.get("name"))
    arguments = as_text(item.get("arguments"))  # a function's JSON
    free_text = as_text(item.get("input"))  # a custom tool's input
    text = BlockText()
    text.add_line(name)
    if free_text:
        text.add_editable(free_text, (*node, "input"), label=arguments)
    else:
        text.add_line(arguments)
    text.anchor_arguments(arguments, (*node, "arguments"), start=len(name) + 1)
    hashed = [call_id, str(text)]
    return text.draft(
        "assistant", "tool_call", node, hashed=hashed, name=name, message=index, call_id=call_id
    )


def _result_block(item: Json, node: JsonPath, index: int, call_id: str | None, model: str) -> Block:
    output = item.get("output")
    text = BlockText(partial(_attachment, model))
    if output is None and item.get("status"):  # A patch's result may say only that it applied.
        text.add_line(f"status: {item['status']}")
    else:
        text.add_outline(output, (*node, "output"), lambda path: path[-1] in _OUTPUT_TEXT_KEYS)
    hashed = [call_id, item.get("status") if output is None else output]
    return text.draft("tool", "tool_result", node, hashed=hashed, message=index, call_id=call_id)


def _agent_message_block(item: Json, node: JsonPath, index: int) -> Block:
    """Return the draft for a message from another agent, such as a sub-agent's task."""
    text = BlockText()
    for number, part in enumerate(item["content"]):
        key = "text" if "text" in as_object(part) else "encrypted_content"
        value = as_object(part).get(key, part)
        text.add_outline(value, (*node, "content", number, key), lambda path: path[-1] == "text")
    name = item["type"]
    return text.draft("user", "history", node, hashed=item["content"], name=name, message=index)


def _found_tools_block(item: Json, node: JsonPath, index: int, call_id: str | None) -> Block:
    """Return the draft for the result of a search for tools."""
    role = "tool" if item.get("execution") == "client" else "assistant"
    text = BlockText()
    text.add_outline(item, node, is_description)
    return text.draft(role, "tool_result", node, hashed=item, message=index, call_id=call_id)


def part_block(raw: Any, role: str, node: JsonPath, index: int | None, model: str) -> Block:
    """Return the draft for one part of a message's content."""
    part = as_object(raw)
    if isinstance(part.get("text"), str):
        return block_builder.plain(role, part["text"], (*node, "text"), node, index)
    if attachment := _attachment(model, part):
        return block_builder.attached(role, part, node, index, attachment)
    return block_builder.opaque(role, "other", raw, node, message=index)


def _attachment(model: str, part: Json) -> Attachment | None:
    """Return the image or file that an object stands for, if it does."""
    part_type = part.get("type")
    name = as_text(part.get("filename"))
    detail = as_text(part.get("detail"))
    is_video_frame = "timestamp_seconds" in part and "image_url" in part
    if part_type in ("input_image", "computer_screenshot") or is_video_frame:
        url = first_text(part.get("image_url"), part.get("file_id"))
        return attachments.image_at(model, name, url, detail)
    if part_type != "input_file" and part_type not in _SOUND_AND_VIDEO:
        return None
    if file_data := as_text(part.get("file_data")):
        return attachments.file_in(model, name, file_data, detail)
    url = first_text(*map(part.get, ("file_url", "audio_url", "file_id", "video_id")))
    return attachments.file_at(model, name, url, detail)
