"""The paid functions give what their commands give, and never spend without a budget."""

import dataclasses
import json
import os
import random
import shlex
import signal
import time
from pathlib import Path

import pytest
from support import chat, numbered, record, rules_in, text_of, tool

import ctxtap

# These name the run, or tell how it was asked for.
OF_THE_RUN = {"run", "folder", "command", "minimal_request"}
CALLS = {
    "bisect": ({}, []),
    "ablate": ({"keep": ["b0.1", "b0.2"], "n": 2}, ["--keep", "b0.1", "--keep", "b0.2", "-n", 2]),
    "replay": ({"drop": "b0.4", "n": 3}, ["--drop", "b0.4", "-n", 3]),
    "diagnose": ({"material": "policy <2>"}, ["--material", "policy <2>"]),
}


def is_good(reply):
    return reply.text == "good"


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def answer_in(fields):
    answer = {name: value for name, value in fields.items() if name not in OF_THE_RUN}
    return json.dumps(answer).replace(fields["run"], "RUN")


@pytest.mark.parametrize("name", CALLS)
def test_a_function_answers_and_stores_what_its_command_does(
    name, cli, upstream, request_file, to_model
):
    keywords, flags = CALLS[name]
    result = getattr(ctxtap, name)(
        request_file, expect="good", max_calls=200, **keywords, **to_model
    )
    flags = [*flags, "--expect", "good", "--max-calls", 200, "--deterministic"]
    printed = cli.paid(name, json.loads(request_file.read_text()), upstream, *flags)

    assert answer_in(result.to_dict()) == answer_in(printed)
    assert list(result.to_dict()) == list(printed)
    assert all(hasattr(result, "pass_" if field == "pass" else field) for field in printed)
    assert files_in(result.folder) == files_in(printed["folder"])
    stored = json.loads(Path(result.folder, "result.json").read_text())
    assert type(result).from_dict(stored) == result
    assert f"## ctxtap {name}" in cli("report", result.run).stdout
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.calls = 0

    # The command that it stored asks the same question again.
    again = cli.json(*shlex.split(result.command)[1:], "--yes")
    assert answer_in(again) == answer_in(printed)


def test_regress(cli, tmp_path, request_file, to_model):
    rules = {"old": "Observe policy <4>.", "new": "Observe policy <4>. Observe policy <9>."}
    for name, text in rules.items():
        (tmp_path / f"{name}.yaml").write_text(f"blocks:\n  role: Help.\n  rules: {text}\n")
    cases = tmp_path / "cases.jsonl"
    cases.write_text("".join(f'{{"input": "Question {n}?"}}\n' for n in range(8)))
    result = ctxtap.regress(
        baseline=tmp_path / "old.yaml",
        candidate=tmp_path / "new.yaml",
        cases=cases,
        template=request_file,
        check=is_good,
        max_calls=400,
        **to_model,
    )
    assert result.outcome == "regressed"
    assert result.carried_by[0].reason == "is_good returned False"
    assert ctxtap.RegressResult.from_dict(result.to_dict()) == result
    assert "regress: regressed" in cli("report", "last-run").stdout


def test_a_function_finds_what_a_flag_finds_beside_a_stale_document(upstream, tmp_path, to_model):
    texts = {"a": "Paging.", "old": "It is 14 days.", "b": "Errors.", "new": "It is 60 days."}
    documents = "".join(f'<document id="{n}">\n{text}\n</document>\n' for n, text in texts.items())
    (tmp_path / "rag.json").write_text(json.dumps(chat(numbered(3), documents + "How long?")))

    def model(request):
        sent = text_of(request)
        return next((days for days in ("14 days", "60 days") if days in sent), "No idea")

    upstream.model(model)
    by_flag, by_function = (
        ctxtap.bisect(tmp_path / "rag.json", max_calls=100, **check, **to_model)
        for check in ({"expect": "60"}, {"check": lambda reply: "60" in reply.text})
    )
    assert [unit.name for unit in by_function.fixes[0]] == ["old"]
    for field in ("outcome", "causes", "fixes", "required"):
        assert getattr(by_function, field) == getattr(by_flag, field)


def test_a_run_with_a_function_resumes(upstream, request_file, to_model):
    stopped = ctxtap.bisect(request_file, check=is_good, max_calls=6, **to_model)
    assert (stopped.outcome, stopped.stopped.reason) == ("inconclusive", "budget")
    done = ctxtap.bisect(request_file, check=is_good, max_calls=99, resume=stopped.run, **to_model)
    assert [[unit.id for unit in fix] for fix in done.fixes] == [["b0.4"], ["b0.9"]]
    assert (done.spent.reused, len(upstream.received)) == (6, 6 + done.calls)
    assert "--check YOUR_CHECK_COMMAND" in done.next[0]


