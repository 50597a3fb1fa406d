"""Gemini CLI: its side calls, and how it wraps GEMINI.md.

It puts each rules file between two lines that name it: in its first user message, in its system
prompt, or after a tool's result. Its calls have a session id only under a Google login.
"""

import re
from collections.abc import Iterator

from ctxtap.clients import spans
from ctxtap.clients.base import Call, Client, Text, TextReading, home_folder
from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.ownership import OwnedSpan
from ctxtap.wire.json_values import as_text, object_at

_MAIN_PROMPT = re.compile(r"You are (?:Gemini CLI,|an? (?:non-)?interactive CLI agent specializ)")
_ROUTING_PROMPT = re.compile(r"You are a (?:specialized )?Task Routing AI")
_SUMMARY_PROMPT = re.compile(
    r"You are (?:a specialized system component responsible for distilling"
    r"|the component that summarizes internal chat history)"
)
_ASKS_FOR_TITLE = "Summarize the user's primary intent or goal"
# Only a sub-agent has this tool.
_SUB_AGENT_TOOL = "complete_task"
_SERVER_TOOLS = {"googleSearch", "google_search", "urlContext", "url_context"}

_SESSION_CONTEXT = re.compile(r"\s*(?:<session_context>\s*)?This is the Gemini CLI\.")
_OTHER_CONTEXT = re.compile(r"\s*<(?:loaded_context|hook_context)>|Here is (?:the user's editor)")
_RULES_OPENING = re.compile(r"(?m)^--- Context from: (?P<path>[^\n]+) ---\n")
_ADDED_CONTEXT = "--- Newly Discovered Project Context ---"
_IMPORT_MARK = re.compile(r"<!-- (?:Imported from|End of import from|Import failed): [^\n]*? -->")
_OWN_TURN = re.compile(
    r"Got it\. Thanks for the (?:additional )?context!$|(?:System: )?Please continue\.$"
    r"|Critically evaluate the <state_snapshot>|(?:Generate a new|A previous) <state_snapshot>"
)


class GeminiCli(Client):
    name = "gemini-cli"
    user_agent = re.compile(r"GeminiCLI\b")
    rules_files = ("GEMINI.md",)
    how_it_finds_rules = "Gemini CLI reads GEMINI.md, and only in a folder that it trusts."
    prompt_folders = (".gemini",)

    def user_rules_files(self) -> list[str]:
        return [f"{home_folder('GEMINI_CLI_HOME', '')}/.gemini/GEMINI.md"]

    def wrote(self, call: Call) -> bool:
        if call.context.format != "gemini":
            return False
        prompts = (_MAIN_PROMPT, _ROUTING_PROMPT, _SUMMARY_PROMPT)
        if any(prompt.match(call.prompt_openings) for prompt in prompts):
            return True
        return _has_session_context(call)

    def identify(self, call: Call) -> Identity:
        session = as_text(object_at(call.body, "request").get("session_id")) or None
        if _SUB_AGENT_TOOL in call.tool_names:
            return Identity(client=self.name, parent_session=session)
        return Identity(
            client=self.name,
            purpose=_purpose(call),
            session=session,
            precedes_turn=bool(_ROUTING_PROMPT.match(call.prompt_openings)),
        )

    def read_text(self, text: Text) -> TextReading:
        content = text.content
        block = text.first_block
        if block.kind in ("history", "user") and _OWN_TURN.match(content):
            return TextReading([spans.whole(content, "client")])
        if block.by_model or block.kind == "tools":
            return TextReading()
        if block.kind == "tool_result":
            start = content.find(_ADDED_CONTEXT)
            if start < 0:
                return TextReading()
            added = OwnedSpan(start, len(content), "client")
            return TextReading([added, *_rules_spans(content, start)])
        if not text.is_from_user:
            return TextReading(list(_rules_spans(content)))
        if _SESSION_CONTEXT.match(content) or _OTHER_CONTEXT.match(content):
            as_client = spans.whole(content, "client")
            return TextReading([as_client, *_rules_spans(content)], kind="system")
        if "<state_snapshot>" in content and content.rstrip().endswith("</state_snapshot>"):
            return TextReading([spans.whole(content, "data")], is_summary=True)
        return TextReading()


def _has_session_context(call: Call) -> bool:
    first = next((block for block in call.context.blocks if block.role == "user"), None)
    return bool(first and _SESSION_CONTEXT.match(first.text))


def _purpose(call: Call) -> Purpose:
    if _SUMMARY_PROMPT.match(call.prompt_openings):
        return "summary"
    if call.tool_names - _SERVER_TOOLS:
        return "turn"
    if any(text.startswith(_ASKS_FOR_TITLE) for text in call.closing_texts):
        return "title"
    if call.tool_names or call.response_schema or _ROUTING_PROMPT.match(call.prompt_openings):
        return "other"
    if _MAIN_PROMPT.match(call.prompt_openings) or _has_session_context(call):
        return "turn"
    return "other"


def _rules_spans(text: str, start: int = 0) -> Iterator[OwnedSpan]:
    """Yield each rules file from an offset on, and the marks that stand around its imports."""
    while opening := _RULES_OPENING.search(text, start):
        end = text.find(f"\n--- End of Context from: {opening['path']} ---", opening.end() - 1)
        if end < 0:
            return
        yield spans.rules(opening.end(), end + 1, opening["path"])
        for mark in _IMPORT_MARK.finditer(text, opening.end(), end):
            yield OwnedSpan(*mark.span(), "client")
        start = end
