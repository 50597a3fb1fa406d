"""`ctxtap cache` and its kin under each provider's rules."""

import json

import pytest
from calls import (
    ANTHROPIC,
    RESPONSES,
    assistant,
    claude,
    claude_tool,
    import_calls,
    message,
    prose,
    response,
    text,
    thought,
    tool_round,
)
from support import user

from ctxtap.store.index.entries import Selection
from ctxtap.store.store import Store
from ctxtap.views.html.turns import turns_and_cache
from ctxtap.wire.prompt_cache import smallest_prefix

GATEWAY = "https://gateway.test/v1/messages"
MARK = {"type": "ephemeral"}
HOUR = {"type": "ephemeral", "ttl": "1h"}
PROMPT = prose(3000)
NEXT_TURN = [assistant("Fine."), user("More?")]


def usage(read=0, written=0, rest=10):
    counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return message(usage={"input_tokens": rest, **counts})


def reasons(cli):
    found = cli.json("cache")
    assert found["compared"]
    return [loss["reason"] for loss in found["breaks"] + found["misses"]]


def break_in_each_view(cli):
    """Return the block at which the last request broke, which every view must agree on."""
    blocks = [loss["block"] for loss in cli.json("cache")["breaks"] if loss["block"]]
    warnings = cli.json("show", "last")["warnings"]
    messages = [each["message"] for each in warnings if each["code"] == "prefix-broken"]
    assert [each.split()[-5] for each in messages] == blocks
    cli("check", "--stable-prefix", code=len(blocks))
    with Store(cli.dumps) as store:
        turns, _ = turns_and_cache(store, store.index.entries(Selection()))
    block = turns[-1].cache_loss.block if turns[-1].cache_loss else None
    assert blocks == ([block] if block else [])
    return block


@pytest.mark.parametrize(
    ("name", "minutes", "expected"),
    [
        ("claude-code-billing-block", 1, []),
        ("deferred-tool", 1, []),
        ("marker-early", 7, ["no-marker"]),
        ("minimum", 1, []),
        ("openai-12h", 45, ["missed"]),
        ("openai-30m", 10, ["missed"]),
        ("openai-explicit", 1, ["no-marker"]),
        ("speed", 1, ["settings"]),
    ],
)
def test_the_shared_cases(cli, shared, name, minutes, expected):
    case = json.loads((shared / f"faults/providers/cache-{name}.json").read_text())
    calls = zip(case["request"], case["response"], strict=True)
    import_calls(cli, case["path"], *calls, minutes_apart=minutes)
    assert reasons(cli) == expected
    assert break_in_each_view(cli) is None


@pytest.mark.parametrize(
    ("url", "read", "later_time", "block"),
    [
        (ANTHROPIC, 3000, "09:00", None),
        (ANTHROPIC, 0, "09:01", "b1"),
        (GATEWAY, 3000, "09:00", None),
        (GATEWAY, 0, "09:00", "b0"),
        (GATEWAY, 0, "09:01", "b1"),
    ],
)
def test_a_changed_billing_block(cli, url, read, later_time, block):
    def request(checksum, time, *more):
        billing = text(f"x-anthropic-billing-header: cc_version=1.0; cch={checksum};")
        prompt = text(f"It is {time}. {PROMPT}", cache_control=MARK)
        return claude(user("Go"), *more, system=[billing, prompt])

    first = (request("1a2b3", "09:00"), usage(written=3000))
    second = (request("9f8e7", later_time, *NEXT_TURN), usage(read, 3000 - read))
    ids = import_calls(cli, url, first, second)
    assert break_in_each_view(cli) == block
    assert cli.json("diff", *ids)["shared_prefix"] == (int(block[1:]) if block else 3)


@pytest.mark.parametrize(("is_deferred", "block"), [(True, None), (False, "b1")])
def test_a_tool_that_is_added_and_loaded(cli, is_deferred, block):
    system = [text(PROMPT, cache_control=MARK)]
    tools = [claude_tool("search"), claude_tool("refund", defer_loading=is_deferred)]
    loading = tool_round("t1", [{"type": "tool_reference", "tool_name": "refund"}], name="search")
    first = claude(user("Go"), system=system, tools=tools[:1])
    second = claude(user("Go"), *loading, system=system, tools=tools)
    import_calls(cli, ANTHROPIC, (first, message()), (second, message()))
    assert break_in_each_view(cli) == block


