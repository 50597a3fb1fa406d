"""What is around a place in a text: its line, what leads up to it, and whether it is code.

These tell a text that *has* a fault from one that *shows* it. Each answer reads a bounded stretch,
or is worked out once for the whole text, so that asking about every match stays linear.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from string import ascii_lowercase

from ctxtap.context.model import Span

# In characters. All are judgements: how much is read on each side of a place, how far back its
# heading may be, and how much of a text's opening tells what kind of text it is.
_REACH = 200
_LEAD_REACH = 800
_OPENING = 3000
# The share of lines that makes a text source code.
_SOURCE_SHARE = 0.3
# So do this many imports or definitions in this many characters at its start.
_DECLARATIONS = 2
_HEAD = 10_000
# How many different words of the trade make a text one about programming.
_PROGRAMMING_WORDS = 3
# A text with this many look-alikes and no fault is about them, and is not read further.
_MOST_MATCHES = 200

_FENCE = re.compile(r"```+(?P<language>[\w+#-]{1,20}\r?\n)?|~~~+")
_INLINE_CODE = re.compile(r"`[^`\n]{1,300}`")
_STARTS_AS_CODE = re.compile(
    r"[})\]]+[,;]?$|//|/\*|#!|@\w|[\w.\[\]]{1,60} ?[:+]?= ?\S"
    r"|(?:import|from|def|class|const|let|var|func|fn|return|export|package|echo|assert|elif) "
    r"|(?:public|private|#include|SELECT|INSERT INTO|>>>|\$) "
)
# Each choice begins with a literal character, which lets `re` skip quickly to the next.
_HOLDS_CODE = re.compile(
    r";$|\{$|=>|===|!==|&&|\|\||\((?<=\w\()(?:\)|f?[\"']|\w{1,40}[=,.])"
    r"|</?(?:div|span|p|a|h[1-6]|li|ul|td|tr|html|body|script|button|img|template)[ >]"
)
_DECLARATION = re.compile(
    r"\n(?:import [\w{*\"]|from [\w.]{1,100} import |def \w{1,100}\(|class \w{1,100}[(:]|/\*\*"
    r"|#(?:include|define|if|pragma)|export |(?:const|var) \w{1,100} = |package \w|using \w)"
)
_NUMBERED_LINE = re.compile(r"\d{1,7}(?:\t|→|\| |: )|[\w./-]{1,200}:\d{1,7}:")
_LIST_ITEM = re.compile(r"\s*(?:[-*•|>]|\d{1,3}[.)])")
_PROGRAMMING = re.compile(
    r"\b(?:javascript|typescript|python|java|ruby|php|golang|rust|react|vue|angular|node|sql|html"
    r"|css|api|function|class|component|method|variable|compiler?|debug|code|coding|npm|git|import"
    r"|framework|library|repository|syntax|boolean|array|string)s?\b"
)
_BUG_TALK = re.compile(
    r"\b(?:bugs?|debug\w*|console|traceback|stack trace|stringif\w+|tostring|repr|seriali[sz]\w+"
    r"|javascript|typescript|python|my (?:code|app|script|page|site|program|function|template)"
    r"|render(?:s|ed|ing)?|instead of|mojibake|garbled|encoding|(?:un)?escap(?:e[ds]?|ing))\b"
)
_SHOWING = re.compile(
    r"\b(?:show(?:s|ed|ing|n)|display\w*|print\w*|log(?:s|ged)|outputs|returns|says|appear\w*"
    r"|see|seeing|saw|getting|i get|i got|gives|becomes?|comes? (?:out|back)|turn\w* into|avoid"
    r"|never|(?:do not|don't) (?:use|write)"
    r"|literal\w*|means?|why|fix\w*|such as|like|e\.g|examples?|error|exception)\b"
)
_LABEL = re.compile(r"(?:[:：=]|>|^)[\s*\"'`\[(-]*$")
_END_OF_VALUE = re.compile(r"[\s*`)\]]*(?:$|[.,;|]\s*$|[\"']\s*(?:$|[,}\]])|</|\\n)")
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "「": "」"}


def looks_like_source(text: str) -> bool:
    """Return whether a text is source code or a listing of a file. JSON is neither."""
    opening = text[:_OPENING].lstrip()
    if opening.startswith(('{"', "[{", '["', "{\n", "[\n", "{'")):
        return False
    # A file may open with a licence, or be mostly comments. Fenced code is only quoted in a text.
    head = text[:_HEAD]
    if "```" not in head and len(_DECLARATION.findall(head)) >= _DECLARATIONS:
        return True
    lines = [line.strip()[:_REACH] for line in opening.splitlines() if line.strip()]
    count = sum(bool(_NUMBERED_LINE.match(line) or _is_code_line(line)) for line in lines)
    return count >= max(2, _SOURCE_SHARE * len(lines))


def _is_code_line(line: str) -> bool:
    return bool(_STARTS_AS_CODE.match(line) or _HOLDS_CODE.search(line))


def first_matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Return as many of a pattern's matches as are worth looking at one by one."""
    return islice(pattern.finditer(text), _MOST_MATCHES)


