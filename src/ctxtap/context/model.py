"""The types of a request that every layer shares.

A request is read into a `Context`: a row of `Block`s, such as a tool's definition, a message or a
pasted document. A block's `Anchor`s tie its text to strings in the request's JSON, so that a
`Passage` of it can be edited.

`Notice` is public.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from ctxtap.context.ownership import LocatedSpan, Origin, OwnedSpan, Owner
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.context.unseen_reasons import UnseenReason

type Kind = Literal[
    "tools",  # one tool's definition
    "system",
    "history",  # the text of a message, other than the person's latest
    "user",  # the text of the person's latest turn
    "retrieved",  # a document
    "tool_call",
    "tool_result",
    "thinking",
    "media",  # an image or a file
    "other",
]
type JsonPath = tuple[str | int, ...]
type Span = tuple[int, int]

MODEL_ROLES = ("assistant", "model")
SYSTEM_ROLES = ("system", "developer")
SUMMARY_NAME = "compaction"
"""The name of a block that is known to stand for earlier turns."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning about a capture or a result."""

    code: str
    """What kind of warning it is, such as "prefix-broken". Codes are stable: match on this."""
    message: str
    """A sentence for people. Its wording may change between releases."""


@dataclass(frozen=True, slots=True)
class Anchor:
    """Ties `text[start:end]` of a block to a string in the request's JSON."""

    path: JsonPath
    """Where the string is."""
    start: int
    end: int
    offset: int = 0
    """Where in the string the anchored text begins."""
    holder: JsonPath | None = None
    """What to remove from the body when an edit leaves the string blank."""
    quoted: bool = False
    """Whether the text is the inside of a JSON string literal, as in a tool call's arguments."""


@dataclass(frozen=True, slots=True)
class Block:
    """One piece of the context. Only its anchored text can be rewritten.

    A wire format makes a draft, and `numbering.finish` fills in the last four fields.
    """

    role: str
    kind: Kind
    text: str
    name: str | None = None
    """The name of the tool or document."""
    message: int | None = None
    """Its message's index; None for tools and a top-level system prompt."""
    node: JsonPath | None = None
    """The element to remove to drop it; None for plain text, which is cut out of its string."""
    anchors: tuple[Anchor, ...] = ()
    inner: Span | None = None
    """A document's content, without its tags."""
    call_id: str | None = None
    """Shared by a tool call and its result."""
    called_as: tuple[str, ...] = ()
    """The other names that a tool's calls go by, such as those of a namespace's functions."""
    unseen: UnseenReason | None = None
    """Why the model does not see it although it is in the body, if that is so."""
    maybe_unseen: UnseenReason | None = None
    """Why the model may not see it, if the capture cannot tell."""
    seen_spans: tuple[Span, ...] = ()
    """With either reason, the parts of the text that the model gets all the same."""
    unseen_tokens: int = 0
    """The size of what the model does not see. `tokens` leaves it out."""
    owned: tuple[OwnedSpan, ...] = ()
    """Whose its text is, in order and with no overlap. Any other text has `usual_owner`."""
    located: tuple[LocatedSpan, ...] = ()
    """Where its units are in the user's files, in order. Only `origins` fills this in."""
    identity: str | None = None
    """In a draft, what to hash where `text` does not say it all."""
    id: str = ""
    """Its place in the context: "b0", "b1" and so on."""
    tokens: int = 0
    hash: str = ""
    """The hash of its role and content."""
    prefix_hash: str = ""
    """The hash of this block and all before it, which is what a provider's cache matches."""

    def __hash__(self) -> int:
        # A few fields are quicker to hash than all, and tell blocks apart well enough.
        return hash((self.text, self.message, self.prefix_hash))

    @property
    def content(self) -> Span:
        """The span of the text without a document's tags."""
        return self.inner or (0, len(self.text))

    @property
    def by_model(self) -> bool:
        return self.role in MODEL_ROLES

    @property
    def usual_owner(self) -> Owner:
        """Whose such a block is in an app that the user wrote."""
        if self.kind in ("system", "tools") or self.role == "system":
            return "data" if self.kind == "retrieved" or self.name == SUMMARY_NAME else "you"
        if self.kind in ("user", "history", "media") and not self.by_model:
            return "user"
        return "data"

    @property
    def owned_passages(self) -> "list[Passage]":
        """The spans of `owned` that are not blank."""
        passages = [Passage(self, span.start, span.end) for span in self.owned]
        return [passage for passage in passages if not passage.text.isspace()]

    @property
    def index(self) -> int:
        """The block's position in `Context.blocks`."""
        return int(self.id[1:])

    def as_unseen(self, reason: UnseenReason, seen_spans: tuple[Span, ...] = ()) -> "Block":
        """Return a copy that the model does not see, and whose tokens so do not count."""
        size = self.tokens + self.unseen_tokens
        seen_length = sum(end - start for start, end in seen_spans)
        tokens = round(size * seen_length / max(len(self.text), 1))
        return replace(
            self,
            unseen=reason,
            maybe_unseen=None,
            seen_spans=seen_spans,
            tokens=tokens,
            unseen_tokens=size - tokens,
        )

    def as_maybe_unseen(self, reason: UnseenReason, seen_spans: tuple[Span, ...] = ()) -> "Block":
        """Return a copy that the model may not see. Its tokens still count."""
        return replace(self, maybe_unseen=reason, seen_spans=seen_spans)


