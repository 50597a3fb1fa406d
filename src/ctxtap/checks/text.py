"""Checks on what a reply says: --expect, --reject, their regex forms, and --when."""

import re
from typing import ClassVar

from ctxtap.checks.base import CheckRole, FlagCheck, Judge, texts_of
from ctxtap.context.reply import Reply
from ctxtap.text import clip, compile_regex

# A pattern with one of these looks at what follows its match, so more text could undo the match.
_LOOKS_AHEAD = re.compile(r"(?<!\\)\$|\\[Zz]|\(\?!")


class _TextCheck(FlagCheck):
    metavar: ClassVar[str] = "TEXT"

    def _is_said_in(self, reply: Reply) -> bool:
        return any(self.value in text for text in texts_of(reply))

    def is_final(self, reply: Reply) -> bool:
        return self._is_said_in(reply)


class Expect(_TextCheck):
    name: ClassVar[str] = "expect"
    help: ClassVar[str] = (
        "A good reply contains this text (case-sensitive). Checks repeat, and combine with AND."
    )
    role: ClassVar[CheckRole] = "expect"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if self._is_said_in(reply):
            return None
        return f"it does not say “{clip(self.value)}”"


class Reject(_TextCheck):
    name: ClassVar[str] = "reject"
    help: ClassVar[str] = "A good reply does not contain this text."
    role: ClassVar[CheckRole] = "reject"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if self._is_said_in(reply):
            return f"it says “{clip(self.value)}”"
        return None


class _RegexCheck(FlagCheck):
    metavar: ClassVar[str] = "REGEX"

    def __post_init__(self) -> None:
        compile_regex(self.value)

    def _first_match(self, texts: list[str]) -> re.Match[str] | None:
        for text in texts:
            if match := re.search(self.value, text):
                return match
        return None

    def _texts(self, reply: Reply) -> list[str]:
        return texts_of(reply)

    def is_final(self, reply: Reply) -> bool:
        """Return whether it has matched for good, or is anchored where it can no longer match."""
        import regex

        texts = self._texts(reply)
        if self._first_match(texts):
            return not _LOOKS_AHEAD.search(self.value)
        return not any(regex.search(self.value, text, partial=True) for text in texts)


class ExpectRegex(_RegexCheck):
    name: ClassVar[str] = "expect_regex"
    help: ClassVar[str] = "A good reply matches."
    role: ClassVar[CheckRole] = "expect"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if self._first_match(self._texts(reply)):
            return None
        return f"nothing in it matches “{clip(self.value)}”"


class RejectRegex(_RegexCheck):
    name: ClassVar[str] = "reject_regex"
    help: ClassVar[str] = "A good reply does not match."
    role: ClassVar[CheckRole] = "reject"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        match = self._first_match(self._texts(reply))
        if match is None:
            return None
        return f"it says “{clip(match[0])}”, which matches “{clip(self.value)}”"


class When(_RegexCheck):
    name: ClassVar[str] = "when"
    help: ClassVar[str] = (
        "A reply that does not match never reached the decision, and is not counted."
    )
    role: ClassVar[CheckRole] = "filter"

    def _texts(self, reply: Reply) -> list[str]:
        return texts_of(reply) + [call.name for call in reply.tool_calls]

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if self._first_match(self._texts(reply)):
            return None
        return f"nothing in it matches --when “{clip(self.value)}”"
