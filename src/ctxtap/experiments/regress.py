"""`ctxtap regress`: which block of a new prompt version lost the score."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxtap.context.text import plural
from ctxtap.errors import EditError, InputError
from ctxtap.experiments.arms import Arm, ArmResult, pooled
from ctxtap.experiments.lab import Lab
from ctxtap.experiments.setup import Operator, Receipt, Setup
from ctxtap.experiments.suites import Case
from ctxtap.experiments.versions import Part, Versions, asking
from ctxtap.stats.blame import BASELINE, CANDIDATE, Blame, Outcome, Reverted
from ctxtap.store.bare import loose_capture
from ctxtap.store.capture import Capture
from ctxtap.wire.formats import FORMATS
from ctxtap.wire.jsontext import dumps

type BlockVerdict = Literal["culprit", "interaction", "cleared", "inconclusive"]

_FEW_CASES = 20


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Case]
    repeats: int
    full: bool
    control: bool
    """Every arm is really the baseline."""


@dataclass(frozen=True)
class BlockResult:
    name: str
    change: str
    verdict: BlockVerdict
    recovery: float | None
    """The share of the loss that reverting it wins back."""
    wins: int
    losses: int
    """Cases in which its revert did better, and worse, than the candidate."""
    text: str


@dataclass(frozen=True)
class CaseResult:
    name: str
    input: str | None
    baseline: float | None
    candidate: float | None
    reply: str | None
    """The candidate's usual one."""


@dataclass(frozen=True)
class Regression:
    outcome: Outcome
    summary: str
    scores: dict[str, float | None]
    """Over the whole suite, from the screen."""
    blocks: list[BlockResult]
    interactions: list[list[str]]
    cases: int
    carried_by: list[CaseResult]
    improved: list[CaseResult]
    control: bool
    arms: list[ArmResult]
    receipt: Receipt


def templates(template: Capture | None, cases: Sequence[Case], model: str | None) -> tuple[list[Capture], list[int]]:
    """The requests that the cases go into, and each case's place among them."""
    if template is None and not all(case.request for case in cases):
        if model is None:
            raise InputError("Say which model to ask: a capture of your app as --template REF, or --model NAME.")
        format = FORMATS["anthropic-messages" if model.startswith("claude") else "openai-chat"]
        template = loose_capture(
            dumps(format.prompt(model, "?", 1024)).encode(), "(no template)", path=format.usual_path
        )
    found, places = [template] if template else [], []
    for case in cases:
        if case.request:
            path = FORMATS[case.format].usual_path if case.format else None
            found.append(own := loose_capture(dumps(case.request).encode(), case.name, path=path))
            if template and template.meta["format"] == own.meta["format"]:
                own.meta["url"], own.meta["path"] = template.meta["url"], template.meta["path"]
        places.append(len(found) - 1 if case.request else 0)
    return found, places


def regress(
    versions: Versions, template: Capture | None, also: Sequence[Capture], plan: Plan, setup: Setup, operator: Operator
) -> Regression:
    cases, parts = plan.cases, versions.parts
    changed = [number for number, part in enumerate(parts) if part.change != "unchanged"]
    if plan.control:
        changed = changed or list(range(len(parts)))
    elif not changed:
        raise InputError("The two versions are the same. To see what noise alone does, add --control.")
    captures, places = templates(template, cases, setup.model)
    if len(captures) > 1 and not setup.model:
        setup = replace(setup, model=captures[0].meta["model"])
    suite = hashlib.sha256(ascii((cases, parts, plan.repeats, plan.full, plan.control)).encode()).hexdigest()
    lab, arms = Lab(captures, setup, "regress", also=also, suite=suite), dict[tuple[Reverted, int], Arm | None]()

    def arm(variant: Reverted, case: int) -> Arm | None:
        if (variant, case) not in arms:
            request, mix = captures[places[case]].request, None if variant == BASELINE or plan.control else variant
            try:
                edits = [*versions.edits(request, mix), *asking(request, cases[case].input)]
                lab.body(edits, places[case])
                arms[variant, case] = Arm(
                    f"{_label(variant, parts)}, {cases[case].name}", edits, (), places[case], checks=cases[case].checks
                )
            except EditError:
                if variant in (BASELINE, CANDIDATE):
                    raise
                arms[variant, case] = None
        return arms[variant, case]

    def ask(wanted: Sequence[tuple[Reverted, int]], doing: str) -> list[float | None]:
        chosen = [arm(*key) for key in wanted]
        samples = iter(lab.sample([one for one in chosen if one], doing))
        return [s.credit if one and (s := next(samples)).outcome in ("pass", "fail") else None for one in chosen]

    for case in range(len(cases)):  # so that a case that cannot be asked costs nothing
        arm(BASELINE, case), arm(CANDIDATE, case)
    _forewarn(lab, cases)
    blame, swept = Blame(len(cases), changed, ask, lab.seed), range(len(parts)) if plan.full else ()
    with lab.running(operator, (2 + len(swept)) * len(cases) * plan.repeats + 24 + 20 * (2 + len(changed))):
        blame.run(plan.repeats, swept)
    return _result(lab, blame, plan, parts, changed, {key: one for key, one in arms.items() if one})


