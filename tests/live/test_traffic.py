"""Recorded exchanges with real providers, sent through the real proxy."""

import base64
import json

import httpx
import pytest
from support import Answer, Proxy

from ctxtap.wire.formats import FORMATS


def exchanges(shared, name):
    return [json.loads(line) for line in (shared / "traffic" / f"{name}.jsonl").read_text().splitlines()]


def send(proxy, upstream, rows):
    with httpx.Client() as client:
        for row in rows:
            body = (
                base64.b64decode(row["response_body_b64"])
                if "response_body_b64" in row
                else row["response_body"].encode()
            )
            chunks = iter([body[at : at + 211] for at in range(0, len(body), 211)])
            answer = Answer(chunks if row["streamed"] else body, row["status"], row["response_headers"])
            upstream.respond = lambda received, answer=answer: answer
            url, sent = proxy.url + "/" + row["url"].split("/", 3)[3], row["request_body"].encode()
            response = client.request(row["method"], url, content=sent, headers=row["request_headers"])
            assert (response.status_code, response.content) == (row["status"], body)
            assert upstream.received[-1].body == sent
    proxy.stop()


@pytest.mark.parametrize("format", FORMATS)
def test_every_exchange_gives_its_expected_values(shared, cli, upstream, dumps, format):
    rows = exchanges(shared, format)
    with Proxy(upstream.url, dumps, TIKTOKEN_CACHE_DIR=str(shared / "tiktoken-cache")) as proxy:
        send(proxy, upstream, rows)
    exact = 0
    for row, listed in zip(rows, cli.json("ls"), strict=True):
        shown = cli.json("show", listed["id"])
        reply = shown["reply"]
        found = {
            "model": shown["model"],
            "input_tokens": reply["usage"]["input"],
            "output_tokens": reply["usage"]["output"],
            "text": reply["text"],
            "tool_calls": [call["name"] for call in reply["tool_calls"]],
        }
        assert {key: found[key] for key in row["expect"]} == row["expect"], row["id"]
        states = (
            ["complete"]
            if len(row["expect"]) > 1
            else ["failed"]
            if "error" in row["tags"]
            else ["complete", "pending"]
        )
        assert shown["format"] == format and shown["state"] in states, row["id"]
        assert not {"unparsed", "server-truncated"} & {warning["code"] for warning in shown["warnings"]}, row["id"]
        plain = set(row["tags"]) <= {"plain", "rebuilt"} and {b["kind"] for b in shown["blocks"]} <= {
            "system",
            "user",
            "history",
        }
        if (
            plain
            and "api.openai.com" in row["url"]
            and shown["model"].startswith(("gpt-4", "gpt-3.5"))
            and found["input_tokens"]
        ):
            exact += shown["tokens"]["total"] == found["input_tokens"]
    assert exact >= 8 or format != "openai-chat"


def test_counting_and_embedding_calls_are_forwarded_and_not_kept(shared, cli, proxy, upstream):
    send(proxy, upstream, exchanges(shared, "other"))
    assert cli.json("ls") == []
