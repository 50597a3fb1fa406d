"""The index's answers to the page's list: requests and sessions, filtered, sorted and added up.

A *session* is a conversation with the sub-agents that descend from it, and has that one's name.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from ctxtap.config import Config
from ctxtap.store.bill import Bill
from ctxtap.store.index import schema
from ctxtap.store.index.database import Database
from ctxtap.store.index.entries import MAX_ROWS, Entry
from ctxtap.text import folded, printable

type SortKey = Literal["time", "latency", "tokens", "cost", "warnings"]

# For each key, its value for a request and for a session.
_SORTED_BY: dict[SortKey, tuple[str, str]] = {
    "time": ("arrived", "max(arrived)"),
    "latency": ("latency", "sum(latency)"),
    "tokens": ("tokens", "total(tokens)"),
    "cost": ("cost", "sum(cost)"),
    "warnings": ("warnings", "sum(warnings)"),
}
# SQLite leaves out a left join that a query has no use for.
_WITH_FIGURES = "captures LEFT JOIN figures USING (number)"
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class RequestFilter:
    """Which requests to list. A session is listed if any of its requests is."""

    text: str = ""
    """In a name, the start of the question or anywhere in the reply, whatever its case."""
    also_ids: Collection[str] = ()
    """Captures that count as having the text."""
    model: str = ""
    tag: str = ""
    session: str = ""
    since: int | None = None
    """In nanoseconds since 1970."""
    has_warnings: bool = False
    has_failed: bool = False

    def where(self) -> tuple[str, list[object]]:
        """Return it as an SQL condition, and the values of its parameters."""
        conditions = []
        values: list[object] = []
        if self.text:
            with_text = "SELECT number FROM searched WHERE instr(text, ?)"
            also = f"SELECT number FROM captures WHERE id {_AMONG}"
            conditions.append(f"number IN ({with_text} UNION {also})")
            values += [folded(self.text), json.dumps(list(self.also_ids))]
        for column, text in (("model", self.model), ("tag", self.tag), ("root", self.session)):
            if text:
                conditions.append(f"{column} = ?")
                values.append(printable(text))
        if self.since is not None:
            conditions.append("arrived >= ?")
            values.append(self.since)
        if self.has_warnings:
            conditions.append("warnings > 0")
        if self.has_failed:
            conditions.append("state IN ('cut', 'failed')")
        return " AND ".join(conditions) or "1", values


class Order(NamedTuple):
    key: SortKey = "time"
    is_ascending: bool = False

    @property
    def direction(self) -> str:
        return "ASC NULLS LAST" if self.is_ascending else "DESC"


class Figures(NamedTuple):
    """The sums over one or more requests."""

    requests: int
    latency: float | None
    """In milliseconds."""
    tokens: int
    """Input tokens, as in `Entry.tokens`."""
    cost: float | None
    priced: int
    """How many of the requests have a known cost."""
    warnings: int
    codes: list[str]
    """Those of the warnings."""

    @classmethod
    def sum_of(cls, parts: Sequence["Figures"]) -> "Figures":
        latencies = [part.latency for part in parts if part.latency is not None]
        costs = [part.cost for part in parts if part.cost is not None]
        return cls(
            requests=sum(part.requests for part in parts),
            latency=sum(latencies) if latencies else None,
            tokens=sum(part.tokens for part in parts),
            cost=sum(costs) if costs else None,
            priced=sum(part.priced for part in parts),
            warnings=sum(part.warnings for part in parts),
            codes=sorted({code for part in parts for code in part.codes}),
        )


class ListedRequest(NamedTuple):
    entry: Entry
    session: str
    arrived: int
    in_tool_loop: bool
    figures: Figures


class RequestList:
    """The queries of the page's list. A cost is worked out when it is first asked for, and kept."""

    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._config = config
        # The list prices change with an upgrade, and some of them with the date.
        self._prices = f"{date.today():%Y-%m} {json.dumps(config.prices)}"

    def models(self) -> list[str]:
        query = "SELECT DISTINCT model FROM captures WHERE model IS NOT NULL ORDER BY model"
        return [model for (model,) in self._db.rows(query)]

    def request(self, entry: Entry) -> ListedRequest | None:
        rows = self._db.rows("SELECT number FROM captures WHERE folder = ?", [entry.folder])
        return next(iter(self._listed([number for (number,) in rows])), None)

    def requests(
        self, wanted: RequestFilter, order: Order, start: int = 0, count: int = MAX_ROWS
    ) -> list[ListedRequest]:
        """Return some of the requests that pass a filter."""
        clause, values = wanted.where()
        if order.key == "cost":
            self._price(clause, values)
        key, _ = _SORTED_BY[order.key]
        chosen = f"""
            SELECT number FROM {_WITH_FIGURES} WHERE {clause}
            ORDER BY {key} {order.direction}, arrived DESC, id DESC LIMIT ? OFFSET ?
        """
        rows = self._db.rows(chosen, [*values, count, min(start, MAX_ROWS)])
        return self._listed([number for (number,) in rows])

    def sessions(self, wanted: RequestFilter, order: Order, start: int, count: int) -> list[str]:
        """Return the names of some of the sessions that pass a filter."""
        clause, values = wanted.where()
        if values or wanted.has_warnings or wanted.has_failed:
            clause = f"root IN (SELECT root FROM {_WITH_FIGURES} WHERE {clause})"
        if order.key == "cost":
            self._price(clause, values)
        _, key = _SORTED_BY[order.key]
        query = f"""
            SELECT root FROM {_WITH_FIGURES} WHERE {clause} GROUP BY root
            ORDER BY {key} {order.direction}, max(arrived) DESC LIMIT ? OFFSET ?
        """
        return [root for (root,) in self._db.rows(query, [*values, count, min(start, MAX_ROWS)])]

    def conversation_figures(self, sessions: Sequence[str]) -> dict[str, dict[str, Figures]]:
        """Return for each session the figures of its conversations, oldest first, by name."""
        clause = f"root {_AMONG}"
        values = [json.dumps(sessions)]
        self._price(clause, values)
        query = f"""
            SELECT root, conversation, count(*), sum(latency), total(tokens), sum(cost),
                count(cost), sum(warnings), group_concat(DISTINCT codes || ' ')
            FROM {_WITH_FIGURES} WHERE {clause} GROUP BY root, conversation ORDER BY min(arrived)
        """
        found: dict[str, dict[str, Figures]] = {}
        for row in self._db.rows(query, values):
            root, conversation, requests, latency, tokens, cost, priced, warnings, joined = row
            codes = sorted(set(joined.replace(",", " ").split()))
            figures = Figures(requests, latency, int(tokens), cost, priced, warnings, codes)
            found.setdefault(root, {})[conversation] = figures
        return found

    def latest_matches(
        self, wanted: RequestFilter, sessions: Sequence[str], most: int
    ) -> dict[str, tuple[list[ListedRequest], int]]:
        """Return for each session its latest requests that pass a filter, and how many do."""
        clause, values = wanted.where()
        query = f"""
            SELECT number, root, matches FROM (
                SELECT number, root, arrived, count(*) OVER (PARTITION BY root) AS matches,
                    row_number() OVER (PARTITION BY root ORDER BY arrived DESC) AS place
                FROM {_WITH_FIGURES} WHERE root {_AMONG} AND {clause}
            ) WHERE place <= ? ORDER BY arrived
        """
        rows = self._db.rows(query, [json.dumps(sessions), *values, most])
        found: dict[str, tuple[list[ListedRequest], int]] = {
            root: ([], matches) for _, root, matches in rows
        }
        for request in self._listed([number for number, _, _ in rows]):
            if request.session in found:
                found[request.session][0].append(request)
        return found

    def _listed(self, numbers: Sequence[int]) -> list[ListedRequest]:
        """Return some captures by their numbers, in that order."""
        clause = f"number {_AMONG}"
        values = [json.dumps(numbers)]
        self._price(clause, values)
        query = f"""
            SELECT number, root, arrived, in_tool_loop, latency, cost, codes, {schema.ENTRY_COLUMNS}
            FROM {_WITH_FIGURES} WHERE {clause}
        """
        by_number = {}
        for row in self._db.rows(query, values):
            number, root, arrived, in_tool_loop, latency, cost, joined, *fields = row
            entry = Entry._make(fields)
            priced = int(cost is not None)
            codes = joined.split()
            figures = Figures(1, latency, entry.tokens, cost, priced, len(codes), codes)
            by_number[number] = ListedRequest(entry, root, arrived, bool(in_tool_loop), figures)
        return [by_number[number] for number in numbers if number in by_number]

    def _price(self, clause: str, values: Sequence[object]) -> None:
        """Fill in the cost of each capture that meets a condition and lacks today's."""
        query = f"""
            SELECT number, (SELECT bill FROM bills WHERE bills.number = captures.number)
            FROM {_WITH_FIGURES} WHERE {clause} AND priced_under IS NOT ?
        """
        costs = [
            (Bill.from_json(bill).cost(self._config), self._prices, number, bill)
            for number, bill in self._db.rows(query, [*values, self._prices])
        ]
        if not costs:
            return
        # A pending capture may have got its reply since, under the same number.
        statement = """
            UPDATE figures SET cost = ?, priced_under = ?
            WHERE number = (SELECT number FROM bills WHERE number = ? AND bill = ?)
        """
        self._db.update(statement, costs)
