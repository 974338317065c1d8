//! The kinds of alert about the other hosts and the store.

weir_base::alerts! {
    /// Hosts differ in a policy or a setting. Every host raises it.
    DRIFT = "drift" from "drift";
    /// The list of hosts cannot be resolved.
    HOSTS_UNSEEN = "hosts_unseen" from "fleet";
    /// What the store holds is not taken.
    STORE_FAILING = "store_failing" from "fleet";
    /// This host does not follow a published policy.
    STORE_OVERRIDDEN = "store_overridden" from "fleet";
    /// This host has halted a rollout that the store still has.
    ROLLOUT_HALTED = "rollout_halted" from "fleet";
}
