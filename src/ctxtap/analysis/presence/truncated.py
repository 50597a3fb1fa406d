"""Finding a copy of the material that has lost its end or its start.

Sharing the material's first words is not enough, since many sentences start alike. The copy must
also visibly stop there: at the end of its block or string, at a mark such as "[truncated]", or in
mid-sentence at the end of a line. A copy that has lost its start must likewise visibly begin.
A copy that only skips a word or two, such as "never", was not cut, whatever stands at the gap.
"""

import re
from itertools import accumulate, islice
from typing import Literal, NamedTuple

from ctxtap.analysis.presence.escapes import Unescaped
from ctxtap.analysis.presence.word_index import Place, WordIndex
from ctxtap.analysis.presence.words import without_markup, without_symbols, words
from ctxtap.analysis.truncation_marks import CUT_MARK, explicit_mark
from ctxtap.context.model import Passage

type KeptEnd = Literal["first", "last"]

FEWEST_WORDS = 3
"""A shorter run of the material's words is taken for chance. This and the rest are judgements."""

# A copy must also have a fifth of the material's words, or else this many.
_ALWAYS_ENOUGH_WORDS = 9
# The longest run may have gone on by chance, into the next block or into a mark, by this many.
_MOST_CHANCE_WORDS = 2
# A line break is a cut only if more words than this are lost after it.
_FEW_WORDS_AT_END = 3
# With no mark, the loss of this many words is an edit: a lost "Never" is no cut.
_EDITED_WORDS = 2
# These bound the work: copies that are tried, and characters that are read around each.
_MOST_TRIED = 50
_REACH_AFTER = 300
_REACH_BEFORE = 100

_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)")
_CUT_MARK_FOLLOWS = re.compile(
    rf"(?:[\s\"'*_`.,;:!)-]|\\[nr]){{0,12}}?(?:{CUT_MARK.pattern})", re.IGNORECASE
)
_NOTHING_FOLLOWS = re.compile(
    r"""[\s"'\]}*_`,;:(-]*(?:$"""  # the end of the text
    r"""|(?<=["'])\s*[,}\]]|(?<=")\r?\n"""  # the end of a JSON string
    r"""|[\[<][^\n]{1,80}[\]>]\s*$"""  # a last remark in brackets
    r"""|</\w+>)"""
)
_LINE_BREAKS_OFF = re.compile(
    r"[ ,]*(?:(?:\r?\n|\\n)\s*(?![\sa-z])"  # the next line starts afresh
    r"|[\[<{*#~|⋯✂]"  # a mark that we do not know
    r"|\\u?[0-9a-f]{0,3}$|&#?\w{0,5}$)"  # half an escape
)
_ENDS_LIKE_A_MARK = re.compile(r"[\])>….=-](?:\W|\\n){0,8}$")
_OPENS_JSON_STRING = re.compile(r'":\s*"$')


class TruncatedCopy(NamedTuple):
    side: KeptEnd
    """Whether the material's first or last words arrived."""
    word_count: int
    """How many arrived whole."""
    place: Place


def truncated_copy(index: WordIndex, wanted: list[str], material: str) -> TruncatedCopy | None:
    """Return a copy of the material, whose words are `wanted`, that was cut at one end."""
    if index.contains(wanted):
        return None
    longest = _longest_run(index, wanted, "first")
    starts = islice(index.find(wanted[:longest]), _MOST_TRIED)
    if any(_resumes(index, start + longest, wanted[longest:]) for start in starts):
        return None
    without_end = _copy_without_end(index, wanted, longest, material)
    return without_end or _copy_without_start(index, wanted)


def _resumes(index: WordIndex, position: int, rest: list[str]) -> bool:
    """Return whether the rest follows, but for a word or two that were deleted or added."""
    for deleted in range(1, min(_EDITED_WORDS + 1, len(rest))):
        if index.has_at(position, rest[deleted:]):
            return True
    return any(index.has_at(position + added, rest) for added in range(1, _EDITED_WORDS + 1))


def _longest_run(index: WordIndex, wanted: list[str], side: KeptEnd) -> int:
    """Return how many of the material's first or last words stand together somewhere."""
    low = 0
    high = len(wanted) - 1
    while low < high:
        count = (low + high + 1) // 2
        run = wanted[:count] if side == "first" else wanted[-count:]
        if index.contains(run):
            low = count
        else:
            high = count - 1
    return low


def _is_enough_of(wanted: list[str], count: int) -> bool:
    return count >= min(len(wanted) / 5, _ALWAYS_ENOUGH_WORDS)


