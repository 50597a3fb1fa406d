"""One paid run: what all experiments share, from the quote to the receipt.

An experiment goes through three steps.

1. It makes a `Run`, which refuses what must not be sent. Nothing is spent or written yet, so the
   experiment can build its arms and count the samples that it will need.
2. Inside `with run.running(...)`, the operator has approved the quote, and the experiment calls
   `run.sample`. When the budget ends, the upstream fails, the user interrupts or a response cache
   is found, `sample` raises, and the block is left quietly with `run.stopped` set.
3. It builds its result from whatever it has learnt, and passes that through `run.with_receipt`.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctxtap.context.model import Notice
from ctxtap.errors import EditError, InputError, OutsideError
from ctxtap.experiments.core import preflight
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.consent import Consent
from ctxtap.experiments.core.evidence import CUT, ECHO, EvidenceFilter, TakenSample
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.quote import (
    PlannedStage,
    judge_tariff_for,
    tariff_for,
    tariff_with_edits,
    writer_tariff_for,
)
from ctxtap.experiments.core.results import Quote, RunResult, StageQuote, Stop
from ctxtap.sampling import destination
from ctxtap.sampling.budget import BudgetGate, Stopped
from ctxtap.sampling.foreground import only_starts_a_job
from ctxtap.sampling.http import Attempt, Transport
from ctxtap.sampling.model_judge import ModelJudge
from ctxtap.sampling.model_writer import ModelWriter
from ctxtap.sampling.retries import Caller
from ctxtap.sampling.sampler import PreparedRequest, Sample, Sampler, VariedSeed
from ctxtap.sampling.tariff import SHORTEST_CACHED_PROMPT
from ctxtap.store.capture import Capture
from ctxtap.store.run_journal import Journal, run_masker
from ctxtap.wire.edits import Drop, Edit, apply, edited
from ctxtap.wire.formats.block_builder import lookup
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.json_patch import Put, Remove
from ctxtap.wire.repairs.partners import binds_thinking
from ctxtap.wire.replay_markers import takes_markers, with_markers

_USUALLY_CUT = (
    "Replies hit the token limit even with no edit, so they are judged as they are. The limit "
    "itself may be the cause: try a higher one with `replay --set`."
)
_UNDECIDED_WARNINGS: dict[str | None, tuple[str, str]] = {
    CUT: (
        "cut-replies",
        "Some replies hit the token limit before the checks could tell. They are undecided, and "
        "count against any claim. To judge them, raise the request's limit.",
    ),
    ECHO: (
        "echoed-filler",
        "Some replies repeat the filler that stood in for removed text. They are undecided, and "
        "count against any claim. Deleting the text avoids that.",
    ),
}
_CACHE_WARNING = (
    "A response came back twice, or two had one id. If a gateway is answering from its cache, "
    "the repeats are copies. Turn its cache off."
)
_CACHE_STOP = "Copies from a cache are no samples, so they confirm nothing. Start a new run."


class Run:
    def __init__(
        self,
        captures: Sequence[Capture],
        options: RunOptions,
        command: str,
        *,
        edits_context: bool = True,
        added_text: str = "",
        other_captures: Sequence[Capture] = (),
        cases_digest: str | None = None,
        input_tokens: int | None = None,
        keeps_captured_bytes: bool = False,
    ) -> None:
        """Prepare a run on some captures, or refuse it.

        `edits_context` says whether any arm will change the context, and `added_text` is what the
        user's own edits put in. `other_captures` are read but never sent. `cases_digest` stands
        for cases that bring their own checks. `input_tokens` is the size of the largest arm,
        where the captures do not tell it. With `keeps_captured_bytes`, an unedited arm gets no
        cache markers of ours.
        """
        if not options.checks and not cases_digest:
            raise InputError(
                "Say what a good reply is, with a check such as --expect TEXT or "
                "--reject-tool NAME."
            )
        self.options = options
        self._command = command
        self.capture = captures[0]
        self.request = self.capture.request
        self.model = options.model or self.request.context.model
        self.warnings: list[Notice] = []
        self.stopped: Stopped | None = None
        self._captures = captures
        self._target = destination.resolve(
            self.capture.meta, self.request.format, options.destination, options.model
        )
        self.masker = run_masker(options.redact, [*self._target.secrets, *options.secrets])
        preflight.refuse_unsafe_captures(captures, options)
        preflight.refuse_missing_tools(options.checks, captures, added_text)
        self._common_edits = [self._edits_for_all_arms(one, edits_context) for one in captures]

        self.tariff = tariff_for(captures, self.model, self._target.url, input_tokens)
        self._keeps_captured_bytes = keeps_captured_bytes
        self._places_markers = (
            edits_context
            and self.tariff.input >= SHORTEST_CACHED_PROMPT
            and all(takes_markers(capture.request) for capture in captures)
        )
        if self._places_markers:
            still_long = self.tariff.caches_long and keeps_captured_bytes
            self.tariff = replace(self.tariff, caches=True, caches_long=still_long)
        self._may_judge = bool(options.checks.values("judge") or cases_digest)
        self._gate = self._make_gate()

        self._journal = self._make_journal(command, other_captures, cases_digest)
        self.seed = self._journal.seed
        self._random = random.Random(self.seed)
        self._varied_seed = self._seed_to_vary()

        self._sampler: Sampler | None = None
        self._writer: ModelWriter | None = None
        self._operator: Operator | None = None
        self._consent: Consent | None = None
        self.sampled_arms: set[Arm] = set()
        self._evidence = EvidenceFilter(captures)
        self._has_something_to_report = False
        self._warn_before_spending()

    @contextmanager
    def running(
        self,
        operator: Operator,
        expected_samples: int,
        most_samples: int | None = None,
        named_by_edits: Sequence[str] = (),
    ) -> Iterator[None]:
        """Do what `running_in_stages` does, for a run of one stage."""
        stage = PlannedStage(self._command, expected_samples, most_samples)
        with self.running_in_stages(operator, [stage], named_by_edits):
            yield

    @contextmanager
    def running_in_stages(
        self, operator: Operator, stages: Sequence[PlannedStage], named_by_edits: Sequence[str] = ()
    ) -> Iterator[None]:
        """Ask the operator to approve the quote, and then allow sampling inside the block."""
        options = self.options
        with_details = partial(self._with_details, named_by_edits)
        self._consent = Consent(operator, options, self.tariff, stages, self._journal, with_details)
        self._journal.open()
        transport = Transport(
            self._target, self.request.format, options.timeout, options.concurrency, self.masker
        )
        with self._journal.noting_errors(), closing(transport):
            caller = Caller(self._target, transport, self._gate, self._journal, self.tariff)
            sampler = self._make_sampler(caller)
            self._sampler = sampler
            writer_model = options.writer_model or self.model
            self._writer = ModelWriter(
                caller, self.request.format, writer_model, self.request.data, self.masker
            )
            self._operator = operator
            operator.started(self._journal.id, sampler.interrupt)
            try:
                yield
            except Stopped as stopped:
                if stopped.reason == "upstream" and not self._has_something_to_report:
                    raise OutsideError(str(stopped)) from None
                self.stopped = stopped
            except KeyboardInterrupt:
                sampler.interrupt()
                self.stopped = self._gate.stopped
            finally:
                operator.finished()
        if sampler.cache.suspected:
            self.warn("cached-response", _CACHE_WARNING)
        if sampler.cache.likely:
            for arm in self.sampled_arms:
                arm.drop_copies()

    def body(self, edits: Sequence[Edit], capture: int = 0) -> bytes:
        """Return the body of one of the run's captures, by its index, with edits applied."""
        request = self._captures[capture].request
        return apply(request, [*self._common_edits[capture], *edits], self.model)

    def warn_of_repairs(self, edits: Sequence[Edit], capture: int = 0) -> None:
        """Warn of what had to be added or removed, beyond these edits, to keep a request valid."""
        request = self._captures[capture].request
        for note in edited(request, [*self._common_edits[capture], *edits], self.model).notes:
            self.warn("repaired", note)

    def allow_for_edits(self, arms: Sequence[Arm]) -> None:
        """Raise the quote for arms that set a dearer model, tier or output limit."""
        for arm in arms:
            body = self.body(arm.edits, arm.capture)
            self.tariff = tariff_with_edits(self.tariff, self.request.format, body)
        self._gate = self._make_gate()

    def can_send(self, edits: Sequence[Edit], capture: int = 0) -> bool:
        """Return whether a capture, by its index, is still a valid request after these edits."""
        try:
            self.body(edits, capture)
        except EditError:
            return False
        return True

    def sample(
        self, arms: Sequence[Arm], doing: str, *, will_repeat: bool = True, explores: bool = False
    ) -> list[Sample]:
        """Take one fresh sample for each entry, add it to its arm, and return them in order.

        They are sent in random order, so that a drifting upstream affects all arms alike.
        `will_repeat` says that even an arm which is new, and listed once, will be sampled again.
        `explores` says that the samples only guide a search, and confirm nothing.
        """
        sampler = self._sampler
        operator = self._operator
        consent = self._consent
        assert sampler and operator and consent, "sampling needs `with run.running(...)`"
        prepared = {}
        for arm, times in Counter(arms).items():
            repeats = will_repeat or times > 1 or bool(arm.samples) or not arm.edits
            prepared[arm] = self._prepared(arm, repeats)
        digests = {request.digest for request in prepared.values()}
        consent.ask_if_path_is_new(digests, self.warn, sampler.interrupt)
        if consent.has_left_old_path and not explores:
            # The stored replies played a part in choosing what is now to be confirmed.
            prepared = {arm: replace(one, may_reuse=False) for arm, one in prepared.items()}
        # Whoever decides to go on should know that the samples so far told little.
        undecided_codes = [code for code, _ in _UNDECIDED_WARNINGS.values()]
        cautions = [notice for notice in self.warnings if notice.code in undecided_codes]
        consent.ask_before_passing_quote(len(arms), self._gate, cautions)
        self.sampled_arms.update(arms)
        order = self._random.sample(range(len(arms)), len(arms))
        samples: dict[int, Sample] = {}

        def record(position: int, sample: Sample) -> None:
            samples[order[position]] = sample
            # When the very first call shows a bad key, the user needs that error and no table.
            ended_at_once = sample.outcome == "error" and self._gate.stopped and len(samples) == 1
            if not ended_at_once:
                self._has_something_to_report = True
            if self.repeats_are_copies:
                self._gate.stop(Stopped("cached", _CACHE_STOP))
            operator.progress(doing, self._gate.spend)

        operator.progress(doing, self._gate.spend)
        try:
            sampler.run([prepared[arms[index]] for index in order], record)
        finally:
            # These are paid for, even if the run stopped before the rest came.
            taken = [
                TakenSample(arms[index], prepared[arms[index]], sample)
                for index, sample in sorted(samples.copy().items())
            ]
            sifted = self._evidence.sift(taken)
            for one, sample in zip(taken, sifted, strict=True):
                one.arm.samples.append(sample)
                if sample.outcome == "undecided":
                    self.warn(*_UNDECIDED_WARNINGS[sample.reason])
            if self._evidence.has_judged_cut_replies:
                self.warn("usually-cut", _USUALLY_CUT)
        return sifted

    def measure(self, arms: Sequence[Arm], times: int, doing: str) -> None:
        """Sample each arm so many times, interleaved."""
        self.sample([arm for arm in arms for _ in range(times)], doing, will_repeat=times > 1)

    def ask_writer(self, prompt: str) -> Attempt:
        """Return the writer model's answer to a prompt. It is paid for as a sample is."""
        assert self._sampler and self._writer and self._operator
        self._operator.progress("writing edits", self._gate.spend)
        return self._sampler.wait_for(partial(self._writer.write, prompt))

    def enter_stage(self, stage: PlannedStage) -> None:
        """Note that one of the quoted stages begins. The operator may be asked before it spends."""
        assert self._consent
        self._consent.allowance.enter(stage)

    @property
    def stages_run(self) -> list[StageQuote]:
        """The quote of each stage that has begun."""
        return self._consent.allowance.stages_run if self._consent else []

    @property
    def calls_so_far(self) -> int:
        """The calls of this start of the run, and those that it took from the journal."""
        return self.calls_made + self._gate.spend.reused

    @property
    def calls_made(self) -> int:
        return self._gate.spend.calls

    @property
    def samples_left(self) -> int:
        """How many more samples --max-calls is sure to allow."""
        return (self.options.max_calls - self.calls_made) // self.options.calls_per_sample

    @property
    def repeats_are_copies(self) -> bool:
        """Whether a response cache has spoilt the statistics. A deterministic run has none."""
        if self.options.deterministic or self._sampler is None:
            return False
        return self._sampler.cache.certain

    def warn(self, code: str, message: str) -> None:
        """Add a warning to the quote and the result, unless it is there."""
        notice = Notice(code, message)
        if notice not in self.warnings:
            self.warnings.append(notice)

    def save(self, name: str, body: bytes) -> Path:
        """Write a request into the run's folder, and return its path."""
        return self._journal.save_request(name, body)

    def with_receipt[R: RunResult](self, result: R) -> R:
        """Return a result with the fields filled in that say what was run and what it took."""
        stop = Stop(self.stopped.reason, str(self.stopped)) if self.stopped else None
        return replace(
            result,
            capture=self.capture.id,
            run=self._journal.id,
            folder=str(self._journal.folder),
            model=self.model,
            seed=self.seed,
            deterministic=self.options.deterministic,
            calls=self.calls_made,
            spent=replace(self._gate.spend),
            stopped=stop,
            warnings=list(self.warnings),
        )

    def _with_details(self, named_by_edits: Sequence[str], quote: Quote) -> Quote:
        return replace(
            quote,
            url=self._target.url,
            key_env=self._target.key_env,
            missing_key=self._target.missing_key,
            edits=list(named_by_edits),
            warnings=list(self.warnings),
        )

    def _make_gate(self) -> BudgetGate:
        """Return the budget's gate, or refuse a --max-cost that an unknown price would evade."""
        options = self.options
        gate = BudgetGate(self.tariff, options.max_calls, options.max_cost, options.concurrency)
        tariffs = [self.tariff]
        if self._may_judge and options.judge_model:
            tariffs.append(judge_tariff_for(self.tariff, options.judge_model))
        if options.writer_model:
            tariffs.append(writer_tariff_for(self.tariff, options.writer_model))
        for tariff in tariffs:
            if options.max_cost is not None and tariff.usual() is None:
                raise InputError(
                    f"{tariff.why_unpriced()}, so --max-cost cannot hold. Use --max-calls, "
                    "or give the price under [prices] in ctxtap.toml."
                )
            gate.allow_for(tariff)
        return gate

    def _make_journal(
        self, command: str, other_captures: Sequence[Capture], cases_digest: str | None
    ) -> Journal:
        options = self.options
        identity = {
            "command": command,
            "captures": [capture.id for capture in (*self._captures, *other_captures)],
            "requests_sha256": [capture.meta.request_sha256 for capture in self._captures],
            "url": self._target.url,
            "model": self.model,
            "checks": options.checks.to_dict(),
            "deterministic": options.deterministic,
        }
        if cases_digest:
            identity["cases_sha256"] = cases_digest
        seed = options.seed
        if seed is None:
            # The shared generator belongs to the program that called us, which may have seeded it.
            seed = random.SystemRandom().randrange(2**31)
        return Journal(options.dumps, identity, seed, self.masker, options.resume)

    def _make_sampler(self, caller: Caller) -> Sampler:
        options = self.options
        judge_model = options.judge_model or self.model
        judge = ModelJudge(
            caller, self.request.format, judge_model, options.judge_repeats, self.request.data
        )
        baseline = self._prepared(Arm("baseline"), will_repeat=True)
        return Sampler(
            caller,
            self._gate,
            judge,
            baseline,
            options.concurrency,
            self._varied_seed,
            self._journal,
            caches_prompts=self.tariff.cacheable() > 0,
        )

    def _prepared(self, arm: Arm, will_repeat: bool) -> PreparedRequest:
        body = self.body(arm.edits, arm.capture)
        checks = arm.checks or self.options.checks
        marked_body = None
        if self._places_markers and (arm.edits or not self._keeps_captured_bytes):
            marked_body = with_markers(self._captures[arm.capture].request, body, will_repeat)
        return PreparedRequest(arm.label, body, checks, self.options.partial_credit, marked_body)

    def _edits_for_all_arms(self, capture: Capture, edits_context: bool) -> list[Edit]:
        """Return the edits that every arm of a capture needs, the baseline too."""
        request = capture.request
        edits: list[Edit] = []
        if self.options.model and destination.names_model_in_body(capture.meta, request):
            edits.append(Put(("model",), self.options.model))
        if request.data.get("type") == "response.create":
            edits.append(Remove(("type",)))  # It came over a WebSocket, and goes by HTTP.
        thinking = request.context.of_kind("thinking")
        if edits_context and thinking and binds_thinking(request, self.model or ""):
            edits += [Drop(block) for block in thinking]
            self.warn(
                "thinking-removed",
                f"{self.model} binds its thinking to all that precedes it, so earlier thinking "
                "is taken out of every variant, the baseline too.",
            )
        return edits

    def _seed_to_vary(self) -> VariedSeed | None:
        """Return how to vary the model's seed, if a pinned one would make the repeats copies."""
        if self.options.deterministic:
            return None
        if not any(_pins_seed(capture.request) for capture in self._captures):
            return None
        return VariedSeed(self.request.format.seed_path(self.request.data), self.seed)

    def _warn_before_spending(self) -> None:
        for note in self._target.notes:
            self.warn("destination", note)
        self.warnings += preflight.warnings_about_capture(self.capture, self.model)
        self.warnings += preflight.warnings_about_masks(self.capture, self.options, self.masker)
        if self._varied_seed:
            self.warn(
                "seed-varied",
                "The request pins a seed, which would make repeats copies, so each sample gets "
                "its own.",
            )
        if only_starts_a_job(self.request.format, self.request.data):
            self.warn(
                "background-removed",
                "The request would only start a job, so it is sent without `background`.",
            )
        self.warnings += preflight.warnings_about_checks(self.options.checks, self.capture)


def _pins_seed(request: Request) -> bool:
    try:
        return lookup(request.data, request.format.seed_path(request.data)) is not None
    except (LookupError, TypeError):
        return False
