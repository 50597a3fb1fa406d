"""What each client's module says: how to recognise its calls, and how to read them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ctxtap.clients.identity import Identity
from ctxtap.context.masks import SECRET_MASK
from ctxtap.context.model import SYSTEM_ROLES, Block, Context, Kind
from ctxtap.context.ownership import OwnedSpan
from ctxtap.context.reply import ToolCall
from ctxtap.wire.json_values import Json

# A client's prompt shows whose it is, and what it is for, within this many characters. A judgement.
_OPENING_LENGTH = 1000


@dataclass(frozen=True)
class Call:
    """A request, as a client's module is asked about it."""

    headers: Mapping[str, str]
    """As stored: by their names in lower case, and masked unless they are safe."""
    body: Json
    context: Context

    def header(self, name: str) -> str | None:
        """Return a header's value, unless that is missing or masked."""
        value = self.headers.get(name)
        if not value or SECRET_MASK in value:
            return None
        return value

    @cached_property
    def prompt_openings(self) -> str:
        """The start of each text of the system prompt, each on a new line."""
        openings = []
        for block in self.context.blocks:
            if block.kind == "tools" or block.name == "response_format":
                continue
            if block.role not in SYSTEM_ROLES:
                break
            openings.append(block.text[:_OPENING_LENGTH].lstrip())
        return "\n".join(openings)

    @cached_property
    def closing_texts(self) -> list[str]:
        """The texts that follow the model's last turn, other than tool results."""
        texts = []
        for block in reversed(self.context.blocks):
            if block.by_model:
                break
            if block.role == "user" and block.kind != "tool_result":
                texts.append(block.text.lstrip())
        return texts[::-1]

    @cached_property
    def tool_names(self) -> set[str]:
        tools = self.context.of_kind("tools")
        return {name for block in tools for name in (block.name, *block.called_as) if name}

    @property
    def response_schema(self) -> str | None:
        """The schema that the reply must follow, as text."""
        schemas = (block.text for block in self.context.blocks if block.name == "response_format")
        return next(schemas, None)


class Text(NamedTuple):
    """One text of a request, whole even if the documents in it have become blocks of their own."""

    content: str
    first_block: Block

    @property
    def is_from_user(self) -> bool:
        """Whether it stands where the person's words do."""
        block = self.first_block
        return block.role == "user" and block.kind not in ("tool_result", "tools", "media", "other")


class TextReading(NamedTuple):
    """What a client's module knows of one text."""

    spans: Sequence[OwnedSpan] = ()
    """Whose its parts are. A later span overrules an earlier one where they overlap."""
    kind: Kind | None = None
    """The kind of block that it really is, whatever its role."""
    is_summary: bool = False
    """It stands for the turns that a compaction took away."""


class Client:
    """A coding agent."""

    name: str
    user_agent: re.Pattern[str] | None = None
    """Matches the start of its User-Agent header."""
    id_headers: tuple[str, ...] = ()
    """The headers that say which session a call is in, and what for. None is a credential."""
    rules_files: tuple[str, ...]
    """The rules files that it reads by default, as globs from a folder of the project."""
    how_it_finds_rules: str
    """A sentence for a user whose rules did not reach it."""
    prompt_folders: tuple[str, ...] = ()
    """The folders of a project in which users keep their own agents, commands and skills."""

    def user_rules_files(self) -> list[str]:
        """Return the rules files that it reads in every project, as absolute globs."""
        return []

    def has_user_agent(self, user_agent: str) -> bool:
        return bool(self.user_agent and self.user_agent.match(user_agent))

    def wrote(self, call: Call) -> bool:
        """Return whether a request is plainly this client's, whatever its User-Agent says."""
        raise NotImplementedError

    def identify(self, call: Call) -> Identity:
        """Return the purpose and the session of one of its calls.

        A turn that is taken for a side call goes unchecked, so when in doubt, a call is a turn.
        """
        raise NotImplementedError

    def read_texts(self, texts: Sequence[Text]) -> Iterator[TextReading]:
        """Yield the reading of each text of a request, in order."""
        return map(self.read_text, texts)

    def read_text(self, text: Text) -> TextReading:
        """Return what is known of one text, beyond what its role says.

        By their roles, the system prompt and the tools are the client's, a user message is the
        person's, and the rest is data.
        """
        raise NotImplementedError

    def action(self, call: ToolCall) -> str | None:
        """Return what a call of one of its tools does, if its arguments hide that."""
        return None


def home_folder(variable: str, under_home: str) -> Path:
    """Return the per-user folder that an environment variable names, or else the usual one."""
    return Path(os.environ.get(variable) or Path.home() / under_home)
