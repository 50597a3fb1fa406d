"""`ctxtap trace` with no file: following the project's own rules files.

A project may have a file for each agent, and files that apply only to some paths. When a
conversation lacks one that its client had no reason to load, that is said once, and is no finding.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ctxtap.analysis.presence.rules import any_rules_of
from ctxtap.analysis.presence.trace import RuleFate, TracedConversation
from ctxtap.analysis.presence.trace_summary import Trace, TraceFinding, UnreadFile, trace_rules
from ctxtap.errors import InputError
from ctxtap.origins.project import Project, RulesFile
from ctxtap.store.index.entries import Entry
from ctxtap.store.store import Store
from ctxtap.userfiles import read_user_text

type _Fates = dict[tuple[str, str], list[RuleFate]]
"""The fates of a file's rules in a conversation, by the names of both."""


def trace_project(store: Store, entries: Iterable[Entry], project: Project) -> Trace:
    """Follow a project's rules files through the conversations of some captures."""
    files = [file for file in project.rules_files() if not file.is_per_user]
    rules = [rule for file in files for rule in any_rules_of(file.name, read_user_text(file.path))]
    if not rules:
        raise InputError(
            "There is no rules file here, such as AGENTS.md or CLAUDE.md. "
            "Run this in the project's folder, or name the file."
        )
    trace = trace_rules(store, entries, rules)
    fates: _Fates = {}
    for rule in trace.rules:
        for fate in rule.conversations:
            fates.setdefault((rule.file, fate.conversation), []).append(fate)

    conversations = {conversation.id: conversation for conversation in trace.conversations}
    files_by_name = {file.name: file for file in files}
    findings = [
        finding
        for finding in trace.findings
        if _matters(finding, files_by_name, conversations[finding.conversation], fates)
    ]
    loaded = {file for (file, _), own in fates.items() if _may_have_arrived(own)}
    traced = {rule.file for rule in rules}
    not_loaded = [f.name for f in files if f.is_conditional and f.name in traced - loaded]
    not_read = list(_unread_files(trace, files_by_name))
    return replace(trace, findings=findings, not_loaded=not_loaded, not_read=not_read)


def _unread_files(trace: Trace, files: dict[str, RulesFile]) -> Iterator[UnreadFile]:
    """Yield each file that is not a client's own, and has rules which that client never got."""
    clients = {one.id: one.client for one in trace.conversations if one.client}
    lacking = Counter[tuple[str, str]]()
    for rule in trace.rules:
        file = files[rule.file]
        reached = {clients.get(f.conversation) for f in rule.conversations if f.whole or f.unknown}
        if not file.is_conditional:
            lacking.update((c, file.name) for c in {*clients.values()} - reached - {*file.clients})
    for (client, name), count in sorted(lacking.items()):
        yield UnreadFile(client, name, count)


def _matters(
    finding: TraceFinding,
    files: dict[str, RulesFile],
    conversation: TracedConversation,
    fates: _Fates,
) -> bool:
    """Return whether a finding is about a file that the conversation should have had whole."""
    file = files[finding.file]
    own_fates = fates[file.name, conversation.id]
    if file.is_conditional:
        was_lost = any(fate.lost for fate in own_fates)
        is_partly_there = _arrived(own_fates) and not all(fate.whole for fate in own_fates)
        return was_lost or is_partly_there
    is_session_without_rules = conversation.never_got_rules and not conversation.spawned_by
    if conversation.client in file.clients or is_session_without_rules:
        return True
    # Another agent's file may share rules with this one's, and so only seem to have arrived.
    has_own_file = any(
        conversation.client in other.clients and not other.is_conditional
        for other in files.values()
    )
    return not has_own_file and _may_have_arrived(own_fates)


def _arrived(fates: Sequence[RuleFate]) -> bool:
    return any(fate.whole for fate in fates)


def _may_have_arrived(fates: Sequence[RuleFate]) -> bool:
    return any(fate.whole or fate.unknown for fate in fates)
