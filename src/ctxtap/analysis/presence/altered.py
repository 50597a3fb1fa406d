"""Finding a copy of the material in which some words were changed, added or dropped.

A window of the material's length slides over the context to find where most of its words are, in
any order. Only that place is then aligned with the material, because alignment is slow.
"""

from collections import Counter, deque
from difflib import SequenceMatcher

from ctxtap.analysis.presence.qualifiers import exception_after, negation_before
from ctxtap.analysis.presence.word_index import Place, WordIndex
from ctxtap.context.model import Passage

# With a smaller share of the material's words, a passage is another text. A judgement.
_LEAST_SHARE = 0.6
# One word in common is no likeness, however short the material.
_FEWEST_SHARED = 2
# Above this many words, difflib may skip the commonest ones, to stay quick.
_LONG_MATERIAL = 2000


def altered_copy(index: WordIndex, wanted: list[str]) -> Place | None:
    """Return the passage that is most like the words `wanted`, if it is like them enough."""
    size = len(wanted)
    shared, window_end = _best_window(index, wanted)
    if shared < max(_FEWEST_SHARED, size * _LEAST_SHARE):
        return None

    # Added words make a copy longer than the window, so look somewhat beyond it.
    margin = size // 2 + 2
    offset = max(0, window_end - size - margin)
    nearby = index.words[offset : window_end + margin]
    matcher = SequenceMatcher(None, wanted, nearby, autojunk=size > _LONG_MATERIAL)
    runs = matcher.get_matching_blocks()[:-1]  # the last is an empty sentinel
    if sum(run.size for run in runs) < size * _LEAST_SHARE:
        return None

    # Words that differ at either end belong to the copy too, as far as its block goes.
    first_match = offset + runs[0].b
    last_match = offset + runs[-1].b + runs[-1].size - 1
    unmatched_at_start = runs[0].a
    unmatched_at_end = size - (runs[-1].a + runs[-1].size)
    block_start = index.starts[index.passage_number(first_match)]
    block_end = index.starts[index.passage_number(last_match) + 1]
    start = max(first_match - unmatched_at_start, block_start)
    end = min(last_match + 1 + unmatched_at_end, block_end)
    return _with_qualifiers(index.locate(start, end))


def _best_window(index: WordIndex, wanted: list[str]) -> tuple[int, int]:
    """Return the most wanted words that any `len(wanted)` words hold, and where the last such end.

    A word counts at most as often as it is wanted.
    """
    needed = Counter(wanted)
    hits = [
        (end, word)
        for start, stop in index.stretches_with(wanted)
        for end, word in enumerate(index.words[start:stop], start + 1)
        if word in needed
    ]
    window = deque[tuple[int, str]]()
    in_window = Counter[str]()
    shared = 0
    most_shared = 0
    best_end = 0
    for end, word in hits:
        while window and window[0][0] <= end - len(wanted):
            _, leaving = window.popleft()
            if in_window[leaving] <= needed[leaving]:
                shared -= 1
            in_window[leaving] -= 1
        window.append((end, word))
        in_window[word] += 1
        if in_window[word] <= needed[word]:
            shared += 1
        if shared >= most_shared:
            most_shared = shared
            best_end = end
    return most_shared, best_end


def _with_qualifiers(place: Place) -> Place:
    """Return an occurrence with any "Never" before it and any "unless" clause after it."""
    widened = list(place)
    first = widened[0]
    if negation := negation_before(first):
        widened[0] = Passage(first.block, negation.start(), first.end)
    last = widened[-1]
    if exception := exception_after(last):
        widened[-1] = Passage(last.block, last.start, exception.end())
    return widened
