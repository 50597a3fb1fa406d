"""Tells which earlier request a capture continues, from its metadata alone.

A capture *offers* keys that describe how it ended: its last turn with the reply, and its last turns
alone. A later one *seeks* the same keys wherever the assistant speaks in its history, and continues
the latest capture that offers one. Neither involves the system prompt or the start of the history.
So a conversation survives a changed prompt and eviction, and parallel agents that share a prompt
stay apart.

A summary or a placeholder may leave no whole exchange. The request's `Remnants` then link it: a
reply that it kept, or one that it quotes. `index/replaced_history.py` says when they are enough.
That a text calls itself a summary counts only when the app has just one recent conversation.
A sub-agent has no turn either. It is linked by the longest lines of the tool call that it quotes.

A client's own ids decide before any of that. The keys of a capture with a *session* hold only
within that session, and if none is found, it continues the session's latest capture. A sub-agent
that names its parent's session needs no quotation.

A side call, such as one for a title, hangs in its conversation between two turns. With no session,
it goes with the turns that it repeats, or else with its client's latest turn. One that comes before
a conversation's first turn is found by that turn instead, through the question that both hold.

Where several captures offer a key, time decides. `index/linking.py` allows for wrong clocks.

Keys are kept in the index, and `Marks` in meta.json. So raise `READING` with any change to them.
"""

import hashlib
import heapq
import re
from collections import OrderedDict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

from ctxtap.context.model import MODEL_ROLES, SUMMARY_NAME, Block, Context
from ctxtap.context.numbering import block_hash
from ctxtap.context.plaintext import leaves
from ctxtap.store import text_endings
from ctxtap.store.meta import BlockRow, Marks, Meta, ReplyRow
from ctxtap.store.remnants import Remnants

_DIALOGUE_KINDS = ("history", "user", "tool_call", "tool_result")
_SAYS_IT_IS_A_SUMMARY = re.compile(
    r"summary of (?:\w+ ){0,3}(?:conversation|session|chat|discussion|work|turns|messages)"
    r"|^\W*summary\b(?! of)"
    r"|(?:conversation|session|history|context)[ _-](?:summary|so far)"
    r"|continued from (?:a|the) previous"
    r"|(?:was|were|been) (?:compacted|summari[sz]ed)|produced a summary",
    re.IGNORECASE,
)
_ORDERS_A_SUMMARY = re.compile(
    r"\b(?:write|create|give|provide|make|generate|produce)\b.{0,30}summary", re.IGNORECASE
)

# The sizes below are judgements. Most of them bound the work and the keys for one capture.

# An app may drop or rewrite its latest turns, so a request seeks this many of the assistant's.
_TURNS_BACK = 6
# A summary stands near the start of the history: within this many blocks, tools aside.
_OPENING_BLOCKS = 8
# A summary announces itself within this many characters.
_ANNOUNCEMENT_LENGTH = 300
# A quoted reply is looked for in this many opening turns, and in the last one,
_OPENING_TURNS = 2
# among this many of a block's last sentences. In a system prompt, a summary is appended.
_SENTENCES_BACK = 8
_PROMPT_SENTENCES_BACK = 3
# An app is known by this many characters of its prompt, since it may append a date or a summary.
_APP_NAME_LENGTH = 40
# Quoted lines are looked for in this many characters of a text.
_SCANNED_LENGTH = 20_000
# A shorter line could be shared by chance.
_SHORTEST_LINE = 20
# A line is known by this much of its end, since whoever quotes it may put a label in front.
_LINE_END_LENGTH = 200
# A request seeks more lines than a reply offers, because it wraps the quotation in its own.
_LINES_SOUGHT = 8
_SUMMARY_LINES_OFFERED = 3
_TASK_LINES_OFFERED = 2
# Only this many of a reply's tool calls are offered as the start of a sub-agent.
_CALLS_OFFERED = 20
# Hex digits of a key, and of a line's hash. Either makes a collision in one store unlikely.
_KEY_LENGTH = 20
_LINE_HASH_LENGTH = 12


