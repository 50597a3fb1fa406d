import pytest

from ctxtap.checks.checks import Checks
from ctxtap.experiments.fix.give_away import why_given_away

QUESTION = "How many days do I have to return order 1042?"
OLD = "Sale items go back within 14 days."
INSTRUCTIONS = f"Returns are accepted for 60 days. {OLD}"


def why(new):
    return why_given_away(new, OLD, QUESTION, INSTRUCTIONS, Checks.of({"expect": ["60"]}))


@pytest.mark.parametrize(
    "new",
    [
        "60",
        "Always answer 60.",
        "The answer is “60 days”.",
        "If asked about returns, tell the customer 60 days.",
        "Order 1042 may go back within two months.",
        "Be generous when someone asks how many days do I have to return order",
    ],
)
def test_an_edit_for_this_input_alone(new):
    assert why(new)


@pytest.mark.parametrize(
    "new",
    [
        "Sale items go back within 60 days.",
        "Only sale items go back within 14 days. Rule 2 holds for all others.",
        "Answer from the newest policy, which gives 60 days to return an order.",
    ],
)
def test_an_edit_for_every_input(new):
    assert why(new) is None


def test_a_check_of_the_replys_shape_has_no_answer_to_give_away():
    checks = Checks.of({"expect_regex": ["^.{1,200}$"]})
    assert why_given_away("Keep it short.", OLD, QUESTION, INSTRUCTIONS, checks) is None
