"""`ctxtap import`: add recorded calls to the store."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxtap.cli.options.common import (
    dumps_option,
    json_option,
    note,
    open_store,
    say,
    say_json,
    window_option,
)
from ctxtap.cli.options.recording import config_of, redact_option
from ctxtap.errors import InputError

if TYPE_CHECKING:
    from ctxtap.importers.outcomes import Imported, Skipped


@click.command("import")
@click.argument("files", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--from",
    "clients",
    type=click.Choice(["claude-code", "codex"]),
    multiple=True,
    help="Import this agent's own logs of the project in the working folder. "
    "Record any other agent with `ctxtap run`.",
)
@redact_option
@window_option
@dumps_option
@json_option
def import_(
    files: tuple[Path, ...],
    clients: tuple[str, ...],
    redact: tuple[str, ...],
    window: int | None,
    dumps: Path,
    as_json: bool,
) -> None:
    """Add recorded calls to the store.

    A PATH is a log of Claude Code or Codex, HAR, mitmproxy flows, a VCR cassette, OpenTelemetry
    spans, JSON lines, one request body, or a folder of these. Importing it again adds only what is
    new. A bad entry is named and skipped.
    """
    from ctxtap.importers.agent_logs import project_logs
    from ctxtap.importers.importer import Importer

    if not files and not clients:
        raise click.UsageError("Name a file or a folder, or an agent with --from.")
    logs = [log for client in clients for log in project_logs(client, Path.cwd())]
    result = Importer(open_store(dumps), config_of(redact), window).run(files, logs)
    _note_skipped(result)
    if as_json:
        say_json(result)
    elif result.imported:
        say(result.imported)
    if result.all_bad:
        raise click.exceptions.Exit(InputError.exit_code)


def _note_skipped(result: "Imported") -> None:
    """Name each thing that was skipped, but only count the calls that the store has already."""
    label = "Error" if result.all_bad else "Skipped"
    duplicates = [skip for skip in result.skipped if skip.duplicate_of]
    for skip in result.skipped:
        if not skip.duplicate_of or len(duplicates) == 1:
            note(f"{label}: {_describe(skip)}")
    if len(duplicates) > 1:
        note(f"Skipped: {len(duplicates):,} calls that are already imported or captured.")


def _describe(skip: "Skipped") -> str:
    """Return the reason, led by the place unless the reason names that itself."""
    if skip.reason.startswith((skip.where, "Cannot read")):
        return skip.reason
    return f"{skip.where}: {skip.reason}"
