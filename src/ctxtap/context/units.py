"""Units: the instructions inside a block, and which of them an experiment leaves alone by default.

A block's editable text is cut into segments (see `segments`), and each is given a part to play:

- "structure": headings, tags, front matter, a line that introduces a list, and text that cannot be
  edited;
- "preamble": the opening sentence of a system prompt, if it gives the model its role;
- "format": what a system prompt says about the form of the output;
- "question": the person's own words in the latest turn;
- "instruction": everything else.

Each instruction is a unit of its own. Neighbours that play any other part are joined into one unit,
unless their owners differ. A rules file holds only instructions and structure, wherever it stands.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from ctxtap.context.model import Block, Context, Kind, Passage, Span
from ctxtap.context.ownership import OwnedSpan
from ctxtap.context.segments import Segment, Shape, segments

type UnitPart = Literal[
    "block",
    "instruction",
    "preamble",
    "format",
    "question",
    "structure",
    "sentence",
    "content",
    "data",
]
"""Only a search makes a `sentence` of the question, and the `content` of a block without the rules
or the client's notes that stand beside it. Only `Unit.listed_part` gives `data`."""

_ROLE_OPENINGS = (
    r"You are(?! (?:not|to|never|only|allowed|required|forbidden)\b)",  # those begin a rule
    r"You(?:'re|’re| will be| act| work)",
    r"You (?:help|sort|classify|assist|review|answer|write|translate|summari[sz]e)\b",
    r"You (?:extract|handle|route)\b",
    r"Your (?:job|task|role) |Act as ",
    r"Du bist |Tu es |Vous êtes |Eres |Você é |Ты |你是|あなたは",
)
_GIVES_A_ROLE = re.compile("|".join(_ROLE_OPENINGS))
_LEAD_IN = re.compile(
    r"^(?:Please |Always |You must )?(?:follow|obey|apply|observe|here are|these are) "
    r"(?:\w+ ){0,3}(?:rules|instructions|guidelines|policies)(?: below)?\W*$",
    re.IGNORECASE,
)
_OUTPUT_FORMAT = re.compile(
    r"\b(?:output|response|reply|answer)[ _-]?(?:format|schema)|^\W*(?:output|format)\W*$",
    re.IGNORECASE,
)
_ASKS = re.compile(r"[?？]$|^(?:Question|Q|Query|Task|User):")
_PASTED_LABEL = re.compile(
    r"\W*(?:context|notes|documents?|sources?|passages?|background)\W{0,3}:", re.IGNORECASE
)

# A paragraph with more sentences than this was probably pasted, and not typed. A judgement.
_MAX_QUESTION_SENTENCES = 4
# A longer sentence says something of its own, even if it also introduces a list. A judgement.
_MAX_LEAD_IN_LENGTH = 80
# How much of a piece the patterns read, so that a huge piece takes no longer. All are judgements.
_HEADING_REACH = 200
_LABEL_REACH = 40
_QUESTION_REACH = 1000

# The paragraph number of text that cannot be edited.
_NO_PARAGRAPH = -1


@dataclass(frozen=True, slots=True)
class Unit(Passage):
    """What an experiment removes: a block, or one instruction with the white space after it."""

    id: str
    """The block's id, such as "b0", or that and the unit's number, such as "b0.3"."""
    part: UnitPart

    @property
    def kind(self) -> Kind:
        return self.block.kind

    @property
    def listed_part(self) -> UnitPart:
        """Its part as a reader is told it.

        A line of a log, a document or a reply is removed as an instruction is, but is not one.
        """
        if self.part == "instruction" and self.owner == "data" and not self.is_rules:
            return "data"
        return self.part


@dataclass(slots=True, eq=False)
class _UnitPiece:
    """A segment with its text, while its part is being decided."""

    start: int
    text: str
    shape: Shape
    paragraph: int
    part: UnitPart
    owned: OwnedSpan | None
    """The span of `Block.owned` that it begins in."""

    @property
    def is_rules(self) -> bool:
        return bool(self.owned and self.owned.is_rules)

    @property
    def may_be_typed(self) -> bool:
        return self.owned is None or self.owned.owner == "user"