def _copy_without_end(
    index: WordIndex, wanted: list[str], longest: int, material: str
) -> TruncatedCopy | None:
    fewest = min(FEWEST_WORDS, len(wanted) - 1)
    shortest = max(longest - _MOST_CHANCE_WORDS, fewest, 1)
    sentence_ends = set(accumulate(len(words(part)) for part in _SENTENCE_END.split(material)))

    for count in range(longest, shortest - 1, -1):
        if not _is_enough_of(wanted, count):
            break
        ends_sentence = count in sentence_ends
        for start in islice(index.find(wanted[:count]), _MOST_TRIED):
            end = start + count
            if _is_start_of_word(index, end, wanted[count]):
                end += 1
            place = index.locate(start, end)
            last = place[-1]
            # A program that shortens a text may add a full stop. In the user's own words, a full
            # stop more likely ends another sentence.
            is_shortened = _EDITED_WORDS < len(wanted) - longest <= count
            may_have_added_stop = last.block.kind != "user" and is_shortened
            if _stops_after(last, allow_full_stop=ends_sentence or may_have_added_stop):
                return TruncatedCopy("first", count, place)
            breaks_off = not ends_sentence and _LINE_BREAKS_OFF.match(last.block.text, last.end)
            if breaks_off and _rest_is_gone(index, start + count, wanted[count:]):
                return TruncatedCopy("first", count, place)
    return None


def _is_start_of_word(index: WordIndex, position: int, word: str) -> bool:
    """Return whether a copy goes on, in the same block, with the start of `word`, as "appro"."""
    if index.passage_number(position) != index.passage_number(position - 1):
        return False
    part = index.words[position].replace(",", "")
    return bool(part) and word.startswith(part) and not _lacks_only_symbols(part, word)


def _is_end_of_word(index: WordIndex, position: int, lost: list[str]) -> bool:
    """Return whether a copy is led, in the same block, by the end of the last word it lost."""
    if position + 1 in index.starts:
        return False
    part = index.words[position]
    word = lost[-1]
    if part == f".{word}":
        return len(lost) > 1  # a cut in "setup.py" leaves ".py"
    return word.endswith(part) and not _lacks_only_symbols(part, word)


def _lacks_only_symbols(part: str, word: str) -> bool:
    """Return True for "c" and "c#". That is another word, not the result of a cut."""
    return part != word and part == without_symbols(word)


def _stops_after(passage: Passage, allow_full_stop: bool) -> bool:
    """Return whether a cut mark follows a passage, or the end of its block or string does."""
    _, content_end = passage.block.content
    following = passage.block.text[passage.end : min(passage.end + _REACH_AFTER, content_end)]
    following = without_markup(Unescaped(following).text)
    if _CUT_MARK_FOLLOWS.match(following) or _NOTHING_FOLLOWS.match(following):
        return True
    if allow_full_stop and following.startswith((".", "!")):
        return bool(_NOTHING_FOLLOWS.match(following[1:]))
    return False


def _rest_is_gone(index: WordIndex, position: int, rest: list[str]) -> bool:
    """Return whether the rest is long, and under a third of it is where it should have been."""
    if len(rest) <= _FEW_WORDS_AT_END:
        return False
    following = index.words[position : position + len(rest) + _FEW_WORDS_AT_END]
    return len(set(following) & set(rest)) < len(rest) / 3


def _copy_without_start(index: WordIndex, wanted: list[str]) -> TruncatedCopy | None:
    count = _longest_run(index, wanted, "last")
    if count < FEWEST_WORDS or not _is_enough_of(wanted, count):
        return None
    lost = wanted[:-count]
    for start in islice(index.find(wanted[-count:]), _MOST_TRIED):
        starts_in_mid_word = _is_end_of_word(index, start - 1, lost)
        place = index.locate(start - 1 if starts_in_mid_word else start, start + count)
        before = _text_before(place[0])
        follows_cut_mark = CUT_MARK.search(before) and _ENDS_LIKE_A_MARK.search(before)
        opens_text = not words(before) or _OPENS_JSON_STRING.search(before)
        if starts_in_mid_word or len(lost) > _EDITED_WORDS:
            is_cut = bool(follows_cut_mark or opens_text)
        else:  # An ellipsis after other words is likelier to be theirs.
            is_cut = bool(follows_cut_mark and (opens_text or explicit_mark(before)))
        if is_cut:
            return TruncatedCopy("last", count, place)
    return None


def _text_before(passage: Passage) -> str:
    content_start, _ = passage.block.content
    return passage.block.text[max(content_start, passage.start - _REACH_BEFORE) : passage.start]
