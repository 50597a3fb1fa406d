"""What an answer predicts, as pairs of arms for fresh samples to tell apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ctxtap.stats.cause_search.explanation import Explanation
from ctxtap.stats.cause_search.subsets import Subset, SubsetRecipe, fixes_for, size_of

type ClaimKind = Literal[
    "necessary",  # The full request fails more than it does with a fix.
    "sufficient",  # A cause fails more than as much unrelated text.
    "required",  # The floor fails more without a required unit.
    "specific",  # Removing as much unrelated text leaves more failures than the fix does.
    "suppresses",  # The full request fails more without a unit.
    "length",  # The full request fails more than a third of it.
]


@dataclass(frozen=True)
class Claim:
    """The claim that the arm `worse` fails more often than the arm `better`."""

    kind: ClaimKind
    worse: SubsetRecipe
    better: SubsetRecipe


def claims_of_explanation(
    explanation: Explanation, everything: Subset, sizes: Sequence[int]
) -> list[Claim]:
    """Return the claims: each fix cures, each cause fails alone, each required unit is missed.

    The floor is padded with as much unrelated text as the longest cause. That costs no extra
    sample, and a failure rate that only grows with length cannot pass for a cause.
    """
    required = explanation.required
    longest_cause = max(explanation.causes, key=lambda cause: size_of(cause, sizes))
    full = SubsetRecipe(everything)
    floor = SubsetRecipe(
        required, toggle_as_much_as=longest_cause, toggle_from=everything - explanation.units
    )
    claims = []
    for fix in fixes_for(explanation.causes):
        claims.append(Claim("necessary", worse=full, better=SubsetRecipe(everything - fix)))
    for cause in explanation.causes:
        claims.append(Claim("sufficient", worse=SubsetRecipe(cause | required), better=floor))
    for unit in sorted(required):
        claims.append(Claim("required", worse=SubsetRecipe(required - {unit}), better=floor))
    return claims


def claims_of_fix(fix: Subset, everything: Subset, spared: Subset) -> list[Claim]:
    """Return the claims that a removal beats the full request, and a removal of as much other text.

    They are for a fix with no cause to back it. The placebo never removes a unit of `spared`.
    """
    fixed = SubsetRecipe(everything - fix)
    placebo = SubsetRecipe(everything, toggle_as_much_as=fix, toggle_from=everything - fix - spared)
    return [
        Claim("necessary", worse=SubsetRecipe(everything), better=fixed),
        Claim("specific", worse=placebo, better=fixed),
    ]


def stages_weakest_first(claims: Sequence[Claim], votes: Counter[Explanation]) -> list[list[Claim]]:
    """Return the claims in two stages, with the stage that has more votes against it first.

    Claims about the full request share no arm with claims about the floor, so testing them in turn
    takes no more samples than testing them together, and a wrong answer is dropped sooner.
    """

    def votes_against(stage: list[Claim]) -> int:
        against = 0
        for explanation, count in votes.items():
            if not all(_predicts(explanation, claim) for claim in stage):
                against += count
        return against

    about_full_request = [claim for claim in claims if claim.kind == "necessary"]
    about_floor = [claim for claim in claims if claim.kind != "necessary"]
    return sorted([about_full_request, about_floor], key=votes_against, reverse=True)


def _predicts(explanation: Explanation, claim: Claim) -> bool:
    """Return whether the claim would hold if the explanation were true."""
    better_passes = explanation.has_no_cause(claim.better.kept)
    worse_fails = not explanation.has_no_cause(claim.worse.kept)
    return better_passes and worse_fails
