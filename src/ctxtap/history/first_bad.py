"""The search for the first bad entry of a timeline, when any one verdict may be wrong.

1. Both ends are judged afresh. Unless the first is good and the last is bad, the search ends.
2. A transition is two judged entries that differ, with only unjudged or skipped ones between
   them. Each transition is halved until nothing inside it is left to try.
3. Some evenly spaced entries, or all, are judged too, since halving cannot see a second break.
   A return to good is believed only if both of its sides say the same again.
4. The entry that is left is only a suspect. It is confirmed if it and its parent repeat their
   verdicts, its neighbours agree, undoing it cures the bad end, and applying it breaks the good
   end.

An entry that contradicts itself is skipped from then on, and the search goes on without it.
"""

from collections.abc import Callable, Iterable
from itertools import combinations, pairwise

from ctxtap.history.results import CrossCheck, HistoryOutcome, RevisionVerdict, TimelineEntry
from ctxtap.history.timeline import Revision, Timeline
from ctxtap.text import plural

type Classifier = Callable[[Revision, str, bool], RevisionVerdict]
"""Judges a revision afresh. It is told why, and whether to use the broader suite."""

# Entries judged only to catch a second break. Each costs a verdict, so the number is a judgement.
SPOT_CHECKS = 4
# Every set of the changed fields may have to be judged, and six fields make 63 sets.
_MOST_FIELDS = 6
# A range longer than about a screen is given by its ends.
_LONGEST_LISTED_RANGE = 50


