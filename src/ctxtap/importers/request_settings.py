"""Picks a request's fields out of what an SDK was called with, which may hold credentials too."""

from ctxtap.wire.json_values import Json, as_object

# An allow-list, because a framework logs its own options among these, under any name.
_CHAT_SETTINGS = frozenset(
    {
        "frequency_penalty",
        "function_call",
        "logit_bias",
        "logprobs",
        "max_completion_tokens",
        "max_tokens",
        "n",
        "parallel_tool_calls",
        "presence_penalty",
        "reasoning_effort",
        "response_format",
        "seed",
        "service_tier",
        "stop",
        "temperature",
        "thinking",
        "tool_choice",
        "top_k",
        "top_logprobs",
        "top_p",
        "verbosity",
        "web_search_options",
    }
)
_CHAT_NAMES = {
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
}
# These tell the SDK how to send a request, and are no part of its body.
_SDK_OPTIONS = frozenset(
    {
        "api_base",
        "api_key",
        "api_version",
        "base_url",
        "client",
        "extra_body",
        "extra_headers",
        "extra_query",
        "headers",
        "max_retries",
        "proxy_server_request",
        "secret_fields",
        "timeout",
    }
)
_SDK_PREFIXES = ("aws_", "azure_", "litellm_", "vertex_")


def chat_settings(options: Json) -> Json:
    """Return those options that are settings of Chat Completions, by its names for them."""
    renamed = {_CHAT_NAMES.get(key, key): value for key, value in options.items()}
    return {
        key: value for key, value in renamed.items() if key in _CHAT_SETTINGS and value is not None
    }


def sent_fields(arguments: Json) -> Json:
    """Return the body that an SDK sends when it is called with these arguments."""
    fields = arguments | as_object(arguments.get("extra_body"))
    return {
        key: value
        for key, value in fields.items()
        if key not in _SDK_OPTIONS and not key.startswith(_SDK_PREFIXES)
    }
