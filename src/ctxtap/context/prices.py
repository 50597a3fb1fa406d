"""The price of a call, at the rates in the table that genai-prices ships.

Nothing is guessed. A call has no price if the table lacks its model, or lacks a rate that could
make it dearer. The user's own rates, from `ctxtap.toml`, come before the table's.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ctxtap.config import OwnRates
from ctxtap.context import model_names
from ctxtap.context.model_table import Entry, look_up
from ctxtap.context.reply import LONG_CACHE_WRITES, Usage

if TYPE_CHECKING:
    from genai_prices.types import CalcPrice, ModelPrice

# Tiers at the standard rates. The last three are paid for in advance, and shown at list price.
_STANDARD_TIERS = (
    "default",
    "standard",
    "standard_only",
    "on_demand",
    "global",
    "scale",
    "reserved",
    "provisioned_throughput",
)
# These never cost more than the standard rates, which stand in where the table lacks theirs.
_CHEAPER_TIERS = ("flex", "batch", "offpeak")
# Anthropic's surcharge on tokens for `inference_geo: "us"`, which the table does not hold.
_US_ONLY_SURCHARGE = 0.1
_LONG_WRITE_RATE = "cache_write_1h_mtok"
# Where the table has no rate for a long cache write, it costs this many times the input rate.
_LONG_WRITE_FACTOR = 2.0
_LONG_WRITE_FACTORS = {"gpt-6.1-terra": 2.5}

# The counts in `Usage.details` that are no tokens, each with the table's name for its rate.
_FEES = {
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "image_generations": "image_generations_kcount",
}
# OpenAI charges many times the rate of text for these, so that rate cannot stand in.
_OPENAI_AUDIO = {
    "input_audio_tokens": "input_audio_mtok",
    "output_audio_tokens": "output_audio_mtok",
}


def price(
    model: str | None, origin: str | None, usage: Usage, own_rates: OwnRates | None = None
) -> float | None:
    """Return the US dollars of one call: what the provider says, or else the list price.

    It is None if the price is not known.
    """
    if usage.cost is not None:
        return usage.cost
    if own_rates:
        return _own_price(own_rates, usage)
    entry = look_up(model, origin)
    if not usage.passes:
        return _list_price(entry, usage)
    # Each pass is priced apart, since it may have another model, or be too short for the rates of
    # a long context.
    fees = {name: count for name, count in usage.details.items() if name in _FEES}
    prices = [_list_price(entry, Usage(details=fees))]
    for one in usage.passes:
        its_entry = entry
        if one.model and not model_names.are_same_model(one.model, model or ""):
            its_entry = look_up(one.model, origin)
        prices.append(_list_price(its_entry, replace(one, tier=usage.tier)))
    if None in prices:
        return None
    return sum(one or 0.0 for one in prices)


def cache_miss_price(
    model: str | None,
    origin: str | None,
    usage: Usage,
    missed: int,
    own_rates: OwnRates | None = None,
) -> float | None:
    """Return how much less a call would have cost with `missed` more tokens read from the cache."""
    total = max(usage.context or usage.input or 0, missed)
    written = missed if usage.cache_written else 0
    long_writes = {LONG_CACHE_WRITES: _long_writes(usage)}
    as_paid = Usage(total, cache_written=written, details=long_writes, tier=usage.tier)
    paid = price(model, origin, as_paid, own_rates)
    if_cached = price(model, origin, Usage(total, cached=missed, tier=usage.tier), own_rates)
    if paid is None or if_cached is None:
        return None
    return paid - if_cached


def _own_price(rates: OwnRates, usage: Usage) -> float:
    """Return a call's price at the user's rates. A cache with no rate costs as plain input does."""
    read = usage.cached or 0
    written = usage.cache_written or 0
    total = (_input_tokens(usage) - read - written) * rates["input"]
    total += read * rates.get("cache_read", rates["input"])
    total += written * rates.get("cache_write", rates["input"])
    total += (usage.output or 0) * rates["output"]
    return total / 1_000_000


def _list_price(entry: Entry | None, usage: Usage) -> float | None:
    rates = _rates(entry, usage.tier) if entry else None
    if entry is None or rates is None or _lacks_a_rate(entry, rates, usage.details):
        return None
    try:
        calculated = _calculate(rates, _counts(rates, usage))
        surcharge = _long_write_surcharge(entry, rates, usage)
    except (LookupError, ValueError):  # counts that contradict each other
        return None
    tokens = float(calculated["input_price"] + calculated["output_price"]) + surcharge
    total = float(calculated["total_price"]) + surcharge
    if usage.tier.get("inference_geo") == "us":
        total += _US_ONLY_SURCHARGE * tokens
    return total


def _rates(entry: Entry, tier: Mapping[str, str]) -> "ModelPrice | None":
    """Return today's rates in a tier, or None if it could be dearer than those in the table."""
    now = datetime.now(UTC)
    standard = entry.model.get_prices(now)
    # A cloud that resells a model has its maker's standard rates, but tiers of its own.
    is_resold = not any(entry.model is listed for listed in entry.provider.models)
    chosen: dict[str, str] = {}
    for setting, value in tier.items():
        if value in _STANDARD_TIERS or (setting, value) == ("inference_geo", "us"):
            continue
        choice = {"processing" if value == "batch" else setting: value}
        if not is_resold and entry.model.get_prices(now, choice) != standard:
            chosen |= choice
        elif value not in _CHEAPER_TIERS:
            return None
    return entry.model.get_prices(now, chosen)


