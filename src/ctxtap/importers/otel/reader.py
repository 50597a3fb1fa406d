"""Reads a file of spans in passes, so that only an outline of each span is held between them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ctxtap.clients.identity import Identity
from ctxtap.errors import InputError
from ctxtap.importers.json_records import Records
from ctxtap.importers.otel import duplicates, events
from ctxtap.importers.otel.attributes import is_model_call, is_tool_call, session_of, text_in
from ctxtap.importers.otel.calls import call_of
from ctxtap.importers.otel.duplicates import Candidate, Outline
from ctxtap.importers.otel.spans import Span, SpanKey, is_record
from ctxtap.importers.outcomes import ENTRY_ERRORS
from ctxtap.importers.recordings import (
    RecordedCall,
    RecordingEntry,
    bad_entry,
)
from ctxtap.text import clip, plural
from ctxtap.wire.json_values import Json

_GENAI_ADVICE = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true (SPAN_ONLY in newer versions) "
    "and record again. If the messages went out as log records, put those in the same file."
)
# How to record content, by an attribute that only that instrumentation writes.
_ADVICE = {
    "openinference.span.kind": "Unset the OPENINFERENCE_HIDE_* variables, and record again.",
    "ai.operationId": "Set recordInputs in experimental_telemetry to true, and record again.",
    "model_request_parameters": "Set include_content=True, and record again.",
    "metadata.user_api_key_hash": "Set turn_off_message_logging to false, and record again.",
    **dict.fromkeys(
        ("llm.request.type", "gen_ai.is_streaming"),
        "Set TRACELOOP_TRACE_CONTENT=true, and record again.",
    ),
}


def read(name: str, records: Records) -> Iterator[RecordingEntry]:
    """Yield an entry for each model call in a file of telemetry, and for each bad record."""
    expected = events.count_log_events(_objects(records, only_logs=True))
    outlines: dict[SpanKey, Outline] = {}
    candidates: list[Candidate] = []
    bad: list[RecordingEntry] = []
    for number, span in enumerate(events.joined_spans(_objects(records, bad=bad), expected)):
        outlines[span.key] = Outline(span.parent, session_of(span), is_tool_call(span))
        if is_model_call(span):
            candidates.append(_candidate(number, span))
    yield from bad
    if not candidates:
        raise InputError(
            f"{name} is OpenTelemetry data, with no span of a call to a model. "
            "Record with a GenAI, OpenLLMetry or OpenInference instrumentation."
        )

    chosen = {call.number: call for call in duplicates.chosen(candidates, outlines)}
    without_content = 0
    advice = ""
    for number, span in enumerate(events.joined_spans(_objects(records), expected)):
        if number not in chosen:
            continue
        if chosen[number].has_content:
            session = session_of(span) or duplicates.session_for(span.key, outlines)
            where = f"{name}, span {clip(span.key[1], 40) or number + 1}"
            yield RecordingEntry(where, partial(_parse, span, session))
        else:
            without_content += 1
            advice = advice or _advice_for(span)
    if without_content:
        problem = f"{name} has {plural(without_content, 'model call')} recorded without content."
        yield bad_entry(name, InputError(f"{problem} {advice}"))


def _objects(
    records: Records, bad: list[RecordingEntry] | None = None, only_logs: bool = False
) -> Iterator[Json]:
    """Yield the records that hold telemetry, and add an entry to `bad` for each of the others."""
    for record in records():
        if only_logs and b"logRecords" not in record.data and b"log_records" not in record.data:
            continue
        try:
            fields = record.read()
            if not is_record(fields):
                raise InputError(f"{record.name} is not OTLP JSON, as the rest of the file is.")
        except InputError as error:
            if bad is not None:
                bad.append(bad_entry(record.where, InputError(str(error))))
        else:
            yield fields


def _candidate(number: int, span: Span) -> Candidate:
    candidate = Candidate(
        number,
        span.key,
        span.scope,
        span.start_ns or 0,
        span.end_ns or 0,
        text_in(span, "gen_ai.response.id"),
    )
    try:
        found = call_of(span)
    except ENTRY_ERRORS:  # It is parsed again as an entry, and named then.
        return replace(candidate, has_content=True, is_damaged=True)
    if found is None:
        return candidate
    call = found.call
    return replace(
        candidate,
        has_content=True,
        is_damaged=found.is_damaged,
        question=found.question,
        answer=found.answer,
        merit=(not found.is_damaged, not call.warnings, found.is_exact, -len(call.unrecorded)),
    )


def _parse(span: Span, session: str) -> RecordedCall:
    found = call_of(span)
    assert found
    return replace(found.call, identity=Identity(session=session) if session else None)


def _advice_for(span: Span) -> str:
    return next((text for key, text in _ADVICE.items() if key in span.attributes), _GENAI_ADVICE)
