"""`stop-sequence`: a reply that one of the request's stop sequences ended, or may have.

Anthropic and Bedrock say when one did, and vLLM and SGLang name it. OpenAI, Gemini and Ollama give
the same reason for a stop sequence as for a finished reply, so there the reply's end must tell.
"""

import re
from collections.abc import Iterator

from ctxtap.analysis.detectors.base import DetectorInput, Finding, some_quoted
from ctxtap.context.reply import Reply
from ctxtap.store.capture import Capture
from ctxtap.store.derive import response_events
from ctxtap.text import clip
from ctxtap.wire.json_values import as_list, as_objects, dumps, object_at

_SETTINGS = (
    *("generationConfig", "generation_config", "inferenceConfig", "options"),
    "additionalModelRequestFields",
)
_STOP_KEYS = ("stop", "stop_sequences", "stopSequences")
_AMBIGUOUS_REASONS = ("stop", "completed")
# A chat template's own end of a turn, which is where the reply should stop.
_SPECIAL_TOKEN = re.compile(r"\s*(?:<[|｜].*[|｜]>|</?s>|<\w*(?:eo[st]|_of_)\w*>|\[/?INST\])\s*")
# Line breaks, punctuation or a small word, which any reply may come to by chance.
_ORDINARY = re.compile(r"\s+|\s*(?:[^\w\s]{1,3}|[a-z]{1,12}|\d{1,2}\.?)\s*")
_UNFINISHED = re.compile(r"[\w,:;(-]\s*$")
# A judgement: a shorter reply, such as a label, often has no full stop.
_FEWEST_WORDS = 3
_QUOTED_END = 40
_FIX = "If the reply should have gone on, remove the sequence, or use one that it cannot hold."


def detect(given: DetectorInput) -> Iterator[Finding]:
    capture = given.capture
    reply = capture.meta.reply
    if reply is None or capture.meta.state != "complete":
        return
    reason = (reply.stop_reason or "").lower()
    stops = _stop_sequences(capture)
    if not stops or reason not in ("stop_sequence", *_AMBIGUOUS_REASONS):
        return
    named = _named_by_provider(capture)
    matched = [stop for stop in stops if stop in named]
    ending = _ending(reply.text)
    if matched or (reason == "stop_sequence" and not any(named)):
        message = f"A stop sequence ended the reply: {_quoted(matched or stops)}. {ending}"
    elif named or reply.tool_calls:
        return
    elif suspects := [stop for stop in stops if _may_have_cut(capture, stop, reply.text)]:
        message = (
            f"A stop sequence may have ended the reply: {_quoted(suspects)}. {ending} "
            "This API does not say."
        )
    else:
        return
    yield Finding("stop-sequence", message, [], _FIX)


def in_replay(capture: Capture, reply: Reply) -> Finding | None:
    """Return the finding for another reply to a capture's request, if it has one."""
    stops = _stop_sequences(capture)
    suspects = [stop for stop in stops if _may_have_cut(capture, stop, reply.text)]
    if not suspects or reply.tool_calls:
        return None
    message = f"A stop sequence may have ended the replays: {_quoted(suspects)}."
    return Finding("stop-sequence", f"{message} {_ending(reply.text)}", [], _FIX)


def _ending(text: str) -> str:
    if not text.strip():
        return "The reply is empty."
    return f"It ends with “{clip(text[-_QUOTED_END:])}”."


def _stop_sequences(capture: Capture) -> list[str]:
    body = capture.parsed.format.fields(capture.parsed.data)
    holders = [body, *(object_at(body, key) for key in _SETTINGS)]
    values = [holder.get(key) for holder in holders for key in _STOP_KEYS]
    stops = [stop for value in values for stop in as_list(value) or [value]]
    return [s for s in stops if s and isinstance(s, str) and not _SPECIAL_TOKEN.fullmatch(s)]


def _named_by_provider(capture: Capture) -> list[object]:
    """Return what the response says was matched. None and a token's number mean no sequence."""
    named = []
    for event in response_events(capture.meta, capture.response_body()):
        for holder in (
            event,
            object_at(event, "delta"),
            object_at(event, "additionalModelResponseFields"),
        ):
            if holder.get("stop_sequence"):
                named.append(holder["stop_sequence"])
        for choice in as_objects(event.get("choices"))[:1]:
            if choice.get("finish_reason") and not choice.get("index"):
                named += [choice[key] for key in ("stop_reason", "matched_stop") if key in choice]
    return named


def _may_have_cut(capture: Capture, stop: str, text: str) -> bool:
    if stop in text:
        return False  # The server does not heed it.
    if not text.strip() or _ORDINARY.fullmatch(stop):
        return True
    # A marker that the prompt teaches, such as "Observation:", is where the reply is meant to end.
    if any(stop.strip() in block.text for block in capture.context.blocks):
        return False
    return len(text.split()) >= _FEWEST_WORDS and bool(_UNFINISHED.search(text.rstrip()[-1:]))


def _quoted(stops: list[str]) -> str:
    # As in JSON, so that a line break shows. A space would be lost at either end of a quote.
    return some_quoted(dumps(stop)[1:-1].replace(" ", "␣") for stop in stops)
