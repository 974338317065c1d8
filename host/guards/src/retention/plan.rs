//! The part of a policy's answer that is safe to follow.

use weir_base::text;
use weir_engine::decision::retention::{Input, Ruling};

/// What to drop from a list. Weir does not hold your entries, so archive them before you do.
///
/// ```
/// fn carry_out(plan: &weir::retention::Plan, list: &mut Vec<String>, archive: &mut Vec<String>) {
///     let mut positions = 0..;
///     let is_dropped = |_: &mut String| positions.next().is_some_and(|at| plan.drops(at));
///     archive.extend(list.extract_if(.., is_dropped));
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Plan {
    dropped: Vec<usize>,
    protected: Vec<usize>,
    overruled: usize,
    bytes_after: u64,
    reason: String,
    fault: bool,
}

impl Plan {
    /// For a policy that could not answer.
    pub(super) fn after_fault(input: &Input, reason: String) -> Self {
        Self { fault: true, ..Self::enforce(input, Ruling { drop: Vec::new(), reason }) }
    }

    /// Takes from any answer the part that is safe to follow.
    pub(super) fn enforce(input: &Input, ruling: Ruling) -> Self {
        let mut asked = vec![false; input.entries.len()];
        for position in ruling.drop {
            if let Some(asked) = asked.get_mut(position as usize) {
                *asked = true;
            }
        }
        let mut plan = Self {
            dropped: Vec::new(),
            protected: Vec::new(),
            overruled: 0,
            bytes_after: input.total_bytes,
            reason: text::printable(&ruling.reason, 1024),
            fault: false,
        };
        for (position, (entry, asked)) in input.entries.iter().zip(asked).enumerate() {
            if entry.protected {
                plan.protected.push(position);
                plan.overruled += usize::from(asked);
            } else if asked {
                plan.dropped.push(position);
                plan.bytes_after = plan.bytes_after.saturating_sub(entry.bytes);
            }
        }
        plan
    }

    /// The positions to drop, counted from 0 and ascending.
    pub fn dropped(&self) -> &[usize] {
        &self.dropped
    }

    /// Whether the entry at this position is to be dropped.
    pub fn drops(&self, position: usize) -> bool {
        self.dropped.binary_search(&position).is_ok()
    }

    /// The positions that no policy may drop, ascending.
    pub fn protected(&self) -> &[usize] {
        &self.protected
    }

    /// How many protected entries the policy tried to drop.
    pub fn overruled(&self) -> usize {
        self.overruled
    }

    /// The list's size once the plan is carried out. It can still be over the budget.
    pub fn bytes_after(&self) -> u64 {
        self.bytes_after
    }

    /// The policy's reason, or why it could not answer. It is safe to print.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whether nothing is dropped because the policy could not answer.
    pub fn is_fault(&self) -> bool {
        self.fault
    }
}
