"""Finding where one instruction ends and the next begins, in prompts as people write them.

Prompts look like Markdown but keep none of its rules, so this is no Markdown parser. It reads line
by line. The first line of a stretch decides its shape, and the shape decides where it ends:

- code, fenced or bare JSON, runs to its closing fence or bracket;
- a list item takes its sub-items, its wrapped lines and its code with it;
- a heading or a lone tag is one line, but an <example> or a <rule> is one item;
- YAML front matter runs to its closing dashes, and counts as one tag;
- anything else is prose, which is cut into sentences.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

type Shape = Literal["heading", "tag", "item", "code", "sentence"]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")
_HEADING_FORMS = (
    r"#{1,6}\s+\S.*",  # ## Rules
    r"\*\*[^*]{1,80}\*\*:?",  # **Rules**
    r"[-=*_]{3,}",  # -----
    r"={2,} [^=]{1,80} ={2,}",  # == Rules ==
)
_HEADING = re.compile(rf"\s*(?:{'|'.join(_HEADING_FORMS)})$")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,})$")
_LONE_TAG = re.compile(r"\s*</?([A-Za-z][\w:-]*)(?:\s[^<>]*)?>$")
_ONE_LINE_ELEMENT = re.compile(r"\s*<([A-Za-z][\w:-]*)(?:\s[^<>]*)?>.*</\1>$")
# Each of these is one instruction, however many lines it has.
_WHOLE_ELEMENTS = ("example", "rule", "instruction", "schema")

_OPENS_FRONT_MATTER = re.compile(r"\ufeff?---\s*$")
_YAML_KEY = re.compile(r"([A-Za-z_][\w-]*):(?:\s|$)")
_YAML_CONTINUATION = re.compile(r"[\s#\]}]|- |$")
# Within a prompt, only such a key tells a pasted file's front matter from a ruled-off note.
_FRONT_MATTER_KEYS = ("description", "globs", "alwaysApply", "applyTo", "paths", "trigger", "title")
# It bounds the search for the closing dashes.
_MOST_FRONT_MATTER_LINES = 100

_NUMBER_FORMS = (
    r"\(?\d{1,4}[.)](?:\*\*)?\s",  # 1. or 1) or (1)
    r"\[\d{1,4}\]\s",  # [1]
    r"\d{1,4}[、．）]",  # 1、
    r"[（(]\d{1,4}）",  # （1）
    r"[①-⑳]",
    r"[一二三四五六七八九十]{1,3}、",
    r"\d{1,4}\.(?=[^\W\d_]{2})",  # 1.Word, with no space
    r"[^\W\d_]{1,12} ?#?\d{1,4}(?:\*\*)?(?:[:.)](?!\d)|：)",  # Rule 1:
)
_MARKERS = {
    "outline": r"\d{1,3}(?:\.\d{1,3})+[.)]?\s",  # 3.1
    "number": rf"(?:\*\*)?(?:{'|'.join(_NUMBER_FORMS)})",  # perhaps in bold
    "letter": r"\(?(?:[a-z]|[ivx]{2,4})[.)]\s|\(?[A-Z]\)\s",  # a. or (iv) or A)
    "bullet": r"[-*+–]\s|[•・●▪◦]",
}
# The group that matches names the kind of marker.
_MARKER_GROUPS = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _MARKERS.items())
_ITEM = re.compile(rf"\s*(?:{_MARKER_GROUPS})")

_JSON_START = re.compile(r'\s*(?:\{\s*(?:"|$)|\[\s*(?:["{\[]|$))')
# Strings are matched too, so that the brackets inside them are passed over.
_JSON_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]')

_SENTENCE_ENDS = tuple(".!?。！？؟।۔")
_CLOSING_MARKS = "\"'”’)]*_」"
# A place where a sentence may end, with the white space after it.
_STOP = re.compile(
    r"""(?:(?<![.!?])[.!?]++["'”’)\]*_]*+(?=\s)"""  # Latin punctuation needs a space after it
    r"|[。！？؟।۔]++[」”]?)\s*+"
    r"|\n\s*+"
)
# Only those that never end a sentence: joining two sentences could hide one inside the preamble.
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|cf|Mrs?|Ms|Dr|approx|Fig)$")
# Enough to hold the longest abbreviation.
_ABBREVIATION_REACH = 7

