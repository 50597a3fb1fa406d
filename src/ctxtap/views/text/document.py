"""Writing a document as text for a terminal."""

from typing import assert_never

from ctxtap.text import clip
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
from ctxtap.views.text.layout import table, wrapped

# These keep an answer on one screen. --json and the reports have the rest.
_MOST_ROWS = 12
_LONGEST_TEXT = 300


def as_text(document: Document) -> list[str]:
    """Return a document's lines, with a blank one between its elements."""
    lines = [document.headline] if document.headline else []
    if document.summary:
        lines += wrapped(document.summary)
    for element in document.elements:
        if lines:
            lines.append("")
        lines += _lines_of(element)
    return lines


def _lines_of(element: Element) -> list[str]:
    match element:
        case Paragraph(text, label):
            return wrapped(text, f"{label}: " if label else "")
        case Notes(paragraphs):
            return [line for paragraph in paragraphs for line in _lines_of(paragraph)]
        case Listing():
            return _listing(element)
        case Table(title, header, rows, text_columns):
            return _title(title) + table(header, rows, text_columns)
        case Rates():
            return _lines_of(element.as_table())
        case Excerpt():
            return _excerpt(element)
        case Diff(text):
            return text.removesuffix("\n").split("\n")
        case Command(why, line):
            return [why, f"  {line}"]
        case Attachment(title, path):
            return [f"{title}: {path}"]
        case _:
            assert_never(element)


def _title(title: str) -> list[str]:
    return [f"{title}:"] if title else []


def _listing(listing: Listing) -> list[str]:
    """Return the rows with their labels in columns, and each text wrapped beside them."""
    rows = listing.rows[:_MOST_ROWS] if listing.abridged else listing.rows
    indent = "  " if listing.title else ""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = _title(listing.title)
    for *labels, text in rows:
        lead = "".join(f"{label:<{width}}  " for label, width in zip(labels, widths, strict=False))
        lines += wrapped(clip(text, _LONGEST_TEXT) if listing.abridged else text, indent + lead)
    if len(rows) < len(listing.rows):
        lines.append(f"{indent}and {len(listing.rows) - len(rows)} more")
    return lines


def _excerpt(excerpt: Excerpt) -> list[str]:
    text_lines = excerpt.text.splitlines()
    if excerpt.is_exact:
        return [f"{excerpt.label.capitalize()}:", *text_lines]
    lead = f"{excerpt.label}  "
    indent = " " * len(lead)
    lines: list[str] = []
    for line in text_lines[:_MOST_ROWS]:
        lines += wrapped(clip(line, _LONGEST_TEXT), indent if lines else lead)
    if len(text_lines) > _MOST_ROWS:
        lines.append(f"{indent}… {len(text_lines) - _MOST_ROWS} more lines; --json has them all")
    return lines
