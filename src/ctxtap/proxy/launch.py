"""Running mitmproxy with the addon, as a reverse proxy in front of one upstream."""

import asyncio
import errno
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from mitmproxy import master, options
from mitmproxy.addons import core, next_layer, proxyserver, tlsconfig

from ctxtap import settings
from ctxtap.errors import InputError, OutsideError
from ctxtap.proxy.addon import CaptureAddon
from ctxtap.store import files
from ctxtap.wire import urls


@dataclass(frozen=True)
class ProxyPlan:
    upstream: str
    dumps: Path
    host: str = "127.0.0.1"
    port: int = 0
    window: int | None = None


@dataclass(frozen=True)
class Totals:
    captured: int
    lost: int


def serve(plan: ProxyPlan, on_ready: Callable[[str], None]) -> Totals:
    """Run until Ctrl-C or SIGTERM, then write everything queued. `on_ready` gets the proxy's URL."""
    check_port(plan.host, plan.port)
    if urls.is_loopback(plan.upstream) and urlsplit(plan.upstream).port == plan.port:
        raise InputError(f"The upstream is the proxy's own port, {plan.port}. Start the server, or change --port.")
    files.prepare(plan.dumps)
    addon = CaptureAddon()
    asyncio.run(_run(plan, addon, on_ready))
    return Totals(addon.recorder.captured, addon.recorder.lost) if addon.recorder else Totals(0, 0)


def check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OutsideError(f"Port {port} is already in use. Choose another with --port (0 picks one).") from None
        raise OutsideError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --listen and --port.") from None


class _Announcer:
    def __init__(self, server: proxyserver.Proxyserver, on_ready: Callable[[str], None], stop: Callable[[], None]):
        self._server, self._on_ready, self._stop = server, on_ready, stop
        self.listening = False

    def running(self) -> None:
        if addresses := self._server.listen_addrs():
            host, port = addresses[0][:2]
            self.listening = True
            self._on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        else:
            self._stop()


async def _run(plan: ProxyPlan, addon: CaptureAddon, on_ready: Callable[[str], None]) -> None:
    proxy = master.Master(options.Options())
    server = proxyserver.Proxyserver()
    announcer = _Announcer(server, on_ready, proxy.shutdown)
    proxy.addons.add(core.Core(), server, next_layer.NextLayer(), tlsconfig.TlsConfig(), addon, announcer)
    proxy.options.update(
        mode=[f"reverse:{urls.origin(plan.upstream)}"],
        listen_host=plan.host,
        listen_port=plan.port,
        confdir=str(settings.state_dir() / "mitmproxy"),
        http3=False,
        ssl_verify_upstream_trusted_ca=_trusted_roots(),
        ctxtap_dumps=str(plan.dumps),
        ctxtap_prefix=urlsplit(plan.upstream).path,
        ctxtap_window=plan.window or 0,
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        try:
            asyncio.get_running_loop().add_signal_handler(number, proxy.shutdown)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: proxy.shutdown())
    await proxy.run()
    with suppress(OSError):
        await server.servers.update([])
    # Python 3.12 reports each connection that is still open as an error when the loop cancels it.
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)
    if addon.recorder and not announcer.listening:
        raise OutsideError(f"Cannot listen on {plan.host}:{plan.port}. Choose another port with --port.")


def _trusted_roots() -> str | None:
    """The user's own CA bundle, which mitmproxy would ignore."""
    named = (os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    return next((path for path in named if path and Path(path).is_file()), None)
