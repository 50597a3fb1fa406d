"""Commands that find which change broke it."""

import shlex
import signal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import dumps_option, json_option, note, open_store, options, say, say_json, whole, write_out
from ctxtap.cli.main import Verdict
from ctxtap.cli.paying import Terminal, as_typed, go_ahead, make_setup, replay_options, report
from ctxtap.cli.selecting import many
from ctxtap.errors import InputError

if TYPE_CHECKING:
    from ctxtap.experiments.revisions import Job, Record

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--baseline", required=True, metavar="FILE|REF", help="The version that worked: a prompt file or a capture."
)
@click.option("--candidate", metavar="FILE|REF", help="The new version.")
@click.option("--cases", type=_FILE, help="JSON lines, each an `input` with its checks.")
@click.option("--template", metavar="REF", help="A request that supplies the model and the settings.")
@click.option(
    "--repeats", type=click.IntRange(1, 1000), metavar="N", help="Samples a case in the screen.  [default: 3]"
)
@click.option("--full", is_flag=True, help="Also revert every block over every case.")
@click.option("--control", is_flag=True, help="Run the baseline against itself, to show the noise.")
@click.option("--partial-credit", is_flag=True, help="Score a reply by the share of its checks that it passes.")
@click.option("--out", type=_FILE, help="Also write the result here: JSON, or by its ending Markdown or HTML.")
@replay_options
def regress(
    baseline: str, candidate: str | None, cases: Path | None, template: str | None, out: Path | None, **given: Any
) -> None:
    """Find which block of a new prompt lost the score.

    \b
      ctxtap regress --baseline v1.yaml --candidate v2.yaml --cases cases.jsonl --template last
    """
    from ctxtap.experiments.regress import Plan, regress
    from ctxtap.experiments.suites import Case, read_cases
    from ctxtap.experiments.versions import load_versions
    from ctxtap.views.regressions import regression
    from ctxtap.views.reports import of_run_for

    if candidate is None and not given["control"]:
        raise click.UsageError("Give the new version as --candidate.")
    if out and not out.absolute().parent.is_dir():
        raise InputError(f"There is no folder {out.parent} for --out.")
    store, setup, refs = open_store(given["dumps"]), make_setup(given), (baseline, candidate or baseline)
    suite = read_cases(cases, setup.checks) if cases else [Case("the request", None, setup.checks)]
    if not suite[0].checks:
        raise click.UsageError("Give --cases, or a check such as --expect TEXT for the request's own question.")
    versions, request, others = load_versions(refs, template, suite, partial(whole, store))
    repeats = given["repeats"] or (1 if setup.deterministic else 3)
    result = regress(
        versions, request, others, Plan(suite, repeats, given["full"], given["control"]), setup, Terminal(given)
    )
    try:
        report(result, regression(result), given)
    finally:
        if out:
            write_out(out, [of_run_for(Path(result.receipt.folder or ""), out)])


_trial_options = options(
    click.argument("command", nargs=-1, required=True, metavar="-- CMD..."),
    click.option(
        "--policy", required=True, type=_FILE, help="TOML: baseline, margin, confidence, max_trials, hard_exit_codes."
    ),
    click.option("--upstream", metavar="URL", help="Where the trials' model calls go.  [default: each provider's own]"),
    click.option("--key-env", metavar="NAME", help="The variable that holds the key for --upstream."),
    many("--pass-env", "NAME", "Let trials have this variable, though it looks like a secret."),
    dumps_option,
    json_option,
)


def _job(given: dict[str, Any]) -> "Job":
    from ctxtap.experiments.policy import read_policy
    from ctxtap.experiments.revisions import Job
    from ctxtap.experiments.trials import Access

    access = Access(given["dumps"].absolute(), given["upstream"], given["key_env"], given["pass_env"])
    try:
        broader = shlex.split(given.get("confirm") or "")
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param_hint="--confirm") from None
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    return Job(given["command"], read_policy(given["policy"]), access, given.get("max_trials"), broader)


