"""Who made a call, what for, and in which session. Using these types loads no parser."""

import msgspec

from ctxtap.clients.purpose import Purpose


class Identity(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a call's client, or the log that it came from, says of it."""

    client: str | None = None
    purpose: Purpose = "turn"
    session: str | None = None
    """The client's own id for the conversation. A sub-agent has its own."""
    parent_session: str | None = None
    """For a sub-agent, the `session` of the agent that started it."""
    precedes_turn: bool = False
    """It is a side call that is made before the turn that it serves, as routing is."""
