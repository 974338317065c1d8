//! The kinds of alert about the proxy.

weir_base::alerts! {
    /// The proxy cannot reach a member.
    ROUTE_DOWN = "route_down" from "proxy";
    /// A client tracks the ensemble or speaks TLS, and so can go unguarded.
    PROXY_BYPASSED = "proxy_bypassed" from "proxy";
    /// Writes were judged by the hard limits alone, because the policy was too slow.
    PROXY_POLICY_SLOW = "proxy_policy_slow" from "proxy";
    /// Large writes wait for memory.
    PROXY_MEMORY_FULL = "proxy_memory_full" from "proxy";
    /// A member is older than 3.6, so ephemeral znodes are not limited.
    MEMBER_TOO_OLD = "member_too_old" from "proxy";
}
