"""The page's search: finding a text whatever its case and spacing, and quoting it in place."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import regex

from ctxtap.analysis import grep
from ctxtap.analysis.presence.escapes import Unescaped
from ctxtap.context.model import Span
from ctxtap.context.plaintext import HEADER_LINE
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.store import Store
from ctxtap.text import printable

# In characters. A row shows one line, so the match has to come early in it.
_BEFORE = 32
_AFTER = 80
# A short phrase can occur thousands of times in a text, and more marks than this show nothing new.
_MOST_MATCHES = 50


type Place = Literal["reply", "question", "request", "name"]


class Hit(NamedTuple):
    """A match with the text around it."""

    place: Place
    before: str
    match: str
    after: str


class Search:
    def __init__(self, text: str) -> None:
        self._words = printable(text).split()
        # FULLCASE compares as `str.casefold` does, which is how the index found the capture.
        flags = regex.IGNORECASE | regex.FULLCASE
        self._pattern = regex.compile(r"\s+".join(map(regex.escape, self._words)), flags)

    def spans_in(self, text: str) -> list[Span]:
        """Return the first matches in a text, or else those that its escapes hide."""
        return list(islice(self._spans(text), _MOST_MATCHES))

    def hit_in(self, store: Store, entry: Entry, is_deep: bool) -> Hit | None:
        """Return a capture's most telling match. Only a deep search reads the request."""
        meta = store.open(entry).meta
        for text in [*(meta.reply.texts if meta.reply else []), entry.action or ""]:
            if hit := self._first_hit("reply", text):
                return hit
        hit = self._first_hit("question", entry.question)
        if hit is None and is_deep:
            text = store.text_bytes(entry, "context.txt").decode(errors="replace")
            hit = self._first_hit("request", HEADER_LINE.sub("", text))
        names = [entry.id, entry.model, entry.tag, meta.conversation]
        return hit or self._first_hit("name", " · ".join(filter(None, names)))

    def ids_of_requests(self, store: Store) -> list[str]:
        """Return the captures whose requests have the text. This reads every one."""
        one_word = grep.TextQuery.of(max(self._words, key=len), ignore_case=True)
        entries = store.index.entries(Selection())
        return [
            entry.id
            for entry, text in grep.matching_captures(store, entries, one_word, "context.txt")
            if self._pattern.search(HEADER_LINE.sub("", text))
        ]

    def _spans(self, text: str) -> Iterator[Span]:
        if self._pattern.search(text):
            yield from (match.span() for match in self._pattern.finditer(text))
            return
        unescaped = Unescaped(text)
        for match in self._pattern.finditer(unescaped.text):
            yield unescaped.offset(match.start()), unescaped.offset(match.end())

    def _first_hit(self, place: Place, text: str) -> Hit | None:
        span = next(self._spans(text), None)
        if span is None:
            return None
        start, end = span
        before = text[max(start - _BEFORE, 0) : start]
        if start > _BEFORE:
            before = "…" + re.sub(r"\A\S*\s", "", before)
        after = text[end : end + _AFTER]
        if len(text) > end + _AFTER:
            after += "…"
        return Hit(place, before, text[start:end], after)