@dataclass(frozen=True, slots=True)
class Context:
    """The blocks of one request, in the provider's cache order."""

    format: str
    model: str | None
    blocks: tuple[Block, ...]
    method: str
    """How the tokens were counted."""
    framing: int = 0
    """Tokens that the provider adds around the messages."""
    reserved: int | None = None
    """The most output tokens that the request allows."""
    hidden: str | None = None
    """The field that points at history held on the server."""
    server_text: str | None = None
    """The tool or field by which the server adds text that it holds, such as the user's files."""
    client: str | None = None
    """The name of the known coding agent that sent it."""
    unrecorded: tuple[UnrecordedPart, ...] = ()
    """What the log that it was rebuilt from leaves out."""
    masks: tuple[str, ...] = ()
    """The labels that stand for text which was taken out before the request was stored."""
    body_texts: Callable[[], Iterable[Block]] = field(default=tuple, compare=False, repr=False)
    """Returns each text of the body as a block named by its path, settings aside.

    It walks the whole body, so ask only about text that is in no block.
    """

    @property
    def total(self) -> int:
        """The input tokens of the whole request, without those that the model does not see."""
        return sum(block.tokens for block in self.blocks) + self.framing

    @property
    def seen_blocks(self) -> list[Block]:
        """The blocks that are not known to be unseen."""
        return [block for block in self.blocks if not block.unseen]

    def last_turn(self) -> list[Block]:
        """Return the text of the person's latest message, with any documents pasted into it."""
        spoken = self.of_kind("user")
        if not spoken:
            return []
        latest = spoken[-1].message
        return [
            block
            for block in self.blocks
            if block.message == latest and block.node is None and block.anchors
        ]

    def of_kind(self, *kinds: Kind) -> list[Block]:
        return [block for block in self.blocks if block.kind in kinds]


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of one block's text."""

    block: Block
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.block.text[self.start : self.end]

    @property
    def unseen(self) -> UnseenReason | None:
        """Why the model does not see it, if that is so."""
        return None if self._is_in_seen_span() else self.block.unseen

    @property
    def maybe_unseen(self) -> UnseenReason | None:
        """Why the model may not see it, if the capture cannot tell."""
        return None if self._is_in_seen_span() else self.block.maybe_unseen

    @property
    def owner(self) -> Owner:
        """Whose most of it is."""
        lengths = Counter[Owner]()
        for span in self.block.owned:
            lengths[span.owner] += self._length_in(span)
        lengths[self.block.usual_owner] += self.end - self.start - lengths.total()
        if not any(lengths.values()):
            return self.block.owned[0].owner if self.block.owned else self.block.usual_owner
        return lengths.most_common(1)[0][0]

    @property
    def is_rules(self) -> bool:
        """Whether most of it is the content of a rules file."""
        return self._is_mostly_in([span for span in self.block.owned if span.is_rules])

    @property
    def places(self) -> tuple[Origin, ...]:
        """Where in the user's files it begins: one place, several that are as good, or none."""
        spans = [span for span in self.block.located if self._length_in(span)]
        return spans[0].places if self._is_mostly_in(spans) else ()

    @property
    def origin(self) -> Origin | None:
        """Where in the user's files it begins, if there is one best place."""
        places = self.places
        return places[0] if len(places) == 1 else None

    def _length_in(self, span: OwnedSpan | LocatedSpan) -> int:
        return max(0, min(self.end, span.end) - max(self.start, span.start))

    def _is_mostly_in(self, spans: Iterable[OwnedSpan | LocatedSpan]) -> bool:
        return 2 * sum(map(self._length_in, spans)) > self.end - self.start

    def _is_in_seen_span(self) -> bool:
        # A unit takes in the white space after it, which a span does not.
        return any(
            start <= self.start < end and not self.block.text[end : self.end].strip()
            for start, end in self.block.seen_spans
        )

    def overlaps(self, other: "Passage") -> bool:
        return self.block.id == other.block.id and self.start < other.end and other.start < self.end

    def overlaps_any(self, others: Iterable["Passage"]) -> bool:
        return any(self.overlaps(other) for other in others)


def character_at(block: Block, offset: int) -> Passage:
    """Return the passage of one character at an offset, or of the last if that is past the end."""
    end = min(offset + 1, len(block.text))
    return Passage(block, max(end - 1, 0), end)
