"""opencode: its ids, its side calls, and how it wraps AGENTS.md.

It puts each rules file in the middle of its system prompt, under the line "Instructions from:
PATH". The rules of a subfolder follow the result of reading a file there.
"""

import re
from collections.abc import Iterator, Sequence

from ctxtap.clients import spans
from ctxtap.clients.base import Call, Client, Text, TextReading, home_folder
from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.ownership import OwnedSpan

# In each, the later names are those of earlier versions.
_SESSION_HEADERS = ("x-opencode-session-id", "x-opencode-session", "x-session-affinity")
_PARENT_HEADERS = ("x-opencode-parent-session-id", "x-parent-session-id")

_TITLE_PROMPT = re.compile(r"(?m)^You are a title generator\. You output ONLY a thread title")
_SUMMARY_PROMPT = re.compile(
    r"(?m)^You are (?:a context summarization agent|an anchored context summarization"
    r"|a helpful AI assistant tasked with summarizing conversations)"
)
_MAIN_PROMPT = re.compile(r"(?im)^You are opencode\b")
# Every agent's prompt has this, even one that the user wrote.
_ENVIRONMENT = "useful information about the environment you are running in:\n<env>\n  Working dir"

_RULES_HEADING = re.compile(r"(?m)^Instructions from: (?P<path>[^\n]+)\n")
_AFTER_RULES = re.compile(
    r"(?m)^(?:Skills provide specialized instructions|<mcp_instructions>"
    r"|IMPORTANT: The user has requested structured output)"
)
_BEFORE_SUMMARY = "What did we do so far?"
_OWN_TURN = re.compile(
    rf"{re.escape(_BEFORE_SUMMARY)}$|Continue if you have next steps|Generate a title for this conv"
    r"|Called the \w+ tool with the following input"
)
_OUTPUT_TURN = re.compile(r"Here is the conversation so far:|<path>|<file>")


class Opencode(Client):
    name = "opencode"
    user_agent = re.compile(r"opencode/")
    id_headers = (*_SESSION_HEADERS, *_PARENT_HEADERS)
    rules_files = ("AGENTS.md",)
    how_it_finds_rules = "opencode reads AGENTS.md, in the folder where it starts and above it."
    prompt_folders = (".opencode",)

    def user_rules_files(self) -> list[str]:
        return [f"{home_folder('XDG_CONFIG_HOME', '.config')}/opencode/AGENTS.md"]

    def wrote(self, call: Call) -> bool:
        if any(name.startswith("x-opencode-") for name in call.headers):
            return True
        if _MAIN_PROMPT.search(call.prompt_openings) or _TITLE_PROMPT.search(call.prompt_openings):
            return True
        return any(_ENVIRONMENT in block.text for block in call.context.of_kind("system"))

    def identify(self, call: Call) -> Identity:
        purpose = _purpose(call)
        return Identity(
            client=self.name,
            purpose=purpose,
            session=next(filter(None, map(call.header, _SESSION_HEADERS)), None),
            parent_session=next(filter(None, map(call.header, _PARENT_HEADERS)), None),
            precedes_turn=purpose == "title",
        )

    def read_texts(self, texts: Sequence[Text]) -> Iterator[TextReading]:
        previous = ""
        for text in texts:
            if text.first_block.by_model and previous == _BEFORE_SUMMARY:
                yield TextReading(is_summary=True)
            else:
                yield self.read_text(text)
            if text.first_block.kind != "thinking":
                previous = text.content

    def read_text(self, text: Text) -> TextReading:
        content = text.content
        if text.first_block.by_model or text.first_block.kind == "tools":
            return TextReading()
        if text.first_block.role in ("system", "developer"):
            everything = (0, len(content))
            return TextReading(
                list(spans.headed_rules(content, everything, _RULES_HEADING, _AFTER_RULES))
            )
        if text.is_from_user and _OWN_TURN.match(content):
            return TextReading([spans.whole(content, "client")])
        if text.is_from_user and _OUTPUT_TURN.match(content):
            return TextReading([spans.whole(content, "data"), *_reminder_spans(content)])
        return TextReading(list(_reminder_spans(content)))


def _purpose(call: Call) -> Purpose:
    if _TITLE_PROMPT.search(call.prompt_openings):
        return "title"
    if _SUMMARY_PROMPT.search(call.prompt_openings):
        return "summary"
    return "turn"


def _reminder_spans(text: str) -> Iterator[OwnedSpan]:
    """Yield each reminder as the client's, and then the rules files in it."""
    for outer, inner in spans.elements(text, "system-reminder"):
        yield OwnedSpan(*outer, "client")
        yield from spans.headed_rules(text, inner, _RULES_HEADING, _AFTER_RULES)
