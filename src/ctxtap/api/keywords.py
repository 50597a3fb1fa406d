"""The keywords that several functions share. Each has the name of its flag.

The commands pass their flags on under these types, so this module must be quick to import.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

if TYPE_CHECKING:
    from ctxtap.context.reply import Reply


class HasId(Protocol):
    """A capture that `captures` or `load` returned."""

    @property
    def id(self) -> str: ...


type FilePath = str | os.PathLike[str]
type Ref = str | os.PathLike[str] | HasId
"""A capture's id or part of one, `last`, `last~2`, a capture folder, or a request body's file."""
type Text = str | os.PathLike[str]
"""A text. `"@FILE"` and a path object stand for that file's text."""
type OneOrMore[T] = T | Sequence[T] | None
"""The value of a flag that can repeat."""


class StoreKeywords(TypedDict, total=False):
    dumps: FilePath | None


class SourceKeywords(StoreKeywords, total=False):
    source: OneOrMore[FilePath]


class FilterKeywords(TypedDict, total=False):
    model: str | None
    format: str | None
    conversation: str | None
    state: Literal["pending", "complete", "cut", "failed"] | None
    tag: str | None
    since: str | datetime | None
    until: str | datetime | None
    last: int | None


class CheckKeywords(TypedDict, total=False):
    """The checks that need no model."""

    expect: OneOrMore[str]
    reject: OneOrMore[str]
    expect_regex: OneOrMore[str]
    reject_regex: OneOrMore[str]
    expect_tool: OneOrMore[str]
    reject_tool: OneOrMore[str]
    expect_json: OneOrMore[str]
    check: OneOrMore["str | Callable[[Reply], bool]"]
    when: OneOrMore[str]


class RunKeywords(StoreKeywords, CheckKeywords, total=False):
    """What every paid function takes."""

    judge: OneOrMore[str]
    judge_model: str | None
    judge_repeats: int | None
    upstream: str | None
    key_env: str | None
    header: OneOrMore[str]
    model: str | None
    deterministic: bool
    concurrency: int | None
    timeout: float | None
    max_calls: int | None
    max_cost: float | None
    seed: int | None
    allow_side_effects: bool
    redact: OneOrMore[str]
    resume: FilePath | None


class ScopeKeywords(RunKeywords, SourceKeywords, total=False):
    """What `ablate` and `bisect` take, to say what may be removed."""

    over: OneOrMore[Literal["mine", "blocks", "instructions", "tools"]]
    keep: OneOrMore[str]
    include: OneOrMore[str]
    filler: bool
    delete: bool


class FixKeywords(ScopeKeywords, total=False):
    """What `fix` takes. Python keeps `try` and `from` for itself, so those end in an underscore."""

    material: Text | None
    try_: OneOrMore[Text]
    from_: FilePath | None
    cases: FilePath | None
    also: OneOrMore[Ref]
    writer_model: str | None
    write: bool


def as_list(value: OneOrMore[Any]) -> list[Any]:
    """Return the values of a keyword that takes one value or several."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]
