"""Noticing a gateway that answers repeats from its cache, so that they are no samples.

A copy is a repeat that the gateway marks as a cache hit, or a reply whose response id already came
back for the same body. Two kinds of honest server repeat ids too. One gives every reply the same
id, and is known as soon as one id has come with two bodies or two texts. The other draws short ids
from a small range, which collide now and then.
"""

# Providers' random ids are longer than this, and never collide. Ollama's has three digits.
_UNIQUE_ID_LENGTH = 20
# Ids drawn from a thousand make under a tenth of 200 repeats look like copies.
_SHARE_BEYOND_CHANCE = 0.25
# One or two copies can be chance in a small sample, and cannot carry a verdict either.
_COPIES_FOR_CERTAINTY = 3


class ResponseCacheDetector:
    def __init__(self) -> None:
        self._replies = 0
        self._exchange_by_id: dict[str, tuple[str, str]] = {}
        self._bodies: set[str] = set()
        self._answered_bodies: set[str] = set()
        """Unlike `_bodies`, this also has those whose replies had no id."""
        self._one_id_served_two_exchanges = False
        self._has_short_ids = False
        self._has_marked_copy = False

    def add(
        self, response_id: str | None, body_digest: str, text: str = "", is_hit: bool = False
    ) -> None:
        """Take note of one reply, its text, and whether a gateway marked it as a cache hit."""
        if is_hit and body_digest in self._answered_bodies:
            self._has_marked_copy = True
        self._answered_bodies.add(body_digest)
        if not response_id:
            return
        self._replies += 1
        self._bodies.add(body_digest)
        exchange = (body_digest, text)
        if self._exchange_by_id.setdefault(response_id, exchange) != exchange:
            self._one_id_served_two_exchanges = True
        if len(response_id) < _UNIQUE_ID_LENGTH:
            self._has_short_ids = True

    @property
    def suspected(self) -> bool:
        """Whether replies repeat as they would behind a cache."""
        return self._has_marked_copy or self._copies() > 0

    @property
    def certain(self) -> bool:
        """Whether they also rule out a server that has one id for everything."""
        if self._has_marked_copy:
            return True
        return len(self._exchange_by_id) > 1 and self._copies() >= _COPIES_FOR_CERTAINTY

    @property
    def likely(self) -> bool:
        """Whether the repeats must count as one sample, when the run is over.

        A run that sent a single body cannot be certain. But a fixed id is usually a short word,
        so a long one that repeats is taken for a provider's.
        """
        return self.certain or (self.suspected and not self._has_short_ids)

    def _copies(self) -> int:
        """Return how many replies were copies, or 0 if an honest server explains them."""
        if self._one_id_served_two_exchanges:
            return 0
        copies = self._replies - len(self._exchange_by_id)
        repeats = self._replies - len(self._bodies)
        if self._has_short_ids and copies < _SHARE_BEYOND_CHANCE * repeats:
            return 0
        return copies
