"""A candidate is one edit to test. It can be made in the failing request, and in any other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ctxtap.analysis.unit_names import id_at
from ctxtap.context.model import Block, Context, Passage
from ctxtap.context.segments import marker_length
from ctxtap.editing import operations
from ctxtap.experiments.fix.result import EditKind, TextEdit
from ctxtap.wire.edits import Edit, Rewrite
from ctxtap.wire.formats.registry import Request


@dataclass(frozen=True)
class Change:
    """A passage, and the text that takes its place. An empty text deletes it."""

    passage: Passage
    new: str

    @property
    def old(self) -> str:
        return self.passage.text.strip()


@dataclass(frozen=True, eq=False)
class Candidate:
    kind: EditKind
    changes: Sequence[Change]
    at_end: str = ""
    """A text to add just before the closing question."""

    def edits(self, request: Request) -> list[Edit]:
        """Return the edits of the failing request. A file's text changes wherever it was sent."""
        changes = list(self.changes)
        for change in self.changes:
            changes += _other_copies(change, request.context, changes)
        return self._as_edits(changes, request)

    def edits_elsewhere(self, request: Request) -> list[Edit]:
        """Return the edits of another request, or none if that does not hold the old text."""
        changes: list[Change] = []
        for change in self.changes:
            taken = [one.passage for one in changes]
            places = _counterparts(change.passage, request.context)
            changes += [Change(one, change.new) for one in places if not one.overlaps_any(taken)]
        return self._as_edits(changes, request) if changes else []

    def text_edits(self) -> list[TextEdit]:
        """Return it as results show it."""
        edits = [
            TextEdit(one.old, one.new, one.passage.origin, id_at(one.passage), one.passage.owner)
            for one in self.changes
        ]
        if self.at_end:
            edits.append(TextEdit("", self.at_end, None))
        return edits

    def _as_edits(self, changes: Sequence[Change], request: Request) -> list[Edit]:
        edits = edits_of(changes)
        if self.at_end:
            edits.append(operations.at_end(request, self.at_end))
        return edits


def edits_of(changes: Sequence[Change]) -> list[Edit]:
    """Return the edits that make some changes. A deletion leaves no blank line behind."""
    deletions = operations.deleted(change.passage for change in changes if not change.new)
    return [*deletions, *(Rewrite(change.passage, change.new) for change in changes if change.new)]


def wording_of(passage: Passage) -> Passage | None:
    """Return what a rewrite replaces: the words, without a number, a bullet or tags.

    Returns None if they are not in one string of the request, as those of a whole tool are not.
    """
    parts = operations.editable(operations.content_of(passage))
    return parts[0] if len(parts) == 1 else None


def rewritten(passage: Passage, text: str) -> Change:
    """Return the change that puts a text in a passage's place, with the block's own line ends.

    A rule keeps its number or bullet, unless the text brings one.
    """
    if not text:
        return Change(passage, "")
    wording = wording_of(passage)
    assert wording is not None
    if marker_length(text) and marker_length(passage.text):
        wording = operations.editable(passage)[0]
    line_end = "\r\n" if "\r\n" in passage.block.text else "\n"
    return Change(wording, line_end.join(re.split(r"\r?\n", text)))


def _other_copies(change: Change, context: Context, known: Sequence[Change]) -> list[Change]:
    origin = change.passage.origin
    if origin is None or operations.is_block(change.passage):
        return []
    taken = [one.passage for one in known]
    return [
        Change(copy, change.new)
        for copy in _places_of(change.old, context.blocks)
        if copy.origin == origin and not copy.overlaps_any(taken)
    ]


def _counterparts(passage: Passage, context: Context) -> list[Passage]:
    """Return where another request has a passage: in an equal block, or else by its words."""
    own = passage.block
    same_role = [block for block in context.blocks if block.role == own.role]
    equal = sorted((b for b in same_role if b.text == own.text), key=lambda b: b.id != own.id)
    places = [replace(passage, block=block) for block in equal]
    if operations.is_block(passage):
        return places[:1]
    places += _places_of(passage.text, [block for block in same_role if block.text != own.text])
    # A patch changes every copy of a file's line. If another line has the same words, we cannot
    # tell which of the two a copy is of.
    is_one_line = passage.origin and len(list(_places_of(passage.text, [own]))) == 1
    return places if is_one_line else places[:1]


def _places_of(text: str, blocks: Sequence[Block]) -> Iterator[Passage]:
    """Yield where a text stands in any wrapping, and can be rewritten."""
    words = r"\s+".join(map(re.escape, text.split()))
    pattern = re.compile(rf"(?<!\w){words}(?!\w)")
    for block in blocks:
        for match in pattern.finditer(block.text):
            passage = Passage(block, *match.span())
            if operations.editable(passage) == [passage]:
                yield passage
