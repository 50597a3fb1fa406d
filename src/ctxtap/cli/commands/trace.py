"""`ctxtap trace`: follow a rules file through conversations."""

from functools import partial
from pathlib import Path
from typing import Unpack

import click

from ctxtap.api.arguments import selection_of
from ctxtap.api.keywords import FilterKeywords
from ctxtap.cli.options.common import answer, dumps_option, json_option, note, open_store
from ctxtap.cli.options.filters_and_checks import selection_options
from ctxtap.store.locks import again_if_pruned


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path))
@selection_options
@dumps_option
@json_option
@again_if_pruned
def trace(
    files: tuple[Path, ...], dumps: Path, as_json: bool, **filters: Unpack[FilterKeywords]
) -> None:
    """Follow a rules file through conversations.

    It says where each rule was cut, altered, lost in a summary, or kept from a sub-agent. With no
    FILE it follows this project's rules files, and names any session that never got them.

    \b
      ctxtap trace
      ctxtap trace AGENTS.md
    """
    from ctxtap.analysis.presence.rules import rules_of
    from ctxtap.analysis.presence.trace_project import trace_project
    from ctxtap.analysis.presence.trace_summary import trace_rules
    from ctxtap.api.selecting import select_entries
    from ctxtap.origins.project import Project
    from ctxtap.origins.templates import is_code
    from ctxtap.userfiles import read_user_text
    from ctxtap.views.text.trace import trace_lines

    rules = [rule for path in files for rule in rules_of(str(path), read_user_text(path))]
    for path in files:
        if is_code(str(path)):
            note(
                f"{path} is code, and each of its lines is taken for a rule, so expect false "
                "alarms. The Rules tab of `ctxtap ui` follows only the prompt in it."
            )
    store = open_store(dumps)
    entries = select_entries(store, selection_of(filters), note)
    if files:
        result = trace_rules(store, entries, rules)
    else:
        result = trace_project(store, entries, Project(Path.cwd(), dumps=dumps))
    answer(result, partial(trace_lines, is_of_project=not files), as_json)
