"""The runs that the release stored can be read, repeated and resumed. See `record.py`."""

import html
import json
import re
from pathlib import Path

import pytest
from released.model import Model
from released.scenario import EXPERIMENTS, STOPPED, run
from released.snapshot import (
    assert_holds_with_other_samples,
    assert_still_holds,
    recorded,
    snapshot,
)

RUN_IDS = recorded("runs")
# The release filled the rivals. A verdict now needs their deletion, and a control.
SAMPLES_OTHER_ARMS = "diagnose"


@pytest.fixture
def reports(cli, page):
    """A function that returns a run's Markdown report, its HTML report and its page."""

    def of_run(run_id):
        markdown = cli("report", run_id).stdout.replace("\\", "")
        cli("report", run_id, "--out", "report.html")
        pages = [Path("report.html").read_text("utf-8"), page(f"/runs/{run_id}")]
        return [markdown, *map(html.unescape, pages)]

    return of_run


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_finished_run_is_reported(reports, name):
    for report in reports(RUN_IDS["finished"][name]):
        for text in EXPERIMENTS[name].shows:
            assert text in report


def test_stopped_runs_are_reported(reports):
    for run_id in RUN_IDS["stopped"].values():
        for report in reports(run_id):
            assert "--max-calls" in report


def test_runs_that_were_killed_before_their_result_are_reported(reports, dumps):
    for run_id in RUN_IDS["finished"].values():
        (dumps / "runs" / run_id / "result.json").unlink()
        for report in reports(run_id):
            assert run_id in report


def test_the_page_lists_every_run(page):
    listing = page("/runs")
    for run_id in [*RUN_IDS["finished"].values(), *RUN_IDS["stopped"].values()]:
        assert run_id in listing


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def paid_keys(folder):
    """Return the key of each call in a run's journal: the body's SHA-256, then its repeat."""
    return [call["key"] for call in read_json_lines(folder / "calls.jsonl")]


def point_at(upstream, folder):
    """Give a run the address that the model has now, as it resumes only where it began."""
    header = (folder / "run.json").read_text()
    (folder / "run.json").write_text(re.sub(r"http://127\.0\.0\.1:\d+", upstream.url, header))


@pytest.mark.parametrize("name", [name for name in STOPPED if name != SAMPLES_OTHER_ARMS])
def test_a_stopped_run_resumes_and_pays_for_nothing_twice(cli, upstream, dumps, name):
    stopped = dumps / "runs" / RUN_IDS["stopped"][name]
    finished = dumps / "runs" / RUN_IDS["finished"][name]
    already_paid = paid_keys(stopped)
    point_at(upstream, stopped)
    upstream.respond = Model(key.partition(":")[0] for key in already_paid)

    result = run(cli, upstream, f"{EXPERIMENTS[name].line} --resume {stopped.name}")

    released = json.loads((finished / "result.json").read_bytes())
    assert result["spent"]["reused"] == len(already_paid) == EXPERIMENTS[name].stop_after
    assert result["calls"] == len(upstream.received) == released["calls"] - len(already_paid)
    assert paid_keys(stopped) == paid_keys(finished)
    for field_of_one_start in ("calls", "spent", "command"):
        del released[field_of_one_start]
    assert_still_holds(snapshot(released), result)


def test_a_stopped_diagnosis_resumes_by_another_path_to_the_same_answer(cli, upstream, dumps):
    stopped = dumps / "runs" / RUN_IDS["stopped"]["diagnose"]
    finished = dumps / "runs" / RUN_IDS["finished"]["diagnose"]
    point_at(upstream, stopped)
    upstream.respond = Model(key.partition(":")[0] for key in paid_keys(stopped))

    result = run(cli, upstream, f"{EXPERIMENTS['diagnose'].line} --resume {stopped.name}")

    assert result["spent"]["reused"] == 8  # The reproduction, and the check of the token count.
    assert "resumed-differently" in [warning["code"] for warning in result["warnings"]]
    released = json.loads((finished / "result.json").read_bytes())
    del released["command"]
    assert_holds_with_other_samples(snapshot(released), result)


def stored_documents(folder):
    """Return what each JSON file of a run holds, by the file's name."""
    documents = {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
    documents |= {path.name: read_json_lines(path) for path in folder.glob("*.jsonl")}
    assert documents["run.json"].pop("time")
    return documents


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_new_run_prints_and_stores_all_that_the_released_one_did(cli, upstream, dumps, name):
    released = snapshot(stored_documents(dumps / "runs" / RUN_IDS["finished"][name]))

    result = run(cli, upstream, EXPERIMENTS[name].line, EXPERIMENTS[name].code)

    stored = stored_documents(dumps / "runs" / result["run"])
    holds = assert_holds_with_other_samples if name == SAMPLES_OTHER_ARMS else assert_still_holds
    released_result = released.pop("result.json")
    holds(released_result, result)
    holds(released_result, stored["result.json"])
    holds(released, stored)


def test_a_run_whose_requests_have_changed_says_so_and_starts_afresh(cli, upstream, dumps):
    stopped = dumps / "runs" / RUN_IDS["stopped"]["ablate"]
    point_at(upstream, stopped)
    # As if the release had sent other bytes for each arm.
    journal = stopped / "calls.jsonl"
    calls = [call | {"key": f"0{call['key']}"} for call in read_json_lines(journal)]
    journal.write_text("".join(json.dumps(call) + "\n" for call in calls))
    upstream.respond = Model([])

    result = run(cli, upstream, f"{EXPERIMENTS['ablate'].line} --resume {stopped.name}")

    assert "resumed-differently" in [warning["code"] for warning in result["warnings"]]
    assert result["spent"]["reused"] == 0
