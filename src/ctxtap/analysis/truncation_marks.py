"""The marks that programs leave where they cut or clear a text.

There are three tests, because how much a mark must say depends on what else is known:

- `CUT_MARK` is loose, and takes a bare ellipsis. It is for a place where text is known to be
  missing, to tell a cut from a rewording.
- `explicit_mark` is strict. It is for text that there is nothing to compare with.
- `is_placeholder` is for what stands in place of a text that was cleared whole.
"""

import re
from collections.abc import Iterator

_CUT_WORDS = (
    r"truncat|omit|clip|snip|\bcut\b|trimm|elid|shorten|limit\b|exceed|\bmore\b|continue"
    r"|remaining|too long|hidden"
)
CUT_MARK = re.compile(
    r"…|\.\.\."
    # In brackets: "[12 more lines".
    rf"|[\[(<][^\])>]{{0,80}}(?:{_CUT_WORDS}|\.\.\.|…)"
    # After a ruler, or on a line of its own: "--- output truncated".
    r"|(?:[-=*_~]{2,}|(?<=\n))[^\n.]{0,40}"
    r"(?:truncated|omitted|--more|limit reached|cut off|more lines)",
    re.IGNORECASE,
)

_EXPLICIT_MARK = re.compile(
    # In brackets: "[output truncated]", "(40 lines omitted)".
    r"[\[(<][^\[\]()<>\n]{0,40}(?:truncated|clipped|\d (?:\w{1,20} ){1,2}omitted)"
    r"[^\[\]()<>\n]{0,60}[\])>]"
    # After an ellipsis or a ruler: "…400 tokens truncated", "... 12 more lines omitted".
    r"|(?:…|\.\.\.|---) ?(?:[\d,]{1,12} )?(?:\w{1,20} ){0,2}truncated"
    r"|(?:…|\.\.\.|---) ?[\d,]{1,12} (?:\w{1,20} ){1,2}omitted"
    r"|(?:warning|note): truncated \w{1,20}"
    r"|(?:output|content|result|response|file) (?:was |has been )?truncated"
    # A field of JSON, which may itself be inside a JSON string.
    r'|"(?:is_?)?truncated\\?": ?true',
    re.IGNORECASE,
)
# Every explicit mark has one of these, and looking for them is far quicker than the pattern.
_EXPLICIT_WORDS = (b"truncated", b"clipped", b"omitted")
# In characters: the most of a mark that stands on either side of its word.
_MARK_REACH = 90

_PLACEHOLDER_WORD = re.compile(
    r"\b(?:cleared|removed|omitted|elided|pruned|expired|deleted|hidden|empty|truncated)\b",
    re.IGNORECASE,
)
# In characters. A judgement: a placeholder is one short line, and a longer text is content.
_PLACEHOLDER_LIMIT = 120


def explicit_mark(text: str) -> str | None:
    """Return the first mark that says in words that the text was cut, or None."""
    match = next(explicit_marks(text), None)
    return match[0] if match else None


def explicit_marks(text: str) -> Iterator[re.Match[str]]:
    """Yield each mark that says in words that the text was cut."""
    # In ASCII, since lowering other letters can change a text's length.
    lowered = text.encode("ascii", errors="replace").lower()
    offsets = [found.start() for word in _EXPLICIT_WORDS for found in re.finditer(word, lowered)]
    done = 0
    for offset in sorted(offsets):
        match = _EXPLICIT_MARK.search(text, max(offset - _MARK_REACH, done), offset + _MARK_REACH)
        if match:
            done = match.end()
            yield match


def is_placeholder(text: str) -> bool:
    """Return whether the text is a short note such as "[old result cleared]"."""
    return len(text) < _PLACEHOLDER_LIMIT and _PLACEHOLDER_WORD.search(text) is not None
