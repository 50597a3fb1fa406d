"""Results as JSON."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any


def plain(value: Any) -> Any:
    """A result as JSON values. Its receipt's fields join its own, and `pass_` becomes `pass`."""
    if is_dataclass(value):
        found = {field.name.removesuffix("_"): plain(getattr(value, field.name)) for field in fields(value)}
        receipt = found.pop("receipt", {})
        return found | receipt
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    """ASCII only, so that captured text can neither break an encoding nor command a terminal."""
    return json.dumps(plain(value), indent=2)
