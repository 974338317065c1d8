//! The kinds of alert about Flink's checkpoints.

weir_base::alerts! {
    /// The latest snapshot of a job is large or growing, or may not restore.
    CHECKPOINT_LARGE = "checkpoint_large" from "flink";
    /// A folder, a snapshot or Flink's configuration cannot be read.
    CHECKPOINT_UNSEEN = "checkpoint_unseen" from "flink";
}
