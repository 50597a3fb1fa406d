"""The conversation that Codex holds, as the lines of its log change it."""

from dataclasses import dataclass, field
from functools import partial

from ctxtap.clients.codex.log_items import Item, ItemKind, aborted_output


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The conversation at one moment. It shares its list with later moments, to save memory."""

    shared: list[Item]
    length: int
    kinds: frozenset[ItemKind]
    has_gap: bool

    @property
    def items(self) -> list[Item]:
        return self.shared[: self.length]


@dataclass
class History:
    """The items that the next request will hold. Their list only grows, or is replaced."""

    items: list[Item] = field(default_factory=list)
    has_gap: bool = False
    _kinds: frozenset[ItemKind] = frozenset()
    _unanswered: dict[str, Item] = field(default_factory=dict)

    def add(self, item: Item, call_id: str = "") -> None:
        """Add an item. `call_id` is that of a call for the client to answer, or of an output."""
        self.items.append(item)
        if item.kind not in self._kinds:
            self._kinds |= {item.kind}
        if item.kind == "call" and call_id:
            self._unanswered[call_id] = item
        elif item.kind == "output":
            self._unanswered.pop(call_id, None)

    def replace(self, items: list[Item]) -> None:
        self.items = items
        self._kinds = frozenset(item.kind for item in items)
        self._unanswered = {}

    def roll_back(self, turns: int) -> None:
        """Drop the user's last turns, with the notes that were added just before them."""
        starts = [place for place, item in enumerate(self.items) if item.kind == "prompt"]
        if not starts or not turns:
            return
        end = starts[max(len(starts) - turns, 0)]
        while end > starts[0] and self.items[end - 1].kind == "context":
            end -= 1
        self.replace(self.items[:end])

    def as_request(self) -> Snapshot:
        """Return what a request that is made now holds."""
        # After a damaged line, a call's result may be lost, and not one that never came.
        if self._unanswered and not self.has_gap:
            self._answer_aborted_calls()
        return Snapshot(self.items, len(self.items), self._kinds, self.has_gap)

    def _answer_aborted_calls(self) -> None:
        aborted = set(self._unanswered.values())
        items = []
        for item in self.items:
            items.append(item)
            if item in aborted:
                items.append(Item("output", partial(aborted_output, item())))
        self.replace(items)
