"""Reads LiteLLM's logging payload, and the rows of its proxy's spend log.

They hold what the app gave LiteLLM, which it then translated for the provider. So the request is
rebuilt in the app's format, and has no URL unless the provider took it in that format too.
"""

import re
from dataclasses import replace

from ctxtap.clients.identity import Identity
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.errors import InputError
from ctxtap.importers import chat_messages, chat_urls
from ctxtap.importers.json_text import decoded
from ctxtap.importers.recordings import (
    RecordedCall,
    json_bytes,
    lost_reply,
    moment_ns,
    ms_between,
    recorded_ending,
)
from ctxtap.importers.request_settings import sent_fields
from ctxtap.store.intake import Ending
from ctxtap.wire.json_values import Json, as_list, as_object, as_text, first_text, object_at

_MODEL_CALL = re.compile(r"completion|responses$|messages|generate_content|pass_?through|^$")
_REDACTED = b'"redacted-by-litellm"'
_TRUNCATED = re.compile(rb"litellm_truncated|truncated by litellm")
_NO_PROMPT = (
    "Set LiteLLM's turn_off_message_logging to false, "
    "or for a spend log, store_prompts_in_spend_logs to true."
)


class NoPromptError(InputError):
    """The record is of a model call, and does not say what was sent. The message is advice."""


def is_record(record: Json) -> bool:
    payload = _payload(record)
    if "request" in payload or "request_body" in payload:
        return False
    return "model" in payload and ("call_type" in payload or "model_parameters" in payload)


def parse(record: Json) -> RecordedCall | None:
    """Return the call in a record, or None if it is of another kind, such as an embedding."""
    payload = _payload(record)
    call_type = as_text(payload.get("call_type"))
    if not _MODEL_CALL.search(call_type):
        return None
    fields, path = _request(payload, call_type)
    body = json_bytes(fields)
    if _REDACTED in body:
        raise NoPromptError(_NO_PROMPT)
    started_ns = moment_ns(payload.get("startTime", payload.get("start_time")))
    ending, warnings = _ending(payload, path)
    if ending:
        ending = _timed(ending, payload, started_ns)
    # `trace_id` is left alone: it is made up for each call, unless the app gave one.
    session = as_text(payload.get("session_id")) if "trace_id" in payload else ""
    return RecordedCall(
        body=body,
        url=chat_urls.rebuilt_url(
            as_text(payload.get("custom_llm_provider")), as_text(payload.get("api_base")), path
        ),
        time_ns=started_ns,
        ending=ending,
        rebuilt=True,
        identity=Identity(session=session) if session else None,
        unrecorded=_unrecorded(payload, call_type, fields, body),
        warnings=warnings,
    )


def _payload(record: Json) -> Json:
    """Return the payload, which a callback that logs all its arguments has among them."""
    return object_at(record, "standard_logging_object") or record


def _parameters(payload: Json) -> Json | None:
    """Return the request's fields besides its messages, or None if they are not logged."""
    for key in ("proxy_server_request", "model_parameters", "optional_params"):
        value = decoded(payload.get(key))
        if isinstance(value, dict) and (value or key != "proxy_server_request"):
            return sent_fields(as_object(value.get("body")) or value)
    return None


def _request(payload: Json, call_type: str) -> tuple[Json, str]:
    """Return the request's body, and the path that names its format."""
    fields = {"model": payload["model"]} | (_parameters(payload) or {})
    fields.pop("metadata", None)  # The proxy puts its own records of keys and headers here.
    logged = decoded(payload.get("messages")) or fields.pop("messages", None)
    logged = logged or fields.pop("input", None) or fields.pop("prompt", None)
    if not logged:
        raise NoPromptError(_NO_PROMPT)
    if isinstance(logged, str):
        if logged.startswith("[{"):
            raise NoPromptError("LiteLLM's callback cut the messages. Log with another one.")
        logged = [{"role": "user", "content": logged}]

    if "responses" in call_type:
        return fields | {"input": logged}, "/responses"
    messages = as_list(logged) or [logged]
    if "text_completion" in call_type:
        return fields | {"prompt": as_object(messages[0]).get("content")}, "/completions"
    if call_type not in ("", "completion", "acompletion"):
        # The request is in the provider's own format, and the reply is logged in OpenAI's.
        system = fields.pop("system", None)
        messages = chat_messages.with_system(system, chat_messages.converted(messages))
        if "tools" in fields:
            fields["tools"] = chat_messages.tool_definitions(fields["tools"])
    return fields | {"messages": messages}, chat_urls.CHAT


def _unrecorded(
    payload: Json, call_type: str, fields: Json, body: bytes
) -> tuple[UnrecordedPart, ...]:
    parts: list[UnrecordedPart] = []
    is_cut = bool(_TRUNCATED.search(body))
    has_system = "instructions" in fields or chat_messages.has_system(fields.get("messages"))
    # Other APIs take the system prompt beside the messages, where not every version logs it.
    takes_system_apart = "completion" not in call_type and call_type != ""
    if is_cut or (takes_system_apart and not has_system):
        parts.append("system")
    if is_cut:
        parts.append("history")
    if _parameters(payload) is None:
        parts += ["tools", "settings"]
    elif is_cut and "tools" in fields:
        parts.append("tools")
    return tuple(parts)


def _ending(payload: Json, path: str) -> tuple[Ending | None, tuple[Notice, ...]]:
    """Return how the call ended, and a warning if its reply cannot be had."""
    failure = object_at(payload, "error_information")
    error = first_text(payload.get("error_str"), failure.get("error_message"))
    if error or payload.get("status") == "failure":
        error = error or "LiteLLM logged the call as failed."
        ending = recorded_ending(failure.get("error_code"), [], b"")
        if ending.status:
            return replace(ending, body=json_bytes({"error": {"message": error}})), ()
        return replace(ending, error=error), ()

    response = decoded(payload.get("response"))
    if not response:
        return None, (lost_reply("LiteLLM logged this call without its reply."),)
    body = json_bytes(response)
    if _REDACTED in body or _TRUNCATED.search(body):
        return None, (lost_reply("LiteLLM redacted or cut the reply, so it is left out."),)
    if ("output" if path == "/responses" else "choices") in as_object(response):
        return Ending(200, [], body), ()
    messages = chat_messages.of_response(response) if isinstance(response, dict) else []
    if not messages or path != chat_urls.CHAT:
        return None, (lost_reply("The reply is left out, because it is in no known shape."),)
    document = {
        "id": response.get("id"),
        "choices": [
            {
                "message": chat_messages.one_reply(messages),
                "finish_reason": response.get("stop_reason"),
            }
        ],
        "usage": {key: payload.get(key) for key in ("prompt_tokens", "completion_tokens")},
    }
    return Ending(200, [], json_bytes(document)), ()


def _timed(ending: Ending, payload: Json, started_ns: int | None) -> Ending:
    total_ms = ms_between(started_ns, moment_ns(payload.get("endTime", payload.get("end_time"))))
    first_byte_ms = None
    if payload.get("stream"):  # Otherwise this time is only a copy of the end.
        first_byte_ms = ms_between(started_ns, moment_ns(payload.get("completionStartTime")))
    return replace(ending, first_byte_ms=first_byte_ms, total_ms=total_ms)
