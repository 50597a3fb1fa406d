"""What `diff` found, as text."""

from collections.abc import Sequence

from ctxtap.analysis.changes.diff import BlockChange, Diff, Words
from ctxtap.analysis.changes.trajectory import Divergence, Trajectories
from ctxtap.text import clip, plural
from ctxtap.views.text.layout import and_more, wrapped

# These keep a diff to a few screens.
_MOST_BLOCKS = 40
_MOST_CHANGES_IN_BLOCK = 8
_LONGEST_CHANGE = 200
_INDENT = " " * 9


def diff_lines(result: Diff) -> list[str]:
    """Return the changes between two requests."""
    if not result.changes:
        same = f"{result.first} and {result.second} have the same blocks and settings."
        return [same, *result.caveats]
    unchanged = plural(result.unchanged, "block")
    return [
        f"{result.first} → {result.second}",
        "",
        *_change_lines(result.changes),
        "",
        f"{unchanged} unchanged; the shared prefix is {result.shared_prefix:,} long.",
        *result.caveats,
    ]


def trajectory_lines(result: Trajectories) -> list[str]:
    """Return where two conversations first go different ways."""
    if result.divergence:
        lines = divergence_lines(result.divergence)
    else:
        lines = [f"No real divergence in {plural(result.steps[0], 'request')}."]
    if result.reworded:
        steps = ", ".join(str(step) for step in result.reworded)
        lines += ["", *wrapped(f"Replies were only worded differently at request {steps}.")]
    return [*lines, "", "Both conversations are recorded. Fresh ids and timestamps were ignored."]


def divergence_lines(divergence: Divergence) -> list[str]:
    """Return the step at which two conversations part, and what differs there."""
    headline = f"First divergence: request {divergence.step}, {divergence.what}"
    ids = [capture_id for capture_id in (divergence.first, divergence.second) if capture_id]
    if ids:
        headline += f" ({' against '.join(ids)})"
    lines = [headline, *wrapped(divergence.summary)]
    if divergence.changes:
        lines += ["", *_change_lines(divergence.changes)]
    return lines


def _change_lines(changes: Sequence[BlockChange]) -> list[str]:
    lines = []
    for change in changes[:_MOST_BLOCKS]:
        lines.append(_heading(change))
        lines += [_INDENT + _word_diff(words) for words in change.words[:_MOST_CHANGES_IN_BLOCK]]
        lines += and_more(len(change.words), _MOST_CHANGES_IN_BLOCK, _INDENT)
    return lines + and_more(len(changes), _MOST_BLOCKS)


def _heading(change: BlockChange) -> str:
    """Return a line such as "changed  b4 retrieved faq, was b3, +12 tokens"."""
    names = [change.block, change.kind] if change.block else []
    if change.name:
        names.append(clip(change.name, 40))
    heading = f"{change.change:<8} {' '.join(names) or change.kind}"
    if change.origin:
        heading += f", at {change.origin}"
    if change.was not in (None, change.block):
        heading += f", was {change.was}"
    if change.tokens:
        heading += f", {change.tokens:+,} tokens"
    if change.unseen:
        heading += f", unseen ({change.unseen})"
    if not change.words:
        heading += f": {change.head}"
    return heading


def _word_diff(words: Words) -> str:
    """Return one change within its line, marked as `git diff --word-diff` does."""
    line = words.before.rpartition("\n")[2].lstrip()
    if words.old:
        line += f"[-{_on_one_line(words.old)}-]"
    if words.new:
        line += f"{{+{_on_one_line(words.new)}+}}"
    return line + words.after.partition("\n")[0].rstrip()


def _on_one_line(text: str) -> str:
    """Return a text with its line ends shown as signs, and of a long one, only its two ends."""
    if len(text) > _LONGEST_CHANGE:
        text = f"{text[:120]} … {text[-60:]}"
    return text.replace("\r", "␍").replace("\n", "⏎")
