"""What a page or a report says of one capture, before any of it is drawn."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ctxtap.analysis.changes.cached_prefix import compare_prefixes
from ctxtap.analysis.changes.diff import settings_of
from ctxtap.analysis.changes.lost_blocks import with_losses
from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.detectors.findings import run_detectors
from ctxtap.analysis.five_questions import OfflineAnswers, review
from ctxtap.context.units import Unit, units_of
from ctxtap.errors import InputError
from ctxtap.store.capture import Capture
from ctxtap.store.index.entries import Entry
from ctxtap.store.store import Store
from ctxtap.userfiles import UserText
from ctxtap.views.documents.capture import unseen_notes
from ctxtap.wire.json_values import dumps


@dataclass(frozen=True)
class CaptureDetails:
    """All that the page of one capture shows."""

    capture: Capture
    """With warnings of what it lost since the turn before."""
    entry: Entry | None
    """None if the capture is not in the store."""
    previous: Entry | None
    following: Entry | None
    texts: list[str]
    """The text of each block."""
    findings: list[Finding]
    shared_prefix: int
    """How many blocks it starts with that the request before it did."""
    material: OfflineAnswers | None
    """What became of the text that the user asked about, if they did."""

    @property
    def own_units_by_file(self) -> dict[str, list[Unit]]:
        """The user's own units by their file. Rules that are in no file here come under ""."""
        if not self.capture.is_parsed:
            return {}
        units = [
            unit
            for block in self.capture.context.blocks
            if block.located or any(span.is_rules for span in block.owned)
            for unit in units_of(block)
        ]
        by_file: dict[str, list[Unit]] = {}
        for unit in units:
            # A unit with no words, such as "---", is never placed, and is no rule either.
            is_rule = unit.is_rules and any(map(str.isalnum, unit.text))
            if unit.owner == "you" and (unit.places or is_rule):
                by_file.setdefault(unit.places[0].file if unit.places else "", []).append(unit)
        return by_file

    def settings(self, for_others: bool) -> dict[str, str]:
        """Return the request's fields that are no text for the model, such as its temperature.

        A string may name a person or a private host, so others get only the numbers and switches.
        """
        if not self.capture.is_parsed:
            return {}
        shown = {}
        for name, value in settings_of(self.capture.parsed).items():
            if value is None:
                continue
            is_number = isinstance(value, int | float) and not name.startswith("metadata")
            may_be_shared = is_number or name == "model"
            if may_be_shared or not for_others:
                shown[name] = value if isinstance(value, str) else dumps(value)
        return shown

    @cached_property
    def thinking(self) -> str:
        """What the model thought before its reply. A damaged response must not hide the rest."""
        with suppress(InputError):
            return self.capture.reply.thinking
        return ""

    @property
    def unseen_notes(self) -> list[list[str]]:
        """Each mark of an unseen block, with a sentence that explains it."""
        return unseen_notes(self.capture.meta.blocks)


def capture_details(
    store: Store, capture: Capture, material: str | UserText | None
) -> CaptureDetails:
    """Return a capture's details, with its neighbours and what looks wrong in it."""
    entry = store.index.entry(capture.id) if capture.folder else None
    previous = next(store.index.earlier(capture.id), None) if entry else None
    shared = 0
    if previous:
        shared = compare_prefixes(store.open(previous), capture).end
    answers = None
    findings = []
    if capture.is_parsed:
        capture = with_losses(store, capture)
        answers = review(store, capture, material) if material else None
        findings = run_detectors(store, capture)
    return CaptureDetails(
        capture=capture,
        entry=entry,
        previous=previous,
        following=_following(store, capture),
        texts=capture.block_texts(),
        findings=findings,
        shared_prefix=shared,
        material=answers,
    )


def _following(store: Store, capture: Capture) -> Entry | None:
    for entry, following in pairwise(store.conversation_of(capture)):
        if entry.id == capture.id:
            return following
    return None
