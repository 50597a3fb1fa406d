"""Commands that explain a failure."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import Decorator, open_store, options, ref_argument, text_or_file, whole
from ctxtap.cli.paying import Terminal, command_line, keep, make_setup, replay_options, report
from ctxtap.context.text import printable

if TYPE_CHECKING:
    from ctxtap.experiments.arms import UnitRef
    from ctxtap.experiments.spaces import Scope


def _samples_option(help: str) -> Decorator:
    return click.option("-n", "samples", type=click.IntRange(2, 10_000), metavar="N", help=help)


@click.command()
@ref_argument()
@click.option("--material", metavar="TEXT", help="The instruction or fact that was ignored, or @FILE.")
@click.option("--other", multiple=True, metavar="TEXT", help="A passage that you think competes with it.")
@click.option("--instruction", metavar="TEXT", help="What tells the model to use the material; kept when isolating.")
@_samples_option("The most samples an arm.  [default: 40; 2 if --deterministic]")
@replay_options
def diagnose(
    ref: str,
    material: str | None,
    other: tuple[str, ...],
    instruction: str | None,
    samples: int | None,
    **given: Any,
) -> None:
    """Ask why the model ignored something.

    Is it absent, contradicted, badly placed or drowned, or is it the prompt? With no check this is offline and
    free. With one, it replays variants to test each answer. With no material, it reviews the whole capture.

    \b
      ctxtap diagnose last
      ctxtap diagnose last --material "Returns are accepted for 60 days."
      ctxtap diagnose last --material "Returns are accepted for 60 days." --expect 60
    """
    from ctxtap.experiments.diagnose import Complaint, diagnose, overview
    from ctxtap.views import experiments as views

    store, setup = open_store(given["dumps"]), make_setup(given)
    capture = whole(store, ref, rough=material is not None and not setup.checks)
    if material is None:
        if setup.checks or other or instruction:
            raise click.UsageError(
                "Replays test what became of some material. Name it with --material, or use `bisect`."
            )
        found = overview(store, capture)
        why = "To ask about one instruction or fact, put it in place of TEXT:"
        report(
            found,
            views.overview(found),
            given,
            [(why, command_line(["diagnose", _name(ref, capture.id), "--material", "TEXT"], given))],
        )
        return
    others = [text_or_file(text) for text in other]
    complaint = Complaint(text_or_file(material), others, instruction and text_or_file(instruction), samples)
    result = diagnose(store, capture, complaint, setup, Terminal(given))
    name, following = _name(ref, capture.id), []
    if not setup.checks and result.verdict in ("needs-replay", "contradicted"):
        words = [
            "diagnose",
            name,
            "--material",
            material,
            *(word for text in other for word in ("--other", text)),
        ]
        why = "To test this with replays, put what a good reply says in place of TEXT:"
        following.append((why, command_line([*words, "--expect", "TEXT"], given)))
    elif result.verdict == "interference":
        following.append(("To find what interferes:", command_line(["bisect", name], given)))
    report(result, views.diagnosis(result), given, following)


def _name(ref: str, capture_id: str) -> str:
    """`last` will mean another capture tomorrow, and a folder may lie outside the store."""
    return ref if Path(ref).exists() and not ref.startswith("last") else capture_id


_scope_options = options(
    click.option("--over", multiple=True, type=click.Choice(["blocks", "instructions", "tools"]), help="Only these."),
    click.option(
        "--keep", multiple=True, metavar="UNIT", help="Never remove this: an id, a kind, a name, or text that it holds."
    ),
    click.option(
        "--include", multiple=True, metavar="UNIT", help="Also try this part of the preamble, format or question."
    ),
    click.option("--filler", is_flag=True, help="Replace instructions with filler instead of deleting them."),
    click.option("--delete", is_flag=True, help="Delete blocks instead of filling them."),
)


def _scope(given: dict[str, Any]) -> "Scope":
    from ctxtap.experiments.spaces import Scope

    return Scope(given["over"], given["keep"], given["include"], given["filler"], given["delete"])


@click.command()
@ref_argument()
@_samples_option("Samples an arm.  [default: 20; 2 if --deterministic]")
@_scope_options
@replay_options
def ablate(ref: str, samples: int | None, **given: Any) -> None:
    """Measure the effect of each block.

    Documents, tool results and old turns are replaced with filler of the same length, and tools are removed:
    all at once, then each alone.

    \b
      ctxtap ablate last --expect "80 MB"
    """
    from ctxtap.experiments.ablate import ablate
    from ctxtap.views.experiments import ablation

    result = ablate(whole(open_store(given["dumps"]), ref), _scope(given), samples, make_setup(given), Terminal(given))
    report(result, ablation(result), given)


@click.command()
@ref_argument()
@click.option("--good", metavar="REF", help="Search the differences from this request, which passes.")
@_scope_options
@click.option("--controls", is_flag=True, help="Then measure how much order, position and length matter.")
@click.option("--markdown", is_flag=True, help="Print the report as Markdown. Each run keeps it as report.md.")
@replay_options
def bisect(ref: str, good: str | None, controls: bool, markdown: bool, **given: Any) -> None:
    """Find the smallest cause of a failure.

    It searches the documents, tool results and old turns, then the instructions, and confirms what it finds
    on fresh replays of the full request.

    \b
      ctxtap bisect last --expect-tool escalate
      ctxtap bisect last --good last~5 --expect-tool escalate --deterministic
    """
    from ctxtap.experiments.bisect import bisect
    from ctxtap.views.experiments import bisection
    from ctxtap.views.markdown import bisection_report

    store = open_store(given["dumps"])
    capture, passing = whole(store, ref), whole(store, good) if good else None
    result = bisect(capture, _scope(given), passing, controls, make_setup(given), Terminal(given))
    following = [] if good or not result.fixes else _trials_of_a_fix(_name(ref, capture.id), result.fixes[0], given)
    more = [word for unit in result.kept if unit.kind == "system" for word in ("--include", unit.id)]
    if more and result.outcome == "no-cause" and not result.length_effect:
        following = [
            ("To search the kept instructions too:", command_line(["bisect", _name(ref, capture.id), *more], given))
        ]
    minimal = Path(result.minimal_request).read_text("utf-8", errors="replace") if result.minimal_request else None
    document = bisection_report(result, minimal, following)
    keep(result, "report.md", printable("\n".join([*document, ""])).encode())
    report(result, document if markdown else bisection(result), given, following, listed=markdown)


def _trials_of_a_fix(name: str, fix: "Sequence[UnitRef]", given: dict[str, Any]) -> list[tuple[str, str]]:
    """Ids differ between captures, so the second command quotes the text."""
    from ctxtap.context.segments import marker_length

    rewrites, drops = [], []
    for unit in fix:
        is_block = "." not in unit.id
        no_text = is_block and unit.kind in ("tools", "media")
        rewrites.append(("--drop", unit.id) if no_text else ("--replace", f"{unit.id}=NEW TEXT"))
        own_name = unit.name if is_block and unit.kind == "tools" else None
        words = max(re.split(r"<[^<>]*>", unit.text), key=len) if is_block else unit.text[marker_length(unit.text) :]
        drops.append(("--drop", own_name or " ".join(words.split()[:60])))
    return [
        ("To test a rewrite:", command_line(["replay", name, *chain(*rewrites)], given)),
        ("To try the fix on other inputs, name them for REF:", command_line(["replay", "REF", *chain(*drops)], given)),
    ]
