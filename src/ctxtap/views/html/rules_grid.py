"""The rules view: each rule of a file against each request of a session."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ctxtap.analysis.presence.rules import Rule, any_rules_of
from ctxtap.analysis.presence.trace import statuses_by_request
from ctxtap.context.units import Unit, units_of
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.store import Store
from ctxtap.userfiles import read_user_text

_PROSE_SUFFIXES = (".md", ".txt")


class Band(NamedTuple):
    """Requests in a row, of one conversation, that have something in common."""

    value: str
    first: int
    last: int
    """These are places in the conversation, from 1, as on the session's page."""
    length: int
    entry: Entry
    """Its first request."""


class RuleRow(NamedTuple):
    rule: Rule
    bands: list[Band]
    """Each value is a `RuleStatus`."""

    @property
    def lacking(self) -> list[Band]:
        """Where the rule is known not to have reached the model whole."""
        return [band for band in self.bands if band.value not in ("whole", "unknown")]

    @property
    def is_in_doubt(self) -> bool:
        return any(band.value == "unknown" for band in self.bands)


@dataclass(frozen=True)
class RulesGrid:
    entries: list[Entry]
    """The columns. A side call is not meant to have the rules, and is not among them."""
    agents: list[Band]
    """Who sent them: `agent` or `sub-agent`."""
    rows: list[RuleRow]

    def lacking_count(self, conversation: str) -> int:
        """Return how many rules were not whole in some request of one conversation."""
        return sum(
            any(band.entry.conversation == conversation for band in row.lacking)
            for row in self.rows
        )


def rules_by_file(project: Project, first: Capture) -> dict[str, list[Rule]]:
    """Return the rules of each file that there is to show, those of a session's request first.

    A prompt in code stands among lines that are no rules. Its rules are what that request sent.
    """
    sent: dict[str, list[Rule]] = {}
    for unit in _own_instructions(first):
        assert unit.origin
        rule = Rule(unit.origin.file, unit.origin.line, unit.text.strip())
        sent.setdefault(rule.file, []).append(rule)
    paths = {file.name: file.path for file in project.rules_files()}
    named = [file.name for file in project.source_files if file.is_named]
    for name in (*sent, *named):
        if name.endswith(_PROSE_SUFFIXES):
            paths.setdefault(name, project.folder / name)
    return sent | {name: any_rules_of(name, read_user_text(path)) for name, path in paths.items()}


def _own_instructions(capture: Capture) -> list[Unit]:
    """Return the units of a request that the user wrote, and that were found in their files."""
    if not capture.is_parsed:
        return []
    own = []
    for block in capture.context.blocks:
        if not block.located or block.kind == "tools":
            continue
        for unit in units_of(block):
            if unit.origin and unit.owner == "you" and unit.part != "structure":
                own.append(unit)
    return own


def rules_grid(store: Store, entries: Sequence[Entry], rules: Sequence[Rule]) -> RulesGrid:
    """Return what became of some rules in each of some requests."""
    statuses = statuses_by_request(store, entries, rules)
    counts = Counter[str]()
    columns = []
    for entry in entries:
        counts[entry.conversation] += 1
        if entry.id in statuses:
            columns.append((counts[entry.conversation], entry))
    turns = [entry for _, entry in columns]
    agents = _bands(columns, ["sub-agent" if entry.spawned_by else "agent" for entry in turns])
    rows = [
        RuleRow(rule, _bands(columns, [statuses[entry.id][number] for entry in turns]))
        for number, rule in enumerate(rules)
    ]
    return RulesGrid(turns, agents, rows)


def _bands(columns: Sequence[tuple[int, Entry]], values: Sequence[str]) -> list[Band]:
    """Return the bands of some values. A column is a request, after its place."""
    bands = []
    start = 0
    keys = zip(values, (entry.conversation for _, entry in columns), strict=True)
    for (value, _), group in groupby(keys):
        length = len(list(group))
        first, entry = columns[start]
        last, _ = columns[start + length - 1]
        bands.append(Band(value, first, last, length, entry))
        start += length
    return bands