# A line of prose this long may have been wrapped by hand, and not ended. A judgement.
_WRAPPED_PROSE_LENGTH = 40
# The same for a list item. It is longer because items often end with no full stop. A judgement.
_WRAPPED_ITEM_LENGTH = 60
_TAB_WIDTH = 4

# Only words that hardly ever end a sentence. "On" and "to" do: "Turn logging on".
_DANGLING_END = re.compile(r"(?:,| (?:an?|the|and|or|nor|but|of|than|your|its|their|if|unless))$")
# What looks like a list's marker, and may be the last words of a wrapped sentence: "port 8080."
_COULD_END_A_SENTENCE = re.compile(r"\s*(?:[a-z]{2,12} #?\d{1,4}[.:)]|\d{4}[.)]\s)")
# How much of a line's end is read for a dangling word, and for plain words.
_DANGLING_REACH = 10
_PROSE_REACH = 200
_FEWEST_PROSE_WORDS = 3
_FEWEST_WORDS_IN_FULL_LINE = 5
# A comment, an assignment, or a string in a list.
_SIGN_OF_CODE = re.compile(r"""(?:^|\s)(?://|#|=)\s|^["'].*["'][,;]$""")


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of text that runs from `start` to the next segment's start."""

    start: int
    shape: Shape
    paragraph: int
    """Segments with no blank line between them have the same number."""


def segments(text: str) -> list[Segment]:
    """Return the text's segments, in order."""
    lines = _LINE.findall(text)
    found: list[Segment] = []
    at = 0  # in lines
    offset = 0  # in characters
    paragraph = 0
    while at < len(lines):
        if not lines[at].strip():
            paragraph += 1
            offset += len(lines[at])
            at += 1
            continue
        shape, end = _stretch_at(lines, at)
        stretch = "".join(lines[at:end])
        starts = _sentence_starts(stretch) if shape == "sentence" else [0]
        found += [Segment(offset + start, shape, paragraph) for start in starts]
        offset += len(stretch)
        at = end
    return found


def marker_length(text: str) -> int:
    """Return the length of the number or bullet that the text starts with, or 0."""
    match = _ITEM.match(text)
    return match.end() if match else 0


def _stretch_at(lines: list[str], at: int) -> tuple[Shape, int]:
    """Return the shape of what starts at a line, and the index of the line after it."""
    if front_matter_end := _front_matter_end(lines, at):
        return "tag", front_matter_end
    line = lines[at].rstrip()
    match _line_shape(line):
        case "code":
            return "code", _code_end(lines, at)
        case "item":
            if line.lstrip().startswith("<"):  # a whole element on one line
                return "item", at + 1
            return "item", _item_end(lines, at)
        case "tag":
            end = _whole_element_end(lines, at)
            if end is None:
                return "tag", at + 1
            return "item", end
        case "heading":
            return "heading", at + 1
        case "sentence":
            is_underlined = at + 1 < len(lines) and _UNDERLINE.match(lines[at + 1].strip())
            if is_underlined and not _front_matter_end(lines, at + 1):
                return "heading", at + 2
            return "sentence", _prose_end(lines, at)


def _front_matter_end(lines: list[str], at: int) -> int | None:
    """Return the index of the line after the front matter that opens here, if some does."""
    if not _OPENS_FRONT_MATTER.match(lines[at]):
        return None
    keys: list[str] = []
    for index in range(at + 1, min(at + _MOST_FRONT_MATTER_LINES, len(lines))):
        line = lines[index].rstrip()
        if line == "---":
            opens_text = at == 0 and bool(keys) and keys[0][0].islower()
            is_front_matter = opens_text or any(key in _FRONT_MATTER_KEYS for key in keys)
            return index + 1 if is_front_matter else None
        if key := _YAML_KEY.match(line):
            keys.append(key[1])
        elif not keys or not _YAML_CONTINUATION.match(line):
            return None
    return None