def block_unit(block: Block) -> Unit:
    """Return the whole block as one unit."""
    return Unit(block, 0, len(block.text), block.id, "block")


def units_of(block: Block) -> list[Unit]:
    """Return the block's units. Joined, they give its text back exactly.

    They count from 1, or from 0 after a preamble or heading, so that in the usual prompt rule 9 is
    unit 9.
    """
    pieces = _pieces(block)
    if not pieces:
        return []
    if block.kind == "system":
        outside_rules = [piece for piece in pieces if not piece.is_rules]
        _mark_preamble(outside_rules)
        _mark_format(outside_rules)
    elif block.kind == "user":
        _mark_question([piece for piece in pieces if piece.may_be_typed])

    openers = _unit_openers(pieces)
    ends = [piece.start for piece in openers[1:]] + [len(block.text)]
    first_number = 1 if openers[0].part in ("instruction", "question") else 0
    return [
        Unit(block, opener.start, end, f"{block.id}.{number}", opener.part)
        for number, (opener, end) in enumerate(zip(openers, ends, strict=True), first_number)
    ]


def all_units(context: Context) -> list[Unit]:
    return [unit for block in context.blocks for unit in units_of(block)]


def sentences_of(question: Unit) -> list[Unit]:
    """Return the sentences of a question, with ids such as "b1.1.2", or none if it is only one."""
    starts = [question.start + segment.start for segment in segments(question.text)]
    if len(starts) < 2:
        return []
    spans = pairwise([*starts, question.end])
    return [
        Unit(question.block, start, end, f"{question.id}.{number}", "sentence")
        for number, (start, end) in enumerate(spans, start=1)
    ]


def asks(text: str) -> bool:
    """Return whether a sentence is a question."""
    return bool(_ASKS.search(text.strip()[:_QUESTION_REACH]))


def _unit_openers(pieces: list[_UnitPiece]) -> list[_UnitPiece]:
    """Return the pieces that begin a unit. Each of the others joins the unit before it."""
    openers = [pieces[0]]
    for piece in pieces[1:]:
        open_part = openers[-1].part
        goes_on = piece.part == open_part and piece.part != "instruction"
        ends_preamble = piece.part == "structure" and open_part == "preamble"
        if piece.owned is not openers[-1].owned or not (goes_on or ends_preamble):
            openers.append(piece)
    return openers


def _block_segments(block: Block) -> list[Segment]:
    """Return the segments of the editable text. Whatever lies between them counts as a tag."""
    found: list[Segment] = []
    done = 0
    for start, end in _editable_stretches(block):
        inside = segments(block.text[start:end])
        if not inside:
            continue
        if block.text[done:start].strip():
            found.append(Segment(done, "tag", _NO_PARAGRAPH))
        if start == 0:
            found += inside
        else:
            found += [Segment(start + each.start, each.shape, each.paragraph) for each in inside]
        done = end
    if block.text[done:].strip() or (block.text and not found):
        found.append(Segment(done, "tag", _NO_PARAGRAPH))
    return found


def _editable_stretches(block: Block) -> Iterator[Span]:
    """Yield the spans of the editable text, cut wherever the owner changes."""
    content_start, content_end = block.content
    edges = sorted({edge for span in block.owned for edge in (span.start, span.end)})
    for anchor in block.anchors:
        start = max(anchor.start, content_start)
        end = min(anchor.end, content_end)
        inside = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        yield from pairwise([start, *inside, end])


def _owned_at(block: Block, offset: int) -> OwnedSpan | None:
    at = bisect_right(block.owned, offset, key=lambda span: span.start) - 1
    return block.owned[at] if at >= 0 and offset < block.owned[at].end else None


def _pieces(block: Block) -> list[_UnitPiece]:
    """Return pieces that cover the block's text, each marked as structure or as an instruction."""
    found = _block_segments(block)
    if not found:
        return []
    ends = [segment.start for segment in found[1:]] + [len(block.text)]
    pieces: list[_UnitPiece] = []
    start = 0  # the first piece takes any white space before it
    for segment, end in zip(found, ends, strict=True):
        shape = segment.shape
        text = block.text[start:end]
        owned = _owned_at(block, segment.start)
        has_same_owner = bool(pieces) and pieces[-1].owned is owned
        if has_same_owner and shape == "code" and _introduces_code(pieces[-1]):
            pieces[-1].text += text
            pieces[-1].shape = "code"
        else:
            if pieces and shape in ("item", "tag", "heading") and _introduces_list(pieces[-1]):
                pieces[-1].part = "structure"
            part: UnitPart = "structure" if shape in ("heading", "tag") else "instruction"
            pieces.append(_UnitPiece(start, text, shape, segment.paragraph, part, owned))
        start = end
    return pieces


