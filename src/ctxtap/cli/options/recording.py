"""What `proxy`, `run` and `import` share: the options that say what is recorded."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import click

from ctxtap.cli.options.common import dumps_option, options, window_option
from ctxtap.text import plural

if TYPE_CHECKING:
    from ctxtap.config import Config
    from ctxtap.proxy.plan import ProxyPlan, Totals


class ProxyFlags(TypedDict):
    """The values of `proxy_options`."""

    upstream: str | None
    host: tuple[str, ...]
    sample: float | None
    redact: tuple[str, ...]
    window: int | None
    dumps: Path


redact_option = click.option(
    "--redact", multiple=True, metavar="REGEX", help="Keep matching text out of what is stored."
)

proxy_options = options(
    click.option(
        "--upstream",
        metavar="URL",
        help="Stand in front of this API. Each request's path is appended to it.",
    ),
    click.option(
        "--host", multiple=True, metavar="HOST", help="As a forward proxy, also decrypt this host."
    ),
    click.option(
        "--sample",
        type=float,
        metavar="RATE",
        help="Keep this share of conversations, each one whole.",
    ),
    redact_option,
    window_option,
    dumps_option,
)


def config_of(
    redact: tuple[str, ...], hosts: tuple[str, ...] = (), sample: float | None = None
) -> "Config":
    """Return the settings of `ctxtap.toml`, with what the flags add."""
    from ctxtap import config

    from_file = config.load()
    return replace(
        from_file.with_redact(redact),
        hosts=(*from_file.hosts, *hosts),
        sample=from_file.sample if sample is None else sample,
    )


def plan_of(flags: ProxyFlags) -> "ProxyPlan":
    """Return the proxy that the flags ask for."""
    from ctxtap.proxy.plan import ProxyPlan
    from ctxtap.wire import urls

    upstreams = []
    if flags["upstream"] is not None:
        upstreams.append(urls.upstream(flags["upstream"]))
    config = config_of(flags["redact"], flags["host"], flags["sample"])
    return ProxyPlan(upstreams, flags["dumps"], config, window=flags["window"])


def log_to_stderr(level: int) -> None:
    """Print the recorder's log from this level up, and of mitmproxy's only the errors."""
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("ctxtap").setLevel(level)


def tally(totals: "Totals") -> str:
    """Return the line that says how many calls were captured and lost."""
    line = f"Captured {plural(totals.captured, 'call')}."
    if totals.lost:
        line += f" {totals.lost} could not be stored whole."
    return line
