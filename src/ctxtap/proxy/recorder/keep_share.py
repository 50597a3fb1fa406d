"""`--sample`: keeping a share of the conversations, each one whole.

Whether a conversation is kept follows from a hash of its name, or else of its first turn. So
separate proxies agree without talking to each other.

An app may drop early turns, which changes the first one. So the decision for each request is also
remembered under its last turn, its last two turns and its response's id. A later request that
holds any of those inherits the decision.
"""

import hashlib
import re
from collections import OrderedDict
from itertools import pairwise

from ctxtap.clients.base import Call
from ctxtap.clients.registry import identify
from ctxtap.errors import InputError
from ctxtap.store.intake import Arrival
from ctxtap.wire.formats import registry

# A judgement. It bounds the memory, and at up to three keys a call it covers over 60,000 calls.
_MOST_DECISIONS = 200_000
_RESPONSE_ID = re.compile(rb'"id":\s*"(resp_[^"]+)"')


class KeptShare:
    """Decides which calls are stored, so that `rate` of all conversations are."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._decisions: OrderedDict[str, bool] = OrderedDict()

    @property
    def is_everything(self) -> bool:
        return self._rate >= 1

    def keeps(self, arrival: Arrival, body: bytes) -> bool:
        """Return whether to store a call. `body` is its decoded request."""
        if self.is_everything:
            return True
        # The conversation is decided in any case, for the sake of its later calls.
        return self._keeps_conversation(arrival, body) or arrival.always

    def note_response(self, response: bytes, kept: bool) -> None:
        """Remember a call's fate for a request that names its response as the previous one."""
        if match := _RESPONSE_ID.search(response):
            self._remember(match[1].decode(errors="replace"), kept)

    def _keeps_conversation(self, arrival: Arrival, body: bytes) -> bool:
        if arrival.conversation:
            return self._draw(arrival.conversation)
        try:
            request = registry.parse(body, arrival.path or "")
        except InputError:
            return self._draw(hashlib.sha256(body).hexdigest())

        headers = {name.lower(): value for name, value in arrival.headers}
        identity = identify(Call(headers, request.data, request.context))
        if session := identity.parent_session or identity.session:
            return self._draw(session)

        blocks = request.context.of_kind("history", "user", "tool_call", "tool_result")
        turns = [block.hash for block in blocks] or [""]
        # One turn, such as "Yes", can be in any conversation. So it counts only as the first.
        pairs = [first + second for first, second in pairwise(turns)]
        previous_response = str(request.data.get("previous_response_id"))
        keep = self._recall([previous_response, *reversed(pairs), turns[0]])
        if keep is None:
            keep = self._draw(turns[0])

        if pairs:
            self._remember(pairs[-1], keep)
        self._remember(turns[-1], keep)
        return keep

    def _recall(self, keys: list[str]) -> bool | None:
        """Return the decision under the first of the keys that has one."""
        for key in keys:
            if key in self._decisions:
                return self._decisions[key]
        return None

    def _remember(self, key: str, keep: bool) -> None:
        self._decisions[key] = keep
        if len(self._decisions) > _MOST_DECISIONS:
            self._decisions.popitem(last=False)

    def _draw(self, key: str) -> bool:
        """Return True for `rate` of all keys, and always the same for one key."""
        digest = hashlib.sha256(key.encode(errors="replace")).digest()
        return int.from_bytes(digest[:8]) < self._rate * 2**64
