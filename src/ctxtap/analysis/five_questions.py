"""The five questions about ignored material, as far as they can be answered without a replay.

1. `present`: was it sent whole? If it was not, the other four do not arise.
2. `contradicted`: does another passage, a rival, say otherwise?
3. `position`: does it sit too far from the end?
4. `drowned`: is it too small a share of the context?
5. `isolated`: does the model follow it when little else is there?

The request alone can answer the first, and can answer the second only with a yes. For the next two
it can only raise a suspicion, and it says nothing of the last. The replays of
`experiments/diagnose` go on from these answers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ctxtap.analysis.block_names import describe
from ctxtap.analysis.conflicts.find import Rival, quoted, rivals
from ctxtap.analysis.conflicts.superseding import said_to_supersede
from ctxtap.analysis.detectors.base import Finding
from ctxtap.analysis.detectors.findings import (
    broken_request_findings,
    findings_with_codes,
    is_about_reply,
)
from ctxtap.analysis.presence.by_lines import explained_by_lines
from ctxtap.analysis.presence.find import Presence, as_user_text, presence
from ctxtap.analysis.presence.hidden import WITHHELD_EVIDENCE, is_withheld, unseen_reason
from ctxtap.analysis.presence.occurrences import occurrences
from ctxtap.analysis.presence.placement import Placement, placement
from ctxtap.analysis.related import related
from ctxtap.analysis.sentences import Sentence
from ctxtap.analysis.unit_names import tied_places
from ctxtap.context.model import Context, Passage
from ctxtap.context.ownership import Origin, Owner
from ctxtap.context.plaintext import reply_text
from ctxtap.errors import InputError
from ctxtap.origins.project import Project
from ctxtap.store.capture import Capture
from ctxtap.store.store import Store
from ctxtap.text import clip, plural
from ctxtap.userfiles import UserText
from ctxtap.wire.formats.registry import UNKNOWN

type Answer = Literal["yes", "no", "suspected", "unknown", "not-tested"]
type Certainty = Literal["observed", "suspected", "confirmed"]
type Contender = Literal["rival", "material"]

NAMES = ("present", "contradicted", "position", "drowned", "isolated")

# These three are judgements. They only raise a suspicion, which it takes a replay to settle.
# With this many tokens after the material, its position is suspected.
_FAR_FROM_END = 500
# With a smaller share of the context, the material may be drowned.
_SMALL_SHARE = 0.02
# In tokens. A shorter context is not thought to drown anything.
_LONG_CONTEXT = 1000

# How many rivals the evidence quotes, so that it stays one paragraph.
_MOST_RIVALS_QUOTED = 4


@dataclass(frozen=True)
class Question:
    """One of the five questions, with its answer and the reasons for it."""

    name: str
    answer: Answer = "not-tested"
    evidence: str = ""
    certainty: Certainty | None = None


@dataclass(frozen=True)
class RivalReport:
    """A passage that disagrees with the material, and how it stands to the material."""

    id: str
    """The same as `block`."""
    text: str
    kind: str
    name: str | None
    block: str
    depth: float
    """0 at the start of the context, 1 at its end."""
    last: Contender
    """Which of the two the model reads last."""
    supersedes: Contender | None
    """Which of the two the text says replaces the other."""
    strength: Certainty
    origin: Origin | None = None
    owner: Owner | None = None
    tied_origins: list[Origin] = field(default_factory=list)
    """These three are as in `UnitRef`."""


@dataclass
class OfflineAnswers:
    """The five questions by name, and what was found on the way to their answers."""

    material: str
    presence: Presence
    questions: dict[str, Question]
    place: Sequence[Passage] = ()
    """The material's last occurrence, which is the one that the model reads latest."""
    copies: list[Passage] = field(default_factory=list)
    """Every occurrence."""
    placement: Placement | None = None
    rivals: Sequence[Rival] = ()
    rival_reports: Sequence[RivalReport] = ()
    """One for each rival, the observed ones first."""
    related: Sequence[Sentence] = ()
    """The other sentences that are most about its subject, best first."""
    findings: Sequence[Finding] = ()
    """What is broken in the material's block, or bears on the reply."""


