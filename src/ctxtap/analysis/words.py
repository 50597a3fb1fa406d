"""Text as a sequence of words, so that case, spacing, quotes and escapes stop mattering and numbers do not."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

from ctxtap.context.model import Block, Passage
from ctxtap.context.render import unescape

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_IGNORED = (
    r"""\s"'`*_~.,;:!?()\[\]{}|\\/#\-‐-―‘-‟•…«»‹›¡¿、。「-』，．：；！？（）"""
    r"\x00-\x1f\u00ad\u200b-\u200f\u2060\ufeff"
)
_WORD = re.compile(
    r"(?i:[a-z]{2,6}(?=n['’]t\b)|n['’]t\b|can(?=not\b))|"
    rf"(?:(?<![\w\-])[-−](?=\d))?(?:(?<![\w.])\.(?=\d))?(?:[^\W_{_UNSPACED}]++|[\u0300-\u036f]|(?<=\d)[.,:/](?=\d))++"
    rf"|!=|[^{_IGNORED}]"
)
_ESCAPE = re.compile(
    r"\\{1,8}u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[dD][c-fC-F][0-9a-fA-F]{2}|\\{1,8}u[0-9a-fA-F]{4}"
    r'|\\\\(?!\\{0,8}["nrt])|\\{1,8}["/nrt]'
)
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_CONTRACTED = {"n't": "not", "n’t": "not", "ca": "can", "wo": "will"}
_MARKUP = re.compile(r"\]\([^()\s]{1,500}\)|</?(?:a|b|i|u|p|br|em|strong|code|span|li)\b[^<>]{0,300}>|&#?\w{2,8};")
_DRESSING = re.compile(r"(?m)^[ \t]*>(?=[ >\n])|\x1b\[[0-9;]*m")  # Markdown quote marks and colour codes


def words(text: str) -> list[str]:
    return [_folded(word) for word in _WORD.findall(_undressed(text))]


def spellings(text: str) -> list[list[str]]:
    """The words of a text as it stands and, if it differs, with its JSON escapes read."""
    found = [words(text)]
    if "\\" in text and (other := words(Unescaped(text).text)) != found[0]:
        found.append(other)
    return found


def _undressed(text: str) -> str:
    return _DRESSING.sub(lambda match: " " * len(match[0]), text) if ">" in text or "\x1b" in text else text


@lru_cache(maxsize=65536)
def _folded(word: str) -> str:
    word = unicodedata.normalize("NFKC", word).casefold().replace("−", "-").replace(" ", "")
    return word.replace(",", "") if _THOUSANDS.fullmatch(word) else _CONTRACTED.get(word, word)


def without_markup(text: str) -> str:
    """Link targets, inline tags and entities blanked out, so that every offset stays."""
    return _MARKUP.sub(lambda match: (html.unescape(match[0]) if match[0][0] == "&" else "").ljust(len(match[0])), text)


class Unescaped:
    """A text with its JSON escapes read, however deeply nested, and the way back to its own offsets."""

    def __init__(self, original: str) -> None:
        self._ends: list[int] = []
        self._shifts = [0]

        def read(match: re.Match[str]) -> str:
            plain = "\\" if match[0] == "\\\\" else unescape(re.sub(r"\\+", r"\\", match[0]))
            self._shifts.append(self._shifts[-1] + len(match[0]) - len(plain))
            self._ends.append(match.end() - self._shifts[-1])
            return plain

        self.text = _ESCAPE.sub(read, original) if "\\" in original else original

    def offset(self, at: int) -> int:
        return at + self._shifts[bisect_right(self._ends, at)]


class Wording:
    """The words of some passages, in order, each traceable to its place."""

    def __init__(self, passages: Sequence[Passage], loose: bool = False) -> None:
        self.passages = passages
        self._plain = [Unescaped(without_markup(passage.text) if loose else passage.text) for passage in passages]
        each = [words(plain.text) for plain in self._plain]
        self.words = [word for found in each for word in found]
        self.starts = [0, *accumulate(map(len, each))]
        """The index of each passage's first word, and the total."""

    @cached_property
    def _joined(self) -> str:
        return f" {' '.join(self.words)} "

    def find(self, wanted: Sequence[str]) -> Iterator[int]:
        """The index of the first word of each occurrence."""
        needle, at, index = f" {' '.join(wanted)} ", 0, 0
        while wanted and (found := self._joined.find(needle, at)) >= 0:
            index += self._joined.count(" ", at, found)
            yield index
            at, index = found + len(needle) - 1, index + len(wanted)

    def owner(self, index: int) -> int:
        return bisect_right(self.starts, index) - 1

    def place(self, first: int, end: int) -> list[Passage]:
        """Where words `first` to `end` stand: one passage for each block that they run through."""
        found = []
        for number in range(self.owner(first), self.owner(end - 1) + 1):
            passage, plain, base = self.passages[number], self._plain[number], self.starts[number]
            spans = [word.span() for word in _WORD.finditer(_undressed(plain.text))][max(first - base, 0) : end - base]
            if spans:
                start, stop = (passage.start + plain.offset(at) for at in (spans[0][0], spans[-1][1]))
                found.append(Passage(passage.block, start, stop))
        return found


def contents(blocks: Sequence[Block]) -> Wording:
    return Wording([Passage(block, *block.content) for block in blocks])
