"""`ctxtap diff --trajectory`: where two runs of an agent first really differ.

The two conversations are walked side by side. At each step the requests are compared, with fresh
ids and timestamps masked, and then the replies. A model words its prose differently each time, so
of a reply only the state and the tool calls count. Playback matches requests in the same way.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxtap.analysis.block_names import block_name
from ctxtap.analysis.changes.alignment import BlockFate, align
from ctxtap.analysis.changes.diff import (
    BlockChange,
    Words,
    change_of,
    changed_words,
    settings_changes,
)
from ctxtap.analysis.changes.ids_and_times import Masker
from ctxtap.context.model import Block
from ctxtap.context.reply import Reply, ToolCall
from ctxtap.errors import InputError
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store
from ctxtap.text import clip, compile_regex
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.unseen.billing_header import is_billing_block

type DivergenceKind = Literal[
    "instructions",
    "tools",
    "settings",
    "retrieved",
    "input",
    "tool-call",
    "arguments",
    "tool-result",
    "error",
    "length",
]

# By the kind of the first block that changed. Any other kind is `input`.
_DIVERGENCE_KINDS: dict[str, DivergenceKind] = {
    "system": "instructions",
    "tools": "tools",
    "retrieved": "retrieved",
    "tool_call": "arguments",
    "tool_result": "tool-result",
    "setting": "settings",
}
# A summary is one sentence. The changes list every document.
_DOCUMENTS_NAMED = 5


@dataclass(frozen=True)
class Divergence:
    """The first real difference between two runs. `first` and `second` are captures' ids."""

    step: int
    """The request's place in its conversation, from 1."""
    first: str | None
    second: str | None
    what: DivergenceKind
    summary: str
    changes: list[BlockChange] = field(default_factory=list)


@dataclass(frozen=True)
class Trajectories:
    """How two conversations compare."""

    steps: tuple[int, int]
    """How many requests each has."""
    divergence: Divergence | None
    changes: list[BlockChange]
    """The divergence's own."""
    reworded: list[int]
    """Earlier steps at which the replies differ only in their prose."""
    source: str = "recorded"


class MaskedRequest:
    """A request with its fresh ids and timestamps masked."""

    def __init__(
        self, request: Request, days: Collection[date], ignore: Sequence[re.Pattern[str]] = ()
    ) -> None:
        self.request = request
        self.masker = Masker(days, ignore)
        self.blocks = [self._masked(b) for b in request.context.blocks if not is_billing_block(b)]

    @property
    def digest(self) -> str:
        """A hash of the masked blocks, which two requests that ask the same have in common."""
        return hashlib.sha256("".join(block.hash for block in self.blocks).encode()).hexdigest()

    def settings_changed(self, other: "MaskedRequest") -> list[BlockChange]:
        """Return the settings that differ, apart from noise and from masked ids and times."""
        changes = []
        for change in settings_changes(self.request, other.request):
            top_field = (change.name or "").partition(".")[0]
            if top_field in self.request.format.noise_fields:
                continue
            (values,) = change.words
            if self.masker.mask_echoes(values.old) != other.masker.mask_echoes(values.new):
                changes.append(change)
        return changes

    def changes(self, other: "MaskedRequest", own_prose: bool = True) -> list[BlockChange]:
        """Return the settings and blocks that differ.

        Without `own_prose`, what the model itself said or thought earlier is left out.
        """
        if own_prose:
            pairs = align(self.blocks, other.blocks)
        else:
            pairs = align(_without_prose(self.blocks), _without_prose(other.blocks))
        changed = [change_of(pair) for pair in pairs if pair.fate != "same"]
        return self.settings_changed(other) + changed

    def _masked(self, block: Block) -> Block:
        if block.kind == "tool_call":
            text = self.masker.mask_echoes(block.text)
        else:
            text = self.masker.mask(block.text)
        unmasked = ""
        if block.kind == "retrieved":
            # A document's id says what was retrieved, however random it looks.
            unmasked = str(block.name)
        elif block.kind == "media":
            # The text of an image only describes it.
            unmasked = block.hash
        content = f"{block.role}\0{unmasked}\0{text}".encode(errors="replace")
        digest = hashlib.sha256(content).hexdigest()
        return replace(block, text=text, hash=digest, inner=None, call_id=None)


def _without_prose(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if not block.by_model or block.kind == "tool_call"]


def compare_conversations(
    store: Store, first_ref: str, second_ref: str, ignore: Sequence[str] = ()
) -> Trajectories:
    """Return where two conversations first diverge. Each is named by its id or by any capture.

    `ignore` holds regular expressions for more text that differs between runs and means nothing.
    """
    first = _steps_of(store, first_ref)
    second = _steps_of(store, second_ref)
    if first[0]().id == second[0]().id:
        raise InputError(
            "Both captures are of one conversation. Name one from each run, or drop --trajectory."
        )
    patterns = [compile_regex(source) for source in ignore]
    divergence, reworded = _first_divergence(first, second, patterns)
    changes = divergence.changes if divergence else []
    return Trajectories((len(first), len(second)), divergence, changes, reworded)


type _Steps = list[Callable[[], Capture]]
"""A function to open each request of a conversation, so that few are in memory at once."""


