import json

import pytest
from support import called, chat, result, tool

PROMPT = 'You work for Café Nord.\nNever say "maybe" to Ann today.\nBe brief.'
SOURCES = {
    "triple.py": (
        '# "Be brief."\nP = dedent(f"""\\\n    You work for Caf\\u00e9 Nord.\n'
        '    Never say "maybe" to {user["name"]} today.\n    Be brief.""")\n',
        (3, 4, 5),
    ),
    "joined.py": (
        'P = (\n  "You work for "  # the shop\n  "Café Nord.\\n"\n'
        '  f"Never say \\"maybe\\" to {name} "\n  \'today.\\n\' "Be brief."\n)\n',
        (2, 4, 5),
    ),
    "format.py": (
        'p = "You work for %s.\\n" % shop\np += \'Never say "maybe" to {0} today.\\n\'.format(n)\n'
        'p += "Be brief."\n',
        (1, 2, 3),
    ),
    "plus.ts": (
        "const q = /[\"'`]/; // it's\nconst p = 'You work for Café Nord.\\n' +\n"
        "  'Never say \"maybe\" to ' + user.name + ' today.\\n' +\n  'Be brief.';\n",
        (2, 3, 4),
    ),
    "template.js": (
        "/* Be brief. */\nconst p = `You work for ${shop({ id })}.\n"
        "Never say \"maybe\" to ${vip ? `Ann` : 'them'} today.\n${terse ? 'Be brief.' : ''}`;\n",
        (2, 3, 4),
    ),
    "block.yaml": (
        '# Be brief.\nsystem: |\n  You work for Café Nord.\n  Never say "maybe" to\n'
        "  {{ name }} today.\n  Be brief.\n",
        (3, 4, 6),
    ),
    "quoted.yml": (
        'system: "You work for Caf\\xE9 Nord.\\nNever say \\"maybe\\" to A\\\n  nn today.\\n\n'
        '  Be brief."\n',
        (1, 1, 3),
    ),
    "config.json": (json.dumps({"id": 1, "system": PROMPT}, indent=1), (3, 3, 3)),
    "config.toml": (f"[bot]\nsystem = '''\n{PROMPT}'''\n", (3, 4, 5)),
    "bot.j2": (
        "{# Be brief. #}\nYou work for {{ shop | title }}.\n"
        'Never say {% if x %}"no"{% else %}"maybe"{% endif %} to Ann today.\nBe brief.\n',
        (2, 3, 4),
    ),
    "bot.txt": (f"\n{PROMPT}\n".replace("\n", "\r\n"), (2, 3, 4)),
}
LONG = "Escalate any refund over two hundred dollars to a person."


@pytest.mark.parametrize("name", SOURCES)
def test_a_prompt_is_found_in_each_language(work, name):
    text, lines = SOURCES[name]
    work.write({name: text})
    assert work.places(chat(PROMPT)) == [f"{name}:{line}" for line in lines]


@pytest.mark.parametrize(
    "sentences",
    [
        ("你是一名客服助手。", "不要透露内部价格。"),
        ("Отвечай только по-русски.", "Не называй цены."),
        ("हमेशा हिंदी में उत्तर दें।", "कीमत मत बताइए।"),
    ],
)
@pytest.mark.parametrize("is_escaped", [False, True])
def test_other_scripts(work, sentences, is_escaped):
    first, second = (json.dumps(f"{text}\n", ensure_ascii=is_escaped) for text in sentences)
    work.write({"p.py": f"P = (\n{first}\n{second})"})
    assert work.places(chat("\n".join(sentences))) == ["p.py:2", "p.py:3"]


def test_rules_that_a_program_numbered_or_wrapped(work):
    work.write({"p.py": f'RULES = [\n"Be brief.",\n"{LONG}",\n"Smile."]'})
    sent = f"1. Be brief.\n2. {LONG.replace(' hundred', '\n   hundred')}\n3. Smile."
    assert work.places(chat(sent)) == ["p.py:2", "p.py:3", "p.py:4"]


def test_a_tools_description_is_found_in_its_docstring(work):
    work.write({"t.py": 'def find(id):\n    """Look up an order.\n\n    Needs its id.\n    """\n'})
    units = work.units(chat("Hi", tools=[tool("find", "Look up an order.\n\nNeeds its id.")]))
    assert [str(unit.origin) for unit in units if unit.places] == ["t.py:2", "t.py:4"]


def test_a_short_sentence_needs_neighbours_or_a_literal_of_its_own(work):
    work.write({"a.py": 'HELP = "Write a title. Be brief. Use no quotes."'})
    assert work.places(chat("Be brief.")) == [""]
    work.write({"b.py": 'P = "Be brief."'})
    assert work.places(chat("Be brief.")) == ["b.py:1"]
    assert work.places(chat("Write a title. Be brief.")) == ["", "b.py:1"]
    assert work.places(chat("Write a title. Be brief. Use no quotes.")) == ["a.py:1"] * 3


def test_a_comment_is_no_origin(work):
    work.write({"a.py": f'# P = "{LONG}"', "a.ts": f"// {LONG}", "a.yaml": f"a: 1\n# {LONG}"})
    assert work.places(chat(LONG)) == [""]


