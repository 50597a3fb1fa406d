"""The result of `ctxtap trace`, in sentences. Neighbouring rules with one fate share a sentence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from ctxtap import config
from ctxtap.analysis.presence.file_cuts import FileCut
from ctxtap.analysis.presence.rules import Rule
from ctxtap.analysis.presence.trace import Loss, RuleFate, TracedConversation, TracedRule, follow
from ctxtap.masking.masker import Masker
from ctxtap.results import Result
from ctxtap.store.index.entries import Entry
from ctxtap.store.store import Store
from ctxtap.text import clip, plural


@dataclass(frozen=True)
class TraceFinding:
    """What went wrong with a run of neighbouring rules in one conversation."""

    conversation: str
    file: str
    lines: tuple[int, int]
    """The first and the last."""
    rules: int
    first_rule: str
    message: str


@dataclass(frozen=True)
class UnreadFile:
    """A rules file that a client does not read."""

    client: str
    file: str
    rules: int
    """How many of its rules were in none of that client's requests."""


@dataclass(frozen=True)
class Trace(Result):
    """What became of each rule in each conversation."""

    findings: list[TraceFinding]
    conversations: list[TracedConversation]
    rules: list[TracedRule]
    not_loaded: list[str] = field(default_factory=list)
    """With no file named, the files that apply only to some paths, and that no request had."""
    not_read: list[UnreadFile] = field(default_factory=list)
    """With no file named, the files whose rules a client lacked because they are another's."""


def trace_rules(store: Store, entries: Iterable[Entry], rules: Sequence[Rule]) -> Trace:
    """Follow rules through the conversations of some captures, and say what went wrong."""
    conversations, as_written = follow(store, entries, rules)
    # A rules file may hold a credential, which the result must not quote.
    masker = Masker(config.load())
    traced = [replace(rule, text=masker.text(rule.text)) for rule in as_written]
    positions = {conversation.id: position for position, conversation in enumerate(conversations)}
    files = [list(own) for _, own in groupby(traced, lambda rule: rule.file)]
    findings: list[TraceFinding] = []
    for position, conversation in enumerate(conversations):
        parent_position = positions.get(conversation.spawned_by or "")
        cuts = {cut.file: cut for cut in conversation.cuts}
        for file_rules in files:
            cut = cuts.get(file_rules[0].file)
            messages = _messages(file_rules, position, parent_position, cut)
            findings += _findings(conversation.id, file_rules, messages)
    return Trace(findings, conversations, traced)


def _findings(
    conversation: str, rules: list[TracedRule], messages: list[str]
) -> Iterator[TraceFinding]:
    """Yield one finding for each run of a file's rules that have the same message."""
    for message, pairs in groupby(zip(rules, messages, strict=True), lambda pair: pair[1]):
        if not message:
            continue
        run = [rule for rule, _ in pairs]
        first = run[0]
        last = run[-1]
        lines = (first.line, last.line + last.text.count("\n"))
        yield TraceFinding(
            conversation, first.file, lines, len(run), clip(first.text, 200), message
        )


def _messages(
    rules: list[TracedRule], position: int, parent_position: int | None, cut: FileCut | None
) -> list[str]:
    """Return what became of each rule of a file in the conversation at `position`.

    The message of a rule that was always whole is empty.
    """
    rules_before_cut = cut.rules_before if cut else len(rules)
    past_cut = [rule.conversations[position] for rule in rules[rules_before_cut:]]
    cut_message = _cut_message(cut, past_cut) if cut else ""
    messages = []
    for number, rule in enumerate(rules):
        fate = rule.conversations[position]
        in_parent = None if parent_position is None else rule.conversations[parent_position]
        if rule.maybe_misread:
            headline = f"Unknown in {plural(fate.unknown, 'request')}."
            messages.append(_sentences(headline, fate.evidence))
        elif number >= rules_before_cut and not fate.unknown and not fate.unseen:
            messages.append(cut_message)
        elif in_parent and _is_kept_from_sub_agent(fate, in_parent):
            messages.append(_sub_agent_message(fate, in_parent))
        else:
            messages.append(_message(fate))
    return messages


def _cut_message(cut: FileCut, past_cut: Sequence[RuleFate]) -> str:
    evidence = past_cut[0].evidence if cut.is_within_rule and past_cut[0].cut else None
    if cut.is_doubtful:
        return (
            f"Cut at line {cut.line}, unless that last line was written since. It was never sent."
        )
    elsewhere = sum(1 for fate in past_cut if fate.whole)
    if not elsewhere:
        return _sentences(f"Cut at line {cut.line}: nothing after came whole.", evidence)
    headline = f"Cut at line {cut.line}: the file stops there."
    aside = f"Other text has the words of {plural(elsewhere, 'later rule')}."
    return _sentences(headline, evidence, aside)


def _is_kept_from_sub_agent(fate: RuleFate, in_parent: RuleFate) -> bool:
    return in_parent.whole > 0 and fate.whole + fate.unknown < fate.requests and not fate.lost


def _sub_agent_message(fate: RuleFate, in_parent: RuleFate) -> str:
    counts = (
        f"In the parent {in_parent.whole} of {plural(in_parent.requests, 'time')}, "
        f"in the sub-agent {fate.whole} of {fate.requests}."
    )
    return _sentences(counts, fate.evidence)


def _message(fate: RuleFate) -> str:
    if fate.whole == fate.requests:
        return ""
    requests = plural(fate.requests, "request")
    share = f"Whole in {fate.whole} of {requests}."
    if fate.lost:
        loss = fate.lost[0]
        return _sentences(_loss_headline(loss), share, loss.instead)
    if fate.unknown:
        unknown = plural(fate.unknown, "request")
        if fate.evidence:
            return f"Unknown in {unknown}. {share} {fate.evidence}"
        return f"Unknown in {unknown}, whose history is on the server. {share}"
    if fate.unseen:
        return f"Unseen in {fate.unseen} of {requests}. {fate.evidence}"
    if fate.first_whole:
        return f"First sent whole at request {fate.first_whole}. {share}"
    if fate.cut:
        return f"Cut in {fate.cut} of {requests}. {fate.evidence}"
    if fate.altered:
        return f"Altered in {fate.altered} of {requests}. {fate.evidence}"
    return f"Never sent, in {requests}."


def _loss_headline(loss: Loss) -> str:
    if loss.status == "unseen":
        verb = "Unseen"
    elif loss.in_summary:
        verb = "Lost in the summary"
    elif loss.status in ("cut", "altered"):
        verb = loss.status.capitalize()
    else:
        verb = "Lost"
    headline = f"{verb} at request {loss.request} ({loss.capture})"
    if loss.regained:
        return f"{headline}, and back at request {loss.regained}."
    return f"{headline}."


def _sentences(*sentences: str | None) -> str:
    """Return the sentences that there are, as one text."""
    return " ".join(sentence for sentence in sentences if sentence)
