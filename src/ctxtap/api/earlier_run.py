"""`fix --from RUN`: a stored run that has located the cause already."""

from dataclasses import dataclass
from pathlib import Path

from ctxtap.checks.command import CommandCheck
from ctxtap.checks.function import FunctionCheck
from ctxtap.context.masks import MASK_OF_WARNING
from ctxtap.errors import InputError
from ctxtap.experiments.bisect.result import BisectResult
from ctxtap.experiments.diagnose.result import DiagnoseResult
from ctxtap.experiments.fix.cause import EarlierResult
from ctxtap.experiments.fix.result import FixResult
from ctxtap.store.capture import Capture
from ctxtap.store.runs import LAST_RUN, StoredRun, find_run, read_run
from ctxtap.wire.json_values import as_list, as_object

_RESULT_TYPES: dict[str, type[EarlierResult]] = {
    "bisect": BisectResult,
    "diagnose": DiagnoseResult,
    "fix": FixResult,
}


@dataclass(frozen=True)
class EarlierRun:
    stored: StoredRun
    result: EarlierResult

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def capture(self) -> str | None:
        return self.stored.capture

    def checks(self) -> dict[str, list[str]]:
        """Return its checks by name, or refuse if they have to be given again."""
        stored = as_object(self.stored.header.get("checks"))
        checks = {name: values for name, values in stored.items() if values}
        # A run's folder can come from anyone, so no program that it names is run unasked.
        runs_code = CommandCheck.name in checks or FunctionCheck.name in checks
        if runs_code or any(label in str(checks) for label in MASK_OF_WARNING.values()):
            raise InputError(
                f"A check of the run {self.id} runs a program or is masked, so it is not taken "
                "over. Give the checks again as flags."
            )
        return checks

    def refuse_other_request(self, capture: Capture) -> None:
        """Refuse a capture that is not the request which the run was about."""
        digests = as_list(self.stored.header.get("requests_sha256"))
        if capture.meta.request_sha256 not in digests[:1]:
            raise InputError(
                f"The run {self.id} is about {self.capture}, and not about {capture.id}. Leave "
                "out REF to go on with that capture, or --from to search this one."
            )


def earlier_run(dumps: Path, ref: str) -> EarlierRun:
    """Return the finished run that a reference names. Here `last` can only mean a run."""
    stored = read_run(find_run(dumps, LAST_RUN if ref == "last" else ref))
    if stored.command not in _RESULT_TYPES:
        raise InputError(
            f"--from takes a run of bisect, diagnose or fix, and {stored.id} is one of "
            f"{stored.command}."
        )
    was_stopped_early = stored.result.get("stopped") and not stored.result.get("fixes")
    if not stored.result or was_stopped_early:
        raise InputError(
            f"The run {stored.id} did not get as far as a cause. Finish it with --resume, or "
            "leave out --from."
        )
    return EarlierRun(stored, _RESULT_TYPES[stored.command].from_dict(stored.result))
