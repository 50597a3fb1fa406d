"""The provider's own reason for a miss of its prompt cache, as a capture's warning."""

from ctxtap.context.model import Notice
from ctxtap.errors import InputError
from ctxtap.store.capture import Capture

_FIELDS = (b"cache_miss_reason", b"prompt_cache_diagnostics")


def with_miss_reason(capture: Capture) -> Capture:
    """Return the capture with the warning `cache-miss`, if its reply gives a reason for one."""
    try:
        response = capture.response_body()
    except InputError:  # The rest of a capture can be shown without its response.
        return capture
    if not capture.is_parsed or not any(field in response for field in _FIELDS):
        return capture
    # Imported here, because `show` needs no parser for any other capture.
    from ctxtap.analysis.changes.cache_replies import miss_reason

    reason = miss_reason(capture)
    if reason is None:
        return capture
    message = f"The provider's reason for missing its cache is `{reason}`. See `ctxtap cache`."
    return capture.with_warnings([Notice("cache-miss", message)])