class FirstBadSearch:
    """One search. Its public attributes are those of `HistoryResult`, with `suspects` for `range`.

    They are filled in as it goes, so that a stopped search still says what it knows.
    """

    def __init__(
        self, timeline: Timeline, judge: Classifier, scan: bool, has_broader_suite: bool
    ) -> None:
        self._timeline = timeline
        self._judge = judge
        self._scan = scan
        self._has_broader_suite = has_broader_suite
        self._verdicts: dict[int, RevisionVerdict] = {}
        self._last = len(timeline.ids) - 1

        self.outcome: HistoryOutcome = "inconclusive"
        self.summary = "It was stopped before the search ended."
        self.first_bad: TimelineEntry | None = None
        self.suspects: list[TimelineEntry] = []
        self.causes: list[list[str]] = []
        self.transitions: list[tuple[TimelineEntry, RevisionVerdict]] = []
        self.checks: list[CrossCheck] = []

    def run(self) -> None:
        """Search until there is an outcome. Whatever the judge raises stops it."""
        if not self._ends_hold():
            return
        self._halve_transitions()
        self._look_for_second_break()
        while True:
            self._halve_transitions()
            if self._second_break_holds():
                self._conclude_non_monotonic()
                return
            good, bad = self._transitions()[0]
            if bad - good > 1:
                self._conclude(
                    "range",
                    f"The first bad one is among these {bad - good}. "
                    "Those before the last could not be judged.",
                )
                return
            self._conclude("suspect", "It was stopped before the checks ended.")
            self.checks = []
            if self._verdicts_repeat(bad) and self._neighbours_agree(bad):
                self._confirm(bad)
                return

    def _ends_hold(self) -> bool:
        """Return whether the first entry is good and the last is bad. If not, conclude."""
        good_end = self._measure(0, "the good end")
        if good_end == "bad":
            self._conclude(
                "drifted",
                "The good end now fails too: the environment drifted (the model, the data, a "
                "service), or the trial is broken.",
            )
            return False
        if good_end == "skip":
            self._conclude(
                "inconclusive",
                "The good end could not be shown to be good. Choose another, or mend the trial.",
            )
            return False

        bad_end = self._measure(self._last, "the bad end")
        if bad_end == "good":
            self._conclude(
                "not-reproduced", "The bad end passes, so there is nothing to search for."
            )
        elif bad_end == "skip":
            self._conclude(
                "inconclusive",
                "The bad end could not be shown to be bad. Choose another, or narrow the margin.",
            )
        return bad_end == "bad"

    def _halve_transitions(self) -> None:
        while (middle := self._next_to_halve()) is not None:
            self._measure(middle, "halving")

    def _next_to_halve(self) -> int | None:
        """Return the untried entry nearest the middle of the first transition that has one."""
        for before, after in self._transitions():
            untried = [index for index in range(before, after) if index not in self._verdicts]
            if untried:
                middle = (before + after) / 2
                return min(untried, key=lambda index: abs(index - middle))
        return None

    def _look_for_second_break(self) -> None:
        indexes: Iterable[int] = range(self._last)
        if not self._scan:
            spacing = self._last / (SPOT_CHECKS + 1)
            indexes = {round(spacing * number) for number in range(1, SPOT_CHECKS + 1)}
        for index in indexes:
            if index not in self._verdicts:
                self._measure(index, "looking for a second break")

    def _second_break_holds(self) -> bool:
        """Return whether there is a return to good whose two sides both say the same again."""
        while len(self._transitions()) > 1:
            bad, good = self._transitions()[1]
            bad_repeats = self._measure_again(bad)
            good_repeats = self._measure_again(good)
            if bad_repeats and good_repeats:
                return True
            self._halve_transitions()
        return False

    def _measure_again(self, index: int) -> bool:
        """Return whether an entry gives the same verdict again. If not, it is distrusted."""
        verdict = self._judge(Revision(index), "measuring again", False)
        if verdict == self._verdicts[index]:
            return True
        self._set_verdict(index, "skip")
        return False

    def _verdicts_repeat(self, suspect: int) -> bool:
        """Judge the suspect and its parent again. Return False if the search must go on."""
        for name, index in (("its parent", suspect - 1), ("itself", suspect)):
            expected = self._verdicts[index]
            verdict = self._judge(Revision(index), f"checking {name}", False)
            self.checks.append(CrossCheck(name, expected, verdict))
            # The search cannot go on without its ends, so there the failed check has to stand.
            is_end = index in (0, self._last)
            if verdict not in (expected, "skip") and not is_end:
                self._set_verdict(index, "skip")
                return False
        return True

    def _neighbours_agree(self, suspect: int) -> bool:
        """Check the entries around the suspect and its parent. Return False if they show more."""
        self._check_nearest("the one before", range(suspect - 2, -1, -1), "good")
        self._check_nearest("the one after", range(suspect + 1, self._last + 1), "bad")
        return len(self._transitions()) == 1

    def _check_nearest(self, name: str, indexes: range, expected: RevisionVerdict) -> None:
        """Add a check on the first of these entries that can be judged, if any can."""
        for index in indexes:
            if index not in self._verdicts:
                self._measure(index, f"checking {name}")
            if self._verdicts[index] != "skip":
                self.checks.append(CrossCheck(name, expected, self._verdicts[index]))
                return

    def _confirm(self, suspect: int) -> None:
        """Try the suspect's change apart from its place in the history, and conclude."""
        self._check("undone on the bad end", Revision(self._last, undo=suspect), "good")
        applied = self._check("applied to the good end", Revision(0, apply=suspect), "bad")
        self._find_causes(suspect, breaks_good_end=applied == "bad")
        if self._has_broader_suite and not self._doubts():
            parent = Revision(suspect - 1)
            self._check("its parent, on the broader suite", parent, "good", broader=True)
            self._check("itself, on the broader suite", Revision(suspect), "bad", broader=True)

        doubts = self._doubts()
        if doubts:
            summary = f"The search ends at this one, but not every check agrees: {doubts}."
            self._conclude("suspect", summary)
        else:
            self._conclude("confirmed", "This is the first bad one, and every check agrees.")
        for cause in self.causes:
            if len(cause) > 1:
                self.summary += f" It takes {' and '.join(cause)} together."

    def _check(
        self, name: str, revision: Revision, expected: RevisionVerdict, broader: bool = False
    ) -> RevisionVerdict:
        verdict = self._judge(revision, name, broader)
        self.checks.append(CrossCheck(name, expected, verdict))
        return verdict

    def _doubts(self) -> str:
        """Return the checks that did not come out as expected, in words."""
        failed = [check for check in self.checks if check.verdict != check.expected]
        return "; ".join(f"{check.check} gives the verdict {check.verdict}" for check in failed)

    def _find_causes(self, suspect: int, breaks_good_end: bool) -> None:
        """Find which fields make the good end bad. A commit has no fields, and so no causes."""
        own_fields = self._timeline.differing_fields(suspect - 1, suspect)
        if not own_fields:
            return
        if breaks_good_end and len(own_fields) == 1:
            self.causes = [own_fields]
        elif breaks_good_end:
            self._try_sets_of_fields(suspect, own_fields)
        else:
            # Its change may do harm only together with an earlier one.
            self._try_sets_of_fields(suspect, self._timeline.differing_fields(0, suspect))
            if any(set(cause) & set(own_fields) for cause in self.causes):
                # That explains the latest check, which applied the change alone.
                name = "applied to the good end, with what it needs"
                self.checks[-1] = CrossCheck(name, "bad", "bad")

    def _try_sets_of_fields(self, suspect: int, fields: list[str]) -> None:
        """Give the good end ever more of the suspect's fields, until some sets make it bad."""
        if len(fields) > _MOST_FIELDS:
            return
        for size in range(1, len(fields) + 1):
            for chosen in combinations(fields, size):
                why = f"the good end with the new {' and '.join(chosen)}"
                if self._judge(Revision(0, apply=suspect, fields=chosen), why, False) == "bad":
                    self.causes.append(list(chosen))
            if self.causes:
                return

    def _measure(self, index: int, why: str) -> RevisionVerdict:
        """Judge an entry, and keep its verdict for the search."""
        verdict = self._judge(Revision(index), why, False)
        self._set_verdict(index, verdict)
        return verdict

    def _set_verdict(self, index: int, verdict: RevisionVerdict) -> None:
        """Keep a verdict, and bring `suspects` and `first_bad` up to date."""
        self._verdicts[index] = verdict
        transitions = self._transitions()
        if not transitions:
            return
        good, bad = transitions[0]
        if bad - good > _LONGEST_LISTED_RANGE:
            self.suspects = [self._entry(good + 1), self._entry(bad)]
        else:
            self.suspects = [self._entry(inside) for inside in range(good + 1, bad + 1)]
        self.first_bad = self.suspects[0] if bad - good == 1 else None

    def _transitions(self) -> list[tuple[int, int]]:
        """Return each pair of consecutive judged entries whose verdicts differ, in order."""
        judged = sorted(index for index, verdict in self._verdicts.items() if verdict != "skip")
        return [
            (before, after)
            for before, after in pairwise(judged)
            if self._verdicts[before] != self._verdicts[after]
        ]

    def _conclude_non_monotonic(self) -> None:
        turns = [after for _, after in self._transitions()]
        self.transitions = [(self._entry(index), self._verdicts[index]) for index in turns]
        self._conclude(
            "non-monotonic",
            f"It broke, recovered and broke again: {plural(len(turns), 'change')} of verdict. "
            "Each break may have its own cause.",
        )

    def _conclude(self, outcome: HistoryOutcome, summary: str) -> None:
        self.outcome = outcome
        self.summary = summary

    def _entry(self, index: int) -> TimelineEntry:
        return TimelineEntry(index, self._timeline.ids[index], self._timeline.describe(index))
