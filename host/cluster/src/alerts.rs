//! The kinds of alert about a host's membership.

weir_base::alerts! {
    /// The host cannot register or write the ledger, or no live server has its id.
    MEMBERSHIP_FAILING = "membership_failing" from "cluster";
    /// Several hosts claim one server id.
    DUPLICATE_ID = "duplicate_id" from "cluster";
    /// A znode is unreadable or incomplete, and does not count.
    ZNODE_SKIPPED = "znode_skipped" from "cluster";
}
