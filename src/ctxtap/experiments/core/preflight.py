"""What a run refuses, and what it warns of, before it spends anything."""

import difflib
import re
from collections.abc import Iterator, Sequence

from ctxtap.checks.base import BrokenCheckError
from ctxtap.checks.checks import Checks
from ctxtap.context.masks import MASK_OF_WARNING
from ctxtap.context.model import Notice
from ctxtap.context.unrecorded import in_words
from ctxtap.errors import InputError
from ctxtap.experiments.core.options import RunOptions
from ctxtap.masking.masker import Masker
from ctxtap.sampling import destination
from ctxtap.store.capture import Capture
from ctxtap.text import clip

# Warnings of a capture which mean that a replay is not quite the request that the app sent.
_CHANGED_BODY_CODES = ("masked", "redacted", "rebuilt", "joined")


def refuse_unsafe_captures(captures: Sequence[Capture], options: RunOptions) -> None:
    """Refuse captures that cannot be replayed together, or not without acting on the world."""
    first = captures[0]
    for capture in captures:
        request = capture.request
        if _address(capture, options) != _address(first, options):
            raise InputError(
                f"{capture.id} and {first.id} go to different models or addresses. "
                "Replay them apart, or if they have one format, give --model and --upstream."
            )
        for role, model in (("judge", options.judge_model), ("writer", options.writer_model)):
            is_another = model not in (None, options.model or request.context.model)
            if is_another and not destination.names_model_in_body(capture.meta, request):
                raise InputError(
                    f"This API names its model in the URL, so the {role} is that model. "
                    f"Drop --{role}-model."
                )
        effects = request.side_effects
        if effects and not options.allow_side_effects:
            raise InputError(
                f"Every replay would make the provider act again, through {', '.join(effects)}. "
                "If that is safe, add --allow-side-effects."
            )


def refuse_missing_tools(checks: Checks, captures: Sequence[Capture], added_text: str = "") -> None:
    """Refuse an --expect-tool that no reply could pass, because no request offers that tool.

    `added_text` is whatever the user's edits put into the requests, which may define a tool.
    """
    for name in checks.values("expect_tool"):
        if _mentions(added_text, name):
            continue
        if all("tools" in capture.meta.unrecorded for capture in captures):
            raise InputError(
                f"--expect-tool {name!r} cannot be tested, because the log does not record the "
                "tools, and a replay would offer none. Record the call with `ctxtap run`."
            )
        if any(_may_call(capture, name) for capture in captures):
            continue
        raise InputError(
            f"--expect-tool {name!r} can never pass, because the request offers no such tool. "
            + _tool_name_hint(captures[0], name)
        )


def warnings_about_checks(checks: Checks, capture: Capture) -> Iterator[Notice]:
    """Yield the signs that the checks do not describe the failure. Refuse a check that breaks."""
    if not checks:
        return
    if checks.only_reject:
        yield Notice(
            "reject-only",
            "These checks also pass when the model does nothing. Read the sample replies, "
            "or add --when REGEX or an --expect.",
        )
    for name in checks.values("reject_tool"):
        if not _may_call(capture, name):
            yield Notice(
                "unknown-tool",
                f"--reject-tool {name!r} names no tool of the request, so it is unlikely to fail. "
                + _tool_name_hint(capture, name),
            )
    if capture.reply.state != "complete":
        return
    try:
        outcome = checks.evaluate(capture.reply).outcome
    except BrokenCheckError as error:
        raise InputError(f"On the captured reply, {error}.") from error
    question = "Do they describe the failure you saw?"
    if outcome == "not-applicable":
        yield Notice(
            "captured-reply-passes", f"The captured reply does not match --when. {question}"
        )
    elif outcome == "pass" and not checks.values("judge"):
        yield Notice(
            "captured-reply-passes",
            f"The captured reply passes these checks: “{clip(_reply_line(capture))}”. Is "
            f"{capture.id} the call that failed? `ctxtap ls --failing`, with the same checks, "
            "lists the replies that fail them.",
        )


