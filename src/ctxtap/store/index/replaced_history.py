"""Finds the turn before a request whose history was replaced by a summary or a placeholder.

Such a request repeats no whole exchange, and its wording proves nothing. But it may still hold
*remnants* of the conversation, which are tried in this order:

1. The last reply, kept as the assistant's turn.
2. A reply quoted in its text, as a summary is.
3. The reply of a call beside the conversation, which in turn quotes one of its replies, as a
   summariser that is given the transcript does.
4. A provider's compaction item, or a text that calls itself a summary. Either tells only that there
   was a history, so the app must have had just one recent conversation.

Many users of one app get the same canned reply, and some servers number their tool calls. So a
remnant counts only if exactly one recent conversation of that app fits, and still awaits its next
turn. Text counts only for a conversation of which we saw two turns: the examples of a few-shot
prompt look like a history too.
"""

import json
import sqlite3
from typing import NamedTuple

from ctxtap.store.remnants import Remnants

# Judgements. A summary is made while the user waits, but may be used only for the next question.
_RECENT_NS = 60 * 60 * 10**9
# A remnant that this many recent captures offer is a canned one.
_MOST_OFFERS = 20

# CROSS JOIN fixes the order of the loops, so that each key is one look-up.
_RECENT_OFFERS = f"""
    SELECT number, conversation, turn, arrived
    FROM json_each(?) AS sought CROSS JOIN links ON links.key = sought.value
    CROSS JOIN captures USING (number)
    WHERE links.clock BETWEEN ? AND ? LIMIT {_MOST_OFFERS}
"""
_RECENT_CONVERSATIONS = """
    SELECT DISTINCT conversation FROM captures JOIN details USING (number)
    WHERE arrived BETWEEN ? AND ? AND app = ? AND turn > 1 LIMIT 2
"""
_LATEST_TURN = """
    SELECT number, conversation, turn, arrived FROM captures
    WHERE conversation = ? AND arrived < ? AND purpose = 'turn' ORDER BY arrived DESC LIMIT 1
"""
_HAS_APP = """
    SELECT 1 FROM captures JOIN details USING (number)
    WHERE conversation = ? AND arrived <= ? AND app = ? LIMIT 1
"""
_SEEKS = "SELECT seeks FROM details WHERE number = ?"


class _Turn(NamedTuple):
    number: int
    conversation: str
    turn: int
    arrived: int


def turn_before(db: sqlite3.Connection, remnants: Remnants, clock: int) -> int | None:
    """Return the number of the capture that a request with these remnants continues, if any."""
    search = _Search(db, remnants.app, clock)
    fitting = search.awaiting(search.offers(remnants.calls))
    if not fitting:
        fitting = search.awaiting(_past_first_turn(search.offers(remnants.kept)))
    if not fitting:
        quoted = search.offers(remnants.quoted)
        fitting = search.awaiting(_past_first_turn(quoted)) or search.summarised_by(quoted)
    if not fitting and remnants.is_compacted and remnants.app:
        fitting = search.recent()
    return fitting.pop().number if len(fitting) == 1 else None


def _past_first_turn(turns: set[_Turn]) -> set[_Turn]:
    return {turn for turn in turns if turn.turn > 1}


class _Search(NamedTuple):
    """A search among the captures that came shortly before one of an app's requests."""

    db: sqlite3.Connection
    app: str
    clock: int

    def offers(self, keys: list[str]) -> set[_Turn]:
        if not keys:
            return set()
        values = (json.dumps(keys), self.clock - _RECENT_NS, self.clock - 1)
        rows = self.db.execute(_RECENT_OFFERS, values).fetchall()
        return {_Turn(*row) for row in rows} if len(rows) < _MOST_OFFERS else set()

    def awaiting(self, turns: set[_Turn]) -> set[_Turn]:
        """Return those turns that are the latest of a conversation of this app."""
        latest = {turn for turn in turns if self._latest(turn.conversation) == turn}
        return set(filter(self._is_of_app, latest))

    def summarised_by(self, calls: set[_Turn]) -> set[_Turn]:
        """Return the latest turn of each conversation of this app that one of the calls quotes."""
        latest = set()
        for call in calls:
            if call.turn > 1 or self._is_of_app(call):
                continue
            [(seeks,)] = self.db.execute(_SEEKS, (call.number,)).fetchall()
            remnants = json.loads(seeks)[-1]
            if remnants is None:
                continue
            for quoted in self.offers(Remnants(*remnants).quoted):
                if self._is_of_app(quoted) and (turn := self._latest(quoted.conversation)):
                    latest.add(turn)
        return _past_first_turn(latest)

    def recent(self) -> set[_Turn]:
        """Return the latest turn of this app's recent conversations, or of two if it has more."""
        values = (self.clock - _RECENT_NS, self.clock - 1, self.app)
        rows = self.db.execute(_RECENT_CONVERSATIONS, values).fetchall()
        return {turn for (conversation,) in rows if (turn := self._latest(conversation))}

    def _latest(self, conversation: str) -> _Turn | None:
        row = self.db.execute(_LATEST_TURN, (conversation, self.clock)).fetchone()
        return _Turn(*row) if row else None

    def _is_of_app(self, turn: _Turn) -> bool:
        """Return whether its conversation has had this prompt. A summariser may have its own."""
        values = (turn.conversation, turn.arrived, self.app)
        return self.db.execute(_HAS_APP, values).fetchone() is not None
