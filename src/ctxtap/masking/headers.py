"""Keeps credentials out of stored headers and URLs, and picks out those that a request carries."""

import base64
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from ctxtap.context.masks import SECRET_MASK
from ctxtap.masking import names
from ctxtap.wire.providers import CARRIED_HEADERS

type HeaderPairs = Iterable[tuple[str, str]]

# An allow-list, because a gateway may take its key in a header of any name.
_SAFE_HEADER = re.compile(
    r"accept(?:-encoding)?|content-(?:type|encoding|length)|date|user-agent"
    r"|retry-after(?:-ms)?|x-should-retry"
    r"|openai-(?:model|version|processing-ms)"
    r"|(?:x-|apim-|x-ms-|x-goog-)?request-id|x-amzn-requestid"
    r"|x-stainless-(?:lang|package-version|retry-count)"
    r"|(?:x|anthropic)-ratelimit-[a-z-]+|x-amzn-bedrock-[a-z-]+-(?:count|latency)"
)
_SAFE_PARAMETERS = ("api-version", "beta", "alt", "$alt", "%24alt")
_CREDENTIAL_NAME = re.compile(
    r"auth|(?<!idempotency-)key|token|secret|password|signature|credential|cookie", re.IGNORECASE
)
_JSON_MEMBER = re.compile(r'"([\w-]+)"\s*:\s*"([^"]+)"')
_USER_IN_URL = re.compile(r"(?<=://)[^/]*@")
PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:([^/\s]+)@")
# A request that AWS signed carries no secret in this header, and its value is new each time.
_AWS_SIGNATURE = "AWS4-"

# A shorter key is not masked where it is echoed: a stand-in such as "ollama" is an ordinary word.
SHORTEST_SECRET = 12
# With both letters and digits, it is no word. A gateway's default key can be as short as this.
_SHORTEST_MIXED_SECRET = 7


def is_safe_header(name: str) -> bool:
    """Return whether the header's value may be stored."""
    name = name.lower()
    return name in CARRIED_HEADERS or bool(_SAFE_HEADER.fullmatch(name))


def safe_headers(headers: HeaderPairs, also_safe: Container[str] = ()) -> dict[str, str]:
    """Return every header by its name in lower case, with the value masked unless it is safe."""
    kept: dict[str, str] = {}
    for name, value in headers:
        name = name.lower()
        if not is_safe_header(name) and name not in also_safe:
            kept[name] = SECRET_MASK
        elif name in kept:
            kept[name] += f", {value}"
        else:
            kept[name] = value
    return kept


def safe_url(url: str) -> str:
    """Return the URL without its user and password, and with unsafe query values masked."""
    address, parameters = _split_query(url)
    masked = [_mask_parameter(parameter) for parameter in parameters]
    return _join_query(_USER_IN_URL.sub("", address), masked)


def without_masked_query(url: str) -> str:
    """Return a stored URL without the parameters that `safe_url` masked."""
    address, parameters = _split_query(url)
    return _join_query(
        address, [parameter for parameter in parameters if SECRET_MASK not in parameter]
    )


def _split_query(url: str) -> tuple[str, list[str]]:
    address, _, query = url.partition("?")
    return address, [parameter for parameter in query.split("&") if parameter]


def _join_query(address: str, parameters: list[str]) -> str:
    if not parameters:
        return address
    return f"{address}?{'&'.join(parameters)}"


def _mask_parameter(parameter: str) -> str:
    name, equals, _value = parameter.partition("=")
    if not equals:
        return SECRET_MASK
    if name in _SAFE_PARAMETERS:
        return parameter
    return f"{name}={SECRET_MASK}"


def request_secrets(headers: HeaderPairs, url: str = "") -> list[str]:
    """Return the secrets that a request carries, so that an echo of one can be masked too."""
    pairs = list(headers)
    _, parameters = _split_query(url)
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        pairs.append((name, unquote(value)))
    values = [unquote(password) for password in PASSWORD_IN_URL.findall(url)]
    for name, value in pairs:
        if value.startswith("{"):  # A gateway may take its settings so, with the provider's key.
            members = _JSON_MEMBER.findall(value)
            values += [text for key, text in members if names.strength(key) != "no"]
        if _CREDENTIAL_NAME.search(name) and not is_safe_header(name):
            values += _parts_of(name, value)
    return secrets_in(values)


def _parts_of(name: str, value: str) -> Iterator[str]:
    """Yield the parts of a header's value that could each be repeated alone."""
    if name.lower() == "cookie":
        for cookie in value.split(";"):
            cookie_name, _, cookie_value = cookie.partition("=")
            if re.search(r"(?i)sess|sid|auth|token", cookie_name):
                yield cookie_value
    elif not value.startswith(_AWS_SIGNATURE):
        yield value
    scheme, _, encoded = value.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(encoded).decode().partition(":")
            yield password or user


def secrets_in(values: Iterable[str]) -> list[str]:
    """Return the secret in each value that has one: its last word, as in `Bearer sk-…`."""
    last_words = [value.split()[-1] for value in values if value.strip()]
    return [word for word in last_words if _is_no_ordinary_word(word)]


def _is_no_ordinary_word(word: str) -> bool:
    if any(map(str.isdigit, word)) and any(map(str.isalpha, word)):
        return len(word) >= _SHORTEST_MIXED_SECRET
    return len(word) >= SHORTEST_SECRET
