"""Whether a rules file was cut: whether it arrived up to a line, and hardly any of it after."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from ctxtap.analysis.presence.file_copy import CopyEnd
from ctxtap.analysis.presence.rules import CopyStatus, FoundRules, Rule

# All are judgements.
_SHARE_ARRIVED_BEFORE_CUT = 0.8
# Other text, such as a second rules file, may hold this share of the rules after a cut.
_SHARE_ELSEWHERE_AFTER_CUT = 0.5


@dataclass(frozen=True)
class FileCut:
    """The point up to which a rules file arrived."""

    file: str
    line: int
    """The first line, blank ones aside, that did not arrive whole."""
    rules_before: int
    is_within_rule: bool
    is_doubtful: bool
    """Only the last line is lacking, with no mark, as when that line was written later."""


class CutEvidence:
    """What some requests have of the rules, as far as that bears on a cut."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._ends: set[tuple[range, CopyEnd]] = set()
        self._statuses: dict[int, set[CopyStatus]] = defaultdict(set)
        self._echoed: set[int] = set()

    def add(self, found: FoundRules) -> None:
        self._ends.update(found.ends)
        for number, copy in found.copies.items():
            if not copy.is_echo:
                self._statuses[number].add(copy.status)
            elif copy.status == "whole":
                self._echoed.add(number)

    def cuts(self, in_doubt: Container[int] = ()) -> list[FileCut]:
        """Return the cut of each file that has one. Of several copies, the longest counts.

        No cut is claimed at a rule that is `in_doubt`, since it may have arrived out of our sight.
        """
        by_file: dict[range, FileCut] = {}
        for numbers, end in sorted(self._ends, key=lambda each: (each[0].start, each[1])):
            first_lost = numbers[end.rule]
            if first_lost in in_doubt:
                continue
            if not self._arrived_before(numbers, end) or not self._is_lost_after(numbers, end):
                continue
            is_sure = end.lines_left > 1 or end.stops_visibly or "cut" in self._statuses[first_lost]
            if is_sure or end.is_at_line_start:
                file = self._rules[first_lost].file
                by_file[numbers] = FileCut(
                    file, end.line, end.rule, end.is_within_rule, not is_sure
                )
        return list(by_file.values())

    def _arrived_before(self, numbers: range, end: CopyEnd) -> bool:
        head = [n for n in numbers[: end.rule] if not self._may_be_misread(n)]
        if not head:
            return "cut" in self._statuses[numbers[end.rule]]
        arrived = [n for n in head if "whole" in self._statuses[n] or n in self._echoed]
        return len(arrived) >= _SHARE_ARRIVED_BEFORE_CUT * len(head)

    def _is_lost_after(self, numbers: range, end: CopyEnd) -> bool:
        tail = [n for n in numbers[end.rule :] if not self._may_be_misread(n)]
        if not tail or self._statuses[tail[0]] & {"unknown", "unseen"}:
            return False
        if all("whole" in self._statuses[n] or n in self._echoed for n in tail):
            return False
        telling = [n for n in tail if not self._rules[n].is_label] or tail
        if any("whole" in self._statuses[n] for n in (telling[0], telling[-1])):
            return False  # the copy goes on, or only its middle is missing
        # If much of the rest did arrive, in these words or others, the file was edited.
        elsewhere = {n for n in telling if self._statuses[n] & {"whole", "altered"}}
        if not end.is_at_line_start and not end.stops_visibly:
            elsewhere.add(tail[0])  # its line goes on in other words
        return len(elsewhere) <= _SHARE_ELSEWHERE_AFTER_CUT * len(telling)

    def _may_be_misread(self, number: int) -> bool:
        return bool(self._rules[number].legacy_file) and "whole" not in self._statuses[number]