def is_summary(block: Block) -> bool:
    """Return whether a block says that it stands for earlier turns."""
    if block.name == SUMMARY_NAME:
        return True
    # A known client's module has named its summaries, and its other text may speak of them.
    if block.kind not in ("system", "history", "user") or block.owned:
        return False
    return _announces_a_summary(block.text[:_ANNOUNCEMENT_LENGTH])


@lru_cache(1024)  # Every turn resends the same opening blocks.
def _announces_a_summary(opening: str) -> bool:
    return bool(_SAYS_IT_IS_A_SUMMARY.search(opening)) and not _ORDERS_A_SUMMARY.search(opening)


def marks(context: Context) -> Marks:
    """Return what linking needs from the text of a request, which the metadata does not keep."""
    user_blocks = context.of_kind("user")
    summary = _opening_summary(context)
    if summary is not None:
        quoting = [summary]
    elif any(block.by_model for block in context.blocks):
        quoting = []
    else:  # It starts a conversation, so it may be a sub-agent's task.
        quoting = user_blocks[-2:]
    opening = []
    for block in quoting:
        opening += _longest_line_hashes(block.text, _LINES_SOUGHT)
    if context.client:  # Its module knows its summaries.
        return Marks(opening=opening, summarised=summary is not None)
    if summary is not None:
        opening = list(text_endings.possible_endings(summary.text, 1))
    replies = [block for block in context.of_kind("history", "tool_call") if block.by_model]
    return Marks(
        opening=opening,
        summarised=summary is not None,
        quoted=_possible_quotations(context),
        kept=text_endings.ending(replies[-1].text) if replies else None,
    )


def _possible_quotations(context: Context) -> list[str]:
    """Return the hashes of the places where a request may quote a reply."""
    turns = context.of_kind("history", "user")
    found: list[str] = []
    for block in (*turns[:_OPENING_TURNS], *turns[_OPENING_TURNS:][-1:]):
        found += text_endings.possible_endings(block.text, _SENTENCES_BACK)
    for block in context.of_kind("system")[-1:]:
        found += text_endings.possible_endings(block.text, _PROMPT_SENTENCES_BACK)
    return list(dict.fromkeys(found))


def quotes(block: Block, reply: str) -> bool:
    """Return whether a block quotes a reply, as one that holds a summary does."""
    return text_endings.ending(reply) in text_endings.possible_endings(block.text, _SENTENCES_BACK)


def _opening_summary(context: Context) -> Block | None:
    blocks = [block for block in context.blocks if block.kind != "tools"]
    for block in blocks if context.client else blocks[:_OPENING_BLOCKS]:
        if block.message is not None and is_summary(block):
            return block
    return None


def offers(meta: Meta) -> list[str]:
    """Return the keys by which a later request may find this one."""
    dialogue = _dialogue(meta)
    if meta.is_side_call:
        keys = _side_call_keys(meta, dialogue)
    else:
        keys = _turn_keys(meta, dialogue)
    keys = _within_session(meta, keys + _summary_keys(meta))
    if meta.session:
        keys.append(_session_key(meta.session))
    if meta.conversation and dialogue:
        keys.append(_key("declared", meta.conversation))
    if meta.reply and meta.reply.id:
        keys.append(_key(meta.reply.id))
    if meta.reply and not meta.is_side_call:
        keys += _task_keys(meta.reply)
    if meta.client and not meta.is_side_call:
        keys.append(_client_key(meta))
    return keys


def _turn_keys(meta: Meta, dialogue: list[BlockRow]) -> list[str]:
    """Return the keys for a request that repeats this turn as its history."""
    if not dialogue:
        return []
    keys = [_ending_key(dialogue)]
    # An app may rewrite a reply's text, but the turn after a call has that call's id.
    if not (meta.reply and any(call.id for call in meta.reply.tool_calls)):
        keys.append(_prefix_key(meta, dialogue[-1]))
    if meta.client and len(dialogue) > 2:  # It is past its first exchange, so a summary may follow.
        keys.append(_key("long", _prompt_hash(meta)))
    if meta.reply:
        reply_names = _reply_names(meta.reply)
        keys += _exchange_keys(dialogue[-1], reply_names)
        keys += _reply_keys(meta, reply_names)
        keys += _remnant_keys(meta, meta.reply, dialogue)
    return keys


