"""The demo, told with the real proxy and the real commands."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from ctxtap.demo import agent
from ctxtap.demo.server import simulated_model
from ctxtap.errors import OutsideError
from ctxtap.store import atomic_files
from ctxtap.store.out_files import write_file
from ctxtap.store.store import Store
from ctxtap.views.text.layout import wrapped

# The one after the proxy's usual port, so that both can run.
SERVE_PORT = 8788
# No table knows the simulated model, and without a window `show` would have no headroom to show.
_WINDOW_TOKENS = 8192
_INTRODUCTION = (
    "The model in this demo is SIMULATED: a small script that reads the request it is sent. "
    "The proxy, the dumps and the analysis are real. No key and no internet are used."
)


class _Step(NamedTuple):
    comment: str
    arguments: list[str]


class _AppFiles(NamedTuple):
    prompt: str
    documents: str
    cases: str


def tell(dumps: Path, say: Callable[[list[str]], None], run: Callable[[list[str]], None]) -> None:
    """Record the agent, find its faults, and patch one. `run` runs a command that `say` shows."""
    say(wrapped(_INTRODUCTION))
    atomic_files.prepare(dumps)
    # A patch is only made for a file under the working folder.
    working_folder = Path.cwd()
    if not dumps.resolve().is_relative_to(working_folder.resolve()):
        dumps = dumps.resolve()
        working_folder = dumps
    with chdir(working_folder), simulated_model() as model_url:
        files = _write_app_files(dumps / "demo")
        with _proxy(model_url, dumps) as proxy_url:
            response_ids = agent.converse(proxy_url)
        returns_id = Store(dumps).resolve(response_ids[-2]).id
        refund_id = Store(dumps).resolve(response_ids[-1]).id
        for step in _steps(returns_id, refund_id, files):
            say(["", *wrapped(step.comment, "# ", "# "), f"$ {_as_typed(step.arguments, dumps)}"])
            run([*step.arguments, "--dumps", str(dumps)])
    say(_suggestions(refund_id, dumps))


def _write_app_files(folder: Path) -> _AppFiles:
    """Write the agent's prompt, documents and test cases as files, as a real app has them."""
    atomic_files.private_folder(folder)
    files = _AppFiles(
        prompt=str(folder / "prompt.md"),
        documents=str(folder / "documents.md"),
        cases=str(folder / "cases.jsonl"),
    )
    documents = [f"# {name}\n\n{text}\n" for name, text in agent.DOCUMENTS.items()]
    write_file(Path(files.documents), ["\n".join(documents).encode()])
    write_file(Path(files.prompt), [f"{agent.PROMPT}\n".encode()])
    write_file(Path(files.cases), [f"{json.dumps(case)}\n".encode() for case in agent.CASES])
    return files


def _steps(returns_id: str, refund_id: str, files: _AppFiles) -> list[_Step]:
    """Return the story, given the ids of the two captures with a wrong reply."""
    unattended = ["--deterministic", "--yes"]
    complaint = ["--material", agent.IGNORED_RULE, "--expect-tool", "escalate"]
    policy = ["--material", agent.POLICY, "--expect", "60"]
    project = ["--source", files.prompt, "--cases", files.cases]
    return [
        _Step(
            "A shop's support agent has just talked to it through `ctxtap proxy`. "
            "Its last two replies are wrong.",
            ["ls", "--last", "5"],
        ),
        _Step(
            "Returns run for 60 days, and it said 14. Here is what it was sent.",
            ["show", returns_id],
        ),
        _Step(
            "Why did it ignore the policy? "
            "Offline this is only observed, so a check adds replays that test it.",
            ["diagnose", returns_id, *policy, "--source", files.documents, *unattended],
        ),
        _Step(
            "It also paid out $340, though rule 4 says to escalate. "
            "Which part of the request made it?",
            [
                "bisect",
                refund_id,
                "--expect-tool",
                "escalate",
                "--source",
                files.prompt,
                *unattended,
            ],
        ),
        _Step(
            "Last, the cure. `fix` has a model reword the rule at fault, tests each wording, and "
            "checks that three other inputs still pass. Without --from, it runs the search itself.",
            ["fix", refund_id, "--from", "last-run", *complaint, *project, *unattended],
        ),
    ]


def _suggestions(refund_id: str, dumps: Path) -> list[str]:
    """Return the closing lines, which suggest commands to try."""
    offline = [
        ["show", refund_id, "--units"],
        ["grep", "14 days"],
        ["diagnose", refund_id, "--material", "Refunds take 5 working days."],
    ]
    model_url = f"http://127.0.0.1:{SERVE_PORT}"
    replay = ["replay", refund_id, "--expect-tool", "escalate", "--upstream", model_url]
    browse = ["ui", "--open", "--source", str(dumps / "demo/prompt.md")]
    return [
        "",
        f"# The captures are in {dumps}. Try these, which are free and offline:",
        f"  {shlex.join(['grep', '-rl', 'Fjällvind', str(dumps)])}",
        *(f"  {_as_typed(arguments, dumps)}" for arguments in offline),
        "# To replay, start the simulated model in another terminal with "
        "`ctxtap demo --serve`, then:",
        f"  {_as_typed(replay, dumps)}",
        f"# To browse them, with the causes marked: {_as_typed(browse, dumps)}",
        "# To record your own app: ctxtap run -- python app.py",
    ]


def _as_typed(arguments: list[str], dumps: Path) -> str:
    """Return a ctxtap command as the user would type it, naming the store only if it must."""
    words = ["ctxtap", *arguments]
    if dumps != Path("dumps"):
        words += ["--dumps", str(dumps)]
    return shlex.join(words)


@contextmanager
def _proxy(upstream: str, dumps: Path) -> Iterator[str]:
    """Run `ctxtap proxy` while the block runs. The block is given its URL."""
    command = [sys.executable, "-m", "ctxtap", "proxy", "--upstream", upstream]
    command += ["--port", "0", "--window", str(_WINDOW_TOKENS)]
    environment = os.environ | {"CTXTAP_OFFLINE": "1", "CTXTAP_DUMPS": str(dumps)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
    ) as process:
        try:
            yield _wait_for_url(process)
        finally:
            process.terminate()
            process.communicate()


def _wait_for_url(proxy: "subprocess.Popen[str]") -> str:
    assert proxy.stderr
    output = ""
    for line in proxy.stderr:
        if listening := re.match(r"Listening on (http://[\d.:]+)", line):
            return listening[1]
        output += line
    raise OutsideError(f"The proxy did not start. {output.strip()}")
