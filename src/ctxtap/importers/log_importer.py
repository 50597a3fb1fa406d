"""Adds the calls in coding agents' logs to a store.

A log has each turn once, but every request repeats its history. So the captures of a long log are
a hundred times its size, unless they go into packs, where each is stored as a change to the last.
"""

import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice

from ctxtap.importers import agent_logs, free_memory
from ctxtap.importers.agent_logs import AgentLog, LogContents
from ctxtap.importers.entrance import Admitted, Entrance
from ctxtap.importers.known_calls import KnownCalls
from ctxtap.importers.logged_calls import CallBuilder, LoggedCall
from ctxtap.importers.outcomes import Skipped, unless_damaged
from ctxtap.store import atomic_files, pack_and_prune, packs
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.packs import CaptureFiles

# A judgement: a few ordinary sessions stay in folders, where plain `grep` reads them.
_LOOSE_BYTES = 32 * 2**20
# A judgement: an import that is stopped loses no more than these.
_CAPTURES_PER_PACK = 512
_PROGRESS_SECONDS = 5
# A judgement: few requests are larger, unless they hold screenshots.
_LARGE_REQUEST_BYTES = 4 * 2**20


class LogImporter:
    """One import of some logs."""

    def __init__(self, entrance: Entrance) -> None:
        self.without_calls: list[AgentLog] = []
        self._entrance = entrance
        self._store = entrance.store
        self._known = KnownCalls(entrance.store)
        self._skipped: list[Skipped] = []
        self._arrivals: dict[str, int] = {}  # by the id of the capture
        self._outgrown: list[tuple[Entry, Admitted]] = []
        self._named_damage: set[Skipped] = set()
        self._report_at = time.monotonic() + _PROGRESS_SECONDS

    def run(self, logs: Sequence[AgentLog]) -> list[str | Skipped]:
        """Return the id of each new capture, oldest first, and then each thing that was skipped."""
        calls = chain.from_iterable(
            self._new_calls(log, f"log {number:,} of {len(logs):,}")
            for number, log in enumerate(logs, 1)
        )
        loose_bytes = 0
        for call in calls:
            self._entrance.save(call)
            loose_bytes += len(call.body)
            if loose_bytes > _LOOSE_BYTES:
                break
        try:
            self._save_in_packs(calls)
            self._replace_outgrown()
        except OSError as error:
            raise atomic_files.unwritable(self._store.root, error) from error
        return [*sorted(self._arrivals, key=self._arrivals.__getitem__), *self._skipped]

    def _new_calls(self, log: AgentLog, place: str) -> Iterator[Admitted]:
        contents = self._read(log)
        if contents is None:
            return
        builder = CallBuilder()
        first_places: dict[str, str] = {}
        news: Counter[str] = Counter()
        for number, call in enumerate(contents.calls):
            self._report(f"Importing {place}: {number:,} of its {len(contents.calls):,} calls.")
            where = f"{log.path}, line {call.line}"
            outcome = unless_damaged(where, partial(self._admit, call, where, builder))
            if isinstance(outcome, Skipped):
                self._skipped.append(outcome)
                continue
            admitted, outgrown = outcome
            self._arrivals[admitted.meta.id] = admitted.meta.arrived_ns
            for notice in admitted.news:
                first_places.setdefault(notice.message, where)
                news[notice.message] += 1
            if outgrown:
                self._outgrown.append((outgrown, admitted))
            else:
                yield admitted

        for message, count in news.items():
            others = f" and {count - 1:,} more" if count > 1 else ""
            self._store.tell(f"{first_places[message]}{others}: {message}")

    def _read(self, log: AgentLog) -> LogContents | None:
        contents = unless_damaged(str(log.path), partial(agent_logs.read, log))
        if isinstance(contents, Skipped):
            self._skipped.append(contents)
            return None
        for path, line in contents.damaged:
            reason = "It is not valid JSON. The requests that held it say that they lack turns."
            damage = Skipped(f"{path}, line {line}", reason)
            if damage not in self._named_damage:  # Several logs may share a file of side calls.
                self._named_damage.add(damage)
                self._skipped.append(damage)
        for remark in contents.remarks:
            self._store.tell(f"{log.path}: {remark}")
        if not contents.calls:
            self.without_calls.append(log)
        return contents

    def _admit(
        self, call: LoggedCall, where: str, builder: CallBuilder
    ) -> tuple[Admitted, Entry | None] | Skipped:
        """Return a call that is to be stored, with the capture that it replaces, if any."""
        self._entrance.lock()
        outgrown = self._known.outgrown(call)
        duplicate = None if outgrown else self._known.by_name(call)
        if duplicate:
            return _already_stored(where, duplicate)
        recorded = builder.build(call)
        if len(recorded.body) > _LARGE_REQUEST_BYTES:
            free_memory.return_large_blocks()
        admitted = self._entrance.admit(recorded)
        duplicate = None if outgrown else self._known.by_content(call, admitted)
        if duplicate:
            return _already_stored(where, duplicate)
        if outgrown:
            admitted.meta.id = outgrown.id  # A run or a person may refer to it.
        self._known.add(call, admitted)
        return admitted, outgrown

    def _report(self, progress: str) -> None:
        if time.monotonic() >= self._report_at:
            self._store.tell(progress)
            self._report_at = time.monotonic() + _PROGRESS_SECONDS

    def _save_in_packs(self, calls: Iterable[Admitted]) -> None:
        has_packed = False
        for day, of_day in groupby(calls, key=lambda call: call.meta.time[:10]):
            folder = self._store.root / day
            atomic_files.private_folder(folder)
            captures = ((call.meta.id, _files_of(call)) for call in of_day)
            for first in captures:
                batch = chain([first], islice(captures, _CAPTURES_PER_PACK - 1))
                packs.write(folder, batch, quickly=True)
                has_packed = True
        if has_packed:
            self._store.tell(
                "To save space, the later captures are packed. "
                "Every command reads them, and `ctxtap unpack` makes folders of them."
            )

    def _replace_outgrown(self) -> None:
        if not self._outgrown:
            return
        entries = [entry for entry, _ in self._outgrown]
        if any(entry.pack for entry in entries):
            pack_and_prune.unpack(self._store, entries)
        for entry in entries:
            shutil.rmtree(self._store.root / entry.folder)
        # The index reads a finished capture only once, so it has to see these go.
        self._store.close()
        self._store.index.from_last(0)
        for _, call in self._outgrown:
            self._entrance.save(call)


def _already_stored(where: str, capture_id: str) -> Skipped:
    return Skipped(where, f"It is already in the store as {capture_id}.", capture_id)


def _files_of(call: Admitted) -> CaptureFiles:
    """Return the files that a call's folder would hold."""
    capture = Capture(call.meta).with_body(call.meta, call.body, call.response)
    contents = {
        "request.zst": call.body,
        "meta.json": atomic_files.encode(capture.meta.to_dict()),
        "context.txt": capture.text("context.txt").encode(),
    }
    if call.response is not None:
        contents["response.zst"] = call.response
        contents["reply.txt"] = capture.text("reply.txt").encode()
    return CaptureFiles(contents, frozenset(name for name in contents if name.endswith(".zst")))
