"""Reads logs of JSON records, whichever tool wrote them.

A file in which no record is a call gets one error. In any other, each bad record is named.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ctxtap.errors import InputError
from ctxtap.importers import (
    claude_tap,
    claude_trace,
    json_records,
    litellm,
    other_files,
    plain_records,
)
from ctxtap.importers.json_records import Record, Records
from ctxtap.importers.otel import reader as otel_reader
from ctxtap.importers.otel import spans as otel_spans
from ctxtap.importers.outcomes import ENTRY_ERRORS
from ctxtap.importers.recordings import (
    RecordedCall,
    RecordingEntry,
    RecordingFile,
    bad_entry,
    is_model_call,
    ready_entry,
)
from ctxtap.text import plural
from ctxtap.wire.json_values import Json, as_object


def read_streamed(file: RecordingFile) -> Iterator[RecordingEntry] | None:
    """Return the entries of JSON lines of any size, or None for any other file."""
    records = json_records.streamed(file)
    return _read(file, records, "JSON lines") if records else None


def read(file: RecordingFile) -> Iterator[RecordingEntry] | None:
    """Return the entries of any other file of JSON records, or None if it has none."""
    records = json_records.loaded(file)
    return _read(file, records, "JSON") if records else None


def _read(file: RecordingFile, records: Records, form: str) -> Iterator[RecordingEntry]:
    """Return the entries, once the first record that is of any use has shown what the file is."""
    sample: Json | None = None
    first_error: Exception | None = None
    count = 0
    for record in records():
        count += 1
        try:
            fields = record.read()
            sample = sample or fields
            if otel_spans.is_record(fields):
                return otel_reader.read(file.name, records)
            if _is_of_known_tool(fields) or any(map(is_model_call, _calls(record, fields))):
                return _entries(file.name, records)
        except ENTRY_ERRORS as error:
            first_error = first_error or error

    if count == 0 or (count == 1 and _has_own_reason(sample, first_error)):
        return _entries(file.name, records)
    if sample is None and isinstance(first_error, InputError):
        raise InputError(
            f"{file.name} has no JSON object in it. {first_error} {other_files.EXPECTED}"
        )
    kind = other_files.kind_of_json(sample or {}, form)
    if count == 1:
        raise kind.error(f"{file.name} is not a model request. It")
    raise kind.error(file.name)


def _has_own_reason(fields: Json | None, error: Exception | None) -> bool:
    """Return whether a file's only record is better explained by its own error than by its keys."""
    if fields is None:
        return True
    if other_files.kind_of_record(fields):
        return False
    wraps_request = any("messages" in as_object(value) for value in fields.values())
    return bool(error) or wraps_request or "request" in fields or "request_body" in fields


def _is_of_known_tool(fields: Json) -> bool:
    if claude_tap.is_bundle(fields) or litellm.is_record(fields):
        return True
    is_tap = claude_tap.is_record(fields) and "turn" in fields
    return is_tap or (claude_trace.is_record(fields) and "logged_at" in fields)


def _entries(name: str, records: Records) -> Iterator[RecordingEntry]:
    """Yield the entries. What a tool logs in the normal course and we cannot use is summed up."""
    other_requests = 0
    without_prompt: Counter[str] = Counter()
    has_entries = False
    for record in records():
        try:
            fields = record.read()
            calls = _calls(record, fields)
            if _is_of_known_tool(fields):
                calls = list(filter(is_model_call, calls))
        except litellm.NoPromptError as error:
            without_prompt[str(error)] += 1
            continue
        except ENTRY_ERRORS as error:
            yield bad_entry(record.where, error)
            continue
        other_requests += not calls
        for number, call in enumerate(calls, 1):
            has_entries = True
            where = f"{record.where}, call {number}" if len(calls) > 1 else record.where
            yield ready_entry(where, call)

    for advice, count in without_prompt.items():
        problem = f"{name} has {plural(count, 'model call')} logged without content."
        yield bad_entry(name, InputError(f"{problem} {advice}"))
    if other_requests and not has_entries and not without_prompt:
        raise InputError(
            f"{name} logs {plural(other_requests, 'request')}, and none is a call to a model. "
            "Import the log of a session in which the model was asked something."
        )


def _calls(record: Record, fields: Json) -> list[RecordedCall]:
    """Return the calls in one record."""
    if claude_tap.is_bundle(fields):
        return claude_tap.parse_bundle(fields)
    if claude_trace.is_record(fields):
        return [claude_trace.parse(fields)]
    if claude_tap.is_record(fields):
        return claude_tap.parse(fields)
    if litellm.is_record(fields):
        call = litellm.parse(fields)
        return [replace(call, earlier_reading=RecordedCall(record.data))] if call else []
    is_wrapped = "request" in fields or "request_body" in fields
    if not is_wrapped and (kind := other_files.kind_of_record(fields)):
        raise kind.error(record.name)
    call = plain_records.parse(fields, record.data)
    return [replace(call, rebuilt=call.rebuilt or record.rebuilt)]