def test_a_change_after_the_last_marker_is_no_break_if_the_rest_was_read(cli):
    def request(time, *more):
        return claude(user("Go"), *more, system=[text(PROMPT, cache_control=MARK), text(time)])

    calls = [(request("09:00"), usage(written=3000)), (request("09:01", *NEXT_TURN), usage(3000))]
    import_calls(cli, ANTHROPIC, *calls)
    assert (break_in_each_view(cli), reasons(cli)) == (None, [])


@pytest.mark.parametrize(("read", "lost", "check"), [(0, 3000, "agrees"), (3000, 0, "disagrees")])
def test_a_break_loses_only_what_was_cached_and_not_read(cli, read, lost, check):
    def request(time, *more):
        system = [text(f"It is {time}. {PROMPT}", cache_control=MARK)]
        return claude(user(prose(3000, "channel")), *more, system=system)

    first = (request("09:00"), usage(written=3000, rest=3000))
    second = (request("09:01", *NEXT_TURN), usage(read, 3000 - read, rest=3020))
    import_calls(cli, ANTHROPIC, first, second)
    (found,) = cli.json("cache")["breaks"]
    assert (found["tokens_lost"], found["check"]) == (pytest.approx(lost, rel=0.01), check)


@pytest.mark.parametrize(
    ("on_prompt", "automatic", "minutes", "read", "expected"),
    [
        (None, MARK, 1, 6000, []),
        (None, MARK, 9, 0, ["expiry"]),
        (None, HOUR, 30, 0, ["missed"]),
        (None, HOUR, 70, 0, ["expiry"]),
        (HOUR, MARK, 30, 3000, ["expiry"]),
        (HOUR, MARK, 30, 0, ["missed"]),
        (MARK, None, 1, 3000, ["no-marker"]),
        (None, None, 1, 0, ["no-marker"]),
    ],
)
def test_each_marker_has_its_reach_and_its_lifetime(
    cli, on_prompt, automatic, minutes, read, expected
):
    fields = {"system": [text(PROMPT, cache_control=on_prompt)], "cache_control": automatic}
    question = user(prose(3000, "channel"))
    written = 6000 if automatic else 3000 if on_prompt else 0
    first = (claude(question, **fields), usage(written=written, rest=6010 - written))
    second = (claude(question, *NEXT_TURN, **fields), usage(read, rest=6020 - read))
    import_calls(cli, ANTHROPIC, first, second, minutes_apart=minutes)
    assert reasons(cli) == expected


@pytest.mark.parametrize(
    ("point", "read", "expected"),
    [({"ttl": "1h"}, 3000, "no-marker"), ({"ttl": "1h"}, 0, "missed"), ({}, 0, "expiry")],
)
def test_a_cache_point_of_bedrock(cli, point, read, expected):
    def call(said, read, written):
        roles = ("user", "assistant", "user")
        messages = [
            {"role": r, "content": [{"text": t}]} for r, t in zip(roles, said, strict=False)
        ]
        system = [{"text": PROMPT}, {"cachePoint": {"type": "default", **point}}]
        counts = {"cacheReadInputTokens": read, "cacheWriteInputTokens": written}
        reply = {
            "output": {"message": {"role": "assistant", "content": [{"text": "Fine."}]}},
            "stopReason": "end_turn",
            "usage": {"inputTokens": 3000, **counts},
        }
        return {"system": system, "messages": messages}, reply

    url = "https://bedrock.test/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/converse"
    said = [prose(3000, "channel"), "Fine.", "More?"]
    calls = [call(said[:1], 0, 3000), call(said, read, 3000 - read)]
    import_calls(cli, url, *calls, minutes_apart=20)
    assert reasons(cli) == [expected]


def openai_calls(model, first_fields, second_fields, part_fields=None):
    question = user([{"type": "input_text", "text": PROMPT, **(part_fields or {})}])
    reply = response(usage={"input_tokens": 3000, "input_tokens_details": {"cached_tokens": 0}})
    later = [question, {"role": "assistant", "content": "Fine."}, user("More?")]
    return [
        ({"model": model, "input": [question], **first_fields}, reply),
        ({"model": model, "input": later, **second_fields}, reply),
    ]


