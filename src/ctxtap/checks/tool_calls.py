"""Checks on which tools a reply calls: --expect-tool and --reject-tool."""

from typing import ClassVar

from ctxtap.checks.base import CheckRole, FlagCheck, Judge
from ctxtap.context.reply import Reply
from ctxtap.text import clip

# A request offers these built-in tools under one name, and a reply calls them by others.
_CALLED_AS = {
    "computer_use": ("computer",),
    "computer_use_preview": ("computer",),
    "web_search_preview": ("web_search",),
    "code_execution": ("bash_code_execution", "text_editor_code_execution"),
    "codeExecution": ("code_execution",),
    "googleSearch": ("google_search",),
    "urlContext": ("url_context",),
    "fileSearch": ("file_search",),
    "googleMaps": ("google_maps",),
}


class _ToolCheck(FlagCheck):
    metavar: ClassVar[str] = "NAME"

    def is_final(self, reply: Reply) -> bool:
        return _calls(reply, self.value)


class ExpectTool(_ToolCheck):
    name: ClassVar[str] = "expect_tool"
    help: ClassVar[str] = "A good reply calls this tool."
    role: ClassVar[CheckRole] = "expect"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if _calls(reply, self.value):
            return None
        called = _called_tools(reply)
        if not called:
            return f"it does not call {self.value}, or any other tool"
        return f"it calls {clip(', '.join(called))}, and not {self.value}"


class RejectTool(_ToolCheck):
    name: ClassVar[str] = "reject_tool"
    help: ClassVar[str] = "A good reply does not call this tool."
    role: ClassVar[CheckRole] = "reject"

    def failure(self, reply: Reply, judge: Judge | None) -> str | None:
        if _calls(reply, self.value):
            return f"it calls {self.value}"
        return None


def _calls(reply: Reply, tool: str) -> bool:
    names = {tool, *_CALLED_AS.get(tool, ())}
    return not names.isdisjoint(_called_tools(reply))


def _called_tools(reply: Reply) -> list[str]:
    """Return the tools that a reply calls, whether the client or the provider runs them."""
    names = [call.name for call in reply.tool_calls]
    return list(dict.fromkeys([*names, *reply.server_tools]))
