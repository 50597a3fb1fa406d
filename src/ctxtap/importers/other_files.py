"""Says in one line what a file that cannot be imported seems to be, and what to do instead."""

import re
from dataclasses import dataclass

from ctxtap.errors import InputError
from ctxtap.wire.json_values import Json, as_objects, object_at

_RECORD = "Record the calls with `ctxtap run -- COMMAND`."
_OTLP = "Export the spans as OTLP JSON, as the collector's file exporter does."
_EITHER = "Export its spans as OTLP JSON, or record the calls with `ctxtap run -- COMMAND`."
_EXPORT_OR_RECORD = "Export its calls as JSON, or record them with `ctxtap run -- COMMAND`."
_UNPACK = "Unpack it, and import what it holds."
EXPECTED = (
    "Expected request bodies, HAR, VCR, flows, OTLP JSON, or a log of Claude Code, Codex, "
    "claude-trace, claude-tap or LiteLLM."
)
_MOST_KEYS_NAMED = 8
# A key that is longer, or has other characters, may be data such as a credential.
_PLAIN_KEY = re.compile(r"[A-Za-z_@$][A-Za-z_.@$ -]{0,28}\d{0,2}")


@dataclass(frozen=True)
class Kind:
    """A kind of file that is not read."""

    description: str
    next_step: str

    def error(self, subject: str) -> InputError:
        return InputError(f"{subject} seems to be {self.description}. {self.next_step}")


def _lacking_prompt(description: str, command: str) -> Kind:
    return Kind(
        f"{description}, which lacks the system prompt and tools",
        f"Record the calls with `ctxtap run -- {command}`.",
    )


_GEMINI_CLI = _lacking_prompt("a Gemini CLI chat log", "gemini")
_OPENCODE = _lacking_prompt("opencode's storage or export", "opencode")
_LANGFUSE = Kind("a Langfuse export", _EITHER)
_LANGSMITH = Kind("a LangSmith export", _EITHER)
_CHAT_EXPORT = Kind("a chat app's export, which lacks the requests that were sent", _RECORD)
_BATCH_RESULTS = Kind("the results of a batch, with no requests", "Import its input file.")
_APP_LOG = Kind("an application's JSON log, with no model requests", _RECORD)

# A record is of a kind if it has all the keys.
_BY_KEYS: list[tuple[set[str], Kind]] = [
    ({"sessionId", "projectHash"}, _GEMINI_CLI),
    ({"sessionId", "messageId", "type", "message"}, _GEMINI_CLI),
    ({"info", "messages"}, _OPENCODE),
    ({"info", "parts"}, _OPENCODE),
    ({"sessionID", "id"}, _OPENCODE),
    ({"sessionID", "part"}, _OPENCODE),
    ({"projectID", "directory"}, _OPENCODE),
    ({"traceId", "type", "startTime"}, _LANGFUSE),
    ({"trace_id", "type", "start_time", "project_id"}, _LANGFUSE),
    ({"observations"}, _LANGFUSE),
    ({"htmlPath"}, _LANGFUSE),
    ({"projectId", "timestamp", "input"}, _LANGFUSE),
    ({"run_type"}, _LANGSMITH),
    ({"dotted_order"}, _LANGSMITH),
    ({"traceID", "spans"}, Kind("Jaeger's own JSON", _OTLP)),
    ({"traceId", "localEndpoint"}, Kind("Zipkin's JSON", _OTLP)),
    ({"context.span_id"}, Kind("a table of spans from Phoenix", _OTLP)),
    ({"mapping", "current_node"}, _CHAT_EXPORT),
    ({"chat_messages", "uuid"}, _CHAT_EXPORT),
    ({"custom_id", "response", "error"}, _BATCH_RESULTS),
    ({"custom_id", "result"}, _BATCH_RESULTS),
]
_BY_START: list[tuple[bytes, Kind]] = [
    (
        rb"SQLite format 3\x00",
        Kind("a SQLite database", _EXPORT_OR_RECORD),
    ),
    (rb"\x1f\x8b", Kind("a gzip file", _UNPACK)),
    (rb"PK\x03\x04", Kind("a zip archive", _UNPACK)),
    (rb"\x28\xb5\x2f\xfd", Kind("a zstd file", _UNPACK)),
    (rb"BZh\d|\xfd7zXZ", Kind("a compressed file", _UNPACK)),
    (rb".{257}ustar", Kind("a tar archive", _UNPACK)),
    (rb"PAR1", Kind("a Parquet file", "Write its request bodies as JSON lines.")),
    (
        rb"(?:\x00...)?\x0a.{1,5}\x0a.*\x0a[\x0c-\x16](?:service\.name|telemetry\.sdk\.\w+)\x12",
        Kind("OTLP protobuf", _OTLP),
    ),
]
_BY_TEXT: list[tuple[str, Kind]] = [
    (r"^# aider chat started at ", _lacking_prompt("aider's chat history in Markdown", "aider")),
    (r"^TO LLM \d{4}-", Kind("aider's LLM history, which is not the requests", _RECORD)),
    (r"^# \d{4}-\d\d-\d\d [\d:.]+\n\+", _lacking_prompt("aider's input history", "aider")),
    (
        r"\A\s*<(?:!doctype html|html)",
        Kind("an HTML page", "If it is a log's viewer, import the .jsonl file beside it."),
    ),
]


