"""A patch applies with git, and the app then sends exactly the text that was tested.

Each app is a real file that its own language reads: Python, Node, or a parser of YAML or TOML.
"""

import json
import runpy
import shutil
import subprocess
import textwrap
import tomllib
from pathlib import Path

import pytest
from fix_support import git
from ruamel.yaml import YAML
from support import chat

RULE = "Always use pnpm for scripts."
BEFORE = "You are a coding agent."
AFTER = "Never push to the main branch."
OLD = "When in doubt, copy the commands of the CI workflow."
OLD_WRAPPED = "When in doubt, copy the commands\n  of the CI workflow."
LINES = [BEFORE, f"- {RULE}", f"- {OLD}", f"- {AFTER}", "- Indent with two spaces."]
TEXT = "\n".join(LINES)
PLAIN = "When in doubt, ask."
QUOTES = (
    """Don't copy "npm" or `npm ci`: see C:\\new, ${HOME} and {this}, 100% of the time # é""" + '"'
)
TWO_LINES = 'When in doubt, ask:\n  - say "why"\n\n  - and wait.'
DELETE = ""


def as_saved(path):
    return path.read_bytes().decode("utf-8-sig")


def as_text(path):
    return path.read_text("utf-8-sig")


def in_python(path):
    return runpy.run_path(str(path))["PROMPT"]


def in_node(path):
    if not shutil.which("node"):
        pytest.skip("needs Node")
    program = as_saved(path).replace(": string", "") + "\nconsole.log(JSON.stringify(PROMPT));"
    done = subprocess.run(["node"], input=program.encode(), capture_output=True, check=True)
    return json.loads(done.stdout)


def in_yaml(path):
    prompt = YAML(typ="safe", pure=True).load(path)["prompt"]
    if isinstance(prompt, list):
        return "\n".join([prompt[0], *(f"- {rule}" for rule in prompt[1:])])
    return prompt


def indented(text, spaces=4):
    return textwrap.indent(text, " " * spaces)


def literals(quote, joiner="\n", lines=LINES):
    return joiner.join(f"    {quote}{line}\\n{quote}" for line in lines)


WRAPPED = TEXT.replace(OLD, OLD_WRAPPED)
SPLIT = (
    literals('"')
    .replace("copy the ", "copy the \"\n    '")
    .replace('workflow.\\n"', "workflow.\\n'")
)
ITEMS = [line.removeprefix("- ") for line in LINES]
APPS = {
    "markdown": ("prompt.md", TEXT + "\n", as_text),
    "wrapped": ("prompt.md", WRAPPED + "\n", as_text),
    "no final newline": ("my prompt é.md", "\n".join(LINES[:3]), as_text),
    "CRLF kept": ("prompt.md", WRAPPED.replace("\n", "\r\n") + "\r\n", as_saved),
    "CRLF and BOM read": ("prompt.md", "\ufeff" + WRAPPED.replace("\n", "\r\n"), as_text),
    "YAML literal": ("app.yaml", f"prompt: |\n{indented(WRAPPED)}\nother: 1\n", in_yaml),
    "YAML CRLF": ("app.yml", f"prompt: |-\n{indented(TEXT)}\n".replace("\n", "\r\n"), in_yaml),
    "YAML folded": (
        "app.yaml",
        "prompt: >\n" + indented("\n\n".join(LINES).replace("commands of", "commands\nof")) + "\n",
        in_yaml,
    ),
    "YAML double": ("app.yaml", f"prompt: {json.dumps(TEXT)}\n", in_yaml),
    "YAML single": ("app.yaml", "prompt: '" + "\n\n  ".join(LINES) + "'\n", in_yaml),
    "YAML list": ("app.yaml", "prompt:\n" + "".join(f"  - {item}\n" for item in ITEMS), in_yaml),
    "Python triple": ("app.py", f'# {OLD}\nPROMPT = """{TEXT}"""\n', in_python),
    "Python ends there": ("app.py", 'PROMPT = """' + "\n".join(LINES[:3]) + '"""\n', in_python),
    "Python CRLF": ("app.py", f"PROMPT = '''{WRAPPED}'''\n".replace("\n", "\r\n"), in_python),
    "Python dedent": (
        "app.py",
        f'import textwrap\nPROMPT = textwrap.dedent("""\\\n{indented(WRAPPED)}\n""")\n',
        in_python,
    ),
    "Python double": ("app.py", "PROMPT = (\n" + literals('"') + "\n)\n", in_python),
    "Python single": ("app.py", "PROMPT = (\n" + literals("'", " +\n") + "\n)\n", in_python),
    "Python split": ("app.py", f"PROMPT = (\n{SPLIT}\n)\n", in_python),
    "Python f-string": (
        "app.py",
        f'N = 3\nPROMPT = f"""{TEXT}\n- Try {{N}} times."""\n',
        in_python,
    ),
    "Python list": (
        "app.py",
        'PROMPT = "\\n".join([\n' + "".join(f'    "{line}",\n' for line in LINES) + "])\n",
        in_python,
    ),
    "TS template": (
        "app.ts",
        f"const PROMPT: string = `{WRAPPED}\n- Try ${{3}} times.`;\n",
        in_node,
    ),
    "TS double": ("app.ts", "const PROMPT: string =\n" + literals('"', " +\n") + ";\n", in_node),
    "TS single": ("app.ts", "const PROMPT =\n" + literals("'", " +\n") + ";\n", in_node),
    "JSON": (
        "app.json",
        json.dumps({"text": TEXT}),
        lambda path: json.loads(as_text(path))["text"],
    ),
    "TOML": (
        "app.toml",
        f'made = 2026-01-01\ntext = """\n{TEXT}"""\n',
        lambda path: tomllib.loads(as_text(path))["text"],
    ),
}


