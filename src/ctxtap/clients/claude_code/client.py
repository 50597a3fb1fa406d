"""Claude Code's requests: its ids, its side calls, and how it wraps CLAUDE.md.

It sends rules files in a user message or after a tool's result, inside <system-reminder> tags, each
under the line "Contents of PATH:". Its first system block is a billing line that keeps changing.
Anthropic's API strips that line, which `wire/unseen/billing_header.py` knows.
"""

import re
from collections.abc import Iterator

from ctxtap.clients import spans
from ctxtap.clients.base import Call, Client, Text, TextReading, home_folder
from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.ownership import OwnedSpan
from ctxtap.wire.json_values import as_text, object_at
from ctxtap.wire.unseen.billing_header import is_billing_block

_SESSION_HEADER = "x-claude-code-session-id"
_AGENT_HEADER = "x-claude-code-agent-id"
_PARENT_AGENT_HEADER = "x-claude-code-parent-agent-id"
_CLASS_HEADER = "x-claude-code-request-class"
_SIDE_CLASSES = ("auxiliary", "side_reply")
# `metadata.user_id` is JSON in later versions, and words joined by underscores in earlier ones.
_SESSION_IN_USER_ID = re.compile(
    r'(?:^\{"device_id".*"session_id": ?"|^user_\w+_account_[\w-]*_session_)(?P<id>[\w-]+)'
)
_VERSION = re.compile(r"(?:claude-cli/|cc_version=)(\d{1,6})\.(\d{1,6})\.(\d{1,6})")
_FIRST_VERSION_WITH_AGENT_IDS = (2, 1, 139)
_TOOLS_THAT_START_AGENTS = {"Agent", "Task"}

_ASKS_FOR_SUMMARY = re.compile(
    r"(?:CRITICAL: Respond with TEXT ONLY(?s:.{0,1500}?))?Your task is to create a detailed summary"
)
# These follow the whole conversation, with its tools, so that they share its cache.
_ASKS_BESIDE_THE_CONVERSATION = re.compile(
    r"\[SUGGESTION MODE:|The user stepped away and is coming back|Warmup$"
    r"|(?:<system-reminder>\s*)?This is a side question from the user"
)
_ASKS_FOR_TITLE = re.compile(
    r"(?:Generate|Please write) a .{0,40}\btitle|new conversation topic"
    r"|Summarize this coding conversation in under"
)
_SIDE_PROMPTS = re.compile(
    r"Web page content:|<policy_spec>|Extract any file paths|You are a security monitor"
    r"|You are an assistant for performing a web search|Your task is to process Bash commands"
)

_REMINDER_TAG = "system-reminder"
_RULES_HEADING = re.compile(
    r"(?m)^Contents of (?P<path>(?:[/~]|[A-Za-z]:\\)[^\n]*?)"
    r"(?: \((?:project|user|organization)[^()\n]*\))?:\n"
)
# Earlier versions put the rules in one reminder with other context, under headings such as these.
_AFTER_RULES = re.compile(
    r"(?m)^# (?:currentDate|userEmail|gitStatus|directoryStructure)$"
    r"|^# important-instruction-reminders$"
    r"|^ *IMPORTANT: this context may or may not"
)
_QUOTES_A_FILE = re.compile(r"\s*(?:Result of calling the \w+ tool|The user selected the lines)")
_OWN_TURN = re.compile(
    r"\[Request interrupted by user|Caveat: The messages below|<local-command-caveat>"
    r"|Base directory for this skill:|Continue from where you left off\.$"
)
_OUTPUT_TURN = re.compile(r"<(?:local-command-std|bash-std|task-notification|ide_)")
_SUMMARY_OPENING = re.compile(r"(?m)^This session is being continued from a previous conv.*")
_SUMMARY_CLOSING = re.compile(
    r"(?m)^(?:If you need specific details from before|(?:Please c|C)ontinue the conversation from)"
)


