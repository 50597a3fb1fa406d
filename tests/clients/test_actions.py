import pytest

from ctxtap.clients.actions import action_of
from ctxtap.context.reply import ToolCall

SCRIPT = (
    'await tools.exec_command({cmd: "grep \\"a b\\" x"}); await tools.exec_command({cmd: `ls`})'
)


@pytest.mark.parametrize(
    ("name", "arguments", "action"),
    [
        ("Bash", {"description": "Test it", "command": "npm test"}, "Bash: npm test"),
        ("shell", {"command": ["bash", "-lc", "npm test"]}, "shell: npm test"),
        ("shell", {"command": ["git", "log", "-3"]}, "shell: git log -3"),
        ("Edit", {"old_string": "a", "file_path": "src/a.js"}, "Edit: src/a.js"),
        ("Read", {"file_path": "/home/a/shop/src/a.js"}, "Read: …/src/a.js"),
        ("apply_patch", "*** Begin Patch\n*** Update File: a.py\n@@", "apply_patch: a.py"),
        ("refund", {"order": 7, "reason": "torn"}, "refund: 7, torn"),
        ("escalate", {}, "escalate"),
        ("exec", SCRIPT, 'exec: grep "a b" x; ls'),
    ],
)
def test_what_a_call_did(name, arguments, action):
    assert action_of(ToolCall(name, arguments), "codex") == action
