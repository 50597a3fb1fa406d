"""Recognises the logs of Claude Code and Codex, finds those that belong together, and reads them.

What the records mean, and where each client keeps them, is in that client's package.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from ctxtap.clients.claude_code import log as claude_code
from ctxtap.clients.claude_code import log_files as claude_code_files
from ctxtap.clients.claude_code.client import ClaudeCode
from ctxtap.clients.codex import log as codex
from ctxtap.clients.codex import log_files as codex_files
from ctxtap.clients.codex.client import Codex
from ctxtap.errors import InputError
from ctxtap.importers.log_lines import LogLines
from ctxtap.importers.logged_calls import LoggedCall
from ctxtap.wire.json_values import as_text

# A log may open with damaged lines, or with records of a type that is new to us.
_OPENING_LINES = 20
# A log names its session and its folder in its first turn, but may list many summaries before it.
_LINES_BEFORE_A_TURN = 2000
_NAMES = {ClaudeCode.name: "Claude Code", Codex.name: "Codex"}
_VARIABLES = {ClaudeCode.name: "CLAUDE_CONFIG_DIR", Codex.name: "CODEX_HOME"}


@dataclass(frozen=True)
class AgentLog:
    """A file that one of the clients wrote."""

    path: Path
    client: str

    @property
    def client_name(self) -> str:
        return _NAMES[self.client]


@dataclass(frozen=True)
class LogContents:
    """What a log holds."""

    calls: Sequence[LoggedCall]
    damaged: Sequence[tuple[Path, int]]
    """The file and the number of each line that could not be read."""
    remarks: Sequence[str]


def recognise(path: Path) -> AgentLog | None:
    """Return the log at a path, or None if it is some other file. Only its start is read."""
    try:
        if not path.is_file():  # What is read from a pipe would be lost to the other readers.
            return None
        for record in islice(LogLines(path).opening(), _OPENING_LINES):
            if record and claude_code.is_record(record):
                return AgentLog(path, ClaudeCode.name)
            if record and codex.is_record(record):
                return AgentLog(path, Codex.name)
    except (InputError, OSError):
        return None  # The other readers say what is wrong.
    return None


def read(log: AgentLog) -> LogContents:
    """Go through a log once, and return its calls."""
    if log.client == Codex.name:
        return _read_codex(log.path)
    lines = LogLines(log.path)
    side_lines = LogLines(claude_code_files.side_calls_log(log.path))
    side_records = side_lines if side_lines.path.is_file() else ()
    calls = claude_code.read_calls(lines, side_records, claude_code_files.parent_agent(log.path))
    return LogContents(calls, _damage_in(lines) + _damage_in(side_lines), _remarks_on(lines))


def with_subagents(logs: Iterable[AgentLog]) -> list[AgentLog]:
    """Return the logs and those of their sub-agents, each once, with the oldest first.

    A resumed session may copy calls from an older one, which is where they were made.
    """
    found = {log.path.resolve(): log for log in logs}
    for client, find in ((ClaudeCode.name, _claude_subagents), (Codex.name, _codex_subagents)):
        for path in find([log.path for log in found.values() if log.client == client]):
            found.setdefault(path.resolve(), AgentLog(path, client))
    return sorted(found.values(), key=lambda log: _changed_ns(log.path))


def project_logs(client: str, project: Path) -> list[AgentLog]:
    """Return a client's logs of the sessions that began in a folder, or in one inside it."""
    if client == Codex.name:
        home = codex_files.home()
        paths = [log for log in codex_files.logs_in(home) if _is_in(_codex_folder(log), project)]
    else:
        home = claude_code_files.home()
        possible = claude_code_files.possible_logs(project)
        paths = [log for log in possible if _is_claude_log_of(log, project)]
    if not paths:
        raise InputError(
            f"{_NAMES[client]} has no sessions of {project} in {home}. "
            f"Run this in the folder where it ran, set {_VARIABLES[client]} if its logs are "
            "elsewhere, or name a log with `ctxtap import PATH`."
        )
    return [AgentLog(path, client) for path in paths]