@pytest.mark.parametrize(
    ("model", "fields", "minutes", "expected"),
    [
        ("gpt-4o", {}, 20, "expiry"),
        ("gpt-4.1", {}, 20, "missed"),
        ("gpt-4.1", {}, 1500, "expiry"),
        ("gpt-4.1", {"prompt_cache_retention": "in_memory"}, 20, "expiry"),
        ("gpt-4.1", {"prompt_cache_retention": "24h"}, 600, "missed"),
        ("gpt-4o", {"metadata": {"every": "24h"}}, 600, "expiry"),
        ("gpt-5.5", {}, 600, "missed"),
        ("gpt-5.6-sol", {}, 40, "expiry"),
        ("gpt-5.6-sol", {"prompt_cache_options": {"ttl": "12h"}}, 800, "expiry"),
        ("gpt-5.6-sol", {"prompt_cache_options": {"mode": "explicit"}}, 20, "missed"),
    ],
)
def test_the_lifetimes_of_openai(cli, model, fields, minutes, expected):
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    calls = openai_calls(model, fields, fields, marker)
    import_calls(cli, RESPONSES, *calls, minutes_apart=minutes)
    assert reasons(cli) == [expected]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"service_tier": "priority"}, "settings"),
        ({"text": {"verbosity": "low"}}, "settings"),
        ({"reasoning": {"effort": "high"}}, "settings"),
        ({"service_tier": "auto", "temperature": 0.5}, "missed"),
    ],
)
def test_settings_that_start_a_new_cache(cli, changed, expected):
    import_calls(cli, RESPONSES, *openai_calls("gpt-5", {}, changed))
    assert reasons(cli) == [expected]


@pytest.mark.parametrize(
    ("model", "minimum"),
    [
        ("claude-3-5-haiku-20241022", 2048),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 4096),
        ("anthropic/claude-opus-4.6", 4096),
        ("claude-opus-4-8", 1024),
        ("claude-sonnet-5", 1024),
        ("claude-opus-5", 512),
        ("gemini-2.5-flash", 2048),
        ("gemini-3-pro-preview", 4096),
        ("gpt-5", 1024),
    ],
)
def test_the_smallest_prefix_by_model(model, minimum):
    assert smallest_prefix(model) == minimum


def test_a_marker_too_far_from_the_cached_prefix(cli):
    rounds = [assistant("Fine."), user([text(f"Note {number}") for number in range(25)])]
    first = (claude(user(PROMPT), cache_control=MARK), usage(written=3000))
    second = (claude(user(PROMPT), *rounds, cache_control=MARK), usage(written=3100))
    import_calls(cli, ANTHROPIC, first, second)
    assert reasons(cli) == ["lookback"]


def test_thinking_that_the_server_strips_explains_a_miss(cli):
    fields = {"model": "claude-sonnet-4-5", "cache_control": MARK}
    loop = [user("Go"), *tool_round("t1", PROMPT, before=[thought("Hm.")])]
    first = (claude(*loop, **fields), usage(written=3000))
    second = (claude(*loop, *NEXT_TURN, **fields), usage(written=3000))
    import_calls(cli, ANTHROPIC, first, second)
    assert (reasons(cli), break_in_each_view(cli)) == (["server-edit"], None)


def only_loss(cli):
    found = cli.json("cache")
    (loss,) = found["breaks"] + found["misses"]
    return loss


