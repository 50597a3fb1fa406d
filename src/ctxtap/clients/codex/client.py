"""Codex's requests: its ids, its side calls, and how it wraps AGENTS.md.

It joins the per-user AGENTS.md and each one from the project's root down into a single user
message. Each thread has an id, and a sub-agent is a thread that names its parent.
"""

import re
from collections.abc import Iterator

from ctxtap.clients import spans
from ctxtap.clients.base import Call, Client, Text, TextReading, home_folder
from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.ownership import OwnedSpan
from ctxtap.context.reply import ToolCall
from ctxtap.errors import InputError
from ctxtap.wire.json_values import Json, as_object, as_objects, as_text, first_text, loads

_THREAD_HEADER = "thread-id"
_PARENT_HEADER = "x-codex-parent-thread-id"
_SUB_AGENT_HEADER = "x-openai-subagent"
_METADATA_KEY = "x-codex-turn-metadata"
_PROMPT = re.compile(
    r"(?m)^You are (?:Codex, (?:an agent|a coding|based on)|.{0,60}in the Codex CLI)"
)

_ASKS_FOR_SUMMARY = "You are performing a CONTEXT CHECKPOINT COMPACTION"
# Codex runs these as sub-agents, but they do none of the conversation's work.
_SIDE_AGENTS = ("guardian", "memory_consolidation")

# The first form names the working folder, if there is one. The second is older.
_RULES = re.compile(
    r"# AGENTS\.md instructions(?: for (?P<path>[^\n]*))?\s+<INSTRUCTIONS>|<user_instructions>"
)
_RULES_CLOSING = re.compile(r"</(?:INSTRUCTIONS|user_instructions)>\s*$")
_BETWEEN_RULES_FILES = re.compile(r"(?m)^--- project-doc ---$")
# Some versions add their own sections to the rules, inside the same tags.
_AFTER_RULES = re.compile(
    r"(?m)^## (?:Skills\n(?:A skill is a set of|These skills are discovered)"
    r"|JavaScript REPL \(Node\)\n|Plugins\nA plugin is)"
    r"|^Files called AGENTS\.md commonly appear"
)
_CONTEXT_TAG = re.compile(
    r"<(?:environment_context|turn_aborted|skill|recommended_plugins|codex_internal_context)\b"
)
_OUTPUT_TAG = re.compile(r"<(?:user_shell_command|subagent_notification)>")
_SUMMARY_OPENING = re.compile(r"Another language model started to solve this problem.*")
_TASK_OPENING = re.compile(r"Message Type: NEW_TASK\n(?:.*\n){0,4}?Payload:")
# In code mode the model writes JavaScript, which calls the real tools.
_COMMAND_IN_SCRIPT = re.compile(r"""\bcmd"?\s*:\s*(["'`])(?P<command>(?:\\.|(?!\1)[^\\])*+)\1""")


class Codex(Client):
    name = "codex"
    user_agent = re.compile(r"codex[_/ -]", re.IGNORECASE)
    id_headers = (_THREAD_HEADER, _PARENT_HEADER, _SUB_AGENT_HEADER)
    rules_files = ("AGENTS.md", "AGENTS.override.md")
    how_it_finds_rules = (
        "Codex reads AGENTS.md, from the repository's root down to where it starts."
    )
    prompt_folders = (".codex", ".agents")

    def user_rules_files(self) -> list[str]:
        folder = home_folder("CODEX_HOME", ".codex")
        return [f"{folder}/AGENTS.md", f"{folder}/AGENTS.override.md"]

    def wrote(self, call: Call) -> bool:
        names = [*call.headers, *as_object(call.body.get("client_metadata"))]
        if any(name.startswith("x-codex-") for name in names):
            return True
        return "prompt_cache_key" in call.body and bool(_PROMPT.search(call.prompt_openings))

    def identify(self, call: Call) -> Identity:
        metadata = _metadata(call)
        # Only earlier versions need the cache key. In later ones, sub-agents share it.
        thread = first_text(
            metadata.get("thread_id"),
            call.header(_THREAD_HEADER),
            call.body.get("prompt_cache_key"),
        )
        parent = first_text(
            metadata.get("parent_thread_id"),
            metadata.get(_PARENT_HEADER),
            call.header(_PARENT_HEADER),
        )
        return Identity(
            client=self.name,
            purpose=_purpose(call, metadata),
            session=thread or None,
            parent_session=parent or None,
        )

    def read_text(self, text: Text) -> TextReading:
        content = text.content
        if text.first_block.by_model or text.first_block.kind in ("tool_result", "tools"):
            return TextReading()
        as_client = spans.whole(content, "client")
        if opening := _RULES.match(content):
            return TextReading([as_client, *_rules_spans(content, opening)], kind="system")
        if not text.is_from_user:
            return TextReading()
        if text.first_block.name == "agent_message":
            return _read_agent_message(content)
        if _CONTEXT_TAG.match(content):
            return TextReading([as_client], kind="system")
        if _OUTPUT_TAG.match(content):
            return TextReading([spans.whole(content, "data")], kind="retrieved")
        if content.startswith(_ASKS_FOR_SUMMARY):
            return TextReading([as_client])
        if opening := _SUMMARY_OPENING.match(content):
            summary = OwnedSpan(opening.end(), len(content), "data")
            return TextReading([as_client, summary], is_summary=True)
        return TextReading()

    def action(self, call: ToolCall) -> str | None:
        if call.name != "exec" or not isinstance(call.arguments, str):
            return None
        commands = [match["command"] for match in _COMMAND_IN_SCRIPT.finditer(call.arguments)]
        return "; ".join(commands).replace('\\"', '"') or None


def _metadata(call: Call) -> Json:
    """Return what the body says of the turn. A part of that is JSON inside a string."""
    outer = as_object(call.body.get("client_metadata"))
    try:
        return outer | as_object(loads(as_text(outer.get(_METADATA_KEY)) or "{}"))
    except (ValueError, InputError):
        return outer


def _purpose(call: Call, metadata: Json) -> Purpose:
    kind = as_text(metadata.get("request_kind")) or "turn"
    sub_agent = first_text(metadata.get(_SUB_AGENT_HEADER), call.header(_SUB_AGENT_HEADER))
    last_types = [item.get("type") for item in as_objects(call.body.get("input"))[-1:]]
    if kind == "compaction" or sub_agent == "compact" or "compaction_trigger" in last_types:
        return "summary"
    if any(text.startswith(_ASKS_FOR_SUMMARY) for text in call.closing_texts):
        return "summary"
    if "title" in f"{kind} {as_text(metadata.get('thread_source'))}":
        return "title"
    if kind != "turn" or sub_agent in _SIDE_AGENTS or call.body.get("generate") is False:
        return "other"
    return "turn"


def _rules_spans(text: str, opening: re.Match[str]) -> Iterator[OwnedSpan]:
    """Yield the rules in the message that holds them, and then the client's lines among them."""
    end = _AFTER_RULES.search(text, opening.end()) or _RULES_CLOSING.search(text)
    yield spans.rules(opening.end(), end.start() if end else len(text), opening["path"])
    for separator in _BETWEEN_RULES_FILES.finditer(text):
        yield OwnedSpan(*separator.span(), "client")


def _read_agent_message(text: str) -> TextReading:
    """Read a message between agents. A task is a sub-agent's user turn, and any other is data."""
    if opening := _TASK_OPENING.match(text):
        return TextReading([OwnedSpan(0, opening.end(), "client")])
    return TextReading([spans.whole(text, "data")], kind="retrieved")
