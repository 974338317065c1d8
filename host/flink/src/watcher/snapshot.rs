//! What is kept of a checkpoint or savepoint: a digest of bounded size, with its history.

use std::cmp::Reverse;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_base::settings::Settings;
use weir_base::text::printable;
use weir_engine::decision::metadata::{Input, Limit, Occasion, Restore, Verdict};
use weir_guards::metadata::sizes::{Sample, Sizes};
use weir_guards::metadata::{MetadataService, keys as metadata_keys, limit};

use super::part::{NAME_CHARS, TrackedPart};
use super::status::{OperatorStatus, SnapshotStatus, UnionStatus};
use crate::cluster::{Cluster, Clusters};
use crate::fit::{self, Messages};
use crate::format::{Bounds, Kind, Mode, Operator, Report, StatePart, TaskState, locate};

pub(super) const TARGET: &str = "flink";
/// This many union states are followed, and as many other parts.
const FOLLOWED: usize = 16;
/// This many operators, and as many union states, get metrics.
const SHOWN: usize = 5;
/// A job counts as stopped when it has missed this many checkpoints, and a minute has passed.
const MISSED_CHECKPOINTS: u64 = 10;
const MIN_STOPPED_MS: u64 = 60_000;
/// The same, for a job whose interval is not known.
const STOPPED_MS: u64 = 3_600_000;

// The facts of a call, which say what `restore` in the policy's input cannot.
const UPPER_BYTES_FACT: &str = "weir.flink.upper-bytes";
const IS_ACKNOWLEDGEMENT_FACT: &str = "weir.flink.is-acknowledgement";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub(super) path: String,
    kind: Option<Kind>,
    pub(super) checkpoint_id: u64,
    /// The file's size, and the elements of its named states, at the time that it was written.
    pub(super) size: Sample,
    union_elements: u64,
    restore_operator: String,
    restore_bytes: u64,
    /// Missing from what release 1.0 stored.
    #[serde(default)]
    task: Option<Task>,
    operators: Vec<OperatorStatus>,
    /// The largest first.
    parts: Vec<TrackedPart>,
    earlier_sizes: Sizes,
    earlier_restores: Sizes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Task {
    state: TaskState,
    /// The operator with the largest acknowledgement.
    acknowledger: String,
}

/// The largest message that a cluster's frame size limits, if each task keeps only its own state.
struct LimitedMessage<'a> {
    size: Bounds,
    operator: &'a str,
    is_acknowledgement: bool,
}

impl Snapshot {
    /// For a restore with this parallelism, or else with its own.
    pub(super) fn new(
        path: String,
        written_ms: u64,
        report: &Report,
        parallelism: Option<u32>,
    ) -> Self {
        let is_union = |part: &StatePart| part.state.is_some_and(|state| state.mode == Mode::Union);
        let (mut unions, others): (Vec<_>, Vec<_>) = report.parts().into_iter().partition(is_union);
        unions.sort_by_key(|part| Reverse(part.elements()));
        let followed = unions.iter().take(FOLLOWED).chain(others.iter().take(FOLLOWED));
        let mut parts: Vec<_> = followed.map(TrackedPart::new).collect();
        parts.sort_by_key(|part| Reverse(part.bytes));

        let operators = report.operators.iter().take(SHOWN).map(|operator| OperatorStatus {
            id: operator.id.clone(),
            name: printable(operator.label(), NAME_CHARS),
            bytes: operator.bytes,
        });
        let records = report.states().map(|(_, state)| state.elements).sum();
        let mut snapshot = Self {
            path,
            kind: report.kind,
            checkpoint_id: report.checkpoint_id,
            size: Sample { at_ms: written_ms, bytes: report.bytes, records },
            union_elements: report.union_elements(),
            restore_operator: String::new(),
            restore_bytes: 0,
            task: None,
            operators: operators.collect(),
            parts,
            earlier_sizes: Sizes::default(),
            earlier_restores: Sizes::default(),
        };
        snapshot.set_bounds(report, parallelism);
        snapshot
    }

    pub(super) fn has_bounds(&self) -> bool {
        self.task.is_some()
    }

