"""The text of a context and of a reply, in a form that grep can search."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctxtap.context.model import Block
from ctxtap.context.reply import Reply
from ctxtap.text import head, printable

# A JSON string, which may be cut short by the end of its line.
_STRING_LITERAL = re.compile(r'"(?:[^"\\\n]|\\.)*+(?:"|\\?$)', re.MULTILINE)
# A run of \u escapes is one match, so that the two halves of an emoji are decoded together.
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})++|\\["\\/nrt]')
# How many levels of JSON inside a JSON string are decoded. A judgement.
_MAX_NESTING = 3
# These two keep a block's header short.
_NAME_LENGTH = 80
_HASH_LENGTH = 12

HEADER_LINE = re.compile(r"^(?:===== b\d+ \w+ role=|----- b\d+ again, ).*", re.MULTILINE)
"""A line of `context.txt` that is ours, and no part of the request."""


def render_block(block: Block) -> str:
    """Return a header line and the block's text. `context.txt` is these, one after another."""
    lines = [_header(block), block.text]
    decoded = decoded_strings(block.text)
    if decoded:
        lines.append(f"----- {block.id} again, its JSON strings without their escapes")
        lines += decoded
    return printable("\n".join(lines) + "\n")


def _header(block: Block) -> str:
    name = f" name={head(block.name, _NAME_LENGTH)}" if block.name else ""
    header = (
        f"===== {block.id} {block.kind} role={head(block.role)}{name} tokens={block.tokens} "
        f"hash={block.hash[:_HASH_LENGTH]} prefix={block.prefix_hash[:_HASH_LENGTH]}"
    )
    if block.unseen:
        header += f" unseen={block.unseen}"
    if block.maybe_unseen:
        header += f" maybe_unseen={block.maybe_unseen}"
    return header


def decoded_strings(text: str, levels: int = _MAX_NESTING) -> list[str]:
    """Return the JSON strings in a text that have escapes, as a person would type them.

    A tool result is often JSON inside the request's JSON. It may be cut short, so the text need not
    be a valid document.
    """
    if "\\" not in text or not levels:
        return []
    found = []
    for literal in _STRING_LITERAL.findall(text):
        unescaped = unescape(literal)
        if unescaped != literal:
            content = unescaped[1:].removesuffix('"')
            found.append(content)
            found += decoded_strings(content, levels - 1)
    return found


def unescape(text: str) -> str:
    """Return the text with each JSON escape replaced by its character."""
    return _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), text)


def leaves(value: Any) -> Iterator[str]:
    """Yield every scalar in decoded JSON, as text."""
    if isinstance(value, dict):
        for item in value.values():
            yield from leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, str):
        yield value
    else:
        yield json.dumps(value)


def reply_text(reply: Reply) -> str:
    """Return the reply's text, then each tool call and any error under a header line."""
    lines = []
    if reply.text:
        lines.append(reply.text)
    for call in reply.tool_calls:
        arguments = call.arguments
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        lines += [f"===== tool_call {call.name}", arguments, *decoded_strings(arguments)]
    if reply.error:
        lines += ["===== error", reply.error]
    return "".join(f"{line}\n" for line in lines)
