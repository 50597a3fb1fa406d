"""Where each text of a request stands, which decides what is a fault in it.

`{{name}}` is a fault in a prompt that a program built, and the content of a template that an agent
has read. So the detectors of text see a request as `Stretch`es, each with its `Standing`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ctxtap.analysis.detectors.surroundings import Surroundings, looks_like_source
from ctxtap.context.memo import Memo
from ctxtap.context.model import SUMMARY_NAME, Block, Context, Passage
from ctxtap.context.ownership import OwnedSpan

type Standing = Literal[
    "prompt",  # the system prompt of the user's own app
    "tool",  # the definition of one of that app's tools
    "rules",  # a rules file
    "client",  # a known agent's built-in text
    "turn",  # a user's turn in an app, which a person or a template may have written
    "typed",  # what a person typed to a known agent
    "data",  # a document, or a tool's result
    "file",  # a file's content or a command's output, which may hold anything
]

_KINDS_WITH_TEXT = ("tools", "system", "history", "user", "retrieved", "tool_result")
_WORDS_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A tool with one of these words in its name works on files, or runs what the model wrote.
_FILE_TOOL = re.compile(
    r"bash|sh|shell|powershell|terminal|exec|execute|execution|command|cmd|stdin|repl|python|code"
    r"|files?|cat|grep|rg|glob|editor|patch|diff|git|github|gitlab|codebase|logs?|skill"
    r"|templates?|drafts?"
)
_BARE_FILE_TOOL = re.compile(r"read|view|open|edit|write|replace|run|task|agent|web ?fetch")
_FILE_NAME = re.compile(
    r"\w\.(?:py[ix]?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|erb|java|kt|cs|php|[ch]|[ch]pp|cc|swift|sh"
    r"|sql|html?|xml|ya?ml|toml|ini|json|mdx?|rst|j2|jinja2?|hbs|mustache|te?m?pl|liquid|ejs|po|log"
    r"|prompty?|properties|tf)\b"
)
# In characters. A call names its file near the start of its arguments.
_CALL_HEAD = 400


class Text:
    """A text and its standing. It keeps what was found in it, since an agent sends it again."""

    def __init__(self, content: str, standing: Standing) -> None:
        self.content = content
        self.standing = standing
        self.around = Surroundings(content)
        self._found: dict[object, Any] = {}

    def scanned[T](self, scan: Callable[["Text"], T]) -> T:
        """Return `scan(self)`, which is worked out only once."""
        if scan not in self._found:
            self._found[scan] = scan(self)
        found: T = self._found[scan]
        return found


@dataclass(frozen=True, slots=True)
class Stretch:
    """A part of one block that has one standing."""

    block: Block
    start: int
    text: Text

    def passage(self, start: int, end: int) -> Passage:
        """Return the block's passage for a span of `text`."""
        return Passage(self.block, self.start + start, self.start + end)


_texts_of_blocks = Memo[list[tuple[int, Text]]]()


def stretches_of(context: Context) -> list[Stretch]:
    """Return the text that the model reads and did not write itself, in order."""
    calls: dict[str | None, str] = {}
    stretches = []
    for block in context.blocks:
        if block.kind == "tool_call":
            calls[block.call_id] = block.text[:_CALL_HEAD]
        if block.kind not in _KINDS_WITH_TEXT or block.by_model:
            continue
        if block.unseen or block.name == SUMMARY_NAME:
            continue
        call = calls.get(block.call_id, "") if block.kind == "tool_result" else ""
        for start, text in _remembered_texts(block, call, is_agent=bool(context.client)):
            stretches.append(Stretch(block, start, text))
    return stretches


def _remembered_texts(block: Block, call: str, is_agent: bool) -> list[tuple[int, Text]]:
    key = (block.text, block.kind, block.role, block.name, block.owned, call, is_agent)
    texts = _texts_of_blocks.get(key)
    if texts is None:
        texts = _texts_of_blocks.put(key, list(_texts(block, call, is_agent)), len(block.text))
    return texts


def _texts(block: Block, call: str, is_agent: bool) -> Iterator[tuple[int, Text]]:
    for span in _covering_spans(block):
        content = block.text[span.start : span.end]
        if content and not content.isspace():
            yield span.start, Text(content, _standing(block, span, content, call, is_agent))


def _covering_spans(block: Block) -> Iterator[OwnedSpan]:
    """Yield the block's owned spans, and the gaps between them with their usual owner."""
    done, end = (0, len(block.text)) if block.owned else block.content
    for span in block.owned:
        yield OwnedSpan(done, span.start, block.usual_owner)
        yield span
        done = span.end
    yield OwnedSpan(done, end, block.usual_owner)


def _standing(block: Block, span: OwnedSpan, content: str, call: str, is_agent: bool) -> Standing:
    if span.is_rules:
        return "rules"
    if span.owner == "client":
        return "client"
    if block.kind == "tools":
        return "tool"
    if block.kind == "tool_result":
        is_file = _works_on_files(block.name or "") or _FILE_NAME.search(call)
        return "file" if is_file or looks_like_source(content) else "data"
    if block.kind == "retrieved" or span.owner == "data":
        is_file = is_agent or _FILE_NAME.search((block.name or "")[-_CALL_HEAD:])
        return "file" if is_file or looks_like_source(content) else "data"
    if span.owner == "you":
        return "prompt"
    if is_agent:
        return "typed"
    # Code in a fence is passed over where it stands, so the rest of such a turn can be read.
    return "file" if "```" not in content and looks_like_source(content) else "turn"


def _works_on_files(tool_name: str) -> bool:
    words = [word.lower() for word in _WORDS_OF_A_NAME.findall(tool_name[:_CALL_HEAD])]
    if _BARE_FILE_TOOL.fullmatch(" ".join(words)):
        return True
    return any(map(_FILE_TOOL.fullmatch, words))
