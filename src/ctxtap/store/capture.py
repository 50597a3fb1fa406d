"""One captured exchange: a folder in a store, a member of a pack, or a body held in memory.

The parsers are imported only by the methods that need them, because they take longer to load than
all the rest of `ctxtap show`.
"""

import copy
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ctxtap.context.model import Context, Notice
from ctxtap.context.reply import Reply
from ctxtap.errors import InputError, PrunedError
from ctxtap.store import atomic_files
from ctxtap.store.locations import StoredFiles
from ctxtap.store.meta import UNKNOWN_FORMAT, Meta, RawMeta, load_meta
from ctxtap.store.reading import READING, warnings_after_rereading
from ctxtap.wire import content_encoding

if TYPE_CHECKING:
    from ctxtap.context.token_counts import TokenCounter
    from ctxtap.wire.formats.registry import Request


class Capture:
    """A request, its response if there was one, and their metadata.

    Reading a capture never changes it. `add_response`, `derive` and `save` are for whoever records
    it, and the `with_` methods return copies.
    """

    def __init__(
        self, meta: RawMeta, files: StoredFiles | None = None, body: bytes | None = None
    ) -> None:
        self.raw_meta = meta
        """The metadata as far as it is known. Unlike `meta`, using it never parses a body."""
        self.folder = files.folder if files else None
        """None if it is in no store. For a packed capture, where its folder was."""
        self._files = files
        self._body = body
        self._response: bytes | None = None
        self._unsaved_texts: dict[str, str] = {}
        self._earlier_reading: Meta | None = None
        self._annotate: Callable[[Context], Context] | None = None

    @classmethod
    def create(
        cls,
        root: Path,
        meta: RawMeta,
        body: bytes,
        response: bytes | None = None,
        derived: bool = False,
    ) -> Self:
        """Store a request, and its response if given. The folder appears whole or not at all.

        With `derived`, it appears with its texts and its full metadata.
        """
        if not root.is_dir():
            atomic_files.prepare(root)
        day = root / meta.time[:10]
        atomic_files.private_folder(day)
        partial = day / f".{meta.id}"
        partial.mkdir(mode=0o700)
        try:
            (partial / "request.zst").write_bytes(content_encoding.compress(body))
            if response is not None:
                (partial / "response.zst").write_bytes(content_encoding.compress(response))
            if derived:
                capture = cls(meta, StoredFiles(partial), body)
                meta = capture.meta
                capture.save()
            else:
                (partial / "meta.json").write_bytes(_encode(meta))
            return cls(meta, StoredFiles(partial.rename(day / meta.id)))
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the capture that is in a folder, or was until it was packed."""
        return cls.read(StoredFiles(folder))

    @classmethod
    def read(cls, files: StoredFiles, is_current: bool = False) -> Self:
        """Read a capture, with today's reading of its bodies.

        What its proxy had not yet derived, or an earlier release derived, is derived now, in
        memory. `is_current` says that the earlier reading is known to be the same as today's.
        Only a missing `context.txt` is also written, so that plain `grep` finds the request.
        """
        meta = load_meta(_read_meta_file(files), files.folder)
        capture = cls(meta, files)
        if isinstance(meta, Meta) and is_current:
            meta.reading = READING
        elif isinstance(meta, Meta) and meta.reading != READING:
            capture = capture._reread()
        capture.derive()
        text = capture._unsaved_texts.get("context.txt")
        if text is not None and not files.is_packed and not (files.folder / "context.txt").exists():
            with suppress(OSError):  # The store may be read-only.
                atomic_files.write(files.folder / "context.txt", text.encode())
        return capture

    @property
    def id(self) -> str:
        return self.raw_meta.id

    @property
    def meta(self) -> Meta:
        """The whole metadata. For a capture that was only just created, it is derived first."""
        if not isinstance(self.raw_meta, Meta):
            self.derive()
        assert isinstance(self.raw_meta, Meta)
        return self.raw_meta

    def with_window(self, window: int | None) -> Self:
        """Return a copy whose headroom is measured against `window`. None keeps its own window."""
        from ctxtap.store import derive

        duplicate = self._copy()
        derive.set_window(duplicate.meta, window or self.meta.tokens.window)
        return duplicate

    def with_warnings(self, notices: Iterable[Notice]) -> Self:
        """Return a copy that has these warnings too."""
        duplicate = self._copy()
        for notice in notices:
            duplicate.meta.warn(notice.code, notice.message)
        return duplicate

    def with_annotation(self, annotate: Callable[[Context], Context]) -> Self:
        """Return a copy whose context passes through `annotate`, when it comes to be parsed."""
        duplicate = self._copy()
        duplicate._annotate = annotate
        for parsed_already in ("request", "parsed"):
            vars(duplicate).pop(parsed_already, None)
        return duplicate

    def with_body(self, meta: RawMeta, body: bytes, response: bytes | None = None) -> Self:
        """Return a capture of another request body, with this one's response unless given."""
        other = type(self)(meta, self._files, body)
        other._response = self._response if response is None else response
        other.derive()
        return other

    def body(self) -> bytes:
        """Return the request body, as it was sent."""
        if self._body is not None:
            return self._body
        return self._read_body("request.zst")

    def response_body(self) -> bytes:
        """Return the response body, which is empty if there has been no response."""
        if self.raw_meta.response is None:
            return b""
        if self._response is not None:
            return self._response
        return self._read_body("response.zst")

    def has_outdated_files(self) -> bool:
        """Return whether its files hold an earlier reading that may differ from today's."""
        earlier = self._earlier_reading
        if earlier is None:
            return False
        if earlier.state == "pending" and earlier.mode != "import":
            return True  # An earlier release's proxy may yet add its reading of the reply.
        if earlier.to_dict() | {"reading": READING} != self.meta.to_dict():
            return True
        return any(self._stored_text(name) != text for name, text in self._unsaved_texts.items())

    def text(self, name: str) -> str:
        """Return `context.txt` or `reply.txt`, rendered again if the file has gone missing."""
        if name in self._unsaved_texts:
            return self._unsaved_texts[name]
        stored = self._stored_text(name)
        return self._render(name) if stored is None else stored

    def block_texts(self) -> list[str]:
        """Return the text of each row of `meta.blocks`, even if the request cannot be parsed."""
        if self.is_parsed:
            return [block.text for block in self.context.blocks]
        return [self.text("context.txt")[slice(*row.span)] for row in self.meta.blocks]

    @property
    def is_parsed(self) -> bool:
        """Whether the request is in a format that ctxtap knows."""
        return self.meta.format != UNKNOWN_FORMAT

    @cached_property
    def request(self) -> "Request":
        """The parsed request with the model's tokenizer, so that new text is counted exactly.

        Use it to edit and replay. Loading the tokenizer takes most of a second, so code that only
        reads should use `parsed`.
        """
        return self._parse(counter=None)

    @cached_property
    def parsed(self) -> "Request":
        """The same as `request`, but quick, because it loads no tokenizer.

        Its blocks have the counts stored in `meta.json`, and its `counter` only estimates. If the
        stored blocks are not the ones that parsing gives now, this is `request` itself.
        """
        from ctxtap.context.token_counts import ROUGH, UNCOUNTED

        uncounted = self._parse(UNCOUNTED)
        rows = self.meta.blocks
        if [block.hash for block in uncounted.context.blocks] != [row.hash for row in rows]:
            return self.request
        blocks = tuple(
            replace(block, tokens=row.tokens)
            for block, row in zip(uncounted.context.blocks, rows, strict=True)
        )
        context = replace(uncounted.context, blocks=blocks, method=self.meta.tokens.method)
        return replace(uncounted, context=context, counter=ROUGH)

    @property
    def context(self) -> Context:
        """The blocks of the request, with their stored token counts."""
        return self.parsed.context

    @cached_property
    def reply(self) -> Reply:
        """The reply, read from the response body. Unlike `meta.reply`, it has any thinking."""
        from ctxtap.store import derive

        reply, _problem = derive.read_reply(self.meta, self.response_body())
        return reply

    def hold(self, body: bytes | None) -> None:
        """Keep the request body in memory, to spare reading it back. None lets it go."""
        self._body = body

    def add_response(self, body: bytes) -> None:
        """Store a response body, after `intake.admit_response` has noted it in `raw_meta`."""
        self._write("response.zst", content_encoding.compress(body))
        self._write("meta.json", _encode(self.raw_meta))

    def derive(self, rough: bool = False, keep_parsed: bool = False) -> None:
        """Work out whatever the metadata and the texts still lack. `save` writes the result.

        With `rough`, tokens are only estimated and the model's window is not looked up.
        `keep_parsed` spares `parsed` a second parse, for a caller that has no use for masks.
        """
        meta = self.raw_meta
        has_reply = isinstance(meta, Meta) and meta.reply is not None
        needs_reply = meta.response is not None and not has_reply
        if isinstance(meta, Meta) and not needs_reply:
            return

        from ctxtap.store import derive

        body = self.body()
        response = self.response_body()
        request = None
        # The response may correct the format, and tell which blocks the model saw.
        if not isinstance(meta, Meta) or derive.needs_response(meta, body):
            meta, text, request = derive.derive_request(meta, body, response, rough)
            self._unsaved_texts["context.txt"] = text
        if needs_reply:
            answered, text = derive.derive_reply(meta, response)
            self._unsaved_texts["reply.txt"] = text
            served = None if rough else derive.served_model(answered)
            if served:  # Only the reply tells which tokenizer and window the request had.
                meta, text, request = derive.derive_request(meta, body, response, served=served)
                self._unsaved_texts["context.txt"] = text
                answered, _ = derive.derive_reply(meta, response)
            meta = answered
        self.raw_meta = meta
        if keep_parsed and request:
            vars(self)["parsed"] = request

    def save(self) -> None:
        """Write what `derive` worked out."""
        for name in list(self._unsaved_texts):
            self._write(name, self._unsaved_texts.pop(name).encode())
        # Last, so that the metadata never promises a file that is missing.
        self._write("meta.json", _encode(self.raw_meta))

    def _reread(self) -> Self:
        """Return the capture as this release reads it. With a damaged body, return it as it is."""
        earlier = self.meta
        raw = RawMeta(**earlier.raw_fields())
        raw.warnings = []
        reread = type(self)(raw, self._files)
        try:
            reread.derive()
        except PrunedError:
            raise
        except InputError:
            return self
        reread.meta.warnings = warnings_after_rereading(earlier, reread.meta)
        reread._earlier_reading = earlier
        return reread

    def _stored_text(self, name: str) -> str | None:
        if self._files is None:
            return None
        try:
            return self._files.read(name).decode(errors="replace")
        except FileNotFoundError:
            return None

    def _copy(self) -> Self:
        meta = self.meta.copy()
        duplicate = copy.copy(self)
        duplicate.raw_meta = meta
        duplicate._unsaved_texts = dict(self._unsaved_texts)
        return duplicate

    def _render(self, name: str) -> str:
        from ctxtap.store import derive

        if name == "context.txt":
            served = derive.served_model(self.meta)
            _, text, _ = derive.derive_request(
                self.raw_meta, self.body(), self.response_body(), served=served
            )
            return text
        if self.meta.response is None:
            return ""
        _, text = derive.derive_reply(self.meta, self.response_body())
        return text

    def _parse(self, counter: "TokenCounter | None") -> "Request":
        from ctxtap.store import derive
        from ctxtap.wire.formats import registry

        meta = self.meta
        format = registry.FORMATS.get(meta.format)
        body = self.body()
        served = None if counter else derive.served_model(meta)
        try:
            path = meta.path or ""
            request = registry.parse(body, path, format, None, meta.split, counter, served)
        except InputError as error:
            raise InputError(
                f"{self.id}: {error} `ctxtap show --text` and `ctxtap grep` still work on it."
            ) from None
        request = derive.with_stored_marks(request, meta)
        if self._annotate is None:
            return request
        return replace(request, context=self._annotate(request.context))

    def _read_body(self, name: str) -> bytes:
        assert self._files
        return self._files.read_body(name)

    def _write(self, name: str, data: bytes) -> None:
        assert self.folder
        atomic_files.write(self.folder / name, data)


def _encode(meta: RawMeta) -> bytes:
    return atomic_files.encode(meta.to_dict(), indent=True)


def _read_meta_file(files: StoredFiles) -> bytes:
    try:
        return files.read("meta.json")
    except OSError as error:
        raise InputError(
            f"{files.folder} is not a capture: cannot read meta.json ({error.strerror})."
        ) from None
