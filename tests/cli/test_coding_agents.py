"""What the commands make of a coding agent's session."""

import json

import pytest
from agent_calls import (
    RULES,
    TASK,
    claude_code,
    claude_opening,
    claude_rules,
    codex,
    codex_opening,
    gemini_cli,
    gemini_rules,
    gemini_turn,
    later_turn_of,
    reminder,
    said,
)
from calls import assistant, text, tool_round
from support import chat, record, user

import ctxtap
from ctxtap.ui.app import create_app

RUNS_TESTS = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "npm test"}}
PURE = "- Functions in this folder are pure.\n"


@pytest.fixture
def session(dumps, project):
    """Two turns of a tool loop, and then a call for a title."""
    (project / "CLAUDE.md").write_text(RULES)
    return [
        claude_code(dumps, claude_opening(), reply=RUNS_TESTS),
        claude_code(dumps, claude_opening(), *tool_round("c1", "3 passed", "Bash")),
        claude_code(dumps, user(TASK), prompt="Generate a short title.", tools=[]),
    ]


def test_ls_shows_what_a_call_did_and_the_question_once(cli, session, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    listing = cli("ls").stdout
    assert "→ Bash: npm test" in listing
    assert listing.count(TASK) == 1
    assert "[title]" in listing.splitlines()[-1]
    assert TASK in cli("ls", "--last", 2).stdout
    first = cli.json("ls")[0]
    assert (first["reply"], first["action"]) == ("→ Bash()", "Bash: npm test")


def test_check_skips_side_calls_and_says_so(cli, session):
    result = cli.json("check", "--require", "Always use pnpm", "--stable-prefix")
    assert (result["passed"], result["captures"], result["skipped"]) == (True, 2, [session[2].id])
    assert "Skipped 1 side call" in cli("check", "--require", "Always use pnpm").stdout
    assert "Only side calls" in cli.error("check", "last", "--max-tokens", 9999)


def test_stats_show_side_calls_apart(cli, session):
    result = cli.json("stats")
    assert {one["name"]: one["captures"] for one in result["by_purpose"]} == {"turn": 2, "title": 1}
    assert [(one["name"], one["captures"]) for one in result["by_turn"]] == [(1, 1), (2, 1)]
    assert "1 side call" in cli("stats").stdout


@pytest.mark.parametrize(
    "words",
    [
        ["diagnose"],
        ["diagnose", "--material", "Always use pnpm"],
        ["bisect", "--expect", "pnpm", "--dry-run", "--include", "user"],
    ],
)
def test_a_last_that_is_a_side_call_is_named_with_the_latest_turn(cli, session, words):
    warnings = cli.json(words[0], "last", *words[1:])["warnings"]
    (message,) = [warning["message"] for warning in warnings if warning["code"] == "side-call"]
    assert session[2].id in message and f"The latest turn is {session[1].id}" in message


def test_units_start_with_the_users_own_and_have_filters(cli, session):
    turn = session[1].id
    first_rows = cli("show", turn, "--units").stdout.splitlines()[1:3]
    assert [row.split()[0] for row in first_rows] == ["CLAUDE.md:1", "CLAUDE.md:3"]

    def texts(*flags):
        return [unit["text"].strip() for unit in cli.json("show", turn, *flags)["units"]]

    assert texts("--owner", "user") == [TASK]
    assert texts("--kind", "tool_result") == ["3 passed"]
    assert texts("--grep", "PNPM  for") == texts("--grep", "CLAUDE.md:3", "--owner", "you")
    assert "No passage matches" in cli("show", turn, "--grep", "zebra").stderr
    assert "you, client, user, data" in cli.error("show", turn, "--owner", "me")
    [unit] = ctxtap.load(turn, grep="pnpm", dumps=cli.dumps).units
    assert unit.origin == ctxtap.Origin("CLAUDE.md", 3)


def test_grep_diff_and_diagnose_give_the_line(cli, dumps, session, project):
    [hit, _] = cli.json("grep", "four hundred")
    assert (hit["origin"], hit["owner"]) == ({"file": "CLAUDE.md", "line": 4}, "you")
    assert "CLAUDE.md:4" in cli("grep", "four hundred").stdout
    assert "CLAUDE.md:3 (b" in cli("diagnose", session[1].id, "--material", "use pnpm").stdout

    edited = RULES.replace("four hundred", "nine hundred")
    (project / "CLAUDE.md").write_text(edited)
    claude_code(dumps, claude_opening(rules=edited), session="s-2")
    assert "at CLAUDE.md:4" in cli("diff", session[0].id, "last").stdout


def test_the_page_lists_only_real_rules_as_in_no_file(dumps, project):
    (project / "CLAUDE.md").write_text(f"{RULES}\n---\n")
    page = create_app(dumps).test_client()
    claude_code(dumps, claude_opening(rules=f"{RULES}\n---\n"))
    assert "in no file here" not in page.get("/captures/last").text
    claude_code(dumps, claude_opening(rules=RULES + PURE))
    assert "in no file here" in page.get("/captures/last").text


def test_the_page_and_the_reports_give_the_line(cli, dumps, session):
    page = create_app(dumps).test_client()
    assert "CLAUDE.md:4" in page.get(f"/captures/{session[1].id}").text
    conversation = page.get(f"/conversations/{session[0].id}").text
    assert "side call: title" in conversation and "Bash: npm test" in conversation
    assert "◆" not in conversation and "▼" not in conversation
    assert "CLAUDE.md:1–6" in cli("report", session[1].id).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["show", "last", "--units"],
        ["grep", "refund"],
        ["diff", "last~1", "last"],
        ["report", "last"],
        ["diagnose", "last", "--material", "Escalate any refund"],
        ["replay", "last", "--drop", "Escalate any refund", "--expect", "A", "--dry-run"],
    ],
)
def test_a_source_outside_git_gives_an_apps_prompt_its_line(cli, dumps, project, words):
    rule = "Escalate any refund over 200 euros to the manager on duty."
    (project / "app.py").write_text(f'import os\n\nPROMPT = "{rule}"\n')
    record(dumps, chat("Be brief.", "Hello"), "A")
    record(dumps, chat(rule, "Hello"), "A")
    without = cli(*words)
    with_source = cli(*words, "--source", "app.py")
    assert "app.py:3" not in without.stdout + without.stderr
    assert "app.py:3" in with_source.stdout + with_source.stderr


