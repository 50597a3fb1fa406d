"""How often `origin` is right on text that we did not write, and how long finding it takes.

    python benchmarks/origins.py rules RULES_FILES.jsonl
    python benchmarks/origins.py recordings FOLDER...
    python benchmarks/origins.py literals FOLDER [--misses]
    python benchmarks/origins.py speed FOLDER_OF_CODE [--files 20000]

`rules` takes one request a line, whose system prompt is a rules file. `recordings` takes folders
that each hold a coding agent's `dumps/`, `repo/` and `home/`. `literals` sends each long string of
a third-party package as a system prompt, and takes the truth from the language's own parser. For
JavaScript and TypeScript that is the `typescript` package, which NODE_PATH must lead to.

A unit is `tied` when the right place is one of several that are given, and JSON so shows null.
"""

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML, MappingNode, ScalarNode

from ctxtap.context.model import Context
from ctxtap.context.ownership import Origin, OwnedSpan
from ctxtap.context.units import Unit, all_units
from ctxtap.origins.attribution import attributed
from ctxtap.origins.project import Project
from ctxtap.store.store import Store
from ctxtap.wire.formats import registry

VALUE = "Zorbl 4711"
FIELD = re.compile(r"\{\{ ?[\w.]+ ?\}\}|(?<!\{)\{\w+\}")
FRONT_MATTER_OR_COMMENT = re.compile(r"\A---\n.*?\n---\n|<!--.*?-->", re.DOTALL)
# A string with this many words of prose in a row is taken for a prompt.
PROSE = re.compile(r"(?:[A-Za-z,.']+ ){12}")
MOST_LITERALS = 300
SCRIPT_LITERALS = """
const ts = require("typescript"), fs = require("fs"), found = [];
const value = (node) =>
  ts.isStringLiteralLike(node) ? node.text
  : ts.isTemplateExpression(node)
    ? [node.head, ...node.templateSpans.map((span) => span.literal)]
        .map((part) => part.text).join(process.argv[1])
  : isSum(node) ? value(node.left) + value(node.right) : process.argv[1];
const isSum = (node) =>
  ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.PlusToken;
for (const path of JSON.parse(fs.readFileSync(0))) {
  const text = fs.readFileSync(path, "utf8");
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const visit = (node) => {
    if (!ts.isStringLiteralLike(node) && !ts.isTemplateExpression(node) && !isSum(node))
      return ts.forEachChild(node, visit);
    const line = file.getLineAndCharacterOfPosition(node.getStart()).line + 1;
    found.push([path, line, node.getText(), value(node)]);
  };
  visit(file);
}
console.log(JSON.stringify(found));
"""


class Literal(NamedTuple):
    path: str
    line: int
    source: str
    value: str


class Tally:
    def __init__(self, shows_misses: bool) -> None:
        self.rows: dict[str, Counter] = {}
        self.shows_misses = shows_misses

    def add(self, row: str, unit: Unit, truth: Origin | None) -> None:
        """Count a unit. With no truth, no place is right."""
        if not re.search(r"\w", unit.text):
            return
        if not unit.places:
            outcome = "none" if truth else "right"
        elif truth in unit.places:
            outcome = "right" if unit.origin else "tied"
        else:
            outcome = "wrong"
        self.rows.setdefault(row, Counter())[outcome] += 1
        if self.shows_misses and outcome in ("none", "wrong"):
            print(outcome, row, truth, *unit.places[:3], repr(unit.text[:110]))

    def print(self) -> None:
        print(f"{'':44}{'right':>8}{'tied':>8}{'none':>8}{'wrong':>8}")
        for row, counts in self.rows.items():
            cells = (f"{counts[outcome]:8}" for outcome in ("right", "tied", "none", "wrong"))
            print(f"{row:44}", *cells, sep="")


def request(*messages: tuple[str, str]) -> Context:
    body = {"model": "m", "messages": [{"role": role, "content": text} for role, text in messages]}
    return registry.parse(json.dumps(body).encode(), "/v1/chat/completions").context


