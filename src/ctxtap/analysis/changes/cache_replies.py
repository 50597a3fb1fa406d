"""What a reply says of the prompt cache besides its counts: what applied, and why it missed."""

import re
from typing import NamedTuple

from ctxtap.analysis.changes.cached_prefix import ComparedPrefix, model_of
from ctxtap.store.capture import Capture
from ctxtap.store.derive import response_events
from ctxtap.wire.json_values import as_object, as_text, first_text, object_at
from ctxtap.wire.prompt_cache import APPLIED_FIELDS, CacheRules, cache_rules
from ctxtap.wire.unseen.exchange import Exchange

_REASON = re.compile(r"[a-z_]{1,60}")
# With these, Anthropic says that it has no diagnosis.
_NO_DIAGNOSIS = ("unavailable", "previous_message_not_found")


class Diagnosis(NamedTuple):
    """The provider's own reason for a miss."""

    reason: str
    """In the provider's spelling, such as `tools_changed`."""
    is_of_same_pair: bool
    """Whether it compared the two requests that we did. The client names the earlier one."""

    @property
    def sentence(self) -> str:
        if self.is_of_same_pair:
            return f"The provider's own reason is `{self.reason}`."
        return f"Against another earlier request, the provider's reason is `{self.reason}`."


def applied_rules(capture: Capture) -> CacheRules:
    """Return a request's rules, with the settings that its reply says were applied."""
    applied = {}
    if capture.meta.format.startswith("openai"):
        exchange = _exchange(capture)
        applied = {name: value for name in APPLIED_FIELDS for value in exchange.reply_fields(name)}
    return cache_rules(capture.parsed, model_of(capture.meta), applied)


def diagnosis_of(compared: ComparedPrefix) -> Diagnosis | None:
    """Return the reason in the later reply, if its request asked for one and got it."""
    exchange = _exchange(compared.after)
    earlier_id = first_text(
        exchange.setting("diagnostics").get("previous_message_id"),
        exchange.setting("prompt_cache_options").get("comparison_response_id"),
    )
    if not earlier_id:
        return None
    earlier_reply = compared.before.meta.reply
    is_of_same_pair = earlier_reply is not None and earlier_reply.id == earlier_id
    reason = miss_reason(compared.after)
    return Diagnosis(reason, is_of_same_pair) if reason else None


def miss_reason(capture: Capture) -> str | None:
    """Return the reason that a reply gives for a miss, in the provider's spelling."""
    for reason in reversed(_reasons(_exchange(capture))):
        if _REASON.fullmatch(reason) and reason not in _NO_DIAGNOSIS:
            return reason
    return None


def _reasons(exchange: Exchange) -> list[str]:
    """Return each reason that a reply gives, in Anthropic's field or in OpenAI's."""
    anthropic = [
        object_at(as_object(each), "cache_miss_reason").get("type")
        for each in exchange.reply_fields("diagnostics")
    ]
    openai = [
        as_object(each).get("reason") for each in exchange.reply_fields("prompt_cache_diagnostics")
    ]
    return [as_text(reason) for reason in anthropic + openai]


def _exchange(capture: Capture) -> Exchange:
    return Exchange(
        capture.parsed.data,
        origin="",
        read_events=lambda: response_events(capture.meta, capture.response_body()),
        window=lambda: capture.meta.tokens.window,
    )
