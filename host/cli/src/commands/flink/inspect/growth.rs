//! What changed between two checkpoints.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use weir_flink::format::{Report, StatePart};

#[derive(Debug, Serialize)]
pub(super) struct Growth<'a> {
    pub(super) earlier_checkpoint_id: u64,
    pub(super) earlier_bytes: u64,
    /// The parts that differ, by how much they grew.
    pub(super) changes: Vec<Change<'a>>,
}

#[derive(Debug, Serialize)]
pub(super) struct Change<'a> {
    pub(super) operator_id: &'a str,
    pub(super) operator: &'a str,
    pub(super) kind: &'a str,
    pub(super) name: &'a str,
    /// `None` for a part that is new.
    pub(super) before: Option<Size>,
    /// `None` for a part that is gone.
    pub(super) after: Option<Size>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(super) struct Size {
    pub(super) bytes: u64,
    pub(super) elements: u64,
}

impl<'a> Growth<'a> {
    pub(super) fn between(earlier: &'a Report, later: &'a Report) -> Self {
        let by_identity = earlier.parts().into_iter().map(|part| (part.identity(), part));
        let mut gone: BTreeMap<_, _> = by_identity.collect();
        let mut changes = Vec::new();
        for part in later.parts() {
            changes.push(Change::new(part, gone.remove(&part.identity()), Some(part)));
        }
        changes.extend(gone.into_values().map(|part| Change::new(part, Some(part), None)));
        changes.retain(|change| change.before != change.after);
        changes.sort_by_key(|change| Reverse(change.bytes()));
        Self { earlier_checkpoint_id: earlier.checkpoint_id, earlier_bytes: earlier.bytes, changes }
    }
}

impl<'a> Change<'a> {
    fn new(part: StatePart<'a>, before: Option<StatePart>, after: Option<StatePart>) -> Self {
        let size = |part: StatePart| Size { bytes: part.share.bytes, elements: part.elements() };
        Self {
            operator_id: &part.operator.id,
            operator: part.operator.label(),
            kind: part.kind,
            name: part.name(),
            before: before.map(size),
            after: after.map(size),
        }
    }

    pub(super) fn bytes(&self) -> i128 {
        let bytes = |size: Option<Size>| i128::from(size.unwrap_or_default().bytes);
        bytes(self.after) - bytes(self.before)
    }
}
