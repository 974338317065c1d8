//! The kinds of alert about lake tables and their keeper.

weir_base::alerts! {
    /// This host cannot watch the tables or cannot trim, or holds its trims back.
    KEEPER_FAILING = "keeper_failing" from "retention";
    /// The ensemble has no persistent watches, so the keeper polls.
    KEEPER_POLLING = "keeper_polling" from "retention";
    /// A table's znode is near its limit, and is not being trimmed.
    TABLE_NEAR_LIMIT = "table_near_limit" from "retention";
    /// A table's readable snapshot has stopped advancing.
    TABLE_STALLED = "table_stalled" from "retention";
    /// A table cannot be trimmed, or commits keep undoing its trims.
    TRIM_FAILING = "trim_failing" from "retention";
    /// A trim dropped entries that the lake retains, or may retain.
    TRIM_PAST_BOUNDARY = "trim_past_boundary" from "retention";
    /// Another host has the alerts about lake tables, or there are too many to show.
    MORE_TABLE_ALERTS = "more_table_alerts" from "retention";
    /// `weir.zookeeper.max-reply` is more than Fluss can read.
    MAX_REPLY_TOO_HIGH = "max_reply_too_high" from "settings";
}
