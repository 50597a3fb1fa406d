"""Commands that fill the store."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxtap.cli.common import dumps_option, json_option, note, open_store, options, say, say_json, window_option
from ctxtap.context.text import plural

if TYPE_CHECKING:
    from ctxtap.config import Config
    from ctxtap.proxy.launch import ProxyPlan, Totals

_redact_option = click.option("--redact", multiple=True, metavar="REGEX", help="Mask matching text in what is stored.")
_proxy_options = options(
    click.option(
        "--upstream", metavar="URL", help="Stand in front of this API. Each request's path is appended to it."
    ),
    click.option("--host", multiple=True, metavar="HOST", help="As a forward proxy, also decrypt this host."),
    click.option("--sample", type=float, metavar="RATE", help="Keep this share of conversations, each one whole."),
    _redact_option,
    window_option,
    dumps_option,
)
_LISTED = 20


def _config(redact: tuple[str, ...], host: tuple[str, ...] = (), sample: float | None = None) -> "Config":
    """`ctxtap.toml`, with what the flags add."""
    from ctxtap import config

    found = config.load()
    rate = found.sample if sample is None else sample
    return replace(found, redact=(*found.redact, *redact), hosts=(*found.hosts, *host), sample=rate)


def _plan(given: dict[str, Any], level: int) -> "ProxyPlan":
    from ctxtap.wire import urls

    upstreams = [] if given["upstream"] is None else [urls.upstream(given["upstream"])]
    chosen = _config(given["redact"], given["host"], given["sample"])

    from ctxtap.proxy.launch import ProxyPlan

    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("ctxtap").setLevel(level)
    return ProxyPlan(upstreams, given["dumps"], chosen, window=given["window"])


def _tally(totals: "Totals") -> str:
    lost = f" {totals.lost} could not be stored whole." if totals.lost else ""
    return f"Captured {plural(totals.captured, 'call')}.{lost}"


@click.command()
@_proxy_options
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8787, show_default=True, metavar="P", help="0 picks a free one."
)
@click.option("--listen", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
def proxy(port: int, listen: str, **given: Any) -> None:
    """Record model calls on their way to an API.

    With --upstream, point the app's base URL here. Without, this is a forward proxy that decrypts only model
    hosts.

    \b
      ctxtap proxy --upstream https://api.openai.com
      OPENAI_BASE_URL=http://127.0.0.1:8787/v1 python app.py
    """
    plan = replace(_plan(given, logging.INFO), host=listen, port=port)

    from ctxtap.proxy import launch, network

    def announce(url: str) -> None:
        if plan.upstreams:
            role, how = f"forwarding to {plan.upstreams[0]}", f"OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}"
        else:
            role, how = (
                "as a forward proxy",
                f"HTTPS_PROXY={url} SSL_CERT_FILE={network.trusted_roots(launch.authority())}",
            )
        note(f"Listening on {url}, {role}, writing to {plan.dumps}. Ctrl-C stops.", f"Point your app here: {how}")

    note(_tally(launch.serve(plan, lambda urls: launch.until_stopped(lambda: announce(urls[0])))))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- CMD...")
@click.option(
    "--mode",
    type=click.Choice(["forward", "base-url"]),
    help="Set proxy and CA variables, or each provider's base URL.  [default: forward; base-url with --upstream]",
)
@click.option("--playback", is_flag=True, help="Answer from the store, and stop at the first request that differs.")
@click.option("--conversation", metavar="ID", help="With --playback, only this conversation.")
@click.option("--tag", metavar="TAG", help="With --playback, only calls sent with this X-Ctxtap-Tag.")
@click.option("--ignore", multiple=True, metavar="REGEX", help="With --playback, text that may differ between runs.")
@_proxy_options
def run(command: tuple[str, ...], mode: str | None, playback: bool, **given: Any) -> None:
    """Run a command and record its model calls.

    Nothing about the app changes, and nothing is added to the system's trust store. The exit code is the command's,
    or 1 if a playback did not go as recorded.

    \b
      ctxtap run -- python app.py
      ctxtap run --mode base-url -- node app.js
      ctxtap run --playback -- python app.py
    """
    if mode == "forward" and given["upstream"]:
        raise click.UsageError("--upstream implies --mode base-url. To decrypt another host, use --host.")
    plan = replace(_plan(given, logging.ERROR), mode=mode or ("base-url" if given["upstream"] else "forward"))

    from ctxtap.proxy import child
    from ctxtap.store.entries import Selection
    from ctxtap.views.captures import listing

    if playback:
        raise click.exceptions.Exit(_play_back(command, plan, bool(mode or given["upstream"]), given))
    if given["conversation"] or given["tag"] or given["ignore"]:
        raise click.UsageError("--conversation, --tag and --ignore go with --playback.")
    started = time.time_ns()
    code, totals = child.run(command, replace(plan, recording=f"{started:x}"))
    note(f"ctxtap: {_tally(totals)}")
    if totals.captured:
        note(*listing(open_store(plan.dumps).index.lines(Selection(since=started, last=_LISTED))))
    elif not totals.lost:
        note(*child.why_nothing(totals, plan))
    raise click.exceptions.Exit(code)


def _play_back(command: tuple[str, ...], plan: "ProxyPlan", mode_chosen: bool, given: dict[str, Any]) -> int:
    from ctxtap.analysis.search import compile_regex
    from ctxtap.analysis.tape import Tape
    from ctxtap.proxy import child
    from ctxtap.proxy.playback import Playback
    from ctxtap.store.entries import Selection
    from ctxtap.views.regressions import played

    store = open_store(plan.dumps)
    entries = store.index.entries(Selection(conversation=given["conversation"], tag=given["tag"]))
    tape = Tape(store, entries, [compile_regex(pattern) for pattern in given["ignore"]])
    if not mode_chosen and entries[-1].mode in ("base-url", "reverse"):  # as it was recorded
        plan = replace(plan, mode="base-url")
    hosts = (*plan.config.hosts, *filter(None, tape.origins))
    code, totals = child.run(
        command, replace(plan, config=replace(plan.config, hosts=hosts), addons=[Playback(tape)], captures=False)
    )
    result = tape.result()
    note(
        *(
            played(result)
            if result.answered or result.divergence
            else ["ctxtap: no model call came.", *child.why_nothing(totals, plan)]
        )
    )
    return code if result.outcome == "identical" else 1


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@_redact_option
@window_option
@dumps_option
@json_option
def import_(files: tuple[Path, ...], redact: tuple[str, ...], window: int | None, dumps: Path, as_json: bool) -> None:
    """Add recorded calls to the store.

    A FILE is HAR, mitmproxy flows, a VCR cassette, JSON lines or one request body. Importing it twice adds
    nothing. A bad entry is named and skipped.
    """
    from ctxtap.proxy.flows import read_flows
    from ctxtap.store.importing import Importer

    result = Importer(open_store(dumps), _config(redact), window, read_flows).run(files)
    for skip in result.skipped:
        where = "" if skip.reason.startswith((skip.where, "Cannot read")) else f"{skip.where}: "
        note(f"{'Error' if result.all_bad else 'Skipped'}: {where}{skip.reason}")
    if as_json:
        say_json(result)
    elif result.imported:
        say(result.imported)
    if result.all_bad:
        raise click.exceptions.Exit(2)


@click.command()
@dumps_option
def vocab(dumps: Path) -> None:
    """Download the tokenizer's vocabularies.

    Until they are cached, token counts are labelled estimates. The proxy fetches them by itself, in the
    background, unless CTXTAP_OFFLINE=1.
    """
    from ctxtap.context import vocabulary

    for name in vocabulary.SHA256:
        vocabulary.fetch(name)
    say([f"The vocabularies are in {vocabulary.folder()}."])