def _lacks_a_rate(entry: Entry, rates: "ModelPrice", details: Mapping[str, int]) -> bool:
    needed = _FEES | _OPENAI_AUDIO if "gpt" in entry.model.id else _FEES
    return any(details.get(name) and rate not in _listed(rates) for name, rate in needed.items())


def _counts(rates: "ModelPrice", usage: Usage) -> dict[str, int]:
    """Return a usage as the library takes it."""
    counts = {name: count for name, count in usage.details.items() if name != LONG_CACHE_WRITES}
    total = _input_tokens(usage)
    cached = usage.cached or 0
    written = usage.cache_written or 0
    if _LONG_WRITE_RATE in _listed(rates):
        counts["cache_write_1h_tokens"] = _long_writes(usage)
    else:  # They count as plain input here, and have a surcharge.
        written -= _long_writes(usage)
    # The library needs to know how much audio was cached. Where that is not reported, it is taken
    # to be as little as the other counts allow, which gives the higher price.
    audio = counts.get("input_audio_tokens", 0)
    counts.setdefault("cache_audio_read_tokens", max(audio - (total - cached), 0))
    return counts | {
        "input_tokens": total,
        "cache_read_tokens": cached,
        "cache_write_tokens": written,
        "output_tokens": usage.output or 0,
    }


def _long_write_surcharge(entry: Entry, rates: "ModelPrice", usage: Usage) -> float:
    """Return what long cache writes cost above plain input, if the table has no rate for them."""
    if not _long_writes(usage) or _LONG_WRITE_RATE in _listed(rates):
        return 0.0
    # The rate can depend on the length of the whole input.
    total = _input_tokens(usage)
    input_rate = float(_calculate(rates, {"input_tokens": total})["input_price"]) / total
    factor = _LONG_WRITE_FACTORS.get(entry.model.id, _LONG_WRITE_FACTOR)
    return (factor - 1) * input_rate * _long_writes(usage)


def _input_tokens(usage: Usage) -> int:
    # The library refuses an input that is smaller than its cached part.
    return max(usage.input or 0, (usage.cached or 0) + (usage.cache_written or 0))


def _long_writes(usage: Usage) -> int:
    return min(usage.details.get(LONG_CACHE_WRITES, 0), usage.cache_written or 0)


def _calculate(rates: "ModelPrice", counts: Mapping[str, int]) -> "CalcPrice":
    import genai_prices

    return rates.calc_price(genai_prices.Usage(**counts))


def _listed(rates: "ModelPrice") -> set[str]:
    return {name for name, rate in vars(rates).items() if rate is not None}
