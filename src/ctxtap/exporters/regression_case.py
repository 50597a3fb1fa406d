"""`export --case`: a failure and its check as a line of a cases file, so that it stays fixed."""

import codecs
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ctxtap.checks.base import BrokenCheckError
from ctxtap.checks.checks import Checks
from ctxtap.checks.function import FunctionCheck
from ctxtap.context.masks import SECRET_MASK, TEXT_MASK
from ctxtap.context.model import SYSTEM_ROLES, Block
from ctxtap.errors import InputError
from ctxtap.store.capture import Capture
from ctxtap.store.out_files import write_file
from ctxtap.store.run_journal import run_masker
from ctxtap.store.runs import StoredRun, read_run, run_folders, run_unless_capture
from ctxtap.store.server_history import joined
from ctxtap.store.store import Store
from ctxtap.userfiles import read_text
from ctxtap.wire.json_values import Json, as_object, loads


def case_for(store: Store, ref: str, checks: Checks, note: Callable[[str], None]) -> Json:
    """Return the case for a capture, or for the capture that a run was about.

    With no checks, it takes those of that run, or of the capture's latest run.
    """
    run_folder = run_unless_capture(store, ref)
    if run_folder:
        ref = read_run(run_folder).capture or ""
        if not ref:
            raise InputError(f"The run {run_folder.name} is not about a capture.")
    capture = joined(store, store.resolve(ref))

    if not checks:
        folders = [run_folder] if run_folder else reversed(run_folders(store.root))
        run = _first_run_with_checks(folders, capture)
        checks = _checks_of(run)
        note(f"The checks are those of the run {run.id}.")
    if _plainly_passes(capture, checks):
        note("The captured reply passes these checks, so this case keeps a good reply good.")
    return _case(capture, checks)


def append_cases(path: Path, lines: Sequence[str]) -> None:
    """Add to an existing cases file, in its own encoding, the lines that it does not have yet."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        raise InputError(
            f"{path} is one JSON array, which a line cannot be added to. "
            "Leave out --out, and paste it in."
        )
    present = text.split("\n")
    addition = "".join(f"{line}\n" for line in lines if line not in present)
    if text and not text.endswith("\n"):
        addition = "\n" + addition

    data = path.read_bytes()
    write_file(path, [data, addition.encode(_encoding_without_mark(data))])


def _encoding_without_mark(data: bytes) -> str:
    """Return the encoding in which to continue a file, with no second byte order mark."""
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding not in ("utf-16", "utf-32"):
        return encoding
    is_big_endian = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return f"{encoding}-be" if is_big_endian else f"{encoding}-le"


def _first_run_with_checks(folders: Iterable[Path], capture: Capture) -> StoredRun:
    for folder in folders:
        run = read_run(folder)
        has_checks = any(as_object(run.header.get("checks")).values())
        if has_checks and run.capture == capture.id:
            return run
    raise InputError(
        f"No experiment has run on {capture.id}, so give its check, such as --expect TEXT."
    )


def _checks_of(run: StoredRun) -> Checks:
    """Return a run's checks, or refuse if a case could hold only some of them."""
    stored = run.header["checks"]
    if functions := stored.get(FunctionCheck.name):
        raise InputError(
            f"The run {run.id} has a Python function as a check ({', '.join(functions)}), which a "
            "case cannot hold. Give the checks as flags, such as --expect TEXT or --check CMD."
        )
    masked = run_masker().value(stored)
    if any(label in str(masked) for label in (SECRET_MASK, TEXT_MASK)):
        raise InputError(
            f"A check of the run {run.id} holds a secret, which is masked. "
            "Give the checks as flags, such as --expect TEXT or --check CMD."
        )
    return Checks.of(stored)


def _plainly_passes(capture: Capture, checks: Checks) -> bool:
    """Return whether the captured reply passes, where no program or model is needed to tell."""
    if capture.reply.state != "complete" or checks.slow:
        return False
    try:
        return checks.evaluate(capture.reply).outcome == "pass"
    except BrokenCheckError:
        return False


def _case(capture: Capture, checks: Checks) -> Json:
    """Return a capture as a case. One with more than a prompt and a question keeps its request."""
    context = capture.context
    question = context.last_turn()
    if not question:
        raise InputError(f"{capture.id} has no user's turn to make a case of.")

    case: Json = {"name": capture.id, "input": "".join(block.text for block in question)}
    for name, values in checks.to_dict().items():
        if len(values) == 1:
            case[name] = values[0]
        elif values:
            case[name] = values
    if not all(block in question or _is_editable_prompt(block) for block in context.blocks):
        case["format"] = context.format
        case["request"] = loads(capture.body())
    return case


def _is_editable_prompt(block: Block) -> bool:
    """Return whether a block is part of the system prompt, which `regress` replaces anyway."""
    return block.role in SYSTEM_ROLES and bool(block.anchors)
