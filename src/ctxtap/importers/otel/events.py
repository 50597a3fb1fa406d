"""Gives each span the log records that were written in it.

Some instrumentations leave a call's messages out of its span, and send them as log records. Those
may stand anywhere in the file, so a span is held back until all of its own have come.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ctxtap.importers.otel.attributes import is_model_call
from ctxtap.importers.otel.spans import Event, Span, SpanKey, log_events_in, spans_in
from ctxtap.wire.json_values import Json

DETAILS = "gen_ai.client.inference.operation.details"
"""The event that holds a whole call, in the attributes that a span would have."""
CHOICE = "gen_ai.choice"


def count_log_events(records: Iterable[Json]) -> Counter[SpanKey]:
    """Return how many log records each span has."""
    return Counter(key for record in records for key, _event in log_events_in(record))


def joined_spans(records: Iterable[Json], expected: Counter[SpanKey]) -> Iterator[Span]:
    """Yield every span with its log records, and a span for each call that has only log records."""
    waiting: dict[SpanKey, Span] = {}
    logged: dict[SpanKey, list[Event]] = defaultdict(list)
    for record in records:
        touched = []
        for span in spans_in(record):
            if expected[span.key]:
                waiting[span.key] = span
                touched.append(span.key)
            else:
                yield _with_events(span, [])
        for key, event in log_events_in(record):
            logged[key].append(event)
            touched.append(key)
        for key in touched:
            if key in waiting and len(logged[key]) >= expected[key]:
                yield from _joined(waiting.pop(key), logged.pop(key))
    for key, events in logged.items():
        yield from _spans_of_events(key, _by_call(events))


def _joined(span: Span, events: list[Event]) -> Iterator[Span]:
    calls = _by_call(events)
    if len(calls) == 1 and is_model_call(span):
        yield _with_events(span, events)
    else:  # They were written in a span of the app's own.
        yield _with_events(span, [])
        yield from _spans_of_events(span.key, calls)


def _by_call(events: list[Event]) -> list[list[Event]]:
    """Return the events of each call. A call's messages come before its choices."""
    calls: list[list[Event]] = []
    previous = DETAILS
    for event in events:
        if previous == DETAILS or (previous == CHOICE and event.name.endswith(".message")):
            calls.append([])
        calls[-1].append(event)
        previous = event.name
    return calls


def _spans_of_events(parent: SpanKey, calls: list[list[Event]]) -> Iterator[Span]:
    for number, events in enumerate(calls, 1):
        span = Span(
            key=(parent[0], f"{parent[1]}/{number}"),
            parent=parent,
            start_ns=events[0].time_ns,
            attributes={"gen_ai.system": events[0].fields.get("gen_ai.system")},
        )
        if any(event.name == DETAILS or event.name.endswith(".message") for event in events):
            span = _with_events(span, events)
            yield replace(span, attributes={"gen_ai.operation.name": "chat"} | span.attributes)


def _with_events(span: Span, logged: list[Event]) -> Span:
    """Return a span with more events, and with the attributes that its events hold for it."""
    events = (*span.events, *logged)
    attributes: Json = {}
    for event in events:
        if event.name in (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"):
            attributes |= event.fields
    return replace(span, events=events, attributes=attributes | span.attributes)
