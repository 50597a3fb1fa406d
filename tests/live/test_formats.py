"""Experiments on every wire format."""

import json
import re

import pytest
from support import numbered, record, user

SYSTEM = numbered(6)
CASES = {
    "/v1/responses": (
        {"model": "m", "instructions": SYSTEM, "input": "Help?"},
        lambda text: {"output": [{"type": "message", "content": [{"text": text}]}]},
    ),
    "/v1/messages": (
        {"model": "m", "system": SYSTEM, "messages": [user("Help?")]},
        lambda text: {"type": "message", "content": [{"type": "text", "text": text}]},
    ),
    "/v1/completions": ({"model": "m", "prompt": f"{SYSTEM}\n\nHelp?"}, lambda text: {"choices": [{"text": text}]}),
    "/v1beta/models/m:generateContent": (
        {"system_instruction": {"parts": [{"text": SYSTEM}]}, "contents": [{"parts": [{"text": "Help?"}]}]},
        lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]},
    ),
    "/model/m/converse": (
        {"system": [{"text": SYSTEM}], "messages": [user([{"text": "Help?"}])]},
        lambda text: {"output": {"message": {"content": [{"text": text}]}}},
    ),
    "/api/chat": (
        {"model": "m", "messages": [{"role": "system", "content": SYSTEM}, user("Help?")]},
        lambda text: {"message": {"content": text}, "done": True},
    ),
    "/api/generate": (
        {"model": "m", "system": SYSTEM, "prompt": "Help?"},
        lambda text: {"response": text, "done": True},
    ),
}


@pytest.mark.parametrize("path", CASES)
def test_bisect_and_diagnose(cli, upstream, dumps, path):
    body, reply = CASES[path]
    record(dumps, body, url="https://models.test" + path)
    upstream.respond = lambda received: reply("bad" if b"<2>" in received.body and b"<5>" in received.body else "good")
    flags = ["--expect", "good", "--deterministic", "--upstream", upstream.url, "--yes"]
    (cause,) = cli.json("bisect", "last", *flags)["causes"]
    assert [unit["text"] for unit in cause] == [f"{n}. Observe policy <{n}> with care." for n in (2, 5)]
    assert cli.json("diagnose", "last", "--material", "policy <1>", *flags)["verdict"] == "interference"
    assert {received.path for received in upstream.received} == {path}
    cli("replay", "last", "--model", "other", *flags)
    last = upstream.received[-1]
    assert (last.json.get("model"), last.path) == (body.get("model") and "other", re.sub(r"/m\b", "/other", path))


def test_a_seed_is_varied_where_its_format_keeps_it(cli, upstream):
    body, reply = CASES["/api/chat"]
    upstream.respond = lambda received: reply("good")
    cli.paid("replay", body | {"options": {"seed": 1}}, upstream, "-n", 3, "--expect", "good")
    assert len({json.dumps(received.json["options"]) for received in upstream.received}) == 3
