"""A `write` policy that refuses writes while a fact that you feed in is too high.

`weir_sdk/wit/write.wit` documents the types.
"""

from weir_sdk import Settings, known_fact
from wit_world.exports.write import Cause, Input, Rejection, Ruling, Verdict_Reject


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.max_lag = settings.number("weir.policy.write.max-lag", 60)

    def decide(self, input: Input) -> Ruling | None:
        """None defers to the built-in policy, which guards the disks."""
        # Feed it with `weir fact set replication-lag=12 --for 1m`. Unknown or stale, it is None.
        lag = known_fact("replication-lag")
        if lag is None or lag <= self.max_lag:
            return None
        message = f"{input.class_} writes wait, because replication is {lag:g} s behind"
        return Ruling(Verdict_Reject(Rejection(Cause.OTHER, message)), next_sample_ms=500)
