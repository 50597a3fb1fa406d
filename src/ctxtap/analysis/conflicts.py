"""Rivals of the material: other values for the same subject, and opposite instructions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxtap.analysis.statements import Statement, statements, subject_words
from ctxtap.analysis.values import Value, values
from ctxtap.context.model import Context, Passage

type Strength = Literal["observed", "suspected"]

_MOST_VERSIONS = 5
_PREPOSITIONS = ("for", "of", "in", "on", "to", "from", "with")


@dataclass(frozen=True)
class Rival:
    passage: Passage
    strength: Strength
    """`observed`: plainly the same subject. `suspected`: it may be another, so only a replay can tell."""


def rivals(context: Context, material: str, places: Sequence[Passage], reply: str = "") -> list[Rival]:
    """Passages that disagree with the material, which stands at `places`. `reply` is a failing reply, if any."""
    claims, sections = _claims(material, places)
    asked = subject_words(" ".join(block.text[-300:] for block in context.of_kind("user")).rpartition("\n\n")[2])
    said = [value for value in values(reply) if value.kind not in ("number", "id")]
    wanted = frozenset(word for claim in claims for word in claim.subject) | (asked if said else frozenset())
    found: list[tuple[Rival, Statement]] = []
    for block in context.blocks:
        if block.kind in ("media", "thinking", "other"):
            continue
        low, high = block.content
        for other in statements(block.text[low:high], wanted):
            passage = Passage(block, low + other.span[0], low + other.span[1])
            if any(passage.overlaps(place) for place in places):
                continue
            strengths = {_conflict(claim, other) or _echo(claim, other, said, asked) for claim in claims} - {None}
            if strengths and not any(_restates(claim, other) for claim in claims):
                # Another section of the same text is often about another case: the free plan, not the paid one.
                plain = "observed" in strengths and other.section in sections.get(block.id, {other.section})
                found.append((Rival(passage, "observed" if plain else "suspected"), other))
    return _without_series(found)


def _claims(material: str, places: Sequence[Passage]) -> tuple[list[Statement], dict[str, set[int]]]:
    """What the material says, with the ids that stand beside it, and the sections of each block that it is in."""
    around: list[Statement] = []
    sections: dict[str, set[int]] = {}
    for block in {place.block.id: place.block for place in places}.values():
        low, high = block.content
        for said in statements(block.text[low:high], subject_words(material)):
            if any(map(Passage(block, low + said.span[0], low + said.span[1]).overlaps, places)):
                around.append(said)
                sections.setdefault(block.id, set()).add(said.section)
    claims = []
    for claim in statements(material):
        twins = [said for said in around if said.words == claim.words] or [claim]
        claims.append(replace(claim, keys=claim.keys or twins[-1].keys, negated=twins[-1].negated))
    return claims, sections


def _without_series(found: list[tuple[Rival, Statement]]) -> list[Rival]:
    """One wording with many different values is a log or a list of like things, not a disagreement."""
    series: dict[tuple[str, ...], set[object]] = {}
    for _, said in found:
        series.setdefault(said.words, set()).add(tuple(value.readings for value in said.values))
    return [rival for rival, said in found if len(series[said.words]) <= _MOST_VERSIONS]


def _restates(claim: Statement, other: Statement) -> bool:
    return (
        claim.subject == other.subject
        and claim.negated == other.negated
        and not any(_differing(claim, other))
        and bool(claim.values) == bool(other.values)
    )


def _conflict(claim: Statement, other: Statement) -> Strength | None:
    subject, theirs = _topic(claim), _topic(other)
    shared = subject & theirs
    if not shared or _other_thing(claim, other):
        return None
    differing = list(_differing(claim, other))
    if claim.negated != other.negated:
        same_values = not differing and len(claim.values) == len(other.values)
        if (
            not same_values
            or (shared != subject and shared != theirs)
            or len(shared) < max(len(subject), len(theirs)) / 2
        ):
            return None
        return "observed" if subject == theirs else "suspected"
    if not differing or claim.negated or len(shared) < max(len(subject) / 2, min(2, len(subject), len(theirs))):
        return None
    narrowed = _narrows(claim, shared) + _narrows(other, shared)
    if narrowed == 2:
        return None
    loose = len(theirs - shared) > len(shared) or (len(shared) < 2 and subject != theirs)
    return "suspected" if narrowed or loose else "observed"


def _echo(claim: Statement, other: Statement, said: list[Value], asked: frozenset[str]) -> Strength | None:
    """The reply gave this statement's value where the material's was wanted, and it bears on the question."""
    given = any(value.kind == echo.kind and value.agrees(echo) for value in _differing(claim, other) for echo in said)
    shared = _topic(claim) & _topic(other)
    # The same sentence about another thing is no rival, but one in other words may well be.
    twin = len(_topic(claim) ^ _topic(other)) == 2 and _narrows(claim, shared) and _narrows(other, shared)
    apart = _other_thing(claim, other) or (shared and twin)
    return "suspected" if given and not apart and (shared or other.subject & asked) else None


def _naming(statement: Statement) -> dict[str, Value]:
    """Values that say which thing is meant: the 1042 of "order 1042 totals $30", not the $30."""
    pairs = zip(statement.labels, statement.values, strict=True)
    named = {label: value for label, value in pairs if label and value.kind in ("number", "id", "version")}
    # Something must be said of the thing: "aisle 9 was swept" names an aisle, "it is in room 9" gives a room.
    said_after = "#" in statement.words[:3] and statement.subject & set(statement.words[statement.words.index("#") :])
    if len(named) == len(statement.values) and named and (len(named) > 1 or not said_after):
        named.popitem()
    return named


def _topic(statement: Statement) -> frozenset[str]:
    return statement.subject - _naming(statement).keys()


def _other_thing(claim: Statement, other: Statement) -> bool:
    mine, theirs = _naming(claim), _naming(other)
    if any(
        label in theirs and value.kind != "version" and not value.agrees(theirs[label]) for label, value in mine.items()
    ):
        return True
    if claim.keys and other.keys:
        return not claim.keys & other.keys
    first, second = _keys(claim), _keys(other)
    return bool(first and second and not first & second)


def _keys(statement: Statement) -> set[str]:
    named = (value for value in _naming(statement).values() if value.kind != "version")
    keys = {str(reading[0]) for value in named for reading in value.readings} | statement.keys
    return {re.sub(r"^\D+(?=\d{3})", "", key) for key in keys if re.search(r"\d", key)}


def _differing(claim: Statement, other: Statement) -> Iterator[Value]:
    """The other's values of a kind for which it has none that the claim has."""
    mine, theirs = ([v for v in s.values if v not in _naming(s).values()] for s in (claim, other))
    for value in theirs:
        alike = [own for own in mine if _comparable(own, value)]
        if alike and not all(any(_comparable(own, v) and own.agrees(v) for v in theirs) for own in alike):  # noqa: SIM102
            if not any(own.agrees(value) for own in alike):
                yield value


def _comparable(first: Value, second: Value) -> bool:
    kinds = {first.kind.split()[0], second.kind.split()[0]}
    return first.kind == second.kind or kinds == {"money", "number"}


def _narrows(statement: Statement, shared: frozenset[str]) -> bool:
    """Whether a word that the other statement lacks picks out a different thing, as "avatar" in "avatar limit"."""
    own, words = _topic(statement) - shared, statement.words
    content = [word for word in words if word in own or word in shared]
    for at, word in enumerate(words):
        if word in own:
            before = [earlier for earlier in words[max(0, at - 2) : at] if earlier not in ("the", "a", "an")]
            beside = any(near in shared for near in words[at + 1 : at + 2]) or (
                at and words[at - 1] in shared and "is" in words[at:]
            )
            if word == content[0] or beside or (before and before[-1] in _PREPOSITIONS):
                return True
    return False
