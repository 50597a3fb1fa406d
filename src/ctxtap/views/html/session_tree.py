"""A session as a tree: its turns, the requests of each, its sub-agents and its side calls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctxtap.store.index.browsing import Figures, ListedRequest
from ctxtap.store.index.entries import Entry


@dataclass
class Node:
    """A row of the tree."""

    kind: Literal["turn", "sub-agent", "request", "side call"]
    request: ListedRequest
    """Its first request."""
    depth: int
    children: list["Node"] = field(default_factory=list)

    @property
    def entry(self) -> Entry:
        return self.request.entry

    @property
    def figures(self) -> Figures:
        if self.children:
            return Figures.sum_of([child.figures for child in self.children])
        return self.request.figures

    def flattened(self) -> Iterator["Node"]:
        """Yield it and all that is under it. A turn of one request is a single row."""
        if self.kind == "turn" and len(self.children) == 1:
            yield Node("turn", self.request, self.depth)
            return
        yield self
        for child in self.children:
            yield from child.flattened()


def session_tree(requests: Sequence[ListedRequest], conversation: str) -> list[Node]:
    """Return the rows of a conversation and its sub-agents, from their requests in order."""
    by_conversation = defaultdict(list)
    for request in requests:
        by_conversation[request.entry.conversation].append(request)
    tops = _Builder(by_conversation).turns(conversation)
    return [node for top in tops for node in top.flattened()]


def requests_in(tree: Sequence[Node]) -> list[Entry]:
    """Return the requests of a tree, in its order."""
    return [node.entry for node in tree if not node.children]


class _Builder:
    """Takes each conversation out of those that are left, so that none is placed twice."""

    def __init__(self, by_conversation: dict[str, list[ListedRequest]]) -> None:
        self._left = by_conversation

    def turns(self, conversation: str) -> list[Node]:
        """Return a node for each question, with all that was sent until the next."""
        tops: list[Node] = []
        question = None
        for node in self._steps(conversation, depth=1):
            is_asked = node.kind == "request" and not node.request.in_tool_loop
            # After a compaction, an agent goes on with the question that it had.
            goes_on = bool(node.entry.client) and node.entry.question == question
            is_first_request = node.kind == "request" and question is None
            if is_first_request or (is_asked and not goes_on):
                tops.append(Node("turn", node.request, depth=0))
                question = node.entry.question
            if question is None:
                node.depth = 0
                tops.append(node)
            else:
                tops[-1].children.append(node)
        return tops

    def _steps(self, conversation: str, depth: int) -> list[Node]:
        """Return a conversation's requests, with each sub-agent after the last that preceded it."""
        own = self._left.pop(conversation, [])
        nodes = [Node("side call" if r.entry.is_side_call else "request", r, depth) for r in own]
        firsts = [requests[0] for requests in self._left.values()]
        for first in firsts:
            if first.entry.spawned_by != conversation:
                continue
            steps = self._steps(first.entry.conversation, depth + 1)
            opening = next((step.request for step in steps if step.kind == "request"), first)
            place = sum(node.request.arrived <= first.arrived for node in nodes)
            nodes.insert(place, Node("sub-agent", opening, depth, steps))
        return nodes
