"""Decodes spans and log records: OTLP JSON, and what Python's console exporter prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ctxtap.importers.json_text import decoded
from ctxtap.importers.recordings import moment_ns
from ctxtap.wire.json_values import Json, as_list, as_object, as_objects, as_text, object_at

type SpanKey = tuple[str, str]
"""The ids of a trace, and of a span in it."""

# Grafana Tempo calls the resources "batches", and early versions of OTLP had no "scope".
_SPAN_LEVELS = (("resourceSpans", "batches"), ("scopeSpans", "instrumentationLibrarySpans"))
_LOG_LEVELS = (("resourceLogs",), ("scopeLogs", "instrumentationLibraryLogs"))
# The SDKs' usual limit on a span's attributes, and on its events.
_USUAL_LIMIT = 128


@dataclass(frozen=True)
class Event:
    """An event of a span, or a log record."""

    name: str
    fields: Json
    """Its attributes, and the fields of its body."""
    time_ns: int | None = None


@dataclass(frozen=True)
class Span:
    key: SpanKey
    parent: SpanKey | None = None
    name: str = ""
    scope: str = ""
    """The name of the instrumentation that wrote it."""
    start_ns: int | None = None
    end_ns: int | None = None
    attributes: Json = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    failure: str | None = None
    """The message of its status, if that is an error. It may be empty."""
    dropped_attributes: bool = False
    dropped_events: bool = False


def is_record(record: Json) -> bool:
    """Return whether a JSON object holds telemetry."""
    if any(_field(record, name) is not None for name in ("resourceSpans", "resourceLogs")):
        return True
    if _field(record, "resourceMetrics") is not None:
        return True
    return _is_lone_span(record) or any(_scopes(_unwrapped(record), _SPAN_LEVELS))


def spans_in(record: Json) -> Iterator[Span]:
    if _is_lone_span(record):
        yield _console_span(record) if "context" in record else _span(record, "")
    for scope in _scopes(_unwrapped(record), _SPAN_LEVELS):
        library = as_object(scope.get("scope") or _field(scope, "instrumentationLibrary"))
        for span in as_objects(scope.get("spans")):
            yield _span(span, as_text(library.get("name")))


def log_events_in(record: Json) -> Iterator[tuple[SpanKey, Event]]:
    """Yield the log records that are GenAI events, each with the span in which it was written."""
    for scope in _scopes(record, _LOG_LEVELS):
        for log in as_objects(_field(scope, "logRecords")):
            fields = _attributes(log.get("attributes"))
            name = as_text(_field(log, "eventName") or fields.get("event.name"))
            if name.startswith("gen_ai."):
                fields |= as_object(decoded(_value(log.get("body"))))
                time_ns = _time(log, "timeUnixNano") or _time(log, "observedTimeUnixNano")
                yield _key(log, "spanId"), Event(name, fields, time_ns)


def _unwrapped(record: Json) -> Json:
    """Return the telemetry in an answer of Jaeger's or Tempo's API, or else the record itself."""
    return object_at(record, "result") or object_at(record, "trace") or record


def _is_lone_span(record: Json) -> bool:
    if "span_id" in object_at(record, "context"):
        return "attributes" in record and "start_time" in record
    return "attributes" in record and _field(record, "startTimeUnixNano") is not None


def _scopes(record: Json, levels: tuple[tuple[str, ...], tuple[str, ...]]) -> Iterator[Json]:
    for resource_name in levels[0]:
        for resource in as_objects(_field(record, resource_name)):
            for scope_name in levels[1]:
                yield from as_objects(_field(resource, scope_name))


def _span(span: Json, scope: str) -> Span:
    parent = _key(span, "parentSpanId")
    attributes = _attributes(span.get("attributes"))
    status = object_at(span, "status")
    has_failed = status.get("code") in (2, "2", "STATUS_CODE_ERROR", "ERROR")
    return Span(
        key=_key(span, "spanId"),
        parent=parent if parent[1] else None,
        name=as_text(span.get("name")),
        scope=scope,
        start_ns=_time(span, "startTimeUnixNano"),
        end_ns=_time(span, "endTimeUnixNano"),
        attributes=attributes,
        events=_events(span),
        failure=as_text(status.get("message")) if has_failed else None,
        dropped_attributes=bool(_integer(_field(span, "droppedAttributesCount"))),
        dropped_events=bool(_integer(_field(span, "droppedEventsCount"))),
    )


def _console_span(span: Json) -> Span:
    trace_id, span_id = _key(span["context"], "spanId")
    parent_id = as_text(span.get("parent_id"))
    attributes = object_at(span, "attributes")
    status = object_at(span, "status")
    events = _events(span)
    has_failed = "ERROR" in (status.get("status_code"), span.get("status_code"))
    return Span(
        key=(trace_id, span_id),
        parent=(trace_id, parent_id) if parent_id else None,
        name=as_text(span.get("name")),
        start_ns=moment_ns(span.get("start_time")),
        end_ns=moment_ns(span.get("end_time")),
        attributes=attributes,
        events=events,
        failure=as_text(status.get("description")) if has_failed else None,
        # This form does not say what was dropped.
        dropped_attributes=len(attributes) == _USUAL_LIMIT,
        dropped_events=len(events) == _USUAL_LIMIT,
    )


def _events(span: Json) -> tuple[Event, ...]:
    return tuple(
        Event(as_text(event.get("name")), _attributes(event.get("attributes")))
        for event in as_objects(span.get("events"))
    )


def _key(holder: Json, id_name: str) -> SpanKey:
    return as_text(_field(holder, "traceId")), as_text(_field(holder, id_name))


def _field(holder: Json, name: str) -> Any:
    """Return a field by its name in camel case, or by the same in snake case."""
    if name in holder:
        return holder[name]
    return holder.get(_snake_case(name))


@cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def _time(holder: Json, name: str) -> int | None:
    return _integer(_field(holder, name)) or None


def _integer(value: Any) -> int | None:
    """Return a whole number, which OTLP JSON may write as text."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _attributes(pairs: Any) -> Json:
    if isinstance(pairs, dict):
        return dict(pairs)
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in as_objects(pairs)}


def _value(typed: Any) -> Any:
    """Return the plain value of an OTLP `AnyValue`."""
    if not isinstance(typed, dict):
        return typed
    for name, value in typed.items():
        if value is None:
            continue
        if name.startswith("int"):
            return _integer(value)
        if name.startswith("array"):
            return [_value(item) for item in as_list(as_object(value).get("values"))]
        if name.startswith("kvlist"):
            return _attributes(as_object(value).get("values"))
        return value
    return None