def kind_of_record(record: Json) -> Kind | None:
    """Return the kind of export that a JSON object is from, if it is one that we know.

    Some of these would pass for a request, and be misread as all that the model was given.
    """
    if "model" in record and any("role" in turn for turn in as_objects(record.get("messages"))):
        return None
    holders = [record]
    if "model" not in record:  # An API's answer wraps its list.
        holders += [object_at(record, "trace"), *as_objects(record.get("data"))[:1]]
        holders += as_objects(record.get("runs"))[:1]
    for keys, kind in _BY_KEYS:
        if any(keys <= holder.keys() for holder in holders):
            return kind
    return None


def kind_of_json(record: Json, form: str) -> Kind:
    """Return what to call JSON that holds no model call. `form` is such as "JSON lines"."""
    if known := kind_of_record(record):
        return known
    if "choices" in record or "candidates" in record or "stop_reason" in record:
        return Kind("a model's response, with no request", "Import the JSON that the app posts.")
    has_level = not {"level", "levelname", "severity", "log.level"}.isdisjoint(record)
    if has_level and not {"message", "msg", "event"}.isdisjoint(record):
        return _APP_LOG
    keys = [key for key in record if _PLAIN_KEY.fullmatch(key)]
    if not keys:
        return Kind(f"{form} of an unknown kind", EXPECTED)
    named = ", ".join(keys[:_MOST_KEYS_NAMED])
    if len(record) > len(keys[:_MOST_KEYS_NAMED]):
        named += " and more"
    return Kind(f"{form} with the keys {named}", EXPECTED)


def kind_of_binary(start: bytes) -> Kind | None:
    """Return the kind of binary file that starts with these bytes, if it is a known one."""
    for pattern, kind in _BY_START:
        if re.match(pattern, start, re.DOTALL):
            return kind
    return None


def kind_of_text(start: str) -> Kind | None:
    """Return the kind of file that starts with this text, or None if that is broken JSON."""
    for pattern, kind in _BY_TEXT:
        if re.search(pattern, start, re.MULTILINE | re.IGNORECASE):
            return kind
    if re.match(r'\s*(?:\{|\[\s*[\[{"]|\[\s*$)', start):
        return None
    if not start.strip():
        return Kind("empty", "Check that the recorder wrote to it.")
    if "\x00" in start:
        return Kind("a binary file", EXPECTED)
    if _is_table(start):
        return Kind("a CSV table", "Export the calls as JSON lines, each a request body.")
    return Kind("plain text", EXPECTED)


def _is_table(start: str) -> bool:
    header, *rows = start.strip().splitlines()
    names = [name.strip('" ') for name in re.split(r"[,;\t]", header)]
    return bool(rows) and len(names) > 1 and all(map(_PLAIN_KEY.fullmatch, filter(None, names)))
