"""The parts that the documents of all paid experiments share."""

import re
from collections.abc import Sequence
from pathlib import Path

from ctxtap.experiments.core.arms import ArmResult, Effect, UnitRef
from ctxtap.experiments.core.results import RunResult
from ctxtap.text import plural
from ctxtap.views.document import (
    Attachment,
    Command,
    Element,
    Listing,
    Notes,
    Paragraph,
    Rate,
    Rates,
)
from ctxtap.views.text.layout import dollars

_PLAIN_LABELS = {
    "rivals deleted": "all conflicting text deleted",
    "rivals and related text deleted": "conflicting and related text deleted",
    "material moved to the end": "the rule moved to the end",
    "input count without the material": "input count without the rule",
}


def unit_list(title: str, units: Sequence[UnitRef]) -> list[Element]:
    """Return a titled list of units, or nothing if there are none."""
    if not units:
        return []
    return [Listing(title, [[unit.label, unit.text] for unit in units], abridged=True)]


def variant_name(label: str) -> str:
    """Return an arm's label in a reader's words. Programs know the label, so that stays."""
    return _PLAIN_LABELS.get(label, label.replace("all units ", "all passages "))


def rate_of(arm: ArmResult, *cells: str) -> Rate:
    """Return an arm as a row of a table of rates."""
    return Rate(variant_name(arm.label), arm.fail, arm.fail + arm.pass_, arm.interval, cells)


def usual_reply(arm: ArmResult) -> str:
    return arm.sample or arm.problem or ""


def arm_table(arms: Sequence[ArmResult], title: str = "") -> list[Element]:
    """Return the table of arms, and the remarks that go under it."""
    if not arms:
        return []
    rows = [rate_of(arm, usual_reply(arm)) for arm in arms]
    return [Rates(title, "variant", rows, ["usual reply"]), *remarks_on_arms(arms)]


def remarks_on_arms(arms: Sequence[ArmResult]) -> list[Element]:
    """Return why the replies failed, and which samples are in no rate."""
    remarks = []
    explained = next((arm for arm in arms if arm.reason), None)
    if explained:
        remarks.append(Paragraph(f"{explained.reason}.", "Why a reply fails"))
    for arm in arms:
        counts = {
            "ended in errors": arm.errors,
            "were refused": arm.invalid,
            "did not match --when": arm.not_applicable,
        }
        left_out = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        name = variant_name(arm.label)
        if left_out:
            problem = f" ({arm.problem})" if arm.problem else ""
            remarks.append(Paragraph(f"Not counted in {name}: {left_out}{problem}"))
        if arm.undecided:
            remarks.append(Paragraph(f"Undecided replies in {name}: {arm.undecided}"))
    return [Notes(remarks)] if remarks else []


def points(change: float) -> str:
    """Return a change of rate in percentage points, with its sign."""
    return f"{round(100 * change):+d}"


def effect_in_words(effect: Effect) -> str:
    """Return an effect as the change of the failure rate, which is negative for a cure."""
    least_drop, most_drop = effect.interval
    return (
        f"{points(-effect.drop)} points of failure rate "
        f"(95% interval {points(-most_drop)} to {points(-least_drop)})"
    )


def saved_request(title: str, result: RunResult, path: str | None) -> list[Element]:
    """Return the request that a run saved, if it saved one."""
    if path is None or result.folder is None:
        return []
    # A stored result may come from someone else, so only the file's name is taken from it.
    return [Attachment(title, Path(result.folder, Path(path).name))]


def ending(result: RunResult) -> list[Element]:
    """Return the warnings, what was spent, and the commands to run next."""
    notes = [Paragraph(warning.message, "Note") for warning in result.warnings]
    if result.stopped:
        message = result.stopped.message
        if result.stopped.reason != "cached":  # Its journal holds the copies.
            message += f" To go on, repeat the command with --resume {result.run}"
        notes.append(Paragraph(message, "Stopped"))
    if result.run is None:
        notes.append(Paragraph("Offline: nothing was sent."))
    else:
        spent = f"{_spending(result)}. Fresh replays on {result.model}; run {result.run}."
        notes.append(Paragraph(spent, "Spent"))

    commands = [Command(step.why, step.command) for step in result.next_steps]
    if not commands:  # A run of the first release has its commands without their reasons.
        commands = [Command("To go on:", command) for command in result.next]
    # A reader wants the step towards a patch first.
    commands.sort(key=lambda command: not command.line.startswith(("git ", "ctxtap fix ")))
    return [Notes(notes), *commands]


def provenance(result: RunResult) -> list[Element]:
    """Return what a report adds: what was tested, and the command that did it."""
    day = re.match(r"(\d{4})(\d\d)(\d\d)-", result.run or "")  # A run's id starts with its day.
    when = f" on {'-'.join(day.groups())}" if day else ""
    scope = f"Replays of {result.capture}{when}, with seed {result.seed}."
    limit = "A finding holds for these inputs on this model."
    return [Paragraph(f"{scope} {limit}"), *asked_by(result.command)]


def asked_by(command: str) -> list[Element]:
    return [Command("The command was:", command)] if command else []


def _spending(result: RunResult) -> str:
    spent = result.spent
    calls = plural(spent.calls, "call")
    if spent.retries:
        calls += f" ({spent.retries} of them retries)"
    parts = [calls]
    if spent.reused:
        parts.append(f"{spent.reused:,} reused from the journal")
    if spent.input_tokens:
        parts.append(f"{spent.input_tokens:,} tokens in, {spent.output_tokens:,} out")
    if spent.cost is not None:
        parts.append(f"{dollars(spent.cost)} at list price")
    return ", ".join(parts)
