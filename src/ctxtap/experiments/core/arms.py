"""An arm is one variant of a request, with the samples taken of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ctxtap.analysis.unit_names import owned_unit_name, tied_places
from ctxtap.checks.checks import Checks, SampleOutcome
from ctxtap.context.model import Passage
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.reply import Reply
from ctxtap.context.units import Unit
from ctxtap.stats.rates import Count, Interval, drop_interval, interval
from ctxtap.wire.json_values import dumps

if TYPE_CHECKING:  # An offline diagnosis must not wait for httpx, or for the code that edits.
    from ctxtap.editing.undo_changes import Difference
    from ctxtap.editing.unit_groups import UnitGroup
    from ctxtap.sampling.sampler import Sample
    from ctxtap.wire.edits import Edit

type Removable = Unit | UnitGroup | Difference
"""What a search can take out of a request: one or more pieces of its text, or a change to it."""


@dataclass(frozen=True)
class UnitRef:
    """A piece of a request, as results name it."""

    id: str
    """Such as `b3` for a block, and `b3.7` for an instruction in it."""
    text: str
    kind: str
    """Its block's kind, such as `system` or `tool_result`."""
    name: str | None
    """The name of its tool or document."""
    origin: Origin | None = None
    """Where it stands in the project's files, if one place was found."""
    owner: Owner | None = None
    """Whose text it is. None for a difference, and in a run of the first release."""
    tied_origins: list[Origin] = field(default_factory=list, hash=False)
    """The places that are as good as each other, where that leaves `origin` None."""

    @property
    def label(self) -> str:
        """Its name for people, such as "AGENTS.md:39 (b9.30)"."""
        return owned_unit_name(self.id, self.owner, self.origin, self.tied_origins)

    @property
    def is_block(self) -> bool:
        """Whether it is a whole block, and not a piece of one."""
        return "." not in self.id

    @classmethod
    def of(cls, unit: "Passage | Difference") -> "UnitRef":
        if not isinstance(unit, Passage):
            return cls(unit.id, unit.text, unit.kind, unit.name)
        block = unit.block
        unit_id = unit.id if isinstance(unit, Unit) else block.id
        text = unit.text.strip()
        return cls(
            unit_id, text, block.kind, block.name, unit.origin, unit.owner, tied_places(unit)
        )


@dataclass(frozen=True)
class ArmResult:
    """How often one variant of the request failed."""

    label: str
    units: list[UnitRef]
    """What the arm took out."""
    pass_: int
    fail: int
    errors: int
    not_applicable: int
    invalid: int
    fail_rate: float | None
    interval: Interval
    """A 95% interval for the failure rate."""
    sample: str | None
    """Its commonest reply, among those with its commonest outcome."""
    problem: str | None
    """What went wrong in its latest error."""
    reason: str | None = None
    """Why its replies failed: the commonest reason that the checks gave."""
    undecided: int = 0
    """Replies that are no evidence: cut off by the token limit, or repeating the filler."""


@dataclass(frozen=True)
class Effect:
    """How much less an arm fails than the baseline that ran beside it."""

    arm: str
    drop: float
    interval: Interval


