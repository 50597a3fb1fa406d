"""Which texts are most about a subject, by the words that they share with it (BM25).

The ranking claims nothing. It only says what to read, or to test, first.
"""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise

from ctxtap.analysis.conflicts.english import stem

# Thai, Lao, Japanese and Chinese, which put no spaces between words.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")


def most_related(subject: str, texts: Sequence[str], count: int) -> list[int]:
    """Return the indices of up to `count` texts that share words with a subject, best first."""
    query = " OR ".join(f'"{term}"' for term in dict.fromkeys(_terms(subject)))
    if not query:
        return []
    rows = [(index, " ".join(_terms(text))) for index, text in enumerate(texts)]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE texts USING fts5(terms)")
        database.executemany("INSERT INTO texts (rowid, terms) VALUES (?, ?)", rows)
        best = database.execute(
            "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank, rowid LIMIT ?",
            (query, count),
        )
        return [index for (index,) in best]


def _terms(text: str) -> list[str]:
    """Return the stems of a text's words, and pairs of characters where it has no spaces."""
    terms = []
    for match in _WORD.finditer(text):
        if match["unspaced"]:
            terms += [first + second for first, second in pairwise(match[0])]
        elif root := stem(match[0]):
            terms.append(root)
    return terms
