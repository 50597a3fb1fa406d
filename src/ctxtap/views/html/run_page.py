"""A run's document in the order of its page: the answer, what to do next, then the evidence."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ctxtap.store.run_replies import PaidReply
from ctxtap.views.document import (
    Attachment,
    Command,
    Document,
    Element,
    Notes,
    Rates,
)
from ctxtap.views.documents.capture import reply_text
from ctxtap.views.documents.run_parts import variant_name

# These keep the page of a long search quick to lay out.
_MOST_VARIANTS = 300
_MOST_REPLIES = 40
# A table with no more rows than this is the answer's own evidence, and hides nothing.
_MOST_ROWS_UNFOLDED = 3


@dataclass(frozen=True)
class RunSections:
    headline: str
    """The summary's first sentence."""
    lead: str
    """The rest of it."""
    answer: list[Element]
    """The cause or the patch."""
    commands: list[Command]
    """The one that goes furthest comes first."""
    evidence: list[Element]
    variants: list[Rates]
    """The tables that are folded away."""


class SameReplies(NamedTuple):
    text: str
    outcome: str | None
    times: int


class VariantReplies(NamedTuple):
    name: str
    calls: int
    fails: int
    replies: list[SameReplies]
    """The commonest first."""
    left_out: int


def sections_of(document: Document) -> RunSections:
    commands = [one for one in document.elements if isinstance(one, Command)]
    others: list[Element] = [one for one in document.elements if not isinstance(one, Command)]
    answer = list(takewhile(lambda one: not isinstance(one, Rates | Notes | Attachment), others))
    rest = others[len(answer) :]
    folded = [one for one in rest if isinstance(one, Rates) and len(one.rows) > _MOST_ROWS_UNFOLDED]
    evidence = [one for one in rest if one not in folded]
    headline, *lead = re.split(r"(?<=\.) ", document.summary, maxsplit=1)
    return RunSections(headline, "".join(lead), answer, commands, evidence, folded)


def replies_by_variant(replies: Sequence[PaidReply]) -> tuple[list[VariantReplies], int]:
    """Return the variants with the most replies, and how many others there are."""
    counts: dict[str, Counter[tuple[str, str | None]]] = defaultdict(Counter)
    for one in replies:
        text = reply_text(one.reply, error_label="Error").strip()
        counts[one.variant][text, one.outcome] += 1
    variants = []
    for label, texts in counts.items():
        same = [SameReplies(*key, times) for key, times in texts.most_common(_MOST_REPLIES)]
        fails = sum(times for (_, outcome), times in texts.items() if outcome == "fail")
        left_out = len(texts) - len(same)
        variants.append(VariantReplies(variant_name(label), texts.total(), fails, same, left_out))
    variants.sort(key=lambda variant: -variant.calls)
    return variants[:_MOST_VARIANTS], max(len(variants) - _MOST_VARIANTS, 0)
