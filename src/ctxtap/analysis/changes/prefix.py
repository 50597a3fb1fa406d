"""Where the prefix that two requests share ends."""

from collections.abc import Iterable
from typing import NamedTuple


class SharedPrefix(NamedTuple):
    """The blocks that two requests both start with."""

    length: int
    """How many they are, which is also the index of the first block after them."""
    is_broken: bool
    """Whether the next block differs. False when one request just ends there."""


def shared_prefix(before: Iterable[str], after: Iterable[str]) -> SharedPrefix:
    """Return how far two requests agree, given the hashes of their blocks in order.

    Either `hash` or `prefix_hash` will do, if both sides use the same. A `prefix_hash` covers
    every block up to its own, so a caller that remembers only the last one of a request can pass
    that, with the other request's from the same index on. The length then counts from that index.

    Two texts can be given too, and are compared character by character.
    """
    length = 0
    for old, new in zip(before, after, strict=False):
        if old != new:
            return SharedPrefix(length, is_broken=True)
        length += 1
    return SharedPrefix(length, is_broken=False)
