"""A Python function as a check, which the library takes as `check=`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ctxtap.checks.base import BrokenCheckError, CheckRole, Judge
from ctxtap.context.reply import Reply
from ctxtap.errors import InputError
from ctxtap.text import clip

type CheckFunction = Callable[[Reply], bool]


@dataclass(frozen=True)
class FunctionCheck:
    """Passes when the function returns True, and fails when it returns False or an assert fails."""

    name: ClassVar[str] = "function"
    metavar: ClassVar[str] = "FUNCTION"
    help: ClassVar[str] = "Returns whether a reply is good."
    role: ClassVar[CheckRole] = "expect"
    slow: ClassVar[bool] = True

    function: CheckFunction

    def __post_init__(self) -> None:
        import inspect

        if inspect.iscoroutinefunction(self.function):
            raise InputError(f"The check {self.value} is async. Give a plain function.")
        try:
            inspect.signature(self.function).bind(Reply("complete"))
        except TypeError:
            raise InputError(f"The check {self.value} must take one argument, the reply.") from None
        except ValueError:
            return  # Some built-in functions do not tell their signature.

    @property
    def value(self) -> str:
        """The function's name, which is all that a run can store of it."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        try:
            answer: object = self.function(reply)
        except AssertionError as error:
            return _message_of(error) or f"an assertion failed in {self.value}"
        except Exception as error:
            raise BrokenCheckError(
                f"the check {self.value} raised {type(error).__name__}: {_message_of(error)}"
            ) from error
        # Mere truthiness would fail every reply when a `return` is forgotten, and pass every
        # reply when the function returns its reason as a text.
        if answer not in (True, False):
            raise BrokenCheckError(
                f"the check {self.value} returned {clip(repr(answer))}. It must return True or "
                "False: end it with `return True` after any asserts, or put a match inside bool()"
            )
        return None if answer else f"{self.value} returned False"

    def is_final(self, reply: Reply) -> bool:
        return False


def _message_of(error: Exception) -> str:
    """Return the first line of an error's message, fit to be stored with the run."""
    from ctxtap.store.run_journal import run_masker

    first_line = str(error).partition("\n")[0]
    return clip(run_masker().text(first_line), 200)
