"""Finding the spans of a text that a client's module gives an owner."""

import re
from collections.abc import Iterator

from ctxtap.context.model import Span
from ctxtap.context.ownership import OwnedSpan, Owner


def whole(text: str, owner: Owner) -> OwnedSpan:
    return OwnedSpan(0, len(text), owner)


def rules(start: int, end: int, path: str | None) -> OwnedSpan:
    """Return the span for the content of a rules file."""
    return OwnedSpan(start, end, "you", is_rules=True, path=path)


def elements(text: str, tag: str) -> Iterator[tuple[Span, Span]]:
    """Yield the span of each element that opens a line, and the span of its content.

    An element ends at the last closing tag before the next one opens, because its content is not
    escaped and may speak of the tag.
    """
    opening = f"<{tag}>"
    closing = f"</{tag}>"
    if opening not in text:
        return
    starts = [match.start() for match in re.finditer(f"(?m)^{re.escape(opening)}", text)]
    for start, limit in zip(starts, [*starts[1:], len(text)], strict=False):
        end = text.rfind(closing, start, limit)
        if end >= 0:
            yield (start, end + len(closing)), (start + len(opening), end)


def headed_rules(
    text: str, within: Span, heading: re.Pattern[str], trailer: re.Pattern[str]
) -> Iterator[OwnedSpan]:
    """Yield the rules files in a span of a text, each of which follows a heading with a `path`.

    A file runs to the next heading. The last runs to the `trailer`, with which the client's own
    text goes on, or else to the end of the span.
    """
    start, stop = within
    headings = list(heading.finditer(text, start, stop))
    if not headings:
        return
    if after := trailer.search(text, headings[-1].end(), stop):
        stop = after.start()
    ends = [*(match.start() for match in headings[1:]), stop]
    for match, end in zip(headings, ends, strict=True):
        yield rules(match.end(), end, match["path"])
