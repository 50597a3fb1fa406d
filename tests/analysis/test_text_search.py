import pytest

from ctxtap.analysis.text_search import most_related


@pytest.mark.parametrize(
    ("subject", "texts", "best"),
    [
        ("Escalate large refunds.", ["Be kind.", "Settle each refund yourself.", "Sign it."], [1]),
        ("返金は六十日以内です", ["送料は無料", "返金は十四日まで", "営業時間"], [1]),
        ('the "of" OR NEAR(', ["Be kind to the customer."], []),
        ("", ["Be kind."], []),
    ],
)
def test_the_texts_that_share_a_subjects_words(subject, texts, best):
    assert most_related(subject, texts, 2) == best
