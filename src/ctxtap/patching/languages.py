"""Reading a file as the strings that a program gets from it, by the language's own parser."""

import ast
import json
import tomllib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from ctxtap.context.plaintext import leaves
from ctxtap.origins.words import HOLE
from ctxtap.patching.javascript import javascript_strings

type Reader = Callable[[str], list[str]]
"""Returns a file's strings in order, with a hole for each value. Raises ValueError if invalid."""

_PROSE_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".text", ".rst", ".prompt")
TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2", ".hbs", ".mustache", ".tmpl", ".tpl", ".liquid")


def reader_for(name: str) -> Reader | None:
    """Return the reader of a file, or None if its language is unknown."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (*_PROSE_SUFFIXES, *TEMPLATE_SUFFIXES):
        return whole_text
    return _READERS.get(suffix)


def whole_text(source: str) -> list[str]:
    """Return the one string of a file that is read as it stands."""
    return [source]


def python_strings(source: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as those of invalid escapes
            return list(_strings_under(ast.parse(source)))
    except (SyntaxError, MemoryError) as error:
        raise ValueError(str(error)) from None


def _strings_under(node: ast.AST) -> Iterator[str]:
    """Yield the strings of a tree. Those that `+` or an f-string joins are one."""
    parts = _joined_parts(node)
    texts = [_text_of(part) for part in parts]
    if any(text != HOLE for text in texts):
        yield "".join(texts)
    for part in parts:
        for child in ast.iter_child_nodes(part):
            yield from _strings_under(child)


def _joined_parts(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _joined_parts(node.left) + _joined_parts(node.right)
    if isinstance(node, ast.JoinedStr):
        return list(node.values)
    return [node]


def _text_of(node: ast.AST) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return HOLE


def yaml_strings(source: str) -> list[str]:
    return [scalar.value for scalar in yaml_scalars(source)]


def yaml_scalars(source: str) -> list[Any]:
    """Return the token of each scalar, keys among them. An alias repeats none."""
    from ruamel.yaml import YAML
    from ruamel.yaml.tokens import ScalarToken

    try:
        list(YAML(typ="safe", pure=True).parse(source))  # The scanner alone lets errors through.
        tokens = list(YAML(typ="safe", pure=True).scan(source))
    except Exception as error:  # A bad tag, escape or version can make it raise almost anything.
        raise ValueError(str(error)) from None
    return [token for token in tokens if isinstance(token, ScalarToken)]


def _json_strings(source: str) -> list[str]:
    return list(leaves(json.loads(source)))


def _toml_strings(source: str) -> list[str]:
    as_json = json.dumps(tomllib.loads(source), default=str)  # JSON has no dates.
    return _json_strings(as_json)


_READERS: dict[str, Reader] = {
    ".py": python_strings,
    ".json": _json_strings,
    ".toml": _toml_strings,
    **dict.fromkeys((".yaml", ".yml"), yaml_strings),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"), javascript_strings),
    **dict.fromkeys((".jsx", ".tsx"), partial(javascript_strings, has_jsx=True)),
}
