"""Today's commands, flags, JSON and exit codes include the release's. See `record.py`."""

import pytest
from released import observe
from released.scenario import INVOCATIONS, PAID, run
from released.snapshot import (
    assert_holds_with_other_samples,
    assert_still_holds,
    differences,
    recorded,
    snapshot,
)
from support import Answer

COMMANDS = recorded("commands")
OUTPUTS = recorded("invocations")


@pytest.fixture(scope="module")
def commands_of_today():
    return observe.commands()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_all_that_it_took(commands_of_today, command):
    today = commands_of_today[command]
    for name, released in COMMANDS[command].items():
        assert name in today
        assert set(released.get("takes", ())) <= set(today[name].get("takes", ())), name
        for aspect in released.keys() - {"takes"}:
            assert today[name].get(aspect) == released[aspect], (name, aspect)
    for name in today.keys() - COMMANDS[command].keys():
        assert today[name].get("flag") or today[name].get("optional"), name


@pytest.mark.parametrize("line", INVOCATIONS)
def test_a_command_line_exits_and_prints_as_it_did(cli, upstream, line):
    # A diagnosis has more arms than it had, and its quote says so.
    has_other_arms = line.startswith("diagnose") and "--dry-run" in line
    holds = assert_holds_with_other_samples if has_other_arms else assert_still_holds
    holds(OUTPUTS[line], run(cli, upstream, line, INVOCATIONS[line]))


def test_a_refused_key_exits_with_3(cli, upstream):
    upstream.respond = lambda received: Answer({"error": {"message": "Bad key."}}, status=401)
    run(cli, upstream, f"replay reply-refund --expect x {PAID}", code=3)


def test_the_page_has_its_routes(dumps):
    assert set(recorded("entry_points")["routes"]) <= set(observe.routes())


def test_the_addon_is_imported_and_set_as_it_was():
    assert_still_holds(recorded("entry_points")["addon"], observe.addon_options())


@pytest.mark.parametrize(
    ("change", "breaks"),
    [
        ({"added": 1}, False),
        ({"message": "Other words."}, False),
        ({"warnings": [{"code": "new"}, {"code": "old"}]}, False),
        ({"calls": 1.0}, False),
        ({"calls": 2}, True),
        ({"calls": True}, True),
        ({"message": None}, True),
        ({"warnings": []}, True),
        ({"arms": []}, True),
        ({"arms": [{}]}, True),
    ],
)
def test_what_counts_as_a_break(change, breaks):
    released = {"calls": 1, "message": "Words.", "warnings": [{"code": "old"}], "arms": [{"n": 1}]}
    assert bool(differences(snapshot(released), snapshot(released | change))) == breaks
