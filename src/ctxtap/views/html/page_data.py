"""What the pages show of a store, a conversation and a capture, before any of it is drawn."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ctxtap.analysis import grep
from ctxtap.analysis.changes.cached_prefix import compare_prefixes, first_break
from ctxtap.analysis.changes.lost_blocks import only_appends, with_losses
from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.detectors.findings import run_detectors
from ctxtap.analysis.five_questions import OfflineAnswers, review
from ctxtap.context.units import Unit, units_of
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.meta import BlockRow, Meta
from ctxtap.store.store import Store
from ctxtap.userfiles import UserText
from ctxtap.views.documents.capture import unseen_notes

PAGE = 50
"""How many rows a list shows at once."""
# A conversation resends its text every turn, so a search may match every one of its requests.
_MATCHES_SHOWN = 5


@dataclass(frozen=True)
class ConversationSummary:
    """A conversation in a list."""

    first: Entry
    last: Entry
    requests: int
    most_tokens: int
    matches: list[Entry]
    """Its latest requests that match the search, oldest first."""


def conversations(
    store: Store, text: str, in_contexts: bool, page: int
) -> tuple[list[ConversationSummary], bool]:
    """Return one page of the conversations that mention a text, and whether there are more.

    The latest come first, pages count from 0, and an empty text matches everything.
    """
    start = page * PAGE
    end = start + PAGE
    matches: dict[str, list[Entry]] = {}
    for entry in _mentioning(store, text, in_contexts):
        # One conversation past the page is enough to know that there are more.
        if entry.conversation not in matches and len(matches) > end:
            break
        own = matches.setdefault(entry.conversation, [])
        if len(own) < _MATCHES_SHOWN:
            own.append(entry)
    summaries = []
    for conversation in list(matches)[start:end]:
        first, last, requests, most_tokens = store.index.extent(conversation)
        shown = matches[conversation][::-1] if text else []
        summaries.append(ConversationSummary(first, last, requests, most_tokens, shown))
    return summaries, len(matches) > end


def _mentioning(store: Store, text: str, in_contexts: bool) -> Iterable[Entry]:
    """Return the captures that have the text, latest first: in the index, or anywhere in them."""
    if not text or not in_contexts:
        return store.index.mentioning(text)
    query = grep.TextQuery.of(text, ignore_case=True)
    found = grep.matching_captures(store, store.index.entries(Selection()), query, "context.txt")
    return sorted((entry for entry, _ in found), key=lambda entry: entry.time, reverse=True)


@dataclass(frozen=True)
class Turn:
    """One request in the chart of a conversation."""

    entry: Entry
    by_kind: dict[str, int]
    cached: int | None
    dropped: int
    """How many blocks of the request before are gone."""
    broke_at: str | None
    """The first block that differs from the request before."""
    compared_with: str | None
    """The id of that request, which is the turn before. A side call is compared with none."""


def turns(store: Store, entries: Sequence[Entry]) -> list[Turn]:
    """Return each request of a conversation, with what it lost since the one before.

    A body is read only where a prefix breaks, so that a long conversation opens at once.
    """
    found = []
    last_turn: Capture | None = None
    for entry in entries:
        capture = store.open(entry)
        meta = capture.meta
        before = None if meta.is_side_call else last_turn
        dropped = 0
        broke_at = None
        if before and meta.blocks and before.meta.model != meta.model:
            broke_at = "b0"
        elif before and not only_appends(before.meta, meta):
            dropped = _count_dropped(before.meta, meta)
            changed = first_break(compare_prefixes(before, capture))
            broke_at = changed.id if changed else None
        cached = meta.reply.usage.cached if meta.reply else None
        before_id = before.id if before else None
        found.append(Turn(entry, meta.tokens.by_kind, cached, dropped, broke_at, before_id))
        if not meta.is_side_call:
            last_turn = capture
    return found


def _count_dropped(before: Meta, after: Meta) -> int:
    kept = {key for row in after.blocks for key in _known_by(row)}
    # Clients drop earlier thinking as a matter of course.
    counted = [row for row in before.blocks if row.kind != "thinking" and not row.unseen]
    return sum(kept.isdisjoint(_known_by(row)) for row in counted)


def _known_by(row: BlockRow) -> list[str]:
    """Return the keys that find a block again. A result, a tool or the prompt outlasts an edit."""
    if row.call_id:
        return [row.hash, row.call_id]
    if row.kind in ("system", "tools"):
        return [row.hash, f"{row.kind} {row.name}"]
    return [row.hash]


@dataclass(frozen=True)
class CaptureDetails:
    """All that the page of one capture shows."""

    capture: Capture
    """With warnings of what it lost since the turn before."""
    entry: Entry | None
    """None if the capture is not in the store."""
    previous: Entry | None
    following: Entry | None
    texts: list[str]
    """The text of each block."""
    findings: list[Finding]
    shared_prefix: int
    """How many blocks it starts with that the request before it did."""
    material: OfflineAnswers | None
    """What became of the text that the user asked about, if they did."""

    @property
    def own_units_by_file(self) -> dict[str, list[Unit]]:
        """The user's own units by their file. Rules that are in no file here come under ""."""
        if not self.capture.is_parsed:
            return {}
        units = [
            unit
            for block in self.capture.context.blocks
            if block.located or any(span.is_rules for span in block.owned)
            for unit in units_of(block)
        ]
        by_file: dict[str, list[Unit]] = {}
        for unit in units:
            # A unit with no words, such as "---", is never placed, and is no rule either.
            is_rule = unit.is_rules and any(map(str.isalnum, unit.text))
            if unit.owner == "you" and (unit.places or is_rule):
                by_file.setdefault(unit.places[0].file if unit.places else "", []).append(unit)
        return by_file

    @property
    def unseen_notes(self) -> list[list[str]]:
        """Each mark of an unseen block, with a sentence that explains it."""
        return unseen_notes(self.capture.meta.blocks)


def capture_details(
    store: Store, capture: Capture, material: str | UserText | None
) -> CaptureDetails:
    """Return a capture's details, with its neighbours and what looks wrong in it."""
    entry = store.index.entry(capture.id) if capture.folder else None
    previous = next(store.index.earlier(capture.id), None) if entry else None
    shared = 0
    if previous:
        shared = compare_prefixes(store.open(previous), capture).end
    answers = None
    findings = []
    if capture.is_parsed:
        capture = with_losses(store, capture)
        answers = review(store, capture, material) if material else None
        findings = run_detectors(store, capture)
    return CaptureDetails(
        capture=capture,
        entry=entry,
        previous=previous,
        following=_following(store, capture),
        texts=capture.block_texts(),
        findings=findings,
        shared_prefix=shared,
        material=answers,
    )


def _following(store: Store, capture: Capture) -> Entry | None:
    for entry, following in pairwise(store.conversation_of(capture)):
        if entry.id == capture.id:
            return following
    return None
