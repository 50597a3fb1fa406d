import json

import pytest
from support import called, chat, result, user

from ctxtap.context.ownership import OwnedSpan

RULES = """\
# Rules

- Use pnpm for every install.
- Be brief.
- Money is held in integer cents.

## Git

- Never push to main directly.
- Be brief.
"""
LINES = (1, 3, 4, 5, 7, 9, 10)
VENDOR = (
    "You are a coding agent.\n\nNever push to main directly. Keep your answers short and plain."
)


def at(name, *lines):
    return [f"{name}:{line}" if line else "" for line in lines]


def marked(work, *sent, client="claude-code", **options):
    """The places of texts that a client marked as rules. Each is given with its path."""
    owned = {n: [OwnedSpan(0, len(text), "you", True, path)] for n, (text, path) in enumerate(sent)}
    body = chat(*(user(text) for text, _ in sent))
    return work.places(body, client=client, owned=owned, **options)


@pytest.mark.parametrize(
    "saved",
    [
        RULES.encode(),
        RULES.replace("\n", "\r\n").encode("utf-8-sig"),
        RULES.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_each_rule_gets_its_own_line_however_the_file_was_saved(work, saved):
    work.write({"CLAUDE.md": saved}, git=False)
    assert marked(work, (RULES, "/far/away/CLAUDE.md")) == at("CLAUDE.md", *LINES)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/far/away/CLAUDE.md", "CLAUDE.md"),
        ("/far/away/api/CLAUDE.md", "api/CLAUDE.md"),
        ("C:\\far\\api\\CLAUDE.md", "api/CLAUDE.md"),
        ("/far/away/AGENTS.md", "AGENTS.md"),
        ("/home/other/.claude/CLAUDE.md", "~/.claude/CLAUDE.md"),
        ("docs/style.md", "docs/style.md"),
    ],
)
def test_the_path_tells_equal_files_apart(work, path, name):
    names = ("CLAUDE.md", "api/CLAUDE.md", "AGENTS.md", "~/.claude/CLAUDE.md", "docs/style.md")
    work.write(dict.fromkeys(names, RULES))
    assert marked(work, (RULES, path)) == at(name, *LINES)


def test_with_no_path_equal_files_tie(work):
    work.write({"CLAUDE.md": RULES, "api/CLAUDE.md": RULES})
    assert marked(work, (RULES, None))[1] == "CLAUDE.md:3 api/CLAUDE.md:3"


def test_a_file_that_is_not_here_gets_no_line_of_another(work):
    work.write({"CLAUDE.md": RULES})
    other = "- Money is held in integer cents.\n"
    sent = [(RULES, "/r/CLAUDE.md"), (other, "/r/gone/CLAUDE.md"), (other, "/u/.claude/CLAUDE.md")]
    assert marked(work, *sent)[-2:] == ["", ""]


def test_a_path_is_never_opened(work):
    work.write({"CLAUDE.md": "Other.\n", "~/secret.md": RULES})
    for path in (str(work.home / "secret.md"), "../home/secret.md"):
        assert not any(marked(work, (RULES, path)))


def test_stripped_comments_and_front_matter_still_count_as_lines(work):
    saved = "---\npaths:\n  - src/**\n---\n- Never use var.\n<!-- Why?\nBecause. -->\n- Pure.\n"
    work.write({".claude/rules/js.md": saved})
    sent = ("- Never use var.\n\n- Pure.\n", "/r/.claude/rules/js.md")
    assert marked(work, sent) == at(".claude/rules/js.md", 5, 8)


def test_an_inlined_import_is_placed_in_its_own_file(work):
    work.write(
        {"GEMINI.md": "- Use tabs.\n@m.md\n- Ask first.\n", "m.md": "# Money\n- Round up.\n"}
    )
    sent = ("- Use tabs.\n# Money\n- Round up.\n- Ask first.\n", "/r/GEMINI.md")
    expected = ["GEMINI.md:1", "m.md:1", "m.md:2", "GEMINI.md:3"]
    assert marked(work, sent, client="gemini-cli") == expected


def test_files_joined_under_a_folder_and_cut_short(work):
    mine = "- Be brief.\n"
    nested = "- Be brief.\n- Handlers validate their input first.\n"
    work.write({"~/.codex/AGENTS.md": mine, "AGENTS.md": RULES, "CLAUDE.md": RULES})
    work.write({"api/AGENTS.md": nested, "web/AGENTS.md": nested})
    sent = (f"{mine}\n{RULES}\n{nested[:-16]}", "/far/away/api")
    assert marked(work, sent, client="codex", folder="api") == [
        "~/.codex/AGENTS.md:1",
        *at("../AGENTS.md", *LINES),
        *at("AGENTS.md", 1, 2),
    ]
    assert marked(work, sent, client="codex")[-2:] == at("api/AGENTS.md", 1, 2)


