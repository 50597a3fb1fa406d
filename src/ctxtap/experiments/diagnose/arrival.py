"""Testing whether material that was sent also reaches the model.

A server's chat template can drop a whole role, and a small window can cut old turns, without a
word. The server's own count of input tokens gives that away: it is the same with the material
and without it.
"""

from ctxtap.analysis.five_questions import OfflineAnswers
from ctxtap.context.filler import filler_for
from ctxtap.editing import operations
from ctxtap.experiments.core.arms import Arm
from ctxtap.experiments.core.run import Run
from ctxtap.experiments.diagnose.variants import text_of


def evidence_of_loss(run: Run, answers: OfflineAnswers, reproduction: Arm) -> str | None:
    """Return the evidence that the server drops the material, or None if there is none.

    It takes at most two calls.
    """
    usual_count = _steady_input_count(reproduction)
    filler = filler_for(text_of(answers.place), run.request.counter)
    without = Arm("input count without the material", operations.deleted(answers.copies))
    padded = Arm("input count with more text", [operations.at_end(run.request, filler)])
    if usual_count is None or not without.edits:
        return None
    if not run.can_send(without.edits) or not run.can_send(padded.edits):
        return None
    if _input_count(run, without) != usual_count:
        return None

    evidence = f"The server counts {usual_count:,} input tokens with it and without it"
    padded_count = _input_count(run, padded)
    if padded_count is not None and padded_count != usual_count:
        return f"{evidence}, and {padded_count:,} with as much text in the last turn."
    # A count that never moves may be made up. It is believed only if the capture already showed
    # a cut, for then it is the size of the server's window.
    if answers.presence.status == "server-cut":
        return f"{evidence}."
    return None


def _steady_input_count(arm: Arm) -> int | None:
    """Return the server's count of input tokens, if every complete reply gave the same one."""
    replies = [sample.reply for sample in arm.samples if sample.reply.state == "complete"]
    counts = {reply.usage.context for reply in replies}
    return counts.pop() if len(counts) == 1 else None


def _input_count(run: Run, arm: Arm) -> int | None:
    (sample,) = run.sample([arm], "checking that the rule arrives")
    return sample.reply.usage.context
