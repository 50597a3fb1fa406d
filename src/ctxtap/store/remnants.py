"""What a request has left of a conversation whose history was replaced.

It stands apart from `conversations.py`, which makes it, so that the index loads no parser.
"""

from typing import NamedTuple


class Remnants(NamedTuple):
    """The keys that a request seeks when it repeats no exchange."""

    app: str
    """What tells its app from others. It is empty if there are no tools and no system prompt."""
    calls: list[str]
    """The id of a tool call in the assistant's last turn."""
    kept: list[str]
    """The end of that turn."""
    quoted: list[str]
    is_compacted: bool
    """It has a compaction item or a summary, and so continues some conversation."""
