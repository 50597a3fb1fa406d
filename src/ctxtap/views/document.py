"""The one model of a result's presentation, which feeds text, Markdown and HTML.

A file in `documents/` turns a typed result into a `Document`, and decides all that is said. Three
writers decide only how it looks: `text/document.py`, `markdown.py` and the template `run.html`.
Any string here may hold captured text, so the writers escape them all.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

# Every command that prints a result loads these, and a Struct is far quicker to define than a
# dataclass.
from msgspec import Struct


class Paragraph(Struct, frozen=True):
    kind: ClassVar[str] = "paragraph"

    text: str
    label: str = ""
    """A word to set before it, such as "Fix"."""


class Notes(Struct, frozen=True):
    """Small print: warnings, and what was spent."""

    kind: ClassVar[str] = "notes"

    paragraphs: Sequence[Paragraph]


class Listing(Struct, frozen=True):
    """Rows of short labels, each ending in a text that may take several lines."""

    kind: ClassVar[str] = "listing"

    title: str
    rows: Sequence[Sequence[str]]
    abridged: bool = False
    """Whether a terminal may shorten the list and its texts."""


class Table(Struct, frozen=True):
    """Rows of one line each. A heading that starts with ">" marks a column of numbers."""

    kind: ClassVar[str] = "table"

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many of the last columns hold text that may be cut to fit."""


class Rate(Struct, frozen=True):
    """How often one arm failed."""

    label: str
    fails: int
    samples: int
    interval: tuple[float, float]
    cells: Sequence[str]
    """Its cells in the further columns."""


class Rates(Struct, frozen=True):
    """A table of failure rates, which HTML also draws."""

    kind: ClassVar[str] = "rates"

    title: str
    noun: str
    """The heading of the labels."""
    rows: Sequence[Rate]
    further_header: Sequence[str]

    def as_table(self) -> Table:
        header = [self.noun, ">fails", ">95% interval", *self.further_header]
        rows = []
        for rate in self.rows:
            low, high = rate.interval
            counts = f"{rate.fails}/{rate.samples}"
            rows.append([rate.label, counts, f"{low:.0%}–{high:.0%}", *rate.cells])
        text_columns = sum(not name.startswith(">") for name in self.further_header)
        return Table(self.title, header, rows, text_columns)


class Excerpt(Struct, frozen=True):
    """Text whose lines matter, such as a reply."""

    kind: ClassVar[str] = "excerpt"

    label: str
    text: str
    is_exact: bool = False
    """Whether it is there to be copied, so that a terminal neither wraps nor shortens it."""


class Diff(Struct, frozen=True):
    """A unified diff, which is shown whole and never wrapped."""

    kind: ClassVar[str] = "diff"

    text: str


class Command(Struct, frozen=True):
    """A command to paste."""

    kind: ClassVar[str] = "command"

    why: str
    line: str


class Attachment(Struct, frozen=True):
    """A JSON file of the run. A terminal gives its path, and a report its content."""

    kind: ClassVar[str] = "attachment"
    # A pull request's comment holds about three times this many bytes.
    LARGEST_SHOWN: ClassVar[int] = 20_000

    title: str
    path: Path
    mask: Callable[[bytes], bytes] = bytes
    """What its content passes through before it is shown."""

    def content(self) -> str | None:
        """Return the file's text, or None if it is missing or too large to show."""
        try:
            if self.path.stat().st_size > self.LARGEST_SHOWN:
                return None
            return self.mask(self.path.read_bytes()).decode(errors="replace")
        except OSError:
            return None


type Element = Paragraph | Notes | Listing | Table | Rates | Excerpt | Diff | Command | Attachment


class Document(Struct, frozen=True):
    name: str
    """What it is about: a command such as `bisect`, or `capture`."""
    outcome: str
    """The answer in a word."""
    headline: str
    """The first line at a terminal, which needs no title. It may be empty."""
    summary: str
    elements: Sequence[Element] = ()
    appendix: Sequence[Element] = ()
    """What a report adds for a reader who did not see the command run."""
