"""Placing the markers of a provider's prompt cache where they make a run of replays cheap.

An app marks the end of its request, for its next turn to read. In a variant that is sent once, that
marker pays for a write which nothing reads. And what all variants share, the text before their
first edit, has no marker. So the app's markers are taken out, and ours go here, best first:

1. At the end, if the variant will be sent again.
2. Just before the first edit.
3. At the end of the tools and the system prompt, if no edit is in them.
4. Further back from the last of those, as far apart as one marker looks back for a cached prefix.

The model never sees a marker.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ctxtap.context.model import JsonPath
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.json_patch import Add, JsonDocument, Patch, Remove
from ctxtap.wire.json_values import as_object, read_object
from ctxtap.wire.repairs import cache_markers, cache_points
from ctxtap.wire.repairs.body import Body, after

# Anthropic and Bedrock look for a cached prefix in about so many blocks before a marker.
_LOOKBACK = 20
_KEY = "cache_control"
_MARKER = {_KEY: {"type": "ephemeral"}}
_POINT = {"cachePoint": {"type": "default"}}


class _Part(NamedTuple):
    """A block of the prompt, as the provider's cache counts them."""

    path: JsonPath
    value: Any
    can_be_marked: bool


def takes_markers(request: Request) -> bool:
    """Return whether a request's provider is known to take markers.

    On Bedrock and behind a gateway, that depends on the model, so the app must have used some.
    """
    name = request.format.name
    if name == "bedrock-converse":
        return b'"cachePoint"' in request.body
    if name == "openai-chat":
        return b'"cache_control"' in request.body
    return name == "anthropic-messages"


def with_markers(request: Request, edited: bytes, will_repeat: bool) -> bytes:
    """Return a variant of a request with our markers in place of its own."""
    body = Body(request.format, read_object(edited), "")
    parts = _parts(body)
    first_edit = _first_difference(_parts(Body(request.format, request.data, "")), parts)
    wanted = _wanted_parts(parts, first_edit, will_repeat)
    if body.speaks("bedrock-converse"):
        return JsonDocument(edited).patched(_point_patches(body, wanted))
    return JsonDocument(edited).patched(_marker_patches(body, wanted))


def _parts(body: Body) -> list[_Part]:
    """Return the tools, the system prompt and the messages' own parts, in the cache's order."""
    if body.speaks("bedrock-converse"):
        return [
            # Some models take no cache point among the tools.
            _Part(path, part, path[0] != "toolConfig" and cache_points.can_be_marked(part))
            for parts in cache_points.part_lists(body)
            for path, part in parts
            if "cachePoint" not in part
        ]
    parts = []
    for path, value in cache_markers.places_of(body):
        is_whole_message = path[0] == "messages" and len(path) == 2
        is_inside_a_part = len(path) > 4
        if not is_whole_message and not is_inside_a_part:
            parts.append(_Part(path, value, cache_markers.can_take(body, _KEY, (path, value))))
    return parts


def _first_difference(original: Sequence[_Part], edited: Sequence[_Part]) -> int:
    """Return the index of the first part that is not as it was, or their number if all are."""
    for index, (old, new) in enumerate(zip(original, edited, strict=False)):
        if _as_the_model_reads_it(old.value) != _as_the_model_reads_it(new.value):
            return index
    return min(len(original), len(edited))


def _as_the_model_reads_it(value: Any) -> Any:
    if isinstance(value, str):
        return {"type": "text", "text": value}
    return {key: item for key, item in value.items() if key != _KEY}


def _wanted_parts(parts: Sequence[_Part], first_edit: int, will_repeat: bool) -> list[_Part]:
    """Return the parts to mark, as the module describes."""
    worth_caching = len(parts) if will_repeat else first_edit
    before_messages = sum(part.path[0] != "messages" for part in parts)
    prefix_lengths = [worth_caching, first_edit, min(before_messages, first_edit)]
    prefix_lengths += range(worth_caching - _LOOKBACK, before_messages, -_LOOKBACK)
    wanted: list[_Part] = []
    for length in prefix_lengths:
        last = next((part for part in reversed(parts[:length]) if part.can_be_marked), None)
        if last and last not in wanted:
            wanted.append(last)
    return wanted[: cache_markers.MOST_MARKERS]


def _marker_patches(body: Body, wanted: Sequence[_Part]) -> list[Patch]:
    """Return the patches that leave a `cache_control` on the wanted parts, and on no other."""
    patches = [cache_markers.marked(body, (part.path, part.value), _MARKER, []) for part in wanted]
    wanted_paths = {part.path for part in wanted}
    # One at the top of the request stands for one on its last part.
    for path, value in [((), body.data), *cache_markers.places_of(body)]:
        if _KEY in as_object(value) and path not in wanted_paths:
            patches.append(Remove((*path, _KEY)))
    return patches


def _point_patches(body: Body, wanted: Sequence[_Part]) -> list[Patch]:
    """Return the patches that leave a cache point after the wanted parts, and after no other."""
    old: list[Patch] = [Remove(path) for path, _ in cache_points.points(body)]
    return [*old, *(Add(after(part.path), _POINT) for part in wanted)]
