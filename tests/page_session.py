"""A store for the page's tests: a long agent session, and a few chats beside it."""

import json
from pathlib import Path
from types import SimpleNamespace

from agent_calls import RULES, SUMMARY, TASK, VENDOR, claude_opening
from calls import ANTHROPIC, assistant, claude, claude_tool, message, prose, text, tool_round
from support import Answer, Cli, Upstream, chat, completion, record, user

RULE = "Always use pnpm for scripts."
CULPRIT = "When in doubt, copy the commands of the CI workflow."
LAST_RULE = "Ask before you delete a file."
ALL_RULES = RULES.replace("- Keep", f"- {CULPRIT}\n- Keep")
AGAIN = "Run the tests again."
SUB_TASK = "Survey how the prices are rounded."
STEPS = 24
LONG_REPLY = "A sentence of no interest.\n" * 300 + "Die ÄPFEL liegen an der Straße."
ARABIC = "أين طلبي رقم 7؟"
_COMPACTED = "This session is being continued from a previous conversation.\n" + SUMMARY


def _call(dumps, *messages, reply, tokens, cached=0, ms=900, agent=None, **fields):
    tools = [claude_tool("Agent", "Starts a helper."), claude_tool("Bash", "Runs a command.")]
    usual = {"system": [text(VENDOR + prose(1500))], "tools": tools, "temperature": 0.25}
    body = claude(*messages, cache_control={"type": "ephemeral"}, **usual | fields)
    headers = [("User-Agent", "claude-cli/2.1.358"), ("X-Claude-Code-Session-Id", "s-1")]
    if agent:
        headers.append(("x-claude-code-agent-id", agent))
    usage = {"input_tokens": tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 9}
    answer = message(text(reply) if isinstance(reply, str) else reply, usage=usage)
    return record(dumps, body, answer, ANTHROPIC, headers, ms=ms, window=20_000)


def _bash(command, number=0):
    return {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": command}}


def _agent_session(dumps):
    """Record a title, a long turn with a sub-agent, a second turn, and a compaction."""
    calls = SimpleNamespace(steps=[])
    titling = {"system": "Generate a short title.", "tools": []}
    calls.title = _call(dumps, user(TASK), reply="Rounding", tokens=40, **titling)
    history = [claude_opening(rules=ALL_RULES)]
    tokens = 0
    for step in range(STEPS):
        cached, tokens = tokens, 1800 + 400 * step
        ms = 30_000 if step == 5 else 900
        reply = _bash(f"cat part{step}.js", step)
        calls.steps.append(_call(dumps, *history, reply=reply, tokens=tokens, cached=cached, ms=ms))
        if step == 3:
            sub_agent = {"agent": "a-1", "system": "You look things up."}
            calls.sub = _call(dumps, user(SUB_TASK), reply="Down.", tokens=300, **sub_agent)
        result = f"part {step}\n{prose(380, f'module{step}')}"
        if step == 7:
            result += "\n[output truncated]"
        history += tool_round(f"c{step}", result, "Bash", command=f"cat part{step}.js")
    history += [assistant("It is mended."), user(AGAIN)]
    calls.failing = _call(dumps, *history, reply=_bash("npm test"), tokens=11_500, cached=tokens)
    asks = user("Your task is to create a detailed summary of it.")
    calls.summary = _call(dumps, *history, asks, reply=SUMMARY, tokens=11_600)
    cut_rules = ALL_RULES[: ALL_RULES.index(" four hundred")]
    compacted = claude_opening(_COMPACTED, rules=cut_rules)
    calls.compacted = _call(dumps, compacted, reply="All done.", tokens=1900)
    return calls


def _runs(dumps, capture):
    """Pay for a search, a patch, and a run whose key is refused."""
    cli = Cli(dumps)
    with Upstream() as upstream:
        upstream.model(lambda body: message(_bash("npm test" if _misled(body) else "pnpm test")))
        flags = ["--expect", "pnpm test", "--upstream", upstream.url, "--yes", "--seed", 1]
        search = cli.json("bisect", capture.id, "--material", RULE, *flags)
        rewrite = ["--try", "When in doubt, copy the CI workflow, but with pnpm."]
        patch = cli.json("fix", "--from", search["run"], *rewrite, *flags)
        upstream.respond = lambda received: Answer({"error": {"message": "No such key"}}, 401)
        cli.error("replay", capture.id, *flags, code=3)
    (failed,) = {path.name for path in dumps.glob("runs/*")} - {search["run"], patch["run"]}
    return SimpleNamespace(search=search, patch=patch, failed=failed)


def _misled(body):
    sent = json.dumps(body)
    return CULPRIT in sent or RULE not in sent


def build(dumps):
    """Fill a store, with the working folder as its project. Return what is in it."""
    Path("CLAUDE.md").write_text(ALL_RULES)
    stored = _agent_session(dumps)
    stored.name = stored.title.id
    answer = completion(LONG_REPLY, prompt_tokens=20)
    stored.apples = record(dumps, chat("S", "Wo ist das Obst?", model="gpt-4o"), answer, ms=50)
    stored.arabic = record(dumps, chat("Hello {name}", ARABIC), ARABIC, ms=70, tag="nightly")
    refusal = {"error": {"message": "Overloaded"}}
    stored.refused = record(dumps, chat("T", "Are you there?"), refusal, status=529, ms=10)
    stored.runs = _runs(dumps, stored.failing)
    return stored
