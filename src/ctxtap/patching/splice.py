"""Making one replacement in a file's text, and proving it with the language's parser."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from ctxtap.analysis.changes.prefix import shared_prefix
from ctxtap.context.model import Span
from ctxtap.context.segments import marker_length
from ctxtap.origins.templates import FRONT_MATTER
from ctxtap.patching.edited_string import edited_string
from ctxtap.patching.languages import Reader, reader_for, whole_text, yaml_scalars, yaml_strings
from ctxtap.patching.replacement import NoPatch, Replacement
from ctxtap.patching.spellings import GAP, JOIN, pattern_for, spellings_of

# It takes the old text's place for one reading, to show in which string that stands.
_PROBE = "CtxtapProbe"
# These mean the same inside any string of any language.
_PLAIN_WORDS = re.compile(r"(?:[^\W_]|[ .,;?()/-])+")
# Each place costs a reading of the file, and the right one is at or near the origin's line.
_MOST_PLACES = 10
# In characters: more than any white space between two rules, with the quotes around it.
_GAP_REACH = 400
_GAP_BEFORE = re.compile(rf"{GAP}+\Z")
_GAP_AFTER = re.compile(f"{GAP}*")
_LIST_ITEM_BEFORE = re.compile(r"""[ \t]*(?P<dash>- +)?["'`]?""")
_LIST_ITEM_AFTER = re.compile(r"""["'`]?(?P<comma>,)?[ \t]*\r?(?:\n|\Z)""")


class _Place(NamedTuple):
    """Where the old text stands."""

    in_file: re.Match[str]
    string_number: int
    in_string: Span
    text: str
    """As the string has it."""


def spliced(source: str, replacement: Replacement) -> str:
    """Return a file's text with the replacement made, or raise NoPatch."""
    name = replacement.origin.file
    known_reader = _reader_of(source, replacement)
    read = known_reader or whole_text
    strings = _strings_or_none(read, source)
    if strings is None:
        raise NoPatch(f"{name} does not parse, so no change to it can be checked.")
    place = _find(source, strings, read, replacement)
    _refuse_unknown_syntax(source, place, replacement, known_reader)

    number = place.string_number
    wanted = list(strings)
    without_item = _without_list_item(source, strings[number], place, replacement)
    if without_item is not None:
        del wanted[number]
        attempts = iter([without_item])
    else:
        wanted[number] = edited_string(strings[number], place.in_string, replacement)
        attempts = _attempts(source, strings[number], wanted[number], place, read)
    for attempt in dict.fromkeys(attempts):
        if _strings_or_none(read, attempt) == wanted:
            return attempt
    raise NoPatch(
        f"No way was found to write the new text in the string at {replacement.origin}. It may "
        "be a raw string or folded YAML, which cannot hold every text."
    )


def _reader_of(source: str, replacement: Replacement) -> Reader | None:
    """Return the reader of a file. One with no suffix may be a script, unless it is all prompt."""
    name = replacement.origin.file
    if PurePosixPath(name).suffix:
        return reader_for(name)
    if replacement.is_rules or _one_line(source) in _one_line(replacement.sent):
        return whole_text
    return None


def _find(source: str, strings: list[str], read: Reader, replacement: Replacement) -> _Place:
    """Return the place of the old text that is nearest to its origin's line."""
    old = replacement.old.strip()

    def distance(match: re.Match[str]) -> tuple[int, bool]:
        return _distance(source, match.start(), replacement.origin.line)

    # A program may add the number or the bullet itself.
    for text in dict.fromkeys([old, old[marker_length(old) :]]):
        matches = sorted(pattern_for(text).finditer(source), key=distance)
        for _, on_one_line in groupby(matches[:_MOST_PLACES], key=distance):
            probed = [_probed(source, strings, read, match) for match in on_one_line]
            places = [place for place in probed if place and place.text.split() == text.split()]
            if places:
                return _best_by_surroundings(places, strings, replacement)
    raise NoPatch(
        f"{replacement.origin} does not hold the text as it was sent. Either the file has changed "
        "since the capture, or the program fills in a part of the text."
    )


def _best_by_surroundings(
    places: list[_Place], strings: list[str], replacement: Replacement
) -> _Place:
    """Return the place around which the most text is as it was sent. Refuse a tie."""
    sent_before = _one_line(replacement.sent[: replacement.start])[::-1]
    sent_after = _one_line(replacement.sent[replacement.end :])

    def agreement(place: _Place) -> int:
        string = strings[place.string_number]
        start, end = place.in_string
        before = shared_prefix(_one_line(string[:start])[::-1], sent_before)
        after = shared_prefix(_one_line(string[end:]), sent_after)
        return before.length + after.length

    best, *others = sorted(places, key=agreement, reverse=True)
    if others and agreement(others[0]) == agreement(best):
        raise NoPatch(f"{replacement.origin} holds the text twice, and either may have been sent.")
    return best


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _distance(source: str, offset: int, origin_line: int) -> tuple[int, bool]:
    """Return a key that puts first the nearest line, and of two the later one."""
    line = source.count("\n", 0, offset) + 1
    return abs(line - origin_line), line < origin_line


