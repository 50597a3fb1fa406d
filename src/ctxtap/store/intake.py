"""Turns what was seen on the wire into what may be stored: decoded, and free of secrets.

Each body goes through the same steps. Its Content-Encoding is undone, credentials are masked, and
then the user's `--redact` patterns are applied. A step that changes the body leaves a warning.
"""

import base64
import hashlib
import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ctxtap.clients.registry import id_headers
from ctxtap.config import Config
from ctxtap.context.model import Notice
from ctxtap.masking import redaction
from ctxtap.masking.headers import HeaderPairs, request_secrets, safe_headers, safe_url
from ctxtap.masking.masker import Masker
from ctxtap.store.meta import FORMAT_VERSION, RawMeta, Response
from ctxtap.store.reading import DERIVED_WARNINGS
from ctxtap.wire import content_encoding

type Side = Literal["request", "response"]

_ORIGIN_AND_PATH = re.compile(r"(?P<origin>(?:\w+://[^/?]*)?)(?P<path>.*)", re.DOTALL)
# A warning stays one line.
_MOST_KINDS_NAMED = 5
_SLOW_ADVICE = r"A pattern that starts with a repeat is quicker after a boundary: (?<!\w)\w+@."
# Five bytes are exactly eight characters of base 32.
_RANDOM_ID_BYTES = 5


@dataclass(frozen=True)
class Arrival:
    """A request as it was sent."""

    body: bytes
    arrived_ns: int
    mode: str
    url: str | None = None
    path: str | None = None
    """As the client asked for it, before the upstream's own path was put in front."""
    headers: list[tuple[str, str]] = field(default_factory=list)
    conversation: str | None = None
    tag: str | None = None
    window: int | None = None
    always: bool = False
    """Keep it, whatever the sampling says."""
    recording: str | None = None
    """Shared by the calls of one `ctxtap run`."""


@dataclass(frozen=True)
class Ending:
    """Whatever came back. `status` is None when nothing did."""

    status: int | None
    headers: list[tuple[str, str]]
    body: bytes
    first_byte_ms: float | None = None
    total_ms: float | None = None
    error: str | None = None


class _StoredBody(NamedTuple):
    data: bytes
    still_encoded: bool
    warnings: list[Notice]


def admit_request(arrival: Arrival, config: Config) -> tuple[RawMeta, bytes, list[str]]:
    """Return a new capture's metadata, the body to store, and the secrets to mask in replies."""
    masker = Masker(config, request_secrets(arrival.headers, arrival.url or ""))
    body = _stored_body("request", arrival.body, arrival.headers, masker)
    meta = _new_meta(arrival, config, masker)
    meta.request_sha256 = hashlib.sha256(body.data).hexdigest()
    meta.still_encoded = body.still_encoded
    meta.warnings += body.warnings
    if meta.url != arrival.url:
        meta.warn("masked-url", "Values in the URL that may be secret were masked.")
    return meta, body.data, list(masker.credentials.known)


def admit_response(meta: RawMeta, ending: Ending, secrets: list[str], config: Config) -> bytes:
    """Note the ending in `meta`, and return the body to store."""
    masker = Masker(config, secrets)
    body = _stored_body("response", ending.body, ending.headers, masker)
    meta.response = Response(
        status=ending.status,
        headers=_stored_headers(ending.headers, masker),
        first_byte_ms=ending.first_byte_ms,
        total_ms=ending.total_ms,
        transport_error=masker.value(ending.error),
        still_encoded=body.still_encoded,
    )
    meta.warnings += body.warnings
    return body.data


def admit_again(
    stored: RawMeta, request: bytes, response: bytes, config: Config
) -> tuple[RawMeta, bytes, bytes] | None:
    """Return a stored capture's metadata and bodies masked by `config`, or None if they are."""
    meta = RawMeta(**stored.copy().raw_fields())
    masker = Masker(config)
    masked_request = masker.request(request)
    new_warnings = _mask_warnings(masker, "request")
    reply_masker = Masker(config, masker.credentials.known)
    masked_response = reply_masker.response(response)
    new_warnings += _mask_warnings(reply_masker, "response")

    meta.url = _stored_url(meta.url, masker)
    meta.path = _stored_url(meta.path, masker)
    meta.headers = _stored_headers(list(meta.headers.items()), masker)
    meta.tag = masker.value(meta.tag)
    meta.conversation = _stored_conversation(meta.conversation, masker)
    if meta.response:
        meta.response = replace(
            meta.response,
            headers=_stored_headers(list(meta.response.headers.items()), masker),
            transport_error=masker.value(meta.response.transport_error),
        )
    has_same_bodies = (masked_request, masked_response) == (request, response)
    if has_same_bodies and meta.raw_fields() == stored.raw_fields():
        return None
    meta.request_sha256 = hashlib.sha256(masked_request).hexdigest()
    # These may quote the bodies, and are given again when the masked ones are read.
    meta.warnings = [notice for notice in meta.warnings if notice.code not in DERIVED_WARNINGS]
    meta.warnings = masker.value(meta.warnings) + new_warnings
    return meta, masked_request, masked_response


