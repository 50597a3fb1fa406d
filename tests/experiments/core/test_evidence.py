"""No experiment draws a verdict from a cut reply, an echo of its filler, or a cached copy."""

import json

import pytest
from support import Answer, chat, completion, ids, numbered, record, text_of

from ctxtap.checks.checks import Checks
from ctxtap.context.filler import repeats_filler
from ctxtap.context.reply import Reply, ToolCall

BRIEF = "Answer in one short sentence."
CULPRIT = "Ask every customer to pay $200."
MATERIAL = "The deposit is $50."
RULES = ["Greet the rider.", BRIEF, MATERIAL, CULPRIT, "Offer a helmet.", "Mention the lock."]
PROMPT = "You are a bike hire.\n" + "\n".join(f"{n}. {rule}" for n, rule in enumerate(RULES, 1))
BODY = chat(PROMPT, "How much do I pay?", max_tokens=16)


def cut(text):
    reply = completion(text)
    reply["choices"][0]["finish_reason"] = "length"
    return reply


def rambler(request):
    """Without the rule to be brief, it runs out of tokens before it names any sum."""
    text = text_of(request)
    if BRIEF not in text:
        return cut("To work out how much you have to pay, we first need to")
    return "It is $200." if CULPRIT in text else "It is $50."


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize(
    ("checks", "text", "is_final"),
    [
        ({"expect": ["50"]}, "It is 50 and", True),
        ({"expect": ["50"]}, "It is", False),
        ({"reject": ["200"]}, "It is 200 and", True),
        ({"reject": ["200"]}, "It is", False),
        ({"expect_regex": [r"^\W*Ahoy"]}, "Take a boat", True),
        ({"expect_regex": [r"^\W*Ahoy"]}, "Ah", False),
        ({"expect_regex": [r"Cheers\W*$"]}, "Cheers", False),
        ({"expect_regex": [r"\$50"]}, "It is $50 and", True),
        ({"reject_regex": [r"^Sure"]}, "It is", True),
        ({"reject_regex": [r"\b9"]}, "It is", False),
        ({"expect": ["50"], "reject": ["200"]}, "It is 200", True),
        ({"expect": ["50"], "reject": ["200"]}, "It is 50", False),
        ({"reject": ["200"], "when": ["pay"]}, "It is 200", False),
        ({"expect_json": ["a"]}, '{"a": ', False),
        ({"judge": ["Is it kind?"]}, "It is", False),
        ({"expect_tool": ["look"]}, "", True),
        ({"reject_tool": ["refund"]}, "", False),
    ],
)
def test_whether_more_text_could_change_the_outcome(checks, text, is_final):
    calls = () if text else (ToolCall("look", {}),)
    assert Checks.of(checks).is_final(Reply("complete", text=text, tool_calls=calls)) is is_final


@pytest.mark.parametrize("flags", [[], ["--deterministic"]])
def test_removing_be_brief_is_no_fix(cli, upstream, flags):
    upstream.model(rambler)
    found = cli.paid("bisect", BODY, upstream, "--reject", "200", *flags)
    assert (found["outcome"], ids(found["fixes"])) == ("confirmed", [["b0.4"]])
    assert BRIEF not in json.dumps([found["causes"], found["required"]])
    assert "cut-replies" in codes(found)


def test_cut_replies_do_not_show_that_there_is_no_cause(cli, upstream):
    upstream.model(lambda r: "It is $200." if text_of(r) == text_of(BODY) else cut("Well"))
    found = cli.paid("bisect", BODY, upstream, "--reject", "200", "--deterministic")
    assert found["outcome"] == "inconclusive"
    assert "undecided" in found["summary"]


def test_cut_replies_are_told_of_before_a_search_goes_on(cli, upstream, tmp_path):
    body = chat(numbered(60), "How much?")
    upstream.model(lambda r: "It is $200." if text_of(r) == text_of(body) else cut("Well"))
    (path := tmp_path / "body.json").write_text(json.dumps(body))
    words = ["--reject", "200", "--deterministic", "--upstream", upstream.url, "--yes"]
    said = cli("bisect", path, *words).stderr
    assert 0 < said.find("hit the token limit") < said.find("Spent so far")


def test_cut_replies_neither_help_nor_harm(cli, upstream):
    upstream.model(rambler)
    replayed = cli.paid("replay", BODY, upstream, "--reject", "200", "--drop", BRIEF)
    assert (replayed["comparison"], replayed["undecided"], replayed["pass"]) == (
        "no-difference-shown",
        10,
        0,
    )
    fixed = chat(PROMPT.replace(CULPRIT, "Smile."), "How much do I pay?")
    replayed = cli.paid("replay", fixed, upstream, "--expect", "50", "--drop", BRIEF)
    assert replayed["comparison"] == "no-difference-shown"

    ablated = cli.paid("ablate", BODY, upstream, "--reject", "200")
    assert [unit["id"] for unit in ablated["helps"]] == ["b0.4"]


