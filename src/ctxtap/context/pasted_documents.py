"""Splitting a message's text where it shows pasted documents or a wrapped rules file.

There are three ways to find documents, and the first that finds any is used:

1. the user's own patterns;
2. tags, such as `<document id="a">…</document>`;
3. headings, such as `[3] Source: a.md`.

Each document becomes a block, and so does each stretch of other text between them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctxtap.context.model import Block, Kind, Span
from ctxtap.errors import InputError
from ctxtap.text import trim
from ctxtap.timed_patterns import allowance_for, matches_within

_DOCUMENT_TAGS = "document|doc|source|passage|chunk|snippet|excerpt|article|search[_-]result|file"
# These usually stand around several documents.
_WRAPPER_TAGS = r"context|documents|sources|search[_-]results|retrieved(?:[_-]\w{1,20})?|knowledge"
# Claude Code sends its rules file inside this tag, in a user message.
_REMINDER_TAG = "system-reminder"
_TAG = re.compile(
    rf"<(?P<slash>/?)(?P<tag>{_DOCUMENT_TAGS}|{_WRAPPER_TAGS}|{_REMINDER_TAG})"
    r"(?P<attributes>\s[^<>]{0,500})?>",
    re.IGNORECASE,
)
_WRAPPER = re.compile(_WRAPPER_TAGS, re.IGNORECASE)
# The value is in double quotes, in single quotes or bare.
_NAME_ATTRIBUTE = re.compile(
    r"""\b(?:id|name|title|source|path|index)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"""
)
_NAME_ELEMENT = re.compile(r"<(?:source|title)>([^<\n]{1,120})</")
_SOURCE_HEADING = re.compile(
    r"^\[(?P<number>\d{1,4})\] ?(?:Source|Title|Document):[ \t]*(?P<name>[^\r\n]*)",
    re.MULTILINE | re.IGNORECASE,
)
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")

# A <title> further into a document than this is content, and not its name. A judgement.
_NAME_ELEMENT_REACH = 400
# A heading's line may go on into the document's text. A judgement.
_MAX_HEADING_NAME = 80


@dataclass(frozen=True)
class _PastedDocument:
    """Where a document is in a message's text."""

    start: int
    end: int
    inner: Span
    """Its content, without its tags or heading."""
    name: str
    kind: Kind = "retrieved"
    is_wrapper: bool = False


def split_block(block: Block, patterns: Sequence[str] = ()) -> list[Block]:
    """Return the blocks inside one plain text. Joined, their texts give it back exactly."""
    text = block.text
    documents = _by_patterns(text, patterns) or _by_tags(text) or _by_headings(text)
    if not documents:
        return [block]
    next_starts = [document.start for document in documents[1:]] + [len(text)]
    pieces = []
    done = 0
    for document, next_start in zip(documents, next_starts, strict=True):
        if text[done : document.start].strip():
            pieces.append(_slice(block, done, document.start))
            done = document.start
        # A document takes the white space after it, so that no block is blank.
        end, _ = trim(text, document.end, next_start)
        inner = (document.inner[0] - done, document.inner[1] - done)
        piece = _slice(block, done, end)
        pieces.append(replace(piece, kind=document.kind, name=document.name, inner=inner))
        done = end
    if done < len(text):
        pieces.append(_slice(block, done, len(text)))
    return pieces


def rejoined(first: Block, second: Block) -> Block:
    """Return one block of plain text for two neighbours that `split_block` gave."""
    text = first.text + second.text
    return replace(
        first,
        text=text,
        name=None,
        inner=None,
        anchors=(replace(first.anchors[0], end=len(text)),),
        tokens=first.tokens + second.tokens,
        unseen_tokens=first.unseen_tokens + second.unseen_tokens,
        hash="",
    )


def _slice(block: Block, start: int, end: int) -> Block:
    """Return a block for a part of a plain text, anchored to the same string."""
    anchor = replace(block.anchors[0], start=0, end=end - start, offset=start)
    return replace(block, text=block.text[start:end], anchors=(anchor,))


