"""Naming the line at which a rules file was cut, and naming none where it was not."""

import json
import random
import re
import time

import pytest
from support import chat, parse, record

from ctxtap.analysis.presence.file_cuts import CutEvidence
from ctxtap.analysis.presence.rules import RuleFinder, any_rules_of

FILE = """\
# Shop

Payment:
- Never store a card's number.
- Round each total to cents.

## Tests
- Start them like this:
  ```sh
  make database
  make test
  ```
- Mock the bank in every one of them.

Payment:
- Round each total to cents.
- Log each refund with its reason.
- Ask before you change a price.
"""
LINES = FILE.splitlines(keepends=True)


def cuts(sent, text=FILE):
    rules = any_rules_of("AGENTS.md", text)
    evidence = CutEvidence(rules)
    evidence.add(RuleFinder(rules).in_context(parse(chat(sent, "Go")).context))
    return evidence.cuts()


def cut_lines(sent, text=FILE):
    return [cut.line for cut in cuts(sent, text)]


@pytest.mark.parametrize("after", ["", "[truncated]", "\nAnswer briefly.\nPayment:\nTake cards."])
@pytest.mark.parametrize("line", [5, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18])
def test_the_first_line_that_did_not_arrive_is_named(line, after):
    assert cut_lines("".join(LINES[: line - 1]) + after) == [line]


@pytest.mark.parametrize(("end", "line"), [("make dat", 10), ("- Mock", 13), ("- Ask bef", 18)])
def test_a_cut_within_a_line(end, line):
    assert cut_lines(FILE[: FILE.index(end) + len(end)]) == [line]


@pytest.mark.parametrize("end", ["get(", 'get("us <output clipped>'])
def test_a_cut_near_the_end_of_a_line_in_the_last_rule(end):
    head = "- Be brief.\n- Test it so:\n  ```\n  page."
    text = f'{head}get("user")\n  page.click("log in now")\n  ```\n'
    assert cut_lines(head + end, text) == [4]


def test_a_mark_after_half_a_word_makes_a_cut_in_the_last_rule_sure():
    (cut,) = cuts(FILE[: FILE.index("ice.")] + "… [truncated]")
    (unmarked,) = cuts(FILE[: FILE.index("ice.")])
    assert cut == unmarked and cut.line == 18


def test_a_copy_that_is_numbered_escaped_or_edited_is_followed_to_its_end():
    head = "".join(LINES[:16])
    numbered = "".join(f"{n:6}\t{line}" for n, line in enumerate(LINES[:16], 1))
    edited = head.replace("make database", "make db\n  make seed")
    for sent in (numbered, json.dumps({"text": head}), edited):
        assert cut_lines(sent) == [17]


def test_a_lone_last_line_is_a_sure_cut_only_with_a_mark():
    head = "".join(LINES[:-1])
    assert [cut.is_doubtful for cut in cuts(head) + cuts(f"{head}[1 more line]")] == [True, False]


@pytest.mark.parametrize(
    "sent",
    [
        FILE,
        FILE.replace(LINES[16], ""),
        FILE.replace("a price", "a tax"),
        FILE.replace(" a price.", "."),
        FILE.replace("its reason", "a cause").replace("Ask before", "Tell us when"),
        "".join(LINES[:5] + LINES[-1:]),
        "".join(LINES[12:] + LINES[:12]),
        "Payment:\nTake cards only.",
    ],
)
def test_a_file_that_was_edited_or_not_sent_is_not_cut(sent):
    assert cuts(sent) == []


def test_a_conversation_that_has_only_a_label_of_the_file_is_named(cli, dumps, tmp_path):
    (path := tmp_path / "AGENTS.md").write_text(FILE)
    record(dumps, chat(FILE, "Add a coupon"), "Done")
    without = record(dumps, chat("Be brief.", "Fix the payment page"), "Done")
    assert f"Never got any of the rules:\n  {without.id}" in cli("trace", path).stdout


def test_the_time_for_like_rules_grows_with_their_number_and_no_faster():
    def seconds(count):
        text = "".join(f"- Run check {n} before you merge module {n}.\n" for n in range(count))
        started = time.process_time()
        assert cuts(text.replace("before", "after"), text) == []
        return time.process_time() - started

    assert seconds(2000) < 9 * seconds(500)


def test_real_files_cut_at_a_random_rule(shared):
    rng = random.Random(0)
    right = []
    for record_line in (shared / "conflicts/rules-files.jsonl").read_text().splitlines():
        text = json.loads(record_line)["request"]["messages"][0]["content"]
        rules = any_rules_of("AGENTS.md", text)
        if lines := [rule.line for rule in rules if rule.line > rules[0].line]:
            line = rng.choice(lines)
            head = "".join(re.findall(r".*\n", text)[: line - 1])
            right.append(cut_lines(head, text) == [line])
    assert sum(right) >= 0.98 * len(right)
