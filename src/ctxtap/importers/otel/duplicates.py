"""Picks one span for each call to a model.

Two instrumentations each write a span for the same call. Usually one span is inside the other.
But a framework that does not pass its context on leaves them side by side, and then only their
times and their content show that they are one call. The span that records the most is kept.
"""

from collections import defaultdict
from dataclasses import dataclass

from ctxtap.importers.otel.spans import SpanKey


@dataclass(frozen=True, slots=True)
class Outline:
    """What is remembered of every span, while its content is not."""

    parent: SpanKey | None
    session: str
    is_tool_call: bool


@dataclass(frozen=True, slots=True)
class Candidate:
    """A span of a model call."""

    number: int
    """Its position among the file's spans."""
    key: SpanKey
    scope: str
    start_ns: int
    end_ns: int
    reply_id: str
    has_content: bool = False
    is_damaged: bool = False
    question: str = ""
    answer: str = ""
    merit: tuple[int, ...] = ()
    """Greater for a span that records more."""


def chosen(candidates: list[Candidate], outlines: dict[SpanKey, Outline]) -> list[Candidate]:
    """Return one candidate for each call."""
    by_key: dict[SpanKey, Candidate] = {}
    nameless = []
    for candidate in candidates:
        if not candidate.key[1]:
            nameless.append(candidate)
        else:
            by_key.setdefault(candidate.key, candidate)  # An exporter that retries repeats a span.
    calls = _without_overlapping(nameless + _without_nested(by_key, outlines))
    return _without_empty_twins(calls)


def session_for(key: SpanKey, outlines: dict[SpanKey, Outline]) -> str:
    """Return the conversation that a span names, or else the nearest span around it."""
    sessions = (outlines[around].session for around in _ancestors(key, outlines))
    return next(filter(None, sessions), "")


def _ancestors(key: SpanKey, outlines: dict[SpanKey, Outline]) -> list[SpanKey]:
    """Return the spans around one, from the inside out."""
    chain: dict[SpanKey, None] = {}
    parent = outlines[key].parent
    while parent and parent in outlines and parent != key and parent not in chain:
        chain[parent] = None
        parent = outlines[parent].parent
    return list(chain)


def _without_nested(
    by_key: dict[SpanKey, Candidate], outlines: dict[SpanKey, Outline]
) -> list[Candidate]:
    depths = {key: len(_ancestors(key, outlines)) for key in by_key}
    inside: dict[SpanKey | None, list[Candidate]] = defaultdict(list)
    for key in sorted(by_key, key=depths.__getitem__, reverse=True):
        calls = _calls_of(by_key[key], inside.pop(key, []))
        inside[_enclosing_call(key, by_key, outlines)] += calls
    return [call for calls in inside.values() for call in calls]


def _enclosing_call(
    key: SpanKey, by_key: dict[SpanKey, Candidate], outlines: dict[SpanKey, Outline]
) -> SpanKey | None:
    for around in _ancestors(key, outlines):
        if around in by_key:
            return around
        if outlines[around].is_tool_call:  # What a tool asks of a model is a call of its own.
            return None
    return None


def _calls_of(outer: Candidate, inner: list[Candidate]) -> list[Candidate]:
    """Return the calls that a span stands for, together with the calls inside it."""
    if not outer.has_content:
        return inner or [outer]
    inner = [call for call in inner if call.has_content]
    if not any(_could_be_same(outer, call) for call in inner):
        return [outer, *inner]
    if len(inner) > 1:  # It sums up a loop, or some attempts.
        return inner
    return [max(inner[0], outer, key=lambda call: call.merit)]


def _could_be_same(outer: Candidate, inner: Candidate) -> bool:
    if outer.is_damaged or inner.is_damaged or outer.question == inner.question:
        return True
    return bool(outer.answer) and outer.answer == inner.answer


def _without_overlapping(candidates: list[Candidate]) -> list[Candidate]:
    """Keep one of the spans that two instrumentations wrote at once, with the same content."""
    groups: list[list[Candidate]] = []
    running: dict[tuple[str, str], list[list[Candidate]]] = defaultdict(list)
    for candidate in sorted(candidates, key=lambda call: call.start_ns):
        alike = running[candidate.question, candidate.answer]
        alike[:] = [group for group in alike if group[0].end_ns > candidate.start_ns]
        for group in alike:
            if candidate.has_content and all(call.scope != candidate.scope for call in group):
                group.append(candidate)
                break
        else:
            groups.append([candidate])
            alike.append(groups[-1])
    return [max(group, key=lambda call: call.merit) for group in groups]


def _without_empty_twins(candidates: list[Candidate]) -> list[Candidate]:
    """Leave out each span that has no content, and whose reply's id is another span's."""
    kept = [call for call in candidates if call.has_content]
    reply_ids = {call.reply_id for call in kept}
    for call in candidates:
        if not call.has_content and not (call.reply_id and call.reply_id in reply_ids):
            kept.append(call)
            reply_ids.add(call.reply_id)
    return kept
