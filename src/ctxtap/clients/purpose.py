"""What a call is for. It stands apart from `Identity`, so that `ls` need not load msgspec."""

from typing import Literal

type Purpose = Literal[
    "turn",  # a step of the conversation itself; each of the others is a side call
    "summary",  # asks for the summary that will stand for earlier turns
    "title",
    "other",  # routing, commit messages and probes
]
