"""Finds the model calls in a Claude Code log.

Every log has the conversation's rows, from which a request can be partly rebuilt. A newer one also
records each request exactly, and a session that outlived an upgrade has both kinds. Side calls,
such as for a summary, are in a file of their own, which only newer versions write.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ctxtap.clients.claude_code.client import ClaudeCode
from ctxtap.clients.claude_code.log_history import Histories, Message, prompt_in
from ctxtap.clients.claude_code.log_requests import Request, Requests, with_cache_marks
from ctxtap.clients.claude_code.log_rows import Answer, Row, Rows, blocks_of
from ctxtap.clients.identity import Identity
from ctxtap.clients.logs import LOST_PART_OF_REPLY, Content, Records, Reread
from ctxtap.clients.purpose import Purpose
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import UnrecordedPart
from ctxtap.wire.json_values import Json, as_count, as_list, as_object, as_objects, as_text

_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "api-request", "api-request-route")
# The API refuses a request with no limit. This is what the versions that record none send, and the
# most that the oldest models take.
_USUAL_MAX_TOKENS = 32_000
_CLAUDE_3_MAX_TOKENS = 4096
# How the id of a sub-agent starts when the client ran it for a purpose of its own.
_SIDE_AGENTS: dict[str, Purpose] = {"acompact-": "summary", "aprompt_suggestion-": "other"}

_SHRUNK = Notice(
    "maybe-unsent",
    "The provider's token count fell, and the log does not say what the client dropped. "
    "Some of the turns in this request may not have been sent.",
)
_NO_REPLY = Notice(
    "lost-reply",
    "The log does not record the replies to side calls. A summary is in the request after it.",
)


@dataclass(slots=True)
class Call:
    """A model call. `importers/logged_calls.py` describes the fields."""

    key: str
    line: int
    identity: Identity
    started: str
    content: Callable[[], Content]
    answer: Answer | None = None
    is_open: bool = False
    warnings: tuple[Notice, ...] = ()

    path = "/v1/messages"
    turns_field = "messages"

    @property
    def response_id(self) -> str:
        return self.answer.id if self.answer and not self.answer.is_error else ""

    @property
    def ended(self) -> str:
        return self.answer.rows[-1].time if self.answer else ""

    def reply(self) -> tuple[int | None, Json] | None:
        if self.answer is None:
            return None
        last = self.answer.rows[-1].reread()
        content = Message("assistant", tuple(self.answer.rows))()["content"]
        if not self.answer.is_error:
            return 200, as_object(last.get("message")) | {"content": content}
        text = " ".join(as_text(block.get("text")) for block in content)
        return as_count(last.get("apiErrorStatus")), {"error": {"message": text}}


def is_record(record: Json) -> bool:
    """Return whether a line shows that its file is a Claude Code log."""
    if record.get("type") in _BOOKKEEPING or "leafUuid" in record:
        return True
    has_place = "parentUuid" in record or ("uuid" in record and "sessionId" in record)
    return has_place and record.get("type") in ("user", "assistant", "system", "attachment")


def read_calls(records: Records, side_records: Records = (), parent_agent: str = "") -> list[Call]:
    """Return the calls in one file, each agent's together and in order.

    `side_records` are those of the session's file of side calls. `parent_agent` is the sub-agent
    that started this file's, if one did.
    """
    log = _Log(parent_agent)
    log.read(records)
    calls = log.turn_calls() + log.side_calls(side_records)
    return sorted(calls, key=lambda call: (call.identity.session or "", call.line))


class _Log:
    """One file's records, and the calls that they make up."""

    def __init__(self, parent_agent: str) -> None:
        self._parent_agent = parent_agent
        self._rows = Rows()
        self._requests = Requests(self._rows)
        self._histories = Histories(self._rows)
        self._damaged: list[int] = []
        self._inherits_history = False
        self._request_after: dict[Row | None, Request] = {}

    def read(self, records: Records) -> None:
        for line, record, reread in records:
            if record is None:
                self._damaged.append(line)
                continue
            self._rows.add(line, record, reread)
            self._requests.add(line, record, reread)
            self._inherits_history |= record.get("type") == "fork-context-ref"
        self._rows.link()

    def turn_calls(self) -> list[Call]:
        calls = []
        unanswered = dict(self._requests.by_id)
        for answer in self._rows.answers.values():
            if answer.is_made_up and not answer.is_error:
                continue
            request = self._request_of(answer, unanswered)
            if request is None:
                calls.append(self._rebuilt_call(answer))
                continue
            self._request_after[answer.rows[0].parent] = request
            call = self._recorded_call(request, answer)
            if unanswered.pop(request.id, None) is None:  # It was sent again after a failure.
                call.key += f" {answer.id}"
            calls.append(call)
        calls += [self._recorded_call(request, None) for request in unanswered.values()]

        calls.sort(key=lambda call: call.line)
        latest = {call.identity.session: call for call in calls}
        for call in calls:
            call.is_open = call.answer is None or call is latest[call.identity.session]
            if call.answer and self._has_damage_beside(call.answer):
                call.warnings = (LOST_PART_OF_REPLY,)
        return calls

    def side_calls(self, records: Records) -> list[Call]:
        """Return the side calls that were made for the agent of this file."""
        rows = Rows()
        for line, record, reread in records:
            rows.add(line, record or {}, reread)
        # A call's rows are its settings, its own turns, and how it ended.
        groups: dict[str, list[Row]] = {}
        for row in rows.by_uuid.values():
            groups[row.uuid] = groups.get(row.parent_uuid, [])
            groups[row.uuid].append(row)
        starts = [group for uuid, group in groups.items() if group[0].uuid == uuid]
        return [call for call in map(self._side_call, starts) if call]

    def _request_of(self, answer: Answer, unanswered: dict[str, Request]) -> Request | None:
        """Return the recorded request that an answer is to. An error may not name it."""
        if answer.request_id or not answer.is_error:
            return self._requests.by_id.get(answer.request_id)
        line = answer.rows[0].line
        earlier = (one for one in reversed(self._requests.by_id.values()) if one.line < line)
        latest = next(earlier, None)
        return latest if latest and latest.id in unanswered else None

    def _recorded_call(self, request: Request, answer: Answer | None) -> Call:
        identity = self._identity(request.session, request.agent, _purpose_of(request.source))
        content = partial(self._recorded_content, request, answer)
        return Call(request.id, request.line, identity, request.time, content, answer)

    def _rebuilt_call(self, answer: Answer) -> Call:
        first = answer.rows[0]
        identity = self._identity(first.session, first.agent, "turn")
        content = partial(self._rebuilt_content, answer)
        key = f"{answer.id or first.uuid} {first.time}"
        return Call(key, first.line, identity, _time_asked(first), content, answer)

    def _side_call(self, group: list[Row]) -> Call | None:
        first = group[0]
        attachment = as_object(first.reread().get("attachment"))
        sent = as_object(attachment.get("sent"))
        runs = as_objects(as_object(sent.get("from")).get("runs"))
        borrowed = [run for run in runs if as_text(run.get("agentId")) != first.agent]
        leaf = self._rows.by_uuid.get(as_text(borrowed[-1].get("last"))) if borrowed else None
        is_main_file = any(not row.is_sidechain for row in self._rows.by_uuid.values())
        is_main_agents = not any(run.get("agentId") for run in borrowed)
        if not sent or not (leaf or (is_main_file and is_main_agents)):
            return None

        purpose = _purpose_of(as_text(attachment.get("source")), otherwise="other")
        answer = next((row.answer for row in group if row.kind == "assistant"), None)
        own_turn = Message("user", tuple(row for row in group if row.kind == "prompt"))
        return Call(
            key=first.uuid,
            line=leaf.line if leaf else 1,
            identity=self._identity(first.session, leaf.agent if leaf else "", purpose),
            started=first.time,
            content=partial(self._side_content, sent, leaf, own_turn),
            answer=answer,
            is_open=answer is None,
            warnings=() if answer else (_NO_REPLY,),
        )

    def _identity(self, session: str, agent: str, purpose: Purpose) -> Identity:
        client = ClaudeCode.name
        for prefix, side_purpose in _SIDE_AGENTS.items():
            if agent.startswith(prefix):
                return Identity(client=client, purpose=side_purpose, session=session or None)
        if not agent:
            return Identity(client=client, purpose=purpose, session=session or None)
        parent = self._parent_agent or session or None
        return Identity(client=client, purpose=purpose, session=agent, parent_session=parent)

    def _has_damage_beside(self, answer: Answer) -> bool:
        place = bisect_left(self._damaged, answer.rows[0].line - 1)
        return place < len(self._damaged) and self._damaged[place] <= answer.rows[-1].line + 1

    def _recorded_content(self, request: Request, answer: Answer | None) -> Content:
        record = request.reread()
        messages = self._requests.messages(request)
        if messages is not None:
            turns = [message for message in with_cache_marks(messages, record) if message]
            content = Content({}, turns)
            if len(turns) < len(messages):
                content.unrecorded.add("history")
        else:
            content = self._content_up_to(answer.rows[0].parent if answer else None)
            content.unrecorded -= {"system", "tools", "settings"}
            content.unrecorded.add("history")

        shape = self._requests.shape(record)
        if shape is None:
            content.unrecorded |= {"system", "tools"}
        settings, content.headers = _without_betas(as_object(record.get("params")))
        content.fields = settings | (shape or {})
        return content

    def _rebuilt_content(self, answer: Answer) -> Content:
        first = answer.rows[0]
        self._histories.up_to(first.parent).note_size(answer)
        content = self._content_up_to(first.parent)
        if first.follows_gap:
            content.unrecorded.add("history")
        model = self._model_of(answer)
        limit = _CLAUDE_3_MAX_TOKENS if model.startswith("claude-3") else _USUAL_MAX_TOKENS
        settings: Json = {"model": model} if model else {}
        content.fields = settings | {"max_tokens": limit} | content.fields
        return content

    def _side_content(self, sent: Json, leaf: Row | None, own_turn: Message) -> Content:
        """Return a request that is the conversation up to `leaf`, and a turn of its own."""
        request = self._request_after.get(leaf) if leaf else None
        if request:
            content = self._recorded_content(request, None)
        else:
            content = self._content_up_to(leaf)
            content.unrecorded.discard("settings")
        if as_object(sent.get("from")).get("edited"):
            content.unrecorded.add("history")

        settings, content.headers = _without_betas(sent)
        prompt = {
            name: content.fields[name] for name in ("system", "tools") if name in content.fields
        }
        known = ("model", "max_tokens", "temperature", "thinking", "output_config")
        content.fields = {name: settings[name] for name in known if name in settings} | prompt
        content.turns = _followed_by(content.turns, own_turn)
        return content

    def _content_up_to(self, leaf: Row | None) -> Content:
        """Return as much of a request as the rows have."""
        history = self._histories.up_to(leaf)
        fields = prompt_in(history.snapshot) if history.snapshot else {}
        content = Content(fields, list(history.messages), {"reminders", "settings"})
        is_missing: dict[UnrecordedPart, bool] = {
            "system": "system" not in fields,
            "tools": "tools" not in fields,
            "rules": not history.has_rules,
            "history": history.has_gap or not history.messages or self._inherits_history,
        }
        content.unrecorded |= {part for part, missing in is_missing.items() if missing}
        if history.has_shrunk:
            content.unrecorded.add("history")
            content.warnings.append(_SHRUNK)
        return content

    def _model_of(self, answer: Answer) -> str:
        """Return the model that was asked. An error names none, so it gets the one before it."""
        row: Row | None = answer.rows[0]
        for _ in self._rows.by_uuid:
            if row is None:
                break
            if row.kind == "assistant" and row.answer and not row.answer.is_made_up:
                return as_text(as_object(row.reread().get("message")).get("model"))
            row = row.parent
        return ""


