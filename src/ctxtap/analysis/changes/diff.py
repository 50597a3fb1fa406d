"""`ctxtap diff`: what changed between two requests, down to the words."""

import re
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from ctxtap.analysis.block_names import some_ids
from ctxtap.analysis.changes.alignment import BlockFate, Pair, align
from ctxtap.analysis.changes.cached_prefix import compare_prefixes
from ctxtap.analysis.changes.sequence_diff import opcodes
from ctxtap.context.masks import masks_in
from ctxtap.context.model import Passage, Span, character_at
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.unseen_reasons import UnseenReason
from ctxtap.store.capture import Capture
from ctxtap.text import head
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.json_values import as_object

# White space, a word or any other character. A date, a time or a path counts as one word.
_WORD = re.compile(r"\s+|\w+(?:[-:.,/+]\w+)*|.", re.DOTALL)
# How many characters are kept on each side of a change: a few words, to find the place by.
_AROUND = 40
# The fields that are compared as blocks, or that stand for history. The rest are settings.
_CONTENT_FIELDS = {
    "messages",
    "input",
    "contents",
    "prompt",
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "tools",
    "functions",
    "toolConfig.tools",
    "response_format.json_schema",
    "text.format",
    "output_config.format",
    "previous_response_id",
    "previous_interaction_id",
    "documents",
    "suffix",
    "template",
    "chat_template",
    "promptVariables",
    "outputConfig.textFormat",
    "generationConfig.responseSchema",
    "generationConfig.responseJsonSchema",
    "generation_config.response_schema",
    "generation_config.response_json_schema",
}


@dataclass(frozen=True)
class Words:
    """One stretch that differs, with the text on either side of it."""

    old: str
    new: str
    at: int
    """Where it starts in the new block, in characters."""
    before: str
    after: str


@dataclass(frozen=True)
class BlockChange:
    """A block or a setting that differs between two requests."""

    change: BlockFate | Literal["setting"]
    block: str | None
    """Its id in the second request, or in the first if it was dropped."""
    was: str | None
    """Its id in the first request."""
    kind: str
    name: str | None
    tokens: int
    """How many it gained or lost."""
    head: str
    words: list[Words]
    unseen: UnseenReason | None = None
    """Why the model does not see the block, if that is so."""
    origin: Origin | None = None
    owner: Owner | None = None
    """This and `origin` are those of the first words that changed, or else of the whole block."""


@dataclass(frozen=True)
class Diff:
    """What differs between two captures' requests. The counts are of blocks."""

    first: str
    second: str
    changes: list[BlockChange]
    unchanged: int
    shared_prefix: int
    """As the prompt cache sees it: a change to an unseen block does not end it."""
    newly_unseen: list[str] = field(default_factory=list)
    """The blocks that are in both requests, and that the model saw only in the first."""
    masked: list[str] = field(default_factory=list)
    """The blocks that are stored alike and hold a mask, under which they may differ."""

    @property
    def caveats(self) -> list[str]:
        """Sentences on the blocks that look the same in both requests, and may not be."""
        caveats = []
        if self.newly_unseen:
            caveats.append(f"Sent again, but no longer seen: {some_ids(self.newly_unseen)}.")
        if self.masked:
            caveats.append(f"Masked values may differ in {some_ids(self.masked)}.")
        return caveats


def diff_captures(first: Capture, second: Capture) -> Diff:
    """Return what changed from the first capture's request to the second's, settings first."""
    old = first.context.blocks
    new = second.context.blocks
    pairs = align(old, new)
    changed = [change_of(pair) for pair in pairs if pair.fate != "same"]
    same = [pair for pair in pairs if pair.fate in ("same", "moved")]
    labels = second.context.masks
    return Diff(
        first=first.id,
        second=second.id,
        changes=settings_changes(first.parsed, second.parsed) + changed,
        unchanged=len(pairs) - len(changed),
        shared_prefix=compare_prefixes(first, second).end,
        newly_unseen=[p.block.id for p in same if p.block.unseen and p.old and not p.old.unseen],
        masked=[pair.block.id for pair in same if any(masks_in(pair.block, labels))],
    )


