"""What `bisect` searches, in which order, and what it says that it left."""

import json
import shlex

import pytest
from support import called, chat, ids, numbered, record, result, rules_in, text_of, tool, user

CLIENT_RULE = "Prefer the package manager that most projects use."
TOOL_RULE = "Always start with the default test command."
MY_RULE = "Copy the commands that the CI workflow runs."
MATERIAL = "Always use pnpm."
CLAUDE_MD = "\n".join(
    f"- {rule}" for rule in ("Indent with two spaces.", MATERIAL, MY_RULE, "Never push to main.")
)


def agent_request():
    """A second turn in the shape of Claude Code's, with the rules in the first."""
    reminder = (
        "<system-reminder>\nContents of /repo/CLAUDE.md (project instructions, checked into the "
        f"codebase):\n\n{CLAUDE_MD}\n</system-reminder>"
    )
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}}
    output = {"type": "tool_result", "tool_use_id": "t1", "content": "package-lock.json"}
    description = f"Runs a command. {TOOL_RULE}"
    return {
        "model": "claude-test",
        "max_tokens": 99,
        "system": f"You are Claude Code, a tool for coding.\nBe concise. {CLIENT_RULE}",
        "tools": [{"name": "Bash", "description": description, "input_schema": {"type": "object"}}],
        "messages": [
            user([{"type": "text", "text": reminder}, {"type": "text", "text": "Fix the bug."}]),
            {"role": "assistant", "content": "Done."},
            user("Run the tests."),
            {"role": "assistant", "content": [call]},
            user([output]),
        ],
    }


@pytest.fixture
def bisect_agent(cli, upstream, dumps):
    headers = [("user-agent", "claude-cli/2.1.0 (external, cli)"), ("x-app", "cli")]
    record(dumps, agent_request(), url="https://api.anthropic.com/v1/messages", headers=headers)

    def run(*culprits, flags=("--deterministic", "--material", MATERIAL)):
        def model(request):
            text = json.dumps(request)
            fails = MATERIAL not in text or all(culprit in text for culprit in culprits)
            content = [{"type": "text", "text": "npm test" if fails else "pnpm test"}]
            return {"type": "message", "content": content, "stop_reason": "end_turn"}

        upstream.model(model)
        words = ["--expect", "pnpm test", "--upstream", upstream.url, "--yes", "--seed", 1]
        return cli.json("bisect", "last", *words, *flags)

    return run


def texts(units):
    return [unit["text"].removeprefix("- ") for unit in units]


def bisect(cli, upstream, body, fails, *flags):
    upstream.model(lambda request: "bad" if fails(request) else "good")
    return cli.paid("bisect", body, upstream, "--expect", "good", "--deterministic", *flags)


@pytest.mark.parametrize("flags", [["--deterministic"], [], ["--material", MATERIAL]])
def test_a_rule_in_an_earlier_turn_comes_before_the_tool_result_that_it_needs(bisect_agent, flags):
    found = bisect_agent(MY_RULE, "package-lock.json", flags=flags)
    assert [texts(fix) for fix in found["fixes"]] == [[MY_RULE]]
    assert found["fixes"][0][0]["owner"] == "you"
    assert CLIENT_RULE in json.dumps(found["not_searched"])
    assert MY_RULE not in json.dumps(found["not_searched"])


@pytest.mark.parametrize("culprit", [CLIENT_RULE, TOOL_RULE])
def test_a_cause_in_the_clients_text_is_called_the_clients(bisect_agent, cli, culprit):
    found = bisect_agent(culprit, "package-lock.json")
    assert [texts(fix) for fix in found["fixes"]] == [[culprit], ["package-lock.json"]]
    assert found["causes"][0][0]["owner"] == "client"
    assert texts(found["occasion"]) == ["package-lock.json"]
    assert "cannot be edited" in cli("report", found["run"]).stdout
    (replay,) = found["next"]
    for command in (replay, found["next_steps"][-1]["command"]):
        assert cli.json(*shlex.split(command)[1:], "--dry-run")["expected_calls"]


def test_over_mine_stops_at_the_users_own_rules(bisect_agent, upstream):
    found = bisect_agent(CLIENT_RULE, flags=["--deterministic", "--over", "mine"])
    assert found["outcome"] == "no-cause"
    assert f"the {len(found['not_searched'])} passages that no variant removed" in found["summary"]
    for kept in (CLIENT_RULE, TOOL_RULE, "package-lock.json"):
        assert all(kept.encode() in received.body for received in upstream.received)
        assert kept in json.dumps(found["not_searched"])


def test_needed_data_does_not_hide_a_rule_that_stands_beside_a_required_one(cli, upstream):
    body = chat(numbered(30), "Go", called("1"), result("1", "the occasion"))

    def fails(request):
        rules = rules_in(request)
        return "occasion" in text_of(request) and (8 in rules or 7 not in rules)

    found = bisect(cli, upstream, body, fails)
    assert [[unit["id"] for unit in fix] for fix in found["fixes"]] == [["b0.8"], ["b3"]]
    assert found["calls"] < 60