    pub(super) fn set_bounds(&mut self, report: &Report, parallelism: Option<u32>) {
        let label = |it: Option<&Operator>| printable(it.map_or("", Operator::label), NAME_CHARS);
        let state = report.task_state(parallelism);
        let acknowledger = label(report.largest_acknowledgement(parallelism));
        self.restore_operator = label(report.largest_restore(parallelism));
        self.restore_bytes = state.received.lower_bytes;
        self.task = Some(Task { state, acknowledger });
    }

    /// Carries on the history of the job's previous snapshot.
    pub(super) fn follow(&mut self, previous: &Self) {
        self.follow_sizes(previous);
        let checkpoints = self.checkpoint_id.checked_sub(previous.checkpoint_id);
        for part in &mut self.parts {
            part.follow(&previous.parts, previous.size.at_ms, checkpoints.filter(|&it| it > 0));
        }
    }

    /// For a job's first snapshot, since a restore usually brings a new job id. Each part carries
    /// on from the first of `others` that has it, and the whole from where the largest part does.
    pub(super) fn inherit(&mut self, others: &[&Self]) {
        let mut sources = Vec::new();
        for part in &mut self.parts {
            let follows = |other: &&Self| part.follow(&other.parts, other.size.at_ms, None);
            sources.push(others.iter().position(follows));
        }
        if let Some(other) = sources.first().and_then(|&source| others.get(source?)) {
            self.follow_sizes(other);
        }
    }

    /// Whether `other` lies in the same folder, and has this one's largest part.
    pub(super) fn could_succeed(&self, other: &Self) -> bool {
        self.parts.first().is_some_and(|largest| largest.find_in(&other.parts).is_some())
            && self.flink_dir() == other.flink_dir()
    }

    /// The folder that Flink was given: the one above the snapshot's own, and above a job id.
    fn flink_dir(&self) -> Option<&Path> {
        let parent = Path::new(&self.path).parent()?.parent()?;
        let is_job = parent.file_name()?.to_str().is_some_and(locate::is_job_id);
        if is_job { parent.parent() } else { Some(parent) }
    }

    /// Whether its job has stopped, as a cancelled one has. A savepoint has no successor to miss.
    pub(super) fn is_overdue(&self, now_ms: u64) -> bool {
        let before = self.earlier_sizes.last();
        let interval_ms = before.map(|before| self.size.at_ms.saturating_sub(before.at_ms));
        let limit_ms = interval_ms.map(|ms| ms.saturating_mul(MISSED_CHECKPOINTS));
        let limit_ms = limit_ms.unwrap_or(STOPPED_MS).max(MIN_STOPPED_MS);
        self.kind != Some(Kind::Savepoint) && now_ms.saturating_sub(self.size.at_ms) > limit_ms
    }