@pytest.mark.parametrize("words", [["ui"], ["ablate", "last"], ["bisect", "last"]])
def test_a_source_that_does_not_exist(cli, session, words):
    assert "nowhere.py" in cli.error(*words, "--source", "nowhere.py")


def test_trace_with_no_file_follows_what_each_client_reads(cli, dumps, project):
    (project / "CLAUDE.md").write_text(f"{RULES}\n@docs/money.md\n")
    (project / "docs").mkdir()
    (project / "docs/money.md").write_text("- Round half to even when you divide.\n")
    (project / "GEMINI.md").write_text("- Speak as a pirate would speak.\n")
    (project / ".claude/rules").mkdir(parents=True)
    (project / ".claude/rules/js.md").write_text(f"---\npaths:\n  - src/*.js\n---\n{PURE}")
    claude_session, _ = later_turn_of("claude-code", dumps)
    claude_code(dumps, user(TASK), prompt="Generate a short title.", tools=[])
    codex_session = codex(dumps, said("developer", "Be careful."), said("user", "Tidy up."))

    result = cli.json("trace")
    own = [f for f in result["findings"] if f["conversation"] == claude_session.id]
    assert [(f["file"], f["message"]) for f in own] == [
        ("docs/money.md", "Never sent, in 1 request.")
    ]
    assert result["not_loaded"] == [".claude/rules/js.md"]
    assert [c["id"] for c in result["conversations"] if c["never_got_rules"]] == [codex_session.id]
    shown = cli("trace").stdout
    assert f"{codex_session.id} (codex)" in shown and "Codex reads AGENTS.md" in shown


def test_trace_says_when_a_path_rule_is_lost_in_a_summary(cli, dumps, project):
    (project / ".claude/rules").mkdir(parents=True)
    (project / ".claude/rules/js.md").write_text(f"---\npaths:\n  - src/*.js\n---\n{PURE}")
    with_rule = user([text(claude_rules(PURE, "/a/.claude/rules/js.md")), text("Go on.")])
    claude_code(dumps, user(TASK))
    claude_code(dumps, user(TASK), assistant("Done."), with_rule)
    claude_code(dumps, user("This session is being continued from a previous conversation.\nSo."))
    (finding,) = cli.json("trace")["findings"]
    assert finding["message"].startswith("Lost in the summary at request 3")


def test_trace_with_no_rules_file_says_what_to_do(cli, project):
    assert "name the file" in cli.error("trace")


def as_logged(capture, *parts):
    """Make a stored capture one from a log that leaves out some parts."""
    path = capture.folder / "meta.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"unrecorded": parts}))


@pytest.mark.parametrize(
    ("parts", "presence", "status"),
    [
        ((), "never-sent", "missing"),
        (("settings",), "never-sent", "missing"),
        (("tools",), "unknown", "missing"),
        (("system", "rules"), "unknown", "unknown"),
    ],
)
def test_what_a_log_leaves_out_is_unknown(cli, dumps, project, parts, presence, status):
    (project / "AGENTS.md").write_text(RULES + PURE)
    as_logged(codex(dumps, *codex_opening(), said("user", TASK)), *parts)
    assert cli.json("diagnose", "last", "--material", PURE)["presence"] == presence
    assert cli.json("diagnose", "last", "--material", "Always use pnpm")["presence"] == "whole"
    assert cli.json("trace")["rules"][-1]["conversations"][0][status] == 1
    quote = cli.json("replay", "last", "--expect", "pnpm", "--dry-run")
    says_so = any("not the request that was sent" in w["message"] for w in quote["warnings"])
    assert says_so == bool(parts)