def _read_codex(path: Path) -> LogContents:
    rollout = codex.Rollout()
    for base, end in reversed(_codex_bases(path)):
        rollout.inherit(LogLines(base) if base else (), end)
    lines = LogLines(path)
    rollout.read(lines)
    remarks = _remarks_on(lines)
    if rollout.copied_calls:
        remarks.append(
            "It opens with a copy of the thread that it was forked from. "
            "Those turns are its history, and their calls are in that thread's own log."
        )
    return LogContents(rollout.calls, _damage_in(lines), remarks)


def _codex_bases(path: Path) -> list[tuple[Path | None, int]]:
    """Return the rollouts that one goes on from, nearest first, and where each one's part ends.

    None stands for one that is gone.
    """
    bases: list[tuple[Path | None, int]] = []
    header = _codex_header(path)
    if not header.base:
        return bases
    others = [log for log in codex_files.logs_around(path) if log.name != path.name]
    while header.base:
        base = next((log for log in others if codex_files.has_id(log, header.base)), None)
        bases.append((base, header.base_end))
        if base is None:
            break
        others.remove(base)
        header = _codex_header(base)
    return bases


def _codex_header(path: Path) -> codex.Header:
    try:
        first = next(LogLines(path).opening(), None)
    except InputError:
        first = None
    return codex.header_of(first or {}) or codex.Header()


def _codex_folder(path: Path) -> str:
    header = _codex_header(path)
    if header.folder or not header.is_bare:
        return header.folder
    items = islice(LogLines(path).opening(), _OPENING_LINES)
    return next(filter(None, (codex_files.working_folder_in(item or {}) for item in items)), "")


def _codex_subagents(logs: list[Path]) -> list[Path]:
    threads = {_codex_header(log).thread for log in logs} - {""}
    one_in_each_folder = {log.parent: log for log in logs}.values()
    around = {other: None for log in one_in_each_folder for other in codex_files.logs_around(log)}
    headers = {}
    for log in around:
        header = _codex_header(log)
        if header.parent:
            headers[log] = (header.thread, header.parent)

    found: list[Path] = []
    while threads:
        children = [log for log, (_, parent) in headers.items() if parent in threads]
        threads = {headers.pop(log)[0] for log in children}
        found += children
    return found


def _claude_subagents(logs: list[Path]) -> list[Path]:
    session_of = cache(lambda log: _first_value(log, "sessionId"))
    found = []
    for log in logs:
        found += claude_code_files.subagent_logs(log)
        loose = claude_code_files.loose_subagent_logs(log)
        found += [other for other in loose if session_of(other) in (log.stem, session_of(log))]
    return found


def _is_claude_log_of(log: Path, project: Path) -> bool:
    # `my-app` and `my/app` have the same name there, so a record's own word comes first.
    folder = _first_value(log, "cwd")
    if folder:
        return _is_in(folder, project)
    return log.parent.name == claude_code_files.folder_name(project)


def _first_value(log: Path, name: str) -> str:
    """Return the first value that a field has in a log, or "" if it has none or is unreadable."""
    records = islice(LogLines(log).opening(), _LINES_BEFORE_A_TURN)
    try:
        return next(filter(None, (as_text((record or {}).get(name)) for record in records)), "")
    except InputError:
        return ""


def _is_in(folder: str, project: Path) -> bool:
    if not folder or "\0" in folder or not Path(folder).is_absolute():
        return False
    return Path(os.path.realpath(folder)).is_relative_to(project.resolve())


def _damage_in(lines: LogLines) -> list[tuple[Path, int]]:
    return [(lines.path, number) for number in lines.damaged]


def _remarks_on(lines: LogLines) -> list[str]:
    if lines.has_damaged_end:
        return ["Its last line is not valid JSON, so any reply in that line is left out."]
    return []


def _changed_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
