"""Bedrock's cache markers. Each is a `cachePoint` part of its own, after the marked block."""

from collections.abc import Iterator, Sequence

from ctxtap.context.model import JsonPath
from ctxtap.wire.json_patch import Add, Patch, Remove
from ctxtap.wire.json_values import Json, object_at
from ctxtap.wire.repairs.body import Body, Element, after, children, is_within


def moved_points(body: Body, patches: Sequence[Patch]) -> Iterator[Patch]:
    """Yield patches that move a cache point back, if `patches` leave it nothing to follow."""
    removed = {patch.path for patch in patches if isinstance(patch, Remove)}
    if not removed or not body.speaks("bedrock-converse"):
        return
    added = {patch.path for patch in patches if isinstance(patch, Add)}
    tools, *prompt = part_lists(body)
    # Some models take no cache point among the tools, so one from the prompt never goes there.
    yield from _moved_among([tools], removed, added)
    yield from _moved_among(prompt, removed, added)


def _moved_among(
    lists: list[list[Element]], removed: set[JsonPath], added: set[JsonPath]
) -> Iterator[Patch]:
    target: JsonPath | None = None  # the last block that stays, can be marked and is not yet
    for parts in lists:
        previous: Json | None = None  # the last part of this list that stays
        lost_its_block = False
        for path, part in parts:
            is_removed = is_within(path, removed)
            if "cachePoint" not in part:
                lost_its_block = is_removed
                if not is_removed:
                    previous = part
                    target = path if can_be_marked(part) else target
                continue
            if path in removed:
                continue  # The edit is about the cache point itself.
            is_stranded = lost_its_block and path not in added and not _can_precede(previous)
            if is_removed or is_stranded:
                yield Remove(path)
                if target:
                    yield Add(after(target), part)
            previous = part
            target = None


def points_follow_a_block(body: Body) -> Iterator[Patch]:
    """A cache point is refused first in its list, and after another or after reasoning."""
    for parts in part_lists(body):
        previous = None
        for path, part in parts:
            if "cachePoint" in part and not _can_precede(previous):
                yield Remove(path)
            previous = part


def points_do_not_follow_documents(body: Body) -> Iterator[Patch]:
    """A cache point is refused straight after a document, so it goes before the documents."""
    for parts in part_lists(body):
        target: JsonPath | None = None
        previous: Json = {}
        for path, part in parts:
            if "cachePoint" in part:
                if "document" in previous:
                    yield Remove(path)
                    if target:
                        yield Add(after(target), part)
                target = None
            elif can_be_marked(part):
                target = path
            previous = part


def points(body: Body) -> list[Element]:
    """Return the path of each cache point with its settings, in the order of the cache."""
    return [
        (path, object_at(part, "cachePoint"))
        for parts in part_lists(body)
        for path, part in parts
        if "cachePoint" in part
    ]


def part_lists(body: Body) -> list[list[Element]]:
    """Return the tools, the system prompt, and the parts of each message."""
    if not body.speaks("bedrock-converse"):
        return []
    contents = [children(message, "content") for message in body.messages()]
    return [body.elements("toolConfig", "tools"), body.elements("system"), *contents]


def _can_precede(part: Json | None) -> bool:
    """Return whether a part gives a cache point that follows it something to cache."""
    return part is not None and "cachePoint" not in part and "reasoningContent" not in part


def can_be_marked(part: Json) -> bool:
    return _can_precede(part) and "document" not in part
