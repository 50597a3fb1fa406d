"""The shape of `meta.json`. docs/dump-format.md describes each field."""

from typing import Any, NotRequired, TypedDict

from ctxtap.context.model import Kind, State

FORMAT_VERSION = 1


class WarningRow(TypedDict):
    code: str
    message: str


class BlockRow(TypedDict):
    id: str
    role: str
    kind: Kind
    name: str | None
    tokens: int
    head: str
    hash: str
    prefix_hash: str
    message: int | None
    call_id: str | None
    span: list[int]


class Tokens(TypedDict):
    total: int
    method: str
    by_kind: dict[str, int]
    text: int
    reported: int | None
    window: int | None
    reserved: int | None
    headroom: int | None


class ReplyRow(TypedDict):
    status: int | None
    id: str | None
    model: str | None
    text: str
    tool_calls: list[dict[str, Any]]
    stop_reason: str | None
    error: str | None
    usage: dict[str, int | None]


class Response(TypedDict):
    """How the exchange ended, as the proxy saw it."""

    status: int | None
    headers: dict[str, str]
    first_byte_ms: float | None
    total_ms: float | None
    transport_error: str | None
    still_encoded: bool
    assembled: NotRequired[bool]


class Marks(TypedDict):
    """What ties a request to the summary before it, or to the agent that started it."""

    opening: list[str]
    summarised: bool
    summarises: bool


class Meta(TypedDict):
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
    state: State
    warnings: list[WarningRow]
    response: NotRequired[Response]
    split: NotRequired[list[str]]
    windows: NotRequired[dict[str, int]]
    import_key: NotRequired[str]
    recording: NotRequired[str]
    # The rest is derived from the bodies, and is missing until that is done.
    format: NotRequired[str]
    model: NotRequired[str | None]
    question: NotRequired[str]
    continues: NotRequired[str | None]
    side_effects: NotRequired[list[str]]
    marks: NotRequired[Marks]
    blocks: NotRequired[list[BlockRow]]
    tokens: NotRequired[Tokens]
    reply: NotRequired[ReplyRow]


def warn(meta: Meta, code: str, message: str) -> None:
    row = WarningRow(code=code, message=message)
    if row not in meta["warnings"]:
        meta["warnings"].append(row)
