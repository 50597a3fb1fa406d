"""`reasoning-dropped`: the model's reasoning before a tool call, not sent back with the result.

Anthropic, Gemini 3 and DeepSeek require it back within a tool loop. OpenAI, and the servers of
open models that think between calls, recommend it. Only the loop that is under way is looked at,
since most providers discard the reasoning of earlier turns themselves.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from ctxtap.analysis.block_names import block_name
from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.context.model import Block
from ctxtap.store.capture import Capture
from ctxtap.wire.formats.block_builder import lookup
from ctxtap.wire.json_values import as_object, object_at
from ctxtap.wire.repairs.partners import is_signed_call

# Reasoning that a response holds only in a form that people cannot read.
_SEALED = re.compile(
    rb'"thought_?[sS]ignature": ?"[^"]|"redactedContent"'
    rb'|"type": ?"(?:reasoning|reasoning\.encrypted|thinking|redacted_thinking|thought)"'
)
_SIGNATURE = re.compile(rb'"thought_?[sS]ignature": ?"[^"]')
_REFUSAL = re.compile(
    r"missing a `?thought_signature|reasoning_content.{0,40}(?:passed back|missing)"
    r"|missing `?reasoning_content|expected `?thinking|without its required 'reasoning'",
    re.IGNORECASE,
)
_SIGNING_GEMINI = re.compile(r"gemini-(?:[3-9]|\d\d)")
# A judgement: an app that drops reasoning does so at every step, so the latest few tell.
_STEPS_BACK = 3
# In characters: enough of the reasoning to find it by, if it came back as plain text.
_OPENING = 60

_FIELDS = {
    "anthropic-messages": "its thinking blocks",
    "bedrock-converse": "its reasoningContent blocks",
    "openai-responses": "its reasoning items",
    "gemini": "each part's thoughtSignature",
    "gemini-interactions": "its thought steps",
    "ollama-chat": "its thinking field",
}
_CHAT_FIELDS = "the field that held the reasoning, such as reasoning_content"


def detect(given: DetectorInput) -> Iterator[Finding]:
    capture = given.capture
    # A log may leave out reasoning that was sent.
    steps = [] if capture.context.unrecorded else _steps_of_loop(capture)
    bare = [step for step in steps[-_STEPS_BACK:] if not _has_reasoning(capture, step)]
    if not bare:
        return
    earlier = list(islice(given.store.earlier(capture), _STEPS_BACK)) if given.store else []
    for step in reversed(bare):
        if source := _source_of(capture, step, earlier):
            evidence = _evidence_in_reply(source, step)
        else:
            evidence = _evidence_in_request(capture, is_first=step is steps[0])
        if evidence:
            call = _calls(step)[0]
            name = block_name(call.id, call.kind, call.name)
            kept = _FIELDS.get(capture.meta.format, _CHAT_FIELDS)
            yield Finding(
                code="reasoning-dropped",
                message=f"The reasoning before {name} was not sent back. {evidence}",
                blocks=[call.id],
                fix=f"Put the model's message into the history as it came, with {kept}.",
            )
            return


def _steps_of_loop(capture: Capture) -> list[list[Block]]:
    """Return the model's blocks for each round of calls since the person last spoke."""
    steps: list[list[Block]] = []
    turns = (block for block in capture.context.blocks if block.message is not None)
    for by_model, run in groupby(turns, lambda block: block.by_model):
        blocks = list(run)
        if by_model and _calls(blocks):
            steps.append(blocks)
        elif by_model or not _only_answers(blocks):
            steps = []
    return steps


def _only_answers(blocks: list[Block]) -> bool:
    """Return whether some blocks give results, with no message of the person's own."""
    answering = {block.message for block in blocks if block.kind == "tool_result"}
    spoken = {block.message for block in blocks if block.kind in ("user", "history")}
    return bool(answering) and spoken <= answering


def _calls(step: list[Block]) -> list[Block]:
    return [block for block in step if block.kind == "tool_call"]


def _has_reasoning(capture: Capture, step: list[Block]) -> bool:
    if any(is_signed_call(_element(capture, block)) for block in step):
        return True
    # Gemini's thoughts are only a summary. Its reasoning is in the signature.
    return capture.meta.format != "gemini" and any(block.kind == "thinking" for block in step)


def _source_of(capture: Capture, step: list[Block], earlier: list[Capture]) -> Capture | None:
    """Return the earlier capture whose reply was this step."""
    call = _calls(step)[0]
    # The block before the step was the last of the request that drew it.
    before = capture.context.blocks[step[0].index - 1].hash
    for source in earlier:
        reply = source.meta.reply
        if reply is None or not reply.tool_calls or source.meta.model != capture.meta.model:
            continue
        first = reply.tool_calls[0]
        follows = [row.hash for row in source.meta.blocks[-1:]] == [before]
        if first.name == call.name and (follows or first.id == call.call_id):
            return source
    return None


def _evidence_in_reply(source: Capture, step: list[Block]) -> str | None:
    """Return a sentence that says that the reply which was a step had reasoning, if it had."""
    if source.meta.format == "gemini":
        had_reasoning = bool(_SIGNATURE.search(source.response_body()))
    elif thinking := source.reply.thinking.strip():
        had_reasoning = not any(thinking[:_OPENING] in block.text for block in step)
    else:
        had_reasoning = bool(_SEALED.search(source.response_body()))
    return f"The reply to {source.id} had it." if had_reasoning else None


def _evidence_in_request(capture: Capture, is_first: bool) -> str | None:
    """Return a sentence that says why a step must have had reasoning, if it must."""
    error = capture.meta.reply.error if capture.meta.reply else None
    if error and _REFUSAL.search(error):
        return "The provider refused the request for that."
    if capture.meta.format == "gemini" and _SIGNING_GEMINI.search(capture.meta.model or ""):
        return "This model signs each round of calls, and the call has no thoughtSignature."
    if is_first and _must_think_first(capture):
        return "Thinking is enabled, and the model's turn has no thinking block."
    return None


def _must_think_first(capture: Capture) -> bool:
    """Return whether Claude was made to think, as against left to choose."""
    body = capture.parsed.data
    setting = object_at(body, "thinking") or object_at(
        body, "additionalModelRequestFields", "thinking"
    )
    is_claudes_own = capture.meta.format in ("anthropic-messages", "bedrock-converse")
    return is_claudes_own and setting.get("type") == "enabled" and not capture.context.hidden


def _element(capture: Capture, block: Block) -> dict[str, object]:
    path = block.node or (block.anchors[0].path[:-1] if block.anchors else ())
    return as_object(lookup(capture.parsed.data, path))
