"""Commands that explain a failure."""

from pathlib import Path
from typing import Any

import click

from ctxtap.cli.common import open_store
from ctxtap.cli.paying import Terminal, command_line, make_setup, replay_options, report


def _text_or_file(value: str) -> str:
    """`@FILE` stands for the file's text. `@@` starts a text with a real `@`."""
    from ctxtap.store.bare import read_file

    if value.startswith("@") and not value.startswith("@@"):
        data = read_file(Path(value[1:]).expanduser())
        try:
            return data.decode().strip()
        except UnicodeDecodeError:  # as Notepad used to save it
            return data.decode("cp1252", errors="replace").strip()
    return value.removeprefix("@")


@click.command()
@click.argument("ref")
@click.option("--material", required=True, metavar="TEXT", help="The instruction or fact that was ignored, or @FILE.")
@click.option("--other", multiple=True, metavar="TEXT", help="A passage that you think competes with it.")
@click.option("--instruction", metavar="TEXT", help="What tells the model to use the material; kept when isolating.")
@click.option(
    "-n",
    "samples",
    type=click.IntRange(2, 10_000),
    metavar="N",
    help="Samples an arm.  [default: 20; 2 if --deterministic]",
)
@replay_options
def diagnose(
    ref: str,
    material: str,
    other: tuple[str, ...],
    instruction: str | None,
    samples: int | None,
    **given: Any,
) -> None:
    """Ask why the model ignored something.

    Is it absent, contradicted, badly placed or drowned, or is it the prompt? With no check this is offline and
    free. With one, it replays variants to test each answer.

    \b
      ctxtap diagnose last --material "Returns are accepted for 60 days."
      ctxtap diagnose last --material "Returns are accepted for 60 days." --expect 60
    """
    from ctxtap.experiments.diagnose import Complaint, diagnose
    from ctxtap.views.experiments import diagnosis

    store, setup = open_store(given["dumps"]), make_setup(given)
    capture = store.resolve(ref)
    others = [_text_or_file(text) for text in other]
    complaint = Complaint(_text_or_file(material), others, instruction and _text_or_file(instruction), samples)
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
    report(result, diagnosis(result), given, following)


def _name(ref: str, capture_id: str) -> str:
    """`last` will mean another capture tomorrow, and a folder may lie outside the store."""
    return ref if Path(ref).exists() else capture_id


@click.command()
@click.argument("ref")
@click.option(
    "-n",
    "times",
    type=click.IntRange(1, 100_000),
    default=10,
    metavar="N",
    help="How many times.  [default: 10]",
)
@replay_options
def replay(ref: str, times: int, **given: Any) -> None:
    """Send a request again, and count how often it fails.

    \b
      ctxtap replay last -n 20 --expect-tool escalate
    """
    from ctxtap.experiments.replay import replay
    from ctxtap.views.experiments import replays

    result = replay(open_store(given["dumps"]).resolve(ref), times, make_setup(given), Terminal(given))
    report(result, replays(result), given)
    if result.errors and result.fail_rate is None:
        raise click.exceptions.Exit(3)


@click.command()
@click.argument("ref")
@click.option(
    "--over", multiple=True, type=click.Choice(["blocks", "instructions", "tools"]), help="Search only these."
)
@click.option(
    "--keep",
    multiple=True,
    metavar="UNIT",
    help="Never remove this: an id, a kind, a name, or text that it holds.",
)
@click.option(
    "--include",
    multiple=True,
    metavar="UNIT",
    help="Also search this part of the preamble, format or question.",
)
@click.option("--filler", is_flag=True, help="Replace instructions with filler instead of deleting them.")
@replay_options
def bisect(ref: str, over: Any, keep: tuple[str, ...], include: tuple[str, ...], filler: bool, **given: Any) -> None:
    """Find the smallest cause of a failure.

    It searches the documents, tool results and old turns, then the instructions, and confirms what it finds
    on fresh replays of the full request.

    \b
      ctxtap bisect last --expect-tool escalate --deterministic
    """
    from ctxtap.experiments.bisect import bisect
    from ctxtap.experiments.spaces import Scope
    from ctxtap.views.experiments import bisection

    capture = open_store(given["dumps"]).resolve(ref)
    result = bisect(capture, Scope(over, keep, include, filler), make_setup(given), Terminal(given))
    report(result, bisection(result), given)
