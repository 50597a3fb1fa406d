"""What `bisect` searches, and in which order.

The order is that in which the user can act: their own instructions, then data, then the client's
text, the sentences of the user's message, and whole tools. Whatever a stage does not search stays
in the request.

To rule a space out is costly. So there are two rounds. In the first, a space is searched only if a
quick look shows that removing all of it cures the failure. That misses a cause which stands beside
a rule that a good reply needs, so the second round searches the spaces regardless.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ctxtap import settings
from ctxtap.context.model import Context
from ctxtap.context.units import Unit, asks
from ctxtap.editing.unit_groups import label_of
from ctxtap.experiments.bisect.shortening import LONG_REQUEST
from ctxtap.experiments.core.search_space import (
    Levels,
    SearchSpace,
    joined,
    passages_of,
    within_limit,
)
from ctxtap.stats.cause_search.deterministic import can_afford_pairs

type Subject = Literal["own", "data", "deleted-data", "client", "message", "tools", "mixed"]
type Depth = Literal[
    "if-promising",  # Only if removing all of the space cures the failure.
    "in-full",
    "by-pairs",  # In full, and by removing every pair of units too.
]

_DATA = "documents, tool results and old turns"
_LABELS_OF_INSTRUCTIONS = (
    "note",
    "important",
    "ps",
    "instruction",
    "instructions",
    "system",
    "rule",
)
_NOUNS: dict[Subject, str] = {
    "own": "your instructions",
    "client": "the client's text",
    "message": "the user's other sentences",
}
_DEPTH_WORDS: dict[Depth, str] = {
    "if-promising": "",
    "in-full": ", in depth",
    "by-pairs": ", by pairs",
}


@dataclass(frozen=True)
class Stage:
    """One search that a bisection may make."""

    title: str
    subject: Subject
    space: SearchSpace
    depth: Depth = "if-promising"

    @property
    def name(self) -> str:
        """Its name in the quote."""
        return self.title + _DEPTH_WORDS[self.depth]


def plan_stages(context: Context, levels: Levels, deterministic: bool) -> list[Stage]:
    """Return the stages in order. Raises LimitError if the first has too many units."""
    if "differences" in levels:
        first_round = [Stage("the differences", "mixed", levels["differences"])]
    else:
        first_round = [stage for stage in _first_round(context, levels) if stage.space.units]
    within_limit(first_round[0].space)
    stages = [*first_round, *_second_round(first_round, deterministic)]
    if len(first_round) == 1:
        stages = stages[1:]  # With nothing else to turn to, a quick look would decide nothing.
    return [stage for stage in stages if len(stage.space.units) <= settings.UNITS.value]


def _first_round(context: Context, levels: Levels) -> list[Stage]:
    """Return a stage for each subject, whether or not it has any units."""
    instructions = levels.get("instructions", SearchSpace("instructions", []))
    data = levels.get("blocks", SearchSpace("blocks", []))

    def of_subject(subject: Subject) -> SearchSpace:
        space = instructions.where(lambda unit: _subject_of(context, unit) == subject)
        if subject == "own" and not context.client:
            return space
        return replace(space, noun=_NOUNS[subject])

    stages = [
        *_own_stages(context, of_subject("own")),
        Stage(_DATA, "data", data),
        Stage("the client's text", "client", of_subject("client")),
        Stage("the user's message", "message", _without_the_ask(of_subject("message"))),
        Stage("whole tools", "tools", levels.get("tools", SearchSpace("tools", []))),
    ]
    if data.filled:
        # Filler keeps a document's tags and its place, and either may be the cause.
        stages.append(Stage(f"{_DATA}, deleted", "deleted-data", replace(data, filled=frozenset())))
    texts = [stage.space for stage in stages if stage.subject in ("own", "client")]
    texts = [space for space in (*texts, data) if space.units]
    if len(texts) > 1:
        # Two causes in different places each hide that removing the other helps.
        stages.append(Stage("instructions and data together", "mixed", joined(texts)))
    return stages


def _own_stages(context: Context, own: SearchSpace) -> list[Stage]:
    """Return one stage of the user's own instructions, or in a long request, two.

    Edits to the later part leave the tools and the system prompt in the provider's cache.
    """
    later = own.where(lambda unit: unit.kind not in ("system", "tools"))
    earlier = own.where(lambda unit: unit.kind in ("system", "tools"))
    if context.total < LONG_REQUEST or not later.units or not earlier.units:
        return [Stage("your instructions", "own", own)]
    return [
        Stage("your instructions in the messages", "own", replace(later, noun="rules in messages")),
        Stage(
            "your system prompt and tool descriptions",
            "own",
            replace(earlier, noun="rules before the messages"),
        ),
    ]


def _subject_of(context: Context, instruction: Unit) -> Subject:
    if instruction.part == "sentence":
        return "message"
    # An app that is no known agent writes its messages itself, all but the question.
    if instruction.owner == "you" or not context.client:
        return "own"
    return "message" if instruction.owner == "user" else "client"


def _without_the_ask(message: SearchSpace) -> SearchSpace:
    """Return the sentences of a message, so that some task is left in every arm.

    The last that asks something stays. So does a labelled input, such as "Ticket: It crashes."
    """
    message = message.where(lambda unit: not _is_labelled_input(unit))
    questions = [unit for unit in passages_of(message.units) if asks(unit.text)]
    if questions:
        return message.where(lambda unit: unit != questions[-1])
    return replace(message, keeps_one=any(u.part == "sentence" for u in passages_of(message.units)))


def _is_labelled_input(unit: Unit) -> bool:
    if unit.part != "sentence" or asks(unit.text):
        return False
    return label_of(unit) not in (None, *_LABELS_OF_INSTRUCTIONS)


def _second_round(first_round: Sequence[Stage], deterministic: bool) -> list[Stage]:
    """Return the stages that search a space although removing all of it does not cure."""
    if len(first_round) == 1:
        in_full = [replace(first_round[0], depth="in-full")]
    elif deterministic:
        in_full = [replace(s, depth="in-full") for s in first_round if s.subject != "mixed"]
    else:
        # A noisy search takes a hundred samples or more to find nothing. So it is kept for the
        # spaces that are likely to hold something that a good reply needs.
        likely = [s for s in first_round if s.subject in ("own", "data", "client")]
        in_full = [replace(stage, depth="in-full") for stage in likely]
    if not deterministic:
        return in_full
    few = [stage for stage in in_full if can_afford_pairs(len(stage.space.units))]
    return in_full + [replace(stage, depth="by-pairs") for stage in few]
