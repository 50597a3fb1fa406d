"""`garbled-text`: text that was decoded with the wrong encoding, or lost its characters."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.analysis.detectors.standing import Text
from ctxtap.analysis.detectors.surroundings import first_matches
from ctxtap.context.model import Span
from ctxtap.text import clip


def _continuations(encoding: str) -> str:
    """Return a pattern for what a later byte of a UTF-8 character is in another encoding."""
    characters = bytes(range(0x80, 0xC0)).decode(encoding, errors="ignore")
    return f"[{re.escape(characters)}\x80-\x9f]"


_WESTERN = _continuations("cp1252")
# The look of UTF-8 that was read as something else. ftfy is slow to load, so it sees only these.
_SUSPECT = re.compile(
    rf"[Â-ÅÎ-Ñ×-Ù]{_WESTERN}|[à-ð]{_WESTERN}{{2}}"
    rf"|[РС]{_continuations('cp1251')}[РС]{_continuations('cp1251')}[РС]|вЂ"
    rf"|‚Ä|√{_continuations('mac_roman')}|ΓÇ|├{_continuations('cp437')}"
)
# Where a suspect may begin. One set of characters is found many times sooner than a choice.
_SUSPECTS_START = re.compile(r"[Â-ÅÎ-Ñ×-Ùà-ðРСв‚√Γ├](?=[^\0-\x7fа-я─])")
_LOST = {
    "\ufffd": re.compile("\ufffd+"),
    # The same character, after a second wrong reading as Chinese.
    "锟斤拷": re.compile("(?:锟斤拷)+"),
    # Words of another script that were written out as ASCII.
    "???": re.compile(
        r"\?\?(?<![\w?]\?\?)\?{0,30}(?:[ ,.]{1,2}\?{2,30}){2,30}|\?{12,60}(?<!\w.{12})"
    ),
    # Cyrillic or Greek in an old code page, read as Western text.
    "î": re.compile(r"[À-ÿ][À-ÿ]{4,30}(?:[ ,.]{1,2}[À-ÿ]{1,30}){2,30}"),
    # UTF-16 that was read a byte at a time.
    "\0": re.compile(r"\0(?:[ -~]\0){6,40}"),
}
_ABOUT_ENCODINGS = re.compile(
    r"mojibake|garbled|encod|decod|unicode|utf-?8|latin-?1|1252|8859|charset|replacement char"
    r"|u\+fffd|文字化け|乱码",
    re.IGNORECASE,
)
# In characters: what ftfy is shown on each side of a suspect, and how far off a text may say that
# it is about encodings. Both are judgements.
_SHOWN = 25
_TALK_REACH = 1000
# ftfy takes a moment for each, and real mojibake shows in the first few.
_MOST_SUSPECTS = 20


class _Garble(NamedTuple):
    span: Span
    meant: str | None
    """The text as it was before, if that can be worked out."""


def detect(given: DetectorInput) -> Iterator[Finding]:
    for stretch in given.stretches:
        garble = stretch.text.scanned(_first_garble)
        if garble is None:
            continue
        quote = clip(_excerpt(stretch.text, garble.span))
        if garble.meant is None:
            complaint = f"has lost characters to a wrong encoding: “{quote}”."
            fix = "Read the source in the encoding that it has, and never cut it between bytes."
        else:
            complaint = f"has “{quote}”, which is “{clip(garble.meant)}” in the wrong encoding."
            fix = "Read the source as UTF-8. If it was saved like this, mend it there."
        yield Finding.at(stretch.passage(*garble.span), "garbled-text", complaint, fix)


def _first_garble(text: Text) -> _Garble | None:
    return _mojibake(text) or _lost_characters(text)


def _mojibake(text: Text) -> _Garble | None:
    if text.content.isascii():
        return None
    starts = _SUSPECTS_START.finditer(text.content)
    suspects = (_SUSPECT.match(text.content, start.start()) for start in starts)
    for match in islice(filter(None, suspects), _MOST_SUSPECTS):
        if _is_discussed(text, match.span()):
            continue
        import ftfy

        excerpt = _excerpt(text, match.span())
        meant = ftfy.fix_encoding(excerpt)
        if meant == excerpt and match[0] == "ΓÇ":
            # ftfy passes over a dash or a quote that a Windows console has read as code page 437.
            meant = excerpt.encode("cp437", errors="replace").decode(errors="replace")
        if meant != excerpt:
            return _Garble(match.span(), meant)
    return None


def _lost_characters(text: Text) -> _Garble | None:
    for key, pattern in _LOST.items():
        if key not in text.content:
            continue
        matches = first_matches(pattern, text.content)
        spans = [match.span() for match in matches if not _is_discussed(text, match.span())]
        # In a file or a result, a single one is often only where the output was cut.
        fewest = 2 if text.standing in ("file", "data") else 1
        if sum(end - start for start, end in spans) >= fewest:
            return _Garble(spans[0], None)
    return None


def _is_discussed(text: Text, span: Span) -> bool:
    if text.standing in ("turn", "typed") and text.around.is_shown(span):
        return text.around.talks_of_bugs or text.around.is_quoted(span)
    if text.around.is_quoted(span):
        return True
    near = text.content[max(span[0] - _TALK_REACH, 0) : span[1] + _TALK_REACH]
    return _ABOUT_ENCODINGS.search(near) is not None


def _excerpt(text: Text, span: Span) -> str:
    before = text.around.before(span)[-_SHOWN:]
    return before + text.content[slice(*span)] + text.around.after(span)[:_SHOWN]
