"""Guesses, from their words alone, at which units matter. A wrong one costs only a few samples."""

from dataclasses import dataclass

from ctxtap.analysis.text_search import most_related
from ctxtap.checks.checks import Checks
from ctxtap.context.segments import marker_length
from ctxtap.experiments.core.search_space import SearchSpace
from ctxtap.stats.cause_search.subsets import Subset

# A rule that overrides the material is nearly always among the five passages most related to it.
_MOST_FAVOURED = 5
# Each further unit that is guessed to be required may be the cause, and so spoil the guess.
_MOST_GUESSED = 3


@dataclass(frozen=True)
class Hints:
    favoured: list[int]
    """The units to suspect first, the likeliest first."""
    likely_required: list[Subset]
    """Guesses at the units that a good reply needs, the best first."""
    has_subject: bool
    """Whether the favoured units were chosen by what the failure is about, even if none was."""


def hints_for(space: SearchSpace, checks: Checks, material: str | None) -> Hints:
    """Return the hints for a space, from the ignored text and from what the checks expect."""
    # The "7." of a numbered rule is not part of what it says.
    texts = [unit.text[marker_length(unit.text) :] for unit in space.units]
    guesses = [frozenset(index for index, text in enumerate(texts) if checks.shows_answer(text))]
    favoured = []
    if material:
        favoured = most_related(material, texts, _MOST_FAVOURED)
    else:
        # The rule that asks for "pnpm test" may only say "Always use pnpm".
        expected = " ".join(checks.values("expect", "expect_regex", "expect_tool"))
        guesses.append(frozenset(most_related(expected, texts, _MOST_GUESSED)))
    if space.keeps_one:
        guesses += [frozenset({0}), frozenset({len(texts) - 1})]
    useful = [guess for guess in dict.fromkeys(guesses) if 0 < len(guess) < len(texts)]
    return Hints(favoured, useful, has_subject=bool(material))
