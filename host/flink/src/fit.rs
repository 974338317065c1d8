//! Whether a snapshot's RPC messages fit a cluster's frame size.
//!
//! Two messages carry a task's state. Its deployment carries what it receives at a restore, until
//! Flink 2.2, which sends large state through the blob store. Its acknowledgement of each checkpoint
//! carries what it holds, in every version.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::format::{Bounds, Report, TaskState};

/// How a size that has only bounds compares with the frame size. The worse sorts last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fit {
    /// The upper bound fits.
    #[default]
    Fits,
    /// The frame size lies between the bounds.
    MayNotFit,
    /// The lower bound is over it.
    DoesNotFit,
}

/// The largest message of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Message {
    /// Its size.
    #[serde(flatten)]
    pub size: Bounds,
    /// Whether it fits.
    pub result: Fit,
}

/// The messages that a restore leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Messages {
    /// From the JobManager to a task.
    pub deployment: Message,
    /// From a task, at the next checkpoint. The upper bound is for a task that keeps all the union
    /// state that it receives.
    pub acknowledgement: Message,
}

/// Class descriptions and metrics. Measured: under 6 KB for three operators.
const ACKNOWLEDGEMENT_OVERHEAD: u64 = 16 << 10;
/// The serialized job and task in a deployment. Measured: 33 KB for three small operators, and
/// 5 KB for each further one.
const JOB_BYTES: u64 = 48 << 10;
const OPERATOR_BYTES: u64 = 8 << 10;

impl Messages {
    /// For a task that has this state.
    pub fn new(task: TaskState, cluster: &Cluster) -> Self {
        let judged = |size: Bounds| Message { size, result: Fit::of(size, cluster.frame_size) };
        let Bounds { lower_bytes, upper_bytes } = carried(task.received, cluster);
        let upper_bytes = upper_bytes.saturating_add(code_bytes(task.operators, cluster));
        Self {
            deployment: judged(Bounds { lower_bytes, upper_bytes }),
            acknowledgement: judged(acknowledgement(task.acknowledged, task.received)),
        }
    }

    /// The worse of the two.
    pub fn result(&self) -> Fit {
        self.deployment.result.max(self.acknowledgement.result)
    }
}

impl Fit {
    fn of(size: Bounds, frame_size: u64) -> Self {
        if size.lower_bytes > frame_size {
            Self::DoesNotFit
        } else if size.upper_bytes > frame_size {
            Self::MayNotFit
        } else {
            Self::Fits
        }
    }

    /// For a person.
    pub fn words(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::MayNotFit => "may not fit",
            Self::DoesNotFit => "does not fit",
        }
    }
}

/// The parallelisms at which the snapshot is sure to fit, the lowest first.
///
/// Its own is a case apart, since any other deals the state out anew, and a subtask can then receive
/// several inline streams. Below its own, and above, more subtasks never get more each.
pub fn fitting_parallelisms(report: &Report, cluster: &Cluster) -> Vec<RangeInclusive<u32>> {
    let fits = |at| Messages::new(report.task_state(Some(at)), cluster).result() == Fit::Fits;
    let own = report.parallelism();
    let mut ranges = Vec::<RangeInclusive<u32>>::new();
    for (first, last) in [(1, own - 1), (own, own), (own + 1, report.max_parallelism())] {
        if first > last || !fits(last) {
            continue;
        }
        let lowest = lowest_where(first, last, fits);
        let below = ranges.pop_if(|range| range.end() + 1 == lowest);
        ranges.push(below.map_or(lowest, |range| *range.start())..=last);
    }
    ranges
}

/// `holds` is true of `high`, and of every number between that and the result.
fn lowest_where(mut low: u32, mut high: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    high
}

/// An acknowledgement of at least the task's own state, and at most `kept`.
pub(crate) fn acknowledgement(own: Bounds, kept: Bounds) -> Bounds {
    Bounds { upper_bytes: own.max(kept).upper_bytes + ACKNOWLEDGEMENT_OVERHEAD, ..own }
}

/// How much of a task's state is in its deployment.
fn carried(received: Bounds, cluster: &Cluster) -> Bounds {
    let threshold = cluster.offload_size;
    if !cluster.offloads_state() || received.upper_bytes < threshold {
        received
    } else if received.lower_bytes >= threshold {
        Bounds::default()
    } else {
        Bounds { lower_bytes: 0, upper_bytes: threshold }
    }
}

/// The file does not show how large the serialized job and task are. Flink moves each to the blob
/// store once it passes the offload size, which bounds them. That would use up a small frame, so
/// there they are taken to leave four fifths of it.
fn code_bytes(operators: u64, cluster: &Cluster) -> u64 {
    let estimate = (JOB_BYTES + operators * OPERATOR_BYTES).max(cluster.frame_size / 5);
    estimate.min(cluster.offload_size.saturating_mul(2).max(JOB_BYTES))
}