def _remnant_keys(meta: Meta, reply: ReplyRow, dialogue: list[BlockRow]) -> list[str]:
    """Return the keys for a request that has nothing of this one but the reply.

    A reply that repeats its own request has none: every request of the app may hold those words.
    """
    if meta.client or meta.marks is None:
        return []
    known = {*meta.marks.quoted, *(block.hash for block in dialogue)}
    if reply.tool_calls:
        call = reply.tool_calls[0]
        if not call.id:  # Gemini's have none, so they are known by their text.
            last = reply.tool_calls[-1]
            ending = text_endings.ending(f"{last.name}\n{last.arguments}")
            return [_ending_of_reply_key(ending)] if ending else []
        if any(block.call_id == call.id for block in dialogue):
            return []
        return [_key("call", call.id, call.name)]
    ending = text_endings.ending(reply.text)
    if ending is None or known & {ending, *_reply_names(reply)}:
        return []
    return [_ending_of_reply_key(ending), _key("summary", ending, _prompt_hash(meta))]


def _side_call_keys(meta: Meta, dialogue: list[BlockRow]) -> list[str]:
    """Return the key for the first turn of a conversation, if this call may have come before it."""
    if meta.precedes_turn and dialogue and not _has_history(dialogue):
        return [_question_key(meta, dialogue)]
    return []


def _summary_keys(meta: Meta) -> list[str]:
    """Return the keys for a known client's request that quotes the reply as its summary."""
    if meta.reply is None or meta.purpose != "summary":
        return []
    keys = []
    for line in _longest_line_hashes(meta.reply.text, _SUMMARY_LINES_OFFERED):
        keys.append(_key("summary", line))
        keys.append(_key("summary", line, _prompt_hash(meta)))
    return keys


def _task_keys(reply: ReplyRow) -> list[str]:
    """Return the keys for a request that quotes one of the reply's tool calls as its task."""
    keys = []
    for call in reply.tool_calls[:_CALLS_OFFERED]:
        arguments = "\n".join(leaves(call.arguments))
        for line in _longest_line_hashes(arguments, _TASK_LINES_OFFERED):
            keys.append(_key("task", line))
    return keys


def _reply_names(reply: ReplyRow) -> list[str]:
    """Return what the reply will be known by once it is history: a call's id, or a text's hash."""
    call_ids = [call.id for call in reply.tool_calls if call.id]
    names = call_ids[:1]
    if reply.text:
        names += [block_hash(role, reply.text) for role in MODEL_ROLES]
    return names


def seeks(meta: Meta) -> list[str]:
    """Return the keys of the request that this one continues, likeliest first."""
    keys = []
    if meta.continues:
        keys.append(_key(meta.continues))
    elif not (meta.is_side_call and meta.session):
        keys += _within_session(meta, _content_keys(meta))
    if meta.session:
        keys.append(_session_key(meta.session))
    elif meta.is_side_call and not _side_call_keys(meta, _dialogue(meta)):
        keys.append(_client_key(meta))
    if meta.conversation and not meta.continues:
        keys.append(_key("declared", meta.conversation))
    return keys


def _content_keys(meta: Meta) -> list[str]:
    """Return the keys that a request's own text gives of the one before it, likeliest first."""
    dialogue = _dialogue(meta)
    keys = []
    for turns_back, start in enumerate(islice(_assistant_turns(dialogue), _TURNS_BACK)):
        keys += _answered_keys(dialogue, start)
        keys.append(_ending_key(dialogue[:start]))
        if turns_back == 0:
            keys.append(_prefix_key(meta, dialogue[start - 1]))
            keys += _reply_keys(meta, [dialogue[start].hash])
    if meta.marks and meta.marks.summarised:
        if meta.client:
            keys += [_key("summary", line) for line in meta.marks.opening]
        keys += _quoted_summary_keys(meta, meta.marks)
        if meta.client:
            keys.append(_key("long", _prompt_hash(meta)))
    elif meta.client and dialogue and not meta.is_side_call and not _has_history(dialogue):
        keys.append(_question_key(meta, dialogue))
    return keys


