"""Having the writer word the proposals, and setting aside whatever is no edit worth testing."""

from collections.abc import Sequence

from ctxtap.analysis.question import last_question
from ctxtap.context.model import Passage
from ctxtap.editing import operations
from ctxtap.experiments.core.arms import Arm, pooled
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.fix.candidates import Candidate, rewritten, wording_of
from ctxtap.experiments.fix.cause import Cause
from ctxtap.experiments.fix.give_away import why_given_away
from ctxtap.experiments.fix.proposals import Proposal
from ctxtap.experiments.fix.result import RejectedEdit
from ctxtap.experiments.fix.writer import Evidence, UnusableReply, new_text_in, prompt_for


def evidence_of(run: Run, cause: Cause, rule: Passage | None) -> Evidence:
    """Return what the writer is told, with the commonest wrong reply and good reply."""
    samples = pooled("", list(run.sampled_arms)).samples
    # A resumed run must write the same prompt, in whatever order it holds its arms.
    samples.sort(key=lambda sample: (sample.reply.text, str(sample.reply.tool_calls)))
    unedited = {id(one) for arm in run.sampled_arms if arm.is_unedited for one in arm.samples}
    wrong = Arm("", samples=[s for s in samples if s.outcome == "fail" and id(s) in unedited])
    good = Arm("", samples=[sample for sample in samples if sample.outcome == "pass"])
    wrong_result = wrong.result()
    at_fault = cause.fixes[0] if cause.fixes else ()
    return Evidence(
        ignored=_words_of(rule) if rule else "",
        conflicting="\n".join(map(_words_of, at_fault)),
        question=last_question(run.request.context),
        wrong_reply=wrong_result.sample or "",
        why_wrong=wrong_result.reason or "",
        good_reply=good.result().sample or "",
    )


def draft_edit(run: Run, proposal: Proposal, evidence: Evidence) -> Candidate | RejectedEdit:
    """Return the candidate that the writer makes of a proposal, or why it made none."""
    changes = []
    for target in proposal.targets:
        old = _words_of(target)
        attempt = run.ask_writer(prompt_for(proposal.kind, old, evidence))
        try:
            if attempt.result != "answered":
                raise UnusableReply(f"The writer gave no reply ({attempt.problem}).")
            changes.append(rewritten(target, new_text_in(attempt.reply, old, evidence.ignored)))
        except UnusableReply as problem:
            return RejectedEdit(proposal.kind, [], "unusable", str(problem))
    return Candidate(proposal.kind, changes)


def sifted(
    run: Run, candidates: Sequence[Candidate], rule: Passage | None
) -> tuple[list[Candidate], list[RejectedEdit]]:
    """Return the different candidates that are worth a sample, and why the others are not."""
    kept: dict[bytes, Candidate] = {}
    rejected = []
    unedited = run.body(())
    for candidate in candidates:
        edits = candidate.edits(run.request)
        shown = candidate.text_edits()
        if not run.can_send(edits):
            message = "It would leave no valid request."
            rejected.append(RejectedEdit(candidate.kind, shown, "unusable", message))
            continue
        body = run.body(edits)
        if body == unedited:
            message = "It leaves the text as it was."
            rejected.append(RejectedEdit(candidate.kind, shown, "unusable", message))
        elif how := _how_given_away(run, candidate, rule):
            message = f"It only gives away this input's answer. {how}"
            rejected.append(RejectedEdit(candidate.kind, shown, "gives-away", message))
        else:
            kept.setdefault(body, candidate)
    return list(kept.values()), rejected


def _how_given_away(run: Run, candidate: Candidate, rule: Passage | None) -> str | None:
    context = run.request.context
    instructions = [block.text for block in context.of_kind("system")]
    instructions += [rule.text] if rule else []
    for change in candidate.changes:
        # The label of a few-shot example is meant to be an answer and nothing else.
        if change.passage.block.by_model:
            continue
        how = why_given_away(
            change.new,
            change.old,
            last_question(context),
            "\n".join(instructions),
            run.options.checks,
        )
        if how:
            return how
    return None


def _words_of(passage: Passage) -> str:
    return (wording_of(passage) or operations.content_of(passage)).text.strip()