@pytest.fixture
def patched(cli, upstream, project):
    """Run `fix --try` on an app. Return its JSON, and the prompt of the edit that passed."""

    def run(name, source, read, new, *flags, meanwhile=lambda: None):
        git("init", "-q")
        Path(name).write_bytes(source.encode() if isinstance(source, str) else source)
        prompt = read(Path(name))
        passed = []

        def answer(request):
            sent = request["messages"][0]["content"]
            if "copy the commands" in " ".join(sent.split()):
                return "npm"
            passed.append(sent)
            meanwhile()
            return "pnpm"

        upstream.model(answer)
        words = ["--material", RULE, "--expect", "pnpm", "--deterministic", "--try", new]
        found = cli.paid("fix", chat(prompt, "Run the tests."), upstream, *words, *flags)
        assert found["outcome"] == "fixed"
        return found, passed[-1]

    return run


@pytest.mark.parametrize("new", [QUOTES, TWO_LINES, DELETE], ids=["quotes", "lines", "delete"])
@pytest.mark.parametrize("app", APPS)
def test_the_app_sends_what_was_tested(patched, app, new):
    name, source, read = APPS[app]
    if app == "YAML folded":  # An indented line there is among the cases with no patch.
        new = new.replace("\n  ", "\n")
    found, tested = patched(name, source, read, new)
    assert found["patch"], found["no_patch"]
    git("apply", input=found["patch"].encode())
    assert read(Path(name)) == tested


def test_a_rewrite_changes_one_line_and_keeps_the_files_mode(patched):
    name, source, read = APPS["Python double"]
    Path(name).touch(0o750)
    found, _ = patched(name, source, read, 'Say "no".', "--write")
    assert found["written"] == [name]
    assert Path(name).read_text() == source.replace(OLD, 'Say \\"no\\".')
    assert Path(name).stat().st_mode & 0o777 == 0o750


def test_of_two_strings_on_a_line_the_one_that_was_sent_is_patched(patched):
    prompts = {"staging": f"Test freely.\n- {OLD}\n- Go wild.", "prod": TEXT}
    _, tested = patched("app.json", json.dumps(prompts), lambda path: TEXT, PLAIN, "--write")
    assert json.loads(as_text(Path("app.json"))) == prompts | {"prod": tested}


def unwrapped(path):
    return "\n".join(" ".join(part.split()) for part in as_text(path).split("\n\n"))


