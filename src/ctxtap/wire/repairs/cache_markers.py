"""The markers that say where a cached prefix ends: `cache_control` and `prompt_cache_breakpoint`.

The model never sees them, but an arm that loses one pays the full price for every sample. So the
marker of a removed block moves to the nearest block before it that can take one. That never adds
a marker, nor changes their order.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ctxtap.context.model import JsonPath
from ctxtap.wire.json_patch import Add, Patch, Put, Raw, Remove, Splice, spliced
from ctxtap.wire.json_values import Json, as_object, as_text, loads, object_at
from ctxtap.wire.repairs import cache_points, tools
from ctxtap.wire.repairs.body import Body, Element, children, is_within
from ctxtap.wire.repairs.message_parts import is_thinking

# Anthropic and Bedrock refuse more. OpenAI takes any number, and uses the latest.
MOST_MARKERS = 4
_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
# The keys under which a message or a part holds further parts, or else one string.
_CONTENT_KEYS = ("content", "output", "tool_calls")
# Apart from thinking, these are the parts for which Anthropic's SDK has no `cache_control`.
_ANTHROPIC_UNMARKABLE = ("fallback", "mcp_tool_listing")
_CHAT_MARKABLE = ("text", "image_url", "input_audio", "file")

type Place = tuple[JsonPath, Any]
"""An object that could have a marker, or a string that could be made into one."""


def moved_markers(body: Body, patches: Sequence[Patch]) -> Iterator[Patch]:
    """Yield the patches that put back the markers which `patches` remove with their blocks."""
    removed = {patch.path for patch in patches if isinstance(patch, Remove)}
    if not removed or not body.speaks("anthropic-messages", "openai-chat", "openai-responses"):
        return
    replaced = {patch.path for patch in patches if isinstance(patch, Put)}
    splices: dict[JsonPath, list[Splice]] = defaultdict(list)
    moved_tools = []  # which take their markers along
    for patch in patches:
        if isinstance(patch, Splice):
            splices[patch.path].append(patch)
        elif isinstance(patch, Add) and isinstance(patch.value, Raw):
            moved_tools.append(loads(patch.value.text))

    places = list(places_of(body))
    for key in _MARKER_KEYS:
        target: Place | None = None
        for path, value in places:
            marker = as_object(value).get(key)
            if not is_within(path, removed):
                if marker:
                    target = None  # The prefix up to here is cached already.
                elif not is_within(path, replaced) and can_take(body, key, (path, value)):
                    target = path, value
            elif marker and target and value not in moved_tools:
                yield marked(body, target, {key: marker}, splices[target[0]])
                target = None


def marked(body: Body, place: Place, marker: Json, splices: list[Splice]) -> Patch:
    """Return a patch that marks a place. A string becomes a list of one text, which reads alike."""
    path, value = place
    if isinstance(value, str):
        return Put(path, [body.text_part(spliced(value, splices)) | marker])
    ((key, setting),) = marker.items()
    return Put((*path, key), setting)


def places_of(body: Body) -> Iterator[Place]:
    """Yield the places in the order of the cache. A part comes after the parts inside it."""
    yield from body.elements("tools")
    if isinstance(body.data.get("system"), str):
        yield ("system",), body.data["system"]
    yield from body.elements("system")
    for message in body.messages():
        yield from _places_in(message)


def _places_in(element: Element) -> Iterator[Place]:
    path, value = element
    for key in _CONTENT_KEYS:
        if isinstance(value.get(key), str):
            yield (*path, key), value[key]
        for child in children(element, key):
            yield from _places_in(child)
    yield element


def can_take(body: Body, key: str, place: Place) -> bool:
    """Return whether the provider takes a marker of this kind at a place."""
    path, value = place
    text = value if isinstance(value, str) else value.get("text")
    if isinstance(text, str) and not text.strip():
        return False
    if path[0] in ("tools", "system"):
        is_for_anthropic = key == "cache_control" and body.speaks("anthropic-messages")
        return is_for_anthropic and not tools.is_deferred(as_object(value))

    # A message's own string is at messages.N.content, and its own parts are one step further.
    is_string = isinstance(value, str)
    if len(path) != (3 if is_string else 4) or path[2] == "tool_calls":
        return False
    message = as_object(body.data[str(path[0])][path[1]])
    part_type = as_text(as_object(value).get("type"))
    if body.speaks("anthropic-messages"):
        if message.get("clear_at") == "next_user_message":
            return False  # It is not in the prompt for long, so no later prefix ends with it.
        return is_string or not (is_thinking(value) or part_type in _ANTHROPIC_UNMARKABLE)
    if body.speaks("openai-chat"):
        if is_string:
            return message.get("role") != "function"
        return part_type in _CHAT_MARKABLE
    if is_string:
        is_output = message.get("type") in ("function_call_output", "custom_tool_call_output")
        return is_output or message.get("role") in ("user", "system", "developer")
    return part_type.startswith("input_")


def markers_are_within_limits(body: Body) -> Iterator[Patch]:
    """Claude takes four markers at most, the longer-lived ones first, and none on a deferred tool.

    Moving a tool or mixing two requests can break that. The later markers stay, because they cover
    more of the request.
    """
    markers: list[Element] = cache_points.points(body)
    places = list(places_of(body))
    # A marker at the top of the request stands for one on its last block.
    automatic = object_at(body.data, "cache_control")
    last_part = next(reversed(places[:-1]), None)
    for place in places:
        path, value = place
        marker = object_at(value, "cache_control")
        if not marker:
            continue
        clashes = automatic and place is last_part and _lasts_long(marker) != _lasts_long(automatic)
        if clashes or tools.is_deferred(value):
            yield Remove((*path, "cache_control"))
        else:
            markers.append(((*path, "cache_control"), marker))

    room = MOST_MARKERS - bool(automatic)
    long_one_follows = False
    for path, marker in reversed(markers):
        if room == 0 or (long_one_follows and not _lasts_long(marker)):
            yield Remove(path)
            continue
        room -= 1
        long_one_follows = long_one_follows or _lasts_long(marker)


def _lasts_long(marker: Json) -> bool:
    return marker.get("ttl") == "1h"
