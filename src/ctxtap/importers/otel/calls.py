"""Makes a recorded call of a span."""

from dataclasses import dataclass, replace

from ctxtap.clients.logs import text_of
from ctxtap.importers import chat_urls
from ctxtap.importers.otel import reply, request
from ctxtap.importers.otel.attributes import count_in, json_in, text_in
from ctxtap.importers.otel.spans import Span
from ctxtap.importers.recordings import RecordedCall, json_bytes, ms_between
from ctxtap.store.intake import Ending
from ctxtap.wire import urls
from ctxtap.wire.formats import registry
from ctxtap.wire.json_values import Json, as_object

# The formats whose SDKs take a body's fields as their arguments.
_ENDPOINTS = {
    "openai-chat": chat_urls.CHAT,
    "openai-completions": "/completions",
    "openai-responses": "/responses",
    "anthropic-messages": "/messages",
}
# Enough of a text to tell it from another, and little enough to survive a limit on length.
_OPENING_LENGTH = 50


@dataclass(frozen=True)
class SpanCall:
    """A call, with what tells whether another span is of the same one."""

    call: RecordedCall
    question: str
    """The start of its last message."""
    answer: str
    """The start of its reply, and the names of the tools that it calls."""
    is_damaged: bool
    is_exact: bool
    """It has the body that was sent."""


def call_of(span: Span) -> SpanCall | None:
    """Return the call that a span stands for, or None if the span has none of its text."""
    asked = request.rebuild(span)
    if asked is None:
        return None
    answered = reply.rebuild(span)
    call = _exact_call(span, request.sent_body(span, asked), answered.ending)
    is_exact = call is not None
    if call is None:
        call = RecordedCall(
            body=json_bytes(asked.body),
            url=_url(span, chat_urls.CHAT),
            ending=answered.ending,
            unrecorded=asked.unrecorded,
            warnings=answered.warnings,
        )
    assert call.ending
    ending = replace(call.ending, total_ms=ms_between(span.start_ns, span.end_ns))
    tools = [tool["function"]["name"] for tool in answered.message.get("tool_calls", ())]
    return SpanCall(
        call=replace(call, time_ns=span.start_ns, ending=ending, rebuilt=True),
        question=text_of(asked.body["messages"][-1])[:_OPENING_LENGTH],
        answer=text_of(answered.message)[:_OPENING_LENGTH] + " ".join(tools),
        is_damaged=asked.is_damaged and not is_exact,
        is_exact=is_exact,
    )


def _exact_call(span: Span, body: Json | None, rebuilt: Ending) -> RecordedCall | None:
    """Return the call with the body that was sent, if its response can be had in that format."""
    if body is None:
        return None
    result, was_cut = json_in(span, "output.value")
    response = b"" if was_cut or span.failure is not None else json_bytes(as_object(result))
    format = registry.recognise("", body, response)
    if format is None or format.name not in _ENDPOINTS:
        return None
    call = RecordedCall(json_bytes(body), _url(span, _ENDPOINTS[format.name]), ending=rebuilt)
    if response and format.answers(as_object(result)):
        return replace(call, ending=Ending(200, [], response))
    return call if rebuilt.status != 200 else None


def _url(span: Span, endpoint: str) -> str:
    provider = text_in(span, "llm.provider", "gen_ai.provider.name", "gen_ai.system", "llm.system")
    address = text_in(span, "gen_ai.openai.api_base", "url.full") or _origin(span)
    return chat_urls.rebuilt_url(provider, address, endpoint)


def _origin(span: Span) -> str:
    host = text_in(span, "server.address")
    if not host or "://" in host:
        return host
    port = count_in(span, "server.port")
    if port in (None, 443):
        return f"https://{host}"
    plain = f"http://{host}:{port}"
    return plain if port == 80 or urls.is_loopback(plain) else f"https://{host}:{port}"
