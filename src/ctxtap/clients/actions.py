"""What a tool call did, in a few words, such as "Bash: npm test"."""

import re
from typing import Any

from ctxtap.clients.registry import CLIENTS
from ctxtap.context.plaintext import leaves
from ctxtap.context.reply import ToolCall

# The arguments that say most about a call, in that order.
_TELLING_ARGUMENTS = (
    *("command", "cmd", "commands", "pattern", "query", "url"),
    *("file_path", "filePath", "absolute_path", "path", "description", "prompt", "message"),
)
_SHELL_FLAGS = ("-c", "-lc")
# A listing cuts a line at its end, which is all that tells one long path from another.
_LEADING_FOLDERS = re.compile(r"^(?:/[^/\s]+){2,}/(?=[^/\s]+/[^/\s]+$)")
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)")


def action_of(call: ToolCall, client_name: str | None) -> str:
    """Return the tool's name, and its most telling argument if it has any."""
    client = CLIENTS.get(client_name or "")
    what = (client and client.action(call)) or _telling_text(call.arguments)
    return f"{call.name}: {what}" if what else call.name


def _telling_text(arguments: Any) -> str:
    if isinstance(arguments, dict):
        for name in _TELLING_ARGUMENTS:
            if arguments.get(name):
                return _as_command(arguments[name])
    text = ", ".join(leaves(arguments)) if arguments else ""
    return ", ".join(_PATCHED_FILE.findall(text)) or text


def _as_command(value: Any) -> str:
    """Return an argument as text. Of `["bash", "-lc", "ls"]`, only the last word tells anything."""
    words = list(leaves(value))
    if len(words) == 3 and words[1] in _SHELL_FLAGS:
        return words[2]
    return _LEADING_FOLDERS.sub("…/", " ".join(words))
