"""Whether two statements disagree: they must be about one subject, and give it other values or opposite rules."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from ctxtap.analysis import lexicon
from ctxtap.analysis.statements import Statement
from ctxtap.analysis.values import Value

type Strength = Literal["observed", "suspected"]


def disagreement(claim: Statement, other: Statement) -> Strength | None:
    """`observed`: plainly the same subject. `suspected`: it may be another, so only a replay can tell."""
    if any(differing(claim, other)):
        opposed = not claim.negated and not other.negated
    else:
        shares_values = len(claim.values) == len(other.values) or "name" in {
            v.kind for v in claim.values + other.values
        }
        opposed = claim.negated != other.negated and shares_values and _same_values(claim, other)
    return same_subject(claim, other) if opposed else None


def differing(claim: Statement, other: Statement) -> Iterator[Value]:
    """The other's values that stand where the claim has one that the other lacks."""
    unmatched = [own for own in claim.values if not any(own.comparable(v) and _agree(own, v) for v in other.values)]
    for value in other.values if not (other.key and other.mentions & claim.names) else ():
        if any(own.comparable(value) for own in unmatched) and not any(_agree(own, value) for own in claim.values):
            yield value


def _agree(first: Value, second: Value) -> bool:
    if "name" in (first.kind, second.kind):  # "Raman" is "Priya Raman"
        mine, theirs = (set(str(value.readings[0][0]).split()) for value in (first, second))
        return mine <= theirs or theirs <= mine
    return first.comparable(second) and first.agrees(second)


def _same_values(claim: Statement, other: Statement) -> bool:
    return all(any(_agree(own, value) for value in other.values) for own in claim.values)


def other_thing(claim: Statement, other: Statement) -> bool:
    """Whether their ids, names or records say that they are about different things."""
    mine, theirs = dict(claim.identity), dict(other.identity)
    if any(mine[key] != theirs[key] for key in mine.keys() & theirs.keys()):
        return True
    for first, second in ((claim, other), (other, claim)):
        lacking = first.names - second.subject - (second.around if second.key else frozenset())
        theirs_too = second.names - first.subject
        records = [words for _, words in second.identity if not words & first.subject]
        alike = any(word[0] == "=" for word in lacking) == any(word[0] == "=" for word in theirs_too)
        if lacking and ((theirs_too and (alike or records)) or (records and len(records) == len(second.identity))):
            return True
    return False


def same_subject(claim: Statement, other: Statement) -> Strength | None:
    shared = claim.subject & other.subject
    if other_thing(claim, other):
        return None
    if claim.key and other.key:
        if claim.subject != other.subject:
            return None
        known = {words for _, words in claim.identity} & {words for _, words in other.identity}
        return "observed" if known or not (claim.identity or other.identity) else "suspected"
    if not shared:  # the prose may leave the field's name unsaid: "takes 20 mg of X" against X's "dose"
        measured = all(value.kind in ("mass", "volume", "size", "temperature") for value in other.values)
        return "observed" if other.key and other.values and measured and claim.subject <= other.around else None
    # What the other lacks counts for little if it stands close by, unless something else has taken its place.
    missing, extra = claim.subject - shared, other.subject - shared
    if _replaced(
        claim, other, missing - (other.around if other.key else set()), extra - (claim.around if claim.key else set())
    ):
        return None
    missing, extra = missing - other.around, extra - claim.around
    leading = extra.intersection(other.words[: other.words.index("#")] if "#" in other.words else other.words)
    covered, focused = 1 - len(missing) / len(claim.subject), len(shared) / (len(shared) + len(leading))
    if other.key or claim.key:
        return _against_field(*((claim, other, missing, extra) if other.key else (other, claim, extra, missing)))
    if covered < 0.5 or (len(shared) < 2 and (len(missing) > 1 or len(leading) > 1 or (missing and extra))):
        return None
    narrowed = _narrows(claim, missing, shared) + _narrows(other, extra, shared)
    if narrowed == 2 or (_conditional(claim) and _conditional(other) and missing and extra):
        return None
    is_rule = claim.negated != other.negated
    loose = covered < 0.6 or focused < 0.4 or (is_rule and _conditional(claim) != _conditional(other))
    return "suspected" if narrowed or loose else "observed"


def _against_field(
    prose: Statement, field: Statement, missing: frozenset[str], extra: frozenset[str]
) -> Strength | None:
    """`missing` are the words of the prose that the record lacks, and `extra` those of the key that the prose lacks."""
    named = [words for _, words in field.identity if words & prose.subject]
    if len(missing) > len(prose.subject) / 2 or (field.identity and not named and missing):
        return None
    if extra and (missing or len(extra) > 1):
        return "suspected" if named and len(extra) == 1 else None
    doubtful = missing & prose.names or (len(missing) > 1 and not named)
    return "suspected" if doubtful or (extra and not named) else "observed"


def _replaced(claim: Statement, other: Statement, missing: frozenset[str], extra: frozenset[str]) -> bool:
    """Whether one has a word in the very place where the other has a different one: gross weight, net weight."""

    def places(statement: Statement, words: frozenset[str]) -> set[tuple[str, str]]:
        line = [word for word in statement.words if word not in (".the", ".a", ".an", ".is", ".are", ".was")]
        found = set()
        for before, after in pairwise(["^", *line, "$"]):
            if after in words and (before[0] not in ".^" or before[1:] in lexicon.PREPOSITIONS):
                found.add((before, ""))
            if before in words and after[0] not in ".$":
                found.add(("", after))
        return found

    return bool(places(claim, missing) & places(other, extra))


def _narrows(statement: Statement, own: frozenset[str], shared: frozenset[str]) -> bool:
    """Whether a word that the other statement lacks picks out a narrower thing, as "avatar" in "avatar limit"."""
    words = [word for word in statement.words if word not in (".the", ".a", ".an")]
    for at, word in enumerate(words):
        if word in own:
            before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
            ahead_of_verb = any(later in (".is", ".are", "#") for later in words[at:])
            modifies = (
                after in shared and (ahead_of_verb or not statement.values) and at < 6 and bool(statement.values or at)
            )
            if (
                word in statement.names
                or modifies
                or before in (".for", ".with")
                or (before in (".on", ".in", ".of") and ahead_of_verb)
            ):
                return True
    return False


def _conditional(statement: Statement) -> bool:
    return any(word.lstrip(".") in lexicon.CONDITIONS or word == "unless" for word in statement.words)
