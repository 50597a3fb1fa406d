"""What the page's list was asked to show. It travels in the address, from one page to the next."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Self, get_args

from ctxtap.store.index.browsing import Order, RequestFilter, SortKey

_SECONDS = {"hour": 3600, "day": 24 * 3600, "week": 7 * 24 * 3600}
_SORT_KEYS: dict[str, SortKey] = {key: key for key in get_args(SortKey.__value__)}


@dataclass(frozen=True)
class ListQuery:
    """Each field is a parameter of the address. An empty or unknown value means the default."""

    q: str = ""
    deep: str = ""
    """Whether the search reads whole requests."""
    by: str = ""
    """`request`, or else the rows are sessions."""
    sort: str = ""
    order: str = ""
    model: str = ""
    tag: str = ""
    session: str = ""
    since: str = ""
    only: str = ""
    """`warnings` or `errors`."""
    page: str = ""

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        given = {one.name: parameters.get(one.name, "").strip() for one in fields(cls)}
        return cls(**given | {"deep": "1" if "deep" in parameters else ""})

    @property
    def parameters(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def page_number(self) -> int:
        """From 0."""
        with suppress(ValueError):
            return max(int(self.page), 0)
        return 0

    @property
    def is_deep(self) -> bool:
        return bool(self.q and self.deep)

    @property
    def is_filtered(self) -> bool:
        return any((self.q, self.model, self.tag, self.session, self.since, self.only))

    @property
    def ordering(self) -> Order:
        return Order(_SORT_KEYS.get(self.sort, "time"), self.order == "asc")

    def request_filter(self, also_ids: Collection[str]) -> RequestFilter:
        since = None
        if self.since in _SECONDS:
            since = time.time_ns() - _SECONDS[self.since] * 10**9
        return RequestFilter(
            text=self.q,
            also_ids=also_ids,
            model=self.model,
            tag=self.tag,
            session=self.session,
            since=since,
            has_warnings=self.only == "warnings",
            has_failed=self.only == "errors",
        )
