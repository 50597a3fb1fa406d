"""The flags that say what `ablate`, `bisect` and `fix` may remove, and how."""

import json

import pytest
from support import chat, record, text_of, tool

PREAMBLE = "You are the clerk of a small shop."
RULE = "Answer every single question in rhyming couplets."
OTHER_RULE = "Be brief."
DOCUMENT = "The shop has been closed on Sundays ever since it opened."
OTHER_DOCUMENT = "Parking is free."
REQUEST = chat(
    f"{PREAMBLE}\n1. {RULE}\n2. {OTHER_RULE}",
    f"<document>{DOCUMENT}</document>\n<document>{OTHER_DOCUMENT}</document>\n\nAre you open?",
    tools=[tool("calendar")],
)
PARTS = {PREAMBLE, RULE, OTHER_RULE, DOCUMENT, OTHER_DOCUMENT, "calendar"}
each_command = pytest.mark.parametrize("command", ["ablate", "bisect", "fix"])


@pytest.fixture
def requests_sent(cli, upstream):
    """A function that returns what a command sends about a failure that nothing cures."""

    def run(command, *flags):
        upstream.received.clear()
        cli.paid(command, REQUEST, upstream, "--expect", "never", "--deterministic", *flags)
        return [received.json for received in upstream.received]

    return run


def ever_removed(requests):
    return {part for part in PARTS for request in requests if part not in json.dumps(request)}


@each_command
@pytest.mark.parametrize(
    ("flags", "removed"),
    [
        (["--over", "blocks"], {DOCUMENT, OTHER_DOCUMENT}),
        (["--over", "instructions"], {RULE, OTHER_RULE}),
        (["--over", "tools"], {"calendar"}),
        (["--over", "tools", "--over", "instructions"], {"calendar", RULE, OTHER_RULE}),
        (["--over", "instructions", "--keep", RULE], {OTHER_RULE}),
        (["--over", "instructions", "--include", PREAMBLE], {PREAMBLE, RULE, OTHER_RULE}),
    ],
)
def test_what_is_removed(requests_sent, command, flags, removed):
    assert ever_removed(requests_sent(command, *flags)) == removed


def words_lost(requests):
    """Return how many words shorter than the original the shortest request is."""
    shortest = min(len(text_of(request).split()) for request in requests)
    return len(text_of(REQUEST).split()) - shortest


@each_command
def test_filler_takes_the_place_of_instructions(requests_sent, command):
    deleted = requests_sent(command, "--over", "instructions")
    filled = requests_sent(command, "--over", "instructions", "--filler")
    assert ever_removed(deleted) == ever_removed(filled) == {RULE, OTHER_RULE}
    assert words_lost(deleted) >= len(f"{RULE} {OTHER_RULE}".split())
    assert words_lost(filled) < len(RULE.split()) / 2


@each_command
@pytest.mark.parametrize(("flags", "documents_left"), [([], 2), (["--delete"], 0)])
def test_blocks_are_filled_unless_they_are_to_be_deleted(
    requests_sent, command, flags, documents_left
):
    requests = requests_sent(command, "--over", "blocks", *flags)
    first_without = next(r for r in requests if ever_removed([r]) == {DOCUMENT, OTHER_DOCUMENT})
    assert text_of(first_without).count("<document>") == documents_left


@pytest.mark.parametrize("samples", [2, 5])
def test_ablate_samples_each_arm_n_times(cli, upstream, samples):
    arms = cli.paid("ablate", REQUEST, upstream, "--expect", "ok", "-n", samples)["arms"]
    assert {arm["pass"] for arm in arms} == {samples}


def test_bisect_prints_as_markdown_the_report_that_it_keeps(cli, upstream, dumps):
    record(dumps, REQUEST)
    upstream.model(lambda request: "bad" if RULE in text_of(request) else "ok")
    words = ["bisect", "last", "--expect", "ok", "--deterministic", "--upstream", upstream.url]
    printed = cli(*words, "--yes", "--markdown").stdout
    (kept,) = dumps.glob("runs/*/report.md")
    assert printed == kept.read_text("utf-8")
    assert printed.startswith("#") and RULE in printed
    assert not cli(*words, "--yes").stdout.startswith("#")
