"""Plain text that fits a terminal and pipes cleanly. A table row is always one line."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from ctxtap.context.text import clip

_NARROWEST_COLUMN = 16


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 160


def table(header: Sequence[str], rows: Iterable[Sequence[object]], stretch: int = 1, indent: str = "") -> list[str]:
    """A heading that starts with ">" is right-aligned. The last `stretch` columns share what room is left."""
    lines = [[name.lstrip(">") for name in header], *([_cell(value) for value in row] for row in rows)]
    sizes = [max(cell_len(line[column]) for line in lines) for column in range(len(header))]
    room = width() - len(indent) - sum(sizes[: len(sizes) - stretch]) - 2 * (len(sizes) - 1)
    for left, column in enumerate(sorted(range(len(sizes) - stretch, len(sizes)), key=sizes.__getitem__)):
        sizes[column] = min(sizes[column], max(room // (stretch - left), _NARROWEST_COLUMN))
        room -= sizes[column]
    return [
        (indent + "  ".join(map(_fitted, line, sizes, (name.startswith(">") for name in header)))).rstrip()
        for line in lines
    ]


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else clip(str(value or ""), 300)


def _fitted(text: str, size: int, right: bool) -> str:
    if cell_len(text) > size:
        return set_cell_size(text, size - 1) + "…"
    padding = " " * (size - cell_len(text))
    return padding + text if right else text + padding


def wrapped(text: str, first: str = "", indent: str | None = None) -> list[str]:
    """A paragraph after a label, its later lines aligned under its start."""
    return textwrap.wrap(
        text,
        max(min(width(), 110), len(first) + 30),
        initial_indent=first,
        subsequent_indent=" " * len(first) if indent is None else indent,
        break_long_words=False,
        break_on_hyphens=False,
    ) or [first.rstrip()]


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 0.0001):.4f}"


def percents(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.0%}–{interval[1]:.0%}"
