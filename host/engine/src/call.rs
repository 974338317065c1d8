//! What a call can read besides its input, and what it can ask for besides its answer.

#![expect(missing_docs, reason = "`wit/write-control.wit` documents a writer")]

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::decision::wit::records;
use crate::facts::{Fact, FactValues};

/// It goes with an input to each module that is asked, and keeps what they read and asked for.
#[derive(Clone, Debug, Default)]
pub struct CallContext {
    /// With none, every fact is unknown.
    pub(crate) facts: Option<Arc<FactValues>>,
    /// Facts about this call's subject alone.
    own_facts: Vec<(&'static str, f64)>,
    pub(crate) writers: Vec<Writer>,
    pub(crate) read: Readings,
    /// Those of a module that faulted are dropped.
    pub requests: Requests,
}

/// What a call read, as the decision log has it, or what a case gives it to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    #[serde(skip_serializing_if = "FactValues::is_empty")]
    pub facts: FactValues,
    /// None if the call did not ask for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writers: Option<Vec<Writer>>,
}

records! {
    Writer: Lower {
        name: String,
        bytes_per_second as "bytes-per-second": f64,
        demand: f64,
        restricted: bool,
    }
}

/// What a `write` policy asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    /// The shortest time that was asked for.
    pub sample_within_ms: Option<u64>,
    /// The lowest that was stated for each volume.
    pub limits: Vec<StatedLimit>,
    /// The strictest for each writer, sorted by name.
    pub writers: Vec<Restriction>,
}

/// The usage at which a policy refuses writes to a volume, and that at which it stops.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatedLimit {
    /// A position in the input's list.
    pub volume: u32,
    pub limit: f64,
    pub recover: f64,
}

/// What happens to the writes of one table or topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restriction {
    pub name: String,
    pub verdict: WriterVerdict,
}

/// The stricter sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriterVerdict {
    Reject,
    /// In bytes a second.
    Throttle(u64),
}

impl CallContext {
    /// For a `write` call on a class that has these writers.
    pub fn with_writers(writers: Vec<Writer>) -> Self {
        Self { writers, ..Self::default() }
    }

    /// For a call that has more to tell than its input's record holds.
    pub fn with_facts(facts: &[(&'static str, f64)]) -> Self {
        Self { own_facts: facts.to_vec(), ..Self::default() }
    }

    /// Whether the answer may depend on facts or writers, which change between samples.
    pub fn has_read(&self) -> bool {
        !self.read.is_empty()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.facts.is_none()
            && self.own_facts.is_empty()
            && self.writers.is_empty()
            && !self.has_read()
            && self.requests.is_empty()
    }

    /// The same facts and writers, for another module.
    pub(crate) fn unused(&self) -> Self {
        let (facts, writers) = (self.facts.clone(), self.writers.clone());
        Self { facts, writers, ..Self::with_facts(&self.own_facts) }
    }

    pub(crate) fn read_fact(&mut self, name: &str) -> Fact {
        let own = self.own_facts.iter().find(|(own, _)| *own == name);
        let shared = || self.facts.as_ref()?.get(name).copied();
        let fact = own.map(|&(_, value)| Fact::Known(value)).or_else(shared).unwrap_or_default();
        self.read.facts.insert(name.to_owned(), fact);
        fact
    }

    pub(crate) fn read_writers(&mut self) -> &[Writer] {
        self.read.writers.get_or_insert_with(|| self.writers.clone())
    }
}

impl Readings {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.writers.is_none()
    }
}

impl From<Readings> for CallContext {
    fn from(given: Readings) -> Self {
        let writers = given.writers.unwrap_or_default();
        Self { facts: Some(Arc::new(given.facts)), ..Self::with_writers(writers) }
    }
}

impl Requests {
    /// Whether nothing was asked for.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.sample_within_ms.is_none() && self.limits.is_empty() && self.writers.is_empty()
    }

    pub(crate) fn sample_within(&mut self, ms: u64) {
        self.sample_within_ms = Some(self.sample_within_ms.map_or(ms, |before| before.min(ms)));
    }

    /// A floor of free bytes gives a usage out of range on a small volume, and no number at all on
    /// one that has not been sampled. Neither is the author's mistake.
    pub(crate) fn state_limit(&mut self, volume: u32, limit: f64, recover: f64) {
        if !limit.is_finite() || !recover.is_finite() {
            return;
        }
        let limit = limit.clamp(0.0, 1.0);
        let stated = StatedLimit { volume, limit, recover: recover.clamp(0.0, limit) };
        match self.limits.iter_mut().find(|before| before.volume == volume) {
            Some(before) if limit < before.limit => *before = stated,
            Some(_) => {}
            None => self.limits.push(stated),
        }
    }

    pub(crate) fn restrict(&mut self, name: &str, verdict: WriterVerdict) {
        match self.writers.iter_mut().find(|before| before.name == name) {
            Some(before) => before.verdict = before.verdict.min(verdict),
            None => self.writers.push(Restriction { name: name.to_owned(), verdict }),
        }
        self.writers.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

#[test]
fn of_several_requests_the_strictest_counts() {
    let mut requests = Requests::default();
    for (ms, limit, rate) in [(30, 0.9, 300), (10, 0.7, 100), (20, f64::NAN, 200)] {
        requests.sample_within(ms);
        requests.state_limit(0, limit, 0.8);
        requests.restrict("b", WriterVerdict::Throttle(rate));
    }
    requests.restrict("a", WriterVerdict::Reject);
    requests.restrict("a", WriterVerdict::Throttle(1));
    assert_eq!(
        serde_json::to_value(requests).unwrap(),
        serde_json::json!({
            "sample_within_ms": 10,
            "limits": [{"volume": 0, "limit": 0.7, "recover": 0.7}],
            "writers": [{"name": "a", "verdict": "reject"}, {"name": "b", "verdict": {"throttle": 100}}],
        })
    );
}
