"""`ctxtap fix`: go from the complaint to a tested patch."""

import sys
from typing import TYPE_CHECKING, Unpack

import click

from ctxtap.api.keywords import FixKeywords
from ctxtap.cli.options.common import FILE_PATH, many, note, ref_argument, source_option
from ctxtap.cli.options.paid_runs import paid_run_options
from ctxtap.cli.options.search_scope import scope_options
from ctxtap.cli.print_result import exit_if_stopped, print_result
from ctxtap.cli.terminal import Terminal

if TYPE_CHECKING:
    from ctxtap.experiments.fix.fix import TestedFix


@click.command()
@ref_argument(required=False)
@click.option("--material", metavar="TEXT", help="The rule or fact that was ignored, or @FILE.")
@click.option(
    "--try",
    "try_",
    multiple=True,
    metavar="TEXT",
    help="Your own rewrite of the text at fault, or @FILE. An empty one deletes that text.",
)
@click.option(
    "--cases",
    type=FILE_PATH,
    help='Other inputs to guard, one a line: {"input": "Hi", "expect": "Hello"}.',
)
@many("--also", "REF", "Another capture to guard, with this run's checks.")
@click.option(
    "--from", "from_", metavar="RUN", help="Take the cause from a run of bisect, diagnose or fix."
)
@click.option(
    "--writer-model", metavar="NAME", help="Words the edits.  [default: the model under study]"
)
@click.option("--write", is_flag=True, help="Apply the patch. At a terminal, it asks first.")
@click.option(
    "--markdown", is_flag=True, help="Print the report as Markdown. Each run keeps it as report.md."
)
@scope_options
@source_option
@paid_run_options
def fix(
    ref: str | None,
    markdown: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keywords: Unpack[FixKeywords],
) -> None:
    """Go from an ignored rule to a tested patch.

    It finds the text at fault, tries a few small edits of it, confirms the best on fresh replays,
    and checks that your other inputs still pass. With --material and no check, a model judges
    whether each reply obeys that rule. No file changes without --write.

    \b
      ctxtap fix last --material "Always use pnpm" --expect "pnpm test"
      ctxtap fix last --material "Escalate any refund" --cases cases.jsonl --write
      ctxtap fix --from last-run --try "Settle refunds under $200 yourself."
    """
    from ctxtap.api.fix import apply_patch, run_fix, why_not_to_write
    from ctxtap.views.documents.fix import fix_document

    tested = run_fix(ref, keywords, Terminal(dry_run, yes, as_json))
    result = tested.result
    must_ask = not yes and sys.stdin.isatty() and not why_not_to_write(tested)
    if keywords.get("write") and must_ask:
        _show_and_ask(tested, as_json, markdown)
    else:
        if keywords.get("write"):
            result = apply_patch(tested)
        print_result(result, fix_document(result), as_json, markdown)
    exit_if_stopped(result)


def _show_and_ask(tested: "TestedFix", as_json: bool, markdown: bool) -> None:
    """Show the result, and write its patch if the user then agrees."""
    from ctxtap.api.fix import apply_patch
    from ctxtap.views.documents.fix import fix_document, what_was_written
    from ctxtap.views.text.document import as_text

    assert tested.patch
    result = tested.result
    is_for_a_reader = sys.stdout.isatty() and not as_json and not markdown
    note(*as_text(fix_document(result)), "")
    names = " and ".join(file.name for file in tested.patch.files)
    try:
        if click.confirm(f"Write this to {names}?", err=True):
            result = apply_patch(tested)
    except click.Abort:
        note("")
    note(what_was_written(result))
    if not is_for_a_reader:
        print_result(result, fix_document(result), as_json, markdown)