def _by_patterns(text: str, patterns: Sequence[str]) -> list[_PastedDocument]:
    """Return a document for each match of the user's patterns. Of two that overlap, the first wins.

    A pattern may have the groups `name` and `text`.
    """
    matches = []
    for pattern in patterns:
        try:
            matches += matches_within(f"(?m){pattern}", text, allowance_for(text))
        except TimeoutError:
            raise InputError(
                f"The split pattern {pattern!r} takes too long on this request. Make it quicker."
            ) from None
    found: list[_PastedDocument] = []
    for match in sorted(matches, key=lambda match: match.start()):
        if not match[0].strip():
            continue
        if found and found[-1].end > match.start():
            continue
        groups = match.groupdict()
        inner = match.span() if groups.get("text") is None else match.span("text")
        name = groups.get("name") or "document"
        found.append(_PastedDocument(match.start(), match.end(), inner, name))
    return found


def _by_tags(text: str) -> list[_PastedDocument]:
    """Return the outermost tagged documents. A wrapper is one only when it holds none."""
    outermost: list[_PastedDocument] = []
    unclosed: dict[str, list[re.Match[str]]] = {}
    for match in _TAG.finditer(text):
        tag = match["tag"].lower()
        if match["slash"]:
            if unclosed.get(tag):
                _keep_outermost(outermost, _between(text, unclosed[tag].pop(), match))
        elif not match[0].endswith("/>"):
            unclosed.setdefault(tag, []).append(match)

    found = []
    for document in outermost:
        if document.is_wrapper:
            found += _by_headings(text, document.inner) or [document]
        else:
            found.append(document)
    return found


def _keep_outermost(found: list[_PastedDocument], closed: _PastedDocument) -> None:
    """Add the document that has just closed, in place of those inside it."""
    if closed.is_wrapper and found and found[-1].end > closed.start:
        return
    while found and found[-1].start > closed.start:
        found.pop()
    if not found or found[-1].end <= closed.start:
        found.append(closed)


def _between(text: str, opening: re.Match[str], closing: re.Match[str]) -> _PastedDocument:
    """Return the document that runs from an opening tag to its closing tag."""
    tag = opening["tag"].lower()
    return _PastedDocument(
        start=opening.start(),
        end=closing.end(),
        inner=trim(text, opening.end(), closing.start()),
        name=_tagged_name(text, opening, closing),
        kind="system" if tag == _REMINDER_TAG else "retrieved",
        is_wrapper=bool(_WRAPPER.fullmatch(tag)),
    )


def _tagged_name(text: str, opening: re.Match[str], closing: re.Match[str]) -> str:
    """Return a document's name: from an attribute, from a <source> or <title>, or its tag."""
    tag = opening["tag"].lower()
    name = tag
    attribute = _NAME_ATTRIBUTE.search(opening["attributes"] or "")
    if attribute:
        name = attribute[1] or attribute[2] or attribute[3] or tag
    if name == tag or name.isdigit():  # a rank in a list of results says less than a source
        reach = min(closing.start(), opening.end() + _NAME_ELEMENT_REACH)
        element = _NAME_ELEMENT.search(text, opening.end(), reach)
        if element:
            return element[1].strip()
    return name


def _by_headings(text: str, wrapper: Span | None = None) -> list[_PastedDocument]:
    """Return the documents headed like `[3] Source: …`, in a wrapper or in the whole text."""
    start, stop = wrapper or (0, len(text))
    headings = list(_SOURCE_HEADING.finditer(text, start, stop))
    found = []
    for index, heading in enumerate(headings):
        if index + 1 < len(headings):
            end = headings[index + 1].start()
        elif wrapper:
            end = stop
        else:  # nothing closes the last one, and the person's question may follow it
            end = _paragraph_end(text, heading.end())
        found.append(_headed(text, heading, end))
    return found


def _paragraph_end(text: str, start: int) -> int:
    """Return the end of the first paragraph after `start`."""
    first_character, _ = trim(text, start, len(text))
    blank_line = _BLANK_LINE.search(text, first_character)
    return blank_line.start() if blank_line else len(text)


def _headed(text: str, heading: re.Match[str], end: int) -> _PastedDocument:
    """Return the document that runs from a heading to `end`."""
    _, end = trim(text, heading.start(), end)
    if end > heading.end():
        inner = trim(text, heading.end(), end)
    else:  # the whole document is on the heading's line
        inner = (min(heading.start("name"), end), end)
    name = heading["name"].strip()[:_MAX_HEADING_NAME] or heading["number"]
    return _PastedDocument(heading.start(), end, inner, name)