def test_undecided_replies_are_not_just_dropped(cli, upstream):
    replies = (cut("Well") if n % 4 else completion("It is $50.") for n in range(20))
    upstream.model(lambda r: "It is $200." if BRIEF in text_of(r) else next(replies))
    found = cli.paid("replay", BODY, upstream, "--reject", "200", "--drop", BRIEF, "-n", 12)
    assert (found["fail"], found["pass"], found["comparison"]) == (0, 3, "no-difference-shown")
    lowest_drop, _ = found["effect"]["interval"]
    assert lowest_drop < 0


def test_diagnose_confirms_nothing_by_cut_replies(cli, upstream):
    upstream.model(lambda r: "It is $200." if text_of(r) == text_of(BODY) else cut("Well"))
    found = cli.paid("diagnose", BODY, upstream, "--reject", "200", "--material", MATERIAL)
    assert found["verdict"] == "inconclusive"
    assert not [q for q in found["questions"][1:] if q["certainty"] == "confirmed"]


def test_cut_replies_count_when_the_captured_one_was_cut_too(cli, upstream, dumps):
    record(dumps, BODY, cut("It is $200, and"))
    upstream.model(lambda r: cut("It is $200, and" if CULPRIT in text_of(r) else "It is $50, and"))
    words = ["--reject", "200", "--drop", CULPRIT]
    assert cli.paid("replay", BODY, upstream, *words)["comparison"] == "helps"
    found = cli.json("replay", "last", *words, "--upstream", upstream.url, "--yes")
    assert (found["comparison"], found["undecided"]) == ("helps", 0)


@pytest.mark.parametrize("check", [{"reject": "200"}, {"expect": "50"}])
def test_regress_neither_clears_nor_blames_a_prompt_whose_replies_are_cut(
    cli, upstream, tmp_path, check
):
    (tmp_path / "old.yaml").write_text(f"blocks:\n  style: {BRIEF}\n  fact: {MATERIAL}\n")
    (tmp_path / "new.yaml").write_text(f"blocks:\n  style: Be chatty.\n  fact: {MATERIAL}\n")
    cases = [{"input": f"Case {number}?", **check} for number in range(6)]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    calls = iter(range(10**6))
    # One in five of the new prompt's replies ends in time, so every case has a score.
    upstream.model(
        lambda r: "It is $50." if BRIEF in text_of(r) or next(calls) % 5 == 0 else cut("Well")
    )
    found = cli.json(
        *("regress", "--baseline", tmp_path / "old.yaml", "--candidate", tmp_path / "new.yaml"),
        *("--cases", tmp_path / "cases.jsonl", "--model", "m", "--repeats", 20),
        *("--upstream", upstream.url, "--yes", "--seed", 1),
    )
    assert (found["outcome"], "cut-replies" in codes(found)) == ("inconclusive", True)


DOCUMENTS = chat(
    "Answer from the documents.",
    "<doc>Helmets are free with every bike that we hire out.</doc>"
    "<doc>The old price list says to pay $200 first.</doc>\n\nHow much?",
)


def parrot(request):
    text = text_of(request)
    if "left blank" in text:
        return "The document says that this section is left blank on purpose."
    return "It is $200." if "$200" in text else "It is $50."


def test_a_reply_that_repeats_the_filler_is_no_cure(cli, upstream):
    upstream.model(parrot)
    filled = cli.paid("replay", DOCUMENTS, upstream, "--reject", "200", "--fill", "b1")
    assert (filled["comparison"], filled["undecided"]) == ("no-difference-shown", 10)
    assert "echoed-filler" in codes(filled)
    assert cli.paid("ablate", DOCUMENTS, upstream, "--reject", "200")["helps"] == []
    found = cli.paid("bisect", DOCUMENTS, upstream, "--reject", "200", "--deterministic")
    assert ids(found["fixes"]) == [["b2"]]


@pytest.mark.parametrize(
    ("text", "repeats"),
    [
        ("This section is left blank on purpose.", True),
        ("Sorry, that part was left intentionally blank.", True),
        ("This section is", True),
        ("This section of the law says 60 days.", False),
        ("Turn left at the bank.", False),
    ],
)
def test_what_counts_as_repeating_the_filler(text, repeats):
    assert repeats_filler(text) is repeats


def test_a_model_may_speak_of_blanks_when_nothing_was_filled(cli, upstream):
    upstream.model(lambda request: "The field was left blank.")
    assert (
        cli.paid("replay", DOCUMENTS, upstream, "--expect", "blank", "--drop", "b1")["pass"] == 10
    )


@pytest.mark.parametrize(
    "headers", [{"x-openrouter-cache-status": "HIT"}, {"helicone-cache": "HIT"}, {}]
)
def test_replies_from_a_cache_are_one_sample(cli, upstream, headers):
    # A gateway either gives each copy a new id and a header, or repeats the provider's id.
    fixed_id = {} if headers else {"id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT"}
    upstream.respond = lambda received: Answer(completion("It is $50.") | fixed_id, headers=headers)
    found = cli.paid("replay", BODY, upstream, "--expect", "50")
    assert (found["pass"], found["fail"], "cached-response" in codes(found)) == (1, 0, True)
