"""The rules of a file such as AGENTS.md, and finding them all in one request after another."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from ctxtap.analysis.presence.file_copy import CopyEnd, FileText
from ctxtap.analysis.presence.find import (
    Presence,
    PresenceStatus,
    as_user_text,
    in_unread_field,
    judge_occurrences,
    what_remains,
)
from ctxtap.analysis.presence.hidden import masked_evidence
from ctxtap.analysis.presence.inverted_index import InvertedIndex
from ctxtap.analysis.presence.masked import MaskedText
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.analysis.presence.word_index import WordIndex
from ctxtap.analysis.presence.words import spellings, words
from ctxtap.context.model import Context, Passage
from ctxtap.context.segments import marker_length, segments
from ctxtap.errors import InputError
from ctxtap.userfiles import UserText

type CopyStatus = Literal["whole", "unknown", "unseen", "cut", "altered"]

_RANK: dict[CopyStatus, int] = {"altered": 0, "cut": 1, "unseen": 2, "unknown": 3, "whole": 4}
_COPY_STATUSES: dict[PresenceStatus, CopyStatus] = {
    "whole": "whole",
    "unknown": "unknown",
    "unseen": "unseen",
    "truncated": "cut",
    "altered": "altered",
}
_MOST_LABEL_WORDS = 3
_FENCED_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.{0,20000}?)^[ \t]*(?P=fence)"
_NO_RULES = (
    r"\A---\n(?:[\w-]+:.*\n|(?: |- ).*\n)+?---\n",  # front matter
    r"^[ \t]*<!--(?s:.{0,5000}?)-->",  # a comment, unless it is a part of a line of text
    r"^@\S+\.\w+[ \t]*$",  # a line that imports another file
)
# Code is matched too, so that what only looks like one of those inside it is passed over.
_CODE_OR_NO_RULE = re.compile("|".join([_FENCED_CODE, *_NO_RULES]), re.MULTILINE)


@dataclass(frozen=True)
class Rule:
    file: str
    line: int
    text: str
    legacy_file: Path | None = None
    """Its file, if that is not Unicode and so the text is only a guess."""
    source: FileText | None = field(default=None, compare=False, repr=False)
    """The whole of its file."""

    @property
    def is_label(self) -> bool:
        """Whether it is one word, or like "Example:", and so may be in any text by chance."""
        length = len(words(self.text))
        return length == 1 or (length <= _MOST_LABEL_WORDS and self.text.rstrip("*").endswith(":"))


def rules_of(file: str, content: str | UserText) -> list[Rule]:
    """Return the rules in the text of a file, or refuse one that has none."""
    rules = any_rules_of(file, content)
    if not rules:
        raise InputError(f"{file} holds no rules. Name a file of instructions, such as AGENTS.md.")
    return rules


def any_rules_of(file: str, content: str | UserText) -> list[Rule]:
    """Return the rules in the text of a file.

    Headings and tags are no rules. Nor are comments, front matter and imports, which agents strip.
    """
    content = as_user_text(content)
    text = _CODE_OR_NO_RULE.sub(_blanked_unless_code, content.text)
    parts = segments(text)
    ends = [*(part.start for part in parts[1:]), len(text)]
    rules = []
    spans = []
    line = 1
    counted_to = 0
    for part, end in zip(parts, ends, strict=False):
        line += text.count("\n", counted_to, part.start)
        counted_to = part.start
        with_marker = text[part.start : end]
        rule_text = with_marker[marker_length(with_marker) :].strip()
        if part.shape not in ("heading", "tag") and words(rule_text):
            # ASCII reads the same in every legacy encoding.
            legacy_file = None if rule_text.isascii() else content.legacy_file
            rules.append(Rule(file, line, rule_text, legacy_file))
            spans.append((part.start, end))
    source = FileText(content.text, text, spans)
    return [replace(rule, source=source) for rule in rules]


def _blanked_unless_code(match: re.Match[str]) -> str:
    # The line breaks stay, so that the rules keep their line numbers.
    return match[0] if match["fence"] else "\n" * match[0].count("\n")


class RuleCopy(NamedTuple):
    """What a request has of one rule."""

    status: CopyStatus
    evidence: str
    """How it was cut, altered or hidden. A whole copy has none."""
    block_hash: str
    is_echo: bool = False
    """The file's copy stops before the rule, and this is earlier text with the same words."""


type RuleCopies = dict[int, RuleCopy]
"""The copies that were found, by the index of their rule."""


class FoundRules(NamedTuple):
    """What a message or a request has of the rules."""

    copies: RuleCopies
    ends: list[tuple[range, CopyEnd]]
    """Where each copy of a file stops short, with the indexes of that file's rules."""