def _introduces_code(piece: _UnitPiece) -> bool:
    return piece.shape == "sentence" and piece.text.rstrip().endswith(":")


def _introduces_list(piece: _UnitPiece) -> bool:
    if piece.shape != "sentence":
        return False
    text = piece.text.strip()
    if len(text) > _MAX_LEAD_IN_LENGTH:
        return False
    return text.endswith((":", "：")) or bool(_LEAD_IN.search(text))


def _mark_preamble(pieces: list[_UnitPiece]) -> None:
    """Mark the first piece that is not structure, if it says something like "You are a clerk"."""
    first = next((piece for piece in pieces if piece.part != "structure"), None)
    if first is None or first.shape != "sentence":
        return
    if _GIVES_A_ROLE.match(first.text.lstrip("\ufeff \t\r\n")):
        first.part = "preamble"


def _mark_format(pieces: list[_UnitPiece]) -> None:
    """Mark a section that is headed "Output format", and a paragraph that starts so."""
    in_format_section = False
    format_paragraph = None
    for piece in pieces:
        if piece.part == "structure":
            in_format_section = _announces_format(piece)
            if in_format_section and piece.shape == "sentence":
                # Unlike a heading, a line that introduces a list covers only its own paragraph.
                in_format_section = False
                format_paragraph = piece.paragraph
        elif piece.part == "instruction":
            opening = piece.text.lstrip("* ")[:_LABEL_REACH]
            if piece.shape != "item" and _OUTPUT_FORMAT.match(opening):
                format_paragraph = piece.paragraph
            if in_format_section or piece.paragraph == format_paragraph:
                piece.part = "format"


def _announces_format(piece: _UnitPiece) -> bool:
    is_closing_tag = piece.text.lstrip().startswith("</")
    is_front_matter = piece.shape == "tag" and piece.text.lstrip("\ufeff \r\n").startswith("---")
    if is_closing_tag or is_front_matter:
        return False
    return bool(_OUTPUT_FORMAT.search(piece.text[:_HEADING_REACH]))


def _mark_question(pieces: list[_UnitPiece]) -> None:
    """Mark the person's own words: all of a short turn, or the short ends of a longer one."""
    candidates = [piece for piece in pieces if piece.part == "instruction"]
    question: list[_UnitPiece] = []
    for paragraph in _typed_paragraphs(candidates):
        prose = [piece for piece in paragraph if piece.shape != "item"]
        if len(prose) <= _MAX_QUESTION_SENTENCES:
            question += prose

    if not any(_asks(piece) for piece in question):
        # The question may be buried in the pasted text.
        asking = [piece for piece in candidates if piece.shape == "sentence" and _asks(piece)]
        question += asking[-1:]
    if not question:
        question = candidates[:1] + candidates[-1:]
    for piece in question:
        piece.part = "question"


def _typed_paragraphs(pieces: list[_UnitPiece]) -> list[list[_UnitPiece]]:
    """Return the paragraphs that the person probably typed: the first, the last, or both."""
    paragraphs = [list(group) for _, group in groupby(pieces, lambda piece: piece.paragraph)]
    if len(paragraphs) < 2:
        return paragraphs
    first = paragraphs[0]
    last = paragraphs[-1]
    if _PASTED_LABEL.match(first[0].text):
        return [last]
    if len(paragraphs) > 2:
        # Among several paragraphs, the end that asks is the person's, and the other is pasted.
        for paragraph in (last, first):
            if any(_asks(piece) for piece in paragraph):
                return [paragraph]
    return [first, last]


def _asks(piece: _UnitPiece) -> bool:
    return piece.shape != "code" and asks(piece.text)
