"""Rivals of the material, and statements of a context that disagree among themselves."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from ctxtap.analysis.conflicts import english
from ctxtap.analysis.conflicts.clauses import SplitText, TextPiece
from ctxtap.analysis.conflicts.compare import differing_values, disagreement, restates
from ctxtap.analysis.conflicts.parse_statement import parse_statement
from ctxtap.analysis.conflicts.parse_values import values_in
from ctxtap.analysis.conflicts.shortlist import Located, SplitBlock, shortlist, split_blocks
from ctxtap.analysis.conflicts.statements import Statement, Strength, Terms, Token, terms_in
from ctxtap.analysis.conflicts.subjects import name_different_things
from ctxtap.analysis.conflicts.values import Value, same_meaning
from ctxtap.analysis.question import last_question
from ctxtap.context.masks import is_masked
from ctxtap.context.model import Context, Passage

# One wording with more values than this is a log or a list, not a disagreement. A judgement.
_MOST_VERSIONS = 5
# These three bound the work on a long context.
_MOST_CLASHES = 60
_MOST_PLACES = 20
_REPLY_CHARACTERS = 5000
# With more claims than this, a statement is held only against those that share a term with it.
_FEW_CLAIMS = 4
# A passage of more words is a clause, which needs no key to be understood.
_MOST_WORDS_IN_VALUE = 5
# In characters: how far before a value its key is looked for.
_KEY_REACH = 60

_KEY_BEFORE_VALUE = re.compile(r"""(?P<key>[\w.-]+)\\*["']? ?[:=] ?\\*["']?$""")
_LOOKS_LIKE_CODE = re.compile(r"[=(){}\[\]<>\\|]|\w[._]\w+[._(]|--")


@dataclass(frozen=True)
class Rival:
    """A passage that disagrees with the material."""

    passage: Passage
    strength: Strength


def quoted(passage: Passage) -> str:
    """Return a passage's text for showing. A field's value comes with its key."""
    before = passage.block.text[max(0, passage.start - _KEY_REACH) : passage.start]
    match = _KEY_BEFORE_VALUE.search(before)
    if match and passage.text.count(" ") < _MOST_WORDS_IN_VALUE:
        return f"{match['key']}: {passage.text}"
    return passage.text


# The material against the context


class _Exchange(NamedTuple):
    """What the user last asked about, and the values that a failing reply gave."""

    question_terms: Terms
    reply_values: list[Value]


class _Opponent(NamedTuple):
    """A rival, with the statement that it was read as."""

    rival: Rival
    statement: Statement


def rivals(
    context: Context, material: str, places: Sequence[Passage], reply: str = ""
) -> list[Rival]:
    """Return the passages that disagree with the material, which stands at `places`.

    The values in a failing `reply`, if one is given, may show which passage the model believed.
    """
    blocks = list(split_blocks(context))
    in_place = _statements_at(places, blocks)
    claims = _claims(material, in_place)
    claims_by_term = _by_term(claims)
    exchange = _exchange(context, reply)
    material_sections: dict[str, set[int]] = defaultdict(set)
    for block, statement in in_place:
        material_sections[block.id].add(statement.section)

    opponents = []
    for located in shortlist(blocks, _wanted_terms(claims, exchange)):
        block, other = located
        passage = located.passage
        if any(map(passage.overlaps, places)):
            continue
        if passage.owner == "user":
            # "Refund the $340" is a case for the rule about refunds over $200, and no rival.
            other = replace(other, is_instance=True)
        related = claims if len(claims) <= _FEW_CLAIMS else _sharing_a_term(other, claims_by_term)
        strength = _opposition(related, other, exchange)
        if strength is None:
            continue
        # Another section of the same text is often about another case, such as another plan.
        if block.id in material_sections and other.section not in material_sections[block.id]:
            strength = "suspected"
        if any(_may_be_of_two_products(own, located) for own in in_place):
            strength = "suspected"
        # What a mask hides may be the material's own value, or another subject.
        if is_masked(passage, context.masks):
            strength = "suspected"
        opponents.append(_Opponent(Rival(passage, strength), other))
    return _with_unnamed_records_in_doubt(_without_series(opponents), claims)


def _may_be_of_two_products(first: Located, second: Located) -> bool:
    """Return True for the documents "Blue vase. The price is $30" and "Red bowl. The price is $9".

    A subject of one word leans on the text before it, to say which thing is meant.
    """
    if not first.block.kind == second.block.kind == "retrieved":
        return False
    if len(first.statement.subject) > 1 or not first.statement.nearby:
        return False
    return bool(second.statement.nearby) and first.statement.nearby != second.statement.nearby


def _statements_at(places: Sequence[Passage], blocks: list[SplitBlock]) -> list[Located]:
    """Return the statements of the context that the material's last occurrences overlap."""
    found = []
    for split in blocks:
        own_places = [place for place in places[-_MOST_PLACES:] if place.block.id == split.block.id]
        if not own_places:
            continue
        offset, _ = split.block.content
        for piece in split.content.pieces:
            start, end = split.content.original_span(piece)
            if any(offset + start < own.end and own.start < offset + end for own in own_places):
                found.append(split.read(piece))
    return found


def _claims(material: str, in_place: list[Located]) -> list[Statement]:
    """Return what the material says.

    A claim is taken as it was read in the context where possible, for only there does it have its
    heading and the rest of its record.
    """
    as_read_in_place = {statement.tokens: statement for _, statement in in_place}
    split = SplitText(material)
    claims = []
    for piece in split.pieces:
        claim = parse_statement(split, piece)
        if claim.subject or claim.is_field:
            claims.append(as_read_in_place.get(claim.tokens, claim))
    return claims


def _by_term(claims: list[Statement]) -> dict[Token, list[Statement]]:
    claims_by_term = defaultdict(list)
    for claim in claims:
        for term in claim.subject:
            claims_by_term[term].append(claim)
    return claims_by_term


def _sharing_a_term(
    other: Statement, claims_by_term: dict[Token, list[Statement]]
) -> list[Statement]:
    # Keyed by id, because hashing a whole statement is slow.
    claims = {id(claim): claim for term in other.subject for claim in claims_by_term.get(term, ())}
    return list(claims.values())


def _exchange(context: Context, reply: str) -> _Exchange:
    # Plain numbers and ids turn up in a reply by chance too easily.
    values = [
        value
        for value in values_in(reply[:_REPLY_CHARACTERS])
        if value.kind not in ("number", "id")
    ]
    return _Exchange(terms_in(last_question(context)), values)


def _wanted_terms(claims: list[Statement], exchange: _Exchange) -> Terms:
    """Return the terms of which a rival is likely to have some."""
    wanted: set[Token] = set()
    for claim in claims:
        wanted |= claim.subject
        if not claim.subject:
            wanted.update(*(field.terms for field in claim.identity))
    if exchange.reply_values:
        wanted |= exchange.question_terms
    return frozenset(wanted)


def _opposition(claims: list[Statement], other: Statement, exchange: _Exchange) -> Strength | None:
    """Return how plainly a statement opposes any of the claims. One that repeats a claim cannot."""
    strongest: Strength | None = None
    for claim in claims:
        strength = disagreement(claim, other)
        if strength == "observed":
            strongest = "observed"
            break
        if strength == "suspected" or _reply_echoes(claim, other, exchange):
            strongest = "suspected"
    if strongest and any(restates(claim, other) for claim in claims):
        return None
    return strongest


def _reply_echoes(claim: Statement, other: Statement, exchange: _Exchange) -> bool:
    """Return whether the reply gave the other's value where the claim's was wanted.

    Asked "When must I leave?", the reply "By 9 am" ties "Leave the room by 9 am" to "Check-out is
    at 11 am", though the two share no term.
    """
    # A reply about a limit repeats the amount that it holds against that limit.
    if not exchange.reply_values or (claim.bound and not other.bound):
        return False
    is_echoed = any(
        value.kind == given.kind and same_meaning(value, given)
        for value in differing_values(claim, other)
        for given in exchange.reply_values
    )
    if not is_echoed or _differ_in_one_term(claim, other) or name_different_things(claim, other):
        return False
    return bool(other.subject & (claim.subject | exchange.question_terms))


def _differ_in_one_term(first: Statement, second: Statement) -> bool:
    """Return True for one sentence about two things: "the gym opens at", "the pool opens at"."""
    shared = first.subject & second.subject
    return bool(shared) and len(first.subject - shared) == len(second.subject - shared) == 1


def _without_series(opponents: list[_Opponent]) -> list[_Opponent]:
    """Drop each wording that comes with many different values, as the lines of a log do."""
    versions = defaultdict(set)
    for _, statement in opponents:
        versions[statement.tokens].add(tuple(value.readings for value in statement.values))
    return [one for one in opponents if len(versions[one.statement.tokens]) <= _MOST_VERSIONS]


def _with_unnamed_records_in_doubt(
    opponents: list[_Opponent], claims: list[Statement]
) -> list[Rival]:
    """Return the rivals, with those from like records that the material does not name `suspected`.

    Of the prices of several products, none is plainly the one that "The price is $9" means.
    """
    named: set[Token] = set()
    for claim in claims:
        named.update(claim.subject, *dict(claim.identity).values())

    unnamed_records = defaultdict(set)
    for _, statement in opponents:
        if statement.identity and not any(field.terms <= named for field in statement.identity):
            unnamed_records[statement.tokens].add(statement.identity)

    found = []
    for rival, statement in opponents:
        alike = unnamed_records[statement.tokens]
        is_one_of_several = len(alike) > 1 and statement.identity in alike
        found.append(replace(rival, strength="suspected") if is_one_of_several else rival)
    return found


# The context against itself


def clashes(context: Context) -> list[tuple[Passage, Passage]]:
    """Return pairs of passages that disagree, the earlier of each pair first.

    With no material to go by, the two must have the very same subject. Each subject gives at most
    one pair, its last.
    """
    found: list[tuple[Passage, Passage]] = []
    for versions in _versions_by_topic(context):
        if len(found) == _MOST_CLASHES:
            break
        if not 1 < len(versions) <= _MOST_VERSIONS:
            continue
        statements = [block.read(piece) for block, piece in versions]
        # Two masks may stand for one value or for two.
        statements = [each for each in statements if not is_masked(each.passage, context.masks)]
        pairs = [pair for pair in combinations(statements, 2) if _clash(*pair)]
        if pairs:
            earlier, later = pairs[-1]
            found.append((earlier.passage, later.passage))
    return found


def _versions_by_topic(context: Context) -> list[list[tuple[SplitBlock, TextPiece]]]:
    """Return groups of pieces that seem to have one subject. A repeated text is its last copy."""
    topics: dict[Hashable, dict[str, tuple[SplitBlock, TextPiece]]] = defaultdict(dict)
    for split in split_blocks(context):
        if split.block.kind in ("tools", "tool_call"):
            continue
        for piece in split.content.pieces:
            text = split.content.text_of(piece)
            topic = _field_topic(split.content, piece) if piece.key else _clause_topic(text)
            if topic is not None:
                topics[topic].pop(text, None)  # A repeat moves to the end, as the latest.
                topics[topic][text] = (split, piece)
    return [list(versions.values()) for versions in topics.values()]


def _field_topic(content: SplitText, piece: TextPiece) -> Hashable | None:
    """Return a JSON field's key with the first field of its record, which is often an id."""
    if piece.record is None:
        return None
    first_key, first_value = piece.record.fields[0]
    is_json = '"' in content.text[piece.start - len('": ') : piece.start]
    if piece.key == first_key or not is_json:
        return None
    return piece.key, (first_key, first_value)


def _clause_topic(text: str) -> Hashable | None:
    """Return what a clause seems to be about, or None if it is code or says too little."""
    if _LOOKS_LIKE_CODE.search(text):
        return None
    subject = english.rough_subject(text)
    if not subject:
        return None
    # One term is too little to go by, unless the whole wording is the same.
    return subject if len(subject) > 1 else english.template(text)


def _clash(earlier: Located, later: Located) -> bool:
    if earlier.statement.subject != later.statement.subject:
        return False
    if _are_items_of_one_text(earlier, later) or not _must_be_about_one_thing(earlier, later):
        return False
    if _may_be_of_two_products(earlier, later):
        return False
    first = replace(earlier.statement, nearby=frozenset())
    second = replace(later.statement, nearby=frozenset())
    return disagreement(first, second) == "observed"


def _are_items_of_one_text(first: Located, second: Located) -> bool:
    """Return whether two like statements are rather a list, a table or a story.

    Within one block they are, except under one heading of the system prompt, where they are rules.
    """
    if first.block.id != second.block.id:
        return False
    return first.block.kind != "system" or first.statement.section != second.statement.section


def _must_be_about_one_thing(earlier: Located, later: Located) -> bool:
    """Return whether the same words can be trusted to mean the same thing in both places."""
    if earlier.statement.is_field:
        return bool(earlier.statement.identity)
    if earlier.block.kind == later.block.kind == "tool_result":
        return bool(earlier.statement.names)  # two calls are usually about two things
    return not (earlier.block.by_model and later.block.by_model)  # and so are two replies
