"""`ctxtap check`: limits that requests must keep, for CI."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctxtap.analysis.changes.cache_breaks import cache_report
from ctxtap.analysis.presence.find import as_user_text, presence
from ctxtap.errors import InputError
from ctxtap.results import Result
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import KINDS
from ctxtap.store.store import Store
from ctxtap.text import clip, plural
from ctxtap.userfiles import UserText

type LimitName = Literal[
    "parsed", "max-tokens", "min-headroom", "max-share", "require", "stable-prefix", "fail-on"
]


@dataclass(frozen=True)
class Headroom:
    """How much of the window a request must leave: a number of tokens, or a share of it."""

    amount: float
    unit: Literal["tokens", "share"]

    def in_tokens(self, window: int) -> int:
        return round(self.amount * window if self.unit == "share" else self.amount)


@dataclass(frozen=True)
class Limits:
    """What every request must keep to. It is false if it sets no limit."""

    max_tokens: int | None = None
    min_headroom: Headroom | None = None
    max_share: Mapping[str, float] = field(default_factory=dict)
    """For a kind of block, the most of a request that it may take."""
    require: Sequence[str | UserText] = ()
    """Texts that must be there whole."""
    stable_prefix: bool = False
    """No request may break the cached prefix of the one before it."""
    window: int | None = None
    """The window to measure headroom against, in place of each capture's own. It is no limit."""
    fail_on: Sequence[str] = ()
    """The codes of the findings that no request may have."""

    def __bool__(self) -> bool:
        if self.max_tokens is not None or self.min_headroom is not None:
            return True
        return bool(self.max_share or self.require or self.stable_prefix or self.fail_on)


@dataclass(frozen=True)
class Failure:
    """A limit that a request broke."""

    capture: str
    check: LimitName
    message: str
    code: str | None = None
    """For `fail-on`, the code of the finding."""


@dataclass(frozen=True)
class CheckResult(Result):
    """Whether some requests kept their limits."""

    passed: bool
    captures: int
    """How many were checked."""
    largest: str
    """The id of the one with most tokens."""
    tokens: int
    """The size of the largest."""
    failures: list[Failure]
    notes: list[str]
    skipped: list[str] = field(default_factory=list)
    """The ids of the side calls, such as those for a title, which are not checked."""

    def __bool__(self) -> bool:
        """Whether they passed, so that `assert ctxtap.check(...)` is a gate that can fail."""
        return self.passed


def parse_headroom(value: str | float) -> Headroom:
    """Return the headroom that "8,000", 8000, "20%" or 0.2 stands for.

    A percentage or a number under 1 is a share. So 1 is one token, and "100%" the whole window.
    """
    text = str(value)
    amount = _parse_number(text, "--min-headroom")
    is_share = text.endswith("%") or amount < 1
    return Headroom(amount, "share" if is_share else "tokens")


def parse_shares(values: Iterable[str] | Mapping[str, float]) -> dict[str, float]:
    """Return each kind's share, given as `["tool_result=50%"]` or as `{"tool_result": 0.5}`."""
    if isinstance(values, Mapping):
        values = [f"{kind}={share}" for kind, share in values.items()]
    shares = {}
    for text in values:
        kind, _, share = text.partition("=")
        if kind not in KINDS or not share or _parse_number(share, "--max-share") > 1:
            raise InputError(
                f"Invalid value for '--max-share': {text!r} is not a kind and its share. "
                f"Write it as tool_result=0.5. The kinds are {', '.join(KINDS)}."
            )
        shares[kind] = _parse_number(share, "--max-share")
    return shares


def parse_codes(values: Iterable[str]) -> list[str]:
    """Return the codes of findings that some values name. One may be "all", or list several."""
    named = [code.strip() for value in values for code in str(value).split(",")]
    if not named:
        return []
    from ctxtap.analysis.detectors.findings import CODES

    for code in named:
        if code not in (*CODES, "all"):
            raise InputError(
                f"Invalid value for '--fail-on': {code!r} is not the code of a finding. "
                f"Give all, or one of {', '.join(CODES)}."
            )
    return list(CODES) if "all" in named else named


def _parse_number(text: str, flag: str) -> float:
    """Return a finite number of 0 or more. A percentage, of at most 100, becomes a fraction."""
    problem = (
        f"Invalid value for '{flag}': {text!r} is not a number of 0 or more, "
        "or a share such as 0.2 or 20%."
    )
    try:
        number = float(text.removesuffix("%").replace(",", ""))
    except ValueError:
        raise InputError(problem) from None
    if text.endswith("%") and 0 <= number <= 100:
        return number / 100
    if not text.endswith("%") and 0 <= number < math.inf:
        return number
    raise InputError(problem)


