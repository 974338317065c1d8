//! How much state one task receives at a restore, and sends back at a checkpoint.
//!
//! The file gives only bounds. It does not show which operators are chained into one task, so the
//! lower bound is the largest operator, and the upper bound all that have the same parallelism. To
//! keep memory fixed, only sums and maxima over the subtasks are known.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use super::{Mode, Operator, Report};

/// A size that is only known to lie between two others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least that it can be.
    pub lower_bytes: u64,
    /// The most.
    pub upper_bytes: u64,
}

/// The state of the largest task, as Java serializes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskState {
    /// At a restore: its own, and the union state of all others.
    pub received: Bounds,
    /// At the next checkpoint, if it keeps only its own share of the union state.
    pub acknowledged: Bounds,
    /// The most operators that can be chained into one task.
    pub operators: u64,
}

/// The entries of an operator's subtasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Entries {
    pub(super) largest: Bounds,
    pub(super) largest_without_union: Bounds,
    /// The union states' tables, and the streams that hold them.
    pub(super) union: Bounds,
    /// The rest of each operator handle, but for the offsets of split elements.
    pub(super) beside_split: Tally,
    pub(super) keyed: Tally,
    pub(super) channels: Bounds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    sum: Bounds,
    largest_bytes: u64,
}

impl Report {
    /// The highest parallelism of any operator.
    pub fn parallelism(&self) -> u32 {
        self.operators.iter().map(|operator| operator.parallelism).max().unwrap_or(0).max(1)
    }

    /// The highest that a restore can give any operator.
    pub fn max_parallelism(&self) -> u32 {
        self.operators.iter().map(|it| it.max_parallelism).fold(self.parallelism(), u32::max)
    }

    /// At a restore with this parallelism for the job, or else with the one that it had.
    pub fn task_state(&self, parallelism: Option<u32>) -> TaskState {
        let mut chains = BTreeMap::<u32, TaskState>::new();
        for (operator, subtasks) in self.rescaled(parallelism) {
            let chain = chains.entry(subtasks).or_default();
            chain.received.chain(operator.received(subtasks));
            chain.acknowledged.chain(operator.acknowledged(subtasks));
            chain.operators += 1;
        }
        chains.into_values().fold(TaskState::default(), |a, b| TaskState {
            received: a.received.max(b.received),
            acknowledged: a.acknowledged.max(b.acknowledged),
            operators: a.operators.max(b.operators),
        })
    }

    /// The operator whose subtask receives the most.
    pub fn largest_restore(&self, parallelism: Option<u32>) -> Option<&Operator> {
        self.largest_by(parallelism, Operator::received)
    }

    /// The operator whose subtask acknowledges the most.
    pub fn largest_acknowledgement(&self, parallelism: Option<u32>) -> Option<&Operator> {
        self.largest_by(parallelism, Operator::acknowledged)
    }

    fn largest_by(
        &self,
        parallelism: Option<u32>,
        size: fn(&Operator, u32) -> Bounds,
    ) -> Option<&Operator> {
        let operators = self.rescaled(parallelism).rev();
        let largest = operators.max_by_key(|&(it, subtasks)| size(it, subtasks).lower_bytes);
        largest.map(|(operator, _)| operator)
    }

    /// An operator below the job's parallelism has one of its own, which is taken not to rise.
    fn rescaled(&self, to: Option<u32>) -> impl DoubleEndedIterator<Item = (&Operator, u32)> {
        let highest = self.parallelism();
        let to = to.unwrap_or(highest);
        self.operators.iter().map(move |operator| {
            let Operator { parallelism, max_parallelism, .. } = *operator;
            let most =
                if parallelism < highest { parallelism } else { max_parallelism.max(parallelism) };
            (operator, to.min(most).max(1))
        })
    }
}

impl Operator {
    fn keeps_its_entries(&self, subtasks: u32) -> bool {
        subtasks == self.parallelism && self.finished_subtasks == 0
    }

