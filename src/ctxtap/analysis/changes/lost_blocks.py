"""What a request lost since the one before it in its conversation, as warnings."""

from ctxtap.analysis.block_names import label
from ctxtap.analysis.changes.alignment import Pair, align
from ctxtap.analysis.changes.cached_prefix import ComparedPrefix, compare_prefixes, first_break
from ctxtap.analysis.changes.prefix import shared_prefix
from ctxtap.analysis.changes.stand_in import stand_in
from ctxtap.analysis.empty_text import is_empty
from ctxtap.analysis.truncation_marks import CUT_MARK, is_placeholder
from ctxtap.context.model import SUMMARY_NAME, Block, Notice
from ctxtap.store.capture import Capture
from ctxtap.store.conversations import is_summary
from ctxtap.store.meta import Meta
from ctxtap.store.store import Store
from ctxtap.text import clip, plural

# The proxy prints a capture's warnings on one line, so they are kept few and short.
_DROPPED_NAMED = 3
_MOST_SHRUNK = 8

# The rest are in characters, and are judgements.
_MARK_FROM_END = 200
"""A cut mark this near the end is the likeliest one. An earlier ellipsis may be the text's own."""
_END_COMPARED = 40
"""How much of the text after a cut mark is compared with the old text's end."""
_CHANCE_MATCH = 10
"""Two texts may start or end with this much in common by chance."""


def only_appends(before: Meta, after: Meta) -> bool:
    """Return whether one's blocks are the start of the other's, or the server holds the history."""
    if after.hides_history:
        return True
    prefix = shared_prefix((row.hash for row in before.blocks), (row.hash for row in after.blocks))
    return not prefix.is_broken


def are_recorded_alike(before: Meta, after: Meta) -> bool:
    """Return whether a difference between two captures is one between the requests as sent."""
    return set(before.unrecorded) == set(after.unrecorded)


def are_related(before: Capture, after: Capture) -> bool:
    """Return whether two parsed requests have any block in common.

    An app may put a side call, such as naming the chat, under its conversation's name.
    """
    if not before.is_parsed or not after.is_parsed:
        return False
    hashes = {row.hash for row in before.meta.blocks}
    return any(row.hash in hashes for row in after.meta.blocks)


def note_losses(before: Capture, after: Capture) -> None:
    """Add what a capture lost to its own warnings. This is for the recorder, which saves them."""
    for notice in losses(before, after):
        after.meta.warn(notice.code, notice.message)


def with_losses(store: Store, capture: Capture) -> Capture:
    """Return the capture with warnings of what it lost. The one passed in is not changed.

    A capture lacks them if it was imported, or if its proxy did not see the turn before it.
    """
    # The first shows that the recorder has compared them. The second that we rebuilt the history.
    if capture.meta.has_warning("prefix-broken", "joined"):
        return capture
    before = next(store.earlier(capture), None)
    notices = losses(before, capture) if before else []
    return capture.with_warnings(notices) if notices else capture


def losses(before: Capture, after: Capture) -> list[Notice]:
    """Return warnings of the blocks that were dropped, cut or emptied, and of a broken prefix."""
    if before.meta.is_side_call or after.meta.is_side_call:
        return []
    if not are_recorded_alike(before.meta, after.meta):
        return []
    if only_appends(before.meta, after.meta) or not are_related(before, after):
        return []
    compared = compare_prefixes(before, after)
    if not compared.is_broken:
        return []
    # What the model did not see is no loss.
    pairs = align(before.context.blocks, after.context.blocks)
    pairs = [pair for pair in pairs if not (pair.old and pair.old.unseen)]
    replacement = stand_in(before.context.blocks, after.context.blocks)
    return [*_dropped(pairs, replacement), *_shrunk(pairs), *_broken_prefix(compared)]


def _dropped(pairs: list[Pair], replacement: Block | None) -> list[Notice]:
    # Clients drop earlier thinking as a matter of course, and so do providers.
    dropped = [p.block for p in pairs if p.fate == "dropped" and p.block.kind != "thinking"]
    if not dropped:
        return []
    names = ", ".join(label(block) for block in dropped[:_DROPPED_NAMED])
    if len(dropped) > _DROPPED_NAMED:
        names += ", …"
    size = plural(sum(block.tokens for block in dropped), "token")
    message = f"{plural(len(dropped), 'block')} of the last turn, {size}, went: {names}."
    if summary := added_summary(pairs):
        message += f" A summary, {summary.id}, came in."
    elif replacement and any(block.role == replacement.role for block in dropped):
        message += f" In their place is {replacement.id}: “{clip(replacement.text)}”"
    return [Notice("block-dropped", message)]


def added_summary(pairs: list[Pair]) -> Block | None:
    """Return the first new block that says that it stands for earlier turns, if there is one."""
    for pair in pairs:
        # A summary may be so like the turn or the summary before it that it is paired with that.
        is_new = pair.fate == "added" or (
            pair.fate == "changed" and pair.block.name == SUMMARY_NAME
        )
        if is_new and is_summary(pair.block):
            return pair.block
    return None


def _shrunk(pairs: list[Pair]) -> list[Notice]:
    notices = []
    for pair in pairs:
        if pair.fate == "changed" and pair.old and (notice := _shrinking(pair.old, pair.block)):
            notices.append(notice)
    if len(notices) <= _MOST_SHRUNK:
        return notices
    message = f"{len(notices) - _MOST_SHRUNK} more blocks were cut or emptied. See `ctxtap diff`."
    return [*notices[:_MOST_SHRUNK], Notice(notices[_MOST_SHRUNK].code, message)]


def _shrinking(old: Block, new: Block) -> Notice | None:
    """Return a warning if a block was emptied or cut, and None if it was only edited."""
    before = _lasting_text(old)
    after = _lasting_text(new)
    if len(after) >= len(before) or is_empty(before):
        return None
    since = f"since the last turn, from {old.tokens:,} tokens to {new.tokens:,}"
    if _was_emptied(before, after):
        return Notice("block-emptied", f"{label(new)} was emptied {since}.")
    if _was_cut(before, after):
        return Notice("block-truncated", f"{label(new)} was cut {since}.")
    return None


def _lasting_text(block: Block) -> str:
    """Return a block's content, without a known client's own notes, which come and go."""
    if block.owned:
        passages = block.owned_passages
        return "".join(passage.text for passage in passages if passage.owner != "client").strip()
    return block.text[slice(*block.content)].strip()


def _was_emptied(before: str, after: str) -> bool:
    keeps_start = after[:_CHANCE_MATCH] == before[:_CHANCE_MATCH]
    return is_empty(after) or (is_placeholder(after) and not keeps_start)


def _was_cut(before: str, after: str) -> bool:
    """Return whether the shorter text, apart from any cut mark, starts or ends the longer one."""
    start = end = after
    mark = CUT_MARK.search(after, max(0, len(after) - _MARK_FROM_END)) or CUT_MARK.search(after)
    if mark:
        start = after[: mark.start()].strip()
        end = after[mark.end() :][-_END_COMPARED:]
    if start and before.startswith(start):
        return True
    return len(end) > _CHANCE_MATCH and before.endswith(end)


def _broken_prefix(compared: ComparedPrefix) -> list[Notice]:
    first = first_break(compared)
    if first is None:
        return []
    message = f"The prefix differs from the last turn's from {first.id} on. See `ctxtap cache`."
    return [Notice("prefix-broken", message)]
