"""Every flag that says what a good reply is, on every command that takes them."""

import json

import pytest
from support import called, chat, completion, record, tool

REPLY = called("c", "refund", '{"amount": 340}', content="Order 7 is on its way.")
# Each flag, with a value that REPLY passes and one that it fails.
CHECKS = [
    ("--expect", "Order 7", "order 7"),
    ("--reject", "Sorry", "its way"),
    ("--expect-regex", r"Order \d", r"Order \d\d"),
    ("--reject-regex", r"Order \d\d", r"(?i)ORDER \d"),
    ("--expect-tool", "refund", "escalate"),
    ("--reject-tool", "escalate", "refund"),
    ("--expect-json", "amount > `300`", "amount > `400`"),
    ("--check", "grep -q refund", "grep -q escalate"),
]
TOOLS = [tool("refund"), tool("escalate"), tool("lookup")]
each_check = pytest.mark.parametrize(("flag", "passed", "failed"), CHECKS)
each_experiment = pytest.mark.parametrize(
    "command", ["replay", "diagnose", "ablate", "bisect", "fix", "regress"]
)


@pytest.fixture
def outcomes(experiment, upstream):
    """A function that returns the outcomes that an experiment gave to its first two replies."""
    upstream.respond = lambda received: REPLY

    def run(command, *flags):
        found = experiment(command, *flags, "--max-calls", 2, tools=TOOLS)
        arms = [found["before"]] if command == "fix" else found["arms"]
        return {name for name in ("pass", "fail", "not_applicable") for arm in arms if arm[name]}

    return run


@each_experiment
def test_an_experiment_passes_a_reply_that_passes_every_check(outcomes, command):
    flags = [word for flag, passed, _ in CHECKS for word in (flag, passed)]
    assert outcomes(command, *flags) == {"pass"}


@each_experiment
@each_check
def test_an_experiment_fails_a_reply_that_fails_one_check(outcomes, command, flag, passed, failed):
    assert outcomes(command, flag, failed, flag, passed) == {"fail"}


@each_experiment
def test_an_experiment_does_not_count_a_reply_that_when_does_not_match(outcomes, command):
    assert outcomes(command, "--reject", "Order", "--when", "invoice") == {"not_applicable"}


@each_check
def test_ls_lists_the_replies_that_fail_a_check(cli, dumps, flag, passed, failed):
    capture = record(dumps, chat("Help.", "Where is it?", tools=TOOLS), completion(REPLY))
    assert cli.json("ls", "--failing", flag, passed) == []
    assert [row["id"] for row in cli.json("ls", "--failing", flag, failed)] == [capture.id]
    assert cli.json("ls", "--failing", flag, failed, "--when", "invoice") == []


def test_export_writes_each_check_into_the_case(cli, dumps):
    record(dumps, chat("Help.", "Where is it?", tools=TOOLS), completion(REPLY))
    checks = {flag: passed for flag, passed, _ in CHECKS} | {"--when": "Order", "--judge": "Kind?"}
    flags = [word for pair in checks.items() for word in pair]
    case = json.loads(cli("export", "--case", "last", *flags).stdout)
    for flag, value in checks.items():
        assert case[flag.removeprefix("--").replace("-", "_")] in (value, [value])