class Surroundings:
    """Answers questions about spans of one text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def before(self, span: Span) -> str:
        """Return what precedes a span on its line."""
        return self._text[max(span[0] - _REACH, 0) : span[0]].rpartition("\n")[2]

    def after(self, span: Span) -> str:
        """Return what follows a span on its line."""
        return self._text[span[1] : span[1] + _REACH].partition("\n")[0]

    def rest_of_line(self, span: Span) -> str:
        """Return a span's line without the span, in lower case."""
        return f"{self.before(span)} {self.after(span)}".lower()

    def lead_in(self, span: Span) -> str:
        """Return, in lower case, the nearest line above that introduces what follows it."""
        *above, _own = self._text[max(span[0] - _LEAD_REACH, 0) : span[0]].split("\n")
        has_passed_text = False
        for line in map(str.strip, reversed(above)):
            if line.rstrip("*").endswith((":", "：")) or line.startswith("#"):
                return line.lower()
            if not line and has_passed_text:
                break
            has_passed_text = has_passed_text or bool(line and not _LIST_ITEM.match(line))
        return ""

    def is_whole_text(self, span: Span) -> bool:
        return self._trimmed_length <= span[1] - span[0]

    def is_value(self, span: Span) -> bool:
        """Return whether a span is all of its line, or all that follows a label or a tag."""
        return bool(_LABEL.search(self.before(span)) and _END_OF_VALUE.match(self.after(span)))

    def is_quoted(self, span: Span) -> bool:
        closing = _QUOTES.get(self.before(span)[-1:])
        return closing is not None and self.after(span).lstrip(".,").startswith(closing)

    def is_in_backticks(self, span: Span) -> bool:
        """Return whether a span is in a fenced block, or in inline code."""
        if bisect_right(self._fences, span[0]) % 2:
            return True
        before = self.before(span)
        line = before + self._text[span[0] : span[0] + _REACH].partition("\n")[0]
        return any(code.start() < len(before) < code.end() for code in _INLINE_CODE.finditer(line))

    def fills_a_fence(self, span: Span) -> bool:
        """Return whether a span is all that a fenced block holds, as a template's input may be."""
        above = self._text[max(span[0] - 20, 0) : span[0]].rstrip()
        below = self._text[span[1] : span[1] + 20].lstrip()
        opens = above.rstrip(ascii_lowercase).endswith("```")
        is_inside = bisect_right(self._fences, span[0]) % 2 == 1
        return is_inside and opens and below.startswith("```")

    def is_code(self, span: Span) -> bool:
        """Return whether a span is in backticks, or on a line that reads as source code."""
        line = f"{self.before(span)}_{self.after(span)}".strip()
        return self.is_in_backticks(span) or _is_code_line(line)

    def is_next_to_code(self, span: Span) -> bool:
        """Return whether the line above a span or the one below reads as source code."""
        above = self._text[max(span[0] - 2 * _REACH, 0) : span[0]].split("\n")[-2:-1]
        below = self._text[span[1] : span[1] + 2 * _REACH].split("\n")[1:2]
        return any(_is_code_line(line.strip()) for line in (*above, *below))

    def is_shown(self, span: Span) -> bool:
        """Return whether the words near a span present it as an example, or as a symptom."""
        near = f"{self.lead_in(span)} {self.rest_of_line(span)}"
        return bool(_SHOWING.search(near) or _BUG_TALK.search(near))

    @cached_property
    def talks_of_bugs(self) -> bool:
        """Whether the text's opening or its end speaks of faults in programs."""
        return _BUG_TALK.search(self._ends) is not None

    @cached_property
    def is_about_programming(self) -> bool:
        return len(set(_PROGRAMMING.findall(self._ends))) >= _PROGRAMMING_WORDS

    @cached_property
    def _ends(self) -> str:
        return f"{self._text[:_OPENING]} {self._text[_OPENING:][-_OPENING:]}".lower()

    @cached_property
    def _trimmed_length(self) -> int:
        return len(self._text.strip())

    @cached_property
    def _fences(self) -> list[int]:
        """Where each fenced block begins and ends."""
        edges: list[int] = []
        for fence in _FENCE.finditer(self._text):
            # A fence that names a language opens a block, even if the last was never closed.
            if not (fence["language"] and len(edges) % 2):
                edges.append(fence.start())
        return edges
