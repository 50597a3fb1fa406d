"""Why a request read little from the prompt cache although its prefix held."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxtap.analysis.changes.cache_reasons import CacheCause
from ctxtap.analysis.changes.cache_replies import applied_rules, diagnosis_of
from ctxtap.analysis.changes.cached_prefix import (
    MISSED_BELOW,
    ComparedPrefix,
    model_of,
    static_rows,
    usage_of,
)
from ctxtap.analysis.changes.diff import settings_changes
from ctxtap.context.masks import masks_in
from ctxtap.context.unseen_reasons import WORDINGS
from ctxtap.store.capture import Capture
from ctxtap.wire.prompt_cache import USUAL_MINUTES, CacheRules, smallest_prefix, turns_cache_off

# The starts of the names of settings that a provider writes into the prompt, or picks a cache by.
_TOOL_CHOICE_SETTINGS = (
    "tool_choice",
    "parallel_tool_calls",
    "toolConfig.toolChoice",
    "toolConfig.functionCallingConfig",
    "toolConfig.function_calling_config",
    "tool_config.functionCallingConfig",
    "tool_config.function_calling_config",
    "generation_config.tool_choice",
)
_BREAKING_SETTINGS = (
    *_TOOL_CHOICE_SETTINGS,
    "thinking",
    "reasoning",
    "output_config.effort",
    "speed",
    "verbosity",
    "text.verbosity",
    "response_format",
    "prompt_cache_key",
    "additionalModelRequestFields.thinking",
    "additionalModelRequestFields.output_config",
)
_BREAKING_SETTINGS_OF_OPENAI = ("service_tier",)
# To write out a setting's default changes nothing.
_DEFAULT_VALUES = {
    "(unset)",
    "auto",
    "default",
    "standard",
    str({"auto": {}}),
    str({"mode": "AUTO"}),
}
# For some of our reasons, the providers' that say the same. Anthropic's model includes its speed.
_AGREEING_REASONS = {
    "settings": (
        "model_changed",
        "prompt_cache_key_changed",
        "reasoning_effort_changed",
        "service_tier_changed",
        "text_format_changed",
        "verbosity_changed",
    ),
    "server-edit": ("messages_changed", "input_changed", "context_compacted"),
}
# How many blocks back from a marker Claude looks for an earlier request's prefix.
_LOOKBACK = 20

TURNS_CACHE_OFF = "turns caching off with `cache_control`"


class Miss(NamedTuple):
    cause: CacheCause
    expected: int
    """What could have been read, in the provider's tokens."""


class _Voiding(NamedTuple):
    """A changed setting that voids the cached prefix, or the end of it."""

    setting: str
    kept: int
    """The tokens that stay cached."""


def find_miss(compared: ComparedPrefix) -> Miss | None:
    """Return the miss of a prefix that held, if the provider says that it did not read it."""
    before = compared.before
    cached = usage_of(compared.after.meta).cached
    if cached is None or before.meta.state != "complete":
        return None
    if compared.after.meta.unrecorded:  # What its log leaves out may have broken the prefix.
        return None
    minimum = smallest_prefix(model_of(compared.after.meta))
    shared = compared.reported_size(compared.new[: compared.length])
    if shared < minimum or (cached >= shared * MISSED_BELOW and shared - cached < minimum):
        return None

    if turns_cache_off(compared.after.parsed):
        return _miss(CacheCause("cache-off", f": it {TURNS_CACHE_OFF}."), cached, shared)
    if turns_cache_off(before.parsed):
        why = f": the earlier request {TURNS_CACHE_OFF}."
        return _miss(CacheCause("cache-off", why), cached, shared)

    rules = applied_rules(before)
    marked = compared.reported_size(compared.before_end(rules.end))
    stored = stored_tokens(before, rules)
    expected = min(marked, stored or marked)
    if expected >= minimum:
        cause = _why_missed(compared, rules, cached)
        # Only the provider's own count of what it stored can show that a smaller part was missed.
        is_partly_missed = bool(stored) and expected - cached >= minimum
        if cached < expected * MISSED_BELOW or (is_partly_missed and cause.reason != "missed"):
            return _miss(cause, cached, expected)

    unmarked = shared - marked
    if unmarked >= minimum and shared - cached >= unmarked * MISSED_BELOW:
        return _miss(_no_marker(rules), cached, shared)
    if marked < minimum and cached < shared * MISSED_BELOW:
        why = f": its last cache marker comes before the {minimum:,} tokens that this model needs."
        return _miss(CacheCause("no-marker", why), cached, shared)
    return None


