"""Finding where a text stands whole in a request, whether or not the model sees it there."""

import re
from urllib.parse import unquote

from ctxtap.analysis.presence.escapes import Unescaped
from ctxtap.analysis.presence.qualifiers import exception_after, negation_before
from ctxtap.analysis.presence.truncated import FEWEST_WORDS
from ctxtap.analysis.presence.word_index import Place, WordIndex
from ctxtap.analysis.presence.words import (
    link_targets,
    spellings,
    without_link_targets,
    without_own_markup,
)
from ctxtap.context.model import Context, Passage
from ctxtap.errors import InputError

# It bounds the work for a very short material. The last occurrences are kept.
_MOST_OCCURRENCES = 200
# In characters: room for the tag that opens a link.
_TAG_REACH = 600

_FENCE_LANGUAGE = re.compile(
    r"^([ \t>]*+(?:`{3,}|~{3,})) ?[^`~\s]{1,100}(?=[ \t\r]*$)", re.MULTILINE
)
_HTML_TARGET = re.compile(r"""\b(?:href|src)=["']([^"']*)""")
_TAG_NAME = re.compile(r"<(\w+)")
_LEADING_PUNCTUATION = re.compile(r"\W*")
_CLOSING_PUNCTUATION = re.compile(r"""[.!?。！？”’)]*(?:["'][.!?]?(?=\s|$))?""")


def occurrences(context: Context, text: str, index: WordIndex | None = None) -> list[Place]:
    """Return where a text stands whole, across case, spacing, quotes, escapes and block borders.

    A caller that searches one context many times can pass the `index` of its blocks.
    """
    wanted = spellings(text)
    if not wanted[0]:
        raise InputError(
            f"{text!r} has no words to look for. Quote the instruction or fact itself."
        )
    index = index or WordIndex.of_blocks(context.blocks)
    found = (
        _search(index, wanted)
        or _search_with_document_tags(context, text, wanted)
        or _search_across_markup(index, text, wanted)
        or _search_across_pages(context, index, wanted)
        or _search(index.dehyphenated, wanted)
    )
    text = text.strip()
    return [_with_punctuation(place, text) for place in found if _says_the_same(place, text)]


# In each search, `wanted` is the text's spellings.


def _search(index: WordIndex, wanted: list[list[str]]) -> list[Place]:
    """Return the occurrences of the first spelling that has any."""
    for spelling in wanted:
        if starts := list(index.find(spelling))[-_MOST_OCCURRENCES:]:
            return [index.locate(start, start + len(spelling)) for start in starts]
    return []


def _search_with_document_tags(context: Context, text: str, wanted: list[list[str]]) -> list[Place]:
    """Search for a text that may take in the tags around a pasted document."""
    may_have_tags = "<" in text or "[" in text
    if not may_have_tags or not any(block.inner for block in context.blocks):
        return []
    whole_blocks = [Passage(block, 0, len(block.text)) for block in context.blocks]
    return _search(WordIndex(whole_blocks), wanted)


def _search_across_markup(index: WordIndex, text: str, wanted: list[list[str]]) -> list[Place]:
    """Search for a text when one side has links or HTML tags that the other lacks.

    If both sides have a link, their targets must not differ.
    """
    if found := _search(index.markup_stripped, wanted):
        return found
    if found := _search_as_rendered(index, text):
        return found
    stripped = spellings(without_own_markup(text))
    if stripped == wanted:
        return []
    found = [place for place in _search(index, stripped) if not _ends_in_link(place)]
    if found or "](" in text:
        return found
    return [place for place in _search(index.markup_stripped, stripped) if _has_tags(place, text)]


def _search_as_rendered(index: WordIndex, text: str) -> list[Place]:
    """Search for Markdown that was rendered, which hides its links' targets and code's language."""
    shown = _FENCE_LANGUAGE.sub(r"\1", without_link_targets(text))
    if shown == text:
        return []
    # A tag of the text's own may have been escaped, or else passed through as a tag.
    wanted = [*spellings(shown), *spellings(without_own_markup(shown))]
    found = [place for place in _search(index.markup_stripped, wanted) if not _has_fence(place)]
    return [place for place in found if _has_targets(place, text) and _has_tags(place, text)]


def _has_fence(place: Place) -> bool:
    return any("```" in passage.text for passage in place)


def _has_targets(place: Place, text: str) -> bool:
    """Return whether each link of a text is an HTML link, to the same place, at its occurrence."""
    linked = {unquote(target) for target in _HTML_TARGET.findall(_surroundings(place))}
    return all(unquote(target) in linked for target in link_targets(text))


def _has_tags(place: Place, text: str) -> bool:
    """Return whether each tag of a text is at its occurrence, and not some other in its place."""
    return set(_TAG_NAME.findall(text)) <= set(_TAG_NAME.findall(_surroundings(place)))


def _surroundings(place: Place) -> str:
    """Return an occurrence with the tags that may enclose it, unescaped."""
    texts = [p.block.text[max(0, p.start - _TAG_REACH) : p.end + _TAG_REACH] for p in place]
    return Unescaped(" ".join(texts)).text


def _ends_in_link(place: Place) -> bool:
    return place[0].block.text.startswith("](", place[-1].end)


def _search_across_pages(
    context: Context, index: WordIndex, wanted: list[list[str]]
) -> list[Place]:
    """Search the tool results alone, for a file read in pages has a call between each two."""
    results = context.of_kind("tool_result")
    if len(results) < 2 or not index.contains(wanted[-1][:FEWEST_WORDS]):
        return []
    return _search(WordIndex.of_blocks(results), wanted)


def _says_the_same(place: Place, text: str) -> bool:
    """Return False if the text starts or ends a sentence, and the copy is qualified there."""
    if text[:1].isupper() and negation_before(place[0]):
        return False
    return not (text.endswith((".", "!")) and exception_after(place[-1]))


def _with_punctuation(place: Place, text: str) -> Place:
    """Return an occurrence with the quotes and the full stop that the text has too.

    An edit that moves or deletes the occurrence then leaves none of them behind.
    """
    widened = list(place)
    first = widened[0]
    # The dot of ".NET" is in the passage already.
    in_passage = _matched(_LEADING_PUNCTUATION, first.text, 0)
    opening = _matched(_LEADING_PUNCTUATION, text, 0).removesuffix(in_passage)
    if first.block.text.endswith(opening, 0, first.start):
        widened[0] = Passage(first.block, first.start - len(opening), first.end)
    last = widened[-1]
    if not text[-1].isalnum():
        closing = _matched(_CLOSING_PUNCTUATION, last.block.text, last.end)
        widened[-1] = Passage(last.block, last.start, last.end + len(closing))
    return widened


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    match = pattern.match(text, start)
    return match[0] if match else ""
