"""Reading back the replies that a run paid for."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxtap.context.reply import Reply
from ctxtap.store.run_journal import read_lines


class PaidReply(NamedTuple):
    variant: str
    """The label of what was sent."""
    outcome: str | None
    """None where a slow check, such as a judge, had yet to decide when it was stored."""
    reply: Reply


def paid_replies(folder: Path) -> list[PaidReply]:
    """Return a run's calls in the order in which they ended."""
    replies = []
    with suppress(OSError):
        for call in read_lines(folder / "calls.jsonl"):
            with suppress(KeyError, TypeError):
                reply = Reply.from_fields(call["reply"])
                replies.append(PaidReply(str(call["arm"]), call["outcome"], reply))
    return replies
