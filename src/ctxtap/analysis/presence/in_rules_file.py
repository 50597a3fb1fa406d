"""Why a coding agent's request lacks a rule that stands in one of the user's rules files.

The usual advice for missing material is about the code that builds the request. An agent's user
has no such code. What they can act on is the file, and how their agent reads it.
"""

from dataclasses import replace
from pathlib import PurePath

from ctxtap.analysis.presence.file_cuts import CutEvidence
from ctxtap.analysis.presence.find import Presence
from ctxtap.analysis.presence.rules import Rule, RuleFinder, any_rules_of
from ctxtap.analysis.presence.words import words
from ctxtap.clients.registry import CLIENTS
from ctxtap.context.model import Context
from ctxtap.origins.project import Project, RulesFile
from ctxtap.userfiles import read_user_text

_IN_NO_FILE = (
    "It is in none of the rules files here either. Check its wording, and run this in the "
    "project's folder."
)


def explained_by_rules_files(
    found: Presence, material: str, context: Context, project: Project, is_sub_agent: bool
) -> Presence:
    """Return what became of some material, told in terms of the rules file that holds it."""
    if context.client not in CLIENTS or found.status not in ("never-sent", "truncated", "altered"):
        return found
    files = sorted(project.rules_files(), key=lambda file: context.client not in file.clients)
    for file in files:
        rules = any_rules_of(file.name, read_user_text(file.path))
        index = _index_of(material, rules)
        if index is not None:
            return _explained(found, rules, index, file, context, is_sub_agent)
    return replace(found, advice=_IN_NO_FILE) if found.status == "never-sent" else found


def _index_of(material: str, rules: list[Rule]) -> int | None:
    """Return the index of the first rule that holds the material, or that it starts with."""
    wanted = _spaced_words(material)
    for index, rule in enumerate(rules):
        own = _spaced_words(rule.text)
        if wanted in own or wanted.startswith(own):
            return index
    return None


def _spaced_words(text: str) -> str:
    return f" {' '.join(words(text))} "


def _explained(
    found: Presence,
    rules: list[Rule],
    index: int,
    file: RulesFile,
    context: Context,
    is_sub_agent: bool,
) -> Presence:
    found_rules = RuleFinder(rules).in_context(context)
    statuses = {number: copy.status for number, copy in found_rules.copies.items()}
    cut_evidence = CutEvidence(rules)
    cut_evidence.add(found_rules)
    place = f"It stands at {file.name}:{rules[index].line}"

    cut = next(iter(cut_evidence.cuts()), None)
    if cut and not cut.is_doubtful and cut.rules_before <= index:
        evidence = f"{place}, and the request has that file only up to line {cut.line}."
        advice = (
            "Shorten the file, move the rule up, or raise the agent's size limit for it. If you "
            "added those lines since, start a new session."
        )
        # What looks like a copy of a rule past the cut is another rule that is worded alike.
        if index == cut.rules_before and statuses.get(index) == "cut":
            return Presence("truncated", evidence, found.places, advice)
        return Presence("never-sent", evidence, advice=advice)
    if found.status != "never-sent":
        return replace(found, evidence=f"{place}. {found.evidence}")
    if "whole" in statuses.values() and context.client in file.clients:
        evidence = f"{place}. The request has other rules of that file, and not this one."
        advice = "If you added it after the session began, start a new one."
        return Presence("never-sent", evidence, advice=advice)
    evidence = f"{place}, and the request does not have that file."
    return Presence("never-sent", evidence, advice=_how_to_load(file, context, is_sub_agent))


def _how_to_load(file: RulesFile, context: Context, is_sub_agent: bool) -> str:
    """Return what would get a file into the request."""
    client = CLIENTS[context.client or ""]
    if client.name not in file.clients:
        return f"Put it in a file that this agent reads. {client.how_it_finds_rules}"
    if file.is_conditional:
        return "That file applies only to some paths. Move the rule to the main rules file."
    if is_sub_agent:
        return "This is a sub-agent. Give it the rule in its task, or in its own definition."
    if not any(PurePath(file.name).match(pattern) for pattern in client.rules_files):
        return (
            "That file is an import, which was not followed. Put the rule in the main rules file."
        )
    return f"Check where the agent was started. {client.how_it_finds_rules}"
