"""The way into a store for imported calls: its lock, the masking, and notes on their source."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from ctxtap.config import Config
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import in_words
from ctxtap.importers.recordings import RecordedCall
from ctxtap.masking import redaction
from ctxtap.masking.masker import Masker
from ctxtap.store import atomic_files
from ctxtap.store.capture import Capture
from ctxtap.store.intake import Arrival, admit_request, admit_response
from ctxtap.store.locks import import_lock
from ctxtap.store.meta import RawMeta
from ctxtap.store.store import Store

_REBUILT = "The recorder parsed a body and wrote it again, so its bytes are not the original's."


class Admitted(NamedTuple):
    """A call that is masked, and ready to be stored."""

    meta: RawMeta
    body: bytes
    response: bytes | None
    news: list[Notice]
    """Those of its warnings that the user must be told of."""


class Entrance:
    """Lets calls into a store. `window` is declared as the context window of each."""

    def __init__(self, store: Store, config: Config, window: int | None) -> None:
        self.store = store
        self._config = config
        self._window = window
        self._clock_ns = 0
        self._lock: ExitStack | None = None

    def lock(self) -> None:
        """Make the store and lock it. Wait for a good entry, so that bad files leave no trace."""
        if self._lock:
            return
        root = self.store.root
        atomic_files.prepare(root)
        lock = ExitStack()
        try:
            lock.enter_context(import_lock(root, self.store.tell))
        except OSError as error:
            raise atomic_files.unwritable(root, error) from error
        self._lock = lock
        self.store.close()  # What was listed before the lock may lack another import's captures.

    def close(self) -> None:
        """Release the lock. The store's next use sees the new captures."""
        self.store.close()
        if self._lock:
            self._lock.close()
            self._lock = None

    def admit(self, call: RecordedCall) -> Admitted:
        meta, body, secrets = admit_request(self._arrival(call), self._config)
        meta.logged = call.identity
        meta.unrecorded = call.unrecorded
        if call.rebuilt:
            meta.warn("rebuilt", _REBUILT)
        if call.unrecorded:
            meta.warn("unrecorded", f"Its log does not record {in_words(call.unrecorded)}.")
        news: list[Notice] = Masker(self._config, secrets).value(list(call.warnings))
        for notice in news:
            meta.warn(notice.code, notice.message)

        response = None
        if call.ending:
            response = admit_response(meta, call.ending, secrets, self._config)
            assert meta.response
            meta.response.setup_ms = dict(call.setup_ms)
        for notice in meta.warnings:
            if redaction.TOO_SLOW in notice.message or redaction.GAVE_UP in notice.message:
                news.append(notice)
        return Admitted(meta, body, response, news)

    def save(self, call: Admitted) -> None:
        """Store a call in a folder of its own."""
        try:
            Capture.create(self.store.root, call.meta, call.body, call.response, derived=True)
        except OSError as error:
            raise atomic_files.unwritable(self.store.root, error) from error

    def _arrival(self, call: RecordedCall) -> Arrival:
        # Calls without a time of their own keep their order, even if the clock is coarse.
        self._clock_ns = max(self._clock_ns + 1, time.time_ns())
        url, path = url_and_path(call.url)
        return Arrival(
            body=call.body,
            arrived_ns=call.time_ns or self._clock_ns,
            mode="import",
            url=url,
            path=path,
            headers=list(call.headers),
            window=self._window,
        )


def url_and_path(recorded: str | None) -> tuple[str | None, str | None]:
    """Return the whole URL, if one was recorded, and the path."""
    if not recorded or "://" not in recorded:
        return None, recorded
    _scheme, _, address = recorded.partition("://")
    _host, _, path = address.partition("/")
    return recorded, f"/{path}"
