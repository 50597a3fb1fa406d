"""What one call of a run costs: as expected, at most, and as its reply turned out."""

from dataclasses import dataclass, field, replace

from ctxtap.config import Config
from ctxtap.context import model_table, prices
from ctxtap.context.reply import LONG_CACHE_WRITES, Reply, Usage

# OpenAI, and Anthropic for most models, cache no prompt of fewer tokens.
SHORTEST_CACHED_PROMPT = 1024


@dataclass(frozen=True)
class Tariff:
    """The tokens of one call of the request under study, and their price.

    Prices are US dollars, or None where the model's price or that of its tier is unknown.
    """

    model: str | None
    origin: str
    input: int
    output: int
    """The tokens to expect in a reply."""
    most_output: int
    """The tokens that a reply could have."""
    caches: bool
    """Whether the provider would cache the request's prompt."""
    caches_long: bool = False
    """Whether the request asks to be cached for an hour or more."""
    tier: dict[str, str] = field(default_factory=dict)
    """As in `Usage`: the tier to expect."""
    details: dict[str, int] = field(default_factory=dict)
    """As in `Usage`: the audio, the web searches and the like to expect."""
    answered_by: str | None = None
    """The model that a captured reply names, where `model` may be only a deployment."""
    config: Config = field(default_factory=Config)
    """The settings, which may have the user's own prices."""

    def for_other_model(self, model: str) -> "Tariff":
        """Return the tariff of calls to another model, without the request's settings."""
        return Tariff(
            model,
            self.origin,
            self.input,
            self.output,
            self.most_output,
            self.caches,
            config=self.config,
        )

    def price(self, usage: Usage) -> float | None:
        """Return the price of a call. What the server did not report is taken from the request."""
        details = usage.details
        if self.caches_long:
            details = {LONG_CACHE_WRITES: usage.cache_written or 0} | details
        counted = replace(
            usage,
            input=usage.input or self.input,
            output=self.output if usage.output is None else usage.output,
            details=details,
            tier=self.tier | usage.tier,
        )
        own_rates = self.config.rates(self.model, self.answered_by)
        return prices.price(self._served_model(), self.origin, counted, own_rates)

    def price_of(self, reply: Reply) -> float | None:
        """Return the price of the call that gave a reply, by the model that it names."""
        if self.config.rates(self.model, self.answered_by):
            return self.price(reply.usage)
        return replace(self, model=self._served_model(), answered_by=reply.model).price(reply.usage)

    def usual(self) -> float | None:
        """Return the price of a call that does not use the provider's cache."""
        return self.price(Usage(details=self.details))

    def first(self) -> float | None:
        """Return the price of a call that writes its prompt to the provider's cache, if it can."""
        return self.price(Usage(cache_written=self.cacheable(), details=self.details))

    def cached(self) -> float | None:
        """Return the price of a call that reads its prompt from the provider's cache, if it can."""
        return self.price(Usage(cached=self.cacheable(), details=self.details))

    def most(self) -> float | None:
        """Return the price of a call with the longest reply, which also writes to the cache."""
        written = self.input if self.caches else 0
        usage = Usage(output=self.most_output, cache_written=written, details=self.details)
        return self.price(usage)

    def why_unpriced(self) -> str:
        """Return a clause that says which price is unknown, where `usual` is None."""
        if replace(self, tier={}, details={}).usual() is None:
            return f"The price of {self.model!r} is unknown"
        if replace(self, details={}).usual() is None:
            settings = ", ".join(f"{name} {value!r}" for name, value in self.tier.items())
            return f"The price of {self.model!r} with {settings} is unknown"
        return f"The price of {self.model!r} with {', '.join(self.details)} is unknown"

    def _served_model(self) -> str | None:
        return model_table.served_model(self.model, self.answered_by)

    def cacheable(self) -> int:
        """Return how many tokens of the prompt the provider would cache."""
        return self.input if self.caches and self.input >= SHORTEST_CACHED_PROMPT else 0
