"""A `metadata` policy that keeps znodes small.

`weir_sdk/wit/metadata.wit` documents the types.
"""

from weir_sdk import Settings
from wit_world.exports.metadata import Input, Occasion, Verdict, Verdict_Reject


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.max_bytes = settings.bytes("weir.policy.metadata.max-znode", 512 * 1024)

    def decide(self, input: Input) -> Verdict | None:
        """None defers to the built-in policy."""
        if input.occasion != Occasion.ZNODE_WRITE or input.bytes <= self.max_bytes:
            return None
        excess = f"{input.bytes} bytes are over the {self.max_bytes} that a znode may have"
        return Verdict_Reject(f"{excess}: store less")
