"""What a check is. To add one, implement `Check` and list it in `checks.CHECK_TYPES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from ctxtap.context.plaintext import leaves
from ctxtap.context.reply import Reply

type Judge = Callable[[str, Reply], bool]
"""Asks a model a yes-or-no question about a reply, and returns whether it said yes."""

type CheckRole = Literal["expect", "reject", "filter"]
"""`expect` asks something of a reply. `reject` only forbids, so an empty reply passes it.
`filter` says which replies count at all."""


class BrokenCheckError(Exception):
    """The check could not judge the reply. That is an error, never a pass or a failure."""


class Check(Protocol):
    """One condition on a reply, made from the value of one flag."""

    name: ClassVar[str]
    """Its keyword in Python and in a cases file. The flag is the same with hyphens."""
    metavar: ClassVar[str]
    help: ClassVar[str]
    role: ClassVar[CheckRole]
    slow: ClassVar[bool]
    """Whether it runs a program or a model, and so is not to be run more than needed."""

    @property
    def value(self) -> str:
        """What the user gave."""

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        """Return why the reply fails this check, or None if it passes."""

    def is_final(self, reply: Reply) -> bool:
        """Return whether the result would surely stay the same if the reply went on."""


@dataclass(frozen=True)
class FlagCheck:
    """A base for checks that are made from a flag's text, which is all but a Python function."""

    slow: ClassVar[bool] = False

    value: str

    def __post_init__(self) -> None:
        """Refuse a value that is not valid. A subclass overrides this if some are not."""

    def is_final(self, reply: Reply) -> bool:
        """Return False. A subclass overrides this if it can tell what more text would do."""
        return False


def texts_of(reply: Reply) -> list[str]:
    """Return what text checks read: the reply's text and tool arguments, never its thinking."""
    arguments = ["\n".join(leaves(call.arguments)) for call in reply.tool_calls]
    return [reply.text, *arguments]