def _line_shape(line: str) -> Shape:
    """Return what a line looks like by itself. It must have no white space at its end."""
    if _FENCE.match(line) or _JSON_START.match(line):
        return "code"
    if _HEADING.match(line):
        return "heading"
    if _LONE_TAG.match(line):
        return "tag"
    if _ITEM.match(line) or _ONE_LINE_ELEMENT.match(line):
        return "item"
    return "sentence"


def _prose_end(lines: list[str], at: int) -> int:
    for index in range(at + 1, len(lines)):
        line = lines[index].rstrip()
        if not line or _shape_after(lines[index - 1], line) != "sentence":
            return index
    return len(lines)


def _shape_after(previous: str, line: str) -> Shape:
    """Return what a line is, given that wrapping may put "port 8080." or "2024." at its start."""
    shape = _line_shape(line)
    if shape == "item" and _COULD_END_A_SENTENCE.match(line) and _is_unfinished(previous):
        return "sentence"
    return shape


def _code_end(lines: list[str], at: int) -> int:
    fence = _FENCE.match(lines[at].rstrip())
    if not fence:
        return _json_end(lines, at)
    for index in range(at + 1, len(lines)):
        if lines[index].strip().startswith(fence[1]):
            return index + 1
    return len(lines)


def _json_end(lines: list[str], at: int) -> int:
    """Return the index of the line after the one on which the brackets balance.

    They may never do so, so a blank line with no indented line after it ends the JSON too.
    """
    depth = 0
    for index in range(at, len(lines)):
        for token in _JSON_STRING_OR_BRACKET.findall(lines[index]):
            if token in ("{", "["):
                depth += 1
            elif token in ("}", "]"):
                depth -= 1
        after = index + 1
        if depth <= 0:
            return after
        if not lines[index].strip() and after < len(lines) and not lines[after].startswith(" "):
            return after
    return len(lines)


def _whole_element_end(lines: list[str], at: int) -> int | None:
    """Return the index of the line after the <example> or the like that opens here, if one does."""
    tag = _LONE_TAG.match(lines[at].rstrip())
    if not tag or tag[1].lower() not in _WHOLE_ELEMENTS or "</" in lines[at]:
        return None
    for index in range(at + 1, len(lines)):
        if f"</{tag[1]}>" in lines[index]:
            return index + 1
        if f"<{tag[1]}" in lines[index]:  # another opens before this one has closed
            return None
    return None


def _item_end(lines: list[str], at: int) -> int:
    """Return the index of the line after a list item's sub-items, wrapped lines and code."""
    depth = _indent(lines[at])
    marker = _marker_kind(lines[at])
    end = at + 1
    index = end
    while index < len(lines):
        line = lines[index].rstrip()
        if not line:
            index += 1
            continue
        previous = lines[end - 1].rstrip()
        is_adjacent = index == end  # no blank line comes between
        shape = _shape_after(previous, line) if is_adjacent else _line_shape(line)
        deeper_by = _indent(line) - depth
        if shape == "item":
            belongs = _is_sub_item(marker, _marker_kind(line), deeper_by, is_adjacent)
        elif deeper_by > 0:
            belongs = True
        elif shape == "code":
            belongs = is_adjacent or previous.endswith(":")
        else:
            belongs = shape == "sentence" and is_adjacent and _continues(previous, line)
        if not belongs:
            break
        end = _code_end(lines, index) if shape == "code" else index + 1
        index = end
    return end


def _is_sub_item(outer: str | None, inner: str | None, deeper_by: int, is_adjacent: bool) -> bool:
    """Return whether an item with the marker `inner` belongs to one with the marker `outer`."""
    if outer == "number" and inner == "number":
        return deeper_by > 1  # one column only lines up " 9." with "10."
    if outer == "number" and inner in ("outline", "letter", "bullet") and is_adjacent:
        return True
    return deeper_by > 0


def _continues(previous: str, line: str) -> bool:
    """Return whether a line goes on with the unfinished line of an item before it."""
    if _ends_a_sentence(previous):
        return False
    if line.lstrip()[0].islower() or _breaks_off(previous):
        return True
    return len(previous) >= _WRAPPED_ITEM_LENGTH or previous.endswith(":")


