//! Whether two calls came out the same, for a shadow or a replay.

use serde_json::{Value, json};

use super::status::abridged;
use crate::call::Requests;
use crate::decision::Decision;

/// What a call means for the callers. When it asks to sample, and the limit that it states, do not
/// count.
pub(super) struct Effect<'a, D: Decision> {
    pub(super) answer: Option<&'a D::Answer>,
    pub(super) requests: &'a Requests,
}

impl<D: Decision> Effect<'_, D> {
    /// Two policies that both have no answer agree.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let answers_agree = match (self.answer, other.answer) {
            (Some(one), Some(other)) => D::agree(one, other),
            (one, other) => one.is_none() && other.is_none(),
        };
        answers_agree && self.requests.writers == other.requests.writers
    }

    /// The answer, with the writers that are restricted if there are any.
    pub(super) fn to_json(&self) -> Value {
        let mut shown = abridged(&self.answer);
        if let Some(fields) = shown.as_object_mut().filter(|_| !self.requests.writers.is_empty()) {
            fields.insert("writers".to_owned(), json!(self.requests.writers));
        }
        shown
    }
}