def test_a_link_and_its_target_are_one_place(work):
    work.write({"AGENTS.md": RULES})
    (work.folder / "CLAUDE.md").symlink_to("AGENTS.md")
    assert marked(work, (RULES, "/r/CLAUDE.md")) == at("AGENTS.md", *LINES)
    assert marked(work, (RULES, None)) == at("AGENTS.md", *LINES)


@pytest.mark.parametrize("path", ["/r/CLAUDE.md", None])
def test_an_edited_file_gives_todays_lines_and_none_for_what_is_gone(work, path):
    today = "New.\n" + RULES.replace("integer cents", "cents").replace("- Be brief.\n", "", 1)
    work.write({"CLAUDE.md": today, "AGENTS.md": RULES})
    assert marked(work, (RULES, path)) == at("CLAUDE.md", 2, 4, None, None, 7, 9, 10)


def test_a_rule_is_not_placed_inside_a_longer_one(work):
    work.write({"CLAUDE.md": "- Use tabs.\n- Never commit on Fridays.\n- Ask first.\n"})
    sent = ("- Use tabs.\n- Never commit\n- Ask first.\n", "/r/CLAUDE.md")
    assert marked(work, sent) == at("CLAUDE.md", 1, None, 3)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: user(f"House rules follow.\n<rules>\n{text}</rules>\nNow fix the bug."),
        lambda text: result("1", text),
        lambda text: result(
            "1", "".join(f"{n:6}→{line}\n" for n, line in enumerate(text.splitlines(), 1))
        ),
    ],
)
def test_an_unmarked_rules_file_is_found_in_any_turn(work, wrap):
    work.write({".cursorrules": RULES})
    units = work.units(chat(called("1"), wrap(RULES), called("2"), user("Go on.")))
    rules = [unit for unit in units if unit.is_rules]
    assert [str(unit.origin) for unit in rules if "Money" in unit.text] == [".cursorrules:5"]
    assert {unit.owner for unit in rules} == {"you"}
    assert "Rules" in rules[0].text and "Be brief." in rules[-1].text
    assert not any("House" in unit.text or "bug" in unit.text for unit in rules)


def test_a_rules_file_inside_json_is_found(work):
    work.write({"AGENTS.md": RULES})
    units = work.units(chat(called("1"), result("1", json.dumps({"output": RULES}))))
    assert any(unit.is_rules and "Money" in unit.text for unit in units)


def test_a_typed_sentence_and_the_models_words_are_no_rules(work):
    work.write({"AGENTS.md": RULES})
    units = work.units(chat("Help.", "Money is held in integer cents.", RULES, "Why?"))
    assert not any(unit.is_rules or unit.places for unit in units)


def test_a_vendors_text_stays_the_vendors_whatever_the_project_holds(work):
    copies = (
        "notes.md",
        "prompt.py",
        ".claude/notes.md",
        "logs/a.log",
        "CLAUDE.md",
        "a/tests/p.md",
    )
    work.write(dict.fromkeys(copies, VENDOR))
    work.write({"a/app.py": 'RULE = "Keep your answers short and plain."\n'})
    work.write({".claude/agents/a.md": "Review each diff. Never push to main directly. Be kind."})
    owned = {0: [OwnedSpan(0, len(VENDOR), "client")]}
    units = work.units(chat(VENDOR), "claude-code", owned, sources=[work.folder / "a"])
    assert {(unit.owner, unit.places) for unit in units} == {("client", ())}


def test_a_users_agent_and_appended_prompt_are_theirs(work):
    agent = "---\nname: critic\ndescription: Reviews diffs for money bugs\n---\n"
    agent += "Find each bug.\nCite it."
    work.write({".claude/agents/critic.md": agent, "run.ts": 'go("Always answer in plain Dutch.")'})
    text = (
        f"{VENDOR}\n\nFind each bug.\nCite it.\n\nAlways answer in plain Dutch.\n\n"
        "Agents:\n- critic: Reviews diffs for money bugs\n- plan: Makes plans\n"
    )
    owned = {0: [OwnedSpan(0, len(text), "client")]}
    units = work.units(chat(text), "claude-code", owned, sources=[work.folder / "run.ts"])
    assert [(unit.text.strip(), str(unit.origin)) for unit in units if unit.owner == "you"] == [
        ("Find each bug.", ".claude/agents/critic.md:5"),
        ("Cite it.", ".claude/agents/critic.md:6"),
        ("Always answer in plain Dutch.", "run.ts:1"),
        ("- critic: Reviews diffs for money bugs", ".claude/agents/critic.md:2"),
    ]
