"""`ctxtap bisect`: the smallest cause of a failure, blocks first and then instructions."""

import math
from dataclasses import dataclass
from typing import Literal

from ctxtap.context.segments import marker_length
from ctxtap.experiments.arms import Arm, ArmResult, UnitRef
from ctxtap.experiments.bench import Bench
from ctxtap.experiments.lab import Lab
from ctxtap.experiments.setup import Operator, Receipt, Setup
from ctxtap.experiments.spaces import Level, Scope, Space, inside, spaces
from ctxtap.stats.exact import MOST_PAIRS, ExactSearch
from ctxtap.stats.subsets import Finding, Subset
from ctxtap.store.capture import Capture

type BisectOutcome = Literal["confirmed", "not-reproduced", "no-cause", "inconclusive", "drifted"]

_NOT_DETERMINISTIC = "The same request gave different results, so one run is no verdict. Drop --deterministic."


@dataclass(frozen=True)
class Bisection:
    outcome: BisectOutcome
    summary: str
    causes: list[list[UnitRef]]
    fixes: list[list[UnitRef]]
    required: list[UnitRef]
    suspects: list[UnitRef]
    level: Level | None
    arms: list[ArmResult]
    minimal_request: str | None
    receipt: Receipt


def bisect(capture: Capture, scope: Scope, setup: Setup, operator: Operator) -> Bisection:
    lab = Lab(capture, setup, "bisect")
    hunt = _Hunt(lab, spaces(lab.request, scope, setup.checks))
    with lab.running(operator, hunt.expected_calls()):
        hunt.run()
    return hunt.result()


