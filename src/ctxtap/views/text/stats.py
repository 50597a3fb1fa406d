"""What `stats` found, as text."""

from collections.abc import Sequence

from ctxtap.analysis.token_usage import Slice, Trends
from ctxtap.text import clip, plural
from ctxtap.views.text.layout import and_more, table, wrapped

# These keep each table small enough to take in at a glance. --json has everything.
_MOST_ROWS = 12
_MOST_KINDS = 5
_LATEST_DAYS = 14
_SAMPLED_TURNS = 8


def stats_lines(result: Trends) -> list[str]:
    """Return the totals and what grew, and then a table for each way of dividing the tokens."""
    lines = wrapped(_headline(result))
    for sentence in result.sentences:
        lines += wrapped(sentence)

    kinds = [kind for kind in result.by_kind if kind != "framing"][:_MOST_KINDS]
    tables = [
        _kind_table(result),
        _tool_table(result),
        _document_table(result),
        _slice_table("purpose", result.by_purpose, kinds),
        _slice_table("model", result.by_model[:_MOST_ROWS], kinds),
        _slice_table("day", result.by_day[-_LATEST_DAYS:], kinds),
        _slice_table("turn", _evenly_spaced(result.by_turn), kinds),
    ]
    for rows in tables:
        if rows:
            lines += ["", *rows]
    return lines


def _headline(result: Trends) -> str:
    headline = f"{plural(result.captures, 'request')}, {result.tokens:,} tokens by our count."
    usage = result.usage
    if usage["input"]:
        headline += (
            f" Providers reported {usage['input']:,} in ({usage['cached']:,} cached) and "
            f"{usage['output']:,} out."
        )
    return headline


def _share(tokens: int, result: Trends) -> str:
    return f"{tokens / max(result.tokens, 1):.0%}"


def _kind_table(result: Trends) -> list[str]:
    rows = [[kind, tokens, _share(tokens, result)] for kind, tokens in result.by_kind.items()]
    return table(["kind", ">tokens", ">share"], rows)


def _tool_table(result: Trends) -> list[str]:
    if not result.by_tool:
        return []
    header = ["tool", ">calls", ">tokens: definition", ">arguments", ">results"]
    rows = [
        [tool.name, tool.calls, tool.definition_tokens, tool.call_tokens, tool.result_tokens]
        for tool in result.by_tool[:_MOST_ROWS]
    ]
    return table(header, rows) + and_more(len(result.by_tool), _MOST_ROWS)


def _document_table(result: Trends) -> list[str]:
    if not result.by_document:
        return []
    header = ["document", ">requests", ">tokens", ">share"]
    rows = [
        [clip(document.name), document.requests, document.tokens, _share(document.tokens, result)]
        for document in result.by_document[:_MOST_ROWS]
    ]
    return table(header, rows) + and_more(len(result.by_document), _MOST_ROWS)


def _slice_table(title: str, slices: Sequence[Slice], kinds: Sequence[str]) -> list[str]:
    """Return the average request of each slice, or nothing if there is only one to compare."""
    if len(slices) < 2:
        return []
    rows = []
    for one in slices:
        averages = [one.by_kind.get(kind, 0) // one.captures for kind in kinds]
        rows.append([str(one.name or "?"), one.captures, one.tokens // one.captures, *averages])
    return table([title, ">requests", ">tokens each", *(f">{kind}" for kind in kinds)], rows)


def _evenly_spaced(turns: list[Slice]) -> list[Slice]:
    """Return a few turns from all over the conversation, always with the last."""
    step = max(1, len(turns) // _SAMPLED_TURNS)
    return turns[:-1:step] + turns[-1:]
