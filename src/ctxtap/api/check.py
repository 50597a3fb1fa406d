"""`ctxtap.check`, and all that `ctxtap check` does but print."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from ctxtap.analysis.ci_limits import (
    CheckResult,
    Limits,
    gate,
    parse_codes,
    parse_headroom,
    parse_shares,
)
from ctxtap.api.arguments import (
    check_keywords,
    dumps_folder,
    ref_text,
    selection_of,
    whole_number,
)
from ctxtap.api.keywords import FilterKeywords, OneOrMore, Ref, StoreKeywords, Text, as_list
from ctxtap.api.selecting import Note, log_note, select_openers
from ctxtap.errors import InputError
from ctxtap.store.locks import again_if_pruned
from ctxtap.store.store import Store
from ctxtap.userfiles import text_or_file


class LimitKeywords(StoreKeywords, FilterKeywords, total=False):
    max_tokens: int | None
    min_headroom: str | float | None
    max_share: OneOrMore[str] | Mapping[str, float]
    require: OneOrMore[Text]
    stable_prefix: bool
    fail_on: OneOrMore[str]
    window: int | None


def check(ref: Ref | Sequence[Ref] | None = None, **keywords: Unpack[LimitKeywords]) -> CheckResult:
    """Return whether some captures, or with none named the whole store, keep some limits.

        result = ctxtap.check(min_headroom="20%", require=Path("rules.md"), stable_prefix=True)
        assert result.passed, result.failures

    This is free. The keywords are the flags of `ctxtap check`.
    """
    check_keywords("check", keywords, LimitKeywords)
    refs = [ref_text(one) for one in as_list(ref)]
    if ref is not None and not refs:
        raise InputError("The list of captures is empty, and a gate must not pass on nothing.")
    return run_check(refs, keywords, log_note)


@again_if_pruned
def run_check(refs: Sequence[str], keywords: LimitKeywords, note: Note) -> CheckResult:
    """Hold the named captures, or else those that the filters choose, against the limits."""
    limits = _limits_of(keywords)
    if not limits:
        raise InputError(
            "Give a limit, such as --max-tokens 100000, --require TEXT or --fail-on all."
        )
    with Store(dumps_folder(keywords.get("dumps")), note) as store:
        return gate(select_openers(store, refs, selection_of(keywords), note), limits, store)


def _limits_of(keywords: LimitKeywords) -> Limits:
    headroom = keywords.get("min_headroom")
    shares = keywords.get("max_share")
    return Limits(
        max_tokens=whole_number("max_tokens", keywords.get("max_tokens"), least=0),
        min_headroom=None if headroom is None else parse_headroom(headroom),
        max_share=parse_shares(shares if isinstance(shares, Mapping) else as_list(shares)),
        require=[text_or_file(text) for text in as_list(keywords.get("require"))],
        stable_prefix=bool(keywords.get("stable_prefix")),
        window=whole_number("window", keywords.get("window"), least=1),
        fail_on=parse_codes(as_list(keywords.get("fail_on"))),
    )
