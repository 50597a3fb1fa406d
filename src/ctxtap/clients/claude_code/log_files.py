"""Where Claude Code keeps its logs.

    projects/PROJECT/SESSION.jsonl
    projects/PROJECT/SESSION/subagents/agent-ID.jsonl, with agent-ID.meta.json
    projects/PROJECT/SESSION/subagents/model-calls/calls.jsonl.record
    projects/PROJECT/agent-ID.jsonl, in older versions

PROJECT is the working folder with a dash for each character that is no letter or digit.
"""

import os
import re
from pathlib import Path

from ctxtap.errors import InputError
from ctxtap.wire.json_values import Json, as_count, as_text, read_object

# The client cuts a longer name here, and adds a hash.
_LONGEST_NAME = 200


def home() -> Path:
    """Return the folder that holds the logs of all projects."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"


def possible_logs(project: Path) -> list[Path]:
    """Return the logs that may be of a project or a folder in it. Only their records can tell."""
    name = folder_name(project)[:_LONGEST_NAME]
    return [log for folder in home().glob(f"{name}*") for log in folder.glob("*.jsonl")]


def folder_name(project: Path) -> str:
    # JavaScript counts a character outside the basic plane as two.
    spelled = re.sub(r"[\U00010000-\U0010ffff]", "--", str(project))
    return re.sub(r"[^A-Za-z0-9]", "-", spelled)


def subagent_logs(log: Path) -> list[Path]:
    """Return the logs of a session's sub-agents that are in its own folder."""
    return sorted((log.with_suffix("") / "subagents").rglob("agent-*.jsonl"))


def loose_subagent_logs(log: Path) -> list[Path]:
    """Return the logs of sub-agents beside a session's. They may belong to any session."""
    if log.name.startswith("agent-"):
        return []
    return sorted(log.parent.glob("agent-*.jsonl"))


def side_calls_log(log: Path) -> Path:
    """Return where the side calls of a log's session are, if it has any."""
    around = [folder for folder in log.absolute().parents if folder.name == "subagents"]
    subagents = around[0] if around else log.with_suffix("") / "subagents"
    return subagents / "model-calls" / "calls.jsonl.record"


def parent_agent(log: Path) -> str:
    """Return the id of the sub-agent that started the one whose log this is, or else ""."""
    meta = _meta_of(log)
    named = as_text(meta.get("parentAgentId"))
    call_id = as_text(meta.get("toolUseId"))
    depth = as_count(meta.get("spawnDepth")) or 1
    if named or not call_id or depth == 1:
        return named
    for other in sorted(log.parent.glob("agent-*.jsonl")):
        if _meta_of(other).get("spawnDepth") == depth - 1 and _mentions(other, call_id):
            return other.stem.removeprefix("agent-")
    return ""


def _meta_of(log: Path) -> Json:
    try:
        return read_object(log.with_suffix(".meta.json").read_bytes())
    except (OSError, InputError):
        return {}


def _mentions(log: Path, text: str) -> bool:
    wanted = text.encode(errors="replace")
    with log.open("rb") as lines:
        return any(wanted in line for line in lines)
