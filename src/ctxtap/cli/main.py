"""The `ctxtap` command. Modules are imported when their command runs, so that help and listing start fast."""

import importlib
import io
import sys
from typing import Any

import click

from ctxtap.context.text import printable
from ctxtap.errors import CtxtapError

_COMMANDS = {
    "demo": "demo",
    "proxy": "capture",
    "run": "capture",
    "import": "capture",
    "ls": "inspect",
    "show": "inspect",
    "grep": "inspect",
    "diagnose": "experiments",
    "replay": "replay",
    "ablate": "experiments",
    "bisect": "experiments",
    "vocab": "capture",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"ctxtap.cli.{_COMMANDS[cmd_name]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        """An expected failure is one message and its exit code. A bug keeps its traceback."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except CtxtapError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="ctxtap")
def main() -> None:
    """The debugger for "the model ignored my instruction".

    \b
      ctxtap demo                                       the whole story, with no key
      ctxtap proxy --upstream https://api.openai.com    record what your app sends
      ctxtap diagnose last --material "the rule"        find out why it was ignored

    REF is a capture's id or part of one, a provider's response or request id, `last`, `last~2`, a capture
    folder, or a file that holds a request body.
    """