def _steps_of(store: Store, ref: str) -> _Steps:
    """Return the turns of a conversation, without failed calls that were sent again."""
    entries = store.index.conversation(ref)
    if entries:
        capture = store.open(entries[0])
    else:
        capture = store.resolve(ref)
        entries = store.conversation_of(capture)
    # Side calls run beside the turns, so their order differs from one run to the next.
    entries = [entry for entry in entries if entry.format != "unknown" and not entry.is_side_call]
    if not entries:
        return [lambda: capture]
    retried = {
        entry.id
        for entry, following in pairwise(entries)
        if entry.state != "complete" and entry.turn == following.turn
    }
    return [partial(store.open, entry) for entry in entries if entry.id not in retried]


def _first_divergence(
    first_steps: _Steps, second_steps: _Steps, ignore: Sequence[re.Pattern[str]]
) -> tuple[Divergence | None, list[int]]:
    """Return the first divergence, and the steps before it whose replies were only reworded."""
    reworded: list[int] = []
    days: set[date] = set()
    both = zip(first_steps, second_steps, strict=False)
    for step, (open_first, open_second) in enumerate(both, 1):
        first = open_first()
        second = open_second()
        days |= {date.fromisoformat(capture.meta.time[:10]) for capture in (first, second)}
        old = MaskedRequest(first.parsed, days, ignore)
        new = MaskedRequest(second.parsed, days, ignore)
        if changes := old.changes(new, own_prose=False):
            return request_divergence(step, first.id, second.id, changes), reworded
        if found := _reply_difference(first.reply, second.reply, old.masker, new.masker):
            changes = [_reply_change(found.words)]
            divergence = Divergence(step, first.id, second.id, found.what, found.summary, changes)
            return divergence, reworded
        if old.masker.mask_echoes(first.reply.text) != new.masker.mask_echoes(second.reply.text):
            reworded.append(step)
    return _length_divergence(first_steps, second_steps), reworded


def _length_divergence(first: _Steps, second: _Steps) -> Divergence | None:
    """Return the step at which one conversation has ended and the other has not, if any."""
    shared = min(len(first), len(second))
    if len(first) < len(second):
        summary = "The first conversation ends here, and the other goes on."
        return Divergence(shared + 1, None, second[shared]().id, "length", summary)
    if len(second) < len(first):
        summary = "The second conversation ends here, and the other goes on."
        return Divergence(shared + 1, first[shared]().id, None, "length", summary)
    return None


def request_divergence(
    step: int, first: str | None, second: str | None, changes: list[BlockChange]
) -> Divergence:
    """Return the divergence of two requests, named after the first of their changes."""
    what = _DIVERGENCE_KINDS.get(changes[0].kind, "input")
    return Divergence(step, first, second, what, _summary(changes), changes)


def _summary(changes: list[BlockChange]) -> str:
    change = changes[0]
    if change.kind == "retrieved":
        went = _document_names(changes, "dropped")
        came = _document_names(changes, "added")
        if went or came:
            return f"The documents differ: {went or 'none'} went, and {came or 'none'} came."
    name = block_name(change.block, change.kind, change.name) if change.block else change.name
    if change.words:
        words = change.words[0]
        return f"In {name}, “{clip(words.old, 80)}” became “{clip(words.new, 80)}”."
    return f"{name} was {change.change}: “{change.head}”."


def _document_names(changes: list[BlockChange], fate: BlockFate) -> str:
    names = [
        change.name or "?"
        for change in changes
        if change.kind == "retrieved" and change.change == fate
    ]
    return ", ".join(names[:_DOCUMENTS_NAMED])


class _ReplyDifference(NamedTuple):
    what: DivergenceKind
    summary: str
    words: list[Words]


def _reply_difference(
    first: Reply, second: Reply, first_masker: Masker, second_masker: Masker
) -> _ReplyDifference | None:
    """Return how two replies differ in their state or their tool calls, if they do."""
    if "pending" in (first.state, second.state):
        return None
    if first.state != second.state:
        summary = f"The first reply is {_state(first)}, and the second {_state(second)}."
        return _ReplyDifference("error", summary, [])
    first_tools = _tools_called(first)
    second_tools = _tools_called(second)
    if first_tools != second_tools:
        summary = f"The model called {first_tools} in the first, and {second_tools} in the second."
        return _ReplyDifference("tool-call", summary, [])
    for first_call, second_call in zip(first.tool_calls, second.tool_calls, strict=True):
        old = first_masker.mask_echoes(_arguments(first_call))
        new = second_masker.mask_echoes(_arguments(second_call))
        if old != new:
            summary = (
                f"The model called {first_call.name} with {clip(old, 120)}, "
                f"then with {clip(new, 120)}."
            )
            return _ReplyDifference("arguments", summary, changed_words(old, new))
    return None


def _state(reply: Reply) -> str:
    if reply.error:
        return f"{reply.state} ({clip(reply.error, 100)})"
    return reply.state


def _tools_called(reply: Reply) -> str:
    return ", ".join(call.name for call in reply.tool_calls) or "no tool"


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments, sort_keys=True, ensure_ascii=False)


def _reply_change(words: list[Words]) -> BlockChange:
    return BlockChange(
        "changed", block=None, was=None, kind="reply", name=None, tokens=0, head="", words=words
    )
