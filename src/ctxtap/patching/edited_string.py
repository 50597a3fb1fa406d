"""What a program's string must become, so that the app sends the edited text.

An app may strip a string's indentation, change its line ends, unwrap it or fill in its fields.
What it did to the rest of the string shows in the request. Where that leaves in doubt what it
would do to the new text, there is no patch.
"""

import re

from ctxtap.context.model import Span
from ctxtap.patching.languages import TEMPLATE_SUFFIXES
from ctxtap.patching.replacement import NoPatch, Replacement
from ctxtap.text import trim

# For each kind of template, the characters that it reads, and what its fields look like.
_TEMPLATE_FIELDS = {
    "{}": re.compile(r"\{[^{}]{0,200}\}|\{\{|\}\}"),
    "%": re.compile(r"%(?:\(\w+\))?[sdfr%]"),
    "$": re.compile(r"\$(?:\{[^{}]{1,200}\}|[A-Za-z_$]\w*)"),
}
_TEMPLATE_TAG = re.compile(r"\{[{%#]|<%")
# Coding agents take comments out of a rules file, and put files in place of `@path`.
_READ_BY_AGENTS = re.compile(r"<!--|-->|(?<![^\s(*])@[^\s@]+")
_LINE_BREAK = re.compile(r"(?<=\S)[ \t]*+\r?\n\s*+(?=\S)")
# In characters on each side: enough to know a line break of the string again in the request.
_AROUND_BREAK = 20
# The nearest line breaks say the most, and each costs a search of the block.
_MOST_BREAKS = 20


def edited_string(string: str, span: Span, replacement: Replacement) -> str:
    """Return the string with the replacement made. Its old text stands at `span`."""
    start, end = span
    _refuse_other_wrapping(string, span, replacement)
    if not replacement.new:
        return _with_deletion(string, span, replacement)
    _refuse_what_the_app_reads(string, replacement)
    return string[:start] + _with_line_breaks(string, span, replacement) + string[end:]


def _refuse_other_wrapping(string: str, span: Span, replacement: Replacement) -> None:
    """Refuse if the request breaks a line where the string does not."""
    start, end = span
    sent_start, sent_end = trim(replacement.sent, replacement.start, replacement.end)
    has_more_breaks = replacement.old.strip().count("\n") > string.count("\n", start, end)
    ends_sent_line = re.match(r"[ \t]*\r?\n", replacement.sent[sent_end:])
    starts_sent_line = re.search(r"\n[ \t]*\Z", replacement.sent[:sent_start])
    words_follow = re.match(r"[ \t,]*\w", string[end:])
    words_precede = re.search(r"\w[ \t,]*\Z", string[max(start - _AROUND_BREAK, 0) : start])
    if has_more_breaks or (ends_sent_line and words_follow) or (starts_sent_line and words_precede):
        raise NoPatch(
            f"{replacement.origin} has other line breaks or words around this text than the "
            "request had. Either the file has changed since the capture, or the app wraps it."
        )


def _refuse_what_the_app_reads(string: str, replacement: Replacement) -> None:
    """Refuse new text that a template or a coding agent would not pass on as it is."""
    new = replacement.new
    if replacement.is_rules:
        for mark in _READ_BY_AGENTS.findall(new):
            if mark not in replacement.old:
                raise NoPatch(
                    f"The new text holds {mark}, which a coding agent may take for an import or a "
                    "comment."
                )
    tag = _TEMPLATE_TAG.search(new)
    if tag and replacement.origin.file.lower().endswith(TEMPLATE_SUFFIXES):
        raise NoPatch(f"{replacement.origin} is in a template, which would read the {tag[0]}.")
    for characters, field in _TEMPLATE_FIELDS.items():
        used = [character for character in characters if character in new]
        if used and any(found not in replacement.sent for found in field.findall(string)):
            raise NoPatch(
                f"{replacement.origin} is in a template, which may take the {used[0]} in the new "
                "text for part of a field."
            )


def _with_deletion(string: str, span: Span, replacement: Replacement) -> str:
    """Return the string without the text, and without the same white space as the request."""
    start, end = span
    before = string[:start].rstrip()
    after = string[end:].lstrip()
    sent_start, sent_end = trim(replacement.sent, replacement.start, replacement.end)
    sent_before = _space_at_end(replacement.sent[:sent_start])
    sent_after = _space_at_start(replacement.sent[sent_end:])

    takes_before = replacement.start < sent_start
    takes_after = sent_end < replacement.end
    if not takes_before and not takes_after:
        return string[:start] + string[end:]
    either_will_do = sent_before == sent_after
    if (takes_before or either_will_do) and _is_sent_as(string[len(before) : start], sent_before):
        return before + string[end:]
    if (takes_after or either_will_do) and _is_sent_as(_space_at_start(string[end:]), sent_after):
        return string[:start] + after
    raise NoPatch(
        f"The program puts together the text around {replacement.origin}, so deleting it there "
        "may leave a gap or change a numbering."
    )


def _is_sent_as(space: str, sent_space: str) -> bool:
    """Return whether some white space of the string can be all that became `sent_space`."""
    is_unwrapped = "\n" not in sent_space
    return bool(space) and (is_unwrapped or space.count("\n") == sent_space.count("\n"))


def _with_line_breaks(string: str, span: Span, replacement: Replacement) -> str:
    """Return the new text, with its line breaks written as the string writes its own."""
    new = replacement.new
    if new == " ".join(new.split()):
        return new
    breaks = sorted(_LINE_BREAK.finditer(string), key=lambda found: abs(found.start() - span[1]))
    if not breaks:
        return new
    seen = [(one[0], _sent_for(one, replacement.sent)) for one in breaks[:_MOST_BREAKS]]
    known = [(written, sent) for written, sent in seen if sent is not None]
    if not known or not all(_is_kept(written, sent) for written, sent in known):
        raise NoPatch(
            f"The app changes the white space of {replacement.origin}, so it may not keep that of "
            "the new text. Put the new text on one line."
        )
    written, sent = known[0]
    stripped_indent = _indent_of(written).removesuffix(_indent_of(sent))
    first, *others = re.split(r"\r?\n", new)
    indented = [stripped_indent + line if line else "" for line in others]
    line_end = "\r\n" if "\r" in written else "\n"
    return line_end.join([first, *indented])


def _is_kept(written: str, sent: str) -> bool:
    """Return whether a line break arrived as it is written, but for indentation and a lost CR."""
    gains_return = "\r" in sent and "\r" not in written
    has_all_lines = sent.count("\n") == written.count("\n")
    return has_all_lines and _indent_of(written).endswith(_indent_of(sent)) and not gains_return


def _indent_of(line_break: str) -> str:
    return line_break.rpartition("\n")[2]


def _sent_for(line_break: re.Match[str], sent: str) -> str | None:
    """Return the white space that stands for a line break in the request, if it is found there."""
    string = line_break.string
    before = string[: line_break.start()][-_AROUND_BREAK:].rpartition("\n")[2].lstrip()
    after = string[line_break.end() :][:_AROUND_BREAK].partition("\n")[0].rstrip()
    found = re.search(rf"{re.escape(before)}(\s+){re.escape(after)}", sent)
    return found[1] if found else None


def _space_at_start(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def _space_at_end(text: str) -> str:
    return text[len(text.rstrip()) :]
