"""Where a run puts the markers of a provider's prompt cache."""

import json
import threading
import time

import pytest
from support import MESSAGES, chat, parse, record, user

from ctxtap.context.units import block_unit
from ctxtap.wire.edits import Rewrite, apply
from ctxtap.wire.replay_markers import takes_markers, with_markers

MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
CONVERSE = "/model/anthropic.claude-sonnet-4-5/converse"


def dialogue(turns, part):
    roles = ["user", "assistant"]
    return [{"role": roles[n % 2], "content": part(f"Turn {n}. " * 40)} for n in range(turns)]


def anthropic(turns=61):
    messages = dialogue(turns, lambda text: text)
    messages[-1] = user([{"type": "text", "text": "Last.", **MARKER}])
    return {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": "Help.", "messages": messages}


def marked_blocks(body):
    """Return the indexes of the marked blocks, the system prompt being 0."""
    data = json.loads(body)
    contents = [data["system"], *(message["content"] for message in data["messages"])]
    marks = ("cache_control", "cachePoint")
    return [n for n, c in enumerate(contents) if any(mark in json.dumps(c) for mark in marks)]


def edited_at(request, index):
    return apply(request, [Rewrite(block_unit(request.context.blocks[index]), "Other.")])


def bedrock():
    messages = dialogue(61, lambda text: [{"text": text}])
    messages[-1]["content"].append({"cachePoint": {"type": "default"}})
    return {"system": [{"text": "Help."}], "messages": messages}


@pytest.mark.parametrize(("body", "path"), [(anthropic(), MESSAGES), (bedrock(), CONVERSE)])
@pytest.mark.parametrize(
    ("edit", "will_repeat", "marked"),
    [
        (0, False, []),
        (1, False, [0]),
        (10, False, [0, 9]),
        (50, False, [0, 9, 29, 49]),
        (10, True, [0, 9, 41, 61]),
    ],
)
def test_markers_stand_before_the_first_edit_and_at_the_end_of_a_repeat(
    body, path, edit, will_repeat, marked
):
    request = parse(body, path)
    variant = edited_at(request, edit)
    sent = with_markers(request, variant, will_repeat)
    assert marked_blocks(sent) == marked
    seen = [[block.text for block in parse(b, path).context.blocks] for b in (sent, variant)]
    assert seen[0] == seen[1]


def test_a_marker_at_the_top_or_inside_a_result_goes_too():
    inner = [{"type": "text", "text": "Out.", **MARKER}]
    call = {"type": "tool_use", "id": "t", "name": "look", "input": {}}
    body = anthropic(1) | MARKER
    body["messages"] += [
        {"role": "assistant", "content": [call]},
        user([{"type": "tool_result", "tool_use_id": "t", "content": inner}]),
    ]
    request = parse(body, MESSAGES)
    assert b"cache_control" not in with_markers(request, edited_at(request, 0), will_repeat=False)


def test_only_a_provider_that_is_known_to_take_markers_gets_them():
    assert not takes_markers(parse(chat("Help.", "Q?")))
    assert not takes_markers(parse({"messages": [user([{"text": "Q?"}])]}, CONVERSE))


def test_an_unedited_replay_is_exact_and_each_arm_starts_alone(cli, upstream, dumps):
    capture = record(dumps, anthropic(), url="https://api.anthropic.com" + MESSAGES)
    answered = set()
    before_first_answer = []
    lock = threading.Lock()

    def respond(received):
        with lock:
            if received.body not in answered:
                before_first_answer.append(received.body)
        time.sleep(0.02)
        answered.add(received.body)
        return {"type": "message", "content": [{"type": "text", "text": "ok"}]}

    upstream.respond = respond
    words = ["--expect", "ok", "--replace", "b10=Other.", "--upstream", upstream.url, "--yes"]
    cli("replay", "last", *words)
    assert len(before_first_answer) == 2
    (edited,) = answered - {capture.request.body}
    assert marked_blocks(edited) == [0, 9, 41, 61]
