//! What is kept of a checkpoint or savepoint: a digest of bounded size, with its history.

use std::cmp::Reverse;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_base::settings::Settings;
use weir_base::text::printable;
use weir_engine::decision::metadata::{Input, Limit, Occasion, Part, Restore, Verdict};
use weir_guards::metadata::sizes::{Sample, Sizes};
use weir_guards::metadata::{keys as metadata_keys, limit};

use super::status::{OperatorStatus, SnapshotStatus, UnionStatus};
use crate::format::{Kind, Mode, Operator, Report, StatePart, locate};
use crate::keys;

pub(super) const TARGET: &str = "flink";
/// This many union states are followed, and as many other parts.
const FOLLOWED: usize = 16;
/// This many operators, and as many union states, get metrics.
const SHOWN: usize = 5;
const EARLIER_KEPT: usize = 8;
const NAME_CHARS: usize = 128;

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
    operators: Vec<OperatorStatus>,
    /// The largest first.
    parts: Vec<TrackedPart>,
    earlier_sizes: Sizes,
    earlier_restores: Sizes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TrackedPart {
    operator_id: String,
    operator: String,
    kind: String,
    name: String,
    parallelism: u32,
    bytes: u64,
    elements: u64,
    /// In the snapshot before, then just before each earlier jump.
    earlier: Vec<Sample>,
}

impl Snapshot {
    pub(super) fn new(path: String, written_ms: u64, report: &Report) -> Self {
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
        let restore = report.largest_restore();
        Self {
            path,
            kind: report.kind,
            checkpoint_id: report.checkpoint_id,
            size: Sample { at_ms: written_ms, bytes: report.bytes, records },
            union_elements: report.union_elements(),
            restore_operator: printable(restore.map_or("", Operator::label), NAME_CHARS),
            restore_bytes: restore.map_or(0, |operator| operator.restore_bytes),
            operators: operators.collect(),
            parts,
            earlier_sizes: Sizes::default(),
            earlier_restores: Sizes::default(),
        }
    }

    /// Carries on the history of the job's previous snapshot.
    pub(super) fn follow(&mut self, previous: &Self) {
        self.follow_sizes(previous);
        for part in &mut self.parts {
            part.follow(previous);
        }
    }

    /// For a job's first snapshot, since a restore usually brings a new job id. Each part carries
    /// on from the first of `others` that has it, and the whole from where the largest part does.
    pub(super) fn inherit(&mut self, others: &[&Self]) {
        let mut sources = Vec::new();
        for part in &mut self.parts {
            sources.push(others.iter().position(|other| part.follow(other)));
        }
        if let Some(other) = sources.first().and_then(|&source| others.get(source?)) {
            self.follow_sizes(other);
        }
    }

    /// Whether `other` lies in the same folder, and has this one's largest part.
    pub(super) fn could_succeed(&self, other: &Self) -> bool {
        self.parts.first().is_some_and(|largest| largest.find_in(other).is_some())
            && self.flink_dir() == other.flink_dir()
    }

    /// The folder that Flink was given: the one above the snapshot's own, and above a job id.
    fn flink_dir(&self) -> Option<&Path> {
        let parent = Path::new(&self.path).parent()?.parent()?;
        if locate::is_named_as_job(parent) { parent.parent() } else { Some(parent) }
    }

    pub(super) fn to_input(&self, settings: &Settings) -> Input {
        let frame_size = &keys::FRAME_SIZE;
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
                owner: self.restore_operator.clone(),
                bytes: self.restore_bytes,
                limit: Limit { value: settings.get(frame_size), setting: frame_size.name().into() },
                bytes_per_second: restore_growth.map(|growth| growth.bytes_per_second),
            }),
            ..Input::default()
        }
    }

    pub(super) fn status(&self, verdict: &Verdict) -> SnapshotStatus {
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

impl TrackedPart {
    fn new(part: &StatePart) -> Self {
        Self {
            operator_id: part.operator.id.clone(),
            operator: printable(part.operator.label(), NAME_CHARS),
            kind: part.kind.to_owned(),
            name: printable(part.name(), NAME_CHARS),
            parallelism: part.operator.parallelism,
            bytes: part.share.bytes,
            elements: part.elements(),
            earlier: Vec::new(),
        }
    }

    /// Returns whether `previous` has this part. Days of checkpoints can lie between two restores,
    /// so a size stays in the history only if a jump came after it.
    fn follow(&mut self, previous: &Snapshot) -> bool {
        let Some(before) = self.find_in(previous) else { return false };
        let sample =
            Sample { at_ms: previous.size.at_ms, bytes: before.bytes, records: before.elements };
        let is_routine = before.earlier.first().is_some_and(|&older| !is_jump(older, sample));
        let jumps = before.earlier.iter().skip(usize::from(is_routine));
        self.earlier = [&sample].into_iter().chain(jumps).take(EARLIER_KEPT).copied().collect();
        true
    }

    fn find_in<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Self> {
        snapshot.parts.iter().find(|other| {
            (&other.operator_id, &other.kind, &other.name)
                == (&self.operator_id, &self.kind, &self.name)
        })
    }

    fn to_input(&self, now_ms: u64) -> Part {
        Part {
            name: self.name.clone(),
            owner: self.operator.clone(),
            kind: self.kind.clone(),
            bytes: self.bytes,
            records: self.elements,
            parallelism: self.parallelism,
            earlier: self.earlier.iter().map(|sample| sample.seen_from(now_ms)).collect(),
        }
    }
}

/// Elements are the steadier sign: bytes also jump when data moves between the file and others.
fn is_jump(a: Sample, b: Sample) -> bool {
    let (a, b) =
        if a.records.max(b.records) > 0 { (a.records, b.records) } else { (a.bytes, b.bytes) };
    a.abs_diff(b) >= a.min(b).div_ceil(2).max(1)
}
