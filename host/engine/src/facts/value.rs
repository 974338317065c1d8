//! One fact, as a policy reads it and as people write it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lower};
use weir_base::settings::quantity;
use weir_base::text::quoted;

/// Facts by name.
pub type FactValues = BTreeMap<String, Fact>;

/// What the host knows under one name. Its JSON is `12`, `{"stale": 12}` or `null`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[serde(from = "Json", into = "Json")]
#[component(variant)]
pub enum Fact {
    /// It has no value.
    #[default]
    #[component(name = "unknown")]
    Unknown,
    /// Its last value, which has expired.
    #[component(name = "stale")]
    Stale(f64),
    /// Its value.
    #[component(name = "known")]
    Known(f64),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "a fact is a number, {\"stale\": NUMBER}, or null for unknown")]
enum Json {
    Unknown,
    Stale { stale: f64 },
    Known(f64),
}

impl From<Json> for Fact {
    fn from(json: Json) -> Self {
        match json {
            Json::Unknown => Self::Unknown,
            Json::Stale { stale } => Self::Stale(stale),
            Json::Known(value) => Self::Known(value),
        }
    }
}

impl From<Fact> for Json {
    fn from(fact: Fact) -> Self {
        match fact {
            Fact::Unknown => Self::Unknown,
            Fact::Stale(stale) => Self::Stale { stale },
            Fact::Known(value) => Self::Known(value),
        }
    }
}

/// Reads a typed value. It takes no units, since `1m` could be a size or a time.
pub fn parse_value(text: &str) -> Result<f64, String> {
    // Java's suffixes, which settings may have, would read `2d` as 2.
    let number = quantity::number(text).ok().filter(|_| !text.ends_with(char::is_alphabetic));
    number.or_else(|| quantity::flag(text).map(f64::from)).ok_or_else(|| {
        format!(
            "{} is not a value: write a number with no unit, such as 12.5 or 85%, or true or false",
            quoted(text)
        )
    })
}