def stored_tokens(capture: Capture, rules: CacheRules) -> int | None:
    """Return how much a request left in the cache, if the provider reports that."""
    usage = usage_of(capture.meta)
    if not rules.needs_markers or usage.cache_written is None:
        return None
    return (usage.cached or 0) + usage.cache_written or None


def _miss(cause: CacheCause, cached: int, expected: int) -> Miss:
    """Return a miss. The cause's explanation is the rest of a sentence, which this begins."""
    held = (
        f"The prefix held, yet only {cached:,} of about {expected:,} tokens "
        "were read from the cache"
    )
    return Miss(CacheCause(cause.reason, held + cause.explanation), expected)


def _no_marker(rules: CacheRules) -> CacheCause:
    rule = ": this API caches only up to a cache marker"
    if not rules.breakpoints:
        return CacheCause("no-marker", f"{rule}, and a request had none.")
    return CacheCause("no-marker", f"{rule}, and the history after b{rules.end - 1} had none.")


def _why_missed(compared: ComparedPrefix, rules: CacheRules, cached: int) -> CacheCause:
    """Return why a prefix that the earlier request had cached was not read.

    We infer a cause and the provider knows it, so its reason overrules ours.
    """
    cause = _inferred_cause(compared, rules, cached)
    diagnosis = diagnosis_of(compared)
    if diagnosis is None or not diagnosis.is_of_same_pair:
        return cause
    if diagnosis.reason in _AGREEING_REASONS.get(cause.reason, ()):
        return cause
    return CacheCause("reported", ".")


def _inferred_cause(compared: ComparedPrefix, rules: CacheRules, cached: int) -> CacheCause:
    before = compared.before
    after = compared.after
    later_rules = applied_rules(after)
    readable = compared.reported_size([row for row in compared.new if row.index < later_rules.end])
    if later_rules.end < min(rules.end, compared.end) and cached >= readable * MISSED_BELOW:
        return _no_marker(later_rules)
    change = _widest_change(compared, rules)
    if change and cached >= change.kept * MISSED_BELOW:
        return CacheCause("settings", f": {change.setting} changed.")
    seconds = (after.meta.arrived_ns - before.meta.arrived_ns) / 1e9
    if expiry := _expiry(compared, rules, cached, seconds / 60):
        return expiry
    first_byte_ms = before.meta.response.first_byte_ms if before.meta.response else None
    # A time before the earlier request's shows only that a clock was set back.
    if 0 <= seconds * 1000 < (first_byte_ms or 0):
        why = ": it was sent before the earlier request had begun to answer."
        return CacheCause("concurrent", why)
    return (
        _server_edit(before, after)
        or _lookback(after, rules, later_rules)
        or _partial_cause(change)
        or _possible_expiry(rules, seconds / 60)
        or _unknown(compared)
    )


def _changed_settings(before: Capture, after: Capture) -> Iterator[str]:
    """Yield the name of each changed setting that starts a new cache, wholly or in part."""
    breaking: tuple[str, ...] = _BREAKING_SETTINGS
    if after.meta.format.startswith("openai"):
        breaking += _BREAKING_SETTINGS_OF_OPENAI
    for change in settings_changes(before.parsed, after.parsed):
        (values,) = change.words
        is_real = not {values.old, values.new} <= _DEFAULT_VALUES
        if is_real and change.name and change.name.startswith(breaking):
            yield change.name


