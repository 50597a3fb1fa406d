"""`ctxtap grep`: where a text was sent, or said."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ctxtap.analysis.with_origins import with_origins
from ctxtap.context.masks import MASK_OF_WARNING
from ctxtap.context.model import Passage, character_at
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.unseen_reasons import UnseenReason
from ctxtap.errors import InputError
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.meta import BlockRow
from ctxtap.store.store import Store
from ctxtap.text import compile_regex, head, printable

# In characters: a few words on each side of a match, and a bound on a long match.
_AROUND = 40
_EXCERPT_LENGTH = 200
# Parsing a capture to find a hit's owner and origin takes far longer than searching its text.
_MOST_PARSED = 20


@dataclass(frozen=True)
class Hit:
    """The first match in one block, or in a reply."""

    capture: str
    block: str | None
    kind: str
    depth: float | None
    """From 0 at the context's start to 1 at its end."""
    name: str | None
    excerpt: str
    unseen: UnseenReason | None = None
    """Why the model did not see it, if that is so. It then has no depth."""
    maybe_unseen: UnseenReason | None = None
    origin: Origin | None = None
    owner: Owner | None = None
    """This and `origin` are None in a reply, and once `_MOST_PARSED` captures have been parsed."""


@dataclass(frozen=True)
class TextQuery:
    """What to look for."""

    pattern: re.Pattern[str]
    needle: bytes
    """Bytes that every match holds, or none. Most files are ruled out by them without decoding."""

    @classmethod
    def of(cls, text: str, regex: bool = False, ignore_case: bool = False) -> "TextQuery":
        if not text:
            raise InputError("The text to look for is empty.")
        flags = re.MULTILINE
        if ignore_case:
            flags |= re.IGNORECASE
        if regex:
            return cls(compile_regex(text, flags), needle=b"")
        # The stored text was made printable, and may end its lines in either way.
        text = printable(text)
        lines = re.split(r"\r?\n", text)
        pattern = compile_regex(r"\r?\n".join(map(re.escape, lines)), flags)
        needle = max(text.splitlines(), key=len).encode()
        if ignore_case:
            # Bytes know the case of ASCII letters only.
            needle = needle.lower() if needle.isascii() else b""
        return cls(pattern, needle)

    def matching_text(self, data: bytes) -> str | None:
        """Return the data as text if it has a match, and otherwise None."""
        if self.needle:
            haystack = data.lower() if self.pattern.flags & re.IGNORECASE else data
            if self.needle not in haystack:
                return None
        text = data.decode(errors="replace")
        return text if self.pattern.search(text) else None


def search(
    store: Store, entries: Sequence[Entry], query: TextQuery, in_replies: bool, project: Project
) -> list[Hit]:
    """Return the hits in the captures' requests, or their replies, in the order of `entries`."""
    file_name = "reply.txt" if in_replies else "context.txt"
    request_hits = partial(_request_hits, matches=_MatchedPassages(project))
    find_hits = _reply_hits if in_replies else request_hits
    by_folder = {
        entry.folder: list(find_hits(store.open(entry), text, query.pattern))
        for entry, text in matching_captures(store, entries, query, file_name)
    }
    return [hit for entry in entries for hit in by_folder.get(entry.folder, ())]


def has_masks(store: Store, entries: Sequence[Entry], in_replies: bool = False) -> bool:
    """Return whether a mask stands in any of the captures' requests, or of their replies."""
    file_name = "reply.txt" if in_replies else "context.txt"
    for request_code, label in MASK_OF_WARNING.items():
        code = f"{request_code}-response" if in_replies else request_code
        with_label = matching_captures(store, entries, TextQuery.of(label), file_name)
        if any(store.open(entry).meta.has_warning(code) for entry, _ in with_label):
            return True
    return False


def matching_captures(
    store: Store, entries: Sequence[Entry], query: TextQuery, file_name: str
) -> Iterator[tuple[Entry, str]]:
    """Yield each capture whose file of that name has a match, with its text, in storage order."""
    for entry in store.in_storage_order(entries):
        text = query.matching_text(store.text_bytes(entry, file_name))
        if text is not None:
            yield entry, text


class _MatchedPassages:
    """Finds whose text a match is, once for each block however many requests resend it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_block: dict[str, Passage] = {}
        self._parsed: dict[str, Capture] = {}

    def at(self, capture: Capture, row: BlockRow, offset: int) -> Passage | None:
        if row.hash in self._by_block:
            return self._by_block[row.hash]
        if capture.id not in self._parsed:
            if len(self._parsed) >= _MOST_PARSED or not capture.is_parsed:
                return None
            self._parsed[capture.id] = with_origins(capture, self._project)
        try:
            block = self._parsed[capture.id].context.blocks[row.index]
        except InputError:  # Its text can be searched even if its body is damaged.
            return None
        return self._by_block.setdefault(row.hash, character_at(block, offset))


def _request_hits(
    capture: Capture, text: str, pattern: re.Pattern[str], matches: _MatchedPassages
) -> Iterator[Hit]:
    total = sum(row.tokens for row in capture.meta.blocks) or 1
    tokens_before = 0
    for row in capture.meta.blocks:
        start, end = row.span
        if match := pattern.search(text, start, end):
            # Take the block's tokens to be spread evenly over its text.
            tokens_into_block = row.tokens * (match.start() - start) / (end - start)
            depth = round((tokens_before + tokens_into_block) / total, 3)
            hit = Hit(capture.id, row.id, row.kind, depth, row.name, _excerpt(match))
            if passage := matches.at(capture, row, match.start() - start):
                hit = replace(hit, origin=passage.origin, owner=passage.owner)
            yield _with_marks(hit, row, match.start() - start)
        tokens_before += row.tokens


def _with_marks(hit: Hit, row: BlockRow, offset: int) -> Hit:
    """Return a hit at an offset in a block, with the reason that the model may not have seen it."""
    if any(start <= offset < end for start, end in row.seen_spans):
        return hit
    if row.unseen:
        return replace(hit, depth=None, unseen=row.unseen)
    return replace(hit, maybe_unseen=row.maybe_unseen)


def _reply_hits(capture: Capture, text: str, pattern: re.Pattern[str]) -> Iterator[Hit]:
    if match := pattern.search(text):
        excerpt = _excerpt(match)
        yield Hit(capture.id, block=None, kind="reply", depth=None, name=None, excerpt=excerpt)


def _excerpt(match: re.Match[str]) -> str:
    """Return a match with a little of its line on each side, and an ellipsis where that is cut."""
    text = match.string
    line_start = text.rfind("\n", 0, match.start()) + 1
    line_end = text.find("\n", match.end(), match.endpos)
    if line_end < 0:
        line_end = match.endpos
    start = max(match.start() - _AROUND, line_start, match.pos)
    end = min(match.end() + _AROUND, line_end)
    excerpt = head(text[start:end], _EXCERPT_LENGTH)
    if start > line_start:
        excerpt = "…" + excerpt
    if end < line_end:
        excerpt += "…"
    return excerpt