class RuleFinder:
    """Finds the rules in each message once, however many requests resend that message."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._word_counts = [Counter(spellings(rule.text)[-1]) for rule in rules]
        self._files = list(_files(rules))
        self._by_message: dict[Hashable, FoundRules] = {}
        self._by_field: dict[str, RuleCopies] = {}

    def in_context(self, context: Context) -> FoundRules:
        """Return the best copy of each rule that a request has."""
        best: RuleCopies = {}
        ends = []
        for _, message in groupby(context.blocks, lambda block: (block.message, block.role)):
            blocks = tuple(block for block in message if block.kind not in ("thinking", "media"))
            # The same message may be seen in one request, and unseen in the next.
            key = (context.masks, *((b.hash, b.unseen, b.maybe_unseen) for b in blocks))
            if key not in self._by_message:
                self._by_message[key] = self._in_message(replace(context, blocks=blocks))
            _keep_best(best, self._by_message[key].copies)
            ends += self._by_message[key].ends
        if len(best) < len(self.rules):
            for number, copy in self._in_unread_fields(context):
                best.setdefault(number, copy)
        return FoundRules(best, ends)

    def _in_unread_fields(self, context: Context) -> Iterator[tuple[int, RuleCopy]]:
        """Yield the rules that are whole in some text of the body that is no block.

        Such a text may be part of a block, so this tells something only of rules in no block.
        """
        in_blocks = {block.text for block in context.blocks}
        for block in context.body_texts():
            # With no space it is a name, an id or encoded data.
            if block.text in in_blocks or (block.text.isascii() and " " not in block.text):
                continue
            if block.text not in self._by_field:
                self._by_field[block.text] = self._in_field(replace(context, blocks=(block,)))
            yield from self._by_field[block.text].items()

    def _in_field(self, holder: Context) -> RuleCopies:
        index = InvertedIndex.of_blocks(holder.blocks)
        return {
            number: RuleCopy("unknown", found.evidence, "")
            for number in self._likely_rules(set(index.words))
            if (found := in_unread_field(holder, self.rules[number].text, index))
        }

    def _in_message(self, message: Context) -> FoundRules:
        index = InvertedIndex.of_blocks(message.blocks)
        likely = self._likely_rules(set(index.words))

        copies: RuleCopies = {}
        last_places: dict[int, Passage] = {}
        whole_text = _Coverage()
        for number in likely:
            places = occurrences(message, self.rules[number].text, index)
            if found := judge_occurrences(places, message.masks):
                copies[number] = _as_copy(found)
                last_places[number] = places[-1][0]
                whole_text.add(places[-1])
        copies |= self._under_masks(message, copies)

        if any(block.unseen for block in message.blocks):
            index = InvertedIndex.of_seen_text(message.blocks)
        # A cut may leave only a word or two of the rule that follows the last whole one.
        successors = [number + 1 for number in copies if number + 1 < len(self.rules)]
        for number in sorted({*likely, *successors} - copies.keys()):
            remains = what_remains(index, self.rules[number].text, message.masks)
            # Rules are often worded alike, so a near copy may be mostly other rules.
            if remains and not whole_text.has_most_of(remains.places[0][0]):
                copies[number] = _as_copy(remains)
                last_places[number] = remains.places[0][0]
        return self._with_ends(index, copies, last_places)

    def _with_ends(
        self, index: WordIndex, copies: RuleCopies, last_places: dict[int, Passage]
    ) -> FoundRules:
        """Return a message's copies with their echoes marked, and where its files stop."""
        found = FoundRules(dict(copies), [])
        for numbers, source in self._files:
            statuses = [copies[number].status for number in numbers if number in copies]
            if not {"whole", "cut"} & {*statuses} or statuses.count("whole") == len(numbers):
                continue
            stop = source.copy_end(index)
            if stop is None:
                continue
            end, last_word = stop
            found.ends.append((numbers, end))
            for number in numbers[end.rule :]:
                if number not in last_places or copies[number].status in ("unknown", "unseen"):
                    continue
                is_the_cut_rule = number == numbers[end.rule] and copies[number].status == "cut"
                if not is_the_cut_rule and _is_mostly_before(last_places[number], last_word):
                    found.copies[number] = copies[number]._replace(is_echo=True)
        return found

    def _under_masks(self, message: Context, found: RuleCopies) -> RuleCopies:
        """Return a copy for each rule that was not found, and that a mask may hide."""
        masked_text = MaskedText(message)
        copies: RuleCopies = {}
        for number, rule in enumerate(self.rules):
            if number not in found and (masked := masked_text.copy_of(rule.text)):
                block_hash = masked.masks[0].block.hash
                copies[number] = RuleCopy("unknown", masked_evidence(masked), block_hash)
        return copies

    def _likely_rules(self, vocabulary: set[str]) -> list[int]:
        """Return the rules of whose words a message has at least half, in any order."""
        likely = []
        for number, counts in enumerate(self._word_counts):
            present = sum(count for word, count in counts.items() if word in vocabulary)
            if present >= counts.total() / 2:
                likely.append(number)
        return likely


def _keep_best(best: RuleCopies, copies: RuleCopies) -> None:
    """Put each copy in `best`, unless that has a better one of its rule."""
    for number, copy in copies.items():
        if number not in best or _rank(copy) > _rank(best[number]):
            best[number] = copy


def _rank(copy: RuleCopy) -> tuple[int, bool]:
    return _RANK[copy.status], not copy.is_echo


def _as_copy(found: Presence) -> RuleCopy:
    evidence = "" if found.status == "whole" else found.evidence
    return RuleCopy(_COPY_STATUSES[found.status], evidence, found.places[-1][0].block.hash)


def _files(rules: Sequence[Rule]) -> Iterator[tuple[range, FileText]]:
    """Yield the indexes of each file's rules, with its text."""
    start = 0
    for source, own in groupby(rules, lambda rule: rule.source):
        end = start + len(list(own))
        if source:
            yield range(start, end), source
        start = end


def _is_mostly_before(passage: Passage, last_word: Passage) -> bool:
    middle = (passage.start + passage.end) / 2
    return (passage.block.index, middle) <= (last_word.block.index, last_word.end)


class _Coverage:
    """The characters of some blocks that some passages cover."""

    def __init__(self) -> None:
        self._flags: dict[str, bytearray] = {}

    def add(self, passages: Sequence[Passage]) -> None:
        for passage in passages:
            if passage.block.id not in self._flags:
                self._flags[passage.block.id] = bytearray(len(passage.block.text))
            self._flags[passage.block.id][passage.start : passage.end] = b"\1" * len(passage.text)

    def has_most_of(self, passage: Passage) -> bool:
        flags = self._flags.get(passage.block.id, bytearray())
        return flags.count(1, passage.start, passage.end) > len(passage.text) / 2