def test_two_places_that_are_as_good_are_both_given(work):
    work.write({"a.py": f'P = "{LONG}"', "b.py": f'\nP = "{LONG}"'})
    (unit,) = work.units(chat(LONG))
    assert (list(map(str, unit.places)), unit.origin) == (["a.py:1", "b.py:2"], None)
    assert work.places(chat(LONG), sources=[work.folder / "b.py"]) == ["b.py:2"]


def test_a_copy_loses_even_for_what_the_source_no_longer_has(work):
    sent = f"{PROMPT}\n{LONG}"
    copies = ("README.md", "docs/bot.md", "tests/golden.txt", "app.log", "scratch.txt")
    work.write({"format.py": SOURCES["format.py"][0], **dict.fromkeys(copies, sent)})
    work.write({"test_bot.py": f"SENT = {sent!r}"})
    assert work.places(chat(sent)) == ["format.py:1", "format.py:2", "format.py:3", ""]


def test_recordings_are_never_a_source(work):
    work.write(
        {
            "request.json": json.dumps(chat(LONG)),
            "store/a.txt": LONG,
            "kept/one/request.zst": b"x",
            "kept/one/context.txt": LONG,
            "logs/calls.txt": LONG,
        }
    )
    options = {"dumps": work.folder / "store", "sources": [work.folder]}
    assert work.places(chat(LONG), **options) == [""]


def test_a_template_in_a_turn_and_few_shot_turns_are_the_users_own(work):
    code = (
        'SHOTS = [\n{"role": "user", "content": "The parcel came broken."},\n'
        '{"role": "assistant", "content": "negative"}]\n'
        'ASK = f"""Label the review below in one word.\n\nReview: {text}\n\nUse lower case."""\n'
        'BUTTON = "Thank you"\n'
    )
    work.write({"app.py": code})
    turn = (
        "Label the review below in one word.\n\nReview: It is fine.\nI like it.\n\nUse lower case."
    )
    body = chat("Hi", "The parcel came broken.", "negative", turn)
    assert [
        (u.text.strip(), u.owner, u.origin and u.origin.line) for u in work.units(body)[1:]
    ] == [
        ("The parcel came broken.", "you", 2),
        ("negative", "you", 3),
        ("Label the review below in one word.", "you", 4),
        ("Review:", "you", 6),
        ("It is fine.\nI like it.", "user", None),
        ("Use lower case.", "you", 8),
    ]
    assert [unit.owner for unit in work.units(chat("Hi", "Thank you"))] == ["you", "user"]


def test_a_question_at_the_end_of_a_template_stays_the_persons(work):
    work.write({"p.py": 'P = f"Answer this question about our shop {question}"'})
    units = work.units(chat("Hi", "Answer this question about our shop Are you open?"))[1:]
    assert [(unit.text, unit.owner, str(unit.origin)) for unit in units] == [
        ("Answer this question about our shop ", "you", "p.py:1"),
        ("Are you open?", "user", "None"),
    ]


def test_a_masked_secret_does_not_hide_its_line(work):
    work.write({"p.py": 'P = """Be kind.\nUse the key ab-12 for the billing calls."""'})
    assert work.places(chat("Be kind.\nUse the key (masked) for the billing calls.")) == [
        "p.py:1",
        "p.py:2",
    ]


def test_a_prompt_that_the_rules_quote_is_placed_in_its_source(work):
    notes = "".join(f"- Module m{n} has an owner.\n" for n in range(20))
    work.write({"p.py": f'P = """{PROMPT}\n{LONG}"""', "AGENTS.md": f"{notes}\n{PROMPT}\n{LONG}"})
    assert work.places(chat(f"{PROMPT}\n{LONG}")) == [f"p.py:{line}" for line in (1, 2, 3, 4)]


def test_a_turn_that_quotes_the_prompt_keeps_its_owner(work):
    work.write(
        {"p.py": f'P = """{PROMPT}\n{LONG}"""', "tests/q.py": 'Q = "Where is my parcel now?"'}
    )
    units = work.units(chat("Hi", LONG, LONG, "Where is my parcel now?"))[1:]
    assert [(unit.owner, unit.places) for unit in units] == [
        ("user", ()),
        ("data", ()),
        ("user", ()),
    ]


def test_documents_and_tool_results_get_an_origin_and_stay_data(work):
    returns = "Shoes can be sent back within sixty days.\nThe buyer pays for the postage."
    work.write({"docs/returns.md": f"# Returns\n\n{returns}\n", "tests/returns.md": returns})
    body = chat(f"<document>\n{returns}\n</document>", called("1"), result("1", returns))
    placed = [(unit.owner, str(unit.origin)) for unit in work.units(body) if unit.places]
    assert placed == [("data", "docs/returns.md:3"), ("data", "docs/returns.md:4")] * 2


def test_a_reply_that_repeats_a_rule_is_not_from_its_file(work):
    rules = ["You let a holiday cottage.", "Dogs are welcome in the rooms downstairs."]
    work.write({"prompt.js": f"exports.system = {json.dumps(rules, indent=2)}.join('\\n');\n"})
    body = chat("\n".join(rules), "May I bring Rex?", f"{rules[1]} Robin", "Thanks")
    found = [(unit.owner, unit.origin) for unit in work.units(body) if "Dogs" in unit.text]
    assert [(owner, origin and origin.line) for owner, origin in found] == [
        ("you", 3),
        ("data", None),
    ]
