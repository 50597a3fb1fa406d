"""The rules view: each rule of a file against each request of a session."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ctxtap.analysis.presence.rules import Rule, any_rules_of
from ctxtap.analysis.presence.trace import statuses_by_request
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.store import Store
from ctxtap.userfiles import read_user_text

# A prompt in any other file stands among code, and the file's lines are not all rules.
_PROMPT_SUFFIXES = (".md", ".txt")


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


def files_to_offer(project: Project, first: Capture) -> dict[str, Path]:
    """Return the files of rules by name, those that a session's first request holds first."""
    files = {file.name: file.path for file in project.rules_files()}
    blocks = first.context.blocks if first.is_parsed else ()
    held = [
        place.file
        for block in blocks
        for span in block.located
        for place in span.places
        if place.file in files or (block.kind == "system" and place.file.endswith(_PROMPT_SUFFIXES))
    ]
    named = [file.name for file in project.source_files if file.is_named]
    return {name: files.get(name, project.folder / name) for name in (*held, *named, *files)}


def rules_grid(store: Store, entries: Sequence[Entry], name: str, path: Path) -> RulesGrid:
    """Return what became of a file's rules, as it is now, in each of some requests."""
    rules = any_rules_of(name, read_user_text(path))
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
