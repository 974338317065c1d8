//! A release of Flink.

use std::fmt;

use serde::{Serialize, Serializer};
use weir_base::settings::kind::Kind;
use weir_base::text::quoted;

/// The major and minor number. Patch releases do not differ in what Weir needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u16, u16);

impl Version {
    pub(super) const FIRST_TO_OFFLOAD_STATE: Self = Self(2, 2);

    pub(super) fn ignores_legacy_config(self) -> bool {
        self.0 >= 2
    }
}

impl Kind for Version {
    type Value = Self;

    fn describe() -> String {
        "version".to_owned()
    }

    /// Also as the Kubernetes operator writes it, `v1_20`, and as jars are named, `2.3.0-rc1`.
    fn read(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim_start_matches('v').split(['.', '_', '-']).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major @ 1..)), Some(Ok(minor))) => Ok(Self(major, minor)),
            _ => Err(format!("{} is not a Flink version: write one such as 1.20", quoted(text))),
        }
    }

    fn write(value: &Self) -> String {
        value.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
