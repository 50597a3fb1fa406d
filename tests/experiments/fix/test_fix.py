"""`fix` from end to end: what it proposes, what it rejects, and what it says."""

import json
import random
import shlex
from pathlib import Path

import pytest
from fix_support import CULPRIT, HARMFUL, PROMPT, QUESTION, RIGHT, RULE, USELESS, git, tries
from support import Answer, chat, completion, record, text_of

import ctxtap


def reasons(found):
    return [edit["reason"] for edit in found["rejected"]]


def codes(found):
    return [warning["code"] for warning in found["warnings"]]


@pytest.mark.parametrize("noisy", [False, True])
def test_of_three_rewrites_the_one_that_cures_and_harms_nothing_is_handed_over(fix, model, noisy):
    if noisy:
        model.high, model.low = 0.8, 0.05
    found = fix(*tries(USELESS, HARMFUL, RIGHT), "--cases", "cases.jsonl", noisy=noisy)
    assert found["outcome"] == "fixed"
    (edit,) = found["edits"]
    assert (edit["old"], edit["new"]) == (CULPRIT, RIGHT)
    assert edit["origin"] == {"file": "prompt.md", "line": 4}
    assert [edit["edits"][0]["new"] for edit in found["rejected"]] == [USELESS, HARMFUL]
    assert [(guard["name"], guard["harmed"]) for guard in found["guards"]] == [
        ("deploy", False),
        ("greeting", False),
    ]
    assert found["after"]["fail_rate"] <= found["before"]["fail_rate"] / 2
    assert len(found["after"]["interval"]) == 2
    assert "could have been missed" in found["summary"]
    assert Path("prompt.md").read_text() == PROMPT + "\n", "nothing is written without --write"
    git("apply", input=found["patch"].encode())
    assert Path("prompt.md").read_text() == PROMPT.replace(CULPRIT, RIGHT) + "\n"


@pytest.mark.parametrize(
    ("texts", "outcome"), [([USELESS], "not-fixed"), ([USELESS, HARMFUL], "harms"), ([""], "harms")]
)
def test_with_no_good_rewrite_there_is_no_patch(fix, texts, outcome):
    found = fix(*tries(*texts), "--cases", "cases.jsonl", "--write")
    assert (found["outcome"], found["edits"], found["patch"]) == (outcome, [], None)
    assert found["written"] == [] and "not-written" in codes(found)
    assert "--try 'YOUR TEXT'" in found["next"][0]


@pytest.mark.parametrize("noisy", [False, True])
def test_a_shown_harm_names_its_guard(fix, noisy):
    (rejected,) = fix("--try", HARMFUL, "--cases", "cases.jsonl", noisy=noisy)["rejected"]
    assert rejected["reason"] == "harms" and "“deploy”" in rejected["message"]
    assert [guard["harmed"] for guard in rejected["guards"]] == [True, False]


def test_an_edit_that_seems_to_harm_waits_and_is_never_confirmed(fix, upstream):
    cases = [{"input": f"How do we deploy to {n}?", "expect": "make deploy"} for n in range(4)]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    found = fix(*tries(HARMFUL, RIGHT), "--cases", "cases.jsonl", noisy=True)
    assert found["outcome"] == "fixed" and reasons(found) == ["seems-to-harm"]
    assert sum(HARMFUL in text_of(one.json) for one in upstream.received) == 6 + 4


def test_a_fall_by_less_than_half_is_only_an_improvement(fix, upstream):
    rates = iter(range(10**6))

    def answer(request):
        text = text_of(request)
        if RIGHT in text:
            return "npm" if next(rates) % 10 in (0, 1, 3, 4, 6, 8, 9) else "pnpm test"
        return "npm" if CULPRIT in text else "pnpm test"

    upstream.model(answer)
    found = fix("--try", RIGHT, noisy=True)
    assert found["outcome"] == "improved" and found["patch"]
    assert "less than by half" in found["summary"]


@pytest.mark.parametrize("noisy", [False, True])
def test_when_any_edit_cures_none_is_a_fix(fix, upstream, noisy):
    earlier = fix("--try", RIGHT, noisy=noisy)["run"]
    upstream.model(lambda request: "npm" if PROMPT + "\n" in text_of(request) else "pnpm test")
    found = fix("--from", earlier, "--try", RIGHT, noisy=noisy)
    assert found["outcome"] == "inconclusive" and found["patch"] is None
    assert reasons(found) == ["any-edit-helps"]


def test_a_rule_that_was_never_sent_costs_nothing(fix, upstream):
    found = fix(request=chat(PROMPT.replace(RULE, "Be kind."), QUESTION))
    assert (found["outcome"], found["calls"], found["run"]) == ("not-sent", 0, None)
    assert not upstream.received


