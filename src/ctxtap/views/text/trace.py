"""What `trace` found, as text."""

from collections import defaultdict

from ctxtap.analysis.presence.trace import TracedConversation
from ctxtap.analysis.presence.trace_summary import Trace, TraceFinding, UnreadFile
from ctxtap.clients.registry import CLIENTS
from ctxtap.text import clip, plural
from ctxtap.views.text.layout import and_more, wrapped

# These keep the head of the answer to a few lines. --json has everything.
_MOST_FILES = 4
_MOST_NAMED = 20


def trace_lines(result: Trace, is_of_project: bool = False) -> list[str]:
    """Return the totals, the sessions that never got the rules, and the findings of the others."""
    findings = defaultdict(list)
    for finding in result.findings:
        findings[finding.conversation].append(finding)
    reached = {one.id for one in result.conversations if not one.never_got_rules}

    lines = []
    intact = 0
    without_rules = []
    for conversation in result.conversations:
        if conversation.id not in reached and conversation.spawned_by not in reached:
            without_rules.append(conversation)
        elif conversation.id not in findings:
            intact += 1
        else:
            lines += ["", *wrapped(_heading(conversation))]
            for finding in findings[conversation.id]:
                lines += _finding_lines(finding)

    return [
        *wrapped(_headline(result, intact, len(without_rules), is_of_project)),
        *_not_loaded_lines(result.not_loaded),
        *_not_read_lines(result.not_read),
        *_without_rules_lines(without_rules),
        *lines,
    ]


def _headline(result: Trace, intact: int, without_rules: int, is_of_project: bool) -> str:
    files = list(dict.fromkeys(rule.file for rule in result.rules))
    source = f"{files[0]} and {plural(len(files) - 1, 'more file')}"
    if len(files) <= _MOST_FILES:
        source = ", ".join(files)
    rules = f"{plural(len(result.rules), 'rule')} of {source}"
    conversations = plural(len(result.conversations), "conversation")
    had = "the rules that apply" if is_of_project else "every rule"
    headline = f"{rules} through {conversations}. {intact:,} had {had} whole in every request"
    if without_rules:
        headline += f", and {without_rules:,} never had any"
    return f"{headline}."


def _not_loaded_lines(files: list[str]) -> list[str]:
    if not files:
        return []
    named = ", ".join(files[:_MOST_FILES])
    if len(files) > _MOST_FILES:
        named += f" and {len(files) - _MOST_FILES:,} more"
    return wrapped(f"These apply only to some paths, and were in no request: {named}.")


def _not_read_lines(files: list[UnreadFile]) -> list[str]:
    lines = []
    for one in files[:_MOST_NAMED]:
        rules = plural(one.rules, "rule")
        lines += wrapped(
            f"{rules} of {one.file} never reached {one.client}, which does not read it."
        )
    return ["", *lines, *and_more(len(files), _MOST_NAMED)] if files else []


def _without_rules_lines(conversations: list[TracedConversation]) -> list[str]:
    """Return the latest of the conversations that never had a rule, and what their clients read."""
    if not conversations:
        return []
    lines = ["", "Never got any of the rules:"]
    for conversation in conversations[::-1][:_MOST_NAMED]:
        lines += wrapped(_heading(conversation), "  ")
    lines += and_more(len(conversations), _MOST_NAMED)
    for name in dict.fromkeys(one.client for one in conversations):
        if name in CLIENTS:
            lines += wrapped(CLIENTS[name].how_it_finds_rules, "  ")
    return lines


def _heading(conversation: TracedConversation) -> str:
    name = conversation.id
    if conversation.client:
        name += f" ({conversation.client})"
    if conversation.spawned_by:
        name += f", a sub-agent of {conversation.spawned_by}"
    return f"{name}, {plural(conversation.requests, 'request')}: {clip(conversation.question, 50)}"


def _finding_lines(finding: TraceFinding) -> list[str]:
    first_line, last_line = finding.lines
    place = f"{finding.file}:{first_line}"
    if last_line > first_line:
        place += f"–{last_line}"
    rules = f"“{clip(finding.first_rule)}”"
    if finding.rules > 1:
        rules += f" and {plural(finding.rules - 1, 'more rule')}"
    return [*wrapped(rules, f"  {place}  ", "    "), *wrapped(finding.message, "    ")]