    /// The cluster that would restore it.
    pub(super) fn cluster<'a>(&self, clusters: &'a Clusters) -> &'a Cluster {
        self.path.parse().map_or(clusters.default_cluster(), |file| clusters.of_file(&file))
    }

    /// The policy's verdict, within the hard limits.
    pub(super) fn judge(
        &self,
        cluster: &Cluster,
        settings: &Settings,
        service: &MetadataService,
    ) -> Verdict {
        let message = self.limited_message(cluster);
        let facts = [
            (UPPER_BYTES_FACT, message.size.upper_bytes as f64),
            (IS_ACKNOWLEDGEMENT_FACT, message.is_acknowledgement.into()),
        ];
        service.ask(&mut self.to_input(settings, cluster, &message), &facts)
    }

    fn task_state(&self) -> TaskState {
        let received = Bounds { lower_bytes: self.restore_bytes, upper_bytes: self.restore_bytes };
        self.task.as_ref().map_or(TaskState { received, ..TaskState::default() }, |it| it.state)
    }

    fn limited_message(&self, cluster: &Cluster) -> LimitedMessage<'_> {
        let task = self.task_state();
        let deployment = Messages::new(task, cluster).deployment.size;
        let acknowledgement = fit::acknowledgement(task.acknowledged, task.acknowledged);
        // A deployment stops growing at the offload size, so a frame above that never limits it.
        let is_acknowledgement = cluster.offloads_state()
            && (deployment.lower_bytes <= acknowledgement.lower_bytes
                || cluster.offload_size <= cluster.frame_size);
        let (limited, operator) = match &self.task {
            Some(task) if is_acknowledgement => (acknowledgement, &task.acknowledger),
            None if is_acknowledgement => (acknowledgement, &self.restore_operator),
            _ => (deployment, &self.restore_operator),
        };
        let upper_bytes = deployment.max(acknowledgement).upper_bytes;
        LimitedMessage { size: Bounds { upper_bytes, ..limited }, operator, is_acknowledgement }
    }

    fn to_input(&self, settings: &Settings, cluster: &Cluster, message: &LimitedMessage) -> Input {
        // The history is of what a task receives, and either message grows in step with that.
        let share = message.size.lower_bytes as f64 / self.restore_bytes.max(1) as f64;
        let restore_growth = self.earlier_restores.growth(self.restore_sample());
        let now_ms = self.size.at_ms;
        Input {
            occasion: Occasion::Artifact,
            target: TARGET.to_owned(),
            name: self.path.clone(),
            bytes: self.size.bytes,
            records: self.size.records,
            atomic: true,
            byte_limit: limit(settings, &metadata_keys::MAX_BYTES, TARGET),
            record_limit: limit(settings, &metadata_keys::MAX_RECORDS, TARGET),
            earlier: self.earlier_sizes.last().map(|sample| sample.seen_from(now_ms)),
            growth: self.earlier_sizes.growth(self.size),
            parts: self.parts.iter().map(|part| part.to_input(now_ms)).collect(),
            restore: Some(Restore {
                owner: message.operator.to_owned(),
                bytes: message.size.lower_bytes,
                limit: Limit { value: cluster.frame_size, setting: cluster.frame_setting.clone() },
                bytes_per_second: restore_growth.map(|growth| growth.bytes_per_second * share),
            }),
            ..Input::default()
        }
    }

    pub(super) fn status(&self, cluster: &Cluster, verdict: &Verdict) -> SnapshotStatus {
        let mut unions: Vec<_> =
            self.parts.iter().filter(|part| part.kind == Mode::Union.name()).collect();
        unions.sort_by_key(|part| Reverse(part.elements));
        let unions = unions.into_iter().take(SHOWN).map(|part| UnionStatus {
            operator_id: part.operator_id.clone(),
            operator: part.operator.clone(),
            name: part.name.clone(),
            elements: part.elements,
            previous_elements: part.earlier.first().map(|sample| sample.records),
        });
        let message = self.limited_message(cluster).size;
        SnapshotStatus {
            path: self.path.clone(),
            kind: self.kind,
            checkpoint_id: self.checkpoint_id,
            written_unix_ms: self.size.at_ms,
            age_seconds: 0.0,
            bytes: self.size.bytes,
            previous_bytes: self.earlier_sizes.last().map(|sample| sample.bytes),
            bytes_per_second: self.earlier_sizes.growth(self.size).map(|g| g.bytes_per_second),
            restore_bytes: self.restore_bytes,
            rpc_bytes: message.lower_bytes,
            rpc_upper_bytes: message.upper_bytes,
            fit: Messages::new(self.task_state(), cluster).result(),
            union_elements: self.union_elements,
            operators: self.operators.clone(),
            union_states: unions.collect(),
            verdict: verdict.name().to_owned(),
            message: verdict.message().map(str::to_owned),
            seconds_to_limit: verdict.seconds_to_limit(),
        }
    }

    fn follow_sizes(&mut self, previous: &Self) {
        self.earlier_sizes.clone_from(&previous.earlier_sizes);
        self.earlier_sizes.push(previous.size);
        self.earlier_restores.clone_from(&previous.earlier_restores);
        self.earlier_restores.push(previous.restore_sample());
    }

    fn restore_sample(&self) -> Sample {
        Sample { at_ms: self.size.at_ms, bytes: self.restore_bytes, records: 0 }
    }
}
