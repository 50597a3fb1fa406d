"""A behaviour test: the agent escalates a large refund. If not, it names the rules at fault.

It calls the model, so it has a budget.
"""

import json
import os
from pathlib import Path

import agent

import ctxtap

MODEL_URL = os.environ.get("MODEL_URL", "http://127.0.0.1:8788")


def escalates(reply: ctxtap.Reply) -> bool:
    return any(call.name == "escalate" for call in reply.tool_calls)


def test_a_large_refund_is_escalated(tmp_path: Path) -> None:
    question = {"role": "user", "content": "My tent arrived damaged. Please refund the $340."}
    request = tmp_path / "request.json"
    request.write_text(json.dumps(agent.request([question])))

    result = ctxtap.bisect(
        request,
        check=escalates,
        material="Escalate any refund over",
        upstream=MODEL_URL,
        dumps=tmp_path / "dumps",
        max_calls=300,
    )

    at_fault = [unit.text for cause in result.causes for unit in cause]
    assert result.outcome == "not-reproduced", f"{result.summary} {at_fault}"
