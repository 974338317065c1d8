"""An `admission` policy that caps a table's buckets.

`weir_sdk/wit/admission.wit` documents the types.
"""

from weir_sdk import Settings
from wit_world.exports.admission import (
    Cause,
    Input,
    Rejection,
    Request_Create,
    Ruling,
    Verdict_Reject,
)


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.max_buckets = settings.count("weir.policy.admission.max-buckets", 256)

    def decide(self, input: Input) -> Ruling | None:
        """None defers to the built-in policy, which checks the cluster's capacity."""
        request = input.request
        if not isinstance(request, Request_Create) or request.value.buckets <= self.max_buckets:
            return None
        message = f"a table may have {self.max_buckets} buckets, not {request.value.buckets}"
        return Ruling(Verdict_Reject(Rejection(Cause.CAPACITY, message)), capacity=None)
