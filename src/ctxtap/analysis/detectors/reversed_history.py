"""`reversed-history`: turns in another order than they happened.

The store's earlier captures tell the true order: a reply came after all that its request held.
A request in the wrong order is often linked to no conversation, so those read are the latest few
of any. With no store, only times that are written in the turns can tell.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from ctxtap.analysis.block_names import label
from ctxtap.analysis.changes.lost_blocks import only_appends
from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.context.model import Block
from ctxtap.store.capture import Capture

# Judgements: how many earlier captures are read, how many characters make a reply its own and no
# stock phrase, and how many times in falling order are no chance.
_CAPTURES_BACK = 8
_DISTINCT_REPLY = 12
_FEWEST_TIMES = 3

_TIME = r"[\[(]?(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)"
_TIMED_TURN = re.compile(_TIME)
# A program's stamp has brackets or seconds. A person who names an appointment writes neither.
_STAMP = re.compile(r"[\[(]|.{16}:\d\d")
# A line of a transcript that was pasted into one message.
_TIMED_LINE = re.compile(rf"\n{_TIME}[^\n]{{0,20}}?\b(?i:user|human|customer|assistant|ai|bot):")
_FIX = "Send the turns oldest first. A query for the latest few returns them newest first."


def detect(given: DetectorInput) -> Iterator[Finding]:
    turns = [b for b in given.capture.context.of_kind("history", "user") if _is_spoken(b)]
    finding = _against_earlier_captures(given, turns) or _against_written_times(given, turns)
    if finding:
        yield finding


def _is_spoken(block: Block) -> bool:
    """Return whether a block is a turn, as against text that a client moves about."""
    return not block.owned or any(span.owner != "client" for span in block.owned)


def _against_earlier_captures(given: DetectorInput, turns: list[Block]) -> Finding | None:
    capture = given.capture
    if given.store is None or capture.folder is None or capture.meta.is_side_call:
        return None
    replies = _by_text([block for block in turns if block.by_model])
    previous = given.previous_request if replies else None
    if not replies or (previous and only_appends(previous.meta, capture.meta)):
        return None
    later_replies: set[str] = set()
    for entry in given.store.index.just_before(capture.id, _CAPTURES_BACK):
        earlier = given.store.open(entry)
        text = earlier.meta.reply.text.strip() if earlier.meta.reply else ""
        reply = replies.get(text)
        if reply and (finding := _misplaced(turns, reply, earlier, later_replies)):
            return finding
        later_replies.add(text)
    return None


def _by_text(blocks: list[Block]) -> dict[str, Block | None]:
    """Return each block by its text, with None for a text that several have."""
    by_text: dict[str, Block | None] = {}
    for block in blocks:
        if text := block.text.strip():
            by_text[text] = None if text in by_text else block
    return by_text


def _misplaced(
    turns: list[Block], reply: Block, earlier: Capture, later_replies: set[str]
) -> Finding | None:
    """Return a finding if the reply to an earlier capture is not where it came."""
    held = {row.hash for row in earlier.meta.blocks}
    position = turns.index(reply)
    before = turns[:position]
    after = turns[position + 1 :]
    hashes_before = {block.hash for block in before}
    for block in after:
        text = block.text.strip()
        is_older_reply = block.by_model and block.hash in held and text not in later_replies
        if is_older_reply and block.hash not in hashes_before and len(text) >= _DISTINCT_REPLY:
            return _finding(reply, block, earlier)

    asked_before = [block for block in before if not block.by_model]
    if not after:
        # It ends with an old answer, so the new question is somewhere above.
        new = [block for block in asked_before if block.hash not in held]
        if new and asked_before[-1].hash in held:
            return _finding(new[0], reply, earlier)
        return None
    if after[0].by_model or after[0].hash not in held or held & hashes_before:
        return None
    # A person may say "go on" again, after the first time has left the history.
    is_said_again = not asked_before and (len(after) == 1 or after[1].by_model)
    return None if is_said_again else _finding(reply, after[0], earlier)


def _finding(newer: Block, older: Block, earlier: Capture) -> Finding:
    message = f"{label(newer)} stands before {label(older)}, but came after it. See {earlier.id}."
    return Finding("reversed-history", message, [newer.id, older.id], _FIX)


def _against_written_times(given: DetectorInput, turns: list[Block]) -> Finding | None:
    timed = [(match.groups(), b) for b in turns if (match := _TIMED_TURN.match(b.text))]
    if not any(block.by_model for _, block in timed):
        timed = [(time, block) for time, block in timed if _STAMP.match(block.text)]
    candidates = [timed]
    for stretch in given.stretches:
        if stretch.text.standing in ("prompt", "turn"):
            times = _TIMED_LINE.findall(f"\n{stretch.text.content}")
            candidates.append([(time, stretch.block) for time in times])
    for row in candidates:
        times = [time for time, _ in row]
        if len(set(times)) < _FEWEST_TIMES:
            continue
        # The new question is often added last, after a history that is newest first.
        if all(one >= other for one, other in pairwise(times[:-1])) and times[0] > times[-2]:
            (newest, first), (oldest, last) = row[0], row[-2]
            message = (
                f"The turns' own times run backwards, from {' '.join(newest)} in {first.id} "
                f"to {' '.join(oldest)} in {last.id}."
            )
            blocks = list(dict.fromkeys([first.id, last.id]))
            return Finding("reversed-history", message, blocks, _FIX)
    return None