def _reply_line(capture: Capture) -> str:
    calls = [f"→ {call.name}" for call in capture.reply.tool_calls]
    return " ".join([capture.reply.text, *calls])


def warnings_about_capture(capture: Capture, model: str | None) -> Iterator[Notice]:
    """Yield the ways in which a replay on `model` differs from the call that was captured."""
    original = capture.request.context.model
    if original and model != original:
        yield Notice(
            "other-model", f"The results are evidence about {model}, not about {original}."
        )
    if capture.meta.unrecorded:
        yield Notice(
            "unrecorded",
            "This is not the request that was sent: its log does not record "
            f"{in_words(capture.meta.unrecorded)}, so a replay goes without.",
        )
    for warning in capture.meta.warnings:
        if warning.code == "side-call":
            yield warning
        if warning.code in _CHANGED_BODY_CODES:
            message = warning.message
            if warning.code in MASK_OF_WARNING:
                message += f" A replay sends {MASK_OF_WARNING[warning.code]} in its place."
            yield Notice(warning.code, message)


def warnings_about_masks(capture: Capture, options: RunOptions, masker: Masker) -> Iterator[Notice]:
    """Yield the ways in which masks may mislead the user of a run."""
    if capture.meta.has_warning("redacted", "redacted-response") and not masker.redacts:
        yield Notice(
            "replies-not-redacted",
            "The capture was redacted, but this run has no patterns, so it stores its replies "
            "as they come. Give --redact again, or set redact in ctxtap.toml.",
        )
    typed = str(options.checks.to_dict())
    for label in MASK_OF_WARNING.values():
        if label in typed:
            yield Notice(
                "mask-in-check",
                f"A check holds {label}. If it comes from a stored command, "
                "put the real text back: checks judge replies before they are masked.",
            )


def _mentions(text: str, tool: str) -> bool:
    """Return whether a text holds a tool's name as a whole word."""
    return bool(re.search(rf"(?<!\w){re.escape(tool)}(?!\w)", text))


def _address(capture: Capture, options: RunOptions) -> tuple[str, str | None]:
    """Return the URL and the model that a capture's replays would go to."""
    request = capture.request
    target = destination.resolve(capture.meta, request.format, options.destination, options.model)
    return target.url, options.model or request.context.model


def _may_call(capture: Capture, name: str) -> bool:
    """Return whether a reply to this request could call the tool.

    When in doubt it says yes, so that a check is refused only if it certainly cannot pass.
    """
    request = capture.request
    context = request.context
    # Stored history and server-side tools can both bring tools that the request does not list.
    server_holds_history = context.hidden is not None
    has_server_tools = bool(request.side_effects)
    if server_holds_history or has_server_tools:
        return True
    if any(call.name == name for call in capture.reply.tool_calls):
        return True
    if any(block.name == name for block in context.of_kind("tools", "tool_call")):
        return True
    if not context.of_kind("tools"):
        # Some servers turn text into calls of tools that the prompt only describes.
        return any(_mentions(block.text, name) for block in context.blocks)
    # A definition can stand inside a namespace, or in the result of a search for tools. There it
    # is JSON inside a string, so its quotes may be escaped.
    definition = re.compile(rf'"name\\?":\s*\\?"{re.escape(name)}\\?"')
    return bool(definition.search(request.body.decode(errors="replace")))


def _tool_name_hint(capture: Capture, wanted: str) -> str:
    """Return a sentence that suggests the nearest tool's name, or else lists the tools."""
    names = [block.name for block in capture.request.context.of_kind("tools") if block.name]
    if not names:
        return "It has no tools at all, so check the reply's text with --expect."
    nearest = difflib.get_close_matches(wanted, names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Name one of its tools: {clip(', '.join(names), 300)}."