def test_two_causes_in_different_places(cli, upstream):
    body = chat(numbered(6), "<doc>Old price.</doc><doc>Hours.</doc>Price?")
    found = bisect(cli, upstream, body, lambda r: 2 in rules_in(r) or "Old" in text_of(r))
    assert ids(found["fixes"]) == [["b0.2", "b1"]]


def test_a_question_and_its_answer_go_together(cli, upstream):
    body = chat(
        "Be brief.", "Eggs?", "7 minutes.", "Cookies?", "350°F.", "Salt?", "10 g.", "Roast?"
    )
    found = bisect(cli, upstream, body, lambda r: "350°F" in text_of(r))
    assert ids(found["fixes"]) == ids(found["causes"]) == [["b3", "b4"]]
    for received in upstream.received:
        text = text_of(received.json)
        assert ("Cookies?" in text) == ("350°F" in text) and ("Eggs?" in text) == ("7 min" in text)


@pytest.mark.parametrize(
    "example",
    [
        "Q: {}\nA: {}\n",
        "Review: {}\nSentiment: {}\n\n",
        "Input: {} Output: {}\n",
        "- Q: {}\n- A: {}\n",
    ],
)
def test_an_example_and_its_label_go_together(cli, upstream, example):
    pairs = [("It broke. I am sad.", "angry."), ("It came late.", "happy."), ("It works.", "calm.")]
    prompt = "You label reviews.\nUse one word.\n\n" + "".join(example.format(*p) for p in pairs)
    found = bisect(cli, upstream, chat(prompt, "It is slow."), lambda r: "happy" in text_of(r))
    (fix,) = found["fixes"]
    assert "late" in fix[0]["text"] and "happy" in fix[-1]["text"]
    for received in upstream.received:
        text = text_of(received.json)
        assert all((review in text) == (label in text) for review, label in pairs)


def test_a_rule_with_a_value_in_its_template_stays_whole(cli, upstream, tmp_path):
    (tmp_path / "app.py").write_text(
        'PROMPT = f"""Rules for this reply follow below:\n'
        "- Escalate any refund over {limit} to a human colleague at once.\n"
        '- Greet each customer warmly by their first name.\n\n{question}"""\n'
    )
    message = (
        "Rules for this reply follow below:\n"
        "- Escalate any refund over $200 to a human colleague at once.\n"
        "- Greet each customer warmly by their first name.\n\nMay I have a refund?"
    )
    flags = ["--source", tmp_path / "app.py"]
    found = bisect(cli, upstream, chat("Help.", message), lambda r: "Escal" in text_of(r), *flags)
    assert " ".join(texts(found["fixes"][0])).endswith("$200 to a human colleague at once.")


def test_sentences_of_the_users_message(cli, upstream):
    body = chat(numbered(4), "Hola. I ordered shoes. Reply in Spanish. How long will it take?")
    found = bisect(cli, upstream, body, lambda r: "Hola" in text_of(r) or "Spanish" in text_of(r))
    assert [texts(fix) for fix in found["fixes"]] == [["Hola.", "Reply in Spanish."]]
    assert all("How long" in text_of(received.json) for received in upstream.received)
    replay = shlex.split(found["next"][0])[1:]
    assert cli.json(*replay, "--yes")["comparison"] == "helps"


def test_what_the_question_is_about_is_no_fix_beside_a_rule(cli, upstream):
    def fails(request):
        rules = rules_in(request)
        return "charged" in text_of(request) and (3 in rules or 2 not in rules)

    found = bisect(cli, upstream, chat(numbered(6), "I was charged twice. Which team?"), fails)
    assert (ids(found["fixes"]), texts(found["occasion"])) == ([["b0.3"]], ["I was charged twice."])


def test_a_fix_that_filling_found_is_minimised_by_deletion(cli, upstream):
    body = chat("Be brief.", "<doc>Old.</doc><doc>Near.</doc><doc>Far.</doc>Which?")

    def fails(request):
        text = text_of(request)
        return "Old." in text or ("Near." in text and text.count("<doc>") == 3)

    assert ids(bisect(cli, upstream, body, fails)["fixes"]) == [["b1"]]


@pytest.mark.parametrize(
    "fails",
    [
        lambda rules: {1, 3, 5, 7, 9} <= rules,
        lambda rules: rules != {1, 2, 5, 6, 7, 8, 9, 10},
        lambda rules: ({1, 2, 4} <= rules or {1, 2, 6} <= rules) and len(rules) != 9,
    ],
    ids=["five-rules", "one-lucky-subset", "intricate"],
)
def test_a_near_tie_is_not_confirmed(cli, upstream, fails):
    found = bisect(cli, upstream, chat(numbered(10), "Help?"), lambda r: fails(rules_in(r)))
    assert (found["outcome"], found["fixes"]) == ("inconclusive", [])


