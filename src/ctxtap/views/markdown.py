"""Writing a document as Markdown, to paste into a pull request or a ticket.

Captured text must stay text, so quoted text goes inside code spans, and the rest is escaped.
"""

import re
from typing import assert_never

from ctxtap.text import clip, printable
from ctxtap.views.document import (
    Attachment,
    Command,
    Diff,
    Document,
    Element,
    Excerpt,
    Listing,
    Notes,
    Paragraph,
    Rates,
    Table,
)

# A whole rule fits in a list's item. A table has to stay narrow enough to read.
_LONGEST_ITEM = 2000
_LONGEST_CELL = 200
_LONGEST_EXCERPT = 20_000
# Besides Markdown's own marks, these would make HTML, a mention or a link to a ticket.
_SPECIAL = re.compile(r"([\\`*_\[\]<>&@#~|])")
_URL = re.compile(r"((?:https?://|www\.)\S+)")


def as_markdown(document: Document) -> str:
    """Return a document as Markdown."""
    blocks = [f"## ctxtap {_prose(document.name)}: {_prose(document.outcome)}"]
    if document.summary:
        blocks.append(_prose(document.summary))
    for element in (*document.elements, *document.appendix):
        blocks += _blocks_of(element)
    return printable("\n\n".join(blocks) + "\n")


def _blocks_of(element: Element) -> list[str]:
    """Return an element's Markdown, as blocks that go between blank lines."""
    match element:
        case Paragraph(text, label):
            return [f"**{_prose(label)}:** {_prose(text)}" if label else _prose(text)]
        case Notes(paragraphs):
            return [f"> {block}" for paragraph in paragraphs for block in _blocks_of(paragraph)]
        case Listing(title, rows):
            items = [" ".join(_code(clip(cell, _LONGEST_ITEM)) for cell in row) for row in rows]
            return [*_title(title), "\n".join(f"- {item}" for item in items)]
        case Table():
            return [*_title(element.title), _table(element)]
        case Rates():
            return _blocks_of(element.as_table())
        case Excerpt(label, text):
            return [*_title(label.capitalize()), _fenced(text[:_LONGEST_EXCERPT], "text")]
        case Diff(text):
            return [_fenced(text.removesuffix("\n"), "diff")]
        case Command(why, line):
            return [_prose(why), _fenced(line, "sh")]
        case Attachment():
            return _attachment(element)
        case _:
            assert_never(element)


def _title(title: str) -> list[str]:
    return [f"**{_prose(title)}**"] if title else []


def _table(table: Table) -> str:
    names = [name.removeprefix(">").capitalize() for name in table.header]
    alignments = ["--:" if name.startswith(">") else "---" for name in table.header]
    rows = [names, alignments]
    first_text_column = len(table.header) - table.text_columns
    for row in table.rows:
        # A bar ends the cell even inside a code span, so a broken bar stands in for it.
        cells = [clip(cell, _LONGEST_CELL).replace("|", "¦") for cell in row]
        labels = [_prose(cell) for cell in cells[:first_text_column]]
        texts = [_code(cell) for cell in cells[first_text_column:]]
        rows.append(labels + texts)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _attachment(attachment: Attachment) -> list[str]:
    title = _prose(attachment.title)
    content = attachment.content()
    if content is None:
        return [f"{title}: {_code(attachment.path.name)} in the run's folder."]
    return [f"<details><summary>{title}</summary>", _fenced(content, "json"), "</details>"]


def _prose(text: str) -> str:
    """Return a text on one line, with nothing in it that Markdown would obey or link."""
    pieces = _URL.split(" ".join(text.split()))
    # The pattern has one group, so every second piece is a URL.
    pieces[0::2] = [_SPECIAL.sub(r"\\\1", piece) for piece in pieces[0::2]]
    pieces[1::2] = [_code(url) for url in pieces[1::2]]
    return "".join(pieces)


def _code(text: str) -> str:
    """Return a text on one line, inside a code span that it cannot close."""
    text = " ".join(text.split())
    if not text:
        return ""
    if "`" not in text:
        return f"`{text}`"
    fence = _backticks_around(text, fewest=1)
    return f"{fence} {text} {fence}"


def _fenced(text: str, language: str) -> str:
    fence = _backticks_around(text, fewest=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _backticks_around(text: str, fewest: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(fewest, longest_run + 1)
