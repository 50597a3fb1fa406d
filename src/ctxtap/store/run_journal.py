"""Writing a run's folder: what was asked, one line for each call as it returns, and the result.

A reply is appended as soon as it arrives, so a crash loses nothing that was paid for. A resumed
run starts again from the top with the same seed. It asks for the same samples in the same order,
and takes them from here until they run out.

All that is written here passes through the run's masker. The checks could judge a masked reply
otherwise than the real one, so their verdict on such a reply is stored too.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from ctxtap import config
from ctxtap.context.reply import Reply
from ctxtap.errors import CtxtapError, InputError
from ctxtap.masking.environment import environment_secrets
from ctxtap.masking.masker import Masker
from ctxtap.results import Result
from ctxtap.store import atomic_files
from ctxtap.store.intake import new_id
from ctxtap.store.meta import FORMAT_VERSION
from ctxtap.store.reading import READING
from ctxtap.store.runs import ERROR_FILE, LAST_RUN, find_run, read_run
from ctxtap.wire.json_values import Json, as_object, loads

_VERDICTS = "verdicts.jsonl"
# Goes up whenever an experiment would ask for other samples, given the same replies.
_METHOD = 2


class Journal:
    """One run's folder. Nothing is written until `open`, so a dry run leaves no trace."""

    def __init__(
        self, root: Path, identity: Json, seed: int, masker: Masker, resume: str | None = None
    ) -> None:
        """Name a new run, or load the one to resume.

        `identity` holds what must stay the same for old samples to be samples of this run.
        """
        self.masker = masker
        self._root = root
        self._lock = threading.Lock()
        self._paid: dict[str, Reply] = {}
        self._verdicts: dict[str, Json] = {}
        self._sent_digests: set[str] = set()
        identity = self._masked(identity)
        if resume:
            # Only a run can be resumed, so `last` cannot mean a capture here.
            self.folder = find_run(root, LAST_RUN if resume == "last" else resume)
            self._header = self._masked(read_run(self.folder).header)
            self._refuse_other_identity(identity)
            self._load_replies()
        else:
            now = datetime.now().astimezone()
            self.folder = root / "runs" / f"{now:%Y%m%d}-{new_id(now)}"
            self._header = {
                "format_version": FORMAT_VERSION,
                "time": now.isoformat(),
                "reading": READING,
                "method": _METHOD,
                "seed": seed,
                **identity,
            }

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def seed(self) -> int:
        return int(self._header["seed"])

    @property
    def unused(self) -> int:
        """How many paid replies have not been taken yet."""
        return len(self._paid)

    def open(self) -> None:
        """Make the folder, and write the header."""
        atomic_files.prepare(self._root)
        try:
            atomic_files.private_folder(self.folder.parent)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            (self.folder / ERROR_FILE).unlink(missing_ok=True)
            _end_last_line(self.folder / "calls.jsonl")
            if (self.folder / _VERDICTS).exists():
                _end_last_line(self.folder / _VERDICTS)
        except OSError as error:
            raise atomic_files.unwritable(self._root, error) from error
        self._save("run.json", atomic_files.encode(self._header, indent=True))

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        """Store the error that ends a block, so that the run is not taken to be still going."""
        try:
            yield
        except CtxtapError as error:
            with suppress(CtxtapError):  # The first error is the one to tell.
                self.save_json(ERROR_FILE, {"message": str(error)})
            raise

    def take(self, key: str) -> Reply | None:
        """Return a reply that an earlier start of this run paid for. Each is given out once."""
        return self._paid.pop(key, None)

    def add(self, key: str, reply: Reply, details: Json) -> None:
        """Append a call to `calls.jsonl`. Several threads may do so at once."""
        masked = self.masker.reply(reply)
        call = {"key": key, **self.masker.value(details), "reply": asdict(masked)}
        if masked != reply:
            call["masked"] = True
        self._append_line("calls.jsonl", call)

    def has_left_its_path(self, digests: set[str]) -> bool:
        """Return whether a run of an earlier release now sends other bodies than it did then.

        A run stops in its last batch of samples. So on the same path, a batch has a body that was
        never sent only when no reply is left that belongs to another batch.
        """
        is_of_this_release = (self._header.get("reading"), self._header.get("method")) == (
            READING,
            _METHOD,
        )
        if is_of_this_release or digests <= self._sent_digests:
            return False
        # A judge's votes and a probe have their sample's key with more after it, and do not count.
        unused = {_digest_in(key) for key in self._paid if key.count(":") == 1}
        return not unused <= digests

    def discard(self, key: str) -> None:
        """Forget a reply that an earlier start paid for, so that a fresh one is asked for."""
        self._paid.pop(key, None)
        self._verdicts.pop(key, None)

    def take_verdict(self, key: str) -> Json | None:
        """Return what the checks said of a reply that `take` gave, if it is stored masked."""
        return self._verdicts.pop(key, None)

    def add_verdict(self, key: str, outcome: str, credit: float, reason: str | None) -> None:
        """Store what the checks said of a reply before it was masked."""
        # Without it, a resumed run only pays for that reply again.
        with suppress(OSError):
            verdict = {"key": key, "outcome": outcome, "credit": credit, "reason": reason}
            self._append_line(_VERDICTS, verdict)

    def append(self, name: str, row: Json) -> None:
        """Append a line of JSON to another file of the run."""
        try:
            self._append_line(name, self.masker.value(row))
        except OSError as error:
            raise atomic_files.unwritable(self._root, error) from error

    def save_request(self, name: str, body: bytes) -> Path:
        """Write a request's body as a file of the run, and return its path."""
        return self._save(name, self.masker.request(body))

    def save_json(self, name: str, value: Json) -> Path:
        """Write a whole file of the run, and return its path."""
        return self._save(name, atomic_files.encode(self.masker.value(value), indent=True))

    def _save(self, name: str, data: bytes) -> Path:
        try:
            atomic_files.write(self.folder / name, data)
        except OSError as error:
            raise atomic_files.unwritable(self._root, error) from error
        return self.folder / name

    def _append_line(self, name: str, row: Json) -> None:
        line = atomic_files.encode(row)
        with self._lock, (self.folder / name).open("ab") as file:
            file.write(line)

    def _masked(self, header: Json) -> Json:
        """Return a header with the parts masked that the user typed."""
        typed = {key: header[key] for key in ("checks", "policy") if key in header}
        masked: Json = self.masker.value(typed)
        return header | masked

    def _refuse_other_identity(self, identity: Json) -> None:
        wanted = _comparable(loads(atomic_files.encode(identity)))
        stored = _comparable(self._header)
        for key, value in wanted.items():
            # A capture may go by another name. Its digest says whether it is the same.
            if key != "captures" and stored.get(key) != value:
                raise InputError(
                    f"Run {self.id} differs in its {key.removesuffix('_sha256')}, so its samples "
                    f"do not apply. Repeat its command ({self.folder / 'run.json'} has the "
                    "details), or start without --resume."
                )

    def _load_replies(self) -> None:
        try:
            calls = read_lines(self.folder / "calls.jsonl")
            has_verdicts = (self.folder / _VERDICTS).exists()
            verdicts = read_lines(self.folder / _VERDICTS) if has_verdicts else []
        except OSError as error:
            raise InputError(
                f"Cannot resume {self.id}: {error.strerror}. Start a new run."
            ) from None
        verdicts_by_key = {verdict.pop("key", None): verdict for verdict in verdicts}
        for call in calls:
            with suppress(KeyError, TypeError):  # Without its reply, the call is made again.
                self._sent_digests.add(_digest_in(str(call["key"])))
                if call["reply"]["state"] != "complete":
                    continue
                if call.get("masked"):
                    self._verdicts[call["key"]] = verdicts_by_key[call["key"]]
                self._paid[call["key"]] = Reply.from_fields(call["reply"])


def run_masker(redact: Sequence[str] = (), known: Iterable[str] = ()) -> Masker:
    """Return the masker for a run: that of `ctxtap.toml`, with more patterns and known secrets."""
    return Masker(config.load().with_redact(redact), [*known, *environment_secrets()])


def write_result(folder: Path, result: Result) -> None:
    """Finish a run, by writing its `result.json`. The result must be masked already."""
    atomic_files.write(folder / "result.json", atomic_files.encode(result.to_dict(), indent=True))


def _comparable(identity: Json) -> Json:
    """Return an identity without its unused kinds of check, which differ between releases."""
    used = {name: given for name, given in as_object(identity.get("checks")).items() if given}
    return identity | {"checks": used}


def _digest_in(key: str) -> str:
    """Return the digest of the body that a sample's key starts with."""
    return key.partition(":")[0]


def read_lines(path: Path) -> list[Json]:
    """Return the whole lines of one of a run's files of JSON lines."""
    rows = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # A crash cut this line short.
            rows.append(as_object(loads(line)))
    return rows


def _end_last_line(path: Path) -> None:
    """Create the file, or end the half line that a crash left in it."""
    with path.open("a+b") as file:
        if file.tell() == 0:
            return
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            file.write(b"\n")
