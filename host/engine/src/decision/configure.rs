//! What every decision's `configure` takes and gives. `wit/settings.wit` documents these types.

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};
use weir_base::clock;
use weir_base::settings::{Settings, quantity};

use super::DecisionKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    pub key: String,
    pub(crate) text: String,
    pub number: Option<f64>,
    pub bytes: Option<u64>,
    pub millis: Option<u64>,
    pub(crate) flag: Option<bool>,
}

impl Setting {
    /// What a decision's policy is given, sorted by key.
    pub fn list(settings: &Settings, decision: DecisionKind) -> Vec<Self> {
        let read = |(key, text): (String, String)| Self {
            key,
            number: quantity::number(&text).ok(),
            bytes: quantity::size(&text).ok(),
            millis: quantity::duration(&text).ok().map(clock::millis),
            flag: quantity::flag(&text),
            text,
        };
        settings.policy_pairs(decision.name()).into_iter().map(read).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Notice {
    pub key: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Accepted {
    pub(crate) unread: Vec<String>,
    pub(crate) warnings: Vec<Notice>,
}
