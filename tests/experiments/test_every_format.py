"""Experiments on every wire format."""

import json
import re

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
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
    "/v1/completions": (
        {"model": "m", "prompt": f"{SYSTEM}\n\nHelp?"},
        lambda text: {"choices": [{"text": text}]},
    ),
    "/v1beta/models/m:generateContent": (
        {
            "system_instruction": {"parts": [{"text": SYSTEM}]},
            "contents": [{"parts": [{"text": "Help?"}]}],
        },
        lambda text: {
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]
        },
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
    upstream.respond = lambda received: reply(
        "bad" if b"<2>" in received.body and b"<5>" in received.body else "good"
    )
    flags = ["--expect", "good", "--deterministic", "--upstream", upstream.url, "--yes"]
    (cause,) = cli.json("bisect", "last", *flags)["causes"]
    assert [unit["text"] for unit in cause] == [
        f"{n}. Observe policy <{n}> with care." for n in (2, 5)
    ]
    diagnosis = cli.json("diagnose", "last", "--material", "policy <1>", *flags)
    assert diagnosis["verdict"] == "contradicted"
    assert diagnosis["edit"] in [["--drop", unit["id"]] for unit in cause]
    upstream.respond = lambda received: reply("bad" if b"<" in received.body else "good")
    diagnosis = cli.json("diagnose", "last", "--material", "policy <1>", *flags)
    assert diagnosis["verdict"] == "prompt-or-model"
    assert {received.path for received in upstream.received} == {path}
    cli("replay", "last", "--model", "other", *flags)
    last = upstream.received[-1]
    assert (last.json.get("model"), last.path) == (
        body.get("model") and "other",
        re.sub(r"/m\b", "/other", path),
    )


def test_a_seed_is_varied_where_its_format_keeps_it(cli, upstream):
    body, reply = CASES["/api/chat"]
    upstream.respond = lambda received: reply("good")
    cli.paid("replay", body | {"options": {"seed": 1}}, upstream, "-n", 3, "--expect", "good")
    assert len({json.dumps(received.json["options"]) for received in upstream.received}) == 3


def test_bedrock_replays_are_signed_afresh_for_each_body(cli, dumps, upstream, monkeypatch):
    path = "/model/us.amazon.nova-lite-v1%3A0/converse"
    body = {
        "system": [{"text": "Be brief."}],
        "messages": [{"role": "user", "content": [{"text": "Hi"}]}],
    }
    record(dumps, body, url=f"https://bedrock-runtime.eu-west-1.amazonaws.com{path}")
    assert "No AWS credentials" in cli.error("replay", "last", "--expect", "ok", "-y", code=3)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE0000")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret-0000")
    upstream.respond = lambda received: {
        "output": {"message": {"content": [{"text": "ok"}]}},
        "stopReason": "end_turn",
    }
    flags = [
        "replay",
        "last",
        "-n",
        1,
        "--expect",
        "ok",
        "--drop",
        "b0",
        "--upstream",
        upstream.url,
        "-y",
    ]
    cli(*flags, "--key-env", "AWS_SECRET_ACCESS_KEY")
    for received in upstream.received:
        signed = re.search(r"SignedHeaders=([^,]+)", received.headers["authorization"])[1].split(
            ";"
        )
        request = AWSRequest(
            "POST",
            upstream.url + received.path,
            {n: received.headers[n] for n in signed},
            received.body,
        )
        request.context["timestamp"] = received.headers["x-amz-date"]
        auth = SigV4Auth(
            Credentials("AKIDEXAMPLE0000", "not-a-real-secret-0000"), "bedrock", "eu-west-1"
        )
        expected = auth.signature(
            auth.string_to_sign(request, auth.canonical_request(request)), request
        )
        assert received.headers["authorization"].endswith(expected) and "host" in signed
    cli(*flags)
    assert len(upstream.received) == 4 and "authorization" not in upstream.received[-1].headers