@pytest.mark.parametrize("name", CALLS)
def test_nothing_is_sent_without_a_budget_or_in_a_dry_run(
    name, cli, upstream, dumps, request_file, to_model
):
    keywords, flags = CALLS[name]
    function = getattr(ctxtap, name)
    with pytest.raises(ctxtap.InputError, match="max_calls or max_cost"):
        function(request_file, expect="good", **keywords, **to_model)
    quote = function(request_file, expect="good", dry_run=True, **keywords, **to_model)
    flags = [*flags, "--expect", "good", "--deterministic", "--dry-run"]
    assert quote.to_dict() == cli.paid(name, json.loads(request_file.read_text()), upstream, *flags)
    assert quote.expected_calls > 0 and quote.cost > 0
    assert upstream.received == [] and not (dumps / "runs").exists()


def test_a_budget_in_money_is_enough_and_holds(request_file, to_model):
    result = ctxtap.replay(request_file, expect="good", n=500, max_cost=0.1, **to_model)
    assert result.stopped.reason == "budget" and 0 < result.spent.cost <= 0.1


@pytest.mark.parametrize(
    "wrong",
    [
        {"max_calls": 0},
        {"max_calls": "60"},
        {"max_calls": 2.5},
        {"max_cost": float("nan")},
        {"max_cost": -1},
        {"concurrency": 0},
        {"timeout": 0},
        {"seed": -1},
        {"over": "rules"},
        {"expect": 60},
        {"expect": ""},
        {"keep": 3},
        {"resume": 3},
        {"check": True},
        {"upstream": 8080},
        {"deterministic": "no"},
    ],
    ids=str,
)
def test_a_bad_value_is_refused_by_name(wrong, upstream, request_file, to_model):
    (name,) = wrong
    with pytest.raises(ctxtap.InputError, match=name):
        ctxtap.bisect(request_file, **{"expect": "good", "max_calls": 9, **to_model, **wrong})
    assert upstream.received == []


def test_a_misspelt_keyword_is_a_type_error(request_file):
    with pytest.raises(TypeError, match="Did you mean 'max_cost'"):
        ctxtap.bisect(request_file, expect="good", max_costs=1)
    with pytest.raises(TypeError, match="baseline"):
        ctxtap.regress(expect="good", max_calls=1)


def test_a_function_that_cannot_be_a_check_is_refused_for_free(upstream, request_file, to_model):
    async def later(reply):
        return True

    for function, problem in ((later, "async"), (lambda: True, "one argument")):
        with pytest.raises(ctxtap.InputError, match=problem):
            ctxtap.bisect(request_file, check=function, max_calls=9, **to_model)
    assert upstream.received == []


def test_a_stopped_diagnosis_says_that_it_did_not_finish(request_file, to_model):
    result = ctxtap.diagnose(
        request_file, material="policy <2>", expect="good", max_calls=3, **to_model
    )
    assert (result.verdict, result.summary) == ("inconclusive", "The replays did not finish.")


def test_a_missing_key_is_an_error_before_any_call(request_file, dumps):
    with pytest.raises(ctxtap.OutsideError, match="OPENAI_API_KEY"):
        ctxtap.replay(request_file, expect="good", max_calls=1, dumps=dumps)


def test_a_run_prints_nothing_and_leaves_the_process_alone(request_file, to_model, capfd):
    def state():
        handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
        return handlers, dict(os.environ), random.getstate()

    before = state()
    ctxtap.bisect(request_file, check=is_good, max_calls=99, **to_model | {"seed": None})
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_ctrl_c_stops_the_spending_and_leaves_a_run_to_resume(
    cli, upstream, request_file, to_model
):
    def model(request):
        if len(upstream.received) == 3:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)
        return "bad"

    upstream.model(model)
    keywords = {"expect": "good", "n": 30, "max_calls": 30, "concurrency": 1, **to_model}
    with pytest.raises(KeyboardInterrupt, match="resume="):
        ctxtap.replay(request_file, **keywords)
    sent = len(upstream.received)
    assert sent < 30 and "interrupted" in cli("report", "last-run").stdout
    result = ctxtap.replay(request_file, resume="last-run", **keywords)
    assert (result.fail, result.spent.reused, len(upstream.received)) == (30, sent, 30)


def test_the_material_is_kept_in_every_arm(upstream, request_file, to_model):
    result = ctxtap.bisect(
        request_file, material="Observe policy <4>", expect="good", max_calls=99, **to_model
    )
    assert [[unit.id for unit in fix] for fix in result.fixes] == [["b0.9"]]
    assert all(4 in rules_in(received.json) for received in upstream.received)
    with pytest.raises(ctxtap.InputError, match="ctxtap diagnose"):
        ctxtap.bisect(request_file, material="Never sent.", expect="good", max_calls=9, **to_model)


def test_the_designs_own_example(upstream, dumps, monkeypatch):
    monkeypatch.setenv("CTXTAP_DUMPS", str(dumps))
    rule = "Escalate any refund over $200."
    body = chat(f"{numbered(3)}\n4. {rule}", "Refund?", model="gpt-4o", tools=[tool("escalate")])
    record(dumps, body, "Refunded.")
    quote = ctxtap.bisect("last", expect_tool="escalate", material=rule, max_cost=2, dry_run=True)
    assert (quote.url, quote.max_cost) == ("https://api.openai.com/v1/chat/completions", 2)
