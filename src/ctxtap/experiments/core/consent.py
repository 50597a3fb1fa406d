"""When a run asks its operator: before it spends, and before it passes what was agreed."""

from collections.abc import Callable, Sequence
from functools import partial

from ctxtap.context.model import Notice
from ctxtap.experiments.core.allowance import Allowance
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.quote import PlannedStage, quote_for, stage_quote
from ctxtap.experiments.core.results import Quote
from ctxtap.sampling.budget import BudgetGate, Stopped
from ctxtap.sampling.tariff import Tariff
from ctxtap.store.run_journal import Journal
from ctxtap.text import plural


class Consent:
    """What the operator has agreed to. Making one has them approve the quote."""

    def __init__(
        self,
        operator: Operator,
        options: RunOptions,
        tariff: Tariff,
        stages: Sequence[PlannedStage],
        journal: Journal,
        with_details: Callable[[Quote], Quote],
    ) -> None:
        """`with_details` adds the destination and the present warnings to a quote."""
        self._operator = operator
        self._options = options
        self._tariff = tariff
        self._stages = stages
        self._journal = journal
        self._with_details = with_details
        self.has_left_old_path = False
        """Whether a resumed run of an earlier release now sends other bodies than it did then."""
        self.allowance = self._approved_allowance()

    def ask_if_path_is_new(
        self, digests: set[str], warn: Callable[[str, str], None], interrupt: Callable[[], None]
    ) -> None:
        """If a run of an earlier release now sends other bodies, say so and ask again."""
        if self.has_left_old_path or not self._journal.has_left_its_path(digests):
            return
        self.has_left_old_path = True
        warn(
            "resumed-differently",
            "An earlier release started this run, and this one takes another path. The "
            f"{plural(self._journal.unused, 'stored sample')} that are left can guide a search, "
            "and confirm nothing.",
        )
        self._operator.finished()
        self.allowance = self._approved_allowance()
        self._operator.started(self._journal.id, interrupt)

    def ask_before_passing_quote(
        self, samples: int, gate: BudgetGate, cautions: Sequence[Notice]
    ) -> None:
        """Stop the run, unless the operator has agreed to so many more samples or does so now.

        The `cautions` are told first, to whoever has to decide.
        """
        options = self._options
        # Samples past --max-calls are never sent. Errors and retries are left to that limit too.
        calls = min(samples * options.calls_per_sample, options.max_calls - gate.spend.calls)
        has_fixed_size = self._stages[0].most_samples == self._stages[0].expected_samples
        if self._already_paid or calls <= 0 or has_fixed_size:
            return
        stage = self.allowance.extend(gate.spend, calls)
        if stage is None:
            return
        for notice in cautions:
            self._operator.note(notice.message)
        if not self._operator.approve_more(stage, gate.spend):
            stopped = Stopped("budget", "You chose not to spend more.")
            gate.stop(stopped)
            raise stopped

    @property
    def _already_paid(self) -> int:
        return 0 if self.has_left_old_path else self._journal.unused

    def _approved_allowance(self) -> Allowance:
        """Have the operator approve the quote, and return what may be spent without asking."""
        quote = quote_for(self._tariff, self._options, self._stages, self._already_paid)
        self._operator.approve(self._with_details(quote))
        quote_stage = partial(stage_quote, self._tariff, self._options)
        return Allowance(self._stages[0], quote.stages[0], quote_stage)
