"""Adds recorded calls to a store.

Each imported capture gets an `import_key`, made from its content. A call whose key the store has
already is skipped, so importing a file twice adds nothing. Imports into one store take turns, so
that each sees the keys of the one before it.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ctxtap.config import Config
from ctxtap.context.unrecorded import in_words
from ctxtap.errors import InputError
from ctxtap.importers.readers import read_entries
from ctxtap.importers.recordings import RecordedCall, RecordingEntry
from ctxtap.masking import redaction
from ctxtap.masking.headers import safe_headers, safe_url
from ctxtap.masking.masker import Masker
from ctxtap.store import atomic_files
from ctxtap.store.body_files import not_a_request
from ctxtap.store.capture import Capture
from ctxtap.store.intake import Arrival, admit_request, admit_response
from ctxtap.store.locks import import_lock
from ctxtap.store.meta import RawMeta
from ctxtap.store.store import Store
from ctxtap.wire import content_encoding
from ctxtap.wire.formats import registry

_REBUILT = "The recorder parsed a body and wrote it again, so its bytes are not the original's."


@dataclass(frozen=True)
class Skipped:
    """A file or an entry that was not imported."""

    where: str
    reason: str
    duplicate_of: str | None = None
    """The id of the capture that holds it already, if that is the reason."""


@dataclass(frozen=True)
class Imported:
    """The result of an import."""

    imported: tuple[str, ...]
    """The ids of the new captures."""
    skipped: tuple[Skipped, ...]

    @property
    def all_bad(self) -> bool:
        """Whether nothing was imported, and nothing was there already."""
        return not self.imported and not any(skip.duplicate_of for skip in self.skipped)


class Importer:
    """Adds recordings to a store. `window` is declared as the context window of each call."""

    def __init__(self, store: Store, config: Config, window: int | None = None) -> None:
        self._store = store
        self._config = config
        self._window = window
        # The index does not list what this import has added so far.
        self._added_by_key: dict[str, str] = {}
        self._clock_ns = 0
        self._lock: ExitStack | None = None

    def run(self, paths: Iterable[Path]) -> Imported:
        """Import the files. A bad file or entry is named and skipped, and the rest arrive."""
        outcomes: list[str | Skipped] = []
        try:
            for path in paths:
                outcomes += self._import_file(path)
        finally:
            self._store.close()  # Its next use then sees the new captures.
            self._release_lock()
        masker = Masker(self._config)  # A reason may quote its entry.
        skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        return Imported(
            imported=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
            skipped=tuple(replace(skip, reason=masker.text(skip.reason)) for skip in skipped),
        )

    def _import_file(self, path: Path) -> Iterator[str | Skipped]:
        """Import each entry of a file, and yield its new id or why it was skipped."""
        seen: Counter[str] = Counter()
        is_empty = True
        try:
            for entry in read_entries(path):
                is_empty = False
                yield self._import_entry(entry, seen)
        except InputError as error:
            yield Skipped(str(path), str(error))
            return
        if is_empty:
            yield Skipped(str(path), f"{path} holds no requests.")

    def _import_entry(self, entry: RecordingEntry, seen: Counter[str]) -> str | Skipped:
        try:
            return self._import_call(entry.parse(), entry.where, seen)
        except InputError as error:
            return Skipped(entry.where, str(error))
        except RecursionError:
            return Skipped(entry.where, "The entry is damaged: its values are nested too deeply.")
        except (ValueError, TypeError, OverflowError) as error:
            return Skipped(entry.where, f"The entry is damaged: {error}.")

    def _import_call(self, call: RecordedCall, where: str, seen: Counter[str]) -> str | Skipped:
        """Store one call. `seen` counts the digests of the calls before it in its file."""
        arrival = self._arrival(call)
        coding = safe_headers(arrival.headers).get("content-encoding", "")
        sent = content_encoding.decode(call.body, coding).data or call.body
        _check_is_model_call(call, arrival.path or "", sent, where)
        meta, body, secrets = admit_request(arrival, self._config)

        digest = _digest(call, meta.url, meta.request_sha256)
        seen[digest] += 1  # A retry within one recording is another call.
        import_key = f"{digest}:{seen[digest]}"
        # It may have been imported before, by a release or with settings that masked none of it.
        unmasked_key = f"{_digest(call, meta.url, hashlib.sha256(sent).hexdigest())}:{seen[digest]}"
        self._take_lock()
        duplicate = self._duplicate_of(call, import_key) or self._duplicate_of(call, unmasked_key)
        if duplicate:
            return Skipped(where, f"It is already imported as {duplicate}.", duplicate)

        meta.import_key = import_key
        meta.logged = call.identity
        meta.unrecorded = call.unrecorded
        if call.rebuilt:
            meta.warn("rebuilt", _REBUILT)
        if call.unrecorded:
            meta.warn("unrecorded", f"Its log does not record {in_words(call.unrecorded)}.")
        for notice in Masker(self._config, secrets).value(list(call.warnings)):
            meta.warn(notice.code, notice.message)
            self._store.tell(f"{where}: {notice.message}")
        self._save(meta, body, call, secrets)
        self._added_by_key[import_key] = meta.id
        for notice in meta.warnings:
            if redaction.TOO_SLOW in notice.message or redaction.GAVE_UP in notice.message:
                self._store.tell(f"{where}: {notice.message}")
        return meta.id

    def _arrival(self, call: RecordedCall) -> Arrival:
        # Calls without a time of their own keep their order, even if the clock is coarse.
        self._clock_ns = max(self._clock_ns + 1, time.time_ns())
        url, path = _url_and_path(call.url)
        return Arrival(
            body=call.body,
            arrived_ns=call.time_ns or self._clock_ns,
            mode="import",
            url=url,
            path=path,
            headers=list(call.headers),
            window=self._window,
        )

    def _take_lock(self) -> None:
        """Make the store and lock it. This waits for a good entry, so bad files leave no trace."""
        if self._lock:
            return
        root = self._store.root
        atomic_files.prepare(root)
        lock = ExitStack()
        try:
            lock.enter_context(import_lock(root, self._store.tell))
        except OSError as error:
            raise atomic_files.unwritable(root, error) from error
        self._lock = lock
        self._store.close()  # What was listed before the lock may lack another import's captures.

    def _release_lock(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def _duplicate_of(self, call: RecordedCall, import_key: str) -> str | None:
        """Return the id of the capture that holds this call already."""
        if import_key in self._added_by_key:
            return self._added_by_key[import_key]
        index = self._store.index
        entry = index.imported(import_key) or index.entry(call.exported_as)
        return entry.id if entry else None

    def _save(self, meta: RawMeta, body: bytes, call: RecordedCall, secrets: list[str]) -> None:
        root = self._store.root
        response = None
        if call.ending:
            response = admit_response(meta, call.ending, secrets, self._config)
            assert meta.response
            meta.response.setup_ms = dict(call.setup_ms)
        try:
            Capture.create(root, meta, body, response, derived=True)
        except OSError as error:
            raise atomic_files.unwritable(root, error) from error


def _url_and_path(recorded: str | None) -> tuple[str | None, str | None]:
    """Return the whole URL, if one was recorded, and the path."""
    if not recorded or "://" not in recorded:
        return None, recorded
    _scheme, _, address = recorded.partition("://")
    _host, _, path = address.partition("/")
    return recorded, f"/{path}"


def _check_is_model_call(call: RecordedCall, path: str, body: bytes, where: str) -> None:
    if call.method != "POST" or not registry.is_call(path, body):
        if call.url:
            raise InputError(f"{call.method} {safe_url(call.url)} is not a model call.")
        raise not_a_request(where, body)
    if not body:
        raise InputError("The recording has no request body. Export it again, with content.")


def _digest(call: RecordedCall, url: str | None, request_sha256: str) -> str:
    """Return a hash of the call. Stores keep it, so the way that it is made must not change."""
    request = ascii((url, request_sha256, call.time_ns)).encode()
    response = call.ending.body if call.ending else b""
    return hashlib.sha256(request + response).hexdigest()
