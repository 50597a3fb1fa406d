"""`ctxtap stats`: where the window goes, by kind, tool and document, over turns and over days.

It is all added up from the index, so no capture is opened.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Literal, NamedTuple, cast

from ctxtap.store.index.entries import Selection, TokenTotals
from ctxtap.store.index.queries import Index
from ctxtap.text import clip, plural
from ctxtap.wire.json_values import loads

_NOUNS = {
    "tools": "tool definitions",
    "system": "system prompts",
    "history": "earlier turns",
    "user": "questions",
    "retrieved": "documents",
    "tool_call": "tool calls",
    "tool_result": "tool results",
    "thinking": "thinking blocks",
    "media": "images and files",
    "other": "other blocks",
}
# What is worth a sentence. All are judgements.
_NOTABLE_GROWTH = 1.5
_NOTABLE_SHARE = 0.1
_RARE_TURN = 10
"""A turn that this many times fewer requests reach than the second is not typical."""
_TOOLS_NAMED = 5


@dataclass(frozen=True)
class Slice:
    """Some requests: a day's, a model's, or those of one turn or one purpose.

    `tokens` and `by_kind` are our counts. The last three are as the provider reported them.
    """

    name: str | int | None
    captures: int
    tokens: int
    by_kind: dict[str, int]
    input: int
    output: int
    cached: int


@dataclass
class Tool:
    """What one tool cost, over all the requests."""

    name: str
    requests: int = 0
    """How many defined it."""
    calls: int = 0
    definition_tokens: int = 0
    call_tokens: int = 0
    result_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.definition_tokens + self.call_tokens + self.result_tokens


@dataclass(frozen=True)
class DocumentUsage:
    name: str
    requests: int
    tokens: int


@dataclass(frozen=True)
class Trends:
    """Where the tokens of some captures went."""

    captures: int
    tokens: int
    by_kind: dict[str, int]
    usage: dict[str, int]
    sentences: list[str]
    """What stands out, in words."""
    by_tool: list[Tool]
    never_called: list[str]
    by_document: list[DocumentUsage]
    by_model: list[Slice]
    by_day: list[Slice]
    by_turn: list[Slice]
    """Without the side calls."""
    by_purpose: list[Slice]
    """The turns, and each kind of side call."""


def trends(index: Index, selection: Selection) -> Trends:
    """Return where the tokens of the selected captures went."""
    totals = index.totals(selection)
    whole = _slice(None, totals)
    by_model = _slices(totals, lambda row: row.model)
    by_day = _slices(totals, lambda row: row.day)
    by_turn = _slices([row for row in totals if row.purpose == "turn"], lambda row: row.turn)
    by_purpose = sorted(_slices(totals, lambda row: row.purpose), key=lambda one: -one.tokens)

    tallies = _tallies(index, selection)
    tools = _tools(tallies)
    # Without any reply there is no telling which tools get called.
    has_replies = index.count(replace(selection, state="complete", last=1)) > 0
    unused = _unused(tools, tallies) if has_replies else []

    sentences = [
        *_about_kinds(whole, by_day),
        *_about_heaviest_tool(whole, tools),
        *_about_turns(by_turn),
        *_about_unused_tools(whole, unused),
        *_about_side_calls(whole, by_purpose),
    ]
    return Trends(
        captures=whole.captures,
        tokens=whole.tokens,
        by_kind=whole.by_kind,
        usage={"input": whole.input, "output": whole.output, "cached": whole.cached},
        sentences=sentences,
        by_tool=tools,
        never_called=[tool.name for tool in unused],
        by_document=[
            DocumentUsage(tally.name, tally.requests, tally.amount)
            for tally in tallies
            if tally.of == "retrieved"
        ],
        by_model=sorted(by_model, key=lambda model: -model.tokens),
        by_day=by_day,
        by_turn=by_turn,
        by_purpose=by_purpose,
    )


def _slices(
    totals: list[TokenTotals], name_of: Callable[[TokenTotals], str | int | None]
) -> list[Slice]:
    """Return the totals added up by name, in order of name, with None last."""
    groups = defaultdict(list)
    for row in totals:
        groups[name_of(row)].append(row)
    names = sorted(groups, key=lambda name: (name is None, name))
    return [_slice(name, groups[name]) for name in names]


def _slice(name: str | int | None, totals: list[TokenTotals]) -> Slice:
    by_kind = Counter[str]()
    for row in totals:
        by_kind.update(row.by_kind)
    return Slice(
        name=name,
        captures=sum(row.captures for row in totals),
        tokens=by_kind.total(),
        by_kind={kind: tokens for kind, tokens in by_kind.most_common() if tokens},
        input=sum(row.input for row in totals),
        output=sum(row.output for row in totals),
        cached=sum(row.cached for row in totals),
    )


type _Tallied = Literal[
    "tools", "server", "tool_call", "tool_result", "retrieved", "called", "maybe_called"
]
"""A kind of block, `server` for a tool that the provider runs, or `called` for a reply's call.

