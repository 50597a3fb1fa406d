"""Tells whether a store has a logged call already: from an earlier import, or from a proxy.

A logged call's `import_key` comes from its log's own ids, so a known call is skipped without its
request being built. One whose log may yet gain more of its reply has a key that says so.
"""

import hashlib
from datetime import datetime
from typing import NamedTuple

from ctxtap.importers.entrance import Admitted
from ctxtap.importers.logged_calls import LoggedCall, nanoseconds, started_ns
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry, Selection
from ctxtap.store.meta import Meta
from ctxtap.store.store import Store
from ctxtap.wire.json_values import Json, as_list, as_object, loads

_OPEN = ":open"
# A judgement: how far apart two records of one call may put its start.
_SLACK_NS = 60 * 10**9


class _Added(NamedTuple):
    id: str
    arrived_ns: int


class KnownCalls:
    """The calls in a store, with those that this import has added, which its index lacks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._added_by_key: dict[str, str] = {}
        self._added_by_response: dict[str, _Added] = {}
        self._has_proxied_calls: bool | None = None

    def add(self, call: LoggedCall, admitted: Admitted) -> None:
        """Give a new capture its key, and remember it."""
        meta = admitted.meta
        meta.import_key = _key(call) + (_OPEN if call.is_open else "")
        self._added_by_key[_key(call)] = meta.id
        if call.response_id:
            self._added_by_response[call.response_id] = _Added(meta.id, meta.arrived_ns)

    def outgrown(self, call: LoggedCall) -> Entry | None:
        """Return the capture of a call if its log now has more of the reply than it does."""
        entry = self._store.index.imported(_key(call) + _OPEN)
        if entry is None or _key(call) in self._added_by_key:
            return None
        reply = call.reply()
        if reply is None:
            return None
        capture = self._store.open(entry)
        if capture.meta.response is None:
            return entry
        stored = as_object(loads(capture.response_body() or b"{}"))
        return entry if _progress(reply[1]) > _progress(stored) else None

    def by_name(self, call: LoggedCall) -> str | None:
        """Return the id of the capture that has the call's key, or the id of its response."""
        key = _key(call)
        if key in self._added_by_key:
            return self._added_by_key[key]
        index = self._store.index
        entry = index.imported(key) or index.imported(key + _OPEN)
        if entry:
            return entry.id
        if not call.response_id:
            return None

        # Some gateways and test servers give the same id again, so imports must agree on the time.
        added = self._added_by_response.get(call.response_id)
        if added and _is_near(call, added.arrived_ns):
            return added.id
        entry = index.answered_by(call.response_id)
        if entry and (entry.mode != "import" or _is_near(call, _arrived_ns(entry))):
            return entry.id
        return None

    def by_content(self, call: LoggedCall, admitted: Admitted) -> str | None:
        """Return the id of a proxy's capture of a call whose log gives no id for its response."""
        if call.response_id or not self._any_proxied():
            return None
        start = admitted.meta.arrived_ns
        end = max(start, nanoseconds(call.ended) or 0)
        nearby = self._store.index.entries(
            Selection(since=start - _SLACK_NS, until=end + _SLACK_NS)
        )
        proxied = [entry for entry in nearby if entry.mode != "import"]
        if not proxied:
            return None
        logged = Capture(admitted.meta).with_body(admitted.meta, admitted.body, admitted.response)
        for entry in sorted(proxied, key=lambda entry: abs(_arrived_ns(entry) - start)):
            if _is_same_call(logged.meta, self._store.open(entry).meta):
                return entry.id
        return None

    def _any_proxied(self) -> bool:
        if self._has_proxied_calls is None:
            entries = self._store.index.entries(Selection())
            self._has_proxied_calls = any(entry.mode != "import" for entry in entries)
        return self._has_proxied_calls


def _key(call: LoggedCall) -> str:
    """Return a hash of the call's name. Stores keep it, so the way it is made must not change."""
    return hashlib.sha256(ascii((call.identity.client, call.key)).encode()).hexdigest()


def _progress(response: Json) -> tuple[int, bool, bool]:
    """Return what grows as more of a response is logged."""
    parts = as_list(response.get("content") or response.get("output"))
    return len(parts), bool(response.get("usage")), bool(response.get("stop_reason"))


def _arrived_ns(entry: Entry) -> int:
    return int(datetime.fromisoformat(entry.time).timestamp() * 1e9)


def _is_near(call: LoggedCall, time_ns: int) -> bool:
    start = started_ns(call)
    if start is None:
        return True
    end = max(start, nanoseconds(call.ended) or 0)
    return start - _SLACK_NS < time_ns < end + _SLACK_NS


def _is_same_call(logged: Meta, proxied: Meta) -> bool:
    """Return whether a logged call is one that a proxy captured at about the same time."""
    if logged.reply:
        if proxied.reply is None:
            return False
        if logged.reply.tool_calls:  # Their ids are made anew for each reply.
            return logged.reply.tool_calls == proxied.reply.tool_calls
        if logged.reply.text != proxied.reply.text:
            return False
    if not logged.blocks:
        return False
    last = logged.blocks[-1]
    # A log may lack the prompt with which the client asks for a summary.
    lacks_end = logged.logged is not None and logged.logged.purpose == "summary"
    for block in proxied.blocks[-2:] if lacks_end else proxied.blocks[-1:]:
        # Some versions word a tool's result in one way for the log, and in another for the model.
        if block.hash == last.hash or (last.call_id and block.call_id == last.call_id):
            return True
    return False
