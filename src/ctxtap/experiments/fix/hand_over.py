"""Turning the edit that was tested into a patch, or saying what to change by hand."""

from collections.abc import Callable

from ctxtap.analysis.unit_names import id_at, places_in_words
from ctxtap.context.masks import MASK_OF_WARNING
from ctxtap.context.model import Passage
from ctxtap.editing import operations
from ctxtap.experiments.fix.candidates import Candidate, edits_of
from ctxtap.origins.project import Project
from ctxtap.patching.files import Patch, patch_for
from ctxtap.patching.replacement import NoPatch, Replacement
from ctxtap.text import trim
from ctxtap.wire.edits import Rewrite


def patch_of(candidate: Candidate, project: Project, masked: Callable[[str], str]) -> Patch:
    """Return the patch that makes the app send what was tested, or raise NoPatch."""
    if candidate.at_end:
        raise NoPatch(
            "The text has to go just before the user's question. Do that in the code that builds "
            "the request."
        )
    for change in candidate.changes:
        _refuse_text_of_no_file(change.passage)
    replacements = []
    for edit in edits_of(candidate.changes):
        assert isinstance(edit, Rewrite)
        passage = edit.passage
        # A deletion takes in white space that belongs to the neighbour, and has its line.
        words = Passage(passage.block, *trim(passage.block.text, passage.start, passage.end))
        assert words.origin
        replacements.append(
            Replacement(
                words.origin,
                passage.block.text,
                passage.start,
                passage.end,
                edit.text,
                words.is_rules,
            )
        )
    return patch_for(project, replacements, masked)


def _refuse_text_of_no_file(passage: Passage) -> None:
    name = id_at(passage)
    block = passage.block
    if passage.owner == "data":
        source = f"Its text is in {passage.origin}. " if passage.origin else ""
        raise NoPatch(f"{name} is {_what_to_change_upstream(passage)} {source}".strip())
    if operations.is_block(passage):
        what = "tool" if block.kind == "tools" else "message"
        raise NoPatch(f"{name} is a whole {what}. Take it out in the code that builds the request.")
    if any(label in passage.text for label in MASK_OF_WARNING.values()):
        raise NoPatch(f"A part of {name} is masked in the capture. Make the edit by hand.")
    if len(passage.places) > 1:
        raise NoPatch(
            f"{name} may come from {places_in_words(passage.places)}. Name the right file with "
            "--source."
        )
    if passage.origin is None:
        raise NoPatch(
            f"{name} is in none of the project's files. Its file may have changed since the "
            "capture, or lie elsewhere: run this in the project's folder, or give --source."
        )


def _what_to_change_upstream(passage: Passage) -> str:
    match passage.block.kind:
        case "retrieved":
            return "a document. Change it where it is retrieved from, or stop retrieving it."
        case "tool_result" | "tool_call":
            return "part of a tool's exchange. Change what that tool returns."
        case _:
            return "an earlier turn. Change the example, or what the app keeps of a conversation."