def test_a_tool_cannot_be_expected_of_a_log_with_no_tools(cli, dumps):
    as_logged(codex(dumps, said("user", TASK)), "tools")
    assert "does not record the tools" in cli.error("replay", "last", "--expect-tool", "exec")


def test_trace_says_that_another_agents_file_never_came(cli, dumps, project):
    (project / "CLAUDE.md").write_text(RULES)
    (project / "AGENTS.md").write_text(RULES + PURE)
    claude_code(dumps, claude_opening())
    claude_code(dumps, user("Look around."), agent="a-1")
    result = cli.json("trace")
    assert result["not_read"] == [{"client": "claude-code", "file": "AGENTS.md", "rules": 1}]
    assert [finding["file"] for finding in result["findings"]] == ["CLAUDE.md"]
    assert "1 rule of AGENTS.md never reached claude-code" in cli("trace").stdout


def test_a_comment_in_a_line_or_in_code_is_a_part_of_its_rule(cli, dumps, project):
    rules = "- Indent twice. <!-- was tabs --> Wrap lines.\n\n```\n<a>\n<!-- a slot -->\n<b>\n```\n"
    (project / "AGENTS.md").write_text(f"{rules}\n<!-- Review this yearly. -->\n")
    codex(dumps, *codex_opening(rules), said("user", TASK))
    result = cli.json("trace")
    assert (len(result["rules"]), result["findings"]) == (2, [])


def test_trace_quotes_no_credential_of_a_rules_file(cli, dumps, project):
    (project / "AGENTS.md").write_text("- Connect with postgres://app:hunter2secret@db/shop.\n")
    codex(dumps, *codex_opening(), said("user", TASK))
    assert "hunter2secret" not in cli("trace").stdout + cli("trace", "--json").stdout


def test_a_clients_rewriting_of_a_rule_is_no_cut(cli, dumps):
    rule = "Install the types with @types/node before you build anything."
    sent = rule.replace("@types/node", "<!-- Import failed: types/node - ENOENT -->")
    wrapped = gemini_rules(f"{sent}\n")
    gemini_cli(dumps, gemini_turn("user", f"<loaded_context>\n{wrapped}", TASK))
    result = cli.json("diagnose", "last", "--material", rule)
    assert result["presence"] == "altered"
    assert "Import failed" in result["questions"][0]["evidence"]


OWNERS = [f"- Module m{n} is owned by team t{n % 3}, which reviews it.\n" for n in range(1, 9)]


@pytest.mark.parametrize(
    ("files", "material", "fields", "evidence", "advice"),
    [
        ({"AGENTS.md": "".join(OWNERS)}, OWNERS[7], {}, "only up to line 6", "size limit"),
        ({"AGENTS.md": PURE + "".join(OWNERS[:5])}, PURE, {}, "AGENTS.md:1", "start a new one"),
        ({"CLAUDE.md": PURE}, PURE, {}, "CLAUDE.md:1", "Codex reads AGENTS.md"),
        ({"AGENTS.md": "@b.md\n", "b.md": PURE}, PURE, {}, "b.md:1", "an import"),
        ({"AGENTS.md": PURE}, PURE, {"parent_thread_id": "t-0"}, "AGENTS.md:1", "sub-agent"),
        ({"AGENTS.md": RULES}, PURE, {}, "nowhere in the request", "none of the rules files"),
    ],
)
def test_diagnose_says_why_an_agent_lacks_a_rule(
    cli, dumps, project, files, material, fields, evidence, advice
):
    for name, content in files.items():
        (project / name).write_text(content)
    codex(dumps, *codex_opening("".join(OWNERS[:5])), said("user", TASK), **fields)
    result = cli.json("diagnose", "last", "--material", material[2:])
    assert (result["verdict"], result["presence"]) == ("absent", "never-sent")
    assert evidence in result["questions"][0]["evidence"]
    assert advice in result["fix"]


def test_an_agents_reminders_and_results_are_no_findings(cli, dumps):
    nudge = user([text(reminder("Tell the user how far you have come, in a few words."))])
    reads = [
        tool_round(f"c{n}", f"<path>/shop/m{n}.js</path>\n<type>file</type>", "Bash")
        for n in (1, 2)
    ]
    claude_code(dumps, claude_opening(), *reads[0], nudge, *reads[1], nudge)
    assert cli.json("diagnose", "last")["findings"] == []