def _stored_body(side: Side, body: bytes, headers: HeaderPairs, masker: Masker) -> _StoredBody:
    """Return a body decoded and masked, with a warning for each way in which it was changed."""
    mask = masker.request if side == "request" else masker.response
    decoded = content_encoding.decode(body, safe_headers(headers).get("content-encoding", ""))
    masked = mask(decoded.data)
    if not decoded.problem:
        return _StoredBody(masked, False, _mask_warnings(masker, side))

    # Encoded bytes cannot be searched. If they may hold a secret, only what can be read is kept.
    still_encoded = masked == decoded.data and not masker.redacts
    if still_encoded:
        masked = mask(body)  # It may be plain text under a wrong header.
        message = f"The {side} is stored as it arrived. {decoded.problem}"
    else:
        message = f"Only as much of the {side} is stored as could be read. {decoded.problem}"
    if masker.redacts:
        masker.redaction.kinds[redaction.UNREADABLE] = None
    warnings = [Notice("undecoded", message), *_mask_warnings(masker, side)]
    return _StoredBody(masked, still_encoded, warnings)


def _mask_warnings(masker: Masker, side: Side) -> list[Notice]:
    """Return the warnings that say what a masker has taken out of a body."""
    code_ending = "" if side == "request" else "-response"
    masked = list(masker.credentials.kinds)
    redacted = list(masker.redaction.kinds)
    warnings = []
    if masked:
        # A kind may quote a variable's name, which is captured text too.
        message = f"Masked in the {side}: {masker.text(_listed(masked))}."
        warnings.append(Notice(f"masked{code_ending}", message))
    if redacted:
        message = f"Redacted in the {side}: {_listed(redacted)}."
        if redaction.TOO_SLOW in redacted or redaction.GAVE_UP in redacted:
            message += f" {_SLOW_ADVICE}"
        warnings.append(Notice(f"redacted{code_ending}", message))
    return warnings


def _listed(kinds: list[str]) -> str:
    named = ", ".join(kinds[:_MOST_KINDS_NAMED])
    if len(kinds) > _MOST_KINDS_NAMED:
        return f"{named} and {len(kinds) - _MOST_KINDS_NAMED:,} more"
    return named


def _new_meta(arrival: Arrival, config: Config, masker: Masker) -> RawMeta:
    """Return the metadata of a request, as yet with nothing about its body."""
    moment = datetime.fromtimestamp(arrival.arrived_ns / 1e9).astimezone()
    return RawMeta(
        format_version=FORMAT_VERSION,
        id=new_id(moment),
        arrived_ns=arrival.arrived_ns,
        time=moment.isoformat(timespec="milliseconds"),
        mode=arrival.mode,
        url=_stored_url(arrival.url, masker),
        path=_stored_url(arrival.path, masker),
        headers=_stored_headers(arrival.headers, masker),
        request_sha256="",
        still_encoded=False,
        conversation=_stored_conversation(arrival.conversation, masker),
        tag=masker.value(arrival.tag),
        window=arrival.window,
        state="pending",
        warnings=[],
        recording=arrival.recording,
        split=list(config.split),
        windows=config.windows,
    )


def new_id(moment: datetime) -> str:
    """Return an id such as `140322-7kq2m6xa`: the time of day, and a random part."""
    random_part = base64.b32encode(os.urandom(_RANDOM_ID_BYTES)).decode().lower()
    return f"{moment:%H%M%S}-{random_part}"


def _stored_conversation(name: str | None, masker: Masker) -> str | None:
    # Under one label, different conversations would become one. Their content links them instead.
    return name if masker.value(name) == name else None


def _stored_headers(headers: list[tuple[str, str]], masker: Masker) -> dict[str, str]:
    """Return the headers to store. Even one that is safe by its name may quote a secret."""
    user_agent = next((value for name, value in headers if name.lower() == "user-agent"), "")
    return {
        name: value if name.startswith("content-") else masker.text(value)
        for name, value in safe_headers(headers, id_headers(user_agent)).items()
    }


def _stored_url(url: str | None, masker: Masker) -> str | None:
    """Return the URL or path to store. Its host stays, because a replay needs it."""
    if not url:
        return url
    parts = _ORIGIN_AND_PATH.fullmatch(safe_url(url))
    assert parts
    return parts["origin"] + masker.text(parts["path"])