def _widest_change(compared: ComparedPrefix, rules: CacheRules) -> _Voiding | None:
    """Return the changed setting that voids the most of the cached prefix, if one voids any."""
    marked_blocks = len(compared.before_end(rules.end))
    changes = []
    for setting in _changed_settings(compared.before, compared.after):
        unaffected = _blocks_unaffected_by(setting, compared.before)
        if len(compared.before_end(unaffected)) >= marked_blocks:
            continue
        kept_end = max(
            (each.end for each in rules.breakpoints if each.end <= unaffected), default=0
        )
        kept = compared.reported_size(compared.before_end(kept_end))
        changes.append(_Voiding(setting, kept if kept >= rules.minimum else 0))
    return min(changes, key=lambda change: change.kept, default=None)


def _partial_cause(change: _Voiding | None) -> CacheCause | None:
    """Return `settings` for a change that voided only a part of what was not read."""
    if change is None:
        return None
    why = f": {change.setting} changed, though that does not explain the first {change.kept:,}."
    return CacheCause("settings", why)


def _blocks_unaffected_by(setting: str, capture: Capture) -> int:
    """Return how many of a request's first blocks stay cached when a setting changes.

    Only Anthropic says. Where thinking and effort go varies by model, so they may void everything.
    """
    if "claude" not in model_of(capture.meta):
        return 0
    static = static_rows(capture.meta)
    if setting.startswith(_TOOL_CHOICE_SETTINGS):
        return len(static)
    if setting == "speed":
        return sum(row.role == "tools" for row in static)
    return 0


def _expiry(
    compared: ComparedPrefix, rules: CacheRules, cached: int, minutes: float
) -> CacheCause | None:
    """Return `expiry` if part of the prefix had outlived its marker, and the rest was read."""
    alive_end = max(
        (point.end for point in rules.breakpoints if point.minutes >= minutes), default=0
    )
    if alive_end >= rules.end:
        return None
    if cached < compared.reported_size(compared.before_end(alive_end)) * MISSED_BELOW:
        return None
    lifetime = max(point.minutes for point in rules.breakpoints if point.end > alive_end)
    why = f": {minutes:,.0f} minutes had passed, and it may keep a prefix for only {lifetime:,}."
    return CacheCause("expiry", why)


def _possible_expiry(rules: CacheRules, minutes: float) -> CacheCause | None:
    """Return `missed` if the prefix had expired under the shorter of two possible retentions."""
    if not rules.is_retention_assumed or minutes <= USUAL_MINUTES:
        return None
    why = (
        f". It may have expired: {minutes:,.0f} minutes had passed, and an account keeps a prefix "
        f"for {USUAL_MINUTES} minutes or up to 24 hours. Set `prompt_cache_retention` to be sure."
    )
    return CacheCause("missed", why)


def _server_edit(before: Capture, after: Capture) -> CacheCause | None:
    """Return `server-edit` if the server took out a block that the earlier request had cached."""
    was_seen = {row.hash for row in before.meta.blocks if not row.unseen}
    for row in after.meta.blocks:
        if row.unseen and row.hash in was_seen:
            why = f": {row.id} left the prompt, as {WORDINGS[row.unseen].cause}."
            return CacheCause("server-edit", why)
    return None


def _lookback(after: Capture, rules: CacheRules, later_rules: CacheRules) -> CacheCause | None:
    """Return `lookback` if no marker of the later request is near enough to the cached prefix."""
    if "claude" not in model_of(after.meta):
        return None
    end = min((point.end for point in later_rules.breakpoints if point.end >= rules.end), default=0)
    # Documents that were pasted into one text are one block to the provider.
    added = after.context.blocks[rules.end : end]
    distance = len({block.node or block.anchors[0].path for block in added})
    if distance <= _LOOKBACK:
        return None
    why = (
        f": the next cache marker came {distance} blocks after it, and a marker looks back only "
        f"{_LOOKBACK}. Add one between."
    )
    return CacheCause("lookback", why)


def _unknown(compared: ComparedPrefix) -> CacheCause:
    context = compared.after.context
    shared = context.blocks[: compared.end]
    masked = next((block for block in shared if any(masks_in(block, context.masks))), None)
    if masked:
        why = f". A value in {masked.id} is masked, so we cannot tell whether it changed."
    else:
        why = ". Nothing in the requests explains it: look at routing, and at the provider's load."
    return CacheCause("missed", why)
