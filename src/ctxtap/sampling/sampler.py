"""Turning request bodies into judged samples, several at a time.

Each sample has a key: the digest of its body, and how many samples of that body came before it.
Keys are given out in the order asked, before any thread starts, so they do not depend on which
reply comes first. That is how a resumed run finds the replies that it has paid for.
"""

import hashlib
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ctxtap.checks.base import BrokenCheckError
from ctxtap.checks.checks import Checks, SampleOutcome
from ctxtap.context.model import JsonPath
from ctxtap.context.reply import Reply
from ctxtap.sampling.budget import BudgetGate, Stopped
from ctxtap.sampling.http import Attempt
from ctxtap.sampling.model_judge import ModelJudge
from ctxtap.sampling.response_cache import ResponseCacheDetector
from ctxtap.sampling.retries import Caller
from ctxtap.store.run_journal import Journal
from ctxtap.wire.json_patch import JsonDocument, Put

# Each of these has already been retried, so three mean that the upstream or a check is broken.
_ERRORS_IN_A_ROW = 3
# Some models write a broken tool call now and then, so it takes more of those. A judgement.
_MALFORMED_IN_A_ROW = 10
# How soon the waiting thread notices that it was told to abandon the calls in flight.
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class PreparedRequest:
    """A body that is ready to send, with the checks that will judge its reply."""

    label: str
    body: bytes
    checks: Checks
    partial_credit: bool = False
    marked_body: bytes | None = None
    """The body with markers for the provider's prompt cache, which is sent in its place."""
    may_reuse: bool = True
    """Whether a reply that an earlier start of the run paid for will do."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.body).hexdigest()

    @property
    def scored_checks(self) -> list[Checks]:
        """The sets of checks that each earn an equal share of the credit."""
        return self.checks.each() if self.partial_credit else [self.checks]


@dataclass(frozen=True)
class Sample:
    """One reply, and what became of it."""

    outcome: SampleOutcome
    reply: Reply
    """With its secrets masked. The outcome is that of the reply as it came."""
    problem: str | None = None
    """What went wrong, for an `error` or `invalid` sample."""
    credit: float = 0
    """The share of its checks that it passed. Without partial credit, all or none."""
    reason: str | None = None
    """Why it did not pass, as its check told."""
    is_malformed: bool = False
    """Whether it is an error only because of what the model wrote this time."""
    is_cache_hit: bool = False
    """Whether a gateway says that it answered from its cache of responses."""


@dataclass(frozen=True)
class VariedSeed:
    """Gives each sample a seed of its own, where the request pins one."""

    path: JsonPath
    run_seed: int

    def applied(self, body: bytes, key: str) -> bytes:
        digest = hashlib.sha256(f"{self.run_seed}:{key}".encode()).digest()
        seed = int.from_bytes(digest[:4]) >> 1  # Some providers take only a signed 32-bit seed.
        return JsonDocument(body).patched([Put(self.path, seed)])


class Sampler:
    def __init__(
        self,
        caller: Caller,
        gate: BudgetGate,
        judge: ModelJudge,
        baseline: PreparedRequest,
        concurrency: int,
        varied_seed: VariedSeed | None,
        journal: Journal,
        caches_prompts: bool,
    ) -> None:
        self._caches_prompts = caches_prompts
        self._first_answers: dict[str, threading.Event] = {}
        """For each body's digest, an event that is set when its first call has ended."""
        self._journal = journal
        self._caller = caller
        self._gate = gate
        self._judge = judge
        self._baseline = baseline
        self._concurrency = concurrency
        self._varied_seed = varied_seed
        self._keys_given: Counter[str] = Counter()
        self._returned_keys: dict[str, list[str]] = {}
        self._refused: dict[str, Sample] = {}
        self._accepted: set[str] = set()
        """The digests of the bodies that the upstream has answered."""
        self._errors_in_a_row: list[Sample] = []
        self._lock = threading.Lock()
        self.cache = ResponseCacheDetector()
        self.abandoned = False
        """Set this to stop waiting for the calls that are still in flight."""

    def run(
        self, requests: Sequence[PreparedRequest], on_sample: Callable[[int, Sample], None]
    ) -> None:
        """Sample each request once, and pass its index and its sample to `on_sample`.

        Raises Stopped if the run ends first.
        """
        keys = [self._next_key(request) for request in requests]
        waiting = deque(range(len(requests)))
        finished: list[int] = []
        crashes: list[BaseException] = []

        def work() -> None:
            try:
                while not self.abandoned:
                    with self._lock:
                        if not waiting:
                            return
                        index = waiting.popleft()
                    with self._first_goes_alone(requests[index]):
                        sample = self._sample(requests[index], keys[index])
                    with self._lock:
                        if self.abandoned:
                            return
                        self._take_note(requests[index], keys[index], sample)
                        on_sample(index, sample)
                        finished.append(index)
            except Stopped:
                return
            except BaseException as error:
                crashes.append(error)
                self._gate.stop(Stopped("interrupted", "ctxtap itself failed."))

        self._in_threads(work, min(self._concurrency, len(requests)))
        if crashes:
            raise crashes[0]
        stopped = self._gate.stopped
        # A budget that ran out with the last sample has stopped nothing yet.
        if stopped and (len(finished) < len(requests) or stopped.reason != "budget"):
            raise stopped

    def wait_for(self, call: Callable[[], Attempt]) -> Attempt:
        """Make a call that is no sample, in a way that `interrupt` can abandon."""
        outcomes: list[Attempt | BaseException] = []

        def work() -> None:
            try:
                outcomes.append(call())
            except BaseException as error:
                outcomes.append(error)

        self._in_threads(work, 1)
        if outcomes and isinstance(outcomes[0], BaseException):
            raise outcomes[0]
        if self._gate.stopped:
            raise self._gate.stopped
        assert isinstance(outcomes[0], Attempt)
        return outcomes[0]

    def interrupt(self) -> None:
        """Send nothing more. Called again, also stop waiting for the calls in flight."""
        if self._gate.stopped:
            self.abandoned = True
        self._gate.stop(Stopped("interrupted", "The run was interrupted."))

    def _in_threads(self, work: Callable[[], None], count: int) -> None:
        """Run `work` in so many threads, and wait until they end or are abandoned."""
        ended = [threading.Event() for _ in range(count)]

        def work_then_tell(event: threading.Event) -> None:
            try:
                work()
            finally:
                event.set()

        for event in ended:
            threading.Thread(target=work_then_tell, args=(event,), daemon=True).start()
        for event in ended:
            while not event.is_set() and not self.abandoned:
                try:
                    event.wait(_POLL_SECONDS)
                except KeyboardInterrupt:
                    # In a script or a notebook, the threads would otherwise go on spending.
                    self.interrupt()

    @contextmanager
    def _first_goes_alone(self, request: PreparedRequest) -> Iterator[None]:
        """Hold back a body's repeats until its first call has filled the provider's cache."""
        if not self._caches_prompts:
            yield
            return
        mine = threading.Event()
        with self._lock:
            first = self._first_answers.setdefault(request.digest, mine)
        if first is not mine:
            first.wait()
        try:
            yield
        finally:
            mine.set()

    def _next_key(self, request: PreparedRequest) -> str:
        returned = self._returned_keys.get(request.digest)
        if returned:
            key = min(returned)
            returned.remove(key)
            return key
        number = self._keys_given[request.digest]
        self._keys_given[request.digest] += 1
        return f"{request.digest}:{number}"

    def _sample(self, request: PreparedRequest, key: str) -> Sample:
        if request.digest in self._refused:
            return self._refused[request.digest]
        attempt = self._call(request, key)
        if attempt.result == "refused" and request.digest not in self._accepted:
            return self._after_refusal(request, key, attempt)
        return self._sample_of(request, key, attempt)

    def _sample_of(self, request: PreparedRequest, key: str, attempt: Attempt) -> Sample:
        if attempt.result != "answered":
            is_malformed = attempt.result == "malformed"
            return Sample("error", attempt.reply, attempt.problem, is_malformed=is_malformed)
        # The checks could say otherwise of a stored reply that has a mask in it.
        if verdict := self._journal.take_verdict(key):
            return Sample(reply=attempt.reply, **verdict)
        masker = self._journal.masker
        masked = masker.reply(attempt.reply)
        try:
            sample = self._judged(request, key, attempt.reply)
        except BrokenCheckError as error:
            return Sample("error", masked, masker.text(str(error)))
        problem, reason = masker.value((sample.problem, sample.reason))
        sample = replace(
            sample, reply=masked, problem=problem, reason=reason, is_cache_hit=attempt.is_cache_hit
        )
        if masked != attempt.reply and sample.outcome != "error":
            self._journal.add_verdict(key, sample.outcome, sample.credit, sample.reason)
        return sample

    def _judged(self, request: PreparedRequest, key: str, reply: Reply) -> Sample:
        """Return the sample that the request's checks make of a reply."""
        judge = partial(self._judge.says_yes, key)
        judgements = [checks.evaluate(reply, judge) for checks in request.scored_checks]
        misses = [judgement for judgement in judgements if judgement.outcome != "pass"]
        credit = (len(judgements) - len(misses)) / len(judgements)
        if misses and misses[0].outcome == "error":  # a filter or a pause ended the reply
            return Sample("error", reply, misses[0].reason, is_malformed=True)
        if misses:
            return Sample(misses[0].outcome, reply, credit=credit, reason=misses[0].reason)
        return Sample("pass", reply, credit=credit)

    def _call(self, request: PreparedRequest, key: str) -> Attempt:
        if not request.may_reuse:
            self._journal.discard(key)
        body = request.marked_body or request.body
        if self._varied_seed:
            body = self._varied_seed.applied(body, key)
        outcome_of = partial(_quick_outcome, request.checks)
        attempt = self._caller.call(key, body, request.label, outcome_of)
        if attempt.result in ("answered", "malformed"):
            self._accepted.add(request.digest)
        return attempt

    def _after_refusal(self, request: PreparedRequest, key: str, refusal: Attempt) -> Sample:
        """Return the sample for a body that was refused and never accepted, or stop the run.

        Bad keys and spend limits give HTTP 400 too, and some servers give one by chance. So an edit
        is to blame only if the unedited request is accepted now, and the edited one refused again.
        """
        is_edited = request.digest != self._baseline.digest
        probe = refusal
        if is_edited:
            probe = self._call(self._baseline, f"{key}:probe")
        elif self._accepted:
            probe = self._call(request, key)
        if probe.result == "refused" and self._baseline.digest not in self._accepted:
            stopped = Stopped(
                "upstream",
                f"The upstream refuses the unedited request ({probe.problem}). "
                "Check the key, the limits and --model.",
            )
            self._gate.stop(stopped)
            raise stopped
        if not is_edited:
            return self._sample_of(request, key, probe)
        if probe.result != "answered":
            return Sample("error", refusal.reply, refusal.problem)
        again = self._call(request, key)
        if again.result != "refused" or request.digest in self._accepted:
            return self._sample_of(request, key, again)
        invalid = Sample("invalid", again.reply, again.problem)
        return self._refused.setdefault(request.digest, invalid)

    def _take_note(self, request: PreparedRequest, key: str, sample: Sample) -> None:
        """Count a finished sample towards the reasons to stop the run."""
        errors = self._errors_in_a_row
        if sample.outcome == "error":
            # The next sample of this body reuses the key, so errors do not shift the later keys.
            self._returned_keys.setdefault(request.digest, []).append(key)
            errors.append(sample)
        else:
            errors.clear()
        failures = sum(not error.is_malformed for error in errors)
        if failures >= _ERRORS_IN_A_ROW or len(errors) >= _MALFORMED_IN_A_ROW:
            message = (
                f"{len(errors)} samples in a row ended in errors, the last with: {sample.problem}."
            )
            self._gate.stop(Stopped("upstream", message))
        # A reply whose check broke comes back from the journal under the same key, and is no copy.
        if sample.outcome not in ("invalid", "error"):
            reply = sample.reply
            self.cache.add(reply.id, request.digest, reply.text, sample.is_cache_hit)


def _quick_outcome(checks: Checks, reply: Reply) -> str | None:
    """Return the outcome for the journal, or None where a slow check would delay the writing."""
    if checks.slow:
        return None
    try:
        return checks.evaluate(reply).outcome
    except BrokenCheckError:
        return "error"
