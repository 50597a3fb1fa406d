"""Tells the files in which people write prompts from those that only hold copies of them."""

import re
from enum import IntEnum
from functools import lru_cache


class FileKind(IntEnum):
    """What a file is for. The likelier it is to be a prompt's source, the earlier it comes."""

    SOURCE = 0
    """Code, settings, a template, or a file whose path says that it holds prompts."""
    PROSE = 1
    """Any other Markdown or text, which may be a prompt, a document or a note."""
    DOCS = 2
    """Documentation, notes, examples, backups and what a build makes."""
    TEST = 3
    RECORDS = 4
    """Rows of data. A document may come from them, but no prompt does."""
    LOG = 5
    """What a program wrote about its calls. It is never searched."""


# These are searched for in a path in lower case, with a slash at each end.
_LOG_FOLDER = re.compile(
    r"/(?:\.?logs?|cassettes)/"
    r"|/\d{4}-\d\d-\d\d/\d{6}-\w{8}/|/runs/\d{8}-\d{6}-\w+/"  # a capture or a run, in any store
)
_TEST_FOLDER = re.compile(
    r"/_*(?:tests?|testing|spec|e2e|evals?|fixtures?|snapshots?|mocks?|testdata|test_data|golden)_*/"
)
_DOCS_FOLDER = re.compile(
    r"/(?:docs?|documentation|notes?|examples?|samples?|archived?|backups?|old|tmp|outputs?|reports?"
    r"|dist|build|out|\.next|vendor|third_party|node_modules|site-packages)/"
)
_LOG_FILE = re.compile(
    r"\.(?:log(?:\.\w+)?|har|out)$|^\.aider\.|(?:^|[._-])logs?\.(?:txt|jsonl?|md)$"
)
_TEST_FILE = re.compile(r"^(?:test_|conftest\.|tests?\.)|[._-](?:test|spec)\.\w+$|\.(?:snap|ambr)$")
_DOCS_FILE = re.compile(
    r"^(?:readme|changelog|changes|history|contributing|notes?|todo|report)(?:[.-][\w-]+)?"
    r"\.(?:md|mdx|rst|txt)$|^readme$|\.(?:bak|orig|old|rej|patch|diff|map|ipynb)$|~$"
)
_RECORDS_FILE = re.compile(r"\.(?:jsonl|ndjson|csv|tsv)$")
_PROSE_FILE = re.compile(r"\.(?:md|mdx|markdown|rst|txt|html?)$")
_CODE_SUFFIXES = (
    ".py",
    ".js",
    ".mjs",
    ".jsx",
    ".ts",
    ".tsx",
    ".go",
    ".java",
    ".rb",
    ".rs",
    ".c",
    ".h",
)
_ABOUT_PROMPTS = re.compile(r"prompt|template|instruction|persona|few.?shot|system")

_JSON_MESSAGES = re.compile(r'\\?"(?:messages|input|contents)\\?"\s*:\s*[\["]')
_JSON_SETTINGS = re.compile(
    r'\\?"(?:model|modelId|max_tokens|anthropic_version|inferenceConfig|parts)\\?"\s*:'
)
_OTHER_RECORDING = re.compile(
    r"\A===== b\d+ \w+ role=|^(?:http_)?interactions:\n *- ", re.MULTILINE
)


def kind_of(path: str) -> FileKind:
    """Return what a file is for, by its path from the top of the project or of a source."""
    folder, _, name = path.lower().rpartition("/")
    by_folder = _kind_of_folder(folder)
    if name.endswith(_CODE_SUFFIXES):
        if ("test" in name or "spec" in name) and _TEST_FILE.search(name):
            return FileKind.TEST
        # A package that handles logs is often called so.
        return FileKind.SOURCE if by_folder == FileKind.LOG else by_folder
    if by_folder == FileKind.LOG or _LOG_FILE.search(name):
        return FileKind.LOG
    if _RECORDS_FILE.search(name) and not _ABOUT_PROMPTS.search(path.lower()):
        return FileKind.RECORDS
    if _TEST_FILE.search(name):
        return FileKind.TEST
    if _DOCS_FILE.search(name):
        return max(by_folder, FileKind.DOCS)
    if _PROSE_FILE.search(name) and not _ABOUT_PROMPTS.search(path.lower()):
        return max(by_folder, FileKind.PROSE)
    return by_folder


def is_recording(name: str, text: str) -> bool:
    """Return whether a file holds a request that was sent, whatever it is called."""
    is_json = name.lower().endswith((".json", ".jsonl", ".ndjson")) or text.lstrip().startswith(
        '{"'
    )
    if is_json and _JSON_MESSAGES.search(text) and _JSON_SETTINGS.search(text):
        return True
    return bool(_OTHER_RECORDING.search(text))


@lru_cache(maxsize=4096)
def _kind_of_folder(folder: str) -> FileKind:
    path = f"/{folder}/"
    if _LOG_FOLDER.search(path):
        return FileKind.LOG
    if _TEST_FOLDER.search(path):
        return FileKind.TEST
    # The examples in a folder of prompts are few-shot examples.
    if _DOCS_FOLDER.search(re.sub(r"(prompts?)/examples?/", r"\1/", path)):
        return FileKind.DOCS
    return FileKind.SOURCE