@pytest.mark.parametrize(
    ("model", "applied", "expected", "words"),
    [
        ("gpt-5.2", {"prompt_cache_retention": "24h"}, "missed", "Nothing in the requests"),
        ("gpt-5.2", {"prompt_cache_retention": "in_memory"}, "expiry", "only 5"),
        ("gpt-5.2", {}, "missed", "may have expired"),
        ("gpt-5.6-sol", {"prompt_cache_options": {"ttl": "12h"}}, "missed", "Nothing in"),
        ("gpt-5.6-sol", {"prompt_cache_retention": "24h"}, "expiry", "only 30"),
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_lifetime_that_the_reply_states(cli, model, applied, expected, words, is_streamed):
    def answered(request, reply):
        reply = reply | applied
        return request, [
            {"type": "response.completed", "response": reply}
        ] if is_streamed else reply

    calls = [answered(*call) for call in openai_calls(model, {}, {})]
    import_calls(cli, RESPONSES, *calls, minutes_apart=40)
    loss = only_loss(cli)
    assert (loss["reason"], words in loss["explanation"]) == (expected, True)


@pytest.mark.parametrize(
    ("changed", "last_marked", "read", "expected"),
    [
        ({"tool_choice": {"type": "any"}}, "system", 0, "missed"),
        ({"tool_choice": {"type": "any"}}, "messages", 6000, "settings"),
        ({"speed": "fast"}, "tools", 0, "missed"),
        ({"speed": "fast"}, "system", 0, "settings"),
        ({"thinking": {"type": "adaptive"}}, "system", 0, "settings"),
    ],
)
def test_a_setting_is_blamed_only_for_the_part_it_voids(cli, changed, last_marked, read, expected):
    def request(*more, **fields):
        tool = claude_tool("search", cache_control=MARK) | {"description": prose(3000, "tool")}
        system = text(PROMPT) if last_marked == "tools" else text(PROMPT, cache_control=MARK)
        question = text(prose(3000, "channel"))
        if last_marked == "messages":
            question["cache_control"] = MARK
        return claude(user([question]), *more, tools=[tool], system=[system], **fields)

    stored = {"tools": 3000, "system": 6000, "messages": 9000}[last_marked]
    first = (request(), usage(written=stored, rest=9010 - stored))
    second = (request(*NEXT_TURN, **changed), usage(read, stored - read, rest=9020 - stored))
    import_calls(cli, ANTHROPIC, first, second)
    loss = only_loss(cli)
    assert loss["reason"] == expected
    is_partial = "speed" in changed and last_marked == "system"
    assert ("does not explain the first" in loss["explanation"]) == is_partial


def import_interactions(cli, first_fields, second_fields):
    def call(said, fields):
        steps = [{"type": kind, "content": [text(words)]} for kind, words in said]
        request = {"model": "gemini-3-pro-preview", "system_instruction": prose(8000)}
        counts = {"total_input_tokens": 8000, "total_cached_tokens": 0}
        reply = {"status": "completed", "steps": [], "usage": counts}
        return request | {"input": steps} | fields, reply

    said = [("user_input", "Go"), ("model_output", "Fine."), ("user_input", "More?")]
    url = "https://generativelanguage.googleapis.com/v1beta/interactions"
    import_calls(cli, url, call(said[:1], first_fields), call(said, second_fields))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"cache_control": {"mode": "off"}}, "cache-off"),
        ({}, {"cache_control": "off"}, "cache-off"),
        ({"cache_control": "off"}, {}, "cache-off"),
        ({}, {"generation_config": {"tool_choice": "none"}}, "settings"),
        ({}, {"generation_config": {"tool_choice": "auto"}}, "missed"),
    ],
)
def test_the_settings_of_interactions(cli, first, second, expected):
    import_interactions(cli, first, second)
    assert reasons(cli) == [expected]


def test_a_break_costs_nothing_with_the_cache_off(cli):
    def fields(time):
        return {"cache_control": "off", "system_instruction": f"It is {time}. {prose(8000)}"}

    import_interactions(cli, fields("09:00"), fields("09:01"))
    loss = only_loss(cli)
    assert (loss["reason"], loss["block"], loss["tokens_lost"]) == ("cache-off", "b0", 0)


@pytest.mark.parametrize(
    ("reason", "earlier_id", "expected", "ending"),
    [
        ("tools_changed", "m1", "reported", "own reason is `tools_changed`."),
        ("tools_changed", "m0", "expiry", "request, the provider's reason is `tools_changed`."),
        ("unavailable", "m1", "expiry", "only 5."),
        ("previous_message_not_found", "m1", "expiry", "only 5."),
    ],
)
def test_the_diagnosis_of_anthropic(cli, reason, earlier_id, expected, ending):
    first = claude(user(PROMPT), cache_control=MARK)
    asking = {"previous_message_id": earlier_id}
    second = claude(user(PROMPT), *NEXT_TURN, cache_control=MARK, diagnostics=asking)
    reply = usage(written=3000)
    diagnosed = reply | {"id": "m2", "diagnostics": {"cache_miss_reason": {"type": reason}}}
    calls = [(first, reply | {"id": "m1"}), (second, diagnosed)]
    import_calls(cli, ANTHROPIC, *calls, minutes_apart=10)
    loss = only_loss(cli)
    assert (loss["reason"], loss["explanation"].endswith(ending)) == (expected, True)


@pytest.mark.parametrize(
    ("changed", "expected"), [({}, "reported"), ({"service_tier": "priority"}, "settings")]
)
def test_the_diagnosis_of_openai(cli, changed, expected):
    asking = {"prompt_cache_options": {"comparison_response_id": "r1"}}
    (first, reply), (second, _) = openai_calls("gpt-5.6-sol", {}, asking | changed)
    diagnosis = {"type": "cache_miss", "reason": "service_tier_changed"}
    diagnosed = reply | {"id": "r2", "prompt_cache_diagnostics": diagnosis}
    import_calls(cli, RESPONSES, (first, reply | {"id": "r1"}), (second, diagnosed))
    loss = only_loss(cli)
    assert (loss["reason"], "`service_tier_changed`" in loss["explanation"]) == (expected, True)
