"""Replies that are no evidence, although the checks gave them an outcome.

- A reply that its token limit cut off, when more text could change that outcome. Without "be
  brief", a model may ramble until the limit and so never say the wrong thing. That is no cure.
- A reply that repeats our filler. It says nothing about the text that was filled.

The edit itself can cause either, so leaving such replies out would flatter it. They become
`undecided`, and every test counts them against the claim that it is testing. Every sample of every
experiment passes through here.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxtap.checks.base import texts_of
from ctxtap.context.filler import has_filler, repeats_filler
from ctxtap.experiments.core.arms import Arm
from ctxtap.sampling.sampler import PreparedRequest, Sample
from ctxtap.store.capture import Capture

CUT = "the reply was cut off by its token limit before the checks could tell"
ECHO = "the reply repeats the filler"

_JUDGED = ("pass", "fail", "not-applicable")


class TakenSample(NamedTuple):
    """A sample, with its arm and the request that was sent for it."""

    arm: Arm
    request: PreparedRequest
    sample: Sample


class EvidenceFilter:
    """Marks the samples of one run that are no evidence."""

    def __init__(self, captures: Sequence[Capture]) -> None:
        self._captures = captures
        self._unedited: dict[int, list[Sample]] = defaultdict(list)
        """For each capture, by its index, the samples that no edit of ours affected."""
        self.has_judged_cut_replies = False
        """Whether a cut reply has counted, because the app's own replies are cut too."""

    def sift(self, batch: Sequence[TakenSample]) -> list[Sample]:
        """Return a batch's samples, with those that are no evidence made `undecided`."""
        for arm, _, sample in batch:
            if arm.is_unedited and sample.outcome in _JUDGED:
                self._unedited[arm.capture].append(sample)
        samples = []
        for arm, request, sample in batch:
            if doubt := self._doubt(arm, request, sample):
                samples.append(replace(sample, outcome="undecided", reason=doubt, credit=0))
            else:
                samples.append(sample)
        return samples

    def _doubt(self, arm: Arm, request: PreparedRequest, sample: Sample) -> str | None:
        """Return why a sample is no evidence, or None if it is some."""
        if sample.outcome not in _JUDGED:
            return None
        reply = sample.reply
        original = self._captures[arm.capture].request.body
        if any(map(repeats_filler, texts_of(reply))) and has_filler(request.body, original):
            return ECHO
        if not reply.hit_token_limit:
            return None
        if all(checks.is_final(reply) for checks in request.scored_checks):
            return None
        if self._is_usually_cut(arm.capture):
            self.has_judged_cut_replies = True
            return None
        return CUT

    def _is_usually_cut(self, index: int) -> bool:
        """Return whether the app lives with cut replies, so that the checks are meant for those.

        The captured reply tells. A bare request has none, so its own replays stand in: the failing
        ones if there are any, since a user complains of one of those.
        """
        captured = self._captures[index].reply
        if captured.state == "complete":
            return captured.hit_token_limit
        unedited = self._unedited[index]
        stand_ins = [sample for sample in unedited if sample.outcome == "fail"] or unedited
        return 2 * sum(sample.reply.hit_token_limit for sample in stand_ins) > len(stand_ins)
