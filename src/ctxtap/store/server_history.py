"""Puts back the history that a server held for a request, from the captures that made it.

An OpenAI Responses request with a `previous_response_id` carries only its newest turn. If the store
has every earlier step, their inputs and outputs are all that the model saw besides.

Over a WebSocket, Codex starts from a warm-up, which is no model call and so is not stored. Its
steps are joined all the same, and only what the warm-up held stays unknown.
"""

import hashlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # Imported where they are used, because `ctxtap ls` loads this module and opens no capture.
    from ctxtap.store.capture import Capture
    from ctxtap.store.store import Store

# The warning names only the latest steps, so that it stays one line.
_STEPS_NAMED = 5


def resolve_joined(store: "Store", ref: str, rough: bool = False) -> "Capture":
    """Return the capture that `ref` names, with any history that the server held for it."""
    return joined(store, store.resolve(ref, rough))


def joined(store: "Store", capture: "Capture") -> "Capture":
    """Return the capture with its whole history in its body, or as it is if a step is missing."""
    from ctxtap.context.masks import MASK_OF_WARNING
    from ctxtap.store.meta import RawMeta

    steps = _earlier_steps(store, capture)
    if not steps:
        return capture
    body = _body_with_history(capture, steps)
    meta = RawMeta(**capture.meta.copy().raw_fields())
    meta.request_sha256 = hashlib.sha256(body).hexdigest()
    meta.drop_warnings("server-history")
    for step in steps:  # What was masked in a step is masked in the joined history too.
        for notice in step.meta.warnings:
            if notice.code in MASK_OF_WARNING:
                meta.warn(notice.code, notice.message)
    named = ", ".join(step.id for step in steps[-_STEPS_NAMED:])
    meta.warn("joined", f"History held on the server was joined from {named}.")
    return capture.with_body(meta, body)


def _earlier_steps(store: "Store", capture: "Capture") -> "list[Capture]":
    """Return the captures that this one continues, oldest first. Empty if one is missing."""
    if not capture.meta.continues:
        return []

    from ctxtap.wire.formats.openai_responses import OpenAIResponses

    steps: dict[str, Capture] = {}
    step = capture
    while step.meta.continues:
        entry = store.index.answered_by(step.meta.continues)
        if entry is None and step.meta.client == "codex":
            return list(reversed(steps.values()))
        if entry is None or entry.id in steps:
            return []
        if entry.format != OpenAIResponses.name or entry.state != "complete":
            return []
        step = store.open(entry)
        steps[step.id] = step
    if step.request.context.hidden:  # The first step has history on the server in another way.
        return []
    return list(reversed(steps.values()))


def _body_with_history(capture: "Capture", steps: "list[Capture]") -> bytes:
    from ctxtap.wire.formats import registry
    from ctxtap.wire.formats.openai_responses import output_items, with_history

    history: list[object] = []
    for step in steps:
        sent = step.request.data.get("input", [])
        if isinstance(sent, str):
            sent = [{"role": "user", "content": sent}]
        history += sent
        history += output_items(registry.chunks_of(step.response_body()))
    request = capture.request
    return with_history(request.document, request.data, history, steps[0].meta.continues)
