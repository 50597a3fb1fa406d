"""The commands that lead to `fix`, and those that follow it."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxtap.api.command_lines import SHARED_KEYWORDS, command_line
from ctxtap.checks.checks import CHECK_NAMES
from ctxtap.experiments.core.results import NextStep

if TYPE_CHECKING:  # An offline diagnosis points to `fix`, and must not wait for it to load.
    from ctxtap.experiments.fix.fix import TestedFix
    from ctxtap.origins.project import Project

PATCH_FILE = "fix.patch"
_EXAMPLE_CASE = '{"input": "Hi", "expect": "Hello"}'
_ASKED = ("material", *SHARED_KEYWORDS)
_ASKED_OF_FIX = ("cases", "also", "writer_model", *_ASKED)


def step_to_fix(name: str, run: str | None, keywords: Mapping[str, Any]) -> NextStep:
    """Return the step from a search or a diagnosis to `fix`. `run` has located the cause."""
    words = ["fix", name, "--from", run] if run else ["fix", name]
    why = "To go on to a tested patch:" if run else "To find the cause and a tested patch (paid):"
    return NextStep(why, command_line(words, keywords, _ASKED))


def next_steps_after(
    tested: "TestedFix", name: str, keywords: Mapping[str, Any], project: "Project"
) -> list[NextStep]:
    """Return what to do after `fix`. `name` is a lasting name of its capture."""
    result = tested.result
    if result.run is None:
        if result.outcome == "not-fixed":
            why = "If the request is meant to be so, search it, and then give that run to --from:"
            return [NextStep(why, command_line(["bisect", name], keywords, _ASKED))]
        return []
    if result.stopped or result.outcome in ("not-sent", "not-reproduced"):
        return [_to_apply(tested, project)] if tested.patch else []
    again = ["fix", name, "--from", result.run]
    if not result.edits:
        if result.outcome == "inconclusive":
            return []
        command = command_line([*again, "--try", "YOUR TEXT"], keywords, _ASKED_OF_FIX)
        return [NextStep("To test a rewrite of your own, with no new search:", command)]

    steps = [_to_apply(tested, project)] if tested.patch else []
    if not result.guards:
        if len(result.edits) == 1:
            again += ["--try", _as_value(result.edits[0].new)]
        command = command_line([*again, "--cases", "CASES_FILE"], keywords, _ASKED)
        why = f"To guard it on other inputs, put lines such as {_EXAMPLE_CASE} in CASES_FILE:"
        steps.append(NextStep(why, command))
    cases = os.fspath(keywords.get("cases") or "cases.jsonl")
    export = command_line(["export", "--case", name, "--out", cases], keywords, CHECK_NAMES)
    return [*steps, NextStep("To keep this input as a regression case:", export)]


def _to_apply(tested: "TestedFix", project: "Project") -> NextStep:
    assert tested.patch and tested.result.folder
    path = Path(tested.result.folder, PATCH_FILE)
    words = ["git", "apply", str(path)]
    # Git passes over the files that are not under the folder in which it runs.
    if not all(file.path.is_relative_to(project.folder) for file in tested.patch.files):
        top = os.path.relpath(project.top, project.folder)
        words = ["git", "-C", top, "apply", os.path.relpath(path.resolve(), project.top)]
    return NextStep("To apply the patch:", shlex.join(words))


def _as_value(text: str) -> str:
    return f"@{text}" if text.startswith("@") else text  # A lone @ would name a file.
