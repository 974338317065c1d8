"""A `backoff` policy whose retries all wait the same.

`weir_sdk/wit/backoff.wit` documents the types.
"""

from weir_sdk import Settings
from wit_world.exports.backoff import Cause, Input, Ruling


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.delay_ms = settings.millis("weir.policy.backoff.delay", 250)

    def decide(self, input: Input) -> Ruling | None:
        """None defers to the built-in policy."""
        return Ruling(self.delay_ms) if input.cause == Cause.RETRY else None