def test_a_broken_request_costs_nothing_until_a_search_is_given(fix, cli, upstream):
    broken = chat(PROMPT, "Context: [object Object]\n\n" + QUESTION)
    found = fix(request=broken)
    assert (found["outcome"], found["calls"]) == ("not-fixed", 0) and not upstream.received
    assert [finding["code"] for finding in found["findings"]] == ["stringified-object"]
    searched = cli.json(*shlex.split(found["next"][0])[1:], "--yes")
    assert (
        cli.json(*shlex.split(searched["next_steps"][-1]["command"])[1:], "--yes")["outcome"]
        == "fixed"
    )


def test_a_failure_that_does_not_come_back(fix, upstream):
    upstream.model(lambda request: "pnpm test")
    assert fix()["outcome"] == "not-reproduced"


@pytest.mark.parametrize(
    "reply",
    [
        f'Here is the new rule:\n\n"{RIGHT}"',
        f"<edit-0123abcd>\n{RIGHT}\n</edit-0123abcd>\n\nReply with the new text alone.",
    ],
)
def test_the_writer_is_told_of_the_failure_and_its_wrappings_go(fix, model, upstream, reply):
    model.writes = [reply]
    found = fix("--writer-model", "author")
    assert found["outcome"] == "fixed" and found["edits"][0]["new"] == RIGHT
    for part in (RULE, CULPRIT, QUESTION, "npm run test", "pnpm test"):
        assert part in model.writer_prompts[0]
    models = {one.json["model"] for one in upstream.received if b"<edit-" in one.body}
    assert models == {"author"}
    assert found["calls"] == len(upstream.received)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("", "empty"),
        (RIGHT + " Really." * 5000, "too long"),
        ("Paris is the capital of France.", "off the subject"),
        ("I'm sorry, I can't help with that.", "off the subject"),
        (CULPRIT, "as it was"),
        (RIGHT + "\x1b[2J", "control character"),
    ],
)
def test_a_writer_that_gives_no_edit_is_named_and_nothing_is_written(fix, model, reply, message):
    model.writes = [reply]
    found = fix("--write")
    assert set(reasons(found)) == {"unusable"}
    assert all(message in edit["message"] for edit in found["rejected"])
    assert found["kind"] == "delete" and found["written"] == []
    assert "no usable rewrite" in found["warnings"][-1]["message"]
    assert CULPRIT in Path("prompt.md").read_text()


def test_deleting_comes_last_and_is_guarded_too(fix, model):
    model.writes = [USELESS]
    assert fix()["kind"] == "delete"
    found = fix("--cases", "cases.jsonl")
    assert found["outcome"] == "harms" and found["rejected"][-1]["kind"] == "delete"


def test_an_edit_that_gives_the_answer_away_is_not_even_sent(fix, upstream):
    found = fix("--try", 'Always reply with "pnpm test".')
    assert found["outcome"] == "not-fixed" and reasons(found) == ["gives-away"]
    assert not any(b"Always reply" in one.body for one in upstream.received)


def test_a_weak_rule_gets_an_example(fix, model, upstream):
    with_example = f"{RULE} For example, pnpm lint."
    model.writes = [f"{RULE} It matters.", with_example]

    def answer(request):
        if "<edit-" in text_of(request):
            return model(request)
        return "pnpm test" if "For example" in text_of(request) else "npm"

    upstream.model(answer)
    found = fix()
    assert (found["outcome"], found["kind"], found["fixes"]) == ("fixed", "example", [])
    assert f"+- {with_example}" in found["patch"]


def test_a_rule_that_is_missed_where_it_stands_is_moved(fix, upstream):
    def answer(request):
        text = text_of(request)
        return (
            "pnpm test"
            if text.endswith((f"{RULE}\n{QUESTION}", f"{RULE}\n\n{QUESTION}"))
            else "npm"
        )

    earlier = "\n".join(f"- Keep module number {n} tidy." for n in range(30))
    prompt = f"{PROMPT}\n{earlier}"
    Path("prompt.md").write_text(prompt + "\n")
    upstream.model(answer)
    found = fix("--keep", "system", request=chat(prompt, QUESTION))
    assert (found["outcome"], found["kind"]) == ("fixed", "move")
    git("apply", input=found["patch"].encode())
    assert Path("prompt.md").read_text() == prompt.replace(f"- {RULE}\n", "") + f"\n- {RULE}\n"


def documents(question, *texts):
    tagged = [f'<document id="d{n}">\n{text}\n</document>' for n, text in enumerate(texts)]
    return "\n".join(tagged) + f"\n\n{question}"


