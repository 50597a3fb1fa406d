"""`ctxtap replay`: how often a request fails, and whether an edit helps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ctxtap.editing.dangling_references import dangling
from ctxtap.editing.user_edits import UserEdits, edits_for
from ctxtap.errors import InputError
from ctxtap.experiments.core.arms import Arm, ArmResult, Effect, UnitRef, pooled
from ctxtap.experiments.core.compare_arms import FixedTest
from ctxtap.experiments.core.options import Operator, RunOptions
from ctxtap.experiments.core.results import RunResult
from ctxtap.experiments.core.run import Run
from ctxtap.stats.rates import Interval
from ctxtap.store.capture import Capture
from ctxtap.text import clip

type Comparison = Literal["helps", "harms", "no-difference-shown"]

# A selector such as `history` can name hundreds of passages. The quote lists only the first.
_MOST_NAMED_PASSAGES = 10


@dataclass(frozen=True)
class ReplayResult(RunResult):
    """How often the request failed. With edits, the counts are of the edited request.

    With several captures, they are summed.
    """

    pass_: int
    fail: int
    errors: int
    not_applicable: int
    invalid: int
    fail_rate: float | None
    interval: Interval
    baseline: ArmResult | None
    """The unedited request, if it was sampled beside an edited one."""
    effect: Effect | None
    comparison: Comparison | None
    arms: list[ArmResult]
    undecided: int = 0
    """Replies that are no evidence: cut off by the token limit, or repeating the filler."""


def replay(
    captures: Sequence[Capture],
    times: int,
    user_edits: UserEdits,
    with_baseline: bool,
    options: RunOptions,
    operator: Operator,
) -> ReplayResult:
    """Send each capture so many times with the user's edits, and beside it without them."""
    new_texts = [text for _, text in (*user_edits.replace, *user_edits.insert, *user_edits.set)]
    run = Run(
        captures,
        options,
        "replay",
        edits_context=user_edits.change_context,
        added_text="\n".join(new_texts),
        keeps_captured_bytes=True,
    )
    tested: list[Arm] = []
    baselines: list[Arm] = []
    all_arms: list[Arm] = []
    named_by_edits: list[str] = []
    for index, capture in enumerate(captures):
        prefix = f"{capture.id} " if len(captures) > 1 else ""
        try:
            arm, touched = _edited_arm(run, capture, index, user_edits, prefix)
        except InputError as error:
            if len(captures) == 1:
                raise
            raise InputError(f"{capture.id}: {error}") from None
        for unit in touched[:_MOST_NAMED_PASSAGES]:
            named_by_edits.append(f"{prefix}in {unit.label}, “{clip(unit.text, 160)}”")
        if user_edits and with_baseline:
            baselines.append(Arm(f"{prefix}baseline", capture=index))
            all_arms.append(baselines[-1])
        tested.append(arm)
        all_arms.append(arm)

    if user_edits.set:
        run.allow_for_edits(tested)
    samples = times * len(all_arms)
    with run.running(operator, samples, samples, named_by_edits):
        run.measure(all_arms, times, "replaying")

    total = pooled("edited", tested)
    baseline = pooled("baseline", baselines)
    counts = total.result()
    result = ReplayResult(
        pass_=counts.pass_,
        fail=counts.fail,
        errors=counts.errors,
        not_applicable=counts.not_applicable,
        invalid=counts.invalid,
        fail_rate=counts.fail_rate,
        interval=counts.interval,
        baseline=baseline.result() if baselines else None,
        effect=total.effect(baseline),
        comparison=_compare(tested, baselines, options.deterministic) if baselines else None,
        arms=[arm.result() for arm in all_arms],
        undecided=counts.undecided,
    )
    return run.with_receipt(result)


def _edited_arm(
    run: Run, capture: Capture, index: int, user_edits: UserEdits, prefix: str
) -> tuple[Arm, list[UnitRef]]:
    """Return one capture's arm with the user's edits, and the passages that they touch."""
    edits, removed, touched = edits_for(capture.request, user_edits)
    if user_edits and run.body(edits, index) == run.body((), index):
        run.warn("no-change", f"The edits leave {capture.id} as it was.")
    run.warn_of_repairs(edits, index)
    if unseen := [passage for passage in touched if passage.unseen]:
        run.warn(
            "unseen-edit",
            f"The model does not see {UnitRef.of(unseen[0]).id} where it stands, so dropping or "
            "rewriting it there changes nothing.",
        )
    for notice in dangling(capture.request.context, removed):
        run.warn(notice.code, notice.message)
    label = "edited" if user_edits else "as captured"
    arm = Arm(prefix + label, edits, removed, capture=index)
    return arm, [UnitRef.of(passage) for passage in touched]


def _compare(edited: Sequence[Arm], baselines: Sequence[Arm], deterministic: bool) -> Comparison:
    """Return what the samples show of the edit. Helping and harming share the risk."""
    test = FixedTest(deterministic, comparisons=2)
    if _fails_less(test, edited, baselines):
        return "helps"
    if _fails_less(test, baselines, edited):
        return "harms"
    return "no-difference-shown"


def _fails_less(test: FixedTest, arms: Sequence[Arm], others: Sequence[Arm]) -> bool:
    """Return whether some arms, one for each capture, are shown to fail less than the others."""
    if not test.deterministic:
        return test.helps(pooled("", arms), pooled("", others))
    # Deterministic captures may differ among themselves: one must be better, and none worse.
    pairs = list(zip(arms, others, strict=True))
    some_better = any(test.helps(arm, other) for arm, other in pairs)
    some_worse = any(test.helps(other, arm) for arm, other in pairs)
    return some_better and not some_worse