class ClaudeCode(Client):
    name = "claude-code"
    user_agent = re.compile(r"claude-cli/")
    id_headers = (_SESSION_HEADER, _AGENT_HEADER, _PARENT_AGENT_HEADER, _CLASS_HEADER)
    rules_files = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md")
    how_it_finds_rules = "Claude Code reads CLAUDE.md, in the folder where it starts and above it."
    prompt_folders = (".claude",)

    def user_rules_files(self) -> list[str]:
        folder = home_folder("CLAUDE_CONFIG_DIR", ".claude")
        return [f"{folder}/CLAUDE.md", f"{folder}/rules/**/*.md"]

    def wrote(self, call: Call) -> bool:
        return _SESSION_HEADER in call.headers or bool(_billing_line(call) or _session(call))

    def identify(self, call: Call) -> Identity:
        purpose = _purpose(call)
        session = _session(call)
        if not _is_sub_agent(call, purpose):
            return Identity(client=self.name, purpose=purpose, session=session)
        return Identity(
            client=self.name,
            purpose=purpose,
            session=call.header(_AGENT_HEADER),
            parent_session=call.header(_PARENT_AGENT_HEADER) or session,
        )

    def read_text(self, text: Text) -> TextReading:
        content = text.content
        if text.first_block.by_model:
            return TextReading()
        reminders = list(_reminder_spans(content))
        if not text.is_from_user:
            return TextReading(reminders)
        opening = content.lstrip()
        if any(p.match(opening) for p in (_OWN_TURN, _ASKS_FOR_SUMMARY)):
            return TextReading([spans.whole(content, "client")])
        if _OUTPUT_TURN.match(opening):
            return TextReading([spans.whole(content, "data")])
        if summary := list(_summary_spans(content)):
            return TextReading([*summary, *reminders], is_summary=True)
        return TextReading(reminders)


def _billing_line(call: Call) -> str:
    first = next((block for block in call.context.blocks if block.kind == "system"), None)
    return first.text if first and is_billing_block(first) else ""


def _session(call: Call) -> str | None:
    user_id = as_text(object_at(call.body, "metadata").get("user_id"))
    in_body = _SESSION_IN_USER_ID.match(user_id)
    return call.header(_SESSION_HEADER) or (in_body["id"] if in_body else None)


def _is_sub_agent(call: Call, purpose: Purpose) -> bool:
    billing_line = _billing_line(call)
    if _AGENT_HEADER in call.headers or "cc_is_subagent=true" in billing_line:
        return True
    version = _VERSION.search(f"{call.header('user-agent')} {billing_line}")
    if version and tuple(map(int, version.groups())) >= _FIRST_VERSION_WITH_AGENT_IDS:
        return False
    # Before that, a sub-agent has its parent's session id, and cannot start agents of its own.
    has_tools = bool(call.tool_names)
    return purpose == "turn" and has_tools and call.tool_names.isdisjoint(_TOOLS_THAT_START_AGENTS)


def _purpose(call: Call) -> Purpose:
    request_class = call.header(_CLASS_HEADER)
    closing = call.closing_texts
    if request_class == "compaction" or any(map(_ASKS_FOR_SUMMARY.match, closing)):
        return "summary"
    if call.body.get("max_tokens") == 1 or any(map(_ASKS_BESIDE_THE_CONVERSATION.match, closing)):
        return "other"
    if call.tool_names - {"web_search"}:
        return "other" if request_class in _SIDE_CLASSES else "turn"

    # A session can be run with no tools, so their lack alone proves nothing.
    schema = call.response_schema or ""
    asked = "\n".join([call.prompt_openings, *(text[:200] for text in closing[-1:])])
    has_reminders = any(text.startswith(f"<{_REMINDER_TAG}>") for text in closing)
    if not has_reminders and (_ASKS_FOR_TITLE.search(asked) or "\n title:" in schema):
        return "title"
    if request_class in _SIDE_CLASSES or _SIDE_PROMPTS.search(asked):
        return "other"
    is_small_model = "haiku" in (call.context.model or "")
    has_history = any(block.by_model for block in call.context.blocks)
    return "other" if is_small_model and not has_reminders and not has_history else "turn"


def _reminder_spans(text: str) -> Iterator[OwnedSpan]:
    """Yield each reminder as the client's, and then whatever it quotes."""
    for outer, inner in spans.elements(text, _REMINDER_TAG):
        yield OwnedSpan(*outer, "client")
        if _QUOTES_A_FILE.match(text, inner[0]):
            yield OwnedSpan(*inner, "data")
        else:
            yield from spans.headed_rules(text, inner, _RULES_HEADING, _AFTER_RULES)


def _summary_spans(text: str) -> Iterator[OwnedSpan]:
    """Yield the spans of the text that follows a compaction, and none for any other text."""
    opening = _SUMMARY_OPENING.search(text)
    if not opening:
        return
    closing = _SUMMARY_CLOSING.search(text, opening.end())
    yield OwnedSpan(opening.start(), len(text), "client")
    yield OwnedSpan(opening.end(), closing.start() if closing else len(text), "data")
