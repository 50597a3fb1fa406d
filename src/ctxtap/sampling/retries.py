"""Getting one reply: from the journal if it is paid for, else from the upstream, with retries."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from ctxtap.context.reply import Reply
from ctxtap.sampling.budget import BudgetGate, Stopped
from ctxtap.sampling.destination import Target
from ctxtap.sampling.http import Attempt, Transport
from ctxtap.sampling.tariff import Tariff
from ctxtap.store.run_journal import Journal
from ctxtap.wire import urls

# A judgement: enough to outlast a hiccup. The pauses double, and come to about four seconds.
_MOST_ATTEMPTS = 5
_FIRST_PAUSE = 0.25
# A quota is mostly counted by the minute. Where the server names no wait, these pauses come to more
# than that. 529 is Anthropic's status for being overloaded.
_RATE_LIMIT_STATUSES = (429, 529)
_MOST_ATTEMPTS_WHEN_LIMITED = 7
_FIRST_PAUSE_WHEN_LIMITED = 1.0
# Each pause grows by up to this share, so that threads which failed together retry apart.
_JITTER = 0.25
# A judgement: when a server asks for a longer wait, the user would rather resume later.
_LONGEST_PAUSE = 300.0


@dataclass(frozen=True)
class _Order:
    """One reply to get, however many attempts that takes."""

    key: str
    body: bytes
    label: str
    outcome_of: Callable[[Reply], str | None]
    tariff: Tariff


class Caller:
    """Gets replies, from any thread. Each attempt passes the gate and is written to the journal."""

    def __init__(
        self,
        target: Target,
        transport: Transport,
        gate: BudgetGate,
        journal: Journal,
        tariff: Tariff,
    ) -> None:
        self._target = target
        self._transport = transport
        self._gate = gate
        self._journal = journal
        self._tariff = tariff
        self._ever_reached = False
        self._last_answered = 0.0
        self._random = random.Random()  # The global generator belongs to the program that calls us.

    def call(
        self,
        key: str,
        body: bytes,
        label: str,
        judged: Callable[[Reply], str | None],
        model: str | None = None,
    ) -> Attempt:
        """Return the last attempt at a call: the first that is not worth another, or the last try.

        The journal files it under `key` and `label`, with the outcome that `judged` gives. `model`
        sets the price, where that is not the run's model. Raises Stopped if the run ends first.
        """
        paid_reply = self._journal.take(key)
        if paid_reply:
            self._gate.count_reuse()
            return Attempt("answered", paid_reply)

        tariff = self._tariff.for_other_model(model) if model else self._tariff
        order = _Order(key, body, label, judged, tariff)
        started = time.monotonic()
        number = 1
        while True:
            attempt, pause = self._attempt(order, number)
            if attempt.result in ("answered", "malformed", "refused"):
                return attempt
            is_limited = _is_limited_for_unknown_time(attempt)
            if number >= (_MOST_ATTEMPTS_WHEN_LIMITED if is_limited else _MOST_ATTEMPTS):
                break
            self._gate.sleep(pause)
            number += 1
        # Each further sample would wait as long.
        if is_limited and self._last_answered < started:
            origin = urls.origin(self._target.url)
            message = f"{origin} has taken no call for a minute ({attempt.problem}). Resume later."
            self._gate.stop(Stopped("upstream", message))
        return attempt

    def _attempt(self, order: _Order, number: int) -> tuple[Attempt, float]:
        """Send the order once. Return the attempt, and the seconds to pause before another."""
        self._gate.enter(retry=number > 1)
        started = time.monotonic()
        attempt = None
        cost = None
        pause = 0.0
        try:
            attempt = self._transport.send(order.body)
            pause = self._pause_after(attempt, number)
            if attempt.reply.status == 200:  # Even a reply that was cut short is billed.
                cost = order.tariff.price_of(attempt.reply)
            if attempt.result == "answered":
                self._last_answered = time.monotonic()
            if attempt.result != "unreachable":
                self._ever_reached = True
                self._write_to_journal(order, attempt, number, time.monotonic() - started, cost)
            # This comes before leaving the gate, so that no other call takes the freed slot.
            if reason := self._why_hopeless(attempt, pause):
                self._gate.stop(Stopped("upstream", reason))
            return attempt, pause
        except OSError as error:
            stopped = Stopped("upstream", f"Cannot write the run's journal: {error.strerror}.")
            self._gate.stop(stopped)
            raise stopped from error
        finally:
            self._leave_gate(attempt, cost, pause)

    def _pause_after(self, attempt: Attempt, number: int) -> float:
        if attempt.wait is not None:
            return max(0.0, attempt.wait)
        first = _FIRST_PAUSE_WHEN_LIMITED if _is_limited_for_unknown_time(attempt) else _FIRST_PAUSE
        return first * 2.0 ** (number - 1) * self._random.uniform(1, 1 + _JITTER)

    def _write_to_journal(
        self, order: _Order, attempt: Attempt, number: int, seconds: float, cost: float | None
    ) -> None:
        outcome = order.outcome_of(attempt.reply) if attempt.result == "answered" else "error"
        details = {
            "arm": order.label,
            "attempt": number,
            "seconds": round(seconds, 3),
            "outcome": outcome,
            "cost": cost,
        }
        self._journal.add(order.key, attempt.reply, details)

    def _leave_gate(self, attempt: Attempt | None, cost: float | None, pause: float) -> None:
        if attempt is None:  # Sending raised. The call may have gone out, so it stays counted.
            self._gate.leave(sent=True, usage=None, cost=None, throttled_for=None)
            return
        self._gate.leave(
            sent=attempt.result != "unreachable",
            usage=attempt.reply.usage if attempt.result == "answered" else None,
            cost=cost,
            throttled_for=pause if attempt.reply.status == 429 else None,
        )

    def _why_hopeless(self, attempt: Attempt, pause: float) -> str | None:
        """Return why trying again would only waste time or money, or None if it may help."""
        origin = urls.origin(self._target.url)
        if attempt.result == "unreachable" and not self._ever_reached:
            return (
                f"Cannot reach {origin}: {attempt.problem}. "
                "Start that server, or name another with --upstream."
            )
        if attempt.result == "retry" and pause > _LONGEST_PAUSE:
            return f"{origin} asks for a wait of {pause:.0f} s ({attempt.problem}). Resume later."
        if attempt.result == "fatal":
            advice = _advice(attempt.reply.status or 0, self._target.key_env)
            return f"{self._target.url} answered {attempt.problem}. {advice}"
        return None


def _is_limited_for_unknown_time(attempt: Attempt) -> bool:
    return attempt.reply.status in _RATE_LIMIT_STATUSES and attempt.wait is None


def _advice(status: int, key_env: str | None) -> str:
    """Return what the user can do about a status that every call would get."""
    if status < 300:
        return "Give an --upstream that answers in the same response."
    if status < 400:
        return "Redirects are not followed: give the final address as --upstream."
    if status in (401, 403) and key_env:
        return f"Check the key in {key_env}."
    if status in (401, 403):
        return "No key was sent: give --upstream URL --key-env NAME."
    if status in (402, 429):
        return "Check the account's quota."
    return "Check --upstream and --model."
