"""Gives a request that was rebuilt in one of OpenAI's formats the URL that takes that format.

Without a URL, a replay would send another provider's prompt to OpenAI.
"""

import re

CHAT = "/chat/completions"

# Where providers take OpenAI's formats, by a word of the name that logs give them.
_BASES = {
    "anthropic": "https://api.anthropic.com/v1",
    "cohere": "https://api.cohere.ai/compatibility/v1",
    "deepseek": "https://api.deepseek.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "google": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "together": "https://api.together.xyz/v1",
    "xai": "https://api.x.ai/v1",
}
_ADDRESS = re.compile(r"(?P<origin>https?://[^/?#]+)(?P<path>[^?#]*)")
_ENDPOINT = re.compile(r"/(?:chat/completions|completions|responses|messages)$")


def rebuilt_url(provider: str, address: str, endpoint: str) -> str:
    """Return a URL, or only a path if the log names neither an address nor a known provider.

    `address` is an origin, a base URL or a whole URL, as the log has it.
    """
    parts = _ADDRESS.match(address)
    if parts is None:
        named = (base for word, base in _BASES.items() if word in provider.lower())
        return next(named, "/v1") + endpoint
    origin = parts["origin"]
    for base in _BASES.values():
        if base.startswith(f"{origin}/"):
            return base + endpoint
    path = _ENDPOINT.sub("", parts["path"].rstrip("/"))
    return origin + (path or "/v1") + endpoint
