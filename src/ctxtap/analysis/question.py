"""What the user last asked."""

from ctxtap.context.model import Context

# So much is read from the end of each block. It bounds the work on a long turn.
_QUESTION_CHARACTERS = 300


def last_question(context: Context) -> str:
    """Return the last paragraph of the user's latest turn."""
    endings = " ".join(block.text[-_QUESTION_CHARACTERS:] for block in context.of_kind("user"))
    return endings.rpartition("\n\n")[2]
