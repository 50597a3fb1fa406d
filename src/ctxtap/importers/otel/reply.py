"""Rebuilds the response of a span in the format of Chat Completions, or its failure."""

import re
from dataclasses import dataclass

from ctxtap.context.model import Notice
from ctxtap.importers.chat_messages import converted, is_empty, of_response, one_reply
from ctxtap.importers.json_text import decoded
from ctxtap.importers.otel.attributes import (
    HIDDEN,
    count_in,
    events_in,
    is_damaged,
    json_in,
    length_limit,
    listed_in,
    text_in,
)
from ctxtap.importers.otel.events import CHOICE
from ctxtap.importers.otel.request import INPUT_TOKEN_KEYS
from ctxtap.importers.otel.spans import Span
from ctxtap.importers.recordings import event_stream, json_bytes, lost_reply
from ctxtap.store.intake import Ending
from ctxtap.wire.json_values import (
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    first_text,
    object_at,
)

_RESULT_KEYS = (
    "gcp.vertex.agent.llm_response",
    "response_data",
    "gen_ai.completion",
    "output.value",
)
_OUTPUT_TOKEN_KEYS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "llm.usage.completion_tokens",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_CACHE_READ_KEYS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE_KEYS = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.prompt_details.cache_write",
)
_FINISH_REASONS = {
    "tool_call": "tool_calls",
    "tool-calls": "tool_calls",
    "content-filter": "content_filter",
}
# How the SDKs of OpenAI and Anthropic give the status in an exception's message.
_STATUS_IN_MESSAGE = re.compile(r"(?:Error code: |^)([45]\d\d)\b")


@dataclass(frozen=True)
class Rebuilt:
    """A response as far as its span tells."""

    ending: Ending
    message: Json
    """The reply as a chat message."""
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class _Output:
    """The reply that one kind of attribute gives."""

    messages: list[Json]
    finish_reason: str = ""
    was_cut: bool = False


def rebuild(span: Span) -> Rebuilt:
    """Return how the call of a span ended."""
    sources = (_from_attribute, _from_list, _from_events, _from_ai_sdk, _from_result)
    outputs = [source(span) for source in sources]
    filled = [output for output in outputs if _has_content(output)]
    limit = length_limit(span)
    whole = [output for output in filled if not _is_cut(output, limit)]
    output = next(iter(whole or filled), _Output([]))
    message = one_reply(output.messages)
    if "tool_calls" not in message:  # LiteLLM has the text in one attribute, and calls in others.
        calls = one_reply(_from_list(span).messages).get("tool_calls")
        message |= {"tool_calls": calls} if calls else {}

    if failure := _failure(span):
        if filled:
            document = _document(span, message, None) | {"error": {"message": failure}}
            return Rebuilt(Ending(200, [], json_bytes(document)), message)
        return Rebuilt(_failed_ending(span, failure), message)
    if whole:
        reason = first_text(*(output.finish_reason for output in outputs), _finish_reason(span))
        document = _document(span, message, _FINISH_REASONS.get(reason, reason) or None)
        return Rebuilt(Ending(200, [], json_bytes(document)), message)

    if filled:
        why = "The span has only the start of the reply. Raise the limits on its attributes."
    else:
        why = "The span has no reply that can be read. The model may have given one."
    # A stream with no end keeps the usage, and is not taken for all that the model said.
    ending = Ending(200, [], event_stream([_document(span, message, None)]))
    return Rebuilt(ending, message, (lost_reply(why),))


def _has_content(output: _Output) -> bool:
    reply = one_reply(output.messages)
    return not is_empty(reply) and reply["content"] != HIDDEN


def _is_cut(output: _Output, limit: int | None) -> bool:
    return output.was_cut or any(is_damaged(message, limit) for message in output.messages)


def _from_attribute(span: Span) -> _Output:
    logged, was_cut = json_in(span, "gen_ai.output.messages")
    items = as_list(logged) or [logged or ""]
    finish_reasons = [as_text(as_object(item).get("finish_reason")) for item in items]
    # Each is another choice, except in the Responses API, whose one reply has several items.
    if all(finish_reasons) and not text_in(span, "gen_ai.response.id").startswith("resp_"):
        items = items[:1]
    return _Output(converted(items, "assistant"), first_text(*finish_reasons), was_cut)