`maybe_called` is for a tool whose calls cannot be counted.
"""


class _Tally(NamedTuple):
    """The sum over all the requests for one tool or document."""

    of: _Tallied
    name: str
    amount: int
    """The number of calls for `called`, and otherwise tokens."""
    requests: int


def _tallies(index: Index, selection: Selection) -> list[_Tally]:
    """Return the sums for each named tool and document, largest first."""
    # The stored keys read "KIND NAME", or for the calls just "NAME": see `CountsColumn`.
    amounts = Counter[str]()
    requests = Counter[str]()
    for column in ("defined", "named", "called"):
        prefix = "called " if column == "called" else ""
        for table, count in index.counts_in_column(selection, column):
            for key, amount in loads(table).items():
                amounts[prefix + key] += amount * count
                requests[prefix + key] += count
    tallies = []
    for key, amount in amounts.most_common():
        kind, _, name = key.partition(" ")
        tallies.append(_Tally(cast(_Tallied, kind), name, amount, requests[key]))
    return tallies


def _tools(tallies: list[_Tally]) -> list[Tool]:
    """Return the tools, those that took the most tokens first."""
    tools: dict[str, Tool] = {}
    for tally in tallies:
        if tally.of in ("retrieved", "maybe_called"):
            continue
        tool = tools.setdefault(tally.name, Tool(tally.name))
        match tally.of:
            case "tools" | "server":
                tool.requests += tally.requests
                tool.definition_tokens += tally.amount
            case "called":
                tool.calls = tally.amount
            case "tool_call":
                tool.call_tokens = tally.amount
            case "tool_result":
                tool.result_tokens = tally.amount
    return sorted(tools.values(), key=lambda tool: -tool.tokens)


def _unused(tools: list[Tool], tallies: list[_Tally]) -> list[Tool]:
    """Return the app's own tools that were never called. A provider calls its own unseen."""
    own = {tally.name for tally in tallies if tally.of == "tools"}
    own -= {tally.name for tally in tallies if tally.of == "maybe_called"}
    return [tool for tool in tools if tool.name in own and not tool.calls and not tool.call_tokens]


def _about_kinds(whole: Slice, days: list[Slice]) -> Iterator[str]:
    """Yield a sentence for the largest kind, and for each kind that grew sharply."""
    kinds = [kind for kind in whole.by_kind if kind != "framing"]
    for kind in kinds:
        share = whole.by_kind[kind] / whole.tokens
        sentence = f"{_NOUNS[kind].capitalize()} are {share:.0%} of what was sent"
        factor, day = _sharpest_rise(kind, days)
        if factor >= _NOTABLE_GROWTH:
            weekday = f"{date.fromisoformat(day):%A}"
            yield f"{sentence} and grew {_shown_factor(factor)}× a request on {weekday} {day}."
        elif kind == kinds[0]:
            yield f"{sentence}."


def _sharpest_rise(kind: str, days: list[Slice]) -> tuple[float, str]:
    """Return the largest factor by which a kind grew per request in a day, and that day.

    A day is compared with the last one that had traffic, and counts only if the kind matters in it.
    """
    rises = []
    for before, after in pairwise(days):
        matters = after.by_kind.get(kind, 0) >= _NOTABLE_SHARE * after.tokens
        if matters and kind in before.by_kind:
            factor = _per_request(after, kind) / _per_request(before, kind)
            rises.append((factor, str(after.name)))
    return max(rises, default=(0, ""))


def _shown_factor(factor: float) -> str:
    if factor >= 10:
        return f"{factor:.0f}"
    return f"{factor:.1f}".removesuffix(".0")


def _per_request(requests: Slice, kind: str) -> float:
    return requests.by_kind.get(kind, 0) / requests.captures


def _about_heaviest_tool(whole: Slice, tools: list[Tool]) -> Iterator[str]:
    if not tools or not whole.tokens:
        return
    heaviest = max(tools, key=lambda tool: tool.result_tokens)
    if heaviest.result_tokens >= _NOTABLE_SHARE * whole.tokens:
        share = heaviest.result_tokens / whole.tokens
        yield f"The results of {clip(heaviest.name)} alone are {share:.0%}."


def _about_turns(turns: list[Slice]) -> Iterator[str]:
    """Yield a sentence if requests grow much from the first turn to the last usual one."""
    if len(turns) < 3:
        return
    first = turns[0]
    usual = [turn for turn in turns if turn.captures >= turns[1].captures / _RARE_TURN]
    last = usual[-1]
    first_size = round(first.tokens / first.captures)
    last_size = round(last.tokens / last.captures)
    if first_size and last_size >= _NOTABLE_GROWTH * first_size:
        grown = max(_NOUNS, key=lambda kind: _per_request(last, kind) - _per_request(first, kind))
        yield (
            f"A request grows from {first_size:,} tokens at turn 1 to {last_size:,} "
            f"at turn {last.name}, most of it {_NOUNS[grown]}."
        )


def _about_side_calls(whole: Slice, purposes: list[Slice]) -> Iterator[str]:
    side_calls = [one for one in purposes if one.name != "turn"]
    if side_calls and whole.tokens:
        count = plural(sum(one.captures for one in side_calls), "side call")
        share = sum(one.tokens for one in side_calls) / whole.tokens
        yield f"{count}, for a title, a summary or the like, took {share:.0%}."


def _about_unused_tools(whole: Slice, unused: Sequence[Tool]) -> Iterator[str]:
    if not unused:
        return
    names = ", ".join(clip(tool.name) for tool in unused[:_TOOLS_NAMED])
    if len(unused) > _TOOLS_NAMED:
        names += ", …"
    paid = sum(tool.definition_tokens for tool in unused)
    verb = "was" if len(unused) == 1 else "were"
    yield (
        f"{plural(len(unused), 'tool')} {verb} paid for and never called ({names}): "
        f"{paid:,} tokens, {paid / whole.tokens:.0%}."
    )