def _is_unfinished(line: str) -> bool:
    """Return whether a line is prose that stops, with no punctuation, where it may be wrapped."""
    line = line.rstrip()
    if _ends_a_sentence(line) or line.endswith(":"):
        return False
    if _breaks_off(line):
        return True
    return len(line) >= _WRAPPED_PROSE_LENGTH and _reads_as_prose(line, _FEWEST_WORDS_IN_FULL_LINE)


def _breaks_off(line: str) -> bool:
    """Return whether a line of prose ends where no sentence can: after a comma, or after "the"."""
    ending = line.rstrip()[-_DANGLING_REACH:]
    if ending.endswith(("、", "，")):
        return True
    return bool(_DANGLING_END.search(ending)) and _reads_as_prose(line, _FEWEST_PROSE_WORDS)


def _reads_as_prose(line: str, fewest_words: int) -> bool:
    """Return whether a line is mostly plain words, and so neither code nor a quoted string."""
    if _SIGN_OF_CODE.search(line[-_PROSE_REACH:].strip()):
        return False
    chunks = line[-_PROSE_REACH:].split()
    plain = [chunk for chunk in chunks if chunk.strip("*`(),.;").isalpha()]
    return len(plain) >= max(fewest_words, len(chunks) / 2)


def _indent(line: str) -> int:
    white_space = line[: len(line) - len(line.lstrip())]
    return len(white_space.expandtabs(_TAB_WIDTH))


def _marker_kind(line: str) -> str | None:
    """Return the key in `_MARKERS` of the marker that the line starts with."""
    match = _ITEM.match(line)
    return match.lastgroup if match else None


def _ends_a_sentence(text: str) -> bool:
    return text.rstrip().rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDS)


def _sentence_starts(text: str) -> Iterator[int]:
    """Yield where each sentence of a paragraph starts.

    A line break ends a sentence too, unless the paragraph is prose that was wrapped by hand.
    """
    yield 0
    is_punctuated = _ends_a_sentence(text)
    sentence_start = 0
    line_start = 0
    for stop in _STOP.finditer(text):
        if stop.end() == len(text):
            return
        lower_case_follows = text[stop.end()].islower()
        if stop[0][0] == "\n":
            line_is_long = stop.start() - line_start >= _WRAPPED_PROSE_LENGTH
            goes_on = is_punctuated and (lower_case_follows or line_is_long)
            goes_on = goes_on or _is_wrapped(text, sentence_start, line_start, stop)
        elif "\n" in stop[0]:  # punctuation at the end of a line takes both signs to overrule
            goes_on = lower_case_follows and _ends_an_abbreviation(text, stop.start())
        else:
            goes_on = lower_case_follows or _ends_an_abbreviation(text, stop.start())
        if "\n" in stop[0]:
            line_start = stop.end()
        if not goes_on:
            sentence_start = stop.end()
            yield sentence_start


def _is_wrapped(text: str, sentence_start: int, line_start: int, line_break: re.Match[str]) -> bool:
    """Return whether a sentence runs across a line break, judging by the two lines alone."""
    line = text[line_start : line_break.start()].rstrip()
    if _breaks_off(line):
        return True
    if not _is_unfinished(line):
        return False
    next_line = text[line_break.end() : line_break.end() + _PROSE_REACH].partition("\n")[0].rstrip()
    if next_line[0].islower():
        # Where each line is a rule in lower case, none has a capital or a full stop.
        opening = text[sentence_start : sentence_start + _PROSE_REACH].lstrip()
        return not opening[0].islower() or bool(_STOP.search(f"{next_line} "))
    # A wrapped line has no room for the next word, and its sentence ends with punctuation.
    is_full = len(line) + len(next_line.split()[0]) >= max(len(next_line), _WRAPPED_ITEM_LENGTH)
    return is_full and _ends_a_sentence(next_line)


def _ends_an_abbreviation(text: str, at: int) -> bool:
    """Return whether the character at this offset is the full stop of an abbreviation."""
    if text[at] != ".":
        return False
    return bool(_ABBREVIATION.search(text, max(0, at - _ABBREVIATION_REACH), at))