def gate(
    captures: Sequence[Callable[[], Capture]], limits: Limits, store: Store | None = None
) -> CheckResult:
    """Check requests against limits.

    `captures` are functions that each open one, in order of arrival, so that few are in memory.
    `store` has their earlier turns, which some findings need.
    """
    if not captures:
        raise InputError("There is nothing to check, and a gate must not pass on nothing.")
    failures: list[Failure] = []
    sizes = []
    notes = []
    side_calls = []
    for open_capture in captures:
        capture = open_capture().with_window(limits.window)
        if capture.meta.is_side_call:
            side_calls.append(capture.id)
            continue
        sizes.append((_input_tokens(capture), capture.id))
        failures += [Failure(capture.id, *broken) for broken in _broken_limits(capture, limits)]
        failures += _finding_failures(store, capture, limits.fail_on)
        tokens = capture.meta.tokens
        if not tokens.reported and tokens.method.startswith("estimate"):
            notes = [f"Some token counts are an {tokens.method}, so leave a margin."]

    if not sizes:
        raise InputError(
            "Only side calls were chosen, such as those for a title or a summary. They are not "
            "checked, and a gate must not pass on nothing. `ctxtap ls` shows the turns."
        )
    if side_calls:
        count = plural(len(side_calls), "side call")
        notes.append(f"Skipped {count}, which the agent made for a title, a summary or the like.")
    most_tokens, largest = max(sizes)
    if limits.stable_prefix:
        failures += _prefix_failures(captures, largest)
    return CheckResult(
        passed=not failures,
        captures=len(sizes),
        largest=largest,
        tokens=most_tokens,
        failures=failures,
        notes=notes,
        skipped=side_calls,
    )


def _input_tokens(capture: Capture) -> int:
    """Return the provider's count if there is one, and otherwise ours."""
    return capture.meta.tokens.reported or capture.meta.tokens.total


def _broken_limits(capture: Capture, limits: Limits) -> Iterator[tuple[LimitName, str]]:
    """Yield each limit that one request breaks, with a sentence that says how."""
    if not capture.is_parsed:
        yield "parsed", "It could not be parsed, so it cannot be checked."
        return

    size = _input_tokens(capture)
    if limits.max_tokens is not None and size > limits.max_tokens:
        yield "max-tokens", f"It has {size:,} tokens, over the limit of {limits.max_tokens:,}."

    if limits.min_headroom is not None:
        shortfall = _lack_of_headroom(capture, limits.min_headroom)
        if shortfall:
            yield "min-headroom", shortfall

    tokens = capture.meta.tokens
    for kind, most in limits.max_share.items():
        share = tokens.by_kind.get(kind, 0) / max(tokens.total, 1)
        if share > most:
            yield "max-share", f"{kind} is {share:.1%} of it, over the limit of {most:.1%}."

    for text in limits.require:
        if lack := _lack_of_text(capture, as_user_text(text)):
            yield "require", lack


def _finding_failures(store: Store | None, capture: Capture, codes: Sequence[str]) -> list[Failure]:
    if not codes or not capture.is_parsed:
        return []
    from ctxtap.analysis.detectors.findings import findings_with_codes

    return [
        Failure(capture.id, "fail-on", f"{finding.message} {finding.fix}", finding.code)
        for finding in findings_with_codes(store, capture, codes)
    ]


def _lack_of_headroom(capture: Capture, headroom: Headroom) -> str | None:
    """Return how a request leaves too little of its window, or None if it leaves enough."""
    window = capture.meta.tokens.window
    left = capture.meta.tokens.headroom
    if window is None or left is None:
        raise InputError(f"The window of {capture.meta.model!r} is unknown. Give it with --window.")
    wanted = headroom.in_tokens(window)
    if left >= wanted:
        return None
    return f"It leaves {left:,} tokens of a window of {window:,}, and {wanted:,} are wanted."


def _lack_of_text(capture: Capture, required: UserText) -> str | None:
    """Return how a request lacks a text, or None if it has the text whole."""
    found = presence(capture.context, required)
    if found.status == "whole":
        return None
    if required.legacy_file:
        return found.evidence  # to quote the guess would only show garbled text
    if found.status == "unknown":
        return f"It is unknown whether the model got “{clip(required.text)}”. {found.evidence}"
    if found.status == "unseen":
        return f"“{clip(required.text)}” is unseen. {found.evidence} {found.advice}"
    headline = f"“{clip(required.text)}” is not there whole."
    if found.status == "never-sent":
        return headline  # its evidence speaks of earlier requests, which were not read
    return f"{headline} {found.evidence}"


def _prefix_failures(captures: Sequence[Callable[[], Capture]], largest: str) -> list[Failure]:
    """Return a failure for each broken prefix. Having none to compare is a failure too."""
    report = cache_report(captures, priced=False)
    failures = [
        Failure(broken.capture, "stable-prefix", f"{broken.explanation} [{broken.reason}]")
        for broken in report.breaks
        if broken.block  # with no block the prefix held, and the provider missed all the same
    ]
    if not report.compared:
        message = (
            "No two of the requests share a conversation or a prompt, "
            "so no prefix could be compared."
        )
        failures.append(Failure(largest, "stable-prefix", message))
    return failures
