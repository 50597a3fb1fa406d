"""Works out the metadata and the texts that follow from a capture's bodies.

A body that cannot be parsed gets a warning and is kept: a parser's failure never loses a capture.
No function here changes the metadata that it is given, except where its docstring says so.

The parsers are imported where they are used, since `set_window` and `reply_row` need none of them.
"""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import msgspec

from ctxtap.clients.identity import Identity
from ctxtap.context import model_table
from ctxtap.context.masks import MASK_OF_WARNING
from ctxtap.context.model import Block, Context, Notice
from ctxtap.context.plaintext import reply_text
from ctxtap.context.reply import Reply
from ctxtap.context.unrecorded import holding_prose
from ctxtap.errors import InputError, LimitError
from ctxtap.store import conversations
from ctxtap.store.block_table import count_tokens, render_blocks
from ctxtap.store.meta import BlockRow, Meta, RawMeta, ReplyRow, Response, Tokens
from ctxtap.store.reading import READING
from ctxtap.text import clip, printable
from ctxtap.wire import content_encoding, urls
from ctxtap.wire.json_values import Json, first_text, read_object

if TYPE_CHECKING:
    from ctxtap.wire.formats.registry import Request

_LEADING_CLOSING_TAGS = re.compile(r"^(?:</[\w-]+>\s*)+(?=\S)")
_CONTINUING_FIELDS = ("previous_response_id", "previous_interaction_id")
# Enough of the question for any list to show.
_QUESTION_LENGTH = 200
# Headroom under this share of the window earns a warning. A judgement: our count can be that far
# from the provider's.
_LOW_HEADROOM_SHARE = 0.05
# Tokenizers differ by tens of percent, so a server that reports under half of the text has dropped
# some of it.
_TRUNCATED_SHARE = 0.5
# In a short request, a few tokens are a large share. A judgement: a smaller gap proves nothing.
_TRUNCATED_TOKENS = 200
# A server that cuts a request to fit counts all of its window, or nearly. Ollama may count a few
# tokens more. Such a count is a sign if the text is longer than tokenizers usually differ by.
_USUAL_WINDOWS = tuple(2**power for power in range(9, 19))
_FULL_SHARE = 0.98
_TOKENS_OVER_WINDOW = 4
_OVERFLOW = 1.25


@dataclass(frozen=True)
class _ParsedBody:
    """As much as could be read of a request body."""

    context: Context
    data: Json | None
    """None if the body is not a JSON object."""
    side_effects: list[str] | None = None
    """None if the body could not be parsed."""
    problem: str | None = None
    identity: Identity = field(default_factory=Identity)
    request: "Request | None" = None


def derive_request(
    raw: RawMeta, body: bytes, response: bytes = b"", rough: bool = False, served: str | None = None
) -> tuple[Meta, str, "Request | None"]:
    """Return the metadata, the text of `context.txt`, and the request if it could be parsed.

    The response helps to tell the format when the path does not, and which blocks the model saw.
    With `rough`, tokens are only estimated and no window is looked up, which loads neither a
    tokenizer nor the model catalogue. `served` is what `served_model` gave, once there is a reply.
    """
    parsed = _parse_body(raw, body, response, rough, served)
    context = parsed.context
    rows, text = render_blocks(context)
    meta = Meta(
        **raw.copy().raw_fields(),
        **msgspec.structs.asdict(parsed.identity),
        reading=READING,
        format=context.format,
        model=context.model,
        blocks=rows,
        server_text=None if context.hidden else context.server_text,
        question=_question(context),
        tokens=count_tokens(context),
        marks=conversations.marks(context),
    )
    if parsed.data is None:
        meta.undetermined += ("continues",)
    else:
        meta.continues = first_text(*map(parsed.data.get, _CONTINUING_FIELDS)) or None
    if parsed.side_effects is None:
        meta.undetermined += ("side_effects",)
    else:
        meta.side_effects = parsed.side_effects

    meta.drop_warnings("unparsed")
    if parsed.problem is not None:
        meta.warn("unparsed", parsed.problem)
    if held_by := context.hidden or context.server_text:
        message = f"Part of the context is held on the server ({held_by})."
        meta.warn("server-history", message)
    set_window(meta, _window(meta, meta.model, rough, served))
    return meta, text, parsed.request


def served_model(meta: Meta) -> str | None:
    """Return the model that the reply names, if the request names only a deployment or an alias."""
    served = model_table.served_model(meta.model, meta.reply.model if meta.reply else None)
    return None if served == meta.model else served


