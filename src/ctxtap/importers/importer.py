"""Adds recorded calls to a store.

Each imported capture gets an `import_key`. A call whose key the store has already is skipped, so
importing a file twice adds nothing. Imports into one store take turns, so that each sees the keys
of the one before it. A recording's keys are made from its content. For the logs of coding agents,
see `log_importer.py`.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctxtap.config import Config
from ctxtap.errors import InputError
from ctxtap.importers import agent_logs, folders
from ctxtap.importers.agent_logs import AgentLog
from ctxtap.importers.entrance import Entrance, url_and_path
from ctxtap.importers.log_importer import LogImporter
from ctxtap.importers.outcomes import Imported, Skipped, unless_damaged
from ctxtap.importers.readers import read_entries
from ctxtap.importers.recordings import RecordedCall, RecordingEntry
from ctxtap.masking.headers import safe_headers, safe_url
from ctxtap.masking.masker import Masker
from ctxtap.store.body_files import not_a_request
from ctxtap.store.meta import RawMeta
from ctxtap.store.store import Store
from ctxtap.text import plural
from ctxtap.wire import content_encoding
from ctxtap.wire.formats import registry

type _Outcome = str | Skipped
"""A new capture's id, or why there is none."""


class Importer:
    """Adds recordings to a store. `window` is declared as the context window of each call."""

    def __init__(self, store: Store, config: Config, window: int | None = None) -> None:
        self._store = store
        self._config = config
        self._entrance = Entrance(store, config, window)
        # The index does not list what this import has added so far.
        self._added_by_key: dict[str, str] = {}

    def run(self, paths: Iterable[Path], logs: Iterable[AgentLog] = ()) -> Imported:
        """Import files, folders and logs. What is bad is named and skipped, and the rest arrive."""
        outcomes: list[_Outcome] = []
        found = list(logs)
        named: list[AgentLog] = []
        try:
            for path in paths:
                if _is_folder(path):
                    outcomes += self._import_folder(path, found)
                elif log := agent_logs.recognise(path):
                    named.append(log)
                else:
                    outcomes += self._import_file(path)
            # Logs go last, so that a recording of the same call, which has its bytes, is preferred.
            outcomes += self._import_logs(named, found, has_others=bool(outcomes))
        finally:
            self._entrance.close()
        masker = Masker(self._config)  # A reason may quote its entry.
        skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        return Imported(
            imported=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
            skipped=tuple(replace(skip, reason=masker.text(skip.reason)) for skip in skipped),
        )

    def _import_folder(self, folder: Path, logs: list[AgentLog]) -> list[_Outcome]:
        """Import the recordings in a folder, and add the agents' logs in it to `logs`."""
        outcomes: list[_Outcome] = []
        passed_over = []
        has_logs = False
        for path in list(folders.files_in(folder, self._store.root)):
            if log := agent_logs.recognise(path):
                logs.append(log)
                has_logs = True
                continue
            of_file = list(self._import_file(path))
            if any(map(_is_call, of_file)) or folders.is_named_as_recording(path):
                outcomes += of_file
            else:
                passed_over.append(path)

        if has_logs:  # An agent keeps other files beside its logs, so those go unmentioned.
            return outcomes
        if not outcomes:
            reason = f"{folder} holds no recordings or logs."
            if passed_over:
                reason += f" {_no_calls_in(passed_over)}"
            return [Skipped(str(folder), reason)]
        if passed_over:
            self._store.tell(f"{folder}: {_no_calls_in(passed_over)}")
        return outcomes

    def _import_logs(
        self, named: list[AgentLog], found: list[AgentLog], has_others: bool
    ) -> list[_Outcome]:
        self._store.close()  # Its next use then sees the recordings.
        importer = LogImporter(self._entrance)
        outcomes = importer.run(agent_logs.with_subagents([*named, *found]))
        # Clients leave many logs of sessions that never began. Those matter only if that is all.
        empty = [log for log in importer.without_calls if log in named]
        if not outcomes and not has_others:
            empty = empty or importer.without_calls[:1]
        return outcomes + [
            Skipped(str(log.path), f"{log.path} is a {log.client_name} log with no model calls.")
            for log in empty
        ]

    def _import_file(self, path: Path) -> Iterator[_Outcome]:
        """Import each entry of a file, and yield its new id or why it was skipped."""
        seen: Counter[str] = Counter()
        is_empty = True
        try:
            for entry in read_entries(path):
                is_empty = False
                yield unless_damaged(entry.where, partial(self._import_entry, entry, seen))
        except InputError as error:
            yield Skipped(str(path), str(error))
            return
        if is_empty:
            yield Skipped(str(path), f"{path} holds no requests.")

    def _import_entry(self, entry: RecordingEntry, seen: Counter[str]) -> _Outcome:
        """Store one call. `seen` counts the digests of the calls before it in its file."""
        call = entry.parse()
        coding = safe_headers(list(call.headers)).get("content-encoding", "")
        sent = content_encoding.decode(call.body, coding).data or call.body
        _check_is_model_call(call, sent, entry.where)
        admitted = self._entrance.admit(call)
        meta = admitted.meta

        digest = _digest(call, meta.url, meta.request_sha256)
        seen[digest] += 1  # A retry within one recording is another call.
        import_key = f"{digest}:{seen[digest]}"
        # It may have been imported before, by a release or with settings that masked none of it.
        unmasked_key = f"{_digest(call, meta.url, hashlib.sha256(sent).hexdigest())}:{seen[digest]}"
        self._entrance.lock()
        duplicate = self._duplicate_of(call, import_key) or self._duplicate_of(call, unmasked_key)
        if call.earlier_reading:
            # It is made even for a duplicate, because the keys of later retries count this one.
            earlier_key = self._earlier_key(call, meta, seen)
            duplicate = duplicate or self._duplicate_of(call, earlier_key)
        if duplicate:
            return Skipped(entry.where, f"It is already imported as {duplicate}.", duplicate)

        meta.import_key = import_key
        self._entrance.save(admitted)
        self._added_by_key[import_key] = meta.id
        for notice in admitted.news:
            self._store.tell(f"{entry.where}: {notice.message}")
        return meta.id

    def _earlier_key(self, call: RecordedCall, meta: RawMeta, seen: Counter[str]) -> str:
        """Return the key that an earlier release gave a call, which it read less well."""
        earlier = call.earlier_reading
        assert earlier
        # Masking is slow, and gives the same for the same request.
        if (earlier.url, earlier.headers, earlier.body) != (call.url, call.headers, call.body):
            meta = self._entrance.admit(earlier).meta
        digest = _digest(earlier, meta.url, meta.request_sha256)
        seen[f"earlier {digest}"] += 1
        return f"{digest}:{seen[f'earlier {digest}']}"

    def _duplicate_of(self, call: RecordedCall, import_key: str) -> str | None:
        """Return the id of the capture that holds this call already."""
        if import_key in self._added_by_key:
            return self._added_by_key[import_key]
        index = self._store.index
        entry = index.imported(import_key) or index.entry(call.exported_as)
        return entry.id if entry else None


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # Reading it as a file then says what is wrong.
        return False


def _is_call(outcome: _Outcome) -> bool:
    return isinstance(outcome, str) or outcome.duplicate_of is not None


def _no_calls_in(files: list[Path]) -> str:
    count = plural(len(files), "file")
    return f"Found no calls in {count}, such as {files[0]}. Name a file to see why."


def _check_is_model_call(call: RecordedCall, body: bytes, where: str) -> None:
    _url, path = url_and_path(call.url)
    if call.method != "POST" or not registry.is_call(path or "", body):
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
