"""A suite is the cases and versions to compare. It has one arm for each variant on each case."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxtap.errors import EditError
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.regress.cases_file import Case
from ctxtap.experiments.regress.prompt_versions import PromptBlock, Versions, edits_to_ask
from ctxtap.stats.regression_search import BASELINE, CANDIDATE, Score, Variant
from ctxtap.store.capture import Capture
from ctxtap.wire.edits import Edit, apply
from ctxtap.wire.formats.registry import parse


@dataclass(frozen=True)
class Suite:
    """All that a regress run sends. Cases and blocks are known by their indexes."""

    versions: Versions
    cases: Sequence[Case]
    templates: Sequence[Capture]
    template_indexes: Sequence[int]
    """For each case, which of the templates it goes into."""
    other_captures: Sequence[Capture]
    """The baseline, if that is a capture. It is read, but never sent."""
    repeats: int
    full: bool
    control: bool

    @property
    def blocks(self) -> Sequence[PromptBlock]:
        return self.versions.blocks

    @property
    def suspects(self) -> list[int]:
        """The blocks to revert: those that changed, or all of them with --control if none did."""
        changed = [index for index, block in enumerate(self.blocks) if block.change != "unchanged"]
        return changed or list(range(len(self.blocks)))

    def template_of(self, case: int) -> Capture:
        return self.templates[self.template_indexes[case]]

    def label(self, variant: Variant) -> str:
        """Return a variant's name in results, such as "reverting tone and rules"."""
        if variant == BASELINE:
            return "baseline"
        if variant == CANDIDATE:
            return "candidate"
        return "reverting " + " and ".join(self.block_names(variant))

    def block_names(self, variant: Variant) -> list[str]:
        return [self.blocks[index].name for index in sorted(variant)]

    def edits(self, variant: Variant, case: int) -> list[Edit]:
        """Return the edits that make a case's template ask its question of a variant."""
        request = self.template_of(case).request
        question = self.cases[case].input
        return [*self.versions.edits(request, variant), *edits_to_ask(request, question)]

    def most_input_tokens(self) -> int:
        """Return the size of the largest request: either version on a template's longest case."""
        lengths = [len(case.input or "") for case in self.cases]
        longest_cases = {}
        for case in sorted(range(len(self.cases)), key=lambda case: lengths[case]):
            longest_cases[self.template_indexes[case]] = case  # The longest is written last.
        sizes = []
        for case in longest_cases.values():
            request = self.template_of(case).request
            for variant in (BASELINE, CANDIDATE):
                body = apply(request, self.edits(variant, case))
                sizes.append(parse(body, format=request.format).context.total)
        return max(sizes)


class SuiteArms:
    """The arms of a run on a suite, which get the scores that the search asks for."""

    def __init__(self, suite: Suite, run: Run) -> None:
        """Build both versions' arms now, so that a case that cannot be asked costs nothing."""
        self._suite = suite
        self._run = run
        self._unsendable: set[tuple[Variant, int]] = set()
        self.built: dict[tuple[Variant, int], Arm] = {}
        """The arms so far, by variant and case."""
        for case in range(len(suite.cases)):
            for variant in (BASELINE, CANDIDATE):
                arm = self._build(variant, case)
                self.built[variant, case] = arm
                run.warn_of_repairs(arm.edits, arm.capture)

    def scores(self, wanted: Sequence[tuple[Variant, int]], doing: str) -> list[Score | None]:
        """Return a fresh score for each variant and case, or None where no reply was judged."""
        arms = [self._arm(variant, case) for variant, case in wanted]
        positions = [position for position, arm in enumerate(arms) if arm]
        samples = self._run.sample([arm for arm in arms if arm], doing)
        scores: list[Score | None] = [None] * len(wanted)
        for position, sample in zip(positions, samples, strict=True):
            if sample.outcome in ("pass", "fail"):
                scores[position] = sample.credit
            elif sample.outcome == "undecided":
                scores[position] = "undecided"
        return scores

    def _arm(self, variant: Variant, case: int) -> Arm | None:
        """Return the arm for a variant and case, or None if that makes an invalid request."""
        key = (variant, case)
        if key not in self.built and key not in self._unsendable:
            try:
                self.built[key] = self._build(variant, case)
            except EditError:
                self._unsendable.add(key)
        return self.built.get(key)

    def _build(self, variant: Variant, case: int) -> Arm:
        """Return a new arm. Raises EditError if it would be an invalid request."""
        suite = self._suite
        edits = suite.edits(BASELINE if suite.control else variant, case)
        template_index = suite.template_indexes[case]
        self._run.body(edits, template_index)
        label = f"{suite.label(variant)}, {suite.cases[case].name}"
        checks = suite.cases[case].checks
        is_old = variant == BASELINE
        return Arm(label, edits, capture=template_index, checks=checks, is_old_version=is_old)