def needs_response(meta: RawMeta, body: bytes) -> bool:
    """Return whether `derive_request` may read a request otherwise once it has the response."""
    from ctxtap.wire import unseen
    from ctxtap.wire.formats import registry

    return not registry.format_of_path(meta.path or "") or unseen.depends_on_reply(body)


def with_stored_marks(request: "Request", meta: Meta) -> "Request":
    """Return a parsed request with what only its capture knows: owners, unseen blocks and gaps."""
    from ctxtap.clients.reading import as_sent_by

    context = replace(as_sent_by(meta.client, request.context), unrecorded=meta.unrecorded)
    blocks = context.blocks
    if len(blocks) == len(meta.blocks):
        blocks = tuple(map(_marked_like, blocks, meta.blocks))
    masks = tuple(label for code, label in MASK_OF_WARNING.items() if meta.has_warning(code))
    framing = meta.tokens.by_kind.get("framing", 0) if meta.tokens.unseen else context.framing
    return replace(request, context=replace(context, blocks=blocks, framing=framing, masks=masks))


def _marked_like(block: Block, row: BlockRow) -> Block:
    if row.unseen:
        return block.as_unseen(row.unseen, row.seen_spans)
    if row.maybe_unseen:
        return block.as_maybe_unseen(row.maybe_unseen, row.seen_spans)
    return block


def derive_reply(request_meta: Meta, response: bytes) -> tuple[Meta, str]:
    """Return the metadata with the reply and the final state, and the text of `reply.txt`."""
    reply, problem = read_reply(request_meta, response)
    meta = request_meta.copy()
    if problem is not None:
        meta.warn(problem.code, problem.message)
    meta.state = reply.state
    meta.reply = ReplyRow.of(reply)
    meta.tokens = msgspec.structs.replace(meta.tokens, reported=reply.usage.context)
    set_window(meta, meta.tokens.window)
    # A log may hold turns that its client had cleared or cut before it sent the request.
    if _server_dropped_text(meta.tokens) and not holding_prose(meta.unrecorded):
        meta.warn(
            "server-truncated",
            f"The server reported {meta.tokens.reported:,} input tokens, "
            f"but about {meta.tokens.total:,} were sent. "
            "It probably cut the context to fit, or its chat template drops a part.",
        )
    if reply.hit_token_limit:
        meta.warn("reply-truncated", "The reply stopped at its token limit.")
    return meta, printable(reply_text(reply))


def read_reply(meta: Meta, body: bytes) -> tuple[Reply, Notice | None]:
    """Return the reply in a response body, and a warning if the body could not be read."""
    from ctxtap.wire.formats import registry

    response = meta.response
    if response is None:
        return Reply("pending"), None
    if response.status is None:
        hung_up = "client disconnected" in (response.transport_error or "").lower()
        return Reply("cut" if hung_up else "failed", error=response.transport_error), None
    body = _decoded(response, body)
    ended = response.transport_error is None
    try:
        if response.assembled:
            return Reply.from_fields(read_object(body)), None
        format = registry.FORMATS.get(meta.format)
        return registry.read_reply(format, response.status, body, ended), None
    except Exception as error:
        message = f"The response is stored, but reading it failed: {error!r}"
        status_only = registry.read_reply(None, response.status, b"", ended)
        return status_only, Notice("unparsed-reply", message)


def reply_row(reply: Reply) -> dict[str, Any]:
    """Return a reply as the JSON object that `meta.json` has for it."""
    return ReplyRow.of(reply).to_dict()


def set_window(meta: Meta, window: int | None) -> None:
    """Change `meta` to have this window, with the headroom and the warning that follow from it."""
    meta.drop_warnings("low-headroom")
    tokens = meta.tokens
    if window is None:
        meta.tokens = msgspec.structs.replace(tokens, window=None, headroom=None)
        return
    used = tokens.reported or tokens.total
    headroom = window - used - (tokens.reserved or 0)
    subject = "With its reserved output, the request"
    bound = f"a window of {window:,}"
    limit = _input_limit(meta, window)
    if limit and limit - used < headroom:
        headroom = limit - used
        subject = "The request"
        bound = f"the model's input limit of {limit:,}"
    meta.tokens = msgspec.structs.replace(tokens, window=window, headroom=headroom)
    if headroom < window * _LOW_HEADROOM_SHARE:
        margin = f"{headroom:,} tokens left in" if headroom >= 0 else f"{-headroom:,} tokens over"
        meta.warn("low-headroom", f"{subject} has {margin} {bound}.")


