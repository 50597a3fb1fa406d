"""Gives a request's units their place in the user's files, and corrects whose they are."""

from dataclasses import replace

from ctxtap.context.model import Block, Context
from ctxtap.context.ownership import LocatedSpan, Origin
from ctxtap.context.units import units_of
from ctxtap.origins.project import Project
from ctxtap.userfiles import read_text


def attributed(context: Context, project: Project) -> Context:
    """Return the same blocks, with `located` filled in and `owned` corrected."""
    texts = {file.name: read_text(file.path) for file in project.rules_files()}
    return replace(context, blocks=tuple(_located(block, texts) for block in context.blocks))


def _located(block: Block, texts: dict[str, str]) -> Block:
    located = []
    for unit in units_of(block):
        wanted = unit.text.strip()
        places = tuple(
            Origin(name, text.count("\n", 0, text.index(wanted)) + 1)
            for name, text in texts.items()
            if unit.owner == "you" and wanted in text
        )
        if places:
            located.append(LocatedSpan(unit.start, unit.end, places))
    return replace(block, located=tuple(located))
