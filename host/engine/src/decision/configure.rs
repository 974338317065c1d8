//! What every decision's `configure` takes and gives. `wit/settings.wit` documents these types.

use weir_base::clock;
use weir_base::settings::{Pairs, Settings, quantity};

use super::DecisionKind;
use super::wit::records;

records! {
    Setting: Lower {
        key: String,
        text: String,
        number: Option<f64>,
        bytes: Option<u64>,
        millis: Option<u64>,
        flag: Option<bool>,
    }

    Notice: Lift {
        key: String,
        message: String,
    }

    Accepted: Lift {
        unread: Vec<String>,
        warnings: Vec<Notice>,
    }
}

impl Setting {
    /// What a decision's policy is given, sorted by key, which the SDK relies on.
    pub fn list(settings: &Settings, decision: DecisionKind) -> Vec<Self> {
        Self::of_pairs(settings.policy_pairs(decision.name()))
    }

    pub(crate) fn of_pairs(pairs: Pairs) -> Vec<Self> {
        let read = |(key, text): (String, String)| Self {
            key,
            number: quantity::number(&text).ok(),
            bytes: quantity::size(&text).ok(),
            millis: quantity::duration(&text).ok().map(clock::millis),
            flag: quantity::flag(&text),
            text,
        };
        pairs.into_iter().map(read).collect()
    }

    /// How many elements of an input it counts as. A long key takes longer to find and to copy.
    pub(crate) fn elements(&self) -> usize {
        1 + (self.key.len() + self.text.len()) / 16
    }
}