def _purpose_of(source: str, otherwise: Purpose = "turn") -> Purpose:
    if "compact" in source and not source.startswith("agent:"):
        return "summary"
    if "title" in source and not source.startswith("agent:"):
        return "title"
    return otherwise


def _time_asked(first_of_reply: Row) -> str:
    """Return the time of the last thing that went into a request, which is then sent at once."""
    parent = first_of_reply.parent
    if parent is None or first_of_reply.follows_gap:
        return first_of_reply.time
    results = parent.answer.results if parent.answer else []
    return max(row.time for row in (parent, *results)) or first_of_reply.time


def _without_betas(params: Json) -> tuple[Json, list[tuple[str, str]]]:
    """Return the settings that go in the body, and the header that the SDK makes of `betas`."""
    settings = dict(params)
    betas = ",".join(map(as_text, as_list(settings.pop("betas", None))))
    return settings, [("anthropic-beta", betas)] if betas else []


def _followed_by(turns: Sequence[Reread], own_turn: Message) -> list[Reread]:
    """Return the turns with a user's message after them, joined to the last if that is one too."""
    if not own_turn.rows:
        return list(turns)
    last = turns[-1]() if turns else {}
    if last.get("role") != "user":
        return [*turns, own_turn]
    joined = last | {"content": blocks_of(last.get("content")) + own_turn()["content"]}
    return [*turns[:-1], lambda: joined]
