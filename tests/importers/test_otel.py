"""Importing OpenTelemetry spans."""

import json
import re

import pytest
from support import stored_bytes

from ctxtap.errors import InputError
from ctxtap.importers.json_text import salvaged
from ctxtap.importers.readers import read_entries
from ctxtap.wire.formats import registry

START_NS = 1_750_000_000_000_000_000
SCHEMA = {"type": "object"}
TOOL = {"name": "weather", "description": "Gives it.", "parameters": SCHEMA}
CALL = {"name": "weather", "arguments": '{"city":"Nice"}'}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c1", "type": "function", "function": CALL}],
    },
    {"role": "tool", "content": "21C", "tool_call_id": "c1"},
]


def text(content):
    return {"type": "text", "content": content}


CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
GENAI_CONTENT = {
    "gen_ai.system_instructions": [text("Be brief.")],
    "gen_ai.input.messages": [
        {"role": "user", "parts": [text("Weather?")]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1"} | CALL]},
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "response": "21C"}]},
    ],
    "gen_ai.output.messages": [{"role": "assistant", "parts": [text("Mild.")]}],
    "gen_ai.tool.definitions": [{"type": "function"} | TOOL],
}
GENAI = CHAT | {key: json.dumps(value) for key, value in GENAI_CONTENT.items()}
OPENLLMETRY = {
    "llm.request.type": "chat",
    "llm.is_streaming": False,
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": "Be brief.",
    "gen_ai.prompt.1.role": "user",
    "gen_ai.prompt.1.content": '[{"type": "text", "text": "Weather?"}]',
    "gen_ai.prompt.2.role": "assistant",
    "gen_ai.prompt.2.tool_calls.0.id": "c1",
    "gen_ai.prompt.2.tool_calls.0.name": "weather",
    "gen_ai.prompt.2.tool_calls.0.arguments": CALL["arguments"],
    "gen_ai.prompt.3.role": "tool",
    "gen_ai.prompt.3.content": "21C",
    "gen_ai.prompt.3.tool_call_id": "c1",
    "llm.request.functions.0.name": "weather",
    "llm.request.functions.0.description": "Gives it.",
    "llm.request.functions.0.parameters": json.dumps(SCHEMA),
    "gen_ai.completion.0.content": "Mild.",
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.invocation_parameters": '{"model": "gpt-4o", "api_key": "hunter2"}',
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": "Be brief.",
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.contents.0.message_content.type": "text",
    "llm.input_messages.1.message.contents.0.message_content.text": "Weather?",
    "llm.input_messages.2.message.role": "assistant",
    "llm.input_messages.2.message.tool_calls.0.tool_call.id": "c1",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "weather",
    "llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments": CALL["arguments"],
    "llm.input_messages.3.message.role": "tool",
    "llm.input_messages.3.message.content": "21C",
    "llm.input_messages.3.message.tool_call_id": "c1",
    "llm.tools.0.tool.json_schema": json.dumps({"type": "function", "function": TOOL}),
    "llm.output_messages.0.message.content": "Mild.",
}
AI_SDK = {
    "ai.operationId": "ai.generateText.doGenerate",
    "ai.model.id": "gpt-4o",
    "ai.prompt.messages": json.dumps(
        [
            *MESSAGES[:2],
            {
                "role": "assistant",
                "content": [
                    {
                        "type": "tool-call",
                        "toolCallId": "c1",
                        "toolName": "weather",
                        "input": {"city": "Nice"},
                    }
                ],
            },
            {
                "role": "tool",
                "content": [
                    {
                        "type": "tool-result",
                        "toolCallId": "c1",
                        "output": {"type": "text", "value": "21C"},
                    }
                ],
            },
        ]
    ),
    "ai.prompt.tools": [json.dumps(TOOL)],
    "ai.response.text": "Mild.",
}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": '[{"text": "Weather?"}]'}),
    ("gen_ai.assistant.message", {"tool_calls": MESSAGES[2]["tool_calls"]}),
    ("gen_ai.tool.message", {"content": "21C", "id": "c1"}),
    ("gen_ai.choice", {"finish_reason": "stop", "message": {"content": "Mild."}}),
]


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    if isinstance(value, bool):
        return {"boolValue": value}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(attributes, id="a", parent="", scope="one", **fields):
    fields |= {
        "traceId": "t",
        "spanId": id,
        "parentSpanId": parent,
        "startTimeUnixNano": str(START_NS),
        "endTimeUnixNano": str(START_NS + 1_500_000_000),
        "attributes": pairs(attributes),
    }
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [fields]}]}]}