def _finish(data: dict[str, Any], record: "Record", text: list[str], as_json: bool) -> None:
    from ctxtap.store import files
    from ctxtap.views.data import plain

    data = plain(data) | plain(record) | {"command": as_typed()}
    files.write(Path(record.folder, "result.json"), files.encode(data, indent=True))
    if as_json:
        say_json(data)
    else:
        say(text)


@click.command(context_settings={"allow_interspersed_args": False})
@_trial_options
def classify(as_json: bool, **given: Any) -> None:
    """Judge a revision for `git bisect run`.

    CMD is one trial: it exits 0 to pass, 1 to fail and 125 if it cannot run. This exits 0 for good, 1 for bad and
    125 when it cannot tell. Its own faults exit 128 or above, which stops git.

    \b
      git bisect run ctxtap classify --policy ../policy.toml -- python trial.py
    """
    from ctxtap.experiments.revisions import classify_here
    from ctxtap.views.data import plain
    from ctxtap.views.regressions import classification

    result, commit, record = classify_here(_job(given))
    _finish(plain(result) | {"revision": commit}, record, classification(record), as_json)
    raise Verdict({"good": 0, "bad": 1, "skip": 125}[result.verdict])


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--good", metavar="REV", help="A commit that worked.")
@click.option("--bad", metavar="REV", help="A later one that does not.  [default: HEAD]")
@click.option(
    "--manifest", type=_FILE, help="Search these entries instead of commits. The first is good, the last bad."
)
@click.option("--scan", is_flag=True, help="Judge every entry, so that no break is missed.")
@click.option("--confirm", metavar="CMD", help="A broader trial, to confirm the answer on.")
@click.option("--max-trials", type=click.IntRange(1), default=3000, metavar="N", help="In all.  [default: 3000]")
@click.option("--dry-run", is_flag=True, help="Show the budget, and run nothing.")
@click.option("-y", "--yes", is_flag=True, help="Run without asking.")
@_trial_options
def history(good: str | None, bad: str | None, manifest: Path | None, as_json: bool, **given: Any) -> None:
    """Find the first bad commit or configuration.

    CMD is one trial, as for `classify`. Commits run in a throw-away clone, which lacks untracked
    files. A manifest's entry reaches CMD as CTXTAP_ENTRY (JSON), and field by field as
    CTXTAP_MODEL, CTXTAP_PROMPT_DIGEST and so on.

    \b
      ctxtap history --policy policy.toml --good v1.4 -- python trial.py
      ctxtap history --policy policy.toml --manifest deploys.jsonl -- python trial.py
    """
    from ctxtap.experiments import revisions
    from ctxtap.experiments.commits import Commits
    from ctxtap.experiments.manifest import Manifest
    from ctxtap.views import regressions
    from ctxtap.views.data import plain

    if bool(manifest) == bool(good) or (manifest and bad):
        raise click.UsageError("Give --good REV to search commits, or --manifest FILE.")
    job, line = _job(given), Manifest(manifest) if manifest else Commits(Path.cwd(), good or "", bad or "HEAD")
    scan = revisions.scans(line, given["scan"])
    expected, warnings = (
        min(revisions.expected_trials(line, job, scan), given["max_trials"]),
        revisions.forewarnings(line),
    )
    budget = (
        f"{len(line.ids):,} entries: about {expected:,} trials, at most {given['max_trials']:,}. Each may call a model."
    )
    note(budget, *(notice.message for notice in warnings))
    if given["dry_run"]:
        if as_json:
            say_json(
                {"dry_run": True, "expected_trials": expected, "max_trials": given["max_trials"], "warnings": warnings}
            )
        return
    go_ahead(given["yes"])
    result, record = revisions.search_history(line, job, scan, lambda step: note(regressions.step(step)))
    _finish(plain(result), record, ["", *regressions.history(result, record)], as_json)
    if record.stopped == "interrupted":
        raise click.exceptions.Exit(130)
