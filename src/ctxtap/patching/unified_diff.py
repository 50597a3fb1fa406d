"""Writing the change to a file as a diff that `git apply` takes."""

import difflib
import json
import re

# Only a line feed ends a line for git. A carriage return is part of the line.
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HEADER_LINES = 2


def unified_diff(path: str, old: str, new: str, context_lines: int) -> str:
    """Return the diff of one file. `path` is from the top of the repository."""
    old_name = _quoted(f"a/{path}")
    new_name = _quoted(f"b/{path}")
    # A tab tells where a name with spaces ends.
    ending = "\t" if " " in path else ""
    lines = [
        f"diff --git {old_name} {new_name}\n",
        f"--- {old_name}{ending}\n",
        f"+++ {new_name}{ending}\n",
    ]
    diff = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), n=context_lines)
    for line in list(diff)[_HEADER_LINES:]:
        if not line.endswith("\n"):
            line += "\n\\ No newline at end of file\n"
        lines.append(line)
    return "".join(lines)


def _quoted(name: str) -> str:
    if re.search(r'["\\\t\n]', name):
        return json.dumps(name, ensure_ascii=False)
    return name
