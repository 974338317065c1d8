//! The kinds of alert about disks, agents, admission, backoff and commits.

weir_base::alerts! {
    /// A class of writes is refused.
    WRITES_LOCKED = "writes_locked" from "disk";
    /// Writes are refused or paced, but no server asks.
    LOCK_ADVISORY = "lock_advisory" from "disk";
    /// A disk keeps filling under its lock.
    LOCK_INEFFECTIVE = "lock_ineffective" from "disk";
    /// Kafka's producers have been paused for half of their delivery timeout.
    PRODUCERS_PAUSED = "producers_paused" from "disk";
    /// An operator has unlocked writes, so nothing stops the disk from filling.
    UNLOCKED = "unlocked" from "disk";
    /// The limit ratio is 1.0.
    PROTECTION_OFF = "protection_off" from "disk";
    /// A data folder cannot be sampled.
    VOLUME_UNSEEN = "volume_unseen" from "disk";
    /// The server may write to a folder that is not guarded.
    FOLDER_IN_DOUBT = "folder_in_doubt" from "disk";
    /// The volume of the KRaft metadata log is at its limit.
    METADATA_LOG_FULL = "metadata_log_full" from "disk";
    /// Nothing has read the verdict page since the host started, over a minute ago.
    AGENT_MISSING = "agent_missing" from "agent";
    /// An agent has stopped reporting.
    AGENT_QUIET = "agent_quiet" from "agent";
    /// An agent has a hook that fails, an unknown server, or the wrong page or host.
    AGENT_IMPAIRED = "agent_impaired" from "agent";
    /// The verdict page cannot be written.
    PAGE_FAILING = "page_failing" from "page";
    /// ZooKeeper is out of reach, or has lost data.
    CLUSTER_STALE = "cluster_stale" from "cluster";
    /// The replica limit is set, but too few servers report their memory.
    REPLICA_LIMIT_OFF = "replica_limit_off" from "cluster";
    /// The server's memory and CPU cannot be read.
    RESOURCES_UNKNOWN = "resources_unknown" from "cluster";
    /// `weir.backoff.max-buckets` buckets are waiting.
    BACKOFF_FULL = "backoff_full" from "backoff";
    /// A commit was near a limit or over it lately.
    COMMIT_LARGE = "commit_large" from "commit";
}