def test_many_rules_take_few_calls(cli, upstream):
    body = chat(numbered(450) + "\n451. Always use pnpm.", "Help?")
    found = bisect(cli, upstream, body, lambda r: 317 in rules_in(r), "--material", MATERIAL)
    assert ids(found["fixes"]) == [["b0.317"]] and found["calls"] <= 30
    found = bisect(cli, upstream, body, lambda r: 317 in rules_in(r) or 318 not in rules_in(r))
    assert ids(found["fixes"]) == [["b0.317"]] and found["calls"] <= 90
    found = bisect(cli, upstream, body, lambda r: len(rules_in(r)) > 200)
    assert found["length_effect"] and found["calls"] <= 120


def long_loop(turns=24):
    messages = []
    for turn in range(turns):
        messages += [called(str(turn)), result(str(turn), f"[{turn}] " + "Some output. " * 100)]
    return chat(numbered(12), "Go", *messages, tools=[tool("look")])


@pytest.mark.parametrize(("needed", "most_turns"), [([22, 23], 4), ([2, 23], 7), ([16, 23], 7)])
def test_the_search_runs_on_the_turns_that_the_failure_needs(cli, upstream, needed, most_turns):
    def fails(request):
        return 5 in rules_in(request) and all(f"[{turn}]" in text_of(request) for turn in needed)

    found = bisect(cli, upstream, long_loop(), fails)
    assert ids(found["fixes"]) == [["b1.5"]]
    requests = [received.json for received in upstream.received]
    exploring = [r for r in requests if 1 < len(rules_in(r)) < 11]
    assert exploring and all(text_of(r).count("] Some") <= most_turns for r in exploring)
    assert all(text_of(request).count("] Some") == 24 for request in requests[-6:])


def test_a_cause_in_every_old_turn_is_searched_on_the_whole_request(cli, upstream):
    def fails(request):
        return "[3]" in text_of(request) or "[23]" in text_of(request)

    found = bisect(cli, upstream, long_loop(), fails, "--over", "blocks")
    assert [unit["text"][:4] for unit in found["fixes"][0]] == ["[3] ", "[23]"]


NEEDED = "Always use pnpm."
AT_FAULT = "Copy the commands of the CI workflow."


def fails_beside_the_needed_rule(request):
    text = text_of(request)
    return "good" if NEEDED in text and AT_FAULT not in text else "bad"


@pytest.mark.parametrize("turns_before", [[], ["Hello.", "Hi."]])
def test_a_short_list_of_rules_in_an_earlier_message_is_searched(cli, upstream, turns_before):
    rules = f"Rules:\n- {NEEDED}\n- Keep lines short.\n- {AT_FAULT}"
    upstream.model(fails_beside_the_needed_rule)
    body = chat("You are an agent.", *turns_before, rules, "Noted.", "Run the tests.")
    found = cli.paid("bisect", body, upstream, "--expect", "good", "--deterministic")
    assert [unit["text"] for unit in found["fixes"][0]] == [f"- {AT_FAULT}"]


@pytest.mark.parametrize(
    "turns",
    [
        [f"{NEEDED} Be quick. {AT_FAULT}", "Noted.", "Run the tests."],
        [f"<doc>{NEEDED} Be quick. {AT_FAULT}</doc>Run the tests."],
    ],
)
def test_the_block_that_holds_the_material_is_searched_inside(cli, upstream, turns):
    upstream.model(fails_beside_the_needed_rule)
    words = ["--expect", "good", "--deterministic", "--material", NEEDED]
    found = cli.paid("bisect", chat("You are an agent.", *turns), upstream, *words)
    assert [unit["text"] for unit in found["fixes"][0]] == [AT_FAULT]


@pytest.mark.parametrize(
    "body",
    [
        chat(f"Rules:\n- Be kind.\n- {NEEDED} {AT_FAULT}", "Run the tests."),
        chat(f"Rules:\n- Be kind.\n- {NEEDED}\n  - {AT_FAULT}", "Run the tests."),
        chat("Help.", "Go?", called("1"), result("1", f'{{"a": "{NEEDED} {AT_FAULT}", "n": 1}}')),
    ],
)
def test_the_unit_that_holds_the_material_is_searched_inside(cli, upstream, body):
    upstream.model(fails_beside_the_needed_rule)
    words = ["--expect", "good", "--deterministic"]
    found = cli.paid("bisect", body, upstream, *words, "--material", NEEDED)
    (unit,) = found["fixes"][0]
    assert unit["text"].removeprefix("- ") == AT_FAULT
    assert cli.paid("replay", body, upstream, *words, "--drop", unit["id"])["comparison"] == "helps"


def test_a_sentence_that_only_keeps_the_turn_from_being_empty_is_not_required(cli, upstream):
    upstream.model(fails_beside_the_needed_rule)
    body = chat(NEEDED, f"I have a project. It is new. {AT_FAULT}")
    found = cli.paid("bisect", body, upstream, "--expect", "good", "--deterministic")
    assert ([unit["text"] for unit in found["fixes"][0]], found["required"]) == ([AT_FAULT], [])
