"""Two versions of a prompt, and the edits that turn a request into any variant of them.

The versions are two prompt files, or two captures. Either way they come down to a list of blocks,
and a variant is the baseline, or the candidate with any of those blocks put back as they were.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ctxtap.analysis.changes.sequence_diff import opcodes
from ctxtap.context.model import SYSTEM_ROLES, Block, Passage
from ctxtap.context.ownership import Origin
from ctxtap.editing.undo_changes import differences, undoing
from ctxtap.errors import InputError
from ctxtap.experiments.regress.prompt_file import Prompt, joined_prompt
from ctxtap.experiments.regress.result import PromptChange
from ctxtap.stats.regression_search import BASELINE, Variant
from ctxtap.wire.edits import Drop, Edit, Rewrite, apply
from ctxtap.wire.formats.registry import Request, parse


@dataclass(frozen=True)
class PromptBlock:
    """A block of either version, and what became of it."""

    name: str
    change: PromptChange
    text: str
    """Its text in the candidate, or in the baseline if it was removed."""
    origin: Origin | None = None
    """Where that version's prompt file has it."""


class Versions(Protocol):
    """A baseline and a candidate."""

    @property
    def blocks(self) -> Sequence[PromptBlock]:
        """What can be reverted. A variant names blocks by their indexes here."""

    @property
    def ignored(self) -> Sequence[str]:
        """The keys of the files that play no part."""

    @property
    def system_texts(self) -> Sequence[str]:
        """The whole texts that the two versions put into a template, if they come from files."""

    def edits(self, request: Request, variant: Variant) -> list[Edit]:
        """Return the edits that turn a request into this variant."""


class PromptVersions:
    """Two prompt files. Each variant replaces a request's system text."""

    def __init__(self, baseline: Prompt, candidate: Prompt) -> None:
        self._old = baseline.blocks
        self._new = candidate.blocks
        self._moved = _moved_names(list(self._old), list(self._new))
        self.ignored = sorted(baseline.ignored | candidate.ignored)
        self.system_texts = [joined_prompt(self._old), joined_prompt(self._new)]
        origins = baseline.origins | candidate.origins
        self.blocks = [
            PromptBlock(name, self._change(name), text, origins.get(name))
            for name, text in (self._old | self._new).items()
        ]

    def edits(self, request: Request, variant: Variant) -> list[Edit]:
        text = self.text(variant)
        system_texts = [
            block
            for block in request.context.blocks
            if block.role in SYSTEM_ROLES and block.node is None and not block.unseen
        ]
        if not system_texts:
            return [request.format.add_system(text)]
        return _replace_all(system_texts, text)

    def text(self, variant: Variant) -> str:
        """Return the system text of this variant."""
        if variant == BASELINE:
            return joined_prompt(self._old)
        reverted = {self.blocks[index].name for index in variant}
        texts = {}
        for name in self._block_order(reverted):
            texts[name] = self._old[name] if name in reverted else self._new[name]
        return joined_prompt(texts)

    def _change(self, name: str) -> PromptChange:
        """Return what became of a block between the baseline and the candidate."""
        if name not in self._old:
            return "added"
        if name not in self._new:
            return "removed"
        if self._old[name] != self._new[name]:
            return "changed"
        if name in self._moved:
            return "moved"
        return "unchanged"

    def _block_order(self, reverted: set[str]) -> list[str]:
        """Return the names of a variant's blocks, with each reverted one back in its old place."""
        added = self._new.keys() - self._old.keys()
        taken_out = reverted & (added | self._moved)
        order = [name for name in self._new if name not in taken_out]
        still_moved = self._moved - reverted

        # A block goes back after the nearest one that it followed, and that is in its own place.
        position = 0
        for name in self._old:
            if name in reverted and name not in order:
                order.insert(position, name)
            if name in order and name not in still_moved:
                position = order.index(name) + 1
        return order


class CaptureVersions:
    """Two requests. Each difference between them is a block."""

    def __init__(self, baseline: Request, candidate: Request, has_cases_file: bool) -> None:
        """With a cases file, the cases replace the last turn, so differences in it are ignored."""
        if has_cases_file:
            same_question = edits_to_ask(baseline, _last_question(candidate))
            baseline = parse(apply(baseline, same_question), format=baseline.format)
        self._differences = differences(candidate, baseline)
        self.ignored: Sequence[str] = ()
        self.system_texts: Sequence[str] = ()
        self.blocks = [
            PromptBlock(f"{difference.id} {difference.name}", "changed", difference.text)
            for difference in self._differences
        ]

    def edits(self, request: Request, variant: Variant) -> list[Edit]:
        if variant == BASELINE:
            return list(undoing(request, self._differences))
        return list(undoing(request, [self._differences[index] for index in sorted(variant)]))


def edits_to_ask(request: Request, question: str | None) -> list[Edit]:
    """Return the edits that put a question in place of the last user turn.

    They also take out the tool calls and results that answered the old one.
    """
    if question is None or question == _last_question(request):
        return []
    last_turn = request.context.last_turn()
    if not last_turn:
        raise InputError(
            "The template has no user's turn for a case's input to replace. Choose another."
        )
    edits = _replace_all(last_turn, question)
    asked_at = last_turn[0].message or 0
    for block in request.context.blocks:
        is_later = block.message is not None and block.message > asked_at
        if is_later and block.role not in SYSTEM_ROLES:
            edits.append(Drop(block))
    return edits


def _last_question(request: Request) -> str:
    """Return the text of the request's last user turn."""
    return "".join(block.text for block in request.context.last_turn())


def _replace_all(blocks: Sequence[Block], text: str) -> list[Edit]:
    """Return the edits that put a text into the first block, and empty the others."""
    first, *others = [Passage(block, 0, len(block.text)) for block in blocks]
    return [Rewrite(first, text), *(Rewrite(other, "") for other in others)]


def _moved_names(old: list[str], new: list[str]) -> set[str]:
    """Return the names in both lists that a diff of their orders does not keep in place."""
    shared_old = [name for name in old if name in new]
    shared_new = [name for name in new if name in old]
    moved = set(shared_old)
    for tag, start, end, _, _ in opcodes(shared_old, shared_new):
        if tag == "equal":
            moved -= set(shared_old[start:end])
    return moved
