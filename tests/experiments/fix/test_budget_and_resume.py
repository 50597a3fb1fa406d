"""One quote, one budget and one resumable run, across all the steps of `fix`."""

import json
import os
import pty
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from fix_support import CULPRIT, HARMFUL, PROMPT, RIGHT, RULE, USELESS
from support import CTXTAP, completion


def test_a_dry_run_quotes_every_step_and_leaves_no_trace(fix, upstream, dumps):
    quote = fix("--cases", "cases.jsonl", "--dry-run", "--write", noisy=True)
    assert [part["name"] for part in quote["parts"]] == [
        "searching your instructions, in depth",
        "writing and testing edits",
        "guarding other inputs",
    ]
    assert quote["expected_calls"] == sum(part["expected_calls"] for part in quote["parts"])
    for stage in quote["stages"] + quote["parts"]:
        lowest, highest = stage["calls_range"]
        assert lowest <= highest <= 4 * lowest
    assert not upstream.received and not dumps.exists()


def test_stopped_after_any_call_it_claims_nothing_and_resumes_to_the_same_end(fix, model, upstream):
    def writes(request):
        text = request["messages"][-1]["content"]
        if "<edit-" in text:
            return HARMFUL if "exception" in text else RIGHT if "Narrow" in text else USELESS
        return model(request)

    upstream.model(writes)
    flags = ["--cases", "cases.jsonl", "--concurrency", 1]
    whole = fix(*flags)
    assert whole["outcome"] == "fixed"
    for calls in range(1, whole["calls"], 3):
        stopped = fix(*flags, "--max-calls", calls, "--write")
        assert (stopped["outcome"], stopped["calls"]) == ("inconclusive", calls)
        assert (stopped["patch"], stopped["stopped"]["reason"]) == (None, "budget")
        resumed = fix(*flags, "--resume", stopped["run"])
        assert resumed["patch"] == whole["patch"]
        assert resumed["calls"] == whole["calls"] - calls


def test_max_cost_holds_with_a_dearer_writer(fix, model, upstream, body):
    Path("ctxtap.toml").write_text(
        "[prices.test-model]\ninput = 1\noutput = 1\n[prices.author]\ninput = 100\noutput = 100\n"
    )
    upstream.respond = lambda received: completion(model(received.json), prompt_tokens=1000)
    found = fix("--writer-model", "author", "--max-cost", 0.65)
    assert found["stopped"]["reason"] == "budget" and model.writer_prompts
    assert 0.1 < found["spent"]["cost"] <= 0.65


def test_max_cost_is_refused_when_the_writer_has_no_price(cli, upstream, body):
    Path("request.json").write_text(json.dumps(body | {"model": "gpt-4o"}))
    flags = ["--expect", "pnpm", "--upstream", upstream.url, "--max-cost", 1, "-y"]
    assert "'author' is unknown" in cli.error(
        "fix", "request.json", *flags, "--writer-model", "author"
    )


def command(upstream, dumps, body):
    Path("request.json").write_text(json.dumps(body))
    flags = ["--material", RULE, "--expect", "pnpm test", "--deterministic", "--concurrency", "1"]
    flags += ["--upstream", upstream.url, "--dumps", str(dumps), "--cases", "cases.jsonl"]
    return [*CTXTAP, "fix", "request.json", *flags, "--write"]


@pytest.mark.parametrize("step", [b"<edit-", b"How do we deploy"])
def test_ctrl_c_while_writing_or_guarding_leaves_a_run_to_resume(
    upstream, model, body, dumps, step
):
    arrived = threading.Event()
    may_answer = threading.Event()

    def answer(received):
        if step in received.body:
            arrived.set()
            may_answer.wait(20)
        return model(received.json)

    upstream.respond = answer
    words = [*command(upstream, dumps, body), "--yes", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert arrived.wait(30)
        process.send_signal(signal.SIGINT)
        threading.Timer(0.3, may_answer.set).start()
        stopped = json.loads(process.communicate()[0])
    assert (process.returncode, stopped["outcome"]) == (130, "inconclusive")
    assert CULPRIT in Path("prompt.md").read_text()

    done = subprocess.run([*words, "--resume", "last"], capture_output=True, check=True)
    resumed = json.loads(done.stdout)
    assert (resumed["written"], resumed["spent"]["reused"]) == (["prompt.md"], stopped["calls"])


@pytest.mark.parametrize(
    ("answer", "meanwhile", "said"),
    [("y", "", "Wrote prompt.md"), ("n", "", "Nothing was written"), ("y", "New.", "has changed")],
)
def test_at_a_terminal_it_shows_the_diff_and_asks(
    upstream, model, body, dumps, answer, meanwhile, said
):
    ours, theirs = pty.openpty()
    words = command(upstream, dumps, body)
    process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def read_until(text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(ours, 4096)
        return seen.decode()

    try:
        read_until("Go ahead?")
        os.write(ours, b"y\n")
        assert f"+- {RIGHT}" in read_until("Write this to prompt.md?")
        Path("prompt.md").write_text(f"{PROMPT}\n{meanwhile}")
        os.write(ours, f"{answer}\n".encode())
        read_until(said)
        assert process.wait(20) == 0
    finally:
        process.kill()
        os.close(ours)
    assert (RIGHT in Path("prompt.md").read_text()) == said.startswith("Wrote")