def review(
    store: Store,
    capture: Capture,
    material: str | UserText,
    others: Sequence[str] = (),
    project: Project | None = None,
) -> OfflineAnswers:
    """Answer the five questions about some material from the stored requests alone.

    `others` are texts of the request that the user knows to be rivals. With a `project`, a rule
    that a coding agent did not send is looked for in the rules files.
    """
    text = as_user_text(material).text
    if is_withheld(capture):
        found = Presence("unknown", WITHHELD_EVIDENCE)
    else:
        found = presence(capture.context, material, _earlier_requests(store, capture), capture.id)
    if found.status in ("never-sent", "truncated"):
        found = explained_by_lines(found, text, capture.context)
    if project and capture.meta.client and found.status != "whole":
        found = _with_rules_files(found, text, store, capture, project)
    questions = {name: Question(name) for name in NAMES}
    questions["present"] = _present(found)
    answers = OfflineAnswers(text, found, questions)
    if not is_withheld(capture):
        answers.findings = _findings_about(found, store, capture)
    if found.status != "whole":
        return answers

    context = capture.context
    answers.place = found.places[-1]
    answers.copies = [passage for place in found.places for passage in place]
    where = placement(context, answers.place)
    answers.placement = where
    if evidence := _evidence_of_server_cut(capture, answers.place, where):
        answers.presence = replace(found, status="server-cut", evidence=evidence)
        story = f"{found.evidence} {evidence} It was most likely cut by the server."
        questions["present"] = Question("present", "no", story, "suspected")

    answers.rivals = _named_rivals(context, others, answers.copies)
    add_rivals(answers, context, reply_text(capture.reply))
    questions["position"] = _position(where)
    questions["drowned"] = _drowned(where, context, _first_share(store, capture, text))
    return answers


def add_rivals(answers: OfflineAnswers, context: Context, reply: str) -> None:
    """Add the rivals that `answers` lacks, and answer the question of contradiction afresh.

    A failing `reply` may show which passage the model believed, so it counts towards `related` too.
    """
    answers.related = related(context, answers.material, answers.copies, reply)
    known = [rival.passage for rival in answers.rivals]
    found = rivals(context, answers.material, answers.copies, reply)
    new = [rival for rival in found if not any(map(rival.passage.overlaps, known))]
    answers.rivals = [*answers.rivals, *new]

    observed_first = sorted(answers.rivals, key=lambda rival: rival.strength != "observed")
    answers.rival_reports = [_report(rival, answers.place[-1], context) for rival in observed_first]
    answers.questions["contradicted"] = _contradicted(observed_first, answers.rival_reports)


def add_confirmed_rivals(
    answers: OfflineAnswers, context: Context, passages: Sequence[Passage]
) -> None:
    """Put first among the reports each of these passages that was not known as a rival."""
    known = [rival.passage for rival in answers.rivals]
    reports = [
        replace(_report(Rival(one, "observed"), answers.place[-1], context), strength="confirmed")
        for one in passages
        if not one.overlaps_any(known)
    ]
    answers.rival_reports = [*reports, *answers.rival_reports]


def _findings_about(found: Presence, store: Store, capture: Capture) -> list[Finding]:
    """Return the findings that touch the material or the reply. Any may explain an absence."""
    findings = broken_request_findings(store, capture)
    findings += findings_with_codes(None, capture, ["reply-truncated"])
    if found.status != "whole":
        return findings
    blocks = {passage.block.id for place in found.places for passage in place}
    return [one for one in findings if is_about_reply(one) or not blocks.isdisjoint(one.blocks)]


# Is it present?


def _earlier_requests(store: Store, capture: Capture) -> Iterator[tuple[str, Context]]:
    for earlier in store.earlier(capture):
        if earlier.is_parsed:
            yield earlier.id, earlier.context


def _with_rules_files(
    found: Presence, material: str, store: Store, capture: Capture, project: Project
) -> Presence:
    from ctxtap.analysis.presence.in_rules_file import explained_by_rules_files

    entry = store.index.entry(capture.id) if capture.folder else None
    is_sub_agent = bool(capture.meta.parent_session or (entry and entry.spawned_by))
    return explained_by_rules_files(found, material, capture.context, project, is_sub_agent)


def _present(found: Presence) -> Question:
    if found.status == "whole":
        return Question("present", "yes", found.evidence, "observed")
    if found.status == "unknown":
        return Question("present", "unknown", found.evidence)
    return Question("present", "no", found.evidence, "observed")


def _evidence_of_server_cut(
    capture: Capture, place: Sequence[Passage], where: Placement
) -> str | None:
    """Return why the server seems to have dropped material that was sent, or None.

    A server that truncates keeps the system prompt and the tools, and drops the oldest turns.
    """
    if not capture.meta.has_warning("server-truncated"):
        return None
    counted = capture.meta.tokens.reported or 0
    if where.after <= counted or place[-1].block.kind in ("system", "tools"):
        return None
    return (
        f"But the server counted only {counted:,} input tokens, and {where.after:,} come after it."
    )


