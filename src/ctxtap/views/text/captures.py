"""Lists of captures, units and search hits, as text."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from ctxtap.context.unseen_reasons import mark_label, with_mark
from ctxtap.store.index.entries import ListedLine
from ctxtap.views.text.layout import columnar, table, width

if TYPE_CHECKING:  # `ls` must start without the parsers that these bring.
    from ctxtap.analysis.grep import Hit
    from ctxtap.analysis.unit_rows import UnitRow
    from ctxtap.store.meta import BlockRow

_LISTING_HEADER = ("id", "day", "conversation", "model", ">tokens", "question", "reply")
# Under this many columns, the columns that say least make way for the text.
_WIDE_TERMINAL = 130
_OWNERS_IN_ORDER = ("you", "user", "client", "data")
_SAME_QUESTION = "  ↳"


def listing(lines: Sequence[ListedLine], outcomes: Sequence[str] = ()) -> list[str]:
    """Return the table of `ls`, from the index's lines and each one's outcome, if any."""
    columns = {}
    for position, name in enumerate(_LISTING_HEADER):
        if name in ("day", "conversation") and width() < _WIDE_TERMINAL:
            continue
        if name == "question" and outcomes:
            columns["checks"] = list(outcomes)
        columns[name] = list(map(itemgetter(position), lines))
    columns["question"] = list(_questions(lines))
    return columnar(list(columns), list(columns.values()), text_columns=2)


def _questions(lines: Sequence[ListedLine]) -> Iterator[str]:
    """Yield each line's question, or a mark if it goes on with one that was shown."""
    shown = set()
    for _id, _day, conversation, _model, _tokens, question, _reply, in_tool_loop in lines:
        if in_tool_loop and (conversation, question) in shown:
            yield _SAME_QUESTION
        else:
            yield question
        shown.add((conversation, question))


def unit_table(units: Sequence["UnitRow"], blocks: Sequence["BlockRow"]) -> list[str]:
    """Return the table of `show --units`, which starts with the user's own text."""
    from ctxtap.analysis.unit_names import places_in_words

    kinds = {block.id: block.kind for block in blocks}
    header = ["origin", "id", "owner", "kind", "part", ">tokens", "text"]
    rows = [
        [
            places_in_words([unit.origin] if unit.origin else unit.tied_origins),
            unit.id,
            unit.owner,
            kinds.get(unit.block, ""),
            unit.part,
            unit.tokens,
            with_mark(unit.text, mark_label(unit.unseen, None)),
        ]
        for unit in sorted(units, key=lambda unit: _OWNERS_IN_ORDER.index(unit.owner))
    ]
    left_out = set() if any(row[0] for row in rows) else {"origin"}
    if width() < _WIDE_TERMINAL and not left_out:
        left_out = {"kind", "part"}
    columns = [position for position, name in enumerate(header) if name not in left_out]
    return table([header[at] for at in columns], [[row[at] for at in columns] for row in rows])


def hit_table(hits: Sequence["Hit"]) -> list[str]:
    """Return the table of `grep`."""
    rows = []
    for hit in hits:
        depth = "-" if hit.depth is None else f"{hit.depth:.0%}"
        text = with_mark(hit.excerpt, mark_label(hit.unseen, hit.maybe_unseen))
        if hit.origin:
            text = f"{hit.origin}  {text}"
        rows.append([hit.capture, hit.block or "-", hit.kind, depth, text])
    return table(["capture", "block", "kind", ">depth", "text"], rows)