def repository(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def first_offset(unit: Unit) -> int:
    return unit.end - len(unit.text.lstrip())


def line_in(unit: Unit) -> int:
    return unit.block.text.count("\n", 0, first_offset(unit)) + 1


def as_rules(text: str, path: str) -> Context:
    context = request(("user", text))
    blocks = tuple(
        replace(block, owned=(OwnedSpan(0, len(block.text), "you", True, path),))
        for block in context.blocks
    )
    return replace(context, blocks=blocks, client="claude-code")


def rules(path: Path, scratch: Path, tally: Tally) -> None:
    """Each file is sent in four ways. In the first and last, all the others are in the project."""
    texts = [
        json.loads(line)["request"]["messages"][0]["content"].replace("\r\n", "\n")
        for line in path.read_text(encoding="utf-8").split("\n")
        if line
    ]
    texts = [text for text in texts if len(request(("system", text)).blocks) == 1]
    nested = {f"p{number}/CLAUDE.md": text for number, text in enumerate(texts)}
    monorepo = Project(repository(scratch / "monorepo", nested))
    prompts = {f"prompts/{number}.md": text for number, text in enumerate(texts)}
    app = Project(repository(scratch / "app", prompts))

    for number, text in enumerate(texts):
        name = f"p{number}/CLAUDE.md"
        stripped = FRONT_MATTER_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text)
        for unit in all_units(attributed(as_rules(stripped, f"/else/where/{name}"), monorepo)):
            tally.add("marked, with a path from another machine", unit, Origin(name, line_in(unit)))

        alone = scratch / f"alone{number}"
        alone.mkdir()
        edited(text, alone, tally)

        (alone / "CLAUDE.md").write_text(text, encoding="utf-8")
        lines = text.split("\n")
        listing = "\n".join(f"{at:6}\t{line}" for at, line in enumerate(lines, 1))
        for unit in all_units(attributed(request(("tool", listing)), Project(alone))):
            # A unit may open with the numbers of blank lines.
            opening = re.match(r"(?:\s*\d+\t)*\s*", unit.text)
            if re.search(r"[^\W\d]", unit.text):
                line = listing.count("\n", 0, unit.start + opening.end()) + 1
                tally.add("read by a tool, with line numbers", unit, Origin("CLAUDE.md", line))

        for unit in all_units(attributed(request(("system", text)), app)):
            truth = Origin(f"prompts/{number}.md", line_in(unit))
            tally.add("an app's prompt, among all the others", unit, truth)


def edited(text: str, folder: Path, tally: Tally) -> None:
    """Since the capture, three lines were put on top, and every seventh unit was deleted."""
    sent = as_rules(text, "/else/where/CLAUDE.md")
    today = "# New\n\n- A rule that came later.\n"
    truths = []
    for number, unit in enumerate(all_units(sent)):
        if number % 7 == 3:
            truths.append(None)
            today += "\n" * unit.text.endswith("\n")
        else:
            blank = unit.text[: first_offset(unit) - unit.start]
            truths.append(Origin("CLAUDE.md", (today + blank).count("\n") + 1))
            today += unit.text
    (folder / "CLAUDE.md").write_text(today, encoding="utf-8")
    for unit, truth in zip(all_units(attributed(sent, Project(folder))), truths, strict=True):
        tally.add(f"edited since: {'still there' if truth else 'deleted'}", unit, truth)