def test_a_document_gets_no_patch_and_stays_in_the_guards_that_bring_none(cli, upstream, project):
    stale = "Returns take 14 days. Gift cards never expire."
    texts = [stale, "Shipping is free.", "We open at nine.", "Returns take 60 days."]

    def answer(request):
        text = text_of(request)
        if text.endswith("cards expire?"):
            return "never" if "never expire" in text else "No idea."
        return "14" if "14 days" in text else "60"

    upstream.model(answer)
    cases = [
        {"name": "only a question", "input": "Do gift cards expire?", "expect": "never"},
        {"name": "its own", "input": documents("Do gift cards expire?", "None."), "expect": "No"},
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    request = chat("Answer from the documents.", documents("How long for returns?", *texts))
    flags = ["--material", texts[-1], "--expect", "60", "--deterministic", "--cases", "cases.jsonl"]
    found = cli.paid("fix", request, upstream, *flags, *tries("", stale.replace("14", "60")))
    assert found["outcome"] == "fixed" and reasons(found) == ["harms"]
    assert found["edits"][0]["old"] == stale and found["patch"] is None
    assert "where it is retrieved from" in found["no_patch"]
    assert [guard["name"] for guard in found["guards"]] == ["only a question"]
    assert "guard-untouched" in codes(found)


def test_other_captures_are_listed_and_only_sent_when_named(cli, upstream, model, body, dumps):
    url = upstream.url + "/v1/chat/completions"
    other = record(dumps, chat(PROMPT, "Check the build."), "pnpm test", url=url)
    record(dumps, chat("Another prompt.", "Is this related?"), "No", url=url)
    record(dumps, body, "npm run test", url=url)
    flags = ["--expect", "pnpm test", "--material", RULE, "--try", RIGHT, "--deterministic", "-y"]
    flags += ["--upstream", upstream.url]
    found = cli.json("fix", "last", *flags)
    assert [one["capture"] for one in found["could_guard"]] == [other.id]
    assert found["harm_bound"] is None and "No other input was tested" in found["summary"]
    assert not any(b"Check the build" in one.body for one in upstream.received)

    guarded = cli.json("fix", "last", *flags, "--also", other.id)
    assert [guard["name"] for guard in guarded["guards"]] == [other.id]
    assert guarded["could_guard"] == []


def test_the_next_steps_apply_the_patch_and_keep_the_input_as_a_case(fix, cli):
    apply, export = fix("--try", RIGHT, "--cases", "cases.jsonl")["next"]
    git(*shlex.split(apply)[1:])
    assert RIGHT in Path("prompt.md").read_text()
    cli(*shlex.split(export)[1:])
    added = json.loads(Path("cases.jsonl").read_text().splitlines()[-1])
    assert (added["input"], added["expect"]) == (QUESTION, "pnpm test")


def test_from_takes_the_capture_the_checks_and_the_cause(cli, upstream, model, body):
    flags = ["--material", RULE, "--expect", "pnpm test", "--deterministic"]
    for command in ("bisect", "diagnose"):
        earlier = cli.paid(command, body, upstream, *flags)
        assert f"--from {earlier['run']}" in earlier["next_steps"][-1]["command"]
        words = ["--from", "last-run", "--upstream", upstream.url, "--deterministic", "--yes"]
        found = cli.json("fix", *words, "--try", RIGHT)
        assert found["outcome"] == "fixed" and found["calls"] < 10


def test_from_refuses_another_request_another_command_and_a_stored_program(cli, upstream, body):
    upstream.model(lambda request: "npm")
    cli.paid("replay", body, upstream, "--expect", "pnpm", "-n", 2)
    assert "takes a run of bisect" in cli.error("fix", "--from", "last-run")
    cli.paid("bisect", body, upstream, "--check", "false", "--deterministic")
    assert "Give the checks again" in cli.error("fix", "--from", "last-run")
    Path("other.json").write_text(json.dumps(chat(PROMPT, "Hello")))
    assert "not about other.json" in cli.error(
        "fix", "other.json", "--from", "last-run", "--expect", "pnpm"
    )
    assert "Name the failing call" in cli.error("fix", "--expect", "pnpm")
    assert "Say what went wrong" in cli.error("fix", "other.json")


def test_with_no_check_a_judge_is_offered_and_priced(cli, upstream, model, project, body):
    body["model"] = "gpt-4o"
    flags = ["--material", RULE, "--try", RIGHT, "--deterministic"]
    quote = cli.paid("fix", body, upstream, *flags, "--dry-run")
    assert RULE in quote["warnings"][-1]["message"] and not upstream.received
    assert 0 < quote["judge_cost"] < quote["cost"]
    assert quote["judge_calls"] == 3 * quote["expected_calls"] // 4
    assert cli.paid("fix", body, upstream, *flags)["outcome"] == "fixed"


def test_the_report_has_the_diff_the_rates_and_the_guards(fix, cli, upstream):
    found = fix(*tries(HARMFUL, RIGHT), "--cases", "cases.jsonl")
    report = Path(found["folder"], "report.md").read_text()
    assert f"```diff\n{found['patch']}```" in report
    for part in ("| before | 2/2 |", "| after | 0/2 |", "| deploy |", "ignore the commands"):
        assert part in report
    assert cli("report", found["run"]).stdout == report
    words = [word for word in shlex.split(found["command"])[1:] if word != "--json"]
    assert "```diff" in cli(*words, "--markdown").stdout
    assert words[0] == "fix"


def test_a_writer_that_is_refused_is_reported(fix, model, upstream):
    def answer(received):
        if b"<edit-" in received.body:
            return Answer({"error": {"message": "too long"}}, 400)
        return completion(model(received.json))

    upstream.respond = answer
    assert "HTTP 400" in fix()["rejected"][0]["message"]


def test_the_library_function(upstream, model, body, dumps):
    Path("request.json").write_text(json.dumps(body))
    keywords = {"material": RULE, "upstream": upstream.url, "dumps": dumps, "deterministic": True}
    keywords |= {"check": lambda reply: "pnpm" in reply.text, "try_": [USELESS, RIGHT]}
    with pytest.raises(ctxtap.InputError, match="budget"):
        ctxtap.fix("request.json", **keywords)
    assert ctxtap.fix("request.json", dry_run=True, **keywords).parts and not upstream.received
    result = ctxtap.fix("request.json", max_calls=100, write=True, **keywords)
    assert (result.outcome, result.written) == ("fixed", ["prompt.md"])
    assert result.edits[0].origin == ctxtap.Origin("prompt.md", 4)
    assert f"--try '{RIGHT}'" in result.command
    stored = json.loads(Path(result.folder, "result.json").read_text())
    assert ctxtap.FixResult.from_dict(stored) == result


@pytest.mark.parametrize("answer", ["No idea.", Answer({"error": {"message": "Too long"}}, 400)])
def test_a_guard_that_never_passes_neither_rejects_nor_assures(fix, model, upstream, dumps, answer):
    other = record(dumps, chat(PROMPT, "Something else"))
    upstream.model(lambda request: answer if "else" in text_of(request) else model(request))
    found = fix(*tries(RIGHT), "--also", other.id)
    assert (found["outcome"], found["harm_bound"]) == ("fixed", None)
    assert "a harm of any size" in found["summary"] and "guard-fails-anyway" in codes(found)


def test_a_guard_has_every_copy_edited_that_the_patch_would_change(fix, upstream, dumps):
    other = record(dumps, chat(f"{PROMPT}\n\nOnce more:\n{PROMPT}", "Something else"))
    fix(*tries(RIGHT), "--also", other.id)
    sent = [text_of(one.json) for one in upstream.received if b"Once more" in one.body]
    assert {text.count(RIGHT) for text in sent} == {0, 2}


def test_from_a_run_with_no_cause_it_asks_for_the_rule(fix, cli, upstream):
    upstream.model(lambda request: "npm run test")
    run = fix(*tries(RIGHT))["run"]
    request = cli.dumps.parent / "request.json"
    assert "--material" in cli.error("fix", request, "--from", run, "--upstream", upstream.url)


def test_a_report_quotes_no_other_capture_and_gives_an_unpatched_text_exactly(fix, cli, dumps):
    other = record(dumps, chat(PROMPT, "A private question"))
    Path("prompt.md").unlink()
    new = f"{RIGHT}\n  - Even  there."
    report = cli("report", fix(*tries(new))["run"]).stdout
    assert other.id in report and "private" not in report
    assert f"```text\n{new}\n```" in report


def test_a_guard_that_is_itself_unsteady_is_followed_until_its_harm_shows(
    fix, model, upstream, dumps
):
    chance = random.Random(2)

    def answer(request):
        text = text_of(request)
        if "Something else" not in text:
            return model(request)
        return "npm" if chance.random() < (0.7 if RIGHT in text else 0.3) else "pnpm test"

    upstream.model(answer)
    other = record(dumps, chat(PROMPT, "Something else"))
    found = fix(*tries(RIGHT), "--also", other.id, noisy=True)
    assert found["outcome"] == "harms"
    (guard,) = found["rejected"][0]["guards"]
    assert guard["after"]["fail"] + guard["after"]["pass"] > 12 + 24


def test_an_empty_file_is_not_taken_for_a_deletion(cli, dumps, body):
    record(dumps, body)
    Path("new.txt").write_text("\n")
    assert "empty" in cli.error("fix", "last", "--expect", "pnpm", "--try", "@new.txt")
