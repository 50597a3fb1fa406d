"""Reading a prompt file: YAML or JSON with named blocks. A mistake is reported with its line."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctxtap.context.ownership import Origin
from ctxtap.errors import InputError
from ctxtap.userfiles import read_text, yaml_nodes

type _Node = Any
"""A YAML node. Its `id` is `scalar`, `sequence` or `mapping`, and its `value` goes with that."""

# A key `blocks` that starts a line, or that comes early in JSON on one line. It must come before
# any list there, since a request body may have such a key deep in its messages.
_BLOCKS_KEY = re.compile(r'^(?:\{[^\[]{0,200}"|\s*"?)blocks"?\s*:', re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    """One version of a system prompt."""

    blocks: dict[str, str]
    """The text of each block by its name, in order."""
    ignored: frozenset[str] = frozenset()
    """The file's keys that mean nothing to us."""
    origins: dict[str, Origin] = field(default_factory=dict)
    """Where each block is named."""


def joined_prompt(blocks: Mapping[str, str]) -> str:
    """Return the system text that is sent for some blocks."""
    return "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in blocks.items())


def is_prompt_file(ref: str) -> bool:
    """Return whether a reference names a prompt file, as opposed to a capture or a request body."""
    if ref.lower().endswith((".yaml", ".yml")):
        return True
    path = Path(ref)
    # A capture's meta.json lists blocks too.
    if not path.is_file() or path.name == "meta.json":
        return False
    return bool(_BLOCKS_KEY.search(read_text(path)))


def read_prompt(path: Path) -> Prompt:
    """Return the prompt in a file, whose `blocks` are a mapping or a list."""
    root = yaml_nodes(path)
    top = _members(path, root)
    listed = top.get("blocks")
    if listed is None or listed.id == "scalar" or not listed.value:
        message = "a prompt file needs `blocks`, each a name with its text."
        raise _error_at(path, listed or root, message)
    pairs = listed.value
    if listed.id == "sequence":
        pairs = [_name_and_text(path, item) for item in listed.value]

    blocks = {}
    for name, node in _by_name(path, pairs, "block").items():
        if node.id != "scalar":
            message = (
                f"the block {name!r} is not text. Put `|` after its colon, and the text below."
            )
            raise _error_at(path, node, message)
        blocks[name] = node.value.strip()
    file = Path(os.path.relpath(path)).as_posix()
    origins = {key.value.strip(): Origin(file, key.start_mark.line + 1) for key, _ in pairs}
    return Prompt(blocks, frozenset(top.keys() - {"version", "blocks"}), origins)


def _name_and_text(path: Path, item: _Node) -> tuple[_Node, _Node]:
    """Return the two nodes of a listed block: `{name: NAME, text: TEXT}` or `{NAME: TEXT}`."""
    members = _members(path, item)
    text = members.get("text") or members.get("content")
    if "name" in members and text:
        return members["name"], text
    if "name" not in members and len(members) == 1:
        name, text = item.value[0]
        return name, text
    raise _error_at(path, item, "a block needs a `name` and a `text`.")


def _members(path: Path, node: _Node | None) -> dict[str, _Node]:
    """Return a mapping's values by key. Any other node has none."""
    if node is None or node.id != "mapping":
        return {}
    return _by_name(path, node.value, "key")


def _by_name(path: Path, pairs: Iterable[tuple[_Node, _Node]], noun: str) -> dict[str, _Node]:
    """Return values by their names, and refuse a name that is empty or used twice."""
    values = {}
    lines: dict[str, int] = {}
    for key, value in pairs:
        name = key.value.strip() if key.id == "scalar" else ""
        if not name:
            raise _error_at(path, key, f"a {noun} needs a name.")
        if name in values:
            message = (
                f"the {noun} {name!r} is also at line {lines[name]}. Rename one, or join them."
            )
            raise _error_at(path, key, message)
        values[name] = value
        lines[name] = key.start_mark.line + 1
    return values


def _error_at(path: Path, node: _Node | None, message: str) -> InputError:
    """Return an error that names the file and the node's line."""
    line = node.start_mark.line + 1 if node else 1
    return InputError(f"{path}:{line}: {message}")