@pytest.fixture
def write(tmp_path):
    def write(*records):
        path = tmp_path / "spans.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return path

    return write


def calls_in(path):
    return [entry.parse() for entry in read_entries(path)]


def reply_of(call):
    return registry.read_reply(
        registry.FORMATS["openai-chat"], call.ending.status, call.ending.body
    )


@pytest.mark.parametrize(
    ("attributes", "unrecorded"),
    [
        (GENAI, ("settings",)),
        (CHAT | GENAI_CONTENT, ("settings",)),
        (OPENLLMETRY, ("settings",)),
        (OPENINFERENCE, ()),
        (AI_SDK, ("settings",)),
    ],
)
def test_every_convention_gives_the_same_call(write, attributes, unrecorded):
    (call,) = calls_in(write(span(attributes)))
    tools = [{"type": "function", "function": TOOL}]
    assert json.loads(call.body) == {"model": "gpt-4o", "messages": MESSAGES, "tools": tools}
    assert (reply_of(call).state, reply_of(call).text) == ("complete", "Mild.")
    assert (call.time_ns, call.ending.total_ms) == (START_NS, 1500)
    assert (call.unrecorded, call.rebuilt, call.identity) == (unrecorded, True, None)


def test_snake_case_in_one_document(tmp_path):
    document = json.dumps(span(GENAI), indent=1)
    (path := tmp_path / "a.json").write_text(
        re.sub(r'"\w+":', lambda key: re.sub("([A-Z])", r"_\1", key[0]).lower(), document)
    )
    (call,) = calls_in(path)
    assert (json.loads(call.body)["messages"], call.time_ns) == (MESSAGES, START_NS)