def _from_list(span: Span) -> _Output:
    items, has_gaps = listed_in(span, "llm.output_messages")
    if not items:
        items, has_gaps = listed_in(span, "gen_ai.completion")
    logged = [object_at(item, "message") or item for item in items]
    if not logged:
        choices, has_gaps = listed_in(span, "llm.choices")
        logged = [{"content": object_at(item, "completion").get("text")} for item in choices[:1]]
    # These are the pieces of one reply, unless the request asked for several.
    choice_count = as_object(json_in(span, "llm.invocation_parameters")[0]).get("n")
    are_choices = all("finish_reason" in item and item.get("role") != "thinking" for item in logged)
    if are_choices or choice_count not in (None, 1):
        logged = logged[:1]
    logged = [_as_thinking(item) if item.get("role") == "thinking" else item for item in logged]
    reason = first_text(*(item.get("finish_reason") for item in logged))
    # Some SDKs keep the first attributes, and some the last. Those that follow a reply tell which.
    may_lack_end = span.dropped_attributes and not reason and not _finish_reason(span)
    return _Output(converted(logged, "assistant"), reason, has_gaps or may_lack_end)


def _as_thinking(item: Json) -> Json:
    return {"reasoning_content": item.get("content")}


def _from_events(span: Span) -> _Output:
    events, was_cut = events_in(span)
    for name, fields in events:
        if name == CHOICE:
            message = fields.get("message", fields)
            if "role" in as_object(decoded(message)):
                message = decoded(message)
            reason = as_text(fields.get("finish_reason"))
            messages = converted([message], "assistant")
            if "tool_calls" in fields:
                messages = converted([{"tool_calls": fields["tool_calls"]} | messages[0]])
            return _Output(messages, reason, was_cut)
    return _Output([])


def _from_ai_sdk(span: Span) -> _Output:
    calls, was_cut = json_in(span, "ai.response.toolCalls")
    message = {
        "content": text_in(span, "ai.response.text", "ai.response.object", "ai.result.text"),
        "reasoning_content": text_in(span, "ai.response.reasoning"),
        "tool_calls": calls,
    }
    return _Output(converted([message], "assistant"), was_cut=was_cut)


def _from_result(span: Span) -> _Output:
    """Return the reply in what the app was given back."""
    result, was_cut = json_in(span, *_RESULT_KEYS)
    if isinstance(result, str):
        return _Output(converted([result], "assistant"))
    if isinstance(result, list):
        result = {"message": next(iter(as_objects(result)), {})}
    result = as_object(result)
    generations = as_list(result.get("generations"))  # LangChain
    if generations:
        generation = as_object(next(iter(as_list(generations[0])), {}))
        reason = as_text(object_at(generation, "generation_info").get("finish_reason"))
        return _Output(converted([as_text(generation.get("text"))], "assistant"), reason, was_cut)
    choice = next(iter(as_objects(result.get("choices") or result.get("candidates"))), result)
    reason = first_text(choice.get("finish_reason"), choice.get("stop_reason"))
    return _Output(of_response(result), reason, was_cut)


def _finish_reason(span: Span) -> str:
    reasons = decoded(span.attributes.get("gen_ai.response.finish_reasons"))
    keys = ("llm.finish_reason", "gen_ai.response.finish_reason", "ai.response.finishReason")
    return first_text(reasons, *as_list(reasons), text_in(span, *keys))


def _document(span: Span, message: Json, finish_reason: str | None) -> Json:
    return {
        "id": text_in(span, "gen_ai.response.id", "ai.response.id") or None,
        "model": text_in(span, "gen_ai.response.model", "llm.model_name") or None,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": _usage(span),
    }


def _usage(span: Span) -> Json:
    prompt = count_in(span, *INPUT_TOKEN_KEYS)
    cached = count_in(span, *_CACHE_READ_KEYS)
    written = count_in(span, *_CACHE_WRITE_KEYS)
    in_cache = (cached or 0) + (written or 0)
    if prompt is not None and prompt < in_cache:  # It is Anthropic's count, which leaves these out.
        prompt += in_cache
    return {
        "prompt_tokens": prompt,
        "completion_tokens": count_in(span, *_OUTPUT_TOKEN_KEYS),
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
    }


def _failure(span: Span) -> str:
    """Return what went wrong, or "" if the call did not fail."""
    kind = text_in(span, "error.type")
    if span.failure is None and not kind:
        return ""
    messages = [event.fields.get("exception.message") for event in span.events]
    return first_text(span.failure, *messages, kind, "The span ended in an error.")


def _failed_ending(span: Span, failure: str) -> Ending:
    status = count_in(span, "http.response.status_code", "http.status_code", "error.type")
    if status is None and (in_message := _STATUS_IN_MESSAGE.search(failure)):
        status = int(in_message[1])
    if status is None or status < 400:
        return Ending(None, [], b"", error=failure)
    return Ending(status, [], json_bytes({"error": {"message": failure}}))