def change_of(pair: Pair) -> BlockChange:
    """Return the change that a pair of aligned blocks stands for."""
    old_tokens = pair.old.tokens if pair.old else 0
    new_tokens = pair.new.tokens if pair.new else 0
    words = changed_words(pair.old.text, pair.new.text) if pair.old and pair.new else []
    passage = Passage(pair.block, 0, len(pair.block.text))
    if words:
        passage = character_at(pair.block, words[0].at)
    return BlockChange(
        change=pair.fate,
        block=pair.block.id,
        was=pair.old.id if pair.old else None,
        kind=pair.block.kind,
        name=pair.block.name,
        tokens=new_tokens - old_tokens,
        head=head(pair.block.text),
        words=words,
        unseen=pair.block.unseen,
        origin=passage.origin,
        owner=passage.owner,
    )


def settings_changes(old: Request, new: Request) -> list[BlockChange]:
    """Return a change for each setting that differs. Its one `Words` holds the two values."""
    before = settings_of(old)
    after = settings_of(new)
    return [
        _setting_change(name, before.get(name), after.get(name))
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def settings_of(request: Request) -> dict[str, object]:
    """Return the settings by name. An object is opened one level, as in `thinking.type`."""
    settings: dict[str, object] = {}
    for name, value in request.fields.items():
        if name in _CONTENT_FIELDS:
            continue
        if not as_object(value):
            settings[name] = value
            continue
        for key, inner in value.items():
            if f"{name}.{key}" not in _CONTENT_FIELDS:
                settings[f"{name}.{key}"] = inner
    # Some formats name the model in the path, and not in the body.
    settings["model"] = request.context.model
    return settings


def _setting_change(name: str, old: object, new: object) -> BlockChange:
    words = Words(_shown(old), _shown(new), at=0, before="", after="")
    return BlockChange(
        change="setting",
        block=None,
        was=None,
        kind="setting",
        name=name,
        tokens=0,
        head=head(words.new),
        words=[words],
    )


def _shown(value: object) -> str:
    return "(unset)" if value is None else str(value)


def changed_words(old: str, new: str) -> list[Words]:
    """Return the stretches in which two texts differ.

    Lines are matched first, and then the words of those that differ.
    """
    found = []
    old_lines = old.splitlines(keepends=True)
    new_lines = new.splitlines(keepends=True)
    for old_span, new_span in _differing_spans(old_lines, new_lines):
        old_words = _WORD.findall(old, *old_span)
        new_words = _WORD.findall(new, *new_span)
        stretches = _differing_spans(old_words, new_words, old_span[0], new_span[0])
        for (old_start, old_end), (start, end) in stretches:
            before = new[max(0, start - _AROUND) : start]
            after = new[end : end + _AROUND]
            found.append(Words(old[old_start:old_end], new[start:end], start, before, after))
    return found


def _differing_spans(
    old: list[str], new: list[str], old_offset: int = 0, new_offset: int = 0
) -> list[tuple[Span, Span]]:
    """Return the spans, in characters from the offsets, where two lists of pieces differ.

    Two spans with only a space between them are one, so that a changed phrase reads as a phrase.
    """
    old_offsets = list(accumulate(map(len, old), initial=old_offset))
    new_offsets = list(accumulate(map(len, new), initial=new_offset))
    spans: list[tuple[Span, Span]] = []
    last_change_end = None
    joins_last = False
    for step in opcodes(old, new):
        if step.tag == "equal":
            is_space = step.old_end - step.old_start == 1 and old[step.old_start] == " "
            joins_last = is_space and step.old_start == last_change_end
            continue
        old_start = old_offsets[step.old_start]
        new_start = new_offsets[step.new_start]
        if joins_last:
            (old_start, _), (new_start, _) = spans.pop()
        old_span = (old_start, old_offsets[step.old_end])
        new_span = (new_start, new_offsets[step.new_end])
        spans.append((old_span, new_span))
        last_change_end = step.old_end
    return spans
