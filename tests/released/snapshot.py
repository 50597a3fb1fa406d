"""What of an output is a contract, and whether today's output still honours it.

A *snapshot* is a JSON document in which each value that may change, such as a sentence or a
duration, is replaced by the name of its type. Today's output may have more fields than the
snapshot, and more warnings. It may not lack one, or give another type or value.
"""

import hashlib
import json
import math
import re
import tarfile
from pathlib import Path

HERE = Path(__file__).parent
ARCHIVE = HERE / "project.tar.xz"
RECORDED = HERE / "recorded"
# What the stored runs call the folder in which they were made.
PROJECT = "/project"

_WORDING = {"message", "evidence", "summary", "explanation", "sentences", "fix", "error", "next"}
_NEW_EACH_TIME = {"seconds", "imported", "version"}
_PRICES = {"cost", "cost_if_cached", "max_cost"}
_DISK_SIZES = {"bytes_before", "bytes_after"}
_MAY_CHANGE = _WORDING | _NEW_EACH_TIME | _PRICES | _DISK_SIZES
_LISTS_THAT_MAY_GROW = ("warnings", "withheld")  # the second has names from the environment
_OF_THE_SAMPLES = {"arms", "effects", "calls", "spent", "next", "calls.jsonl"}
_OF_THE_SAMPLES |= {"expected_calls", "max_calls", "input_tokens", "output_tokens"}

_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_RUN_ID = re.compile(r"\d{8}-\d{6}-[a-z0-9]{8}")


def snapshot(value, may_change=False):
    """Return a JSON value with all that is no contract replaced by the name of its type."""
    if isinstance(value, dict):
        return {key: snapshot(item, _may_change(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item, may_change) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if may_change:
        return "<text>" if isinstance(value, str) else "<number>"
    if isinstance(value, str):
        value = value.replace(str(Path.cwd()), PROJECT)
        return _RUN_ID.sub("<run>", _PORT.sub("<port>", value))
    return value


def _may_change(key, value):
    if key == "reason":  # a code in some results, and a sentence in others
        return " " in str(value)
    return key in _MAY_CHANGE


def differences(released, today, path="$"):
    """Return a line for each place where the snapshot `today` breaks the snapshot `released`."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = [f"{path}.{key} is gone" for key in released if key not in today]
        for key in released:
            if key in today:
                found += differences(released[key], today[key], f"{path}.{key}")
        return found
    if isinstance(released, list) and isinstance(today, list):
        return _differences_of_lists(released, today, path)
    if _same(released, today):
        return []
    return [f"{path} was {released!r}, and is {today!r}"]


def _differences_of_lists(released, today, path):
    if path.endswith(_LISTS_THAT_MAY_GROW):
        return [
            f"{path} lacks {item!r}"
            for item in released
            if all(differences(item, candidate) for candidate in today)
        ]
    if len(released) != len(today):
        return [f"{path} had {len(released)} items, and has {len(today)}"]
    found = []
    for number, pair in enumerate(zip(released, today, strict=True)):
        found += differences(*pair, f"{path}[{number}]")
    return found


def _same(released, today):
    """Tell whether two values are equal. JSON has one type of number, and `true` is not 1."""
    if type(released) in (int, float) and type(today) in (int, float):
        return math.isclose(released, today, rel_tol=1e-6, abs_tol=1e-9)
    return type(released) is type(today) and released == today


def assert_still_holds(released, today):
    """Fail unless the output `today` has all that the snapshot `released` has."""
    __tracebackhide__ = True
    found = differences(released, snapshot(today))
    assert not found, "\n".join(["This breaks what was released:", *found])


def assert_holds_with_other_samples(released, today):
    """Like `assert_still_holds`, for a command that now samples other arms than the release did.

    Whatever counts or lists the samples must keep its fields and their types. All else must hold.
    """
    __tracebackhide__ = True
    assert_still_holds({k: v for k, v in released.items() if k not in _OF_THE_SAMPLES}, today)
    for key in released.keys() & _OF_THE_SAMPLES:
        _assert_same_shape(released[key], today[key], key)


def _assert_same_shape(released, today, path):
    if released in (None, "<number>", "<text>") or today is None:
        return
    numbers = {type(released), type(today)} <= {int, float}
    assert numbers or type(released) is type(today), f"{path} has another type"
    if isinstance(released, dict):
        for key, value in released.items():
            _assert_same_shape(value, today[key], f"{path}.{key}")
    elif isinstance(released, list) and released and today:
        _assert_same_shape(released[0], today[0], f"{path}[0]")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def recorded(name):
    """Return what `record.py` wrote down under a name."""
    return json.loads((RECORDED / f"{name}.json").read_text("utf-8"))


def extract_project(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
