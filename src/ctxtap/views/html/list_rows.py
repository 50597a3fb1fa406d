"""The rows of the page's list: sessions or requests, with what a search found in each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ctxtap import config
from ctxtap.store.index.browsing import Figures, ListedRequest, Order, RequestFilter
from ctxtap.store.index.entries import Entry
from ctxtap.store.runs import capture_of_run, run_folders
from ctxtap.store.store import Store
from ctxtap.views.html.list_query import ListQuery
from ctxtap.views.html.search import Hit, Search
from ctxtap.views.html.session_tree import Node, session_tree

PAGE = 50
"""How many rows a list shows at once."""
# A conversation resends its text every turn, so a search may match every one of its requests.
_MATCHES_SHOWN = 3
_SUB_AGENTS_SHOWN = 5
# Each costs the reading of a file, for every page.
_RUNS_MARKED = 200
_OLDEST_FIRST = Order("time", is_ascending=True)


@dataclass(frozen=True)
class RequestRow:
    entry: Entry
    figures: Figures
    hit: Hit | None


@dataclass(frozen=True)
class SessionRow:
    """A session, or under one, a sub-agent."""

    first: Entry
    last: Entry
    figures: Figures
    sub_agents: list["SessionRow"] = field(default_factory=list)
    """The first few."""
    sub_agent_count: int = 0
    matches: list[RequestRow] = field(default_factory=list)
    """Its latest requests that pass the filters."""
    match_count: int = 0


@dataclass(frozen=True)
class ListPage:
    """One page of the list. It has sessions or requests, as the query asked."""

    sessions: list[SessionRow]
    requests: list[RequestRow]
    has_more: bool
    models: list[str]
    """All in the store, to filter by."""
    is_store_empty: bool
    with_runs: list[Entry]
    """The captures that the latest runs are about."""


class StoreLists:
    """Reads the lists of one store for one query."""

    def __init__(self, store: Store, query: ListQuery, deep_matches: Collection[str] = ()) -> None:
        """`deep_matches` are the captures whose requests have the query's text."""
        self._store = store
        self._query = query
        self._filter = query.request_filter(deep_matches)
        self._search = Search(query.q) if query.q else None
        self._list = store.index.request_list(config.load())

    def page(self, including: str | None = None) -> ListPage:
        """Return the query's page. The session `including` is put first if it is not there."""
        start = self._query.page_number * PAGE
        # One row past the page is enough to know that there are more.
        asked = (self._filter, self._query.ordering, start, PAGE + 1)
        sessions = []
        requests = []
        if self._query.by == "request":
            found = self._list.requests(*asked)
            has_more = len(found) > PAGE
            requests = [self._request_row(request) for request in found[:PAGE]]
        else:
            names = self._list.sessions(*asked)
            has_more = len(names) > PAGE
            del names[PAGE:]
            if including and including not in names:
                names.insert(0, including)
            sessions = self._session_rows(names)
        is_store_empty = self._store.index.from_last(0) is None
        models = self._list.models()
        return ListPage(sessions, requests, has_more, models, is_store_empty, self._with_runs())

    def request(self, entry: Entry) -> ListedRequest | None:
        return self._list.request(entry)

    def tree(self, session: str, conversation: str) -> list[Node]:
        """Return the tree of one of a session's conversations, which may be its own."""
        requests = self._list.requests(RequestFilter(session=session), _OLDEST_FIRST)
        return session_tree(requests, conversation)

    def _with_runs(self) -> list[Entry]:
        latest = run_folders(self._store.root)[-_RUNS_MARKED:]
        entries = [self._store.index.entry(capture_of_run(folder) or "") for folder in latest]
        return [entry for entry in dict.fromkeys(entries) if entry]

    def _request_row(self, request: ListedRequest) -> RequestRow:
        hit = None
        if self._search:
            hit = self._search.hit_in(self._store, request.entry, self._query.is_deep)
        return RequestRow(request.entry, request.figures, hit)

    def _session_rows(self, names: Sequence[str]) -> list[SessionRow]:
        figures = self._list.conversation_figures(names)
        matches = {}
        if self._query.q or self._query.only:
            matches = self._list.latest_matches(self._filter, names, _MATCHES_SHOWN)
        rows = []
        for name in names:
            by_conversation = figures.get(name, {})
            if not by_conversation:  # It was pruned a moment ago.
                continue
            sub_agents = [(other, its) for other, its in by_conversation.items() if other != name]
            requests, match_count = matches.get(name, ([], 0))
            row = SessionRow(
                *self._store.index.extent(name),
                figures=Figures.sum_of(list(by_conversation.values())),
                sub_agents=[
                    SessionRow(*self._store.index.extent(other), its)
                    for other, its in sub_agents[:_SUB_AGENTS_SHOWN]
                ],
                sub_agent_count=len(sub_agents),
                matches=[self._request_row(request) for request in requests],
                match_count=match_count,
            )
            rows.append(row)
        return rows
