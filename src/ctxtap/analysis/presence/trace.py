"""`ctxtap trace`: following each rule of a file through each conversation and its sub-agents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ctxtap.analysis.changes.stand_in import in_its_place, is_in_turns, stand_in
from ctxtap.analysis.presence.file_cuts import CutEvidence, FileCut
from ctxtap.analysis.presence.find import not_unicode_evidence
from ctxtap.analysis.presence.hidden import WITHHELD_EVIDENCE, is_withheld
from ctxtap.analysis.presence.rules import CopyStatus, FoundRules, Rule, RuleCopy, RuleFinder
from ctxtap.context.model import Block, Context
from ctxtap.context.unrecorded import UnrecordedPart, holding_prose, in_words
from ctxtap.store.capture import Capture
from ctxtap.store.conversations import is_summary, quotes
from ctxtap.store.index.entries import Entry
from ctxtap.store.server_history import joined
from ctxtap.store.store import Store
from ctxtap.wire.formats.registry import UNKNOWN

type RuleStatus = CopyStatus | Literal["missing"]


@dataclass(frozen=True)
class Loss:
    """A request that lacks a rule that the request before it had whole."""

    capture: str
    request: int
    """Its place in the conversation, from 1."""
    status: RuleStatus
    in_summary: bool
    """The turns that held the rule were replaced by a summary."""
    instead: str | None
    """What took its place."""
    regained: int | None = None
    """The request at which it was whole again."""


@dataclass
class RuleFate:
    """What became of one rule in one conversation. The six counts are of requests."""

    conversation: str
    whole: int = 0
    cut: int = 0
    altered: int = 0
    missing: int = 0
    unknown: int = 0
    """The capture cannot show whether the model got it, or the rule may have been misread."""
    unseen: int = 0
    """It was sent whole, where the model does not see it."""
    first_whole: int | None = None
    evidence: str | None = None
    """What is wrong with the first copy that is not whole, or why the rule may be misread."""
    lost: list[Loss] = field(default_factory=list)

    @property
    def requests(self) -> int:
        return self.whole + self.cut + self.altered + self.missing + self.unknown + self.unseen


@dataclass(frozen=True)
class TracedRule:
    """A rule, with its fate in each conversation."""

    file: str
    line: int
    text: str
    conversations: list[RuleFate]
    maybe_misread: bool = False
    """Its file is not Unicode, and no request has it whole to show that it was read rightly."""


@dataclass(frozen=True)
class TracedConversation:
    id: str
    requests: int
    spawned_by: str | None
    """For a sub-agent, the conversation that started it."""
    question: str
    client: str | None = None
    never_got_rules: bool = False
    """None of its requests had any of the rules, or any trace of one. A bare label is none."""
    cuts: list[FileCut] = field(default_factory=list)
    """The files that arrived up to a line and no further."""


def follow(
    store: Store, entries: Iterable[Entry], rules: Sequence[Rule]
) -> tuple[list[TracedConversation], list[TracedRule]]:
    """Return the conversations of some turns, and each rule with its fates in that order."""
    finder = RuleFinder(rules)
    conversations = []
    traced = [TracedRule(rule.file, rule.line, rule.text, []) for rule in rules]
    for name, own_entries in _by_conversation(store, entries).items():
        first = own_entries[0]
        captures = (joined(store, store.open(entry)) for entry in own_entries)
        fates, cuts = _fates(name, captures, finder)
        for traced_rule, fate in zip(traced, fates, strict=True):
            traced_rule.conversations.append(fate)
        conversation = TracedConversation(
            id=name,
            requests=len(own_entries),
            spawned_by=first.spawned_by,
            question=first.question,
            client=first.client,
            never_got_rules=_never_got(rules, fates),
            cuts=cuts,
        )
        conversations.append(conversation)

    for number, rule in enumerate(rules):
        if rule.legacy_file and not any(fate.whole for fate in traced[number].conversations):
            traced[number] = _as_maybe_misread(traced[number], rule.legacy_file)
            conversations = [replace(one, never_got_rules=False) for one in conversations]
    return conversations, traced


def statuses_by_request(
    store: Store, entries: Iterable[Entry], rules: Sequence[Rule]
) -> dict[str, list[RuleStatus]]:
    """Return the status of each rule in each turn, by the turn's id, as `follow` counts them."""
    finder = RuleFinder(rules)
    found = {}
    for name, own_entries in _by_conversation(store, entries).items():
        fates = [RuleFate(name) for _ in rules]
        captures = (joined(store, store.open(entry)) for entry in own_entries)
        for turn, statuses in _recorded_turns(captures, finder, fates):
            found[turn.capture_id] = statuses
    for number, rule in enumerate(rules):
        if rule.legacy_file and all(row[number] != "whole" for row in found.values()):
            for row in found.values():
                row[number] = "unknown"
    return found


