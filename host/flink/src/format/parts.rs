//! A file as one flat list, in which a named state can be ranked against keyed state.

use std::cmp::Reverse;

use super::{Operator, Report, Share, State};

/// A named state, or one of an operator's other sections.
#[derive(Clone, Copy, Debug)]
pub struct StatePart<'a> {
    /// What holds it.
    pub operator: &'a Operator,
    /// A named state's mode, or `keyed`, `channel`, `coordinator` or `overhead`.
    pub kind: &'static str,
    /// The named state, if it is one.
    pub state: Option<&'a State>,
    /// Its size.
    pub share: Share,
}

impl Report {
    /// Every part that takes room in the file, the largest first.
    pub fn parts(&self) -> Vec<StatePart<'_>> {
        let mut parts = Vec::new();
        for operator in &self.operators {
            for state in &operator.states {
                let kind = state.mode.name();
                parts.push(StatePart { operator, kind, state: Some(state), share: state.share });
            }
            for (kind, share) in [
                ("keyed", operator.keyed),
                ("channel", operator.channel),
                ("coordinator", operator.coordinator),
                ("overhead", operator.overhead),
            ] {
                parts.push(StatePart { operator, kind, state: None, share });
            }
        }
        parts.retain(|part| part.share.bytes > 0);
        parts.sort_by_key(|part| Reverse(part.share.bytes));
        parts
    }
}

impl<'a> StatePart<'a> {
    /// A named state's name, or else the kind.
    pub fn name(&self) -> &'a str {
        self.state.map_or(self.kind, |state| &state.name)
    }

    /// A named state's elements, or else 0.
    pub fn elements(&self) -> u64 {
        self.state.map_or(0, |state| state.elements)
    }

    /// What stays the same from one checkpoint, or job, to the next.
    pub fn identity(&self) -> (&'a str, &'static str, &'a str, bool) {
        (&self.operator.id, self.kind, self.name(), self.state.is_some_and(|state| state.raw))
    }
}
