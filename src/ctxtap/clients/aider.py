"""aider: its side calls, and the turns that it makes up.

It sends no ids. Its examples, the files and the repository's map are user messages, each answered
by a reply that it wrote itself. The conventions are one of the read-only files. It repeats its
rules for edits at the end, as a system message or after the person's words.
"""

import re
from collections.abc import Iterator, Sequence

from ctxtap.clients import spans
from ctxtap.clients.base import Call, Client, Text, TextReading
from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.ownership import OwnedSpan

# Any app may open with "Act as an expert", so the words after those must match too.
_MAIN_PROMPT = re.compile(
    r"(?m)^Act as an expert (?:(?s:.{0,600}?)(?:changes to|questions about) the supplied code"
    r"|architect engineer and provide direction to your editor|code analyst\.\nUnderstand the user"
    r"|software developer (?:who edits|and make changes to) source code)"
    r"|^You are an expert on the AI coding tool called Aider"
)
_COMMIT_PROMPT = "You are an expert software engineer that generates concise, one-line Git commit"
_SUMMARY_PROMPT = "*Briefly* summarize this partial conversation about programming"
# The prompt may follow a line that the model's settings put before it.
_PROMPT_REACH = 1000

_END_OF_EXAMPLES = "I switched to a new code base."
_OWN_TURN = re.compile(
    rf"{_END_OF_EXAMPLES}|I committed the changes with git hash|I updated the files\.$"
    r"|I edited the files myself\.$|I added these files to the chat: |I am not sharing "
    r"|I didn't see any properly formatted edits|I did `git reset --hard HEAD~1`"
    r"|Don't try and edit any existing code without"
)
_READ_ONLY_FILES = "Here are some READ ONLY files"
_FILES = re.compile(
    rf"{_READ_ONLY_FILES}|I have \*added these files|These files have been \*added"
    r"|These are some files we have been discussing|Here is the current content of the file"
)
_REPOSITORY_MAP = re.compile(
    r"(?:Here are summaries of some files|I am working with you on code in a git repo)(?s:.*?)\n\n"
)
_FILE_OPENING = re.compile(
    r"(?m)^(?P<path>[^\n`<]+)\n(?P<fence>`{3,4}|<(?:source|code|pre|\w+code\w*)>)\n"
)
_PROSE_FILE = re.compile(r"\.(?:md|mdc|markdown|txt|rst)$|rules$", re.IGNORECASE)
_RULES_FILE = re.compile(r"(?:^|[/\\])(?:CONVENTIONS|AGENTS|CLAUDE|GEMINI)\.md$")
_OUTPUT_TURN = "I ran this command:"
_SUMMARY_OPENING = "I spoke to you previously about a number of things.\n"
_REMINDER = re.compile(
    r"\n\n+(?:# (?:\*SEARCH/REPLACE block\*|File editing|V4A Diff Format) [Rr]ules:"
    r"|To suggest changes to a file you MUST return|NEVER RETURN CODE!)"
)


class Aider(Client):
    name = "aider"
    rules_files = ("CONVENTIONS.md",)
    how_it_finds_rules = (
        "aider reads a rules file only if it is named, as in --read CONVENTIONS.md."
    )

    def wrote(self, call: Call) -> bool:
        opening = _opening(call)
        return opening.startswith((_COMMIT_PROMPT, _SUMMARY_PROMPT)) or _is_main_prompt(opening)

    def identify(self, call: Call) -> Identity:
        return Identity(client=self.name, purpose=_purpose(call))

    def read_texts(self, texts: Sequence[Text]) -> Iterator[TextReading]:
        examples_end = next(
            (at for at, text in enumerate(texts) if text.content.startswith(_END_OF_EXAMPLES)), 0
        )
        answers_own_turn = False
        for at, text in enumerate(texts):
            is_made_up_reply = text.first_block.by_model and answers_own_turn
            if at < examples_end or is_made_up_reply:
                yield TextReading([spans.whole(text.content, "client")])
            else:
                yield self.read_text(text)
            answers_own_turn = text.is_from_user and _gets_made_up_reply(text.content)

    def read_text(self, text: Text) -> TextReading:
        content = text.content
        if not text.is_from_user:
            return TextReading()
        as_client = spans.whole(content, "client")
        if _is_main_prompt(content):  # For a model that takes no system prompt.
            return TextReading([as_client], kind="system")
        if _FILES.match(content):
            return TextReading([as_client, *_file_spans(content)], kind="retrieved")
        if opening := _REPOSITORY_MAP.match(content):
            repository_map = OwnedSpan(opening.end(), len(content), "data")
            return TextReading([as_client, repository_map], kind="retrieved")
        if content.startswith(_SUMMARY_OPENING):
            summary = OwnedSpan(len(_SUMMARY_OPENING), len(content), "data")
            return TextReading([as_client, summary], is_summary=True)
        if _OWN_TURN.match(content):
            return TextReading([as_client])

        found = [spans.whole(content, "data")] if content.startswith(_OUTPUT_TURN) else []
        if reminder := _REMINDER.search(content):
            found.append(OwnedSpan(reminder.start(), len(content), "client"))
        return TextReading(found)


def _opening(call: Call) -> str:
    return call.context.blocks[0].text[:_PROMPT_REACH] if call.context.blocks else ""


def _is_main_prompt(text: str) -> bool:
    return bool(_MAIN_PROMPT.search(text, 0, _PROMPT_REACH))


def _purpose(call: Call) -> Purpose:
    opening = _opening(call)
    if opening.startswith(_SUMMARY_PROMPT):
        return "summary"
    # A reply of one token is asked for only to keep the provider's cache warm.
    if opening.startswith(_COMMIT_PROMPT) or call.context.reserved == 1:
        return "other"
    return "turn"


def _gets_made_up_reply(text: str) -> bool:
    """Return whether the reply that follows a user message is aider's, and not the model's."""
    if text.startswith("I added these files"):  # The model answers this one.
        return False
    if text.startswith(_SUMMARY_OPENING) or _is_main_prompt(text):
        return True
    return any(pattern.match(text) for pattern in (_OWN_TURN, _FILES, _REPOSITORY_MAP))


def _file_spans(text: str) -> Iterator[OwnedSpan]:
    """Yield the content of each file in a message: as rules if it is conventions, or as data.

    aider chooses a fence that starts no line of any file.
    """
    is_read_only = text.startswith(_READ_ONLY_FILES)
    start = 0
    while opening := _FILE_OPENING.search(text, start):
        closing = opening["fence"].replace("<", "</")
        end = text.find(f"{closing}\n", opening.end())
        if end < 0:
            return
        path = opening["path"]
        if _RULES_FILE.search(path) or (is_read_only and _PROSE_FILE.search(path)):
            yield spans.rules(opening.end(), end, path)
        else:
            yield OwnedSpan(opening.end(), end, "data", path=path)
        start = end + len(closing)
