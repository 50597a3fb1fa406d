"""What counts as a word when two texts are compared.

A text is often re-wrapped, quoted or marked up on its way into a request. So case, spacing,
punctuation and Markdown's marks are no part of any word. What changes the meaning is kept: a number
keeps its sign and its decimal point, a name keeps its symbols ("C#", "C++", ".NET", "--force"), and
any other symbol, such as "$" or "<", is a word of its own.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from ctxtap.analysis.presence.escapes import Unescaped

# Thai, Lao, Japanese and Chinese have no spaces, so each of their characters counts as a word.
_UNSPACED_SCRIPTS = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_LETTER_OR_DIGIT = rf"[^\W_{_UNSPACED_SCRIPTS}]"
_IGNORED = (
    r"""\s"'`*_~.,;:!?()\[\]{}|\\/#\-‐-―‘-‟•…«»‹›¡¿、。「-』，．：；！？（）"""
    r"\x00-\x1f\u00ad\u200b-\u200f\u2060\ufeff"
)
# "Don't" and "cannot" are two words each, like "do not" and "can not".
_HALF_OF_CONTRACTION = r"(?i:[a-z]{2,6}(?=n['’]t\b)|n['’]t\b|can(?=not\b))"
# The minus of "-5" and the point of ".5".
_START_OF_NUMBER = r"(?:(?<![\w\-])[-−](?=\d))?(?:(?<![\w.])\.(?=\d))?"
# Letters, digits, combining accents, and the marks inside "1,200.50", "9:30" and "3/4".
_BODY = rf"(?:{_LETTER_OR_DIGIT}++|[\u0300-\u036f]|(?<=\d)[.,:/](?=\d))++"
# Only Latin-1, because a class with any later character compiles too slowly to be repeated.
_ALPHANUMERIC = r"[0-9A-Za-zÀ-ÿ]"
# The symbols that start ".NET", "--force" and "!important". Straight after a word or after other
# punctuation they are only punctuation, even with quotes or Markdown's marks between. So is the dot
# of ".then(", because code is often wrapped before it.
_WORD_OR_PUNCTUATION = rf"(?:{_ALPHANUMERIC}|[)\].!?-])"
_INLINE_MARK = r"""[*_`~\\"'‘-‟]"""
# A lookbehind has a fixed width, so each number of marks needs its own. `init\_\_\.py` has five.
_MOST_MARKS = 5
_STARTS_AFRESH = "".join(
    rf"(?<!{_WORD_OR_PUNCTUATION}{_INLINE_MARK}{{{count}}})" for count in range(_MOST_MARKS + 1)
)
_LEADING_SYMBOL = (
    rf"(?=[.!-]){_STARTS_AFRESH}(?:\.(?=[A-Za-z][\w\\]*+(?!\())|(?:-\\?-|!)(?=[A-Za-z]))"
)
# The symbols that end "C#", "C++" and "18+", each of which Markdown may escape. After a longer word
# "#" only means "number", and between two operands "+" is a word of its own.
_PLUS = r"(?:\\?[+＋])"
_TRAILING_SYMBOL = (
    rf"(?<=[A-Za-zＡ-ｚ])(?<!{_ALPHANUMERIC}{{2}})\\?[#＃♯](?![A-Za-z])"
    rf"|{_PLUS}{{2}}|{_PLUS}(?!{_ALPHANUMERIC}|[(=$])"
)
_WORD = re.compile(
    rf"{_HALF_OF_CONTRACTION}"
    rf"|(?:{_LEADING_SYMBOL}|{_START_OF_NUMBER}){_BODY}(?:{_TRAILING_SYMBOL})?"
    rf"|!=|[^{_IGNORED}]"
)