def _by_conversation(store: Store, entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Return the turns that could hold rules, by their conversations."""
    by_conversation: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.is_side_call:
            continue
        if entry.format != UNKNOWN or is_withheld(store.open(entry)):
            by_conversation.setdefault(entry.conversation, []).append(entry)
    return by_conversation


def _never_got(rules: Sequence[Rule], fates: Sequence[RuleFate]) -> bool:
    """Return whether no rule arrived, labels aside."""
    telling = [fate for rule, fate in zip(rules, fates, strict=True) if not rule.is_label]
    return all(fate.missing == fate.requests for fate in telling or fates)


def _as_maybe_misread(rule: TracedRule, legacy_file: Path) -> TracedRule:
    """Return a rule with every request counted as unknown."""
    evidence = not_unicode_evidence(legacy_file)
    fates = [
        RuleFate(fate.conversation, unknown=fate.requests, evidence=evidence)
        for fate in rule.conversations
    ]
    return replace(rule, conversations=fates, maybe_misread=True)


@dataclass(frozen=True)
class _TracedTurn:
    """One request of a conversation, and the rules that it has."""

    capture_id: str
    number: int
    blocks: Sequence[Block]
    found: FoundRules
    has_hidden_history: bool
    unrecorded: Sequence[UnrecordedPart]
    """The parts that its log leaves out, and that could hold a rules file."""
    server_text: str | None
    new_blocks: list[Block]
    """Those that the request before it did not have."""
    new_summary: Block | None
    reply: str

    def status_of(self, rule: int) -> RuleStatus:
        copy = self.found.copies.get(rule)
        if copy and copy.status == "whole":
            return "whole"
        if self.has_hidden_history or self.unrecorded:
            return "unknown"
        return copy.status if copy else "missing"


def _fates(
    conversation: str, captures: Iterable[Capture], finder: RuleFinder
) -> tuple[list[RuleFate], list[FileCut]]:
    """Return what became of each rule in one conversation, and where its files were cut."""
    evidence = CutEvidence(finder.rules)
    fates = [RuleFate(conversation) for _ in finder.rules]
    for turn, _ in _recorded_turns(captures, finder, fates):
        evidence.add(turn.found)
    return fates, evidence.cuts(in_doubt={rule for rule, fate in enumerate(fates) if fate.unknown})


def _recorded_turns(
    captures: Iterable[Capture], finder: RuleFinder, fates: Sequence[RuleFate]
) -> Iterator[tuple[_TracedTurn, list[RuleStatus]]]:
    """Add each request of a conversation to the rules' fates, and yield it with their statuses."""
    previous: _TracedTurn | None = None
    for capture in captures:
        turn = _next_turn(capture, previous, finder)
        statuses = []
        for rule, fate in enumerate(fates):
            status = turn.status_of(rule)
            copy = turn.found.copies.get(rule)
            # A rule that the client itself once sent is not one that the server adds.
            if turn.server_text and status in ("missing", "altered") and not fate.whole:
                status = "unknown"
                copy = RuleCopy(status, f"The server may have added it ({turn.server_text}).", "")
            if turn.unrecorded and status == "unknown":
                copy = RuleCopy(status, f"The log does not record {in_words(turn.unrecorded)}.", "")
            _record(fate, status, copy, turn.number)
            statuses.append(status)
            is_lacking = status not in ("whole", "unknown")
            if is_lacking and previous and previous.status_of(rule) == "whole":
                fate.lost.append(_loss(rule, previous, turn))
        yield turn, statuses
        previous = turn


def _next_turn(capture: Capture, previous: _TracedTurn | None, finder: RuleFinder) -> _TracedTurn:
    if is_withheld(capture):
        context = Context(UNKNOWN, None, (), "not counted")
        unknown = RuleCopy("unknown", WITHHELD_EVIDENCE, "")
        found = FoundRules(dict.fromkeys(range(len(finder.rules)), unknown), [])
    else:
        context = capture.context
        found = finder.in_context(context)
    old_hashes = {block.hash for block in previous.blocks} if previous else set()
    new_blocks = [block for block in context.blocks if block.hash not in old_hashes]
    return _TracedTurn(
        capture_id=capture.id,
        number=previous.number + 1 if previous else 1,
        blocks=context.blocks,
        found=found,
        has_hidden_history=bool(context.hidden),
        unrecorded=holding_prose(context.unrecorded),
        server_text=context.server_text,
        new_blocks=new_blocks,
        new_summary=_summary_among(new_blocks, previous.reply if previous else ""),
        reply=capture.meta.reply.text if capture.meta.reply else "",
    )


def _summary_among(new_blocks: list[Block], last_reply: str) -> Block | None:
    """Return the block that says it is a summary, or that has the last reply as the app's words."""
    for block in new_blocks:
        if is_summary(block) or (not block.by_model and quotes(block, last_reply)):
            return block
    return None


def _record(fate: RuleFate, status: RuleStatus, copy: RuleCopy | None, request: int) -> None:
    """Add one request to a rule's fate."""
    setattr(fate, status, getattr(fate, status) + 1)  # each status has a count of its name
    if copy and copy.evidence and not fate.evidence:
        fate.evidence = copy.evidence
    if status != "whole":
        return
    if fate.first_whole is None:
        fate.first_whole = request
    if fate.lost and fate.lost[-1].regained is None:
        fate.lost[-1] = replace(fate.lost[-1], regained=request)


def _loss(rule: int, previous: _TracedTurn, turn: _TracedTurn) -> Loss:
    """Return how a rule that was whole in one request went missing in the next."""
    holder_hash = previous.found.copies[rule].block_hash
    holder = next(block for block in previous.blocks if block.hash == holder_hash)
    in_summary = is_in_turns(holder) and turn.new_summary is not None
    replacement = turn.new_summary if in_summary else _block_in_place_of(holder, turn.new_blocks)
    if replacement is None and is_in_turns(holder):
        replacement = stand_in(previous.blocks, turn.blocks)

    instead = None
    if rule in turn.found.copies:
        instead = turn.found.copies[rule].evidence
    elif replacement:
        instead = in_its_place(replacement)
    return Loss(turn.capture_id, turn.number, turn.status_of(rule), in_summary, instead)


def _block_in_place_of(old: Block, new_blocks: list[Block]) -> Block | None:
    for block in new_blocks:
        if block.index == old.index and block.role == old.role:
            return block
    return None
