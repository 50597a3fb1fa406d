"""Finds the earlier request whose prefix a later one could have reused.

That is the turn before it, or else the last request with the same or a like prompt. In that second
case only the *static* blocks count, which are the tools and the system prompt.
"""

from collections import OrderedDict, deque
from collections.abc import Callable

from ctxtap.analysis.changes.alignment import likeness
from ctxtap.analysis.changes.cached_prefix import (
    ComparedPrefix,
    compare_prefixes,
    is_billing_header,
    is_outside_prompt,
    static_rows,
)
from ctxtap.analysis.changes.ids_and_times import without_ids, without_times
from ctxtap.analysis.changes.lost_blocks import are_recorded_alike, are_related, only_appends
from ctxtap.store.capture import Capture
from ctxtap.store.conversations import Threads
from ctxtap.store.meta import BlockRow, Meta

type Opener = Callable[[], Capture]
type _PromptKey = tuple[str | None, int]

# These bound memory and time on a large store.
_PROMPTS_REMEMBERED = 200_000
_PROMPTS_COMPARED = 12
_PROMPT_BLOCKS_READ = 6
_CHARACTERS_READ = 4000

# Judgements: a prompt is a version of another if it is about as long and has most of its words.
_LEAST_LENGTH_RATIO = 0.7
_MOST_LENGTH_RATIO = 1.4
_LEAST_LIKENESS = 0.85


class EarlierRequests:
    """The requests so far, which are added in order of arrival."""

    def __init__(self) -> None:
        self._threads = Threads[Opener]()
        self._latest_by_prompt = OrderedDict[_PromptKey, Opener]()
        self._new_prompts = deque[tuple[str, Opener]](maxlen=_PROMPTS_COMPARED)

    def add(self, capture: Capture, opener: Opener) -> None:
        self._threads.add(capture.meta, opener)
        key = _prompt_key(capture.meta)
        if key is None or capture.meta.is_side_call:
            return
        if key not in self._latest_by_prompt:
            self._new_prompts.appendleft((_prompt_text(capture), opener))
        self._latest_by_prompt[key] = opener
        if len(self._latest_by_prompt) > _PROMPTS_REMEMBERED:
            self._latest_by_prompt.popitem(last=False)

    def comparison_for(self, capture: Capture) -> ComparedPrefix | None:
        if capture.meta.is_side_call:
            return None
        turn_before = self._turn_before(capture)
        before = turn_before or self._with_like_prompt(capture)
        if before is None or not are_recorded_alike(before.meta, capture.meta):
            return None
        return compare_prefixes(before, capture, static_only=turn_before is None)

    def _turn_before(self, capture: Capture) -> Capture | None:
        opener = self._threads.before(capture.meta)
        if opener is None:
            return None
        before = opener()
        if are_related(before, capture) or only_appends(before.meta, capture.meta):
            return before
        return None

    def _with_like_prompt(self, capture: Capture) -> Capture | None:
        """Return a request to the same model with the same prompt, or else a version of it."""
        key = _prompt_key(capture.meta)
        if key is None:
            return None
        if key in self._latest_by_prompt:
            return self._latest_by_prompt[key]()
        if capture.meta.client:  # Its agents have prompts that are alike, and differ on purpose.
            return None
        own = _prompt_text(capture)
        for text, opener in self._new_prompts:
            ratio = len(text) / max(len(own), 1)
            is_as_long = _LEAST_LENGTH_RATIO < ratio < _MOST_LENGTH_RATIO
            if is_as_long and likeness(text, own) > _LEAST_LIKENESS:
                other = opener()
                if other.meta.model == capture.meta.model:
                    return other
        return None


def _prompt_rows(meta: Meta) -> list[BlockRow]:
    """Return the static blocks that tell one prompt from another."""
    return [r for r in static_rows(meta) if not is_outside_prompt(r) and not is_billing_header(r)]


def _prompt_key(meta: Meta) -> _PromptKey | None:
    """Return the model and a hash of the static blocks, or None if there are none."""
    hashes = tuple(row.hash for row in _prompt_rows(meta))
    return (meta.model, hash(hashes)) if hashes else None


def _prompt_text(capture: Capture) -> str:
    """Return the text that tells one agent from another, without its ids and times."""
    blocks = [capture.context.blocks[row.index] for row in _prompt_rows(capture.meta)]
    # Agents often share their tools, so those are used only if there is no system prompt.
    texts = [block.text for block in blocks if block.kind != "tools"]
    if not texts:
        texts = sorted(block.text for block in blocks)
    sample = " ".join(text[:_CHARACTERS_READ] for text in texts[:_PROMPT_BLOCKS_READ])
    return without_ids(without_times(sample))