def _quoted_summary_keys(meta: Meta, own_marks: Marks) -> list[str]:
    """Return the keys of a call with the same prompt that wrote the summary which this quotes."""
    return [_key("summary", part, _prompt_hash(meta)) for part in own_marks.opening]


def remnants(meta: Meta) -> Remnants | None:
    """Return what may link a request that repeats no exchange, unless ids link it instead."""
    if meta.marks is None or meta.client or meta.session or meta.conversation or meta.continues:
        return None
    dialogue = _dialogue(meta)
    start = next(_assistant_turns(dialogue), 0)
    calls = [block for block in dialogue[start:] if block.kind == "tool_call"][:1]
    return Remnants(
        app=app_key(meta),
        calls=[_key("call", call.call_id or "", call.name or "") for call in calls],
        kept=[_ending_of_reply_key(meta.marks.kept)] if meta.marks.kept else [],
        quoted=[_ending_of_reply_key(ending) for ending in meta.marks.quoted],
        is_compacted=meta.marks.summarised or any(b.name == SUMMARY_NAME for b in meta.blocks),
    )


def app_key(meta: Meta) -> str:
    """Return what tells one app's requests from another's: how their prompt or tools begin."""
    for block in meta.blocks:
        if block.kind in ("system", "tools"):
            return _key("app", block.head[:_APP_NAME_LENGTH])
    return ""


def proofs(meta: Meta) -> list[str]:
    """Return those keys of `seeks` that show which request came just before, whatever the time."""
    if meta.continues:
        return [_key(meta.continues)]
    if meta.is_side_call:
        return []
    dialogue = _dialogue(meta)
    start = next(_assistant_turns(dialogue), None)
    keys = []
    if start is not None:
        keys = [*_answered_keys(dialogue, start), _prefix_key(meta, dialogue[start - 1])]
    elif meta.marks and meta.marks.summarised:
        keys = _quoted_summary_keys(meta, meta.marks)
    return _within_session(meta, keys)


def _assistant_turns(dialogue: list[BlockRow]) -> Iterator[int]:
    """Yield where each of the assistant's answers starts, latest first."""
    for index in reversed(range(1, len(dialogue))):
        if dialogue[index].role in MODEL_ROLES and dialogue[index - 1].role not in MODEL_ROLES:
            yield index


def _answered_keys(dialogue: list[BlockRow], start: int) -> list[str]:
    """Return the keys of the request that drew the answer at `start`, together with that answer."""
    # A reply is known by its text or its first call, so two blocks are enough.
    reply = [block for block in dialogue[start : start + 2] if block.role in MODEL_ROLES]
    return _exchange_keys(dialogue[start - 1], [block.call_id or block.hash for block in reply])


def seeks_starter(meta: Meta) -> list[str]:
    """Return the keys of the request that would have started this one as a sub-agent."""
    if meta.parent_session:
        return [_session_key(meta.parent_session)]
    if meta.session and meta.client:  # Its client would have named a parent.
        return []
    if meta.marks is None or meta.marks.summarised:
        return []
    return [_key("task", line) for line in meta.marks.opening]


class Threads[T]:
    """Links captures in memory, if they come in order, with a value for each.

    It uses the index's keys, but never links a request to a conversation that a header declared.
    It holds at most `most` keys, and forgets the oldest. It follows a kept call or a quoted reply
    only if just one turn has given it.
    """

    def __init__(self, most: int = 20_000) -> None:
        self._values: OrderedDict[tuple[str | None, str], T] = OrderedDict()
        # By app and key. None stands for a remnant that several turns have given.
        self._by_remnant: OrderedDict[tuple[str, str], T | None] = OrderedDict()
        self._most = most

    def before(self, meta: Meta) -> T | None:
        """Return the value of the latest turn that led up to this capture."""
        for key in seeks(meta):
            if (meta.conversation, key) in self._values:
                return self._values[meta.conversation, key]
        if left := remnants(meta):
            for key in left.calls + left.quoted:
                if (left.app, key) in self._by_remnant:
                    return self._by_remnant[left.app, key]
        return None

    def add(self, meta: Meta, value: T) -> None:
        """Note a capture, so that `before` gives `value` for one that continues it.

        A side call passes on the value of the turn before it.
        """
        latest = self.before(meta) if meta.is_side_call else value
        if latest is None:
            return
        for key in offers(meta):
            self._values[meta.conversation, key] = latest
            self._values.move_to_end((meta.conversation, key))
        while len(self._values) > self._most:
            self._values.popitem(last=False)
        self._add_remnant(meta, latest)

    def _add_remnant(self, meta: Meta, value: T) -> None:
        dialogue = _dialogue(meta)
        if meta.reply is None or meta.session or not _has_history(dialogue):
            return
        for key in _remnant_keys(meta, meta.reply, dialogue)[:1]:
            own_key = (app_key(meta), key)
            self._by_remnant[own_key] = None if own_key in self._by_remnant else value
        while len(self._by_remnant) > self._most:
            self._by_remnant.popitem(last=False)


