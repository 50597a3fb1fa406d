"""A capture's `meta.json` as types. docs/dump-format.md describes each field.

The file is written in two stages. A proxy first stores what it saw on the wire, which is a
`RawMeta`. When it has time it parses the bodies and stores a `Meta`, which adds the block table,
the token counts and the reply. A reader always gets a `Meta`: if the proxy was killed between the
stages, `Capture.open` derives the rest.
"""

import copy
from pathlib import Path
from typing import Any, Self

import msgspec

from ctxtap.clients.identity import Identity
from ctxtap.clients.purpose import Purpose
from ctxtap.context.model import Kind, Notice, Span
from ctxtap.context.ownership import Owner
from ctxtap.context.plaintext import leaves
from ctxtap.context.reply import Reply, State, ToolCall, Usage
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.context.unseen_reasons import UnseenReason, mark_label
from ctxtap.errors import InputError
from ctxtap.wire.json_values import as_count, as_object, loads

FORMAT_VERSION = 1
UNKNOWN_FORMAT = "unknown"
"""`Meta.format` of a request that could not be parsed. Using it loads no parser."""


class BlockRow(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A block of the request, without its text. The fields are those of `Block`."""

    id: str
    role: str
    kind: Kind
    name: str | None
    tokens: int
    head: str
    """The start of its text, on one line."""
    hash: str
    prefix_hash: str
    message: int | None
    call_id: str | None
    span: Span
    """Where its text is in `context.txt`, in characters."""
    called_as: tuple[str, ...] = ()
    unseen: UnseenReason | None = None
    maybe_unseen: UnseenReason | None = None
    seen_spans: tuple[Span, ...] = ()
    unseen_tokens: int = 0
    owners: tuple[Owner, ...] = ()
    """Whose text it holds, in order, where a known client's module says so."""

    @property
    def index(self) -> int:
        """The row's position in `Meta.blocks`."""
        return int(self.id[1:])

    @property
    def mark(self) -> str:
        """A label such as "partly unseen: deferred", or "" if the model sees all of the block."""
        label = mark_label(self.unseen, self.maybe_unseen)
        return f"partly {label}" if self.unseen and self.seen_spans else label


class Tokens(msgspec.Struct, frozen=True, kw_only=True):
    """The size of the request, and how it compares with the model's window."""

    total: int
    method: str
    by_kind: dict[str, int]
    text: int
    """The part of `total` that is plain text, which every server puts before the model."""
    reported: int | None
    """The provider's own count."""
    window: int | None
    reserved: int | None
    """What the request sets aside for the reply."""
    headroom: int | None
    unseen: int = 0
    """What is in the body and does not reach the model. No other count includes it."""


class ReplyRow(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a `Reply` that `meta.json` keeps."""

    status: int | None
    id: str | None
    model: str | None
    text: str
    tool_calls: list[ToolCall]
    stop_reason: str | None
    error: str | None
    usage: Usage

    @classmethod
    def of(cls, reply: Reply) -> Self:
        return cls(
            status=reply.status,
            id=reply.id,
            model=reply.model,
            text=reply.text,
            tool_calls=list(reply.tool_calls),
            stop_reason=reply.stop_reason,
            error=reply.error,
            usage=reply.usage,
        )

    @property
    def texts(self) -> list[str]:
        """Its text, the name and the arguments of each tool call, and its error."""
        texts = [self.text]
        for call in self.tool_calls:
            texts += [call.name, *leaves(call.arguments)]
        return [*texts, self.error or ""]

    def to_dict(self) -> dict[str, Any]:
        return as_object(msgspec.to_builtins(self))


class Response(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How the exchange ended, as the proxy saw it. `status` is None when nothing came back."""

    status: int | None
    headers: dict[str, str]
    first_byte_ms: float | None
    total_ms: float | None
    transport_error: str | None
    still_encoded: bool
    assembled: bool = False
    """Redaction replaced the stored body with the assembled `Reply`, as JSON."""
    setup_ms: dict[str, float] = {}
    """The parts of `first_byte_ms` before the wait, by their names in an imported HAR file."""


class Marks(msgspec.Struct, frozen=True, kw_only=True):
    """What ties a request to the summary before it, or to the agent that started it."""

    opening: list[str]
    """Hashes of its summary's longest lines or its end, or else of its first question's lines."""
    summarised: bool
    """It opens with what says that it is a summary of earlier turns."""
    summarises: bool = False
    """Earlier releases set this for a request that seemed to ask for a summary."""
    quoted: list[str] = []
    """Hashes of the places in its text where a quoted reply may end."""
    kept: str | None = None
    """The hash of the end of the assistant's last text or tool call."""


class RawMeta(msgspec.Struct, kw_only=True):
    """What is known of an exchange before its bodies are parsed."""

    format_version: int
    id: str
    arrived_ns: int
    time: str
    mode: str
    url: str | None
    path: str | None
    headers: dict[str, str]
    request_sha256: str
    still_encoded: bool
    conversation: str | None
    tag: str | None
    window: int | None
    """As --window declared it. The window in force is `Meta.tokens.window`."""
    state: State
    warnings: list[Notice]
    recording: str | None = None
    split: list[str] = []
    windows: dict[str, int] = {}
    import_key: str | None = None
    logged: Identity | None = None
    """What the log that it was imported from says of it, where the request itself does not."""
    unrecorded: tuple[UnrecordedPart, ...] = ()
    """The parts of the request that this log leaves out."""
    scanned: int = 0
    """The `READING` under which the recorder looked for a broken request's signs, if it did."""
    response: Response | None = None
    unknown_fields: dict[str, Any] = {}
    """The fields of the file that this version does not know. `to_dict` puts them back."""

    def warn(self, code: str, message: str) -> None:
        """Add a warning, unless the same one is there."""
        notice = Notice(code, message)
        if notice not in self.warnings:
            self.warnings.append(notice)

    def has_warning(self, *codes: str) -> bool:
        """Return whether any warning has one of the codes."""
        return any(notice.code in codes for notice in self.warnings)

    def drop_warnings(self, code: str) -> None:
        self.warnings = [notice for notice in self.warnings if notice.code != code]

    def copy(self) -> Self:
        """Return a copy whose fields can be set, and warnings added, without changing this one."""
        duplicate = copy.copy(self)
        duplicate.warnings = list(self.warnings)
        return duplicate

    def raw_fields(self) -> dict[str, Any]:
        """Return the fields of `RawMeta` by name, leaving out any that are derived."""
        return {name: getattr(self, name) for name in RawMeta.__struct_fields__}

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `meta.json`."""
        fields = as_object(msgspec.to_builtins(self))
        for key in _OMITTED_WHEN_EMPTY:
            if key in fields and not fields[key]:
                del fields[key]
        for key in fields.pop("undetermined", ()):
            del fields[key]
        unknown_fields: dict[str, Any] = fields.pop("unknown_fields")
        return fields | unknown_fields


class Meta(RawMeta, kw_only=True):
    """All that `meta.json` says of a capture: the raw fields, and those derived from the bodies."""

    reading: int = 0
    """The `READING` of the release that derived these fields. The first release wrote none."""
    client: str | None = None
    purpose: Purpose = "turn"
    session: str | None = None
    parent_session: str | None = None
    precedes_turn: bool = False
    """This and the four before it are the fields of `Identity`."""
    continues: str | None = None
    """The `previous_response_id` or `previous_interaction_id` of the request."""
    side_effects: list[str] = []
    """What the provider would run again in a replay."""
    server_text: str | None = None
    """What brings in text from the server, in a request that has all of its own history."""
    format: str
    model: str | None
    blocks: list[BlockRow]
    question: str
    tokens: Tokens
    marks: Marks | None = None
    reply: ReplyRow | None = None
    """None until there is a response."""
    undetermined: tuple[str, ...] = ()
    """Those of `NEEDS_PARSING` that could not be read from the body. The file leaves them out."""

    @property
    def is_side_call(self) -> bool:
        return self.purpose != "turn"

    @property
    def hides_history(self) -> bool:
        """Whether the server holds turns that come before the request's own."""
        return self.has_warning("server-history") and not self.server_text


NEEDS_PARSING = ("continues", "side_effects")
_OMITTED_WHEN_EMPTY = (
    "recording",
    "split",
    "windows",
    "import_key",
    "logged",
    "unrecorded",
    "scanned",
    "session",
    "parent_session",
    "precedes_turn",
    "server_text",
    "response",
    "marks",
    "reply",
)
_FILE_KEYS = frozenset(Meta.__struct_fields__) - {"unknown_fields", "undetermined"}
_REQUIRED_KEYS = _FILE_KEYS.intersection(RawMeta.__struct_fields__).difference(_OMITTED_WHEN_EMPTY)


def load_meta(data: bytes, folder: Path) -> RawMeta:
    """Return the `meta.json` of the capture in `folder`: a `Meta` if it has its derived fields."""
    fields = _read_fields(data, folder)
    known = {key: value for key, value in fields.items() if key in _FILE_KEYS}
    # The folder's name is the id, so that a capture can be copied under another name.
    known["id"] = folder.name.strip(".") or folder.resolve().name
    try:
        meta = msgspec.convert(known, Meta if "blocks" in known else RawMeta)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(
            f"{folder} has a damaged meta.json: {error}. Mend that field, or delete the capture."
        ) from None
    meta.unknown_fields = {key: value for key, value in fields.items() if key not in _FILE_KEYS}
    if isinstance(meta, Meta):
        meta.undetermined = tuple(key for key in NEEDS_PARSING if key not in fields)
    return meta


def _read_fields(data: bytes, folder: Path) -> dict[str, Any]:
    """Return the JSON object in `data`, if it is a capture's metadata in a version that we read."""
    try:
        fields = as_object(_decode(data))
    except ValueError as error:
        raise InputError(f"{folder / 'meta.json'} is not valid JSON: {error}.") from None
    version = as_count(fields.get("format_version"))
    if version is not None and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has dump format version {version}, and this ctxtap reads up to "
            f"version {FORMAT_VERSION}. Upgrade ctxtap to open it."
        )
    missing = _REQUIRED_KEYS - fields.keys()
    if missing:
        raise InputError(f"{folder} is not a capture: its meta.json has no {min(missing)!r}.")
    return fields


def _decode(data: bytes) -> Any:
    # `loads` alone would turn an integer of over 64 bits into a float, which fits no integer
    # field. msgspec keeps it, but refuses a lone surrogate, which a reply's text may hold.
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return loads(data)
