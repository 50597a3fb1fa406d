"""Which edits to try for which cause.

| The cause is | The edits |
|---|---|
| A rule of the user's | Supersede its value, add a carve-out, narrow it, say which rule wins |
| A document or an old turn | Supersede its value; make the ignored rule override it |
| The client's text, a tool's result or the question | Make the ignored rule override it |
| The ignored rule's place | Move it |
| Not found | Strengthen the ignored rule; add an example |

Deleting the cause comes after all of these, because a line is usually there for a reason.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxtap.analysis.text_search import terms_of
from ctxtap.context.model import Passage
from ctxtap.context.units import Unit, units_of
from ctxtap.editing import operations
from ctxtap.experiments.diagnose.variants import is_at_end
from ctxtap.experiments.fix.candidates import Candidate, Change, rewritten, wording_of
from ctxtap.experiments.fix.cause import Cause
from ctxtap.experiments.fix.result import EditKind
from ctxtap.wire.formats.registry import Request

# A user would take one of the first fixes, and every edit that is tried costs samples.
_MOST_FIXES = 2
# A larger or a longer cause makes no small edit, so only its deletion is tried.
_MOST_REWRITTEN_PASSAGES = 3
LONGEST_REWRITTEN = 2000
# A text of the user's that has this share of the ignored rule's words is a rewrite of that rule.
_SHARE_OF_A_REWRITE = 0.5
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class Proposal(NamedTuple):
    """An edit whose wording the writer is still to find."""

    kind: EditKind
    targets: Sequence[Passage]


def for_the_writer(cause: Cause, rule: Passage | None) -> list[Proposal]:
    """Return the rewrites that fit a cause. `rule` is the one that the model ignored."""
    own_rule = [rule] if rule and _is_own(rule) and _is_small([rule]) else []
    if not cause.fixes:
        if not own_rule or cause.is_position:
            return []
        return [Proposal("strengthen", own_rule), Proposal("example", own_rule)]

    best, *others = [_one_copy_each(fix) for fix in cause.fixes[:_MOST_FIXES]]
    proposals = []
    if rule and _is_small(best) and (stale := _with_other_values(best, rule)):
        proposals.append(Proposal("supersede", stale))
    if _is_small(best) and all(map(_is_own, best)):
        proposals += [Proposal("carve-out", best), Proposal("narrow", best)]
        if rule:
            proposals.append(Proposal("precedence", best))
    elif own_rule:
        proposals.append(Proposal("override", own_rule))
    own_others = [fix for fix in others if _is_small(fix) and all(map(_is_own, fix))]
    return proposals + [Proposal("carve-out", fix) for fix in own_others]


def moves(request: Request, cause: Cause, rule: Passage | None) -> list[Candidate]:
    """Return the ways to move a rule that is missed where it stands. Only the first has a patch."""
    if not cause.is_position or rule is None or is_at_end(request, [rule]):
        return []
    text = rule.text.strip()
    deletion = Change(rule, "")
    found = []
    if last := _last_rule_beside(rule):
        added = f"{last.text}{_space_before(rule)}{text}"
        found.append(Candidate("move", [deletion, Change(last, added)]))
    return [*found, Candidate("move", [deletion], at_end=text)]


def deletions(cause: Cause) -> list[Candidate]:
    """Return the deletion of each of the first fixes that is in the user's power."""
    return [
        Candidate("delete", [Change(passage, "") for passage in _one_copy_each(fix)])
        for fix in cause.fixes[:_MOST_FIXES]
        if fix and all(map(_may_change, fix))
    ]


