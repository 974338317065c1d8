"""Sheds writes while the server is short of memory, before the kernel kills it.

It is short when its cgroup is nearly full, or when it spends much of its time waiting for memory.

    weir.policy.write.memory-limit: 90%       in use, without the page cache
    weir.policy.write.stall-limit: 20%        of the last ten seconds
    weir.policy.write.spared-classes: critical
"""

from weir_sdk import Settings, known_fact
from wit_world.exports.write import Cause, Input, Rejection, Ruling, Verdict_Reject

PREFIX = "weir.policy.write."
MESSAGE = "writes are shed, because the server is short of memory"
# Writes come back only at this share of each limit, so that they do not flap.
RECOVERY = 0.9


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.limits = {
            "memory.used-ratio": settings.ratio(PREFIX + "memory-limit", 0.9),
            "pressure.memory.some.avg10": settings.ratio(PREFIX + "stall-limit", 0.2),
        }
        self.spared = settings.text(PREFIX + "spared-classes", "").replace(",", " ").split()

    def decide(self, input: Input) -> Ruling | None:
        """With enough memory, the built-in policy guards the disks."""
        if input.class_ in self.spared:
            return None
        last = input.last
        is_shedding = isinstance(last, Verdict_Reject) and last.value.message.startswith(MESSAGE)
        for name, limit in self.limits.items():
            # A figure that is unknown or stale sheds nothing.
            value = known_fact(name)
            if value is not None and value >= limit * (RECOVERY if is_shedding else 1):
                rejection = Rejection(Cause.OTHER, f"{MESSAGE}: {name} is {value:.0%}")
                return Ruling(Verdict_Reject(rejection), next_sample_ms=1000)
        return None
