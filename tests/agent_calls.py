"""Small requests in the shapes that the coding agents send, and the project that they work in."""

import json

from calls import ANTHROPIC, RESPONSES, assistant, claude, claude_tool, message, response, text
from support import chat, completion, record, user

RULES = """# House rules

- Always use pnpm for scripts.
- Keep every module under four hundred lines.

Ask before you delete a file.
"""
RULE_LINES = {
    "- Always use pnpm for scripts.": 3,
    "- Keep every module under four hundred lines.": 4,
    "Ask before you delete a file.": 6,
}
VENDOR = "Work in small steps and check each one. Do not commit unless asked."
TASK = "Mend the rounding of discounts."
SUMMARY = "The discounts were read, and the rounding is still to be mended."
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/gemini-3-pro:generateContent"


def reminder(content):
    return f"<system-reminder>\n{content}\n</system-reminder>"


def claude_rules(rules=RULES, path="/home/a/shop/CLAUDE.md"):
    heading = f"Contents of {path} (project instructions, checked into the codebase):"
    return reminder(f"Follow what is below.\n\n{heading}\n\n{rules}")


def claude_code(
    dumps, *messages, reply="Done.", session="s-1", agent=None, version="2.1.358", **fields
):
    """Store a call of Claude Code's. `reply` is a text or a part."""
    billing = text(f"x-anthropic-billing-header: cc_version={version}; cch={len(messages)};")
    usual = {
        "system": [billing, text(fields.pop("prompt", VENDOR))],
        "tools": [claude_tool("Agent", "Starts a helper."), claude_tool("Bash", "Runs a command.")],
    }
    headers = [("User-Agent", f"claude-cli/{version}"), ("X-Claude-Code-Session-Id", session)]
    if agent:
        headers.append(("x-claude-code-agent-id", agent))
    answer = message(text(reply) if isinstance(reply, str) else reply)
    return record(dumps, claude(*messages, **usual | fields), answer, ANTHROPIC, headers)


def claude_opening(task=TASK, rules=RULES):
    return user([text(claude_rules(rules)), text(task)])


def said(role, words):
    part_type = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": part_type, "text": words}]}


def codex_opening(rules=RULES):
    wrapped = (
        f"# AGENTS.md instructions for /home/a/shop\n\n<INSTRUCTIONS>\n{rules}\n</INSTRUCTIONS>"
    )
    surroundings = "<environment_context>\n  <cwd>/home/a/shop</cwd>\n</environment_context>"
    return [said("developer", VENDOR), said("user", wrapped), said("user", surroundings)]


def codex(dumps, *items, reply="Done.", thread="t-1", **metadata):
    """Store a call of Codex's. `reply` is a text or an item."""
    turn = json.dumps({"thread_id": thread, "request_kind": "turn"} | metadata)
    body = {
        "model": "gpt-5",
        "input": list(items),
        "prompt_cache_key": "t-1",
        "client_metadata": {"x-codex-turn-metadata": turn},
    }
    answer = response(said("assistant", reply) if isinstance(reply, str) else reply)
    return record(dumps, body, answer, RESPONSES, [("user-agent", "codex_exec/0.177.3")])


def opencode_prompt(rules=RULES):
    skills = "Skills provide specialized instructions. Load one when it fits."
    return (
        f"You are OpenCode.\n{VENDOR}\nInstructions from: /home/a/shop/AGENTS.md\n{rules}\n{skills}"
    )


def opencode(dumps, *messages, reply="Done.", session="ses_1", parent=None, prompt=None):
    headers = [("User-Agent", "opencode/1.19.5"), ("x-opencode-session-id", session)]
    if parent:
        headers.append(("x-opencode-parent-session-id", parent))
    body = claude(*messages, system=prompt or opencode_prompt())
    return record(dumps, body, message(text(reply)), ANTHROPIC, headers)


def gemini_rules(rules=RULES, path="/home/a/shop/GEMINI.md"):
    return f"--- Context from: {path} ---\n{rules}--- End of Context from: {path} ---"


def gemini_turn(role, *parts):
    return {"role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}


def gemini_opening(task=TASK):
    context = f"<session_context>\nThis is the Gemini CLI. {VENDOR}\n{gemini_rules()}\n"
    return gemini_turn("user", f"{context}</session_context>", task)


def gemini_cli(dumps, *contents, reply="Done.", prompt="You are Gemini CLI, a helper.", tools=None):
    body = {"contents": list(contents), "systemInstruction": {"parts": [{"text": prompt}]}}
    if tools != []:
        body["tools"] = [{"functionDeclarations": [{"name": name} for name in tools or ["shell"]]}]
    answer = {"candidates": [{"content": gemini_turn("model", reply), "finishReason": "STOP"}]}
    return record(dumps, body, answer, GEMINI, [("User-Agent", "GeminiCLI/0.72.0/gemini-3-pro")])


def aider_opening(rules=RULES):
    files = f"CONVENTIONS.md\n```\n{rules}```\n\nlib.py\n```\nx = 1\n```\n"
    return [
        f"Act as an expert software developer.\nMake changes to the supplied code. {VENDOR}",
        "Rename the greeting in this example.",
        "The example's greeting is renamed.",
        "I switched to a new code base.",
        "Ok.",
        f"Here are some READ ONLY files.\n\n{files}",
        "Ok, noted.",
    ]


def aider_files(content):
    return [
        f"I have *added these files to the chat*.\n\ncart.py\n```\n{content}\n```\n",
        "Ok, then.",
    ]


def aider(dumps, *texts, reply="Done.", **fields):
    return record(dumps, chat(*texts), completion(reply), **fields)


def later_turn_of(client, dumps):
    """Store a client's second turn, and return it with the name of its rules file."""
    again = "Run the tests again."
    match client:
        case "claude-code":
            return claude_code(
                dumps, claude_opening(), assistant("Done."), user(again)
            ), "CLAUDE.md"
        case "codex":
            turns = [said("user", TASK), said("assistant", "Done."), said("user", again)]
            return codex(dumps, *codex_opening(), *turns), "AGENTS.md"
        case "opencode":
            return opencode(dumps, user(TASK), assistant("Done."), user(again)), "AGENTS.md"
        case "gemini-cli":
            turns = [gemini_turn("model", "Done."), gemini_turn("user", again)]
            return gemini_cli(dumps, gemini_opening(), *turns), "GEMINI.md"
        case "aider":
            return aider(dumps, *aider_opening(), TASK, "Done.", again), "CONVENTIONS.md"
