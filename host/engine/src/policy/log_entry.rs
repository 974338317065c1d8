//! One line of the decision log. Each has its format version and its settings, so any part of a
//! log that `grep` or `tail` gives can be replayed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::buffer::BufferedDecision;
use super::chain::Role;
use crate::call::{Readings, Requests};
use crate::decision::{Decision, DecisionKind};

pub(super) const VERSION: u32 = 1;

/// One line, as it is written and read.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry<Input, Answer, Settings = BTreeMap<String, String>> {
    pub(super) version: u32,
    pub(super) at: Timestamp,
    pub(super) decision: DecisionKind,
    pub(super) generation: u64,
    pub(super) sha256: String,
    pub(super) settings: Settings,
    pub(super) input: Input,
    #[serde(default, skip_serializing_if = "Readings::is_empty")]
    pub(super) read: Readings,
    pub(super) answer: Option<Answer>,
    #[serde(default, skip_serializing_if = "Requests::is_empty")]
    pub(super) requests: Requests,
    pub(super) by: Role,
    pub(super) fault: Option<String>,
}

/// An encoded line.
pub(super) struct EncodedEntry {
    pub(super) at: Timestamp,
    pub(super) json: Vec<u8>,
}

impl EncodedEntry {
    pub(super) fn of<D: Decision>(decision: &BufferedDecision<D>) -> Self {
        let context = decision.context.as_deref();
        let entry = Entry {
            version: VERSION,
            at: decision.at,
            decision: D::KIND,
            generation: decision.identity.generation,
            sha256: decision.identity.digest.to_string(),
            settings: &decision.identity.settings,
            input: &decision.input,
            read: context.map(|it| it.read.clone()).unwrap_or_default(),
            answer: decision.answer.as_ref(),
            requests: context.map(|it| it.requests.clone()).unwrap_or_default(),
            by: decision.by,
            fault: decision.fault.clone(),
        };
        let mut json = serde_json::to_vec(&entry).unwrap_or_default();
        json.push(b'\n');
        Self { at: decision.at, json }
    }
}
