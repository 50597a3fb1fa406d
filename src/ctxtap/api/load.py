"""`ctxtap.load`, which is `ctxtap show`."""

import copy
from dataclasses import dataclass, field, fields
from typing import Any

from ctxtap.analysis.changes.lost_blocks import with_losses
from ctxtap.analysis.changes.miss_reason import with_miss_reason
from ctxtap.analysis.detectors.quick_warnings import with_findings
from ctxtap.analysis.unit_rows import UnitFilter, UnitRow, unit_rows
from ctxtap.api.arguments import dumps_folder, ref_text, whole_number
from ctxtap.api.keywords import FilePath, OneOrMore, Ref, SourceKeywords, as_list
from ctxtap.api.selecting import log_note
from ctxtap.clients.purpose import Purpose
from ctxtap.context.model import Kind, Notice
from ctxtap.context.ownership import Owner
from ctxtap.context.reply import Reply, State
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.results import plain
from ctxtap.store.capture import Capture
from ctxtap.store.locks import again_if_pruned
from ctxtap.store.meta import BlockRow, Marks, ReplyRow, Response, Tokens
from ctxtap.store.server_history import resolve_joined
from ctxtap.store.store import Store


@dataclass(frozen=True, kw_only=True)
class LoadedCapture:
    """A capture as `ctxtap show` gives it. docs/dump-format.md describes each field."""

    format_version: int
    id: str
    folder: str | None
    """None for a request that is only a file."""
    time: str
    arrived_ns: int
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
    recording: str | None
    import_key: str | None
    split: list[str]
    windows: dict[str, int]
    reading: int
    client: str | None
    purpose: Purpose
    session: str | None
    parent_session: str | None
    unrecorded: tuple[UnrecordedPart, ...]
    server_text: str | None
    format: str
    model: str | None
    question: str
    continues: str | None
    side_effects: list[str]
    marks: Marks | None
    blocks: list[BlockRow]
    tokens: Tokens
    reply: Reply
    """Its fields are empty while there is no reply."""
    response: Response | None
    warnings: list[Notice]
    units: list[UnitRow] | None
    """Only with `units=True`."""
    text: str | None
    """The whole context, as in `context.txt`. Only with `text=True`."""
    raw: bytes | None = field(repr=False)
    """The request's body, exactly as it was sent. Only with `raw=True`."""
    _json: dict[str, Any] = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what `ctxtap show --json` prints."""
        return copy.deepcopy(self._json)


@again_if_pruned
def load(
    ref: Ref,
    *,
    text: bool = False,
    raw: bool = False,
    units: bool = False,
    owner: OneOrMore[Owner] = None,
    kind: OneOrMore[Kind] = None,
    grep: str | None = None,
    source: OneOrMore[FilePath] = None,
    window: int | None = None,
    dumps: FilePath | None = None,
) -> LoadedCapture:
    """Return one capture, with its blocks, its token counts and its reply. This is free.

    `text`, `raw` and `units` fill the attributes of those names. `owner`, `kind` and `grep` narrow
    the units, and `source` adds places to look for their origins. `window` is the model's context
    window, if ours is wrong or unknown.
    """
    window = whole_number("window", window, least=1)
    with Store(dumps_folder(dumps), log_note) as store:
        capture = capture_to_show(store, ref_text(ref), window)
        wanted = UnitFilter(as_list(owner), as_list(kind), grep)
        rows = None
        if units or wanted:
            rows = units_to_show(capture, wanted, {"source": source, "dumps": dumps})
        shown = show_json(capture, text, rows)
        beyond_meta = {
            "folder": shown["folder"],
            "reply": capture.reply,
            "units": rows,
            "text": shown.get("text"),
            # The capture above may have had the server's history joined to it.
            "raw": store.resolve(ref_text(ref)).body() if raw else None,
            "_json": shown,
        }
    names = [field.name for field in fields(LoadedCapture) if field.name not in beyond_meta]
    from_meta = {name: getattr(capture.meta, name) for name in names}
    return LoadedCapture(**from_meta, **beyond_meta)


def capture_to_show(store: Store, ref: str, window: int | None) -> Capture:
    """Return a capture with the history that the server held, and with all of its warnings."""
    capture = with_losses(store, resolve_joined(store, ref))
    capture = with_miss_reason(with_findings(capture))
    return capture.with_window(window) if window else capture


def units_to_show(capture: Capture, wanted: UnitFilter, keywords: SourceKeywords) -> list[UnitRow]:
    """Return the wanted units of a capture, with their origins in the working folder's project."""
    # Imported here, because a plain `show` must start without the parsers that these bring.
    from ctxtap.analysis.with_origins import with_origins
    from ctxtap.api.resolving import project_of

    return unit_rows(with_origins(capture, project_of(keywords)), wanted)


def show_json(capture: Capture, text: bool, units: list[UnitRow] | None) -> dict[str, Any]:
    """Return a capture's `meta.json`, with the fields that are there in every `show --json`."""
    shown = {"reply": _reply_of(capture).to_dict(), "response": None, **capture.meta.to_dict()}
    shown["folder"] = str(capture.folder) if capture.folder else None
    if units is not None:
        shown["units"] = units
    if text:
        shown["text"] = capture.text("context.txt")
    json_values: dict[str, Any] = plain(shown)
    return json_values


def _reply_of(capture: Capture) -> ReplyRow:
    return capture.meta.reply or ReplyRow.of(Reply("pending"))
