"""Gives each capture in the index its parent, its conversation, its turn and its place in time.

`conversations.py` explains the keys that captures offer and seek. Here they are matched in SQL, in
two passes. The first trusts the clocks: a capture continues the latest *earlier* one with a key. If
it repeats no exchange, `replaced_history.py` is asked.

But a clock can be set back, and two machines can disagree. So a capture that found no earlier one
for its latest turn is left *waiting* on the keys that prove what it follows. The second pass gives
it to a *later* capture with such a key, unless that one is continued already, which is what a
second run of the same conversation looks like. It then counts as arriving just after its parent.
"""

import json
import sqlite3
from collections import defaultdict
from typing import NamedTuple

from ctxtap.store.index import replaced_history
from ctxtap.store.remnants import Remnants

# A capture that was moved in time depends on a parent that is stamped later than itself.
_EARLIEST_MOVED_PAST = "SELECT min(clock) FROM captures WHERE arrived >= ?"
_SEEKERS = "SELECT number FROM captures WHERE arrived >= ? ORDER BY clock"
_SEEKER = """
    SELECT id, clock, declared, purpose = 'turn', seeks
    FROM captures JOIN details USING (number) WHERE number = ?
"""
_LATEST_OFFER = """
    SELECT number FROM links JOIN captures USING (number)
    WHERE key = ? AND links.clock < ? AND conversation = coalesce(?, conversation)
    ORDER BY links.clock DESC LIMIT 1
"""
# CROSS JOIN fixes the order of the loops, so that the work depends on the new captures alone.
_AWAITED_OFFERS = """
    SELECT DISTINCT key, links.clock, number, conversation
    FROM captures CROSS JOIN links USING (number)
    WHERE arrived >= ? AND key IN (SELECT key FROM waiting)
    ORDER BY links.clock
"""
_EARLIEST_ADOPTED_CHILD = """
    SELECT min(child.clock) FROM captures AS parent JOIN captures AS child USING (conversation)
    WHERE parent.number = ? AND child.parent = parent.number AND child.clock <= parent.clock
"""
_WAITING_FOR = """
    SELECT number, rank, clock, declared
    FROM waiting JOIN captures USING (number) JOIN details USING (number) WHERE key = ?
"""
_PLACE = "SELECT conversation, turn, spawned_by, arrived, root FROM captures WHERE number = ?"
_SET_PLACE = """
    UPDATE captures SET parent = ?, conversation = ?, turn = ?, spawned_by = ?, arrived = ?,
        root = ?
    WHERE number = ?
"""
# After a compaction, an agent's request may hold nothing that the person typed.
_INHERIT_QUESTION = """
    UPDATE captures SET question = (SELECT question FROM captures WHERE number = ?)
    WHERE number = ? AND question = '' AND client IS NOT NULL
"""


class _Seeker(NamedTuple):
    """A capture, with the keys that it seeks."""

    number: int
    id: str
    clock: int
    declared: str | None
    is_turn: bool
    parent_keys: list[str]
    proof_keys: list[str]
    starter_keys: list[str]
    remnants: Remnants | None


class _Link(NamedTuple):
    """The capture that another continues."""

    parent: int | None
    is_direct: bool
    """The parent was found by the capture's latest turn, and so is no guess."""


class _Adoption(NamedTuple):
    """A waiting capture, and a later one that it continues. Sorting puts the likeliest first."""

    clock: int
    number: int
    rank: int
    parent_clock: int
    parent: int


def link_captures(db: sqlite3.Connection, since_ns: int) -> None:
    """Link each capture from that time on, and any earlier one that depends on those."""
    while True:
        since_ns = _widened(db, since_ns)
        # The oldest goes first, since the next builds on it.
        numbers = [number for (number,) in db.execute(_SEEKERS, (since_ns,)).fetchall()]
        links = {number: _link_by_clock(db, _seeker(db, number)) for number in numbers}
        adoptions = _adoptions(db, links, since_ns)
        affected = [adoption.clock for adoption in adoptions] + _displaced_children(db, links)
        if min(affected, default=since_ns) >= since_ns:
            break
        since_ns = min(affected)
    if adoptions:
        _adopt(links, adoptions)
        _place_parents_first(db, links)


def _widened(db: sqlite3.Connection, since_ns: int) -> int:
    """Return the latest time, up to this one, across which no capture has been moved."""
    while True:
        (earliest,) = db.execute(_EARLIEST_MOVED_PAST, (since_ns,)).fetchone()
        if earliest is None or earliest >= since_ns:
            return since_ns
        since_ns = earliest


def _seeker(db: sqlite3.Connection, number: int) -> _Seeker:
    capture_id, clock, declared, is_turn, seeks = db.execute(_SEEKER, (number,)).fetchone()
    parent_keys, proof_keys, starter_keys, fields = json.loads(seeks)
    remnants = Remnants(*fields) if fields else None
    return _Seeker(
        number,
        capture_id,
        clock,
        declared,
        bool(is_turn),
        parent_keys,
        proof_keys,
        starter_keys,
        remnants,
    )


