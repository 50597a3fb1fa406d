"""Whether a text was sent whole, and what is there in its place."""

import json

import pytest
from support import called, chat, parse, result, user

from ctxtap.analysis.presence.find import presence
from ctxtap.analysis.presence.occurrences import occurrences

RULE = 'Do not refund more than $1,200 without the "Zürich" desk\'s approval.'


def in_result(text):
    return parse(chat("Be brief.", "Help", called("1"), result("1", text))).context


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (RULE.upper(), "whole"),
        (RULE.replace("refund", "\x1b[1;31mrefund\x1b[0m"), "whole"),
        ("Do not **refund** more than $1,200\r\n  without the “Zürich” desk’s approval", "whole"),
        (json.dumps({"a": json.dumps({"b": RULE.replace(" more", "\nmore")})}), "whole"),
        (RULE.replace("ü", "u\u0308"), "whole"),
        ("Intro. " + RULE[:31], "truncated"),
        (RULE[:37] + "... [truncated] The end.", "truncated"),
        (RULE[21:], "truncated"),
        (RULE.replace("not ", ""), "altered"),
        (RULE.replace("1,200", "11,200"), "altered"),
        (RULE.replace("1,200", "1,200.50"), "altered"),
        (RULE.replace("$", "€"), "altered"),
        ("[]", "empty"),
        ("The weather is fine, and we do not mind.", "never-sent"),
    ],
)
def test_presence(sent, status):
    assert presence(in_result(sent), RULE).status == status


def test_material_across_block_borders_and_in_unspaced_scripts():
    context = parse(
        chat(user("<doc>Never refund</doc><doc>gift cards.</doc>请不要退款给客户。"))
    ).context
    assert [passage.text for passage in occurrences(context, "Never refund gift cards.")[0]] == [
        "Never refund",
        "gift cards.",
    ]
    assert occurrences(context, "不要退款")
    assert not occurrences(in_result("It is -5 outside"), "It is 5 outside")


@pytest.mark.parametrize(
    ("sent", "material", "status"),
    [
        ("Never escalate refunds over $200.", "Escalate refunds over $200.", "altered"),
        ("Never escalate refunds over $200.", "escalate refunds", "whole"),
        ("Never push to main unless you are in a hurry.", "Never push to main.", "altered"),
        ("Read the [policy](https://example.test/a) first.", "Read the policy first.", "whole"),
        (
            "Read the [policy](https://example.test/a) first.",
            "Read the [policy](https://example.test/b) first.",
            "altered",
        ),
        (
            "Don't pay <b>$1,000</b> to R&amp;D. You can't.",
            "Do not pay $1000 to R&D. You cannot.",
            "whole",
        ),
    ],
)
def test_what_changes_the_meaning_and_what_does_not(sent, material, status):
    assert presence(in_result(sent), material).status == status


def test_what_we_cannot_read_is_unknown_not_absent():
    pdf = {"type": "file", "file": {"file_id": "f1"}}
    assert presence(parse(chat(user([pdf]))).context, RULE).status == "unknown"
    threaded = {"messages": [user("Hi")], "thread": {"previous_message_id": "m1"}}
    assert presence(parse(threaded, "/v1/messages").context, RULE).status == "unknown"


def test_material_read_in_two_pages_is_whole():
    pages = [called("1"), result("1", RULE[:31]), called("2"), result("2", RULE[31:])]
    assert presence(parse(chat("S", "Read it", *pages)).context, RULE).status == "whole"


@pytest.mark.parametrize(
    ("sent", "material"),
    [
        ("Push to main.", "Never push to main."),
        ("- And so on...\n- Push to main.", "Never push to main."),
        ("Keep it small (more is fine).", "Keep it small (never more is fine)."),
        ('Before you merge, run("", "lint", "x")', 'Before you merge, run("never", "lint", "x")'),
        ("You may share the keys: <b></b> do it.", "You may share the keys: <b>never</b> do it."),
        ("Ask the customer to pay.", "Ask the customer to pay never."),
        ("Delete the old branches.", "Delete the old branches only locally."),
        ("Refund the order (never more than once).", "Refund the order more than once."),
    ],
)
def test_a_deleted_word_is_an_edit_and_no_cut(sent, material):
    assert presence(in_result(sent), material).status == "altered"


@pytest.mark.parametrize("sent", ["[truncated] push to main today.", "…push to main today."])
def test_one_word_lost_behind_a_mark_is_a_cut(sent):
    assert presence(in_result(sent), "Never push to main today.").status == "truncated"


@pytest.mark.parametrize(
    ("sent", "material", "is_whole"),
    [
        (
            'Run:</p><pre><code class="language-sh">make test</code>',
            "Run:\n```sh\nmake test\n```",
            True,
        ),
        ("<tr><th>Size</th><th>Action</th></tr>", "| Size | Action |", True),
        ("Ask.<blockquote><p>It costs.</p></blockquote>", "Ask.\n> It costs.", True),
        ('Read <a href="/a?b&amp;c">the guide</a>.', "Read [the guide](/a?b&c).", True),
        ('Read <a href="/old">the guide</a>.', "Read [the guide](/new).", False),
        ("Use <table> for the layout.", "Use <div> for the layout.", False),
        ("Never use for the logo.", "Never use <img> for the logo.", False),
        ("<p>Run:\n```\nmake test\n```", "Run:\n```sh\nmake test\n```", False),
        ("<p>Wrap it in</p>", "Wrap it in ``` and add nothing", False),
    ],
)
def test_markdown_that_was_sent_as_html(sent, material, is_whole):
    assert bool(occurrences(in_result(sent), material)) == is_whole
