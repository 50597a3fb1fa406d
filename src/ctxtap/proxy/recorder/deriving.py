"""The slow step of writing a capture: its texts, its token counts and its warnings."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxtap.analysis.changes.lost_blocks import note_losses
from ctxtap.analysis.changes.prefix import shared_prefix
from ctxtap.analysis.detectors.quick_warnings import note_findings
from ctxtap.proxy.recorder.pipe import Report
from ctxtap.store.capture import Capture
from ctxtap.store.conversations import Threads
from ctxtap.store.meta import Meta, ReplyRow
from ctxtap.text import clip, plural, printable

# These keep a capture's line in the log to a few lines of a terminal.
_ERROR_LENGTH = 160
_WARNING_LENGTH = 200


class _Turn(NamedTuple):
    """As much of a conversation's turn as tells whether the next one only adds to it."""

    folder: Path
    block_count: int
    prefix_hash: str


class Deriver:
    """Writes what follows from captures' bodies, and remembers each conversation's last turn."""

    def __init__(self) -> None:
        self._last_turns = Threads[_Turn]()

    def derive(self, capture: Capture) -> Report | None:
        """Write a capture's texts and full metadata. One that awaits its reply gives no report."""
        try:
            capture.derive(keep_parsed=True)
            if capture.meta.reply:
                self._warn_of_lost_blocks(capture)
                # A warning is not worth a capture. `show` will look again, and meet the failure.
                with suppress(Exception):
                    note_findings(capture)
            capture.hold(None)
            capture.save()
        except Exception as error:
            message = f"{capture.id}: the bodies are stored, but not their text: {error!r}"
            return Report("warning", capture.id, message)
        if capture.meta.reply:
            return Report("done", capture.id, _log_line(capture.meta, capture.meta.reply))
        return None

    def _warn_of_lost_blocks(self, capture: Capture) -> None:
        """Add warnings to a capture of what it lost since its conversation's last turn."""
        meta = capture.meta
        last_turn = self._last_turns.before(meta)
        if last_turn and not _only_adds_to(last_turn, meta):
            # The last turn may have been packed or deleted, and a warning is not worth a capture.
            with suppress(Exception):
                note_losses(Capture.open(last_turn.folder), capture)
        if meta.blocks and capture.folder:
            turn = _Turn(capture.folder, len(meta.blocks), meta.blocks[-1].prefix_hash)
            self._last_turns.add(meta, turn)


def _only_adds_to(turn: _Turn, meta: Meta) -> bool:
    """Return whether a request starts with all of an earlier turn's blocks."""
    from_its_last_block = (row.prefix_hash for row in meta.blocks[turn.block_count - 1 :])
    return shared_prefix([turn.prefix_hash], from_its_last_block).length == 1


def _log_line(meta: Meta, reply: ReplyRow) -> str:
    """Return what the proxy logs for a finished capture."""
    total = plural(meta.tokens.total, "token")
    if meta.tokens.method.startswith("estimate"):
        total = f"~{total}"
    by_kind = [
        f"{kind} {count:,}" for kind, count in meta.tokens.by_kind.items() if kind != "framing"
    ]
    state: str = meta.state
    if reply.error:
        state += f": {clip(reply.error, _ERROR_LENGTH)}"
    columns = [meta.id, clip(meta.model or "?"), f"{total} ({', '.join(by_kind)})", state]
    for notice in meta.warnings:
        columns.append(f"[{notice.code}] {clip(notice.message, _WARNING_LENGTH)}")
    return printable("  ".join(columns))
