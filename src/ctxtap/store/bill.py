"""What the cost of a captured call depends on."""

import json
from dataclasses import asdict
from typing import NamedTuple, Self

from ctxtap.config import Config
from ctxtap.context.reply import Usage
from ctxtap.store.meta import Meta
from ctxtap.wire import urls


class Bill(NamedTuple):
    requested_model: str | None
    answering_model: str | None
    origin: str | None
    usage: Usage

    @classmethod
    def of(cls, meta: Meta) -> Self:
        origin = urls.origin(meta.url or "")
        if meta.reply is None:
            return cls(meta.model, None, origin, Usage())
        return cls(meta.model, meta.reply.model, origin, meta.reply.usage)

    @classmethod
    def from_json(cls, text: str) -> Self:
        requested_model, answering_model, origin, usage = json.loads(text)
        return cls(requested_model, answering_model, origin, Usage.from_fields(usage))

    def as_json(self) -> str:
        usage = {name: value for name, value in asdict(self.usage).items() if value is not None}
        return json.dumps([self.requested_model, self.answering_model, self.origin, usage])

    def cost(self, config: Config) -> float | None:
        """Return the call's US dollars, or None if its usage or its model's price is not known."""
        from ctxtap.context.model_table import served_model
        from ctxtap.context.prices import price

        if self.usage.input is None:
            return self.usage.cost
        model = served_model(self.requested_model, self.answering_model)
        return price(model, self.origin, self.usage, config.rates(self.requested_model, model))
