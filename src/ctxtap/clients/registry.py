"""The list of known clients, and telling which of them made a call."""

from ctxtap.clients.aider import Aider
from ctxtap.clients.base import Call, Client
from ctxtap.clients.claude_code.client import ClaudeCode
from ctxtap.clients.codex.client import Codex
from ctxtap.clients.gemini_cli import GeminiCli
from ctxtap.clients.identity import Identity
from ctxtap.clients.opencode import Opencode

CLIENTS: dict[str, Client] = {
    client.name: client for client in (Opencode(), ClaudeCode(), Codex(), GeminiCli(), Aider())
}
"""Every client by name. opencode is first, because with some logins it poses as the others."""


def identify(call: Call, logged: Identity | None = None) -> Identity:
    """Return who made a call, and what for. `logged` is what its log says, if it is from one."""
    if logged and logged.client:
        return logged
    user_agent = call.header("user-agent") or ""
    for client in CLIENTS.values():
        if client.has_user_agent(user_agent) or client.wrote(call):
            return client.identify(call)
    return logged or Identity()


def id_headers(user_agent: str) -> tuple[str, ...]:
    """Return the headers that may be stored because this client puts only its ids in them."""
    for client in CLIENTS.values():
        if client.has_user_agent(user_agent):
            return client.id_headers
    return ()
