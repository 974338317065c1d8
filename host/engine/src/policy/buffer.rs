//! Copies decisions off the serving path, for the log or a shadow. It is bounded, never waits for
//! its reader, and counts what does not fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use weir_base::clock;
use weir_base::worker::Signal;

use super::chain::{Identity, Outcome, Role};
use super::shards::Shards;
use crate::call::CallContext;
use crate::decision::Decision;

/// Readers pause this long between drains. With [`CAPACITY`], that bounds the CPU they can take
/// from the server in a storm of decisions.
pub(super) const DRAIN_PAUSE: Duration = Duration::from_millis(100);

/// For each shard, in decisions. One with long lists counts as several.
const CAPACITY: usize = 1024;
const ELEMENTS_PER_DECISION: usize = 64;

pub(super) struct DecisionBuffer<D: Decision> {
    open: AtomicBool,
    shards: Shards<Shard<D>>,
    signal: Arc<Signal>,
}

pub(super) struct BufferedDecision<D: Decision> {
    pub(super) at: Timestamp,
    pub(super) identity: Arc<Identity>,
    pub(super) input: D::Input,
    /// None if it is empty, as for most calls.
    pub(super) context: Option<Box<CallContext>>,
    pub(super) answer: Option<D::Answer>,
    pub(super) by: Role,
    pub(super) fault: Option<String>,
}

struct Shard<D: Decision> {
    decisions: Vec<BufferedDecision<D>>,
    weight: usize,
    dropped: u64,
}

impl<D: Decision> Default for Shard<D> {
    fn default() -> Self {
        Self { decisions: Vec::new(), weight: 0, dropped: 0 }
    }
}

impl<D: Decision> DecisionBuffer<D> {
    /// It starts closed.
    pub(super) fn new(signal: &Arc<Signal>) -> Self {
        Self { open: AtomicBool::new(false), shards: Shards::default(), signal: Arc::clone(signal) }
    }

    pub(super) fn set_open(&self, open: bool) {
        self.open.store(open, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.open.load(Ordering::Relaxed)
    }

    pub(super) fn offer(
        &self,
        identity: &Arc<Identity>,
        input: &D::Input,
        context: &CallContext,
        outcome: &Outcome<D>,
    ) {
        let mut shard = self.shards.lock();
        if shard.weight >= CAPACITY {
            shard.dropped += 1;
            return;
        }
        shard.weight += 1 + (D::elements(input) + context.read.facts.len()) / ELEMENTS_PER_DECISION;
        shard.decisions.push(BufferedDecision {
            at: clock::coarse_wall(),
            identity: Arc::clone(identity),
            input: input.clone(),
            context: (!context.is_empty()).then(|| Box::new(context.clone())),
            answer: outcome.answer.clone(),
            by: outcome.by,
            fault: outcome.failure().map(ToString::to_string),
        });
        if shard.decisions.len() == 1 {
            drop(shard);
            self.signal.notify();
        }
    }

    /// The decisions since the last drain, each thread's in order, and how many were dropped.
    pub(super) fn drain(&self) -> (Vec<BufferedDecision<D>>, u64) {
        let (mut decisions, mut dropped) = (Vec::new(), 0);
        for mut shard in self.shards.each() {
            // The shard keeps its capacity, so that no decision pays for growing it again.
            decisions.append(&mut shard.decisions);
            shard.weight = 0;
            dropped += std::mem::take(&mut shard.dropped);
        }
        (decisions, dropped)
    }
}
