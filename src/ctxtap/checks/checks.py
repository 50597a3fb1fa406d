"""The list of all kinds of check, and a set of checks that judges a reply together."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from ctxtap.checks.base import Check, Judge
from ctxtap.checks.command import CommandCheck
from ctxtap.checks.function import CheckFunction, FunctionCheck
from ctxtap.checks.json_query import ExpectJson
from ctxtap.checks.judge import JudgeCheck
from ctxtap.checks.text import Expect, ExpectRegex, Reject, RejectRegex, When
from ctxtap.checks.tool_calls import ExpectTool, RejectTool
from ctxtap.context.reply import Reply
from ctxtap.errors import InputError

type SampleOutcome = Literal["pass", "fail", "not-applicable", "undecided", "invalid", "error"]
"""`not-applicable`: the reply did not match --when. `undecided`: it was cut off, or it repeated our
filler. `invalid`: the provider refused the edited request. `error`: the call or a check broke."""


class CheckType(Protocol):
    """A class that makes a check from a flag's value."""

    name: str
    metavar: str
    help: str

    def __call__(self, value: str) -> Check: ...


# Each gets a flag and a field in cases files. Filters run first. The others run in this
# order, which puts the slow ones last.
CHECK_TYPES: tuple[CheckType, ...] = (
    Expect,
    Reject,
    ExpectRegex,
    RejectRegex,
    ExpectTool,
    RejectTool,
    ExpectJson,
    CommandCheck,
    JudgeCheck,
    When,
)
CHECK_NAMES = tuple(check_type.name for check_type in CHECK_TYPES)


@dataclass(frozen=True)
class Judgement:
    """What the checks made of one reply."""

    outcome: Literal["pass", "fail", "not-applicable", "error"]
    reason: str | None = None
    """Why it did not pass."""


@dataclass(frozen=True)
class Checks:
    """What a good reply is. A reply must pass every check."""

    items: tuple[Check, ...] = ()

    @classmethod
    def of(cls, given: Mapping[str, Iterable[str | CheckFunction]]) -> "Checks":
        """Return the checks for values by name, such as `{"expect_tool": ["escalate"]}`."""
        items = []
        for check_type in CHECK_TYPES:
            for value in given.get(check_type.name, ()):
                items.append(_make_check(check_type, value))
        return cls(tuple(items))

    def to_dict(self) -> dict[str, list[str]]:
        """Return the values by name, as a run stores them. A function is known by its name."""
        values: dict[str, list[str]] = {name: [] for name in CHECK_NAMES}
        for check in self.items:
            values.setdefault(check.name, []).append(check.value)
        return values

    def values(self, *names: str) -> list[str]:
        """Return what the user gave for the checks of these names."""
        return [check.value for check in self.items if check.name in names]

    def __bool__(self) -> bool:
        """Whether there is anything to judge by. --when alone is not."""
        return any(check.role != "filter" for check in self.items)

    def __add__(self, other: "Checks") -> "Checks":
        # Sorting is stable, so this only moves the slow checks behind the quick ones.
        together = sorted((*self.items, *other.items), key=lambda check: check.slow)
        return Checks(tuple(together))

    @property
    def only_reject(self) -> bool:
        """Whether a model that does nothing at all would pass."""
        return all(check.role == "reject" for check in self.items)

    @property
    def slow(self) -> bool:
        """Whether any check runs a program or a model."""
        return any(check.slow for check in self.items)

    @property
    def tool_names(self) -> list[str]:
        """The tools that the checks speak of, which every variant of a request must keep."""
        return self.values(ExpectTool.name, RejectTool.name)

    @property
    def expects_content(self) -> bool:
        """Whether any check asks for something in particular, and does not only forbid."""
        return any(check.role == "expect" for check in self.items)

    def each(self) -> list["Checks"]:
        """Return one set for each check, with the filters in all of them."""
        filters = [check for check in self.items if check.role == "filter"]
        return [Checks((check, *filters)) for check in self.items if check.role != "filter"]

    def shows_answer(self, text: str) -> bool:
        """Return whether a text of the request holds what a good reply must say."""
        if any(expected in text for expected in self.values(Expect.name)):
            return True
        return any(re.search(pattern, text) for pattern in self.values(ExpectRegex.name))

    def evaluate(self, reply: Reply, judge: Judge | None = None) -> Judgement:
        """Return a reply's outcome, with the reason of the first check that it fails.

        `judge` asks a model the questions of --judge. Raises BrokenCheckError if a check cannot
        tell.
        """
        for check in self.items:
            if check.role == "filter" and (reason := check.failure(reply, judge)):
                return Judgement("not-applicable", reason)
        for check in self.items:
            if check.role != "filter" and (reason := check.failure(reply, judge)):
                return Judgement("fail", reason)
        # A reply that a filter emptied holds nothing to reject, and yet is not a good one.
        if reply.error:
            return Judgement("error", reply.error)
        return Judgement("pass")

    def is_final(self, reply: Reply) -> bool:
        """Return whether a reply's outcome would surely stay the same if the reply went on."""
        final = [check for check in self.items if check.is_final(reply)]
        if len(final) == len(self.items):
            return True
        if any(check.role == "filter" and check not in final for check in self.items):
            return False
        return any(check.failure(reply, None) for check in final)


def flag_of(name: str) -> str:
    """Return a keyword's flag: `--expect-tool` for `expect_tool`, and `--try` for `try_`."""
    return "--" + name.removesuffix("_").replace("_", "-")


def _make_check(check_type: CheckType, value: str | CheckFunction) -> Check:
    if callable(value) and check_type.name == CommandCheck.name:
        return FunctionCheck(value)
    if not isinstance(value, str):
        raise InputError(f"{check_type.name} takes a text, a function or a list, not {value!r}.")
    if not value:
        raise InputError(
            f"{flag_of(check_type.name)} is empty, so it would judge every reply alike."
        )
    return check_type(value)
