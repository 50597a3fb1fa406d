"""Writing captures on a thread of their own, so that the app never waits for a parser or a disk."""

import logging
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ctxtap.context import catalog, tokens
from ctxtap.context.text import clip, plural, printable
from ctxtap.errors import InputError
from ctxtap.store import seen
from ctxtap.store.capture import Capture
from ctxtap.store.intake import Arrival, Ending, admit_request, admit_response
from ctxtap.store.meta import Meta
from ctxtap.wire import formats, urls
from ctxtap.wire.jsontext import read_object

log = logging.getLogger("ctxtap")
QUEUE_BYTES = 512 * 2**20


@dataclass(eq=False)
class Ticket:
    """One call on its way through the recorder. Only the recorder's thread looks inside."""

    capture: Capture | None = None
    secrets: list[str] = field(default_factory=list)


class Recorder:
    """Bodies are written first. Derived files wait until no body does, and are made from the disk."""

    def __init__(self, root: Path, queue_bytes: int = QUEUE_BYTES) -> None:
        self.root = root
        self.captured = self.lost = 0
        self._room = queue_bytes
        self._bodies: deque[tuple[Ticket, Arrival | Ending]] = deque()
        self._underived: dict[Ticket, None] = {}
        self._origins: set[str] = set()
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="ctxtap-recorder", daemon=True)
        self._thread.start()

    def begin(self, arrival: Arrival) -> Ticket | None:
        """Queue a request, unless the queue is full."""
        if len(arrival.body) > self._room:
            self._lose("the disk is not keeping up")
            return None
        ticket = Ticket()
        self._put(ticket, arrival)
        return ticket

    def end(self, ticket: Ticket, ending: Ending) -> None:
        """Always queued: the bytes are in memory already, and their request has its place."""
        self._put(ticket, ending)

    def close(self) -> None:
        """Write everything that is queued."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _put(self, ticket: Ticket, part: Arrival | Ending) -> None:
        with self._changed:
            self._room -= len(part.body)
            self._bodies.append((ticket, part))
            self._changed.notify()

    def _work(self) -> None:
        warm = False
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._bodies or self._underived or self._closing or not warm)  # noqa: B023
                job = self._bodies.popleft() if self._bodies else None
                self._room += len(job[1].body) if job else 0
            if job:
                self._store(*job)
            elif self._underived:
                self._derive(next(iter(self._underived)))
            elif self._closing:
                return
            else:
                warm = True
                with suppress(Exception):  # load the tables now, so that the first capture is not late
                    tokens.counter_for(None)
                    catalog.window("gpt-4o", None)

    def _store(self, ticket: Ticket, part: Arrival | Ending) -> None:
        try:
            if isinstance(part, Arrival):
                self._store_request(ticket, part)
            elif ticket.capture:
                ticket.capture.add_response(admit_response(ticket.capture.meta, part, ticket.secrets))
        except Exception as error:
            reason = error.strerror if isinstance(error, OSError) else repr(error)
            self._lose(f"cannot write to {self.root}: {reason}")
        else:
            if ticket.capture:
                self._underived[ticket] = None

    def _store_request(self, ticket: Ticket, arrival: Arrival) -> None:
        meta, body, ticket.secrets = admit_request(arrival)
        if _is_turn(arrival.path or "", body):
            ticket.capture = Capture.create(self.root, meta, body)
            self.captured += 1
            if (origin := urls.origin(arrival.url or "")) not in self._origins:
                self._origins.add(origin)
                seen.remember(origin)

    def _derive(self, ticket: Ticket) -> None:
        del self._underived[ticket]
        assert ticket.capture
        try:
            ticket.capture.derive()
            ticket.capture.save()
        except Exception as error:
            log.warning(f"{ticket.capture.id}: the bodies are stored, but not their text: {error!r}")
        else:
            if "reply" in ticket.capture.meta:
                log.info(_summary(ticket.capture.meta))

    def _lose(self, reason: str) -> None:
        with self._changed:
            self.lost += 1
        log.error(f"A call was forwarded but not fully captured ({self.lost} so far): {reason}.")


def _is_turn(path: str, body: bytes) -> bool:
    if formats.format_of_path(path):
        return True
    try:
        return formats.is_turn(path, read_object(body))
    except InputError:
        return formats.is_turn(path, None)


def _summary(meta: Meta) -> str:
    counts, reply = meta["tokens"], meta["reply"]
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in counts["by_kind"].items() if kind != "framing")
    about = "~" if counts["method"].startswith("estimate") else ""
    state = meta["state"] + (f": {clip(reply['error'], 160)}" if reply["error"] else "")
    line = f"{meta['id']}  {clip(meta['model'] or '?')}  {about}{plural(counts['total'], 'token')} ({kinds})  {state}"
    return printable(line + "".join(f"  [{row['code']}] {clip(row['message'], 200)}" for row in meta["warnings"]))
