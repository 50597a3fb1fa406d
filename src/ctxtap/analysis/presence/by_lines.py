"""Material of several lines that was not found as one text, although its lines may be there."""

from dataclasses import replace

from ctxtap.analysis.presence.find import Presence
from ctxtap.analysis.presence.hidden import unseen_reason
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.context.model import Context
from ctxtap.text import clip

# Each line of longer material would cost a search, and `trace` is the tool for a whole file.
_MOST_LINES = 30


def explained_by_lines(found: Presence, material: str, context: Context) -> Presence:
    """Return a better answer for material of several lines, if some were sent apart."""
    lines = [line.strip() for line in material.splitlines() if len(line.split()) > 1]
    if not 1 < len(lines) <= _MOST_LINES:
        return found
    missing = [line for line in lines if all(map(unseen_reason, occurrences(context, line)))]
    advice = "Ask about one rule or fact at a time, or follow each line of a file with `trace`."
    if not missing:
        evidence = "Each of its lines was sent, but they do not stand together."
        return Presence("unknown", evidence, advice=advice)
    if len(missing) == len(lines) or found.status == "truncated":
        return found
    evidence = (
        f"{len(lines) - len(missing)} of its {len(lines)} lines were sent. "
        f"The first that was not is “{clip(missing[0], 120)}”."
    )
    return replace(found, evidence=evidence, advice=advice)