def _link_by_clock(db: sqlite3.Connection, seeker: _Seeker) -> _Link:
    """Place a capture after the earlier one that it continues, and note what it waits for."""
    keys = seeker.parent_keys
    rank, parent = _first_offer(db, keys, seeker.clock, seeker.declared)
    if parent is None and seeker.remnants:
        parent = replaced_history.turn_before(db, seeker.remnants, seeker.clock)
    _place(db, seeker, parent)

    db.execute("DELETE FROM waiting WHERE number = ?", (seeker.number,))
    for better_rank, key in enumerate(keys[:rank]):
        if key in seeker.proof_keys:
            row = (key, seeker.number, better_rank)
            db.execute("INSERT OR IGNORE INTO waiting VALUES (?, ?, ?)", row)
    return _Link(parent, is_direct=any(key in seeker.proof_keys for key in keys[rank:]))


def _first_offer(
    db: sqlite3.Connection, keys: list[str], before_ns: int, conversation: str | None
) -> tuple[int, int | None]:
    """Return the place of the first key that a capture offers, and the latest capture that does."""
    for rank, key in enumerate(keys):
        row = db.execute(_LATEST_OFFER, (key, before_ns, conversation)).fetchone()
        if row is not None:
            return rank, row[0]
    return len(keys), None


def _place(db: sqlite3.Connection, seeker: _Seeker, parent: int | None, sibling: int = 0) -> None:
    """Write a capture's place. `sibling` counts those of its parent's children that are older."""
    added_turns = 1 if seeker.is_turn else 0
    if parent is None:
        conversation = seeker.declared or seeker.id
        spawned_by = None
        root = conversation
        _, starter = _first_offer(db, seeker.starter_keys, seeker.clock, conversation=None)
        if starter is not None:
            spawned_by, *_, root = db.execute(_PLACE, (starter,)).fetchone()
        place = (conversation, added_turns, spawned_by, seeker.clock, root)
    else:
        conversation, turn, spawned_by, arrived, root = db.execute(_PLACE, (parent,)).fetchone()
        after_parent = max(seeker.clock, arrived + 1 + sibling)
        place = (conversation, turn + added_turns, spawned_by, after_parent, root)
        db.execute(_INHERIT_QUESTION, (parent, seeker.number))
    db.execute(_SET_PLACE, (parent, *place, seeker.number))


def _adoptions(db: sqlite3.Connection, links: dict[int, _Link], since_ns: int) -> list[_Adoption]:
    """Return the ways in which a waiting capture could continue a later one, oldest first."""
    continued = {link.parent for link in links.values() if link.is_direct}
    offers = defaultdict(list)
    for key, clock, number, conversation in db.execute(_AWAITED_OFFERS, (since_ns,)).fetchall():
        if number not in continued:
            offers[key].append((clock, number, conversation))

    adoptions = []
    for key, offerers in offers.items():
        for number, rank, clock, declared in db.execute(_WAITING_FOR, (key,)).fetchall():
            adoptions += [
                _Adoption(clock, number, rank, parent_clock, parent)
                for parent_clock, parent, conversation in offerers
                if parent_clock >= clock and parent != number and declared in (None, conversation)
            ]
    return sorted(adoptions)


def _displaced_children(db: sqlite3.Connection, links: dict[int, _Link]) -> list[int]:
    """Return the clocks of captures that were given to a parent which is now continued."""
    continued = {link.parent for link in links.values() if link.is_direct} - links.keys()
    clocks = [db.execute(_EARLIEST_ADOPTED_CHILD, (parent,)).fetchone()[0] for parent in continued]
    return [clock for clock in clocks if clock is not None]


def _adopt(links: dict[int, _Link], adoptions: list[_Adoption]) -> None:
    """Give each waiting capture the first of its possible parents that does not follow from it."""
    adopted = set()
    for adoption in adoptions:
        if adoption.number in adopted:
            continue
        loop = _path_up_to(links, adoption.parent, adoption.number)
        if loop:
            # By the clock, the parent follows from the capture. Only a guess can give way.
            guess = next((number for number in loop if not links[number].is_direct), None)
            if guess is None:
                continue
            links[guess] = _Link(links[adoption.number].parent, is_direct=False)
        links[adoption.number] = _Link(adoption.parent, is_direct=True)
        adopted.add(adoption.number)


def _path_up_to(links: dict[int, _Link], start: int, ancestor: int) -> list[int]:
    """Return the captures from `start` up to a child of `ancestor`. Empty if it is no ancestor."""
    path = []
    number: int | None = start
    while number != ancestor:
        if number not in links:
            return []
        path.append(number)
        number = links[number].parent
    return path


def _place_parents_first(db: sqlite3.Connection, links: dict[int, _Link]) -> None:
    """Write the place of each capture again. `links` is in the order of the clocks."""
    children = defaultdict(list)
    for number, link in links.items():
        children[link.parent].append(number)
    tops = [number for number, link in links.items() if link.parent not in links]
    for top in tops:
        pending = [(top, 0)]
        while pending:
            number, sibling = pending.pop()
            _place(db, _seeker(db, number), links[number].parent, sibling)
            pending += [(child, older) for older, child in enumerate(children[number])]