def _dialogue(meta: Meta) -> list[BlockRow]:
    """Return the turns, without the exchanges that a client makes up in every conversation."""
    turns: list[BlockRow] = []
    for block in meta.blocks:
        if block.kind not in _DIALOGUE_KINDS:
            continue
        if block.role not in MODEL_ROLES or block.owners != ("client",):
            turns.append(block)
        elif turns and turns[-1].owners == ("client",):
            turns.pop()
    return turns


def ends_with_tool_result(meta: Meta) -> bool:
    return any(block.kind == "tool_result" for block in _dialogue(meta)[-1:])


def _has_history(dialogue: list[BlockRow]) -> bool:
    return any(block.role in MODEL_ROLES for block in dialogue)


def _within_session(meta: Meta, keys: list[str]) -> list[str]:
    if meta.session is None:
        return keys
    return [_key(meta.session, key) for key in keys]


def _ending_of_reply_key(ending: str) -> str:
    return f"~{ending}"  # It is a hash already.


def _session_key(session: str) -> str:
    return _key("session", session)


def _client_key(meta: Meta) -> str:
    """Return the key for the latest turn of a client, within one `ctxtap run` if it is in one."""
    return _key("client", meta.client or "", meta.recording or "")


def _question_key(meta: Meta, dialogue: list[BlockRow]) -> str:
    return _key("question", _client_key(meta), dialogue[-1].hash)


def _reply_keys(meta: Meta, reply_names: list[str]) -> list[str]:
    """Return the keys for a reply alone, for a client that may rewrite the turn before it."""
    if meta.client is None:
        return []
    return [_key("reply", meta.client, name) for name in reply_names]


def _exchange_keys(last_block: BlockRow, reply_names: list[str]) -> list[str]:
    """Return the keys for a request's last block together with the reply to it."""
    block_names = [last_block.hash]
    # A result is still known by its call when the app has since cut or cleared it. An id that
    # starts with "#" is one that we made up, and says nothing.
    if last_block.call_id and not last_block.call_id.startswith("#"):
        block_names.append(last_block.call_id)
    return [_key(*names) for names in product(block_names, reply_names)]


def _ending_key(dialogue: list[BlockRow]) -> str:
    """Return the key for a request's last two blocks, whatever the reply was."""
    return _key(*(block.hash for block in dialogue[-2:]))


def _prefix_key(meta: Meta, last_block: BlockRow) -> str:
    """Return the key for the whole of a request, model and all, whatever the reply was."""
    return _key("prefix", meta.model or "", last_block.prefix_hash)


def _prompt_hash(meta: Meta) -> str:
    """Return the hash of the first tool or system block, which tells one agent from another."""
    for block in meta.blocks:
        if block.kind in ("system", "tools"):
            return block.hash
    return ""


def _longest_line_hashes(text: str, count: int) -> list[str]:
    """Return hashes of the longest lines of prose in a text."""
    lines = [line.strip() for line in text[:_SCANNED_LENGTH].splitlines()]
    prose = [line for line in lines if len(line) >= _SHORTEST_LINE and " " in line]
    longest = heapq.nlargest(count, prose, key=len)
    return [_key(line[-_LINE_END_LENGTH:])[:_LINE_HASH_LENGTH] for line in longest]


def _key(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_KEY_LENGTH]
