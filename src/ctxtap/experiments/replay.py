"""`ctxtap replay`: how often a request fails."""

from dataclasses import dataclass

from ctxtap.experiments.arms import Arm, ArmResult
from ctxtap.experiments.lab import Lab
from ctxtap.experiments.setup import Operator, Receipt, Setup
from ctxtap.stats.rates import Interval
from ctxtap.store.capture import Capture


@dataclass(frozen=True)
class Replays:
    pass_: int
    fail: int
    errors: int
    not_applicable: int
    fail_rate: float | None
    interval: Interval
    arms: list[ArmResult]
    receipt: Receipt


def replay(capture: Capture, times: int, setup: Setup, operator: Operator) -> Replays:
    lab, arm = Lab(capture, setup, "replay", edits=False), Arm("as captured")
    with lab.running(operator, times, times):
        lab.measure([arm], times, "replaying")
    rate = arm.result()
    return Replays(
        rate.pass_,
        rate.fail,
        rate.errors,
        rate.not_applicable,
        rate.fail_rate,
        rate.interval,
        [rate],
        lab.receipt(),
    )
