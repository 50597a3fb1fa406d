"""Which block is named as standing where lost turns were."""

import pytest
from support import chat, record

from ctxtap.analysis.changes.stand_in import stand_in

BEFORE = ("My year ends in April.", "Done.", "Add the flour.", "Done.", "Add the oven.")


@pytest.mark.parametrize(
    ("turns", "named"),
    [
        (["Add the oven.", "Done.", "File it."], None),
        (["Add the oven.", "Done.", "File it.", "Filed.", "Thanks."], None),
        (["Add the oven.", "File it."], None),
        (["Add the flour.", "Done.", "File it."], None),
        (["(gone)", "Done.", "File it."], "(gone)"),
        ([*BEFORE[:2], "(gone)", "Added.", "File it."], "(gone)"),
        (["Bisher: eine Steuererklärung."], "Bisher: eine Steuererklärung."),
    ],
)
def test_the_new_question_stands_in_for_nothing(dumps, turns, named):
    before, after = (record(dumps, chat("S", *each)).context.blocks for each in (BEFORE, turns))
    block = stand_in(before, after)
    assert (block.text if block else None) == named