def from_the_user(
    texts: Sequence[str], cause: Cause, rule: Passage | None, related: Sequence[Passage]
) -> list[Candidate]:
    """Return a candidate for each text of --try, or none if there is nothing to put it in place of.

    Where the cause has several passages, a text replaces the one that it is most like.
    """
    fixes = [_one_copy_each(fix) for fix in cause.fixes]
    targets = [one for fix in fixes for one in fix if _may_change(one) and wording_of(one)]
    can_rewrite_rule = rule is not None and _may_change(rule) and wording_of(rule) is not None
    if not targets and fixes:
        if rule is None or not can_rewrite_rule:
            return []
        return [Candidate("yours", [_in_or_after(rule, text)]) for text in texts]
    if not targets:
        guesses = [*([rule] if rule else []), *cause.suspects, *related]
        targets = [one for one in guesses if _may_change(one) and wording_of(one)]
    if not targets:
        return []

    candidates = []
    chosen: dict[Passage, Change] = {}
    for text in texts:
        if not text:
            # An empty text deletes the whole cause, or else what the search suspected.
            at_fault = replace(cause, fixes=cause.fixes or [cause.suspects])
            candidates += [replace(one, kind="yours") for one in deletions(at_fault)[:1]]
            continue
        # Of a question and its answer, a text that is like neither is meant as the answer.
        target = max(targets, key=lambda one: (_likeness(text, one.text), one.block.by_model))
        change = rewritten(target, text)
        chosen.setdefault(target, change)
        candidates.append(Candidate("yours", [change]))
    # Separate causes must all be broken at once.
    for fix in fixes[:1]:
        together = [chosen[passage] for passage in fix if passage in chosen]
        if len(together) > 1:
            candidates.append(Candidate("yours", together))
    return candidates


def _in_or_after(rule: Passage, text: str) -> Change:
    """Return a change that rewrites the ignored rule, or else adds the text after it."""
    wording = wording_of(rule)
    assert wording is not None
    rule_terms = set(terms_of(wording.text))
    if len(rule_terms & set(terms_of(text))) >= _SHARE_OF_A_REWRITE * len(rule_terms):
        return rewritten(rule, text)
    return rewritten(rule, f"{wording.text} {text}".strip())


def _likeness(first: str, second: str) -> float:
    """Return the share of two texts' terms that both have."""
    first_terms = set(terms_of(first))
    second_terms = set(terms_of(second))
    return len(first_terms & second_terms) / max(len(first_terms | second_terms), 1)


def _may_change(passage: Passage) -> bool:
    """Return whether the user can change a text, in a file or upstream."""
    is_question = isinstance(passage, Unit) and passage.part in ("question", "sentence")
    return passage.owner != "client" and not (is_question and passage.owner == "user")


def _is_own(passage: Passage) -> bool:
    """Return whether a passage is one of the user's instructions."""
    if passage.owner == "you":
        return True
    # With no source to find it in, a prompt that an app sends as a message is the "user's".
    return passage.owner == "user" and _may_change(passage) and not operations.is_block(passage)


def _is_small(passages: Sequence[Passage]) -> bool:
    """Return whether the writer can be asked to rewrite each of the passages."""
    if len(passages) > _MOST_REWRITTEN_PASSAGES:
        return False
    return all(wording_of(one) and len(one.text) <= LONGEST_REWRITTEN for one in passages)


def _with_other_values(passages: Sequence[Passage], rule: Passage) -> list[Passage]:
    """Return the passages that have a number where the rule has another."""
    rule_values = _numbers_in(rule)
    return [
        passage
        for passage in passages
        if rule_values and _may_change(passage) and _numbers_in(passage) - rule_values
    ]


def _numbers_in(passage: Passage) -> set[str]:
    return set(_NUMBER.findall(operations.content_of(passage).text))


def _one_copy_each(passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages without further copies of one line of a file, which change with it."""
    kept: list[Passage] = []
    for passage in sorted(passages, key=lambda one: len(one.text.strip())):
        is_copy = any(
            one.origin and one.origin == passage.origin and one.text.strip() in passage.text
            for one in kept
        )
        if not is_copy:
            kept.append(passage)
    return [passage for passage in passages if passage in kept]


def _last_rule_beside(rule: Passage) -> Passage | None:
    """Return the words of the last later instruction that stands in the same block and file."""
    file = rule.origin.file if rule.origin else None
    later = [
        unit
        for unit in units_of(rule.block)
        if unit.start >= rule.end
        and unit.part == "instruction"
        and unit.owner == rule.owner
        and (unit.origin.file if unit.origin else None) == file
    ]
    return wording_of(later[-1]) if later else None


def _space_before(rule: Passage) -> str:
    """Return the white space that sets a rule apart from the text before it."""
    before = rule.block.text[: rule.end - len(rule.text.lstrip())]
    return before[len(before.rstrip()) :] or "\n"
