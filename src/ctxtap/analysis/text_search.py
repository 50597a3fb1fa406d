"""Ranking texts by the words that they share with a query (BM25, as SQLite's FTS5 has it)."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import pairwise

from ctxtap.analysis.conflicts.english import stem

# Thai, Lao, Japanese and Chinese, which put no spaces between words.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_UNSPACED_RUN = re.compile(rf"[{_UNSPACED}]+")
# One of these is often a word by itself.
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff]")
# The scripts of India write vowels as marks, which a pattern does not take for letters.
_SPACED_WORD = re.compile(rf"[\u0900-\u0963\u0966-\u0dff]+|[^\W_{_UNSPACED}]+")


def terms_of(text: str) -> list[str]:
    """Return the stems of a text's words, and pairs of characters where it has no spaces."""
    text = unicodedata.normalize("NFKC", text)
    terms = list(filter(None, map(stem, _SPACED_WORD.findall(text))))
    if not text.isascii():
        for run in _UNSPACED_RUN.findall(text):
            terms += [first + second for first, second in pairwise(run)]
        terms += _IDEOGRAPH.findall(text)
    return terms


class TextIndex:
    """Some texts, each given as its terms and known by its position. Close it after use."""

    def __init__(self, terms_of_texts: Iterable[Sequence[str]]) -> None:
        self._database = sqlite3.connect(":memory:")
        self._database.execute("CREATE VIRTUAL TABLE texts USING fts5(terms, content='')")
        rows = enumerate(map(" ".join, terms_of_texts))
        self._database.executemany("INSERT INTO texts (rowid, terms) VALUES (?, ?)", rows)

    def scores(self, terms: Iterable[str], as_prefixes: bool = False) -> dict[int, float]:
        """Return the score of each text that has any of the terms, best first."""
        ending = "*" if as_prefixes else ""
        query = " OR ".join(f'"{term}"{ending}' for term in dict.fromkeys(terms))
        if not query:
            return {}
        rows = self._database.execute(
            "SELECT rowid, -rank FROM texts WHERE texts MATCH ? ORDER BY rank, rowid", (query,)
        )
        return dict(rows)

    def close(self) -> None:
        self._database.close()


def most_related(subject: str, texts: Sequence[str], count: int) -> list[int]:
    """Return the indices of up to `count` texts that share words with a subject, best first."""
    with closing(TextIndex(map(terms_of, texts))) as index:
        return list(index.scores(terms_of(subject)))[:count]
