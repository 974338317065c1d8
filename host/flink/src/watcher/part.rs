//! One part of a snapshot, with the sizes that it had before its jumps.

use serde::{Deserialize, Serialize};
use weir_base::text::printable;
use weir_engine::decision::metadata::Part;
use weir_guards::metadata::sizes::Sample;

use crate::format::StatePart;

pub(super) const NAME_CHARS: usize = 128;
const EARLIER_KEPT: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TrackedPart {
    pub(super) operator_id: String,
    pub(super) operator: String,
    pub(super) kind: String,
    pub(super) name: String,
    parallelism: u32,
    pub(super) bytes: u64,
    pub(super) elements: u64,
    /// In the snapshot before, then just before each earlier jump.
    pub(super) earlier: Vec<Sample>,
    /// The checkpoints since the snapshot before, if that was of the same job.
    #[serde(default)]
    checkpoints: Option<u64>,
}

impl TrackedPart {
    pub(super) fn new(part: &StatePart) -> Self {
        Self {
            operator_id: part.operator.id.clone(),
            operator: printable(part.operator.label(), NAME_CHARS),
            kind: part.kind.to_owned(),
            name: printable(part.name(), NAME_CHARS),
            parallelism: part.operator.parallelism,
            bytes: part.share.bytes,
            elements: part.elements(),
            earlier: Vec::new(),
            checkpoints: None,
        }
    }

    /// Returns whether `previous`, a snapshot's parts at `at_ms`, has this one. Days of checkpoints
    /// can lie between two restores, so a size stays in the history only if a jump came after it.
    pub(super) fn follow(
        &mut self,
        previous: &[Self],
        at_ms: u64,
        checkpoints: Option<u64>,
    ) -> bool {
        let Some(before) = self.find_in(previous) else { return false };
        self.checkpoints = checkpoints;
        let sample = before.sample(at_ms);
        let is_routine = before
            .earlier
            .first()
            .is_some_and(|&older| !is_jump(older, sample) || self.goes_on_steadily(older, before));
        let jumps = before.earlier.iter().skip(usize::from(is_routine));
        self.earlier = [&sample].into_iter().chain(jumps).take(EARLIER_KEPT).copied().collect();
        true
    }

    pub(super) fn find_in<'a>(&self, parts: &'a [Self]) -> Option<&'a Self> {
        parts.iter().find(|other| {
            (&other.operator_id, &other.kind, &other.name)
                == (&self.operator_id, &self.kind, &self.name)
        })
    }

    pub(super) fn to_input(&self, now_ms: u64) -> Part {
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

    fn sample(&self, at_ms: u64) -> Sample {
        Sample { at_ms, bytes: self.bytes, records: self.elements }
    }

    /// State that grows by the same amount each time doubles at first. That was no jump, as shows
    /// when the next step is like it. Scans can miss checkpoints, so steps are also compared for each.
    fn goes_on_steadily(&self, older: Sample, before: &Self) -> bool {
        let [first, second, third] = measured([older, before.sample(0), self.sample(0)]);
        let steps = (third as f64 - second as f64) / (second as f64 - first as f64);
        let spans = self.checkpoints.zip(before.checkpoints);
        let rates = spans.map(|(later, earlier)| steps * earlier as f64 / later as f64);
        [Some(steps), rates].into_iter().flatten().any(|ratio| ratio > 0.5 && ratio < 1.5)
    }
}

fn is_jump(a: Sample, b: Sample) -> bool {
    let [a, b] = measured([a, b]);
    a.abs_diff(b) >= a.min(b).div_ceil(2).max(1)
}

/// Elements are the steadier sign: bytes also jump when data moves between the file and others.
fn measured<const N: usize>(samples: [Sample; N]) -> [u64; N] {
    let has_elements = samples.iter().any(|sample| sample.records > 0);
    samples.map(|sample| if has_elements { sample.records } else { sample.bytes })
}