# Is it contradicted?


def _named_rivals(context: Context, others: Sequence[str], copies: list[Passage]) -> list[Rival]:
    """Return the places of the texts that the user named as rivals."""
    named = []
    for other in others:
        passages = [passage for place in occurrences(context, other) for passage in place]
        apart = [passage for passage in passages if not any(map(passage.overlaps, copies))]
        if not apart:
            raise InputError(
                f"--other {clip(other)!r} is not in the request, apart from --material. "
                "Check its wording."
            )
        seen = [passage for passage in apart if not passage.unseen]
        if not seen:
            raise InputError(
                f"--other {clip(other)!r} cannot conflict, because the model did not see it. "
                "`ctxtap show` marks the unseen blocks."
            )
        named += [Rival(passage, "observed") for passage in seen]
    return named


def _report(rival: Rival, material: Passage, context: Context) -> RivalReport:
    passage = rival.passage
    block = passage.block
    comes_later = (block.index, passage.start) > (material.block.index, material.start)
    last: Contender = "rival" if comes_later else "material"
    return RivalReport(
        id=block.id,
        text=quoted(passage).strip(),
        kind=block.kind,
        name=block.name,
        block=block.id,
        depth=round(placement(context, [passage]).depth, 3),
        last=last,
        supersedes=_which_supersedes(passage, material, last),
        strength=rival.strength,
        origin=passage.origin,
        owner=passage.owner,
        tied_origins=tied_places(passage),
    )


def _which_supersedes(rival: Passage, material: Passage, last: Contender) -> Contender | None:
    rival_does = said_to_supersede(rival, material)
    material_does = said_to_supersede(material, rival)
    if rival_does and material_does:
        # In one block this is likely one remark within reach of both, and corrections come last.
        return last if rival.block.id == material.block.id else None
    if rival_does:
        return "rival"
    if material_does:
        return "material"
    return None


def _contradicted(found: Sequence[Rival], reports: Sequence[RivalReport]) -> Question:
    """Return the answer, given the rivals and their reports, with the observed ones first."""
    if not found:
        evidence = (
            "No other date or amount for its subject, and no flat negation of it, was found. "
            "Most conflicts are put in other words."
        )
        return Question("contradicted", "not-tested", evidence)
    evidence = "; ".join(map(_rival_in_words, found[:_MOST_RIVALS_QUOTED], reports))
    if len(found) > _MOST_RIVALS_QUOTED:
        evidence += f", and {len(found) - _MOST_RIVALS_QUOTED} more"
    strength = found[0].strength
    answer: Answer = "yes" if strength == "observed" else "suspected"
    return Question("contradicted", answer, f"{evidence}.", strength)


def _rival_in_words(rival: Rival, report: RivalReport) -> str:
    order = "after" if report.last == "rival" else "before"
    where = f"{describe(rival.passage)}, {report.depth:.0%} of the way in and {order} it"
    verb = "says" if report.strength == "observed" else "may compete:"
    words = f"{where}, {verb} “{clip(report.text, 160).rstrip('.')}”"
    if report.supersedes == "rival":
        return f"{words}, and says that it supersedes the rule"
    if report.supersedes == "material":
        return f"{words}, which the text calls superseded"
    return words


# Is it badly placed, or drowned?


def _position(where: Placement) -> Question:
    after = plural(where.after, "token")
    evidence = f"It sits {where.depth:.0%} of the way in, with {after} after it."
    return _untested("position", evidence, is_suspected=where.after >= _FAR_FROM_END)


def _drowned(where: Placement, context: Context, first_share: float | None) -> Question:
    evidence = f"It is {_share_in_words(where.share)} of the context"
    if first_share is not None:
        evidence += f", against {_share_in_words(first_share)} in the conversation's first request"
    is_suspected = where.share < _SMALL_SHARE and context.total >= _LONG_CONTEXT
    return _untested("drowned", f"{evidence}.", is_suspected)


def _share_in_words(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _untested(name: str, evidence: str, is_suspected: bool) -> Question:
    if is_suspected:
        return Question(name, "suspected", evidence, "suspected")
    return Question(name, "not-tested", evidence)


def _first_share(store: Store, capture: Capture, material: str) -> float | None:
    """Return the material's share of the conversation's first request, if that had it."""
    if not capture.folder:
        return None
    latest_first = list(store.index.earlier(capture.id))
    if not latest_first or latest_first[-1].format == UNKNOWN:
        return None
    context = store.open(latest_first[-1]).parsed.context
    places = [place for place in occurrences(context, material) if not unseen_reason(place)]
    return placement(context, places[-1]).share if places else None
