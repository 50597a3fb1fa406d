"""Cuts claude-tap's record of a WebSocket into calls of the Responses API.

The record lists what each side sent, with no times and no order between the two lists. The server
answers its calls in order, so the first reply belongs to the first request. The record's own two
`body` fields merge all the messages of a side, and are used only if there is nothing else.
"""

from dataclasses import replace

from ctxtap.importers.recordings import (
    RecordedCall,
    event_stream,
    json_bytes,
    lost_reply,
    moment_ns,
    ms_between,
    recorded_ending,
)
from ctxtap.store.intake import Ending
from ctxtap.wire.json_values import Json, as_objects, as_text, object_at

_LAST_EVENTS = (
    "response.completed",
    "response.done",
    "response.failed",
    "response.incomplete",
    "error",
)


def split(
    socket: RecordedCall, request: Json, response: Json, total_ms: float | None
) -> list[RecordedCall]:
    """Return the calls of a record. `socket` has what they share: the URL, headers and a time."""
    socket = replace(socket, method="POST", rebuilt=True, warnings=())
    sent = as_objects(request.get("ws_events"))
    bodies = [message for message in sent if message.get("type") == "response.create"]
    replies = _replies(as_objects(response.get("ws_events"))) or _merged_reply(response)
    if not bodies:
        return [_merged_call(socket, object_at(request, "body"), replies, total_ms)]

    own_ms = total_ms if len(bodies) == 1 else None
    is_paired = len(replies) <= len(bodies) and all(map(_could_answer, replies, bodies))
    calls: list[RecordedCall] = []
    for number, body in enumerate(bodies):
        events = replies[number] if is_paired and number < len(replies) else []
        call = _call(socket, body, events, own_ms)
        if not is_paired:
            warning = lost_reply("The log does not show which of the socket's replies is its own.")
            call = replace(call, ending=None, warnings=(warning,))
        # The server's times are whole seconds, which alone would not keep the calls in order.
        if calls and calls[-1].time_ns:
            call = replace(call, time_ns=max(call.time_ns or 0, calls[-1].time_ns + 1000))
        calls.append(call)
    return calls


def _replies(events: list[Json]) -> list[list[Json]]:
    """Return the events of each reply. Notices between replies, and repeated endings, are left."""
    replies: list[list[Json]] = []
    ended_ids = set()
    is_open = False
    for event in events:
        event_type = as_text(event.get("type"))
        reply_id = as_text(object_at(event, "response").get("id"))
        is_part_of_reply = event_type.startswith("response.") or event_type == "error"
        if not is_part_of_reply or (reply_id and reply_id in ended_ids):
            continue
        if not is_open or event_type == "response.created":
            replies.append([])
        replies[-1].append(event)
        is_open = event_type not in _LAST_EVENTS
        if not is_open:
            ended_ids.add(reply_id)
    return replies


def _merged_reply(response: Json) -> list[list[Json]]:
    body = object_at(response, "body")
    if not body:
        return []
    return [[{"type": f"response.{body.get('status', 'completed')}", "response": body}]]


def _summary(events: list[Json]) -> Json:
    """Return the latest value of each field of the response that some events describe."""
    summary: Json = {}
    for event in events:
        summary |= object_at(event, "response")
    return summary


def _could_answer(events: list[Json], body: Json) -> bool:
    continued = _summary(events).get("previous_response_id")
    return continued in (None, body.get("previous_response_id"))


def _merged_call(
    socket: RecordedCall, body: Json, replies: list[list[Json]], total_ms: float | None
) -> RecordedCall:
    """Return the one call that can be had of a record that does not list the client's messages."""
    events = replies[-1] if replies else []
    has_items = any("item" in event or "delta" in event for event in events)
    if has_items or _summary(events).get("output"):
        # This is left over from a warm-up that the request was merged with.
        body = {key: value for key, value in body.items() if key != "generate"}
    call = _call(socket, body, events, total_ms)
    if len(replies) <= 1:
        return call
    why = f"The log merges {len(replies)} calls into one request. Only the last reply is stored."
    return replace(call, unrecorded=("history",), warnings=(lost_reply(why),))


def _call(
    socket: RecordedCall, body: Json, events: list[Json], total_ms: float | None
) -> RecordedCall:
    summary = _summary(events)
    started_ns = moment_ns(summary.get("created_at"))
    if total_ms is None:
        total_ms = ms_between(started_ns, moment_ns(summary.get("completed_at")))
    else:
        started_ns = socket.time_ns
    if events:
        ending = Ending(200, [], event_stream(events), total_ms=total_ms)
    else:
        ending = recorded_ending(None, [], b"")
    return replace(
        socket, body=json_bytes(body), time_ns=started_ns or socket.time_ns, ending=ending
    )