class _Hunt:
    def __init__(self, lab: Lab, levels: dict[Level, Space]) -> None:
        self._lab, self._levels = lab, levels
        self._first, self._extra = Arm("reproduction"), list[Arm]()
        self._searches: dict[Space, tuple[Bench, ExactSearch]] = {}
        self._current: tuple[Bench, ExactSearch] | None = None
        self._outcome: BisectOutcome = "inconclusive"
        self._summary = "The search did not finish."

    def expected_calls(self) -> int:
        return 16 + sum(round(3 * math.log2(len(space.units) + 1)) for space in self._levels.values())

    def run(self) -> None:
        if not self._reproduce():
            return
        blocks = self._levels.get("blocks")
        order = [space for level, space in self._levels.items() if level != "blocks"]
        if blocks:
            # If the failure outlives all the blocks, one of them may still be the cause, but rules are likelier.
            order.insert(0 if self._search(blocks).clears() else min(1, len(order)), blocks)
            order.insert(order.index(blocks) + 1, blocks.other_way())
        small = [space for space in order if math.comb(len(space.units), 2) <= MOST_PAIRS]
        for space, pairs in [*((space, False) for space in order), *((space, True) for space in small)]:
            finding = self._search(space).run(pairs)
            if finding.status != "nothing":
                self._conclude(space, finding)
                return
        searched = ", ".join(f"{len(space.units)} {level}" for level, space in self._levels.items())
        self._outcome = "no-cause"
        self._summary = (
            f"No removal that was tried among {searched} cures the failure. It may lie in what was kept "
            "(the preamble, the output format, the question), in something missing, or in the model."
        )

    def _reproduce(self) -> bool:
        first = self._first
        while not first.count.runs and len(first.samples) < 3:
            self._lab.sample([first], "reproducing")
        if first.count.fails:
            return True
        self._lab.measure([first], 2, "reproducing")
        if not first.count.runs:
            self._summary = "No replay gave a reply that the checks could judge."
        elif first.count.fails:
            self._summary = _NOT_DETERMINISTIC
        else:
            self._outcome, self._summary = (
                "not-reproduced",
                f"The request passed all {first.count.runs} replays.",
            )
        return False

    def _search(self, space: Space) -> ExactSearch:
        if space not in self._searches:
            bench, count = Bench(self._lab, space), self._lab.request.counter.count
            shown = self._lab.setup.checks.shows_answer
            answer = frozenset(index for index, unit in enumerate(space.units) if shown(_unnumbered(unit.text)))
            search = ExactSearch([count(unit.text) for unit in space.units], bench.ask, self._lab.random, answer)
            self._searches[space] = bench, search
        self._current = self._searches[space]
        return self._current[1]

    def _conclude(self, space: Space, finding: Finding) -> None:
        if finding.status == "confirmed":
            self._outcome, self._summary = "confirmed", ""
            if space.level == "blocks":
                self._check_other_way(space, finding)
                self._narrow(space, finding)
        elif finding.status == "unstable":
            self._summary = _NOT_DETERMINISTIC
        elif finding.status == "length":
            self._outcome = "no-cause"
            self._summary = "Removing as much other text cures it too: this is an effect of length, not of any unit."
        else:
            self._summary = "Removing unrelated text cures it too: the reply is a near tie that almost any edit tips."

    def _check_other_way(self, space: Space, finding: Finding) -> None:
        other = Bench(self._lab, space.other_way())
        for fix in finding.fixes[:3]:
            (failed,) = other.ask([other.everything - fix], "confirm")
            self._extra.append(arm := other.arm(other.everything - fix, "confirm"))
            if failed is not False:
                self._lab.warn(
                    "ways-disagree",
                    f"Filling and deleting disagree: with {arm.label} it does not pass. Length or position plays a part, not only what the block says.",
                )

    def _narrow(self, space: Space, finding: Finding) -> None:
        """Look inside large culprits. The blocks stay the answer unless a finer one is confirmed."""
        coarse = self._searches[space]
        finer = inside(space, coarse[0].units(finding.suspects))
        if finer:
            search = self._search(finer)
            self._current = coarse
            if search.run().status == "confirmed":
                self._current = self._searches[finer]

    def result(self) -> Bisection:
        lab, confirmed = self._lab, self._outcome == "confirmed"
        bench, finding = (self._current[0], self._current[1].finding) if self._current else (None, Finding())

        def refs(subset: Subset) -> list[UnitRef]:
            return [UnitRef.of(unit) for unit in bench.units(subset)] if bench else []

        minimal = None
        if bench and confirmed:
            kept = finding.causes[0] | finding.required if finding.causes else bench.everything
            minimal = str(lab.save("minimal.json", lab.body(bench.arm(kept, "search").edits)))
        return Bisection(
            outcome=self._outcome,
            summary=_describe(finding) if confirmed else self._summary,
            causes=[refs(cause) for cause in finding.causes] if confirmed else [],
            fixes=[refs(fix) for fix in finding.fixes] if confirmed else [],
            required=refs(finding.required) if confirmed else [],
            suspects=refs(finding.suspects) if self._outcome == "inconclusive" and finding.status != "brittle" else [],
            level=bench.space.level if bench else None,
            arms=[arm.result() for arm in self._table(bench)],
            minimal_request=minimal,
            receipt=lab.receipt(),
        )

    def _table(self, bench: Bench | None) -> list[Arm]:
        """The arms that decide: the confirmation's where there was one, else each floor."""
        if bench and (fresh := [arm for (_, phase), arm in bench.arms.items() if phase == "confirm"]):
            return [arm for arm in [*fresh, *self._extra] if arm.samples]
        floors = [bench.arm(frozenset(), "search") for bench, _ in self._searches.values()]
        return [arm for arm in [self._first, *floors] if arm.samples]


def _unnumbered(text: str) -> str:
    return text[marker_length(text) :]


def _describe(finding: Finding) -> str:
    if finding.fragile:
        return (
            "This removal cures the request as it stands, but the cure is a near tie: removing unrelated text as "
            "well brings the failure back. No cause is claimed."
        )
    if not finding.causes:
        return "This removal cures the full request, but no small set could be shown to cause the failure by itself."
    if len(finding.causes) > 1:
        return f"{len(finding.causes)} separate causes each make it fail, so a fix must break them all."
    size = len(finding.causes[0])
    return "One unit causes the failure." if size == 1 else f"{size} units cause the failure together, and none alone."
