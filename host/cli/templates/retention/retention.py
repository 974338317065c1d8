"""A `retention` policy that keeps the newest entries.

`weir_sdk/wit/retention.wit` documents the types.
"""

from weir_sdk import Settings
from wit_world.exports.retention import Input, Ruling


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.count = settings.count("weir.policy.retention.newest", 1000)

    def decide(self, input: Input) -> Ruling | None:
        """None defers to the built-in policy, which minds the byte budget."""
        oldest = range(len(input.entries) - self.count)
        drop = [position for position in oldest if not input.entries[position].protected]
        return Ruling(drop, f"only the newest {self.count} entries are kept") if drop else None
