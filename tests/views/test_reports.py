"""Text, Markdown and HTML say the same of a run."""

import html
import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import chat, numbered, record, rules_in

from ctxtap.history.results import HistoryResult, TimelineEntry
from ctxtap.store.run_journal import Journal, run_masker, write_result
from ctxtap.ui.app import create_app
from ctxtap.views import document as model
from ctxtap.views.markdown import as_markdown

HOSTILE = "<img src=x> `a` | *b* [c](http://example.test) \x1b[31m"


@pytest.fixture
def reports(cli, tmp_path):
    def both(run):
        cli("report", run, "--out", tmp_path / "report.html")
        return cli("report", run).stdout, html.unescape((tmp_path / "report.html").read_text())

    return both


@pytest.fixture
def bisection(cli, upstream):
    upstream.model(lambda request: "bad" if 3 in rules_in(request) else "good")
    flags = ["--expect", "good", "--deterministic", "--controls"]
    return cli.paid("bisect", chat(numbered(6), "Help?"), upstream, *flags)


def history_run(dumps, **found):
    journal = Journal(dumps, {"command": "history", "captures": []}, seed=0, masker=run_masker())
    journal.open()
    nothing = {"first_bad": None, "range": [], "causes": [], "transitions": [], "checks": []}
    receipt = {"run": journal.id, "folder": str(journal.folder), "policy_digest": "0" * 64}
    write_result(
        journal.folder, HistoryResult(summary="Among these.", **receipt, **nothing | found)
    )
    return journal.id


def test_every_report_of_a_bisection_has_its_controls(bisection, reports):
    for report in reports(bisection["run"]):
        for part in ("Observe policy <3>", "order: shuffled", "points of failure rate", "NEW TEXT"):
            assert part in report
    assert reports(bisection["run"])[0] == Path(bisection["folder"], "report.md").read_text()


def test_a_report_lists_the_range_and_the_turns_of_a_history(dumps, reports):
    entries = [TimelineEntry(n, f"deploy-{n}", f"Change {n}") for n in (4, 5)]
    in_range = history_run(dumps, outcome="range", range=entries)
    turning = history_run(
        dumps, outcome="non-monotonic", transitions=[(entries[0], "bad"), (entries[1], "good")]
    )
    for report in (*reports(in_range), *reports(turning)):
        assert all(part in report for part in ("deploy-4", "Change 4", "deploy-5", "Change 5"))


def test_a_report_reads_only_the_runs_own_folder(bisection, reports, tmp_path):
    (tmp_path / "private.json").write_text('"not for sharing"')
    moved = shutil.move(bisection["folder"], tmp_path / "moved")
    assert all("Help?" in report for report in reports(moved))
    result = bisection | {"minimal_request": str(tmp_path / "private.json")}
    Path(moved, "result.json").write_text(json.dumps(result))
    assert all("not for sharing" not in report for report in reports(moved))


def test_a_damaged_result_is_named_and_hides_no_other_run(cli, dumps, bisection):
    intact = history_run(dumps, outcome="range")
    Path(bisection["folder"], "result.json").write_text(json.dumps(bisection | {"fixes": 3}))
    error = cli.error("report", bisection["run"])
    assert "result.json" in error and "fixes" in error
    page = create_app(dumps).test_client().get("/runs").text
    assert intact in page and "unreadable" in page


def test_captured_text_stays_text_in_every_element_of_markdown():
    elements = [
        model.Paragraph(HOSTILE, HOSTILE),
        model.Notes([model.Paragraph(HOSTILE)]),
        model.Listing(HOSTILE, [[HOSTILE, HOSTILE]]),
        model.Table(HOSTILE, ["a", "b"], [[HOSTILE, HOSTILE]]),
        model.Rates("", "arm", [model.Rate(HOSTILE, 1, 2, (0, 1), [HOSTILE])], ["reply"]),
        model.Excerpt("reply", f"```\n{HOSTILE}"),
        model.Command(HOSTILE, f"```\n{HOSTILE}"),
    ]
    markdown = as_markdown(model.Document(HOSTILE, HOSTILE, "", HOSTILE, elements))
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    assert not any(mark in page for mark in ("<img", "<em>", "<a ", "\x1b"))
    assert page.count("<td") == 6


def test_a_runs_report_masks_its_smallest_request_by_todays_settings(bisection, reports, project):
    (project / "ctxtap.toml").write_text("redact = ['Help']")
    for report in reports(bisection["run"]):
        assert "[redacted]?" in report and "Help" not in report


def test_a_captures_report_has_its_date_and_summary_and_no_private_setting(reports, dumps):
    fields = {"temperature": 0.125, "user": "ann@example.test"}
    capture = record(dumps, chat("Hello {name}", "Q", **fields), "A")
    markdown, page = reports(capture.id)
    for report in (markdown, page):
        assert f"sent on {capture.meta.time[:10]}" in report and "It has 1 finding" in report
        assert "ann@" not in report
    assert "0.125" in page


def test_a_run_whose_result_is_cut_short_hides_no_other(dumps, bisection):
    intact = history_run(dumps, outcome="range")
    Path(bisection["folder"], "result.json").write_text('{"outcome": ')
    page = create_app(dumps).test_client().get(f"/runs/{intact}")
    assert page.status_code == 200 and "unreadable" in page.text