def recordings(folders: list[Path], tally: Tally) -> None:
    """The truth of a rule is the one line of the project's Markdown that starts as it does."""
    for folder in folders:
        if not (folder / "dumps").is_dir():
            continue
        os.environ["HOME"] = str(folder / "home")
        repo = folder / "repo"
        lines: dict[str, list[Origin]] = {}
        for file in repo.rglob("*.md"):
            for number, line in enumerate(file.read_text(encoding="utf-8").split("\n"), 1):
                lines.setdefault(line, []).append(Origin(str(file.relative_to(repo)), number))
        project = Project(repo, dumps=folder / "dumps")
        store = Store(folder / "dumps")
        for capture in (folder / "dumps").glob("*/*/meta.json"):
            context = attributed(store.resolve(str(capture)).context, project)
            for unit in all_units(context):
                opening = unit.text.strip().partition("\n")[0]
                places = lines.get(opening) or [
                    place
                    for line in (lines if unit.is_rules else ())
                    for place in lines[line]
                    if line.startswith(opening)
                ]
                if unit.is_rules:
                    tally.add(f"{context.client}: rules", unit, places[-1] if places else None)
                else:
                    tally.add(f"{context.client}: all other text", unit, None)
                    assert unit.owner != "you", (capture, unit.id)


def python_literals(path: Path) -> Iterator[Literal]:
    text = path.read_text(encoding="utf-8")
    waiting: list[ast.AST] = [ast.parse(text)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.JoinedStr):
            value = "".join(
                part.value if isinstance(part, ast.Constant) else VALUE for part in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            value = FIELD.sub(VALUE, node.value)
        else:
            waiting += ast.iter_child_nodes(node)
            continue
        if PROSE.search(value):
            yield Literal(str(path), node.lineno, ast.get_source_segment(text, node), value)


def yaml_literals(path: Path) -> Iterator[Literal]:
    """JSON is YAML too."""
    text = path.read_text(encoding="utf-8")
    try:
        waiting = list(YAML(typ="safe", pure=True).compose_all(text))
    except Exception:
        return
    while waiting:
        node = waiting.pop()
        if isinstance(node, ScalarNode):
            source = text[node.start_mark.index : node.end_mark.index]
            value = re.sub(r"\{%.*?%\}", "", FIELD.sub(VALUE, node.value))
            yield Literal(str(path), node.start_mark.line + 1, source, value)
        elif isinstance(node, MappingNode):
            waiting += [value for _, value in node.value]
        else:
            waiting += node.value


def script_literals(paths: list[Path]) -> list[Literal]:
    if not paths:
        return []
    names = json.dumps([str(path) for path in paths]).encode()
    printed = subprocess.check_output(["node", "-e", SCRIPT_LITERALS, VALUE], input=names)
    return [Literal(*row) for row in json.loads(printed)]


def true_line(literal: Literal, unit: Unit) -> int | None:
    """Return the line of the unit's first word, by counting it in the value and the source."""
    opening = unit.text.split()[0]
    in_value = [match.start() for match in re.finditer(re.escape(opening), literal.value)]
    in_source = [match.start() for match in re.finditer(re.escape(opening), literal.source)]
    if len(in_value) != len(in_source) or first_offset(unit) not in in_value:
        return None
    offset = in_source[in_value.index(first_offset(unit))]
    return literal.line + literal.source.count("\n", 0, offset)


def literals(folder: Path, tally: Tally) -> None:
    """The whole folder is the app's source, and a sample of its strings are sent one by one."""
    paths = [path for path in sorted(folder.rglob("*")) if "test" not in str(path).lower()]
    languages = {
        "Python": [
            each for path in paths if path.suffix == ".py" for each in python_literals(path)
        ],
        "TypeScript": script_literals([path for path in paths if path.suffix == ".ts"]),
        "JavaScript": script_literals([path for path in paths if path.suffix == ".js"]),
        "YAML": [each for path in paths if path.suffix == ".yaml" for each in yaml_literals(path)],
        "JSON": [
            each
            for path in paths
            if path.suffix == ".json" and path.stat().st_size < 100_000
            for each in yaml_literals(path)
        ],
    }
    project = Project(folder, [folder])
    for language, found in languages.items():
        found = [literal for literal in found if PROSE.search(literal.value)]
        for literal in found[:: len(found) // MOST_LITERALS + 1]:
            context = request(("system", literal.value))
            if len(context.blocks) > 1:
                continue
            for unit in all_units(attributed(context, project)):
                if unit.text.strip() and (line := true_line(literal, unit)):
                    name = os.path.relpath(literal.path, folder)
                    tally.add(language, unit, Origin(name, line))


def timed(folder: Path, body: Path) -> None:
    """Print the seconds that origins add to a new process, with their imports."""
    program = f"""
import time
from pathlib import Path
import ctxtap.clients.registry, ctxtap.context.units, ctxtap.userfiles
from ctxtap.store.store import Store
context = Store(Path("none")).resolve({str(body)!r}, rough=True).context
start, cpu = time.perf_counter(), time.process_time()
from ctxtap.origins.attribution import attributed
from ctxtap.origins.project import Project
found = sum(len(block.located) for block in attributed(context, Project(Path.cwd())).blocks)
print(f"{{time.perf_counter() - start:6.2f}} s ({{time.process_time() - cpu:.2f}} s of CPU), "
      f"{{context.total:,}} tokens, {{found}} units placed")
"""
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


def speed(code: Path, count: int, scratch: Path) -> None:
    texts = [path.read_text(errors="replace") for path in sorted(code.rglob("*.py"))[:count]]
    prompt = "\n".join(f"- Ship order {n} only after depot {n * 7} has signed." for n in range(80))
    rules_file = "\n".join(f"- Module m{n} is reviewed by team t{n % 7}." for n in range(80))
    own = {"app/prompts.py": f'SYSTEM = """\n{prompt}\n"""\n', "AGENTS.md": rules_file}
    files = {f"d{n // 10}/f{n}.py": text for n, text in enumerate(islice(cycle(texts), count))}
    large = repository(scratch / "large", files | own)
    subprocess.run(["git", "add", "-A"], cwd=large, check=True, capture_output=True)
    small = repository(scratch / "small", own)
    print(f"{count:,} files, {sum(map(len, files.values())) / 1e6:.0f} MB")

    read = "".join(texts[::10])
    results = [
        {"role": "tool", "tool_call_id": str(at), "content": read[at : at + 8000]}
        for at in range(0, 800_000, 8000)
    ]
    agent = f"# AGENTS.md instructions for /x\n\n<INSTRUCTIONS>\n{rules_file}\n</INSTRUCTIONS>"
    system = {"role": "system", "content": prompt}
    question = {"role": "user", "content": "Where is my order?"}
    bodies = {
        "app": {"messages": [system, question]},
        "long app": {"messages": [system, question, *results]},
        "long agent": {
            "client_metadata": {"x-codex-installation-id": "1"},
            "input": [
                {"role": "user", "content": agent},
                *(
                    {"type": "function_call_output", "call_id": "1", "output": result["content"]}
                    for result in results
                ),
            ],
        },
    }
    for name, body in bodies.items():
        (scratch / f"{name}.json").write_text(json.dumps({"model": "m", **body}))

    def run(label: str, folder: Path, name: str) -> None:
        print(f"{label + ', ' + name:36}", end="", flush=True)
        timed(folder, scratch / f"{name}.json")

    run("large, first time", large, "app")
    for name in bodies:
        run("large", large, name)
    (large / "app/prompts.py").write_text("\n" + own["app/prompts.py"])
    run("large, after an edit", large, "app")
    for name in bodies:
        run("small", small, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=["rules", "recordings", "literals", "speed"])
    parser.add_argument("paths", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    tally = Tally(arguments.misses)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ |= {"HOME": name, "XDG_CACHE_HOME": f"{name}/cache", "CTXTAP_OFFLINE": "1"}
        if arguments.measure == "speed":
            speed(arguments.paths[0], arguments.files, scratch)
            return
        if arguments.measure == "rules":
            rules(arguments.paths[0], scratch, tally)
        elif arguments.measure == "recordings":
            recordings(arguments.paths, tally)
        else:
            for folder in arguments.paths:
                literals(folder, tally)
    tally.print()


if __name__ == "__main__":
    main()