UNSURE = {
    "raw string": ("app.py", f"PROMPT = r'''{TEXT}'''", in_python, "Use ''' here.", "raw string"),
    "indented in folded YAML": (*APPS["YAML folded"], TWO_LINES, "folded YAML"),
    "a script with no suffix": (
        "agent",
        f"#!/usr/bin/env python\nPROMPT = {json.dumps(TEXT)}\n",
        in_python,
        'Say "no".',
        "cannot read the syntax",
    ),
    "a template's file": ("prompt.j2", TEXT, as_text, "Run {{ script }}.", "is in a template"),
    "twice on a line": (
        "app.json",
        json.dumps({"staging": TEXT, "prod": TEXT}),
        lambda path: TEXT,
        PLAIN,
        "twice",
    ),
    "String.raw": (
        "a.ts",
        f"const PROMPT = String.raw`{TEXT}`;",
        in_node,
        "Use `x`.",
        "raw string",
    ),
    "format": (
        "app.py",
        f'PROMPT = """{TEXT}\n- Try {{n}} times.""".format(n=3)',
        in_python,
        "Reply as {a: 1}.",
        "is in a template",
    ),
    "a value inside": (
        "app.py",
        'X = "CI"\nPROMPT = f"""' + TEXT.replace("CI", "{X}") + '"""',
        in_python,
        PLAIN,
        "fills in a part",
    ),
    "numbered by the program": (
        "app.py",
        "RULES = [\n" + "".join(f'    "{item}",\n' for item in ITEMS) + "]\n"
        'PROMPT = "\\n".join(f"{n}. {rule}" for n, rule in enumerate(RULES, 1))',
        in_python,
        DELETE,
        "change a numbering",
    ),
    "unknown language": (
        "app.go",
        f"const prompt = `{TEXT}`",
        lambda path: TEXT,
        "Use `x`.",
        "cannot read the syntax",
    ),
    "an import": ("AGENTS.md", TEXT, as_text, "Ask, as @notes.md says.", "for an import"),
    "UTF-16": ("p.md", TEXT.encode("utf-16"), lambda path: TEXT, PLAIN, "not in UTF-8"),
    "in no file": ("prompt.md", "Other text.", lambda path: TEXT, PLAIN, "may have changed"),
}


@pytest.mark.parametrize("app", UNSURE)
def test_where_that_cannot_be_assured_there_is_no_patch_and_a_reason(patched, app):
    name, source, read, new, reason = UNSURE[app]
    found, _ = patched(name, source, read, new, "--write")
    assert (found["patch"], found["written"]) == (None, [])
    assert reason in found["no_patch"]
    assert found["edits"][0]["new"] == new
    assert Path(name).read_bytes() == (source.encode() if isinstance(source, str) else source)


def test_an_app_that_unwraps_lines_takes_one_line_and_no_more(patched):
    source = "\n\n".join(LINES).replace(OLD, OLD_WRAPPED).replace("push to", "push\nto")
    found, tested = patched("prompt.md", source, unwrapped, PLAIN, "--write")
    assert unwrapped(Path("prompt.md")) == tested
    found, _ = patched("prompt.md", source, unwrapped, TWO_LINES)
    assert "on one line" in found["no_patch"]


def test_a_file_that_changes_during_the_run(patched):
    def reword():
        Path("prompt.md").write_text(TEXT.replace("copy", "never copy"))

    found, _ = patched("prompt.md", TEXT, as_text, PLAIN, "--write", meanwhile=reword)
    assert "has changed" in found["no_patch"] and "never copy" in as_text(Path("prompt.md"))

    def add_lines():
        Path("prompt.md").write_text(f"# Rules\n\n{TEXT}")

    patched("prompt.md", TEXT, as_text, PLAIN, "--write", meanwhile=add_lines)
    assert as_text(Path("prompt.md")) == f"# Rules\n\n{TEXT}".replace(OLD, PLAIN)


def test_a_file_outside_the_project_is_left_alone(patched):
    found, _ = patched("../far.md", TEXT, as_text, PLAIN, "--source", "../far.md", "--write")
    assert "../far.md is outside the project" in found["no_patch"]
    assert as_text(Path("../far.md")) == TEXT


def test_a_secret_beside_the_rule_stays_out_of_the_patch(patched, dumps):
    key = "sk-proj-" + "A1b2C3d4" * 6
    source = f'KEY = "{key}"\nPROMPT = """{TEXT}"""\n'
    found, tested = patched("app.py", source, in_python, PLAIN)
    git("apply", input=found["patch"].encode())
    assert in_python(Path("app.py")) == tested
    assert not any(key in path.read_text() for path in dumps.glob("runs/*/*"))


def test_from_a_subfolder_the_suggested_command_applies_it(cli, upstream, project, monkeypatch):
    git("init", "-q")
    Path("AGENTS.md").write_text(TEXT + "\n")
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    upstream.model(lambda request: "npm" if OLD in str(request) else "pnpm")
    words = ["--material", RULE, "--expect", "pnpm", "--deterministic", "--try", PLAIN]
    found = cli.paid("fix", chat(TEXT, "Run the tests."), upstream, *words)
    subprocess.run(found["next"][0], shell=True, check=True)
    assert PLAIN in (project / "AGENTS.md").read_text()