@pytest.mark.parametrize("place", ["span", "logs before", "logs after", "logs alone"])
def test_messages_in_events(write, place):
    logs = [
        {"traceId": "t", "spanId": "a", "eventName": name, "body": typed(fields)}
        for name, fields in EVENTS
    ]
    logs = [{"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]} for log in logs]
    events = [{"name": name, "attributes": pairs(fields)} for name, fields in EVENTS]
    records = {
        "span": [span(CHAT, events=events)],
        "logs before": [*logs, span(CHAT)],
        "logs after": [span(CHAT), *logs],
        "logs alone": logs,
    }
    (call,) = calls_in(write(*records[place]))
    assert (json.loads(call.body)["messages"], reply_of(call).text) == (MESSAGES, "Mild.")
    assert call.unrecorded == ("tools", "settings")


def test_the_real_bodies_are_kept_without_the_sdks_options(cli, write):
    body = {"model": "claude-x", "max_tokens": 9, "system": "Be brief.", "messages": MESSAGES[1:2]}
    reply = {"type": "message", "content": [{"type": "text", "text": "Mild."}]}
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.provider": "anthropic",
        "input.value": json.dumps(body | {"extra_headers": {"X-Pass": "hunter2"}}),
        "output.value": json.dumps(reply),
    }
    path = write(span(attributes, droppedAttributesCount=3))
    cli("import", path)
    shown = cli.json("show", "last")
    assert (shown["format"], shown["reply"]["text"]) == ("anthropic-messages", "Mild.")
    assert [warning["code"] for warning in shown["warnings"]] == ["rebuilt"]
    assert json.loads(cli("show", "last", "--raw").stdout) == body
    assert b"hunter2" not in stored_bytes(cli.dumps)
    assert cli.json("import", path)["imported"] == []


def test_usage_errors_and_the_session_around_a_span(write):
    usage = {"gen_ai.usage.input_tokens": 30, "gen_ai.usage.cache_read.input_tokens": 10}
    failing = CHAT | {"gen_ai.input.messages": GENAI["gen_ai.input.messages"]}
    good, failed = calls_in(
        write(
            span(GENAI | usage, parent="root"),
            span(failing, id="b", status={"code": 2, "message": "Error code: 429 - Slow down"}),
            span({"session.id": "s1"}, id="root"),
        )
    )
    assert (reply_of(good).usage.input, reply_of(good).usage.cached) == (30, 10)
    assert (good.identity.session, failed.identity) == ("s1", None)
    assert (failed.ending.status, reply_of(failed).error) == (429, "Error code: 429 - Slow down")


@pytest.mark.parametrize(
    ("records", "count"),
    [
        ([span(GENAI), span(GENAI)], 1),
        ([span(GENAI, parent="b"), span(OPENINFERENCE, id="b")], 1),
        ([span(CHAT, parent="b"), span(GENAI, id="b")], 1),
        ([span(GENAI), span(OPENINFERENCE, id="b", scope="two")], 1),
        ([span(GENAI), span(GENAI, id="b")], 2),
        ([span(GENAI, parent="c"), span(GENAI, id="b", parent="c"), span(GENAI, id="c")], 2),
        (
            [
                span(GENAI, parent="b"),
                span({"gen_ai.operation.name": "execute_tool"}, id="b", parent="c"),
                span(GENAI, id="c"),
            ],
            2,
        ),
        ([span(GENAI), span(GENAI | {"gen_ai.operation.name": "invoke_agent"}, id="b")], 1),
        ([span(GENAI), span(GENAI | {"gen_ai.operation.name": "embeddings"}, id="b")], 1),
    ],
)
def test_each_call_comes_once(write, records, count):
    assert len(calls_in(write(*records))) == count


def without(attributes, prefix):
    return {key: value for key, value in attributes.items() if not key.startswith(prefix)}


@pytest.mark.parametrize(
    ("record", "unrecorded"),
    [
        (span(without(GENAI, "gen_ai.system")), {"system"}),
        (span(without(GENAI, "gen_ai.tool")), {"tools"}),
        (span(GENAI | {"gen_ai.input.messages": GENAI["gen_ai.input.messages"][:58]}), {"history"}),
        (span(GENAI | {"gen_ai.usage.input_tokens": 9000}), {"system", "history"}),
        (span(GENAI | {"gen_ai.response.id": "resp_1"}), {"history"}),
        (span(OPENLLMETRY | {"gen_ai.prompt.0.content": "x" * 4096}), {"system"}),
        (span(OPENLLMETRY | {"gen_ai.prompt.0.content": "x" * 4097}), set()),
        (span(OPENLLMETRY, droppedAttributesCount=4), {"history", "tools"}),
        (span(without(OPENLLMETRY, "gen_ai.prompt.0")), {"system", "history"}),
        (span(OPENLLMETRY | {"gen_ai.prompt.1.content": "__REDACTED__"}), {"history"}),
    ],
)
def test_what_a_span_lacks_is_unrecorded(write, record, unrecorded):
    (call,) = calls_in(write(record))
    assert set(call.unrecorded) - {"settings"} == unrecorded


def test_a_frameworks_arguments_do_not_hide_the_system_prompt(write):
    arguments = {"input.value": json.dumps([{"role": "user", "content": "Weather? " * 99}])}
    (call,) = calls_in(write(span(OPENINFERENCE | arguments, droppedAttributesCount=1)))
    assert (json.loads(call.body)["messages"], call.unrecorded) == (MESSAGES, ("history", "tools"))
    (call,) = calls_in(write(span(without(OPENINFERENCE, "llm.input_messages") | arguments)))
    assert call.unrecorded == ("system",)


@pytest.mark.parametrize(("provider", "unknown"), [("OpenAI", False), ("Google", True)])
def test_a_missing_system_prompt_is_known_to_be_unsent_for_some_writers(write, provider, unknown):
    attributes = OPENLLMETRY | {"gen_ai.system": provider, "gen_ai.prompt.0.role": "user"}
    (call,) = calls_in(write(span(attributes)))
    assert ("system" in call.unrecorded) == unknown


@pytest.mark.parametrize(("length", "kept"), [(0, ""), (66, "Mi")])
def test_a_reply_that_is_missing_or_cut_is_not_taken_for_whole(write, length, kept):
    output = GENAI["gen_ai.output.messages"].replace("Mild.", "Mi")[:length]
    (call,) = calls_in(write(span(GENAI | {"gen_ai.output.messages": output})))
    assert (reply_of(call).state, reply_of(call).text) == ("cut", kept)
    assert [warning.code for warning in call.warnings] == ["reply-unrecorded"]


def test_json_that_is_cut_anywhere_gives_only_its_own_text():
    content = 'Say "é", [then] {stop}\n'
    whole = json.dumps([{"n": 12, "content": content}, {"content": "More"}])
    for length in range(whole.index("Say"), len(whole)):
        assert content.startswith(salvaged(whole[:length])[0]["content"])


def test_spans_without_content_get_one_line(write):
    (entry,) = read_entries(write(span(CHAT), span(CHAT, id="b")))
    with pytest.raises(InputError, match=r"2 model calls recorded without content\. Set OTEL_"):
        entry.parse()
    with pytest.raises(InputError, match="no span of a call to a model"):
        calls_in(write(span({"http.method": "GET"})))


def test_a_public_trace(shared):
    (call,) = calls_in(shared / "logs" / "otlp-rag.json")
    assert "$40.1 billion" in reply_of(call).text
    assert (reply_of(call).usage.input, call.unrecorded) == (629, ())