@dataclass(eq=False)
class Arm:
    label: str
    edits: Sequence["Edit"] = ()
    units: Sequence["Passage | Difference"] = ()
    """What the edits take out."""
    capture: int = 0
    """The index, among the run's captures, of the one that it is a variant of."""
    samples: list["Sample"] = field(default_factory=list)
    checks: Checks | None = None
    """Its own checks, in place of the run's."""
    is_old_version: bool = False
    """Whether its edits only build the user's own earlier prompt, as in `regress`."""

    @property
    def is_unedited(self) -> bool:
        """Whether it is a request that the user's app sends."""
        return not self.edits or self.is_old_version

    @property
    def judged(self) -> list["Sample"]:
        """The samples that did not end in an error."""
        return [sample for sample in self.samples if sample.outcome != "error"]

    def tally(self, outcome: SampleOutcome) -> int:
        """Return how many samples had this outcome."""
        return sum(sample.outcome == outcome for sample in self.samples)

    @property
    def count(self) -> Count:
        """The failures among the replies that passed or failed, which is the rate to report."""
        fails = self.tally("fail")
        return Count(fails, fails + self.tally("pass"))

    @property
    def not_good(self) -> Count:
        """Like `count`, but a reply that avoids the decision or is undecided is a failure too.

        This is the rate for judging a cure: an edit that only derails the model cures nothing.
        """
        others = self.tally("not-applicable") + self.tally("undecided")
        return self.count + Count(others, others)

    @property
    def shown_bad(self) -> Count:
        """Like `not_good`, but an undecided reply is a pass.

        This is the rate for the arm that a claim says is the worse one.
        """
        return self.not_good - Count(self.tally("undecided"), 0)

    def replies(self, outcome: SampleOutcome) -> list[Reply]:
        """Return the replies that had this outcome."""
        return [sample.reply for sample in self.samples if sample.outcome == outcome]

    def drop_copies(self) -> None:
        """Keep one sample of each reply that a response cache gave several times."""
        seen_ids = set()
        originals: list[Sample] = []
        for sample in self.samples:
            has_new_id = sample.reply.id is None or sample.reply.id not in seen_ids
            if not originals or (has_new_id and not sample.is_cache_hit):
                originals.append(sample)
            seen_ids.add(sample.reply.id)
        self.samples = originals

    def effect(self, baseline: "Arm") -> Effect | None:
        """Return how much less it fails than the baseline, if both have a rate.

        The interval holds whichever way the undecided replies would have gone.
        """
        if not self.count.samples or not baseline.count.samples:
            return None
        drop = round(baseline.count.rate - self.count.rate, 4)
        low, _ = drop_interval(baseline._count_at_best, self._count_at_worst)
        _, high = drop_interval(baseline._count_at_worst, self._count_at_best)
        return Effect(self.label, drop, (low, high))

    @property
    def _count_at_best(self) -> Count:
        return self.count + Count(0, self.tally("undecided"))

    @property
    def _count_at_worst(self) -> Count:
        return self._count_at_best + Count(self.tally("undecided"), 0)

    def result(self) -> ArmResult:
        """Return the arm as results show it."""
        count = self.count
        outcomes: list[SampleOutcome] = ["fail", "pass", "not-applicable", "undecided"]
        usual_outcome = max(outcomes, key=self.tally)
        problems = [sample.problem for sample in self.samples if sample.problem]
        reasons = [s.reason for s in self.samples if s.outcome == "fail" and s.reason]
        return ArmResult(
            label=self.label,
            units=[UnitRef.of(unit) for unit in self.units],
            pass_=count.samples - count.fails,
            fail=count.fails,
            errors=self.tally("error"),
            not_applicable=self.tally("not-applicable"),
            invalid=self.tally("invalid"),
            fail_rate=round(count.rate, 4) if count.samples else None,
            interval=interval(count),
            sample=_commonest([_as_text(reply) for reply in self.replies(usual_outcome)]),
            problem=problems[-1] if problems else None,
            reason=_commonest(reasons),
            undecided=self.tally("undecided"),
        )


def pooled(label: str, arms: Sequence[Arm], units: Sequence["Passage | Difference"] = ()) -> Arm:
    """Return one arm that holds the samples of several."""
    samples = [sample for arm in arms for sample in arm.samples]
    return Arm(label, units=units, samples=samples)


def _commonest(texts: list[str]) -> str | None:
    if not texts:
        return None
    text, _ = Counter(texts).most_common(1)[0]
    return text


def _as_text(reply: Reply) -> str:
    """Return a reply's text, followed by its tool calls."""
    calls = [f"→ {call.name}({dumps(call.arguments)})" for call in reply.tool_calls]
    return " ".join([reply.text, *calls]).strip()
