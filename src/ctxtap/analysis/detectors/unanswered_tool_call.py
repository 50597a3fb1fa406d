"""`unanswered-tool-call`: a call with no result, a result with no call, or an id used twice."""

from collections.abc import Iterator

from ctxtap.analysis.block_names import block_name
from ctxtap.analysis.detectors.base import DetectorInput, Finding
from ctxtap.context.model import Block
from ctxtap.text import clip
from ctxtap.wire import gemini_fields
from ctxtap.wire.formats.block_builder import lookup
from ctxtap.wire.formats.registry import Request
from ctxtap.wire.json_values import as_list, as_object

# The types of the calls that the app must answer. The provider answers the others, in its own time.
_APP_CALLS = (
    *("function", "custom", "tool_use", "function_call", "custom_tool_call"),
    *("computer_call", "local_shell_call", "apply_patch_call"),
)
# These refuse a request in which another turn stands between a call and its result.
_STRICT_FORMATS = ("openai-chat", "anthropic-messages", "bedrock-converse")
_KEEP_TOGETHER = "Keep each call and its result together when you trim, store or sort the history."


def detect(given: DetectorInput) -> Iterator[Finding]:
    request = given.capture.parsed
    if "history" in request.context.unrecorded:
        return
    first_calls: dict[str, Block] = {}
    waiting: dict[str, Block] = {}
    last_turn: Block | None = None
    for block in request.context.blocks:
        if block.kind == "tool_call" and block.call_id:
            first = first_calls.setdefault(block.call_id, block)
            if first is not block and _is_for_the_app(request, block):
                yield _reused(first, block)
            replaced = waiting.pop(block.call_id, None)
            if replaced and replaced.message != block.message:
                yield from _unanswered(request, replaced)
            waiting[block.call_id] = block
        elif block.kind == "tool_result":
            call = _take_call(waiting, block)
            if call is None:
                yield from _uncalled(request, block, first_calls.get(block.call_id or ""))
            elif last_turn and last_turn.index > call.index and not block.by_model:
                yield from _parted(request, call, last_turn, block)
        elif block.kind in ("user", "history") and not block.by_model:
            last_turn = block
    for call in waiting.values():
        yield from _unanswered(request, call)


def _take_call(waiting: dict[str, Block], result: Block) -> Block | None:
    """Remove and return a result's call. Where either has no id, that is the oldest call."""
    if result.call_id in waiting:
        return waiting.pop(result.call_id)
    oldest = next(iter(waiting), None)
    if oldest is not None and (not result.call_id or _is_made_up(oldest)):
        return waiting.pop(oldest)
    return None


def _reused(first: Block, again: Block) -> Finding:
    message = f"{_name(again)} uses the id of {first.id} again."
    return _finding(message, [first, again], "Give each call an id of its own.")


def _unanswered(request: Request, call: Block) -> Iterator[Finding]:
    if not call.unseen and _is_for_the_app(request, call) and not _refers_to_stored(request):
        fix = "Send a result for every call, even one that failed or was cancelled."
        yield _finding(f"{_name(call)} has no result.", [call], fix)


def _uncalled(request: Request, result: Block, call: Block | None) -> Iterator[Finding]:
    # The older `function` role needs no call, and a provider pairs its own results itself.
    if result.unseen or result.by_model or result.role == "function":
        return
    if call is not None:
        # Codex sends a running tool's further output under the same id.
        if request.format.name != "openai-responses":
            message = f"{_name(result)} is a second result for {call.id}."
            yield _finding(message, [call, result], "Send one result for each call.")
    elif not request.context.hidden and not _refers_to_stored(request):
        yield _finding(f"{_name(result)} has no call before it.", [result], _KEEP_TOGETHER)


def _parted(request: Request, call: Block, turn: Block, result: Block) -> Iterator[Finding]:
    if request.format.name in _STRICT_FORMATS and turn.message != result.message:
        message = f"{turn.id} stands between {_name(call)} and its result, {result.id}."
        yield _finding(message, [call, turn, result], _KEEP_TOGETHER)


def _is_for_the_app(request: Request, call: Block) -> bool:
    element = as_object(lookup(request.data, call.node or ()))
    if request.format.name == "gemini":
        return bool(gemini_fields.get(element, "functionCall"))
    call_type = as_object(element.get("toolUse", element)).get("type")
    return call_type is None or call_type in _APP_CALLS


def _refers_to_stored(request: Request) -> bool:
    """Return whether the request names items that the server holds, which may be the other half."""
    return bool(request.context.hidden) and any(
        as_object(item).get("type", "item_reference") == "item_reference" and "role" not in item
        for item in map(as_object, as_list(request.data.get("input")))
    )


def _is_made_up(call_id: str) -> bool:
    return call_id.startswith("#")


def _name(block: Block) -> str:
    name = block_name(block.id, block.kind, block.name)
    if not block.call_id or _is_made_up(block.call_id):
        return name
    return f"{name}, id “{clip(block.call_id)}”,"


def _finding(message: str, blocks: list[Block], fix: str) -> Finding:
    return Finding("unanswered-tool-call", message, [block.id for block in blocks], fix)
