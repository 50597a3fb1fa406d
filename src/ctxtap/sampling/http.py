"""One HTTP call, and what its result means for the run."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Literal

import httpx

from ctxtap import settings
from ctxtap.context.reply import Reply
from ctxtap.masking.masker import CredentialPass, Masker
from ctxtap.sampling.destination import Target
from ctxtap.sampling.foreground import in_foreground
from ctxtap.text import clip
from ctxtap.wire import content_encoding, urls
from ctxtap.wire.formats import registry
from ctxtap.wire.formats.base import Format
from ctxtap.wire.replies import endings

type AttemptResult = Literal["answered", "malformed", "retry", "unreachable", "refused", "fatal"]
"""How to go on after a call.

`malformed` means that the model wrote something that its provider would not pass on, such as a
broken tool call. `refused` is a 400 or its like, where the body may be at fault. `fatal` holds for
every body.
"""

# A time-out, a conflict and a rate limit, which the providers' own SDKs retry too.
_RETRIED_STATUSES = (408, 409, 429)
# Malformed, too large and invalid.
_BAD_BODY_STATUSES = (400, 413, 422)
# How OpenAI, Anthropic and Gemini mark a 429 that no short wait will cure.
_QUOTA_SPENT = re.compile(rb"insufficient_quota|enforced_spend_limit_reached|PerDay")
# Bedrock's status, and the marks in Groq's 400, for output that the provider could not parse.
_MODEL_ERROR_STATUS = 424
_MALFORMED_OUTPUT = re.compile(
    rb"failed_generation|tool_use_failed|json_validate_failed|output_parse_failed"
)
# Gemini puts its wait in the body, not in a header.
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
# A judgement: a model may think for minutes, but a server that is up accepts at once.
_CONNECT_SECONDS = 10
# Enough for a provider's error message, and not for a gateway's whole HTML page.
_PROBLEM_LENGTH = 300
# Gateways name their header in many ways, such as `cf-aig-cache-status` and `helicone-cache`.
_CACHE_HEADER = re.compile(r"-cache(?:-status)?$")
_JOB_STARTED = "that it has started a background job, whose result ctxtap does not fetch"


@dataclass(frozen=True)
class Attempt:
    """How one try at a call ended."""

    result: AttemptResult
    reply: Reply
    wait: float | None = None
    """The seconds that the server asked us to wait before the next try."""
    is_cache_hit: bool = False
    """Whether a gateway says that it answered from its cache of responses."""

    @property
    def problem(self) -> str:
        """What went wrong, as a clause to put in a sentence."""
        message = clip(self.reply.error or "the reply was cut short", _PROBLEM_LENGTH).rstrip(".")
        if self.reply.status in (None, 200):
            return message
        return f"HTTP {self.reply.status}: {message}"


class Transport:
    """Sends bodies to one target, from any thread.

    An error that it returns is masked. In an answer only the call's own key is, because the checks
    must judge what the model really said.
    """

    def __init__(
        self, target: Target, format: Format, timeout: float, connections: int, masker: Masker
    ) -> None:
        self._masker = masker
        self._target = target
        self._format = format
        self._timeout = timeout
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=connections)
        # Given a transport, httpx ignores the environment's proxy, which is for other hosts.
        direct = httpx.HTTPTransport(limits=limits) if urls.is_loopback(target.url) else None
        self._client = httpx.Client(
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            follow_redirects=False,
            limits=limits,
            transport=direct,
            headers={"user-agent": "ctxtap", "accept-encoding": "gzip"},
        )

    def close(self) -> None:
        self._client.close()

    def send(self, body: bytes) -> Attempt:
        """Post a body once, and return how that ended. A failure of the network does not raise."""
        body = in_foreground(self._format, body)
        deadline = time.monotonic() + self._timeout
        url = self._target.url
        headers = self._target.headers
        if self._target.signer:
            headers = self._target.signer.signed(url, headers, body)

        response = None
        received = bytearray()
        error = None
        try:
            with self._client.stream("POST", url, content=body, headers=headers) as response:
                for chunk in response.iter_raw():
                    received += chunk
                    # httpx's time-out is for each read, so a steady trickle would never meet it.
                    if time.monotonic() > deadline or len(received) > settings.BODY_BYTES.value:
                        raise httpx.ReadTimeout("the reply does not end")
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as failure:
            return Attempt("unreachable", Reply("failed", error=self._describe(failure)))
        except httpx.HTTPError as failure:
            error = self._describe(failure)
        if response is None:
            return Attempt("retry", Reply("failed", error=error))
        return self._read(response, bytes(received), error)

    def _read(self, response: httpx.Response, received: bytes, error: str | None) -> Attempt:
        """Return the attempt for what came back. `error` says why it broke off, if it did."""
        decoded = content_encoding.decode(received, response.headers.get("content-encoding", ""))
        status = response.status_code
        if status < 300:
            body = CredentialPass(self._target.secrets, recognise=False).response(decoded.data)
        else:  # The message may be clipped, and half a key would no longer be recognised.
            body = self._masker.response(decoded.data)
        reply = registry.read_reply(self._format, status, body, ended=error is None)
        if reply.state == "complete":
            return Attempt("answered", reply, is_cache_hit=_is_cache_hit(response))
        if reply.state == "pending":  # Each retry would pay for one more job that nobody reads.
            return Attempt("fatal", self._masker.reply(replace(reply, error=_JOB_STARTED)))
        reply = self._masker.reply(replace(reply, error=reply.error or error))
        result = _classify_failure(response, decoded.data, reply)
        return Attempt(result, reply, _requested_wait(response, decoded.data))

    def _describe(self, failure: Exception) -> str:
        return self._masker.text(str(failure) or type(failure).__name__)


def _classify_failure(response: httpx.Response, body: bytes, reply: Reply) -> AttemptResult:
    """Return what to do about a response that holds no complete reply."""
    status = response.status_code
    should_retry = response.headers.get("x-should-retry")
    if status == 429 and _QUOTA_SPENT.search(body):
        return "fatal"
    if endings.rejects_request(reply):
        return "refused"
    if _is_malformed_output(status, body, reply):
        return "malformed"
    if status < 300 or should_retry == "true":  # The reply was cut short, or held an error.
        return "retry"
    if status in _RETRIED_STATUSES:
        return "fatal" if should_retry == "false" else "retry"
    if status >= 500:
        return "refused" if should_retry == "false" else "retry"
    if status in _BAD_BODY_STATUSES:
        return "refused"
    return "fatal"


def _is_cache_hit(response: httpx.Response) -> bool:
    return any(
        _CACHE_HEADER.search(name) and "hit" in value.lower().split()
        for name, value in response.headers.items()
    )


def _is_malformed_output(status: int, body: bytes, reply: Reply) -> bool:
    """Return whether the call failed because of what the model wrote this time."""
    if status == _MODEL_ERROR_STATUS or endings.is_malformed(reply):
        return True
    return reply.state == "failed" and status < 500 and bool(_MALFORMED_OUTPUT.search(body))


def _requested_wait(response: httpx.Response, body: bytes) -> float | None:
    """Return the seconds that a response asks us to wait, in whichever way it says so."""
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(response.headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(response.headers["retry-after"]).timestamp() - time.time()
    delay = _RETRY_DELAY.search(body)
    return float(delay[1]) if delay else None
