"""`ctxtap.captures`, which is `ctxtap ls`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from ctxtap.api.arguments import check_keywords, checks_of, dumps_folder, selection_of
from ctxtap.api.keywords import CheckKeywords, FilterKeywords, StoreKeywords
from ctxtap.api.selecting import Note, log_note, select_entries
from ctxtap.checks.base import BrokenCheckError
from ctxtap.checks.checks import Checks
from ctxtap.clients.purpose import Purpose
from ctxtap.context.reply import State
from ctxtap.errors import InputError
from ctxtap.results import Result
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.locks import again_if_pruned
from ctxtap.store.store import Store

type StoredOutcome = Literal["pass", "fail", "not-applicable", "error", "no-reply"]


class CapturesKeywords(StoreKeywords, FilterKeywords, CheckKeywords, total=False):
    failing: bool


@dataclass(frozen=True)
class CaptureSummary(Result):
    """A capture as `ctxtap ls` lists it. Any function that takes a capture takes this."""

    id: str
    time: str
    format: str
    model: str | None
    state: State
    conversation: str
    tag: str | None
    mode: str
    status: int | None
    tokens: int
    question: str
    """The start of the user's last turn."""
    reply: str
    """The start of the reply."""
    folder: str
    """Relative to the store."""
    pack: str | None
    turn: int
    spawned_by: str | None
    """For a sub-agent, the conversation that started it."""
    outcome: StoredOutcome | None = None
    """What the checks made of the stored reply, if any were given."""
    client: str | None = None
    """The coding agent that made the call, if it is a known one."""
    purpose: Purpose = "turn"
    """Any other than "turn" makes it a side call."""
    action: str | None = None
    """What the reply's tool calls did, such as "Bash: npm test"."""

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        if self.outcome is None:
            del fields["outcome"]
        return fields


@again_if_pruned
def captures(**keywords: Unpack[CapturesKeywords]) -> list[CaptureSummary]:
    """Return the captures of a store, oldest first. This is free.

    Filters such as `model=` or `since="12h"` narrow the list. Checks are tried on the stored
    replies, and `failing=True` keeps those that fail:

        ctxtap.captures(failing=True, when="refund", expect_tool="escalate")
    """
    check_keywords("captures", keywords, CapturesKeywords)
    selection = selection_of(keywords)
    checks = checks_of(keywords)
    with Store(dumps_folder(keywords.get("dumps")), log_note) as store:
        return list_captures(store, selection, checks, keywords.get("failing", False), log_note)


def list_captures(
    store: Store, selection: Selection, checks: Checks, failing: bool, note: Note
) -> list[CaptureSummary]:
    """Return the chosen captures, each with what the checks make of its stored reply."""
    if checks.items and not checks:
        raise InputError(
            "--when only says which replies count. Add a check, such as --expect TEXT."
        )
    entries = select_entries(store, selection, note)
    if not checks and not failing:
        return [_summary(entry, None) for entry in entries]
    if not checks:
        return [_summary(entry, "error") for entry in entries if entry.state in ("cut", "failed")]

    outcomes = {
        entry.folder: _outcome(store, entry, checks) for entry in store.in_storage_order(entries)
    }
    tally = Counter(outcomes[entry.folder] for entry in entries)
    note(", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common()))
    summaries = [_summary(entry, outcomes[entry.folder]) for entry in entries]
    if failing:
        return [summary for summary in summaries if summary.outcome == "fail"]
    return summaries


def _summary(entry: Entry, outcome: StoredOutcome | None) -> CaptureSummary:
    return CaptureSummary(**entry._asdict(), outcome=outcome)


def _outcome(store: Store, entry: Entry, checks: Checks) -> StoredOutcome:
    """Return what the checks make of a stored reply. An unfinished call gets no verdict."""
    if entry.state == "pending":
        return "no-reply"
    if entry.state != "complete" or entry.format == "unknown":
        return "error"
    try:
        return checks.evaluate(store.open(entry).reply).outcome
    except BrokenCheckError as error:
        raise InputError(f"On {entry.id}, {error}.") from error
