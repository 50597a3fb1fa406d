import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import called, chat, parse, record, result, tool, user

from ctxtap.context.units import units_of


def units(text):
    return units_of(parse(chat(text)).context.blocks[0])


def instructions(text):
    return [unit.text.strip() for unit in units(text) if unit.part == "instruction"]


@pytest.mark.parametrize(
    "rules",
    [
        ["1. Be kind. Always.", "2. Be brief."],
        ["1) Be kind", "2) Be brief"],
        ["Rule 7: Be kind. Always.", "Rule 8: Be brief."],
        ["**1.** Be kind", "**2.** Be brief"],
        ["- Be kind\n  - to all\n  - always", "- Be brief"],
        ["1. Tone\n   a. kind\n   b. brief", "2. Refunds\n- none\n- ever", "3. Dates\n3.1 Use ISO"],
        [" 9. Nine", "10. Ten"],
        ["1. Format it so:\n```\n1. not a rule\n\n2. nor this\n```", "2. Be brief."],
        [
            "1. A rule that is so long that somebody wrapped it by hand at the\n"
            "Edge of the window.",
            "2. Next.",
        ],
        ["<rule>Be kind. Always.</rule>", "<rule id='2'>\nBe brief.\nAlways.\n</rule>"],
        ["一、要有礼貌。", "二、回答要简短。"],
        ["١. كن مهذبا.", "٢. كن موجزا."],
        ["Be kind, e.g. to Dr. Who.", "Use version 2.5 only."],
        [
            "A sentence that somebody wrapped by hand at the edge of\nTheir window goes on here.",
            "Next one.",
        ],
        ["Be kind", "Be brief"],
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_rules_as_people_write_them(rules, newline):
    text = "\n".join(["You are an agent.", "", "## Rules", *rules]).replace("\n", newline)
    assert instructions(text) == [rule.strip().replace("\n", newline) for rule in rules]


def test_prose_in_one_line_and_other_scripts():
    assert instructions('Say "Hi!". Be brief! Why not? 要有礼貌。回答要简短。') == [
        'Say "Hi!".',
        "Be brief!",
        "Why not?",
        "要有礼貌。",
        "回答要简短。",
    ]


def test_a_json_schema_stays_whole():
    schema = '{\n  "type": "object",\n  "description": "One. Two } three."\n}'
    assert instructions(f"Be kind.\n{schema}\nBe brief.") == ["Be kind.", schema, "Be brief."]


def test_preamble_structure_and_format_are_not_instructions():
    found = units(
        "You are a clerk. Follow these rules.\n<rules>\n1. A.\n2. B.\n</rules>\n"
        "# Output format\nOne word.\n# More\nC."
    )
    assert [(unit.id, unit.part) for unit in found] == [
        ("b0.0", "preamble"),
        ("b0.1", "instruction"),
        ("b0.2", "instruction"),
        ("b0.3", "structure"),
        ("b0.4", "format"),
        ("b0.5", "structure"),
        ("b0.6", "instruction"),
    ]


def test_the_question_is_told_from_pasted_notes():
    notes = "\n".join(f"Note {word}." for word in "abcdefg")
    assert instructions(user("I was charged twice. Can you help?")) == []
    assert instructions(user(f"{notes}\n\nWhich note?")) == notes.split("\n")
    assert instructions(user("Context:\nOld.\n\nNew.\n\nQuestion: Which")) == [
        "Context:",
        "Old.",
        "New.",
    ]
    assert instructions(user("Which?\n\nOld.\n\nNew.")) == ["Old.", "New."]
    assert instructions("You are the agent of Acme Inc. Mirror the tone.") == ["Mirror the tone."]
    assert instructions(user("Rules:\n- A\n- B\n\nFix the bug.")) == ["- A", "- B"]


def test_a_tools_descriptions_are_its_only_instructions():
    block = parse(chat("S", tools=[tool("find", "Finds. Use it first.")])).context.blocks[0]
    assert [u.text.strip() for u in units_of(block) if u.part == "instruction"] == [
        "Finds.",
        "Use it first.",
    ]


@given(
    st.lists(
        st.sampled_from(
            [
                "1. ",
                "- ",
                "  ",
                "\n",
                "\r\n",
                "\n\n",
                "```",
                "{",
                "}",
                '"',
                "# ",
                "<a>",
                "</a>",
                "Word",
                "w",
                ". ",
                "?",
                ":",
                "。",
                "<rule>",
                "---",
            ]
        )
    ),
    st.booleans(),
)
def test_units_give_the_text_back(pieces, as_user):
    text = "".join(pieces)
    found = units(user(text) if as_user else text)
    assert "".join(unit.text for unit in found) == text
    assert len({unit.id for unit in found}) == len(found)


@pytest.mark.parametrize(
    "rules",
    [
        ["Before a commit, run the\nPython tests.", "Be brief."],
        ["Ask the user before you change anything in the public\ninterface of a package"],
        ["If it is slow,\nRedis may be down", "Be brief"],
        ["Start the development server on the usual local\nport 8080.", "Be brief."],
        ["Use only the libraries that were released before\n2024.", "Be brief."],
        ["- Send each error to the\nSentry project", "- Be brief"],
        ["返金の前に、\n必ず上司に確認する", "簡潔に答える"],
        # These only look wrapped.
        ["Use TypeScript for all of the new code in this project", "Avoid enums", "Use maps"],
        ["mountains are impassable for armies of the Empire", "mines provide metal"],
        ["Turn verbose logging on", "Run the tests"],
        ['"Use the navigation library for each of the screens",', '"Hoist the state",'],
    ],
)
def test_a_wrapped_sentence_is_one_unit(rules):
    assert instructions("\n".join(rules)) == rules


FRONT_MATTER = "---\ndescription: Output format. Style.\nglobs:\n  - '*.py'\n---\n"


@pytest.mark.parametrize("before", ["", "\ufeff", "# Notes\n", "# Notes\n\n"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_front_matter_is_no_instruction(before, newline):
    text = f"{before}{FRONT_MATTER}You are a clerk.\nBe brief."
    assert instructions(text.replace("\n", newline)) == ["Be brief."]


@pytest.mark.parametrize("before", ["", "# Notes\n\n"])
def test_a_note_between_rulers_is_no_front_matter(before):
    assert instructions(f"{before}---\nNote: never refund.\n\n---\n") == ["Note: never refund."]


def test_the_lines_of_a_log_are_listed_as_data(cli, dumps):
    log = "12:00 INFO Server started.\n12:01 ERROR Never reached the database."
    record(dumps, chat("Be brief.", "Why?", called("1"), result("1", log)), "It is down.")
    rows = cli.json("show", "last", "--units")["units"]
    assert [row["text"] for row in rows if row["part"] == "instruction"] == ["Be brief."]
    assert [row["part"] for row in rows if row["text"].startswith("12:")] == ["data", "data"]


def test_what_a_client_says_of_the_rules_is_a_unit():
    wrapper = "They may not apply."
    text = f"<system-reminder>\n- Ask first.\n\n{wrapper}\n</system-reminder>\nFix the typo."
    assert instructions(user(text)) == ["- Ask first.", wrapper]