def _input_limit(meta: Meta, window: int) -> int | None:
    """Return the input limit of the model that answered, or else of the one that was asked for."""
    answered_by = meta.reply.model if meta.reply else None
    limit = model_table.input_limit(answered_by, window)
    return limit or model_table.input_limit(meta.model, window)


def _parse_body(
    raw: RawMeta, body: bytes, response: bytes, rough: bool, served: str | None
) -> _ParsedBody:
    from ctxtap.clients.base import Call
    from ctxtap.clients.reading import as_sent_by
    from ctxtap.clients.registry import identify
    from ctxtap.context.token_counts import ROUGH
    from ctxtap.wire.formats import registry

    data: Json | None = None
    path = raw.path or ""
    try:
        data = read_object(body)
        format = registry.recognise(path, data, response)
        counter = ROUGH if rough else None
        request = registry.parse(body, path, format, data, raw.split, counter, served)
        context = _with_all_marks(request, raw, response, served)
        identity = identify(Call(raw.headers, data, context), raw.logged)
        context = as_sent_by(identity.client, context)
        request = replace(request, context=context)
        return _ParsedBody(context, data, request.side_effects, identity=identity, request=request)
    except LimitError as error:
        empty = Context(registry.UNKNOWN, None, (), "not counted")
        return _ParsedBody(empty, data, problem=str(error))
    except InputError as error:
        problem = f"{error} It is stored whole and can be searched."
    except Exception as error:
        problem = f"The request is stored whole, but parsing it failed: {error!r}"
    readable = b"" if raw.still_encoded else body
    return _ParsedBody(registry.unparsed(readable, data), data, problem=problem)


def _with_all_marks(
    request: "Request", raw: RawMeta, response: bytes, served: str | None
) -> Context:
    """Return the request's context, with the blocks that the model did not see marked."""
    from ctxtap.wire import unseen
    from ctxtap.wire.unseen.exchange import Exchange

    exchange = Exchange(
        request.data,
        urls.origin(raw.url or ""),
        read_events=lambda: response_events(raw, response),
        window=lambda: _window(raw, request.context.model, rough=False, served=served),
    )
    return unseen.settle(request.context, request.format, exchange)


def response_events(raw: RawMeta, response: bytes) -> list[Json]:
    """Return the events of a successful response that is stored as the provider sent it."""
    from ctxtap.wire.formats import registry

    ending = raw.response
    if ending is None or ending.status != 200 or ending.assembled:
        return []
    return [chunk.data for chunk in registry.chunks_of(_decoded(ending, response)) if chunk.data]


def _decoded(response: Response, body: bytes) -> bytes:
    if not response.still_encoded:
        return body
    return content_encoding.decode(body, response.headers.get("content-encoding", "")).data


def _question(context: Context) -> str:
    """Return the last paragraph of the user's latest text, shortened."""
    last_paragraph = _latest_typed_text(context).strip().rpartition("\n\n")[2]
    return clip(_LEADING_CLOSING_TAGS.sub("", last_paragraph), _QUESTION_LENGTH)


def _latest_typed_text(context: Context) -> str:
    """Return the user's latest text, without what a known client wrote in their name."""
    if context.client is None:
        user_blocks = context.of_kind("user")
        return user_blocks[-1].text if user_blocks else ""
    for block in reversed(context.of_kind("history", "user")):
        for passage in reversed(block.owned_passages):
            if passage.owner == "user":
                return passage.text
    return ""


def _window(meta: RawMeta, model: str | None, rough: bool, served: str | None = None) -> int | None:
    """Return the window that the request declared, or the configured one, or the model's own."""
    from ctxtap.config import Config

    configured = Config(windows=meta.windows)
    chosen = meta.window or configured.window(model) or (served and configured.window(served))
    if chosen:
        return chosen
    if rough:
        return None
    return model_table.window(served or model, urls.origin(meta.url or ""))


def _server_dropped_text(tokens: Tokens) -> bool:
    """Return whether the provider counted too few tokens for even the plain text."""
    if not tokens.reported or tokens.reported >= tokens.text - _TRUNCATED_TOKENS:
        return False
    if tokens.reported < tokens.text * _TRUNCATED_SHARE:
        return True
    return tokens.text > tokens.reported * _OVERFLOW and _fills_a_window(tokens.reported, tokens)


def _fills_a_window(count: int, tokens: Tokens) -> bool:
    """Return whether a count is at or just under a window's size, or that less the reply's room."""
    windows = (*_USUAL_WINDOWS, tokens.window or 0)
    sizes = [window - reserved for window in windows for reserved in (0, tokens.reserved or 0)]
    return any(size * _FULL_SHARE <= count <= size + _TOKENS_OVER_WINDOW for size in sizes)
