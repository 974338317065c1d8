//! Alerts: the conditions that an operator should fix, and their kinds.

use serde::{Deserialize, Serialize};

use crate::text;

/// Declares a feature's kinds of alert, and lists them as `ALERTS`. Each has a doc comment for the
/// manual, a name and a source. Alert rules select by those, so neither may change after a release.
#[macro_export]
macro_rules! alerts {
    ($($(#[doc = $doc:literal])+ $constant:ident = $name:literal from $source:literal;)*) => {
        $(
            $(#[doc = $doc])+
            pub const $constant: $crate::alerts::AlertKind = $crate::alerts::AlertKind {
                name: $name,
                source: $source,
                meaning: concat!($($doc),+).trim_ascii(),
            };
        )*

        /// All of these kinds.
        pub const ALERTS: &[$crate::alerts::AlertKind] = &[$($constant),*];
    };
}

alerts! {
    /// A part of the host does not run, so `/readyz` fails.
    PART_DOWN = "part_down" from "host";
    /// A thread or a task panicked lately, and was restarted.
    PANIC = "panic" from "host";
    /// The state folder is full, read-only, frozen or corrupt.
    STATE_FAILING = "state_failing" from "state";
}

/// A present condition that an operator should fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Alert {
    /// The part that raises it, such as `disk` or `policy`.
    pub source: String,
    /// Which condition it is, such as `writes_locked`. Unlike the message, it never changes.
    #[serde(default)]
    pub kind: String,
    /// The cause and the fix.
    pub message: String,
}

/// One of the conditions that raise an alert.
#[derive(Clone, Copy, Debug)]
pub struct AlertKind {
    /// Its name in status and in metrics.
    pub name: &'static str,
    /// The part that raises it.
    pub source: &'static str,
    /// What the manual says of it.
    pub meaning: &'static str,
}

impl AlertKind {
    /// Escapes control characters in the message, and cuts it if it is very long.
    pub fn alert(&self, message: impl AsRef<str>) -> Alert {
        let message = text::printable(message.as_ref(), 2048);
        Alert { source: self.source.to_owned(), kind: self.name.to_owned(), message }
    }
}
