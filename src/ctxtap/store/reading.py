"""Which reading of the bytes this release gives, and what outlasts an earlier one.

A capture's block table, counts, reply and texts are a *reading* of its bodies. When a release reads
the same bytes differently, `Capture.open` derives them again in memory. The files stay as they are.

This module loads no parser, because the index needs `READING` to tell whether it is current.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxtap.context.model import Notice
    from ctxtap.store.meta import Meta

READING = 5
"""Goes up whenever the same bytes would be read differently, so that stored results are redone."""

DERIVED_WARNINGS = (
    "unparsed",
    "unparsed-reply",
    "server-history",
    "server-truncated",
    "low-headroom",
    "reply-truncated",
)
"""The codes that `derive.py` gives. It gives each again if it still applies."""

# The recorder gives these after comparing a request with the turn before it.
_PREFIX_WARNING = "prefix-broken"
_LOST_BLOCK_WARNINGS = ("block-dropped", "block-emptied", "block-truncated")


def warnings_after_rereading(stored: "Meta", reread: "Meta") -> "list[Notice]":
    """Return the warnings of a capture that was read again, those that it had before coming first.

    What was noted on intake cannot be worked out again, so it stays. So does a lost block, since
    the turn before may be gone, unless the call is read differently. A broken prefix depends on
    the rules of caching too, so it goes. Commands then compare the two turns afresh.
    """
    stale: tuple[str, ...] = (*DERIVED_WARNINGS, _PREFIX_WARNING)
    if stored.blocks != reread.blocks or stored.purpose != reread.purpose:
        stale += _LOST_BLOCK_WARNINGS
    kept = [
        notice
        for notice in stored.warnings
        if notice.code not in stale or notice in reread.warnings
    ]
    return kept + [notice for notice in reread.warnings if notice not in kept]
