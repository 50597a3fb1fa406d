"""The mitmproxy addon. Its hooks only copy bytes; the recorder does the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from mitmproxy import ctx, exceptions, http
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy.mode_specs import ReverseMode

from ctxtap import settings
from ctxtap.context import vocabulary
from ctxtap.errors import CtxtapError
from ctxtap.proxy.recorder import Recorder, Ticket, log
from ctxtap.store import files
from ctxtap.store.intake import Arrival, Ending
from ctxtap.wire import urls

_IDLE_SECONDS = 24 * 3600  # mitmproxy's own ten minutes would cut a model that thinks in silence


@dataclass
class _Call:
    ticket: Ticket
    started: float
    first_byte_ms: float | None = None
    chunks: list[bytes] = field(default_factory=list)

    def elapsed_ms(self) -> float:
        return round((time.monotonic() - self.started) * 1000, 1)


class CaptureAddon:
    def __init__(self) -> None:
        self.recorder: Recorder | None = None
        self._open: dict[http.HTTPFlow, _Call] = {}

    def load(self, loader: Loader) -> None:
        loader.add_option("ctxtap_dumps", str, str(settings.dumps_dir()), "The folder that captures go to.")
        loader.add_option("ctxtap_prefix", str, "", "A path to put in front of each request's, in reverse mode.")
        loader.add_option("ctxtap_window", int, 0, "The model's context window, in tokens. 0 looks it up.")

    def configure(self, updated: set[str]) -> None:
        if "ctxtap_prefix" in updated and ctx.options.ctxtap_prefix[:1] not in ("", "/"):
            raise exceptions.OptionsError("ctxtap_prefix must start with a slash.")

    def running(self) -> None:
        # With an eager connection, an upstream that is down fires no hook and the call would leave no trace.
        ctx.options.update(connection_strategy="lazy", tcp_timeout=max(ctx.options.tcp_timeout, _IDLE_SECONDS))
        vocabulary.fetch_in_background()
        self._recorder()

    def request(self, flow: http.HTTPFlow) -> None:
        request, path = flow.request, flow.request.path
        own = {name: request.headers.pop(f"x-ctxtap-{name}", None) for name in ("conversation", "tag", "capture")}
        reverse = isinstance(flow.client_conn.proxy_mode, ReverseMode)
        if reverse:
            request.path = urls.join_path(ctx.options.ctxtap_prefix.rstrip("/"), path)
        if request.method != "POST" or (own["capture"] or "").lower() == "never":
            return
        arrival = Arrival(
            body=request.raw_content or b"",
            arrived_ns=time.time_ns(),
            mode="reverse" if reverse else "forward",
            url=request.url,
            path=path,
            headers=_pairs(request.headers),
            conversation=own["conversation"],
            tag=own["tag"],
            window=ctx.options.ctxtap_window or None,
        )
        if ticket := self._recorder().begin(arrival):
            self._open[flow] = _Call(ticket, time.monotonic())

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        call = self._open.get(flow)
        flow.response.stream = _copier(call) if call else True

    def response(self, flow: http.HTTPFlow) -> None:
        self._end(flow, None)

    def error(self, flow: http.HTTPFlow) -> None:
        self._end(flow, flow.error.msg if flow.error else "The connection failed.")

    def done(self) -> None:
        for flow in list(self._open):
            self._end(flow, "Client disconnected: the proxy was stopped.")
        if self.recorder:
            self.recorder.close()

    def _recorder(self) -> Recorder:
        if self.recorder is None:
            root = Path(ctx.options.ctxtap_dumps).expanduser().absolute()
            try:
                files.prepare(root)
            except CtxtapError as error:
                log.error(str(error))
            self.recorder = Recorder(root)
        return self.recorder

    def _end(self, flow: http.HTTPFlow, error: str | None) -> None:
        if call := self._open.pop(flow, None):
            response = flow.response
            ending = Ending(
                status=response.status_code if response else None,
                headers=_pairs(response.headers) if response else [],
                body=b"".join(call.chunks) or (response and response.raw_content) or b"",
                first_byte_ms=call.first_byte_ms,
                total_ms=call.elapsed_ms(),
                error=error,
            )
            self._recorder().end(call.ticket, ending)


def _copier(call: _Call) -> Callable[[bytes], bytes]:
    """Passes each chunk on as it comes, keeping our own copy: mitmproxy forgets a streamed body."""
    call.first_byte_ms = call.elapsed_ms()

    def copy(chunk: bytes) -> bytes:
        call.chunks.append(chunk)
        return chunk

    return copy


def _pairs(headers: http.Headers) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in headers.fields]
