"""Whether the material was sent whole and, if it was not, what became of it.

Texts are compared word by word (see `words`). If the material is not there whole, the explanations
are tried in this order:

1. We cannot tell: its own file may have been misread, it overlaps a mask, the server holds more, or
   the log that the request is from leaves out a part that may hold it.
2. It is only in text that the model does not see, or in a field that it may not.
3. A truncated copy is there.
4. An earlier request had it.
5. We cannot tell, because the request holds or brings in a file that we cannot read, or its log
   leaves out the tools.
6. An altered copy is there.
7. A block that should have held it is empty.
8. It was never sent.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ctxtap.analysis.block_names import describe, describe_all
from ctxtap.analysis.changes.stand_in import in_its_place, is_in_turns, stand_in
from ctxtap.analysis.empty_text import is_empty
from ctxtap.analysis.presence import hidden
from ctxtap.analysis.presence.altered import altered_copy
from ctxtap.analysis.presence.masked import MaskedCopy, MaskedText
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.analysis.presence.only_escaped import only_escaped
from ctxtap.analysis.presence.rewritten import clients_insertion
from ctxtap.analysis.presence.truncated import TruncatedCopy, truncated_copy
from ctxtap.analysis.presence.word_index import Place, WordIndex
from ctxtap.analysis.presence.words import spellings
from ctxtap.context import unrecorded
from ctxtap.context.model import Context, Passage
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.context.unseen_reasons import WORDINGS
from ctxtap.store.conversations import is_summary
from ctxtap.text import clip
from ctxtap.userfiles import UserText

type PresenceStatus = Literal[
    "whole",
    "truncated",
    "altered",
    "empty",
    "evicted",
    "never-sent",
    "server-cut",
    "unseen",
    "unknown",
]

# How many places one sentence of evidence lists.
_MOST_LISTED = 5

# What `wire` writes in place of content that is not text. A block's kind does not tell, because
# such content may also stand inside a tool's result.
_FILE_PLACEHOLDER = re.compile(r"(?m)^\[file |characters of encoded data\)$")
_IMAGE_PLACEHOLDER = "[image "
_NOT_AS_WRITTEN = "It was not sent as written. "


@dataclass(frozen=True)
class Presence:
    """What became of the material, with a sentence that says how we know."""

    status: PresenceStatus
    evidence: str
    places: Sequence[Sequence[Passage]] = ()
    """Each occurrence, as a passage for each block it runs through; else what is there instead."""
    advice: str | None = None
    """What to do, where that depends on more than the status."""
    is_escaped: bool = False
    """It is whole, but each copy that the model sees is written with escapes."""


def presence(
    context: Context,
    material: str | UserText,
    earlier: Iterable[tuple[str, Context]] = (),
    own_id: str = "",
) -> Presence:
    """Return what became of the material in the request `own_id`.

    `earlier` holds the conversation's previous requests with their ids, latest first.
    """
    material = as_user_text(material)
    index = WordIndex.of_blocks(context.blocks)
    sent = judge_occurrences(occurrences(context, material.text, index), context.masks)
    if sent and sent.status == "whole":
        return _noting_escapes(sent, material.text)
    if sent and sent.status != "unseen":
        return sent
    if material.legacy_file and not sent:
        return Presence("unknown", not_unicode_evidence(material.legacy_file))
    masked = MaskedText(context).copy_of(material.text)
    if masked and masked.is_partly_visible:
        return _under_mask(masked)
    if context.hidden:
        where = "what the model saw of the request" if sent else "the request"
        more = f"the server holds more of the context ({context.hidden})"
        return Presence("unknown", f"It is not in {where}, but {more}.")
    if gaps := unrecorded.holding_prose(context.unrecorded):
        return _in_unrecorded_part(gaps)
    if sent:
        return sent
    fields = replace(context, blocks=tuple(context.body_texts()))
    if in_field := in_unread_field(fields, material.text):
        return in_field

    if any(block.unseen for block in context.blocks):
        index = WordIndex.of_seen_text(context.blocks)
    remains = what_remains(index, material.text, context.masks)
    if remains and remains.status == "unknown":
        return remains
    if masked:
        return _under_mask(masked)
    loss = _how_it_was_lost(material.text, earlier, own_id, context)
    if remains and remains.status == "truncated":
        evidence = f"{remains.evidence} {loss}" if loss else remains.evidence
        return Presence("truncated", evidence, remains.places)
    if loss:
        return Presence("evicted", f"{loss} {remains.evidence}" if remains else loss)
    unreadable = _on_server(context) or _in_unreadable_file(context)
    if gaps := unrecorded.holding_text(context.unrecorded):
        return unreadable or _in_unrecorded_part(gaps, nearest=remains)
    return unreadable or remains or _arrived_empty(context) or _absent(context)


def judge_occurrences(places: list[Place], masks: Sequence[str]) -> Presence | None:
    """Return what the best of the material's occurrences shows, if it has any.

    Material that quotes a mask matches whatever value was masked, so that proves nothing.
    """
    readable = [place for place in places if not hidden.overlaps_mask(place, masks)]
    not_unseen = [place for place in readable if not hidden.unseen_reason(place)]
    if seen := [place for place in not_unseen if not hidden.maybe_unseen_reason(place)]:
        where = describe_all(passage for place in seen for passage in place)
        return Presence("whole", f"It was sent whole, in {where}.", seen)
    if not_unseen and (reason := hidden.maybe_unseen_reason(not_unseen[-1])):
        evidence = hidden.maybe_unseen_evidence(not_unseen[-1], reason)
        return Presence("unknown", evidence, not_unseen, WORDINGS[reason].advice)
    if len(readable) < len(places):
        where = describe_all(places[-1])
        evidence = f"It matches {where}, but with a mask in it, which may stand for another value."
        return Presence("unknown", evidence, places, hidden.MASK_ADVICE)
    if readable and (reason := hidden.unseen_reason(readable[-1])):
        evidence = hidden.unseen_evidence(readable[-1], reason)
        return Presence("unseen", evidence, readable, WORDINGS[reason].advice)
    return None


def _noting_escapes(whole: Presence, material: str) -> Presence:
    """Return what is known of whole material, saying so if it came only as escapes."""
    escaped = only_escaped(whole.places, material)
    if not escaped:
        return whole
    where = describe_all(passage for place in whole.places for passage in place)
    evidence = (
        f"It was sent in {where}, but only escaped, with {escaped.spelling}. "
        f"The model reads “{escaped.excerpt}”."
    )
    return replace(whole, evidence=evidence, advice=escaped.advice, is_escaped=True)


def in_unread_field(
    fields: Context, material: str, index: WordIndex | None = None
) -> Presence | None:
    """Return `unknown` if material that is in no block is in `fields`, some texts of the body."""
    places = occurrences(fields, material, index)
    if not places:
        return None
    evidence = f"It was sent in the field {places[-1][0].block.name}, which the model may not get."
    return Presence("unknown", evidence, advice="Move it into a message.")


def what_remains(index: WordIndex, material: str, masks: Sequence[str]) -> Presence | None:
    """Return the truncated or altered copy of material that is not there whole, if it has one.

    If that copy overlaps a mask, the status is `unknown`.
    """
    wanted = spellings(material)[-1]
    if insertion := clients_insertion(index, wanted):
        evidence = (
            f"{_NOT_AS_WRITTEN}In {describe(insertion)} the client has put "
            f"“{clip(insertion.text, 120)}” in place of a part of it."
        )
        return Presence("altered", evidence, [[insertion]], "Put that part in backticks.")
    truncated = truncated_copy(index, wanted, material)
    if not truncated and index.markup_stripped.passages:
        truncated = truncated_copy(index.markup_stripped, wanted, material)
    if truncated:
        evidence = _truncation_evidence(truncated, len(wanted))
        return Presence("truncated", evidence, [truncated.place])

    altered = altered_copy(index, wanted)
    if not altered:
        return None
    nearest = clip(" ".join(passage.text for passage in altered), 240).rstrip(".")
    where = describe(altered[0])
    if hidden.overlaps_mask(altered, masks):
        evidence = f"The nearest passage, in {where}, is partly masked: “{nearest}”."
        return Presence("unknown", evidence, [altered], hidden.MASK_ADVICE)
    evidence = f"{_NOT_AS_WRITTEN}The nearest passage, in {where}, is “{nearest}”."
    return Presence("altered", evidence, [altered])


def as_user_text(text: str | UserText) -> UserText:
    return UserText(text) if isinstance(text, str) else text


def not_unicode_evidence(file: Path) -> str:
    """Return why a text from a file in a legacy encoding cannot be called absent."""
    return (
        f"{file} is not Unicode, so its text is only a guess, which was not found. "
        "Save the file as UTF-8 and try again."
    )


# Explaining why it is not there


def _under_mask(copy: MaskedCopy) -> Presence:
    advice = hidden.MASK_ADVICE if copy.is_partly_visible else None
    return Presence("unknown", hidden.masked_evidence(copy), [copy.masks], advice)


def _truncation_evidence(copy: TruncatedCopy, total_words: int) -> str:
    arrived = f"Only its {copy.side} {copy.word_count} of {total_words} words arrived"
    if copy.side == "last":
        return f"{arrived}, in {describe(copy.place[0])}."
    last = copy.place[-1]
    ending = clip(last.text[-50:], 60)
    return f"{arrived}. In {describe(last)} it stops after “{ending}”."


def _how_it_was_lost(
    material: str, earlier: Iterable[tuple[str, Context]], own_id: str, own: Context
) -> str | None:
    """Return a sentence that names the last request that had the material, if any had it."""
    lost_at = own_id
    lost_in = own
    for capture_id, context in earlier:
        if places := occurrences(context, material):
            passage = places[-1][0]
            where = describe(passage)
            loss = f"It was sent in {capture_id}, in {where}, and was lost at request {lost_at}."
            replacement = stand_in(context.blocks, lost_in.blocks)
            if replacement and is_in_turns(passage.block):
                return f"{loss} {in_its_place(replacement)}"
            return loss
        masked = MaskedText(context).copy_of(material)
        if masked and masked.is_partly_visible:
            return (
                f"It matches the text around a mask in {capture_id}, in "
                f"{describe_all(masked.masks)}, and that was lost at request {lost_at}."
            )
        lost_at = capture_id
        lost_in = context
    return None


def _in_unrecorded_part(
    parts: Sequence[UnrecordedPart], nearest: Presence | None = None
) -> Presence:
    evidence = f"It is not whole in the log, which does not record {unrecorded.in_words(parts)}."
    if nearest:
        evidence += f" {nearest.evidence.removeprefix(_NOT_AS_WRITTEN)}"
    return Presence("unknown", evidence, advice="Record the agent with `ctxtap run` to see it all.")


def _on_server(context: Context) -> Presence | None:
    if not context.server_text:
        return None
    return Presence(
        "unknown",
        f"It is not in the request, but the server may have added it ({context.server_text}).",
    )


def _in_unreadable_file(context: Context) -> Presence | None:
    ids = [block.id for block in context.seen_blocks if _FILE_PLACEHOLDER.search(block.text)]
    if not ids:
        return None
    return Presence(
        "unknown",
        "It is not in the request's text, "
        f"but may be in content that we cannot read ({', '.join(ids[:_MOST_LISTED])}).",
    )


def _arrived_empty(context: Context) -> Presence | None:
    carriers = context.of_kind("retrieved", "tool_result", "system")
    passages = [Passage(block, *block.content) for block in carriers if not block.unseen]
    empty = [passage for passage in passages if is_empty(passage.text)]
    if not empty:
        return None
    evidence = f"It is nowhere in the request, and this arrived empty: {describe_all(empty)}."
    return Presence("empty", evidence, [empty])


def _absent(context: Context) -> Presence:
    evidence = "It is nowhere in the request, nor in an earlier one that we have."
    if summary := next(filter(is_summary, context.blocks), None):
        evidence += f" {summary.id} reads as a summary, so turns that we lack may have had it."
    if any(_IMAGE_PLACEHOLDER in block.text for block in context.blocks):
        evidence += " We cannot read the request's images."
    return Presence("never-sent", evidence + hidden.redaction_caveat(context))