def _probed(source: str, strings: list[str], read: Reader, match: re.Match[str]) -> _Place | None:
    """Return in which string a match stands, or None if it is in none, as in a comment."""
    for probe in dict.fromkeys([_PROBE, _PROBE + _joins_in(match[0])]):
        probed = _strings_or_none(read, _put(source, match.span(), probe))
        if probed is None or len(probed) != len(strings):
            continue
        changed = [number for number, string in enumerate(probed) if string != strings[number]]
        if len(changed) != 1:
            continue
        string = strings[changed[0]]
        before, found, after = probed[changed[0]].partition(_PROBE)
        if found and string.startswith(before) and string.endswith(after):
            start = len(before)
            end = len(string) - len(after)
            return _Place(match, changed[0], (start, end), string[start:end])
    return None


def _refuse_unknown_syntax(
    source: str, place: _Place, replacement: Replacement, reader: Reader | None
) -> None:
    """Refuse all but plain words where we cannot read the file as its program does."""
    front_matter = FRONT_MATTER.match(source.replace("\r\n", " \n"))
    is_in_front_matter = front_matter and place.in_file.start() < front_matter.end()
    if reader is not None and not (reader is whole_text and is_in_front_matter):
        return
    if not _PLAIN_WORDS.fullmatch(replacement.new) or "\n" in place.in_file[0]:
        raise NoPatch(
            f"ctxtap cannot read the syntax at {replacement.origin}, so it only replaces plain "
            "words on one line there."
        )


def _without_list_item(
    source: str, string: str, place: _Place, replacement: Replacement
) -> str | None:
    """Return the file without its line, if a deleted rule is one item of a list of strings."""
    if replacement.new or string != place.text:
        return None
    old = replacement.old.strip()
    is_numbered_by_program = old[0].isalnum() and old.split() != string.split()
    start, end = place.in_file.span()
    line_start = source.rfind("\n", 0, start) + 1
    before = _LIST_ITEM_BEFORE.fullmatch(source, line_start, start)
    after = _LIST_ITEM_AFTER.match(source, end)
    if is_numbered_by_program or not before or not after:
        return None
    if not before["dash"] and not after["comma"]:
        return None
    if not _has_neighbour_in_request(source, (line_start, after.end()), replacement.sent):
        return None
    return _put(source, (line_start, after.end()), "")


def _has_neighbour_in_request(source: str, line: Span, sent: str) -> bool:
    """Return whether the line before or after is a text that was sent in the same block.

    That tells a list of rules from a function's arguments.
    """
    start, end = line
    neighbours = [*source[:start].splitlines()[-1:], *source[end:].splitlines()[:1]]
    texts = [neighbour.strip(" \t,-\"'`") for neighbour in neighbours]
    return any(" " in text and text in sent for text in texts)


def _attempts(source: str, string: str, wanted: str, place: _Place, read: Reader) -> Iterator[str]:
    """Yield the file with the change written in every way that may turn `string` into `wanted`."""
    start, end = place.in_string
    if len(wanted) <= len(string) - (end - start):
        spans = _spans_to_delete(source, place.in_file.span())
        texts = [""]
    else:
        new = wanted[start : len(wanted) - len(string) + end]
        spans = [place.in_file.span()]
        line_end = "\r\n" if "\r\n" in source else "\n"
        texts = list(spellings_of(new, _indents_at(source, place.in_file.start()), line_end))

    for span in spans:
        joins = _joins_in(source[slice(*span)])
        # Literals are merged if they can be, unless that would take a comment between them away.
        if "#" not in joins and "//" not in joins:
            yield from (_put(source, span, text) for text in texts)
    for span in spans:
        joins = _joins_in(source[slice(*span)])
        yield from (_put(source, span, text + joins) for text in texts)
    if read is yaml_strings:
        yield _with_scalar_quoted(source, place.string_number, wanted)


def _spans_to_delete(source: str, span: Span) -> list[Span]:
    """Return a text's span with the gap before it, with that after it, and alone."""
    start, end = span
    before = _GAP_BEFORE.search(source, max(start - _GAP_REACH, 0), start)
    after = _GAP_AFTER.match(source, end)
    assert after is not None
    return [(before.start() if before else start, end), (start, after.end()), span]


def _indents_at(source: str, offset: int) -> list[str]:
    """Return the indents that a new line may need: none, that of this line, or a deeper one."""
    line = source[source.rfind("\n", 0, offset) + 1 : offset]
    indent = line[: len(line) - len(line.lstrip())]
    return ["", indent, indent[:-1], indent[:-2], f"{indent}  "]


def _with_scalar_quoted(source: str, number: int, value: str) -> str:
    """Return YAML with a scalar in double quotes, inside which any text can stand."""
    scalar = yaml_scalars(source)[number]
    if scalar.style in ("|", ">"):  # A whole prompt would end up on one line.
        return source
    span = (scalar.start_mark.index, scalar.end_mark.index)
    return _put(source, span, json.dumps(value, ensure_ascii=False))


def _joins_in(text: str) -> str:
    return "".join(JOIN.findall(text))


def _put(source: str, span: Span, text: str) -> str:
    return source[: span[0]] + text + source[span[1] :]


def _strings_or_none(read: Reader, source: str) -> list[str] | None:
    try:
        return read(source)
    except (ValueError, RecursionError):
        return None