    fn received(&self, subtasks: u32) -> Bounds {
        if self.keeps_its_entries(subtasks) {
            return self.entries.received();
        }
        self.entries.union + self.redistributed(subtasks.into())
    }

    fn acknowledged(&self, subtasks: u32) -> Bounds {
        if self.keeps_its_entries(subtasks) {
            return self.entries.largest;
        }
        // Data that was inline can move into files, but offsets cannot.
        let lists = self.states.iter().filter(|state| state.mode != Mode::Broadcast);
        let lower_bytes = lists.map(|state| 8 * state.elements).sum::<u64>() / u64::from(subtasks);
        let union_bytes = self.entries.union.upper_bytes.div_ceil(subtasks.into());
        let upper_bytes = union_bytes + self.redistributed(subtasks.into()).upper_bytes;
        Bounds { lower_bytes, upper_bytes }
    }

    /// What the largest of a new number of subtasks gets, besides union state. Flink deals out split
    /// elements and key groups in equal runs, and each run brings the handles that it touches.
    fn redistributed(&self, subtasks: u64) -> Bounds {
        let Entries { beside_split, keyed, channels, .. } = self.entries;
        let (mut offset_bytes, mut handles) = (0, 0);
        for state in &self.states {
            match state.mode {
                Mode::Split => {
                    offset_bytes += 8 * state.elements.div_ceil(subtasks);
                    handles += touched(state.elements, state.fewest_elements, subtasks);
                }
                Mode::Broadcast => handles += 1,
                Mode::Union => {}
            }
        }
        let key_groups = u64::from(self.max_parallelism);
        let fewest_key_groups = key_groups / u64::from(self.parallelism.max(1));
        let keyed_handles = touched(key_groups.max(1), fewest_key_groups.max(1), subtasks);
        let splits = self.states.iter().filter(|state| state.mode == Mode::Split);
        let all_offset_bytes: u64 = splits.map(|state| 8 * state.elements).sum();
        let shared_out = all_offset_bytes + beside_split.sum.lower_bytes + self.keyed.bytes;
        let upper_bytes = offset_bytes
            + beside_split.at_most(handles)
            + keyed.at_most(keyed_handles)
            + channels.upper_bytes;
        Bounds { lower_bytes: (shared_out / subtasks).min(upper_bytes), upper_bytes }
    }
}

/// How many old subtasks, with `fewest` items or more each, one new subtask's run can touch.
fn touched(items: u64, fewest: u64, subtasks: u64) -> u64 {
    items.div_ceil(subtasks).checked_sub(1).map_or(0, |rest| rest.div_ceil(fewest) + 1)
}

impl Entries {
    /// With the parallelism unchanged.
    pub(super) fn received(&self) -> Bounds {
        self.largest_without_union + self.union
    }
}

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, size: Bounds) {
        self.sum += size;
        self.largest_bytes = self.largest_bytes.max(size.upper_bytes);
    }

    /// The most that any `count` of them take.
    fn at_most(self, count: u64) -> u64 {
        self.largest_bytes.saturating_mul(count).min(self.sum.upper_bytes)
    }
}

impl Bounds {
    /// The bounds of the larger of two sizes.
    #[inline]
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            lower_bytes: self.lower_bytes.max(other.lower_bytes),
            upper_bytes: self.upper_bytes.max(other.upper_bytes),
        }
    }

    /// Adds an operator that may be in the same task.
    fn chain(&mut self, operator: Self) {
        self.lower_bytes = self.lower_bytes.max(operator.lower_bytes);
        self.upper_bytes += operator.upper_bytes;
    }
}

impl Add for Bounds {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            lower_bytes: self.lower_bytes + other.lower_bytes,
            upper_bytes: self.upper_bytes + other.upper_bytes,
        }
    }
}

impl AddAssign for Bounds {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Takes away a part that was added.
impl Sub for Bounds {
    type Output = Self;

    #[inline]
    fn sub(self, part: Self) -> Self {
        Self {
            lower_bytes: self.lower_bytes - part.lower_bytes,
            upper_bytes: self.upper_bytes - part.upper_bytes,
        }
    }
}
