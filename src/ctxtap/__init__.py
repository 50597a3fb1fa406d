"""ctxtap: the debugger for "the model ignored my instruction".

    import ctxtap

    result = ctxtap.bisect("last", expect_tool="escalate", max_calls=300)
    print(result.outcome, result.fixes[0][0].text)

Each function is a command, and its keywords are that command's flags. docs/library.md is the
manual. The names in `__all__` are public, as is `ctxtap.proxy.addon.CaptureAddon`. Every other
module and name is private, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxtap.analysis.ci_limits import CheckResult
    from ctxtap.api.ablate import ablate
    from ctxtap.api.bisect import bisect
    from ctxtap.api.captures import CaptureSummary, captures
    from ctxtap.api.check import check
    from ctxtap.api.diagnose import diagnose
    from ctxtap.api.fix import fix
    from ctxtap.api.load import LoadedCapture, load
    from ctxtap.api.regress import regress
    from ctxtap.api.replay import replay
    from ctxtap.context.ownership import Origin
    from ctxtap.context.reply import Reply, ToolCall
    from ctxtap.errors import CtxtapError, EditError, InputError, LimitError, OutsideError
    from ctxtap.experiments.ablate import AblateResult
    from ctxtap.experiments.bisect.result import BisectResult
    from ctxtap.experiments.core.arms import ArmResult, UnitRef
    from ctxtap.experiments.core.results import Quote
    from ctxtap.experiments.diagnose.result import DiagnoseResult, OverviewResult
    from ctxtap.experiments.fix.result import FixResult
    from ctxtap.experiments.regress.result import RegressResult
    from ctxtap.experiments.replay import ReplayResult

__all__ = [
    "AblateResult",
    "ArmResult",
    "BisectResult",
    "CaptureSummary",
    "CheckResult",
    "CtxtapError",
    "DiagnoseResult",
    "EditError",
    "FixResult",
    "InputError",
    "LimitError",
    "LoadedCapture",
    "Origin",
    "OutsideError",
    "OverviewResult",
    "Quote",
    "RegressResult",
    "ReplayResult",
    "Reply",
    "ToolCall",
    "UnitRef",
    "ablate",
    "bisect",
    "captures",
    "check",
    "diagnose",
    "fix",
    "load",
    "regress",
    "replay",
]

# Every command imports this package first, so a name is only loaded when it is used.
_NAMES_BY_MODULE = {
    "analysis.ci_limits": ("CheckResult",),
    "api.ablate": ("ablate",),
    "api.bisect": ("bisect",),
    "api.captures": ("CaptureSummary", "captures"),
    "api.check": ("check",),
    "api.diagnose": ("diagnose",),
    "api.fix": ("fix",),
    "api.load": ("LoadedCapture", "load"),
    "api.regress": ("regress",),
    "api.replay": ("replay",),
    "context.ownership": ("Origin",),
    "context.reply": ("Reply", "ToolCall"),
    "errors": ("CtxtapError", "EditError", "InputError", "LimitError", "OutsideError"),
    "experiments.ablate": ("AblateResult",),
    "experiments.bisect.result": ("BisectResult",),
    "experiments.core.arms": ("ArmResult", "UnitRef"),
    "experiments.core.results": ("Quote",),
    "experiments.diagnose.result": ("DiagnoseResult", "OverviewResult"),
    "experiments.fix.result": ("FixResult",),
    "experiments.regress.result": ("RegressResult",),
    "experiments.replay": ("ReplayResult",),
}

# A type checker that saw __getattr__ would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(f"ctxtap.{module}"), name)
        raise AttributeError(f"module 'ctxtap' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