def _label(variant: Reverted, parts: Sequence[Part]) -> str:
    names = " and ".join(parts[number].name for number in sorted(variant - BASELINE))
    return "baseline" if variant == BASELINE else f"reverting {names}" if names else "candidate"


def _forewarn(lab: Lab, cases: Sequence[Case]) -> None:
    if len(cases) < _FEW_CASES:
        lab.warn(
            "few-cases",
            f"With {plural(len(cases), 'case')}, a loss elsewhere would go unseen. Aim for {_FEW_CASES} or more.",
        )
    if commands := list(dict.fromkeys(command for case in cases for command in case.checks.check)):
        lab.warn("case-commands", f"The checks run these shell commands: {'; '.join(commands)}")
    if any(case.checks.judge for case in cases) and not lab.setup.checks.judge:
        lab.warn("case-judges", "The cases' judges make calls of their own, beyond this estimate.")


def _result(
    lab: Lab, blame: Blame, plan: Plan, parts: Sequence[Part], changed: list[int], arms: dict[tuple[Reverted, int], Arm]
) -> Regression:
    def case_result(case: int) -> CaseResult:
        means = (blame.mean(variant, case) for variant in (BASELINE, CANDIDATE))
        before, after = (None if mean is None else round(mean, 3) for mean in means)
        return CaseResult(
            plan.cases[case].name, plan.cases[case].input, before, after, arms[CANDIDATE, case].result().sample
        )

    outcome = "inconclusive" if lab.repeats_are_copies else blame.outcome
    pairs = [
        pair for pair, revert in blame.reverts.items() if len(pair) == 2 and revert.recovers and outcome == "regressed"
    ]
    blocks = [
        _block(blame, number, part, number in changed, pairs, outcome, len(plan.cases))
        for number, part in enumerate(parts)
    ]
    carriers = blame.carriers() if outcome == "regressed" else []
    before, after = (blame.screened.get(variant) for variant in (BASELINE, CANDIDATE))
    if before is not None and before == after and before in (0, 1):
        lab.warn(
            "no-spread",
            f"Every case {'passes' if before else 'fails'} on both versions, so the suite cannot tell them apart.",
        )
    variants = dict.fromkeys(variant for variant, _ in arms)
    shown = [
        pooled(_label(v, parts), [a for (own, case), a in arms.items() if own == v and case in (carriers or [case])])
        for v in variants
    ]
    result = Regression(
        outcome=outcome,
        summary="",
        scores={"baseline": before and round(before, 4), "candidate": after and round(after, 4)},
        blocks=blocks,
        interactions=[[parts[number].name for number in sorted(pair)] for pair in pairs],
        cases=len(plan.cases),
        carried_by=[case_result(case) for case in carriers],
        improved=[case_result(case) for case in blame.carriers(-1)] if blame.screened else [],
        control=plan.control,
        arms=[one.result() for one in shown if one.samples],
        receipt=lab.receipt(),
    )
    return replace(result, summary=_summary(result))


def _block(
    blame: Blame, number: int, part: Part, changed: bool, pairs: list[Reverted], outcome: Outcome, cases: int
) -> BlockResult:
    variant = frozenset([number])
    revert, means = (
        blame.reverts.get(variant),
        [(blame.mean(variant, c), blame.mean(CANDIDATE, c)) for c in range(cases)],
    )
    gains = [own - other for own, other in means if own is not None and other is not None]
    verdict: BlockVerdict = "inconclusive"
    if not changed or outcome == "no-regression":
        verdict = "cleared"
    elif revert and outcome == "regressed":
        together = any(number in pair for pair in pairs)
        verdict = (
            "culprit" if revert.recovers else "interaction" if together else "cleared" if revert.cleared else verdict
        )
    recovery = round(revert.recovery, 3) if revert and revert.recovery is not None else None if changed else 0.0
    # A case counts only if it moved by more than a sample or two of noise could move it.
    return BlockResult(
        part.name,
        part.change,
        verdict,
        recovery,
        sum(g > 0.25 for g in gains),
        sum(g < -0.25 for g in gains),
        part.text,
    )


def _summary(result: Regression) -> str:
    before, after = result.scores["baseline"], result.scores["candidate"]
    if before is None or after is None:
        return "The screen did not finish, so nothing is known yet."
    said = [f"The score went from {before:.2f} to {after:.2f} over {plural(result.cases, 'case')}."]
    if result.control:
        said.append("Both sides were the baseline, so all of that is noise.")
    culprits = [block.name for block in result.blocks if block.verdict == "culprit"]
    if result.outcome != "regressed":
        said.append(
            "No case got worse on fresh repeats."
            if result.outcome == "no-regression"
            else "A loss was neither shown nor ruled out."
        )
        return " ".join(said)
    said.append(f"Fresh repeats confirm a loss, carried by {plural(len(result.carried_by), 'case')}.")
    if culprits:
        said.append(
            f"Reverting {' or '.join(culprits)} wins {'it' if len(culprits) == 1 else 'some or all of it'} back."
        )
    said += [f"{' and '.join(pair)} win it back only together." for pair in result.interactions]
    if not (culprits or result.interactions):
        said.append("No block, and no pair that was tried, is shown to win it back.")
    return " ".join([*said, "This holds for this suite."])