_GROUPED_DIGITS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
# NFKC puts a space into a few characters, and `WordIndex` separates words by spaces.
_PLAIN_CHARACTERS = str.maketrans({"−": "-", "♯": "#", "\\": None, " ": None})
_UNCONTRACTED = {"n't": "not", "n’t": "not"}
# What is left of "can't" and "won't". Anywhere else, "CA" and "wo" are words of their own.
_IRREGULAR_STEMS = {"ca": "can", "wo": "will"}
_LINK_TARGET = re.compile(r"\]\(([^()\s]{1,500})\)")
# A text says the same without these tags.
_PLAIN_TAGS = r"a|b|i|u|p|br|em|strong|code|span|li|ul|ol|div|td|tr|h\d"
# Rendering adds these too. But a rule that has one, as "Never use <img>", is likely to be about it.
_RENDERED_TAGS = r"s|hr|del|sub|sup|pre|blockquote|img|dl|dt|dd|table|thead|tbody|tfoot|th"
_REST_OF_TAG = r"\b[^<>]{0,600}>"
_OWN_MARKUP = re.compile(rf"{_LINK_TARGET.pattern}|</?(?:{_PLAIN_TAGS}){_REST_OF_TAG}")
_LINK_TARGET_OR_TAG = re.compile(
    rf"{_LINK_TARGET.pattern}|</?(?:{_PLAIN_TAGS}|{_RENDERED_TAGS}){_REST_OF_TAG}"
)
_DECORATION = re.compile(
    r"(?m)^(?:[ \t]*+(?:"
    r"\d{1,6}(?:\t|→|: |:$| ?\| )|L\d+: "  # line numbers
    r"|>+(?=[ \n])|[+%](?!\d)|;+(?= )|REM "  # marks of quotes, diffs and comments
    r"|[\w./-]{1,200}\.\w{1,8}[:-]\d{1,6}[:-]"  # grep's file and line
    r"|\d{1,3}[.)](?= )|[•◦▪]"  # list markers
    r"))++"
    r"|\x1b\[[0-9;]*m"  # a terminal's colour, anywhere in the line
)
# It bounds the memory of a process that runs for long, such as the UI.
_MOST_CACHED_CHUNKS = 500_000


class _ChunkCache(dict[str, tuple[str, ...]]):
    """The words of each chunk, which is a run of characters between spaces.

    Most chunks come again and again, and this is the innermost loop of every search. A lookup in
    a dict is quicker than a call through `lru_cache`.
    """

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        if len(self) > _MOST_CACHED_CHUNKS:
            self.clear()
        found = _split_chunk(chunk)
        self[chunk] = found
        return found


def _split_chunk(chunk: str) -> tuple[str, ...]:
    # Most chunks are one plain word, perhaps with punctuation around it, and need no pattern.
    core = chunk.lstrip("(\"'`*").rstrip(".,:;)\"'`*")
    if not core.isascii() or not core.isalpha() or "cannot" in core.lower():
        return _words_by_pattern(chunk)
    return (core.lower(),)


def _words_by_pattern(chunk: str) -> tuple[str, ...]:
    found = [_normalized(word) for word in _WORD.findall(chunk)]
    for position in range(len(found) - 1):
        if found[position + 1] == "not":
            found[position] = _IRREGULAR_STEMS.get(found[position], found[position])
    return tuple(found)


words_of_chunk = _ChunkCache().__getitem__


def words(text: str) -> list[str]:
    """Return the words of a text, each in its one normal spelling."""
    chunks = without_decoration(text).split()
    return list(chain.from_iterable(map(words_of_chunk, chunks)))


def word_matches(text: str, start: int) -> Iterator[re.Match[str]]:
    """Yield the words of a text without decoration, as written, from the chunk at `start` on."""
    return _WORD.finditer(text, start)


def spellings(text: str) -> list[list[str]]:
    """Return the words of a text as it stands and, if they differ, with its escapes read."""
    as_written = words(text)
    unescaped = words(Unescaped(text).text)
    return [as_written] if unescaped == as_written else [as_written, unescaped]


def without_symbols(word: str) -> str:
    """Return a word without the symbols at its ends: "c" for "c#", and "net" for ".net"."""
    return word.lstrip(".!-").rstrip("#+")


def without_decoration(text: str) -> str:
    """Return a text with line numbers, list markers and the like blanked out. Offsets stay."""
    return _DECORATION.sub(_blanked, text)


def without_markup(text: str) -> str:
    """Return a text with its link targets and HTML tags blanked out. Offsets stay."""
    return _LINK_TARGET_OR_TAG.sub(_blanked, text)


def without_own_markup(material: str) -> str:
    """Return a text without the link targets and the tags that its copy may lack."""
    return _OWN_MARKUP.sub(_blanked, material)


def without_link_targets(text: str) -> str:
    return _LINK_TARGET.sub(" ", text)


def link_targets(text: str) -> list[str]:
    """Return where a text's Markdown links lead."""
    return _LINK_TARGET.findall(text)


def has_markup(text: str) -> bool:
    return _LINK_TARGET_OR_TAG.search(text) is not None


def _blanked(match: re.Match[str]) -> str:
    return " " * len(match[0])


@lru_cache(maxsize=2**16)
def _normalized(word: str) -> str:
    word = unicodedata.normalize("NFKC", word).casefold()
    if word.isalpha():
        return word
    word = word.translate(_PLAIN_CHARACTERS)
    if _GROUPED_DIGITS.fullmatch(word):
        return word.replace(",", "")
    return _UNCONTRACTED.get(word, word)
